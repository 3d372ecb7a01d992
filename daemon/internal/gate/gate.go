// Package gate is the daemon's own copy of its policy. It answers every access question for the
// daemon, lets the policy lapse when the server falls silent, and remembers where in each pane's
// output each grant began.
package gate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/home"
)

const storedFormat = 1

// stored outlives the daemon. The grants do not: after a restart nobody is admitted before a sync.
type stored struct {
	Machine string `json:"machine"`
	Epoch   uint64 `json:"epoch"`
	Version uint64 `json:"version"`
	// Floors holds, by grant and then by pane, how much the pane had printed when the grant was first
	// applied. A pane that is not there was started later.
	Floors map[string]map[string]int64 `json:"floors"`
}

// Gate is safe for concurrent use.
type Gate struct {
	path    string
	now     func() time.Time
	changed func()

	mu      sync.RWMutex
	stored  stored
	policy  access.Policy
	renewed time.Time // zero before the first sync
	timer   *time.Timer
	// next is closed at the next change.
	next chan struct{}
}

// Open loads a gate that admits no remote caller until it is given a policy. changed is called
// whenever an answer may have changed, and must not block.
func Open(path string, now func() time.Time, changed func()) (*Gate, error) {
	s, _, err := home.Load[stored](path, storedFormat)
	return &Gate{path: path, now: now, changed: changed, stored: s, next: make(chan struct{})}, err
}

// Close stops the gate's timer.
func (g *Gate) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.renewed = (time.Time{}); g.timer != nil {
		g.timer.Stop()
	}
}

// Apply takes a policy for the machine with that id. offsets gives how much each pane has printed.
func (g *Gate) Apply(machine string, push proto.PolicyPush, offsets map[string]int64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	old := g.stored
	if old.Machine == machine && (push.Epoch < old.Epoch || push.Epoch == old.Epoch && push.Version < old.Version) {
		return fmt.Errorf("the server sent policy %d.%d, older than the %d.%d that this machine has had", push.Epoch, push.Version, old.Epoch, old.Version)
	}
	now := g.now()
	next := stored{Machine: machine, Epoch: push.Epoch, Version: push.Version, Floors: map[string]map[string]int64{}}
	grants := slices.Clone(push.Policy.Grants)
	for i, grant := range grants {
		if !grant.Expires.IsZero() {
			grants[i].Expires = now.Add(grant.Expires.Sub(push.Now))
			// A renewal differs by the network's delay; keeping the earlier end keeps it steady.
			if j := slices.IndexFunc(g.policy.Rules().Grants, func(o access.Grant) bool { return o.ID == grant.ID }); j >= 0 {
				if was := g.policy.Rules().Grants[j].Expires; grants[i].Expires.Sub(was).Abs() < time.Second {
					grants[i].Expires = was
				}
			}
		}
		floors, known := old.Floors[grant.ID]
		if !known {
			floors = maps.Clone(offsets)
			maps.DeleteFunc(floors, func(pane string, _ int64) bool { return grant.Gives(access.Pane(pane)) == 0 })
		}
		next.Floors[grant.ID] = floors
	}
	g.stored, g.policy, g.renewed = next, *access.NewPolicy(access.Rules{Custodian: push.Policy.Custodian, Grants: grants}, access.Operate), now
	g.announce()
	if old.Machine == machine && old.Epoch == next.Epoch && old.Version == next.Version {
		return nil
	}
	// If this fails the policy still holds, and a restart only raises the floors.
	return home.Save(g.path, storedFormat, next)
}

// announce wakes those who wait, and sets the timer for when time alone next changes an answer.
func (g *Gate) announce() {
	close(g.next)
	g.next = make(chan struct{})
	g.changed()
	now := g.now()
	if g.timer != nil {
		g.timer.Stop()
	}
	if !g.current(now) {
		return
	}
	wait := g.renewed.Add(proto.PolicyLapse).Sub(now)
	if expiry := g.policy.NextExpiry(now); !expiry.IsZero() {
		wait = min(wait, expiry.Sub(now))
	}
	g.timer = time.AfterFunc(wait, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.announce()
	})
}

// current reports whether the policy is fresh, by the monotonic and the wall clock.
func (g *Gate) current(now time.Time) bool {
	return !g.renewed.IsZero() && access.Grant{Expires: g.renewed.Add(proto.PolicyLapse)}.Live(now)
}

// Current reports whether there is a policy that has not lapsed.
func (g *Gate) Current() bool {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.current(g.now())
}

// Next returns a channel that is closed when an answer may next have changed.
func (g *Gate) Next() <-chan struct{} {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.next
}

// Await waits for a current policy of at least that version, and reports whether it came.
func (g *Gate) Await(ctx context.Context, version uint64) bool {
	for {
		g.mu.RLock()
		ready, next := g.current(g.now()) && g.stored.Version >= version, g.next
		g.mu.RUnlock()
		if ready {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-next:
		}
	}
}

// live returns the policy in force, which is an empty one once it has lapsed. The caller holds mu.
func (g *Gate) live() (access.Policy, time.Time) {
	now := g.now()
	if !g.current(now) {
		return access.Policy{}, now
	}
	return g.policy, now
}

// Decide is access.Decide, now.
func (g *Gate) Decide(who access.Principal, need access.Caps, target access.Target) access.Decision {
	g.mu.RLock()
	defer g.mu.RUnlock()
	policy, now := g.live()
	return access.Decide(&policy, who, need, target, now)
}

// Reaches is access.Reaches, now.
func (g *Gate) Reaches(who access.Principal) bool {
	g.mu.RLock()
	defer g.mu.RUnlock()
	policy, now := g.live()
	return policy.Reaches(who, now)
}

// Rights returns what who holds on a pane, and the offset before which they may see none of its output.
func (g *Gate) Rights(who access.Principal, pane string) (held access.Caps, floor int64) {
	if who.Local {
		return access.Operate.Implied(), 0
	}
	g.mu.RLock()
	defer g.mu.RUnlock()
	policy, now := g.live()
	target := access.Pane(pane)
	if held = access.Decide(&policy, who, access.Observe, target, now).Held; held.Has(access.Operate) {
		return held, 0
	}
	floor = 1<<63 - 1
	for _, grant := range policy.Rules().Grants {
		if grant.To == who.ID && grant.Live(now) && grant.Gives(target).Has(access.Observe) {
			if floor = min(floor, g.stored.Floors[grant.ID][pane]); grant.History {
				floor = 0
			}
		}
	}
	return held, floor
}

// Shares lists the live grants that reach a pane.
func (g *Gate) Shares(pane string) []proto.Share {
	g.mu.RLock()
	defer g.mu.RUnlock()
	var shares []proto.Share
	now := g.now()
	for _, grant := range g.policy.Rules().Grants { // even a lapsed policy: they are back when the server is
		if grant.Live(now) && grant.Gives(access.Pane(pane)) != 0 {
			share := proto.Share{Name: grant.ToName, Caps: grant.Caps}
			if !grant.Expires.IsZero() {
				share.Until = new(grant.Expires.Round(time.Second))
			}
			shares = append(shares, share)
		}
	}
	return shares
}
