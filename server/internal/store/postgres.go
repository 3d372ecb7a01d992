package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
)

// postgres is the engine for PostgreSQL.
type postgres struct {
	// channel carries the team's notifications, and sender marks this process's own.
	channel, sender string
	schema          int64
	// outdated says that a later release changed the schema while this one had lost its connection.
	outdated atomic.Bool
}

func (*postgres) watch(ctx context.Context) (context.Context, func(), func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	limit := time.AfterFunc(answerLimit, func() { cancel(errSilent) })
	return ctx, func() { limit.Reset(answerLimit) }, func() { limit.Stop(); cancel(nil) }
}

func (p *postgres) begin(ctx context.Context, db *sql.DB, m mode) (tx *sql.Tx, err error) {
	if p.outdated.Load() {
		return nil, errOutdated
	}
	// At a writer's level each statement sees all that the last writer committed.
	options := &sql.TxOptions{Isolation: sql.LevelReadCommitted}
	if m == reading {
		options = &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead}
	}
	// Every connection in the pool may be from before a restart of PostgreSQL. Each that fails is dropped.
	for range postgresConnections + 1 {
		tx, err = db.BeginTx(ctx, options)
		if _, down := errors.AsType[*pgconn.ConnectError](err); err == nil || down || ctx.Err() != nil {
			break
		}
	}
	if err != nil || m == reading {
		return tx, err
	}
	statement := `SELECT set_config('idle_in_transaction_session_timeout', $1, TRUE)`
	if m == writing { // they take turns, as in SQLite
		statement += `, pg_advisory_xact_lock(` + writeLock + `)`
	}
	if _, err := tx.ExecContext(ctx, statement, stallLimit.String()); err != nil {
		_ = tx.Rollback() // the first failure is the one to report
		return nil, err
	}
	return tx, nil
}

func (*postgres) writable(t Tx) error {
	readOnly, _, err := first(t, oneColumn[bool], `SELECT pg_is_in_recovery() OR current_setting('default_transaction_read_only')::BOOLEAN`)
	if readOnly {
		return errors.New("the database is read-only, as a standby is; give --db the primary")
	}
	return err
}

func (p *postgres) announce(t Tx, topics []string) error {
	for topics = slices.Compact(slices.Sorted(slices.Values(topics))); len(topics) > 0; {
		payload := p.sender
		for ; len(topics) > 0 && len(payload) < maxPayload; topics = topics[1:] {
			payload += " " + topics[0]
		}
		if err := t.exec(`SELECT pg_notify($1, $2)`, p.channel, payload); err != nil {
			return err
		}
	}
	return nil
}

// storable replaces NUL and what is not UTF-8, either of which PostgreSQL refuses in text.
func (*postgres) storable(args []any) []any {
	for i, arg := range args {
		if text, ok := arg.(string); ok && (!utf8.ValidString(text) || strings.ContainsRune(text, 0)) {
			args = slices.Clone(args)
			args[i] = strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
		}
	}
	return args
}

// document and match go around PostgreSQL's own parser, since package words says what a word is.
func (*postgres) document(words string) string {
	return fmt.Sprintf(`array_to_tsvector(string_to_array(%s, ' '))`, words)
}

func (*postgres) match(q *statement, sets [][]term) string {
	return `session_index.doc @@ ` + q.arg(spell(sets, `'`, ":*", " | ", " & ")) + `::text::tsquery`
}
