package server

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience bounds every wait, so that a fault fails a test rather than hangs it.
const patience = 30 * time.Second

// fixture is a server on loopback whose owner, ann, keeps the machine "desk".
type fixture struct {
	t        *testing.T
	data     string
	database string
	clock    *skipClock
	// public and peer are its own URL if they are empty.
	public, peer string
	log          lockedLog
	// links is another replica, which takes the machines' links when the whole suite runs on PostgreSQL.
	links  *fixture
	server *Server
	http   *httptest.Server
	ann    person
}

type lockedLog struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *lockedLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *lockedLog) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	return startFixture(t)
}

func startFixture(t *testing.T) *fixture {
	return startFixtureOn(t, newSchema(os.Getenv(suiteDatabase)))
}

func startFixtureOn(t *testing.T, database string) *fixture {
	f := &fixture{t: t, database: database, data: filepath.Join(t.TempDir(), "team data?#%"), clock: new(skipClock)}
	f.start()
	t.Cleanup(f.stop)
	f.ann = f.mustJoin(f.server.OwnerCode(), proto.JoinRequest{As: "ann", Machine: "desk"})
	return f
}

// newStillFixture is newFixture with time standing still, so that no timeout or grace can end a wait.
func newStillFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.clock.freeze()
	return f
}

func (f *fixture) start() {
	f.http = httptest.NewUnstartedServer(nil)
	own := "http://" + f.http.Listener.Addr().String()
	settings := Settings{
		Data: f.data, Database: f.database, Public: proto.Endpoint{URL: cmp.Or(f.public, own)}, Clock: f.clock,
		Log: slog.New(slog.NewTextHandler(&f.log, &slog.HandlerOptions{Level: slog.LevelDebug})),
	}
	if f.database != "" {
		settings.Peer.URL = cmp.Or(f.peer, own)
	}
	f.server = must(New(f.t.Context(), settings))
	f.http.Config.Handler = f.server
	f.http.Start()
}

// linkTo returns where a machine with that token links.
func (f *fixture) linkTo(token string) *link.Server {
	if os.Getenv(suiteDatabase) == "" {
		return f.as(token)
	} else if f.links == nil {
		f.links = f.replica(f.database)
	}
	return f.links.as(token)
}

func (f *fixture) stop() {
	if f.links != nil {
		f.links.stop()
		f.links = nil
	}
	if err := f.server.Close(); err != nil {
		f.t.Error(err)
	}
	f.http.Close()
}

