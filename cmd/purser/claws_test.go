package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// clawsServer is a running `purser claws`.
type clawsServer struct {
	t                 *testing.T
	cmd               *exec.Cmd
	workspace, socket string
	stderr            string
}

// startClaws serves a workspace, which is a directory under HOME.
func startClaws(t *testing.T, h *fleettest.Home, workspace string, flags ...string) *clawsServer {
	t.Helper()
	s := &clawsServer{t: t, cmd: h.Command(append([]string{"claws"}, flags...)...), stderr: h.WriteFile(filepath.Join(workspace, "stderr"), "")}
	s.workspace = filepath.Dir(s.stderr)
	stderr, err := os.OpenFile(s.stderr, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer stderr.Close()
	s.cmd.Dir, s.cmd.Stderr = s.workspace, stderr
	out, err := s.cmd.StdoutPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if s.cmd.ProcessState == nil && s.stop(syscall.SIGTERM) != 0 {
			t.Errorf("the server ended badly: %s", s.notes())
		}
	})
	if s.socket, err = bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatalf("the server did not start: %s", s.notes())
	}
	s.socket = strings.TrimSpace(s.socket)
	return s
}

func (s *clawsServer) stop(signal syscall.Signal) (code int) {
	defer time.AfterFunc(fleettest.Patience, func() { _ = s.cmd.Process.Kill() }).Stop()
	_ = s.cmd.Process.Signal(signal) // the code says how these went
	_ = s.cmd.Wait()
	return s.cmd.ProcessState.ExitCode()
}

func (s *clawsServer) notes() string { return fileText(s.stderr) }

func fileText(path string) string {
	text, _ := os.ReadFile(path) // a missing file shows as an empty one
	return string(text)
}

// clawsClient knows the protocol only from its description.
type clawsClient struct {
	t *testing.T
	*net.UnixConn
	lines *bufio.Reader
}

func (s *clawsServer) dial() *clawsClient {
	s.t.Helper()
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Net: "unix", Name: s.socket})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { conn.Close() })
	return &clawsClient{s.t, conn, bufio.NewReader(conn)}
}

// fields is a request or a reply. A map holds each name to its exact spelling, as a struct would not.
type fields map[string]any

func (f fields) str(key string) string { s, _ := f[key].(string); return s }
func (f fields) num(key string) int    { n, _ := f[key].(float64); return int(n) }
func (f fields) obj(key string) fields { o, _ := f[key].(map[string]any); return o }

func (f fields) all(key string) (all []fields) {
	items, _ := f[key].([]any)
	for _, item := range items {
		all = append(all, item.(map[string]any))
	}
	return all
}

// column returns one field of each item of a list.
func (f fields) column(list, key string) (values []string) {
	for _, item := range f.all(list) {
		values = append(values, item.str(key))
	}
	return values
}

func (c *clawsClient) write(text string) {
	c.t.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		c.t.Fatal(err)
	}
}

func (c *clawsClient) post(request fields) {
	c.t.Helper()
	line, _ := json.Marshal(request)
	c.write(string(line) + "\n")
}

func (c *clawsClient) next() (reply fields) {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(fleettest.Patience))
	line, err := c.lines.ReadBytes('\n')
	if err = errors.Join(err, json.Unmarshal(line, &reply)); err != nil || reply["protocol"] != "claws/1" {
		c.t.Fatalf("the reply is %.300q: %v", line, err)
	}
	return reply
}

func (c *clawsClient) ended() {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(fleettest.Patience))
	if rest, err := io.ReadAll(c.lines); len(rest) > 0 || err != nil {
		c.t.Errorf("before the end came %.300q, %v", rest, err)
	}
}

// has checks some of a reply's fields. A nil must be there, as null.
func (c *clawsClient) has(reply, want fields) fields {
	c.t.Helper()
	for key, value := range want {
		got, there := reply[key]
		a, _ := json.Marshal(got)
		b, _ := json.Marshal(value)
		if !there || !bytes.Equal(a, b) {
			whole, _ := json.Marshal(reply)
			c.t.Fatalf("%s is not %.300s in %.900s", key, b, whole)
		}
	}
	return reply
}

func (c *clawsClient) ask(request fields) fields {
	c.t.Helper()
	c.post(request)
	return c.next()
}

// ok makes a request that must succeed, with a reply that has these fields.
func (c *clawsClient) ok(request, want fields) fields {
	c.t.Helper()
	return c.has(c.has(c.ask(request), fields{"ok": true}), want)
}

// fails makes a request whose error must hold text.
func (c *clawsClient) fails(request fields, text string) {
	c.t.Helper()
	if reply := c.ask(request); reply["ok"] != false || !strings.Contains(reply.str("error"), text) {
		c.t.Errorf("%.200v gave %.400v, want an error with %q", request, reply, text)
	}
}

