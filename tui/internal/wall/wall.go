// Package wall shows a grid of live panes on the whole terminal. Watching one neither resizes it nor
// counts as seeing it. Keys are read raw, so that a pane gets the bytes that were sent.
package wall

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/alert"
	"github.com/purserhq/purser/tui/internal/feed"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/tty"
	"github.com/purserhq/purser/tui/internal/view"
)

// Options say what to show, and on which terminal.
type Options struct {
	Client  *client.Client
	Fleets  *feed.Feed
	Alerts  *alert.Alerter
	In, Out *os.File
	// Prefix is the one key that a pane does not get. The default is Ctrl-].
	Prefix  screen.Key
	NoMouse bool
	// Only limits the wall to these panes. With none it has every pane that may be watched, as they come and go.
	Only []proto.Pane
	Place
	// Notice is a line to show until the first key, and Typed the keys that came before the wall did.
	Notice string
	Typed  []byte
}

// Place is where the person is on a wall, for coming back to. Panes are named by [client.Ref].
type Place struct {
	Focus  string
	Zoomed bool
	Marks  map[string]bool
}

// Result is how a wall was left.
type Result struct {
	Place
	// Pane had the focus, and Attach says that the person wants to attach to it.
	Pane   proto.Pane
	Attach bool
}

const (
	// pace is the least time between two draws that nobody is waiting for.
	pace = 33 * time.Millisecond
	// typingPause is how long after a key that a person is taken to be still typing.
	typingPause = time.Second
)

type mode uint8

const (
	browsing mode = iota
	// typing sends keys to the focused pane, and broadcasting to every marked one, after confirming.
	typing
	confirming
	broadcasting
)

// wall is one run of Run. One goroutine has all of it; the others only send to it.
type wall struct {
	Options
	*canvas
	env     view.Env
	workers sync.WaitGroup
	updates chan update

	// tiles are in the order shown. targets are the marked ones, from when a broadcast is asked for.
	tiles, targets   []*tile
	mode             mode
	prefixed, helped bool
	scanner          screen.Scanner
	// paste gathers a paste, which goes in whole or not at all; pasted counts its bytes.
	paste  [][]byte
	pasted int
	// typedAt is when a key was last meant for a pane, and refusedAt when one last had no pane to go to.
	typedAt, refusedAt time.Time
	// unplaced keeps the focus on the first tile until the whole fleet is in, or a key is pressed.
	unplaced     bool
	left, attach bool
}

// Run shows the wall until the person leaves it. However it ends, short of SIGKILL, the terminal is as it was.
func Run(ctx context.Context, options Options) (Result, error) {
	if !tty.Is(options.In) || !tty.Is(options.Out) {
		return Result{}, proto.Errorf(proto.CodeInvalid, "the wall needs a terminal; from a script, use `purser screen`")
	}
	options.Prefix = keys.Prefix(options.Prefix)
	if options.Marks == nil {
		options.Marks = map[string]bool{}
	}
	// SIGTSTP is only caught: stopping would leave the shell a raw terminal.
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGCONT, syscall.SIGTSTP)
	defer signal.Stop(signals)
	ctx, stop := signal.NotifyContext(client.Passive(ctx), syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT)
	defer stop()

	c, err := openCanvas(ctx, options.In, options.Out, !options.NoMouse)
	if err != nil {
		return Result{}, err
	}
	defer c.close()
	w := &wall{Options: options, canvas: c, updates: make(chan update), unplaced: options.Focus == ""}
	defer w.workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, p := range options.Only {
		if w.find(client.Ref(p)) == nil {
			w.tiles = append(w.tiles, &tile{pane: p, ref: client.Ref(p)})
		}
	}
	err = w.loop(ctx, signals)
	w.flush()
	result := Result{Place: w.Place, Attach: w.attach}
	if t := w.focused(); t != nil {
		result.Pane = t.pane
	}
	return result, err
}

func (w *wall) loop(ctx context.Context, signals <-chan os.Signal) error {
	input, alerts := make(chan []byte), view.NewBell()
	w.workers.Go(func() { w.read(ctx, input) })
	w.workers.Go(func() { w.Alerts.Follow(ctx, alerts.Ring) })
	var (
		silence, due <-chan time.Time
		drawn        time.Time
		// Keys wait for the first fleet.
		keyboard <-chan []byte
	)
	first := make(chan struct{})
	close(first)
	changed := (<-chan struct{})(first)
	for w.scanner.Feed(w.Typed); !w.left; {
		urgent := true
		select {
		case <-ctx.Done():
			return proto.Errorf(proto.CodeFailed, "the wall was interrupted; the panes run on")
		case sig := <-signals:
			w.resync(sig == syscall.SIGCONT)
		case <-alerts:
			w.write(w.Alerts.Drain())
		case <-changed:
			var fleet *client.Fleet
			if fleet, changed = w.Fleets.Latest(); fleet != nil {
				w.setFleet(*fleet)
				w.connect(ctx)
				if urgent = keyboard == nil; urgent {
					keyboard, silence = input, w.digest(ctx, false)
				}
			}
		case data, open := <-keyboard:
			if !open {
				return proto.Errorf(proto.CodeFailed, "the terminal has gone; the panes run on")
			}
			w.scanner.Feed(data)
			silence = w.digest(ctx, false)
		case <-silence:
			silence = w.digest(ctx, true)
		case u := <-w.updates:
			w.apply(u)
			urgent = u.tile.ref == w.Focus && time.Since(w.typedAt) < pace
		case <-due:
			due = nil
		}
		if wait := pace - time.Since(drawn); urgent || wait <= 0 {
			w.connect(ctx)
			w.draw()
			drawn, due = time.Now(), nil
		} else if due == nil {
			due = time.After(wait)
		}
	}
	return nil
}
