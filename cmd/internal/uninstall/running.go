package uninstall

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
)

const (
	// askTimeout bounds a question to the daemon, and each team's leaving.
	askTimeout  = 10 * time.Second
	stopTimeout = time.Minute
)

func running(dir home.Dir) bool {
	serving, keeping := daemon.Running(dir)
	return serving || keeping
}

// status describes the daemon if one is running, and is otherwise empty.
func (p *Plan) status(ctx context.Context) (status proto.DaemonStatus) {
	if serving, _ := daemon.Running(p.settings.Home); serving {
		ctx, cancel := context.WithTimeout(client.Passive(ctx), askTimeout)
		defer cancel()
		status, _ = p.settings.Client.Status(ctx)
	}
	return status
}

// until reports whether something that gives no word of itself comes true before ctx ends.
func until(ctx context.Context, done func() bool) bool {
	for !done() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(10 * time.Millisecond):
		}
	}
	return true
}

// addDaemon lists the daemon if it is running, or will be started to take the machine out of its team.
func (p *Plan) addDaemon(ctx context.Context) {
	detail := "every pane and chat ends"
	switch status := p.status(ctx); {
	case status.PID != 0:
		detail += fmt.Sprintf(" (panes: %d); those of an adopted tmux go on in tmux", status.Panes)
	case running(p.settings.Home):
	case p.enrolled:
		detail = "started only to tell the team, and stopped again"
	default:
		return
	}
	p.add(Daemon, p.settings.Home.Socket(), detail, p.stop)
}

func (p *Plan) stop(ctx context.Context, _ *Item) error {
	if !running(p.settings.Home) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if err := p.settings.Client.Stop(ctx, proto.StopArgs{Panes: true}); err != nil {
		return err
	} else if !until(ctx, func() bool { return !running(p.settings.Home) }) {
		return fmt.Errorf("it is still running; see %s", p.settings.Home.Path("daemon.log"))
	}
	return nil
}

// Obstacle returns why the plan must not be applied now, or nil.
func (p *Plan) Obstacle(ctx context.Context) error {
	dir := p.settings.Home
	for folder, variable := range map[string]string{"panes": "PURSER_PANE", "chats": proto.EnvChat} {
		if id := os.Getenv(variable); proto.IsID(id) && running(dir) {
			if _, err := os.Stat(dir.Path(folder, id)); err == nil {
				return proto.Errorf(proto.CodeRefused, "this runs in one of the %s that it would end, and would be cut short; run it in a terminal outside Purser", folder)
			}
		}
	}
	if p.settings.KeepState {
		return nil
	}
	if locked(dir.Path("server", "server.lock")) && p.status(ctx).Hosting == "" {
		return proto.Errorf(proto.CodeRefused, "a `purser serve` is using %s; stop it first, or give --keep-state", dir.Path("server"))
	}
	profiles, _ := os.ReadDir(dir.Path("browser")) // there may be none
	for _, profile := range profiles {
		if path := filepath.Join(dir.Path("browser"), profile.Name()); profile.IsDir() && locked(path) {
			return proto.Errorf(proto.CodeRefused, "a `purser browser serve` is using %s; stop it first, or give --keep-state", path)
		}
	}
	return nil
}
