package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/cmd/internal/config"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

const configForm = `# %s
[panes]
scrollback = %d
shell_marks = %t

[log]
enabled = %t
max_size = %q
max_age = %q

[events]
keep = %d

[attach]
prefix = %q
mouse = %t
keyboard_idle = %q

[console]
background = %q
glyphs = %q

[keys]%s

[remote]
ceiling = [%s]
min_protocol = %d

[limits]
attachments = %d

[audit]
max_size = %q
keep = %d

[alerts]
# webhook is %s, and ntfy is %s
after = %q
done = %t
failed = %t
bell = %t
desktop = %t
title = %t

[claws]
exec_timeout = %q
poll_limit = %d
max_events = %d
max_output = %q
max_copy = %q

[chats]
profile = %q
# ` + "`purser chat profiles`" + ` lists the profiles`

func (a *app) configCommand() *cobra.Command {
	return a.command("config", "Check config.toml, and print its path and the settings that it gives", 0, 0, func(context.Context, []string) error {
		path := config.Path(a.home)
		c, err := config.Load(path)
		if err != nil {
			return err
		} else if _, err := new(config.RuleLoader).Load(path); err != nil {
			return err
		}
		d, prefix, mouse := c.Daemon, c.Console.Prefix.String(), !c.Console.NoMouse
		ceiling := when(d.Ceiling != 0, `"`+strings.Join(d.Ceiling.Implied().Names(), `", "`)+`"`)
		background, glyphs := cmp.Or(c.Console.Background, "auto"), cmp.Or(c.Console.Glyphs, "auto")
		rebound, keyLines := map[string][]string{}, ""
		if c.Console.Keys != nil {
			for _, change := range c.Console.Keys.Changes {
				rebound[change.Action] = change.Keys
				keyLines += "\n" + change.Action + " = " + strings.ReplaceAll(fmt.Sprintf("%q", change.Keys), `" "`, `", "`)
			}
		}
		return a.result(struct {
			Path         string              `json:"path"`
			Scrollback   int                 `json:"scrollback"`
			Log          bool                `json:"log"`
			LogSize      int64               `json:"log_max_size"`
			LogAge       float64             `json:"log_max_age_s"`
			Prefix       string              `json:"prefix"`
			Mouse        bool                `json:"mouse"`
			KeyboardIdle float64             `json:"keyboard_idle_s"`
			Background   string              `json:"background"`
			Glyphs       string              `json:"glyphs"`
			Keys         map[string][]string `json:"keys"`
			Ceiling      access.Caps         `json:"ceiling"`
			MinProtocol  int                 `json:"min_protocol"`
			Attachments  int                 `json:"attachments"`
			AuditSize    int64               `json:"audit_max_size"`
			AuditKeep    int                 `json:"audit_keep"`
			ShellMarks   bool                `json:"shell_marks"`
			AlertAfter   float64             `json:"alerts_after_s"`
			EventsKeep   int                 `json:"events_keep"`
		}{
			path, d.Scrollback, !d.NoLog, d.LogSize, d.LogAge.Seconds(), prefix, mouse, d.KeyboardIdle.Seconds(), background, glyphs, rebound,
			d.Ceiling.Implied(), d.MinProtocol, d.Attachments, d.AuditSize, d.AuditKeep, !d.NoMarks, d.Alerts.After.Seconds(), d.EventsKeep,
		}, fmt.Sprintf(configForm, path, d.Scrollback, !d.NoMarks, !d.NoLog, config.FormatSize(d.LogSize), proto.FormatDuration(d.LogAge), d.EventsKeep, prefix, mouse,
			proto.FormatDuration(d.KeyboardIdle), background, glyphs, keyLines, ceiling, d.MinProtocol, d.Attachments, config.FormatSize(d.AuditSize), d.AuditKeep,
			when(d.Alerts.Webhook == "", "not ")+"set", when(d.Alerts.Ntfy == "", "not ")+"set", proto.FormatDuration(d.Alerts.After), !d.Alerts.SkipDone, !d.Alerts.SkipFailed,
			!c.Console.NoBell, !c.Console.NoDesktop, !c.Console.NoTitle,
			proto.FormatDuration(c.Claws.ExecTimeout), c.Claws.PollLimit, c.Claws.MaxEvents, config.FormatSize(int64(c.Claws.MaxOutput)), config.FormatSize(c.Claws.MaxCopy), d.DefaultProfile))
	})
}
