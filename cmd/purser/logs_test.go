package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

type foundLine struct {
	Machine, Pane, Name string
	Closed              bool
	proto.Found
}

// ran makes a pane whose script has ended, and returns its id.
func ran(h *fleettest.Home, name, script string, flags ...string) string {
	id := h.Shell(name, script, flags...)
	h.WaitExit(id)
	return id
}

func wantGrep(t *testing.T, h *fleettest.Home, want string, args ...string) {
	t.Helper()
	code := 0
	if want == "" {
		code = 1
	}
	if got := h.Try(append([]string{"grep", "--bare"}, args...)...); got.Stdout != want || got.Code != code {
		t.Errorf("grep %q: %+v; want %q", args, got, want)
	}
}

func TestGrepReadsThroughColoursInRunningAndClosedPanes(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		began, machine := time.Now().Truncate(time.Millisecond), "--machine="+strings.TrimSuffix(r.Prefix, "/")
		old := ran(r.Host, "build", `printf 'one\n\033[31mERR\033[1mOR\033[m: disk a.b\nthree\nERROR 10%%\r\033[Kdone\n\377\000\n'`)
		r.Host.Run("close", "build")
		r.Host.Shell("build", `printf 'an error in a line that is far wider than its pane\n'; exec cat`, "--size", "20x5")
		r.Host.Shell("quiet", "echo error; exec cat", "--no-log")
		r.Host.WaitScreen("build", "pane")
		r.Host.Run("daemon", "restart")
		fleettest.Until(t, "the machine", func() (bool, any) { got := r.Viewer.Try("ls", machine); return got.Code == 0, got })

		all := fleettest.JSON[[]foundLine](r.Viewer, "grep", "-i", "error", machine)
		if len(all) != 2 || all[0].Pane != old || !all[0].Closed || all[0].Line != "ERROR: disk a.b" || all[0].Offset != 5 || all[0].Time.Before(began) ||
			all[0].Spans[0] != [2]int{0, 5} || all[1].Closed || all[1].Name != "build" || all[1].Time.After(time.Now()) {
			t.Fatalf("%+v", all)
		}
		got := r.Viewer.Try("grep", "ERROR", "--fleet")
		if !strings.HasSuffix(got.Stdout, "/build (closed) "+all[0].Time.Local().Format(time.DateTime)+": ERROR: disk a.b\n") || !strings.Contains(got.Stderr, "not logged, so not searched") {
			t.Errorf("%+v", got)
		}
		wantGrep(t, r.Viewer, "one\nERROR: disk a.b\nthree\n--\nan error in a line that is far wider than its pane\n", "-C1", `disk|far wider than`, r.Prefix+"build")
		wantGrep(t, r.Viewer, "", "-F", "d.sk", r.Prefix+old)
		wantGrep(t, r.Viewer, "", "10%", machine)
		wantGrep(t, r.Viewer, "three\n", "three", r.Prefix+old, all[0].Machine+"/"+old)
		wantGrep(t, r.Viewer, "\ufffd\n", "--last", "1", "^", r.Prefix+old)
		wantGrep(t, r.Viewer, "one\n", "-m1", "--since", "1h", ".", r.Prefix+old)
		wantGrep(t, r.Viewer, "", "--since", "1ms", ".", r.Prefix+old)
		r.Viewer.Fails(2, "missing closing )", "grep", "a(", machine)
		r.Viewer.Fails(2, "missing closing )", "grep", "a(", "--fleet")
		r.Viewer.Fails(5, "4096", "grep", strings.Repeat("a", 5000), machine)
		r.Viewer.Fails(3, "build", "grep", "a", r.Prefix+"biuld")
		if text := r.Viewer.Run("read", r.Prefix+old); !strings.HasPrefix(text, "one\nERROR: disk a.b\nthree\ndone") {
			t.Errorf("the closed pane reads %q", text)
		}
		r.Viewer.Fails(3, "", "send", r.Prefix+old, "x")
	})
}

