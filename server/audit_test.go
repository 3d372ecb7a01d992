package server

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

func event(e audit.Entry) string { return string(e.Event) }

func TestTheChainTellsTheTeamsStory(t *testing.T) {
	f := newStillFixture(t)
	cam, bob, panes := f.keeper("cam", "lab"), f.add("bob", proto.RoleMember), newPanes("build")
	cam.host(panes...)
	f.clock.skip(time.Hour)
	g := must(cam.grant(proto.GrantRequest{Machine: "lab", To: "bob", Caps: access.Observe, On: access.Pane(panes[0].ID)}))
	must(f.ann.revoke(g.ID))
	f.stop()
	f.start()
	must(f.ann.changeMember("bob", proto.MemberChange{Name: "rob"}))

	const joining = "invite invite.use member.join "
	all := f.ann.audit("")
	same(t, names(all, event), joining+"machine.enrol "+joining+"machine.enrol "+joining+"grant revoke member.rename")
	same(t, f.ann.verify(), audit.Head{Seq: 14, Hash: all[13].Hash})
	granted := all[11]
	same(t, fmt.Sprint(granted.Who, granted.WhoID, granted.Device, granted.To, granted.Machine, granted.PaneName, granted.Grant, granted.Until),
		fmt.Sprint("cam", cam.Member.ID, cam.Device.ID, "user:bob", "lab", "build", g.ID, *g.ExpiresAt))

	same(t, names(bob.audit(""), event), "invite.use member.join grant revoke member.rename")
	same(t, names(cam.audit(""), event), "invite.use member.join machine.enrol grant revoke")
	for query, want := range map[string]string{
		"since_s=60":                          "grant revoke member.rename",
		"pane=build&who=ANN":                  "revoke",
		"who=" + bob.Member.ID:                "invite.use member.join grant revoke member.rename",
		"before=13&limit=2":                   "member.join grant",
		"before=18446744073709551615&limit=1": "member.rename",
	} {
		same(t, names(f.ann.audit(query), event), want)
	}
}

func TestALongChainIsReadInPages(t *testing.T) {
	f := newStillFixture(t)
	f.seed(1, func(tx store.Tx, _ int) error {
		return tx.AppendAudit(slices.Repeat([]audit.Entry{{Time: f.clock.Now(), Event: "filler"}}, 2100))
	})
	same(t, f.ann.verify().Seq, 2104)
	same(t, len(must(get[[]string](f.ann, proto.RouteAuditLines))), 1000)
	same(t, len(f.ann.audit("")), audit.DefaultLimit)
	same(t, len(f.ann.audit("limit=5000")), audit.MaxLimit)
	same(t, names(f.ann.audit("who=ann"), event), "invite.use member.join machine.enrol")
}

func TestAnExpiryIsLoggedOnceEvenIfTheServerWasDown(t *testing.T) {
	f := newStillFixture(t)
	ada := f.add("ada", proto.RoleAdmin)
	for i, wait := range []func(){
		func() { f.clock.skip(24 * time.Hour) },
		func() { f.stop(); f.clock.skip(24 * time.Hour); f.start() },
	} {
		g := f.ann.share("ada", access.View, access.Machine)
		must(ada.wish(access.Observe, access.AllPanes))
		before := f.ann.host().latest().Version
		wait()
		f.ann.host().after(before) // the request has gone, in the same sweep
		same(t, len(ada.logged(audit.Expired)), i+1)
		says(t, ada.logged(audit.Expired), g.ID)
	}
}

func head(seq uint64, history string) audit.Head {
	return audit.Head{Seq: seq, Hash: fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, seq, history)))}
}

func TestAnchorsOnlyMoveForwards(t *testing.T) {
	f := newStillFixture(t)
	anchor := func(h *host, heads ...audit.Head) {
		for _, head := range heads {
			h.say(proto.Report{Anchor: &head})
		}
	}
	kept := func(want ...audit.Head) {
		t.Helper()
		same(t, fmt.Sprint(must(get[[]audit.Head](f.ann, proto.RouteAnchors+"/desk"))), fmt.Sprint(want))
	}
	h := f.ann.host()
	anchor(h, audit.Head{}, head(3, "a"), head(5, "a"))
	kept(head(5, "a"))
	f.clock.skip(time.Hour)
	anchor(h, head(5, "a"), head(8, "a"), head(9, "a"))
	kept(head(5, "a"), head(9, "a"))
	same(t, h.latest().Anchors == nil && len(f.ann.logged("audit.diverged")) == 0, true)

	// The log is cut, grows back to its old length, and then past it.
	h.hangUp()
	h = f.ann.host()
	same(t, fmt.Sprint(h.first().Anchors), fmt.Sprint([]audit.Head{head(5, "a"), head(9, "a")}))
	anchor(h, head(7, "b"), head(9, "b"), head(12, "b"))
	kept(head(5, "a"), head(9, "a"), head(12, "b"))
	same(t, len(f.ann.logged("audit.diverged")), 1)
	says(t, f.ann.logged("audit.diverged"), "entry 7", head(9, "a").Hash)

	f.stop()
	f.start()
	anchor(f.ann.host(), head(12, "c"))
	kept(head(5, "a"), head(9, "a"), head(12, "b"))
	same(t, len(f.ann.logged("audit.diverged")), 2)
}

func TestALinksLastAnchorIsOnDiskWhenItEnds(t *testing.T) {
	f := newStillFixture(t)
	h := f.ann.host()
	for seq := range uint64(3) { // the pause after the first write never ends, as time stands still
		h.say(proto.Report{Anchor: new(head(seq+1, "a"))})
	}
	h.hangUp()
	check(t, f.server.store.View(t.Context(), func(tx store.Tx) error {
		anchors := must(tx.Summaries())[f.ann.Machine.ID].Anchors
		same(t, names(anchors, func(a store.Anchor) string { return strconv.FormatUint(a.Seq, 10) }), "3")
		return nil
	}))
}

func TestAnchorsAreForWhoeverOperates(t *testing.T) {
	f := newStillFixture(t)
	bob, h := f.add("bob", proto.RoleMember), f.ann.host()
	read := func(p person) error { return failure(get[[]audit.Head](p, proto.RouteAnchors+"/desk")) }
	f.ann.share("bob", access.Control, access.AllPanes)
	refused(t, read(bob), proto.CodeDenied, "needs operate", "purser request desk --on '*' --caps operate")
	f.ann.share("bob", access.Operate, access.Machine)
	check(t, read(bob))
	h.say(proto.Report{Facts: &proto.Facts{Ceiling: access.Control}})
	refused(t, read(bob), proto.CodeDenied, "remote.ceiling")
	check(t, read(f.ann))
}
