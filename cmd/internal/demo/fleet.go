package demo

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/server"
)

const startTimeout, stopTimeout = time.Minute, 30 * time.Second

// fleet is all that the demo has started, and so must remove.
type fleet struct {
	self, dir string
	server    *server.Listener
	homes     []home.Dir
}

// build starts everything, and returns the client of the person at the console.
func (f *fleet) build(ctx context.Context) (*client.Client, error) {
	if err := f.moveIn(); err != nil {
		return nil, err
	}
	var err error
	f.server, err = server.Listen(ctx, server.ListenSettings{
		Data: filepath.Join(f.dir, "server"), HostArgs: proto.HostArgs{Listen: "127.0.0.1:0"}, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return nil, err
	}
	return f.stage(ctx)
}

// moveIn gives the process a scratch HOME and working directory, and drops every variable that could
// lead a shell to the person's own rc files or history, or Purser to their own state.
func (f *fleet) moveIn() error {
	scratch := filepath.Join(f.dir, "home")
	if err := os.Mkdir(scratch, 0o700); err != nil {
		return err
	}
	errs := []error{os.Chdir(scratch)}
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		for _, prefix := range [...]string{"XDG_", "PURSER_", "HIST", "BASH_ENV", "ZDOTDIR", "INPUTRC", "PROMPT_COMMAND", "CDPATH"} {
			if strings.HasPrefix(name, prefix) {
				errs = append(errs, os.Unsetenv(name))
			}
		}
	}
	for name, value := range map[string]string{"HOME": scratch, "PWD": scratch, "SHELL": "/bin/sh", "ENV": "", "PS1": "$ "} {
		errs = append(errs, os.Setenv(name, value))
	}
	for name, script := range scripts() {
		errs = append(errs, os.WriteFile(filepath.Join(scratch, name), []byte(script), 0o600))
	}
	return errors.Join(errs...)
}

// join starts a machine's daemon and spends a code on it.
func (f *fleet) join(ctx context.Context, code, member, machine string) (*client.Client, error) {
	dir := home.Dir(filepath.Join(f.dir, machine))
	f.homes = append(f.homes, dir)
	c := f.client(dir)
	if _, err := c.Join(ctx, code, client.JoinOptions{As: member, Machine: machine}); err != nil {
		return nil, fmt.Errorf("enrolling %s: %w", machine, err)
	}
	return c, nil
}

// remove ends every pane, daemon and keeper, and the server, and deletes the folder.
func (f *fleet) remove() error {
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	stopped := make(chan error)
	for _, dir := range f.homes {
		go func() { stopped <- f.stop(ctx, dir) }()
	}
	var errs []error
	for range f.homes {
		errs = append(errs, <-stopped)
	}
	if f.server != nil {
		errs = append(errs, f.server.Close())
	}
	if err := errors.Join(append(errs, os.RemoveAll(f.dir))...); err != nil {
		return fmt.Errorf("removing the demo: %w", err)
	}
	return nil
}

// stop ends what runs in one home. If only the keeper is left, it takes a new daemon to end it.
func (f *fleet) stop(ctx context.Context, dir home.Dir) error {
	if hasDaemon, hasKeeper := daemon.Running(dir); !hasDaemon && !hasKeeper {
		return nil
	}
	return f.client(dir).Stop(ctx, proto.StopArgs{Panes: true})
}

func (f *fleet) client(dir home.Dir) *client.Client {
	return client.New(dir, func(ctx context.Context) error { return daemon.Launch(ctx, dir, []string{f.self, "daemon", "run"}) })
}
