package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

func waitState(h *fleettest.Home, pane string, state proto.State, source string) proto.Pane {
	return h.WaitPane(pane, fmt.Sprint(state, " by ", source), func(p proto.Pane) bool { return p.State == state && p.Source == source })
}

// why returns what a source says of a pane, looking afresh.
func why(h *fleettest.Home, pane, source string) string {
	for _, s := range fleettest.JSON[proto.Explanation](h, "attention", "explain", pane).Signals {
		if s.Source == source {
			return s.Why
		}
	}
	return ""
}

func TestEachShellMarksItsPromptsAndKeepsItsUsersFiles(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ command, rc, text, secret string }{
		{"bash", ".bashrc", `PS1='mine> '; PROMPT_COMMAND='RC=read'`, `read -s -p 'Passphrase: ' x`},
		{"bash -l", ".bash_profile", `PS1='mine> '; RC=read`, `read -s -p 'Passphrase: ' x`},
		{"zsh", ".zshrc", `PS1='mine> '; precmd() { RC=read$ZDOTDIR }`, `read -s 'x?Passphrase: '`},
		{"fish", ".config/fish/config.fish", `set RC read; function fish_prompt; printf 'mine> '; end`, `sh -c 'stty -echo; printf "Passphrase: "; read x'`},
		{"dash", "env.sh", `PS1='mine> '; RC=read`, `stty -echo; printf 'Passphrase: '; read x; stty echo`},
	} {
		t.Run(c.command, func(t *testing.T) {
			t.Parallel()
			fleettest.Need(t, strings.Fields(c.command)[0])
			h := fleettest.NewHomeAt(t, "it's a state")
			h.WriteFile(".local/share/fish/generated_completions/none", "") // or fish starts making them
			rc := h.WriteFile(c.rc, c.text+"\n")
			h.With("ENV=" + rc).Run(append([]string{"new", "p", "--"}, strings.Fields(c.command)...)...)
			waitState(h, "p", proto.Idle, proto.SourceShell)
			h.WaitScreen("p", "mine>")
			h.Run("send", "p", "--enter", `echo "<$RC$PURSER_SHELL_READS$PURSER_ENV>"`)
			h.WaitScreen("p", "<read>\nmine>")

			h.Run("send", "p", "--enter", c.secret)
			if p := waitState(h, "p", proto.NeedsYou, proto.SourceKernel); p.Message != "Passphrase:" || !p.Attention {
				t.Errorf("at a secret: %+v", p)
			}
			h.Run("send", "p", "--enter", "hunter2")
			h.WaitPane("p", "back at its prompt", func(p proto.Pane) bool { return p.Source == proto.SourceShell })

			h.Run("send", "p", "--enter", `sh -c 'sleep 3.2; exit 7'`)
			if p := waitState(h, "p", proto.Failed, proto.SourceShell); !strings.Contains(p.Message, "code 7") {
				t.Errorf("after a long command: %+v", p)
			}
			h.Run("attention", "ack", "p")
			waitState(h, "p", proto.Idle, proto.SourceShell)
			h.Run("send", "p", "--enter", "true\nrm -i "+rc) // the second is typed ahead
			waitState(h, "p", proto.NeedsYou, proto.SourceKernel)
			if h.ReadFile(c.rc) != c.text+"\n" {
				t.Error("the user's file was changed")
			}
		})
	}
}

// Cases 40 and 42.
func TestTheKernelTellsAQuestionFromTextThatLooksLikeOne(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.WriteFile("state/config.toml", "[panes]\nshell_marks = false\n")
	h.Shell("prose", `printf 'Would you like to continue? [y/N] '; sleep 600`)
	h.Shell("menu", `stty raw -echo; printf '1) frob\r\n2) zarn\r\n'; dd bs=1 count=1`)
	h.Shell("cat", `echo hello; cat`)
	h.Shell("build", `echo compiling; sleep 600`)
	h.Shell("late", `printf 'Name '; sleep 4; read x; echo "hi $x"; sleep 600`)
	h.Shell("key", `stty raw -echo; printf 'Proceed? (y/n) '; dd bs=1 count=1`)
	h.Run("new", "unmarked")
	fleettest.Need(t, "bash")
	h.Run("new", "editing", "--", "bash", "-c", "read -e -p 'Go on? ' x")
	waitState(h, "editing", proto.NeedsYou, proto.SourceKernel)
	waitState(h, "build", proto.Working, proto.SourceKernel)
	waitState(h, "unmarked", proto.Idle, proto.SourceKernel)
	waitState(h, "key", proto.NeedsYou, proto.SourceKernel)
	waitState(h, "late", proto.NeedsYou, proto.SourceKernel)
	for pane, want := range map[string]string{"prose": "nothing is blocked reading", "menu": "shows no prompt", "cat": "shows no prompt"} {
		fleettest.Until(t, "a look at "+pane, func() (bool, any) {
			got := why(h, pane, proto.SourceKernel)
			return strings.Contains(got, want), got
		})
		waitState(h, pane, proto.Unknown, "")
	}
	h.Run("send", "late", "--enter", "ann")
	h.WaitScreen("late", "hi ann") // so looking took none of its input
	waitState(h, "late", proto.Working, proto.SourceKernel)

	h.Shell("scrolled", `seq 100; until [ -e go ]; do sleep 0.02; done; printf 'Sure? '; read x`)
	x := h.Terminal(80, 24, "attach", "scrolled")
	x.Wait("100")
	x.Type(prefix + "[g")
	x.WaitGone("99")
	h.WriteFile("go", "")
	waitState(h, "scrolled", proto.NeedsYou, proto.SourceKernel)
}

