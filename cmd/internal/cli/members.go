package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/near"
)

func (a *app) membersCommand() *cobra.Command {
	cmd := a.lister("members", "List or manage the team's members", func(ctx context.Context, _ []string) error {
		members, err := a.client.Members(ctx)
		if err != nil {
			return err
		}
		groups, err := a.client.Groups(ctx)
		if err != nil {
			return err
		}
		return listing(a, members, "No members.", "MEMBER ID ROLE STATUS GROUPS", func(m proto.Member) []string {
			var in []string
			for _, g := range groups {
				if slices.Contains(g.Members, m.Name) {
					in = append(in, g.Name)
				}
			}
			return []string{m.Name, m.ID, string(m.Role), when(m.Deactivated, "deactivated"), strings.Join(in, ", ")}
		})
	})
	changer := func(use, short, outcome string, change func(last string) proto.MemberChange) *cobra.Command {
		count := strings.Count(use, " ")
		return a.command(use, short, count, count, func(ctx context.Context, args []string) error {
			m, err := a.client.ChangeMember(ctx, args[0], change(args[count-1]))
			return a.done(m, err, "%s (%s) %s.", m.Name, m.Role, outcome)
		})
	}
	var machines bool
	remove := alias(a.command("remove NAME", "Remove a member for good, with their devices and grants", 1, 1, func(ctx context.Context, args []string) error {
		if err := a.confirm("Remove %s from the team for good? Deactivating can be undone; this cannot.", args[0]); err != nil {
			return err
		}
		m, err := a.client.RemoveMember(ctx, args[0], machines)
		return a.done(m, err, "%s is no longer in the team.", m.Name)
	}), "rm")
	remove.Flags().BoolVar(&machines, "machines", false, "also remove the machines that they keep")
	cmd.AddCommand(a.asking(remove),
		a.inviter("add NAME", "Print a code that adds a member, as invite does", new(proto.InviteRequest)),
		changer("rename NAME NEW", "Give a member another name", "has that name now", func(name string) proto.MemberChange { return proto.MemberChange{Name: name} }),
		changer("role NAME ROLE", "Make a member an owner, an admin or a member", "has that role now", func(role string) proto.MemberChange {
			return proto.MemberChange{Role: proto.Role(strings.ToLower(role))}
		}),
		changer("deactivate NAME", "Shut a member out at once, and end their own grants", "is deactivated, and cut off everywhere", func(string) proto.MemberChange {
			return proto.MemberChange{Deactivated: new(true)}
		}),
		alias(changer("reactivate NAME", "Let a deactivated member in again", "is active again, in the same groups", func(string) proto.MemberChange {
			return proto.MemberChange{Deactivated: new(false)}
		}), "activate"))
	return cmd
}

// names reads arguments that may also be separated by commas.
func names(args []string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(args, " "), ",", " "))
}

func groupName(arg string) string { return strings.TrimPrefix(arg, "group:") }

func (a *app) groupResult(g proto.Group, err error) error {
	if len(g.Members) == 0 {
		return a.done(g, err, "group:%s has no members.", g.Name)
	}
	return a.done(g, err, "group:%s has %s.", g.Name, strings.Join(g.Members, ", "))
}