func (c *clawsClient) create(request fields) (id string) {
	c.t.Helper()
	request["cmd"] = "create"
	return c.ok(request, nil).str("id")
}

func (c *clawsClient) run(id any, command, output string) fields {
	c.t.Helper()
	return c.ok(fields{"cmd": "exec", "id": id, "command": command}, fields{"output": output, "exitCode": 0})
}

func (c *clawsClient) list() fields { c.t.Helper(); return c.ok(fields{"cmd": "list"}, nil) }

// named returns the one terminal with that name.
func (c *clawsClient) named(name string) fields {
	c.t.Helper()
	found := slices.DeleteFunc(c.list().all("terminals"), func(terminal fields) bool { return terminal["name"] != name })
	if len(found) != 1 {
		c.t.Fatalf("%d terminals are named %q: %v", len(found), name, c.list())
	}
	return found[0]
}

func (c *clawsClient) awaitLog(id, text string) {
	c.t.Helper()
	fleettest.Until(c.t, "the log to hold "+text, func() (bool, any) {
		log := c.ask(fields{"cmd": "readLog", "id": id})
		return strings.Contains(log.str("bytes"), text), log
	})
}

// awaitSetting waits for an edit of config.toml to take effect.
func (c *clawsClient) awaitSetting(name, text string) {
	c.t.Helper()
	fleettest.Until(c.t, name+" to have "+text, func() (bool, any) {
		settings := c.ok(fields{"cmd": "introspect"}, nil).obj("settings")
		value, _ := json.Marshal(settings[name])
		return string(value) == text || name == "problem" && strings.Contains(string(value), text), settings
	})
}

// awaitCopy waits, without asking the server anything, until a file is a pane's whole log and that holds text.
func awaitCopy(t *testing.T, h *fleettest.Home, pane, path, text string) {
	t.Helper()
	fleettest.Until(t, "the copy of "+pane+" to hold "+text, func() (bool, any) {
		log, copied := h.Try("read", pane, "--raw").Stdout, fileText(path)
		return log == copied && strings.Contains(log, text), fmt.Sprintf("%d bytes of %d, ending %q", len(copied), len(log), copied[max(len(copied)-200, 0):])
	})
}

// eachClawsRoute runs a test on this machine, and on another's under a grant of operate.
func eachClawsRoute(t *testing.T, test func(t *testing.T, host *fleettest.Home, s *clawsServer, c *clawsClient)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		h := fleettest.NewHome(t)
		s := startClaws(t, h, ".")
		test(t, h, s, s.dial())
	})
	t.Run("relayed", func(t *testing.T) {
		t.Parallel()
		team := fleettest.NewTeam(t)
		team.Alice.Run("grant", "alpha", "--to", "bob", "--caps", "operate", "--on", "*", "--history", "--ttl", "never")
		s := startClaws(t, team.Bob, ".", "--machine", "alpha")
		test(t, team.Alice, s, s.dial())
	})
}

