package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server"
)

func (a *app) recoverCommand() *cobra.Command {
	var settings server.RecoverSettings
	cmd := a.command("recover [NAME]", "On the server's host, print a code for an owner or member who has lost every device", 0, 1, func(ctx context.Context, args []string) error {
		settings.Member, settings.Data = strings.Join(args, ""), cmp.Or(settings.Data, a.home.Path("server"))
		settings.Database = databaseURL(settings.Database)
		invite, err := server.Recover(ctx, settings)
		if err != nil {
			return err
		}
		note("Whoever runs `purser join CODE` with this code within %s is %s%s:", proto.FormatDuration(time.Until(invite.ExpiresAt)), invite.Name,
			when(!settings.KeepDevices, ", and their other devices are then signed out"))
		return a.result(invite, invite.Code)
	})
	dataFlag(cmd, &settings.Data)
	databaseFlag(cmd, &settings.Database)
	cmd.Flags().BoolVar(&settings.KeepDevices, "keep-devices", false, "leave their other devices signed in")
	return cmd
}
