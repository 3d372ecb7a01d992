package server

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/store"
)

// room is a pane on "lab", which cam keeps, published in a workplace's room.
type room struct {
	*fixture
	cam   person
	lab   *host
	work  *workplace
	pane  proto.Publication
	other access.Target
}

func newRoom(t *testing.T, strict bool) *room {
	r, panes := &room{fixture: newStillFixture(t)}, newPanes("build", "secret")
	r.cam, r.work, r.other = r.keeper("cam", "lab"), r.workplace(), access.Pane(panes[1].ID)
	r.lab = r.cam.host(panes...)
	r.work.install(r.ann, "work", strict, proto.ScopeSurfaces)
	r.pane = must(r.cam.publish(r.work.URL, access.Pane(panes[0].ID), "r1"))
	return r
}

func (r *room) token(changes claims) string { return r.work.token(r.pane, changes) }

func (r *room) in(d time.Duration) int64 { return r.clock.Now().Add(d).Unix() }

// shut fails unless a token opens nothing, by either route, and leaves the grants as they were.
func (r *room) shut(token string, code proto.Code, words ...string) {
	r.t.Helper()
	before := len(r.cam.grants())
	refused(r.t, failure(r.open(token)), code, words...)
	if failure(r.stream(token, "b")) == nil || len(r.cam.grants()) > before {
		r.t.Fatal("a token that was refused has a stream or a grant")
	}
}

// nextQuestion lets 15 s pass, and waits until the workplace has been asked again.
func (r *room) nextQuestion() {
	r.t.Helper()
	var before, now int
	r.work.set(func() { before = len(r.work.asked) })
	r.clock.skip(15 * time.Second)
	r.eventually("a question", func() bool { r.work.set(func() { now = len(r.work.asked) }); return now > before })
}

func TestATokenBecomesAGrantThatEndsWithIt(t *testing.T) {
	r := newRoom(t, false)
	folder := must(r.cam.publish(r.work.URL, "root:/srv/out", "r1"))
	for _, c := range []struct {
		p      proto.Publication
		access string
		want   access.Caps
	}{{r.pane, "view", access.Observe}, {r.pane, "control", access.Observe | access.Control}, {folder, "view", access.Observe}, {folder, "control", access.Observe | access.Files}} {
		token := r.work.token(c.p, claims{"access": c.access, "sub": c.access, "name": "Da\x1bna", "aud": []string{r.http.URL}})
		refused(t, failure(r.stream(token, "b")), proto.CodeDenied, "has not been opened")
		got := must(r.open(token))
		same(t, got, proto.Admission{Grant: got.Grant, Machine: "lab", On: c.p.On, Caps: c.want, LeftSeconds: 600, Issuer: r.work.URL})
		grants := r.lab.latest().Policy.Grants
		for _, g := range grants {
			if g.ID == got.Grant {
				same(t, g, access.Grant{ID: g.ID, To: g.To, ToName: "guest:Dana@work", Caps: c.want, On: c.p.On, Expires: r.clock.Now().Add(10 * time.Minute)})
				grants = nil
			}
		}
		same(t, len(grants), 0)
	}
	says(t, r.cam.logged(audit.Granted), "guest:Dana@work observe on pane:build", "subject view in room r1")

	token := r.token(claims{"sub": "view"})
	caller := must(r.stream(token, "b"))
	stream, opening := r.lab.accept()
	same(t, opening.Caller, access.Principal{ID: opening.Caller.ID, Name: "guest:Dana@work", Device: "b", Guest: true, Watching: true})
	r.clock.skip(10 * time.Minute)
	r.eventually("the expiry", func() bool { return len(r.cam.logged(audit.Expired)) == 4 })
	r.cutOff(caller, stream)
	r.shut(token, proto.CodeAccessExpired)
	must(r.open(r.token(claims{"sub": "view"})))
}

