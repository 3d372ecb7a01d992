package chats

import (
	"context"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/markdown"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/transcript"
	"github.com/purserhq/purser/tui/internal/view"
)

// Standing draws, in at most so many lines, what a chat is asking, or what is wrong with it. It is empty if all is well.
func Standing(env *view.Env, c proto.Chat, width, rows int) []string {
	if c.Asking != nil {
		lines, whole := asking(c, width, rows)
		env.Showing(c.Asking.ID, whole)
		return lines
	} else if c.State == proto.NeedsYou || c.Phase == proto.PhaseSilent { // a failure is on the transcript
		lines := markdown.Hang(theme.Warn.Render("▲ "), theme.Warn.Wrap(c.Message, width-2))
		return lines[:min(len(lines), max(rows, 0))]
	}
	return nil
}

// asking draws a permission request, and reports whether all of it fits.
func asking(c proto.Chat, width, rows int) (lines []string, whole bool) {
	ask := c.Asking
	lines = markdown.Hang(theme.Warn.Render("▲ "), theme.Warn.Wrap(agentName(c)+" asks permission: "+ask.Title, width-2))
	if ask.Input != "" && !strings.Contains(ask.Title, ask.Input) {
		lines = append(lines, markdown.Margin("  ", transcript.Changes(ask.Input, width-2))...)
	}
	if !c.Caps.Has(access.Operate) {
		lines = append(lines, theme.Dim.Render("  Only the chat's host can answer."))
	}
	if whole = len(lines) <= rows && !ask.Cut; !whole {
		lines = append(lines[:min(len(lines), max(rows-1, 0))], theme.Warn.Render("  … there is more, in the transcript's detail"))
	}
	return lines, whole
}

// answer is the command that gives the waiting request an answer, if it offers that one. No key answers a
// request that has only just come under it.
func answer(env *view.Env, c proto.Chat, pick func(proto.AskOption) bool) view.Command {
	if c.Asking == nil {
		return view.Command{Why: "it is not asking permission", Hidden: true}
	} else if !c.Caps.Has(access.Operate) {
		return view.Command{Why: "only the chat's host can answer a permission request", Hidden: true}
	}
	ask := *c.Asking
	i := slices.IndexFunc(ask.Options, pick)
	if i < 0 {
		return view.Command{Why: "the agent does not offer that answer; " + keys.Label(keys.Attach) + " opens the chat, which numbers them", Hidden: true}
	}
	return view.Command{Why: env.WhyUnreachable(c.MachineID), Run: func() view.Outcome {
		if read, _ := env.Showed(ask.ID); !read {
			return view.Outcome{Err: proto.Errorf(proto.CodeChanged, "that request has only just appeared, so nothing was answered; read it, and press again")}
		}
		return view.Try("answering", "answered: "+ask.Options[i].Name, func(ctx context.Context) (proto.Chat, error) {
			return env.Client.Permit(ctx, client.ChatRef(c), proto.PermitArgs{Ask: ask.ID, Option: ask.Options[i].ID})
		})
	}}
}

func ofKind(kind string) func(proto.AskOption) bool {
	return func(o proto.AskOption) bool { return o.Kind == kind }
}

// refusal picks the answer that refuses once. Some agents offer only one that refuses for good, which gives nothing away.
func refusal(c proto.Chat) func(proto.AskOption) bool {
	if c.Asking != nil && !slices.ContainsFunc(c.Asking.Options, ofKind(proto.RejectOnce)) {
		return ofKind("reject_always")
	}
	return ofKind(proto.RejectOnce)
}
