-- +goose Up

-- The summaries of a machine's chats, as a JSON list. No transcript is here.
ALTER TABLE machines ADD COLUMN chats TEXT NOT NULL DEFAULT 'null';
