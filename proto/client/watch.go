package client

import (
	"cmp"
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
)

// Fleet is everything that the caller may see, at one moment. It is not changed once handed out.
type Fleet struct {
	// Me is empty with no team.
	Me Membership
	// Machines starts with this machine, whose ID is empty if it is in no team. The rest are by name.
	Machines []proto.Machine
	// Panes follows the order of Machines, and within a machine is oldest first.
	Panes   []proto.Pane
	Grants  []proto.Grant
	Members []proto.Member
	// DaemonError and ServerError say why that part is out of date, or are nil. ServerError has
	// [proto.CodeNoTeam] if there is no server to ask.
	DaemonError, ServerError error
	// Connecting says that the server has been asked and has not yet answered.
	Connecting bool
}

// Watch passes each the fleet, and again whenever it changes, until ctx ends. The changes are
// pushed; those that come while each is running are merged into its next call. It reconnects by
// itself, and picks up a team that is joined meanwhile.
func (c *Client) Watch(ctx context.Context, each func(Fleet)) {
	w := &watcher{c: c, changed: make(chan struct{}, 1), connecting: true}
	var sources sync.WaitGroup
	defer sources.Wait()
	sources.Go(func() { keepTrying(ctx, w.watchDaemon) })
	sources.Go(func() { keepTrying(ctx, w.watchServer) })
	for {
		select {
		case <-ctx.Done():
			return
		case <-w.changed:
			if fleet, ready := w.snapshot(); ready {
				each(fleet)
			}
		}
	}
}

// keepTrying runs attempt again and again, pausing for longer while it ends quickly.
func keepTrying(ctx context.Context, attempt func(context.Context)) {
	const minPause, maxPause = 50 * time.Millisecond, time.Second
	for pause := minPause; ; pause = min(2*pause, maxPause) {
		began := time.Now()
		if attempt(ctx); time.Since(began) > maxPause {
			pause = minPause
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause/2 + rand.N(pause/2)):
		}
	}
}

type watcher struct {
	c       *Client
	changed chan struct{}

	mu sync.Mutex
	// heard is set once the daemon has answered or failed.
	heard, connecting    bool
	daemonErr, serverErr error
	// stopped is set while the daemon is down because someone stopped it.
	stopped  bool
	status   proto.DaemonStatus
	local    proto.PaneSet
	me       Membership
	machines map[string]proto.Machine
	panes    map[string]*proto.PaneSet
	grants   []proto.Grant
	members  []proto.Member
}

func (w *watcher) update(change func()) {
	w.mu.Lock()
	change()
	w.mu.Unlock()
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// fail records why a source is down, if that is news.
func (w *watcher) fail(slot *error, err error) {
	w.mu.Lock()
	same := *slot != nil && (*slot).Error() == err.Error()
	w.mu.Unlock()
	if !same {
		w.update(func() { *slot = err })
	}
}

func (w *watcher) watchDaemon(ctx context.Context) {
	if w.stopped { // a watcher does not undo `daemon stop`
		ctx = Passive(ctx)
	}
	err := w.followDaemon(ctx)
	w.stopped = w.stopped || proto.CodeOf(err) == proto.CodeStopped
	if ctx.Err() == nil {
		w.fail(&w.daemonErr, err)
	}
}

func (w *watcher) followDaemon(ctx context.Context) error {
	status, err := w.c.Status(ctx)
	if err != nil {
		return err
	}
	s, err := w.c.open(ctx, "", proto.Request{Op: proto.OpWatch}, nil, nil)
	if err != nil {
		return err
	}
	defer s.Close()
	for w.stopped = false; ; {
		var u proto.PaneUpdate
		if err := s.next(ctx, &u); err != nil {
			return err
		}
		w.update(func() {
			w.local.Apply(u)
			w.heard, w.daemonErr, w.status = true, nil, status
		})
	}
}

func (w *watcher) watchServer(ctx context.Context) {
	if me, _ := w.c.Membership(); me != w.me { // followServer reports the error
		w.update(func() { w.me, w.connecting, w.serverErr = me, true, nil })
	}
	if err := w.followServer(ctx); ctx.Err() == nil {
		w.fail(&w.serverErr, err)
	}
}

func (w *watcher) followServer(ctx context.Context) error {
	server, err := w.c.team(Passive(ctx))
	if err != nil {
		return err
	}
	conn, err := server.Dial(ctx, proto.RouteWatch)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	for stream, first := link.NewStream(conn), true; ; first = false {
		var u proto.FleetUpdate
		if stream.ReadLine(&u, 8*proto.MaxMessage) != nil {
			return proto.Errorf(proto.CodeUnreachable, "the connection to the server at %s was lost; reconnecting", w.me.Server.URL)
		}
		w.update(func() { w.apply(u, first) })
	}
}

func (w *watcher) apply(u proto.FleetUpdate, first bool) {
	if first {
		w.machines, w.panes, w.serverErr, w.connecting = map[string]proto.Machine{}, map[string]*proto.PaneSet{}, nil, false
	}
	for _, m := range u.Machines {
		w.machines[m.ID] = m
	}
	for id, change := range u.Panes {
		if w.panes[id] == nil {
			w.panes[id] = new(proto.PaneSet)
		}
		for i, p := range change.Set {
			change.Set[i] = inertPane(p)
		}
		w.panes[id].Apply(change)
	}
	for _, id := range u.Gone {
		delete(w.machines, id)
		delete(w.panes, id)
	}
	if u.Grants != nil {
		w.grants = *u.Grants
	}
	if u.Members != nil {
		w.members = *u.Members
	}
}

func (w *watcher) snapshot() (Fleet, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f := Fleet{
		Me: w.me, Panes: w.local.List(), Grants: w.grants, Members: w.members,
		DaemonError: w.daemonErr, ServerError: w.serverErr, Connecting: w.connecting && w.serverErr == nil,
	}
	here := w.machines[w.me.MachineID]
	here.ID, here.Name, here.Version = w.me.MachineID, cmp.Or(w.me.Machine, w.status.Machine, "local"), w.status.Version
	here.Online, here.Mine, here.Caps = w.daemonErr == nil, true, access.Operate.Implied()
	here.Custodian = cmp.Or(here.Custodian, w.me.Member.Name)
	f.Machines = []proto.Machine{here}
	for _, m := range slices.SortedFunc(maps.Values(w.machines), func(a, b proto.Machine) int { return cmp.Compare(a.Name, b.Name) }) {
		if m.ID == here.ID {
			continue
		}
		if f.Machines = append(f.Machines, m); w.panes[m.ID] != nil {
			f.Panes = append(f.Panes, w.panes[m.ID].List()...)
		}
	}
	return f, w.heard || w.daemonErr != nil
}
