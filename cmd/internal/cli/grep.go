package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

// grepping is one `purser grep`.
type grepping struct {
	*app
	args          proto.SearchArgs
	which         selection
	since         string
	context, last int
	bare, colour  bool
	// far says that panes are named with their machines.
	far bool

	to    *bufio.Writer
	count int
	// lastPane is the id of the pane whose line was printed last.
	lastPane string
	// printed holds, for each pane, the offset after the start of its last line; one can be named in two ways.
	printed map[string]int64
}

func (a *app) grepCommand() *cobra.Command {
	g := &grepping{app: a, printed: map[string]int64{}}
	cmd := a.command("grep REGEX [PANE...]", "Search the output of running and closed panes", 1, -1, g.run)
	cmd.Long = cmd.Short + ".\n\nREGEX is in RE2's syntax, like grep -E. Lines are searched as clean text, without colours or wraps.\n" +
		"With no PANE it searches all of this machine's. It exits 0 if it found a line, and 1 if there is none."
	flags := cmd.Flags()
	g.which.register(cmd)
	flags.BoolVarP(&g.args.IgnoreCase, "ignore-case", "i", false, "ignore letter case")
	flags.BoolVarP(&g.args.Fixed, "fixed-strings", "F", false, "take REGEX as plain text")
	flags.StringVar(&g.since, "since", "", "only what was printed within this `long`")
	flags.IntVarP(&g.args.After, "after-context", "A", 0, "show `N` lines after each match")
	flags.IntVarP(&g.args.Before, "before-context", "B", 0, "show `N` lines before each match")
	flags.IntVarP(&g.context, "context-lines", "C", 0, "show `N` lines before and after")
	flags.IntVarP(&g.args.Limit, "max-count", "m", 0, "only each pane's first `N` matches")
	flags.IntVar(&g.last, "last", 0, fmt.Sprint("only each pane's last `N` matches, up to ", proto.MaxNewest))
	flags.BoolVar(&g.bare, "bare", false, "print only the lines, without pane and time")
	return cmd
}

func (g *grepping) run(ctx context.Context, words []string) error {
	g.args.Pattern, g.args.Before, g.args.After = words[0], cmp.Or(g.args.Before, g.context), cmp.Or(g.args.After, g.context)
	if g.last != 0 && (g.args.Limit != 0 || g.args.Before != 0 || g.args.After != 0 || g.last > proto.MaxNewest) {
		return usage("--last takes up to %d, and goes with neither --max-count nor context", proto.MaxNewest)
	}
	if g.args.Newest, g.args.Limit = g.last != 0, g.args.Limit+g.last; g.since != "" {
		back, err := proto.ParseDuration(g.since)
		if g.args.Seconds = back.Seconds(); err != nil {
			return err
		}
	}
	searches, err := g.plan(ctx, words[1:])
	if err != nil {
		return err
	}
	g.to, g.colour = bufio.NewWriterSize(g.out, 64<<10), isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == ""
	g.client.SearchMachines(ctx, searches, g.args, g.print)
	return g.finish(searches)
}

// plan says what to search on which machines. A pane without a machine is sought on all that the flags choose.
func (g *grepping) plan(ctx context.Context, panes []string) (searches []client.MachineSearch, err error) {
	chosen := []string{g.which.machine}
	if g.which.wide() {
		chosen, err = g.client.MachineNames(ctx, cmp.Or(g.which.machine, "*"))
		if proto.CodeOf(err) == proto.CodeUnreachable && g.which.machine == "" {
			chosen, searches = []string{""}, []client.MachineSearch{{Machine: "the rest of the fleet", Err: err}}
		} else if err != nil {
			return nil, err
		}
	}
	add := func(machine string, panes ...string) {
		if i := slices.IndexFunc(searches, func(s client.MachineSearch) bool { return s.Machine == machine }); i >= 0 {
			searches[i].Only = append(searches[i].Only, panes...)
		} else {
			searches = append(searches, client.MachineSearch{Machine: machine, Only: panes})
		}
		g.far = g.far || machine != ""
	}
	for _, machine := range chosen {
		if len(panes) == 0 {
			add(machine)
		}
		for _, pane := range panes {
			if !strings.Contains(pane, "/") {
				add(machine, pane)
			}
		}
	}
	for _, pane := range panes {
		if machine, name := client.Split(pane); name != pane {
			add(machine, name)
		}
	}
	return searches, nil
}