func TestClawsCreatesListsShowsAndCloses(t *testing.T) {
	eachClawsRoute(t, func(t *testing.T, host *fleettest.Home, s *clawsServer, c *clawsClient) {
		c.ok(fields{"id": 41, "cmd": "list", "protocol": "claws/1"}, fields{"id": 41, "rid": 41, "terminals": []any{}})
		c.ok(fields{"id": "r", "cmd": "create"}, fields{"id": "1", "rid": "r", "wrapped": false, "logPath": nil})
		c.run("1", "pwd; echo $CLAWS_WRAPPED.", host.Dir+"\n.\n")
		c.has(c.named("claws"), fields{"id": "1", "pid": fleettest.JSON[[]proto.Pane](host, "ls")[0].PID, "active": true, "logPath": nil})
		fleettest.Until(t, "shell integration", func() (bool, any) { return c.named("claws")["hasShellIntegration"] == true, c.list() })

		fleettest.Need(t, "bash")
		host.WriteFile("sub/file", "")
		log := s.workspace + "/.claws/terminals/claws-2.log"
		c.ok(fields{"cmd": "create", "name": "My build: 漢/1", "cwd": "sub", "wrapped": true, "show": false, "shellPath": "bash", "env": fields{"A": "b c", "B": nil}},
			fields{"id": "2", "wrapped": true, "logPath": log})
		c.run(2, `echo $PWD "$A" $CLAWS_WRAPPED ${BASH_VERSION:+bash}`, host.Dir+"/sub b c 1 bash\n")
		c.has(c.named("My build: 漢/1"), fields{"id": "2", "active": false, "logPath": log})
		c.ok(fields{"cmd": "show", "id": 2}, fields{"rid": 2})
		c.has(c.named("My build: 漢/1"), fields{"active": true})
		host.Run("rename", "My-build-漢-1", "renamed")

		c.create(fields{})
		c.create(fields{"name": "p_abcdefghijkl"})
		host.Shell("outside", "exec cat")
		host.Shell("ended", "true")
		host.WaitExit("ended")
		if l := c.list(); !slices.Equal(l.column("terminals", "name"), []string{"claws", "renamed", "claws", "p_abcdefghijkl", "outside"}) ||
			!slices.Equal(l.column("terminals", "id"), []string{"1", "2", "3", "4", "5"}) {
			t.Errorf("the list: %v", l)
		}
		c.has(c.named("outside"), fields{"hasShellIntegration": false})
		about := c.ok(fields{"cmd": "introspect"}, fields{
			"extensionVersion": "0.8.0", "terminals": 5, "nodePty": fields{"loaded": true}, "servers": []fields{{"workspace": s.workspace, "socket": s.workspace + "/.claws/claws.sock"}},
			"settings": fields{"execTimeoutMs": 180000, "pollLimit": 100, "maxHistory": 500, "maxOutputBytes": 256 << 10, "maxCopyBytes": 1 << 30},
		})
		if about.num("uptime_ms") <= 0 || !strings.HasPrefix(about.str("platform"), runtime.GOOS+"-") {
			t.Errorf("introspect: %v", about)
		}

		c.fails(fields{"cmd": "create", "cwd": "/no/such"}, "does not exist")
		c.fails(fields{"cmd": "create", "shellPath": "/no/shell"}, "was not found")
		c.ok(fields{"cmd": "close", "id": "2"}, fields{"alreadyClosed": false})
		host.Run("close", "outside")
		for _, id := range []any{"2", 5, "99", "junk"} {
			c.ok(fields{"cmd": "close", "id": id}, fields{"alreadyClosed": true, "rid": id})
			for _, cmd := range []string{"show", "send", "exec", "readLog"} {
				c.has(c.ask(fields{"cmd": cmd, "id": id, "command": "true"}), fields{"ok": false, "error": fmt.Sprint("unknown terminal id ", id), "id": id, "rid": id})
			}
		}
		if !strings.Contains(fileText(log), "sub b c 1 bash") || !slices.Equal(c.list().column("terminals", "id"), []string{"1", "3", "4"}) {
			t.Errorf("after closing, the log is %q and the list %v", fileText(log), c.list())
		}
	})
}

func TestClawsSends(t *testing.T) {
	eachClawsRoute(t, func(t *testing.T, host *fleettest.Home, _ *clawsServer, c *clawsClient) {
		probe := host.Probe("probe", `\033[?2004h`)
		id := c.named("probe")["id"]
		if sent := c.ok(fields{"cmd": "send", "id": id, "text": "one"}, fields{"mode": "unwrapped"}); !strings.Contains(sent.str("warning"), "cat") {
			t.Errorf("no warning: %v", sent)
		}
		probe.Expect("one\r")
		c.ok(fields{"cmd": "send", "id": id, "text": "a\nb"}, nil)
		probe.Expect("\x1b[200~a\nb\x1b[201~\r")
		c.ok(fields{"cmd": "send", "id": id, "text": "a\nb\x03", "paste": false, "newline": false}, nil)
		probe.Expect("a\nb\x03")
		c.fails(fields{"cmd": "send", "id": id, "text": "no", "strict": true}, "cat is in the foreground, not a shell's prompt, so nothing was typed; leave out strict")
		c.fails(fields{"cmd": "exec", "id": id, "command": "true"}, "probe is running cat")
		probe.ExpectNothing()

		var want string
		for n := range 30 { // without waiting for replies
			want += fmt.Sprint(n, ",")
			c.post(fields{"cmd": "send", "id": id, "text": fmt.Sprint(n, ","), "newline": false})
		}
		for range 30 {
			c.has(c.next(), fields{"ok": true})
		}
		probe.Expect(want)

		shell := c.create(fields{"wrapped": true})
		c.run(shell, "true", "")
		host.Run("wait", "claws", "--until", "idle")
		if sent := c.ok(fields{"cmd": "send", "id": shell, "text": "echo $((6*7))nd", "strict": true}, fields{"mode": "wrapped"}); sent["warning"] != nil {
			t.Errorf("a warning at a prompt: %v", sent)
		}
		c.awaitLog(shell, "42nd\n")
	})
}

