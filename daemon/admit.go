package daemon

import (
	"cmp"
	"errors"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/near"
)

var errLapsed = proto.Errorf(proto.CodeUnreachable, "the machine has lost touch with the server, and admits nobody until it is back; try again")

// admit decides whether the caller may use the operation, now.
func (c *call) admit() (access.Decision, error) {
	if c.who.Agent {
		return c.admitAgent()
	}
	gate, floor, target := c.d.gate, proto.MinLevel, c.target
	if !c.who.Local {
		floor = max(floor, c.d.config.Load().MinProtocol)
	}
	if c.chat != nil && c.restsOn.Load() != nil { // it may have left the conversation that the call was admitted to
		target = c.chat.Target()
	}
	verdict := gate.Decide(c.who, c.op.need, target)
	switch level := cmp.Or(c.request.Protocol, 1); {
	case level < floor:
		return verdict, proto.Errorf(proto.CodeProtocol, "this client speaks protocol %d, and the machine (%s) takes %d or later; upgrade the client, or lower remote.min_protocol there",
			level, c.d.settings.Version, floor)
	case !c.who.Local && !gate.Current():
		return verdict, errLapsed
	case c.who.Delegate && c.op.name != proto.OpSessionTurn:
		return verdict, proto.Errorf(proto.CodeDenied, "a workplace can only send a turn to the session that is bound to it")
	case c.who.Guest && !forGuests(c.op.name):
		return verdict, proto.Errorf(proto.CodeDenied, "%s is only for the team's members; open what was shared with you in the viewer", c.op.name)
	}
	switch c.op.scope {
	case onThisSocket:
		if !c.who.Local {
			return verdict, proto.Errorf(proto.CodeDenied, "%s works only on the machine itself; run it there", c.op.name)
		}
	case onOwnMachine:
		if !gate.Owns(c.who) {
			return verdict, proto.Errorf(proto.CodeDenied, "a machine's sessions are private to its custodian; ask %s to share one, with `purser sessions share`", c.d.team.identity().custodian)
		}
	case onVisiblePanes:
		if gate.Reaches(c.who) {
			return verdict, nil
		}
	case onChat, onTranscript:
		if err := c.admitToChat(verdict, target); err != nil {
			return verdict, err
		}
	case onTarget:
		if verdict.Held == 0 && !gate.Owns(c.who) || c.aim.missing {
			return verdict, c.aim.absent
		}
	case onPane, onLog, onOwnPane:
		if c.pane == nil || verdict.Held == 0 && !gate.Owns(c.who) {
			return verdict, c.noSuchPane(c.request.Pane)
		} else if c.op.scope == onOwnPane && !gate.Owns(c.who) {
			return verdict, proto.Errorf(proto.CodeDenied, "only the machine's custodian can do that; ask %s", c.d.team.identity().custodian)
		}
	}
	if !verdict.Allowed && c.who.Guest {
		return verdict, proto.Errorf(proto.CodeDenied, "that needs %s, which you do not hold; ask whoever shared this", verdict.Missing.Strongest())
	} else if !verdict.Allowed {
		shown := cmp.Or(c.aim.shown, c.target)
		if c.pane != nil {
			shown = shown.WithPane(c.pane.Info().Name)
		} else if c.chat != nil {
			shown = shown.WithPane(c.chat.Info().Name)
		}
		return verdict, proto.Errorf(proto.CodeDenied, "%s", verdict.Reason(c.d.team.identity().name, shown))
	}
	return verdict, nil
}

// noSuchPane is the answer for a missing pane and a hidden one alike.
func (c *call) noSuchPane(ref string) error {
	ref = proto.Clean(ref, 4*proto.MaxName)
	hint := "`purser ls --fleet` lists those that you can see"
	if c.who.Local {
		hint = "`purser ls` lists them"
	} else if c.who.Agent {
		hint = "an agent reaches only the panes that it made, which `purser ls` lists"
	}
	if c.who.Guest {
		return proto.Errorf(proto.CodeNotFound, "the pane has been closed, or is not the one that was shared with you; ask whoever shared it")
	}
	var names []string
	for _, p := range c.d.visiblePanes(c.who) {
		names = append(names, p.Name)
	}
	if len(near.Matches(ref, names)) > 0 {
		hint = near.Suggest(ref, names, "")
	}
	return proto.Errorf(proto.CodeNotFound, "there is no pane %q on %s; %s", ref, c.d.team.identity().name, hint)
}

// stillAdmitted is admit for a call that was admitted once, and says what has ended.
func (c *call) stillAdmitted() error {
	if c.who.Local {
		return nil
	}
	switch verdict, err := c.admit(); {
	case err == nil:
		if *c.restsOn.Load() != verdict.Grant {
			c.restsOn.Store(new(verdict.Grant))
		}
		return nil
	case errors.Is(err, errLapsed) || proto.CodeOf(err) == proto.CodeProtocol || proto.CodeOf(err) == proto.CodeNotShared:
		return err
	case verdict.Expired && verdict.Grant == *c.restsOn.Load(): // and not some other that ran out before
		return proto.Errorf(proto.CodeAccessExpired, "your access has expired")
	}
	return proto.Errorf(proto.CodeAccessRevoked, "your access was revoked")
}
