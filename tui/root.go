package tui

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/attention"
	"github.com/purserhq/purser/tui/internal/auditlog"
	"github.com/purserhq/purser/tui/internal/chats"
	"github.com/purserhq/purser/tui/internal/chrome"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/grants"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/machines"
	"github.com/purserhq/purser/tui/internal/news"
	"github.com/purserhq/purser/tui/internal/panes"
	"github.com/purserhq/purser/tui/internal/ports"
	"github.com/purserhq/purser/tui/internal/preview"
	"github.com/purserhq/purser/tui/internal/sessions"
	"github.com/purserhq/purser/tui/internal/team"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// root routes messages to the view or dialog that has the keyboard, and carries out what they ask for.
type root struct {
	ctx      context.Context
	settings Settings
	stage    *stage
	banner   string
	doctor   Doctor
	now      func() time.Time
	env      *view.Env

	tabs []tab
	// active is over the views in under, to which Esc goes back. The first of all is a tab's.
	active    view.View
	under     []view.View
	reading   *reading
	grants    *grants.View
	panes     *panes.View
	attention *attention.View
	preview   *preview.Model
	ports     *ports.Desk
	chats     *chats.View
	desk      *chats.Desk
	// onlyChat says that the console is for one chat, and ended why that could no longer be shown.
	onlyChat bool
	ended    error
	tasks    tasks
	// At most one of dialog and filter is open.
	dialog view.Dialog
	filter *form.Text
	notice form.Note
	news   news.Desk
	click  click
	// seemsLight is what the terminal has said of its background.
	seemsLight bool

	// Keys are held until the first fleet is in, and while there is a job.
	ready     bool
	job       *job
	held      []tea.Msg
	attaching *attaching
	// lastAttach is the latest that had the terminal.
	lastAttach *attaching

	// refreshed is when the views last took in a fleet.
	refreshed time.Time
	// due is when the ages on screen are next redrawn.
	due time.Time
	// touched is when a key last came.
	touched time.Time
	layout  chrome.Layout
	// frame is the last that was drawn. It stands for now if kept is set.
	frame tea.View
	kept  bool
	// commands is what Update has to return so far.
	commands []tea.Cmd
}

type tab struct {
	name   string
	action keys.Action
	view   view.View
}

// tick says that the ages on screen have changed. It holds the time that it was set for.
type tick time.Time

// portsChanged says that there is news of a port or a forward.
type portsChanged struct{}

func newRoot(ctx context.Context, c *client.Client, settings Settings, now func() time.Time) *root {
	env := &view.Env{Client: c}
	m := &root{
		ctx: ctx, settings: settings, stage: newStage(c, settings), now: now, env: env,
		panes: panes.New(env), attention: attention.New(env), grants: grants.New(env), preview: preview.New(ctx, env),
		ports: ports.NewDesk(ctx, env), desk: chats.NewDesk(ctx, env),
	}
	m.chats = chats.New(env, m.desk)
	m.active, m.tabs = m.panes, []tab{
		{"Machines", keys.ShowMachines, machines.New(env)},
		{"Panes", keys.ShowPanes, m.panes},
		{"Attention", keys.ShowAttention, m.attention},
		{"Grants", keys.ShowGrants, m.grants},
		{"Chats", keys.ShowChats, m.chats},
		{"Sessions", keys.ShowSessions, sessions.New(env)},
		{"Audit", keys.ShowAudit, auditlog.New(env)},
		{"Team", keys.ShowTeam, team.New(env)},
	}
	return m
}

func (m *root) Init() tea.Cmd { return tea.RequestBackgroundColor }

func (m *root) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.env.Now, m.kept = m.now(), false
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.env.Size = proto.Size{Cols: msg.Width, Rows: msg.Height}
	case tea.KeyPressMsg, tea.PasteMsg:
		m.hold(msg)
		m.touched = m.env.Now
		m.stage.keyAt.Store(time.Now().UnixMilli())
		m.setTimer()
	case tea.MouseMsg:
		m.mouse(msg)
	case tea.BackgroundColorMsg:
		m.seemsLight = !msg.IsDark()
		m.settings.use(m.seemsLight)
	case edited:
		m.takeSettings(msg)
	case client.Fleet:
		// A frame for a slow update would make the next key wait for a second one, so it shares that key's.
		if m.kept = m.ready && len(msg.Panes) > largeFleet && m.env.Now.Sub(m.touched) < keyBurst; m.kept {
			m.wakeIn(keyBurst)
		}
		m.setFleet(msg)
	case tick:
		if m.due.Equal(time.Time(msg)) {
			m.due = time.Time{}
			if m.env.Now.Sub(m.refreshed) > 1500*time.Millisecond {
				m.active.Refresh() // its columns fit the times as they were
			}
			m.setTimer()
		}
	case answer:
		m.takeAnswer(msg)
	case preview.Msg:
		m.do(m.preview.Update(msg))
	case chatNews:
		m.desk.Take()
	case portsChanged:
		m.takePorts()
		if v, ok := m.active.(*ports.View); ok {
			v.Refresh()
		}
	case finished:
		m.finish(msg)
	case taskEnded:
		m.endTask(msg)
	case quiet:
		m.handOver(msg)
	case alertsDue:
		m.passAlerts()
	case detached:
		m.takeBack(msg)
	}
	m.arrange()
	for len(m.held) > 0 && !m.holding() {
		msg := m.held[0]
		m.held = m.held[1:]
		m.route(msg)
		m.arrange()
	}
	m.followSelection()
	m.desk.Show(m.active)
	m.keepRead()
	commands := m.commands
	m.commands = nil
	return m, tea.Batch(commands...)
}

