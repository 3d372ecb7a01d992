package server

import (
	"bufio"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
)

func (p person) bind(session, issuer, agent string) (proto.Binding, error) {
	return ask[proto.Binding](p.api(), http.MethodPost, proto.RouteBindings, proto.BindRequest{Session: session, Issuer: issuer, Room: "r1", Agent: agent})
}

// bound is a session of ann's, bound at a workplace.
type bound struct {
	*fixture
	w       *workplace
	machine *host
	shelf   *shelf
	part    proto.SessionPart
	binding proto.Binding
}

func newBound(t *testing.T) *bound {
	f := newStillFixture(t)
	b := &bound{fixture: f, w: f.workplace(), machine: f.ann.host(), part: f.session("Fix /srv/shop", "see /srv/shop/main.go")}
	b.w.install(f.ann, "work", false, proto.ScopeSessions)
	b.shelf = b.machine.shelf()
	b.binding = must(f.ann.bind(b.shelf.add(b.part), b.w.URL, "agent:helper"))
	return b
}

func (b *bound) tokenOf(w *workplace, changes claims) string {
	all := claims{"resource": "r1:dm:agent:helper", "machine": nil, "target": nil}
	for name, value := range changes {
		all[name] = value
	}
	return w.token(proto.Publication{Team: b.binding.Team, PublishRequest: proto.PublishRequest{Room: "r1"}}, all)
}

func (b *bound) read(token string) (proto.Bound, error) {
	b.clock.skip(3 * time.Second) // forgives one bad credential
	return ask[proto.Bound](b.as(token), http.MethodGet, proto.RouteBound, nil)
}

// events returns a function that gives the next event's name and data.
func (b *bound) events(token string) func() string {
	request := must(http.NewRequest(http.MethodGet, b.http.URL+proto.RouteBoundEvents+"?after=1", nil))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Client{Timeout: patience}).Do(request)
	check(b.t, err)
	b.t.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewScanner(response.Body)
	return func() (event string) {
		for lines.Scan() {
			if name, ok := strings.CutPrefix(lines.Text(), "event: "); ok {
				event = name
			} else if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok {
				return event + " " + data
			}
		}
		return "closed"
	}
}

func TestATokenMustMatchItsBindingAndIssuer(t *testing.T) {
	b := newBound(t)
	opened := must(b.read(b.tokenOf(b.w, nil)))
	same(t, b.binding.Resource+"|"+opened.Title+"|"+opened.Records[0].Text, "r1:dm:agent:helper|Fix .|see ./main.go")
	same(t, b.w.asked[0], proto.StatusQuestion{Subject: "dana", Access: "view", Binding: b.binding.ID, Claims: proto.Claims{Team: b.binding.Team, Room: "r1", Resource: b.binding.Resource}})
	for code, changes := range map[proto.Code][]claims{
		proto.CodeDenied:         {{"resource": "r1:dm:agent:helpe"}, {"resource": "r1:dm:agent:Helper"}, {"resource": "r1:conversation:agent:helper"}, {"resource": "r1:dm:*"}, {"room": "r2"}},
		proto.CodeForeignToken:   {{"team": "t_other"}, {"iss": b.w.URL + "/"}, {"aud": "https://other.example"}},
		proto.CodeMalformedToken: {{"resource": nil}, {"access": "admin"}},
		proto.CodeAccessExpired:  {{"exp": b.clock.Now().Unix()}},
	} {
		for _, change := range changes {
			refused(t, failure(b.read(b.tokenOf(b.w, change))), code)
		}
	}
	other, surfaces := b.workplace(), b.workplace()
	other.install(b.ann, "other", false, proto.ScopeSessions)
	surfaces.install(b.ann, "surfaces", false, proto.ScopeSurfaces)
	refused(t, failure(b.read(b.tokenOf(other, nil))), proto.CodeDenied, "no session is bound")
	refused(t, failure(b.read(b.tokenOf(other, claims{"iss": b.w.URL}))), proto.CodeForeignToken)
	refused(t, failure(b.read(b.tokenOf(surfaces, nil))), proto.CodeDenied, proto.ScopeSessions)
	refused(t, failure(b.ann.bind(b.binding.Session, surfaces.URL, "x")), proto.CodeDenied, proto.ScopeSessions)
	refused(t, failure(b.open(b.tokenOf(b.w, nil))), proto.CodeDenied, proto.ScopeSurfaces)
	refused(t, failure(b.ann.bind(b.binding.Session, b.w.URL, "agent:helper")), proto.CodeExists)
	for _, bad := range []proto.BindRequest{{Room: "r1"}, {Room: "r1", Agent: "a", Conversation: "c"}, {Room: "r1:dm", Agent: "a"}} {
		bad.Session, bad.Issuer = b.binding.Session, b.w.URL
		refused(t, failure(ask[proto.Binding](b.ann.api(), http.MethodPost, proto.RouteBindings, bad)), proto.CodeInvalid)
	}
	says(t, b.ann.logged("session.open"), "r1:dm:agent:helper")
}

