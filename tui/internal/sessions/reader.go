package sessions

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/markdown"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/transcript"
	"github.com/purserhq/purser/tui/internal/view"
)

// followEvery is how often a transcript's end is looked at while it is in view.
const followEvery = 2 * time.Second

// reader implements [view.Screen] and [view.Reader]: one transcript, of which it holds the part around what is in view.
type reader struct {
	env     *view.Env
	session proto.Session
	log     transcript.Log
	// from is the Seq of the record to open at, or 0 for the end. jumps counts the times that it was set.
	from  uint64
	jumps int
	// opened says that that has been read. last is the newest record's Seq, and newer says that others follow.
	opened, newer bool
	last          uint64
	err           error
	rows          int
	none          table.List
}

func whyUnread(s proto.Session) string {
	if s.Holds == proto.HoldsTelemetry {
		return "it is known only from telemetry, which has no transcript"
	} else if s.Holds == proto.HoldsSummary && s.Access != proto.MayOwn {
		return "the catalog has only its summary; ask " + s.Person + " to sync the transcript"
	}
	return ""
}

// newReader opens at what a search found, if it did.
func newReader(env *view.Env, s proto.Session) *reader {
	r := &reader{env: env, session: s, from: s.Hit, none: table.New(func(string) string { return "" })}
	r.log.Agent, r.log.Full = s.Harness, s.Hit != 0
	return r
}

// Reading implements [view.Reader].
func (r *reader) Reading() view.Reading {
	type want struct {
		jumps         int
		before, after uint64
		opened, atEnd bool
	}
	w, args := want{jumps: r.jumps, opened: r.opened}, proto.ChatPageArgs{}
	switch {
	case !r.opened && r.from > 0:
		args.After = new(r.from - 1)
	case !r.opened:
	case r.log.WantsOlder() && r.err == nil:
		w.before, args.Before = r.log.First(), r.log.First()
	case r.log.Scrolled() && r.err == nil:
		return view.Reading{}
	default:
		w.after, w.atEnd, args.After = r.last, true, new(r.last)
	}
	c, ref := r.env.Client, client.SessionRef(r.session)
	return view.Reading{What: w, Every: followEvery, Read: func(ctx context.Context) func() {
		page, err := c.SessionPage(ctx, ref, args)
		return func() { r.take(page, args, err) }
	}}
}

func (r *reader) take(page proto.ChatPage, args proto.ChatPageArgs, err error) {
	if r.err = err; proto.CodeOf(err) == proto.CodeNotFound { // it may no longer be read
		r.log.Reset()
		r.opened = false
	}
	switch {
	case err != nil:
		return
	case args.Before != 0:
		r.log.Prepend(page)
		return
	case !r.opened:
		r.log.Reset()
		r.log.Older, r.last = r.from > 1 || r.from == 0 && page.More, 0
	}
	if r.from > 0 && !r.opened || r.opened && r.newer {
		r.log.Hold()
	}
	if r.log.Append(page.Records); len(page.Records) > 0 {
		r.last = page.Records[len(page.Records)-1].Seq
	}
	r.opened, r.newer = true, args.After != nil && page.More
}

// Title implements [view.View].
func (r *reader) Title() string { return title(r.session) }

// Scopes implements [view.View].
func (r *reader) Scopes() []keys.Scope { return []keys.Scope{keys.InSession} }

// Refresh implements [view.View].
func (r *reader) Refresh() {}

// List implements [view.View].
func (r *reader) List() table.List { return r.none }

// Advice implements [view.View].
func (r *reader) Advice() []string { return nil }

// Input implements [view.Screen].
func (r *reader) Input(tea.Msg) view.Outcome { return view.Outcome{} }

// Touched implements [view.Screen].
func (r *reader) Touched() {}

// Scroll implements [view.Screen].
func (r *reader) Scroll(lines int) { r.log.Scroll(lines) }

// Commands implements [view.View].
func (r *reader) Commands() view.Commands {
	scroll := func(lines int) view.Command { return view.Do(func() { r.log.Scroll(lines) }) }
	jump := func(to uint64) view.Command {
		return view.Do(func() { r.from, r.jumps, r.opened = to, r.jumps+1, false })
	}
	detail := view.Do(func() { r.log.Full = !r.log.Full })
	if r.log.Full {
		detail.Hint = "less"
	}
	return view.Commands{
		keys.Down: scroll(1), keys.Up: scroll(-1), keys.PageDown: scroll(max(r.rows-2, 1)), keys.PageUp: scroll(-max(r.rows-2, 1)),
		keys.Top: jump(1), keys.Bottom: jump(0), keys.ShowDetail: detail,
		keys.Continue: continueCommand(r.env, r.session), keys.Share: shareCommand(r.env, r.session),
		keys.Cancel: {Run: func() view.Outcome { return view.Outcome{Back: true} }},
	}
}

// Render implements [view.Screen].
func (r *reader) Render(width, height int) []string {
	s := r.session
	box := theme.Box{Title: theme.Strong.Render(theme.Cut(theme.Clean(r.Title()), width/2)), Border: theme.Dim,
		Corner: theme.Dim.Render(theme.Clean(s.Person + "@" + s.Machine + " · " + proto.FormatCount(s.Tokens()) + " tokens"))}
	r.rows = max(height-2, 0)
	lines := r.log.Render(width-4, r.rows)
	switch {
	case r.err != nil && len(lines) == 0:
		lines = theme.Bad.Wrap("✗ "+r.err.Error(), width-4)
	case r.err != nil:
		box.Footer = theme.Bad.Render(theme.Clean("✗ " + r.err.Error()))
	case !r.opened && len(lines) == 0:
		lines = []string{theme.Dim.Render("Reading…")}
	case r.log.Scrolled() || r.newer:
		box.Footer = theme.Warn.Render("↓ more below")
	}
	return box.Render(markdown.Margin(" ", lines), width, height)
}