func (f *fixture) as(token string) *link.Server {
	return link.NewServer(proto.Endpoint{URL: f.http.URL}, token)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// refused fails unless err has the code, and a one-line message with all the words.
func refused(t *testing.T, err error, code proto.Code, words ...string) {
	t.Helper()
	if proto.CodeOf(err) != code || strings.Contains(err.Error(), "\n") {
		t.Fatalf("got %s (%v), want %s", proto.CodeOf(err), err, code)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not say %q", err, word)
		}
	}
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func names[T any](list []T, name func(T) string) string {
	all := make([]string, len(list))
	for i, v := range list {
		all[i] = name(v)
	}
	return strings.Join(all, " ")
}

func paneName(p proto.Pane) string       { return p.Name }
func machineName(m proto.Machine) string { return m.Name }

func ask[T any](s *link.Server, method, route string, body any) (result T, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var reader io.Reader
	if body != nil {
		reader = bytes.NewReader(must(json.Marshal(body)))
	}
	err = s.Call(ctx, method, route, reader, &result)
	return result, err
}

func joinAt(s *link.Server, code string, req proto.JoinRequest) (proto.Joined, error) {
	req.Secret = must(proto.ParseJoinCode(code)).Secret
	return ask[proto.Joined](s, http.MethodPost, proto.RouteJoin, req)
}

func (f *fixture) join(code string, req proto.JoinRequest) (person, error) {
	joined, err := joinAt(f.as(""), code, req)
	return person{f, joined}, err
}

func (f *fixture) mustJoin(code string, req proto.JoinRequest) person { return must(f.join(code, req)) }

// add makes a member who has no machine.
func (f *fixture) add(name string, role proto.Role) person {
	return f.mustJoin(must(f.ann.invite(proto.InviteRequest{Name: name, Role: role})).Code, proto.JoinRequest{})
}

func dial(t *testing.T, s *link.Server, route string) (net.Conn, error) {
	conn, err := s.Dial(t.Context(), route)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn, conn.SetDeadline(time.Now().Add(patience))
}

type person struct {
	f *fixture
	proto.Joined
}

func (p person) api() *link.Server { return p.f.as(p.Token) }

func (p person) invite(req proto.InviteRequest) (proto.Invite, error) {
	return ask[proto.Invite](p.api(), http.MethodPost, proto.RouteInvites, req)
}

func (p person) grant(req proto.GrantRequest) (proto.Grant, error) {
	return ask[proto.Grant](p.api(), http.MethodPost, proto.RouteGrants, req)
}

// share grants on "desk" for the default time.
func (p person) share(to string, caps access.Caps, on access.Target) proto.Grant {
	return must(p.grant(proto.GrantRequest{Machine: "desk", To: to, Caps: caps, On: on}))
}

func (p person) revoke(id string) (proto.Grant, error) {
	return ask[proto.Grant](p.api(), http.MethodDelete, proto.RouteGrants+"/"+id, nil)
}

func (p person) members() []proto.Member {
	return must(ask[[]proto.Member](p.api(), http.MethodGet, proto.RouteMembers, nil))
}

func (p person) machines() []proto.Machine {
	return must(ask[[]proto.Machine](p.api(), http.MethodGet, proto.RouteMachines, nil))
}

func (p person) panes() []proto.Pane {
	return must(ask[[]proto.Pane](p.api(), http.MethodGet, proto.RoutePanes, nil))
}

func (p person) grants() []proto.Grant {
	return must(ask[[]proto.Grant](p.api(), http.MethodGet, proto.RouteGrants, nil))
}

func (p person) relay(machine string) (net.Conn, error) {
	return dial(p.f.t, p.api(), proto.RouteRelay+"/"+machine)
}

// picture is a watcher's copy of the fleet.
type picture struct {
	t        *testing.T
	conn     net.Conn
	stream   *link.Stream
	last     proto.FleetUpdate
	machines map[string]proto.Machine
	panes    map[string]paneReplica
	grants   []proto.Grant
	requests []proto.AccessRequest
	groups   []proto.Group
}

func (p person) watch() *picture { return watchAt(p.f.t, p.api()) }

func watchAt(t *testing.T, s *link.Server) *picture {
	conn := must(dial(t, s, proto.RouteWatch))
	p := &picture{t: t, conn: conn, stream: link.NewStream(conn), machines: map[string]proto.Machine{}, panes: map[string]paneReplica{}}
	for p.next().More {
		t.Log("a page of the first picture")
	}
	return p
}

func (p *picture) next() proto.FleetUpdate {
	p.t.Helper()
	p.last = proto.FleetUpdate{}
	check(p.t, p.conn.SetDeadline(time.Now().Add(patience)))
	check(p.t, p.stream.ReadLine(&p.last, proto.MaxMessage))
	for _, m := range p.last.Machines {
		if p.machines[m.ID] = m; p.panes[m.ID] == nil {
			p.panes[m.ID] = paneReplica{}
		}
	}
	for _, id := range p.last.Gone {
		delete(p.machines, id)
		delete(p.panes, id)
	}
	for id, u := range p.last.Panes {
		p.panes[id].Apply(u)
	}
	for id, grants := range p.last.Grants {
		p.grants = append(slices.DeleteFunc(p.grants, func(g proto.Grant) bool { return g.MachineID == id }), grants...)
	}
	for id, requests := range p.last.Requests {
		p.requests = append(slices.DeleteFunc(p.requests, func(r proto.AccessRequest) bool { return r.MachineID == id }), requests...)
	}
	slices.SortFunc(p.grants, func(a, b proto.Grant) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
	slices.SortFunc(p.requests, func(a, b proto.AccessRequest) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	if p.last.Groups != nil {
		p.groups = *p.last.Groups
	}
	return p.last
}

func (p *picture) until(done func() bool) {
	p.t.Helper()
	for !done() {
		p.next()
	}
}

// newPanes makes panes that list in the order given.
func newPanes(names ...string) []proto.Pane {
	panes := make([]proto.Pane, len(names))
	for i, name := range names {
		panes[i] = proto.Pane{
			ID: proto.NewID('p'), Name: name, State: proto.Idle, Message: "ready", Created: time.Unix(int64(1e9+i), 0),
			Command: []string{"sh"}, Dir: "/srv",
		}
	}
	return panes
}