func TestAFreshTokenChangesTheGrantInPlace(t *testing.T) {
	r := newRoom(t, false)
	viewing := r.token(nil)
	first := must(r.open(viewing))
	caller := must(r.stream(viewing, "b"))
	stream, _ := r.lab.accept()
	r.clock.skip(time.Minute)
	controlling := r.token(claims{"access": "control"})
	second := must(r.open(controlling))
	same(t, second, proto.Admission{Grant: first.Grant, Machine: "lab", On: r.pane.On, Caps: access.Observe | access.Control, LeftSeconds: 600, Issuer: r.work.URL})
	same(t, must(r.open(viewing)).Caps, access.Observe)
	for token, watching := range map[string]bool{viewing: true, controlling: false} {
		must(r.stream(token, "b"))
		_, opening := r.lab.accept()
		same(t, opening.Caller.Watching, watching)
	}

	r.clock.skip(time.Minute)
	must(r.open(r.token(nil)))
	replayed := must(r.open(controlling))
	same(t, replayed.Caps, access.Observe)
	same(t, replayed.LeftSeconds, 600)
	same(t, must(r.open(r.token(claims{"access": "control"}))).Caps, access.Observe) // from the same second
	r.clock.skip(9 * time.Minute)
	passes(t, caller, stream, "past the first token's end")
	same(t, len(r.cam.grants()), 1)
	if must(r.open(r.token(claims{"sub": "eli"}))).Grant == first.Grant {
		t.Error("two subjects share a grant")
	}
	refused(t, failure(r.cam.changeGrant(first.Grant, proto.GrantChange{Lifetime: lasting(time.Hour)})), proto.CodeRefused, "ends with it")
}

func TestATokenOpensOnlyWhatWasPublished(t *testing.T) {
	r := newRoom(t, false)
	must(r.cam.publish(r.work.URL, "root:/srv/out", "r1"))
	rival, stranger, chatty := r.workplace(), r.workplace(), r.workplace()
	rival.install(r.ann, "rival", false, proto.ScopeSurfaces)
	chatty.install(r.ann, "chatty", false, proto.ScopeSessions)
	const malformed, foreign, denied = proto.CodeMalformedToken, proto.CodeForeignToken, proto.CodeDenied
	with := func(changes claims) func() string { return func() string { return r.token(changes) } }
	timed := func(iat, exp time.Duration) func() string {
		return func() string { return r.token(claims{"iat": r.in(iat), "exp": r.in(exp)}) }
	}
	header := func(text string) func() string {
		return func() string { return base64URL([]byte(text)) + "." + strings.Split(r.token(nil), ".")[1] + "." }
	}
	for name, c := range map[string]struct {
		token func() string
		code  proto.Code
	}{
		"no token":               {func() string { return "" }, malformed},
		"a member's token":       {func() string { return r.cam.Token }, malformed},
		"too long":               {with(claims{"name": strings.Repeat("x", proto.MaxToken)}), malformed},
		"unsigned":               {header(`{"alg":"none"}`), malformed},
		"another algorithm":      {header(`{"alg":"HS256"}`), malformed},
		"no signature":           {header(`{"alg":"EdDSA"}`), foreign},
		"no iat":                 {with(claims{"iat": nil}), malformed},
		"no exp":                 {with(claims{"exp": nil}), malformed},
		"a long life, long ago":  {timed(-10*time.Minute, 5*time.Minute+time.Second), malformed},
		"a long way ahead":       {timed(30*time.Second, 15*time.Minute+time.Second), malformed},
		"issued in the future":   {timed(5*time.Minute, 6*time.Minute), malformed},
		"not valid yet":          {func() string { return r.token(claims{"nbf": r.in(5 * time.Minute)}) }, malformed},
		"expired":                {timed(-time.Minute, 0), proto.CodeAccessExpired},
		"no subject":             {with(claims{"sub": nil}), malformed},
		"a number for a room":    {with(claims{"room": 1}), malformed},
		"no room":                {with(claims{"room": nil}), malformed},
		"no access":              {with(claims{"access": nil}), malformed},
		"operate":                {with(claims{"access": "operate"}), malformed},
		"no audience":            {with(claims{"aud": nil}), foreign},
		"another audience":       {with(claims{"aud": "https://other.example"}), foreign},
		"two audiences":          {with(claims{"aud": []string{r.http.URL, "https://other.example"}}), foreign},
		"another team":           {with(claims{"team": proto.NewID('t')}), foreign},
		"an inexact issuer":      {with(claims{"iss": r.work.URL + "/"}), foreign},
		"an issuer not known":    {func() string { return stranger.token(r.pane, nil) }, foreign},
		"another issuer's key":   {func() string { return rival.token(r.pane, claims{"iss": r.work.URL}) }, foreign},
		"another issuer":         {func() string { return rival.token(r.pane, nil) }, denied},
		"no consent to surfaces": {func() string { return chatty.token(r.pane, nil) }, denied},
		"another machine":        {with(claims{"machine": r.ann.Machine.ID}), denied},
		"another room":           {with(claims{"room": "R1"}), denied},
		"another pane":           {with(claims{"target": r.other}), denied},
		"every pane":             {with(claims{"target": "pane:*"}), denied},
		"everything":             {with(claims{"target": "*"}), denied},
		"the top":                {with(claims{"target": "root:/"}), denied},
		"a folder above":         {with(claims{"target": "root:/srv"}), denied},
		"a folder inside":        {with(claims{"target": "root:/srv/out/in"}), denied},
	} {
		r.clock.skip(15 * time.Second) // forgives the last guess
		t.Log(name)
		r.shut(c.token(), c.code)
	}
	r.shut(r.token(claims{"iat": nil}), malformed, "lacks iat")
	same(t, stranger.fetches+chatty.fetches+len(r.work.asked)+len(rival.asked), 0)
	r.clock.skip(15 * time.Second)
	must(r.open(timed(0, 15*time.Minute)()))
	r.stop()
	if log := r.log.String(); strings.Contains(log, "eyJ") {
		t.Errorf("a token is in the log:\n%s", log)
	}
}

