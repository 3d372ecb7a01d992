package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

// itemCommands act on one item of the queue.
func (a *app) itemCommands() []*cobra.Command {
	var claim proto.ClaimArgs
	forced := func(cmd *cobra.Command) *cobra.Command {
		cmd.Flags().BoolVar(&claim.Force, "force", false, "even if someone else has claimed it")
		return cmd
	}
	return []*cobra.Command{
		a.command("explain PANE", "Say which signal decided a pane's state, and what the others say", 1, 1, a.explain),
		forced(a.command("claim PANE", "Show everyone that you are dealing with it", 1, 1, func(ctx context.Context, args []string) error {
			return a.paneResult(a.client.Claim(ctx, args[0], claim))
		})),
		forced(a.command("release PANE", "Give up a claim", 1, 1, func(ctx context.Context, args []string) error {
			return a.paneResult(a.client.Release(ctx, args[0], claim))
		})),
		a.snoozeCommand(), a.answerCommand(),
		a.command("ack PANE", "Take a pane or a chat off the list", 1, 1, func(ctx context.Context, args []string) error {
			p, err := a.client.Acknowledge(ctx, args[0])
			if proto.CodeOf(err) == proto.CodeNotFound {
				if chat, chatErr := a.client.ChatSeen(ctx, args[0]); chatErr == nil {
					return a.result(chat, "")
				}
			}
			return a.paneResult(p, err)
		}),
	}
}

func (a *app) explain(ctx context.Context, args []string) error {
	e, err := a.client.Explain(ctx, args[0])
	if err != nil {
		return err
	} else if a.json {
		return a.printJSON(e)
	}
	p := e.Pane
	verdict := fmt.Sprintf("%s is %s, decided by %s%s", p.Name, p.State, p.Source, when(p.Message != "", ": "+p.Message))
	if p.Source == "" {
		verdict = p.Name + " is unknown, since no signal says anything sure"
	}
	if err := a.result(nil, verdict+"\n"); err != nil {
		return err
	}
	return listing(a, e.Signals, "", "SIGNAL SAYS WHY", func(s proto.Signal) []string {
		return []string{s.Source, cmp.Or(string(s.State), "-") + when(s.Decided, " *"), s.Why}
	})
}

func (a *app) snoozeCommand() *cobra.Command {
	length, wake := proto.FormatDuration(proto.DefaultSnooze), false
	cmd := a.command("snooze PANE [DURATION]", "Take it off everyone's list for a time", 1, 2, func(ctx context.Context, args []string) error {
		d, err := proto.ParseDuration(append(args, length)[1])
		if err != nil {
			return err
		} else if wake {
			return a.paneResult(a.client.Snooze(ctx, args[0], 0))
		}
		p, err := a.client.Snooze(ctx, args[0], d)
		return a.done(p, err, "%s comes back in %s, or when it asks something else.", p.Name, proto.FormatDuration(d))
	})
	cmd.Flags().StringVar(&length, "for", length, "how `long`")
	cmd.Flags().BoolVar(&wake, "wake", false, "put it back now")
	return cmd
}

func (a *app) answerCommand() *cobra.Command {
	var args proto.AnswerArgs
	cmd := a.command("answer PANE [TEXT]", "Type an answer, unless what the pane asks has changed or anyone has typed since you saw it", 1, 2, func(ctx context.Context, words []string) error {
		if args.Text = strings.Join(words[1:], ""); args.Item == "" {
			if !canAsk() {
				return usage("say what you saw, with --item and the `item` of `purser attention --json`; or use `purser send`, which types regardless")
			}
			e, err := a.client.Explain(ctx, words[0])
			if err != nil {
				return err
			} else if args.Item = e.Pane.Item; args.Item != "" {
				fmt.Fprintln(os.Stderr, strings.Join(e.Prompt, "\n")+"\n")
				if err := a.confirm("Answer that?"); err != nil {
					return err
				}
			}
		}
		return a.paneResult(a.client.Answer(ctx, words[0], args))
	})
	cmd.Flags().StringVar(&args.Item, "item", "", "the `token` of what you saw; at a terminal, it is shown to you instead")
	cmd.Flags().StringArrayVar(&args.Keys, "key", nil, "then press this `key`, by its tmux name; repeatable")
	cmd.Flags().BoolVar(&args.Enter, "enter", false, "then press Enter")
	return cmd
}

func (a *app) notifyCommand() *cobra.Command {
	var state, pane string
	cmd := a.command("notify [TEXT]", "From inside a pane or a chat, say that it needs someone, or what else it is doing", 0, -1, func(ctx context.Context, words []string) error {
		args := proto.NotifyArgs{State: proto.State(strings.ToLower(strings.TrimSpace(state))), Text: proto.Clean(strings.Join(words, " "), proto.MaxAlert)}
		if id := os.Getenv(proto.EnvChat); pane == "" && id != "" {
			chat, err := a.client.NotifyChat(ctx, id, args)
			if err != nil {
				return err
			}
			return a.result(chat, "")
		} else if pane == "" && len(client.Inside()) == 0 {
			return usage("this is not a Purser pane; run it in one, or name one with --pane")
		} else if pane == "" {
			own, err := a.client.OwnPane(ctx)
			if pane = own.ID; err != nil {
				return err
			}
		}
		return a.paneResult(a.client.Notify(ctx, pane, args))
	})
	cmd.Flags().StringVar(&state, "state", string(proto.NeedsYou), "needs-you, working, done, failed or idle; unknown takes it back")
	cmd.Flags().StringVar(&pane, "pane", "", "speak for this `pane` instead")
	return cmd
}
