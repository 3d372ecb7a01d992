package server

import (
	"cmp"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
)

func (p person) makeLink(req proto.LinkRequest) (proto.Link, error) {
	req.Machine = cmp.Or(req.Machine, p.Machine.ID)
	return ask[proto.Link](p.api(), http.MethodPost, proto.RouteShareLinks, req)
}

func tokenOf(l proto.Link) string {
	_, token, _ := strings.Cut(l.URL, "/view#token=")
	return token
}

func TestALinkSaysHowItEnded(t *testing.T) {
	f := newStillFixture(t)
	f.ann.host()
	revoked, expired := must(f.ann.makeLink(proto.LinkRequest{On: "root:/srv", Name: "dana"})), must(f.ann.makeLink(proto.LinkRequest{On: "root:/srv"}))
	same(t, must(f.open(tokenOf(revoked))), proto.Admission{Grant: revoked.ID, Machine: "desk", On: "root:/srv", Caps: access.Observe, LeftSeconds: 3600})
	says(t, f.ann.logged(audit.Granted), "ann: link:dana observe on root:/srv")
	says(t, strings.Fields(names(must(f.ann.access("machine=desk&on=root:/srv/x")), func(r proto.Reach) string { return r.Who })), "link:dana")
	must(f.ann.revoke(revoked.ID))
	f.clock.skip(time.Hour)
	f.eventually("the expiry", func() bool { return len(f.ann.logged(audit.Expired)) == 1 })
	for _, wait := range []time.Duration{0, 28 * 24 * time.Hour} {
		f.clock.skip(wait)
		must(f.ann.makeLink(proto.LinkRequest{On: "root:/srv"})) // which clears old ones away
		refused(t, failure(f.open(tokenOf(revoked))), proto.CodeAccessRevoked)
		refused(t, failure(f.open(tokenOf(expired))), proto.CodeAccessExpired)
		refused(t, failure(f.stream(tokenOf(expired), "b")), proto.CodeAccessExpired)
	}
	f.clock.skip(3 * 24 * time.Hour)
	must(f.ann.makeLink(proto.LinkRequest{On: "root:/srv"}))
	refused(t, failure(f.open(tokenOf(expired))), proto.CodeForeignToken)

	f.stop()
	kept := f.log.String() + f.stored()
	if !strings.Contains(kept, "root:/srv") || strings.Contains(kept, "purser_link_") {
		t.Error("a link's token is in the log or the store")
	}
}

