package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// manPages returns a page for a command, and one for each command under it that is not hidden.
func (r release) manPages(cmd *cobra.Command) []file {
	pages := []file{{manDir + pageName(cmd) + ".1", 0o644, r.manPage(cmd)}}
	for _, sub := range subcommands(cmd) {
		pages = append(pages, r.manPages(sub)...)
	}
	return pages
}

func subcommands(cmd *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(cmd.Commands()), func(sub *cobra.Command) bool { return !sub.IsAvailableCommand() })
}

func pageName(cmd *cobra.Command) string { return strings.ReplaceAll(cmd.CommandPath(), " ", "-") }

// roff makes a line of text print as it is, so that flags and quotes can be copied from the page.
func roff(line string) string {
	line = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`).Replace(line)
	if strings.HasPrefix(line, ".") {
		return `\&` + line
	}
	return line
}

type page struct{ strings.Builder }

func (p *page) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

func (r release) manPage(cmd *cobra.Command) []byte {
	var p page
	p.line(`.TH %s 1 %s "Purser" "User Commands"`, roff(strings.ToUpper(pageName(cmd))), r.date.Format(time.DateOnly))
	p.line(".ad l\n.nh\n.SH NAME\n%s \\- %s", roff(pageName(cmd)), roff(cmd.Short))
	p.line(".SH SYNOPSIS\n\\fB%s\\fR%s", roff(cmd.CommandPath()), roff(strings.TrimPrefix(cmd.UseLine(), cmd.CommandPath())))
	if cmd.HasAvailableSubCommands() {
		p.line(".br\n\\fB%s\\fR COMMAND", roff(cmd.CommandPath()))
	}
	p.line(".SH DESCRIPTION")
	p.text(cmp.Or(cmd.Long, cmd.Short+"."))
	if len(cmd.Aliases) > 0 {
		p.line(".PP\nIts other names: %s.", roff(strings.Join(cmd.Aliases, ", ")))
	}
	p.commands(cmd)
	p.options("OPTIONS", cmd.NonInheritedFlags())
	p.options("GLOBAL OPTIONS", cmd.InheritedFlags())
	if cmd.HasExample() {
		p.line(".SH EXAMPLES")
		p.text(cmd.Example)
	}
	if p.line(".SH SEE ALSO"); cmd.HasParent() {
		p.line(".BR %s (1)", roff(pageName(cmd.Parent())))
	} else {
		p.line("The manual, in %s under the prefix that Purser is installed in. This is version %s.", docDir, roff(r.version))
	}
	return []byte(p.String())
}

// text writes help text. Its paragraphs are filled, and its indented lines kept as they are.
func (p *page) text(text string) {
	for line := range strings.SplitSeq(strings.Trim(text, "\n"), "\n") {
		switch {
		case strings.TrimSpace(line) == "":
			p.line(".PP")
		case line[0] == ' ' || line[0] == '\t':
			p.line(".RS\n%s\n.RE", roff(strings.TrimSpace(line)))
		default:
			p.line("%s", roff(line))
		}
	}
}

func (p *page) commands(cmd *cobra.Command) {
	if !cmd.HasAvailableSubCommands() {
		return
	}
	p.line(".SH COMMANDS")
	for _, group := range append([]*cobra.Group{{}}, cmd.Groups()...) {
		if group.Title != "" {
			p.line(".SS %s", roff(strings.TrimSuffix(group.Title, ":")))
		}
		for _, sub := range subcommands(cmd) {
			if sub.GroupID == group.ID {
				p.line(".TP\n.BR %s (1)\n%s", roff(pageName(sub)), roff(sub.Short))
			}
		}
	}
}

func (p *page) options(title string, flags *pflag.FlagSet) {
	if !flags.HasAvailableFlags() {
		return
	}
	p.line(".SH %s", title)
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		names := `\fB` + roff("--"+flag.Name) + `\fR`
		if flag.Shorthand != "" {
			names = `\fB` + roff("-"+flag.Shorthand) + `\fR, ` + names
		}
		value, usage := pflag.UnquoteUsage(flag)
		if value != "" {
			names += ` \fI` + roff(value) + `\fR`
		}
		if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) {
			usage += " (default " + flag.DefValue + ")"
		}
		p.line(".TP\n%s\n%s", names, roff(usage))
	})
}
