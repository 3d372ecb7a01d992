package main

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// TestScripts runs testdata/*.txtar, each in a home of its own, with two commands added:
//
//	exits CODE ARG...    runs purser, which must exit with CODE, and unless that is 0 say why in one line
//	await REGEXP ARG...  runs purser until what it prints matches
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			h := fleettest.NewHome(env.T().(testing.TB))
			env.Vars = append(env.Vars, h.Env...)
			env.Values[homeKey{}] = h
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				r := runIn(ts, args[1:])
				_, _ = fmt.Fprint(ts.Stdout(), r.Stdout)
				_, _ = fmt.Fprint(ts.Stderr(), r.Stderr)
				if fmt.Sprint(r.Code) != args[0] || r.Code != 0 && strings.Count(r.Stdout+r.Stderr, "\n") != 1 {
					ts.Fatalf("exit %d, printing %q and %q", r.Code, r.Stdout, r.Stderr)
				}
			},
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				var r fleettest.Result
				for deadline := time.Now().Add(fleettest.Patience); !regexp.MustCompile("(?m)" + args[0]).MatchString(r.Stdout); r = runIn(ts, args[1:]) {
					if time.Now().After(deadline) {
						ts.Fatalf("timed out; last saw %+v", r)
					}
				}
				_, _ = fmt.Fprint(ts.Stdout(), r.Stdout)
			},
		},
	})
}

type homeKey struct{}

func runIn(ts *testscript.TestScript, args []string) fleettest.Result {
	h := ts.Value(homeKey{}).(*fleettest.Home).With()
	h.Dir = ts.MkAbs(".")
	return h.Try(args...)
}

// rawRequest writes to the daemon's socket as any program could.
func rawRequest(t *testing.T, h *fleettest.Home, request string) (reply proto.Reply) {
	t.Helper()
	conn, err := net.Dial("unix", h.State.Socket())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err = conn.Write([]byte(request)); err == nil {
		err = json.NewDecoder(bufio.NewReader(conn)).Decode(&reply)
	}
	if err != nil {
		t.Fatalf("%.40q: %v", request, err)
	}
	return reply
}

func TestBadRequestsAreRefusedAndTheDaemonLives(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	probe, before := h.Probe("p", ""), h.Status()
	for request, code := range map[string]proto.Code{
		"hello":             proto.CodeInvalid,
		"":                  proto.CodeInvalid,
		"[1]":               proto.CodeInvalid,
		"\xff\x00\x1b[":     proto.CodeInvalid,
		`{"op":"nope"}`:     proto.CodeInvalid,
		`{"op":"pane.get"}`: proto.CodeNotFound,
		`{"op":"pane.new","args":{"size":"big"}}`:                       proto.CodeInvalid,
		`{"op":"pane.new","args":{"size":{"cols":-1,"rows":9999999}}}`:  proto.CodeInvalid,
		`{"op":"pane.new","args":{"command":["a\u0000b"]}}`:             proto.CodeInvalid,
		`{"op":"pane.send","pane":"p","args":{"bytes":99999999999}}`:    proto.CodeTooLarge,
		`{"op":"pane.read","pane":"p","args":{"limit":-5}}`:             proto.CodeInvalid,
		`{"op":"pane.list","pad":"` + strings.Repeat("x", 3<<20) + `"}`: proto.CodeTooLarge,
	} {
		if reply := rawRequest(t, h, request+"\n"); reply.Error == nil || reply.Error.Code != code {
			t.Errorf("%.60q was answered %+v, want %s", request, reply.Error, code)
		}
	}
	if reply := rawRequest(t, h, `{"op":"pane.history","pane":"p","args":{"before":18446744073709551615,"count":9223372036854775807}}`+"\n"); reply.Error != nil {
		t.Errorf("a huge count was answered %v", reply.Error)
	}
	h.Fails(5, "over the limit", slices.Concat([]string{"new", "--", "echo"}, slices.Repeat([]string{strings.Repeat("x", 100<<10)}, 11))...)
	if probe.ExpectNothing(); h.Status().PID != before.PID {
		t.Error("the daemon was replaced")
	}
}

