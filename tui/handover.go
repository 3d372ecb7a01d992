package tui

import (
	"context"
	"io"
	"os"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/attach"
	"github.com/purserhq/purser/tui/internal/theme"
)

// settle is how long the keyboard must be quiet before the terminal is handed over. Bubble Tea has
// already read the keys that came with the Enter; left unread, they would reach the console after
// the detach, as commands.
const settle = 5 * time.Millisecond

// attaching is a pane that has the terminal, or is about to. It implements [tea.ExecCommand].
type attaching struct {
	ctx     context.Context
	options attach.Options
	// mayType says that keys can reach the program.
	mayType bool
	// typed is the text that followed the Enter, and keys counts everything that did.
	typed []byte
	keys  int
	// handed is set once the terminal is on its way, and lost once a key could not be passed on.
	handed, lost bool
	result       attach.Result
	// interrupted says that a signal ended it, which may end the console before it can say so.
	interrupted bool
}

// quiet says that no key has come since there were so many.
type quiet struct {
	of   *attaching
	keys int
}

type detached struct{ err error }

func (m *root) attach(p proto.Pane, watch bool) {
	m.attaching = &attaching{ctx: m.ctx, mayType: !watch && p.Caps.Has(access.Control) && p.ExitCode == nil, options: attach.Options{
		Client: m.env.Client, Pane: client.Ref(p), Watch: watch, In: os.Stdin, Out: os.Stdout, Prefix: m.settings.Prefix, NoMouse: m.settings.NoMouse,
	}}
	m.do(m.attaching.awaitQuiet())
}

func (a *attaching) awaitQuiet() tea.Cmd {
	q := quiet{a, a.keys}
	return tea.Tick(settle, func(time.Time) tea.Msg { return q })
}

// typeAhead keeps plain text for the pane. Any other key has lost its bytes, so it and all that
// follow it are dropped, and the person is told.
func (m *root) typeAhead(msg tea.Msg) {
	a := m.attaching
	key, _ := msg.(tea.KeyPressMsg)
	text := key.Text
	if key.String() == "enter" {
		text = "\r"
	}
	if a.lost = a.lost || a.handed || !a.mayType || text == ""; !a.lost {
		a.typed = append(a.typed, text...)
	}
	a.keys++
}

func (m *root) handOver(q quiet) {
	switch a := m.attaching; {
	case q.of != a:
	case q.keys != a.keys:
		m.do(a.awaitQuiet())
	default:
		a.handed, m.lastAttach = true, a
		m.do(tea.Exec(a, func(err error) tea.Msg { return detached{err} }))
	}
}

func (a *attaching) Run() (err error) {
	if len(a.typed) > 0 {
		if _, err := a.options.Client.Send(a.ctx, a.options.Pane, client.Input{Text: a.typed}); err != nil {
			return err
		}
	}
	a.result, err = attach.Run(a.ctx, a.options)
	a.interrupted = a.result.Farewell != "" && proto.CodeOf(err) == proto.CodeFailed
	return err
}

// The attached view needs the terminal itself, which is in its options.
func (*attaching) SetStdin(io.Reader)  {}
func (*attaching) SetStdout(io.Writer) {}
func (*attaching) SetStderr(io.Writer) {}

func (m *root) takeBack(d detached) {
	a := m.attaching
	m.attaching = nil
	if before, _ := m.selected(); a.result.Pane.ID != "" && a.result.Pane.ID != before.ID {
		m.show(a.result.Pane)
	}
	switch {
	case d.err != nil:
		m.fail(d.err)
	case a.lost:
		m.say(a.result.Farewell+" (some keys typed before it was shown did not reach it)", theme.Warn)
	default:
		m.say(a.result.Farewell, theme.Plain)
	}
}
