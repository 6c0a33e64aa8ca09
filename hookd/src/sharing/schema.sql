SELECT pg_advisory_xact_lock(hashtext('aelf schema'));
CREATE SCHEMA IF NOT EXISTS aelf;

-- A writer locks its share's row and counts `version` on, so versions are in the order of commits.
CREATE TABLE IF NOT EXISTS aelf.share (
    name    text PRIMARY KEY,
    epoch   text NOT NULL DEFAULT md5(random()::text || clock_timestamp()::text),
    version bigint NOT NULL DEFAULT 0,
    project json
);

CREATE TABLE IF NOT EXISTS aelf.member (
    share  text NOT NULL REFERENCES aelf.share ON DELETE CASCADE,
    person text NOT NULL,
    active boolean NOT NULL,
    PRIMARY KEY (share, person)
);

-- `body` is the whole memory; the columns before it are for people. A purged one has only its id,
-- and who purged it in `authors`.
CREATE TABLE IF NOT EXISTS aelf.memory (
    share   text NOT NULL REFERENCES aelf.share ON DELETE CASCADE,
    id      text NOT NULL,
    version bigint NOT NULL,
    kind    text,
    status  text,
    text    text,
    authors text,
    at      timestamptz,
    body    json,
    model   text,
    vectors bytea,
    PRIMARY KEY (share, id),
    UNIQUE (share, version)
);

CREATE TABLE IF NOT EXISTS aelf.event (
    share    text NOT NULL REFERENCES aelf.share ON DELETE CASCADE,
    memory   text NOT NULL,
    id       text NOT NULL,
    version  bigint NOT NULL,
    position bigint NOT NULL,
    body     json NOT NULL,
    PRIMARY KEY (share, memory, id)
);

CREATE TABLE IF NOT EXISTS aelf.edge (
    share    text NOT NULL REFERENCES aelf.share ON DELETE CASCADE,
    src      text NOT NULL,
    relation text NOT NULL,
    dst      text NOT NULL,
    body     json NOT NULL,
    PRIMARY KEY (share, src, relation, dst)
);
