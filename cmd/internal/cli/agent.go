package cli

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui"
)

func (a *app) agentCommand() *cobra.Command {
	cmd := a.command("agent", "Make and start long-lived agents, each with a brief and a credential", 0, 0, func(ctx context.Context, _ []string) error {
		return a.listAgents(ctx, "")
	})
	cmd.Long = cmd.Short + ".\n\nNAME is [MACHINE/]NAME."
	brief := a.command("brief NAME", "Print an agent's brief, as it now is", 1, 1, func(ctx context.Context, args []string) error {
		machine, name := client.Split(args[0])
		text, err := a.client.Brief(ctx, machine, name)
		if err != nil {
			return err
		}
		return a.result(proto.TextArgs{Text: text}, strings.TrimSuffix(text, "\n"))
	})
	brief.AddCommand(a.backfillCommand())
	cmd.AddCommand(a.newAgentCommand(), alias(a.onMachine("ls", "List agents", a.listAgents), "list"), a.startAgentCommand(), brief, a.removeAgentCommand())
	return cmd
}

// onAgent makes a command whose arguments are [[MACHINE/]NAME] [-- COMMAND...], with --machine.
func (a *app) onAgent(use, short string, least, most int, run func(ctx context.Context, machine, name string, command []string) error) (cmd *cobra.Command) {
	var machine string
	cmd = a.command(use, short, least, most, func(ctx context.Context, words []string) error {
		name, command, err := nameAndCommand(cmd, words, &machine)
		if err != nil {
			return err
		}
		return run(ctx, machine, name, command)
	})
	cmd.Flags().StringVar(&machine, "machine", "", "on this `machine`")
	return cmd
}

func (a *app) newAgentCommand() *cobra.Command {
	var args proto.AgentArgs
	cmd := a.onAgent("new NAME --reference DIR", "Make an agent: its record, directory, credential and brief; and print its id", 1, 1, func(ctx context.Context, machine, name string, _ []string) (err error) {
		if args.Name = name; args.Reference != "" && !strings.HasPrefix(args.Reference, "~") && a.client.IsLocal(ctx, machine) {
			if args.Reference, err = filepath.Abs(args.Reference); err != nil {
				return err
			}
		}
		agent, err := a.client.NewAgent(ctx, machine, args)
		if err != nil {
			return err
		}
		if note("%s is briefed, in %s; `purser agent start %s` starts it.", agent.Name, agent.Dir, when(machine != "", machine+"/")+agent.Name); agent.Problem != "" {
			note("purser: %s", agent.Problem)
		}
		return a.result(agent, proto.Clean(agent.ID, proto.MaxName))
	})
	cmd.Flags().StringVar(&args.Reference, "reference", "", "the `folder` that it is to know; nothing is written there")
	cmd.Flags().StringVar(&args.Profile, "profile", "", "the `profile` that starts it (default: as for a chat)")
	return cmd
}

func (a *app) listAgents(ctx context.Context, machine string) error {
	agents, err := a.client.Agents(ctx, machine)
	if err != nil {
		return err
	}
	return listing(a, agents, "No agents. `purser agent new NAME --reference DIR` makes one.", "AGENT ID PROFILE IN PID PANES AGE REFERENCE PROBLEM", func(agent proto.Agent) []string {
		return []string{
			agent.Name, agent.ID, agent.Profile, cmp.Or(agent.Pane, agent.Chat), when(agent.PID != 0, fmt.Sprint(agent.PID)),
			when(len(agent.Panes) > 0, fmt.Sprint(len(agent.Panes))), ago(agent.Created), agent.Reference, agent.Problem,
		}
	})
}

func (a *app) startAgentCommand() *cobra.Command {
	var args proto.StartAgentArgs
	var attach bool
	cmd := a.onAgent("start NAME [--chat] [--profile P | -- COMMAND...]", "Start an agent in a pane or a chat, and print that one's id", 1, -1, func(ctx context.Context, machine, name string, command []string) (err error) {
		if attach && tui.CheckTerminal() != nil {
			return usage("--attach needs a terminal; leave it out in a script")
		}
		args.Name, args.Command, args.BaseEnv = name, command, a.envFor(ctx, machine)
		if len(command) > 0 && args.BaseEnv != nil && strings.Contains(command[0], "/") { // it starts in its own directory
			if command[0], err = filepath.Abs(command[0]); err != nil {
				return err
			}
		}
		agent, err := a.client.StartAgent(ctx, machine, args)
		if err != nil {
			return err
		} else if agent.Problem != "" {
			note("purser: %s", agent.Problem)
		}
		place := proto.Clean(cmp.Or(agent.Chat, agent.Pane), proto.MaxName)
		if err := a.result(agent, place); err != nil {
			return err
		}
		switch place = machine + "/" + place; {
		case attach && args.InChat:
			return a.attachChat(ctx, place)
		case attach:
			return a.attach(ctx, place, false)
		case args.InChat:
			_, err = a.awaitStart(ctx, place)
		}
		return err
	})
	cmd.Flags().BoolVar(&args.InChat, "chat", false, "start it in a chat, and not in a pane")
	cmd.Flags().StringVar(&args.Profile, "profile", "", "use this `profile`, this once")
	cmd.Flags().BoolVar(&attach, "attach", false, "attach to it")
	return cmd
}

func (a *app) backfillCommand() *cobra.Command {
	var args proto.BackfillArgs
	cmd := a.onAgent("backfill [NAME]", "Append the sections whose markers a brief lacks; with no name, to every agent's", 0, 1, func(ctx context.Context, machine, name string, _ []string) error {
		args.Name = name
		results, err := a.client.Backfill(ctx, machine, args)
		if err != nil {
			return err
		}
		failed := false
		err = listing(a, results, "No agents.", "AGENT RESULT", func(r proto.Backfilled) []string {
			appended := cmp.Or(when(args.DryRun, "would append "), "appended ") + strings.Join(r.Sections, ", ")
			return []string{r.Agent, cmp.Or(r.Problem, when(len(r.Sections) > 0, appended), "has every section")}
		})
		for _, r := range results {
			failed = failed || r.Problem != ""
		}
		if err == nil && failed {
			return exitWith{code: 1}
		}
		return err
	})
	cmd.Flags().BoolVar(&args.DryRun, "dry-run", false, "say what would be appended, and change nothing")
	return cmd
}

func (a *app) removeAgentCommand() *cobra.Command {
	var args proto.RemoveAgentArgs
	cmd := a.onAgent("rm NAME", "End an agent and its credential, and delete its directory", 1, 1, func(ctx context.Context, machine, name string, _ []string) error {
		if args.Name = name; !args.Keep {
			if err := a.confirm("Remove %s, and delete its directory, with its brief and notes?", name); err != nil {
				return err
			}
		}
		agent, err := a.client.RemoveAgent(ctx, machine, args)
		return a.done(agent, err, "Removed %s.%s%s", agent.Name, when(args.Keep, " Its directory is kept, as "+agent.Dir+"."),
			when(len(agent.Panes) > 0, " The panes that it made run on: "+strings.Join(agent.Panes, ", ")+"."))
	})
	cmd.Flags().BoolVar(&args.Keep, "keep", false, "move its directory aside instead")
	return a.asking(alias(cmd, "remove"))
}
