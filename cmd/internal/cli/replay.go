package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/purserhq/purser/cmd/internal/cast"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui"
)

func (a *app) replayCommand() *cobra.Command {
	var (
		play              tui.Playing
		file, since, idle string
	)
	cmd := a.command("replay PANE", "Play a pane back, closed or not, or export it as asciicast v2", 1, 1, func(ctx context.Context, args []string) (err error) {
		switch {
		case !(play.Speed >= 0.25 && play.Speed <= 64):
			return usage("--speed is how many times as fast to play; give 0.25 to 64")
		case since != "" && play.From != 0:
			return usage("give --since or --from, not both")
		case since != "":
			back, err := proto.ParseDuration(since)
			if play.At = time.Now().Add(-back); err != nil {
				return err
			}
		}
		if play.Idle, err = proto.ParseDuration(idle); err != nil {
			return err
		} else if file != "" {
			return a.export(ctx, args[0], play, file)
		}
		return tui.Replay(ctx, a.client, args[0], play, a.consoleSettings())
	})
	flags := cmd.Flags()
	flags.StringVar(&file, "cast", "", "write asciicast v2 to this `file`, or - for standard output, and play nothing")
	flags.Int64Var(&play.From, "from", 0, "begin at the line at this `offset`, as from grep --json")
	flags.StringVar(&since, "since", "", "begin this `long` ago")
	flags.Float64Var(&play.Speed, "speed", 1, "play so many `times` as fast")
	flags.StringVar(&idle, "idle", "2s", "shorten longer pauses to this `length`")
	flags.BoolVar(&play.Paused, "paused", false, "begin paused")
	return cmd
}

func (a *app) export(ctx context.Context, pane string, play tui.Playing, file string) error {
	replay, err := a.client.Replay(ctx, pane, proto.ReplayArgs{At: play.At, From: play.From, Whole: true})
	if err != nil {
		return err
	}
	defer replay.Close()
	if replay.Start.IsZero() {
		return proto.Errorf(proto.CodeFailed, "%s has no output that you can see, so nothing was written; export it once it has printed some", replay.Pane.Name)
	} else if file == "-" {
		_, err := cast.Write(ctx, a.out, replay, play.Idle)
		return err
	}
	sum, err := writeCast(ctx, file, replay, play.Idle)
	return a.done(sum, err, "Wrote %d screens over %s to %s.%s", sum.Screens, time.Duration(sum.Seconds*float64(time.Second)).Round(time.Second/10), file,
		when(sum.Gaps > 0, " Markers show where output is missing."))
}

// writeCast leaves a file as it was unless all goes well. A pipe or a device is written to as it is.
func writeCast(ctx context.Context, path string, replay *client.Replay, idle time.Duration) (sum cast.Summary, err error) {
	unwritable := func(err error) error {
		if failed, ok := errors.AsType[*fs.PathError](err); ok { // which may name a temporary file
			err = failed.Err
		}
		return fmt.Errorf("cannot write %s: %w; name a file in a folder that you can write to", path, err)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return sum, unwritable(err)
		}
		defer file.Close()
		return cast.Write(ctx, file, replay, idle)
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o600))
	if err != nil {
		return sum, unwritable(err)
	}
	defer func() { _ = file.Cleanup() }() // it does nothing once the file is in place
	if sum, err = cast.Write(ctx, file, replay, idle); err != nil {
		return sum, err
	}
	return sum, file.CloseAtomicallyReplace()
}
