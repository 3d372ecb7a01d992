package cli

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

// selection is the flags that choose whose panes to list.
type selection struct {
	fleet   bool
	machine string
	// as is the member whose view to show.
	as string
}

func (s *selection) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&s.fleet, "fleet", false, "include every machine that you can see")
	cmd.Flags().StringVar(&s.machine, "machine", "", "only this `machine`, or those that match a glob")
}

// wide reports whether the machines are chosen by a glob, or are the whole fleet.
func (s *selection) wide() bool { return client.IsGlob(s.machine) || s.fleet && s.machine == "" }

func (s *selection) checkGlob() error {
	if _, err := path.Match(s.machine, ""); err != nil {
		return usage("%q is not a pattern; write one like 'web-*'", s.machine)
	}
	return nil
}

func (s *selection) panes(ctx context.Context, c *client.Client) ([]proto.Pane, error) {
	if !s.wide() && s.as == "" {
		return c.Panes(ctx, s.machine)
	}
	if err := s.checkGlob(); err != nil {
		return nil, err
	}
	if me, _ := c.Membership(); me.Team != "" && me.Member.ID == "" {
		note("purser: this machine holds no member's credential, so it sees only its own panes")
	}
	var panes []proto.Pane
	var err error
	if s.as == "" {
		panes, err = c.FleetPanes(ctx)
	} else {
		panes, err = c.PanesAs(ctx, proto.Holder(s.as))
	}
	return slices.DeleteFunc(panes, func(p proto.Pane) bool {
		matches, _ := path.Match(s.machine, p.Machine) // the pattern is sound
		return s.machine != "" && !matches && s.machine != p.MachineID
	}), err
}

// name returns what to call p in a command, which needs its machine unless only this one is listed.
func (s *selection) name(p proto.Pane) string {
	if *s == (selection{}) {
		return p.Name
	}
	return p.Machine + "/" + p.Name
}

func (s *selection) chats(ctx context.Context, c *client.Client) ([]proto.Chat, error) {
	if !s.wide() {
		return c.Chats(ctx, s.machine, proto.ListArgs{})
	} else if err := s.checkGlob(); err != nil {
		return nil, err
	}
	chats, err := c.FleetChats(ctx)
	return slices.DeleteFunc(chats, func(chat proto.Chat) bool {
		matches, _ := path.Match(cmp.Or(s.machine, "*"), chat.Machine) // the pattern is sound
		return !matches
	}), err
}
