package cli

import (
	"context"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) teamCommands() []*cobra.Command {
	return []*cobra.Command{
		a.serveCommand(), a.hostCommand(), a.inviteCommand(), a.joinCommand(),
		a.command("members", "List the team's members", 0, 0, func(ctx context.Context, _ []string) error {
			members, err := a.client.Members(ctx)
			if err != nil {
				return err
			}
			return listing(a, members, "No members.", "MEMBER ID ROLE", func(m proto.Member) []string { return []string{m.Name, m.ID, string(m.Role)} })
		}),
		a.command("machines", "List the team's machines that you can see", 0, 0, func(ctx context.Context, _ []string) error {
			machines, err := a.client.Machines(ctx)
			if err != nil {
				return err
			}
			return listing(a, machines, "No machines. `purser invite --machine` makes a code that enrols one.", "MACHINE ID STATUS CUSTODIAN VERSION", func(m proto.Machine) []string {
				status := "online"
				if !m.Online {
					if status = "offline"; !m.LastSeen.IsZero() {
						status += " " + proto.FormatDuration(time.Since(m.LastSeen))
					}
				}
				return []string{m.Name, m.ID, status, m.Custodian, m.Version}
			})
		}),
	}
}

func joinFlags(flags *pflag.FlagSet, who *client.JoinOptions) {
	flags.StringVar(&who.As, "as", "", "your `name` in the team, unless the code has one (default: your user name)")
	flags.StringVar(&who.Machine, "machine", "", "this machine's `name` in the team (default: its host name)")
}

func (a *app) inviteCommand() *cobra.Command {
	var request proto.InviteRequest
	var role, ttl string
	cmd := a.command("invite (NAME | --machine)", "Print a code that adds a member, or enrols more machines of yours", 0, 1, func(ctx context.Context, args []string) error {
		if request.Machine == (len(args) == 1) {
			return usage("name the person to invite, or give --machine")
		} else if !request.Machine {
			request.Name = args[0]
		}
		if request.Role = proto.Role(strings.ToLower(role)); ttl != "" {
			length, err := proto.ParseDuration(ttl)
			if err != nil {
				return err
			}
			request.TTLSeconds = length.Seconds()
		}
		invite, err := a.client.Invite(ctx, request)
		if err != nil {
			return err
		}
		if code, err := proto.ParseJoinCode(invite.Code); err == nil {
			warnIfLoopback(code.Server.URL)
		}
		note("To use this code, run `purser join CODE` within %s:", proto.FormatDuration(time.Until(invite.ExpiresAt)))
		return a.result(invite, proto.Clean(invite.Code, proto.MaxRequest))
	})
	cmd.Flags().StringVar(&role, "role", "", "member (the default), admin or owner")
	cmd.Flags().StringVar(&ttl, "ttl", "", "how `long` the code works (default 1d)")
	cmd.Flags().BoolVar(&request.Machine, "machine", false, "enrol machines of yours instead")
	cmd.Flags().IntVar(&request.Uses, "uses", 0, "with --machine, how many (default 1)")
	return cmd
}

func (a *app) joinCommand() *cobra.Command {
	var who client.JoinOptions
	cmd := a.command("join CODE", "Join a team and enrol this machine; CODE may be - for standard input", 1, -1, func(ctx context.Context, args []string) error {
		if who.NoMachine && who.Machine != "" {
			return usage("give --machine or --no-machine, not both")
		}
		code := strings.Join(args, "") // one that was pasted with spaces
		if code == "-" {
			text, err := io.ReadAll(io.LimitReader(os.Stdin, proto.MaxRequest))
			if err != nil {
				return err
			}
			code = string(text)
		}
		me, err := a.client.Join(ctx, code, who)
		if err != nil {
			return err
		}
		if me.Member.Name != "" {
			note("You are %s (%s) in the team at %s.", me.Member.Name, me.Member.Role, me.Server.URL)
		}
		if me.Machine != "" {
			note("This machine is enrolled as %s. Nobody else can reach it until it is shared.", me.Machine)
		}
		return a.result(me, "")
	})
	joinFlags(cmd.Flags(), &who)
	cmd.Flags().BoolVar(&who.NoMachine, "no-machine", false, "join without enrolling this machine")
	return cmd
}
