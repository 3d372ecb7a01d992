package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/cmd/internal/mdns"
	"github.com/purserhq/purser/proto"
)

func (a *app) discoverCommand() *cobra.Command {
	var wait string
	cmd := a.command("discover", "List the servers that advertise on the local network; joining one still takes a code", 0, 0, func(ctx context.Context, _ []string) error {
		length, err := proto.ParseDuration(wait)
		if err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(ctx, length)
		defer cancel()
		found, err := mdns.Browse(ctx)
		if err != nil {
			return err
		}
		err = listing(a, found, "No server answered. One does if it is on this network, and was given --advertise.", "NAME URL PIN",
			func(s mdns.Server) []string { return []string{s.Name, s.URL, s.Pin} })
		if len(found) > 0 {
			note("Anyone on the network can answer, and this grants nothing. To join, ask an owner for a code, and run `purser join CODE`.")
		}
		return err
	})
	cmd.Flags().StringVar(&wait, "wait", "2s", "listen for this `long`")
	return cmd
}
