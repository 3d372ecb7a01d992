package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/cmd/internal/doctor"
	"github.com/purserhq/purser/proto"
)

func (a *app) subject() doctor.Subject {
	return doctor.Subject{Home: a.home, Client: a.client, Version: a.version}
}

func (a *app) doctorCommand() *cobra.Command {
	return a.command("doctor", "Check what Purser depends on, and say how to mend each fault", 0, 0, func(ctx context.Context, _ []string) error {
		checks := a.subject().Examine(ctx)
		var lines []string
		for _, c := range checks {
			lines = append(lines, fmt.Sprintf("%-8s %-9s %s", c.Verdict, c.Topic, c.Detail)+when(c.Fix != "", fmt.Sprintf("\n%-18s fix: %s", "", c.Fix)))
		}
		faulty := slices.ContainsFunc(checks, func(c proto.Check) bool { return c.Verdict == proto.Fault })
		if err := a.result(struct {
			OK     bool          `json:"ok"`
			Checks []proto.Check `json:"checks"`
		}{!faulty, checks}, strings.Join(lines, "\n")); err != nil || !faulty {
			return err
		}
		return exitWith{code: 1}
	})
}
