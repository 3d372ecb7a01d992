package keeper

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/purserhq/purser/proto/link/quick"
)

// Client is a daemon's way to the keeper.
type Client struct {
	Socket string
	// Revive is called when the socket does not answer, to bring it back.
	Revive func() error
	// patience, if it is set, bounds the wait for a reply.
	patience time.Duration
}

// exchange is a connection after its reply.
type exchange struct {
	reply
	conn *net.UnixConn
	in   *bufio.Reader
	fd   int
}

func (c Client) open(req request) (*exchange, error) {
	addr := &net.UnixAddr{Net: "unix", Name: c.Socket}
	conn, err := net.DialUnix("unix", nil, addr)
	if err != nil && c.Revive != nil {
		if err = c.Revive(); err == nil {
			conn, err = net.DialUnix("unix", nil, addr)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("reaching the keeper: %w", err)
	}
	if c.patience > 0 {
		_ = conn.SetDeadline(time.Now().Add(c.patience)) // a closed connection fails the request
	}
	x := &exchange{conn: conn, in: bufio.NewReaderSize(conn, 256), fd: -1}
	if err = x.ask(req); err != nil {
		conn.Close()
		if x.fd >= 0 {
			unix.Close(x.fd)
		}
		return nil, err
	}
	return x, nil
}

func (x *exchange) ask(req request) error {
	if err := json.NewEncoder(x.conn).Encode(req); err != nil {
		return fmt.Errorf("asking the keeper: %w", err)
	}
	oob := make([]byte, unix.CmsgSpace(4))
	_, n, flags, _, err := x.conn.ReadMsgUnix(make([]byte, 1), oob)
	if messages, _ := unix.ParseSocketControlMessage(oob[:max(n, 0)]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			x.fd = fds[0]
		}
	}
	if err == nil && flags&unix.MSG_CTRUNC != 0 {
		err = syscall.EMFILE
	}
	var line []byte
	if err == nil {
		line, err = x.in.ReadBytes('\n')
	}
	if err == nil {
		err = json.Unmarshal(line, &x.reply)
	}
	if err != nil {
		return fmt.Errorf("hearing from the keeper: %w", err)
	} else if x.Protocol > protocol {
		return fmt.Errorf("the keeper speaks protocol %d, and this release up to %d; upgrade purser", x.Protocol, protocol)
	} else if x.Error != "" {
		return errors.New(x.Error)
	}
	return nil
}

func (c Client) call(req request) (reply, error) {
	x, err := c.open(req)
	if err != nil {
		return reply{}, err
	}
	return x.reply, x.conn.Close()
}

// Hung reports whether the keeper takes a request and gives no answer in time.
func (c Client) Hung(patience time.Duration) bool {
	_, err := Client{Socket: c.Socket, patience: patience}.Status("")
	return errors.Is(err, os.ErrDeadlineExceeded)
}

// Session is a daemon's standing connection. If it ends without Leave, the keeper starts a new daemon.
type Session struct {
	PID     int
	Version string
	// Panes are the ids of the panes that the keeper had when the session began.
	Panes []string
	conn  *net.UnixConn
}

// Hello begins a session. restart is the command that starts a daemon.
func (c Client) Hello(restart []string) (*Session, error) {
	x, err := c.open(request{Op: opHello, Restart: restart})
	if err != nil {
		return nil, err
	}
	return &Session{PID: x.PID, Version: x.Version, Panes: x.Panes, conn: x.conn}, nil
}

// Wait returns when the keeper has gone, or the session has been ended.
func (s *Session) Wait() { _, _ = io.Copy(io.Discard, s.conn) }

// Leave ends the session, telling the keeper to expect no other daemon.
func (s *Session) Leave() {
	_, _ = s.conn.Write([]byte{0}) // a keeper that has gone expects none either
	s.conn.Close()
}

// Close ends the session as a crash would.
func (s *Session) Close() error { return s.conn.Close() }

