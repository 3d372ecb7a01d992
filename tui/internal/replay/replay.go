// Package replay plays a pane's log back on the whole terminal, with pause and seek.
package replay

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/tty"
)

// Options say what to play, and on which terminal.
type Options struct {
	Client  *client.Client
	Pane    string
	In, Out *os.File
	// At and From are as in [proto.ReplayArgs].
	At   time.Time
	From int64
	// Speed is 1 by default. Idle is the longest pause that is made, by default 2 seconds.
	Speed  float64
	Idle   time.Duration
	Paused bool
	// Mark is text to highlight wherever a row has it.
	Mark string
}

const (
	seekStep         = keys.SeekSeconds * time.Second
	slowest, fastest = 0.25, 64
)

// arrival is the next thing from the daemon: a moment, or why there is none.
type arrival struct {
	proto.Moment
	frame     screen.Frame
	recording proto.Recording
	err       error
}

// player is one run of Run. Only the goroutine that called that touches it.
type player struct {
	Options
	term    *tty.Terminal
	workers sync.WaitGroup

	recording proto.Recording
	// arrivals comes from the stream that stop ends. next is the one that has been taken and not yet shown.
	arrivals <-chan arrival
	stop     context.CancelFunc
	next     *arrival
	// seeking says that the stream's first moment is awaited, and held is the keys that wait with it.
	seeking bool
	held    []keys.Action
	// now is the time of the screen, which went up at shownAt.
	now, shownAt time.Time
	gap          bool
	display
}

// Run plays until the person leaves. However it ends, short of SIGKILL, the terminal is as it was.
func Run(ctx context.Context, options Options) (err error) {
	if !tty.Is(options.In) || !tty.Is(options.Out) {
		return proto.Errorf(proto.CodeInvalid, "a replay needs a terminal; from a script, use --cast FILE")
	}
	options.Speed, options.Idle = cmp.Or(options.Speed, 1), cmp.Or(options.Idle, 2*time.Second)
	p := &player{Options: options}
	defer p.workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	p.seek(ctx, proto.ReplayArgs{At: p.At, From: p.From})
	first := <-p.arrivals
	if errors.Is(first.err, io.EOF) {
		return proto.Errorf(proto.CodeFailed, "%s has no output that you can see; replay it once it has printed some", first.recording.Pane.Name)
	} else if err := p.arrive(ctx, first); err != nil {
		return err
	}
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP)
	defer signal.Stop(signals)
	if p.term, err = tty.Open(p.In, p.Out); err != nil {
		return err
	}
	defer p.term.Close()
	defer p.write([]byte(tty.LeaveScreen))
	p.Pane, p.painter.Profile = client.Ref(p.recording.Pane), tty.Profile(os.Getenv)
	p.write([]byte(tty.TakeScreen))
	p.resize()
	return p.loop(ctx, p.readKeys(ctx), signals)
}

func (p *player) loop(ctx context.Context, actions <-chan keys.Action, signals <-chan os.Signal) error {
	for {
		var due <-chan time.Time
		arrivals, wait := p.arrivals, time.Duration(0)
		if p.next != nil {
			if arrivals = nil; !p.Paused && !p.ended() {
				wait = time.Until(p.dueAt())
				due = time.After(wait)
			}
		}
		if p.next != nil && (due == nil || wait > 0) || time.Since(p.paintedAt) > paintEvery { // when behind, it skips screens
			p.paint()
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case sig := <-signals:
			if sig != syscall.SIGWINCH && sig != syscall.SIGTSTP { // stopping would leave the shell a raw terminal
				return proto.Errorf(proto.CodeFailed, "the replay got a signal (%v)", sig)
			}
			p.resize()
		case action, open := <-actions:
			if !open || (action == keys.Quit || action == keys.Back) && !p.helping {
				return nil
			}
			p.act(ctx, action)
		case a := <-arrivals:
			if err := p.arrive(ctx, a); err != nil {
				return err
			}
		case <-due:
			p.advance(p.dueAt())
		}
	}
}

func (p *player) ended() bool { return p.next != nil && p.next.err != nil }

func (p *player) dueAt() time.Time {
	return p.shownAt.Add(time.Duration(float64(min(p.next.Time.Sub(p.now), p.Idle)) / p.Speed))
}

