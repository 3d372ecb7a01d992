-- +goose Up
-- Microseconds for which a session is kept after it was last active; 0 is for ever.
ALTER TABLE team ADD COLUMN retention BIGINT NOT NULL DEFAULT 0;

-- A session outlasts its machine, and while it is shared its custodian too, so neither is a foreign key.
CREATE TABLE sessions (
    id           TEXT PRIMARY KEY,
    -- Newest is highest. It is also the session's row in the search index.
    place        BIGINT NOT NULL UNIQUE,
    owner_id     TEXT NOT NULL,
    -- The name that telemetry gave someone who is no member.
    stranger     TEXT NOT NULL,
    machine_id   TEXT NOT NULL,
    machine_name TEXT NOT NULL,
    harness      TEXT NOT NULL,
    native_id    TEXT NOT NULL,
    cwd          TEXT NOT NULL,
    holds        TEXT NOT NULL,
    -- Whether a token for the whole team reported it.
    for_team     BOOLEAN NOT NULL,
    revision     BIGINT NOT NULL,
    mark_offset  BIGINT NOT NULL,
    mark_sum     BIGINT NOT NULL,
    -- Rises when the transcript is replaced.
    generation   BIGINT NOT NULL,
    -- JSON: the session as it is listed, and its usage by each source that reported any.
    summary      TEXT NOT NULL,
    evidence     TEXT NOT NULL
);
CREATE INDEX sessions_by_owner ON sessions (owner_id);
CREATE INDEX sessions_by_machine ON sessions (machine_id);
CREATE INDEX sessions_by_native_id ON sessions (native_id);

-- The stored form of package words.
CREATE TABLE session_words (
    session_id TEXT PRIMARY KEY REFERENCES sessions (id) ON DELETE CASCADE,
    words      BYTEA NOT NULL
);

-- A run of neutral records, as lines of JSON packed with zstd.
CREATE TABLE session_records (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    last_seq   BIGINT NOT NULL,
    first_seq  BIGINT NOT NULL,
    records    BYTEA NOT NULL,
    PRIMARY KEY (session_id, last_seq)
);

-- A run of the native file, as its machine sent it. The server never opens one.
CREATE TABLE session_parts (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    starts_at  BIGINT NOT NULL,
    native     BYTEA NOT NULL,
    PRIMARY KEY (session_id, starts_at)
);

-- What counts of a session's evidence.
CREATE TABLE session_usage (
    session_id  TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    day         TEXT NOT NULL,
    model       TEXT NOT NULL,
    input       BIGINT NOT NULL,
    output      BIGINT NOT NULL,
    cache_read  BIGINT NOT NULL,
    cache_write BIGINT NOT NULL,
    cost        DOUBLE PRECISION NOT NULL,
    unpriced    BIGINT NOT NULL,
    PRIMARY KEY (session_id, day, model)
);

CREATE TABLE session_shares (
    session_id   TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    -- A member, a group, or 'team'.
    to_id        TEXT NOT NULL,
    may_continue BOOLEAN NOT NULL,
    expires_at   BIGINT NOT NULL,
    PRIMARY KEY (session_id, to_id)
);
CREATE INDEX session_shares_by_holder ON session_shares (to_id);

-- So that its machine does not send it again.
CREATE TABLE deleted_sessions (
    id         TEXT PRIMARY KEY,
    machine_id TEXT NOT NULL
);
CREATE INDEX deleted_sessions_by_machine ON deleted_sessions (machine_id);

-- Telemetry that has been counted. The total is that of a running sum.
CREATE TABLE readings (
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    hash       TEXT NOT NULL,
    total      DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (session_id, hash)
);

CREATE TABLE ingest_tokens (
    id          TEXT PRIMARY KEY,
    name        TEXT NOT NULL,
    member_id   TEXT NOT NULL REFERENCES members (id) ON DELETE CASCADE,
    for_team    BOOLEAN NOT NULL,
    token_hash  TEXT NOT NULL UNIQUE,
    created_at  BIGINT NOT NULL,
    last_used   BIGINT NOT NULL DEFAULT 0,
    taken       BIGINT NOT NULL DEFAULT 0,
    passed_over BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE bindings (
    id         TEXT PRIMARY KEY,
    session_id TEXT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    app_id     TEXT NOT NULL REFERENCES apps (id) ON DELETE CASCADE,
    by_id      TEXT NOT NULL REFERENCES members (id) ON DELETE CASCADE,
    room       TEXT NOT NULL,
    resource   TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (app_id, resource)
);
CREATE INDEX bindings_by_session ON bindings (session_id);