func TestClawsExecs(t *testing.T) {
	eachClawsRoute(t, func(t *testing.T, host *fleettest.Home, s *clawsServer, c *clawsClient) {
		const command = `mkfifo go; X=kept; echo out; printf '\033[1m\377\000err\n' >&2; sh -c 'exit 3'`
		want := fields{"terminalId": "1", "commandLine": command, "output": "out\n\ufffderr\n", "exitCode": 3, "truncated": false}
		event := c.has(c.ok(fields{"cmd": "exec", "command": command}, want).obj("event"), want)
		c.ok(fields{"cmd": "poll"}, fields{"events": []fields{event}, "cursor": event["seq"], "limit": 100, "truncated": false})
		if started := time.UnixMilli(int64(event.num("startedAt"))); event["terminalName"] != "claws-work" || time.Since(started).Abs() > time.Hour || event.num("endedAt") < event.num("startedAt") {
			t.Errorf("the event: %v", event)
		}
		c.has(c.run(nil, "echo $X", "kept\n"), fields{"terminalId": c.named("claws-work")["id"]})
		c.fails(fields{"cmd": "exec"}, "the command is empty")

		// One that waits holds up only the next in the same terminal.
		other := c.create(fields{})
		c.post(fields{"cmd": "exec", "id": 1, "command": "read x <go; echo first"})
		c.post(fields{"cmd": "exec", "id": "1", "command": "echo second"})
		c.has(c.ask(fields{"cmd": "exec", "id": 1, "command": "touch never", "timeoutMs": 1}), fields{"error": "exec timeout after 1ms", "output": ""})
		c.ok(fields{"cmd": "list", "id": "meanwhile"}, fields{"rid": "meanwhile"})
		c.run(other, "echo elsewhere", "elsewhere\n")
		s.dial().run(other, "echo >go", "")
		c.has(c.next(), fields{"rid": 1, "output": "first\n"})
		c.has(c.next(), fields{"rid": "1", "output": "second\n"})
		c.run(1, "test ! -e never", "")

		since := c.ok(fields{"cmd": "poll"}, nil)["cursor"]
		c.has(c.ask(fields{"cmd": "exec", "id": 1, "command": "echo so far; read x <go; echo and on", "timeoutMs": 3000}),
			fields{"ok": false, "error": "exec timeout after 3000ms", "output": "so far\n", "terminalId": "1", "exitCode": nil})
		host.WriteFile("go", "\n")
		fleettest.Until(t, "the command to run on", func() (bool, any) {
			polled := c.ok(fields{"cmd": "poll", "since": since}, nil)
			return slices.Equal(polled.column("events", "output"), []string{"so far\nand on\n"}), polled
		})
	})
}

func TestClawsReadsLogs(t *testing.T) {
	eachClawsRoute(t, func(t *testing.T, host *fleettest.Home, _ *clawsServer, c *clawsClient) {
		made := c.ok(fields{"cmd": "create", "wrapped": true}, nil)
		id, path := made.str("id"), made.str("logPath")
		if info, err := os.Stat(path); err != nil || info.Mode() != 0o600 {
			t.Fatalf("the copy: %v, %v", info, err)
		}
		c.ok(fields{"cmd": "send", "id": id, "text": `seq 90000; printf '\033[31mred\033[m\377\000!\n'; exit`}, nil)
		host.WaitExit("claws")
		raw := host.Try("read", "claws", "--raw").Stdout
		total := len(raw)
		c.ok(fields{"cmd": "readLog", "id": id, "limit": 1e9}, fields{"offset": total - 512<<10, "nextOffset": total, "totalSize": total, "truncated": false, "logPath": path})
		if fileText(path) != raw {
			t.Errorf("the copy has %d bytes, and the log %d", len(fileText(path)), total)
		}

		at := strings.Index(raw, "\x1b[31mred")
		if text := c.ok(fields{"cmd": "readLog", "id": id, "offset": at}, fields{"offset": at}).str("bytes"); !strings.HasPrefix(text, "red\ufffd!\n") {
			t.Errorf("stripped: %q", text)
		}
		c.ok(fields{"cmd": "readLog", "id": id, "offset": at, "limit": 14, "strip": false},
			fields{"bytes": "\x1b[31mred\x1b[m\ufffd\x00!", "base64": []byte(raw[at : at+14]), "nextOffset": at + 14, "truncated": true})
		var paged strings.Builder
		for page := (fields{"truncated": true}); page["truncated"] == true; paged.WriteString(page.str("bytes")) {
			page = c.ok(fields{"cmd": "readLog", "id": id, "offset": page.num("nextOffset"), "limit": 100_000}, nil)
		}
		if whole := host.Try("read", "claws").Stdout; paged.String() != whole {
			t.Errorf("in pages it has %d bytes, and whole %d", paged.Len(), len(whole))
		}
		c.ok(fields{"cmd": "readLog", "id": id, "offset": total + 5}, fields{"bytes": "", "nextOffset": total + 5, "totalSize": total, "truncated": false})

		host.Run("respawn", "claws")
		host.Run("exec", "claws", "--", "echo again$((1+1))")
		awaitCopy(t, host, "claws", path, "again2")

		host.Shell("plain", "echo from outside; exec cat")
		c.awaitLog(c.named("plain").str("id"), "from outside\n")
		host.Shell("private", "exec cat", "--no-log")
		private := c.named("private").str("id")
		c.fails(fields{"cmd": "readLog", "id": private}, "terminal "+private+" is not wrapped (no log available)")
	})
}

