package server

import (
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
)

// raw hands the server a GET without any network, so that it can seem to come from anywhere.
func (f *fixture) raw(route, token string, change func(*http.Request)) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodGet, f.http.URL+route, nil), httptest.NewRecorder()
	if r.Header.Set("Authorization", "Bearer "+token); change != nil {
		change(r)
	}
	f.server.ServeHTTP(w, r)
	return w
}

func from(peer string, forwarded ...string) func(*http.Request) {
	return func(r *http.Request) { r.RemoteAddr, r.Header["X-Forwarded-For"] = peer, forwarded }
}

func TestFailedCredentialsAreSlowedDown(t *testing.T) {
	f := newStillFixture(t)
	unseen := f.add("bob", proto.RoleMember)
	f.stop()
	f.start()
	code, phone := must(f.ann.invite(proto.InviteRequest{Name: "cy"})).Code, f.ann.another("phone")
	for range 5 {
		refused(t, failure(person{f: f, Joined: proto.Joined{Token: "wrong"}}.me()), proto.CodeUnauthenticated)
		refused(t, failure(f.join(proto.JoinCode{Secret: "wrong"}.String(), proto.JoinRequest{})), proto.CodeUnauthenticated)
	}
	limited := f.raw(proto.RouteMe, "wrong", from("127.0.0.1:1"))
	same(t, limited.Code == http.StatusTooManyRequests && limited.Header().Get("Retry-After") == "3", true)
	same(t, f.raw(proto.RouteMe, "wrong", from("192.0.2.1:1")).Code, http.StatusUnauthorized)

	// The store is not asked, so a good guess looks like a bad one. What has worked here goes on working.
	refused(t, failure(unseen.me()), proto.CodeRateLimited, "wait 3s")
	refused(t, failure(f.join(code, proto.JoinRequest{})), proto.CodeRateLimited)
	refused(t, failure(dial(t, f.ann.api(), proto.RouteLink)), proto.CodeRateLimited)
	must(phone.me())
	must(f.ann.me())

	f.clock.skip(3 * time.Second)
	must(unseen.me())
	f.mustJoin(code, proto.JoinRequest{})
	refused(t, failure(f.join(code, proto.JoinRequest{})), proto.CodeUnauthenticated)
	refused(t, failure(f.join(code, proto.JoinRequest{})), proto.CodeRateLimited) // that it once worked no longer helps
}

func TestACredentialThatWasRealIsAlwaysToldWhy(t *testing.T) {
	f := newStillFixture(t)
	dee, rem, phone := f.add("dee", proto.RoleMember), f.add("rem", proto.RoleMember), f.ann.another("phone")
	must(f.ann.setActive("dee", false))
	must(f.ann.removeMember("rem"))
	must(f.ann.revokeDevice("phone"))
	f.stop()
	f.start()
	for range 20 {
		refused(t, failure(dee.me()), proto.CodeUnauthenticated, "deactivated")
		refused(t, failure(rem.me()), proto.CodeUnauthenticated, "no longer in the team")
		refused(t, failure(phone.me()), proto.CodeUnauthenticated, "revoked")
	}
	must(f.ann.me())
}

func TestOnlyATrustedProxySaysWhoIsCalling(t *testing.T) {
	t.Parallel()
	s := must(New(t.Context(), Settings{
		Data: t.TempDir(), Public: proto.Endpoint{URL: "https://purser.test"}, TrustedProxies: []netip.Prefix{netip.MustParsePrefix("198.51.100.0/24")},
	}))
	defer s.Close()
	for _, c := range []struct {
		change func(*http.Request)
		want   string
	}{
		{from("192.0.2.1:9", "203.0.113.7"), "192.0.2.1"},
		{from("127.0.0.1:9", "203.0.113.6, 203.0.113.7"), "203.0.113.7"},
		{from("[::1]:9", "203.0.113.6", "[2001:db8::1]:443"), "2001:db8::1"},
		{from("[::ffff:198.51.100.4]:9", "203.0.113.7"), "203.0.113.7"},
		{from("198.51.100.4:9", "203.0.113.7, unknown"), "198.51.100.4"},
		{from("127.0.0.1:9"), "127.0.0.1"},
	} {
		r := &http.Request{Header: http.Header{}}
		c.change(r)
		same(t, s.clientAddress(r).String(), c.want)
	}
}

func TestOtherSitesPagesAreRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		public, host, origin string
		ok                   bool
	}{
		{"http://127.0.0.1:7433", "127.0.0.1:7433", "http://127.0.0.1:7433", true},
		{"http://127.0.0.1:7433", "localhost:9000", "", true},
		{"http://127.0.0.1:7433", "[::1]:7433", "", true},
		{"http://127.0.0.1:7433", "rebound.test:7433", "", false},
		{"http://127.0.0.1:7433", "127.0.0.1:7433", "http://127.0.0.1:8080", false},
		{"https://Purser.test:443/team", "upstream", "https://purser.test", true},
		{"https://purser.test", "purser.test", "http://purser.test", false},
		{"https://purser.test", "other.test", "https://other.test", false},
		{"https://purser.test", "purser.test", "null", false},
	} {
		s := &Server{public: must(parsePublicURL(c.public))}
		err := s.gate(&call{r: &http.Request{Host: c.host, Header: http.Header{"Origin": {c.origin}}}}, codeInBody)
		if (err == nil) != c.ok {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestEveryAnswerTellsTheTime(t *testing.T) {
	f := newStillFixture(t)
	f.clock.skip(1000 * time.Hour)
	for route, token := range map[string]string{proto.RouteMe: f.ann.Token, proto.RouteGrants: "", "/nowhere": ""} {
		same(t, f.raw(route, token, nil).Header().Get(proto.HeaderNow), f.clock.Now().Format(time.RFC3339Nano))
	}
	upgraded := f.ann.api()
	must(dial(t, upgraded, proto.RouteWatch))
	same(t, time.Until(upgraded.Local(f.clock.Now())).Round(time.Hour), 0)
}