func TestSendDeliversWholeOrSaysHowMuch(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		text := strings.Repeat("0123456789abcde\n", 1<<16)
		file := r.Viewer.WriteFile("mebibyte", text)
		r.Host.Probe("reads", "")
		r.Viewer.Run("send", r.Prefix+"reads", "--file", file)
		fleettest.Until(t, "all of it to arrive", func() (bool, any) {
			got := r.Host.ReadFile("reads.input")
			return sha256.Sum256([]byte(got)) == sha256.Sum256([]byte(text)), len(got)
		})
		r.Viewer.Fails(5, "4 MiB", "send", r.Prefix+"reads", "--file", r.Viewer.WriteFile("huge", strings.Repeat(text, 5)))

		r.Host.Shell("lines", "cat >lines")
		r.Viewer.Fails(5, "nothing was typed", "send", r.Prefix+"lines", strings.Repeat("x", 5000), "--enter")
		r.Viewer.Run("send", r.Prefix+"lines", "--file", r.Viewer.WriteFile("windows", "\ufeffone\r\ntwo\r\n"), "--key", "C-d")
		if r.Host.WaitExit("lines"); r.Host.ReadFile("lines") != "one\ntwo\n" {
			t.Errorf("the program read %q", r.Host.ReadFile("lines"))
		}

		r.Host.Shell("deaf", "stty raw -echo; echo up; sleep 600")
		r.Host.WaitScreen("deaf", "up")
		r.Viewer.Fails(124, "of 1048576 bytes went in", "send", r.Prefix+"deaf", "--file", file)
	})
}

func TestEveryPaneCommandWorksOnAnotherMachine(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t, "--tls", "self")
	alice, bob := team.Alice, team.Bob
	alice.Run("grant", "alpha", "--to", "user:bob", "--caps", "Operate", "--on", "*", "--ttl", "never")
	id := bob.Run("new", "job", "--machine", "alpha", "--size", "60x10")
	bob.Run("send", "alpha/"+id, `printf '\033]9;at %s\a' $PWD; exit 3`, "--enter")
	alice.WaitExit("job")
	bob.Run("title", "alpha/job", "nightly")
	bob.Run("rename", "alpha/job", "build")
	for _, args := range [][]string{{"ls", "--machine", "alpha"}, {"ls", "--machine", "al*"}, {"ls", "--fleet"}} {
		fleettest.Until(t, "the listing", func() (bool, any) {
			panes := fleettest.JSON[[]proto.Pane](bob, args...)
			return len(panes) == 1 && panes[0].Name == "build" && panes[0].Machine == "alpha" && panes[0].Title == "nightly" && panes[0].Cols == 60, panes
		})
	}
	if out := bob.Run("attention", "--fleet"); !strings.Contains(out, "alpha/build") || !strings.Contains(out, "exited with code 3") {
		t.Errorf("attention lists:\n%s", out)
	}
	bob.Run("attention", "ack", "alpha/build")
	bob.Run("respawn", "alpha/build")
	bob.Run("signal", "alpha/build", "kill")
	if code := alice.WaitExit("build"); code != 137 {
		t.Errorf("the exit code is %d", code)
	}
	bob.Fails(3, "was not found", "new", "alpha/x", "--", "no-such-command")
	bob.Fails(3, "does not exist", "new", "alpha/x", "--cwd", "nowhere")
	bob.Fails(3, "gamma", "screen", "gamma/build")
	bob.Fails(3, "ALPHA", "screen", "ALPHA/build")
	bob.Run("close", "alpha/build")
	if left := alice.Run("ls", "--json"); left != "[]" {
		t.Errorf("closing left %s", left)
	}
}

func TestCommandsDoNotRunTmux(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	bin := filepath.Dir(h.WriteFile("bin/tmux", "#!/bin/sh\n: >\"$HOME/ran\"\n"))
	h.With("TMUX=/none,1,1", "TERM=tmux-256color", "PATH="+bin).Run("version")
	if _, err := os.Stat(filepath.Join(h.Dir, "ran")); err == nil {
		t.Error("a library ran tmux on import")
	}
}
