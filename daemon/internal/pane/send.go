package pane

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/attention"
	"github.com/purserhq/purser/daemon/internal/foreground"
	"github.com/purserhq/purser/daemon/internal/keeper"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/screen"
)

const (
	// enterDelay keeps an agent from taking Enter as part of the text before it, and escapeDelay any program
	// from taking Escape and the next key as one. Each counts from when it has read that, or from readPatience.
	enterDelay   = 200 * time.Millisecond
	escapeDelay  = 120 * time.Millisecond
	readPatience = 2 * time.Second
	pauseStep    = 5 * time.Millisecond
	// firstPrompt is how long after its start a shell is waited for, so that it is not typed at before it listens.
	firstPrompt = 3 * time.Second
)

// Input is what a send types, and how; see [proto.SendArgs].
type Input struct {
	Text          []byte
	Keys          []screen.Key
	Paste         *bool
	Strict, Force bool
}

// part is a run of a send that goes in at once, after a pause.
type part struct {
	data  []byte
	kinds attention.Typing
	pause time.Duration
}

// Send types text and then keys, whole, and waits until the terminal has taken them or ctx ends.
func (p *Pane) Send(ctx context.Context, from *Caller, in Input) (proto.Sent, error) {
	p.awaitFirstPrompt(ctx)
	var warning string
	if job := p.foreground().Job; !foreground.IsShell(job) {
		warning = fmt.Sprintf("%s is in the foreground, not a shell's prompt", describeJob(job))
	}
	pasted := false
	sent, err := p.send(ctx, from, func() ([]part, error) {
		if s := p.rec.Shell; warning == "" && s.Phase == running && !s.Ahead {
			warning = "the shell is running a command, and is not at its prompt"
		}
		if in.Strict && warning != "" {
			return nil, proto.Errorf(proto.CodeBusy, "%s, so nothing was typed; leave out --strict to type into it", warning)
		} else if by, drafted := p.draftedBy(); drafted && !in.Force {
			return nil, p.errDraft(by, "--force types all the same")
		}
		pasted = p.pastes(in)
		return p.encode(in), nil
	})
	if err == nil {
		sent.Warning, sent.Pasted = warning, pasted
	}
	return sent, err
}

// foreground asks the kernel. The caller does not hold mu.
func (p *Pane) foreground() foreground.View {
	p.mu.Lock()
	tty := p.tty
	p.mu.Unlock()
	glanced, _ := tty.Glance() // a closed terminal has no job
	return foreground.Look(glanced)
}

func describeJob(job [][]string) string {
	return cmp.Or(proto.Clean(foreground.Name(job), proto.MaxName), "an unknown program")
}

func (p *Pane) awaitFirstPrompt(ctx context.Context) {
	p.mu.Lock()
	deadline := p.launchedAt.Add(firstPrompt)
	p.mu.Unlock()
	if time.Now().Before(deadline) {
		ctx, cancel := context.WithDeadline(ctx, deadline)
		defer cancel()
		if p.await(ctx, func() bool { return p.rec.Shell.Kind == "" || p.rec.Shell.Phase != starting }) {
			p.awaitEditor(ctx)
		}
	}
}

func (p *Pane) pastes(in Input) bool {
	if len(in.Text) == 0 || !p.term.Modes().Has(screen.BracketedPaste) {
		return false
	} else if in.Paste != nil {
		return *in.Paste
	}
	return bytes.ContainsAny(bytes.TrimRight(in.Text, "\r\n"), "\r\n")
}

// encode plans the typing of some input, as the program's modes now ask.
func (p *Pane) encode(in Input) []part {
	parts := []part{{data: slices.Clip(in.Text), kinds: attention.TypingOfText(in.Text)}}
	if p.pastes(in) {
		parts[0] = part{data: bracket(in.Text), kinds: attention.Wrote | attention.Unfinished}
	}
	// The kernel's own line editor goes by the bytes alone, as a shell's does for Enter.
	timed := len(in.Keys) > 0 && !p.tty.Canonical()
	for i, k := range in.Keys {
		switch {
		case timed && i == 0 && len(in.Text) > 0 && k.Code == screen.KeyEnter && !p.rec.Shell.prompting():
			parts = append(parts, part{pause: enterDelay})
		case timed && i > 0 && in.Keys[i-1].Code == screen.KeyEscape:
			parts = append(parts, part{pause: escapeDelay})
		}
		last := &parts[len(parts)-1]
		last.data, last.kinds = p.appendKey(last.data, k), last.kinds.Then(attention.TypingOf(k))
	}
	return parts
}

func (p *Pane) appendKey(b []byte, k screen.Key) []byte {
	if own := p.tmuxKey(k); own != "" {
		return append(b, own...)
	}
	return p.term.Modes().AppendKey(b, k)
}

// bracket makes text a paste. It cannot end itself: an end marker in it loses its ESC.
func bracket(text []byte) []byte {
	pieces := bytes.Split(text, []byte(pasteEnd[1:]))
	for i := range pieces[:len(pieces)-1] {
		pieces[i] = bytes.TrimRight(pieces[i], "\x1b")
	}
	return slices.Concat([]byte(pasteStart), bytes.Join(pieces, []byte(pasteEnd[1:])), []byte(pasteEnd))
}

