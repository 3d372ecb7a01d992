-- +goose Up
CREATE TABLE apps (
    id         TEXT PRIMARY KEY,
    name       TEXT NOT NULL,
    name_key   TEXT NOT NULL UNIQUE,
    issuer     TEXT NOT NULL UNIQUE,
    -- A JSON list.
    scopes     TEXT NOT NULL,
    is_strict  BOOLEAN NOT NULL,
    by_name    TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE publications (
    id           TEXT PRIMARY KEY,
    machine_id   TEXT NOT NULL REFERENCES machines (id),
    app_id       TEXT NOT NULL REFERENCES apps (id),
    by_id        TEXT NOT NULL REFERENCES members (id),
    target       TEXT NOT NULL,
    room         TEXT NOT NULL,
    organization TEXT NOT NULL,
    surface_key  TEXT NOT NULL,
    created_at   BIGINT NOT NULL,
    UNIQUE (machine_id, app_id, target, room)
);

-- The holder of a grant who is not in the team. The row outlasts the grant, so that its token can be
-- told how it ended.
CREATE TABLE guests (
    id             TEXT PRIMARY KEY,
    name           TEXT NOT NULL,
    grant_id       TEXT NOT NULL,
    revoked        BOOLEAN NOT NULL,
    forget_at      BIGINT NOT NULL,
    -- Of a link. One that is exclusive has a secret once it has been opened.
    token_hash     TEXT UNIQUE,
    is_exclusive   BOOLEAN NOT NULL,
    secret_hash    TEXT UNIQUE,
    claim_hash     TEXT NOT NULL,
    -- Of a workplace's subject, and their latest token.
    publication_id TEXT,
    subject        TEXT NOT NULL,
    token_id       TEXT NOT NULL,
    issued_at      BIGINT NOT NULL,
    UNIQUE (publication_id, subject)
);
CREATE INDEX guests_by_end ON guests (forget_at);

-- A token that its workplace said no to stays shut while the workplace cannot be asked.
CREATE TABLE refused_tokens (
    hash       TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);
