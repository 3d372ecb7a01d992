-- Times are microseconds since 1970, and 0 is none. A name_key is the name without letter case.
-- A hash is the SHA-256 of a secret, in hex.

-- +goose Up
CREATE TABLE team (
    only_row   BIGINT PRIMARY KEY CHECK (only_row = 1),
    id         TEXT NOT NULL,
    epoch      BIGINT NOT NULL,
    -- Where the server last said that it is, for codes that are made on its host.
    public_url TEXT NOT NULL DEFAULT '',
    public_pin TEXT NOT NULL DEFAULT ''
);

CREATE TABLE private_keys (
    purpose TEXT PRIMARY KEY,
    pem     TEXT NOT NULL
);

CREATE TABLE members (
    id          TEXT PRIMARY KEY,
    name        TEXT NOT NULL,
    name_key    TEXT NOT NULL UNIQUE,
    role        TEXT NOT NULL,
    deactivated BOOLEAN NOT NULL,
    created_at  BIGINT NOT NULL
);

CREATE TABLE devices (
    id         TEXT PRIMARY KEY,
    member_id  TEXT NOT NULL REFERENCES members (id) ON DELETE CASCADE,
    name       TEXT NOT NULL,
    token_hash TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    last_used  BIGINT NOT NULL
);
CREATE INDEX devices_by_member ON devices (member_id);

-- A revoked token is told apart from a guess.
CREATE TABLE revoked_devices (
    token_hash TEXT PRIMARY KEY
);

CREATE TABLE member_groups (
    id       TEXT PRIMARY KEY,
    name     TEXT NOT NULL,
    name_key TEXT NOT NULL UNIQUE
);

CREATE TABLE group_members (
    group_id  TEXT NOT NULL REFERENCES member_groups (id) ON DELETE CASCADE,
    member_id TEXT NOT NULL REFERENCES members (id) ON DELETE CASCADE,
    PRIMARY KEY (group_id, member_id)
);
CREATE INDEX group_members_by_member ON group_members (member_id);

CREATE TABLE machines (
    id             TEXT PRIMARY KEY,
    name           TEXT NOT NULL,
    name_key       TEXT NOT NULL UNIQUE,
    custodian_id   TEXT NOT NULL REFERENCES members (id),
    token_hash     TEXT NOT NULL UNIQUE,
    policy_version BIGINT NOT NULL,
    version        TEXT NOT NULL DEFAULT '',
    os             TEXT NOT NULL DEFAULT '',
    -- JSON. Until a machine says otherwise, it has no ceiling.
    facts          TEXT NOT NULL DEFAULT '{"ceiling":["operate"]}',
    last_seen      BIGINT NOT NULL DEFAULT 0,
    created_at     BIGINT NOT NULL
);
CREATE INDEX machines_by_custodian ON machines (custodian_id);

-- A machine that was offline when it was removed is told so when it returns.
CREATE TABLE removed_machines (
    token_hash TEXT PRIMARY KEY,
    name       TEXT NOT NULL
);

CREATE TABLE transfers (
    machine_id TEXT PRIMARY KEY REFERENCES machines (id) ON DELETE CASCADE,
    id         TEXT NOT NULL,
    to_id      TEXT NOT NULL REFERENCES members (id),
    by_id      TEXT NOT NULL REFERENCES members (id),
    expires_at BIGINT NOT NULL
);

CREATE TABLE invites (
    id         TEXT PRIMARY KEY,
    hash       TEXT NOT NULL UNIQUE,
    kind       TEXT NOT NULL,
    -- Who made it, or whom it recovers. NULL for the first owner's code.
    member_id  TEXT REFERENCES members (id) ON DELETE CASCADE,
    -- What it was made with. NULL for a code that was made on the server's host.
    device_id  TEXT REFERENCES devices (id) ON DELETE CASCADE,
    role       TEXT NOT NULL,
    name       TEXT NOT NULL,
    replaces   BOOLEAN NOT NULL,
    uses_left  BIGINT NOT NULL CHECK (uses_left >= 0),
    expires_at BIGINT NOT NULL
);
CREATE INDEX invites_by_member ON invites (member_id);
CREATE INDEX invites_by_device ON invites (device_id);

-- A grant's maker is its machine's custodian: nobody else can make one, and a transfer ends them all.
CREATE TABLE grants (
    id            TEXT PRIMARY KEY,
    machine_id    TEXT NOT NULL REFERENCES machines (id) ON DELETE CASCADE,
    -- A member or a group.
    to_id         TEXT NOT NULL,
    caps          TEXT NOT NULL,
    target        TEXT NOT NULL,
    conversation  TEXT NOT NULL,
    history       BOOLEAN NOT NULL,
    created_at    BIGINT NOT NULL,
    expires_at    BIGINT NOT NULL,
    expiry_logged BOOLEAN NOT NULL
);
CREATE INDEX grants_by_machine ON grants (machine_id);
CREATE INDEX grants_by_holder ON grants (to_id);
CREATE INDEX grants_by_expiry ON grants (expires_at);

-- Who revoked a grant, kept for a few minutes so that the machine can log it.
CREATE TABLE revocations (
    machine_id TEXT NOT NULL REFERENCES machines (id) ON DELETE CASCADE,
    grant_id   TEXT NOT NULL,
    by_name    TEXT NOT NULL,
    revoked_at BIGINT NOT NULL,
    PRIMARY KEY (machine_id, grant_id)
);

CREATE TABLE requests (
    id           TEXT PRIMARY KEY,
    machine_id   TEXT NOT NULL REFERENCES machines (id) ON DELETE CASCADE,
    from_id      TEXT NOT NULL REFERENCES members (id),
    caps         TEXT NOT NULL,
    target       TEXT NOT NULL,
    conversation TEXT NOT NULL,
    history      BOOLEAN NOT NULL,
    -- Of the grant that is asked for; 0 is for ever.
    seconds      DOUBLE PRECISION NOT NULL,
    note         TEXT NOT NULL,
    created_at   BIGINT NOT NULL
);
CREATE INDEX requests_by_machine ON requests (machine_id);
CREATE INDEX requests_by_asker ON requests (from_id);

CREATE TABLE panes (
    machine_id TEXT NOT NULL REFERENCES machines (id) ON DELETE CASCADE,
    id         TEXT NOT NULL,
    summary    TEXT NOT NULL,
    PRIMARY KEY (machine_id, id)
);

CREATE TABLE anchors (
    machine_id  TEXT NOT NULL REFERENCES machines (id) ON DELETE CASCADE,
    seq         BIGINT NOT NULL,
    hash        TEXT NOT NULL,
    reported_at BIGINT NOT NULL,
    PRIMARY KEY (machine_id, seq)
);

-- The team's chain. The line is the record; the other columns repeat parts of it, for searching.
CREATE TABLE audit (
    seq        BIGINT PRIMARY KEY,
    hash       TEXT NOT NULL,
    written_at BIGINT NOT NULL,
    who_id     TEXT NOT NULL,
    to_id      TEXT NOT NULL,
    machine_id TEXT NOT NULL,
    line       TEXT NOT NULL
);