func TestAPublicationsGuestsAreBounded(t *testing.T) {
	r := newRoom(t, false)
	r.seed(255, func(tx store.Tx, i int) error {
		g := store.Grant{MachineID: r.pane.MachineID, Grant: access.Grant{ID: proto.NewID('g'), To: proto.NewID('v'), Caps: access.Observe, On: r.pane.On, Expires: r.clock.Now().Add(time.Minute)}}
		return errors.Join(tx.PutGrant(g), tx.PutGuest(store.Guest{ID: g.To, GrantID: g.ID, PublicationID: r.pane.ID, Subject: strconv.Itoa(i)}))
	})
	must(r.open(r.token(nil)))
	r.shut(r.token(claims{"sub": "eli"}), proto.CodeTooLarge, "256 people")
	r.clock.skip(time.Minute)
	must(r.open(r.token(claims{"sub": "eli"})))
}

func TestOnlyOneThingOfOnesOwnIsPublished(t *testing.T) {
	r := newRoom(t, false)
	chatty := r.workplace()
	chatty.install(r.ann, "chatty", false, proto.ScopeSessions)
	for _, on := range []access.Target{"*", "pane:*", "root:*", "root:/", "root:/srv/../etc", "pane:build", "browser-profile:work", "port:" + r.other[5:] + "/80"} {
		refused(t, failure(r.cam.publish(r.work.URL, on, "r1")), proto.CodeInvalid)
		refused(t, failure(r.cam.makeLink(proto.LinkRequest{On: on})), proto.CodeInvalid)
	}
	for _, room := range []string{"", " r1", "r\n1", strings.Repeat("r", 257)} {
		refused(t, failure(r.cam.publish(r.work.URL, r.other, room)), proto.CodeInvalid, "a room")
	}
	refused(t, failure(r.cam.publish(r.work.URL+"/", r.pane.On, "r1")), proto.CodeExists, r.pane.ID)
	refused(t, failure(r.cam.publish(chatty.URL, r.other, "r1")), proto.CodeDenied, proto.ScopeSurfaces)
	refused(t, failure(r.cam.publish("https://work.example", r.other, "r1")), proto.CodeNotFound, "purser apps add")
	refused(t, failure(remove[proto.Publication](r.ann, publicationsOn("desk"), r.pane.ID)), proto.CodeNotFound)
}

