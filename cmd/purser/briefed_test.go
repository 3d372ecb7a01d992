package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

const scoutsBrief = "state/agents/scout/AGENTS.md"

func newScout(h *fleettest.Home, flags ...string) proto.Agent {
	h.WriteFile("repo/AGENTS.md", "the user's own")
	return fleettest.JSON[proto.Agent](h, append([]string{"agent", "new", "scout", "--reference", "repo"}, flags...)...)
}

func TestAnAgentIsBriefedOnceAndBackfilled(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Fails(2, "--reference", "agent", "new", "scout")
	h.Fails(3, "not a folder", "agent", "new", "scout", "--reference", "nowhere")
	h.Fails(2, "dot", "agent", "new", "..", "--reference", ".")
	scout := newScout(h)
	h.Fails(1, "already an agent", "agent", "new", "scout", "--reference", "repo")
	whole := h.ReadFile(scoutsBrief)
	for _, fact := range []string{"You are scout", filepath.Join(h.Dir, "repo"), "purser exec", "purser notify", scout.Dir + "/agent.pid", scout.Dir + "/panes.tsv", scout.Socket} {
		if !strings.Contains(whole, fact) || fact == "" {
			t.Errorf("the brief lacks %q", fact)
		}
	}
	if got := h.ReadFile("state/agents/scout/CLAUDE.md"); got != "@AGENTS.md\n" || h.Run("agent", "brief", "scout") != strings.TrimSpace(whole) {
		t.Errorf("CLAUDE.md is %q", got)
	}

	const own = "\ufeff# Mine now\r\n<!--  Purser:Identity -->\r\n<!-- purser:purser -->\r\n<!-- purser:credential -->\r\nno line end"
	h.WriteFile(scoutsBrief, own)
	h.Run("agent", "start", "scout", "--", "true")
	h.Run("daemon", "restart")
	if said := h.Run("agent", "brief", "backfill", "--dry-run"); !strings.Contains(said, "would append attention, records") || h.ReadFile(scoutsBrief) != own {
		t.Errorf("a dry run said %s, and the brief is %q", said, h.ReadFile(scoutsBrief))
	}
	h.Run("agent", "brief", "backfill", "scout")
	filled := h.ReadFile(scoutsBrief)
	if !strings.HasPrefix(filled, own+"\r\n\r\n<!-- purser:attention -->\r\n") || strings.Count(filled, "<!--") != 5 || strings.Count(filled, "\n") != strings.Count(filled, "\r\n") {
		t.Errorf("backfilled, it is %q", filled)
	}
	if said := h.Run("agent", "brief", "backfill"); !strings.Contains(said, "has every section") || h.ReadFile(scoutsBrief) != filled {
		t.Errorf("a second run said %s", said)
	}

	if os.Remove(filepath.Join(h.Dir, scoutsBrief)) != nil || os.Symlink(filepath.Join(h.Dir, "repo/AGENTS.md"), filepath.Join(h.Dir, scoutsBrief)) != nil {
		t.Fatal("the link was not made")
	}
	entries, _ := os.ReadDir(filepath.Join(h.Dir, "repo"))
	if r := h.Try("agent", "brief", "backfill"); r.Code != 1 || h.ReadFile("repo/AGENTS.md") != "the user's own" || len(entries) != 1 {
		t.Errorf("through a link: %+v, and the reference has %v", r, entries)
	}

	if err := os.RemoveAll(scout.Dir); err != nil {
		t.Fatal(err)
	}
	h.Fails(3, "is not made again", "agent", "start", "scout", "--", "true")
	h.Fails(3, "is not made again", "agent", "start", "scout", "--chat", "--", "true")
	h.Fails(3, "does not exist", "respawn", "scout")
	h.Try("agent", "brief", "backfill")
	h.Run("daemon", "restart")
	if _, err := os.Stat(scout.Dir); err == nil {
		t.Error("its directory is back")
	}
	h.Run("agent", "rm", "scout")
	h.Fails(3, "no agent", "agent", "start", "scout", "--", "true")
}

