package server

import (
	"database/sql"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/pgtest"
)

// suiteDatabase has the URL of the cluster that fixtures use in place of SQLite.
const suiteDatabase = "PURSER_TEST_POSTGRES"

// There the machines link to one replica, and everyone else calls another.
func TestTheSuiteOnPostgreSQL(t *testing.T) {
	t.Parallel()
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.skip=PostgreSQL|SQLite", "-test.timeout=10m")
	cmd.Env = append(os.Environ(), suiteDatabase+"="+pgtest.New(t).URL)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	db := must(sql.Open("pgx", strings.TrimPrefix(cmd.Env[len(cmd.Env)-1], suiteDatabase+"=")))
	defer db.Close()
	var teams int
	if check(t, db.QueryRow(`SELECT COUNT(*) FROM pg_tables WHERE tablename = 'team'`).Scan(&teams)); teams < 50 {
		t.Errorf("only %d teams were kept in PostgreSQL", teams)
	}
}

func execute(url, statement string) {
	db := must(sql.Open("pgx", url))
	defer db.Close()
	must(db.Exec(statement))
}

// newSchema returns the URL of an empty schema, or "" for no cluster.
func newSchema(cluster string) string {
	if cluster == "" {
		return ""
	}
	name := proto.NewID('t')
	execute(cluster, `CREATE SCHEMA `+name)
	return cluster + "&search_path=" + name
}

// stored returns all that a stopped server keeps.
func (f *fixture) stored() (all string) {
	for _, entry := range must(os.ReadDir(f.data)) {
		all += string(must(os.ReadFile(f.data + "/" + entry.Name())))
	}
	if f.database == "" {
		return all
	}
	db := must(sql.Open("pgx", f.database))
	defer db.Close()
	var dump string
	check(f.t, db.QueryRow(`SELECT schema_to_xml(current_schema(), FALSE, FALSE, '')::text`).Scan(&dump))
	return all + dump
}

func TestAServerOutlastsACrashOfPostgreSQL(t *testing.T) {
	t.Parallel()
	cluster := pgtest.New(t)
	f := startFixtureOn(t, cluster.URL)
	bob := f.add("bob", proto.RoleMember)
	granted := f.ann.share("bob", access.View, access.Machine)
	cluster.Crash()
	refused(t, failure(ask[[]proto.Grant](bob.api(), http.MethodGet, proto.RouteGrants, nil)), proto.CodeUnreachable, "database")
	refused(t, failure(bob.relay("desk")), proto.CodeUnreachable, "database")
	refused(t, failure(ask[struct{}](f.as(""), http.MethodGet, proto.RouteReady, nil)), proto.CodeUnreachable, "database")
	must(ask[struct{}](f.as(""), http.MethodGet, proto.RouteHealth, nil))
	cluster.Start()
	must(ask[struct{}](f.as(""), http.MethodGet, proto.RouteReady, nil))
	same(t, bob.grants()[0].ID, granted.ID)
	must(f.ann.revoke(granted.ID))
	same(t, len(bob.grants()), 0)

	execute(cluster.URL, `ALTER DATABASE postgres SET default_transaction_read_only = on`) // as a standby is
	cluster.Crash()
	cluster.Start()
	same(t, len(bob.grants()), 0)
	refused(t, failure(ask[struct{}](f.as(""), http.MethodGet, proto.RouteReady, nil)), proto.CodeUnreachable, "database")
}

