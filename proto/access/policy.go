package access

import (
	"slices"
	"strings"
	"time"
)

// Rules are what the server says about access to one machine.
type Rules struct {
	// Custodian is the id of the member who keeps the machine.
	Custodian string  `json:"custodian"`
	Grants    []Grant `json:"grants"`
	// Groups lists, by a group's id, the ids of its active members. Only groups that hold a grant need be here.
	Groups map[string][]string `json:"groups,omitempty"`
	// Private holds the folders with Purser's own state and config, which no remote caller reaches as a
	// root. The machine says which they are, so it does not travel with the rest.
	Private []Target `json:"-"`
}

// Policy is a machine's rules and its ceiling, indexed for deciding. It never changes, and the zero
// Policy admits only local callers.
type Policy struct {
	rules   Rules
	ceiling Caps
	// groups lists, by a member's id, the groups that they are in.
	groups map[string][]string
	// on holds the buckets by target and then by holder, and last each holder's grant that ends last.
	on   map[Target]map[string]*bucket
	last map[string]*Grant
	// pinned holds the grants on each chat, whatever their conversations, by the chat's id.
	pinned map[string][]*Grant
}

// bucket is one holder's grants on one target.
type bucket struct {
	grants []*Grant
	// longest has, for each capability, the grant that carries it and ends last.
	longest [len(capNames)]*Grant
}

// NewPolicy indexes rules, which must not be changed afterwards. No remote caller, not even the
// custodian, will hold more than ceiling includes; [Operate] is no limit.
func NewPolicy(rules Rules, ceiling Caps) *Policy {
	p := &Policy{rules: rules, ceiling: ceiling.Implied(), groups: map[string][]string{}, on: map[Target]map[string]*bucket{}, last: map[string]*Grant{}, pinned: map[string][]*Grant{}}
	for i := range rules.Grants {
		g := &rules.Grants[i]
		carries := g.carries()
		if g.To == "" || carries == 0 {
			continue
		}
		if last := p.last[g.To]; last == nil {
			p.last[g.To] = g
			for _, member := range rules.Groups[g.To] {
				p.groups[member] = append(p.groups[member], g.To)
			}
		} else if outlasts(g.Expires, last.Expires) {
			p.last[g.To] = g
		}
		if id, one := g.On.ChatID(); one {
			p.pinned[id] = append(p.pinned[id], g)
		}
		reach := g.reach()
		if p.on[reach] == nil {
			p.on[reach] = map[string]*bucket{}
		}
		b := p.on[reach][g.To]
		if b == nil {
			b = new(bucket)
			p.on[reach][g.To] = b
		}
		b.grants = append(b.grants, g)
		for i, other := range b.longest {
			if carries&(1<<i) != 0 && (other == nil || outlasts(g.Expires, other.Expires)) {
				b.longest[i] = g
			}
		}
	}
	return p
}

// Rules returns what the policy was made from. The caller must not change it.
func (p *Policy) Rules() Rules { return p.rules }

// Ceiling returns all that a remote caller can hold.
func (p *Policy) Ceiling() Caps { return p.ceiling }

// CeilingOn returns the most that a remote caller can hold there.
func (p *Policy) CeilingOn(target Target) Caps {
	for _, private := range p.rules.Private {
		if rest, ok := strings.CutPrefix(string(target), string(private)); ok && (rest == "" || rest[0] == '/') {
			return 0
		}
	}
	return p.ceiling
}

// Owns reports whether who is the machine's custodian, or local.
func (p *Policy) Owns(who Principal) bool {
	return who.Local || who.ID != "" && who.ID == p.rules.Custodian
}

// eachHolder visits who, and each group of theirs that has been given anything.
func (p *Policy) eachHolder(who Principal, visit func(id string)) {
	if _, isGroup := p.rules.Groups[who.ID]; who.ID == "" || isGroup {
		return
	}
	visit(who.ID)
	for _, group := range p.groups[who.ID] {
		visit(group)
	}
}

// each visits the buckets that reach target for who, with what each can pass on to it.
func (p *Policy) each(who Principal, target Target, visit func(*bucket, Caps)) {
	for _, on := range target.covering(make([]Target, 0, 8)) {
		if holders := p.on[on]; holders != nil {
			passes := passed(on, target)
			if who.Watching {
				passes &= Observe | View
			}
			p.eachHolder(who, func(id string) {
				if b := holders[id]; b != nil {
					visit(b, passes)
				}
			})
		}
	}
}

// Through calls visit with each live grant by which who holds something on target, and what it
// gives there before the ceiling. visit must not change the grant.
func (p *Policy) Through(who Principal, target Target, now time.Time, visit func(*Grant, Caps)) {
	p.each(who, target, func(b *bucket, passes Caps) {
		for _, g := range b.grants {
			if g.Live(now) {
				visit(g, g.carries()&passes)
			}
		}
	})
}

// Holds reports whether g is given to who, or to a group that they are in.
func (p *Policy) Holds(who Principal, g Grant) bool {
	return who.ID != "" && (g.To == who.ID || slices.Contains(p.groups[who.ID], g.To))
}

// LeftBehind reports whether who holds a live grant on a chat, for another conversation than the one in target.
func (p *Policy) LeftBehind(who Principal, target Target, now time.Time) bool {
	id, one := target.ChatID()
	return one && p.ceiling != 0 && slices.ContainsFunc(p.pinned[id], func(g *Grant) bool { return g.reach() != target && g.Live(now) && p.Holds(who, *g) })
}

// Reaches reports whether who is the custodian or holds any live grant, whatever the ceiling. It is
// the server's question: the relay does not read requests, so it cannot ask a narrower one.
func (p *Policy) Reaches(who Principal, now time.Time) bool {
	reaches := p.Owns(who)
	p.eachHolder(who, func(id string) { reaches = reaches || p.last[id] != nil && p.last[id].Live(now) })
	return reaches
}

// NextExpiry returns when the first live grant ends; zero if none does.
func (p *Policy) NextExpiry(now time.Time) time.Time {
	var next time.Time
	for _, g := range p.rules.Grants {
		if g.Live(now) && outlasts(next, g.Expires) {
			next = g.Expires
		}
	}
	return next
}
