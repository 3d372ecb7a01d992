package team

import (
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/store"
)

const (
	// maxLifetime bounds a grant or a code that ends at all.
	maxLifetime     = 3650 * 24 * time.Hour
	maxConversation = 256 // bytes
)

// CheckTarget refuses a target that is not in its one spelling, or that names a pane or chat by
// anything but its id.
func CheckTarget(on access.Target) error {
	spelled, err := access.ParseTarget(string(on))
	if err != nil {
		return invalid(err)
	}
	if spelled != on {
		return proto.Errorf(proto.CodeInvalid, "a target has one spelling; write %q as %q", echo(string(on)), echo(string(spelled)))
	}
	if id, one := on.PaneID(); one && !proto.IsID(id) {
		return proto.Errorf(proto.CodeInvalid, "%q is not a pane's id; write %s with the id that `purser ls` shows", echo(id), on.WithPane("ID"))
	}
	if id, one := on.ChatID(); one && !proto.IsID(id) {
		return proto.Errorf(proto.CodeInvalid, "%q is not a chat's id; write runtime:ID with the id that `purser chat ls` shows", echo(id))
	}
	return nil
}

// Question returns the target to ask the access decision about, which for a chat includes a conversation.
func Question(on access.Target, conversation string) access.Target {
	if id, one := on.ChatID(); one {
		return access.Chat(id, conversation)
	}
	return on
}

// terms checks what req asks for, and returns it as a grant that starts now and has no id or holder.
func terms(req proto.GrantRequest, now time.Time) (g access.Grant, err error) {
	if err := CheckTarget(req.On); err != nil {
		return g, err
	}
	if _, chat := req.On.ChatID(); req.Conversation != "" && !chat {
		return g, proto.Errorf(proto.CodeInvalid, "only a grant on one chat has a conversation; leave it out")
	}
	if req.Conversation != proto.Clean(req.Conversation, maxConversation) {
		return g, proto.Errorf(proto.CodeInvalid, "a conversation's id is at most %d bytes of printable text; give the one that the chat is showing", maxConversation)
	}
	g = access.Grant{Caps: req.Caps, On: req.On, Conversation: req.Conversation, History: req.History}
	if err := g.On.Check(g.Caps); err != nil {
		return g, invalid(err)
	}
	g.Expires, err = end(req.Lifetime, now)
	return g, err
}

// amended returns g with the changes in req.
func amended(g access.Grant, req proto.GrantChange, now time.Time) (_ access.Grant, err error) {
	if req.Caps != 0 {
		if err := g.On.Check(req.Caps); err != nil {
			return g, invalid(err)
		}
		g.Caps = req.Caps
	}
	if req.History != nil {
		g.History = *req.History
	}
	if req.Lifetime != (proto.Lifetime{}) {
		g.Expires, err = end(req.Lifetime, now)
	}
	return g, err
}

// end returns when a lifetime that starts now is over; zero for never.
func end(l proto.Lifetime, now time.Time) (time.Time, error) {
	switch {
	case l.Forever && l.TTLSeconds != 0:
		return time.Time{}, proto.Errorf(proto.CodeInvalid, "a grant cannot both end and last for ever; give one lifetime")
	case l.Forever:
		return time.Time{}, nil
	}
	ttl, err := lifetime(l.TTLSeconds, proto.DefaultGrantTTL)
	return now.Add(ttl), err
}

// lifetime reads a request's ttl_s, in which 0 means the default.
func lifetime(seconds float64, byDefault time.Duration) (time.Duration, error) {
	switch {
	case seconds == 0:
		return byDefault, nil
	case seconds < 0:
		return 0, proto.Errorf(proto.CodeInvalid, "a lifetime cannot be negative; give one like --ttl 15m")
	case seconds > maxLifetime.Seconds():
		return 0, proto.Errorf(proto.CodeTooLarge, "a lifetime can be at most %s; give a shorter --ttl", proto.FormatDuration(maxLifetime))
	}
	return time.Duration(seconds * float64(time.Second)).Truncate(store.Precision), nil
}

func invalid(err error) error { return proto.Errorf(proto.CodeInvalid, "%v", err) }

// words joins the phrases that are not empty.
func words(phrases ...string) string {
	var kept []string
	for _, phrase := range phrases {
		if phrase != "" {
			kept = append(kept, phrase)
		}
	}
	return strings.Join(kept, ", ")
}
