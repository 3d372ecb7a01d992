// Package palette is the dialog that finds a command, view, machine or pane by a few letters of its name.
package palette

import (
	"errors"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/fuzzy"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	maxWidth, maxRows = 84, 12
	// maxFound bounds the entries kept of each score.
	maxFound = 100
)

type entry struct {
	// key is the command's, or a word for what else the entry is.
	key, name, detail string
	command           view.Command
}

// Palette implements [view.Dialog]. It offers the commands and the fleet as they were when it opened.
type Palette struct {
	commands []entry
	machines []proto.Machine
	panes    []proto.Pane
	chats    []proto.Chat
	// paneNames follows panes, in lower case, once something has been typed.
	paneNames []string

	typed  *form.Text
	found  []entry
	cursor int
	err    error
}

// New returns the palette for the scopes that have the keyboard.
func New(env *view.Env, scopes []keys.Scope, commands view.Commands) *Palette {
	p := &Palette{typed: form.NewText("", ""), machines: env.Fleet.Machines, panes: env.Fleet.Panes, chats: env.Fleet.Chats}
	p.typed.Placeholder = "a command, view, machine, pane or chat"
	for _, scope := range scopes {
		for _, b := range keys.In(scope) {
			if command, ok := commands[b.Action]; ok && b.Action != keys.Palette {
				p.commands = append(p.commands, entry{keys.Spell(b.Keys[0]), string(b.Action), b.Help, command})
			}
		}
	}
	slices.SortStableFunc(p.commands, func(a, b entry) int { return min(len(a.command.Why), 1) - min(len(b.command.Why), 1) }) // those that can run come first
	p.found = p.commands
	return p
}

// Scopes implements [view.Dialog].
func (p *Palette) Scopes() []keys.Scope { return []keys.Scope{keys.InPalette} }

// Commands implements [view.Dialog].
func (p *Palette) Commands() view.Commands {
	step := func(by int) view.Command {
		return view.Do(func() { p.cursor, p.err = (p.cursor+by+len(p.found))%max(len(p.found), 1), nil })
	}
	return view.Commands{keys.Accept: {Run: p.run}, keys.Cancel: view.Dismiss(), keys.Down: step(1), keys.Up: step(-1)}
}

func (p *Palette) run() view.Outcome {
	if len(p.found) == 0 {
		return view.Outcome{}
	}
	command := p.found[p.cursor].command
	if command.Why != "" {
		p.err = errors.New(command.Why)
		return view.Outcome{}
	}
	outcome := command.Run()
	outcome.Close = true
	return outcome
}

// Input implements [view.Dialog].
func (p *Palette) Input(msg tea.Msg) {
	before := p.typed.Trimmed()
	if p.typed.Input(msg); p.typed.Trimmed() != before {
		p.found, p.cursor, p.err = p.find(strings.ToLower(p.typed.Trimmed())), 0, nil
	}
}

// find lists the best matches first; among equals commands, then machines, then panes and chats.
func (p *Palette) find(typed string) []entry {
	if typed == "" {
		return p.commands
	}
	var byScore [fuzzy.Whole + 1][]entry
	add := func(score fuzzy.Score, e func() entry) {
		if score != fuzzy.None && len(byScore[score]) < maxFound {
			byScore[score] = append(byScore[score], e())
		}
	}
	for _, e := range p.commands {
		score := fuzzy.Match(strings.ReplaceAll(typed, " ", "-"), strings.TrimPrefix(e.name, "show-"))
		if inHelp := fuzzy.Match(typed, strings.ToLower(e.name+" "+e.detail)); inHelp > fuzzy.Scattered {
			score = max(score, min(inHelp, fuzzy.WordStart))
		}
		add(score, func() entry { return e })
	}
	for _, m := range p.machines {
		add(fuzzy.Match(typed, strings.ToLower(m.Name)), func() entry { return jump("machine", m.Name, "show its panes", view.Outcome{Narrow: &m}) })
	}
	if p.paneNames == nil {
		p.paneNames = make([]string, len(p.panes))
		for i := range p.panes {
			p.paneNames[i] = strings.ToLower(view.Name(p.panes[i]))
		}
	}
	for i, name := range p.paneNames {
		_, short, _ := strings.Cut(name, "/")
		add(max(fuzzy.Match(typed, short), fuzzy.Match(typed, name)), func() entry {
			state, _ := theme.State(p.panes[i].State)
			return jump("pane", view.Name(p.panes[i]), state, view.Outcome{Select: &p.panes[i]})
		})
	}
	for _, c := range p.chats {
		name := view.Name(c.Row())
		add(max(fuzzy.Match(typed, strings.ToLower(c.Name)), fuzzy.Match(typed, strings.ToLower(name))), func() entry { return jump("chat", name, theme.Clean(c.Title), view.Outcome{Chat: &c}) })
	}
	slices.Reverse(byScore[:])
	return slices.Concat(byScore[:]...)
}

func jump(kind, name, detail string, to view.Outcome) entry {
	return entry{kind, name, detail, view.Command{Run: func() view.Outcome { return to }}}
}

// Render implements [view.Dialog]. It keeps its height whatever is typed.
func (p *Palette) Render(width, height int) []string {
	const keyWidth = 10
	width = min(width, maxWidth)
	lines := []string{theme.Accent.Render(" "+keys.Label(keys.Palette)+" ") + p.typed.Render(width-6, true)}
	if p.err != nil {
		for _, line := range theme.Warn.Wrap(p.err.Error(), width-4) {
			lines = append(lines, " "+line)
		}
	} else if len(p.found) == 0 {
		lines = append(lines, theme.Dim.Render("   nothing matches"))
	}
	height = min(height, maxRows+3)
	rows, names := max(height-2-len(lines), 0), min(26, width/2-4)
	top := max(min(p.cursor-rows/2, len(p.found)-rows), 0)
	for i, e := range p.found[top:min(top+rows, len(p.found))] {
		key, name, detail := theme.Fit(e.key, keyWidth), theme.Fit(theme.Clean(e.name), names)+" ", e.detail
		if e.command.Why != "" {
			detail = "✗ " + theme.Clean(e.command.Why)
		}
		switch {
		case top+i == p.cursor:
			lines = append(lines, theme.Selected.Render(theme.Fit(" › "+key+name+detail, width-2)))
		case e.command.Why != "":
			lines = append(lines, theme.Dim.Render("   "+key+name+detail))
		default:
			lines = append(lines, "   "+theme.Accent.Render(key)+name+theme.Dim.Render(detail))
		}
	}
	return theme.Box{Title: theme.Strong.Render("Commands"), Border: theme.Accent}.Render(lines, width, height)
}
