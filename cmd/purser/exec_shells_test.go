package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// refusedForDraft waits until both ways of typing are refused. Until the daemon has the keys, they type nothing of note.
func refusedForDraft(t *testing.T, h *fleettest.Home, shell, text string) {
	t.Helper()
	fleettest.Until(t, "a send to be refused", func() (bool, any) {
		got := h.Try("send", shell, "--key", "Right")
		return got.Code == 5 && strings.Contains(got.Stderr, text), got
	})
	h.Fails(125, text, "exec", shell, "--", "echo bot")
}

func TestNothingIsTypedIntoALineThatOnlyLooksEmpty(t *testing.T) {
	eachShell(t, func(t *testing.T, h *fleettest.Home, shell string) {
		if shell == "dash" { // which has no editor
			wantExec(t, h, shell, "echo bot", "bot\n", 0)
			return
		}
		h.Run("wait", shell, "--until", "idle")
		person, ran := h.Terminal(80, 24, "attach", shell), 1
		forced := func() {
			t.Helper()
			got := h.Try("exec", shell, "--force", "--", "echo bot")
			if ran++; got.Stdout != "bot\n" || len(commands(h, shell)) != ran {
				t.Fatalf("%+v, after %+v", got, commands(h, shell))
			}
		}
		person.Type("echo earlier\r")
		fleettest.Until(t, "its event", func() (bool, any) { return len(commands(h, shell)) == 1, nil })
		h.Run("wait", shell, "--until", "idle")
		person.Type("\x1b[A")
		refusedForDraft(t, h, shell, "half-typed")
		forced()

		if shell != "zsh" { // where Ctrl-U erases all of the line
			person.Type("junk; echo kept")
			person.Wait("junk; echo kept")
			person.Type("\x01\x06\x06\x06\x06\x15")
			person.WaitGone("junk")
			h.Fails(125, "half-typed", "exec", shell, "--", "echo bot")
			forced()
		}

		wantExec(t, h, shell, map[string]string{"bash": "set -o vi", "zsh": "bindkey -v", "fish": "fish_vi_key_bindings"}[shell], "", 0)
		ran++
		h.Run("wait", shell, "--until", "idle")
		person.Type("\x1b")
		refusedForDraft(t, h, shell, "Escape")
		forced()
	})
}

func TestExecOutlastsTracingAnswersAndChangesToThePrompt(t *testing.T) {
	eachShell(t, func(t *testing.T, h *fleettest.Home, shell string) {
		on, off := "set -xv", "set +xv"
		if shell == "fish" {
			on, off = "set fish_trace 1", "set -e fish_trace"
		}
		for _, command := range []string{on + "; printf one", "printf two", off} {
			got := h.Run("exec", shell, "--", command)
			if strings.Contains(got, "purser") || strings.Contains(got, " exec") || !strings.Contains(got, strings.Fields(command)[0]) && command != on+"; printf one" {
				t.Errorf("%s: %q", command, got)
			}
		}
		h.Run("exec", shell, "--", `printf '\033[c\033[6n'; sleep 0.1`) // and reads neither answer
		wantExec(t, h, shell, "echo clean", "clean\n", 0)
		for _, command := range map[string][]string{
			"bash": {"unset PROMPT_COMMAND", `PROMPT_COMMAND=(true) PS0='[started]\n'`, "exec >file"},
			"zsh":  {"precmd_functions=() preexec_functions=()", "exec >file"},
			"dash": {"PS1='x> '", "exec >file"},
		}[shell] {
			wantExec(t, h, shell, command, "", 0)
			wantExec(t, h, shell, "echo next >&2", "next\n", 0)
		}
		h.Run("send", shell, "echo typed >&2", "--enter")
		h.Run("wait", shell, "--until", "done")
		if all := commands(h, shell); all[len(all)-1].Command != "echo typed >&2" || all[len(all)-1].Output != "typed\n" {
			t.Errorf("%+v", all[len(all)-1])
		}
	})
}

func TestWhatIsTypedAheadInDashIsItsOwnTurn(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	newShell(t, h, "dash")
	h.Run("exec", "dash", "--", "mkfifo gate")
	h.Run("send", "dash", "--enter", "cat gate\necho LATE")
	notYet(h, "dash", "--match", "LATE")
	h.WriteFile("gate", "")
	if got := h.Run("wait", "dash", "--match", "LATE"); strings.Contains(got, "echo") {
		t.Errorf("it matched %q", got)
	}

	h.Run("wait", "dash", "--until", "idle")
	h.Run("send", "dash", "--enter", "cat gate")
	h.Run("send", "dash", "false")
	h.WriteFile("gate", "")
	h.Run("wait", "dash", "--until", "done")
	h.Run("wait", "dash", "--until", "idle")
	h.Run("send", "dash", "--enter")
	h.Run("wait", "dash", "--until", "failed")
}

func TestAFollowerHasEveryCommandsOutput(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	newShell(t, h, "bash")
	const count = 150
	lines := ""
	for n := range count {
		lines += fmt.Sprintln("echo", n)
	}
	h.Run("wait", "bash", "--until", "idle")
	seen, done := 0, fmt.Errorf("all have come")
	err := h.Client().Events(t.Context(), "", proto.EventsArgs{Kinds: []proto.EventKind{proto.EventCommand}, Follow: true}, func(page proto.Events) error {
		if seen == 0 && len(page.Events) == 0 {
			h.Run("send", "bash", "--paste=false", lines)
		}
		for _, e := range page.Events {
			if e.Output != fmt.Sprintln(seen) {
				t.Errorf("%+v", e)
			}
			if seen++; seen == count {
				return done
			}
		}
		return nil
	})
	if seen != count {
		t.Error(err)
	}
	h.Fails(3, "no pane", "events", "--pane", "nosuch")
}

func TestSendCountsALineAcrossCallsAndReadsUTF16(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("c", "echo up; exec cat > f")
	h.WaitScreen("c", "up")
	half := strings.Repeat("x", 3000)
	h.Run("send", "c", half)
	h.Fails(5, "6000 bytes", "send", "c", half, "--enter")
	h.Run("send", "c", "--file", h.WriteFile("wide", "\xff\xfe\xe9\x00\r\x00\n\x00"))
	h.Run("send", "c", half, "--key", "KP1 KP+ KPEnter")
	waitFile(t, h, "f", half+"é\n"+half+"1+\n")
}
