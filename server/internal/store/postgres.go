package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/purserhq/purser/proto"
)

const (
	postgresConnections = 8
	connectTimeout      = 10 * time.Second
)

// Advisory locks are named by one of these and the schema, so that teams in one database do not wait for each other.
const (
	writeLock  = `1886745201, hashtext(current_schema())`
	serverLock = `1886745202, hashtext(current_schema())`
)

// Use says what a process wants with a PostgreSQL database.
type Use int

const (
	// Alone keeps out any other process that asks for the same, and brings the schema up to date.
	Alone Use = iota
	// Beside leaves the schema as it is, and a server may be running.
	Beside
)

// OpenPostgres opens the database at a URL. Every error is a *proto.Error, and none holds the password.
func OpenPostgres(ctx context.Context, url string, use Use) (*Store, error) {
	if scheme, _, _ := strings.Cut(url, "://"); scheme != "postgres" && scheme != "postgresql" {
		return nil, proto.Errorf(proto.CodeInvalid, "a database URL begins with postgres://, as in postgres://USER@HOST/DATABASE; for SQLite give none, and name a folder with --data")
	}
	config, err := pgx.ParseConfig(url)
	if err != nil { // which would quote the URL
		return nil, proto.Errorf(proto.CodeInvalid, "cannot read the database URL; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, percent-encode the password, and check any options and the files that they name")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	name := proto.Clean(net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))+"/"+config.Database, 200)
	// A connection is tried before each use, so that none left from before a restart of PostgreSQL fails a request.
	db := stdlib.OpenDB(*config, stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return true }))
	db.SetMaxOpenConns(postgresConnections)
	db.SetMaxIdleConns(postgresConnections)
	engine := new(postgres)
	s := &Store{db: db, engine: engine}
	if err = checkPostgres(ctx, db, name); err == nil && use == Alone {
		if s.release, err = engine.claim(ctx, config); err == nil {
			err = migrate(ctx, db, goose.DialectPostgres, "*.sqlite.sql", name)
		}
	}
	if err != nil {
		_ = s.Close() // the first failure is the one to report
		return nil, explainPostgres(name, err)
	}
	return s, nil
}

func checkPostgres(ctx context.Context, db *sql.DB, name string) error {
	var encoding string
	var hasSchema bool
	if err := db.QueryRowContext(ctx, `SELECT current_setting('server_encoding'), current_schema() IS NOT NULL`).Scan(&encoding, &hasSchema); err != nil {
		return err
	}
	switch {
	case encoding != "UTF8":
		return proto.Errorf(proto.CodeInvalid, "the database %s is encoded in %s; make one with `createdb -E UTF8 -T template0 NAME`", name, encoding)
	case !hasSchema:
		return proto.Errorf(proto.CodeInvalid, "the database %s has no schema that is on the search_path; create it, or leave search_path out of the URL", name)
	}
	return nil
}

func explainPostgres(name string, err error) error {
	if _, explained := errors.AsType[*proto.Error](err); explained {
		return err
	}
	if errors.Is(err, errClaimed) {
		return proto.Errorf(proto.CodeExists, "another server is using the database %s; stop it first", name)
	}
	code, cause, fix := proto.CodeUnreachable, err.Error(), "check the URL's host, port and sslmode, and that PostgreSQL is running"
	if e, ok := errors.AsType[*net.OpError](err); ok {
		cause = e.Err.Error()
	}
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		code, cause, fix = proto.CodeFailed, e.Message, "read PostgreSQL's log"
		switch {
		case strings.HasPrefix(e.Code, "28"):
			fix = "check the URL's user and password, and pg_hba.conf"
		case e.Code == "3D000":
			fix = "make it with createdb, or correct the URL"
		case e.Code == "42501":
			fix = "make the URL's user the database's owner"
		case e.Code == "42P07":
			fix = "give Purser a database or a schema of its own"
		}
	}
	return proto.Errorf(code, "cannot use the database %s (%s); %s", name, proto.Clean(cause, 300), fix)
}

type postgres struct {
	// displaced says that another server took the claim while this one had lost its connection.
	displaced atomic.Bool
}

func (p *postgres) begin(ctx context.Context, db *sql.DB, write bool) (*sql.Tx, error) {
	if p.displaced.Load() {
		return nil, errClaimed
	}
	if !write {
		return db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead})
	}
	// Writers take turns, as in SQLite. At this level each statement sees all that the last writer committed.
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted})
	if err != nil {
		return nil, err
	}
	if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock(`+writeLock+`)`); err != nil {
		return nil, errors.Join(err, tx.Rollback())
	}
	return tx, nil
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
