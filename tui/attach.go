package tui

import (
	"context"
	"os"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/replay"
)

// Attach shows one pane on the process's terminal until the person detaches or the attachment ends,
// and puts the terminal back as it was. It returns a line that says why it ended; that is an error
// unless the person left, or the pane ended or was closed.
func Attach(ctx context.Context, c *client.Client, pane string, watch bool, settings Settings) (string, error) {
	settings.use(false)
	s := newStage(c, settings)
	defer s.watch(client.Passive(ctx))()
	result, err := s.tour(ctx, visit{pane: pane, watch: watch, notice: settings.Warning})
	return result.Farewell, err
}

// Wall shows panes side by side on the process's terminal until the person leaves; with none, all that they may watch.
func Wall(ctx context.Context, c *client.Client, panes []proto.Pane, settings Settings) error {
	settings.use(false)
	s := newStage(c, settings)
	defer s.watch(ctx)()
	_, err := s.tour(ctx, visit{only: panes, notice: settings.Warning})
	return err
}

// Playing says how to replay. The zero Playing is from the start, at the pace of the output.
type Playing struct {
	// At and From are as in [proto.ReplayArgs].
	At   time.Time
	From int64
	// Speed multiplies the pace, and Idle is the longest pause that is made.
	Speed  float64
	Idle   time.Duration
	Paused bool
}

// Replay plays a pane's log back on the process's terminal, until the person leaves.
func Replay(ctx context.Context, c *client.Client, pane string, how Playing, settings Settings) error {
	settings.use(false)
	return replay.Run(ctx, replay.Options{
		Client: c, Pane: pane, In: os.Stdin, Out: os.Stdout, At: how.At, From: how.From, Speed: how.Speed, Idle: how.Idle, Paused: how.Paused,
	})
}
