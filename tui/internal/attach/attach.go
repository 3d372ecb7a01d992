// Package attach shows one pane on the whole terminal. It works in raw mode, below any UI library,
// so that a key reaches the program as the bytes that the terminal sent, and without delay.
package attach

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/alert"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/tty"
)

// Options say what to attach to, and on which terminal.
type Options struct {
	Client *client.Client
	Pane   string
	// Watch never types or resizes.
	Watch   bool
	In, Out *os.File
	// Prefix is the one key that the pane does not get. The default is Ctrl-].
	Prefix screen.Key
	// NoMouse leaves the mouse to the terminal, unless the program asks for it.
	NoMouse bool
	// Notice is a line to show for the first few seconds.
	Notice string
	// Alerts tell the terminal of other panes.
	Alerts *alert.Alerter
}

// Result is how an attachment ended.
type Result struct {
	// Pane is the last one shown, as it last was.
	Pane proto.Pane
	// Farewell says why it ended, in a line.
	Farewell string
	// Wall says that the person left for the wall, and Zoom that it is to show only this pane.
	Wall, Zoom bool
}

const (
	// partingTimeout bounds each thing that leaving waits for: the daemon, and the terminal.
	partingTimeout = time.Second
	// replyTimeout is how long after attaching the terminal's replies are still waited for on leaving.
	replyTimeout = 300 * time.Millisecond
	// typingPause is how long after a key that a person is taken to be still typing.
	typingPause = 1500 * time.Millisecond
)

// session is one run of Run. Three goroutines work in it, each without waiting for another: one
// reads the terminal, one reads the pane, and one takes signals.
type session struct {
	Options
	term *tty.Terminal
	// end stops the session, with the reason.
	end context.CancelCauseFunc

	// painting is held while writing to the terminal, and guards what has been written. It is taken
	// before mu, which is never held during I/O, so a slow terminal holds up no key.
	painting sync.Mutex
	painter  screen.Painter
	painted  proto.Size
	modes    screen.Modes
	output   []byte
	left     bool

	mu   sync.Mutex
	size proto.Size
	// link is nil while reconnecting. hop is the next attachment, once the person has asked for it.
	link, hop *client.Attachment
	status    proto.Attachment
	screen    screen.Screen
	colors    *proto.Colors
	// typedAt is when a key was last meant for the program.
	typedAt time.Time
	overlay
	pairing
}

// Run attaches until the person detaches or the attachment ends. However it ends, short of
// SIGKILL, the terminal is as it was. The error is nil if the person left, or the pane ended or was closed.
func Run(ctx context.Context, options Options) (Result, error) {
	if !tty.Is(options.In) || !tty.Is(options.Out) {
		return Result{}, proto.Errorf(proto.CodeInvalid, "attaching needs a terminal; from a script, use `purser screen` and `purser send`")
	}
	options.Prefix = keys.Prefix(options.Prefix)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGWINCH, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGCONT)
	defer signal.Stop(signals)

	s := &session{Options: options, size: tty.Size(options.Out)}
	s.painter.Profile = tty.Profile(os.Getenv)
	ctx, s.end = context.WithCancelCause(ctx)
	var workers sync.WaitGroup
	workers.Go(func() { s.takeSignals(ctx, signals) })
	link, err := s.dial(ctx, options.Pane)
	if err == nil {
		s.term, err = tty.Open(options.In, options.Out)
	}
	if err != nil {
		s.end(err) // closes the link
		workers.Wait()
		return Result{}, err
	}
	defer s.leave()
	s.mu.Lock()
	if s.greeting = true; options.Notice != "" {
		s.notify(options.Notice)
	}
	s.mu.Unlock()
	s.write([]byte(enterSequence + askColors))
	s.adopt(link)
	typist := &typist{session: s, asked: time.Now()}
	workers.Go(func() { typist.run(ctx) })
	workers.Go(func() { s.Alerts.Follow(ctx, s.passAlerts) })
	context.AfterFunc(ctx, func() { _ = s.term.Out.SetWriteDeadline(time.Now().Add(partingTimeout)) })

	reason := s.follow(ctx, link)
	s.linger(ctx, reason)
	s.end(reason)
	workers.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	result, err := farewell(s.status.Pane, context.Cause(ctx))
	result.Wall, result.Zoom = s.leftBy == keys.Wall || s.leftBy == keys.Zoom, s.leftBy == keys.Zoom
	return result, err
}

