package server

import (
	"bytes"
	"crypto/rand"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

func passes(t *testing.T, from, to net.Conn, text string) {
	t.Helper()
	must(io.WriteString(from, text))
	got := make([]byte, len(text))
	must(io.ReadFull(to, got))
	same(t, string(got), text)
}

func TestRelayRefusesBeforeUpgrading(t *testing.T) {
	f := newFixture(t)
	ada := f.add("ada", proto.RoleAdmin)
	_, err := f.ann.relay("desk")
	refused(t, err, proto.CodeUnreachable, "desk is offline")
	f.ann.online()
	_, err = ada.relay("desk")
	refused(t, err, proto.CodeDenied, "ann")
	_, err = ada.relay("..")
	refused(t, err, proto.CodeNotFound, "you can see desk")
}

func TestRelayCopiesBothWays(t *testing.T) {
	f := newFixture(t)
	bob, d := f.add("bob", proto.RoleMember), f.ann.online()
	f.ann.share("bob", access.Observe, access.AllPanes)
	caller := must(bob.relay(f.ann.Machine.ID))
	stream, opening := d.accept()
	same(t, opening, proto.Opening{Caller: access.Principal{ID: bob.Member.ID, Name: "bob", Device: bob.Device.ID}, Version: 2})
	passes(t, caller, stream, "not JSON\x00\xff")
	passes(t, stream, caller, "nor this\n")
	check(t, caller.Close())
	same(t, len(must(io.ReadAll(stream))), 0)
}

func TestTheDaemonsLastBytesArrive(t *testing.T) {
	f := newFixture(t)
	d := f.ann.online()
	caller := must(f.ann.relay("desk"))
	stream, _ := d.accept()
	output := make([]byte, 4<<20)
	must(rand.Read(output))
	var sender sync.WaitGroup
	defer sender.Wait()
	sender.Go(func() {
		must(stream.Write(output))
		_ = stream.Close()
	})
	// A viewer acknowledges as it reads, so input is still arriving when the daemon has finished.
	var got bytes.Buffer
	for {
		if _, err := io.CopyN(&got, caller, 4<<10); err != nil {
			same(t, err, io.EOF)
			break
		}
		must(caller.Write([]byte("ack")))
	}
	same(t, bytes.Equal(got.Bytes(), output), true)
}

func TestLosingAccessStopsInputAndThenCuts(t *testing.T) {
	for name, lose := range map[string]func(*fixture, proto.Grant){
		"revoked": func(f *fixture, g proto.Grant) { must(f.ann.revoke(g.ID)) },
		"expired": func(f *fixture, _ proto.Grant) { f.clock.skip(time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			bob, d := f.add("bob", proto.RoleMember), f.ann.online()
			g, other := f.ann.share("bob", access.Control, access.AllPanes), f.ann.share("bob", access.View, access.Machine)
			owner := must(f.ann.relay("desk"))
			ownerStream, _ := d.accept()
			caller := must(bob.relay("desk"))
			stream, _ := d.accept()
			must(f.ann.revoke(other.ID))
			passes(t, caller, stream, "one grant is left")

			w := bob.watch()
			lose(f, g)
			w.until(func() bool { return len(w.machines) == 0 })
			must(io.WriteString(caller, "too late"))
			passes(t, stream, caller, "the daemon says why")
			f.ann.share("bob", access.Control, access.AllPanes) // does not revive the stream
			_, _ = io.WriteString(caller, "still too late")
			same(t, string(must(io.ReadAll(stream))), "")
			if _, err := caller.Read(make([]byte, 1)); err == nil {
				t.Error("the caller's stream is still open")
			}
			passes(t, owner, ownerStream, "others go on")
		})
	}
}

func TestStreamsAndWatchersAreBounded(t *testing.T) {
	f := newFixture(t)
	bob, d := f.add("bob", proto.RoleMember), f.ann.online()
	for range 256 {
		must(f.ann.relay("desk"))
		d.accept()
	}
	_, err := f.ann.relay("desk")
	refused(t, err, proto.CodeTooLarge, "256 streams")
	f.ann.share("bob", access.View, access.Machine)
	must(bob.relay("desk"))

	for range 64 {
		bob.watch()
	}
	_, err = dial(t, bob.api(), proto.RouteWatch)
	refused(t, err, proto.CodeTooLarge, "64 places")
}

func TestInputCannotOvertakeAPolicy(t *testing.T) {
	f := newStillFixture(t)
	bob := f.add("bob", proto.RoleMember)
	f.ann.share("bob", access.View, access.Machine)
	g, w, d := f.ann.share("bob", access.Control, access.AllPanes), f.ann.watch(), f.ann.link()
	d.report(proto.Report{Applied: d.policy().Version, Panes: &proto.PaneUpdate{Reset: true}})
	w.until(func() bool { return w.machines[f.ann.Machine.ID].Online })
	caller := must(bob.relay("desk"))
	daemon, _ := d.accept()

	var revoking sync.WaitGroup
	defer revoking.Wait()
	revoking.Go(func() { must(f.ann.revoke(g.ID)) })
	version, got := d.policy().Version, make([]byte, 1)
	must(caller.Write([]byte("k")))
	check(t, daemon.SetReadDeadline(time.Now().Add(200*time.Millisecond)))
	if _, err := daemon.Read(got); err == nil {
		t.Error("a key arrived before the policy was applied")
	}
	d.report(proto.Report{Applied: version})
	check(t, daemon.SetReadDeadline(time.Now().Add(patience)))
	must(daemon.Read(got))
	same(t, string(got), "k")
}