func TestAnAppIsAnExactOriginAndAConsent(t *testing.T) {
	r := newRoom(t, false)
	add := func(name, issuer string, scopes ...string) (proto.App, error) {
		return ask[proto.App](r.ann.api(), http.MethodPost, proto.RouteApps, proto.AppRequest{Name: name, Issuer: issuer, Scopes: scopes})
	}
	for _, issuer := range []string{"", "work.example", "http://work.example", "http://127.0.0.1.example", "https://*.example", "https://work.example/app", "https://u:p@work.example", "https://a.example;script-src", "ftp://localhost"} {
		refused(t, failure(add("new", issuer, proto.ScopeSurfaces)), proto.CodeInvalid)
	}
	refused(t, failure(add("new", "https://new.example")), proto.CodeInvalid, "consent")
	refused(t, failure(add("new", "https://new.example", "delegation.surface")), proto.CodeInvalid, proto.ScopeSurfaces)
	refused(t, failure(add("WORK", "https://new.example", proto.ScopeSurfaces)), proto.CodeExists)
	refused(t, failure(add("new", r.work.URL, proto.ScopeSurfaces)), proto.CodeExists)
	same(t, must(add("new", " HTTPS://New.Example:443/", "Delegation.Sessions")).Issuer, "https://new.example")

	if policy := r.fetch(http.MethodGet, proto.RouteView, nil).header.Get("Content-Security-Policy"); !strings.HasSuffix(policy, "frame-ancestors "+r.work.URL) {
		t.Errorf("the policy is %s", policy)
	}
}

func TestKeysAreCachedAndCanRotate(t *testing.T) {
	r := newRoom(t, false)
	old := r.token(nil)
	must(r.open(old))
	must(r.open(r.token(claims{"sub": "eli"})))
	r.work.set(func() { same(t, r.work.fetches, 1) })
	r.work.rotate()
	must(r.open(r.token(nil)))
	refused(t, failure(r.open(old)), proto.CodeForeignToken, "not signed")
	for range 5 {
		_, _ = r.open(old)
	}
	r.work.set(func() { same(t, r.work.fetches, 4) })

	// A key that is withdrawn stops working, although no token shows that it was.
	withdrawn := r.token(nil)
	r.work.rotate()
	r.clock.skip(5 * time.Minute)
	refused(t, failure(r.open(withdrawn)), proto.CodeForeignToken)

	r.work.set(func() { r.work.keys = answering(http.StatusBadGateway, "") })
	r.clock.skip(19 * time.Minute)
	must(r.open(r.token(nil)))
	r.clock.skip(time.Minute)
	r.shut(r.token(nil), proto.CodeUnreachable, "keys")
}

func TestFetchesAreBoundedAndFollowNoRedirect(t *testing.T) {
	r := newRoom(t, false)
	elsewhere := r.workplace()
	elsewhere.keys = answering(http.StatusOK, r.work.jwks())
	for _, keys := range []http.HandlerFunc{
		http.RedirectHandler(elsewhere.URL+proto.WorkplaceKeys, http.StatusTemporaryRedirect).ServeHTTP,
		answering(http.StatusOK, r.work.jwks()+strings.Repeat(" ", 64<<10)), answering(http.StatusOK, "<html>"), answering(http.StatusNotFound, r.work.jwks()),
	} {
		r.work.set(func() { r.work.keys = keys })
		r.clock.skip(time.Minute)
		r.shut(r.token(nil), proto.CodeUnreachable)
	}
	same(t, elsewhere.fetches, 0)
	r.work.set(func() { r.work.keys = answering(http.StatusOK, "\ufeff"+r.work.jwks()+"\r\n") })
	r.clock.skip(time.Minute)
	must(r.open(r.token(nil)))
	// The address is one of loopback's, by a name that is not known to be.
	refused(t, failure(link.CallWorkplace(t.Context(), http.MethodGet, strings.Replace(r.work.URL, "127.0.0.1", "localhost.", 1), "", nil, nil)), proto.CodeInvalid, "https")
}