func TestClawsMovesADroppedOffsetForwardAndBoundsTheCopy(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.WriteFile("state/config.toml", "[log]\nmax_size = \"64KiB\"\n[claws]\nmax_copy = \"64KiB\"\n")
	s := startClaws(t, h, ".")
	c := s.dial()
	made := c.ok(fields{"cmd": "create", "wrapped": true}, nil)
	id, path := made.str("id"), made.str("logPath")
	fleettest.Until(t, "the log to drop its start", func() (bool, any) {
		c.ok(fields{"cmd": "exec", "id": id, "command": "head -c 500000 /dev/urandom | base64"}, nil)
		page := c.ok(fields{"cmd": "readLog", "id": id, "offset": 0, "limit": 100}, nil)
		return page.num("offset") > 0 && page.num("nextOffset") > page.num("offset"), page
	})
	fleettest.Until(t, "a word on the full copy", func() (bool, any) { return strings.Contains(s.notes(), "claws.max_copy"), s.notes() })
	if size := len(fileText(path)); size != 64<<10 {
		t.Errorf("the copy has %d bytes", size)
	}

	// With room again it goes on, at the same offsets, after a hole for what the log has dropped.
	h.WriteFile("state/config.toml", "[claws]\nmax_copy = \"1GB\"\n")
	c.awaitSetting("maxCopyBytes", "1000000000")
	c.run(id, "echo la$((5))t", "la5t\n")
	page := c.ok(fields{"cmd": "readLog", "id": id, "limit": 1000, "strip": false}, nil)
	if copied := fileText(path); len(copied) < page.num("nextOffset") || copied[page.num("offset"):page.num("nextOffset")] != page["bytes"] {
		t.Errorf("the copy has %d bytes, and the log ends %v", len(copied), page)
	}
}

func TestClawsPolls(t *testing.T) {
	eachClawsRoute(t, func(t *testing.T, host *fleettest.Home, _ *clawsServer, c *clawsClient) {
		c.ok(fields{"cmd": "poll"}, fields{"events": []any{}, "cursor": 0, "truncated": false})
		c.ok(fields{"cmd": "poll", "since": 9999}, fields{"events": []any{}, "cursor": 9999})
		host.Run("new", "outside")
		for n := range 4 {
			host.Run("exec", "outside", "--", fmt.Sprint("echo ", n))
		}
		all := c.ok(fields{"cmd": "poll", "limit": 5000}, fields{"limit": 100, "truncated": false})
		events := all.all("events")
		if !slices.Equal(all.column("events", "output"), []string{"0\n", "1\n", "2\n", "3\n"}) {
			t.Fatalf("the events: %v", all)
		}
		c.has(events[0], fields{"terminalId": c.named("outside")["id"], "terminalName": "outside", "commandLine": "echo 0", "exitCode": 0})
		c.ok(fields{"cmd": "poll", "limit": 2}, fields{"events": events[2:], "limit": 2, "truncated": true, "cursor": events[3]["seq"]})
		c.ok(fields{"cmd": "poll", "since": events[0]["seq"]}, fields{"events": events[1:], "truncated": false})
		c.ok(fields{"cmd": "poll", "since": all["cursor"]}, fields{"events": []any{}, "cursor": all["cursor"]})
		host.Run("close", "outside")
		c.list()
		c.has(c.ok(fields{"cmd": "poll"}, nil).all("events")[3], fields{"terminalId": "1", "commandLine": "echo 3"})
	})
}

func TestClawsPollsMoreOutputThanOnePageHolds(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.WriteFile("state/config.toml", "claws.max_output = \"1MiB\"")
	c := startClaws(t, h, ".").dial()
	var want []string
	for n := range 6 {
		want = append(want, strings.Repeat(fmt.Sprintf("%0999d\n", n), 900))
		c.run(nil, fmt.Sprintf("yes $(printf %%0999d %d) | head -900", n), want[n])
	}
	if got := c.ok(fields{"cmd": "poll"}, fields{"truncated": false}).column("events", "output"); !slices.Equal(got, want) {
		t.Errorf("%d events: %.20q", len(got), got)
	}
}

