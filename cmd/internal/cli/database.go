package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/server"
)

func dataFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "data", "", "the team's `directory` (default: server, in Purser's home)")
}

func databaseFlag(cmd *cobra.Command, url *string) {
	cmd.Flags().StringVar(url, "db", "", "the `URL` of the team's PostgreSQL database (default: $PURSER_DB, which keeps a password out of ps)")
}

func databaseURL(flag string) string { return cmp.Or(flag, os.Getenv("PURSER_DB")) }

// sqliteOnly keeps a backup job from copying a stale or empty folder while the team is elsewhere.
func sqliteOnly() error {
	if databaseURL("") != "" {
		return proto.Errorf(proto.CodeInvalid, "PURSER_DB names a PostgreSQL database, and this command is for SQLite; use pg_dump and pg_restore, or unset PURSER_DB")
	}
	return nil
}

func (a *app) backupCommand() *cobra.Command {
	var data string
	cmd := a.command("backup FILE", "Copy the team's SQLite database to a new file, while the server runs or not", 1, 1, func(ctx context.Context, args []string) error {
		if err := sqliteOnly(); err != nil {
			return err
		}
		if err := server.Backup(ctx, cmp.Or(data, a.home.Path("server")), args[0]); err != nil {
			return err
		}
		note("Backed up to %s. It holds the server's keys and all synced sessions, so keep it private.", args[0])
		return a.result(struct {
			File string `json:"file"`
		}{args[0]}, "")
	})
	dataFlag(cmd, &data)
	return cmd
}

func (a *app) restoreCommand() *cobra.Command {
	var data string
	cmd := a.command("restore FILE", "With the server stopped, make a backup the team", 1, 1, func(ctx context.Context, args []string) error {
		if err := sqliteOnly(); err != nil {
			return err
		}
		kept, err := server.Restore(ctx, cmp.Or(data, a.home.Path("server")), args[0])
		if err != nil {
			return err
		}
		note("Restored. Members, devices and grants that were removed since the backup are back, so check them once the server runs.")
		if kept != "" {
			note("The database that was there is now %s.", kept)
		}
		return a.result(struct {
			Kept string `json:"kept"`
		}{kept}, "")
	})
	dataFlag(cmd, &data)
	return cmd
}

func (a *app) migrateCommand() *cobra.Command {
	var data, database string
	cmd := a.command("migrate", "With the server stopped, move the team from SQLite to PostgreSQL", 0, 0, func(ctx context.Context, _ []string) error {
		if database = databaseURL(database); database == "" {
			return proto.Errorf(proto.CodeInvalid, "name the database to move to, with --db postgres://USER@HOST/DATABASE")
		}
		data = cmp.Or(data, a.home.Path("server"))
		rows, refusal := server.Migrate(ctx, data, database)
		if moved := refusal == nil || proto.CodeOf(refusal) == proto.CodeRefused; moved && sameFile(data, a.home.Path("server")) {
			teams, _ := a.client.Contexts() // HandOver reports it
			if err := a.client.HandOver(ctx); err != nil {
				return proto.Errorf(proto.CodeFailed, "the team has moved, but this machine still takes itself for its host (%v); mend that, and run this again", err)
			} else if slices.ContainsFunc(teams, func(m client.Membership) bool { return m.Hosted }) {
				refusal = nil
			}
		}
		if refusal != nil {
			return refusal
		}
		note("%s Start `purser serve` with this --db, and the --listen, --public-url and TLS flags that the team had; nobody has to join again.",
			cmp.Or(when(rows > 0, fmt.Sprintf("Moved %d rows.", rows)), "Finished an earlier move."))
		return a.result(struct {
			Rows int `json:"rows"`
		}{rows}, "")
	})
	dataFlag(cmd, &data)
	databaseFlag(cmd, &database)
	return cmd
}