func (m *root) do(command tea.Cmd) { m.commands = append(m.commands, command) }

func (m *root) say(text string, tone theme.Tone) { m.notice = form.Note{Text: text, Tone: tone} }

func (m *root) setFleet(fleet client.Fleet) {
	if proto.CodeOf(m.env.Fleet.ServerError) == proto.CodeUnreachable && fleet.ServerError == nil && m.job == nil && m.notice.Tone != theme.Good {
		m.say("", theme.Plain) // whatever it said about the server is out of date
	}
	if was := m.env.Fleet.Me; !m.onlyChat && (was.Team != fleet.Me.Team || was.Context != fleet.Me.Context) {
		m.turnTo(m.tab())
		m.readContexts()
	}
	m.env.SetFleet(fleet)
	if m.news.Take(m.env) && m.notice.Tone == theme.Good {
		m.say("", theme.Plain) // it said that the request is pending
	}
	m.takePorts()
	m.refresh()
	m.ready, m.refreshed = true, m.env.Now
	m.setTimer()
	m.checkAwaited()
}

func (m *root) refresh() {
	for _, t := range m.tabs {
		t.view.Refresh()
	}
	if len(m.under) > 0 {
		m.active.Refresh()
	}
}

// tab returns the view that the top line marks.
func (m *root) tab() view.View {
	if len(m.under) > 0 {
		return m.under[0]
	}
	return m.active
}

// turnTo shows a tab's view. Grants opens on the grant that is being warned of, as the warning says.
func (m *root) turnTo(v view.View) {
	if v == m.attention && m.active != v {
		m.attention.Chosen()
	} else if ending := news.Ending(m.env); v == m.grants && len(ending) > 0 {
		m.grants.Select(ending[0].ID)
	}
	m.active, m.under = v, nil
	v.Refresh()
}

// setTimer keeps ages and time left honest: often while any is counted in seconds, less often while
// all are in minutes, and not at all if there are none. Bubble Tea stays awake for half a second after
// each frame, so a console that nobody is touching counts its seconds in fives, unless a grant is ending.
func (m *root) setTimer() {
	const slow, untouched = 15 * time.Second, 5 * time.Second
	var every time.Duration
	note := func(t time.Time) {
		if age := m.env.Now.Sub(t); age.Abs() < time.Minute+slow {
			if age < -time.Second || m.env.Now.Sub(m.touched) < untouched {
				every = time.Second
			} else if every != time.Second {
				every = untouched
			}
		} else if every == 0 && !t.IsZero() {
			every = slow
		}
	}
	note(m.env.Newest)
	for _, machine := range m.env.Fleet.Machines {
		if !machine.Online {
			note(machine.LastSeen)
		}
	}
	for _, g := range m.env.Fleet.Grants {
		if g.ExpiresAt != nil {
			note(*g.ExpiresAt)
		}
	}
	for _, r := range m.env.Fleet.Requests {
		note(r.CreatedAt)
	}
	if len(m.tasks.list) > 0 {
		every = taskRedraw
	}
	if every > 0 {
		m.wakeIn(every)
	}
}

// wakeIn has a tick come within that time.
func (m *root) wakeIn(wait time.Duration) {
	if due := m.env.Now.Add(wait); m.due.IsZero() || due.Before(m.due) {
		m.due = due
		m.do(tea.Tick(wait, func(time.Time) tea.Msg { return tick(due) }))
	}
}

// selected returns the pane under the cursor, if the active view lists panes.
func (m *root) selected() (proto.Pane, bool) {
	if v, ok := m.active.(view.PaneView); ok {
		return v.Selected()
	}
	return proto.Pane{}, false
}

// show selects a pane: in the active view if it is there, and otherwise in Panes.
func (m *root) show(p proto.Pane) bool {
	if v, ok := m.active.(view.PaneView); ok && v.Select(p) {
		return true
	}
	found := m.panes.Select(p)
	if found {
		m.turnTo(m.panes)
	}
	return found
}

func (m *root) followSelection() {
	if p, ok := m.selected(); ok && !m.layout.Preview.Empty() {
		m.do(m.preview.Show(p))
		m.do(m.ports.Show(view.PortsOf{Machine: p.MachineID, Pane: p.ID}))
		return
	}
	m.preview.Hide()
	if v, ok := m.active.(*ports.View); ok {
		m.do(m.ports.Show(v.Of()))
	} else {
		m.ports.Hide()
	}
}

func (m *root) takePorts() {
	if ended := m.ports.Take(); ended != "" {
		m.say(ended, theme.Warn)
	}
}