func TestClawsAnswersBadInputAndOddClients(t *testing.T) {
	t.Parallel()
	s := startClaws(t, fleettest.NewHome(t), ".")
	c := s.dial()
	for _, line := range []string{"hello", `{"cmd":"list"`, `{"cmd":"list"}{}`, "[]", "null", "7", "\x00\x01\xfe", "{\"cmd\":\"send\",\"text\":\"\xff\"}", `{"a":` + strings.Repeat("[", 50_000)} {
		c.write(line + "\n")
		c.has(c.next(), fields{"ok": false, "error": "bad json"})
	}
	c.has(c.ask(fields{"id": 1, "cmd": "list", "protocol": "claws/2"}), fields{"ok": false, "rid": 1, "error": "incompatible protocol version"})
	c.has(c.ask(fields{"id": 2, "cmd": "dance"}), fields{"ok": false, "rid": 2, "error": "unknown cmd: dance"})
	c.has(c.ask(fields{}), fields{"error": "unknown cmd: undefined"})
	c.has(c.ask(fields{"cmd": "send", "text": "x"}), fields{"error": "unknown terminal id undefined"})
	c.fails(fields{"cmd": "send", "id": 1, "text": 5}, "text has a JSON number where it takes a string")
	c.fails(fields{"cmd": "create", "wrapped": "yes"}, "wrapped has a JSON string where it takes true or false")
	c.fails(fields{"cmd": "create", "env": []string{"A=b"}}, "env has a JSON array where it takes an object")
	c.fails(fields{"cmd": "poll", "since": "3"}, "since has a JSON string where it takes a count")
	c.fails(fields{"cmd": "readLog", "id": 1, "offset": -1}, "offset has a JSON number below 0")

	c.write("\ufeff{\"id\":12345678901234567890,\"cmd\":\"create\",\"name\":null,\"clientName\":\"x\"}\r\n\r\n \t\n\n{\"cmd\":\"sh")
	if line, _ := c.lines.ReadString('\n'); !strings.Contains(line, `"id":"1","rid":12345678901234567890,`) {
		t.Errorf("a long id came back as %s", line)
	}
	c.write("ow\",\"id\":1.0}\r\n")
	c.has(c.next(), fields{"ok": true})

	// As nc does, and with no newline.
	once := s.dial()
	once.write(`{"cmd":"exec","id":1,"command":"echo late","timeoutMs":4.5e4}`)
	_ = once.CloseWrite()
	once.has(once.next(), fields{"output": "late\n"})
	once.ended()

	gone := s.dial()
	gone.write(`{"cmd":"list"}` + "\n" + `{"cmd":"list"}` + "\n" + `{"cmd":"exec","id":1,"command":"echo un$((0))read"}` + "\n")
	gone.Close()
	c.awaitLog("1", "un0read\n")

	padded := func(size int) string { return `{"cmd":"list"` + strings.Repeat(" ", size-len(`{"cmd":"list"}`)) + "}" }
	c.write(padded(1<<20) + "\r\n")
	c.has(c.next(), fields{"ok": true})
	for _, text := range []string{padded(1<<20+1) + "\n", padded(3<<20) + "\n", padded(2 << 20)} {
		big := s.dial()
		big.write(text)
		big.has(big.next(), fields{"ok": false, "error": "request too large"})
		big.ended()
	}
	c.list()
}

func TestClawsBoundsConnectionsAndExecs(t *testing.T) {
	t.Parallel()
	s := startClaws(t, fleettest.NewHome(t), ".")
	c := s.dial()
	id := c.create(fields{})
	for range 257 {
		c.post(fields{"cmd": "exec", "id": id, "command": "read never"})
	}
	c.has(c.next(), fields{"ok": false, "code": "busy", "error": "too many execs: 256 are unfinished, so nothing was typed; wait for one"})
	for range 511 {
		s.dial().ask(fields{})
	}
	c.has(s.dial().next(), fields{"ok": false, "error": "too many connections: the limit is 512; close one"})
	c.list()
}

