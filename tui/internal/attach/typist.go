package attach

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"time"
	"unicode"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
)

// typist is the goroutine that reads the terminal. Its methods run with the session's mu held,
// unless they say otherwise.
type typist struct {
	*session
	scanner screen.Scanner
	// pending is input for the pane, sent once what was read has been gone through.
	pending []byte
	// changed says that something on the screen has.
	changed bool
	// asked is when the terminal was asked for its colours; zero once it has answered.
	asked    time.Time
	reported proto.Colors
	// press is where the left button went down, while a drag may yet make a selection of it.
	press *screen.Mouse
	// pasteLink is the link on which the present paste began.
	pasteLink *client.Attachment
}

// run reads until the session ends or the person detaches. It does not hold mu.
func (t *typist) run(ctx context.Context) {
	interrupt := context.AfterFunc(ctx, func() { _ = t.term.In.SetReadDeadline(time.Unix(1, 0)) })
	defer interrupt()
	defer t.awaitReplies()
	buf := make([]byte, 32<<10)
	for timed := false; ; {
		if wait := t.scanner.Wait(); wait > 0 {
			timed = t.term.In.SetReadDeadline(time.Now().Add(wait)) == nil
		} else if timed {
			timed = t.term.In.SetReadDeadline(time.Time{}) != nil
		}
		if ctx.Err() != nil {
			return
		}
		n, err := t.term.Reader.Read(buf)
		silence := errors.Is(err, os.ErrDeadlineExceeded)
		if err != nil && !silence {
			t.end(proto.Errorf(proto.CodeFailed, "the terminal has gone; the pane runs on"))
		}
		if ctx.Err() != nil {
			return
		}
		if t.scanner.Feed(buf[:n]); !t.digest(ctx, silence) {
			return
		}
	}
}

// awaitReplies keeps answers that are still on their way from landing at the shell's prompt. It
// does not hold mu.
func (t *typist) awaitReplies() {
	buf := make([]byte, 256)
	for !t.asked.IsZero() && time.Since(t.asked) < replyTimeout && t.term.In.SetReadDeadline(t.asked.Add(replyTimeout)) == nil {
		n, err := t.term.Reader.Read(buf)
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return
		}
		t.scanner.Feed(buf[:n])
		for in, ok := t.scanner.Next(false); ok; in, ok = t.scanner.Next(false) {
			if in.Kind == screen.InputReply && bytes.HasSuffix(in.Raw, []byte("c")) {
				return
			}
		}
	}
}

// digest acts on the input read so far, and reports whether to read on. It takes mu.
func (t *typist) digest(ctx context.Context, flush bool) bool {
	t.mu.Lock()
	for !t.leaving {
		in, ok := t.scanner.Next(flush)
		if !ok {
			break
		}
		t.take(ctx, in)
	}
	link, leaving := t.link, t.leaving
	t.mu.Unlock()
	if len(t.pending) > 0 && link != nil { // what is typed with no link is dropped, never kept for later
		_ = link.Type(t.pending)
	}
	t.pending = t.pending[:0]
	if leaving {
		if link == nil || link.Detach() != nil {
			t.end(errDetached)
		}
		time.AfterFunc(partingTimeout, func() { t.end(errDetached) })
	} else if t.changed {
		t.changed = false
		t.paint(0)
	}
	return !leaving
}

// unlocked runs f, which may wait for the network, without mu.
func (t *typist) unlocked(f func()) {
	t.mu.Unlock()
	defer t.mu.Lock()
	f()
}

func (t *typist) take(ctx context.Context, in screen.Input) {
	switch in.Kind {
	case screen.InputReply:
		t.reply(in.Raw)
	case screen.InputFocus:
		t.pending = append(t.pending, in.Raw...)
	case screen.InputMouse:
		t.mouse(ctx, in.Mouse)
	case screen.InputKey:
		t.key(ctx, in)
	case screen.InputPasteStart:
		if t.pasteLink = nil; t.typing() && t.picker == nil { // else its tail could go in without its start
			t.pasteLink = t.link
		} else if t.scroller == nil && t.picker == nil && t.status.Pane.ExitCode == nil {
			t.notify(t.untyped())
			t.changed = true
		}
		fallthrough
	case screen.InputPasteText, screen.InputPasteEnd:
		t.typedAt = time.Now()
		if t.scroller != nil && in.Kind == screen.InputPasteText {
			t.scroller.typeQuery(string(in.Raw))
			t.changed = true
		} else if t.picker != nil && in.Kind == screen.InputPasteText {
			t.picker.typeFilter(string(in.Raw))
			t.changed = true
		} else if t.pasteLink == t.link { // the rest of a paste that lost its link would run as commands
			t.forward(in.Raw)
		}
	default:
		t.forward(in.Raw)
	}
}

