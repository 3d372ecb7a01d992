// Package demo runs the console on a throw-away fleet: a real server and three real daemons on
// loopback, in a temporary folder.
package demo

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/purserhq/purser/tui"
)

// Run builds the fleet, shows the console on it, and removes it, however the console ends. self is
// the path of the purser binary. It changes the process's environment and working directory, which
// the daemons and the console's new shells inherit, so the process should end after it.
func Run(ctx context.Context, self string, settings tui.Settings) (err error) {
	if err := tui.CheckTerminal(); err != nil {
		return err
	}
	// These stay caught until the end, so that a second Ctrl-C cannot cut the clean-up short.
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if self, err = filepath.Abs(self); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "purser-demo-")
	if err != nil {
		return fmt.Errorf("making the demo's folder: %w; set TMPDIR to a directory that you can write", err)
	}
	f := &fleet{self: self}
	if f.dir, err = filepath.Abs(dir); err != nil {
		return errors.Join(err, os.Remove(dir))
	}
	defer func() { err = errors.Join(err, f.remove()) }()

	fmt.Fprintln(os.Stderr, "Starting a server and three machines in", f.dir)
	// A start is not interrupted, since a daemon that is half started cannot be told to stop.
	start, cancel := context.WithTimeout(context.WithoutCancel(ctx), startTimeout)
	defer cancel()
	me, err := f.build(start)
	if err != nil {
		return fmt.Errorf("starting the demo: %w", err)
	} else if ctx.Err() != nil {
		return nil
	}
	settings.Banner = "DEMO: quitting removes it"
	return tui.Run(ctx, me, settings)
}