// foundLine is a line in --json.
type foundLine struct {
	Machine string `json:"machine"`
	Pane    string `json:"pane"`
	Name    string `json:"name"`
	Closed  bool   `json:"closed"`
	proto.Found
}

func (g *grepping) print(p proto.Pane, lines []proto.Found) error {
	label := when(g.far, p.Machine+"/") + p.Name + when(p.Closed != nil, " (closed)")
	for _, found := range lines {
		if found.Offset < g.printed[p.ID] {
			continue
		}
		if g.printed[p.ID] = found.Offset + 1; g.json {
			data, err := json.Marshal(foundLine{p.Machine, p.ID, p.Name, p.Closed != nil, found})
			if err != nil {
				return err
			}
			g.put(cmp.Or(when(g.count > 0, ","), "["), string(data))
		} else {
			g.put(when(g.count > 0 && g.args.Before+g.args.After > 0 && (!found.Follows || p.ID != g.lastPane), "--\n"))
			g.printLine(label, found)
		}
		g.count, g.lastPane = g.count+1, p.ID
	}
	return g.to.Flush()
}

func (g *grepping) put(texts ...string) {
	for _, text := range texts {
		_, _ = g.to.WriteString(text) // it keeps the first error for Flush
	}
}

func (g *grepping) paint(sgr, text string) {
	if g.colour {
		g.put("\x1b[", sgr, "m", text, "\x1b[m")
	} else {
		g.put(text)
	}
}

func (g *grepping) printLine(label string, found proto.Found) {
	if !g.bare {
		g.paint("35", label)
		g.put(" ")
		g.paint("32", found.Time.Local().Format(time.DateTime))
		g.put(cmp.Or(when(found.Context, "- "), ": "))
	}
	at := 0
	for _, span := range found.Spans {
		g.put(found.Line[at:span[0]])
		g.paint("1;31", found.Line[span[0]:span[1]])
		at = span[1]
	}
	g.put(found.Line[at:], when(found.Truncated, " [a part of a long line]"), "\n")
}

// finish names what was not searched. That fails the command if it was asked for by name, or if nothing was found.
func (g *grepping) finish(searches []client.MachineSearch) error {
	var failed, absent error
	searched := 0
	for _, s := range searches {
		code := proto.CodeOf(s.Err)
		switch searched += s.Panes + len(s.Unlogged); {
		case len(s.Unlogged) > 0:
			note("purser: not logged, so not searched: %s%s", when(g.far, "on "+cmp.Or(s.Machine, "this machine")+", "), strings.Join(s.Unlogged, ", "))
		case s.Err == nil:
		case g.which.wide() && (code == proto.CodeNotFound || code == proto.CodeDenied):
			absent = s.Err
		case g.count == 0 && (len(searches) == 1 || code == proto.CodeInvalid || code == proto.CodeTooLarge):
			return s.Err
		default:
			note("purser: %s was not searched to the end: %v", cmp.Or(s.Machine, "this machine"), s.Err)
			if failed == nil && (g.count == 0 || !g.which.wide()) {
				failed = exitWith{code: ExitCode(code)}
			}
		}
	}
	if searched == 0 && failed == nil && absent != nil {
		return absent
	} else if searched == 0 && failed == nil && !g.json {
		note("purser: there is no pane here whose output you can see%s", when(!g.far, "; --fleet searches every machine"))
	}
	if g.json {
		fmt.Fprint(g.to, when(g.count == 0, "["), "]\n")
	}
	if failed == nil && g.count == 0 {
		failed = exitWith{code: 1}
	}
	return cmp.Or(g.to.Flush(), failed)
}
