package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/purserhq/purser/proto"
)

const (
	// Of the connections, one is left for the writer and two for Glance and Register.
	postgresConnections = 10
	postgresReaders     = postgresConnections - 3
	connectTimeout      = 10 * time.Second
	// answerLimit is how long one statement may take, or wait for its turn.
	answerLimit = 15 * time.Second
	// stallLimit is how long PostgreSQL lets a transaction hold its locks and ask nothing, as one from a server that was cut off does.
	stallLimit = 10 * time.Second
	// startWait is how long a server waits for another to bring the schema up to date.
	startWait = time.Minute
	// maxPayload is within PostgreSQL's limit on one notification.
	maxPayload = 7000
	// unknownOption is PostgreSQL's code for a setting that it does not have.
	unknownOption = "42704"
)

// Advisory locks are named by one of these and the schema, so that teams in one database do not wait for each other.
const (
	writeLock  = `1886745201, hashtext(current_schema())`
	serverLock = `1886745202, hashtext(current_schema())`
	startLock  = `1886745203, hashtext(current_schema())`
)

var (
	errOutdated = errors.New("a later release has changed the database's schema; upgrade this server")
	errSilent   = errors.New("PostgreSQL did not answer within " + answerLimit.String())
)

// Use says what a process wants with a PostgreSQL database.
type Use int

const (
	// Serving shares the database with other servers. If there are none, it brings the schema up to date.
	Serving Use = iota
	// Alone keeps servers out, and brings the schema up to date.
	Alone
	// Beside takes no lock and leaves the schema as it is.
	Beside
)

// OpenPostgres opens the database at a URL. Every error is a *proto.Error, and none holds the password.
func OpenPostgres(ctx context.Context, url string, use Use) (*Store, error) {
	if scheme, _, _ := strings.Cut(url, "://"); scheme != "postgres" && scheme != "postgresql" {
		return nil, proto.Errorf(proto.CodeInvalid, "a database URL begins with postgres://, as in postgres://USER@HOST/DATABASE; for SQLite give none, and name a folder with --data")
	}
	config, err := pgx.ParseConfig(url)
	if err != nil || misread(url) { // err would quote the URL
		return nil, proto.Errorf(proto.CodeInvalid, "cannot read the database URL; write postgres://USER:PASSWORD@HOST:PORT/DATABASE, percent-encode the password and any other @, and check any options and the files that they name")
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	name := proto.Clean(net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))+"/"+config.Database, 200)
	p := &postgres{sender: rand.Text()}
	// begin finds a dead connection without a ping's round trip.
	s := newStore(stdlib.OpenDB(*config, stdlib.OptionShouldPing(func(context.Context, stdlib.ShouldPingParams) bool { return false })), p, postgresConnections, postgresReaders)
	s.Shared = true
	if err = p.check(ctx, s.db, name); err == nil {
		err = p.enter(ctx, s, config, name, use)
	}
	if err != nil {
		_ = s.Close() // the first failure is the one to report
		if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == unknownOption && strings.Contains(url, "password=") {
			e.Message = "an option is unknown, or the password has a bare &" // whose tail it would name
		}
		return nil, explainPostgres(name, err)
	}
	return s, nil
}

// misread reports whether a password, before the host or among the options, may hold a bare / or @. Part of it would be taken for a host or a database, and printed.
func misread(url string) bool {
	_, rest, _ := strings.Cut(url, "://")
	if end := strings.IndexAny(rest, "@/"); end >= 0 && rest[end] == '@' {
		if _, options, _ := strings.Cut(rest[:end], "?"); strings.Contains(options, "=") {
			return true
		}
		rest = rest[end+1:]
	}
	return strings.Contains(rest, "@")
}

// enter takes the locks for a use, and sees to the schema. Those who start at once take turns.
func (p *postgres) enter(ctx context.Context, s *Store, config *pgx.ConnConfig, name string, use Use) error {
	held, err := openSession(ctx, config)
	if err != nil {
		return err
	}
	s.release = func() { held.hangUp(ctx) }
	if err := held.lock(ctx, "pg_advisory_lock", startLock, startWait); err != nil {
		return err
	}
	found, err := readSchema(ctx, s.db, goose.DialectPostgres, "*.sqlite.sql", name)
	if err != nil {
		return err
	}
	switch old := found.have < found.want; {
	case old && use == Beside:
		return proto.Errorf(proto.CodeNotFound, "no server of this release has run on the database %s; check --db, or start `purser serve` on it first", name)
	case old || use == Alone:
		if err = held.lock(ctx, "pg_advisory_lock", serverLock, lockWait); errors.Is(err, errInUse) && old {
			return proto.Errorf(proto.CodeExists, "this release must take the database %s from schema %d to %d, and servers of an earlier one are using it; stop them all first",
				name, found.have, found.want)
		} else if errors.Is(err, errInUse) {
			return proto.Errorf(proto.CodeExists, "a server is using the database %s; stop it first", name)
		} else if err == nil {
			err = found.upgrade(ctx)
		}
		if err == nil && use == Serving {
			_, err = held.Exec(ctx, `SELECT pg_advisory_unlock(`+serverLock+`)`)
		}
	}
	if err == nil && use == Serving {
		err = held.join(ctx, p.channel)
	}
	if err == nil {
		_, err = held.Exec(ctx, `SELECT pg_advisory_unlock(`+startLock+`)`)
	}
	if p.schema = found.want; err == nil && use == Serving {
		life, end := context.WithCancel(context.WithoutCancel(ctx))
		var hearing sync.WaitGroup
		hearing.Go(func() { p.hear(life, held, &s.listeners) })
		s.release = func() { end(); hearing.Wait() }
	}
	return err
}

func (p *postgres) check(ctx context.Context, db *sql.DB, name string) error {
	var encoding string
	var hasSchema bool
	err := db.QueryRowContext(ctx, `SELECT current_setting('server_encoding'), current_schema() IS NOT NULL, 'purser_' || md5(COALESCE(current_schema(), ''))`).
		Scan(&encoding, &hasSchema, &p.channel)
	if err != nil {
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
	if errors.Is(err, errInUse) {
		return proto.Errorf(proto.CodeExists, "a team is being moved into the database %s, or its schema is being upgraded; start again when that is done", name)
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
		case e.Code == unknownOption:
			fix = "correct the URL's options"
		case e.Code == "42501":
			fix = "make the URL's user the database's owner"
		case e.Code == "42P07":
			fix = "give Purser a database or a schema of its own"
		}
	}
	return proto.Errorf(code, "cannot use the database %s (%s); %s", name, proto.Clean(cause, 300), fix)
}
