package attach

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/keys"
)

const (
	// callTimeout bounds what a key asks of the daemon or the server, during which no other key is read.
	callTimeout = 10 * time.Second
	// readingTime is how long a request must have been on the screen, in place of another, to be approved.
	readingTime = time.Second
	offerTime   = 10 * time.Second
)

// pairing is what a session remembers about the others in its pane. It is guarded by the session's mu.
type pairing struct {
	// statusAt is when the status came, and warned how far the warnings of the next end have got.
	statusAt time.Time
	warned   int
	// awaited is the viewer's own pending request, and heldUntil when they stood to lose what it asks for.
	awaited   proto.AccessRequest
	heldUntil time.Time
	// wantsKeyboard asks for it as soon as the viewer can type.
	wantsKeyboard bool
	// offered is the request that the custodian is being shown, and offeredAt when it took another's place.
	offered   string
	offeredAt time.Time
	// offerEnds is when it shrinks to a few words, until the prefix is pressed.
	offerEnds time.Time
	// rejoinedAt is when the viewer last reconnected, as the others will have.
	rejoinedAt time.Time
}

func (s *session) ownRequest() (proto.AccessRequest, bool) {
	if s.status.Custodian || len(s.status.Requests) == 0 {
		return proto.AccessRequest{}, false
	}
	return s.status.Requests[0], true
}

// offer returns the request that the viewer can answer.
func (s *session) offer() (proto.AccessRequest, bool) {
	if !s.status.Custodian || len(s.status.Requests) == 0 {
		return proto.AccessRequest{}, false
	}
	return s.status.Requests[0], true
}

// until returns when the viewer loses caps: zero if they do not hold them, and far off if never.
func (s *session) until(caps access.Caps) time.Time {
	left := s.status.Left
	if caps.Has(access.Control) {
		left = s.status.ControlLeft
	}
	if !s.status.Pane.Caps.Has(caps) {
		return time.Time{}
	} else if left == 0 {
		return time.Unix(1<<40, 0)
	}
	return s.statusAt.Add(left)
}

// setStatus takes a new status, and tells the person what has changed for them.
func (s *session) setStatus(status proto.Attachment) {
	was := s.status
	if s.status, s.statusAt = status, time.Now(); was.Pane.ID != status.Pane.ID {
		s.pairing, s.picker, was = pairing{statusAt: s.statusAt}, nil, status
	}
	if news := s.news(was); news != "" {
		s.notify(news)
	} else if len(status.Waiting) > len(was.Waiting) && status.Keyboard {
		s.notice = "" // it would hide the question
	}
	if r, _ := s.ownRequest(); r.ID != s.awaited.ID {
		approved := s.until(s.awaited.Caps).After(s.heldUntil.Add(2 * time.Second))
		if r.ID == "" && approved {
			s.notify("Your request was approved.")
		} else if r.ID == "" {
			s.notify("Your request was not approved.")
			s.wantsKeyboard = false
		}
		s.awaited, s.heldUntil = r, s.until(r.Caps)
	}
	if r, _ := s.offer(); r.ID != s.offered {
		if s.offered != "" {
			s.offeredAt = time.Now()
		} else {
			s.extra, s.notice = append(s.extra, '\a'), ""
		}
		if s.offered, s.offerEnds = r.ID, time.Now().Add(offerTime); s.offerTimer != nil {
			s.offerTimer.Stop()
		}
		s.offerTimer = time.AfterFunc(offerTime, func() { s.paint(0) })
	}
}

func (s *session) news(was proto.Attachment) string {
	now, p := s.status, s.status.Pane
	for _, old := range was.Pane.Shared {
		if now.Custodian && !slices.ContainsFunc(p.Shared, func(share proto.Share) bool { return share.Name == old.Name }) {
			return old.Name + "'s access has ended."
		}
	}
	switch {
	case p.Suspended && !was.Pane.Suspended && was.Control && !now.Control:
		return "The pane is suspended, and takes no remote input. You are watching."
	case was.Control && !now.Control && !p.Suspended:
		return "You can no longer type here, and are watching."
	case now.Keyboard && !was.Keyboard && was.Pane.Keyboard != now.Name:
		return "You have the keyboard."
	case was.Keyboard && p.Keyboard != "" && p.Keyboard != now.Name:
		return p.Keyboard + " has the keyboard now."
	}
	for _, name := range p.Viewers {
		if name != now.Name && !slices.Contains(was.Pane.Viewers, name) && time.Since(s.rejoinedAt) > offerTime {
			return name + " joined."
		}
	}
	return ""
}

// untyped explains why a key did not reach the program.
func (s *session) untyped() string {
	p := s.status.Pane
	switch _, asked := s.ownRequest(); {
	case s.status.Control && slices.Contains(s.status.Waiting, s.status.Name):
		return fmt.Sprintf("That was not typed: you are waiting for %s to hand the keyboard over.", p.Keyboard)
	case s.status.Control && s.status.Custodian:
		return fmt.Sprintf("That was not typed: %s has the keyboard.  %s takes it.", p.Keyboard, s.chord(keys.MoveKeyboard))
	case s.status.Control:
		return fmt.Sprintf("That was not typed: %s has the keyboard.  %s asks for it.", p.Keyboard, s.chord(keys.MoveKeyboard))
	case p.Caps.Has(access.Control) && !s.Watch:
		return "That was not typed: the pane is suspended, until its custodian resumes it."
	case p.Caps.Has(access.Control):
		return fmt.Sprintf("You are only watching, so that was not typed.  %s lets you type.", s.chord(keys.MoveKeyboard))
	case asked:
		return fmt.Sprintf("You are only watching, until your request is approved.  %s withdraws it.", s.chord(keys.DenyShown))
	}
	return fmt.Sprintf("You are only watching, so that was not typed.  %s asks for control.", s.chord(keys.MoveKeyboard))
}

