package fleettest

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// Terminal is a person's terminal around one command: a real PTY, read by an emulator that shares
// no code with Purser's own.
type Terminal struct {
	Cmd *exec.Cmd

	t           testing.TB
	master, tty *os.File
	before      *term.State
	exited      chan struct{}

	mu       sync.Mutex
	emulator *vt.Emulator
	raw      []byte
	// changed is closed at the next output.
	changed chan struct{}
	// reading is held while the terminal is frozen.
	reading sync.Mutex
}

// Terminal runs purser in a new terminal of that size.
func (h *Home) Terminal(cols, rows int, args ...string) *Terminal {
	h.t.Helper()
	return NewTerminal(h.t, cols, rows, h.Command(args...))
}

// NewTerminal runs any command in a new terminal, and kills it if it outlasts the test.
func NewTerminal(t testing.TB, cols, rows int, cmd *exec.Cmd) *Terminal {
	t.Helper()
	master, tty, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	x := &Terminal{Cmd: cmd, t: t, master: master, tty: tty, exited: make(chan struct{}), changed: make(chan struct{})}
	x.emulator = vt.NewEmulator(max(cols, 20), max(rows, 5))
	if x.before, err = term.GetState(int(tty.Fd())); err == nil {
		err = pty.Setsize(tty, &pty.Winsize{Cols: uint16(cols), Rows: uint16(rows)})
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	var workers sync.WaitGroup
	workers.Go(x.read)
	workers.Go(func() { // answers to queries
		_, _ = io.Copy(master, x.emulator)
		_, _ = io.Copy(io.Discard, x.emulator)
	})
	workers.Go(func() {
		_ = cmd.Wait() // Exit reports the code
		close(x.exited)
	})
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		<-x.exited
		tty.Close()
		master.Close()
		if pipe, ok := x.emulator.InputPipe().(io.Closer); ok {
			pipe.Close()
		}
		workers.Wait()
	})
	return x
}

