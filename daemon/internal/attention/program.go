package attention

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
)

// What follows is what a pane's program says outright.

// Exited says that the pane's program has ended.
func (t *Tracker) Exited(code int, now time.Time) {
	state, message := proto.Failed, fmt.Sprintf("exited with code %d", code)
	switch code {
	case 0:
		state = proto.Done
	case proto.ExitLost:
		message = "ended by a reboot or the keeper's death"
	}
	*t = Tracker{Status: t.Status, Item: t.Item, Exit: say(state, proto.SourceExit, message, "the program "+message, now)}
	t.decide(now)
}

// Notify takes the word of `purser notify`, or of an agent's hook.
func (t *Tracker) Notify(args proto.NotifyArgs, now time.Time) {
	state := cmp.Or(args.State, proto.NeedsYou)
	switch hook := args.Hook; {
	case hook == nil && state == proto.Unknown:
		t.Notified = Status{}
	case hook == nil:
		t.Notified = say(state, proto.SourceNotify, args.Text, "it was said with `purser notify`", now)
	case hook.Ends:
		if t.Agent = (proto.Hook{}); !t.Hooked.finished() {
			t.Hooked = Status{}
		}
	case hook.Repeat && (t.Hooked.State == state || state == proto.Done && t.Hooked.State != "" && t.Hooked.State != proto.Working):
	case t.Hooked.State == proto.NeedsYou && state == proto.Working && hook.Call != "" && t.Agent.Call != "" && hook.Call != t.Agent.Call:
	default:
		if t.Agent, t.Notice, t.Turn, t.Hooked = *hook, (Status{}), (Status{}), (Status{}); state != proto.Unknown {
			t.Hooked = say(state, proto.SourceHook, args.Text, hook.Agent+" sent "+hook.Event, now)
		}
	}
	t.decide(now)
}

// Ring takes a bell or a notification. A program that reports its own state is not second-guessed:
// its notification says that the state changed, not that it needs a person.
func (t *Tracker) Ring(source, message string, now time.Time) {
	if len(t.Records) == 0 && t.Agent.Agent == "" && (!t.Notice.Wanted || message != "") {
		t.Notice = say(proto.NeedsYou, source, message, "nobody has typed since", now)
		t.decide(now)
	}
}

// RingKitty takes a chunk of an OSC 99 notification: "KEY=VALUE:…;PAYLOAD".
func (t *Tracker) RingKitty(text string, now time.Time) {
	metadata, payload, _ := strings.Cut(text, ";")
	part, more := "title", false
	for pair := range strings.SplitSeq(metadata, ":") {
		switch key, value, _ := strings.Cut(pair, "="); key {
		case "p":
			part = value
		case "d":
			more = value == "0"
		case "e":
			if decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(payload, "=")); value == "1" && err == nil {
				payload = string(decoded)
			}
		}
	}
	if part == "body" && t.Partial != "" && !strings.Contains(t.Partial, ": ") {
		t.Partial += ": "
	}
	if part == "title" || part == "body" { // the rest are queries, icons and the like
		t.Partial += payload
		t.Partial = t.Partial[:min(len(t.Partial), proto.MaxAlert)]
	}
	if !more && t.Partial != "" {
		t.Ring("osc99", t.Partial, now)
		t.Partial = ""
	}
}

// Progressed takes OSC 9;4, as "STATE;PERCENT".
func (t *Tracker) Progressed(text string, now time.Time) {
	const source = "progress"
	state, rest, _ := strings.Cut(text, ";")
	percent := ""
	if n, err := strconv.Atoi(rest); err == nil && state != "3" {
		percent = fmt.Sprint(min(max(n, 0), 100), "%")
	}
	switch state {
	case "1", "3":
		t.Progress = say(proto.Working, source, percent, "the program shows progress (OSC 9;4)", now)
	case "2":
		if t.Progress.State != proto.Failed {
			t.Progress = say(proto.Failed, source, "its progress shows an error", "the program shows an error (OSC 9;4)", now)
		}
	default: // off, or paused, which may be for any reason
		t.Progress = Status{}
	}
	t.decide(now)
}

// Reset says that the terminal was fully reset.
func (t *Tracker) Reset(now time.Time) {
	t.Records, t.Progress = nil, Status{}
	t.decide(now)
}
