package main

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

func TestConsoleActsOnMarkedPanes(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	for _, name := range []string{"web-1", "web-2", "db"} {
		h.Shell(name, "exec cat")
	}
	h.Shell("web-ended", "exit 3")
	h.WaitExit("web-ended")
	x := openConsole(h)
	x.Wait("failed")
	x.Type("/name:web\r\x01ihello\r")
	x.Wait("Type into 3 panes?")
	x.Type("y")
	x.Wait("Sent to 2 of 3 panes", "web-ended has ended")
	h.WaitScreen("web-1", "hello")
	h.WaitScreen("web-2", "hello")
	x.Type("qxy")
	x.Wait("closed 3 panes")
	if panes := fleettest.JSON[[]proto.Pane](h, "ls"); len(panes) != 1 || panes[0].Name != "db" || strings.Contains(h.Run("screen", "db"), "hello") {
		t.Errorf("the panes are %+v", panes)
	}
}

func TestConsoleTakesTheMouse(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("zebra", "exec cat")
	h.Shell("ant", "echo in the ant; exec cat")
	x := openConsole(h)
	click := func(col, row int) string { return fmt.Sprintf("\x1b[<0;%d;%dM\x1b[<0;%[1]d;%[2]dm", col, row) }
	x.Wait("1 of 2")
	x.Type(click(5, 3))
	x.Wait("NAME↑", "2 of 2")
	x.Type(click(5, 4) + click(5, 4))
	x.Wait("in the ant", "d detaches")
	x.Type(detach)
	x.Wait("Detached from")
	x.Type(click(5, 1))
	x.Wait("(here)")
	quitConsole(t, x)
}

func TestConsoleFollowsItsKeysAsTheyAreEdited(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("work", "exec cat")
	x := openConsole(h)
	h.WriteFile("state/config.toml", "[keys]\nshare = \"U\"\nclose = \"K\"\ndetach = \"q\"\n")
	x.Wait("U share")
	h.WriteFile("state/config.toml", "[keys]\n\nclose = \"Cmd-j\"\n")
	x.Wait("Keeping the last good settings", "line 3", "U share")
	x.Type("\r")
	x.Wait("q detaches")
	x.Type("\x1dq")
	x.Wait("Detached from")
	x.Type("K")
	x.Wait("Close ")
}

func TestConsoleIsPlainOnAPlainTerminal(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("work", "exit 1")
	x := h.With("LANG=C", "NO_COLOR=1").Terminal(50, 20)
	x.Wait("x failed", "+- Panes")
	x.Type("v")
	x.Wait("Ended")
	x.Type("q")
	x.Wait("+- Panes")
	x.Type(":")
	x.Wait("Commands")
	if raw := x.Raw(); utf8.RuneCountInString(raw) != len(raw) || strings.Contains(raw, "36m") || strings.Contains(raw, "31m") {
		t.Errorf("the terminal was sent %q", raw)
	}
}
