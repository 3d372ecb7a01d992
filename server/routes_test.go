package server

import (
	"strings"
	"testing"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

func TestBadRequests(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		method, path, body string
		code               proto.Code
		says               string
	}{
		{"POST", proto.RouteJoin, `{"secret":`, proto.CodeInvalid, "malformed"},
		{"POST", proto.RouteJoin, ``, proto.CodeInvalid, "malformed"},
		{"POST", proto.RouteInvites, `{} {}`, proto.CodeInvalid, "malformed"},
		{"POST", proto.RouteGrants, `{"caps":7}`, proto.CodeInvalid, "malformed"},
		{"POST", proto.RouteGrants, `{"caps":["observe","fly"]}`, proto.CodeInvalid, `"fly" is not a capability`},
		{"POST", proto.RouteRequests, `{"caps":["view","contrl"]}`, proto.CodeInvalid, "did you mean control?"},
		{"POST", proto.RouteRequests + "/r", `{"CAPS":["view","contrl"]}`, proto.CodeInvalid, "did you mean control?"},
		{"PATCH", proto.RouteGrants + "/g", `{"caps":["watch"]}`, proto.CodeInvalid, "did you mean observe?"},
		{"PATCH", proto.RouteGrants + "/g", `{"caps":[]}`, proto.CodeInvalid, "no capability"},
		{"DELETE", proto.RouteMembers + "/ann?machines=yes", "", proto.CodeInvalid, `"remove"`},
		{"GET", proto.RouteAudit + "?since_s=NaN", "", proto.CodeInvalid, "since_s"},
		{"GET", proto.RouteAudit + "?limit=-1", "", proto.CodeInvalid, "limit"},
		{"GET", proto.RouteAuditLines + "?after=x", "", proto.CodeInvalid, "after"},
		{"POST", proto.RouteJoin, `"` + strings.Repeat("x", proto.MaxRequest) + `"`, proto.CodeTooLarge, "1024 KiB"},
		{"GET", "/", "", proto.CodeNotFound, "no route"},
		{"GET", proto.RouteMe + "/ann", "", proto.CodeNotFound, "no route"},
		{"GET", proto.RouteRelay + "/", "", proto.CodeNotFound, "no route"},
		{"PUT", proto.RouteGrants, "", proto.CodeInvalid, "GET or POST"},
		{"GET", proto.RouteWatch, "", proto.CodeInvalid, "WebSocket"},
	} {
		refused(t, f.ann.api().Call(t.Context(), c.method, c.path, strings.NewReader(c.body), new(struct{})), c.code, c.says)
	}
	same(t, len(f.ann.members()), 1)
}

func TestSecretsAreNeitherStoredNorLogged(t *testing.T) {
	f := newFixture(t)
	code := must(f.ann.invite(proto.InviteRequest{Name: "bob"})).Code
	bob := f.mustJoin(code, proto.JoinRequest{Machine: "lap"})
	bob.online()
	f.ann.share("bob", access.View, access.Machine)
	_, err := f.join(code, proto.JoinRequest{})
	refused(t, err, proto.CodeUnauthenticated)
	f.stop()

	kept := f.log.String() + f.stored()
	same(t, strings.Contains(kept, "member.join") && strings.Contains(kept, bob.Member.ID), true)
	for _, secret := range []string{code, must(proto.ParseJoinCode(code)).Secret, bob.Token, bob.Machine.Token} {
		if strings.Contains(kept, secret) {
			t.Errorf("%s was kept", secret)
		}
	}
}

func TestCloseEndsEverything(t *testing.T) {
	f := newFixture(t)
	d, w := f.ann.online(), f.ann.watch()
	caller := must(f.ann.relay("desk"))
	d.accept()
	check(t, f.server.Close())

	if f.links == nil { // or else it is another replica's
		<-d.mux.Done()
	}
	ended(t, caller)
	for w.stream.ReadLine(new(proto.FleetUpdate), proto.MaxMessage) == nil {
		t.Log("an update was already on its way")
	}
	_, err := f.ann.invite(proto.InviteRequest{})
	refused(t, err, proto.CodeUnreachable, "stopping")
}
