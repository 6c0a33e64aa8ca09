ALTER TABLE edge ADD COLUMN at INTEGER;
ALTER TABLE edge ADD COLUMN note TEXT;

-- For sharing: a row that is as the shared database has it, and an event that is there.
ALTER TABLE memory ADD COLUMN pulled INTEGER NOT NULL DEFAULT 0;
ALTER TABLE event ADD COLUMN sent INTEGER NOT NULL DEFAULT 0;
CREATE INDEX event_unsent ON event (scope) WHERE NOT sent;

CREATE INDEX memory_source ON memory (scope, status, kind, source, at, seq);
CREATE INDEX memory_weighty ON memory (scope, status, at) WHERE body ->> 'priority' > 5;
CREATE INDEX memory_tags ON memory (scope, status, at, seq, kind, source, body ->> 'tags')
    WHERE body ->> 'tags' != '[]';
