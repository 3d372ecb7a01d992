package tmux

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/daemon/internal/foreground"
	"github.com/purserhq/purser/proto"
)

const (
	// maxUnanswered is how much input may be on its way to tmux before more must wait.
	maxUnanswered = 64 << 10
	// piece is the most input in one command, since tmux's parser is slow on long ones.
	piece = 2 << 10

	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
)

// Terminal types into a pane. Input goes through a buffer of its own and not as keys, which tmux would
// give to copy mode, or under synchronize-panes to the window's other panes too. It is safe for concurrent use.
type Terminal struct {
	foreground.Slave
	control      *control
	id, rawPaste string
	// answer is told that some input went in, or why not.
	answer func(error)
	// knowsPaste says that it is known here whether the program wants pastes bracketed. Until it is, tmux decides.
	knowsPaste atomic.Bool

	mu sync.Mutex
	// paste holds a paste that has begun, from its start marker on, until its end.
	paste      []byte
	unanswered int
	// answered is closed at the next answer. fault is why input last failed, at faultAt.
	answered chan struct{}
	fault    error
	faultAt  time.Time
}

func (s *Server) newTerminal(f *followed, shot Snapshot) *Terminal {
	t := &Terminal{
		Slave: foreground.Slave{Path: f.device, PID: f.PID}, control: f.by, id: f.ID, rawPaste: s.rawPaste, answered: make(chan struct{}),
		answer: func(err error) {
			if err != nil {
				s.host.Refused(f.ID, err)
			} else if f.stamp != "" {
				s.list(f.by)
				time.AfterFunc(lateEcho, func() { s.post(func() { s.list(f.by) }) })
			}
		},
	}
	t.knowsPaste.Store(shot.knowsPaste)
	return t
}

// Write takes all of p, or nothing if too much is on its way.
func (t *Terminal) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.unanswered >= maxUnanswered {
		return 0, nil
	}
	data, sent := append(t.paste, p...), true
	for t.paste = nil; len(data) > 0 && sent; {
		before, rest, begun := bytes.Cut(data, []byte(pasteStart))
		if !begun || t.knowsPaste.Load() {
			sent = t.send(data, false)
			break
		}
		text, after, ended := bytes.Cut(rest, []byte(pasteEnd))
		if sent = t.send(before, false); !ended && len(text) <= proto.MaxInput {
			t.paste = data[len(before):]
			break
		}
		if sent, data = sent && t.send(text, true), after; !ended {
			t.paste = []byte(pasteStart)
		}
	}
	if !sent {
		return 0, os.ErrClosed
	}
	return len(p), nil
}

// What a request prints when tmux would have lost or changed its input.
const inputOff, noNUL, noPaste = "off", "nul", "paste"

func refusal(said []string) error {
	switch {
	case slices.Contains(said, inputOff):
		return proto.Errorf(proto.CodeRefused, "input to the pane is turned off in tmux, so nothing was typed; `tmux select-pane -e` turns it on")
	case slices.Contains(said, noNUL):
		return proto.Errorf(proto.CodeRefused, "a NUL was left out, since tmux has the pane in copy mode or synchronized with others; leave that in tmux")
	case slices.Contains(said, noPaste):
		return proto.Errorf(proto.CodeRefused, "the paste was left out, since in copy mode tmux would type it as keys; leave that in tmux")
	}
	return nil
}

// send reports whether data is on its way. A paste is bracketed by tmux, if the program has asked it for that.
func (t *Terminal) send(data []byte, paste bool) bool {
	if len(data) == 0 {
		return true
	}
	buffer, target := "purser-"+rand.Text(), " -t "+t.id+" "
	unless := func(condition, say, command string) string {
		return "if-shell -F" + target + "'" + condition + "' 'display-message -p " + say + "' '" + command + "'"
	}
	commands := []string{"display-message -p" + target + "'#{?pane_input_off," + inputOff + ",}'"}
	for i, run := range bytes.Split(data, []byte{0}) {
		if i > 0 { // a buffer cannot be given one
			commands = append(commands, unless("#{||:#{pane_in_mode},#{pane_synchronized}}", noNUL, "send-keys -H"+target+"0"))
		}
		for part := range slices.Chunk(run, piece) {
			commands = append(commands, "set-buffer -a -b "+buffer+" -- "+quote(string(part)))
		}
		if put := "paste-buffer -dr" + t.rawPaste + target + "-b " + buffer; len(run) > 0 && paste {
			commands = append(commands, unless("#{pane_in_mode}", noPaste, put+" -p"))
		} else if len(run) > 0 {
			commands = append(commands, put)
		}
	}
	size := len(data)
	t.unanswered += size
	return t.control.ask(func(r reply) {
		fault := cmp.Or(r.err, refusal(slices.Concat(r.blocks...)))
		if t.answer(fault); fault != nil {
			t.control.ask(func(reply) {}, "delete-buffer -b "+buffer)
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.unanswered -= size; fault != nil {
			t.fault, t.faultAt = fault, time.Now()
		}
		close(t.answered)
		t.answered = make(chan struct{})
	}, commands...)
}

// AwaitRoom waits until a write may succeed, or for limit.
func (t *Terminal) AwaitRoom(limit time.Duration) {
	t.mu.Lock()
	full, answered := t.unanswered >= maxUnanswered, t.answered
	if t.mu.Unlock(); full {
		select {
		case <-answered:
		case <-time.After(limit):
		}
	}
}

// Flush waits until tmux has all that was written, and returns why some has not gone in since a time.
func (t *Terminal) Flush(ctx context.Context, since time.Time) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.send(t.paste, false) { // it only looked like the start of one
		return errGone
	}
	for t.paste = nil; t.unanswered > 0; t.mu.Lock() {
		answered := t.answered
		t.mu.Unlock()
		select {
		case <-answered:
		case <-ctx.Done():
			t.mu.Lock()
			return errors.New("tmux is not answering; look at the pane before sending it again")
		}
	}
	if t.faultAt.Before(since) {
		return nil
	}
	return t.fault
}

// RenameWindow names the pane's window. An empty name leaves that to tmux again.
func (t *Terminal) RenameWindow(name string) (now string, err error) {
	rename := "rename-window -t " + t.id + " -- " + quote(strings.ReplaceAll(name, "#", "##")) // or it would be read as a format
	if name == "" {
		rename = "set-option -w -u -t " + t.id + " automatic-rename"
	}
	answer := make(chan reply, 1)
	if !t.control.ask(func(r reply) { answer <- r }, rename, "display-message -p -t "+t.id+" '#{window_name}'") {
		return "", errGone
	}
	select {
	case r := <-answer:
		return strings.Join(slices.Concat(r.blocks...), " "), r.err
	case <-time.After(patience):
		return "", errors.New("tmux is not answering")
	}
}
