// Package access decides who may do what on a machine. It is pure: no I/O and no clock. The
// server asks before it relays, and the daemon asks again from its own copy of the policy.
package access

import (
	"fmt"
	"time"
)

// Principal is a caller, as fixed by the door it came through.
type Principal struct {
	// ID is the member's id. It is empty for a local caller.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Local marks whoever opened the daemon's own socket. It never travels.
	Local bool `json:"-"`
}

// Grant gives one member some capabilities on one target.
type Grant struct {
	ID string `json:"id"`
	// To is a member's id, and ToName that member's name, for display.
	To     string `json:"to"`
	ToName string `json:"to_name"`
	Caps   Caps   `json:"caps"`
	On     Target `json:"on"`
	// History opens what a pane printed before the grant.
	History bool `json:"history,omitempty"`
	// Expires is zero for a grant that never ends.
	Expires time.Time `json:"expires,omitzero"`
}

// Live reports whether g is still in force. Where both times carry a monotonic reading, either
// clock can end it: the monotonic one stops in a suspend, and the wall clock can be set back.
func (g Grant) Live(now time.Time) bool {
	return g.Expires.IsZero() || now.Before(g.Expires) && now.Round(0).Before(g.Expires.Round(0))
}

// Gives returns what g, while it is live, lets its holder do on target.
func (g Grant) Gives(target Target) Caps {
	if !g.On.covers(target) {
		return 0
	}
	return (g.Caps & g.On.Grantable()).Implied()
}

// Policy is everything that decides access to one machine.
type Policy struct {
	// Custodian is the id of the member who enrolled the machine.
	Custodian string  `json:"custodian"`
	Grants    []Grant `json:"grants"`
}

// Owns reports whether who may do everything on the machine without a grant.
func (p Policy) Owns(who Principal) bool {
	return who.Local || who.ID != "" && who.ID == p.Custodian
}

// Decision is the answer to one question.
type Decision struct {
	Allowed bool
	// Held is everything the caller may do on the target. If it is empty the target is hidden,
	// and must be reported as missing.
	Held Caps
	// Grant is the id of the longest-lived grant that allows it; empty for the custodian.
	Grant string
	// Until is when that grant ends; zero if it does not.
	Until time.Time
	// Reason says why not, and what to do. It is empty when Allowed.
	Reason string
	// Expired marks a refusal that a grant, now run out, would have prevented.
	Expired bool
}

// Decide says whether who may use need on target at the time now.
func Decide(p Policy, who Principal, need Caps, target Target, now time.Time) Decision {
	if p.Owns(who) {
		return Decision{Allowed: true, Held: everything}
	}
	var d Decision
	lapsed := false
	for _, g := range p.Grants {
		if who.ID == "" || g.To != who.ID {
			continue
		}
		gives := g.Gives(target)
		if !g.Live(now) {
			lapsed = lapsed || gives.Has(need)
			continue
		}
		d.Held |= gives
		if gives.Has(need) && (!d.Allowed || outlasts(g.Expires, d.Until)) {
			d.Allowed, d.Grant, d.Until = true, g.ID, g.Expires
		}
	}
	switch {
	case d.Allowed:
	case lapsed:
		d.Expired = true
		d.Reason = fmt.Sprintf("your grant of %s has expired; ask the machine's custodian for a new one", need)
	default:
		d.Reason = fmt.Sprintf("that needs %s, which you do not hold; ask the machine's custodian to grant it", need)
	}
	return d
}

// Reaches reports whether who holds anything at all on the machine. It is the server's question:
// the relay does not read requests, so it cannot ask a narrower one.
func Reaches(p Policy, who Principal, now time.Time) bool {
	if p.Owns(who) {
		return true
	}
	for _, g := range p.Grants {
		if who.ID != "" && g.To == who.ID && g.Live(now) && g.Gives(g.On) != 0 {
			return true
		}
	}
	return false
}

// NextExpiry returns when the first live grant ends; zero if none does.
func (p Policy) NextExpiry(now time.Time) time.Time {
	var next time.Time
	for _, g := range p.Grants {
		if g.Live(now) && outlasts(next, g.Expires) {
			next = g.Expires
		}
	}
	return next
}

// outlasts compares two ends, of which zero means never.
func outlasts(a, b time.Time) bool { return !b.IsZero() && (a.IsZero() || a.After(b)) }