func (a *app) groupsCommand() *cobra.Command {
	cmd := a.lister("groups", "List or manage the team's groups", func(ctx context.Context, _ []string) error {
		groups, err := a.client.Groups(ctx)
		if err != nil {
			return err
		}
		return listing(a, groups, "No groups. `purser groups add NAME MEMBER...` makes one.", "GROUP ID MEMBERS", func(g proto.Group) []string {
			return []string{g.Name, g.ID, strings.Join(g.Members, ", ")}
		})
	})
	destroy := func(ctx context.Context, args []string) error {
		if err := a.confirm("Delete the group %s, and end its grants?", groupName(args[0])); err != nil {
			return err
		}
		g, err := a.client.DeleteGroup(ctx, groupName(args[0]))
		return a.done(g, err, "group:%s is deleted, and its grants have ended.", g.Name)
	}
	remove := func(ctx context.Context, args []string) error {
		if members := names(args[1:]); len(members) > 0 {
			return a.groupResult(a.client.ChangeGroup(ctx, groupName(args[0]), proto.GroupChange{Remove: members}))
		}
		groups, err := a.client.Groups(ctx)
		if err != nil {
			return err
		} else if !a.yes && slices.ContainsFunc(groups, func(g proto.Group) bool { return strings.EqualFold(g.Name, groupName(args[0])) && len(g.Members) > 0 }) {
			return usage("name the members to take out; to delete the group and end its grants, run `purser groups delete %s`", groupName(args[0]))
		}
		return destroy(ctx, args)
	}
	cmd.AddCommand(
		a.command("add GROUP [MEMBER...]", "Add members to a group, making it if need be", 1, -1, a.addToGroup),
		alias(a.command("create GROUP [MEMBER...]", "Make a group", 1, -1, func(ctx context.Context, args []string) error {
			return a.groupResult(a.client.NewGroup(ctx, groupName(args[0]), names(args[1:])))
		}), "new"),
		a.asking(alias(a.command("remove GROUP [MEMBER...]", "Take members out of a group, or delete one that is empty", 1, -1, remove), "rm")),
		a.asking(a.command("delete GROUP", "Delete a group, and end its grants", 1, 1, destroy)),
		a.command("rename GROUP NEW", "Give a group another name", 2, 2, func(ctx context.Context, args []string) error {
			return a.groupResult(a.client.ChangeGroup(ctx, groupName(args[0]), proto.GroupChange{Name: groupName(args[1])}))
		}))
	return cmd
}

func (a *app) addToGroup(ctx context.Context, args []string) error {
	name, members := groupName(args[0]), names(args[1:])
	groups, err := a.client.Groups(ctx)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(groups, func(g proto.Group) bool { return g.ID == name || strings.EqualFold(g.Name, name) }) {
		return a.groupResult(a.client.ChangeGroup(ctx, name, proto.GroupChange{Add: members}))
	}
	for _, g := range groups {
		if len(members) > 0 && near.Slip(strings.ToLower(name), strings.ToLower(g.Name)) {
			return proto.Errorf(proto.CodeNotFound, "there is no group %q; did you mean %s? If not, `purser groups create` makes it", name, g.Name)
		}
	}
	return a.groupResult(a.client.NewGroup(ctx, name, members))
}

func (a *app) devicesCommand() *cobra.Command {
	var member string
	cmd := a.lister("devices", "List or manage the devices that are signed in as you", func(ctx context.Context, _ []string) error {
		devices, err := a.client.Devices(ctx, member)
		if err != nil {
			return err
		}
		return listing(a, devices, "No devices.", "DEVICE ID MEMBER AGE USED CURRENT", func(d proto.Device) []string {
			return []string{d.Name, d.ID, d.Member, ago(d.CreatedAt), when(!d.LastUsed.IsZero(), ago(d.LastUsed)+" ago"), when(d.Current, "*")}
		})
	})
	cmd.PersistentFlags().StringVar(&member, "member", "", "list this `member`'s instead, as an admin")
	cmd.AddCommand(
		a.inviter("add", "Print a code that signs one more device in as you", &proto.InviteRequest{Device: true}),
		alias(a.command("revoke DEVICE", "End a device's credential, and whatever is open with it", 1, 1, func(ctx context.Context, args []string) error {
			ref := args[0]
			if member != "" && !proto.IsID(ref) { // the server takes a name as one of the caller's own
				devices, err := a.client.Devices(ctx, member)
				if err != nil {
					return err
				}
				i := slices.IndexFunc(devices, func(d proto.Device) bool { return d.Name == ref })
				if i < 0 {
					return proto.Errorf(proto.CodeNotFound, "%s has no device %q; `purser devices --member %[1]s` lists them", member, ref)
				}
				ref = devices[i].ID
			}
			d, err := a.client.RevokeDevice(ctx, ref)
			return a.done(d, err, "%s's device %s is signed out.", d.Member, d.Name)
		}), "remove", "rm"))
	return cmd
}