func TestATeamWorksOneQueue(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob, cy := team.Alice, team.Bob, team.Add("cy")
	alice.Shell("p", `while :; do printf 'Deploy? '; read x; echo "<$x>"; done`)
	alice.Run("share", "p", "--to", "bob", "--control")
	alice.Run("share", "p", "--to", "cy")
	first := waitState(bob, "alpha/p", proto.NeedsYou, proto.SourceKernel)
	queue := func(h *fleettest.Home, want string) {
		t.Helper()
		fleettest.Until(t, "the queue to hold "+want, func() (bool, any) {
			got := h.Run("attention", "--fleet", "--json")
			return strings.Contains(got, want), got
		})
	}

	cy.Fails(4, "needs interact", "attention", "claim", "alpha/p")
	bob.Run("attention", "claim", "alpha/p")
	queue(cy, `"claimed_by":"bob"`)
	alice.Fails(5, "bob has claimed it", "attention", "claim", "p")
	alice.Kill(alice.Status().PID)
	if p := waitState(alice, "p", proto.NeedsYou, proto.SourceKernel); p.ClaimedBy == nil || p.Item != first.Item || !p.Since.Equal(first.Since) {
		t.Errorf("after a crash: %+v", p)
	}
	waitState(bob, "alpha/p", proto.NeedsYou, proto.SourceKernel)
	bob.Run("attention", "release", "alpha/p")
	bob.Run("attention", "snooze", "alpha/p", "1h")
	queue(cy, "[]")
	bob.Run("attention", "snooze", "alpha/p", "--for", "0.2s")
	queue(cy, `"claimed_by":null`)
	if line := bob.Run("status"); !strings.HasPrefix(line, "1 needs you (alpha/p ") {
		t.Errorf("the status is %q", line)
	}

	cy.Fails(4, "needs control", "attention", "answer", "alpha/p", "no", "--item", first.Item)
	bob.Fails(2, "--item", "attention", "answer", "alpha/p", "yes")
	bob.Run("attention", "answer", "alpha/p", "one", "--enter", "--item", first.Item)
	alice.WaitScreen("p", "<one>\nDeploy?")
	second := waitState(bob, "alpha/p", proto.NeedsYou, proto.SourceKernel) // the same words, and another question
	alice.Fails(5, "has changed", "attention", "answer", "p", "late", "--enter", "--item", first.Item)
	alice.Run("send", "p", "t")
	bob.Fails(5, "has changed", "attention", "answer", "alpha/p", "late", "--enter", "--item", second.Item)
	alice.WaitScreen("p", "Deploy? t")
	x := bob.Terminal(80, 24, "attention", "answer", "alpha/p", "wo", "--enter")
	x.Wait("Deploy? t", "Answer that?")
	x.Type("y\r")
	alice.WaitScreen("p", "<two>")
}

func TestAnAnswerIsTiedToThePromptOnTheScreen(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	probe := h.Probe("p", "")
	probe.Print("\x1b]7501;state=blocked\a\r\n⠋ run ls?")
	h.WaitScreen("p", "run ls?")
	seen := fleettest.JSON[proto.Explanation](h, "attention", "explain", "p").Pane
	probe.Print("\r⠋ run rm?")
	h.WaitScreen("p", "run rm?")
	h.Fails(5, "has changed", "attention", "answer", "p", "y", "--item", seen.Item)
	seen = fleettest.JSON[proto.Explanation](h, "attention", "explain", "p").Pane
	probe.Print("\r⠙")
	h.WaitScreen("p", "⠙") // a spinner is no change
	h.Run("attention", "answer", "p", "no", "--enter", "--item", seen.Item)
	probe.Expect("no\r")
	probe.Print("\x1b]7501;state=working\a")
	waitState(h, "p", proto.Working, proto.SourceStatus)
	h.Fails(5, "no longer waiting", "attention", "answer", "p", "y", "--item", seen.Item)
}

