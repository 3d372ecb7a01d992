package server

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
)

func deviceName(d proto.Device) string { return d.Name }

func TestADeviceCodeSignsItsMakerInOnce(t *testing.T) {
	f := newStillFixture(t)
	bob := f.add("bob", proto.RoleMember)
	for _, req := range []proto.InviteRequest{{Name: "ann"}, {Role: proto.RoleOwner}, {Uses: 2}, {Machine: true}} {
		req.Device = true
		refused(t, failure(f.ann.invite(req)), proto.CodeInvalid, "device")
	}
	invite := must(bob.invite(proto.InviteRequest{Device: true}))
	same(t, invite.Kind+" "+invite.By+" "+invite.ExpiresAt.Sub(f.clock.Now()).String(), "device bob 15m0s")
	refused(t, failure(f.join(invite.Code, proto.JoinRequest{As: "ann"})), proto.CodeInvalid, "is for bob")
	refused(t, failure(f.join(invite.Code, proto.JoinRequest{Device: "a/b"})), proto.CodeInvalid, "cannot name a device")

	second := f.mustJoin(invite.Code, proto.JoinRequest{DefaultName: "root", Device: "DEVICE", Machine: "lap"})
	same(t, must(second.me()), *bob.Member)
	same(t, second.machines()[0].Mine, true)
	same(t, sorted(second.devices(), func(d proto.Device) string {
		return d.Name + map[bool]string{true: "*"}[d.Current]
	}), "DEVICE-2* device")
	refused(t, failure(f.join(invite.Code, proto.JoinRequest{})), proto.CodeUnauthenticated, "already been used")
	says(t, bob.logged("device.add"), "DEVICE-2", second.Device.ID)
}

func TestRevokingADeviceEndsOnlyWhatItBegan(t *testing.T) {
	f := newStillFixture(t)
	h, phone := f.ann.host(), f.ann.another("phone")
	doomed, kept := must(phone.invite(proto.InviteRequest{Device: true})), must(f.ann.invite(proto.InviteRequest{Name: "bob"}))
	lost, lostWatch := must(phone.relay("desk")), phone.rawWatch()
	_, opening := h.accept()
	same(t, opening.Caller.Device, phone.Device.ID)
	own, w := must(f.ann.relay("desk")), f.ann.watch()
	far, _ := h.accept()

	refused(t, failure(f.ann.revokeDevice("phnoe")), proto.CodeNotFound, "did you mean phone?")
	same(t, must(f.ann.revokeDevice("phone")).ID, phone.Device.ID)
	ended(t, lost)
	ended(t, lostWatch)
	refused(t, failure(phone.me()), proto.CodeUnauthenticated, "revoked")
	refused(t, failure(f.join(doomed.Code, proto.JoinRequest{})), proto.CodeUnauthenticated)
	says(t, f.ann.logged("invite.cancel"), doomed.ID, "phone was revoked")

	passes(t, own, far, "the other device goes on")
	f.mustJoin(kept.Code, proto.JoinRequest{})
	same(t, len(*w.next().Members), 2)
}

func TestSomeActiveOwnerKeepsADevice(t *testing.T) {
	f := newStillFixture(t)
	refused(t, failure(f.ann.revokeDevice("device")), proto.CodeRefused, "purser invite --device")
	olga := f.add("olga", proto.RoleOwner)
	must(f.ann.revokeDevice(olga.Device.ID))
	refused(t, failure(f.ann.revokeDevice("device")), proto.CodeRefused, "last device")
	f.ann.another("phone")
	must(f.ann.revokeDevice("device"))
}

func TestLastUseIsWrittenOnlyNowAndThen(t *testing.T) {
	f := newStillFixture(t)
	bob := f.add("bob", proto.RoleMember)
	idle := func() time.Duration {
		return f.clock.Now().Sub(must(get[[]proto.Device](f.ann, proto.RouteDevices+"?member=bob"))[0].LastUsed)
	}
	f.clock.skip(time.Minute)
	must(bob.me())
	same(t, idle(), time.Minute)
	f.clock.skip(time.Hour)
	bob.watch()
	f.clock.skip(time.Hour)
	same(t, idle(), 0)
	f.stop()
	f.start()
	same(t, idle(), time.Hour)
}

