package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/cmd/internal/config"
	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto"
)

// listedRule is a rule with the name and revision of its file.
type listedRule struct {
	File     string `json:"file"`
	Revision int    `json:"revision"`
	daemon.Rule
}

func (a *app) rulesCommand() *cobra.Command {
	cmd := a.lister("rules", "Check and list the rules that read agents' titles and screens", a.listRules)
	cmd.AddCommand(a.command("show NAME", "Print a built-in file of rules, to start your own from", 1, 1, func(_ context.Context, args []string) error {
		name := strings.TrimSuffix(strings.ToLower(args[0]), ".toml")
		text, found := daemon.BuiltInRules(name)
		if !found {
			var names []string
			for _, f := range daemon.NewRules(nil).Files() {
				names = append(names, f.Name)
			}
			return proto.Errorf(proto.CodeNotFound, "there are no built-in rules for %.40q, only for %s", args[0], strings.Join(names, ", "))
		}
		return a.result(struct {
			Name string `json:"name"`
			Text string `json:"text"`
		}{name, text}, strings.TrimSuffix(text, "\n"))
	}))
	return cmd
}

func (a *app) listRules(context.Context, []string) error {
	path := config.Path(a.home)
	set, err := new(config.RuleLoader).Load(path)
	if err != nil {
		return err
	}
	var all []listedRule
	for _, f := range set.Files() {
		for _, r := range slices.SortedStableFunc(slices.Values(f.Rules), func(x, y daemon.Rule) int { return cmp.Compare(y.Priority, x.Priority) }) {
			all = append(all, listedRule{f.Name, f.Revision, r})
		}
	}
	if !a.json {
		defer note("Your own go in %s; `purser rules show NAME` prints a file to start from.", config.RulesDir(path))
	}
	return listing(a, all, "There are no rules.", "RULE STATE PRIORITY REGION FROM", func(r listedRule) []string {
		from := cmp.Or(r.From, fmt.Sprint("built in, revision ", r.Revision))
		return []string{r.File + "/" + r.ID, cmp.Or(when(r.Disabled, "disabled"), string(r.State)), fmt.Sprint(r.Priority), r.Region, from}
	})
}
