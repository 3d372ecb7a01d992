package gate

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/daemon/internal/retry"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/home"
)

const (
	storedFormat = 1
	// maxRevoked bounds the revocations that are remembered after the server has taken them in, against
	// its being restored from a backup.
	maxRevoked = 10_000
)

// stored outlives the daemon, so that grants can be listed and revoked with the server down. It admits
// nobody: that takes a sync.
type stored struct {
	Machine string `json:"machine"`
	Epoch   uint64 `json:"epoch"`
	Version uint64 `json:"version"`
	// Rules holds the grants that the audit log has as live. Its times are the server's.
	Rules   access.Rules                `json:"rules"`
	Clocks  clocks                      `json:"clocks"`
	Floors  map[string]map[string]int64 `json:"floors"`
	Began   map[string]began            `json:"began"`
	Revoked []string                    `json:"revoked"`
	// Ceiling is the one that the audit log last recorded.
	Ceiling *access.Caps `json:"ceiling"`
}

// began is when this machine first applied a grant, and when that first gave observe.
type began struct {
	Viewing   time.Time `json:"viewing"`
	Observing time.Time `json:"observing,omitzero"`
}

// clocks is one moment, as each side's clock had it.
type clocks struct {
	Server time.Time `json:"server"`
	Local  time.Time `json:"local"`
}

func (c clocks) local(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return c.Local.Add(t.Sub(c.Server))
}

// steady reports whether c can stand in for a newer reading. Readings differ by the network's delay,
// and keeping one keeps each grant's end from wavering.
func (c clocks) steady(newer clocks) bool {
	expected := c.local(newer.Server)
	near := func(late time.Duration) bool { return -10*time.Millisecond < late && late < time.Second }
	return near(newer.Local.Sub(expected)) && near(newer.Local.Round(0).Sub(expected.Round(0)))
}

// Settings are fixed for a gate's life.
type Settings struct {
	Path string
	// Private is as in access.Rules.
	Private []access.Target
	Now     func() time.Time
	// Made reports whether a briefed agent made the pane in a target. It must not block.
	Made func(agentID string, target access.Target) bool
	// Record is told of each change to the policy. Changed is then called, and must not block.
	Record  func(...audit.Entry)
	Changed func()
}

// Gate is safe for concurrent use.
type Gate struct {
	settings Settings
	state    atomic.Pointer[state]
	nobody   access.Policy

	// mu is held by whoever makes the next state.
	mu      sync.Mutex
	stored  stored
	unsaved bool
	saving  retry.Writer
	// push is the server's last word, and renewed when that came.
	push    proto.PolicyPush
	renewed time.Time
	ceiling access.Caps
	timer   *time.Timer
	closed  bool
}

// Open loads a gate that admits no remote caller until it is given a policy. With no ceiling, it
// has the one that it last had, or else allows nothing.
func Open(settings Settings, ceiling *access.Caps) (*Gate, error) {
	s, _, err := home.Load[stored](settings.Path, storedFormat)
	if err != nil {
		return nil, err
	}
	g := &Gate{settings: settings, stored: s, push: proto.PolicyPush{Policy: s.Rules}}
	g.state.Store(&state{next: make(chan struct{})})
	g.SetCeiling(*cmp.Or(ceiling, s.Ceiling, new(access.Caps)))
	return g, nil
}

// Close ends all remote access.
func (g *Gate) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.renewed, g.closed = time.Time{}, true
	_ = g.publish(audit.Entry{}) // a restart finds the same expiries
}

// SetCeiling limits what any remote caller may hold, at once.
func (g *Gate) SetCeiling(ceiling access.Caps) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.ceiling = ceiling.Implied()
	_ = g.publish(audit.Entry{}) // the ceiling is config.toml's to keep
}

// Apply takes a policy for the machine with that id. offsets gives how much each pane has printed.
func (g *Gate) Apply(machine string, push proto.PolicyPush, offsets map[string]int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	s := &g.stored
	if s.Machine == machine && (push.Epoch < s.Epoch || push.Epoch == s.Epoch && push.Version < s.Version) {
		return fmt.Errorf("the server sent policy %d.%d, older than the %d.%d that this machine has had", push.Epoch, push.Version, s.Epoch, s.Version)
	}
	g.unsaved = g.unsaved || s.Machine != machine || s.Epoch != push.Epoch || s.Version != push.Version
	pushed, revoked := byID(push.Policy.Grants), set(s.Revoked)
	for _, grant := range s.Rules.Grants { // ids are never reused, so one that has gone has no business coming back
		if _, stays := pushed[grant.ID]; !stays && !revoked[grant.ID] {
			s.Revoked = append(s.Revoked, grant.ID)
		}
	}
	s.Machine, s.Epoch, s.Version = machine, push.Epoch, push.Version
	now := g.settings.Now()
	if reading := (clocks{push.Now, now}); g.renewed.IsZero() || !s.Clocks.steady(reading) {
		s.Clocks = reading
	}
	floors, times := map[string]map[string]int64{}, map[string]began{}
	for _, grant := range push.Policy.Grants {
		since := began{Viewing: cmp.Or(s.Began[grant.ID].Viewing, now.Round(0))}
		if grant.Caps.Has(access.Observe) {
			since.Observing = cmp.Or(s.Began[grant.ID].Observing, now.Round(0))
		}
		times[grant.ID] = since
		if known, ok := s.Floors[grant.ID]; ok && grant.Caps.Has(access.Observe) {
			floors[grant.ID] = known
		} else if id, one := grant.On.PaneID(); one && grant.Caps.Has(access.Observe) {
			floors[grant.ID] = map[string]int64{id: offsets[id]}
		} else if grant.On == access.AllPanes && grant.Caps.Has(access.Observe) {
			floors[grant.ID] = maps.Clone(offsets)
		}
	}
	s.Floors, s.Began, g.push, g.renewed = floors, times, push, now
	// If it cannot be stored the policy still holds, and a restart only raises the floors.
	_ = g.publish(audit.Entry{})
	return nil
}

