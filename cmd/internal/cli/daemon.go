package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/cmd/internal/config"
	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server"
)

func (a *app) daemonCommand() *cobra.Command {
	cmd := a.command("daemon", "Start, stop or describe this machine's daemon", 0, 0, a.daemonStatus)
	var stop proto.StopArgs
	stopCmd := a.command("stop", "Stop the daemon; the panes run on", 0, 0, func(ctx context.Context, _ []string) error {
		running, keeping := daemon.Running(a.home)
		if running || keeping && stop.Panes {
			if err := a.client.Stop(ctx, stop); err != nil {
				return err
			}
		} else {
			note("The daemon is not running.")
		}
		return a.result(struct {
			Stopped bool `json:"stopped"`
		}{running}, "")
	})
	stopCmd.Flags().BoolVar(&stop.Panes, "panes", false, "close every pane too, and end the keeper")
	keeper := a.command("keeper", "Hold the panes; the daemon runs this", 0, 0, func(context.Context, []string) error {
		runtime.GOMAXPROCS(1) // it only moves bytes, and one thread does that with the fewest wakes
		debug.SetGCPercent(gcPercent)
		shedStartup()
		return daemon.RunKeeper(a.home, a.version)
	})
	keeper.Hidden = true
	cmd.AddCommand(stopCmd, keeper, a.runCommand(),
		a.command("status", "Describe the daemon, without starting it", 0, 0, a.daemonStatus),
		a.command("start", "Start the daemon, as any command does", 0, 0, a.startDaemon),
		a.command("restart", "Replace the daemon with this binary's; the panes run on", 0, 0, func(ctx context.Context, _ []string) error {
			if _, err := keepNetworkEnv(a.home); err != nil {
				return err
			} else if err := a.makeWay(ctx); err != nil {
				return err
			}
			return a.startDaemon(ctx, nil)
		}))
	return cmd
}

func (a *app) startDaemon(ctx context.Context, _ []string) error {
	if running, _ := daemon.Running(a.home); !running {
		if _, err := keepNetworkEnv(a.home); err != nil {
			return err
		}
	}
	status, err := a.client.Status(ctx)
	if err != nil {
		return err
	}
	return a.result(status, "")
}

func (a *app) daemonStatus(ctx context.Context, _ []string) error {
	if running, keeping := daemon.Running(a.home); !running && keeping {
		return proto.Errorf(proto.CodeUnreachable, "the daemon is not running, though its panes are; `purser daemon start` starts it")
	} else if !running {
		return proto.Errorf(proto.CodeUnreachable, "the daemon is not running; `purser daemon start` starts it")
	}
	s, err := a.client.Status(ctx)
	if err != nil {
		return err
	}
	var lines []string
	add := func(label, format string, args ...any) {
		lines = append(lines, fmt.Sprintf("%-8s ", label)+proto.Clean(fmt.Sprintf(format, args...), proto.MaxAlert))
	}
	add("daemon", "pid %d, version %s, protocol %d, up %s", s.PID, s.Version, s.Protocol, proto.FormatDuration(time.Duration(s.UptimeS)*time.Second))
	add("keeper", "pid %d", s.KeeperPID)
	add("socket", "%s", s.Socket)
	add("machine", "%s", s.Machine)
	add("panes", "%d", s.Panes)
	if s.Linked {
		add("link", "up, to %s", s.Server)
	} else if s.Server != "" {
		add("link", "down: %s", s.LinkError)
		if networkEnvDiffers(a.home) {
			add("problem", "the daemon's proxy or certificate variables are not this shell's; `purser daemon restart` gives it these and keeps the panes")
		}
	}
	if s.Hosting != "" {
		add("hosting", "%s", s.Hosting)
	}
	if t := s.Transfer; t != nil {
		add("transfer", "%s proposes %s as custodian; `purser machines transfer --confirm` accepts", t.By, t.To)
	}
	if s.Version != a.version {
		add("problem", "this binary is version %s; `purser daemon restart` moves to it and keeps the panes", a.version)
	}
	for _, problem := range s.Problems {
		add("problem", "%s", problem)
	}
	return a.result(s, strings.Join(lines, "\n"))
}

// gcPercent is low because the heap is mostly scrollback, which holds no pointers: collecting is
// cheap, and slack would be the larger part of the memory.
const gcPercent = 25

// runDaemon serves until it is stopped. keeper is the command that starts the keeper, and ready is
// called when the socket is open.
func (a *app) runDaemon(ctx context.Context, self string, keeper []string, ready func() error) error {
	debug.SetGCPercent(gcPercent)
	shedStartup()
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	defer stop()
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))
	settings := daemon.Settings{
		Home: a.home, Version: a.version, Log: log, ConfigFile: config.Path(a.home),
		Keeper: keeper, Self: resumeCommand(self),
		Host: func(ctx context.Context, data string, args proto.HostArgs) (daemon.Server, error) {
			return listen(ctx, server.ListenSettings{Data: data, HostArgs: args, Log: log})
		},
	}
	live := liveConfig{path: config.Path(a.home), log: log, good: daemon.DefaultConfig()}
	for {
		d, err := daemon.New(ctx, settings, live.load())
		if err != nil {
			return err
		}
		if err := ready(); err != nil {
			log.Warn("starting", "error", err)
		}
		watch, stopWatching := context.WithCancel(ctx)
		var watching sync.WaitGroup
		watching.Go(func() {
			if err := config.Watch(watch, live.path, func() { d.Configure(live.load()) }); err != nil {
				log.Warn("edits to config.toml will need a restart", "error", err)
			}
		})
		err = d.Serve(ctx)
		stopWatching()
		watching.Wait()
		if _, statErr := os.Stat(string(a.home)); !errors.Is(err, daemon.ErrKeeperDied) || statErr != nil {
			return err
		}
		log.Error("starting again", "cause", err)
	}
}

// liveConfig keeps the last good settings through a bad edit. Until it has read any, no log is pruned.
type liveConfig struct {
	path  string
	log   *slog.Logger
	good  daemon.Config
	read  bool
	rules config.RuleLoader
}

func (l *liveConfig) load() daemon.Config {
	c := l.settings()
	var err error
	if c.Rules, err = l.rules.Load(l.path); err != nil {
		l.log.Warn("keeping the last good rules", "error", err)
		c.RulesProblem = err.Error()
	}
	return c
}

func (l *liveConfig) settings() daemon.Config {
	c, err := config.Load(l.path)
	if err != nil {
		l.log.Warn("keeping the last good settings", "error", err)
		kept := l.good
		if kept.Problem = err.Error(); !l.read { // the file may ask to keep more than the defaults would
			kept.LogAge, kept.LogSize, kept.AuditKeep = 100*365*24*time.Hour, config.MaxSize, config.MaxCount
		}
		return kept
	}
	l.good, l.read = c.Daemon, true
	return l.good
}