func TestClawsKeepsIdsAndCopiesThroughRestarts(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.WriteFile("work/.claws/terminals/claws-1.log", strings.Repeat("left by the extension\n", 100))
	s := startClaws(t, h, "work")
	c := s.dial()
	path := c.ok(fields{"cmd": "create", "name": "a b", "wrapped": true}, fields{"id": "1"}).str("logPath")
	c.ok(fields{"cmd": "close", "id": c.create(fields{})}, fields{"rid": "2"})
	cursor := c.run(1, "echo first", "first\n").obj("event")["seq"]

	for n, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		h.Run("send", "a-b", "--enter", "seq 50000")
		s.stop(signal)
		h.Run("wait", "a-b", "--until", "done")
		h.Run("exec", "a-b", "--", fmt.Sprintf("echo unserved$((%d))", n))
		h.Run("daemon", "restart")
		s = startClaws(t, h, "work")
		awaitCopy(t, h, "a-b", path, fmt.Sprint("unserved", n))
	}
	c = s.dial()
	h.Kill(h.Status().PID)
	h.Run("exec", "a-b", "--", "echo crashed$((1))")
	awaitCopy(t, h, "a-b", path, "crashed1")
	c.has(c.named("a b"), fields{"id": "1", "logPath": path})
	c.ok(fields{"cmd": "close", "id": 2}, fields{"alreadyClosed": true})
	c.has(c.ok(fields{"cmd": "poll", "since": cursor}, nil).all("events")[0], fields{"terminalId": "1", "terminalName": "a b", "commandLine": "seq 50000"})

	h.Run("daemon", "stop", "--panes")
	c.ok(fields{"cmd": "create"}, fields{"id": "3"})
	s.stop(syscall.SIGTERM)
	h.WriteFile("state/claws.json", `{"format":2,"state":{}}`)
	h.Fails(1, "upgrade purser", "claws")
}

func TestClawsWorkspacesShareIdsAndNotAWorkTerminal(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	servers := []*clawsServer{startClaws(t, h, "one"), startClaws(t, h, "two")}
	var clients []*clawsClient
	for n := range 8 {
		clients = append(clients, servers[n%2].dial())
	}
	var writing sync.WaitGroup
	for _, c := range clients {
		writing.Go(func() { _, _ = io.WriteString(c, `{"cmd":"create","wrapped":true}`+"\n"+`{"cmd":"list"}`+"\n") }) // the read fails too
	}
	writing.Wait()
	logs := map[string]any{}
	for n, c := range clients {
		made := c.next()
		logs[made.str("id")] = c.has(made, fields{"logPath": servers[n%2].workspace + "/.claws/terminals/claws-" + made.str("id") + ".log"})["logPath"]
		c.has(c.next(), fields{"ok": true})
	}
	for _, c := range clients[:2] {
		terminals := c.list().all("terminals")
		for _, terminal := range terminals {
			c.has(terminal, fields{"name": "claws", "logPath": logs[terminal.str("id")]})
		}
		if len(logs) != 8 || len(terminals) != 8 {
			t.Errorf("made %v, and listed %v", logs, terminals)
		}
	}
	for range 2 {
		for n, c := range clients[:2] {
			c.has(c.run(nil, "pwd", servers[n].workspace+"\n").obj("event"), fields{"terminalId": strconv.Itoa(9 + n), "terminalName": "claws-work"})
		}
	}
	h.Run("screen", "claws-work")
}

func TestClawsSettingsApplyLive(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	s := startClaws(t, h, ".")
	c := s.dial()
	edit := func(text string) { // as an editor saves, so that it is never seen empty
		if err := os.Rename(h.WriteFile("config.new", text), h.State.Path("config.toml")); err != nil {
			t.Fatal(err)
		}
	}
	for n := range 4 {
		c.run(nil, fmt.Sprint("echo ", n), fmt.Sprintln(n))
	}
	edit("[claws]\npoll_limit = 3\nmax_output = 8\n")
	c.awaitSetting("pollLimit", "3")
	c.has(c.run(nil, "seq 100", "\n99\n100\n"), fields{"truncated": true})
	if got := c.ok(fields{"cmd": "poll", "limit": 50}, fields{"limit": 3, "truncated": true}); !slices.Equal(got.column("events", "output"), []string{"2\n", "3\n", "99\n100\n"}) {
		t.Errorf("with a poll limit: %v", got)
	}

	edit("[claws]\nmax_events = 2\nexec_timeout = \"20ms\"\n")
	c.awaitSetting("maxHistory", "2")
	edit("[claws]\nmax_events = 9\npoll_limit = \"lots\"\n")
	c.awaitSetting("problem", "line 3")
	if got := c.ok(fields{"cmd": "poll"}, fields{"limit": 100}).column("events", "commandLine"); !slices.Equal(got, []string{"echo 3", "seq 100"}) || !strings.Contains(s.notes(), "line 3") {
		t.Errorf("after a bad edit: %q, and it said %q", got, s.notes())
	}
	c.has(c.ask(fields{"cmd": "exec", "command": "read never"}), fields{"error": "exec timeout after 20ms"})

	edit("[log]\nenabled = false\n")
	c.awaitSetting("problem", "null")
	h.Run("daemon", "restart")
	c.fails(fields{"cmd": "create", "wrapped": true}, "log.enabled")
	c.has(c.ok(fields{"cmd": "introspect"}, fields{"terminals": 1}).obj("settings"), fields{"execTimeoutMs": 180000})
}

