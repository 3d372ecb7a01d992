package keeper

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/purserhq/purser/proto/link/quick"
)

// drainLimit bounds what is read once a program has ended, since a job it left may write for ever.
const drainLimit = 256 << 10

// pane is one program and its PTY. One goroutine, pump, moves its output; only pump changes held.
type pane struct {
	pid int
	// slave stays open, so that a program can close and reopen its terminal without ending its output.
	master, slave *os.File
	overwrite     *atomic.Bool
	reader        reader

	mu   sync.Mutex
	wake sync.Cond
	// held is the output from offset start on. What is before released can go.
	held             []byte
	start, released  int64
	handled          int64
	checkpoint, memo []byte
	follower         *follower
	exit             *int
	// leftovers are the processes of the session that outlived the program.
	leftovers       []process
	drained, closed bool
}

type follower struct {
	conn *net.UnixConn
	out  io.Writer
	// sent is the offset that it has up to. It gets nothing until ready, or after finished.
	sent            int64
	ready, finished bool
	gone            chan struct{}
}

func start(program *Program, overwrite *atomic.Bool) (*pane, error) {
	blocking, slave, err := pty.Open()
	if err != nil {
		return nil, err
	}
	defer blocking.Close()
	p := &pane{slave: slave, overwrite: overwrite, start: program.Offset, released: program.Offset, checkpoint: program.Checkpoint}
	p.wake.L = &p.mu
	if p.master, err = pollable(blocking); err == nil {
		err = p.launch(program)
	}
	if err != nil {
		p.master.Close()
		slave.Close()
		return nil, err
	}
	go p.pump() // ends when the pane is closed
	return p, nil
}

// pollable returns a non-blocking duplicate of f that Go's poller watches.
func pollable(f *os.File) (*os.File, error) {
	fd, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	err = unix.SetNonblock(fd, true)
	return os.NewFile(uintptr(fd), f.Name()), err
}

func (p *pane) launch(program *Program) error {
	tty := p.slave.Fd()
	err := unix.IoctlSetWinsize(int(tty), unix.TIOCSWINSZ, &unix.Winsize{Col: uint16(program.Cols), Row: uint16(program.Rows)})
	if err == nil {
		err = useUTF8(int(tty))
	}
	if err == nil {
		p.pid, err = syscall.ForkExec(program.Path, program.Argv, &syscall.ProcAttr{
			Dir: program.Dir, Env: program.Env, Files: []uintptr{tty, tty, tty},
			Sys: &syscall.SysProcAttr{Setsid: true, Setctty: true},
		})
	}
	return err
}

// useUTF8 makes the line editor erase a whole character.
func useUTF8(tty int) error {
	attrs, err := unix.IoctlGetTermios(tty, getTermios)
	if err != nil {
		return err
	}
	attrs.Iflag |= unix.IUTF8
	return unix.IoctlSetTermios(tty, setTermios, attrs)
}

// update changes the pane's state and makes pump look at it again.
func (p *pane) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.wake.Signal()
	_ = p.master.SetReadDeadline(time.Unix(1, 0)) // fails only once pump has stopped reading
}

func (p *pane) ended(code int) {
	leftovers := session(processes(), p.pid)
	p.update(func() {
		if p.exit == nil { // else the pid has since been another process's
			p.exit, p.leftovers = &code, leftovers
		}
	})
}

func (p *pane) status() Position {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Position{PID: p.pid, Exit: p.exit}
}

// discard ends pump, and lets the follower go.
func (p *pane) discard() {
	p.update(func() {
		if p.closed = true; p.follower != nil {
			p.follower.conn.Close()
		}
	})
}

func (p *pane) end() int64 { return p.start + int64(len(p.held)) }

