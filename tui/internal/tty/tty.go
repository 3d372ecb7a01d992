// Package tty takes the person's terminal in raw mode, for an attached pane or the wall.
package tty

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link/quick"
	"github.com/purserhq/purser/proto/screen"
)

// TakeScreen readies the terminal for a [screen.Painter], with pastes bracketed. LeaveScreen undoes that, and whatever a paint left half done.
const (
	TakeScreen  = "\x1b[?1049h\x1b[?7l\x1b[?2004h"
	LeaveScreen = "\x1b[?2026l\x1b[0m\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"
)

// Terminal is the person's terminal, in raw mode and with reads that can be interrupted.
type Terminal struct {
	// In and Out take deadlines, for Reader and Writer.
	In, Out *os.File
	Reader  io.Reader
	Writer  io.Writer
	undo    []func()
}

// Is reports whether f is a terminal.
func Is(f *os.File) bool {
	return control(f, func(fd int) error {
		_, err := term.GetState(fd)
		return err
	}) == nil
}

// Open takes the terminal, until Close.
func Open(in, out *os.File) (_ *Terminal, err error) {
	t := &Terminal{}
	defer func() {
		if err != nil {
			t.Close()
			err = fmt.Errorf("taking the terminal: %w", err)
		}
	}()
	if t.In, t.Reader, err = t.borrow(in, os.O_RDONLY); err != nil {
		return nil, err
	}
	if t.Out, t.Writer, err = t.borrow(out, os.O_WRONLY); err != nil {
		return nil, err
	}
	return t, control(in, func(fd int) error {
		before, err := term.MakeRaw(fd)
		if err == nil {
			t.undo = append(t.undo, func() { _ = term.Restore(fd, before) })
		}
		return err
	})
}

// Retake makes the terminal raw again. What Close restores stays as it was.
func (t *Terminal) Retake() {
	_ = control(t.In, func(fd int) error { // it fails only once the terminal has been given back
		_, err := term.MakeRaw(fd)
		return err
	})
}

// control lends f's descriptor to use. Unlike Fd, it leaves the descriptor's flags alone.
func control(f *os.File, use func(fd int) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var useErr error
	err = raw.Control(func(fd uintptr) { useErr = use(int(fd)) })
	return errors.Join(err, useErr)
}

// borrow returns a non-blocking file for the terminal that f is. Where it can, it opens the terminal
// afresh, so that the flag is its own. A duplicate shares the flag with the shell and its jobs: it
// must be put back, and since any of them may clear it, cannot be trusted to quick calls.
func (t *Terminal) borrow(f *os.File, mode int) (file *os.File, rw io.ReadWriter, err error) {
	err = control(f, func(old int) error {
		if fd, err := unix.Open(fmt.Sprintf("/proc/self/fd/%d", old), mode|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0); err == nil {
			file = os.NewFile(uintptr(fd), f.Name())
			t.undo = append(t.undo, func() { file.Close() })
			raw, err := file.SyscallConn()
			rw = quick.NewFile(raw, quick.ReadTerminal)
			return err
		}
		fd, err := unix.FcntlInt(uintptr(old), unix.F_DUPFD_CLOEXEC, 0)
		if err != nil {
			return err
		}
		flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0) // cannot fail on an open descriptor
		err = unix.SetNonblock(fd, true)
		file = os.NewFile(uintptr(fd), f.Name())
		rw = file
		t.undo = append(t.undo, func() {
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, flags)
			file.Close()
		})
		return err
	})
	return file, rw, err
}

// Close undoes what it can; a terminal that has gone needs nothing undone.
func (t *Terminal) Close() {
	for _, undo := range slices.Backward(t.undo) {
		undo()
	}
}

// Area returns the size to draw at, even for a terminal that has not been given one.
func (t *Terminal) Area() proto.Size {
	if size := Size(t.Out); size.Cols > 0 && size.Rows > 0 {
		return size
	}
	return proto.Size{Cols: 80, Rows: 24}
}

// Size returns a terminal's size, which is zero if it has not been given one.
func Size(f *os.File) (size proto.Size) {
	if control(f, func(fd int) (err error) {
		size.Cols, size.Rows, err = term.GetSize(fd)
		return err
	}) != nil {
		return proto.Size{}
	}
	return size
}

// Profile reads what a terminal can do from the environment. Asking it would cost a round
// trip before the first paint, and many never answer.
func Profile(getenv func(string) string) screen.Profile {
	name, depth := getenv("TERM"), getenv("COLORTERM")
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(name, w) })
	}
	var p screen.Profile
	switch {
	case depth == "truecolor" || depth == "24bit" || has("direct", "kitty", "ghostty", "alacritty", "wezterm", "foot", "contour", "tmux"):
		p = screen.Full() // tmux fits what it is given to its own terminal
	case has("256color"):
		p = screen.Profile{Depth: screen.Colors256, Links: true}
	case name != "dumb" && !strings.HasPrefix(name, "vt"):
		p.Depth = screen.Colors16
	}
	if getenv("NO_COLOR") != "" {
		p.Depth = screen.Monochrome
	}
	return p
}
