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
	"github.com/purserhq/purser/server/internal/store"
)

// Each test fills a limit but for one place, takes that, and is refused the next.

func TestUnusedCodesAreBounded(t *testing.T) {
	f := newStillFixture(t)
	ada := f.add("ada", proto.RoleAdmin)
	f.seed(999, func(tx store.Tx, i int) error {
		return tx.AddInvite(store.Invite{
			ID: proto.NewID('i'), Kind: store.ForMachine, MemberID: f.ann.Member.ID, DeviceID: f.ann.Device.ID, UsesLeft: 1, Expires: f.clock.Now().Add(time.Hour),
		}, strconv.Itoa(i))
	})
	must(f.ann.invite(proto.InviteRequest{}))
	refused(t, failure(f.ann.invite(proto.InviteRequest{})), proto.CodeTooLarge, "1000 unused codes")
	must(ada.invite(proto.InviteRequest{}))
	f.clock.skip(time.Hour)
	must(f.ann.invite(proto.InviteRequest{}))
}

func TestAMembersMachinesAreBounded(t *testing.T) {
	f := newStillFixture(t)
	bob := f.add("bob", proto.RoleMember)
	f.seed(9999, func(tx store.Tx, i int) error {
		return tx.AddMachine(store.Machine{ID: proto.NewID('m'), Name: strconv.Itoa(i), CustodianID: bob.Member.ID}, strconv.Itoa(i), f.clock.Now())
	})
	h := f.ann.host()
	must(f.ann.transfer("desk", "bob"))
	code := must(bob.invite(proto.InviteRequest{Machine: true, Uses: 2})).Code
	f.mustJoin(code, proto.JoinRequest{Machine: "last"})
	refused(t, failure(f.join(code, proto.JoinRequest{Machine: "more"})), proto.CodeTooLarge, "10000 machines")
	h.say(proto.Report{Confirm: h.latest().Transfer.ID})
	same(t, h.latest().Custodian == "ann" && h.latest().Transfer == nil, true)
	refused(t, failure(f.ann.transfer("desk", "bob")), proto.CodeTooLarge)
}

func TestAMachinesGrantsAreBounded(t *testing.T) {
	f := newStillFixture(t)
	bob := f.add("bob", proto.RoleMember)
	var crowd []string
	for i := range 6 {
		crowd = append(crowd, f.add("m"+strconv.Itoa(i), proto.RoleMember).Member.ID)
	}
	group := must(f.ann.addGroup("crowd", crowd...))
	f.seed(9999, func(tx store.Tx, _ int) error {
		g := access.Grant{ID: proto.NewID('g'), To: group.ID, Caps: access.View, On: access.Pane(proto.NewID('p'))}
		return tx.PutGrant(store.Grant{Grant: g, MachineID: f.ann.Machine.ID})
	})
	last := f.ann.share("bob", access.View, access.Machine)
	more := proto.GrantRequest{Machine: "desk", To: "bob", Caps: access.Observe, On: access.AllPanes}
	refused(t, failure(f.ann.grant(more)), proto.CodeTooLarge, "10000 grants")
	refused(t, failure(f.ann.approve(must(bob.wish(more.Caps, more.On)).ID, nil)), proto.CodeTooLarge)
	same(t, len(bob.requests()), 1)
	refused(t, failure(f.ann.access("machine=desk")), proto.CodeTooLarge, "50000 ways")

	// Admission reads no grant from the store, so it does not notice one taken from under it.
	f.ann.online()
	f.seed(1, func(tx store.Tx, _ int) error { return tx.DeleteGrant(last.ID) })
	must(bob.relay("desk"))
}

func TestRequestsAreBounded(t *testing.T) {
	f := newStillFixture(t)
	ada, eve := f.add("ada", proto.RoleAdmin), f.add("eve", proto.RoleAdmin)
	folder := func(i int) access.Target { return access.Root("/" + strconv.Itoa(i)) }
	fill := func(by person, n int) {
		f.seed(n, func(tx store.Tx, i int) error {
			return tx.AddRequest(store.Request{AccessRequest: proto.AccessRequest{
				ID: proto.NewID('r'), MachineID: f.ann.Machine.ID, FromID: by.Member.ID, Caps: access.Files, On: folder(i), CreatedAt: f.clock.Now(),
			}})
		})
	}
	fill(ada, 31)
	must(ada.wish(access.Files, folder(31)))
	refused(t, failure(ada.wish(access.Files, folder(32))), proto.CodeTooLarge, "32 requests")
	fill(f.add("cy", proto.RoleMember), 223)
	must(eve.wish(access.Files, folder(0)))
	refused(t, failure(eve.wish(access.Files, folder(1))), proto.CodeTooLarge, "256 requests")
	must(ada.wish(access.Observe, folder(31))) // asking again takes no new place
}