func TestTheWorkplacesNoRefusesAndEnds(t *testing.T) {
	r := newRoom(t, false)
	must(patch[proto.Publication](r.cam, publicationsOn("lab"), r.pane.ID, proto.Surface{Key: "k1"}))
	for _, no := range []http.HandlerFunc{answering(http.StatusOK, `{"active":false}`), answering(http.StatusForbidden, ""), answering(http.StatusGone, "")} {
		r.work.set(func() { r.work.status = no })
		r.shut(r.token(nil), proto.CodeAccessRevoked, "the workplace says")
	}
	same(t, r.fetch(http.MethodPost, proto.RouteGuest, http.Header{"Authorization": {"Bearer " + r.token(nil)}}).status, http.StatusForbidden)
	same(t, len(r.cam.logged(audit.Granted)), 0)

	r.work.set(func() { r.work.status, r.work.asked = nil, nil })
	token := r.token(claims{"jti": "j1", "access": "control"})
	must(r.open(token))
	caller := must(r.stream(token, "b"))
	stream, _ := r.lab.accept()
	r.nextQuestion()
	passes(t, caller, stream, "still in")
	r.work.set(func() {
		for _, q := range r.work.asked {
			same(t, q, proto.StatusQuestion{Subject: "dana", TokenID: "j1", Access: "control", Publication: r.pane.ID, Key: "k1",
				Claims: proto.Claims{Team: r.pane.Team, Machine: r.pane.MachineID, Target: r.pane.On, Room: "r1"}})
		}
		r.work.status = answering(http.StatusOK, `{"active":false}`)
	})
	r.nextQuestion()
	r.eventually("the revocation", func() bool { return len(r.cam.grants()) == 0 })
	r.cutOff(caller, stream)
	says(t, r.cam.logged(audit.Revoked), "app:work:", "the workplace said no")
	r.work.set(func() { r.work.status = answering(http.StatusBadGateway, "") })
	r.shut(token, proto.CodeAccessRevoked)
	must(r.open(r.token(nil)))
}

func TestANoIsToOneTokenAndHolds(t *testing.T) {
	r := newRoom(t, false)
	must(r.open(r.token(claims{"jti": "good"})))
	r.work.set(func() {
		r.work.status = func(rw http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(rw, `{"active":%t}`, r.work.asked[len(r.work.asked)-1].TokenID == "good")
		}
	})
	bad := []string{r.token(claims{"jti": "bad"}), r.token(claims{"sub": "eli"})}
	for _, status := range []http.HandlerFunc{r.work.status, answering(http.StatusBadGateway, "")} {
		r.work.set(func() { r.work.status = status })
		for _, token := range bad {
			r.shut(token, proto.CodeAccessRevoked, "the workplace says")
		}
		same(t, len(r.cam.grants()), 1)
	}
	r.work.set(func() { r.work.status = nil })
	must(r.open(bad[1]))
	must(r.stream(bad[1], "b"))

	r.work.set(func() { r.work.status = answering(http.StatusForbidden, "") })
	r.shut(r.token(claims{"jti": "new"}), proto.CodeAccessRevoked)
	same(t, len(r.cam.grants()), 1) // eli's, who has not been asked about
}

