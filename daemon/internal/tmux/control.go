// Package tmux follows the panes of a running tmux server through its control mode. It starts, resizes
// and ends nothing there, and tmux stays the terminal that answers their programs.
package tmux

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"sync"
)

const (
	// Once a client is this many seconds behind, tmux drops a pane's output and says so. Else it would end the client.
	pauseAfter = 5
	// maxLine and maxReply bound what tmux says, in bytes.
	maxLine, maxReply = 16 << 20, 64 << 20
)

var errGone = errors.New("the connection to tmux was lost")

// reply holds the lines of each of a request's commands.
type reply struct {
	blocks [][]string
	err    error
}

type request struct {
	// end is what its last command prints, since one command may answer with any number of blocks.
	end  string
	then func(reply)
}

// control is a client in control mode. tmux gives it the output of one session's panes.
type control struct {
	session string
	stop    context.CancelFunc
	// post runs a function in the server's goroutine. All that tmux says is dealt with there, in order.
	post func(func())

	mu      sync.Mutex
	pending []request
	out     []byte
	closed  bool
	wake    chan struct{}

	attachment
}

func (a Address) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, a.Program, append([]string{"-u", "-N", "-S", a.Socket}, args...)...)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = []string{"TERM=dumb"}, "/", childAttributes()
	return cmd
}

// run attaches, and passes on each notification until the client has gone.
func (c *control) run(ctx context.Context, a Address, notified func(line string)) error {
	defer c.fail()
	// A control client that has never said its size has no say in a window's. -E leaves the session's environment alone.
	cmd := a.command(ctx, "-C", "attach-session", "-E", "-f", "ignore-size,pause-after="+strconv.Itoa(pauseAfter), "-t", c.session)
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	var helpers sync.WaitGroup
	helpers.Go(func() { c.write(ctx, in) })
	helpers.Go(func() { // the server holds the pipes too, so the client's end does not end them
		<-ctx.Done()
		_, _ = in.Close(), out.Close()
	})
	err = c.read(out, notified)
	c.stop()
	helpers.Wait()
	_ = cmd.Wait() // it was killed
	return err
}

func (c *control) write(ctx context.Context, to io.Writer) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.wake:
		}
		c.mu.Lock()
		data := c.out
		c.out = nil
		c.mu.Unlock()
		if _, err := to.Write(data); err != nil {
			c.stop()
		}
	}
}

func (c *control) read(from io.Reader, notified func(string)) error {
	lines := bufio.NewScanner(from)
	lines.Buffer(make([]byte, 16<<10), maxLine)
	var blocks [][]string
	for size := 0; lines.Scan(); {
		line := lines.Text()
		guard, begins := strings.CutPrefix(line, "%begin ")
		if line == "%exit" || strings.HasPrefix(line, "%exit ") {
			break
		} else if !begins {
			c.post(func() { notified(line) })
			continue
		}
		var block []string
		for lines.Scan() && lines.Text() != "%end "+guard && lines.Text() != "%error "+guard {
			if block, size = append(block, lines.Text()), size+len(lines.Bytes()); size > maxReply {
				return errors.New("tmux gave too long an answer")
			}
		}
		switch failed := bytes.HasPrefix(lines.Bytes(), []byte("%error")); {
		case !strings.HasSuffix(guard, " 1"): // not ours: the attach itself, or a hook
			size = 0
		case c.finish(blocks, block, failed):
			blocks, size = nil, 0
		default:
			blocks = append(blocks, block)
		}
	}
	return lines.Err()
}

// finish answers the oldest request if a block is its last, and reports whether it was.
func (c *control) finish(blocks [][]string, last []string, failed bool) bool {
	c.mu.Lock()
	if len(c.pending) == 0 || !failed && (len(last) != 1 || last[0] != c.pending[0].end) {
		c.mu.Unlock()
		return false
	}
	first, answer := c.pending[0], reply{blocks: blocks}
	if c.pending = c.pending[1:]; failed {
		answer.err = fmt.Errorf("tmux says: %s", strings.Join(last, " "))
	}
	c.mu.Unlock()
	c.post(func() { first.then(answer) })
	return true
}

func (c *control) fail() {
	c.mu.Lock()
	pending := c.pending
	c.pending, c.closed = nil, true
	c.mu.Unlock()
	for _, r := range pending {
		c.post(func() { r.then(reply{err: errGone}) })
	}
}

// ask has tmux run some commands, with no output from a pane between them. It never waits. It reports
// whether they were sent; if so then is called, unless the server is no longer followed.
func (c *control) ask(then func(reply), commands ...string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return false
	}
	end := "end" + rand.Text()
	c.pending = append(c.pending, request{end, then})
	c.out = fmt.Appendf(c.out, "%s ; display-message -p %s\n", strings.Join(commands, " ; "), end)
	select {
	case c.wake <- struct{}{}:
	default:
	}
	return true
}

// quote makes any bytes but NUL one argument, in which tmux's parser finds nothing to act on.
func quote(text string) string {
	b := append(make([]byte, 0, 2*len(text)+2), '"')
	for _, c := range []byte(text) {
		if c == ' ' || '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' {
			b = append(b, c)
		} else {
			b = append(b, '\\', '0'+c>>6, '0'+c>>3&7, '0'+c&7)
		}
	}
	return string(append(b, '"'))
}

// unescape undoes tmux's writing of a control character or a backslash as three octal digits.
func unescape(text string) []byte {
	b := make([]byte, 0, len(text))
	for {
		before, rest, found := strings.Cut(text, `\`)
		if b = append(b, before...); !found || len(rest) < 3 {
			return b
		}
		b, text = append(b, (rest[0]-'0')<<6|(rest[1]-'0')<<3|(rest[2]-'0')), rest[3:]
	}
}