// seek leaves the stream for one that begins elsewhere.
func (p *player) seek(ctx context.Context, args proto.ReplayArgs) {
	if p.stop != nil {
		p.stop()
	}
	ctx, p.stop = context.WithCancel(ctx)
	arrivals, c, pane := make(chan arrival, 1), p.Client, p.Pane
	p.arrivals, p.next, p.seeking, p.gap = arrivals, nil, true, false
	p.workers.Go(func() {
		replay, err := c.Replay(ctx, pane, args)
		if err != nil {
			arrivals <- arrival{err: err}
			return
		}
		defer replay.Close()
		for a := (arrival{recording: replay.Recording}); a.err == nil; {
			a.Moment, a.frame, a.err = replay.Next(ctx)
			select {
			case arrivals <- a:
			case <-ctx.Done():
				return
			}
		}
	})
}

func (p *player) arrive(ctx context.Context, a arrival) error {
	if proto.CodeOf(a.err) == proto.CodeNotFound && p.term != nil {
		return proto.Errorf(proto.CodeNotFound, "the log of %s is gone, or your access to it has ended; `purser grants` shows what you hold", p.recording.Pane.Name)
	} else if a.err != nil && !errors.Is(a.err, io.EOF) {
		return a.err
	}
	p.next, p.recording = &a, a.recording
	if p.seeking && !p.ended() {
		p.advance(time.Now())
	}
	for p.seeking = false; p.next != nil && len(p.held) > 0; {
		action := p.held[0]
		p.held = p.held[1:]
		p.move(ctx, action)
	}
	return nil
}

// advance shows the next moment, as of a time. One that is late does not hurry those after it for long.
func (p *player) advance(at time.Time) {
	if time.Since(at) > time.Second {
		at = time.Now()
	}
	p.screen.Apply(&p.next.frame)
	p.now, p.shownAt, p.gap, p.next = p.next.Time, at, p.next.Gap, nil
}

func (p *player) act(ctx context.Context, action keys.Action) {
	switch {
	case p.helping || action == keys.Help:
		p.helping = !p.helping
	case p.pan(action):
	case action == keys.PlayFaster:
		p.Speed = min(p.Speed*2, fastest)
	case action == keys.PlaySlower:
		p.Speed = max(p.Speed/2, slowest)
	case p.next == nil: // where it goes depends on what is about to arrive
		p.held = append(p.held[:min(len(p.held), 64)], action)
	default:
		p.move(ctx, action)
	}
}

func (p *player) move(ctx context.Context, action keys.Action) {
	tenth := max(p.recording.End.Sub(p.recording.Start)/10, time.Millisecond)
	back := func(by time.Duration) { p.seek(ctx, proto.ReplayArgs{At: p.now.Add(-by)}) }
	on := func(by time.Duration) { // and across a longer pause
		if !p.ended() {
			p.seek(ctx, proto.ReplayArgs{At: p.now.Add(max(by, p.next.Time.Sub(p.now)))})
		}
	}
	switch action {
	case keys.PlayPause:
		if p.Paused, p.shownAt = !p.Paused && !p.ended(), time.Now(); p.ended() {
			p.seek(ctx, proto.ReplayArgs{})
		}
	case keys.PlayBack:
		back(seekStep)
	case keys.PlayFarBack:
		back(tenth)
	case keys.PlayOn:
		on(seekStep)
	case keys.PlayFarOn:
		on(tenth)
	case keys.StepBack:
		p.Paused = true
		back(time.Millisecond)
	case keys.StepOn:
		if p.Paused = true; !p.ended() {
			p.advance(time.Now())
		}
	case keys.Top:
		p.seek(ctx, proto.ReplayArgs{})
	case keys.Bottom:
		p.seek(ctx, proto.ReplayArgs{At: p.recording.End.AddDate(1, 0, 0)}) // with what has been printed since
	}
}

// readKeys returns what each key does, which may be nothing. It ends with the terminal.
func (p *player) readKeys(ctx context.Context) <-chan keys.Action {
	actions, term := make(chan keys.Action), p.term
	p.workers.Go(func() {
		defer close(actions)
		var scanner screen.Scanner
		for buf := make([]byte, 4096); ; {
			var deadline time.Time
			if wait := scanner.Wait(); wait > 0 {
				deadline = time.Now().Add(wait)
			}
			_ = term.In.SetReadDeadline(deadline) // a closed terminal fails the read
			n, err := term.Reader.Read(buf)
			if scanner.Feed(buf[:n]); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
				return
			}
			for in, ok := scanner.Next(err != nil); ok; in, ok = scanner.Next(err != nil) {
				if in.Kind != screen.InputKey || in.Key.Release {
					continue
				}
				select {
				case actions <- keys.Lookup(keys.InReplay, keys.Name(in.Key)):
				case <-ctx.Done():
					return
				}
			}
		}
	})
	return actions
}
