package tui

import (
	"maps"
	"slices"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/browse"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/help"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/palette"
	"github.com/purserhq/purser/tui/internal/search"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// bindings returns the scopes that have the keyboard, and what their actions would do. Dispatch and
// the hint bar both go by it.
func (m *root) bindings() ([]keys.Scope, view.Commands) {
	switch {
	case m.dialog != nil:
		return m.dialog.Scopes(), m.dialog.Commands()
	case m.filter != nil:
		commands := m.listCommands()
		commands[keys.Accept] = view.Do(func() { m.filter = nil })
		commands[keys.Cancel] = view.Do(func() { m.filter = nil; m.active.List().SetFilter("") })
		return []keys.Scope{keys.InFilter}, commands
	}
	if screen, ok := m.active.(view.Screen); ok {
		commands := screen.Commands()
		commands[keys.Help] = m.helpCommand()
		return screen.Scopes(), commands
	}
	return m.viewBindings()
}

func (m *root) viewBindings() ([]keys.Scope, view.Commands) {
	commands := m.listCommands()
	maps.Copy(commands, m.globalCommands())
	maps.Copy(commands, m.sectionCommands())
	maps.Copy(commands, m.active.Commands())
	return append(m.active.Scopes(), keys.Everywhere, keys.InList), commands
}

// route gives a key or a paste to whatever has the keyboard.
func (m *root) route(msg tea.Msg) {
	if m.attaching != nil {
		m.typeAhead(msg)
		return
	}
	m.notice = form.Note{}
	m.news.Seen(m.env.Now)
	screen, onScreen := m.active.(view.Screen)
	if onScreen {
		screen.Touched()
	}
	if key, ok := msg.(tea.KeyPressMsg); ok {
		scopes, commands := m.bindings()
		// Esc and a key that arrive together read as Alt and that key, which only a text field has a use for.
		bound := func(scope keys.Scope) bool { return keys.Lookup(scope, key.String()) != "" }
		if key.Mod == tea.ModAlt && !slices.Contains([]keys.Scope{keys.InForm, keys.InFilter, keys.InPalette, keys.InChat}, scopes[0]) && !slices.ContainsFunc(scopes, bound) {
			key.Mod = 0
			m.held = append([]tea.Msg{tea.KeyPressMsg{Code: tea.KeyEscape}, key}, m.held...)
			return
		}
		for _, scope := range scopes {
			if command, ok := commands[keys.Lookup(scope, key.String())]; ok && command.Why != "" {
				m.say(command.Why, theme.Warn)
				return
			} else if ok {
				m.apply(command.Run())
				return
			}
		}
	}
	if m.dialog != nil {
		m.dialog.Input(msg)
	} else if m.filter != nil {
		m.filter.Input(msg)
		m.active.List().SetFilter(m.filter.Value())
	} else if onScreen {
		m.apply(screen.Input(msg))
	}
}

func (m *root) listCommands() view.Commands {
	commands := view.Commands{}
	for _, b := range keys.In(keys.InList) {
		commands[b.Action] = view.Do(func() { m.active.List().Move(b.Action); m.attention.Chosen() })
	}
	list := m.active.List()
	commands[keys.Mark] = view.Do(func() { list.ToggleMark(); list.Move(keys.Down); m.attention.Chosen() })
	commands[keys.MarkAll] = view.Do(list.MarkShown)
	commands[keys.SortNext] = view.Do(func() { list.StepSort(1) })
	commands[keys.SortPrevious] = view.Do(func() { list.StepSort(-1) })
	commands[keys.SortReverse] = view.Do(list.ReverseSort)
	if _, shown, _ := list.Position(); shown < 2 {
		commands[keys.SortNext] = view.Command{Run: commands[keys.SortNext].Run, Hidden: true}
	}
	if _, ok := m.selected(); !ok {
		commands[keys.Mark] = view.Command{Why: "only panes and files can be marked", Hidden: true}
		commands[keys.MarkAll] = commands[keys.Mark]
	}
	return commands
}

func (m *root) sectionCommands() view.Commands {
	v, ok := m.active.(view.Sectioned)
	if !ok {
		return nil
	}
	names, shown := v.Sections()
	turn := func(by int) view.Command {
		command := view.Do(func() { v.ShowSection((shown + by + len(names)) % len(names)) })
		command.Hidden = len(names) == 1
		return command
	}
	return view.Commands{keys.NextSection: turn(1), keys.PreviousSection: turn(-1)}
}

func (m *root) globalCommands() view.Commands {
	list := m.active.List()
	turn := func(by int) view.Command {
		return view.Do(func() {
			at := slices.IndexFunc(m.tabs, func(t tab) bool { return t.view == m.tab() })
			m.turnTo(m.tabs[(at+by+len(m.tabs))%len(m.tabs)].view)
		})
	}
	filter := view.Do(func() {
		m.filter = form.NewText("", list.Filter())
		m.filter.Placeholder = "letters, FIELD:TEXT or -FIELD:TEXT"
	})
	if _, _, total := list.Position(); total == 0 {
		filter.Hidden = true
	}
	commands := view.Commands{
		keys.NextView: turn(1), keys.PreviousView: turn(-1),
		keys.Back: m.back(), keys.NextWaiting: m.nextWaiting(), keys.Filter: filter,
		keys.Help: m.helpCommand(),
		keys.Palette: view.Opens("", func() view.Dialog {
			scopes, commands := m.viewBindings()
			return palette.New(m.env, scopes, commands)
		}),
		keys.Quit: m.quitCommand(), keys.StopTransfers: m.stopTasksCommand(),
	}
	commands[keys.Wall], commands[keys.Doctor] = m.wallCommand(), m.doctorCommand()
	commands[keys.SearchOutput] = search.Ask(m.env, m.active)
	for _, t := range m.tabs {
		commands[t.action] = view.Do(func() { m.turnTo(t.view) })
	}
	return commands
}

func (m *root) helpCommand() view.Command {
	return view.Opens("", func() view.Dialog {
		return help.New(m.active.Scopes(), m.active.Commands(), keys.Prefix(m.settings.Prefix).String())
	})
}

func (m *root) back() view.Command {
	command := view.Do(func() {}) // the key has already cleared the notice
	if list := m.active.List(); list.Filter() != "" {
		command = view.Do(func() { list.SetFilter("") })
		command.Hint = "clear"
	} else if list.Marks() > 0 {
		command = view.Do(list.ClearMarks)
		command.Hint = "unmark"
	} else if v, ok := m.active.(view.Narrowed); ok && v.Widen() != nil {
		command = view.Do(v.Widen())
		command.Hint = "all"
	} else if len(m.under) > 0 {
		command = view.Do(m.goBack)
	} else {
		command.Hidden = true
	}
	return command
}

// nextWaiting goes round the panes and requests that want attention, starting with the longest wait.
func (m *root) nextWaiting() view.Command {
	waiting := m.env.Waiting
	if len(waiting) == 0 {
		return view.Command{Why: "nothing needs you", Hidden: true}
	}
	return view.Do(func() {
		var current view.Item
		if current.Pane, _ = m.selected(); m.active == m.attention {
			current, _ = m.attention.Item()
		}
		at := slices.IndexFunc(waiting, func(item view.Item) bool { return item.ID() == current.ID() })
		if next := waiting[(at+1)%len(waiting)]; next.IsPane() {
			m.show(next.Pane)
		} else {
			m.turnTo(m.attention)
			m.attention.SelectItem(next)
			m.attention.Chosen()
		}
	})
}

// apply does what a command, or its work, asked for.
func (m *root) apply(o view.Outcome) {
	if o.Change != nil {
		o.Change()
	}
	if o.Close {
		m.dialog = nil
	}
	if o.Err != nil {
		m.fail(o.Err)
		return
	}
	if o.Say != "" {
		m.say(o.Say, theme.Good)
	}
	if o.Copy != "" {
		m.do(tea.SetClipboard(o.Copy))
	}
	switch {
	case o.Open != nil:
		m.dialog = o.Open
	case o.Work != nil:
		m.start(o.Doing, o.Work)
	case o.Then != nil:
		m.apply(o.Then())
	case o.Back:
		m.goBack()
	case o.Chat != nil:
		m.openChat(*o.Chat)
	case o.Narrow != nil:
		m.panes.Narrow(o.Narrow)
		m.turnTo(m.panes)
	case o.Push != nil:
		m.active, m.under = o.Push, append(m.under, m.active)
	case o.Until != nil:
		m.await("updating the list", proto.Errorf(proto.CodeTimeout, "that was done, but the list does not show it yet"), o.Until)
	case o.Select != nil:
		p := *o.Select
		m.await("listing "+view.Name(p), proto.Errorf(proto.CodeTimeout, "%s was started, but is not listed yet", view.Name(p)), func() bool { return m.show(p) })
	case o.Attach != nil:
		m.attach(*o.Attach, o.Watch)
	case o.Ports != nil:
		m.apply(m.ports.Open(*o.Ports, o.Port))
	case o.Files != nil:
		m.apply(browse.Open(m.env, *o.Files))
	case o.Task != nil:
		m.startTask(o.Task)
	case o.Replay != nil:
		m.handTo(visit{replay: o.Replay}, false)
	}
}

// fail shows an error in place, and drops the keys that were typed in the hope of success.
func (m *root) fail(err error) {
	m.held = nil
	if dialog, ok := m.dialog.(view.Fallible); ok {
		dialog.Fail(err)
		return
	}
	m.dialog = nil
	m.say("✗ "+err.Error(), theme.Bad)
}