func TestABadPostgreSQLStopsTheStart(t *testing.T) {
	t.Parallel()
	url := pgtest.New(t).URL
	start := func(database string) error {
		s, err := New(t.Context(), Settings{Data: t.TempDir(), Database: database, Public: proto.Endpoint{URL: "http://127.0.0.1:1"}})
		if err != nil {
			return err
		}
		return s.Close()
	}
	future, foreign := newSchema(url), newSchema(url)
	check(t, start(future))
	execute(future, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
	execute(foreign, `CREATE TABLE members (id TEXT)`)
	execute(url, `CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0`)
	execute(url, `CREATE ROLE visitor LOGIN; REVOKE CREATE ON SCHEMA public FROM PUBLIC`)
	for _, c := range []struct {
		url  string
		code proto.Code
		says string
	}{
		{"mysql://u:hunter2@h/d", proto.CodeInvalid, "begins with postgres://"},
		{"postgres://u:hunter2%@[/d", proto.CodeInvalid, "percent-encode"},
		{"postgres://localhost:1/hunter2@127.0.0.1:1/d", proto.CodeInvalid, "percent-encode"},
		{"postgres://localhost:1/?a=hunter2@127.0.0.1:1/d", proto.CodeInvalid, "percent-encode"},
		{"postgres://localhost:1?password=a@hunter2:1", proto.CodeInvalid, "percent-encode"},
		{url + "&password=a&hunter2=1", proto.CodeFailed, "bare &"},
		{url + "&sslmod=require", proto.CodeFailed, `"sslmod"); correct the URL`},
		{"postgres://u:p@127.0.0.1:1/hunter2@127.0.0.1:1/d", proto.CodeInvalid, "percent-encode"},
		{"postgres://u:#?hunter2@127.0.0.1:1/d", proto.CodeUnreachable, "is running"},
		{"postgres://u:hunter2@/d?host=" + t.TempDir(), proto.CodeUnreachable, "is running"},
		{strings.Replace(url, "/postgres?", "/missing?", 1), proto.CodeFailed, "createdb"},
		{strings.Replace(url, "/postgres?", "/latin?", 1), proto.CodeInvalid, "LATIN1"},
		{strings.Replace(url, "purser@", "stranger:hunter2@", 1), proto.CodeFailed, "user and password"},
		{strings.Replace(url, "purser@", "visitor@", 1), proto.CodeFailed, "owner"},
		{url + "&search_path=nowhere", proto.CodeInvalid, "search_path"},
		{foreign, proto.CodeFailed, "of its own"},
		{future, proto.CodeProtocol, "upgrade purser"},
	} {
		err := start(c.url)
		if refused(t, err, c.code, c.says); strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the password is in %q", err)
		}
	}
}

func TestATeamMovesToPostgreSQLWhole(t *testing.T) {
	t.Parallel()
	url := pgtest.New(t).URL
	w := newWorld(t)
	_, err := Migrate(t.Context(), w.data, url)
	refused(t, err, proto.CodeExists, "another server")
	w.stop()
	w.start() // so that both readings are of a team whose machines are away
	before := w.readAll()
	w.stop()

	taken := startFixtureOn(t, newSchema(url))
	taken.stop()
	refused(t, failure(Migrate(t.Context(), w.data, taken.database)), proto.CodeExists, "already holds a team")
	if rows := must(Migrate(t.Context(), w.data, url)); rows < 40 {
		t.Errorf("%d rows moved", rows)
	}
	check(t, os.Rename(w.data+"/"+movedFile, w.data+"/"+databaseFile)) // as a kill after the commit leaves it
	same(t, must(Migrate(t.Context(), w.data, url)), 0)
	refused(t, failure(New(t.Context(), Settings{Data: w.data, Public: proto.Endpoint{URL: w.http.URL}})), proto.CodeRefused, "--db")
	w.database = url
	w.start()
	same(t, w.readAll(), before)
	same(t, strings.Count(w.read("owner", proto.RouteAudit), "team.migrate"), 1)
	w.stop()
	must(Restore(t.Context(), w.data, w.data+"/"+movedFile)) // after which the two have gone different ways
	refused(t, failure(Migrate(t.Context(), w.data, url)), proto.CodeExists, "already holds a team")
}

func (w *world) read(who, route string) string {
	return string(must(ask[jsonText](w.as(w.tokens[who]), http.MethodGet, route, nil)))
}

type jsonText string

func (j *jsonText) UnmarshalJSON(data []byte) error {
	*j = jsonText(data)
	return nil
}

// readAll returns what three members are told by every listing.
func (w *world) readAll() (all string) {
	for _, who := range []string{"owner", "custodian", "holder"} {
		for _, route := range []string{
			proto.RouteMe, proto.RouteMembers, proto.RouteGroups, proto.RouteInvites, proto.RouteMachines, proto.RoutePanes, proto.RouteChats, proto.RouteGrants,
			proto.RouteRequests, proto.RouteApps, proto.RoutePublications, proto.RouteSessions, proto.RouteSessions + "?q=hel*", proto.RouteSessions + "?q=absent",
			proto.RouteUsage, proto.RouteIngestTokens, proto.RouteBindings,
		} {
			all += fmt.Sprintf("%s %s %s\n", who, route, strings.ReplaceAll(w.read(who, route), w.http.URL, ""))
		}
	}
	return all
}
