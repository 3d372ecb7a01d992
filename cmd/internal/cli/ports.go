package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) portCommands() []*cobra.Command {
	return []*cobra.Command{a.portsCommand(), a.forwardCommand()}
}

func (a *app) portsCommand() *cobra.Command {
	var which selection
	cmd := a.command("ports [PANE]", "List the TCP ports that panes listen on", 0, 1, func(ctx context.Context, args []string) (err error) {
		pane, none := "", "No pane listens on a port"
		if len(args) == 1 {
			var machine string
			if machine, pane = client.Split(args[0]); pane == "" {
				return usage("%q names no pane; leave it out to list every pane's, with --machine for another machine", args[0])
			} else if machine != "" && which != (selection{}) && which.machine != machine {
				return usage("%q and the flags name different machines; give one", args[0])
			}
			which.machine, none = cmp.Or(machine, which.machine), args[0]+" listens on no port"
		}
		var ports []proto.Port
		if which.wide() {
			ports, err = a.fleetPorts(ctx, cmp.Or(which.machine, "*"), pane)
		} else {
			err = a.client.Ports(ctx, which.machine, pane, proto.PortsArgs{}, func(all []proto.Port) { ports = all })
		}
		if err != nil {
			return err
		}
		none += when(which != selection{}, " that you can see; a port takes a grant of its own, on port:PANE/N") + "."
		return listing(a, ports, none, "PANE PORT ADDRESS PID CAN PROGRAM", func(p proto.Port) []string {
			return []string{
				which.name(proto.Pane{Machine: p.Machine, Name: p.Name}), strconv.Itoa(p.Port), p.Address, strconv.Itoa(p.PID),
				when(!p.Caps.Has(access.Ports), p.Caps.String()), p.Program,
			}
		})
	})
	which.register(cmd)
	return cmd
}

// fleetPorts asks each machine that matches a glob. One that is out of reach is named, and holds back no other's.
func (a *app) fleetPorts(ctx context.Context, glob, pane string) ([]proto.Port, error) {
	const atOnce = 16
	machines, err := a.client.MachineNames(ctx, glob)
	if proto.CodeOf(err) == proto.CodeUnreachable && glob == "*" {
		note("purser: only this machine's are listed: %v", err)
		machines = []string{""}
	} else if err != nil {
		return nil, err
	}
	var asking errgroup.Group
	asking.SetLimit(atOnce)
	found := make([][]proto.Port, len(machines))
	for i, machine := range machines {
		asking.Go(func() error {
			err := a.client.Ports(ctx, machine, pane, proto.PortsArgs{}, func(all []proto.Port) { found[i] = all })
			if code := proto.CodeOf(err); err != nil && code != proto.CodeDenied && code != proto.CodeNotFound {
				note("purser: %s is left out: %v", cmp.Or(machine, "this machine"), err)
			}
			return nil
		})
	}
	err = asking.Wait()
	return slices.Concat(found...), err
}

func parsePort(text string) (int, error) {
	n, err := strconv.ParseUint(strings.TrimPrefix(text, ":"), 10, 16)
	if err != nil || n == 0 {
		return 0, usage("%.40q is not a port; give a number from 1 to 65535", text)
	}
	return int(n), nil
}

func (a *app) forwardCommand() *cobra.Command {
	var local int
	cmd := a.command("forward PANE PORT", "Reach a pane's port through this machine's loopback, and print the address", 2, 2, func(ctx context.Context, args []string) error {
		port, err := parsePort(args[1])
		if err != nil {
			return err
		}
		ctx, stop := untilInterrupted(ctx)
		defer stop()
		f, err := a.client.Forward(ctx, args[0], port, local)
		if err != nil {
			return err
		}
		unprinted := a.printForward(f, args[0])
		if unprinted != nil {
			stop()
		}
		if err := f.Serve(noteRefusals()); ctx.Err() == nil {
			return err
		}
		return unprinted
	})
	cmd.Long = cmd.Short + ".\n\n" +
		"It runs until Ctrl-C (exit code 0), your access ends (4), the pane is closed (1) or its machine is out of reach for a minute (6). " +
		"Any process on this machine can connect meanwhile."
	cmd.Flags().IntVar(&local, "local", 0, "listen on this `port` (default: the same number if it is free, else any)")
	return cmd
}

func (a *app) printForward(f *client.Forward, pane string) error {
	err := a.result(struct {
		Local     string `json:"local"`
		LocalPort uint16 `json:"local_port"`
		proto.Port
	}{f.Local.String(), f.Local.Port(), f.Port}, f.Local.String())
	if err == nil && !a.json {
		note("Forwarding localhost:%d to port %d of %s. Ctrl-C stops.", f.Local.Port(), f.Port.Port, pane)
	}
	return err
}

// noteRefusals says why connections are refused, but only when that changes: a browser retries all the time.
func noteRefusals() func(error) {
	var last string
	return func(err error) {
		switch {
		case err != nil && err.Error() != last:
			last = err.Error()
			note("purser: refused a connection: %s", last)
		case err == nil && last != "":
			last = ""
			note("purser: connections go through again")
		}
	}
}
