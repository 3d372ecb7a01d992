package main

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/cmd/internal/service"
	"github.com/purserhq/purser/cmd/internal/uninstall"
	"github.com/purserhq/purser/proto"
)

// treeOf returns what is under a folder: each file's text, each link's target, and for all else its type.
func treeOf(t *testing.T, dir string) map[string]string {
	t.Helper()
	tree := map[string]string{}
	orFatal(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, dir)
		if err != nil {
			return err
		} else if tree[name] = entry.Type().String(); entry.Type().IsRegular() {
			text, _ := os.ReadFile(path)
			tree[name] = string(text)
		} else if target, err := os.Readlink(path); err == nil {
			tree[name] = "-> " + target
		}
		return nil
	}))
	return tree
}

func wantTree(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got := treeOf(t, dir)
	for _, name := range slices.Sorted(maps.Keys(got)) {
		if text, wanted := want[name]; !wanted {
			t.Errorf("%s was left behind", name)
		} else if text != got[name] {
			t.Errorf("%s is now %q, and was %q", name, got[name], text)
		}
	}
	for name := range want {
		if _, there := got[name]; !there {
			t.Errorf("%s was removed", name)
		}
	}
}

func itemsOf(plan uninstall.Plan, kind uninstall.Kind) []uninstall.Item {
	return slices.DeleteFunc(slices.Clone(plan.Items), func(item uninstall.Item) bool { return item.Kind != kind })
}

// useMuch leaves most kinds of state in a home, and returns the processes that are running.
func useMuch(h *fleettest.Home) (pids []int) {
	h = h.With("SSH_AUTH_SOCK=" + filepath.Join(h.Dir, "no-agent"))
	h.Run("host", "--listen", "127.0.0.1:0", "--as", "alice", "--machine", "alpha")
	h.Run("new", "work")
	h.Run("exec", "work", "--", "true")
	h.Run("close", h.Shell("brief", "sleep 1000"))
	h.Run("notify", "--pane", "work", "look")
	h.Run("agent", "new", "scout", "--reference", os.TempDir())
	h.Run("describe")
	h.Run("invite", "bob")
	status := h.Status()
	return []int{status.PID, status.KeeperPID, fleettest.JSON[[]proto.Pane](h, "ls")[0].PID}
}

func wantEnded(t *testing.T, pids []int) {
	t.Helper()
	fleettest.Until(t, "every process to end", func() (bool, any) { return !slices.ContainsFunc(pids, fleettest.Alive), pids })
}

