package wall

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/tty"
)

// partingTimeout bounds each thing that leaving waits for: the terminal, and the last keys.
const partingTimeout = time.Second

// canvas is the terminal, and the sheet that it is to show.
type canvas struct {
	sheet
	term    *tty.Terminal
	painter screen.Painter
	// leave gives the screen back.
	leave string
	out   []byte
}

func openCanvas(ctx context.Context, in, out *os.File, mouse bool) (*canvas, error) {
	term, err := tty.Open(in, out)
	if err != nil {
		return nil, err
	}
	c := &canvas{term: term, painter: screen.Painter{Profile: tty.Profile(os.Getenv)}, leave: tty.LeaveScreen}
	enter := tty.TakeScreen
	if mouse {
		enter, c.leave = enter+"\x1b[?1000h\x1b[?1006h", "\x1b[?1006l\x1b[?1000l"+c.leave
	}
	context.AfterFunc(ctx, func() { _ = term.Out.SetWriteDeadline(time.Now().Add(partingTimeout)) })
	c.write([]byte(enter))
	c.resync(false)
	return c, nil
}

// write ignores errors, since a terminal that has gone shows as a failed read.
func (c *canvas) write(b []byte) { _, _ = c.term.Writer.Write(b) }

// show sends the rows that have changed.
func (c *canvas) show() {
	c.out = c.painter.Paint(c.out[:0], c.picture())
	c.write(c.out)
}

// read passes on the terminal's input until ctx ends, and closes the channel if the terminal goes first.
func (c *canvas) read(ctx context.Context, input chan<- []byte) {
	defer context.AfterFunc(ctx, func() { _ = c.term.In.SetReadDeadline(time.Unix(1, 0)) })()
	for buf := make([]byte, 32<<10); ; {
		n, err := c.term.Reader.Read(buf)
		if err != nil {
			if ctx.Err() == nil {
				close(input)
			}
			return
		}
		select {
		case input <- slices.Clone(buf[:n]):
		case <-ctx.Done():
			return
		}
	}
}

// resync takes the terminal's size and starts from a blank screen. After SIGSTOP, the shell has had the terminal.
func (c *canvas) resync(stopped bool) {
	if stopped {
		c.term.Retake()
	}
	size := c.term.Area()
	c.clear(size.Cols, size.Rows)
	c.write(c.painter.Reset(nil, size.Cols, size.Rows))
}

func (c *canvas) close() {
	_ = c.term.Out.SetWriteDeadline(time.Now().Add(partingTimeout))
	c.write([]byte("\x18" + c.leave)) // CAN ends any sequence that a stalled write left open
	c.term.Close()
}