// SetFloor says that no grant there is now reaches below an offset of a new pane.
func (g *Gate) SetFloor(pane string, offset int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.stored.Floors) == 0 {
		return
	}
	floors := maps.Clone(g.stored.Floors) // the present state shares them
	for _, grant := range g.push.Policy.Grants {
		if known := floors[grant.ID]; grant.On == access.AllPanes && grant.Caps.Has(access.Observe) {
			floors[grant.ID] = map[string]int64{pane: offset}
			maps.Copy(floors[grant.ID], known)
		}
	}
	g.stored.Floors, g.unsaved = floors, true
	_ = g.publish(audit.Entry{}) // Fault reports it
}

// ServerAhead returns how far the server's clock is ahead of this machine's.
func (g *Gate) ServerAhead() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.stored.Clocks.Server.Sub(g.stored.Clocks.Local.Round(0))
}

// Had returns the newest policy that the machine with that id has had.
func (g *Gate) Had(machine string) (epoch, version uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stored.Machine != machine {
		return 0, 0
	}
	return g.stored.Epoch, g.stored.Version
}

// Revoke ends the live grants that have these ids, for good, and returns them. by says who did it.
// They are ended even if there is an error, but until that is stored after all, a restart brings them back.
func (g *Gate) Revoke(ids []string, by audit.Entry) ([]access.Grant, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	named := set(ids)
	ended := slices.DeleteFunc(g.Grants(), func(grant access.Grant) bool { return !named[grant.ID] })
	for _, grant := range ended {
		g.stored.Revoked, g.unsaved = append(g.stored.Revoked, grant.ID), true
	}
	if again := g.unsaved && slices.ContainsFunc(g.stored.Revoked, func(id string) bool { return named[id] }); len(ended) == 0 && !again {
		return nil, nil
	}
	return ended, g.publish(by)
}

// Forget ends every grant, as the machine leaves its team.
func (g *Gate) Forget(by audit.Entry) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stored = stored{Rules: access.Rules{Grants: g.stored.Rules.Grants}, Clocks: g.stored.Clocks, Ceiling: g.stored.Ceiling}
	g.push, g.renewed, g.unsaved = proto.PolicyPush{}, time.Time{}, true
	return g.publish(by)
}

func set(ids []string) map[string]bool {
	members := make(map[string]bool, len(ids))
	for _, id := range ids {
		members[id] = true
	}
	return members
}

// publish makes the next state. It is enforced first, then recorded, announced and stored.
func (g *Gate) publish(by audit.Entry) error {
	now, s, revoked := g.settings.Now(), &g.stored, set(g.stored.Revoked)
	next := &state{floors: s.Floors, began: s.Began, version: s.Version, renewed: g.renewed, transfer: g.push.Transfer, next: make(chan struct{})}
	rules, live := g.push.Policy, g.push.Policy
	rules.Grants, live.Grants, rules.Private = nil, nil, g.settings.Private
	for _, grant := range g.push.Policy.Grants {
		local := grant
		if local.Expires = s.Clocks.local(grant.Expires); revoked[grant.ID] {
			next.unsynced = append(next.unsynced, grant.ID)
			continue
		} else if local.Live(now) {
			live.Grants = append(live.Grants, grant)
		}
		rules.Grants = append(rules.Grants, local)
	}
	for _, r := range g.push.Requests {
		r.CreatedAt = s.Clocks.local(r.CreatedAt).Round(time.Second)
		next.requests = append(next.requests, r)
	}
	next.policy = access.NewPolicy(rules, g.ceiling)
	old := g.state.Swap(next)

	if entries := g.changes(live, by, now); len(entries) > 0 {
		g.settings.Record(entries...)
		g.unsaved = true
	}
	close(old.next)
	g.settings.Changed()
	g.wakeAtNextChange(next, now)

	if len(s.Revoked) > maxRevoked && len(next.unsynced) == 0 && !g.renewed.IsZero() {
		s.Revoked = s.Revoked[len(s.Revoked)-maxRevoked:]
	}
	g.unsaved = g.unsaved || !reflect.DeepEqual(s.Rules.Groups, live.Groups)
	if s.Rules, s.Ceiling = live, new(g.ceiling); !g.unsaved {
		return nil
	}
	return g.save()
}

func (g *Gate) save() error {
	err := home.Save(g.settings.Path, storedFormat, g.stored)
	g.unsaved = err != nil
	return g.saving.Note(err, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.unsaved && !g.closed {
			_ = g.save() // Fault reports it
		}
	})
}

// Fault returns why the policy is only in memory, or nil.
func (g *Gate) Fault() error { return g.saving.Fault() }

// wakeAtNextChange sets the timer for when time alone next changes an answer.
func (g *Gate) wakeAtNextChange(s *state, now time.Time) {
	if g.timer != nil {
		g.timer.Stop()
	}
	at := s.policy.NextExpiry(now)
	if lapse := s.renewed.Add(proto.PolicyLapse); s.current(now) && (at.IsZero() || lapse.Before(at)) {
		at = lapse
	}
	if at.IsZero() || g.closed {
		return
	}
	g.timer = time.AfterFunc(min(at.Sub(now), at.Round(0).Sub(now.Round(0))), func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if !g.closed {
			_ = g.publish(audit.Entry{}) // a restart finds the same expiries
		}
	})
}
