package grants

import (
	"context"
	"net"
	"net/url"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

func whyNoInvite(env *view.Env) string {
	if why := whyNoServer(env); why != "" {
		return why
	}
	if slices.ContainsFunc(env.Fleet.Members, func(m proto.Member) bool { return m.ID == env.Fleet.Me.Member.ID && m.Role == proto.RoleMember }) {
		return "only an owner or admin can invite; ask one of them"
	}
	return ""
}

func inviteForm(env *view.Env) *form.Form {
	name := form.NewText("Their name", "")
	return &form.Form{
		Title: "Invite someone", Verb: "make a code", Fields: []form.Field{name},
		Notes: func() []form.Note {
			return []form.Note{{Text: "They join as a member, and reach nothing of yours until you grant it."}}
		},
		Submit: func() view.Outcome {
			request := proto.InviteRequest{Name: strings.TrimSpace(name.Value())}
			if request.Name == "" {
				return view.Outcome{Err: proto.Errorf(proto.CodeInvalid, "type the name that they will have in the team")}
			}
			return view.Outcome{Doing: "making a code", Work: func(ctx context.Context) view.Outcome {
				invite, err := env.Client.Invite(ctx, request)
				if err != nil {
					return view.Outcome{Err: err}
				}
				return view.Outcome{Open: invitePage{env, invite}}
			}}
		},
	}
}

// invitePage shows a code with nothing beside it, so that selecting it with the mouse takes it whole.
type invitePage struct {
	env    *view.Env
	invite proto.Invite
}

// command quotes the code, so that it survives the line breaks that copying from the screen adds.
func (p invitePage) command() string { return "purser join '" + theme.Clean(p.invite.Code) + "'" }

func (p invitePage) Scope() keys.Scope { return keys.InInvite }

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
	gap := []string{""}
	lines := slices.Concat(
		gap, theme.Strong.Wrap("Have "+p.invite.Name+" run this:", width),
		gap, strings.Split(ansi.Hardwrap(p.command(), max(width, 1), true), "\n"),
		gap, theme.Plain.Wrap("It works once, within "+left+", and is not shown again. Press y to copy it, or select it; line breaks in it do no harm.", width),
	)
	if onLoopback(p.invite.Code) {
		lines = slices.Concat(lines, gap, theme.Warn.Wrap("▲ The code names a loopback address, so it works only on the server's own machine.", width))
	}
	page := make([]string, max(height, 0))
	copy(page, lines)
	for i := range page {
		page[i] = theme.Fit(page[i], width)
	}
	return page
}

func onLoopback(code string) bool {
	parsed, _ := proto.ParseJoinCode(code) // a code that cannot be read names no address
	u, err := url.Parse(parsed.Server.URL)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}
