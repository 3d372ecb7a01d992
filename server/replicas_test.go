package server

import (
	"context"
	"database/sql"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/cluster"
	"github.com/purserhq/purser/server/internal/pgtest"
	"github.com/purserhq/purser/server/internal/store"
)

// replica starts another server of the fixture's team, which reaches the database by that URL.
func (f *fixture) replica(database string) *fixture {
	r := &fixture{t: f.t, data: f.t.TempDir(), database: database, clock: f.clock, public: f.http.URL}
	r.start()
	f.t.Cleanup(r.stop)
	r.ann = f.ann.at(r)
	eventually(f.t, "the replicas to meet", func() bool { return f.server.fleet.Census().Peers == r.server.fleet.Census().Peers })
	return r
}

func (p person) at(f *fixture) person { return person{f, p.Joined} }

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// echoes checks that a stream carries bytes both ways.
func echoes(t *testing.T, caller, daemon net.Conn) {
	t.Helper()
	for _, ends := range [][2]net.Conn{{caller, daemon}, {daemon, caller}} {
		got := make([]byte, 2)
		must(ends[0].Write([]byte("hi")))
		must(io.ReadFull(ends[1], got))
		same(t, string(got), "hi")
	}
}

func ends(t *testing.T, conn net.Conn) {
	t.Helper()
	check(t, conn.SetReadDeadline(time.Now().Add(patience)))
	if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
		t.Fatal("the stream is still open")
	}
}

func TestReplicasOnPostgreSQL(t *testing.T) {
	t.Parallel()
	pg := pgtest.New(t)
	for name, test := range map[string]func(t *testing.T, a *fixture, replica func() *fixture){
		"a link moves":               aLinkMoves,
		"a third replica revokes":    aThirdReplicaRevokes,
		"a notification is lost":     aNotificationIsLost,
		"only replicas are admitted": onlyReplicasAreAdmitted,
		"the database goes back":     theDatabaseGoesBack,
	} {
		t.Run(name, func(t *testing.T) {
			a := startFixtureOn(t, newSchema(pg.URL))
			test(t, a, func() *fixture { return a.replica(a.database) })
		})
	}
	t.Run("they start at once", func(t *testing.T) { replicasStartAtOnce(t, newSchema(pg.URL)) })
	t.Run("the schema changes", func(t *testing.T) { theSchemaChanges(t, pg) })
}

func aLinkMoves(t *testing.T, a *fixture, replica func() *fixture) {
	b, c := replica(), replica()
	panes, seen := newPanes("old", "kept", "new"), c.ann.watch()
	desk, head := a.ann.Machine.ID, audit.Head{Seq: 7, Hash: strings.Repeat("a", 64)}
	first := a.ann.host(panes[:2]...)
	first.say(proto.Report{Anchor: &head})
	eventually(t, "the anchor", func() bool {
		return len(must(ask[[]audit.Head](c.ann.api(), http.MethodGet, proto.RouteAnchors+"/desk", nil))) == 1
	})

	second := b.ann.host(panes[1:]...) // while the first link still stands
	<-first.mux.Done()
	same(t, second.first().Anchors[0], head)
	seen.until(func() bool {
		return seen.machines[desk].Online && names(seen.panes[desk].List(), paneName) == "kept new"
	})
	caller := must(a.ann.relay("desk"))
	daemon, opening := second.accept()
	same(t, opening.Caller.Name, "ann")
	echoes(t, caller, daemon)

	b.stop()
	ends(t, caller)
	seen.until(func() bool { return !seen.machines[desk].Online })
	refused(t, failure(c.ann.relay("desk")), proto.CodeUnreachable, "offline")
	a.stop() // which has yet to save what it heard of the first link, and must not
	same(t, names(c.replica(c.database).ann.panes(), paneName), "kept new")
}

func aThirdReplicaRevokes(t *testing.T, a *fixture, replica func() *fixture) {
	b, c := replica(), replica()
	a.clock.freeze() // so that only being enforced ends a change's wait
	h, bob := a.ann.host(), a.add("bob", proto.RoleMember)
	for _, end := range []func(proto.Grant){
		func(g proto.Grant) {
			must(c.ann.revoke(g.ID))
			same(t, len(h.latest().Policy.Grants), 0)
		},
		func(proto.Grant) { must(c.ann.setActive("bob", false)) },
	} {
		g := c.ann.share("bob", access.Control, access.AllPanes)
		caller := must(bob.at(b).relay("desk"))
		daemon, _ := h.accept()
		echoes(t, caller, daemon)
		end(g)
		_, _ = caller.Write([]byte("too late")) // it may have been cut already
		a.clock.skip(2 * time.Second)
		late, _ := io.ReadAll(daemon)
		same(t, string(late), "")
		ends(t, caller)
		if _, err := bob.at(b).relay("desk"); err == nil {
			t.Fatal("bob got in again")
		}
	}
}