func TestGrepFindsACommandThatItsShellWrapped(t *testing.T) {
	eachShell(t, func(t *testing.T, h *fleettest.Home, shell string) {
		h.Run("wait", shell, "--until", "idle")
		person, line := h.Terminal(40, 20, "attach", shell), "true "+strings.Repeat("abcdefghi-", 9)+"end"
		for i := range line { // key by key, so that the editor crosses the margin by itself
			person.Type(line[i : i+1])
			person.WaitFor("the key", func(screen string) bool {
				return strings.Contains(strings.ReplaceAll(screen, "\n", ""), strings.TrimSpace(line[:i+1]))
			})
		}
		person.Type("\r")
		fleettest.Until(t, "the command", func() (bool, any) { return len(commands(h, shell)) == 1, nil })
		if all := fleettest.JSON[[]foundLine](h, "grep", "abcdefghi"); len(all) != 1 || !strings.HasSuffix(strings.TrimSpace(all[0].Line), line) {
			t.Errorf("%+v", all)
		}
	})
}

func TestClosedPanesAreKeptWithinLimitsUntilForgotten(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	closed := func() (names string) {
		for _, p := range fleettest.JSON[[]proto.Pane](h, "ls", "--closed") {
			names += p.Name
		}
		return names
	}
	ids := map[string]string{}
	for _, name := range []string{"a", "b", "c"} {
		ids[name] = ran(h, name, "echo $KEY | cut -c1-3; exit 3", "--env", "KEY=topsecret")
	}
	ran(h, "silent", "true")
	h.Run("close", "--exited")
	h.Kill(h.Status().PID)
	if first := fleettest.JSON[[]proto.Pane](h, "ls", "--closed")[0]; closed() != "abc" || *first.ExitCode != 3 || first.Closed == nil || h.Run("ls", "--json") != "[]" {
		t.Fatalf("%s, %+v", closed(), first)
	}
	files, _ := filepath.Glob(h.State.Path("panes") + "/*/*")
	for _, file := range files {
		if data, _ := os.ReadFile(file); strings.Contains(string(data), "topsecret") {
			t.Errorf("%s keeps a closed pane's environment", file)
		}
	}
	h.Run("close", "b", "--forget")
	if _, err := os.Stat(filepath.Join(h.State.Path("panes"), ids["b"])); err == nil || closed() != "ac" || !strings.Contains(h.Run("audit"), "forget") {
		t.Errorf("after forgetting b: %s, %v", closed(), err)
	}
	h.Fails(3, "no pane", "read", "b")

	h.WriteFile("state/config.toml", "[log]\nmax_size = \"1MiB\"\n")
	for i := range 9 {
		h.Run("close", ran(h, fmt.Sprint("n", i), "head -c 700000 /dev/urandom | base64 -w 200"))
	}
	fleettest.Until(t, "the oldest to go", func() (bool, any) {
		return !strings.Contains(closed(), "n1") && strings.HasSuffix(closed(), "n6n7n8"), closed()
	})
	h.WriteFile("state/config.toml", "[log]\nmax_age = \"1s\"\n")
	fleettest.Until(t, "all to go", func() (bool, any) {
		left, _ := os.ReadDir(h.State.Path("panes"))
		return closed() == "" && len(left) == 0, left
	})
}