func (s *session) passAlerts() {
	s.painting.Lock()
	defer s.painting.Unlock()
	s.write(s.Alerts.Drain())
}

func (s *session) dial(ctx context.Context, pane string) (*client.Attachment, error) {
	s.mu.Lock()
	args := proto.AttachArgs{Watch: s.Watch, Size: s.size, Inside: client.Inside(), Switching: s.status.Pane.ID != ""}
	s.mu.Unlock()
	if machine, _ := client.Split(pane); s.Client.IsLocal(ctx, machine) {
		args.SSHAgent = os.Getenv("SSH_AUTH_SOCK")
	}
	return s.Client.Attach(ctx, pane, args)
}

// adopt makes link the one that keys go to.
func (s *session) adopt(link *client.Attachment) {
	s.mu.Lock()
	s.link = link
	s.setStatus(link.Status)
	size, colors, watch := s.size, s.colors, s.Watch
	s.mu.Unlock()
	// A failed write shows as a failed read, here and wherever else the link is written to.
	if !watch && size != (proto.Size{Cols: link.Status.Pane.Cols, Rows: link.Status.Pane.Rows}) {
		_ = link.Resize(size)
	}
	if colors != nil {
		_ = link.SetColors(*colors)
	}
}

// follow shows the pane, through reconnections and changes of pane, and returns why that ended.
func (s *session) follow(ctx context.Context, link *client.Attachment) error {
	for {
		err := s.show(link)
		link.Close()
		s.mu.Lock()
		if link, s.link, s.hop = s.hop, s.hop, nil; link != nil {
			s.scroller, s.panned, s.helping = nil, false, false
		}
		leaving := s.leaving
		s.mu.Unlock()
		switch {
		case link != nil:
		case leaving:
			return errDetached
		case proto.CodeOf(err) != proto.CodeUnreachable || ctx.Err() != nil:
			return err
		default:
			if link, err = s.reconnect(ctx, err); err != nil {
				return err
			}
			s.mu.Lock()
			s.rejoinedAt = time.Now()
			s.mu.Unlock()
		}
		s.adopt(link)
	}
}

// linger waits for someone who was typing when the pane was taken from them to stop. Their keys would
// otherwise go to the console or the shell that is behind.
func (s *session) linger(ctx context.Context, reason error) {
	if code := proto.CodeOf(reason); code == proto.CodeDetached || code == proto.CodeExited {
		return
	}
	for {
		s.mu.Lock()
		s.cutOff = reason.Error()
		wait := typingPause - time.Since(s.typedAt)
		if s.mu.Unlock(); wait <= 0 {
			return
		}
		s.paint(0)
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
	}
}

var errDetached = proto.Errorf(proto.CodeDetached, "detached")

func (s *session) show(link *client.Attachment) error {
	for {
		event, err := link.Next()
		if err != nil {
			return err
		}
		s.mu.Lock()
		if s.hop != nil { // this pane is being left
			s.mu.Unlock()
			continue
		}
		switch event.Kind {
		case proto.FrameScreen:
			s.screen.State, s.screen.Lines = link.Screen.State, append(s.screen.Lines[:0], link.Screen.Lines...)
		case proto.FrameStatus:
			s.setStatus(link.Status)
		case proto.FrameNotice:
			s.notify(event.Text)
		case proto.FrameClipboard:
			s.copy(event.Text)
		case proto.FrameUntyped:
			s.notify(s.untyped())
		case proto.FrameBell:
			s.extra = append(s.extra, '\a')
		}
		ask := s.wantsKeyboard && s.status.Control
		s.wantsKeyboard = s.wantsKeyboard && !ask
		if s.mu.Unlock(); ask {
			_ = link.Keyboard(proto.KeyboardAsk)
		}
		if s.paint(event.Scroll); event.Kind == proto.FrameScreen {
			_ = link.Ack()
		}
	}
}

