// Package tui is the console, and the attached view of one pane. Both reach the fleet only through
// [client.Client], so a script can do whatever they can.
package tui

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	tea "charm.land/bubbletea/v2"
	"golang.org/x/term"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/theme"
)

const (
	// frameRate is Bubble Tea's highest. A key that follows a frame waits for the next, and an idle console draws none.
	frameRate = 120
	// Taking in a fleet costs time for each pane, so the changes to a large one are gathered for a moment, to leave room for keys.
	restPerPane, maxRest = 6 * time.Microsecond, 60 * time.Millisecond
	// While someone is attached, or within keyBurst of a key, that moment is up to busyRests times as long.
	keyBurst  = 150 * time.Millisecond
	busyRests = 16
	// largeFleet is how many panes take about as long to take in as a frame takes to draw.
	largeFleet = 1000
	// gcPercent trades memory for fewer collections, each of which scans every pane and can hold up a key.
	// Past roomyFleet panes it falls towards Go's own, or the slack would run to gigabytes.
	gcPercent  = 400
	roomyFleet = 10_000
)

// Run shows the console on the process's terminal until the person quits, ctx ends, or the process
// gets a signal to end. None of those is an error, and none ends a pane.
func Run(ctx context.Context, c *client.Client, settings Settings) error {
	return run(ctx, c, settings, nil)
}

// run is Run, or with only, a console that is just for that chat.
func run(ctx context.Context, c *client.Client, settings Settings, only *proto.Chat) error {
	if err := CheckTerminal(); err != nil {
		return err
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()

	defer debug.SetGCPercent(debug.SetGCPercent(gcPercent))
	settings.use(false)
	m := newRoot(ctx, c, settings, time.Now)
	m.banner, m.doctor = settings.Banner, settings.Doctor
	m.say(settings.Warning, theme.Warn)
	if m.onlyChat = only != nil; m.onlyChat {
		m.openChat(*only)
	}
	program := tea.NewProgram(m, tea.WithoutSignalHandler(), tea.WithFPS(frameRate))
	defer m.stage.watch(ctx)()
	defer m.tasks.close()
	defer func() { stop(); m.desk.Close() }()
	watching.Go(func() { m.desk.Follow(ctx, func() { program.Send(chatNews{}) }) })
	watching.Go(func() { m.stage.alerts.Follow(ctx, func() { program.Send(alertsDue{}) }) })
	watching.Go(func() {
		percent := gcPercent
		m.stage.fleets.Follow(ctx, func(fleet client.Fleet) {
			if fits := max(100, gcPercent/(1+len(fleet.Panes)/(roomyFleet+1))); fits != percent {
				percent = fits
				debug.SetGCPercent(percent)
			}
			program.Send(fleet)
		})
	})
	watching.Go(func() { m.ports.Follow(ctx, func() { program.Send(portsChanged{}) }) })
	defer func() {
		if farewell := m.ports.Close(); farewell != "" {
			fmt.Fprintln(os.Stderr, "purser:", farewell)
		}
	}()
	if source := settings.Source; source != nil {
		watching.Go(func() { source.Follow(ctx, func(s Settings, err error) { program.Send(edited{s, err}) }) })
	}
	watching.Go(func() { // not tea.WithContext, which can leave a keyboard mode set if it strikes during an attach
		<-ctx.Done()
		program.Send(tea.Quit())
	})
	if _, err := program.Run(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("running the console: %w", err)
	}
	if a := m.lastAttach; ctx.Err() != nil && a != nil && a.interrupted {
		fmt.Fprintln(os.Stderr, "purser:", a.result.Farewell)
	}
	return m.ended
}

// CheckTerminal returns the error that Run would if the process has no terminal.
func CheckTerminal() error {
	if !term.IsTerminal(int(os.Stdin.Fd())) || !term.IsTerminal(int(os.Stdout.Fd())) {
		return proto.Errorf(proto.CodeInvalid, "the console needs a terminal; in a script, `purser ls` lists the panes")
	}
	return nil
}
