package tui

import (
	"context"
	"io"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/attach"
	"github.com/purserhq/purser/tui/internal/machines"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
	"github.com/purserhq/purser/tui/internal/wall"
)

// settle is how long the keyboard must be quiet before the terminal is handed over. Bubble Tea has
// already read the keys that came with the Enter; left unread, they would reach the console after
// the detach, as commands.
const settle = 5 * time.Millisecond

// attaching is a pane or the wall that has the terminal, or is about to. It implements [tea.ExecCommand].
type attaching struct {
	ctx   context.Context
	stage *stage
	visit visit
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
	m.handTo(visit{pane: client.Ref(p), watch: watch}, !watch && p.Caps.Has(access.Control) && p.ExitCode == nil)
}

// wallCommand shows the marked panes, or else those that are listed. A wall of every pane also gets those that start later.
func (m *root) wallCommand() view.Command {
	selected, ok := m.selected()
	if v, onMachine := m.active.(*machines.View); onMachine {
		return m.wallOf(v.Panes)
	} else if !ok {
		return view.Command{Why: "no pane is selected to show on the wall", Hidden: true}
	}
	return view.Do(func() {
		only := m.env.Marked()
		if listed := m.env.Listed(); len(only) == 0 && (len(listed) < len(m.env.Fleet.Panes) || m.active != m.panes) {
			only = listed
		}
		m.handTo(visit{only: only, place: wall.Place{Focus: client.Ref(selected)}}, true)
	})
}

// wallOf opens the wall on some panes, which are listed only if it does.
func (m *root) wallOf(panes func() []proto.Pane) view.Command {
	return view.Do(func() {
		if only := panes(); len(only) > 0 {
			m.handTo(visit{only: only}, true)
		} else {
			m.say("that machine has no panes to show on the wall", theme.Warn)
		}
	})
}

func (m *root) handTo(v visit, mayType bool) {
	m.attaching = &attaching{ctx: m.ctx, stage: m.stage, visit: v, mayType: mayType}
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
	if a.visit.pane == "" {
		a.visit.typed = a.typed
	} else if len(a.typed) > 0 {
		if _, err := a.stage.client.Send(a.ctx, a.visit.pane, client.Input{Text: a.typed, Force: true}); err != nil {
			return err
		}
	}
	a.result, err = a.stage.tour(a.ctx, a.visit)
	a.interrupted = interrupted(a.result, err)
	return err
}

// The attached view needs the terminal itself.
func (*attaching) SetStdin(io.Reader)  {}
func (*attaching) SetStdout(io.Writer) {}
func (*attaching) SetStderr(io.Writer) {}

func (m *root) takeBack(d detached) {
	a := m.attaching
	m.attaching = nil
	m.passAlerts()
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

// alertsDue says that there is something to tell the terminal.
type alertsDue struct{}

// passAlerts leaves them to whoever has the terminal, or is about to.
func (m *root) passAlerts() {
	if m.attaching != nil {
		return
	} else if out := m.stage.alerts.Drain(); len(out) > 0 {
		m.do(tea.Raw(string(out)))
	}
}