// reconnect attaches again, for as long as the pane is merely out of reach.
func (s *session) reconnect(ctx context.Context, err error) (*client.Attachment, error) {
	s.mu.Lock()
	was := s.status.Pane
	s.mu.Unlock()
	began := time.Now()
	for pause := 10 * time.Millisecond; proto.CodeOf(err) == proto.CodeUnreachable; pause = min(pause+pause/2, 2*time.Second) {
		s.paint(0)
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(pause):
		}
		attempt := ctx
		if time.Since(began) < 2*time.Second { // the keeper, or whoever stopped the daemon, is starting one
			attempt = client.Passive(ctx)
		}
		var link *client.Attachment
		if link, err = s.dial(attempt, client.Ref(was)); err != nil {
			continue
		}
		if now := link.Status.Pane; now.ExitCode != nil && was.ExitCode == nil {
			link.Close()
			return nil, proto.Errorf(proto.CodeExited, "%s", now.Message)
		}
		return link, nil
	}
	if proto.CodeOf(err) == proto.CodeNotFound {
		err = proto.Errorf(proto.CodeNotFound, "it was closed, or your access ended, while it was out of reach")
	}
	return nil, err
}

func (s *session) takeSignals(ctx context.Context, signals <-chan os.Signal) {
	for {
		select {
		case <-ctx.Done():
			return
		case sig := <-signals:
			if sig == syscall.SIGTSTP { // stopping would leave the shell a raw terminal; detaching is the way out
				continue
			} else if sig != syscall.SIGWINCH && sig != syscall.SIGCONT {
				s.end(proto.Errorf(proto.CodeFailed, "this command got a signal (%v); the pane runs on", sig))
				return
			}
			s.mu.Lock()
			s.size, s.redraw = tty.Size(s.Out), true
			link, size := s.link, s.size
			s.mu.Unlock()
			if link != nil {
				if sig == syscall.SIGCONT { // after SIGSTOP, the shell has had the terminal
					s.term.Retake()
				}
				_ = link.Resize(size)
				s.paint(0)
			}
		}
	}
}

// leave puts the terminal back.
func (s *session) leave() {
	s.painting.Lock()
	defer s.painting.Unlock()
	s.left = true
	s.mu.Lock()
	s.stopTimers()
	s.mu.Unlock()
	_ = s.term.Out.SetWriteDeadline(time.Now().Add(partingTimeout))
	// CAN ends any sequence that a stalled write left open. The painter resets the cursor's shape.
	out := s.painter.Paint(s.painter.Reset([]byte{0x18}, 1, 1), screen.Picture{})
	s.write(append(appendModes(out, s.modes, screen.Modes{}), leaveSequence...))
	s.term.Close()
}

func (s *session) write(p []byte) {
	if _, err := s.term.Writer.Write(p); err != nil {
		s.end(proto.Errorf(proto.CodeFailed, "the terminal has gone (%v); the pane runs on", err))
	}
}

func paneName(p proto.Pane) string {
	if p.MachineID == "" {
		return p.Name
	}
	return p.Machine + "/" + p.Name
}

func farewell(p proto.Pane, reason error) (Result, error) {
	result, name := Result{Pane: p}, paneName(p)
	switch proto.CodeOf(reason) {
	case proto.CodeDetached:
		result.Farewell = "Detached from " + name + "." + stillShared(p)
	case proto.CodeExited:
		result.Farewell = fmt.Sprintf("%s %s.", name, reason)
	case proto.CodeClosed:
		result.Farewell = name + " was closed."
	default:
		if errors.Is(reason, context.Canceled) {
			reason = errors.New("interrupted; the pane runs on")
		}
		err := proto.Errorf(proto.CodeOf(reason), "detached from %s: %v", name, reason)
		result.Farewell = err.Message
		return result, err
	}
	return result, nil
}

// stillShared reminds whoever leaves a pane of who else can reach it.
func stillShared(p proto.Pane) string {
	var shares []string
	for _, share := range p.Shared {
		shares = append(shares, share.String())
	}
	if len(shares) == 0 {
		return ""
	}
	return " Still shared with " + strings.Join(shares, "; ") + "."
}
