// Package gate is the daemon's own copy of its policy. It answers every access question for the
// daemon, lets the policy lapse when the server falls silent, and has the last word: the ceiling, and
// revocations made on the machine, hold whatever the server says. It remembers where in each pane's
// output each grant began.
package gate

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// state is all that an answer depends on. It never changes, so no answer waits for a lock or the disk.
type state struct {
	// policy's times are on this machine's clock.
	policy *access.Policy
	// floors holds, by grant and then by pane, how much the pane had printed when the grant first gave
	// observe. A pane that is not there was started later.
	floors  map[string]map[string]int64
	began   map[string]began
	version uint64
	// renewed is zero before the first sync.
	renewed  time.Time
	requests []proto.AccessRequest
	transfer *proto.Transfer
	// unsynced holds the grants that were revoked here, and that the server still lists.
	unsynced []string
	// next is closed when another state has taken over.
	next chan struct{}
}

// current reports whether the policy is fresh, by the monotonic and the wall clock.
func (s *state) current(now time.Time) bool {
	return !s.renewed.IsZero() && access.Grant{Expires: s.renewed.Add(proto.PolicyLapse)}.Live(now)
}

// live returns the state, and the policy in force, which is an empty one once it has lapsed.
func (g *Gate) live() (*state, *access.Policy, time.Time) {
	s, now := g.state.Load(), g.settings.Now()
	if !s.current(now) {
		return s, &g.nobody, now
	}
	return s, s.policy, now
}

// Current reports whether there is a policy that has not lapsed.
func (g *Gate) Current() bool { return g.state.Load().current(g.settings.Now()) }

// Next returns a channel that is closed when an answer may next have changed.
func (g *Gate) Next() <-chan struct{} { return g.state.Load().next }

// Until waits for done to report true, asking again at each change, and reports whether it did.
func (g *Gate) Until(ctx context.Context, done func() bool) bool {
	for next := g.Next(); !done(); next = g.Next() {
		select {
		case <-ctx.Done():
			return false
		case <-next:
		}
	}
	return true
}

// Has reports whether there is a current policy of at least that version.
func (g *Gate) Has(version uint64) bool { return g.Current() && g.state.Load().version >= version }

// Decide is access.Decide, now.
func (g *Gate) Decide(who access.Principal, need access.Caps, target access.Target) access.Decision {
	_, policy, now := g.live()
	return access.Decide(policy, g.standing(who, target), need, target, now)
}

// standing returns who a caller counts as on a target. A briefed agent is as good as local on a pane that
// it made, and nobody anywhere else.
func (g *Gate) standing(who access.Principal, target access.Target) access.Principal {
	if who.Agent {
		return access.Principal{Local: g.settings.Made(who.ID, target)}
	}
	return who
}

// LeftBehind is access.Policy.LeftBehind, now.
func (g *Gate) LeftBehind(who access.Principal, target access.Target) bool {
	_, policy, now := g.live()
	return policy.LeftBehind(who, target, now)
}

// Reaches reports whether who holds anything here, under the ceiling.
func (g *Gate) Reaches(who access.Principal) bool {
	_, policy, now := g.live()
	return who.Local || policy.Ceiling() != 0 && policy.Reaches(who, now)
}

// Owns reports whether who is the custodian, or local.
func (g *Gate) Owns(who access.Principal) bool {
	_, policy, _ := g.live()
	return policy.Owns(who)
}

// Ceiling returns all that a remote caller may hold.
func (g *Gate) Ceiling() access.Caps { return g.state.Load().policy.Ceiling() }

// Rights returns what who holds on a pane, and the offset before which they may see none of its output.
func (g *Gate) Rights(who access.Principal, pane access.Target) (held access.Caps, floor int64) {
	if who = g.standing(who, pane); who.Local {
		return access.Operate.Implied(), 0
	}
	s, policy, now := g.live()
	if policy.Owns(who) {
		return policy.Ceiling(), 0
	}
	id, _ := pane.PaneID()
	floor = math.MaxInt64
	policy.Through(who, pane, now, func(grant *access.Grant, gives access.Caps) {
		if held |= gives; gives.Has(access.Operate) || gives.Has(access.Observe) && grant.History {
			floor = 0
		} else if gives.Has(access.Observe) {
			floor = min(floor, s.floors[grant.ID][id])
		}
	})
	return held & policy.Ceiling(), floor
}

// Since returns from when on who may know what happened to a pane, and from when on what it ran and said.
// Both are zero for someone who may see its past.
func (g *Gate) Since(who access.Principal, pane access.Target) (viewing, observing time.Time) {
	s, policy, now := g.live()
	if who = g.standing(who, pane); policy.Owns(who) {
		return viewing, observing
	}
	viewing, observing = now, now
	lower := func(t *time.Time, to time.Time) {
		if to.Before(*t) {
			*t = to
		}
	}
	policy.Through(who, pane, now, func(grant *access.Grant, gives access.Caps) {
		since := s.began[grant.ID]
		if gives.Has(access.Operate) || gives.Has(access.Observe) && grant.History {
			since = began{}
		}
		if lower(&viewing, since.Viewing); gives.Has(access.Observe) {
			lower(&observing, since.Observing)
		}
	})
	return viewing, observing
}

// Grants lists the live grants, even of a policy that has lapsed: they are back when the server is.
func (g *Gate) Grants() []access.Grant {
	now := g.settings.Now()
	return slices.DeleteFunc(slices.Clone(g.state.Load().policy.Rules().Grants), func(grant access.Grant) bool { return !grant.Live(now) })
}

// maxShares bounds what is said of one pane. `purser access` has all of it.
const maxShares = 32

// Shares returns a function that lists the Grants that reach a pane, or a chat's conversation.
func (g *Gate) Shares() func(access.Target) []proto.Share {
	on := map[access.Target][]proto.Share{}
	for _, grant := range g.Grants() {
		if id, one := grant.On.ChatID(); one {
			grant.On = access.Chat(id, grant.Conversation)
		}
		if kind, _ := grant.On.Split(); (kind == access.KindPane || kind == access.KindRuntime || kind == "") && len(on[grant.On]) < maxShares {
			share := proto.Share{Name: proto.Holder(grant.ToName), Caps: grant.Caps, Grant: grant.ID}
			if !grant.Expires.IsZero() {
				share.Until = new(grant.Expires.Round(time.Second))
			}
			on[grant.On] = append(on[grant.On], share)
		}
	}
	return func(target access.Target) []proto.Share {
		kind, _ := target.Split()
		shares := slices.Concat(on[target], on[access.Target(kind+":*")], on[access.Machine])
		for i := len(shares) - 1; i >= 0; i-- { // one that adds nothing to another of theirs is left out
			one := shares[i]
			if slices.ContainsFunc(shares, func(other proto.Share) bool {
				return other.Grant != one.Grant && other.Name == one.Name && other.Caps.Has(one.Caps) && (other.Until == nil || one.Until != nil && !one.Until.After(*other.Until))
			}) {
				shares = slices.Delete(shares, i, i+1)
			}
		}
		return shares[:min(len(shares), maxShares)]
	}
}

// Requests lists the requests for access that wait for the custodian. The caller must not change the list.
func (g *Gate) Requests() []proto.AccessRequest { return g.state.Load().requests }

// Transfer returns the change of custodian that waits to be confirmed, if there is one.
func (g *Gate) Transfer() *proto.Transfer { return g.state.Load().transfer }

// Unsynced lists the grants that were revoked here, and that the server has yet to end.
func (g *Gate) Unsynced() []string { return g.state.Load().unsynced }