// call does something over the network, after the keys typed so far, and shows how it went.
func (t *typist) call(ctx context.Context, do func(context.Context) (outcome string, err error)) bool {
	link := t.link
	var outcome string
	var err error
	t.unlocked(func() {
		if link != nil {
			_ = link.Type(t.pending)
		}
		t.pending = t.pending[:0]
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		outcome, err = do(ctx)
	})
	if err != nil {
		outcome = proto.Clean(err.Error(), proto.MaxAlert)
	}
	if outcome != "" {
		t.notify(outcome)
	}
	return err == nil
}

// moveKeyboard does what the viewer's standing calls for: ask for control, ask for the keyboard, stop
// asking, or hand it over.
func (t *typist) moveKeyboard(ctx context.Context) {
	status, link, p := t.status, t.link, t.status.Pane
	move := func(m proto.KeyboardMove) {
		t.call(ctx, func(context.Context) (string, error) { return "", link.Keyboard(m) })
	}
	switch _, asked := t.ownRequest(); {
	case link == nil || p.ExitCode != nil:
	case t.Watch:
		if t.Watch = false; !t.hopTo(ctx, p) {
			t.Watch = true
		} else if !t.status.Keyboard {
			t.moveKeyboard(ctx)
		}
	case !p.Caps.Has(access.Control) && status.Custodian:
		t.notify(access.Decision{Missing: access.Control, Capped: true}.Reason(p.Machine, access.Pane(p.Name)))
	case !p.Caps.Has(access.Control) && asked:
		t.wantsKeyboard = true
		t.notify(t.untyped())
	case !p.Caps.Has(access.Control):
		t.wantsKeyboard = true
		t.request(ctx, access.Control)
	case !status.Control:
		t.notify("The pane is suspended, until its custodian resumes it.")
	case status.Keyboard && len(status.Waiting) == 0:
		t.notify("You have the keyboard, and nobody has asked for it.")
	case status.Keyboard:
		move(proto.KeyboardGive)
	case slices.Contains(status.Waiting, status.Name):
		move(proto.KeyboardWithdraw)
	default:
		move(proto.KeyboardAsk)
	}
}

func (t *typist) request(ctx context.Context, caps access.Caps) {
	p := t.status.Pane
	t.call(ctx, func(ctx context.Context) (string, error) {
		r, err := t.Client.Request(ctx, proto.GrantRequest{Machine: p.MachineID, On: access.Pane(p.ID), Caps: caps.Strongest()})
		return fmt.Sprintf("Asked the custodian of %s for %s, for %s from when they approve.", p.Machine, r.Caps, r.Text()), err
	})
}

// answer approves or denies the request that is shown, or withdraws the viewer's own.
func (t *typist) answer(ctx context.Context, approve bool) {
	r, offered := t.offer()
	own, asked := t.ownRequest()
	switch {
	case asked && !approve:
		t.awaited, t.wantsKeyboard = proto.AccessRequest{}, false
		t.call(ctx, func(ctx context.Context) (string, error) {
			_, err := t.Client.Deny(ctx, own.ID)
			return "Your request is withdrawn.", err
		})
	case !offered:
		t.notify("No request for this pane is waiting for you.")
	case approve && time.Since(t.offeredAt) < readingTime:
		t.notify("That request has only just come up, so it was not approved; read it first.")
	case approve:
		t.call(ctx, func(ctx context.Context) (string, error) {
			g, err := t.Client.Approve(ctx, r.ID, proto.GrantChange{})
			return granted(g), err
		})
	default:
		t.call(ctx, func(ctx context.Context) (string, error) {
			_, err := t.Client.Deny(ctx, r.ID)
			return "Denied " + r.From + "'s request.", err
		})
	}
}

func granted(g proto.Grant) string {
	what, end := "watch", "with no end"
	if g.Caps.Has(access.Control) {
		what = "type"
	}
	if g.ExpiresAt != nil {
		end = "for " + proto.FormatDuration(time.Until(*g.ExpiresAt))
	}
	return fmt.Sprintf("%s can %s here %s.", proto.Holder(g.To), what, end)
}

func (t *typist) toggleSuspension(ctx context.Context) {
	p, again := t.status.Pane, t.chord(keys.SuspendPane)
	t.call(ctx, func(ctx context.Context) (string, error) {
		if p.Suspended {
			_, err := t.Client.Resume(ctx, client.Ref(p), proto.ResumeArgs{})
			return "Remote input is accepted again.", err
		}
		_, err := t.Client.Suspend(ctx, client.Ref(p))
		return fmt.Sprintf("Remote input is refused, and watching goes on.  The custodian's %s resumes.", again), err
	})
}
