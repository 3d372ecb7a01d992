// Package chrome is what surrounds a view: the layout, the tabs, the status bar and the hint bar.
package chrome

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// From roomy columns the status bar has the context and the latency, and from wide, more counts.
const roomy, wide = 70, 110

// Tab is a view's entry in the top line.
type Tab struct {
	Key, Name string
	// Badge counts what is waiting there.
	Badge  int
	Active bool
}

// Tabs draws the top line, with the banner and the context, if there are any, at its end. On a narrow
// terminal the banner is cut to its first word, and then only the active tab keeps its name.
func Tabs(tabs []Tab, banner, context string, width int) string {
	line, _ := drawTabs(tabs, banner, context, width)
	return line
}

// TabAt returns the index of the tab that Tabs draws at column x, or -1.
func TabAt(tabs []Tab, banner, context string, width, x int) int {
	_, ends := drawTabs(tabs, banner, context, width)
	return slices.IndexFunc(ends, func(end int) bool { return x < end })
}

// drawTabs also returns the column at which each tab ends.
func drawTabs(tabs []Tab, banner, context string, width int) (string, []int) {
	ends := make([]int, len(tabs))
	gap := " "
	draw := func(names bool) (line string) {
		for i, t := range tabs {
			var badge string
			if t.Badge > 0 {
				badge = "▲" + strconv.Itoa(t.Badge) + " "
			}
			switch {
			case t.Active:
				line += theme.Selected.Render(" " + t.Key + " " + t.Name + " " + badge)
			case names:
				line += gap + theme.Accent.Render(t.Key) + " " + t.Name + " " + theme.Warn.Render(badge)
			default:
				line += " " + theme.Accent.Render(t.Key) + " " + theme.Warn.Render(badge)
			}
			ends[i] = ansi.StringWidth(line)
		}
		return line
	}
	corner := func() (text string) {
		if banner != "" {
			text = theme.Warn.Render(banner + " ")
		}
		if context != "" {
			text += theme.Accent.Render(theme.Cut(theme.Clean(context), width/3) + " ")
		}
		return cmp.Or(text, theme.Dim.Render("purser "))
	}
	line := draw(true)
	if ansi.StringWidth(line+corner()) >= width {
		banner, _, _ = strings.Cut(banner, " ")
		banner = strings.TrimRight(banner, ":,")
	}
	right := corner()
	if banner+context == "" && ansi.StringWidth(line) > width {
		gap = ""
		line = draw(true)
	}
	if ansi.StringWidth(line+right) >= width && (banner+context != "" || ansi.StringWidth(line) > width) {
		line = draw(false)
	}
	if ansi.StringWidth(line+right) >= width {
		right = ""
	}
	return theme.Spread(line, right, width), ends
}

// Status draws who and where the person is, the health of the links, and the counts.
func Status(env *view.Env, width int) string {
	f := env.Fleet
	who := env.Here().Name
	if name := f.Me.Member.Name; name != "" {
		who = name + "@" + who
	}
	var health string
	switch {
	case f.DaemonError != nil:
		health = theme.Bad.Render("✗ daemon down")
	case !env.InTeam():
		health = theme.Dim.Render("no team")
	case proto.CodeOf(f.ServerError) == proto.CodeNoTeam:
		health = theme.Dim.Render("enrolled, no member")
	case proto.CodeOf(f.ServerError) == proto.CodeUnauthenticated:
		health = theme.Bad.Render("✗ not admitted")
	case f.ServerError != nil:
		health = theme.Bad.Render("✗ server down")
	case f.Connecting:
		health = theme.Dim.Render("○ connecting")
	default:
		health = theme.Good.Render("● connected")
		if ms := env.Here().LatencyMS; ms > 0 && env.Enrolled(env.Here()) && width >= roomy {
			health += theme.Dim.Render(" " + strconv.Itoa(int(math.Ceil(ms))) + " ms")
		}
	}
	if context := f.Me.Context; context != "" && width >= roomy {
		health = theme.Accent.Render(theme.Cut(theme.Clean(context), width/5)) + "  " + health
	}
	left := " " + theme.Strong.Render(theme.Cut(theme.Clean(who), width/3)) + "  " + health + " "
	counts := []string{theme.Count(len(f.Machines), "machine"), theme.Count(len(f.Panes), "pane")}
	if n := env.Count(proto.Working); n > 0 && width >= wide {
		counts = append(counts, theme.Busy.Render("● "+strconv.Itoa(n)+" working"))
	}
	if n := env.Count(proto.Failed); n > 0 && width >= wide {
		counts = append(counts, theme.Bad.Render("✗ "+strconv.Itoa(n)+" failed"))
	}
	if env.Forwards > 0 {
		counts = append(counts, theme.Good.Render(theme.Count(env.Forwards, "forward")))
	}
	if n := len(env.Waiting); n > 0 {
		counts = append(counts, theme.Warn.Render("▲ "+strconv.Itoa(n)+" waiting"))
	}
	right := func() string { return strings.Join(counts, theme.Dim.Render(" · ")) + " " }
	for len(counts) > 0 && ansi.StringWidth(left+right()) > width {
		counts = counts[1:]
	}
	return theme.Spread(left, right(), width)
}

// Fault returns why part of the fleet is out of date, or nil.
func Fault(env *view.Env) error {
	if f := env.Fleet; f.DaemonError != nil || proto.CodeOf(f.ServerError) == proto.CodeNoTeam {
		return f.DaemonError
	}
	return env.Fleet.ServerError
}

// Hints draws the keys of some scopes, greying out those that cannot be used. Those that do not
// fit go from the end, but the filter, help and the way out stay.
func Hints(scopes []keys.Scope, commands view.Commands, width int) string {
	var hints, kept []string
	for _, scope := range scopes {
		for _, b := range keys.In(scope) {
			command, ok := commands[b.Action]
			if !ok || command.Hidden || b.Hint == "" {
				continue
			}
			key, word := keys.Spell(b.Keys[0]), " "+cmp.Or(command.Hint, b.Hint)
			hint := theme.Accent.Render(key) + word
			if command.Why != "" {
				hint = theme.Dim.Render(key + word)
			}
			if slices.Contains([]keys.Action{keys.Back, keys.Filter, keys.Help, keys.Quit, keys.Cancel}, b.Action) || b.Action == keys.Palette && width >= wide {
				kept = append(kept, hint)
			} else {
				hints = append(hints, hint)
			}
		}
	}
	for {
		if line := " " + strings.Join(slices.Concat(hints, kept), "  "); len(hints) == 0 || ansi.StringWidth(line) <= width {
			return theme.Fit(line, width)
		}
		hints = hints[:len(hints)-1]
	}
}
