package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui"
)

func (a *app) paneCommands() []*cobra.Command {
	withText := func(use, short string, do func(*client.Client, context.Context, string, string) (proto.Pane, error)) *cobra.Command {
		return a.command(use, short, 2, 2, func(ctx context.Context, args []string) error {
			return a.paneResult(do(a.client, ctx, args[0], args[1]))
		})
	}
	return []*cobra.Command{
		a.newCommand(), a.lsCommand(), a.attachCommand(), a.wallCommand(), a.closeCommand(),
		withText("title PANE TEXT", "Fix a pane's title; an empty one gives it back to the program", (*client.Client).SetTitle),
		withText("rename PANE NAME", "Give a pane another name", (*client.Client).Rename),
		withText("signal PANE SIGNAL", "Send a signal, such as INT, to the job in a pane's foreground", (*client.Client).Signal),
		a.respawnCommand(),
	}
}

func (a *app) respawnCommand() *cobra.Command {
	var fresh bool
	cmd := a.command("respawn PANE", "Start an ended pane's command again, in its directory; an agent resumes its conversation", 1, 1, func(ctx context.Context, args []string) error {
		machine, _ := client.Split(args[0])
		return a.paneResult(a.client.Respawn(ctx, args[0], proto.RespawnArgs{BaseEnv: a.envFor(ctx, machine), Fresh: fresh}))
	})
	cmd.Flags().BoolVar(&fresh, "fresh", false, "run an agent's command as it was given, for a new conversation")
	return cmd
}

// paneResult prints the pane with --json, and otherwise nothing.
func (a *app) paneResult(p proto.Pane, err error) error {
	if err != nil {
		return err
	}
	return a.result(p, "")
}

// callerEnv is never empty, which would ask for a login shell's.
func callerEnv() []string { return append(os.Environ(), "TERM=") }

func (a *app) newCommand() *cobra.Command {
	var (
		args          proto.NewArgs
		machine, size string
		attach        bool
		cmd           *cobra.Command
	)
	cmd = a.command("new [NAME] [-- COMMAND...]", "Start a pane, by default a shell, and print its id", 0, -1, func(ctx context.Context, words []string) (err error) {
		if args.Name, args.Command, err = nameAndCommand(cmd, words, &machine); err != nil {
			return err
		}
		if args.Size, err = parseSize(size); err != nil {
			return err
		}
		if attach && !isTerminal(os.Stdin) {
			return usage("--attach needs a terminal; leave it out in a script")
		}
		if cols, rows, _ := term.GetSize(int(os.Stdin.Fd())); size == "" && attach && cols > 1 && rows > 0 {
			args.Size = proto.Size{Cols: min(cols, proto.MaxCols), Rows: min(rows, proto.MaxRows)}
		}
		if a.client.IsLocal(ctx, machine) {
			if args.BaseEnv = callerEnv(); !strings.HasPrefix(args.Dir, "~") {
				if args.Dir, err = filepath.Abs(args.Dir); err != nil {
					return proto.Errorf(proto.CodeNotFound, "the current directory no longer exists; change to another, or use --cwd")
				}
			}
		}
		p, err := a.client.NewPane(ctx, machine, args)
		if err == nil {
			err = a.result(p, p.ID)
		}
		if err != nil || !attach {
			return err
		}
		return a.attach(ctx, client.Ref(p), false)
	})
	flags := cmd.Flags()
	flags.StringVar(&machine, "machine", "", "start it on this `machine`")
	flags.StringVar(&args.Dir, "cwd", "", "start in this `directory` (default: the current one, or on another machine the home)")
	flags.StringArrayVar(&args.Env, "env", nil, "set a variable, as `K=V`; repeatable")
	flags.StringVar(&size, "size", "", "`COLSxROWS` until someone attaches (default 80x24)")
	flags.BoolVar(&attach, "attach", false, "attach to it")
	flags.BoolVar(&args.NoLog, "no-log", false, "keep its output off the disk")
	return cmd
}

func parseSize(s string) (proto.Size, error) {
	if s == "" {
		return proto.Size{}, nil
	}
	first, second, _ := strings.Cut(strings.ToLower(s), "x")
	cols, colsErr := strconv.Atoi(strings.TrimSpace(first))
	rows, rowsErr := strconv.Atoi(strings.TrimSpace(second))
	if colsErr != nil || rowsErr != nil || cols < 1 || rows < 1 {
		return proto.Size{}, usage("%q is not a size; write columns and rows, like 120x40", s)
	}
	return proto.Size{Cols: cols, Rows: rows}, nil
}

