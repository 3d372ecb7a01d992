package cli

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/cmd/internal/claws"
	"github.com/purserhq/purser/cmd/internal/config"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) clawsCommand() *cobra.Command {
	var path, machine string
	cmd := a.command("claws", "Serve the claws/1 socket, for scripts written for the Claws extension", 0, 0, func(ctx context.Context, _ []string) error {
		if path == "" { // as from a variable that is not set
			return usage("the socket's path is empty; give one, or leave out --socket")
		} else if client.IsGlob(machine) {
			return usage("a socket serves one machine; name it")
		}
		return a.serveClaws(ctx, path, machine)
	})
	cmd.Long = cmd.Short + ".\n\nThe current directory is the workspace, and every pane is a terminal. It prints the socket's path, and runs until\n" +
		"it is interrupted; the terminals run on. Its settings are under [claws] in config.toml."
	cmd.Flags().StringVar(&path, "socket", claws.DefaultSocket, "listen at this `path`")
	cmd.Flags().StringVar(&machine, "machine", "", "serve the panes of this `machine`, under your grants")
	return cmd
}

func (a *app) serveClaws(ctx context.Context, path, machine string) (err error) {
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := untilInterrupted(ctx)
	defer stop()

	settings := claws.Settings{
		Client: a.client, Home: a.home, Env: callerEnv(), Version: a.version,
		Warn: func(format string, args ...any) { note("purser: "+format, args...) },
	}
	if settings.Workspace, err = os.Getwd(); err == nil { // it is the same workspace by whatever link it was entered
		settings.Workspace, err = filepath.EvalSymlinks(settings.Workspace)
	}
	if err != nil {
		return proto.Errorf(proto.CodeNotFound, "the current directory no longer exists; change to the workspace")
	} else if settings.Machine, err = a.remoteID(ctx, machine); err != nil {
		return err
	}
	socket, err := claws.Listen(a.home, path)
	if err != nil {
		return err
	}
	defer socket.Close()
	live := liveClaws{path: config.Path(a.home), last: claws.DefaultConfig()}
	server, err := claws.New(ctx, socket, settings, live.load())
	if err != nil {
		return err
	}
	defer server.Close()
	watching.Go(func() {
		if err := config.Watch(ctx, live.path, func() { server.Configure(live.load()) }); err != nil {
			note("purser: edits to config.toml will need a restart: %v", err)
		}
	})
	if socket.Address != socket.Path {
		note("purser: the socket's whole path is too long to connect to; from the workspace, use %s", socket.Address)
	}
	if err := a.result(struct {
		Socket    string `json:"socket"`
		Workspace string `json:"workspace"`
	}{socket.Path, settings.Workspace}, socket.Path); err != nil {
		return err
	}
	server.Serve(ctx)
	return nil
}

// remoteID returns another machine's id, which outlasts its name. For this machine it returns "".
func (a *app) remoteID(ctx context.Context, machine string) (string, error) {
	if a.client.IsLocal(ctx, machine) {
		return "", nil
	} else if _, err := a.client.Panes(ctx, machine); err != nil { // which says best why it is out of reach
		return "", err
	}
	machines, err := a.client.Machines(ctx)
	for _, m := range machines {
		if m.Name == machine {
			return m.ID, nil
		}
	}
	return machine, err
}

// liveClaws keeps the last good settings through a bad edit.
type liveClaws struct {
	path string
	last claws.Config
}

func (l *liveClaws) load() claws.Config {
	if c, err := config.Load(l.path); err == nil {
		l.last = c.Claws
	} else if err.Error() != l.last.Problem {
		l.last.Problem = err.Error()
		note("purser: keeping the last good settings: %v", err)
	}
	return l.last
}
