package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

// The codes with which exec says that it has none of the command's.
const exitTimedOut, exitNotRun = 124, 125

// execution is one `purser exec`.
type execution struct {
	*app
	args          proto.ExecArgs
	machine, pane string
	file, timeout string
	parallel      int
}

func (a *app) execCommand() *cobra.Command {
	x := &execution{app: a}
	var cmd *cobra.Command
	cmd = a.command("exec [PANE] -- COMMAND...", "Run a command in a pane's own shell, and return its output and exit code", 0, -1, func(ctx context.Context, words []string) error {
		if err := x.parse(words, cmd.ArgsLenAtDash()); err != nil {
			return err
		} else if client.IsGlob(x.machine) {
			return x.fanOut(ctx)
		}
		return x.one(ctx)
	})
	cmd.Long = cmd.Short + ".\n\nOne word after -- is a line for the shell; several are a command and its arguments, each taken as it is.\n" +
		"With no PANE it uses a work pane. It exits with the command's code, 124 on a timeout, and 125 if it could not run it."
	flags := cmd.Flags()
	flags.StringVar(&x.machine, "machine", "", "run it on this `machine`, or on all that match a glob such as 'web-*'")
	flags.StringVar(&x.timeout, "timeout", proto.FormatDuration(proto.DefaultExecTimeout), "stop waiting after this `long`, and leave it running")
	flags.StringVar(&x.file, "file", "", "take the command from this `file`, or - for standard input")
	flags.IntVar(&x.parallel, "parallel", 16, "with a glob, run on at most `N` machines at once")
	flags.BoolVar(&x.args.Force, "force", false, "erase a half-typed line first")
	return cmd
}

func (x *execution) parse(words []string, dash int) error {
	var command []string
	if dash >= 0 {
		words, command = words[:dash], words[dash:]
	}
	switch {
	case len(words) > 1 || len(command) == 0 && x.file == "":
		return usage("the command goes after --, as in `purser exec [PANE] -- 'make test'`")
	case len(command) > 0 && x.file != "":
		return usage("give the command or --file, not both")
	case x.parallel < 1:
		return usage("--parallel is the number of machines at once; give 1 or more")
	case x.file != "":
		text, err := readInput(x.file)
		if x.args.Command = string(text); err != nil {
			return exitWith{exitNotRun, err}
		}
	case len(command) == 1:
		x.args.Command = command[0]
	default:
		x.args.Command = shellLine(command)
	}
	if len(words) == 1 {
		named, pane := client.Split(words[0])
		if named != "" && x.machine != "" && named != x.machine {
			return usage("%q and --machine name different machines; give one", words[0])
		} else if words[0] == "" { // as from a variable that is not set
			return usage("the pane's name is empty; give one, or leave it out to use a work pane")
		}
		x.machine, x.pane = cmp.Or(named, x.machine), pane
	}
	if strings.TrimSpace(x.args.Command) == "" {
		return usage("the command is empty; give one to run")
	}
	length, err := proto.ParseDuration(x.timeout)
	x.args.Seconds = length.Seconds()
	return err
}

func (x *execution) run(ctx context.Context, machine string, each func(string)) (proto.Executed, error) {
	args := x.args
	if x.pane == "" && x.client.IsLocal(ctx, machine) {
		args.Work.BaseEnv = callerEnv()
		args.Work.Dir, _ = os.Getwd() // without one, it starts in the home
	}
	return x.client.Exec(ctx, machine+"/"+x.pane, args, each)
}

func (x *execution) one(ctx context.Context) error {
	var each func(string)
	if !x.json {
		each = func(output string) { _, _ = io.WriteString(x.out, output) } // a closed pipe ends the process
	}
	result, err := x.run(ctx, x.machine, each)
	if err == nil {
		err = x.result(result, "")
	}
	if err != nil {
		return exitWith{exitNotRun, err}
	}
	name := strings.TrimPrefix(x.machine+"/"+result.Name, "/")
	if result.Truncated && !x.json {
		note("purser: some output came too fast to pass on; `purser read %s --from %d` has all of it", name, result.Offset)
	}
	if result.TimedOut && !x.json {
		note("purser: still running after %s; follow it with `purser wait %s --until done,failed`, or stop it with `purser send %[2]s --key C-c`", x.timeout, name)
	}
	return exitWith{code: codeOf(result)}
}

func codeOf(result proto.Executed) int {
	switch {
	case result.ExitCode == nil:
		return exitTimedOut
	case *result.ExitCode < 0 || *result.ExitCode > 255: // its end was not seen
		return exitNotRun
	}
	return *result.ExitCode
}

// outcome is one machine's result, or why it has none.
type outcome struct {
	proto.Executed
	Error *proto.Error `json:"error,omitempty"`
}

func (o outcome) code() int {
	if o.Error != nil {
		return exitNotRun
	}
	return codeOf(o.Executed)
}

func (o outcome) String() string {
	switch {
	case o.Error != nil:
		return "not run: " + proto.Clean(o.Error.Message, proto.MaxAlert)
	case o.TimedOut:
		return "still running in " + o.Name
	}
	return fmt.Sprintf("exit %d", *o.ExitCode) + when(o.Truncated, ", with the start of its output left out")
}

// fanOut prints each machine's output whole, as it finishes. It exits with the first code that is not 0, by the machines' order.
func (x *execution) fanOut(ctx context.Context) error {
	names, err := x.client.MachineNames(ctx, x.machine)
	if proto.CodeOf(err) == proto.CodeInvalid {
		return err
	} else if err != nil {
		return exitWith{exitNotRun, err}
	}
	outcomes, slots, tally := make([]outcome, len(names)), make(chan struct{}, x.parallel), progress{total: len(names), live: isTerminal(os.Stderr)}
	var running sync.WaitGroup
	tally.show()
	for i, name := range names {
		slots <- struct{}{}
		running.Go(func() {
			result, err := x.run(ctx, name, nil)
			result.Machine, result.Command = name, x.args.Command
			outcomes[i] = outcome{result, proto.AsError(err)}
			tally.finish(outcomes[i], func() {
				if !x.json {
					x.printLabelled(name, result.Output)
					outcomes[i].Output = ""
				}
			})
			<-slots
		})
	}
	running.Wait()
	note("%d of %d succeeded", tally.total-tally.failed, tally.total)
	code := 0
	for _, o := range outcomes {
		code = cmp.Or(code, o.code())
	}
	return cmp.Or(x.result(outcomes, ""), error(exitWith{code: code}))
}

func (a *app) printLabelled(label, output string) {
	var b strings.Builder
	for line := range strings.Lines(output) {
		b.WriteString(label + ": " + strings.TrimSuffix(line, "\n") + "\n")
	}
	_, _ = io.WriteString(a.out, b.String()) // a closed pipe ends the process
}

// progress reports a fan-out on standard error: a line for each machine, and on a terminal a count below them.
type progress struct {
	mu                  sync.Mutex
	total, done, failed int
	live                bool
}

func (p *progress) show() {
	if p.live && p.done < p.total {
		fmt.Fprintf(os.Stderr, "%d of %d finished, %d failed…", p.done, p.total, p.failed)
	}
}

func (p *progress) finish(o outcome, printOutput func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	fmt.Fprint(os.Stderr, when(p.live, "\r\x1b[K"))
	if p.done++; o.code() != 0 {
		p.failed++
	}
	printOutput()
	note("[%d/%d] %s: %s", p.done, p.total, o.Machine, o)
	p.show()
}
