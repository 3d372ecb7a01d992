package daemon

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/purserhq/purser/daemon/internal/keeper"
	"github.com/purserhq/purser/daemon/internal/sock"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

const (
	daemonLock = "daemon.lock"
	keeperLock = "keeper.lock"
	// logFile takes the standard error of a detached daemon and of its keeper.
	logFile    = "daemon.log"
	maxLogFile = 4 << 20

	startTimeout = 30 * time.Second
)

func keeperSocket(dir home.Dir) string { return filepath.Join(dir.SocketDir(), "keeper.sock") }

// Launch returns once the daemon of dir answers. If there is none it runs command, detached, which
// must run one. Any number of callers may race, and there is still one daemon; if its socket was
// deleted, it makes it again. It must not be called from the daemon's own process.
func Launch(ctx context.Context, dir home.Dir, command []string) error {
	if err := dir.Prepare(); err != nil {
		return err
	}
	if err := await(ctx, dir, dir.Socket(), daemonLock, command); err != nil {
		return proto.Errorf(proto.CodeUnreachable, "the daemon did not start: %v; see %s", err, dir.Path(logFile))
	}
	return nil
}

// Running reports whether dir has a daemon, and whether it has a keeper, which outlives the daemon
// for as long as there are panes. It must not be called from the daemon's own process.
func Running(dir home.Dir) (daemon, keeper bool) {
	return sock.Owner(dir.Path(daemonLock)) != 0, sock.Owner(dir.Path(keeperLock)) != 0
}

func await(ctx context.Context, dir home.Dir, socket, lock string, command []string) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return sock.Await(ctx, socket, dir.Path(lock), func() (<-chan error, error) {
		if len(command) == 0 {
			return nil, fmt.Errorf("nothing holds %s", dir.Path(lock))
		}
		log := dir.Path(logFile)
		if info, err := os.Stat(log); err == nil && info.Size() > maxLogFile {
			_ = os.Rename(log, log+".1") // if it fails, the file only goes on growing
		}
		return sock.Spawn(command, append(os.Environ(), "PURSER_HOME="+string(dir)), log)
	})
}

// RunKeeper is the keeper process, which holds the panes of dir while daemons come and go. It must
// have the process to itself, and returns when it has no more to do.
func RunKeeper(dir home.Dir, version string) error {
	return keeper.Run(keeperSocket(dir), dir.Path(keeperLock), dir.Path(logFile), version)
}

func (d *Daemon) greetKeeper(ctx context.Context) (err error) {
	dir := d.settings.Home
	d.keeper = keeper.Client{Socket: keeperSocket(dir)}
	for range 3 { // a keeper without panes may be on its way out
		if err = await(ctx, dir, d.keeper.Socket, keeperLock, d.settings.Keeper); err != nil {
			break
		}
		if d.session, err = d.keeper.Hello(d.settings.Self); err == nil {
			d.keeper.Revive = func() error {
				if err := dir.Prepare(); err != nil {
					return err
				}
				return await(context.Background(), dir, d.keeper.Socket, keeperLock, nil)
			}
			return nil
		}
	}
	return fmt.Errorf("starting the keeper: %w", err)
}

// quitKeeper ends the keeper, and removes the directory that a long home's sockets were in.
func (d *Daemon) quitKeeper() {
	if _, err := d.keeper.Quit(); err != nil {
		d.settings.Log.Warn("ending the keeper", "error", err)
		d.session.Leave()
	}
	d.session.Wait()
	d.session.Close()
	if dir := d.settings.Home.SocketDir(); dir != string(d.settings.Home) {
		_ = os.Remove(dir) // only if it is empty
	}
}
