package daemon

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/daemon/internal/uplink"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

const (
	hostingFile = "host.json"
	teamFormat  = 1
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
	t.enrolment, _, enrolErr = home.Load[*proto.Enrolment](dir.Path(home.EnrolmentFile), home.EnrolmentFormat)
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
			d.hostAgain(ctx, time.Second)
		}
	}
	if t.enrolment != nil {
		d.startLink()
	}
}

// drain ends the relayed streams, and gives them a moment to say why.
func (t *team) drain(reason error) {
	t.endStreams(reason)
	for limit := time.Now().Add(partingTimeout); t.streams.Load() > 0 && time.Now().Before(limit); {
		time.Sleep(time.Millisecond)
	}
}

// dropLink anchors the audit log a last time, and stops the link and the hosted server.
func (d *Daemon) dropLink() {
	t := &d.team
	t.mu.Lock()
	link := t.link
	t.left, t.link = true, nil
	t.mu.Unlock()
	if link != nil {
		d.audit.Flush()
		link.Part(proto.Report{Anchor: new(d.audit.Durable())}) // outside the lock, which a relayed status may be waiting for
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