func (t *typist) forward(raw []byte) {
	if t.typing() && t.scroller == nil && t.picker == nil && !t.helping {
		t.pending = append(t.pending, raw...)
	}
}

func (t *typist) reply(raw []byte) {
	switch which, rgb, ok := parseColor(raw); {
	case ok && which == 10:
		t.reported.Foreground = rgb
	case ok && which == 11:
		t.reported.Background = rgb
		t.colors = new(t.reported)
		if link := t.link; link != nil {
			t.unlocked(func() { _ = link.SetColors(t.reported) })
		}
	case bytes.HasSuffix(raw, []byte("c")):
		t.asked = time.Time{}
	}
}

func (t *typist) key(ctx context.Context, in screen.Input) {
	k := in.Key
	isPrefix := k.Code == t.Prefix.Code && k.Mod == t.Prefix.Mod
	if k.Release || k.Modifier() {
		if !t.prefixed && !isPrefix {
			t.forward(in.Raw)
		}
		return
	}
	if t.greeting || t.notice != "" {
		t.greeting, t.notice, t.changed = false, "", true
	}
	switch midWord := time.Since(t.typedAt) < typingPause; {
	case t.cutOff != "":
		t.typedAt = time.Now()
	case t.prefixed && isPrefix:
		t.prefixed = false
		t.forward(in.Raw)
	case t.prefixed:
		t.prefixed = false
		action := keys.Lookup(keys.Prefixed, keys.Name(k))
		if t.act(ctx, action); action == "" && k.Code != screen.KeyEscape {
			t.notify(t.Prefix.String() + " " + k.String() + " does nothing; " + t.chord(keys.AttachedHelp) + " lists the keys")
		}
	case isPrefix:
		t.prefixed, t.picker = true, nil
	case t.picker != nil:
		t.pick(ctx, k)
	case t.helping:
		t.helping = false
	case t.scroller != nil:
		t.afterScroll(t.scroller.key(k, t.area()))
	case t.typing():
		t.pending, t.typedAt = append(t.pending, in.Raw...), time.Now()
		return
	default:
		switch action := keys.Lookup(keys.Watching, keys.Name(k)); {
		case t.status.Pane.ExitCode != nil:
			t.act(ctx, action)
		case action == "":
			t.typedAt = time.Now()
			t.notify(t.untyped())
		case midWord && k.Code <= unicode.MaxRune: // the q in a word is not a wish to leave
			t.notify(t.untyped())
		default:
			t.typedAt = time.Time{}
			t.act(ctx, action)
		}
	}
	t.changed = true
}

func (t *typist) act(ctx context.Context, action keys.Action) {
	pan := func(x, y int) { t.panned, t.panX, t.panY = true, t.panX+x, t.panY+y }
	switch action {
	case keys.Detach, keys.Wall, keys.Zoom:
		t.leaving, t.leftBy = true, action
	case keys.AttachedHelp:
		t.helping = true
	case keys.ScrollMode:
		t.startScrolling(ctx)
	case keys.NextPane, keys.PreviousPane, keys.NextWaiting:
		t.switchPane(ctx, action)
	case keys.MoveKeyboard:
		t.moveKeyboard(ctx)
	case keys.SharePane:
		t.scroller = nil
		t.startSharing(ctx)
	case keys.SuspendPane:
		t.toggleSuspension(ctx)
	case keys.ApproveShown, keys.DenyShown:
		t.answer(ctx, action == keys.ApproveShown)
	case keys.AnotherHour:
		t.extend(ctx)
	case keys.PanUp:
		pan(0, -2)
	case keys.PanDown:
		pan(0, 2)
	case keys.PanLeft:
		pan(-8, 0)
	case keys.PanRight:
		pan(8, 0)
	}
}

