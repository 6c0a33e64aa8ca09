-- `body` is the whole memory as JSON. The other columns repeat what is looked up.
CREATE TABLE memory (
    seq     INTEGER PRIMARY KEY,
    id      TEXT NOT NULL UNIQUE,
    scope   TEXT NOT NULL,
    kind    TEXT NOT NULL,
    source  TEXT NOT NULL,
    status  TEXT NOT NULL,
    locked  INTEGER NOT NULL,
    key     TEXT,
    hash    BLOB NOT NULL,    -- of the text, the same for exact repeats
    at      INTEGER NOT NULL, -- milliseconds, as all times here
    changed INTEGER NOT NULL,
    stale   INTEGER,
    expires INTEGER,
    useful  INTEGER NOT NULL, -- whether feedback has been for it, on balance
    rev     INTEGER NOT NULL, -- rises with every write, so an index can catch up
    backlog INTEGER,          -- how urgently it needs a vector; NULL once it has one
    body    TEXT NOT NULL
) STRICT;
CREATE INDEX memory_short_id ON memory (substr(id, -7));
CREATE INDEX memory_kind ON memory (scope, status, kind, at, seq, source);
CREATE INDEX memory_at ON memory (scope, status, at, seq, source, stale);
CREATE INDEX memory_useful ON memory (scope, status, at) WHERE useful;
CREATE INDEX memory_expires ON memory (scope, status, expires) WHERE expires IS NOT NULL;
CREATE INDEX memory_locked ON memory (scope, status, at) WHERE locked;
CREATE UNIQUE INDEX memory_key ON memory (scope, key) WHERE key IS NOT NULL;
CREATE INDEX memory_retired ON memory (changed) WHERE status != 'live';
CREATE INDEX memory_hash ON memory (hash);
CREATE INDEX memory_rev ON memory (scope, rev);
CREATE INDEX memory_backlog ON memory (backlog, seq) WHERE backlog IS NOT NULL;

-- The terms of live memories, by `seq`. aelf segments and stems them first.
CREATE VIRTUAL TABLE memory_terms USING fts5 (
    terms, content = '', contentless_delete = 1, tokenize = "ascii tokenchars '.'"
);

CREATE TABLE edge (
    src      TEXT NOT NULL,
    relation TEXT NOT NULL,
    dst      TEXT NOT NULL,
    weight   REAL NOT NULL,
    PRIMARY KEY (src, relation, dst)
) STRICT, WITHOUT ROWID;
CREATE INDEX edge_dst ON edge (dst, relation);
CREATE INDEX edge_doubt ON edge (relation) WHERE relation IN ('contradicts', 'resembles');

-- Events of one transaction share `change`, by which they are undone.
CREATE TABLE event (
    seq    INTEGER PRIMARY KEY,
    id     TEXT NOT NULL,
    change TEXT NOT NULL,
    at     INTEGER NOT NULL,
    memory TEXT NOT NULL,
    scope  TEXT NOT NULL,
    kept   INTEGER NOT NULL, -- the history of what people said is never compacted
    body   TEXT NOT NULL
) STRICT;
CREATE INDEX event_change ON event (substr(change, -7));
CREATE INDEX event_age ON event (at) WHERE NOT kept;
CREATE INDEX event_memory ON event (memory);
CREATE INDEX event_scope ON event (scope);

-- By the text's hash, so no text is embedded twice. One vector for each passage.
CREATE TABLE vector (
    hash     BLOB NOT NULL UNIQUE,
    passages BLOB NOT NULL
) STRICT;

-- Everything else, as JSON: projects, conversations, transcript positions, recall logs.
CREATE TABLE setting (
    key   TEXT PRIMARY KEY,
    at    INTEGER NOT NULL,
    value TEXT NOT NULL
) STRICT;

-- Hashes of what was forgotten (tombstones), and of activity that was already handled.
CREATE TABLE mark (
    tombstone INTEGER NOT NULL,
    hash      BLOB NOT NULL,
    at        INTEGER NOT NULL,
    PRIMARY KEY (tombstone, hash)
) STRICT, WITHOUT ROWID;
CREATE INDEX mark_age ON mark (at) WHERE NOT tombstone;
