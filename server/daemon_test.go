package server

import (
	"encoding/json"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
)

// daemon is a machine's end of a link.
type daemon struct {
	t       *testing.T
	conn    net.Conn
	mux     *link.Mux
	control *link.Stream
}

func dialLink(t *testing.T, s *link.Server) *daemon {
	conn := must(dial(t, s, proto.RouteLink))
	mux := must(link.DialMux(conn))
	t.Cleanup(func() { _ = mux.Close() })
	return &daemon{t: t, conn: conn, mux: mux, control: link.NewStream(must(mux.Open()))}
}

// link says hello for the person's machine, and no more.
func (p person) link() *daemon {
	d := dialLink(p.f.t, p.f.linkTo(p.Machine.Token))
	d.hello()
	return d
}

// online links the person's machine, and waits until the server has its panes. The daemon claims
// every policy in advance, so that grants do not wait for it.
func (p person) online(panes ...proto.Pane) *daemon {
	w := p.watch()
	defer w.stream.Close()
	d := p.link()
	d.report(proto.Report{Applied: 1 << 32, Panes: &proto.PaneUpdate{Reset: true, Set: panes}})
	w.until(func() bool { return w.machines[p.Machine.ID].Online })
	return d
}

func (d *daemon) hello() {
	d.report(proto.Report{Hello: &proto.Hello{Protocol: proto.Level, Version: "1.2.3", OS: "linux"}})
}

func (d *daemon) report(r proto.Report) { check(d.t, d.control.WriteLine(r)) }

func (d *daemon) set(panes ...proto.Pane) {
	d.report(proto.Report{Panes: &proto.PaneUpdate{Set: panes}})
}

func (d *daemon) policy() (push proto.PolicyPush) {
	d.t.Helper()
	check(d.t, d.control.ReadLine(&push, proto.MaxMessage))
	return push
}

// accept takes the next relayed stream, reading no further than its opening line.
func (d *daemon) accept() (net.Conn, proto.Opening) {
	conn := must(d.mux.Accept())
	var line []byte
	for b := []byte{0}; b[0] != '\n'; line = append(line, b[0]) {
		must(io.ReadFull(conn, b))
	}
	var opening proto.Opening
	check(d.t, json.Unmarshal(line, &opening))
	return conn, opening
}

// host is a daemon that applies each policy as it comes, and hangs up when it is refused. Since a
// change waits for that, latest is up to date as soon as a change is answered.
type host struct {
	*daemon
	owner person

	mu     sync.Mutex
	pushes []proto.PolicyPush
	pushed chan struct{}
}

// host links the person's machine, and waits until it is online and has its first policy.
func (p person) host(panes ...proto.Pane) *host {
	h := &host{daemon: p.link(), owner: p, pushed: make(chan struct{}, 1)}
	h.pushes = append(h.pushes, h.policy())
	var reader sync.WaitGroup
	p.f.t.Cleanup(func() {
		_ = h.mux.Close()
		reader.Wait()
	})
	reader.Go(func() {
		defer h.mux.Close()
		for {
			var push proto.PolicyPush
			if h.conn.SetDeadline(time.Now().Add(patience)) != nil || h.control.ReadLine(&push, proto.MaxMessage) != nil {
				return
			}
			h.mu.Lock()
			h.pushes = append(h.pushes, push)
			h.mu.Unlock()
			select {
			case h.pushed <- struct{}{}:
			default:
			}
			if push.Error != nil || h.control.WriteLine(proto.Report{Applied: push.Version}) != nil {
				return
			}
		}
	})
	w := p.f.ann.watch()
	defer w.stream.Close()
	h.report(proto.Report{Applied: h.first().Version, Panes: &proto.PaneUpdate{Reset: true, Set: panes}})
	w.until(func() bool { return w.machines[p.Machine.ID].Online })
	return h
}

func (h *host) first() proto.PolicyPush {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.pushes[0]
}

func (h *host) latest() proto.PolicyPush {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.pushes[len(h.pushes)-1]
}

// after waits for a policy that is newer than a version.
func (h *host) after(version uint64) proto.PolicyPush {
	h.t.Helper()
	for h.latest().Version <= version {
		select {
		case <-h.pushed:
		case <-h.mux.Done():
			h.t.Fatal("no newer policy came")
		}
	}
	return h.latest()
}

// say reports r, and waits until the server has acted on it: reports are taken in order, and a rename
// is answered only after a later one.
func (h *host) say(r proto.Report) {
	name := h.latest().Name
	h.report(r)
	for _, name := range []string{name + ".", name} {
		must(ask[proto.Machine](h.owner.f.ann.api(), http.MethodPatch, proto.RouteMachines+"/"+h.owner.Machine.ID, proto.MachineChange{Name: name}))
	}
}

// hangUp ends the link, and waits until the server has noticed.
func (h *host) hangUp() {
	w := h.owner.f.ann.watch()
	defer w.stream.Close()
	check(h.t, h.mux.Close())
	w.until(func() bool { return !w.machines[h.owner.Machine.ID].Online })
}