func TestAControlLinkServesOnlyTheFirst(t *testing.T) {
	f := newStillFixture(t)
	desk := f.ann.host()
	token := tokenOf(must(f.ann.makeLink(proto.LinkRequest{On: "root:/srv", Control: true})))
	refused(t, failure(f.stream(token, "b")), proto.CodeDenied, "has not been opened")
	var racers sync.WaitGroup
	secrets := make(chan string, 8)
	for range cap(secrets) {
		racers.Go(func() {
			if got, err := f.open(token); err == nil {
				secrets <- got.Secret
			} else if proto.CodeOf(err) != proto.CodeClaimed {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	same(t, len(secrets), 1)
	secret := <-secrets
	refused(t, failure(f.stream(token, "b")), proto.CodeClaimed)
	again := must(f.open(secret))
	same(t, again.Secret, "")
	same(t, again.Caps, access.Observe|access.Files)
	caller := must(f.stream(secret, "b"))
	stream, _ := desk.accept()
	f.add("bob", proto.RoleMember) // a change of the roster, which guests are not on
	passes(t, caller, stream, "in")
	same(t, len(f.ann.logged("link.claim")), 1)

	// An answer that was lost can be asked for again, by the same claim alone.
	token = tokenOf(must(f.ann.makeLink(proto.LinkRequest{On: "root:/srv", Control: true})))
	for _, try := range [][2]string{{"mine", `"secret"`}, {"theirs", "claimed"}, {"", "claimed"}, {"mine", `"secret"`}} {
		says(t, []string{f.fetch(http.MethodPost, proto.RouteGuest, http.Header{"Authorization": {"Bearer " + token}, proto.HeaderClaim: {try[0]}}).body}, try[1])
	}
	refused(t, failure(f.open(token[:len(token)-3])), proto.CodeMalformedToken, "cut short")
}

func TestALinkCannotBeChangedIntoMore(t *testing.T) {
	f := newStillFixture(t)
	pane := access.Pane(proto.NewID('p'))
	refused(t, failure(f.ann.makeLink(proto.LinkRequest{On: pane, Lifetime: proto.Lifetime{Forever: true}})), proto.CodeInvalid, "must expire")
	refused(t, failure(f.ann.makeLink(proto.LinkRequest{On: pane, Name: "a b"})), proto.CodeInvalid)
	watch, control := must(f.ann.makeLink(proto.LinkRequest{On: pane})), must(f.ann.makeLink(proto.LinkRequest{On: pane, Control: true}))
	refused(t, failure(f.ann.changeGrant(watch.ID, proto.GrantChange{Caps: access.Control})), proto.CodeRefused, "only ever watch")
	refused(t, failure(f.ann.changeGrant(watch.ID, proto.GrantChange{Caps: access.Interact})), proto.CodeInvalid)
	refused(t, failure(f.ann.changeGrant(watch.ID, proto.GrantChange{Lifetime: proto.Lifetime{Forever: true}})), proto.CodeInvalid, "must expire")
	must(f.ann.changeGrant(watch.ID, proto.GrantChange{Lifetime: lasting(2 * time.Hour)}))
	must(f.ann.changeGrant(control.ID, proto.GrantChange{Caps: access.Observe}))
	must(f.ann.changeGrant(control.ID, proto.GrantChange{Caps: access.Control}))
	refused(t, failure(f.open(tokenOf(watch))), proto.CodeUnreachable, "offline")
}

func TestAWatchLinkServes128Browsers(t *testing.T) {
	f := newStillFixture(t)
	desk := f.ann.host()
	token := tokenOf(must(f.ann.makeLink(proto.LinkRequest{On: "root:/srv"})))
	var last net.Conn
	for i := range 128 {
		last = must(f.stream(token, strconv.Itoa(i)))
		desk.accept()
	}
	refused(t, failure(f.stream(token, "b")), proto.CodeTooLarge, "128 browsers")
	refused(t, failure(f.open(token)), proto.CodeTooLarge, "128 browsers")
	for range 15 {
		must(f.stream(token, "0"))
	}
	refused(t, failure(f.stream(token, "0")), proto.CodeTooLarge, "16 streams")
	check(t, last.Close())
	f.eventually("room", func() bool { return failure(f.open(token)) == nil })
}

func TestTheViewerIsSmallAndLocksItselfDown(t *testing.T) {
	f := newFixture(t)
	total := 0
	for _, file := range must(os.ReadDir("../assets/viewer")) {
		got := f.fetch(http.MethodGet, strings.TrimSuffix(proto.RouteView+"/"+file.Name(), "/index.html"), nil)
		total += len(got.body)
		same(t, got.status == http.StatusOK && got.gzipped, true)
		same(t, got.header.Get("Referrer-Policy")+" "+got.header.Get("X-Content-Type-Options"), "no-referrer nosniff")
		policy := got.header.Get("Content-Security-Policy")
		says(t, []string{policy}, "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'", "require-trusted-types-for")
		same(t, strings.Contains(policy, "unsafe"), false)
	}
	if total >= 100_000 {
		t.Errorf("the viewer's files come to %d bytes", total)
	}
	for _, name := range []string{"index.html", "../tsconfig.json", "none.js"} {
		refused(t, failure(get[struct{}](f.ann, proto.RouteView+"/"+name)), proto.CodeNotFound)
	}
}
