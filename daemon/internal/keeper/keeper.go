package keeper

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/purserhq/purser/daemon/internal/sock"
)

const (
	// patience is how long a full buffer holds its program up while a daemon is expected back.
	patience = 15 * time.Second
	// Daemons that keep dying within shortLife are restarted after a pause that grows to maxPause.
	shortLife = 5 * time.Second
	maxPause  = 30 * time.Second
)

type keeper struct {
	version string
	stop    context.CancelFunc
	log     string
	// overwrite is set while no daemon is connected or expected.
	overwrite atomic.Bool

	mu    sync.Mutex
	panes map[string]*pane
	// daemons counts the hellos so far, and connected says whether the last is still there.
	daemons   int
	connected bool
	// strikes counts the short lives in a row.
	strikes time.Duration
}

// Run is the keeper's whole life. It must have the process to itself, since it reaps every child.
// It ends when told to, or when it has neither a daemon nor a pane. A daemon that it restarts logs
// to the file daemonLog.
func Run(socket, lock, daemonLog, version string) error {
	held, err := sock.Lock(lock)
	if err != nil {
		return fmt.Errorf("the keeper: %w", err)
	}
	defer held.Close()
	listener, err := sock.Listen(socket, func() error { return os.MkdirAll(filepath.Dir(socket), 0o700) })
	if err != nil {
		return err
	}
	// A handled signal is reset in a child, where one that the keeper inherited ignored would stay so.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGPIPE, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU)
	children := make(chan os.Signal, 1)
	signal.Notify(children, syscall.SIGCHLD)

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	k := &keeper{stop: stop, log: daemonLog, version: version, panes: map[string]*pane{}}
	// The process's exit is what ends these goroutines.
	go func() {
		for range children {
			k.reap()
		}
	}()
	time.AfterFunc(patience, func() { k.alone(0, true) })
	listener.Serve(ctx, func(conn *net.UnixConn) { go k.serve(conn) })
	return nil
}

func (k *keeper) serve(conn *net.UnixConn) {
	defer conn.Close()
	in := bufio.NewReaderSize(conn, 256)
	var req request
	if line, err := in.ReadBytes('\n'); err != nil || json.Unmarshal(line, &req) != nil {
		return
	}
	k.mu.Lock()
	p := k.panes[req.ID]
	k.mu.Unlock()
	var r reply
	switch {
	case req.Op == opHello:
		k.hello(conn, in, req.Restart)
		return
	case req.Op == opSpawn && req.Program != nil && (p == nil || p.status().Exit != nil):
		if err := k.spawn(req.ID, req.Program, &r); err != nil {
			r.Error = err.Error()
		}
	case req.Op == opQuit:
		defer k.stop()
		r.Survivors = k.close(k.ids()...)
	case req.Op == opEnd:
		if p != nil {
			r.Survivors = endAll([]*pane{p})
		}
	case req.Op == opClose:
		r.Survivors = k.close(req.ID)
	case req.Op == opFollow && p != nil:
		p.follow(conn, in, req.From)
		return
	case req.Op == opStatus && p != nil:
		r.Position = p.status()
	default:
		r.Error = fmt.Sprintf("the keeper cannot %s %q", req.Op, req.ID)
	}
	_ = send(conn, r, nil) // a daemon that has gone needs no answer
}

func send(conn *net.UnixConn, r reply, rights []byte) error {
	if _, _, err := conn.WriteMsgUnix([]byte{0}, rights, nil); err != nil {
		return err
	}
	r.Protocol = protocol
	return json.NewEncoder(conn).Encode(r)
}

func (k *keeper) ids() []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.Collect(maps.Keys(k.panes))
}

func (k *keeper) spawn(id string, program *Program, r *reply) error {
	k.mu.Lock() // held across the fork, so that reap finds the pane of a program that ends at once
	defer k.mu.Unlock()
	p, err := start(program, &k.overwrite)
	if err != nil {
		return err
	}
	if old := k.panes[id]; old != nil {
		old.discard()
	}
	k.panes[id], r.PID = p, p.pid
	return nil
}

func (k *keeper) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		} else if pid <= 0 {
			return
		}
		code := status.ExitStatus()
		if status.Signaled() {
			code = 128 + int(status.Signal())
		}
		k.mu.Lock()
		for _, p := range k.panes {
			if p.pid == pid {
				p.ended(code)
			}
		}
		k.mu.Unlock()
	}
}

// close ends the panes' processes and forgets the panes. It returns the pids that would not die.
func (k *keeper) close(ids ...string) []int {
	var panes []*pane
	k.mu.Lock()
	for _, id := range ids {
		if p := k.panes[id]; p != nil {
			panes = append(panes, p)
		}
	}
	k.mu.Unlock()
	survivors := endAll(panes)
	for _, p := range panes {
		p.discard()
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	maps.DeleteFunc(k.panes, func(_ string, p *pane) bool { return slices.Contains(panes, p) })
	return survivors
}

// hello serves one daemon's connection, and sees to its successor.
func (k *keeper) hello(conn *net.UnixConn, in *bufio.Reader, restart []string) {
	k.mu.Lock()
	k.daemons++
	n := k.daemons
	k.connected = true
	k.overwrite.Store(false)
	k.mu.Unlock()
	began := time.Now()
	err := send(conn, reply{Version: k.version, Panes: k.ids(), Position: Position{PID: os.Getpid()}}, nil)
	if err == nil {
		_, err = in.ReadByte()
	}
	k.mu.Lock()
	k.connected = k.connected && k.daemons != n
	if k.strikes++; time.Since(began) > shortLife {
		k.strikes = 0
	}
	delay := min(k.strikes*k.strikes*10*time.Microsecond, maxPause)
	k.mu.Unlock()
	if onPurpose := err == nil; !k.alone(n, onPurpose) || onPurpose {
		return
	}
	time.AfterFunc(patience, func() { k.alone(n, true) })
	time.Sleep(delay)
	for pause := 250 * time.Millisecond; len(restart) > 0 && k.alone(n, false); pause = min(2*pause, maxPause) {
		if _, err := sock.Spawn(restart, os.Environ(), k.log); err != nil {
			fmt.Fprintln(os.Stderr, "keeper: restarting the daemon:", err)
		}
		time.Sleep(pause)
	}
}

// alone reports whether daemon n has gone without a successor, leaving panes behind. With none left
// the keeper ends. With giveUp, it stops holding programs up for a daemon.
func (k *keeper) alone(n int, giveUp bool) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.connected || k.daemons != n {
		return false
	}
	if len(k.panes) == 0 {
		k.stop()
		return false
	}
	if giveUp {
		k.overwrite.Store(true)
		for _, p := range k.panes {
			p.update(func() {})
		}
	}
	return true
}
