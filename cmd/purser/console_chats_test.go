package main

import (
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// answerWith presses a key until it has answered. One that comes too soon after the request answers nothing.
func answerWith(t *testing.T, x *fleettest.Terminal, key string) {
	t.Helper()
	fleettest.Until(t, "the key to answer", func() (bool, any) {
		x.Type(key)
		shown := x.WaitFor("its effect", func(s string) bool {
			return strings.Contains(s, "only just appeared") || strings.Contains(s, " answered: ")
		})
		if !strings.Contains(shown, "only just appeared") {
			return true, shown
		}
		x.Type("\x07") // which takes the notice away
		x.WaitGone("only just appeared")
		return false, shown
	})
}

func TestConsoleChatsWithATeammate(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	scriptedProfile(team.Alice, "")
	team.Alice.Run("daemon", "restart")
	x := team.Alice.Terminal(110, 50)
	x.Type("5")
	x.Wait("No chats yet")
	x.Type("nscript\tfix\rtour\r")
	x.Wait("alice ", "Find the loop", "retry.go +1 -1", "+    pause(delay)", "The loop now backs off, by delay", "• later tries", "1    100 ms")
	x.Type("\x13bob")
	x.Wait("bob's prompts run with the agent's own permissions")
	x.Type("\r")
	x.Wait("shared with bob")

	y := team.Bob.Terminal(100, 30, "chat", "attach", "alpha/fix")
	y.Wait("100 ms")
	x.Type("half a thought")
	x.Wait("here: alice (typing), bob")
	y.Type("ask make deploy\rbob's own")
	x.Wait("bob (teammate)", "make deploy", "2 Allow")
	if shown := y.Wait("Only the chat's host can answer", "bob's own"); strings.Contains(shown, "here:") || strings.Contains(shown, "half a") {
		t.Errorf("the teammate sees\n%s", shown)
	}
	x.Type("\x1b")
	x.Wait("Chats ─")
	x.Type("3")
	x.Wait("Chat alpha/fix", "make deploy", "A allow")
	answerWith(t, x, "A")
	y.Wait("alice answered: Allow", "The answer was yes.")

	y.Type("\x1b")
	if code := y.Exit(); code != 0 {
		t.Errorf("leaving exits %d", code)
	}
	y.CheckRestored()
	quitConsole(t, x)
	team.Alice.Run("daemon", "restart")
	x = team.Alice.Terminal(110, 30, "chat", "attach", "fix")
	x.Wait("half a thought")
	waitChat(t, team.Bob, "alpha/fix", "back", inPhase(proto.PhaseRunning))
	y = team.Bob.Terminal(100, 30, "chat", "attach", "alpha/fix")
	y.Wait("bob's own")

	x.Type("\x15escape && ask rm -rf /\r")
	x.Wait("3 Reject")
	answerWith(t, x, "3")
	if y.Wait("The answer was no."); strings.Contains(x.Raw()+y.Raw(), "\x1b]0;owned") || strings.Contains(x.Raw()+y.Raw(), "\x1b]52") || strings.Contains(x.Raw(), "\x1b[41m") {
		t.Error("a message's escape sequence reached a terminal")
	}
	x.Type("/clear\r")
	x.Wait("no longer shared with bob")
	x.Type("y")
	x.Wait("alice cleared the chat")
	y.Wait("has been cleared or switched")
	team.Alice.Run("chat", "share", "fix", "--to", "bob", "--watch")
	if shown := y.Wait("alice cleared the chat"); strings.Contains(shown, "The answer was") {
		t.Errorf("shared again, the teammate sees\n%s", shown)
	}
}

func TestConsolePagesBackThroughAChatAndForksIt(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	newChat(h, "long")
	h.Run("chat", "prompt", "long", "many 700", "--wait")
	x := h.Terminal(80, 60)
	x.Type("5")
	x.Wait("line 700")
	x.Type("\r")
	x.Wait("Prompt agent", "line 700")
	fleettest.Until(t, "the first line", func() (bool, any) {
		x.Type("\x1b[5~")
		return strings.Contains(x.Screen(), "  many 700 "), x.Screen()
	})
	x.Type("hold never\r")
	x.Wait("line 700", "Ctrl-C cancel")
	x.Type("\x03")
	x.Wait("cancelled by")
	x.Type("\x1b")
	x.Wait("Chats ─")
	x.Type("f")
	x.Wait("long-2", "forked the conversation here")
	x.Type("\x1b")
	x.Wait("└ long-2")
	x.Type("xy")
	x.WaitGone("└ long-2")
}

func TestConsoleComposerKeepsAPasteWholeAndAllowsNothingByASlip(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	h := team.Alice
	scriptedProfile(h, "")
	h.Run("daemon", "restart")
	h.Run("chat", "new", "fix", "--profile", "script")
	x := h.Terminal(100, 12, "chat", "attach", "fix")
	x.Wait("Prompt ")
	x.Type("\x1b[200~" + strings.Repeat("x\r", 10_000) + "\x1b[201~")
	x.Wait("holds 10000 lines, so that was not pasted")
	x.Type("\x1b[200~" + strings.Repeat("x", 128<<10+1) + "\x1b[201~")
	x.Wait("128 KiB, so that was not pasted")
	x.Type("\x1b[200~say all:\r\tmake\x1b[201~\r")
	x.Wait("│   make")
	if got := h.Run("chat", "transcript", "fix", "--json"); !strings.Contains(got, `"say all:\n\tmake"`) {
		t.Errorf("the agent was sent %s", got)
	}
	h.Run("chat", "prompt", "fix", "ask true"+strings.Repeat("\ntrue", 20)+"\nrm -rf /")
	x.Wait("there is more")
	x.Type("1")
	x.Wait("it did not fit")
	x.Type("1")
	x.Wait("Always allow?")
}
