package daemon

import (
	"cmp"
	"context"
	"math"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"

	"github.com/purserhq/purser/daemon/internal/uplink"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/home"
)

// linked is the daemon as its link sees it.
type linked struct{ d *Daemon }

func (l linked) ApplyPolicy(id string, push proto.PolicyPush) error {
	l.d.flooring.Lock()
	defer l.d.flooring.Unlock()
	offsets := map[string]int64{}
	for _, p := range l.d.panes.WithClosed() {
		offsets[p.ID] = p.Offset()
	}
	was := l.d.team.identity()
	now := identity{id, cmp.Or(push.Name, was.name), cmp.Or(push.Custodian, was.custodian)}
	if now != was && was.id == id && proto.CheckName("machine", now.name) == nil && proto.CheckName("member", now.custodian) == nil {
		l.d.takeNames(now)
	}
	return l.d.gate.Apply(id, push, offsets)
}

func (l linked) LastPolicy(id string) (epoch, version uint64) { return l.d.gate.Had(id) }

func (linked) Vitals() proto.Vitals {
	return proto.Vitals{Load: math.Round(loadAverage()*100) / 100, CPUs: runtime.NumCPU()}
}

func (d *Daemon) facts() proto.Facts {
	_, err := os.Stat(d.settings.Home.Path(home.ContextsFile))
	return proto.Facts{Ceiling: d.gate.Ceiling(), HoldsCredential: err == nil, Private: d.private(), Kinds: d.products.Kinds()}
}

func (d *Daemon) private() []access.Target {
	folders := []access.Target{access.Root(string(d.settings.Home))}
	if dir := d.configDir(); dir != "" {
		folders = append(folders, access.Root(dir))
	}
	return slices.Compact(folders)
}

// configDir is empty if the settings are in no file.
func (d *Daemon) configDir() string {
	if d.settings.ConfigFile == "" {
		return ""
	}
	return filepath.Dir(d.settings.ConfigFile)
}

// Report tells the server no more of the panes and chats than the ceiling lets a remote caller see.
func (l linked) Report(ctx context.Context, send func(proto.Report) error) error {
	var (
		panes   paneSet
		chats   []proto.Chat
		facts   *proto.Facts
		anchor  audit.Head
		revoked []string
	)
	return l.d.onChange(ctx, func() error {
		var r proto.Report
		if now := l.d.facts(); facts == nil || !reflect.DeepEqual(now, *facts) {
			r.Facts, facts = &now, &now
		}
		shown, shownChats := []proto.Pane{}, []proto.Chat{}
		if facts.Ceiling != 0 {
			for _, p := range l.d.visiblePanes(access.Principal{Local: true}) {
				shown = append(shown, p.For(facts.Ceiling))
			}
			for _, one := range l.d.visibleChats(access.Principal{Local: true}, l.d.chats.List()) {
				shownChats = append(shownChats, one.For(facts.Ceiling))
			}
		}
		if update := panes.replace(shown); !update.Empty() {
			r.Panes = &update
		}
		r.Chats = changed(&chats, shownChats)
		if head := l.d.audit.Durable(); head != anchor {
			r.Anchor, anchor = &head, head
		}
		if now := l.d.gate.Unsynced(); !slices.Equal(now, revoked) {
			r.Revoked, revoked = now, now
		}
		if r.Facts == nil && r.Panes == nil && r.Chats == nil && r.Anchor == nil && r.Revoked == nil {
			return nil
		}
		return send(r)
	})
}

func (l linked) Sync(ctx context.Context, enrolment proto.Enrolment, open func() (net.Conn, error)) {
	l.d.sessions.Sync(ctx, consent(&enrolment), open)
}

func (l linked) Removed(link *uplink.Link) {
	if err := l.d.unenrol(link, audit.Entry{Event: audit.Removed}); err != nil {
		l.d.settings.Log.Error("forgetting the team", "error", err)
	}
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
