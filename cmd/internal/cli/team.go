package cli

import (
	"context"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) teamCommands() []*cobra.Command {
	serve := a.serveCommand()
	serve.AddCommand(a.recoverCommand(), a.backupCommand(), a.restoreCommand(), a.migrateCommand())
	return []*cobra.Command{
		serve, a.hostCommand(), a.inviteCommand(), a.invitesCommand(), a.joinCommand(), a.leaveCommand(), a.contextCommand(),
		a.membersCommand(), a.groupsCommand(), a.devicesCommand(), a.machinesCommand(), a.describeCommand(),
	}
}

func joinFlags(flags *pflag.FlagSet, who *client.JoinOptions) {
	flags.StringVar(&who.As, "as", "", "your `name` in the team, unless the code has one (default: your user name)")
	flags.StringVar(&who.Machine, "machine", "", "this machine's `name` in the team (default: its host name)")
	flags.StringVar(&who.Context, "context", "", "keep the team under this `name` (default: the server's host name)")
}

// inviter makes a command that prints a code. It takes the flags that fit the request.
func (a *app) inviter(use, short string, request *proto.InviteRequest) *cobra.Command {
	var role, ttl string
	person, machine := !request.Machine && !request.Device, request.Machine
	cmd := a.command(use, short, 0, 1, func(ctx context.Context, args []string) error {
		if !exactlyOne(len(args) == 1, request.Machine, request.Device) {
			return usage("a code is for one of a person's NAME, --machine and --device; see `purser invite --help`")
		} else if len(args) == 1 {
			request.Name = args[0]
		}
		if request.Role = proto.Role(strings.ToLower(role)); ttl != "" {
			length, err := proto.ParseDuration(ttl)
			if err != nil {
				return err
			}
			request.TTLSeconds = length.Seconds()
		}
		invite, err := a.client.Invite(ctx, *request)
		if err != nil {
			return err
		}
		if code, err := proto.ParseJoinCode(invite.Code); err == nil {
			warnIfLoopback(code.Server.URL)
		}
		if request.Device {
			note("Whoever uses this code is you, on all your machines; keep it to yourself.")
		}
		note("To use this code, run `purser join CODE` within %s:", proto.FormatDuration(time.Until(invite.ExpiresAt)))
		return a.result(invite, proto.Clean(invite.Code, proto.MaxRequest))
	})
	cmd.Flags().StringVar(&ttl, "ttl", "", "how `long` the code works (default 1d, or for a device 15m)")
	if person {
		cmd.Flags().StringVar(&role, "role", "", "member (the default), admin or owner")
	} else if machine {
		cmd.Flags().IntVar(&request.Uses, "uses", 0, "how `many` machines (default 1)")
	}
	return cmd
}

func (a *app) inviteCommand() *cobra.Command {
	var request proto.InviteRequest
	cmd := a.inviter("invite (NAME | --machine | --device)", "Print a code that adds a member, or more machines or a device of yours", &request)
	cmd.Flags().BoolVar(&request.Machine, "machine", false, "enrol machines of yours, which get no member's credential")
	cmd.Flags().IntVar(&request.Uses, "uses", 0, "with --machine, how `many` (default 1)")
	cmd.Flags().BoolVar(&request.Device, "device", false, "sign one more device in as you")
	return cmd
}

func (a *app) invitesCommand() *cobra.Command {
	cmd := a.lister("invites", "List or cancel the codes that can still be used", func(ctx context.Context, _ []string) error {
		invites, err := a.client.Invites(ctx)
		if err != nil {
			return err
		}
		return listing(a, invites, "No unused codes. `purser invite` makes one.", "ID KIND FOR ROLE BY USES LEFT", func(i proto.Invite) []string {
			return []string{i.ID, i.Kind, i.Name, string(i.Role), i.By, strconv.Itoa(i.Uses), proto.FormatDuration(time.Until(i.ExpiresAt))}
		})
	})
	cmd.AddCommand(alias(a.command("cancel ID", "End a code", 1, 1, func(ctx context.Context, args []string) error {
		invite, err := a.client.CancelInvite(ctx, args[0])
		return a.done(invite, err, "That code no longer works.")
	}), "remove", "rm", "revoke"))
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
		before, _ := a.client.Status(client.Passive(ctx)) // with no daemon running, it says nothing
		me, err := a.client.Join(ctx, code, who)
		if err != nil {
			return err
		}
		if me.Member.Name != "" {
			note("You are %s (%s) in the team at %s.", me.Member.Name, me.Member.Role, me.Server.URL)
		}
		if all, _ := a.client.Contexts(); len(all) > 1 && me.Context != "" { // the joining is done, whatever this says
			note("It is now your current context, %s; `purser context` lists and switches them.", me.Context)
		}
		if own, _ := a.client.LocalAccess(client.Passive(ctx)); me.Machine != "" && (before.MachineID == me.MachineID || len(own.Grants) > 0) {
			note("This machine stays enrolled as %s, with its grants; `purser grants` lists them.", me.Machine)
		} else if me.Machine != "" {
			note("This machine is enrolled as %s. Nobody else can reach it until it is shared.", me.Machine)
			a.adviseMachine(ctx)
		} else if !who.NoMachine {
			note("This machine stays in the team that it is enrolled in, since a machine is in only one.")
		}
		return a.result(me, "")
	})
	joinFlags(cmd.Flags(), &who)
	cmd.Flags().BoolVar(&who.NoMachine, "no-machine", false, "join without enrolling this machine")
	return cmd
}