const revokeBehindItsBack = `DELETE FROM grants; UPDATE team SET revision = revision + 1;
	UPDATE machines SET policy_version = policy_version + 1, revision = (SELECT revision FROM team)`

func aNotificationIsLost(t *testing.T, a *fixture, _ func() *fixture) {
	h, bob := a.ann.host(), a.add("bob", proto.RoleMember)
	a.ann.share("bob", access.Control, access.AllPanes)
	caller := must(bob.relay("desk"))
	execute(a.database, revokeBehindItsBack)
	ends(t, caller)

	a.ann.share("bob", access.Control, access.AllPanes)
	version := h.latest().Version
	execute(a.database, revokeBehindItsBack)
	refused(t, failure(bob.relay("desk")), proto.CodeNotFound) // at once, and not at the next reading
	same(t, len(h.after(version).Policy.Grants), 0)
}

func onlyReplicasAreAdmitted(t *testing.T, a *fixture, replica func() *fixture) {
	b := replica()
	from, to := b.server.cluster.ID(), a.server.cluster.ID()
	for _, token := range []string{"", a.ann.Token, from + "." + to + ".", from + "." + to + "." + strings.Repeat("A", 86)} {
		refused(t, failure(dial(t, a.as(token), cluster.Route)), proto.CodeUnauthenticated, "replicas")
	}
	// One whose peer URL leads to another, as a load balancer's would.
	lost := &fixture{t: t, data: t.TempDir(), database: a.database, clock: a.clock, public: a.http.URL, peer: b.http.URL}
	lost.start()
	defer lost.stop()
	eventually(t, "a warning", func() bool { return strings.Contains(a.log.String(), "not to the load balancer") })
	same(t, a.server.fleet.Census().Peers, 1)
}

func theDatabaseGoesBack(t *testing.T, a *fixture, _ func() *fixture) {
	a.keeper("cam", "lab")
	seen := a.ann.watch()
	same(t, len(seen.machines), 2)
	// As after a failover to a standby that was behind.
	execute(a.database, `DELETE FROM machines WHERE name = 'lab'; UPDATE team SET revision = 1, roster_revision = 1; UPDATE machines SET revision = 1;
		SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid <> pg_backend_pid() AND datname = current_database()`)
	seen.until(func() bool { return len(seen.machines) == 1 })
	same(t, a.ann.share("cam", access.View, access.Machine).ID, a.ann.grants()[0].ID)
}

func replicasStartAtOnce(t *testing.T, database string) {
	replicas := make([]*fixture, 3)
	var starting sync.WaitGroup
	for i := range replicas {
		replicas[i] = &fixture{t: t, data: t.TempDir(), database: database, clock: new(skipClock), public: "http://127.0.0.1:1"}
		starting.Go(replicas[i].start)
	}
	starting.Wait()
	var codes []string
	for _, r := range replicas {
		defer r.stop()
		codes = append(codes, r.server.OwnerCode())
	}
	ann := replicas[2].mustJoin(codes[0], proto.JoinRequest{As: "ann"})
	for i, r := range replicas {
		refused(t, failure(r.join(codes[i], proto.JoinRequest{As: "eve"})), proto.CodeUnauthenticated)
		same(t, len(ann.at(r).members()), 1)
		same(t, r.server.OwnerCode(), "")
		eventually(t, "the spent code to be removed", func() bool { return len(must(os.ReadDir(r.data))) == 0 })
	}
}

func theSchemaChanges(t *testing.T, pg *pgtest.Cluster) {
	line, database := pg.NewLine(), newSchema(pg.URL)
	f := startFixtureOn(t, strings.Replace(database, pg.URL, line.URL, 1))
	refused(t, failure(store.OpenPostgres(t.Context(), database, store.Alone)), proto.CodeExists, "stop it first")
	execute(database, `UPDATE goose_db_version SET version_id = -version_id WHERE version_id = (SELECT MAX(version_id) FROM goose_db_version)`)
	refused(t, failure(store.OpenPostgres(t.Context(), database, store.Serving)), proto.CodeExists, "stop them all")
	execute(database, `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`)
	line.Heal() // as if the upgrade had been made while it was away
	eventually(t, "it to stop", func() bool { return strings.Contains(f.log.String(), "upgrade this server") })
	refused(t, failure(f.ann.invite(proto.InviteRequest{})), proto.CodeUnreachable)
}