func TestUninstallLeavesTheMachineAsItWas(t *testing.T) {
	t.Parallel()
	h := managedHome(t, ".local/state/purser")
	h.WriteFile(".claude/settings.json", "{\r\n\t\"model\": \"x\",\r\n\t\"hooks\": {\"Stop\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"say purser\"}]}], \"PreCompact\": []}\r\n}")
	h.WriteFile(".claude.json", `{"mcpServers": {"other": {"command": "/bin/other"}}}`)
	h.WriteFile("dotfiles/gemini.json", "\ufeff{\n  // mine\n  \"theme\": \"dark\"\n}\n")
	h.WriteFile(".gemini/other", "")
	orFatal(t, os.Symlink("../dotfiles/gemini.json", filepath.Join(h.Dir, ".gemini/settings.json")))
	h.WriteFile(".config/purser/config.toml", "# mine\n")
	h.WriteFile(".config/systemd/user/default.target.wants/other.service", "[Service]\n")
	h.WriteFile(".local/state/other", "")
	before := treeOf(t, h.Dir)

	h.Run("service", "install")
	h.Run("setup", "claude")
	h.Run("setup", "gemini")
	h.Run("setup", "codex")
	h.With("CODEX_HOME="+filepath.Join(h.Dir, "second-codex")).Run("setup", "codex") // which only the receipts tell of
	pids := useMuch(h)

	plan := fleettest.JSON[uninstall.Plan](h, "uninstall", "--dry-run")
	for kind, count := range map[uninstall.Kind]int{uninstall.Unit: 3, uninstall.Team: 0, uninstall.Daemon: 1, uninstall.Agent: 7, uninstall.State: 1} {
		if got := itemsOf(plan, kind); len(got) != count {
			t.Errorf("the plan has these of kind %s, and not %d: %+v", kind, count, got)
		}
	}
	if r := h.Try("uninstall"); r.Code != 2 || !strings.Contains(r.Stderr, "give --yes") {
		t.Errorf("with no terminal: %+v", r)
	}
	if r := h.Try("exec", "work", "--", h.Binary, "uninstall", "--yes"); r.Code != 5 || !strings.Contains(r.Stdout, "outside Purser") {
		t.Errorf("in a pane: %+v", r)
	}
	asked := h.Terminal(200, 60, "uninstall")
	asked.Wait("every pane and chat ends (panes: 1)", "THE TEAM HOSTED HERE", "your own settings", "[y/N]")
	if asked.Type("\r"); asked.Exit() != 1 {
		t.Errorf("a bare Enter was taken for yes:\n%s", asked.Screen())
	}
	if again := fleettest.JSON[uninstall.Plan](h, "uninstall", "--dry-run"); len(again.Items) != len(plan.Items) || h.Status().PID != pids[0] {
		t.Fatalf("something was removed without a yes: %+v", again)
	}

	asked = h.Terminal(200, 60, "uninstall")
	asked.Wait("[y/N]")
	// Claude Code rewrites this file all the time.
	h.WriteFile(".claude.json", strings.Replace(h.ReadFile(".claude.json"), "other", "renamed", 1))
	before["/.claude.json"] = strings.Replace(before["/.claude.json"], "other", "renamed", 1)
	asked.Type("y\r")
	if asked.Wait("To remove the program itself: rm " + h.Binary); asked.Exit() != 0 {
		t.Fatal(asked.Screen())
	}
	wantEnded(t, pids)
	if r := h.Try("uninstall"); r.Code != 0 || !strings.Contains(r.Stderr, "nothing of Purser's") {
		t.Errorf("a second time: %+v", r)
	}
	for name, text := range treeOf(t, filepath.Join(h.Dir, "manager")) { // the stand-in for systemd keeps notes
		before["/manager"+name] = text
	}
	wantTree(t, h.Dir, before)
}

func TestUninstallSparesWhatIsNotPursers(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHomeAt(t, ".")
	for _, name := range []string{
		"notes.txt", "config.toml", "pins.json.bak", "tmux.json", "server/main.go", "agents/mine/AGENTS.md", "profiles/me/AGENTS.md", "audit/2025.pdf",
		"browser/src/main.c", "sessions/monday", "shell/aliases", "exec/run", "panes/window/glass", "products/chair.json", "elsewhere/p_aaaaaaaaaaaa/x",
	} {
		h.WriteFile(name, "# mine\n")
	}
	orFatal(t, os.Mkdir(filepath.Join(h.Dir, "agents/empty"), 0o700))
	orFatal(t, os.Symlink("elsewhere", filepath.Join(h.Dir, "setup")))
	orFatal(t, os.Symlink("../elsewhere", filepath.Join(h.Dir, "panes/p_bbbbbbbbbbbb")))
	before := treeOf(t, h.Dir)
	if plan := fleettest.JSON[uninstall.Plan](h, "uninstall", "--yes"); len(plan.Items) > 0 {
		t.Errorf("before any use: %+v", plan.Items)
	}
	wantTree(t, h.Dir, before)

	for _, name := range []string{"/tmux.json", "/panes/p_bbbbbbbbbbbb"} { // the daemon would take these for its own
		orFatal(t, os.Remove(h.Dir+name))
		delete(before, name)
	}
	pids := useMuch(h)
	h.WriteFile("agents/scout/findings.md", "work")
	before["/agents/scout"], before["/agents/scout/findings.md"] = before["/agents"], "work"
	h.Run("uninstall", "--yes")
	wantEnded(t, pids)
	wantTree(t, h.Dir, before)
}