func TestAnAnswersEnterNeverReachesTheNextQuestion(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "bash")
	h := fleettest.NewHome(t)
	h.Run("new", "p", "--", "bash", "-c", `read -n1 -p 'Details? ' a; echo; read -p 'Delete? [Y/n] ' b; echo "<$a$b>"; sleep 600`)
	h.Run("attention", "answer", "p", "y", "--enter", "--item", waitState(h, "p", proto.NeedsYou, proto.SourceKernel).Item)
	next := h.WaitPane("p", "at its next question", func(p proto.Pane) bool { return p.Message == "Delete? [Y/n]" })
	h.Run("attention", "answer", "p", "n", "--enter", "--item", next.Item)
	h.WaitScreen("p", "<yn>")
}

func TestOnlyAFocusedAttachWithInteractCountsAsSeeing(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	id := alice.Shell("p", "echo probing; sleep 600")
	alice.Run("share", "p", "--to", "bob")
	bob.Terminal(80, 24, "attach", "alpha/p").Wait("probing")
	tile, err := alice.Client().Attach(t.Context(), "p", proto.AttachArgs{Tile: true})
	if err != nil {
		t.Fatal(err)
	}
	defer tile.Close()
	x := alice.Terminal(80, 24, "attach", "p")
	x.Wait("probing")
	x.Type("\x1b[O")
	alice.WaitPane("p", "out of focus", func(p proto.Pane) bool { return len(p.Viewers) == 2 && !p.BeingSeen })
	if p := fleettest.JSON[proto.Pane](alice.With("PURSER_PANE="+id), "notify", "--state", "Done", "all \x1b[2Jgreen"+strings.Repeat("!", 10_000)); !p.Attention || !strings.HasPrefix(p.Message, "all [2Jgreen") {
		t.Errorf("it was silenced, or its message is not inert: %.300v", p)
	}
	x.Type("\x1b[I")
	alice.WaitPane("p", "seen", func(p proto.Pane) bool { return !p.Attention && p.BeingSeen })
}

func TestAThousandRingsMakeOneItemAndOneAlert(t *testing.T) {
	t.Parallel()
	posts := make(chan string, 100)
	var attempts atomic.Int32
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var alert proto.Alert
		if r.URL.Path == "/topic" {
			posts <- fmt.Sprint("ntfy ", r.Header.Get("Title"), ": ", string(body), " ", r.Header.Get("Authorization"))
		} else if attempts.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else if json.Unmarshal(body, &alert) == nil {
			posts <- fmt.Sprint("hook ", alert.Name, " ", alert.State, " ", strings.Contains(alert.Text, "<"))
		}
	}))
	defer mock.Close()
	h := fleettest.NewHome(t)
	h.WriteFile("state/config.toml", fmt.Sprintf("[alerts]\nwebhook = %q\nntfy = %q\ntoken = \"k\"\nafter = \"0.2s\"\ndone = false\n", mock.URL+"/hook", mock.URL+"/topic"))
	machine := h.Status().Machine
	expect := func(name, message string) {
		t.Helper()
		want := map[string]bool{"hook " + name + " needs-you false": true, "ntfy " + machine + "/" + name + " needs you: " + message + " Bearer k": true}
		fleettest.Until(t, "the alerts for "+name, func() (bool, any) {
			select {
			case got := <-posts:
				if !want[got] {
					t.Fatalf("was sent %q", got)
				}
				delete(want, got)
			default:
			}
			return len(want) == 0, want
		})
	}
	h.Shell("done", "true")
	h.Shell("watched", "echo probing; sleep 600")
	h.Terminal(80, 24, "attach", "watched").Wait("probing")
	h.Run("notify", "--pane", "watched")
	h.Shell("loud", `printf '\033]9;<!channel> look\a'; i=0; while [ $i -lt 3000 ]; do printf '\a'; i=$((i+1)); done; echo rung; sleep 600`)
	h.WaitScreen("loud", "rung")
	expect("loud", "<!channel> look")
	if queue := h.Run("attention", "--json"); strings.Count(queue, `"name":"loud"`) != 1 {
		t.Errorf("the queue is %s", queue)
	}
	fleettest.Until(t, "the alert to be noted", func() (bool, any) { return strings.Count(h.ReadFile("state/alerts.json"), "needs-you") == 2, nil })
	h.Run("attention", "ack", "watched")
	h.Run("daemon", "restart")
	h.Shell("next", "sleep 600")
	h.Run("notify", "--pane", "next", "again")
	expect("next", "again") // and so no repeat of the first
}

func TestStatusStartsNothingAndNeverFails(t *testing.T) {
	t.Parallel()
	if h := fleettest.NewHome(t); h.Run("status") != "daemon down" || h.Try("daemon", "status").Code == 0 {
		t.Error("it started a daemon")
	}
	team := fleettest.NewTeam(t)
	team.Alice.Shell("p", "false")
	team.Alice.WaitExit("p")
	team.Server.Kill()
	if line := team.Alice.Run("status", "--tmux"); line != "#[fg=red]1 failed#[default], server down" {
		t.Errorf("the status is %q", line)
	}
}
