package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/cmd/internal/service"
	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

// resumeCommand is how a command, the keeper and a restart all start the daemon. Whichever of them
// comes first, the daemon is the same: the service's if there is one, with the variables last kept.
func resumeCommand(self string) []string { return []string{self, "daemon", "run", "--resume"} }

func (a *app) runCommand() *cobra.Command {
	var resume, managed bool
	cmd := a.command("run", "Run the daemon in the foreground", 0, 0, func(ctx context.Context, _ []string) error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		keeper, ready := []string{self, "daemon", "keeper"}, func() error { return nil }
		switch s, err := service.For(a.home); {
		case managed && err != nil:
			return err
		case managed:
			// One that was started while the manager was out of reach may be there.
			if err := a.makeWay(ctx); err != nil && proto.CodeOf(err) != proto.CodeUnreachable {
				return err
			}
			keeper, ready = s.KeeperCommand(), service.Ready
		case !resume:
			return a.runDaemon(ctx, self, keeper, func() error {
				_, err := keepNetworkEnv(a.home)
				return err
			})
		case err == nil && s.Installed():
			if err = s.Start(ctx); err == nil {
				return nil
			}
			note("purser: running outside the service: %v", err)
		}
		if err := restoreNetworkEnv(a.home); err != nil {
			return err
		}
		return a.runDaemon(ctx, self, keeper, ready)
	})
	cmd.Flags().BoolVar(&resume, "resume", false, "start as the last daemon was started")
	cmd.Flags().BoolVar(&managed, "service", false, "run as the service")
	cmd.Flag("resume").Hidden, cmd.Flag("service").Hidden = true, true
	return cmd
}

// launch starts the daemon on first use.
func (a *app) launch(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	command := resumeCommand(self)
	if running, keeping := daemon.Running(a.home); !running && !keeping && !a.hasService() {
		if _, err := keepNetworkEnv(a.home); err != nil {
			return err
		}
		wrapper, warning := outliveLogin()
		if len(wrapper) > 0 && daemon.Launch(ctx, a.home, append(wrapper, command...)) == nil {
			return nil
		} else if warning != "" {
			note("purser: %s", warning)
		}
	}
	return daemon.Launch(ctx, a.home, command)
}

func (a *app) hasService() bool {
	s, err := service.For(a.home)
	return err == nil && s.Installed()
}

// makeWay stops the daemon, if one is running, in the way that has the keeper and viewers wait for the next.
func (a *app) makeWay(ctx context.Context) error {
	if running, _ := daemon.Running(a.home); !running {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// With no command this only waits for a daemon that is starting, or has it make its socket again.
	if err := daemon.Launch(ctx, a.home, nil); err != nil {
		if running, _ := daemon.Running(a.home); !running {
			return nil
		}
		return err
	}
	return a.client.Stop(client.Passive(ctx), proto.StopArgs{Restart: resumeCommand(self)})
}