func TestGrepAndReplayShowAGuestOnlyWhatTheirGrantDoes(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	alice.Run("close", ran(alice, "gone", "echo mark gone"))
	for _, name := range []string{"shared", "listed"} {
		alice.Shell(name, "stty -echo; echo mark early; exec cat")
		alice.WaitScreen(name, "early")
	}
	wantGrep(t, bob, "", "mark", "--fleet")
	alice.Run("share", "shared", "--to", "bob")
	bob.Fails(3, "no pane", "grep", "mark", "alpha/listed")
	bob.Fails(1, "no output", "replay", "alpha/shared", "--cast", "-")
	alice.Run("grant", "alpha", "--to", "bob", "--caps", "view", "--on", "pane:*")
	bob.Run("ls", "--machine", "alpha")
	for _, name := range []string{"shared", "listed"} {
		alice.Run("send", name, "mark late "+name, "--enter")
		alice.WaitScreen(name, "late")
	}
	wantGrep(t, bob, "mark late shared\n", "-B5", "mark", "--fleet")
	bob.Fails(4, "observe", "grep", "mark", "alpha/listed")
	bob.Fails(4, "observe", "replay", "alpha/listed", "--cast", "-")
	if cast := bob.Run("replay", "alpha/shared", "--cast", "-", "--since", "1h"); strings.Contains(cast, "early") || !strings.Contains(cast, "late shared") {
		t.Errorf("the guest's replay: %s", cast)
	}
	if log := alice.Run("audit", "--who", "bob", "--pane", "shared"); !strings.Contains(log, proto.OpSearch) {
		t.Errorf("the search of the pane is not in the audit log:\n%s", log)
	}

	alice.Run("grant", "alpha", "--to", "bob", "--caps", "observe", "--on", "pane:*")
	bob.Fails(3, "no pane", "read", "alpha/gone")
	alice.Run("close", "listed")
	wantGrep(t, bob, "mark late shared\n", "mark", "--fleet")
	if got := fleettest.JSON[[]proto.Pane](bob, "ls", "--closed", "--machine", "alpha"); len(got) != 1 || got[0].Name != "listed" || got[0].Dir != "" {
		t.Errorf("the closed panes: %+v", got)
	}
	alice.Run("grant", "alpha", "--to", "bob", "--caps", "observe", "--on", "pane:*", "--history")
	wantGrep(t, bob, "mark gone\n", "mark", "alpha/gone")
	bob.Fails(4, "operate", "close", "alpha/gone", "--forget")

	alice.Run("send", "shared", "--key", "C-d")
	alice.WaitExit("shared")
	alice.Run("grant", "alpha", "--to", "bob", "--caps", "control", "--on", "pane:*")
	bob.Fails(1, "`purser respawn alpha/shared`", "send", "alpha/shared", "x")

	alice.Run("daemon", "stop")
	fleettest.Until(t, "an offline machine to be named", func() (bool, any) {
		got := bob.Try("grep", "mark", "--fleet")
		return got.Code == 6 && strings.Contains(got.Stderr, "alpha was not searched"), got
	})
	team.Server.Kill()
	if got := alice.Try("grep", "mark gone", "--fleet"); got.Code != 0 || !strings.Contains(got.Stderr, "the rest of the fleet was not searched") {
		t.Errorf("with the server down: %+v", got)
	}
}

// story makes a closed pane that showed "scene 1", "scene 2" and "scene 3", each in place of the last.
func story(h *fleettest.Home) {
	h.Shell("story", `stty -echo; for n in 1 2 3; do printf '\033[H\033[2J\033]52;c;aGk=\007\033[32mscene %s\033[m\n' $n; read x; sleep 0.1; done`, "--size", "40x10")
	for n := range 3 {
		h.WaitScreen("story", fmt.Sprint("scene ", n+1))
		h.Run("send", "story", "--enter")
	}
	h.Run("close", "story")
}

func TestAReplayPausesStepsAndSeeks(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		story(r.Host)
		x := r.Viewer.Terminal(80, 12, "replay", r.Prefix+"story", "--paused")
		x.Wait("scene 1", "PAUSED", "story")
		for _, step := range [][]string{
			{".", "scene 2"}, {",", "scene 1"}, {"G", "scene 3", "THE END"}, {"\x1b[D", "scene 1"}, {"+ ", "scene 3", "2x", "THE END"},
			{",,.", "scene 2", "PAUSED"}, {"l", "scene 3"}, {"?", "5 seconds back"}, {"qg", "scene 1"},
		} {
			x.Type(step[0])
			x.Wait(step[1:]...)
		}
		x.Resize(30, 5)
		x.Wait("scene 1", "PAUSED")
		if x.Type("q"); x.Exit() != 0 || strings.Contains(x.Raw(), "]52;") {
			t.Errorf("%q", x.Raw())
		}
		x.CheckRestored()
		at := fleettest.JSON[[]foundLine](r.Viewer, "grep", "scene 2", r.Prefix+"story")[0].Offset
		r.Viewer.Terminal(80, 12, "replay", r.Prefix+"story", "--paused", "--from", fmt.Sprint(at)).Wait("scene 2")
		r.Viewer.Fails(2, "--cast", "replay", r.Prefix+"story")
		r.Viewer.Fails(2, "runs from 0", "replay", r.Prefix+"story", "--cast", "-", "--from", "99999")
	})
}

