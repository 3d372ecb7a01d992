package daemon

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/daemon/internal/uplink"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/home"
)

const (
	enrolmentFile = "machine.json"
	hostingFile   = "host.json"
	teamFormat    = 1
	// serverData is the data folder of a hosted server, in the home.
	serverData = "server"
	// linkTimeout is how long an enrolment waits for its link before answering anyway.
	linkTimeout = 5 * time.Second
)

// identity is what the machine is called.
type identity struct {
	id, name string
	// custodian is how a local caller is named to others.
	custodian string
}

// hosting is how the machine last served a team. It is kept after a stop, since the members know that address.
type hosting struct {
	proto.HostArgs
	Stopped bool `json:"stopped,omitempty"`
}

// team is the machine's place in a team: its link, and the server that it may host.
type team struct {
	named atomic.Pointer[identity]
	// endStreams ends the relayed streams with a reason, while the link can still carry it.
	endStreams context.CancelCauseFunc
	streamsCtx context.Context
	streams    atomic.Int64

	mu        sync.Mutex
	left      bool
	enrolment *proto.Enrolment
	link      *uplink.Link
	hosting   *hosting
	server    Server
	hostFault error
}

func (t *team) identity() identity { return *t.named.Load() }

func (t *team) load(dir home.Dir) error {
	var enrolErr, hostErr error
	t.enrolment, _, enrolErr = home.Load[*proto.Enrolment](dir.Path(enrolmentFile), teamFormat)
	t.hosting, _, hostErr = home.Load[*hosting](dir.Path(hostingFile), teamFormat)
	t.streamsCtx, t.endStreams = context.WithCancelCause(context.Background())
	t.rename()
	return errors.Join(enrolErr, hostErr)
}

func (t *team) rename() {
	if e := t.enrolment; e != nil {
		t.named.Store(&identity{e.ID, e.Name, cmp.Or(e.Custodian, localName())})
		return
	}
	host, _ := os.Hostname() // without one it is "local"
	if host, _, _ = strings.Cut(host, "."); proto.CheckName("machine", host) != nil {
		host = "local"
	}
	t.named.Store(&identity{name: host, custodian: localName()})
}

func (t *team) describe(status *proto.DaemonStatus) {
	t.mu.Lock()
	defer t.mu.Unlock()
	status.Machine, status.MachineID = t.identity().name, t.identity().id
	if t.link != nil {
		status.Team, status.Server = t.enrolment.Team, t.enrolment.Server.URL
		if err := t.link.Fault(); err != nil {
			status.LinkError = err.Error()
		}
		status.Linked = status.LinkError == ""
	}
	if t.server != nil {
		status.Hosting = t.server.Hosting().Public.URL
	}
	if t.hostFault != nil {
		status.Problems = append(status.Problems, "the team is not being hosted: "+t.hostFault.Error())
	}
}

// resumeTeam starts the server and the link that were saved.
func (d *Daemon) resumeTeam(ctx context.Context) {
	t := &d.team
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.hosting != nil && !t.hosting.Stopped {
		if t.hostFault = d.startServer(ctx, t.hosting.HostArgs); t.hostFault != nil {
			d.settings.Log.Error("hosting the team", "error", t.hostFault)
		}
	}
	if t.enrolment != nil {
		d.startLink()
	}
}

func (d *Daemon) leaveTeam(reason error) {
	t := &d.team
	t.endStreams(reason)
	for limit := time.Now().Add(partingTimeout); t.streams.Load() > 0 && time.Now().Before(limit); {
		time.Sleep(time.Millisecond)
	}
	t.mu.Lock()
	link := t.link
	t.left, t.link = true, nil
	t.mu.Unlock()
	if link != nil {
		link.Close() // outside the lock, which a relayed status may be waiting for
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	d.stopServer()
}

func (d *Daemon) startLink() {
	d.team.link = uplink.Start(*d.team.enrolment, d.settings.Version, linked{d}, d.settings.Log)
}

func (d *Daemon) startServer(ctx context.Context, args proto.HostArgs) error {
	if d.settings.Host == nil {
		return proto.Errorf(proto.CodeRefused, "this daemon was built without a server; run `purser serve` instead")
	}
	server, err := d.settings.Host(ctx, d.settings.Home.Path(serverData), args)
	if err == nil {
		d.team.server = server
	}
	return err
}

func (d *Daemon) stopServer() {
	if t := &d.team; t.server != nil {
		if err := t.server.Close(); err != nil {
			d.settings.Log.Warn("stopping the server", "error", err)
		}
		t.server = nil
	}
}

// linked is the daemon as its link sees it.
type linked struct{ d *Daemon }

func (l linked) ApplyPolicy(id string, push proto.PolicyPush) error {
	offsets := map[string]int64{}
	for _, p := range l.d.panes.List() {
		offsets[p.ID] = p.Offset()
	}
	return l.d.gate.Apply(id, push, offsets)
}

func (l linked) WatchPanes(ctx context.Context, report func(proto.PaneUpdate) error) error {
	return l.d.watchPanes(ctx, access.Principal{Local: true}, report)
}

func (l linked) ServeRelayed(ctx context.Context, conn net.Conn) {
	t := &l.d.team
	t.streams.Add(1)
	defer t.streams.Add(-1)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(t.streamsCtx, func() { cancel(context.Cause(t.streamsCtx)) })()
	l.d.serveRelayed(ctx, conn)
}

// enrol joins the machine to a team. For the team that it is in, only the server's address is taken.
func (c *call) enrol(ctx context.Context) error {
	var e proto.Enrolment
	if err := c.args(&e); err != nil {
		return err
	}
	link, err := c.d.saveEnrolment(e)
	if err != nil {
		return err
	}
	select {
	case <-link.Up():
	case <-ctx.Done():
	case <-time.After(linkTimeout):
	}
	return c.reply(nil)
}

func (d *Daemon) saveEnrolment(e proto.Enrolment) (*uplink.Link, error) {
	t := &d.team
	t.mu.Lock()
	defer t.mu.Unlock()
	switch old := t.enrolment; {
	case t.left:
		return nil, errRestarting
	case old != nil && old.Team != e.Team:
		return nil, proto.Errorf(proto.CodeExists, "this machine is already enrolled, as %s at %s; join with --no-machine, or use another PURSER_HOME", old.Name, old.Server.URL)
	case old != nil && e.Token == "":
		moved := *old
		moved.Server = e.Server
		e = moved
	case e.ID == "" || e.Token == "" || e.Server.URL == "":
		return nil, proto.Errorf(proto.CodeInvalid, "an enrolment needs a server, an id and a token; get one with `purser join`")
	}
	if err := home.Save(d.settings.Home.Path(enrolmentFile), teamFormat, e); err != nil {
		return nil, err
	}
	if old := t.link; old != nil {
		t.mu.Unlock()
		old.Close()
		t.mu.Lock()
		if t.link != old {
			return nil, errRestarting
		}
	}
	t.enrolment = &e
	t.rename()
	d.startLink()
	d.changes.raise()
	return t.link, nil
}
