package main

import (
	"encoding/base64"
	"regexp"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// blockedOn is what a program prints to ask a question, and to say that it does.
func blockedOn(question string) string {
	return "\r\n" + question + "\x1b]7501;state=blocked:kind=question:msg=" + base64.StdEncoding.EncodeToString([]byte(question)) + "\a"
}

func TestConsoleClaimsSnoozesAndExplains(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	team.Alice.Probe("job", "").Print(blockedOn("Go on?"))
	team.Alice.Run("share", "job", "--to", "bob")
	x, y := teamConsole(team.Alice), teamConsole(team.Bob)
	x.Wait("needs-you")
	x.Type("3c")
	x.Wait("claimed alpha/job", "CLAIMED", "c release")
	y.Type("3")
	y.WaitFor("alice's claim", regexp.MustCompile(`needs-you +\S+ +alice`).MatchString)
	y.Type("c")
	y.Wait("that needs interact on alpha/job")
	y.Type("i")
	y.Wait("that needs control on alpha/job")

	team.Alice.Run("share", "job", "--to", "bob", "--control")
	y.Wait("(control, ")
	y.Type("c")
	y.Wait("Take alpha/job from alice?")
	y.Type("y")
	x.WaitFor("bob's claim", regexp.MustCompile(`needs-you +\S+ +bob`).MatchString)
	y.Type("c")
	x.WaitGone("CLAIMED")

	x.Type("z")
	y.Wait("snoozed 1", "z wake")
	y.Type("z")
	y.Wait("woke alpha/job")
	x.Wait("z snooze")
	x.Type("e")
	x.WaitFor("the signal that decided", regexp.MustCompile(`› osc7501 +▲ needs-you +decided`).MatchString)
	x.Type("qm")
	y.Wait("Nothing needs you")
}

func TestConsoleAnswersOnlyThePromptThatItShows(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	probe := h.Probe("job", "")
	probe.Print(blockedOn("Keep the files?"))
	x := openConsole(h)
	x.Wait("needs-you")
	x.Type("3iy")
	x.Wait("Answer ", "│ Keep the files?", "the text, without Enter")
	probe.Print(blockedOn("Delete the files?"))
	h.WaitPane("job", "the second question", func(p proto.Pane) bool { return p.Message == "Delete the files?" })
	x.Type("\r")
	x.Wait("nothing was sent", "│ Delete the files?", "Enter alone")
	x.Type("\x1b[B\x1b[B\x7f\x14")
	x.Wait("Sends   Down, then Enter")
	x.Type("\r")
	probe.Expect("\x1b[B\r")
	x.Wait("answered ")
}

func TestConsoleHidesASecretAnswer(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("login", `stty -echo; printf 'Password: '; purser notify locked; read -r word; echo "got ${#word}"; exec sleep 600`)
	h.WaitPane("login", "its question", func(p proto.Pane) bool { return p.Message == "locked" })
	x := openConsole(h)
	x.Type("3ihunter2")
	x.Wait("hidden as you type", "the text, then Enter")
	x.Type("\r")
	h.WaitScreen("login", "got 7")
	if x.Wait("answered "); strings.Contains(x.Raw(), "hunter") {
		t.Error("the password was shown")
	}
}

func TestConsoleShowsMachinesVitalsAndKeepsAnOfflineOne(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	team.Alice.Probe("job", "").Print(blockedOn("Go on?"))
	team.Alice.Run("share", "job", "--to", "bob")
	y := teamConsole(team.Bob)
	y.Type("1")
	y.WaitFor("alpha's vitals", regexp.MustCompile(`alpha +● online +<?\d+ms +[\d.]+/\d+ +alice +test .*1 needs-you`).MatchString)
	team.Alice.Run("daemon", "stop")
	y.WaitFor("alpha to be offline", regexp.MustCompile(`alpha +○ offline \S+ +alice .*1 needs-you`).MatchString)
}

func TestConsoleKeepsItsPlaceInTheQueueAfterASnooze(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	for _, name := range []string{"first", "second"} {
		h.Probe(name, "").Print(blockedOn("Go on?"))
		h.WaitPane(name, "its question", func(p proto.Pane) bool { return p.Attention })
	}
	x := openConsole(h)
	x.Type("3zc")
	x.WaitFor("the snoozed item under the claimed one", regexp.MustCompile(`› second .* you .*\n.* first .* snoozed`).MatchString)
}
