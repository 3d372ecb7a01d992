// Package preview shows the live screen of the selected pane. It neither resizes the pane nor counts
// as seeing it.
package preview

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	// pace is the pause before each screen is asked for. It bounds the redraws that a flood causes,
	// and a held key passes over panes without opening each.
	pace = 30 * time.Millisecond
	// A lost stream is opened again after a pause that grows from minRetry to maxRetry.
	minRetry, maxRetry = 100 * time.Millisecond, 3 * time.Second
)

// Model follows at most one pane.
type Model struct {
	ctx context.Context
	env *view.Env
	// inside is the id of the pane that the console itself runs in.
	inside []string

	pane   proto.Pane
	target target
	feed   *feed
	screen screen.Screen
	// err is why the stream is down.
	err   error
	retry time.Duration
}

// target is all that decides which stream is open.
type target struct {
	ref string
	pid int
	// why says that there can be no stream.
	why string
}

// feed is the attempts to follow one target.
type feed struct {
	ctx    context.Context
	cancel context.CancelFunc
}

// Msg is a screen, or the loss of the stream.
type Msg struct {
	feed       *feed
	attachment *client.Attachment
	screen     screen.Screen
	err        error
}

// New returns a model that shows nothing. Its streams end with ctx.
func New(ctx context.Context, env *view.Env) *Model {
	return &Model{ctx: client.Passive(ctx), env: env, inside: client.Inside()}
}

// Show follows p, which may be the pane already shown.
func (m *Model) Show(p proto.Pane) tea.Cmd {
	t := target{client.Ref(p), p.PID, m.env.WhyNot(access.Observe, p.Caps, p.MachineID, view.Name(p))}
	if p.Among(m.inside) {
		t.why = "this console is running in it"
	}
	if t == m.target {
		m.pane = p
		return nil
	}
	m.Hide()
	if m.pane, m.target = p, t; t.why != "" {
		return nil
	}
	m.feed = new(feed)
	m.feed.ctx, m.feed.cancel = context.WithCancel(m.ctx)
	return m.read(nil, pace)
}

// Hide closes the stream.
func (m *Model) Hide() {
	if m.feed != nil {
		m.feed.cancel()
	}
	*m = Model{ctx: m.ctx, env: m.env, inside: m.inside}
}

// Update takes a screen and asks for the next.
func (m *Model) Update(msg Msg) tea.Cmd {
	if msg.feed != m.feed {
		return nil
	}
	if m.err = msg.err; m.err == nil {
		m.screen, m.retry = msg.screen, 0
		return m.read(msg.attachment, pace)
	}
	if proto.CodeOf(m.err) != proto.CodeUnreachable { // a screen that may no longer be seen must go
		m.screen = screen.Screen{}
	}
	m.retry = min(max(2*m.retry, minRetry), maxRetry)
	return m.read(nil, m.retry)
}

// read waits, and then gets the next screen from a, or from a new attachment if a is nil.
func (m *Model) read(a *client.Attachment, pause time.Duration) tea.Cmd {
	f, c, ref := m.feed, m.env.Client, m.target.ref
	return func() tea.Msg {
		select {
		case <-f.ctx.Done(): // which closes a
			return nil
		case <-time.After(pause):
		}
		var err error
		if a != nil {
			_ = a.Ack() // if the stream has ended, Next says why
		} else if a, err = c.Attach(f.ctx, ref, proto.AttachArgs{Watch: true, Preview: true}); err != nil {
			return Msg{feed: f, err: err}
		}
		for {
			if event, err := a.Next(); err != nil {
				a.Close()
				return Msg{feed: f, err: err}
			} else if event.Kind == proto.FrameScreen {
				return Msg{feed: f, attachment: a, screen: a.Screen.Clone()}
			}
		}
	}
}
