package attach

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

const (
	// Pastes are always bracketed, so that a prefix inside one is only text. The keyboard flags are
	// pushed, so that leaving pops whatever the pane made of them.
	enterSequence = "\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1004h\x1b[>0u"
	leaveSequence = "\x1b[?2026l\x1b[0m\x1b[<u\x1b[?1004l\x1b[?2004l\x1b[?7h\x1b[?25h\x1b[?1049l"
	// askColors ends with a question that every terminal answers, which marks the end of the replies.
	askColors = "\x1b]10;?\x1b\\\x1b]11;?\x1b\\\x1b[c"
)

// terminal is the person's terminal, in raw mode and with reads that can be interrupted.
type terminal struct {
	in, out *os.File
	reader  io.Reader
	writer  io.Writer
	undo    []func()
}

func isTerminal(f *os.File) bool {
	return control(f, func(fd int) error {
		_, err := term.GetState(fd)
		return err
	}) == nil
}

func openTerminal(in, out *os.File) (_ *terminal, err error) {
	t := &terminal{}
	defer func() {
		if err != nil {
			t.close()
			err = fmt.Errorf("taking the terminal: %w", err)
		}
	}()
	if t.in, t.reader, err = t.borrow(in, os.O_RDONLY); err != nil {
		return nil, err
	}
	if t.out, t.writer, err = t.borrow(out, os.O_WRONLY); err != nil {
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

// retake makes the terminal raw again. What close restores stays as it was.
func (t *terminal) retake() {
	_ = control(t.in, func(fd int) error { // it fails only once the terminal has been given back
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
func (t *terminal) borrow(f *os.File, mode int) (file *os.File, rw io.ReadWriter, err error) {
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

// close undoes what it can; a terminal that has gone needs nothing undone.
func (t *terminal) close() {
	for _, undo := range slices.Backward(t.undo) {
		undo()
	}
}

// sizeOf returns a terminal's size, which is zero if it has not been given one.
func sizeOf(f *os.File) (size proto.Size) {
	if control(f, func(fd int) (err error) {
		size.Cols, size.Rows, err = term.GetSize(fd)
		return err
	}) != nil {
		return proto.Size{}
	}
	return size
}

// detectProfile reads what a terminal can do from the environment. Asking it would cost a round
// trip before the first paint, and many never answer.
func detectProfile(getenv func(string) string) screen.Profile {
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

// appendModes appends what takes the terminal from one set of input modes to another.
func appendModes(b []byte, from, to screen.Modes) []byte {
	private := func(mode uint16, on bool) {
		final := 'l'
		if on {
			final = 'h'
		}
		b = fmt.Appendf(b, "\x1b[?%d%c", mode, final)
	}
	changed := from.Flags ^ to.Flags
	if changed&screen.AppCursor != 0 {
		private(1, to.Has(screen.AppCursor))
	}
	if changed&screen.ReverseVideo != 0 {
		private(5, to.Has(screen.ReverseVideo))
	}
	if changed&screen.AppKeypad != 0 && to.Has(screen.AppKeypad) {
		b = append(b, "\x1b="...)
	} else if changed&screen.AppKeypad != 0 {
		b = append(b, "\x1b>"...)
	}
	if from.Mouse != to.Mouse {
		if from.Mouse != 0 {
			private(from.Mouse, false)
		}
		if private(1006, to.Mouse != 0); to.Mouse != 0 {
			private(to.Mouse, true)
		}
	}
	if from.Kitty != to.Kitty {
		b = fmt.Appendf(b, "\x1b[=%du", to.Kitty)
	}
	if from.OtherKeys != to.OtherKeys && to.OtherKeys == 0 {
		b = append(b, "\x1b[>4m"...)
	} else if from.OtherKeys != to.OtherKeys {
		b = fmt.Appendf(b, "\x1b[>4;%dm", to.OtherKeys)
	}
	return b
}

// mirror returns the modes to set on the terminal so that a pane in modes m gets what it asked for.
// A terminal may have either keyboard protocol, so both are asked for, and the daemon translates.
func mirror(m screen.Modes) screen.Modes {
	outer := screen.Modes{Flags: m.Flags & (screen.AppCursor | screen.AppKeypad | screen.ReverseVideo), Kitty: m.Kitty, OtherKeys: m.OtherKeys}
	switch m.Mouse {
	case 9, 1000:
		outer.Mouse = 1000
	case 1002, 1003:
		outer.Mouse = m.Mouse
	}
	if m.Kitty != 0 {
		outer.OtherKeys = 2
	} else if m.OtherKeys != 0 {
		outer.Kitty = 1
	}
	return outer
}

// parseColor reads a reply to OSC 10 or 11, as 0xRRGGBB.
func parseColor(reply []byte) (which int, rgb uint32, ok bool) {
	var channels [3]string
	text := strings.NewReplacer("/", " ", ";rgba:", " ", ";rgb:", " ", "\a", " ", "\x1b\\", " ").Replace(string(reply))
	if _, err := fmt.Sscanf(text, "\x1b]%d %s %s %s", &which, &channels[0], &channels[1], &channels[2]); err != nil {
		return 0, 0, false
	}
	for _, digits := range channels {
		var level uint32
		if _, err := fmt.Sscanf((digits + digits)[:2], "%x", &level); err != nil {
			return 0, 0, false
		}
		rgb = rgb<<8 | level
	}
	return which, rgb, true
}