func (p *pane) pump() {
	p.reader.open(p.master)
	p.mu.Lock()
	defer p.mu.Unlock()
	for afterExit := 0; !p.closed; {
		p.drop()
		switch f := p.follower; {
		case f != nil && f.ready && !f.finished && f.sent < p.end():
			data := p.held[max(f.sent-p.start, 0):]
			f.sent = p.end()
			p.mu.Unlock()
			_, err := f.out.Write(data)
			p.mu.Lock()
			f.finished = err != nil
		case f != nil && f.ready && !f.finished && p.drained:
			f.finished = true
			_ = f.conn.CloseWrite() // fails only if the daemon has gone
		case p.drained:
			p.wake.Wait()
		case p.end()-p.released < BufferLimit:
			exited := p.exit != nil
			n, err := p.read(!exited)
			if exited {
				afterExit += n
			}
			if errors.Is(err, os.ErrDeadlineExceeded) {
				_ = p.master.SetReadDeadline(time.Time{}) // the file is open
			} else if exited && (n == 0 || afterExit > drainLimit) {
				p.drained = true
				p.master.Close()
				p.slave.Close()
			} else if n == 0 { // the terminal was hung up under a program that still runs
				p.pause(100 * time.Millisecond)
			}
		case f == nil && p.overwrite.Load():
			p.released += BufferLimit / 2
		default:
			p.wake.Wait()
		}
	}
	p.master.Close()
	p.slave.Close()
}

func (p *pane) pause(d time.Duration) {
	p.mu.Unlock()
	defer p.mu.Lock()
	time.Sleep(d)
}

// drop lets go of released output, once moving the rest costs less than what it frees.
func (p *pane) drop() {
	switch n := int(p.released - p.start); {
	case n == len(p.held):
		p.held, p.start = nil, p.released // a quiet pane holds no memory
	case n > 0 && n >= len(p.held)-n:
		p.held, p.start = p.held[:copy(p.held, p.held[n:])], p.released
	}
}

// read adds what the PTY has to held. It gives up the lock meanwhile.
func (p *pane) read(wait bool) (int, error) {
	p.mu.Unlock()
	output, err := p.reader.next(wait)
	p.mu.Lock()
	p.held = append(p.held, output...)
	p.reader.release()
	return len(output), err
}

// follow serves a daemon that wants the output from an offset on, until it goes.
func (p *pane) follow(conn *net.UnixConn, in *bufio.Reader, from int64) {
	f := &follower{conn: conn, out: quick.Conn(conn), gone: make(chan struct{})}
	defer close(f.gone)
	var old *follower
	p.update(func() { old, p.follower = p.follower, f })
	if old != nil { // hear its last notes first
		_, _ = old.conn.CloseRead(), old.conn.CloseWrite()
		<-old.gone
	}
	defer p.update(func() {
		if p.follower == f {
			p.follower = nil
		}
	})

	p.mu.Lock()
	f.sent = min(max(from, p.released), p.end())
	at := Position{PID: p.pid, Exit: p.exit, Start: f.sent, Handled: p.handled, Checkpoint: p.checkpoint, Memo: p.memo}
	p.mu.Unlock()
	if p.greet(conn, at) != nil {
		return
	}
	p.update(func() { f.ready = true })
	for err := error(nil); err == nil; {
		err = p.readNote(in)
	}
}

// greet answers a follow, with the PTY if it is still open.
func (p *pane) greet(conn *net.UnixConn, at Position) error {
	raw, _ := p.master.SyscallConn() // fails only on a nil file
	fd := -1
	_ = raw.Control(func(master uintptr) { fd, _ = unix.FcntlInt(master, unix.F_DUPFD_CLOEXEC, 0) })
	if fd < 0 {
		return send(conn, reply{Position: at}, nil)
	}
	defer unix.Close(fd)
	return send(conn, reply{Position: at}, unix.UnixRights(fd))
}

func (p *pane) readNote(in *bufio.Reader) error {
	var head [noteHeader]byte
	if _, err := io.ReadFull(in, head[:]); err != nil {
		return err
	}
	kind, offset, size := head[0], int64(binary.BigEndian.Uint64(head[1:])), binary.BigEndian.Uint32(head[9:])
	if size > maxCheckpoint {
		return errors.New("the note is too large")
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(in, body); err != nil {
		return err
	}
	p.update(func() {
		switch kind {
		case noteHandled:
			p.handled = max(p.handled, offset)
		case noteMemo:
			p.memo = body
		case noteCheckpoint:
			p.checkpoint = body
			fallthrough
		case noteRelease:
			p.released = max(p.released, min(offset, p.end()))
		}
	})
	return nil
}