func TestClawsOwnsItsSocket(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT, syscall.SIGTERM} {
		s := startClaws(t, h, ".")
		if info, err := os.Lstat(h.Dir + "/.claws/claws.sock"); err != nil || info.Mode() != os.ModeSocket|0o600 {
			t.Fatalf("the socket: %v, %v", info, err)
		}
		h.Fails(1, "already listening", "claws")
		c := s.dial()
		id := c.create(fields{})
		c.post(fields{"cmd": "exec", "id": id, "command": "echo begun$((1)); read never"})
		c.awaitLog(id, "begun1\n")
		code := s.stop(signal)
		if _, err := os.Lstat(s.socket); (err == nil) != (signal == syscall.SIGKILL) || code != 0 && signal != syscall.SIGKILL {
			t.Errorf("after %v: code %d, and the socket: %v", signal, code, err)
		} else if signal != syscall.SIGKILL {
			c.has(c.next(), fields{"ok": false, "code": "stopped"})
			c.ended()
		}
	}

	s := startClaws(t, h, ".", "--socket", "other/place.sock")
	if s.dial().ok(fields{"cmd": "introspect"}, fields{"terminals": 3}); s.socket != h.Dir+"/other/place.sock" {
		t.Errorf("with --socket: %s", s.socket)
	}
	h.Fails(1, "is not a socket", "claws", "--socket", h.WriteFile("precious", "text"))
	if h.ReadFile("precious") != "text" {
		t.Error("a file in the way was lost")
	}
	long := strings.Repeat("deep/", 30)
	h.Fails(2, "give a shorter one", "claws", "--socket", long+"s")
	h.Fails(2, "empty", "claws", "--socket", "")
	h.Fails(3, "no machine", "claws", "--machine", "absent")

	s = startClaws(t, h, long)
	if err := os.Symlink(s.workspace, h.Dir+"/short"); err != nil || !strings.Contains(s.notes(), "use ./.claws/claws.sock") {
		t.Fatalf("in a deep workspace it said %q: %v", s.notes(), err)
	}
	s.socket = h.Dir + "/short/.claws/claws.sock"
	s.dial().run(nil, "pwd", s.workspace+"\n")
}

func TestClawsOnAnotherMachineHasOnlyItsGrants(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, bob := team.Alice, team.Bob
	alice.Run("new", "shared")
	alice.Run("new", "hidden")
	alice.Run("exec", "shared", "--", "echo before$((1))")
	alice.Run("exec", "hidden", "--", "true")
	alice.Run("share", "shared", "--to", "bob")
	own := startClaws(t, bob, "own").dial().create(fields{})
	c := startClaws(t, bob, "theirs", "--machine", "alpha").dial()
	c.fails(fields{"cmd": "send", "id": own}, "unknown terminal id "+own)
	id := c.named("shared").str("id")
	c.ok(fields{"cmd": "introspect"}, fields{"terminals": 1})
	c.ok(fields{"cmd": "poll"}, fields{"events": []any{}})
	if log := c.ok(fields{"cmd": "readLog", "id": id, "offset": 0}, nil); log.num("offset") == 0 || strings.Contains(log.str("bytes"), "before1") {
		t.Errorf("from before the grant: %v", log)
	}
	c.fails(fields{"cmd": "send", "id": id, "text": "x"}, "control")
	c.fails(fields{"cmd": "exec", "id": id, "command": "true"}, "control")

	alice.Run("share", "shared", "--to", "bob", "--control")
	c.run(id, "echo mine", "mine\n")
	for _, request := range []fields{{"cmd": "create"}, {"cmd": "exec", "command": "true"}, {"cmd": "close", "id": id}} {
		c.fails(request, "operate")
	}
	alice.Run("suspend", "shared")
	c.fails(fields{"cmd": "send", "id": id, "text": "x"}, "suspended")
	alice.Run("resume", "shared")

	alice.Run("revoke", "--to", "bob")
	alice.Run("share", "hidden", "--to", "bob")
	c.fails(fields{"cmd": "readLog", "id": id}, "unknown terminal id "+id)
	c.named("hidden")
	alice.Run("share", "shared", "--to", "bob")
	c.has(c.named("shared"), fields{"id": id})
}