// adviseMachine says what would keep a newly enrolled machine from being online, now or after a reboot.
func (a *app) adviseMachine(ctx context.Context) {
	status, err := a.client.Status(ctx)
	for _, problem := range status.Problems {
		note("purser: %s", problem)
	}
	if err == nil && !status.Linked {
		note("purser: its link is not up yet (%s)%s", status.LinkError, when(networkEnvDiffers(a.home), "; `purser daemon restart` gives the daemon this shell's proxy settings"))
	}
	if !a.hasService() {
		note("`purser service install` brings it back after a reboot.")
	}
}

func (a *app) leaveCommand() *cobra.Command {
	var options client.LeaveOptions
	cmd := a.command("leave", "Leave the team, and take this machine out of it; the panes run on", 0, 0, func(ctx context.Context, _ []string) error {
		me, err := a.client.Membership()
		if err != nil {
			return err
		}
		if me.Context == "" {
			err = a.confirm("Take %s out of the team at %s, and end the grants on it?", me.Machine, me.Server.URL)
		} else {
			err = a.confirm("Leave the team at %s? Your devices, grants and machines there all end.", me.Server.URL)
		}
		if err != nil {
			return err
		}
		_, standing := a.client.Me(ctx)
		if err := a.client.Leave(ctx, options); err != nil {
			return err
		}
		if status, _ := a.client.Status(ctx); status.Team == me.Team { // the leaving is done, whatever this says
			note("purser: this machine is someone else's, and stays enrolled with its grants; `purser leave` again takes it out too")
		}
		if standing != nil && me.Context != "" {
			return a.done(me, nil, "Forgot the team at %s here. The server did not take this device's word (%v), so unless you were removed, you are a member until an admin runs `purser members remove %s`.",
				me.Server.URL, standing, me.Member.Name)
		}
		return a.done(me, nil, "Left the team at %s.", me.Server.URL)
	})
	cmd.Flags().BoolVar(&options.Machines, "machines", false, "also remove the other machines that you keep")
	cmd.Flags().BoolVar(&options.Force, "force", false, "forget the team here even if its server cannot be told")
	return a.asking(cmd)
}

func (a *app) contextCommand() *cobra.Command {
	use := func(_ context.Context, args []string) error {
		if err := a.client.UseContext(args[0]); err != nil {
			return err
		}
		me, err := a.client.Membership()
		return a.done(me, err, "Now in %s, as %s at %s.", me.Context, me.Member.Name, me.Server.URL)
	}
	cmd := a.lister("context [NAME]", "List the teams that you are in, or switch to one", func(ctx context.Context, args []string) error {
		if len(args) == 1 {
			return use(ctx, args)
		}
		type shown struct {
			Name    string `json:"name"`
			Current bool   `json:"current"`
			client.Membership
		}
		all, err := a.client.Contexts()
		if err != nil {
			return err
		}
		me, _ := a.client.Membership() // with none, none is current
		var rows []shown
		for _, m := range all {
			rows = append(rows, shown{m.Context, m.Context == me.Context, m})
		}
		return listing(a, rows, "No contexts. `purser join CODE` or `purser host` makes one.", "CONTEXT CURRENT SERVER MEMBER MACHINE", func(c shown) []string {
			return []string{c.Name, when(c.Current, "*"), c.Server.URL, c.Member.Name, c.Machine}
		})
	})
	var force bool
	remove := alias(a.command("remove NAME", "Sign this device out of a team; you stay a member, and the machine enrolled", 1, 1, func(ctx context.Context, args []string) error {
		a.client.InContext(args[0])
		me, err := a.client.Membership()
		if err == nil {
			err = a.confirm("Sign this device out of %s? Signing in again needs a code from another of your devices.", me.Server.URL)
		}
		if err == nil {
			err = a.client.SignOut(ctx, force)
		}
		return a.done(me, err, "Signed out of %s.", args[0])
	}), "rm")
	remove.Flags().BoolVar(&force, "force", false, "forget it even if its server cannot be told")
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.AddCommand(a.asking(remove),
		alias(a.command("use NAME", "Switch to a team", 1, 1, use), "switch"),
		a.command("rename NAME NEW", "Give a context another name", 2, 2, func(_ context.Context, args []string) error {
			return a.done(struct{}{}, a.client.RenameContext(args[0], args[1]), "%s is now %s.", args[0], args[1])
		}))
	return alias(cmd, "contexts")
}