func TestAnAgentThatIsNotFinishedCannotStart(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Status()
	blocker := h.WriteFile("state/agents", "a file, where the directories go")
	h.Fails(1, "is not finished", "agent", "new", "scout", "--reference", ".")
	h.Fails(5, "no brief yet", "agent", "start", "scout", "--", "true")
	record := fleettest.JSON[[]proto.Agent](h, "agent", "ls")[0] // which came first
	if _, err := os.Stat(record.Socket); err == nil {
		t.Error("its credential came before its directory")
	}
	os.Remove(blocker)
	h.WriteFile("state/"+record.ID+".sock/in-the-way", "")
	if scout := newScout(h); scout.ID != record.ID || scout.Socket != "" || !strings.Contains(h.ReadFile(scoutsBrief), "Minting your credential failed") {
		t.Errorf("it is %+v, with the brief\n%s", scout, h.ReadFile(scoutsBrief))
	}
	h.Run("agent", "start", "scout", "--", "purser", "ls")
	if code := h.WaitExit("scout"); code != 6 {
		t.Errorf("without a credential, ls exits %d: %s", code, h.Run("screen", "scout"))
	}
	os.RemoveAll(h.State.Path(record.ID + ".sock"))
	h.Run("agent", "start", "scout", "--", "purser", "ls")
	if code := h.WaitExit("scout"); code != 0 {
		t.Errorf("with one, ls exits %d: %s", code, h.Run("screen", "scout"))
	}
}

func TestAnAgentsCredentialReachesOnlyItsOwnPanes(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	h := team.Alice
	h.Shell("private", "echo a secret; exec cat")
	h.Run("exec", "--", "true") // the owner's work pane is free, and not the agent's to take
	scout := newScout(h)
	home := h.Run("agent", "start", "scout", "--", "sh", "-c", `purser new job -- sh -c 'purser screen private; exec cat' && purser notify 'which one?' && exec cat`)
	h.Fails(5, "running already", "agent", "start", "scout", "--", "true")
	pid := h.WaitPane(home, "calling", func(p proto.Pane) bool { return p.Message == "which one?" }).PID
	h.WaitScreen("job", `no pane "private"`) // what it starts has its credential too
	h.Run("daemon", "restart")

	as := h.With(proto.EnvSocket + "=" + scout.Socket)
	as.Run("send", "job", "typed", "--enter")
	if out := as.Run("exec", "--", "echo $PURSER_SOCKET"); out != scout.Socket {
		t.Errorf("its work pane has the socket %q", out)
	}
	made := fleettest.JSON[[]proto.Pane](as, "ls")
	if len(made) != 2 || made[0].Name != "job" || made[1].Name != "work-2" || strings.Contains(as.Run("events")+as.Try("grep", "secret").Stdout, "private ") {
		t.Errorf("it lists %+v", made)
	}
	fleettest.Until(t, "its records", func() (bool, any) {
		records := h.ReadFile("state/agents/scout/agent.pid") + h.ReadFile("state/agents/scout/panes.tsv")
		return records == fmt.Sprintf("%d\n%s\tjob\t%d\n%s\twork-2\t%d\n", pid, made[0].ID, made[0].PID, made[1].ID, made[1].PID), records
	})
	for _, command := range []string{"screen private", "send private x", "close private", "send scout x"} {
		as.Fails(3, "only the panes that it made", strings.Fields(command)...)
	}
	for _, command := range []string{"chat ls", "agent rm scout", "daemon stop", "ls --machine beta", "members", "share job --to bob", "invite eve", "files cat /etc/hostname", "leave"} {
		as.Fails(4, "an agent's credential", strings.Fields(command)...)
	}
	if log := h.Run("audit", "--who", "agent:scout"); !strings.Contains(log, "launch") || !strings.Contains(log, "refuse") || !strings.Contains(log, "agent:scout") {
		t.Errorf("the audit log has\n%s", log)
	}

	following := fleettest.Background(t, as.Command("read", "job", "--follow"))
	following.Line()
	h.Run("agent", "rm", "scout")
	as.Fails(6, "does not answer", "ls")
	if _, err := os.Stat(scout.Dir); err == nil || fleettest.Alive(pid) || following.Wait().Code != 4 {
		t.Error("its directory, its process or its stream is still there")
	}
	if got := h.With(proto.EnvSocket+"="+newScout(h).Socket).Run("ls", "--json"); got != "[]" {
		t.Errorf("a new agent of the same name sees %s", got)
	}
}