func TestOnlyATurnWithControlReachesTheMachine(t *testing.T) {
	b := newBound(t)
	turn := func(token string) error {
		return failure(ask[proto.Turned](b.as(token), http.MethodPost, proto.RouteBoundTurns, proto.Turn{Text: "go on"}))
	}
	control := b.tokenOf(b.w, claims{"access": "control"})
	same(t, must(b.read(control)).Control, true)
	refused(t, turn(b.tokenOf(b.w, nil)), proto.CodeDenied, "control")
	sent := make(chan error)
	go func() { sent <- turn(control) }()
	conn, opening := b.machine.accept() // the first stream that it has been sent
	var request proto.Request
	check(t, link.NewStream(conn).ReadLine(&request, proto.MaxRequest))
	check(t, json.NewEncoder(conn).Encode(proto.Reply{}))
	check(t, <-sent)
	same(t, request.Op+string(request.Args), `session.turn{"session":"`+b.binding.Session+`","text":"go on"}`)
	if who := opening.Caller; !who.Delegate || who.Name != "guest:dana@work" || who.ID != b.ann.Member.ID {
		t.Errorf("it came from %+v", who)
	}
}

func TestAStreamFollowsItsSessionUntilItMayNot(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		end  func(*bound)
		code string
	}{
		"unbound":     {func(b *bound) { must(remove[proto.Binding](b.ann, proto.RouteBindings, b.binding.ID)) }, "access_revoked"},
		"deleted":     {func(b *bound) { must(remove[proto.Session](b.ann, proto.RouteSessions, b.binding.Session)) }, "access_revoked"},
		"uninstalled": {func(b *bound) { must(remove[proto.App](b.ann, proto.RouteApps, "work")) }, "access_revoked"},
		"deactivated": {func(b *bound) { must(b.add("own", proto.RoleOwner).setActive("ann", false)) }, "access_revoked"},
		"expired":     {func(b *bound) { b.clock.skip(10 * time.Minute) }, "access_expired"},
		"said no": {func(b *bound) {
			b.w.set(func() { b.w.status, b.w.asked = answering(http.StatusOK, `{"active":false}`), nil })
			b.eventually("the next question", func() (asked bool) {
				b.clock.skip(5 * time.Second)
				b.w.set(func() { asked = len(b.w.asked) > 0 })
				return asked
			})
		}, "access_revoked"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBound(t) // whose clock stands still, so no timer ends the stream
			token := b.tokenOf(b.w, nil)
			next := b.events(token)
			b.shelf.add(following(b.part, "more"))
			says(t, []string{next()}, "records ", `"more"`)
			b.part.To = proto.Mark{}
			b.shelf.add(following(b.part, "rewritten"))
			same(t, next(), "reset {}")
			says(t, []string{next()}, "rewritten")
			c.end(b)
			says(t, []string{next()}, "end ", c.code)
			same(t, next(), "closed")
			if _, err := b.read(token); err == nil {
				t.Error("it still opens")
			}
		})
	}
}