func (a *app) lsCommand() *cobra.Command {
	var which selection
	var closed bool
	cmd := a.command("ls", "List panes", 0, 0, func(ctx context.Context, _ []string) error {
		if closed {
			return a.listClosed(ctx, which)
		}
		panes, err := which.panes(ctx, a.client)
		if err != nil {
			return err
		}
		none := "No panes. `purser new` starts one."
		if which.as != "" {
			none = which.as + " sees no pane of yours."
		} else if which.machine != "" {
			none = fmt.Sprintf("No panes that you can see on %q. `purser machines` lists the machines.", which.machine)
		}
		return listing(a, panes, none, "PANE ID STATE EXIT SIZE AGE INPUT CAN VIEWERS TITLE SHARED", func(p proto.Pane) []string {
			var shared []string
			for _, share := range p.Shared {
				shared = append(shared, share.String())
			}
			return []string{
				which.name(p), p.ID, string(p.State), exitText(p), fmt.Sprintf("%dx%d", p.Cols, p.Rows),
				ago(p.Created), when(p.Suspended, "suspended"), when(!p.Caps.Has(access.Operate), p.Caps.Strongest().String()),
				strings.Join(p.Viewers, ","), p.Title, strings.Join(shared, "; "),
			}
		})
	})
	which.register(cmd)
	cmd.Flags().StringVar(&which.as, "as", "", "list your machines' panes as this `member` sees them")
	cmd.Flags().BoolVar(&closed, "closed", false, "list the closed panes whose logs are kept, to read, grep or replay")
	return cmd
}

func (a *app) listClosed(ctx context.Context, which selection) error {
	if which.fleet || which.as != "" || client.IsGlob(which.machine) {
		return usage("--closed lists one machine's panes; name it with --machine")
	}
	panes, err := a.client.ClosedPanes(ctx, which.machine)
	if err != nil {
		return err
	}
	return listing(a, panes, "No closed pane's log is kept.", "PANE ID CLOSED EXIT TITLE", func(p proto.Pane) []string {
		return []string{which.name(p), p.ID, ago(*cmp.Or(p.Closed, &p.Since)) + " ago", exitText(p), p.Title}
	})
}

func exitText(p proto.Pane) string {
	if p.ExitCode == nil {
		return ""
	} else if *p.ExitCode == proto.ExitLost {
		return "lost"
	}
	return strconv.Itoa(*p.ExitCode)
}

func (a *app) attachCommand() *cobra.Command {
	var watch bool
	cmd := a.command("attach PANE", "Show a pane on this terminal; Ctrl-] d detaches", 1, 1, func(ctx context.Context, args []string) error {
		return a.attach(ctx, args[0], watch)
	})
	cmd.Flags().BoolVar(&watch, "watch", false, "never type or resize")
	return cmd
}

func (a *app) attach(ctx context.Context, pane string, watch bool) error {
	runtime.GOMAXPROCS(1) // one thread passes a key on sooner than two that wake each other
	farewell, err := tui.Attach(ctx, a.client, pane, watch, a.consoleSettings())
	if err == nil && farewell != "" {
		note("%s", farewell)
	}
	return err
}

func (a *app) closeCommand() *cobra.Command {
	var exited, forget bool
	var machine string
	cmd := a.command("close (PANE | --exited)", "End a pane's processes and take it off the list; its log is kept for a time", 0, 1, func(ctx context.Context, args []string) error {
		closePane := a.client.ClosePane
		if forget {
			closePane = a.client.ForgetPane
		}
		if exited == (len(args) == 1) || !exited && machine != "" {
			return usage("name one pane, as [MACHINE/]NAME, or give --exited")
		} else if !exited {
			return a.paneResult(closePane(ctx, args[0]))
		}
		panes, err := a.client.Panes(ctx, machine)
		closed := []proto.Pane{}
		for _, p := range panes {
			if p.ExitCode != nil {
				if _, closeErr := closePane(ctx, client.Ref(p)); closeErr != nil {
					err = errors.Join(err, closeErr)
					continue
				}
				closed = append(closed, p)
			}
		}
		if err != nil {
			return err
		}
		return a.result(struct {
			Closed []proto.Pane `json:"closed"`
		}{closed}, "")
	})
	cmd.Flags().BoolVar(&exited, "exited", false, "close every pane whose program has ended")
	cmd.Flags().BoolVar(&forget, "forget", false, "delete its log too; also for a pane that is already closed")
	cmd.Flags().StringVar(&machine, "machine", "", "with --exited, on this `machine`")
	return cmd
}
