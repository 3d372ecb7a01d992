-- +goose Up
-- A row for each session, at its place: its different words, and tags, which begin with _ as no word does.
CREATE TABLE session_index (
    rowid BIGINT PRIMARY KEY,
    doc   TSVECTOR NOT NULL
);
CREATE INDEX session_index_by_word ON session_index USING GIN (doc);

-- Text is ordered by its bytes, as in SQLite, whatever the database's locale.
-- +goose StatementBegin
DO $$
DECLARE t RECORD;
BEGIN
    FOR t IN
        SELECT table_name, string_agg(format('ALTER COLUMN %I TYPE TEXT COLLATE "C"', column_name), ', ') AS changes
        FROM information_schema.columns
        WHERE table_schema = current_schema() AND data_type = 'text' AND table_name IN (
            'members', 'member_groups', 'group_members', 'devices', 'machines', 'invites', 'grants', 'requests', 'apps',
            'publications', 'sessions', 'session_usage', 'session_shares', 'ingest_tokens', 'bindings')
        GROUP BY table_name
    LOOP
        EXECUTE format('ALTER TABLE %I %s', t.table_name, t.changes);
    END LOOP;
END $$;
-- +goose StatementEnd