func TestAnAgentInAChatAndGuidanceByFlag(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	scriptedProfile(h, `guidance = "Be brief."
env = { HINT = "{guidance}" }
[profiles.claude]
pane_command = ["sh", "-c", "printf '%s\n' \"$@\" >flags", "sh"]
command = `+fmt.Sprintf("[%q, %q, %q, %q]", scriptedAgent(h)[0], scriptedAgent(h)[1], "--state", filepath.Join(h.Dir, "agent")))
	scout := newScout(h, "--profile", "script")
	h.Run("agent", "start", "scout", "--chat")
	if got := h.Run("chat", "prompt", "scout", `run echo "$PWD $PURSER_SOCKET $HINT"; purser notify 'look here'`, "--wait"); !strings.HasPrefix(got, scout.Dir+" "+scout.Socket) ||
		!strings.Contains(got, "You are scout") || !strings.HasSuffix(got, "Be brief.") {
		t.Errorf("it has %s", got)
	}
	waitChat(t, h, "scout", "calling", func(c proto.Chat) bool {
		return c.State == proto.NeedsYou && c.Message == "look here" && c.Agent == "scout"
	})
	h.Run("chat", "close", "scout")

	h.Run("agent", "start", "scout", "--profile", "claude")
	if h.WaitExit("scout"); !strings.HasPrefix(h.ReadFile("state/agents/scout/flags"), "--append-system-prompt\nYou are scout") {
		t.Errorf("its flags are %q", h.ReadFile("state/agents/scout/flags"))
	}
	wantAnswer(t, h, h.Run("chat", "new", "--profile", "claude", "--cwd", "repo"), "bare words", "You said: bare words")
	entries, _ := os.ReadDir(filepath.Join(h.Dir, "repo"))
	if !strings.Contains(h.ReadFile("agent/heard"), `"systemPrompt":{"append":"You are running in a Purser chat`) || len(entries) != 1 {
		t.Errorf("the repository has %v, and the agent heard\n%s", entries, h.ReadFile("agent/heard"))
	}
}

func TestAProfilesBriefIsCopiedAtEachStart(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	scriptedProfile(h, "")
	wantAnswer(t, h, h.Run("chat", "new", "--profile", "script"), "run pwd", h.Dir) // it has none, which is normal
	source, copied := h.WriteFile("state/profiles/script.md", "first"), h.State.Path("profiles/script/AGENTS.md")
	h.Run("chat", "new", "fix", "--profile", "script")
	wantAnswer(t, h, "fix", "run cat AGENTS.md CLAUDE.md", "first@AGENTS.md")
	before, _ := os.Stat(copied)
	h.Run("chat", "restart", "fix")
	if after, _ := os.Stat(copied); !os.SameFile(before, after) || !before.ModTime().Equal(after.ModTime()) {
		t.Error("the same brief was written again")
	}
	h.WriteFile("state/profiles/script.md", "second")
	h.Run("chat", "new", "elsewhere", "--profile", "script", "--cwd", filepath.Dir(h.WriteFile("repo/x", "")))
	wantAnswer(t, h, "elsewhere", "run ls", "x")
	if after, _ := os.Stat(copied); os.SameFile(before, after) || h.ReadFile("state/profiles/script/AGENTS.md") != "second" {
		t.Error("another brief was not copied, or was written in place")
	}
	if slices.ContainsFunc([]error{os.Remove(source), os.Mkdir(source, 0o700)}, func(err error) bool { return err != nil }) {
		t.Fatal("the brief was not spoilt")
	}
	h.Run("chat", "restart", "fix")
	wantAnswer(t, h, "fix", "run cat AGENTS.md", "second")
	waitTranscript(t, h, "fix", "brief could not be copied", "is not a file")
}