func TestUninstallBehindALinkAndALongPath(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHomeAt(t, strings.Repeat("long", 20))
	orFatal(t, os.Mkdir(filepath.Join(h.Dir, "disk"), 0o700))
	orFatal(t, os.Symlink("disk", string(h.State)))
	before := treeOf(t, h.Dir)
	pids := useMuch(h)
	h.Run("daemon", "stop") // only the keeper is left
	if plan := fleettest.JSON[uninstall.Plan](h, "uninstall", "--yes"); len(itemsOf(plan, uninstall.Sockets)) != 1 {
		t.Errorf("the sockets' folder is not in %+v", plan)
	}
	wantEnded(t, pids)
	if plan := fleettest.JSON[uninstall.Plan](h, "uninstall", "--yes"); len(plan.Items) > 0 {
		t.Errorf("a second time: %+v", plan.Items)
	}
	if _, err := os.Lstat(h.State.SocketDir()); err == nil {
		t.Errorf("%s is still there", h.State.SocketDir())
	}
	wantTree(t, h.Dir, before)
}

func TestUninstallCanKeepTheState(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Run("setup", "gemini")
	pids := useMuch(h)
	h.Run("uninstall", "--yes", "--keep-state")
	wantEnded(t, pids)
	if text := h.ReadFile(".gemini/settings.json"); text != "" {
		t.Errorf("the hooks are still there: %s", text)
	}
	if members := fleettest.JSON[[]proto.Member](h, "members"); len(members) != 1 || members[0].Name != "alice" {
		t.Errorf("the team has %+v", members)
	}
}

func TestUninstallGoesOnPastABrokenFile(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.WriteFile(".claude/settings.json", `{"hooks": { }}`)
	h.WriteFile(".gemini/settings.json", `{broken, and nothing of ours`)
	before := treeOf(t, h.Dir)
	h.Run("setup", "claude")
	h.Run("setup", "codex")
	whole := h.ReadFile(".claude/settings.json")
	h.WriteFile(".claude/settings.json", whole+"}")

	r := h.Try("uninstall", "--yes", "--json")
	var plan uninstall.Plan
	orFatal(t, json.Unmarshal([]byte(r.Stdout), &plan))
	left := slices.DeleteFunc(plan.Items, func(item uninstall.Item) bool { return item.Removed })
	if r.Code != 1 || len(left) != 1 || !strings.Contains(left[0].Problem, "line 1") || h.ReadFile(".claude/settings.json") != whole+"}" || h.ReadFile(".codex/hooks.json") != "" {
		t.Fatalf("%+v", r)
	}
	h.WriteFile(".claude/settings.json", whole)
	h.Run("uninstall", "--yes")
	wantTree(t, h.Dir, before)
}

