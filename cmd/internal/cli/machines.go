package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

func (a *app) machinesCommand() *cobra.Command {
	cmd := a.lister("machines", "List or manage the team's machines that you can see", func(ctx context.Context, _ []string) error {
		machines, err := a.client.Machines(ctx)
		if err != nil {
			return err
		}
		return listing(a, machines, "No machines. `purser invite --machine` makes a code that enrols one.", "MACHINE ID STATUS CUSTODIAN VERSION CEILING", func(m proto.Machine) []string {
			status := "online"
			if !m.Online {
				status = "offline" + when(!m.LastSeen.IsZero(), " "+ago(m.LastSeen))
			}
			return []string{
				m.Name, m.ID, status, m.Custodian + when(m.TransferTo != "", " (to be "+m.TransferTo+")"), m.Version,
				when(!m.Ceiling.Has(access.Operate), cmp.Or(m.Ceiling.Strongest().String(), "nothing")),
			}
		})
	})
	cmd.AddCommand(a.transferCommand(),
		a.inviter("add", "Print a code that enrols more machines of yours", &proto.InviteRequest{Machine: true}),
		a.command("rename MACHINE NEW", "Give a machine another name; its grants stay", 2, 2, func(ctx context.Context, args []string) error {
			m, err := a.client.ChangeMachine(ctx, args[0], proto.MachineChange{Name: args[1]})
			return a.done(m, err, "%s is now %s.", args[0], m.Name)
		}),
		a.asking(alias(a.command("remove MACHINE", "Take a machine out of the team, and end its grants; its panes run on", 1, 1, func(ctx context.Context, args []string) error {
			if err := a.confirm("Take %s out of the team? Enrolling it again has to be done on it.", args[0]); err != nil {
				return err
			}
			m, err := a.client.RemoveMachine(ctx, args[0])
			return a.done(m, err, "%s is no longer in the team.", m.Name)
		}), "rm")))
	return cmd
}

func (a *app) transferCommand() *cobra.Command {
	var to string
	var confirm, cancel bool
	cmd := a.command("transfer [MACHINE] (--to WHO | --confirm | --cancel)", "Give a machine another custodian, once that is confirmed on it", 0, 2, func(ctx context.Context, args []string) error {
		if len(args) == 2 && to == "" {
			to, args = args[1], args[:1]
		}
		if len(args) == 2 || !exactlyOne(to != "", confirm, cancel) {
			return usage("give one of --to WHO, --confirm (on the machine itself) and --cancel")
		}
		me, err := a.client.Membership()
		if err != nil {
			return err
		}
		machine := cmp.Or(strings.Join(args, ""), me.Machine)
		here := a.client.IsLocal(ctx, machine)
		switch {
		case confirm && !here:
			return proto.Errorf(proto.CodeDenied, "a transfer is confirmed only on the machine itself; run this on %s", machine)
		case confirm:
			return a.confirmTransfer(ctx)
		case machine == "":
			return usage("this machine is not in the team; name the one to transfer")
		}
		m, err := a.client.ChangeMachine(ctx, machine, proto.MachineChange{TransferTo: new(proto.Holder(to))})
		if err == nil && here && !cancel {
			return a.confirmTransfer(ctx)
		} else if cancel {
			return a.done(m, err, "%s stays with %s.", m.Name, m.Custodian)
		}
		return a.done(m, err, "Proposed. Nothing changes until someone runs `purser machines transfer --confirm` on %s itself, within a day.", m.Name)
	})
	cmd.Flags().StringVar(&to, "to", "", "propose this `member`; on the machine itself, that confirms it too")
	cmd.Flags().BoolVar(&confirm, "confirm", false, "accept the transfer that was proposed for this machine")
	cmd.Flags().BoolVar(&cancel, "cancel", false, "withdraw the proposal")
	return a.asking(cmd)
}

func (a *app) confirmTransfer(ctx context.Context) error {
	status, err := a.client.Status(ctx)
	switch t := status.Transfer; {
	case err != nil:
		return err
	case t == nil && !status.Linked:
		return proto.Errorf(proto.CodeUnreachable, "this machine has no link to a server (%s); try again when `purser daemon status` shows one", cmp.Or(status.LinkError, "it is in no team"))
	case t == nil:
		return proto.Errorf(proto.CodeNotFound, "no transfer of %s is proposed; its custodian or an admin proposes one with `purser machines transfer %[1]s --to WHO`", status.Machine)
	}
	t := status.Transfer
	if all, _ := a.client.Contexts(); len(all) > 0 { // only a warning
		note("purser: this machine holds %s's credential, which will be within %s's reach; `purser context remove %s` signs it out", all[0].Member.Name, t.To, all[0].Context)
	}
	if err = a.confirm("Make %s the custodian of %s, as %s proposed? They get a shell here as this user, and every grant on it ends.", t.To, status.Machine, t.By); err == nil {
		err = a.client.ConfirmTransfer(ctx, t.ID)
	}
	return a.done(t, err, "%s now keeps %s, and the grants on it have ended.", t.To, status.Machine)
}

func (a *app) describeCommand() *cobra.Command {
	var trust string
	cmd := a.command("describe [MACHINE]", "Have a machine describe itself, signed by its host key, and pin that key", 0, 1, func(ctx context.Context, args []string) error {
		machine := strings.Join(args, "")
		d, err := a.client.Describe(ctx, machine, strings.TrimSpace(trust))
		if err != nil {
			return err
		}
		pin := "verified, and pinned now; compare it with `purser describe` on that machine"
		if a.client.IsLocal(ctx, machine) {
			pin = "this machine's own"
		} else if d.Known {
			pin = "verified, and the one pinned before"
		}
		return a.result(d, fmt.Sprintf("machine     %s\nos          %s\nversion     %s (protocol %d)\nhost key    %s\n            %s\nkinds       %s\noperations  %s",
			strings.TrimSpace(d.Name+" "+d.ID), d.OS, d.Version, d.Protocol, d.Fingerprint, pin, cmp.Or(strings.Join(d.Kinds, ", "), "no product serves any"), strings.Join(d.Operations, ", ")))
	})
	cmd.Flags().StringVar(&trust, "trust", "", "accept the key with this `fingerprint`, in place of the pinned one")
	return cmd
}
