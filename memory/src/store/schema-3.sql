-- Exchanges and remarks are new, so the transcripts that still exist are read again for them.
INSERT INTO setting
    SELECT 'reread-until', max(at), CAST(max(at) AS TEXT) FROM mark WHERE NOT tombstone HAVING max(at) NOT NULL;
DELETE FROM setting WHERE key GLOB 'cursor/*' OR key GLOB 'conversation/*';

-- What was picked up unasked is ranked from now on, and no longer taken for a rule as it stands.
UPDATE memory SET body = json_set(body, '$.heard', json('{"unchecked": true}'))
WHERE source = 'user' AND body ->> 'conversation' NOT NULL AND NOT EXISTS (
    SELECT 1 FROM event WHERE memory = memory.id
    AND (body ->> 'cause' GLOB 'the user asked *' OR body ->> 'cause' GLOB '* by the user*')
);