func (t *typist) mouse(ctx context.Context, m screen.Mouse) {
	modes := t.screen.Modes
	wheel := m.Button() == screen.WheelUp || m.Button() == screen.WheelDown
	switch {
	case t.picker != nil:
	case t.scroller != nil:
		t.afterScroll(t.scroller.mouse(m, t.area()))
	case t.typing() && (modes.Mouse != 0 || wheel && modes.Has(screen.AltScreen|screen.AltScroll)):
		m.X, m.Y = m.X+t.panX, m.Y+t.panY
		t.pending = screen.Modes{Mouse: 1003, MouseFormat: 1006}.AppendMouse(t.pending, m)
		return
	case m.Button() == screen.WheelUp:
		if t.startScrolling(ctx); t.scroller != nil {
			t.scroller.passing = true
			t.afterScroll(t.scroller.mouse(m, t.area()))
		}
	case m.Button() == screen.MouseLeft && m.Motion() && t.press != nil:
		if t.startScrolling(ctx); t.scroller != nil {
			t.scroller.passing = true
			t.scroller.mouse(*t.press, t.area())
			t.scroller.mouse(m, t.area())
		}
		t.press = nil
	case m.Button() == screen.MouseLeft && !m.Motion() && !m.Release:
		t.press = &m
	}
	t.changed = true
}

func (t *typist) startScrolling(ctx context.Context) {
	if t.scroller != nil || len(t.screen.Lines) == 0 {
		return
	}
	ref := client.Ref(t.status.Pane)
	t.scroller = newScroller(t.screen.Clone(), t.panX, t.panY, func(before uint64, count int) (page proto.History, err error) {
		t.unlocked(func() {
			ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
			defer cancel()
			page, err = t.Client.History(ctx, ref, proto.HistoryArgs{Before: before, Count: count})
		})
		return page, err
	})
	t.scroller.older()
}

func (t *typist) afterScroll(o outcome) {
	if o.copied != "" {
		t.copy(o.copied)
	}
	if o.notice != "" {
		t.notify(o.notice)
	}
	if o.leave {
		t.scroller = nil
	}
}

func (t *typist) switchPane(ctx context.Context, action keys.Action) {
	var panes []proto.Pane
	t.call(ctx, func(ctx context.Context) (_ string, err error) {
		if panes, err = t.Client.FleetPanes(ctx); err != nil { // this machine's need no server
			panes, _ = t.Client.Panes(context.WithoutCancel(ctx), "")
		}
		return "", nil
	})
	switch target, ok := neighbour(panes, t.status.Pane, action); {
	case !ok && action == keys.NextWaiting:
		t.notify("No other pane needs you.")
	case !ok:
		t.notify("There is no other pane.")
	case t.hopTo(ctx, target):
		t.notify(paneName(target))
	}
}

// hopTo attaches to a pane before leaving the present one, so a refusal loses nothing.
func (t *typist) hopTo(ctx context.Context, pane proto.Pane) bool {
	link := t.link
	var next *client.Attachment
	if link == nil || !t.call(ctx, func(context.Context) (_ string, err error) {
		next, err = t.dial(ctx, client.Ref(pane)) // which lasts as long as its context
		return "", err
	}) {
		return false
	} else if t.link != link {
		next.Close()
		return false
	}
	t.hop, t.link = next, next
	t.setStatus(next.Status)
	t.unlocked(func() {
		_ = link.Detach()
		time.AfterFunc(partingTimeout, func() { link.Close() })
	})
	return true
}

// neighbour picks the pane that an action leads to, among those that the person may watch.
func neighbour(panes []proto.Pane, current proto.Pane, action keys.Action) (proto.Pane, bool) {
	at := slices.IndexFunc(panes, func(p proto.Pane) bool { return p.ID == current.ID })
	others := slices.DeleteFunc(slices.Concat(panes[at+1:], panes[:max(at, 0)]), func(p proto.Pane) bool {
		return !p.Caps.Has(access.Observe) || p.Among(client.Inside()) || action == keys.NextWaiting && !p.Attention
	})
	switch {
	case len(others) == 0:
		return proto.Pane{}, false
	case action == keys.PreviousPane:
		return others[len(others)-1], true
	case action == keys.NextWaiting && !current.Attention:
		return slices.MinFunc(others, func(a, b proto.Pane) int { return a.Since.Compare(b.Since) }), true
	}
	return others[0], true
}
