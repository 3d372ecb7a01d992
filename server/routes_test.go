package server

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

func TestEveryRouteRefuses(t *testing.T) {
	f := newFixture(t)
	for _, r := range f.server.routes {
		tokens, path := []string{"", "purser_member_wrong", f.ann.Machine.Token}, r.path
		if r.needs != memberToken {
			tokens[2] = f.ann.Token
		}
		if strings.HasSuffix(path, "/") {
			path += "desk"
		}
		for _, token := range tokens {
			f.clock.skip(time.Minute)
			_, err := ask[struct{}](f.as(token), r.method, path, struct{}{})
			refused(t, err, proto.CodeUnauthenticated)
			if r.method == http.MethodGet {
				_, err = dial(t, f.as(token), path)
				refused(t, err, proto.CodeUnauthenticated)
			}
		}
	}
	refused(t, f.server.gate(&call{r: &http.Request{Host: "localhost"}}, ""), proto.CodeDenied)
}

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

	kept := f.log.String()
	for _, entry := range must(os.ReadDir(f.data)) {
		kept += string(must(os.ReadFile(filepath.Join(f.data, entry.Name()))))
	}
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

	<-d.mux.Done()
	if _, err := caller.Read(make([]byte, 1)); err == nil {
		t.Error("a relayed stream outlived the server")
	}
	for w.stream.ReadLine(new(proto.FleetUpdate), proto.MaxMessage) == nil {
		t.Log("an update was already on its way")
	}
	_, err := f.ann.invite(proto.InviteRequest{})
	refused(t, err, proto.CodeUnreachable, "stopping")
}
