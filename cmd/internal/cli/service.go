package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/cmd/internal/service"
	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto"
)

func (a *app) serviceCommand() *cobra.Command {
	command := func(use, short string, run func(context.Context, *service.Service) error) *cobra.Command {
		return a.command(use, short, 0, 0, func(ctx context.Context, _ []string) error {
			s, err := service.For(a.home)
			if err != nil {
				return err
			}
			return run(ctx, s)
		})
	}
	var dry bool
	install := command("install", "Start the daemon at boot, with systemd or launchd; running panes go on", func(ctx context.Context, s *service.Service) error {
		if dry {
			return a.printService(s)
		}
		return a.installService(ctx, s)
	})
	install.Flags().BoolVar(&dry, "print", false, "print the units, and change nothing")
	cmd := command("service", "Describe, install or remove the service that brings this machine back after a reboot", a.serviceStatus)
	cmd.AddCommand(install, command("remove", "Remove the service; the daemon and its panes go on", a.removeService))
	return cmd
}

func (a *app) printService(s *service.Service) error {
	files, err := s.Files()
	if err != nil {
		return err
	}
	var text []string
	for _, f := range files {
		text = append(text, "==> "+f.Path+" <==\n"+f.Text)
	}
	return a.result(files, strings.TrimSpace(strings.Join(text, "\n")))
}

func (a *app) installService(ctx context.Context, s *service.Service) error {
	if err := a.home.Prepare(); err != nil {
		return err
	}
	newUnits, err := s.Write()
	if err != nil {
		return err
	}
	newEnv, err := keepNetworkEnv(a.home)
	if err != nil {
		return err
	}
	if err := s.Load(ctx, newUnits); err != nil {
		note("purser: the service is written, but not started: %v", err)
	} else if err := a.handOver(ctx, s, newUnits || newEnv); err != nil {
		return err
	}
	return a.serviceStatus(ctx, s)
}

// handOver returns once the service's daemon is the one that answers.
func (a *app) handOver(ctx context.Context, s *service.Service, stale bool) error {
	if stale {
		if err := a.makeWay(ctx); err != nil {
			return err
		}
	}
	if err := s.Start(ctx); err != nil {
		return err
	}
	return a.launch(ctx)
}

func (a *app) removeService(ctx context.Context, s *service.Service) error {
	running, _ := daemon.Running(a.home)
	managed := running && s.Installed() && s.Status(ctx).Daemon
	removed, err := s.Remove()
	if err != nil {
		return err
	} else if len(removed) == 0 {
		note("No service is installed for %s.", a.home)
		return a.result(removal{removed}, "")
	}
	if managed { // it would look to a unit for its next keeper
		if err = a.makeWay(ctx); err == nil {
			err = a.launch(ctx)
		}
	}
	_, keeping := daemon.Running(a.home)
	s.Unload(ctx, keeping)
	if err != nil {
		return err
	}
	note("Removed the service. Panes go on, and after a reboot the daemon starts on first use.")
	return a.result(removal{removed}, "")
}

type removal struct {
	Removed []string `json:"removed"`
}

func (a *app) serviceStatus(ctx context.Context, s *service.Service) error {
	status := s.Status(ctx)
	if !status.Installed {
		return a.result(status, "No service is installed; `purser service install` brings this machine back after a reboot.")
	}
	var lines []string
	add := func(label, text string) {
		lines = append(lines, fmt.Sprintf("%-8s ", label)+proto.Clean(text, proto.MaxAlert))
	}
	where := func(managed, running bool, outside string) string {
		if managed {
			return "running under " + status.Manager
		} else if running {
			return "running outside " + status.Manager + ", " + outside
		}
		return "not running"
	}
	running, keeping := daemon.Running(a.home)
	add("daemon", where(status.Daemon, running, "until the service starts"))
	add("keeper", where(status.Keeper, keeping, "so that its panes go on; the next one runs inside"))
	for _, path := range status.Units {
		add("unit", path)
	}
	for _, problem := range status.Problems {
		add("problem", problem)
	}
	return a.result(status, strings.Join(lines, "\n"))
}