func TestCodesAreListedWithoutTheirSecrets(t *testing.T) {
	f := newStillFixture(t)
	made := must(f.ann.invite(proto.InviteRequest{Machine: true, Uses: 3}))
	must(f.ann.invite(proto.InviteRequest{TTLSeconds: 60}))
	f.mustJoin(made.Code, proto.JoinRequest{Machine: "web"})
	f.clock.skip(time.Minute)
	listed := f.ann.invites()
	same(t, len(listed), 1)
	same(t, listed[0], proto.Invite{ID: made.ID, Kind: "machine", By: "ann", Uses: 2, ExpiresAt: made.ExpiresAt})
	same(t, must(remove[proto.Invite](f.ann, proto.RouteInvites, made.ID)), listed[0])
	refused(t, failure(f.join(made.Code, proto.JoinRequest{Machine: "db"})), proto.CodeUnauthenticated, "cancelled")
}

func (f *fixture) recover(member string, keep bool) (proto.Invite, error) {
	return Recover(f.t.Context(), RecoverSettings{Data: f.data, Database: f.database, Member: member, KeepDevices: keep})
}

func TestRecoveryBesideARunningServer(t *testing.T) {
	f := newStillFixture(t)
	stolen := f.ann.rawWatch()
	planted := must(f.ann.invite(proto.InviteRequest{Device: true}))
	older, invite := must(f.recover("", false)), must(f.recover("", false))
	same(t, must(proto.ParseJoinCode(invite.Code)).Server.URL, f.http.URL)
	refused(t, failure(remove[proto.Invite](f.ann, proto.RouteInvites, invite.ID)), proto.CodeNotFound)
	refused(t, failure(f.join(older.Code, proto.JoinRequest{})), proto.CodeUnauthenticated)

	ann := f.mustJoin(invite.Code, proto.JoinRequest{Device: "new"})
	ended(t, stolen)
	refused(t, failure(f.ann.me()), proto.CodeUnauthenticated)
	refused(t, failure(f.join(planted.Code, proto.JoinRequest{})), proto.CodeUnauthenticated)
	same(t, names(ann.devices(), deviceName), "new")
	same(t, ann.machines()[0].Mine, true)
	says(t, ann.logged("recover"), invite.ID, "server's host")
	says(t, ann.logged("recover.use"), "ann", ann.Device.ID)
	ann.verify()
}

func TestRecoveryWithTheServerDown(t *testing.T) {
	f := newStillFixture(t)
	bob := f.add("bob", proto.RoleMember)
	f.add("olga", proto.RoleOwner)
	f.add("dee", proto.RoleOwner)
	must(f.ann.setActive("dee", false))
	f.stop()
	refused(t, failure(f.recover("", true)), proto.CodeInvalid, "owners are ann, olga;")
	refused(t, failure(f.recover("olag", true)), proto.CodeNotFound, "did you mean olga?")
	refused(t, failure(f.recover("dee", true)), proto.CodeRefused, "deactivated")
	invite := must(f.recover("bob", true))
	f.start()
	same(t, *f.mustJoin(invite.Code, proto.JoinRequest{Device: "new"}).Member, *bob.Member)
	same(t, sorted(bob.devices(), deviceName), "device new")
}

func TestRecoveryMakesNoTeam(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, data := range []string{dir, filepath.Join(dir, "typo")} {
		refused(t, failure(Recover(t.Context(), RecoverSettings{Data: data})), proto.CodeNotFound, "no team in "+data)
	}
	same(t, len(must(os.ReadDir(dir))), 0)
	check(t, must(New(t.Context(), Settings{Data: dir, Public: proto.Endpoint{URL: "http://localhost"}})).Close())
	refused(t, failure(Recover(t.Context(), RecoverSettings{Data: dir})), proto.CodeNotFound, "owner's code")
}
