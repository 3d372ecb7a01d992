package client

import (
	"bufio"
	"cmp"
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/segmentio/encoding/json"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
)

// Fleet is everything that the caller may see, at one moment. It is not changed once handed out.
type Fleet struct {
	// Me is empty with no team.
	Me Membership
	// Machines starts with this machine, whose ID is empty if it is in no team; Me.MachineID says
	// whether it is in this one. The rest are by name.
	Machines []proto.Machine
	// Panes follows the order of Machines, and within a machine is oldest first.
	Panes []proto.Pane
	// Chats is in the same order.
	Chats []proto.Chat
	// While the server is out of reach, Grants and Requests are this machine's own.
	Grants   []proto.Grant
	Requests []proto.AccessRequest
	Members  []proto.Member
	Groups   []proto.Group
	// DaemonError and ServerError say why that part is out of date, or are nil. ServerError has
	// [proto.CodeNoTeam] if there is no server to ask.
	DaemonError, ServerError error
	// Connecting says that the server has been asked and has not yet answered.
	Connecting bool
}

// Watch passes each the fleet, and again whenever it changes, until ctx ends. The changes are
// pushed; those that come while each is running are merged into its next call. It reconnects by
// itself, picks up a team that is joined meanwhile, and follows UseContext.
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
		}
		fleet, ready := w.snapshot()
		if ready {
			each(fleet)
		}
		if pause := time.Duration(len(fleet.Panes)) * pausePerPane; pause > 5*time.Millisecond {
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		}
	}
}

// pausePerPane follows each Fleet, since the caller reads all of it. A fleet that is ten times as large changes ten times as
// often, and would otherwise cost a hundred times as much to watch.
const pausePerPane = 10 * time.Microsecond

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
	stopped    bool
	status     proto.DaemonStatus
	local      paneList
	localChats []proto.Chat
	me         Membership
	team       picture
	grants     []proto.Grant
	requests   []proto.AccessRequest
	// panes is the last snapshot's, which the next shares unless it has been set to nil.
	panes []proto.Pane
}

// forgetTeam is called under the lock.
func (w *watcher) forgetTeam() { w.team, w.grants, w.requests, w.panes = picture{}, nil, nil, nil }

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
	s, err := w.c.open(ctx, "", proto.Request{Op: proto.OpWatch}, nil, nil)
	if err != nil {
		return err
	}
	defer s.Close()
	var status proto.DaemonStatus
	for w.stopped = false; ; {
		var u proto.MachineUpdate
		if err := s.next(ctx, &u); err != nil {
			return err
		}
		if u.Reset { // at first, and when the machine's name or team changes
			if status, err = w.c.Status(ctx); err != nil {
				return err
			}
		}
		w.update(func() {
			if w.local, w.panes = w.local.with(u.PaneUpdate), nil; u.Chats != nil {
				w.localChats = *u.Chats
			}
			w.heard, w.daemonErr, w.status = true, nil, status
		})
	}
}

func (w *watcher) watchServer(ctx context.Context) {
	ctx, stop := w.c.untilSwitched(ctx)
	defer stop()
	if me, _ := w.c.Membership(); me != w.me { // followServer reports the error
		w.update(func() {
			if me.Team != w.me.Team {
				w.forgetTeam()
			}
			w.me, w.connecting, w.serverErr, w.panes = me, true, nil, nil
		})
	}
	err := w.followServer(ctx)
	if ctx.Err() != nil {
		return
	}
	w.fail(&w.serverErr, err)
	if code := proto.CodeOf(err); code != proto.CodeUnreachable && w.team.machines != nil { // no longer a member
		w.update(w.forgetTeam)
	}
	if w.me.MachineID != "" {
		if own, err := w.c.LocalAccess(Passive(ctx)); err == nil && (!reflect.DeepEqual(own.Grants, w.grants) || !reflect.DeepEqual(own.Requests, w.requests)) {
			w.update(func() { w.grants, w.requests = own.Grants, own.Requests })
		}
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
	lines, whole := bufio.NewScanner(conn), newPicture()
	lines.Buffer(nil, proto.MaxMessage)
	for more := true; more; { // the last picture stands until this one is whole
		u, err := w.readUpdate(server, lines)
		if err != nil {
			return err
		}
		whole.apply(u)
		more = u.More
	}
	w.update(func() {
		w.team, w.grants, w.requests, w.panes = whole, whole.allGrants(), whole.allRequests(), nil
		w.serverErr, w.connecting = nil, false
	})
	for {
		u, err := w.readUpdate(server, lines)
		if err != nil {
			return err
		}
		w.update(func() { w.apply(u) })
	}
}

// readUpdate decodes with a library that is three times as fast as the standard one, since that is most of a large fleet's first paint.
func (w *watcher) readUpdate(server *link.Server, lines *bufio.Scanner) (u proto.FleetUpdate, _ error) {
	if !lines.Scan() || json.Unmarshal(lines.Bytes(), &u) != nil {
		return u, proto.Errorf(proto.CodeUnreachable, "the connection to the server at %s was lost; reconnecting", w.me.Server.URL)
	}
	for _, grants := range u.Grants {
		for i := range grants {
			localGrant(server, &grants[i])
		}
	}
	for _, requests := range u.Requests {
		localRequests(server, requests)
	}
	return u, nil
}

func (w *watcher) apply(u proto.FleetUpdate) {
	if w.team.apply(u); len(u.Panes)+len(u.Gone) > 0 {
		w.panes = nil
	}
	if len(u.Grants) > 0 {
		w.grants = w.team.allGrants()
	}
	if len(u.Requests) > 0 {
		w.requests = w.team.allRequests()
	}
}

func (w *watcher) snapshot() (Fleet, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f := Fleet{
		Me: w.me, Grants: w.grants, Requests: w.requests, Members: w.team.members, Groups: w.team.groups,
		DaemonError: w.daemonErr, ServerError: w.serverErr, Connecting: w.connecting && w.serverErr == nil,
	}
	if i := slices.IndexFunc(w.team.members, func(m proto.Member) bool { return m.ID == w.me.Member.ID }); i >= 0 {
		f.Me.Member = w.team.members[i] // a name or a role can change after joining
	}
	if w.status.Team == f.Me.Team && w.status.Team != "" { // joining enrols the machine a moment after it stores the context
		f.Me.Machine, f.Me.MachineID = w.status.Machine, w.status.MachineID
	}
	here := w.team.machines[w.status.MachineID]
	here.ID, here.Name, here.Version = w.status.MachineID, cmp.Or(w.status.Machine, w.me.Machine, "local"), w.status.Version
	here.Vitals = cmp.Or(here.Vitals, w.status.Vitals)
	here.Online, here.Mine, here.Caps = w.daemonErr == nil, true, access.Operate.Implied()
	if here.Custodian = cmp.Or(here.Custodian, f.Me.Member.Name); w.status.Machine == "" {
		here.ID = w.me.MachineID
	}
	others := w.team.byName()
	f.Machines, f.Chats = append(make([]proto.Machine, 0, 1+len(others)), here), slices.Clone(w.localChats)
	lists := append(make([][]proto.Pane, 0, 1+len(others)), w.local)
	for _, id := range others {
		if id != here.ID {
			f.Machines, f.Chats, lists = append(f.Machines, w.team.machines[id]), append(f.Chats, w.team.chats[id]...), append(lists, w.team.panes[id])
		}
	}
	if w.panes == nil {
		w.panes = slices.Concat(lists...)
	}
	f.Panes = w.panes
	return f, w.heard || w.daemonErr != nil
}