func TestUninstallLeavesTheTeam(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	laptop, worker, stranded := fleettest.NewHome(t), fleettest.NewHome(t), fleettest.NewHome(t)
	laptop.Run("join", team.Bob.Run("invite", "--device"), "--no-machine")
	worker.Run("join", team.Bob.Run("invite", "--machine"), "--machine", "worker")
	stranded.Run("join", team.Alice.Run("invite", "carol"), "--no-machine")
	step := func(h *fleettest.Home, outcome, want string) {
		t.Helper()
		left := itemsOf(fleettest.JSON[uninstall.Plan](h, "uninstall", "--yes"), uninstall.Team)
		if _, err := os.Stat(string(h.State)); err == nil || len(left) != 1 || !strings.Contains(left[0].Detail+left[0].Problem, outcome) {
			t.Errorf("%+v, and the home: %v; want %q", left, err, outcome)
		}
		if want == "" {
			return
		}
		var names []string
		for _, m := range fleettest.JSON[[]proto.Member](team.Alice, "members") {
			names = append(names, m.Name)
		}
		for _, m := range fleettest.JSON[[]proto.Machine](team.Alice, "machines") {
			names = append(names, m.Name)
		}
		if slices.Sort(names); strings.Join(names, " ") != want {
			t.Errorf("after %q the team has %q, want %q", outcome, names, want)
		}
	}
	worker.Run("daemon", "stop")
	step(worker, "the machine worker was taken out", "alice alpha beta bob carol")
	step(team.Bob, "bob stays a member", "alice alpha bob carol")
	if devices := fleettest.JSON[[]proto.Device](laptop, "devices"); len(devices) != 1 {
		t.Errorf("bob has the devices %+v", devices)
	}
	step(laptop, "bob left the team", "alice alpha carol")
	step(team.Alice, "as its last owner", "")

	if r := team.Server.Host().Try("uninstall", "--yes"); r.Code != 5 || !strings.Contains(r.Stderr, "`purser serve` is using") {
		t.Errorf("beside a running server: %+v", r)
	}
	team.Server.Kill()
	step(stranded, "until an admin runs `purser devices revoke", "")
	team.Server.Host().Run("uninstall", "--yes")
	wantTree(t, team.Server.Host().Dir, map[string]string{"": fs.ModeDir.String()})
}

func TestUninstallDisablesThePackagesUnit(t *testing.T) {
	t.Parallel()
	h := managedHome(t, ".local/state/purser")
	units, err := service.Packaged(h.Binary)
	orFatal(t, err)
	packaged, link := h.WriteFile(units[0].Path, units[0].Text), filepath.Join(h.Dir, ".config/systemd/user/default.target.wants/purser.service")
	orFatal(t, os.MkdirAll(filepath.Dir(link), 0o700))
	orFatal(t, os.Symlink(packaged, link)) // as `systemctl --user enable purser` does
	h.WriteFile("manager/lingers", "")
	if status := fleettest.JSON[service.Status](h, "service"); !status.Installed || status.Units[0] != packaged || len(status.Problems) > 0 {
		t.Errorf("the service is %+v", status)
	}
	h.Run("uninstall", "--yes")
	if _, err := os.Lstat(link); err == nil || h.ReadFile(units[0].Path) != units[0].Text {
		t.Errorf("the link is still there, or the package's unit is not: %v", err)
	}
}

func TestUninstallWaitsForABrowserAndTakesItsProfile(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "chromium", "ps")
	h := fleettest.NewHome(t)
	browser := serveBrowser(t, h, "work")
	if r := h.Try("uninstall", "--yes"); r.Code != 5 || !strings.Contains(r.Stderr, "`purser browser serve` is using") {
		t.Errorf("beside a served browser: %+v", r)
	}
	browser.Signal(os.Interrupt)
	browser.waitGone(t)
	if listed := h.Run("uninstall", "--yes"); !strings.Contains(listed, "browser profiles") {
		t.Errorf("it listed:\n%s", listed)
	}
	if _, err := os.Stat(string(h.State)); err == nil {
		t.Errorf("the home still has %q", slices.Collect(maps.Keys(treeOf(t, string(h.State)))))
	}
}

// The fixtures have every stored format, so this fails when a new kind of file is one that uninstall does not know.
func TestUninstallKnowsEveryStoredFile(t *testing.T) {
	eachGeneration(t, func(t *testing.T, s *storedHomes) {
		s.start()
		for _, h := range []*fleettest.Home{s.bob, s.alice} {
			h.Run("uninstall", "--yes")
		}
		if _, err := os.Stat(string(s.bob.State)); err == nil {
			t.Errorf("bob's home still has %q", slices.Collect(maps.Keys(treeOf(t, string(s.bob.State)))))
		}
		for name := range treeOf(t, string(s.alice.State)) {
			if name != "" && name != "/config.toml" && !strings.HasPrefix(name, "/rules") {
				t.Errorf("%s was left behind", name)
			}
		}
		if left := s.alice.ReadFile(claudeSettings); left != ownSettings {
			t.Errorf("the agent's settings are %q", left)
		}
	})
}