func TestAWorkplaceThatDoesNotAnswer(t *testing.T) {
	for name, strict := range map[string]bool{"lenient": false, "strict": true} {
		t.Run(name, func(t *testing.T) {
			r := newRoom(t, strict)
			must(r.open(r.token(nil)))
			for _, silence := range []http.HandlerFunc{answering(http.StatusOK, "{}"), answering(http.StatusInternalServerError, `{"active":true}`)} {
				if r.work.set(func() { r.work.status = silence }); strict {
					r.shut(r.token(claims{"sub": "eli"}), proto.CodeUnreachable, "requires")
				} else {
					must(r.open(r.token(claims{"sub": "dana"})))
				}
			}
			if r.nextQuestion(); strict {
				r.eventually("the revocation", func() bool { return len(r.cam.grants()) == 0 })
			} else {
				r.nextQuestion() // which comes only after the last answer was acted on
				same(t, len(r.cam.grants()), 1)
			}
		})
	}
}

func TestTheAskingOutlivesARestart(t *testing.T) {
	r := newRoom(t, false)
	must(r.open(r.token(nil)))
	r.stop()
	r.work.set(func() { r.work.status = answering(http.StatusOK, `{"active":false}`) })
	r.start()
	r.eventually("the revocation", func() bool { return len(r.cam.grants()) == 0 })
}

func TestWhatEndsAGuestsAccess(t *testing.T) {
	for name, c := range map[string]struct {
		end  func(r *room, grant string)
		code proto.Code
		// published says that the publication stays, and linked that a link does.
		published, linked bool
	}{
		"revoking":            {func(r *room, grant string) { must(r.cam.revoke(grant)) }, proto.CodeAccessRevoked, true, true},
		"unpublishing":        {func(r *room, _ string) { must(remove[proto.Publication](r.cam, publicationsOn("lab"), r.pane.ID)) }, proto.CodeDenied, false, true},
		"removing the app":    {func(r *room, _ string) { must(remove[proto.App](r.ann, proto.RouteApps, "Work")) }, proto.CodeForeignToken, false, true},
		"deactivating":        {func(r *room, _ string) { must(r.ann.setActive("cam", false)) }, proto.CodeDenied, true, false},
		"removing the member": {func(r *room, _ string) { must(r.ann.removeMember("cam?machines=remove")) }, proto.CodeDenied, false, false},
		"a transfer": {func(r *room, _ string) {
			must(r.cam.transfer("lab", "ann"))
			r.lab.say(proto.Report{Confirm: r.lab.latest().Transfer.ID})
		}, proto.CodeDenied, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRoom(t, false)
			token, shared := r.token(nil), tokenOf(must(r.cam.makeLink(proto.LinkRequest{On: r.other})))
			grant := must(r.open(token)).Grant
			caller := must(r.stream(token, "b"))
			c.end(r, grant)
			r.eventually("the end", func() bool {
				return !strings.Contains(names(r.ann.grants(), func(g proto.Grant) string { return g.ID }), grant)
			})
			r.clock.skip(time.Second)
			ended(t, caller)
			refused(t, failure(r.open(token)), c.code)
			same(t, len(must(get[[]proto.Publication](r.ann, proto.RoutePublications))) == 1, c.published)
			if _, err := r.open(shared); c.linked {
				check(t, err)
			} else {
				refused(t, err, proto.CodeAccessRevoked)
			}
			r.ann.verify()
		})
	}
}

func TestAGuestsTokenOpensNoOtherRoute(t *testing.T) {
	r := newRoom(t, false)
	for _, token := range []string{r.token(nil), tokenOf(must(r.cam.makeLink(proto.LinkRequest{On: r.other})))} {
		must(r.open(token))
		refused(t, failure(ask[[]proto.Pane](r.as(token), http.MethodGet, proto.RoutePanes, nil)), proto.CodeUnauthenticated)
		refused(t, failure(dial(t, r.as(token), proto.RouteRelay+"/lab")), proto.CodeUnauthenticated)
		says(t, []string{r.fetch(http.MethodPost, proto.RouteGuest, http.Header{"Authorization": {"Bearer " + token}, "Origin": {r.work.URL}}).body}, "no other site")
	}
}