func TestDevicesAndGroupsAreBounded(t *testing.T) {
	f := newStillFixture(t)
	f.seed(98, func(tx store.Tx, i int) error {
		return tx.AddDevice(store.Device{ID: proto.NewID('d'), Name: strconv.Itoa(i), MemberID: f.ann.Member.ID}, strconv.Itoa(i))
	})
	f.seed(999, func(tx store.Tx, i int) error { return tx.NameGroup(proto.NewID('o'), strconv.Itoa(i)) })
	must(f.ann.addGroup("last"))
	refused(t, failure(f.ann.addGroup("more")), proto.CodeTooLarge, "1000 groups")
	f.ann.another("last")
	refused(t, failure(f.join(must(f.ann.invite(proto.InviteRequest{Device: true})).Code, proto.JoinRequest{})), proto.CodeTooLarge, "100 devices")
	same(t, len(f.mustJoin(must(f.recover("", false)).Code, proto.JoinRequest{}).devices()), 1)
}

func TestWhatIsOpenedToWorkplacesIsBounded(t *testing.T) {
	b := newBound(t)
	app, ann := must(get[[]proto.App](b.ann, proto.RouteApps))[0], b.ann
	b.seed(998, func(tx store.Tx, i int) error {
		return tx.AddBinding(store.Binding{AppID: app.ID, ByID: ann.Member.ID, Binding: proto.Binding{ID: proto.NewID('w'), Session: b.binding.Session, Issuer: b.w.URL, Resource: strconv.Itoa(i)}})
	})
	must(ann.bind(b.binding.Session, b.w.URL, "last"))
	refused(t, failure(ann.bind(b.binding.Session, b.w.URL, "more")), proto.CodeTooLarge, "1000 bindings")

	install := func(i int) error {
		return failure(ask[proto.App](ann.api(), http.MethodPost, proto.RouteApps, proto.AppRequest{Name: strconv.Itoa(i), Issuer: fmt.Sprintf("https://%d.example", i), Scopes: []string{proto.ScopeSurfaces}}))
	}
	for i := range 31 {
		check(t, install(i))
	}
	refused(t, install(31), proto.CodeTooLarge, "32 apps")

	pane := access.Pane(proto.NewID('p'))
	b.seed(999, func(tx store.Tx, i int) error {
		return tx.PutPublication(store.Publication{AppID: app.ID, ByID: ann.Member.ID, Publication: proto.Publication{
			ID: proto.NewID('b'), MachineID: ann.Machine.ID, PublishRequest: proto.PublishRequest{On: pane, Room: strconv.Itoa(i)},
		}})
	})
	must(ann.publish("https://0.example", pane, "last"))
	refused(t, failure(ann.publish("https://0.example", pane, "more")), proto.CodeTooLarge, "1000 publications")

	refused(t, failure(b.read(strings.Repeat("x", 8<<10+1))), proto.CodeMalformedToken, "8 KiB")
	control := b.tokenOf(b.w, claims{"access": "control"})
	refused(t, failure(ask[proto.Turned](b.as(control), http.MethodPost, proto.RouteBoundTurns, proto.Turn{Text: strings.Repeat("x", 128<<10+1)})), proto.CodeTooLarge, "128 KiB")
	b.server.boundStreams.Add(1023)
	b.events(control)
	refused(t, failure(ask[proto.Bound](b.as(control), http.MethodGet, proto.RouteBoundEvents, nil)), proto.CodeRateLimited, "1024 streams")
}

func TestSharesAndIngestTokensAreBounded(t *testing.T) {
	b := newBound(t)
	for i := range 101 {
		name := "g" + strconv.Itoa(i)
		must(b.ann.addGroup(name))
		shared := failure(b.ann.shareSession(b.binding.Session, proto.SessionShareRequest{To: "group:" + name}))
		made := failure(ask[proto.IngestToken](b.ann.api(), http.MethodPost, proto.RouteIngestTokens, proto.IngestRequest{Name: name}))
		if i < 100 {
			check(t, errors.Join(shared, made))
		} else {
			refused(t, shared, proto.CodeTooLarge, "100 shares")
			refused(t, made, proto.CodeTooLarge, "100 ingest tokens")
		}
	}
}
