-- +goose Up
-- A row for each session, at its place: its different words, and tags, which begin with _ as no word does.
CREATE VIRTUAL TABLE session_index USING fts5 (doc, content = '', contentless_delete = 1, detail = none, tokenize = "ascii tokenchars '_'");
