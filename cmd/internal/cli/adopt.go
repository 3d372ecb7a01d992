package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
)

func (a *app) adoptCommands() []*cobra.Command {
	var (
		args    proto.AdoptArgs
		machine string
	)
	cmd := a.command("adopt tmux", "List a running tmux server's panes here, without restarting or resizing anything", 1, 1, func(ctx context.Context, words []string) error {
		if !strings.EqualFold(words[0], "tmux") {
			return usage("%.40q cannot be adopted; the form is `purser adopt tmux`", words[0])
		}
		if a.client.IsLocal(ctx, machine) { // the daemon's environment may be another's
			inside, _, _ := strings.Cut(os.Getenv("TMUX"), ",")
			args.Socket = proto.TmuxSocket(cmp.Or(args.Socket, inside))
			args.Program, _ = exec.LookPath("tmux") // without one, the daemon looks
		}
		panes, err := a.client.Adopt(ctx, machine, args)
		if err != nil {
			return err
		} else if args.Stop {
			return a.done(panes, nil, "Let go of tmux. Its panes run on there.")
		}
		defer note("New tmux panes are adopted as they come. `purser close` lets go of one, and `purser adopt tmux --stop` of all.")
		return listing(a, panes, "It has no panes.", "PANE ID SIZE TITLE", func(p proto.Pane) []string {
			return []string{when(machine != "", p.Machine+"/") + p.Name, p.ID, fmt.Sprintf("%dx%d", p.Cols, p.Rows), p.Title}
		})
	})
	cmd.ValidArgs = []string{"tmux"}
	cmd.Flags().StringVar(&args.Socket, "socket", "", "the server's socket, by `name` as for tmux -L or by path as for -S (default: the one that tmux would use)")
	cmd.Flags().StringVar(&machine, "machine", "", "the tmux on this `machine`")
	cmd.Flags().BoolVar(&args.Stop, "stop", false, "let go of all its panes, which run on in tmux")
	return []*cobra.Command{cmd}
}
