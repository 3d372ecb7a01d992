package wall

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gdamore/tcell/v2"
	"github.com/gdamore/tcell/v2/terminfo"

	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui/internal/tty"
)

// partingTimeout bounds each thing that leaving waits for: the terminal, and the last keys.
const partingTimeout = time.Second

// canvas is the terminal, as cells.
type canvas struct {
	cells tcell.Screen
	term  *tty.Terminal
	depth screen.Depth
}

func openCanvas(ctx context.Context, in, out *os.File, mouse bool) (*canvas, error) {
	term, err := tty.Open(in, out)
	if err != nil {
		return nil, err
	}
	c := &canvas{term: term, depth: tty.Profile(os.Getenv).Depth}
	tcell.SetEncodingFallback(tcell.EncodingFallbackASCII)
	drained := make(chan struct{})
	device := output{term, drained, sync.OnceFunc(func() { close(drained) })}
	if c.cells, err = tcell.NewTerminfoScreenFromTtyTerminfo(device, describe(c.depth, mouse)); err == nil {
		err = c.cells.Init()
	}
	if err != nil {
		term.Close()
		return nil, fmt.Errorf("taking the terminal: %w", err)
	}
	plain := "++++++++=|!x+*o.*~"
	for i, r := range []rune("╭╮╰╯┏┓┗┛━┃▲✗✓●○·◆…") {
		c.cells.RegisterRuneFallback(r, plain[i:i+1])
	}
	context.AfterFunc(ctx, func() { _ = term.Out.SetWriteDeadline(time.Now().Add(partingTimeout)) })
	return c, nil
}

// describe is the ANSI terminal that an attached pane also assumes, so that no terminfo database is needed.
func describe(depth screen.Depth, mouse bool) *terminfo.Terminfo {
	info := &terminfo.Terminfo{
		Name: "purser", Columns: 80, Lines: 24, Clear: "\x1b[H\x1b[2J", SetCursor: "\x1b[%i%p1%d;%p2%dH",
		EnterCA: "\x1b[?1049h\x1b[?7l\x1b[?2004h", ExitCA: "\x1b[?2004l\x1b[?7h\x1b[?1049l", ShowCursor: "\x1b[?25h", HideCursor: "\x1b[?25l",
		AttrOff: "\x1b[m", Bold: "\x1b[1m", Dim: "\x1b[2m", Italic: "\x1b[3m", Underline: "\x1b[4m", Reverse: "\x1b[7m", StrikeThrough: "\x1b[9m",
	}
	if mouse {
		info.EnterCA, info.ExitCA = info.EnterCA+"\x1b[?1000h\x1b[?1006h", "\x1b[?1006l\x1b[?1000l"+info.ExitCA
	}
	if depth == screen.Monochrome {
		return info
	}
	info.Colors, info.ResetFgBg = 256, "\x1b[39;49m"
	info.SetFg = "\x1b[%?%p1%{8}%<%t3%p1%d%e%p1%{16}%<%t9%p1%{8}%-%d%e38;5;%p1%d%;m"
	info.SetBg = "\x1b[%?%p1%{8}%<%t4%p1%d%e%p1%{16}%<%t10%p1%{8}%-%d%e48;5;%p1%d%;m"
	switch depth {
	case screen.Colors16:
		info.Colors = 16
	case screen.TrueColor:
		info.SetFgRGB, info.SetBgRGB = "\x1b[38;2;%p1%d;%p2%d;%p3%dm", "\x1b[48;2;%p1%d;%p2%d;%p3%dm"
	}
	return info
}

// write passes on what is not cells. A terminal that has gone shows as a failed read.
func (c *canvas) write(s string) { _, _ = io.WriteString(c.term.Writer, s) }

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

// resync takes the terminal's size and draws it all again. After SIGSTOP, the shell has had the terminal.
func (c *canvas) resync(stopped bool) {
	if stopped {
		c.term.Retake()
	}
	c.cells.Sync()
}

func (c *canvas) close() {
	_ = c.term.Out.SetWriteDeadline(time.Now().Add(partingTimeout))
	c.write("\x18") // ends any sequence that a stalled write left open
	c.cells.Fini()
	c.term.Close()
}

// output is a [tcell.Tty] that is already open, and gives tcell no input.
type output struct {
	term    *tty.Terminal
	drained <-chan struct{}
	drain   func()
}

func (output) Start() error                  { return nil }
func (output) Stop() error                   { return nil }
func (output) Close() error                  { return nil }
func (output) NotifyResize(func())           {}
func (o output) Drain() error                { o.drain(); return nil }
func (o output) Read([]byte) (int, error)    { <-o.drained; return 0, io.EOF }
func (o output) Write(p []byte) (int, error) { return o.term.Writer.Write(p) }

func (o output) WindowSize() (tcell.WindowSize, error) {
	size := tty.Size(o.term.Out)
	if size.Cols == 0 || size.Rows == 0 {
		size.Cols, size.Rows = 80, 24
	}
	return tcell.WindowSize{Width: size.Cols, Height: size.Rows}, nil
}
