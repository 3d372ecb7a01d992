package faults

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/client"
)

func withOwnMounts(t *testing.T) bool {
	return alone(t, &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}, GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	})
}

// smallDisk mounts a file system on dir, and returns what fills it and what makes room again.
func smallDisk(t *testing.T, dir string) (fill, free func()) {
	const size = 8 << 20
	if err := syscall.Mount("none", dir, "tmpfs", 0, fmt.Sprint("mode=700,size=", size)); err != nil {
		skip(t, "a tmpfs cannot be mounted: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	ballast := filepath.Join(dir, "ballast")
	return func() {
		if err := os.WriteFile(ballast, make([]byte, size+1), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk: %v", err)
		}
	}, func() { check(t, os.Remove(ballast)) }
}

func refusedWith(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, and not a refusal that says %q", err, words)
	}
}

func TestAFullDiskUnderADaemon(t *testing.T) {
	if !withOwnMounts(t) {
		return
	}
	const cause = "no space left"
	ctx, team, m := t.Context(), newTeam(t), newMachine(t)
	fill, free := smallDisk(t, string(m.home))
	wire := newWire(t, team.address)
	team.enrol(m.serveApart(), "alpha", wire.address)
	bob, carol := team.member("bob", team.address), team.member("carol", team.address)
	busy, quiet := m.recorder("busy"), m.recorder("quiet")
	must(busy.share("bob"))
	must(quiet.share("bob"))
	carols := must(quiet.share("carol"))
	typist := busy.typist(bob)
	typist.say(1)
	busy.awaitLogged("line-1")
	// A file's last page takes a little more.
	overflowAudit := func() {
		for i := range 40 {
			must(m.Mkdir(ctx, "", proto.MkdirArgs{Path: proto.Path(filepath.Join(t.TempDir(), strings.Repeat("d", 200)+fmt.Sprint(i)))}))
		}
		m.awaitProblem("the audit log has a gap")
	}
	fleettest.Until(t, "the audit log to be at rest", func() (bool, any) {
		verdict := must(m.VerifyAudit(ctx, ""))
		head, _ := os.ReadFile(m.home.Path("audit", "head.json")) // there is none at first
		return strings.Contains(string(head), verdict.Head.Hash), verdict
	})

	fill()
	typist.say(1000)
	m.awaitProblem("the log of busy has a gap")
	refusedWith(t, errOf(m.NewPane(ctx, "", m.recorderArgs("new"))), cause)
	refusedWith(t, errOf(m.Rename(ctx, "quiet", "renamed")), cause)
	refusedWith(t, errOf(m.Capture(ctx, proto.CaptureArgs{Folder: m.work})), cause)
	if panes := must(m.Panes(ctx, "")); len(panes) != 2 || panes[1].Name != "quiet" {
		t.Fatalf("what was refused was done: %+v", panes)
	}
	overflowAudit()
	for range 6 { // past those that get a line each
		refusedWith(t, quiet.send(bob, "unaudited"), cause)
	}
	typist.say(1)

	m.crash()
	fleettest.Until(t, "the screen, from a daemon that started on a full disk", func() (bool, any) { return busy.shows("line-1002"), nil })
	m.awaitLink()
	wire.cut()
	overflowAudit()
	refusedWith(t, m.revokeHere(carols.ID), cause)
	refusedWith(t, errOf(m.Suspend(ctx, "quiet")), cause)
	m.awaitProblem("revocations are only in memory")
	m.awaitProblem("the state of quiet is only in memory")

	// Nothing is asked of it now, and no server renews its policy.
	free()
	fleettest.Until(t, "all to be stored", func() (bool, any) {
		problems := slices.DeleteFunc(m.status().Problems, func(p string) bool { return strings.Contains(p, "the log of busy") })
		return len(problems) == 0, problems
	})
	m.kill()
	wire.mend()
	m.crash()
	m.awaitLink()
	if err := quiet.send(bob, "suspended"); proto.CodeOf(err) != proto.CodeSuspended {
		t.Errorf("the suspension was lost: %v", err)
	}
	if errOf(carol.Screen(ctx, client.Ref(quiet.Pane), 0)) == nil {
		t.Error("the revocation was lost")
	}
	typist.attach()
	typist.say(1)
	busy.expect(typist.arrived...)
	quiet.expect()
	busy.awaitLogged("line-1003")
	_, gapped := busy.readLog()
	if entries := must(m.Audit(ctx, "", audit.Query{})); !gapped || !slices.ContainsFunc(entries, isGap) {
		t.Errorf("a gap is marked in the pane's log: %t; and in the audit log: %t", gapped, slices.ContainsFunc(entries, isGap))
	}
	m.awaitNoProblem()
	m.checkAudit()
}

func TestAFullDiskUnderAServer(t *testing.T) {
	if !withOwnMounts(t) {
		return
	}
	ctx, data := t.Context(), t.TempDir()
	fill, free := smallDisk(t, data)
	team := newTeamIn(t, data)
	m := team.enrol(newMachine(t).serveHere(), "alpha", team.address)
	bob, carol := team.member("bob", team.address), team.member("carol", team.address)
	his, hers := m.recorder("his"), m.recorder("hers")
	must(his.share("bob"))
	grant := must(hers.share("carol"))
	typist := his.typist(bob)
	typist.say(1)
	code := team.code(proto.InviteRequest{Name: "dave"}, team.address)

	fill()
	var made []string
	for { // SQLite may have room left in its own files
		name := fmt.Sprint("g", len(made))
		if err := errOf(team.owner.NewGroup(ctx, name, nil)); err != nil || len(made) == 500 {
			refusedWith(t, err, "database is full")
			break
		}
		made = append(made, name)
	}
	refusedWith(t, errOf(hers.share("bob")), "database")
	dave := newMachine(t)
	refusedWith(t, errOf(dave.Join(ctx, code, client.JoinOptions{NoMachine: true})), "database")
	if hers.send(bob, "ungranted") == nil {
		t.Error("a grant that was refused lets bob in")
	}
	typist.say(100)
	must(bob.Screen(ctx, client.Ref(his.Pane), 0))
	must(m.Revoke(ctx, grant.ID))
	if hers.send(carol, "revoked") == nil {
		t.Error("a revocation on the machine waits for the server's disk")
	}
	typist.say(100) // on the same stream, so the link stood
	must(bob.Screen(ctx, client.Ref(his.Pane), 0))

	free()
	fleettest.Until(t, "the server to take the revocation in", func() (bool, any) {
		grants := must(team.owner.Grants(ctx))
		return len(grants) == 1 && grants[0].ID != grant.ID, grants
	})
	must(dave.Join(ctx, code, client.JoinOptions{NoMachine: true}))
	if groups := must(team.owner.Groups(ctx)); len(groups) != len(made) {
		t.Errorf("%d groups were acknowledged, and there are %d", len(made), len(groups))
	}
	if verdict := must(team.owner.VerifyTeamAudit(ctx)); verdict.Fault != nil {
		t.Error(verdict.Fault)
	}
	m.awaitLink()
	check(t, his.send(bob, "again"))
	his.expect(append(typist.arrived, "again")...)
	hers.expect()
	m.checkAudit()
}

func TestAFullDiskUnderAJoinLeavesTheCodeUnspent(t *testing.T) {
	if !withOwnMounts(t) {
		return
	}
	team, bob := newTeam(t), newMachine(t)
	fill, free := smallDisk(t, string(bob.home))
	code := team.code(proto.InviteRequest{Name: "bob"}, team.address)
	fill()
	refusedWith(t, errOf(bob.Join(t.Context(), code, client.JoinOptions{NoMachine: true})), "no space left")
	free()
	must(bob.Join(t.Context(), code, client.JoinOptions{NoMachine: true}))
	must(bob.Me(t.Context()))
}
