package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/cmd/internal/browser"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) browserCommand() *cobra.Command {
	var machine string
	var port uint16
	cmd := a.command("browser PROFILE [--machine M]", "Print a local DevTools (CDP) address for a browser that a machine serves", 1, 1, func(ctx context.Context, args []string) error {
		if named, profile := client.Split(args[0]); named != "" && machine == "" { // as a pane is named
			machine, args[0] = named, profile
		}
		if err := oneMachine(machine); err != nil {
			return err
		}
		ctx, stop := untilInterrupted(ctx)
		defer stop()
		if err := a.driveBrowser(ctx, machine, args[0], port); ctx.Err() == nil {
			return err
		}
		return nil
	})
	cmd.Long = cmd.Short + ".\n\nIt needs control on browser-profile:PROFILE, and runs until it is interrupted, the browser ends or you lose that.\n" +
		"The address refuses web pages, but any process on this machine can use it, as you."
	cmd.Flags().StringVar(&machine, "machine", "", "the `machine` that serves it")
	cmd.Flags().Uint16Var(&port, "local", 0, "listen on this `port` of 127.0.0.1 (default: any that is free)")
	cmd.AddCommand(a.serveBrowserCommand())
	return cmd
}

func (a *app) driveBrowser(ctx context.Context, machine, profile string, port uint16) error {
	endpoint, err := browser.Listen(ctx, a.client, machine, profile, port)
	if err != nil {
		return err
	}
	defer endpoint.Close()
	note("Any process on this machine can drive %s through this address, until you end it with Ctrl-C.", profile)
	if err := a.result(struct {
		Address   string `json:"address"`
		WebSocket string `json:"websocket"`
	}{endpoint.Address(), endpoint.WebSocket()}, endpoint.Address()); err != nil {
		return err
	}
	return endpoint.Serve(ctx)
}

func (a *app) serveBrowserCommand() *cobra.Command {
	var settings browser.Settings
	var cmd *cobra.Command
	cmd = a.command("serve PROFILE [-- CHROMIUM-FLAG…]", "Run Chromium with a profile, and serve it as browser-profile:PROFILE", 1, -1, func(ctx context.Context, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash != 1 && (dash >= 0 || len(args) > 1) {
			return usage("name one profile, and put Chromium's own flags after --")
		}
		ctx, stop := untilInterrupted(ctx)
		defer stop()
		settings.Home, settings.Profile, settings.Flags = a.home, args[0], args[1:]
		err := browser.Serve(ctx, settings, func(served browser.Served) error {
			if _, err := a.client.Products(ctx, ""); err != nil && ctx.Err() == nil { // which starts the daemon, and has it find the receipt
				return err
			}
			note("Serving the profile in %s until you end it with Ctrl-C. `purser browser %s` prints an address for it.", served.DataDir, settings.Profile)
			return a.result(served, string(served.Target))
		})
		if err == nil && ctx.Err() == nil {
			note("The browser was closed.")
		}
		return err
	})
	cmd.Long = cmd.Short + ".\n\nIt runs until it is interrupted or the browser ends. Whoever is granted control on it has its logins, and can in\neffect do all that you can on this machine."
	cmd.Flags().StringVar(&settings.Program, "chromium", "", "run this `program` (default: Chromium or Chrome, from PATH)")
	cmd.Flags().StringVar(&settings.DataDir, "data-dir", "", "keep the profile in this `folder` (default: browser/PROFILE in Purser's home)")
	cmd.Flags().BoolVar(&settings.Headless, "headless", false, "show no window, even if there is a display")
	return cmd
}