func TestACastHasEveryLineItsTimeAndItsSize(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Shell("job", `stty -echo; printf '\033]52;c;aGk=\007\033[6n'; seq -f 'line-%g.' 300; read x; sleep 0.2; printf '\033[31m漢 the end'`, "--size", "40x10")
	h.WaitScreen("job", "line-300")
	x := h.Terminal(50, 12, "attach", "job")
	h.WaitPane("job", "resized", func(p proto.Pane) bool { return p.Cols == 50 })
	x.Type("\r")
	h.WaitExit("job")
	file := filepath.Join(h.Dir, "job.cast")
	h.Run("replay", "job", "--cast", file)
	h.Fails(1, "cannot write", "replay", "job", "--cast", filepath.Join(file, "below"))

	first, events, _ := strings.Cut(h.ReadFile("job.cast"), "\n")
	var header struct{ Version, Width, Height, Timestamp int64 }
	if err := json.Unmarshal([]byte(first), &header); err != nil || header.Version != 2 || header.Width != 40 || header.Height != 10 || time.Since(time.Unix(header.Timestamp, 0)) > time.Hour {
		t.Fatalf("%s: %v", first, err)
	}
	data, last := map[any]string{}, 0.0
	for line := range strings.Lines(events) {
		var event [3]any
		if err := json.Unmarshal([]byte(line), &event); err != nil || event[0].(float64) < last {
			t.Fatalf("%s: %v", line, err)
		}
		data[event[1]], last = data[event[1]]+event[2].(string), event[0].(float64)
	}
	for n := range 300 {
		if !strings.Contains(data["o"], fmt.Sprint("line-", n+1, ".")) {
			t.Fatalf("line %d is not in the cast", n+1)
		}
	}
	if data["r"] != "50x12" || last < 0.2 || strings.Contains(data["o"], "]52;") || strings.Contains(data["o"], "[6n") {
		t.Errorf("the sizes are %q, it lasts %v s, and its output is %.200q", data["r"], last, data["o"])
	}
	h.WriteFile("played", data["o"])
	ran(h, "player", "cat "+filepath.Join(h.Dir, "played"), "--size", "50x12")
	if got, want := h.Run("screen", "player", "--ansi"), h.Run("screen", "job", "--ansi"); got != want {
		t.Errorf("played, it ends as\n%s\nand not\n%s", got, want)
	}
}

func TestTheConsoleSearchesOutputAndReplaysAHit(t *testing.T) {
	fleettest.EachRoute(t, func(_ *testing.T, r fleettest.Route) {
		story(r.Host)
		r.Host.Shell("live", "printf 'just before\\nScene 2 again\\njust after\\n'; exec cat")
		r.Host.WaitScreen("live", "after")
		x := r.Viewer.Terminal(100, 30)
		x.Wait("live")
		x.Type("Sscene (\r")
		x.Wait("missing closing )")
		x.Type("\x7f2\r")
		x.Wait("Output with scene 2", "story (closed)", "just before", "just after", "searched 2 panes")
		x.Type("j\r")
		x.Wait("scene 2", "PAUSED")
		x.Type("q")
		x.Wait("Output with")
		x.Type("p")
		x.Wait("is closed")
		x.Type("SScene\r")
		x.WaitGone("story")
		x.Type("p")
		x.WaitGone("Output with")
		x.Type("P")
		x.Wait("Scene 2 again", "THE END")
	})
}

func TestAReadFromAnyOffsetIsCleanAndPagesAddUp(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	const whole = "red 👨\u200d👩 é\n"
	ran(h, "p", "printf '\\033]0;title\\007\\033[31;1mred\\033[0m 👨\u200d👩 é\\n'")
	read := func(args proto.ReadArgs) (out proto.Output) {
		if err := h.Client().Read(t.Context(), "p", args, func(o proto.Output) error { out = o; return nil }); err != nil {
			t.Fatal(err)
		}
		return out
	}
	total, joined := read(proto.ReadArgs{}).Total, ""
	for from := range total {
		if got := read(proto.ReadArgs{From: from}).Text; !strings.HasSuffix(whole, got) {
			t.Errorf("from %d: %q", from, got)
		}
	}
	for out := (proto.Output{}); out.NextOffset < total; joined += out.Text {
		out = read(proto.ReadArgs{From: out.NextOffset, Limit: 4})
	}
	if joined != whole {
		t.Errorf("in pages: %q", joined)
	}
}
