-- +goose Up
-- The team's revision rises with each change that a server holds in memory. What the change touched is stamped with it,
-- so that a replica can ask for all that is newer than what it has.
ALTER TABLE team ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
ALTER TABLE team ADD COLUMN roster_revision BIGINT NOT NULL DEFAULT 0;
ALTER TABLE machines ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
CREATE INDEX machines_by_revision ON machines (revision);
ALTER TABLE removed_machines ADD COLUMN id TEXT NOT NULL DEFAULT '';
ALTER TABLE removed_machines ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
CREATE INDEX removed_machines_by_revision ON removed_machines (revision);

-- The servers that are running. Each start has a new id and a new key, whose private half is never stored.
CREATE TABLE replicas (
    id         TEXT PRIMARY KEY,
    peer_url   TEXT NOT NULL,
    peer_pin   TEXT NOT NULL,
    public_url TEXT NOT NULL,
    public_key BYTEA NOT NULL,
    -- By the database's clock.
    seen_at    BIGINT NOT NULL
);

-- Which replica has a machine's link; none if replica_id is empty. Each new link raises the epoch.
CREATE TABLE links (
    machine_id TEXT PRIMARY KEY REFERENCES machines (id) ON DELETE CASCADE,
    replica_id TEXT NOT NULL,
    epoch      BIGINT NOT NULL
);