func (x *Terminal) read() {
	for buf := make([]byte, 32<<10); ; {
		n, err := x.master.Read(buf)
		x.reading.Lock()
		x.mu.Lock()
		x.reading.Unlock()
		x.raw = append(x.raw, buf[:n]...)
		_, _ = x.emulator.Write(buf[:n]) // cannot fail
		close(x.changed)
		x.changed = make(chan struct{})
		x.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// Freeze stops the terminal reading, until thaw is called.
func (x *Terminal) Freeze() (thaw func()) {
	x.reading.Lock()
	thaw = sync.OnceFunc(x.reading.Unlock)
	x.t.Cleanup(thaw)
	return thaw
}

// Answer sends text as the terminal's own, so after every answer that it has given so far.
func (x *Terminal) Answer(text string) {
	x.t.Helper()
	if _, err := io.WriteString(x.emulator.InputPipe(), text); err != nil {
		x.t.Fatal(err)
	}
}

// Type sends keys, in one write.
func (x *Terminal) Type(keys string) {
	x.t.Helper()
	if _, err := x.master.WriteString(keys); err != nil {
		x.t.Fatal(err)
	}
}

// Resize changes the terminal's size.
func (x *Terminal) Resize(cols, rows int) {
	x.t.Helper()
	x.mu.Lock()
	defer x.mu.Unlock()
	x.emulator.Resize(max(cols, 20), max(rows, 5))
	if err := pty.Setsize(x.tty, &pty.Winsize{Cols: uint16(cols), Rows: uint16(rows)}); err != nil {
		x.t.Fatal(err)
	}
}

// Screen returns the text on the screen, a line per row.
func (x *Terminal) Screen() string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.emulator.String()
}

// Raw returns all that has been written to the terminal.
func (x *Terminal) Raw() string {
	x.mu.Lock()
	defer x.mu.Unlock()
	return string(x.raw)
}

// WaitFor waits until the screen is as wanted, and returns it.
func (x *Terminal) WaitFor(what string, wanted func(screen string) bool) string {
	x.t.Helper()
	for timeout := time.After(Patience); ; {
		x.mu.Lock()
		screen, changed := x.emulator.String(), x.changed
		x.mu.Unlock()
		if wanted(screen) {
			return screen
		}
		select {
		case <-changed:
		case <-timeout:
			x.t.Fatalf("timed out waiting for %s; the screen is:\n%s", what, screen)
		}
	}
}

// Wait waits until the screen holds all of the texts, and returns it.
func (x *Terminal) Wait(texts ...string) string {
	x.t.Helper()
	return x.WaitFor(strings.Join(texts, " and "), func(screen string) bool {
		for _, text := range texts {
			if !strings.Contains(screen, text) {
				return false
			}
		}
		return true
	})
}

// WaitGone waits until the screen does not hold text, and returns it.
func (x *Terminal) WaitGone(text string) string {
	x.t.Helper()
	return x.WaitFor(text+" to go", func(screen string) bool { return !strings.Contains(screen, text) })
}

// WaitRaw waits until a sequence has been written to the terminal.
func (x *Terminal) WaitRaw(sequence string) {
	x.t.Helper()
	x.WaitFor("the sequence "+strconv.Quote(sequence[:min(len(sequence), 80)]), func(string) bool { return strings.Contains(x.Raw(), sequence) })
}

// Exit waits until the command has ended and all of its output is on the screen, and returns its code.
func (x *Terminal) Exit() int {
	x.t.Helper()
	select {
	case <-x.exited:
	case <-time.After(Patience):
		x.t.Fatalf("the command did not end; the screen is:\n%s", x.Screen())
	}
	const marker = "\x1b]777;fleettest\a"
	if _, err := x.tty.WriteString(marker); err == nil { // it fails only where the exit revoked the terminal
		x.WaitRaw(marker)
	}
	return x.Cmd.ProcessState.ExitCode()
}

// CheckRestored fails unless the ended command left the terminal's settings and modes as it found them.
func (x *Terminal) CheckRestored() {
	x.t.Helper()
	if after, err := term.GetState(int(x.master.Fd())); err != nil || *after != *x.before {
		x.t.Errorf("the termios is %+v, and was %+v (%v)", after, x.before, err)
	}
	raw, _ := x.tty.SyscallConn() // fails only on a nil file
	_ = raw.Control(func(fd uintptr) {
		if flags, _ := unix.FcntlInt(fd, unix.F_GETFL, 0); flags&unix.O_NONBLOCK != 0 {
			x.t.Error("the terminal was left non-blocking")
		}
	})
	written := []byte(x.Raw())
	on := map[string]bool{"7": true, "25": true}
	for _, m := range regexp.MustCompile(`\x1b\[\?([0-9;]+)([hl])`).FindAllSubmatch(written, -1) {
		for mode := range strings.SplitSeq(string(m[1]), ";") {
			on[mode] = m[2][0] == 'h'
		}
	}
	for mode, set := range on {
		if set != (mode == "7" || mode == "25") {
			x.t.Errorf("private mode %s was left %v", mode, set)
		}
	}
	count := func(pattern string) int { return len(regexp.MustCompile(pattern).FindAll(written, -1)) }
	if pushed, popped := count(`\x1b\[>[0-9]*u`), count(`\x1b\[<[0-9]*u`); pushed > popped {
		x.t.Errorf("the keyboard flags were pushed %d times and popped %d", pushed, popped)
	}
	for name, pattern := range map[string]string{"modifyOtherKeys": `\x1b\[>4(?:;(\d))?m`, "the cursor's shape": `\x1b\[(\d?) q`} {
		if all := regexp.MustCompile(pattern).FindAllSubmatch(written, -1); len(all) > 0 && len(bytes.Trim(all[len(all)-1][1], "0")) > 0 {
			x.t.Errorf("%s was left set", name)
		}
	}
	if bytes.LastIndex(written, []byte("\x1b=")) > bytes.LastIndex(written, []byte("\x1b>")) {
		x.t.Error("the keypad was left in application mode")
	}
}