// Spawn starts a pane's program and returns its pid.
func (c Client) Spawn(id string, program Program) (int, error) {
	r, err := c.call(request{Op: opSpawn, ID: id, Program: &program})
	return r.PID, err
}

// Status returns a pane's pid and exit code.
func (c Client) Status(id string) (Position, error) {
	r, err := c.call(request{Op: opStatus, ID: id})
	return r.Position, err
}

// End ends a pane's processes, and keeps what the keeper holds for it.
func (c Client) End(id string) error {
	_, err := c.call(request{Op: opEnd, ID: id})
	return err
}

// Close ends a pane's processes and forgets it. It returns the pids of any that would not die.
func (c Client) Close(id string) ([]int, error) {
	r, err := c.call(request{Op: opClose, ID: id})
	return r.Survivors, err
}

// Quit closes every pane and ends the keeper.
func (c Client) Quit() ([]int, error) {
	r, err := c.call(request{Op: opQuit})
	return r.Survivors, err
}

// Feed is a pane's output as it comes. One goroutine calls Each, and any may send notes.
type Feed struct {
	Position
	// TTY is the pane's terminal, for input. It is nil if the program has ended. The caller closes it.
	TTY *TTY

	conn  *net.UnixConn
	raw   syscall.RawConn
	early []byte
	mu    sync.Mutex
}

// Follow asks for a pane's output from an offset on.
func (c Client) Follow(id string, from int64) (*Feed, error) {
	x, err := c.open(request{Op: opFollow, ID: id, From: from})
	if err != nil {
		return nil, err
	}
	f := &Feed{Position: x.Position, conn: x.conn}
	f.raw, _ = x.conn.SyscallConn()         // fails only on a nil connection
	f.early, _ = x.in.Peek(x.in.Buffered()) // cannot fail
	if x.fd >= 0 {
		f.TTY = &TTY{fd: x.fd}
	}
	return f, nil
}

// Each lends use each run of output, until the end, Interrupt or the keeper's death. It holds no
// buffer while it waits.
func (f *Feed) Each(use func([]byte)) {
	if len(f.early) > 0 {
		use(f.early)
	}
	var buf *[readSize]byte
	n := 0
	try := func(fd uintptr) bool {
		buf = scratch.Get().(*[readSize]byte)
		var err error
		if n, err = quick.Read(fd, buf[:]); n == 0 {
			scratch.Put(buf)
		}
		return !errors.Is(err, syscall.EAGAIN)
	}
	for f.raw.Read(try) == nil && n > 0 {
		use(buf[:n])
		scratch.Put(buf)
	}
}

// note ignores a failure, because Each reports that the keeper has gone. A nil Feed has no keeper to tell.
func (f *Feed) note(kind byte, offset int64, body []byte) {
	if f == nil {
		return
	}
	head := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64([]byte{kind}, uint64(offset)), uint32(len(body)))
	f.mu.Lock()
	defer f.mu.Unlock()
	_, _ = (&net.Buffers{head, body}).WriteTo(f.conn)
}

// Release lets the keeper drop the output before offset.
func (f *Feed) Release(offset int64) { f.note(noteRelease, offset, nil) }

// MarkHandled records that queries before offset have been answered, for the next daemon.
func (f *Feed) MarkHandled(offset int64) { f.note(noteHandled, offset, nil) }

// Keep gives the keeper a checkpoint to hold in place of the output before offset.
func (f *Feed) Keep(offset int64, checkpoint []byte) { f.note(noteCheckpoint, offset, checkpoint) }

// Remember leaves a few bytes for the next daemon.
func (f *Feed) Remember(memo []byte) { f.note(noteMemo, 0, memo) }

// Interrupt ends Each. Notes can still be sent.
func (f *Feed) Interrupt() { _ = f.conn.SetReadDeadline(time.Unix(1, 0)) }

// Close lets go of the pane.
func (f *Feed) Close() error { return f.conn.Close() }