// send types what plan returns, which is decided on, or refused, under the same hold of mu as the typing.
func (p *Pane) send(ctx context.Context, from *Caller, plan func() ([]part, error)) (proto.Sent, error) {
	c, began := &chunk{from: from, done: make(chan struct{})}, time.Now()
	offset, err := p.startSend(c, plan)
	if err != nil {
		return proto.Sent{}, err
	}
	select {
	case <-c.done:
	case <-ctx.Done():
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	c.abandoned = true
	if tty := p.tty; tty != nil && p.origin != nil && c.sent == len(c.data) {
		p.mu.Unlock()
		err := tty.Flush(ctx, began)
		if p.mu.Lock(); proto.CodeOf(err) == proto.CodeRefused {
			return proto.Sent{}, err
		} else if err != nil {
			return proto.Sent{}, proto.Errorf(proto.CodeFailed, "of %d bytes, not all may have gone in: %v", c.sent, err)
		}
	}
	code, cause := proto.CodeTimeout, "the program is not reading its input"
	switch {
	case c.sent == len(c.data):
		return proto.Sent{Bytes: c.sent, Offset: offset}, nil
	case !from.Rights().Caps.Has(access.Control):
		code, cause = proto.CodeAccessRevoked, "your access ended"
	case c.barred || !p.accepts(from):
		code, cause = proto.CodeSuspended, "the pane was suspended"
	case p.tty == nil || p.stopped:
		code, cause = proto.CodeExited, "the program or the daemon ended"
	}
	if p.pasteOpen && c.sent > 0 && p.tty != nil && bytes.HasPrefix(c.data, []byte(pasteStart)) {
		p.writeFrom(nil, []byte(pasteEnd)) // or the program would take all that follows as pasted
	}
	return proto.Sent{}, proto.Errorf(code, "%s: %d of %d bytes went in, and the rest were dropped", cause, c.sent, len(c.data))
}

func (p *Pane) startSend(c *chunk, plan func() ([]part, error)) (offset int64, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.takesInput(c.from); err != nil {
		return 0, err
	} else if c.parts, err = plan(); err != nil {
		return 0, err
	}
	for _, part := range c.parts {
		c.data = append(c.data, part.data...)
	}
	longest, last := lineLengths(p.rec.Draft.Sent, c.data)
	edited := p.tty.Canonical()
	if longest >= keeper.MaxLine && edited {
		return 0, proto.Errorf(proto.CodeTooLarge, "a line of %d bytes would be cut, since this program takes lines of up to %d; nothing was typed, so make it several lines", longest, keeper.MaxLine-1)
	}
	defer func() {
		if err == nil && edited {
			p.rec.Draft.Sent = last
		}
	}()
	offset = p.term.Offset()
	if len(c.data) == 0 {
		c.finish()
	} else if !p.write(c) {
		return 0, errNotReading
	} else if p.holder != nil && p.holder.caller.Person != c.from.Person && !c.barred {
		p.holder.post(proto.FrameNotice, fmt.Appendf(nil, "%s sent input to this pane, without attaching.", c.from.Name))
	}
	return offset, nil
}

func (p *Pane) takesInput(from *Caller) error {
	if p.tty == nil {
		return p.errEnded()
	} else if !from.Local && p.rec.SuspendedBy != "" {
		return p.errSuspended()
	}
	return nil
}

// nextPart returns how far a chunk may be typed now, and false if it must pause first.
func (p *Pane) nextPart(c *chunk) (end int, ready bool) {
	if len(c.parts) > 0 && c.sent == c.next {
		if c.parts[0].pause > 0 && !p.paused(c) {
			return 0, false
		}
		part := c.parts[0]
		c.parts, c.next, c.waitingSince, c.resumeAt = c.parts[1:], c.next+len(part.data), time.Time{}, time.Time{}
		if c.sent == 0 {
			p.expectEcho(part.data)
		}
		p.typed(c.from, part.kinds, false, p.takesKeys())
	}
	return cmp.Or(c.next, len(c.data)), true
}

// paused reports whether the pause before a chunk's next part is over.
func (p *Pane) paused(c *chunk) bool {
	now := time.Now()
	if c.waitingSince.IsZero() {
		c.waitingSince = now
	}
	if c.resumeAt.IsZero() {
		if !p.tty.Unread() || now.Sub(c.waitingSince) > readPatience {
			c.resumeAt = now.Add(c.parts[0].pause)
		}
		return false
	}
	return now.After(c.resumeAt)
}

// lineLengths measures the lines in some input, of which the first has so many bytes already.
func lineLengths(begun int, data []byte) (longest, last int) {
	last = begun
	for _, b := range data {
		if last++; strings.IndexByte("\n\r\x03\x04\x15", b) >= 0 {
			last = 0
		}
		longest = max(longest, last)
	}
	return longest, last
}