func TestAReplicaCutOffFromPostgreSQLLapses(t *testing.T) {
	t.Parallel()
	pg := pgtest.New(t)
	a, line := startFixtureOn(t, pg.URL), pg.NewLine()
	b := a.replica(line.URL)
	a.clock.freeze()
	bob, h := a.add("bob", proto.RoleMember), b.ann.host()
	a.ann.share("bob", access.Control, access.AllPanes)
	caller, seen := must(bob.at(b).relay("desk")), bob.at(b).watch()
	daemon, _ := h.accept()

	// A short outage holds an open stream up, and loses nothing of it.
	line.Silence()
	a.clock.skip(2 * time.Second)
	must(caller.Write([]byte("held")))
	line.Heal()
	held := make([]byte, 4)
	must(io.ReadFull(daemon, held))
	same(t, string(held), "held")
	eventually(t, "it to be back", func() bool { return failure(ask[struct{}](b.as(""), http.MethodGet, proto.RouteReady, nil)) == nil })

	line.Silence()
	cutOff := a.clock.Now()
	a.clock.skip(proto.PolicyRenewal)
	must(caller.Write([]byte("unheard")))
	must(daemon.Write([]byte("unseen")))
	refused(t, failure(bob.relay("desk")), proto.CodeUnreachable, "lost touch")
	a.clock.skip(proto.PolicyRenewal)
	ends(t, seen.conn)
	for _, conn := range []net.Conn{caller, daemon} {
		got, _ := io.ReadAll(conn)
		same(t, string(got), "")
	}
	<-h.mux.Done()
	same(t, h.latest().Now.After(cutOff), false)
	refused(t, failure(bob.at(b).relay("desk")), proto.CodeUnreachable, "lost touch")
	refused(t, failure(dial(t, b.as(a.ann.Machine.Token), proto.RouteLink)), proto.CodeUnreachable, "lost touch")
	refused(t, failure(ask[struct{}](b.as(""), http.MethodGet, proto.RouteReady, nil)), proto.CodeUnreachable, "lost touch")

	line.Heal()
	eventually(t, "it to recover", func() bool { return failure(ask[struct{}](b.as(""), http.MethodGet, proto.RouteReady, nil)) == nil })
	h = b.ann.host()
	caller = must(bob.at(b).relay("desk"))
	daemon, _ = h.accept()
	echoes(t, caller, daemon)

	// If it hears of a change that it cannot read, it lets go without any time passing.
	eventually(t, "it to hear from the other", func() bool { return b.server.fleet.Census().Peers == 1 })
	line.Silence()
	var revoking sync.WaitGroup
	revoking.Go(func() { must(a.ann.revoke(a.ann.grants()[0].ID)) })
	ends(t, caller)
	a.clock.skip(time.Minute)
	revoking.Wait()
	line.Heal()
}

func TestAWriterCutOffFromPostgreSQLHoldsNobodyUp(t *testing.T) {
	t.Parallel()
	pg := pgtest.New(t)
	f, line := startFixtureOn(t, pg.URL), pg.NewLine()
	lost := must(store.OpenPostgres(t.Context(), line.URL, store.Beside))
	defer lost.Close()
	var others sync.WaitGroup
	err := lost.Update(context.Background(), func(tx store.Tx) error {
		check(t, tx.NameGroup(proto.NewID('o'), "lost"))
		line.Silence()
		others.Go(func() { must(f.ann.addGroup("found")) })
		return nil
	})
	if others.Wait(); err == nil || !strings.Contains(err.Error(), "did not answer") {
		t.Errorf("the lost writer was told %v", err)
	}
	line.Heal()
	db := must(sql.Open("pgx", pg.URL))
	defer db.Close()
	var groups string
	check(t, db.QueryRow(`SELECT string_agg(name, ' ') FROM member_groups`).Scan(&groups))
	same(t, groups, "found")
}

func TestAPeerURLIsChecked(t *testing.T) {
	t.Parallel()
	start := func(database, peer string) error {
		return failure(Listen(t.Context(), ListenSettings{Data: t.TempDir(), Database: database, PeerURL: peer, HostArgs: proto.HostArgs{Listen: "127.0.0.1:0"}}))
	}
	refused(t, start("", "http://127.0.0.1:1"), proto.CodeInvalid, "add --db")
	refused(t, start("postgres://", "127.0.0.1:1"), proto.CodeInvalid, "--peer-url https://")
}
