// Package access decides who may do what on a machine. It is pure: no I/O and no clock. The
// server asks before it relays, and the daemon asks again from its own copy of the policy.
package access

import (
	"fmt"
	"strings"
	"time"
)

// Principal is a caller, as fixed by the door it came through.
type Principal struct {
	// ID is the member's id. It is empty for a local caller.
	ID   string `json:"id"`
	Name string `json:"name"`
	// Device is the id of the credential that the member called with.
	Device string `json:"device,omitempty"`
	// Guest marks someone outside the team. ID is then their grant's holder, and Device one of their browsers.
	Guest bool `json:"guest,omitempty"`
	// Watching keeps a guest to Observe, whatever their grant gives: their own token says no more.
	Watching bool `json:"watching,omitempty"`
	// Delegate marks a workplace's subject who sends a turn to a session. ID is then the custodian's who bound it,
	// Name and Device the subject's, and nothing else may be asked.
	Delegate bool `json:"delegate,omitempty"`
	// Local marks whoever opened the daemon's own socket. It never travels.
	Local bool `json:"-"`
	// Agent marks a briefed agent at its own socket. ID is then the agent's, and no policy gives it anything.
	// It never travels.
	Agent bool `json:"-"`
}

// Grant gives a member or a group some capabilities on one target.
type Grant struct {
	ID string `json:"id"`
	// To is the holder's id, and ToName its "user:NAME", "group:NAME", "link:NAME" or "guest:NAME@APP", for display.
	To     string `json:"to"`
	ToName string `json:"to_name"`
	Caps   Caps   `json:"caps"`
	On     Target `json:"on"`
	// Conversation is the one that the chat in On showed when the grant was made. It reaches no other.
	Conversation string `json:"conversation,omitempty"`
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

// reach is On, as a question about the very same thing would spell it.
func (g Grant) reach() Target {
	if kind, id := g.On.Split(); kind == KindRuntime && id != "*" {
		return Chat(id, g.Conversation)
	}
	return g.On
}

// Gives returns what g, while it is live, lets its holder do on target.
func (g Grant) Gives(target Target) Caps {
	reach := g.reach()
	for _, on := range target.covering(make([]Target, 0, 8)) {
		if on == reach {
			return g.carries() & passed(on, target)
		}
	}
	return 0
}

func (g Grant) carries() Caps { return (g.Caps & g.On.Grantable()).Implied() }

// passed returns what a grant on a target that covers another can pass on to it.
func passed(on, target Target) Caps {
	if on == Machine && target.Product() {
		return View
	}
	return everything
}

// Decision is the answer to one question.
type Decision struct {
	Allowed bool
	// Held is everything the caller may do on the target. If it is empty the target is hidden,
	// and must be reported as missing.
	Held Caps
	// Grant is the id of the longest-lived grant that allows it, or with Expired that did; empty for the custodian.
	Grant string
	// Until is when that grant ends; zero if it does not.
	Until time.Time
	// Missing is the part of what was needed that is not held.
	Missing Caps
	// Expired marks a refusal that a grant, now run out, would have prevented. Capped marks one that
	// the machine's ceiling makes, which no grant can lift.
	Expired, Capped bool
}

// Reason says why a request was refused and what to do, naming the machine and the target as the
// person knows them. It is empty if the request was allowed.
func (d Decision) Reason(machine string, target Target) string {
	missing := d.Missing.Strongest()
	switch {
	case d.Allowed:
		return ""
	case d.Capped:
		return fmt.Sprintf("that needs %s, which %s allows nobody from afar; its remote.ceiling can be changed only in its own config.toml", missing, machine)
	case d.Expired:
		return fmt.Sprintf("your grant of %s has expired; ask for a new one with `%s`", missing, Ask(machine, target, missing))
	}
	return fmt.Sprintf("that needs %s, which you do not hold; ask for it with `%s`", missing, Ask(machine, target, missing))
}

// Ask returns the command that asks for capabilities on a target.
func Ask(machine string, target Target, caps Caps) string {
	if caps&Operate != 0 {
		target, caps = Machine, Operate
	}
	if kind, name := target.Split(); kind == KindPane && name != "*" {
		return fmt.Sprintf("purser request %s/%s --caps %s", machine, name, caps)
	} else if kind == KindRuntime {
		on, _, _ := strings.Cut(string(target), "#")
		target = Target(on)
	}
	return fmt.Sprintf("purser request %s --on '%s' --caps %s", machine, strings.ReplaceAll(string(target), "'", `'\''`), caps)
}

// Decide says whether who may use need on target at the time now. Its cost does not grow with the
// number of grants.
func Decide(p *Policy, who Principal, need Caps, target Target, now time.Time) Decision {
	if who.Local {
		return Decision{Allowed: need != 0, Held: everything}
	}
	var held, lapsed Caps
	var longest [len(capNames)]*Grant
	var lastLapsed *Grant
	if p.Owns(who) {
		held = everything
	} else {
		p.each(who, target, func(b *bucket, passes Caps) {
			for i, g := range b.longest {
				switch one := Caps(1) << i; {
				case g == nil || passes&one == 0 || longest[i] != nil && !outlasts(g.Expires, longest[i].Expires):
				case g.Live(now):
					held, longest[i] = held|one, g
				default:
					if lapsed |= one; need&one != 0 && (lastLapsed == nil || g.Expires.After(lastLapsed.Expires)) {
						lastLapsed = g
					}
				}
			}
		})
	}
	ceiling := p.CeilingOn(target)
	d := Decision{Held: held & ceiling}
	if d.Missing = need &^ d.Held; d.Missing != 0 || need == 0 {
		d.Capped = need&^ceiling != 0
		if d.Expired = !d.Capped && (held | lapsed).Has(need); d.Expired {
			d.Grant = lastLapsed.ID
		}
		return d
	}
	d.Allowed = true
	for i, g := range longest { // of several capabilities, the first to end decides
		if need&(1<<i) != 0 && g != nil && (d.Grant == "" || outlasts(d.Until, g.Expires)) {
			d.Grant, d.Until = g.ID, g.Expires
		}
	}
	return d
}

// outlasts compares two ends, of which zero means never.
func outlasts(a, b time.Time) bool { return !b.IsZero() && (a.IsZero() || a.After(b)) }
