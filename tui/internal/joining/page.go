package joining

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// invitePage shows a code with nothing beside it, so that selecting it with the mouse takes it whole.
type invitePage struct {
	env    *view.Env
	invite proto.Invite
	// lead says who is to run the command, or where.
	lead string
}

// command quotes the code, so that it survives the line breaks that copying from the screen adds.
func (p invitePage) command() string { return "purser join '" + theme.Clean(p.invite.Code) + "'" }

func (p invitePage) Scopes() []keys.Scope { return []keys.Scope{keys.InInvite} }

func (p invitePage) Commands() view.Commands {
	return view.Commands{
		keys.Cancel: view.Dismiss(),
		keys.Copy: {Run: func() view.Outcome {
			return view.Outcome{Copy: p.command(), Say: "copied the command, if your terminal allows that"}
		}},
	}
}

func (p invitePage) Input(tea.Msg) {}

func (p invitePage) Render(width, height int) []string {
	left := proto.FormatDuration(p.invite.ExpiresAt.Sub(p.env.Now))
	uses, gap := "once", []string{""}
	if p.invite.Uses > 1 {
		uses = strconv.Itoa(p.invite.Uses) + " times"
	}
	lines := slices.Concat(
		gap, theme.Strong.Wrap(p.lead, width),
		gap, strings.Split(ansi.Hardwrap(p.command(), max(width, 1), true), "\n"),
		gap, theme.Plain.Wrap("It works "+uses+", within "+left+", and is not shown again. Press y to copy it, or select it; line breaks in it do no harm.", width),
	)
	if onLoopback(p.invite.Code) {
		lines = slices.Concat(lines, gap, theme.Warn.Wrap("▲ The code names a loopback address, so it works only on the server's own machine.", width))
	}
	return theme.Fill(lines, width, height)
}

func onLoopback(code string) bool {
	parsed, _ := proto.ParseJoinCode(code) // a code that cannot be read names no address
	u, err := url.Parse(parsed.Server.URL)
	return err == nil && proto.IsLoopback(u.Hostname())
}
