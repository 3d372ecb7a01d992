package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

func TestSendPastesSeveralLinesWhereTheProgramAsks(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		asks, plain := r.Host.Probe("asks", `\033[?2004h\033[?1h`), r.Host.Probe("plain", "")
		file := r.Viewer.WriteFile("windows.txt", "\ufeffone\r\ntwo\r\n")
		for _, c := range []struct {
			probe *fleettest.Probe
			args  []string
			want  string
		}{
			{asks, []string{"one\ntwo", "--enter"}, "\x1b[200~one\ntwo\x1b[201~\r"},
			{asks, []string{"--file", file}, "\x1b[200~one\ntwo\n\x1b[201~"},
			{asks, []string{"a\x1b\x1b[201~\nrm x"}, "\x1b[200~a[201~\nrm x\x1b[201~"},
			{asks, []string{"one\ntwo", "--paste=false"}, "one\ntwo"},
			{asks, []string{"one line\n"}, "one line\n"},
			{asks, []string{"word", "--paste"}, "\x1b[200~word\x1b[201~"},
			{asks, []string{"--key", "down ENTER", "--key", "Escape j"}, "\x1bOB\r\x1bj"},
			{plain, []string{"one\ntwo", "--key", "Down"}, "one\ntwo\x1b[B"},
		} {
			r.Viewer.Run(append([]string{"send", r.Prefix + c.probe.ID}, c.args...)...)
			c.probe.Expect(c.want)
		}
		for _, args := range [][]string{{}, {"-"}, {"--file", "-"}} {
			cmd := r.Viewer.Command(append([]string{"send", r.Prefix + "plain"}, args...)...)
			cmd.Stdin = strings.NewReader("piped\r\n")
			if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "cat is in the foreground") {
				t.Errorf("send %q: %v, %s", args, err, out)
			}
			plain.Expect("piped\n")
		}
		r.Viewer.Fails(5, "cat is in the foreground", "send", r.Prefix+"plain", "x", "--strict")
		r.Viewer.Fails(2, "Entr", "send", r.Prefix+"plain", "x", "--key", "Entr")
		plain.ExpectNothing()
		r.Host.Run("new", "sh")
		if sent := fleettest.JSON[proto.Sent](r.Viewer, "send", r.Prefix+"sh", "true", "--enter", "--strict"); sent.Warning != "" {
			t.Errorf("at a shell's prompt: %+v", sent)
		}
	})
}

func TestEnterComesLateEnoughForAnAgentToSubmit(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "bash")
	h := fleettest.NewHome(t)
	// Like Codex, it takes an Enter within 120 ms of other input as a new line.
	h.Run("new", "agent", "--", "bash", "-c", `stty raw -echo; printf listening
		while before=${EPOCHREALTIME/./}; key=$(dd bs=4096 count=1 2>/dev/null); do
			if [[ $key == $'\r' ]] && ((${EPOCHREALTIME/./} - burst > 120000)); then echo "$text" >>submitted; text=; else text+=$key burst=$before; fi
		done`)
	h.WaitScreen("agent", "listening")
	var want string
	for n := range 50 {
		h.Run("send", "agent", "--enter", fmt.Sprint("rerun lint ", n))
		want += fmt.Sprintln("rerun lint", n)
		fleettest.Until(t, "a submission", func() (bool, any) { return h.ReadFile("submitted") == want, h.ReadFile("submitted") })
	}
}

func TestAPasteThatIsCutShortIsStillClosed(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("deaf", `mkfifo go; stty raw -echo; printf '\033[?2004hdeaf'; read x <go; exec cat >got`)
	h.WaitScreen("deaf", "deaf")
	h.Fails(124, "bytes went in", "send", "deaf", "--file", h.WriteFile("big", strings.Repeat("a line\n", 150_000)), "--enter")
	h.WriteFile("go", "\n")
	fleettest.Until(t, "the paste's end", func() (bool, any) {
		got := h.ReadFile("got")
		return strings.HasSuffix(got, "\x1b[201~"), got[max(len(got)-20, 0):]
	})
}

func TestScriptsKeepOutOfAHalfTypedLine(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		pane := r.Prefix + newShell(t, r.Host, "bash")
		person := r.Host.Terminal(80, 24, "attach", "bash")
		person.Wait("ready>")
		person.Type("true\recho dra")
		person.Wait("ready> echo dra")
		r.Viewer.Fails(5, "half-typed", "send", pane, "--enter", "echo bot")
		if got := r.Viewer.Try("exec", pane, "--json", "--", "echo bot"); got.Code != 125 || !strings.Contains(got.Stdout, `"code":"draft"`) {
			t.Errorf("exec into a draft: %+v", got)
		}
		person.Type("ft\r")
		person.Wait("\ndraft")
		wantExec(t, r.Viewer, pane, "echo bot", "bot\n", 0)

		person.Type("erased\x15\x1b[A") // no draft, but the line is not empty
		person.WaitFor("the recalled line", func(screen string) bool {
			return strings.Count(screen, "ready> echo draft")+strings.Count(screen, "$purser_exec") == 3
		})
		r.Viewer.Fails(125, "half-typed", "exec", pane, "--", "echo bot")
		if got := r.Viewer.Run("exec", pane, "--force", "--", "echo forced"); got != "forced" {
			t.Errorf("with --force: %q", got)
		}
		person.Type("echo one")
		person.Wait("echo one")
		r.Viewer.Run("send", pane, "--force", "--enter", "two")
		person.Wait("\nonetwo")

		person.Type("read -n1 -p 'Sure? ' x\r")
		waitState(r.Host, "bash", proto.NeedsYou, proto.SourceKernel)
		person.Type("y") // which the command takes, so the next prompt is empty
		person.Wait("Sure? yready>")
		wantExec(t, r.Viewer, pane, "echo $x", "y\n", 0)
	})
}
