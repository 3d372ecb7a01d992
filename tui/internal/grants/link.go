package grants

import (
	"context"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/qr"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// byLink is the choice, among whom to share with, of whoever opens a link.
const byLink = "link"

func linkNotes(env *view.Env, m proto.Machine, t *terms) []form.Note {
	who := "Anyone with the link"
	if t.caps() != access.Observe {
		who = "The first to open the link"
	}
	notes := consequences(who, t.caps(), t.on, m)
	for i := 1; i < len(notes); i++ {
		notes[i].Text = strings.ReplaceAll(notes[i].Text, who, "your guest")
	}
	if len(env.Others()) == 0 {
		notes = append(notes, form.Note{Text: "Nobody else is in the team; press " + keys.Label(keys.Invite) + " in Team (" + keys.Label(keys.ShowTeam) + ") to invite someone."})
	}
	return notes
}

func makeLink(env *view.Env, m proto.Machine, on access.Target, terms proto.GrantChange) view.Outcome {
	request := proto.LinkRequest{Machine: m.ID, On: on, Control: terms.Caps != access.Observe, Lifetime: terms.Lifetime, History: *terms.History}
	return view.Outcome{Doing: "making a link", Work: func(ctx context.Context) view.Outcome {
		made, err := env.Client.MakeLink(ctx, request)
		if err != nil {
			return view.Outcome{Err: err}
		}
		page := linkPage{env: env, link: made}
		page.code, page.codeWidth = qr.Lines(made.URL)
		return view.Outcome{Open: page}
	}}
}

// linkPage shows a link on lines of its own, so that selecting it with the mouse takes nothing else.
type linkPage struct {
	env       *view.Env
	link      proto.Link
	code      []string
	codeWidth int
}

func (p linkPage) Scopes() []keys.Scope { return []keys.Scope{keys.InInvite} }

func (p linkPage) Commands() view.Commands {
	return view.Commands{
		keys.Cancel: view.Dismiss(),
		keys.Copy: {Run: func() view.Outcome {
			return view.Outcome{Copy: p.link.URL, Say: "copied the link, if your terminal allows that"}
		}},
	}
}

func (p linkPage) Input(tea.Msg) {}

func (p linkPage) words(width int) []string {
	g, gap := p.link.Grant, []string{""}
	who := fmt.Sprintf("Anyone who has this link, in up to %d browsers,", proto.MaxBrowsers)
	if g.Caps != access.Observe {
		who = "Only the first browser to open this link"
	}
	lines := slices.Concat(
		gap, theme.Strong.Wrap("A link to "+view.Where(g), width),
		gap, theme.Plain.Wrap(fmt.Sprintf("%s can %s (%s).", who, can(g.Caps, g.On), p.env.Left(g.ExpiresAt)), width),
		gap, theme.Plain.Wrap("It is not shown again; y copies it. It is "+g.To+" in Grants, where "+keys.Label(keys.Revoke)+" revokes it.", width),
	)
	for _, warning := range p.link.Warnings() {
		lines = slices.Concat(lines, gap, theme.Warn.Wrap("▲ "+strings.ToUpper(warning[:1])+warning[1:]+".", width))
	}
	return lines
}

func (p linkPage) Render(width, height int) []string {
	const narrowest = 30
	lines := strings.Split(ansi.Hardwrap(p.link.URL, max(width, 1), true), "\n")
	if beside := width - p.codeWidth - 2; beside >= narrowest && len(lines)+len(p.code) <= height {
		words := p.words(beside)
		for i := range max(len(words), len(p.code)) {
			line := strings.Repeat(" ", p.codeWidth)
			if i < len(p.code) {
				line = p.code[i]
			}
			if i < len(words) {
				line += "  " + words[i]
			}
			lines = append(lines, line)
		}
	} else {
		lines = slices.Concat(lines, p.words(width), []string{""}, theme.Dim.Wrap("A larger window shows it as a QR code too.", width))
	}
	return theme.Fill(lines, width, height)
}
