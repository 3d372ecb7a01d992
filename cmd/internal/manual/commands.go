package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commandReference has a section for each group of the help, and in that one for each command and all below it.
func commandReference(root *cobra.Command) string {
	text := "\n## Flags of every command\n\n" + flagList(root.PersistentFlags(), "")
	for _, group := range append(slices.Clone(root.Groups()), &cobra.Group{Title: "The shell"}) {
		text += "\n## " + strings.TrimSuffix(group.Title, ":") + "\n"
		for _, cmd := range root.Commands() {
			if cmd.GroupID == group.ID && cmd.IsAvailableCommand() {
				text += "\n### " + cmd.Name() + "\n\n" + entry(cmd)
			}
		}
	}
	return text
}

func entry(cmd *cobra.Command) string {
	text := "- " + quoted(strings.TrimSuffix(cmd.UseLine(), " [flags]"))
	if len(cmd.Aliases) > 0 {
		text += " (or `" + strings.Join(cmd.Aliases, "`, `") + "`)"
	}
	text += ": " + plain(cmd.Short) + ".\n" + flagList(cmd.LocalFlags(), "  ")
	for _, sub := range cmd.Commands() {
		if sub.IsAvailableCommand() {
			text += entry(sub)
		}
	}
	return text
}

func flagList(flags *pflag.FlagSet, margin string) (text string) {
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + strings.ToUpper(value))
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + "`, `" + name
		}
		if usage = plain(usage); !slices.Contains([]string{"", "0", "0s", "false", "[]"}, f.DefValue) {
			usage += " (default " + quoted(f.DefValue) + ")"
		}
		text += margin + "- " + quoted(name) + ": " + usage + "\n"
	})
	return text
}

// plain keeps Markdown from reading anything into a help text, but for its code.
func plain(text string) string {
	parts := strings.Split(text, "`")
	for i := 0; i < len(parts); i += 2 {
		parts[i] = strings.NewReplacer("*", `\*`, "<", `\<`).Replace(parts[i])
	}
	return strings.Join(parts, "`")
}
