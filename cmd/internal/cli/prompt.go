package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
)

// answered is what `chat prompt --wait --json` prints.
type answered struct {
	proto.Prompted
	// Text is all that the agent said in the turn, and Stop why that ended.
	Text string `json:"text"`
	Stop string `json:"stop"`
}

func (a *app) promptCommand() *cobra.Command {
	var wait bool
	var file, timeout string
	cmd := a.command("prompt CHAT [TEXT]", "Queue a prompt; - or a pipe is standard input", 1, 2, func(ctx context.Context, args []string) (err error) {
		text := []byte(strings.Join(args[1:], ""))
		switch {
		case len(args) == 2 && file != "":
			return usage("give the text or --file, not both")
		case file != "" || string(text) == "-" || len(args) == 1 && piped():
			if text, err = readInput(cmp.Or(file, "-")); err != nil {
				return err
			}
			text = []byte(strings.TrimRight(string(text), "\n"))
		}
		if timeout != "" {
			limit, err := proto.ParseDuration(timeout)
			if err != nil {
				return err
			}
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, limit, proto.Errorf(proto.CodeTimeout, "the turn has not ended after %s, and goes on; `purser chat cancel %s` stops it", timeout, args[0]))
			defer cancel()
			wait = true
		}
		prompted, err := a.client.Prompt(ctx, args[0], string(text))
		if err != nil {
			return err
		} else if prompted.Ahead > 0 {
			note("Queued, behind %d.", prompted.Ahead)
		}
		if !wait {
			return a.result(prompted, "")
		}
		return a.awaitTurn(ctx, args[0], prompted)
	})
	cmd.Flags().BoolVar(&wait, "wait", false, "print the answer as it comes, and fail unless the turn ends well")
	cmd.Flags().StringVar(&timeout, "timeout", "", "wait, but for no `longer` than this")
	cmd.Flags().StringVar(&file, "file", "", "take the prompt from this `file`")
	return cmd
}

func (a *app) awaitTurn(ctx context.Context, name string, prompted proto.Prompted) error {
	var (
		said     strings.Builder
		last     proto.RecordKind
		end      *proto.ChatRecord
		chat     proto.Chat
		printErr error
	)
	say := func(text string) {
		if said.WriteString(text); !a.json && printErr == nil {
			_, printErr = io.WriteString(a.out, text)
		}
	}
	take := func(u proto.ChatUpdate) bool {
		if u.Chat != nil && chat.ID != "" && u.Chat.Conversation != chat.Conversation {
			return false
		} else if u.Chat != nil {
			if u.Chat.Phase == proto.PhaseSilent && chat.Phase != proto.PhaseSilent {
				note("purser: %s", u.Chat.Message)
			}
			chat = *u.Chat
		}
		for _, r := range u.Records {
			switch {
			case r.Turn != prompted.Turn || end != nil:
				continue
			case r.Kind == proto.RecordMessage:
				if said.Len() > 0 && (last != r.Kind || r.Starts) {
					say(when(!strings.HasSuffix(said.String(), "\n"), "\n") + "\n")
				}
				say(r.Text)
			case r.Kind == proto.RecordAsk && r.Ask != nil:
				how := "the chat's host must answer"
				if chat.Caps.Has(access.Operate) {
					how = "`purser chat permit " + name + "` answers"
				}
				note("The agent asks permission: %s; %s.", r.Ask.Title, how)
			case r.Kind == proto.RecordNotice:
				note("purser: %s", withDetail(r.Text, r.Detail))
				continue
			case r.Kind == proto.RecordEnd:
				end = &r
			}
			last = r.Kind
		}
		return end == nil && printErr == nil
	}
	machine, _ := client.Split(name)
	ref := machine + "/" + prompted.Chat
	err := a.client.AttachChat(ctx, ref, proto.ChatAttachArgs{After: &prompted.After, Preview: true},
		func(first proto.ChatAttachment) bool {
			return take(proto.ChatUpdate{Records: first.Records, Chat: &first.Chat})
		}, take)
	result := answered{Prompted: prompted, Text: said.String()}
	if said.Len() > 0 && !strings.HasSuffix(said.String(), "\n") {
		say("\n")
	}
	if err = cmp.Or(err, printErr); err != nil {
		return err
	} else if end == nil {
		return proto.Errorf(proto.CodeFailed, "the chat was cleared or switched before the turn ended; prompt again")
	} else if end.Stop != proto.StopDone {
		return proto.Errorf(proto.CodeFailed, "%s", withDetail(end.Says(), end.Detail))
	}
	if result.Stop = end.Stop; chat.Caps.Has(access.Operate) {
		if now, err := a.client.Chat(ctx, ref); err == nil && now.State == proto.Done {
			_, _ = a.client.ChatSeen(ctx, ref) // if it stays on the list, that does no harm
		}
	}
	return a.result(result, "")
}

func (a *app) permitCommand() *cobra.Command {
	var id string
	cmd := a.command("permit CHAT [allow | deny | NUMBER]", "Show the permission request that waits, or answer it", 1, 2, func(ctx context.Context, args []string) error {
		chat, err := a.client.Chat(ctx, args[0])
		if err != nil {
			return err
		} else if !chat.Caps.Has(access.Operate) {
			return proto.Errorf(proto.CodeDenied, "answering an agent's permission request needs operate; ask the chat's host")
		} else if chat.Asking == nil || id != "" && id != chat.Asking.ID {
			return proto.Errorf(proto.CodeChanged, "%s is not asking %s, so nothing was answered; `purser chat transcript %s` shows where it is", chat.Name, cmp.Or(when(id != "", "that now"), "permission"), args[0])
		}
		ask := *chat.Asking
		shown := askText(ask)
		if len(args) == 1 {
			return a.result(ask, shown)
		}
		answer := strings.ToLower(strings.TrimSpace(args[1]))
		i := slices.IndexFunc(ask.Options, func(o proto.AskOption) bool {
			return o.ID == answer || o.Kind == answer || answer == "allow" && o.Kind == proto.AllowOnce || answer == "deny" && o.Kind == proto.RejectOnce
		})
		if i < 0 {
			return usage("%.40q is not one of the answers; `purser chat permit %s` numbers them", args[1], args[0])
		}
		if id == "" && !a.yes && canAsk() {
			fmt.Fprintln(os.Stderr, shown)
			if err := a.confirm("Answer %q?", ask.Options[i].Name); err != nil {
				return err
			}
		}
		chat, err = a.client.Permit(ctx, args[0], proto.PermitArgs{Ask: ask.ID, Option: ask.Options[i].ID})
		return a.done(chat, err, "Answered %q to: %s", ask.Options[i].Name, ask.Title)
	})
	cmd.Flags().StringVar(&id, "ask", "", "answer only if the request is still the one with this `id`")
	return a.asking(cmd)
}

func askText(ask proto.Ask) string {
	text := ask.Title + "\n" + indent(ask.Input+when(ask.Cut, "\n… (the transcript has the rest)"), "    ")
	for _, o := range ask.Options {
		text += fmt.Sprintf("  %s  %s\n", o.ID, o.Name)
	}
	return strings.TrimRight(text, "\n")
}
