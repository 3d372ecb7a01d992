-- Times are microseconds since 1970, and 0 is none. A name_key is the name without letter case.
-- A hash is the SHA-256 of a secret, in hex.

-- +goose Up
CREATE TABLE team (
    only_row BIGINT PRIMARY KEY CHECK (only_row = 1),
    id       TEXT NOT NULL,
    epoch    BIGINT NOT NULL
);

CREATE TABLE private_keys (
    purpose TEXT PRIMARY KEY,
    pem     TEXT NOT NULL
);

CREATE TABLE members (
    id         TEXT PRIMARY KEY,
    name       TEXT NOT NULL,
    name_key   TEXT NOT NULL UNIQUE,
    role       TEXT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE member_tokens (
    hash       TEXT PRIMARY KEY,
    member_id  TEXT NOT NULL REFERENCES members (id) ON DELETE CASCADE,
    created_at BIGINT NOT NULL
);

CREATE TABLE machines (
    id             TEXT PRIMARY KEY,
    name           TEXT NOT NULL,
    name_key       TEXT NOT NULL UNIQUE,
    custodian_id   TEXT NOT NULL REFERENCES members (id),
    token_hash     TEXT NOT NULL UNIQUE,
    policy_version BIGINT NOT NULL,
    version        TEXT NOT NULL DEFAULT '',
    os             TEXT NOT NULL DEFAULT '',
    last_seen      BIGINT NOT NULL DEFAULT 0,
    created_at     BIGINT NOT NULL
);
CREATE INDEX machines_by_custodian ON machines (custodian_id);

CREATE TABLE invites (
    hash       TEXT PRIMARY KEY,
    -- NULL for the first owner's code.
    created_by TEXT REFERENCES members (id) ON DELETE CASCADE,
    -- An invitation without a role enrols machines for the member who made it.
    role       TEXT NOT NULL,
    name       TEXT NOT NULL,
    uses_left  BIGINT NOT NULL CHECK (uses_left >= 0),
    expires_at BIGINT NOT NULL
);
CREATE INDEX invites_by_creator ON invites (created_by);

CREATE TABLE grants (
    id         TEXT PRIMARY KEY,
    machine_id TEXT NOT NULL REFERENCES machines (id) ON DELETE CASCADE,
    to_id      TEXT NOT NULL,
    by_id      TEXT NOT NULL REFERENCES members (id),
    caps       TEXT NOT NULL,
    target     TEXT NOT NULL,
    history    BOOLEAN NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX grants_by_machine ON grants (machine_id);

CREATE TABLE panes (
    machine_id TEXT NOT NULL REFERENCES machines (id) ON DELETE CASCADE,
    id         TEXT NOT NULL,
    summary    TEXT NOT NULL,
    PRIMARY KEY (machine_id, id)
);
