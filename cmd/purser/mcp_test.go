package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
)

// object is the arguments of a call. This client is written from the protocol's specification, and
// shares neither a library nor a type with the server.
type object = map[string]any

type mcpClient struct {
	t      *testing.T
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *os.File
	lines  *bufio.Reader
	lastID int
}

type rpcReply struct {
	Version string `json:"jsonrpc"`
	ID      json.RawMessage
	Result  json.RawMessage
	Error   *struct {
		Code    int
		Message string
	}
}

// toolResult has the fields of every tool's result.
type toolResult struct {
	Pane, ID, State, Message, Can, Command, Cwd, Output, Text, Line, Note string
	Groups                                                                []string
	Panes                                                                 []toolResult
	Self, Truncated, Gap                                                  bool
	Bytes, Cols, Offset, Total                                            int
	NextOffset                                                            int  `json:"next_offset"`
	CursorY                                                               int  `json:"cursor_y"`
	ExitCode                                                              *int `json:"exit_code"`
	TimedOut                                                              bool `json:"timed_out"`
	Error                                                                 *struct{ Code, Message, Fix string }
}

func (r toolResult) exited(code int) bool { return r.ExitCode != nil && *r.ExitCode == code }

// startMCP starts a server, and says nothing to it.
func startMCP(t *testing.T, cmd *exec.Cmd) *mcpClient {
	t.Helper()
	in, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	out, theirs, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer theirs.Close()
	if cmd.Stdout, cmd.Stderr = theirs, t.Output(); cmd.Start() != nil {
		t.Fatalf("%s did not start", cmd)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
		out.Close()
	})
	return &mcpClient{t: t, cmd: cmd, in: in, out: out, lines: bufio.NewReader(out)}
}

func connectMCP(t *testing.T, h *fleettest.Home) *mcpClient {
	t.Helper()
	return startMCP(t, h.Command("mcp")).initialize()
}

func (c *mcpClient) initialize() *mcpClient {
	c.t.Helper()
	var hello struct{ ProtocolVersion, Instructions string }
	c.request("initialize", object{"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "test", "version": "1"}}, &hello)
	if hello.ProtocolVersion != "2025-06-18" || !strings.Contains(hello.Instructions, "MACHINE/NAME") {
		c.t.Fatalf("the server says %+v", hello)
	}
	c.write(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

func (c *mcpClient) write(line string) {
	c.t.Helper()
	if _, err := io.WriteString(c.in, line+"\n"); err != nil {
		c.t.Fatal(err)
	}
}

// begin makes a request, and returns its id without waiting.
func (c *mcpClient) begin(method string, params object) string {
	c.t.Helper()
	c.lastID++
	encoded, err := json.Marshal(params)
	if err != nil {
		c.t.Fatal(err)
	}
	c.write(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, c.lastID, method, encoded))
	return strconv.Itoa(c.lastID)
}

func (c *mcpClient) readLine() ([]byte, error) {
	if err := c.out.SetReadDeadline(time.Now().Add(fleettest.Patience)); err != nil {
		return nil, err
	}
	return c.lines.ReadBytes('\n')
}

// reply reads the next line, which must answer that id.
func (c *mcpClient) reply(id string) (r rpcReply) {
	c.t.Helper()
	line, err := c.readLine()
	if err != nil || json.Unmarshal(line, &r) != nil || r.Version != "2.0" || string(r.ID) != id {
		c.t.Fatalf("for the id %s it wrote %.500q (%v)", id, line, err)
	}
	return r
}

func (c *mcpClient) request(method string, params object, result any) {
	c.t.Helper()
	if r := c.reply(c.begin(method, params)); r.Error != nil || json.Unmarshal(r.Result, result) != nil {
		c.t.Fatalf("%s gave %s, or %+v", method, r.Result, r.Error)
	}
}

func (c *mcpClient) beginTool(name string, args object) string {
	c.t.Helper()
	return c.begin("tools/call", object{"name": name, "arguments": args})
}

// result reads a tool's result, whose text must say the same as its structured form.
func (c *mcpClient) result(id string) (r toolResult) {
	c.t.Helper()
	var called struct {
		Content           []struct{ Type, Text string }
		StructuredContent any
		IsError           bool
	}
	var text any
	reply := c.reply(id)
	if json.Unmarshal(reply.Result, &called) != nil || len(called.Content) != 1 || json.Unmarshal([]byte(called.Content[0].Text), &text) != nil ||
		json.Unmarshal([]byte(called.Content[0].Text), &r) != nil || called.IsError != (r.Error != nil) ||
		!called.IsError && fmt.Sprint(text) != fmt.Sprint(called.StructuredContent) || strings.Contains(called.Content[0].Text, `\u003e`) {
		c.t.Fatalf("the result is %.2000s, or %+v", reply.Result, reply.Error)
	}
	return r
}

func (c *mcpClient) call(name string, args object) toolResult {
	c.t.Helper()
	r := c.result(c.beginTool(name, args))
	if r.Error != nil {
		c.t.Fatalf("%s %.200v: %+v", name, args, *r.Error)
	}
	return r
}

// fails makes a call that must be refused with that code, and text in "MESSAGE | FIX".
func (c *mcpClient) fails(code, text, name string, args object) {
	c.t.Helper()
	if r := c.result(c.beginTool(name, args)); r.Error == nil || r.Error.Code != code || r.Error.Fix == "" || !strings.Contains(r.Error.Message+" | "+r.Error.Fix, text) {
		c.t.Errorf("%s %.200v gave %+v; want %s, with %q and a fix", name, args, r.Error, code, text)
	}
}

// finish ends the input. The server must then exit with 0, and have no more to say.
func (c *mcpClient) finish() {
	c.t.Helper()
	c.in.Close()
	if line, err := c.readLine(); len(line) > 0 || err != io.EOF { //nolint:errorlint // a reader returns it bare
		c.t.Fatalf("at the end it wrote %q (%v)", line, err)
	} else if err := c.cmd.Wait(); err != nil {
		c.t.Fatal(err)
	}
}

func TestMCPDescribesItsTools(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	c := startMCP(t, h.Command("mcp"))
	modern := object{"_meta": object{
		"io.modelcontextprotocol/protocolVersion":    "2026-07-28",
		"io.modelcontextprotocol/clientInfo":         object{"name": "test", "version": "1"},
		"io.modelcontextprotocol/clientCapabilities": object{},
	}}
	var found struct{ SupportedVersions []string }
	if c.request("server/discover", modern, &found); !slices.Contains(found.SupportedVersions, "2026-07-28") {
		t.Errorf("it supports %v", found.SupportedVersions)
	}
	var listed struct {
		Tools []struct {
			Name, Description string
			InputSchema       struct {
				Properties map[string]struct{ Type, Description string }
			}
			OutputSchema struct{ Type string }
			Annotations  struct{ ReadOnlyHint, DestructiveHint bool }
		}
	}
	c.request("tools/list", modern, &listed)
	var got []string
	for _, tool := range listed.Tools {
		got = append(got, tool.Name+map[bool]string{true: "?"}[tool.Annotations.ReadOnlyHint]+map[bool]string{true: "!"}[tool.Annotations.DestructiveHint])
		if tool.Description == "" || tool.OutputSchema.Type != "object" {
			t.Errorf("a tool is %+v", tool)
		}
		for name, argument := range tool.InputSchema.Properties {
			if argument.Type == "" || argument.Description == "" {
				t.Errorf("%s's %s is %+v", tool.Name, name, argument)
			}
		}
	}
	if slices.Sort(got); strings.Join(got, " ") != "close! create! exec! list? notify read? screen? send! wait?" {
		t.Errorf("the tools are %v", got)
	}
	c.finish()

	// A client may also fall back to the older handshake, whatever the answer.
	for _, params := range []object{modern, {}} {
		c = startMCP(t, h.Command("mcp"))
		c.reply(c.begin("server/discover", params))
		c.initialize().finish()
	}
	h.Fails(6, "not running", "daemon", "status")
}

func TestMCPDrivesAPane(t *testing.T) {
	fleettest.Need(t, "bash")
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		if r.Prefix != "" {
			r.Host.Run("grant", "alpha", "--to", "bob", "--caps", "operate", "--on", "*", "--ttl", "1h")
		}
		c, job := connectMCP(t, r.Viewer), r.Prefix+"job"
		dir := filepath.Dir(r.Host.WriteFile("project/README", ""))
		made := c.call("create", object{"name": job, "command": []string{"bash", "--norc"}, "cwd": "project", "env": []string{"WHO=a b"}, "cols": 90})
		if made.Pane != job || made.Cwd != dir || made.Command != "bash --norc" || made.Can != "operate" {
			t.Errorf("it made %+v", made)
		}
		c.fails("not_found", `["sh", "-c", "LINE"]`, "create", object{"name": r.Prefix + "other", "command": []string{"make test"}})
		c.fails("exists", "job", "create", object{"name": job})
		fleettest.Until(t, "the pane to be listed", func() (bool, any) {
			all := c.call("list", nil).Panes
			return len(all) == 1 && all[0].Pane == job && all[0].ID == made.ID, all
		})

		if ran := c.call("exec", object{"pane": job, "command": "cd ..\necho \"<$WHO>\" >&2; (exit 3)"}); ran.Output != "<a b>\n" || !ran.exited(3) || ran.Pane != job || ran.Note != "" {
			t.Errorf("it ran %+v", ran)
		}
		if ran := c.call("exec", object{"pane": job, "command": "pwd"}); ran.Output != r.Host.Dir+"\n" {
			t.Errorf("the directory did not last: %+v", ran)
		}

		sent := c.call("send", object{"pane": job, "text": `read -rp "port $((40+2))? " x; echo "got $x"; false`, "enter": true})
		if asked := c.call("wait", object{"pane": job, "match": `port (\d+)\?`}); !slices.Equal(asked.Groups, []string{"42"}) || asked.TimedOut {
			t.Errorf("it waited for %+v", asked)
		}
		c.fails("busy", "| wait with `wait "+job+" until idle`", "exec", object{"pane": job, "command": "true"})
		if late := c.call("wait", object{"pane": job, "match": "never", "timeout_seconds": 0.1}); !late.TimedOut || late.State == "" {
			t.Errorf("out of time, it says %+v", late)
		}
		if shown := c.call("screen", object{"pane": job}); !strings.HasSuffix(shown.Text, "\nport 42?") || shown.Cols != 90 || shown.CursorY != strings.Count(shown.Text, "\n") {
			t.Errorf("the screen is %+v", shown)
		}
		c.call("send", object{"pane": job, "text": "éx", "keys": []string{"BSpace", "Enter"}})
		if ended := c.call("wait", object{"pane": job, "until": []string{"done", "failed"}}); ended.State != "failed" || !ended.exited(1) {
			t.Errorf("it ended as %+v", ended)
		}
		if page := c.call("read", object{"pane": job, "from": sent.Offset}); !strings.Contains(page.Text, "\ngot é\n") || strings.Contains(page.Text, "<a b>") {
			t.Errorf("it read %+v", page)
		}

		if told := c.call("notify", object{"pane": job, "text": "which\nport?"}); told.State != "needs-you" || told.Message != "which port?" || told.Note != "" {
			t.Errorf("it told %+v", told)
		}
		if !strings.Contains(r.Host.Run("attention"), "which port?") {
			t.Error("nobody was asked")
		}
		machine := strings.TrimSuffix(r.Prefix, "/")
		work := c.call("exec", object{"machine": machine, "command": "echo worked"})
		if work.Output != "worked\n" || !work.exited(0) || !strings.HasPrefix(work.Pane, r.Prefix+"work") {
			t.Errorf("with no pane it ran %+v", work)
		}
		fleettest.Until(t, "only that pane to need someone", func() (bool, any) {
			asking := c.call("list", object{"machine": machine + "*", "state": "needs-you"}).Panes
			return len(asking) == 1 && asking[0].Message == "which port?", asking
		})

		if closed := c.call("close", object{"pane": job}); closed.ID != made.ID || closed.Pane != job {
			t.Errorf("it closed %+v", closed)
		}
		c.fails("not_found", "job", "screen", object{"pane": job})
		c.finish()
		r.Host.Run("screen", strings.TrimPrefix(work.Pane, r.Prefix)) // panes outlive the server
	})
}

func TestMCPHasItsUsersGrantsAndNoMore(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, c := team.Alice, connectMCP(t, team.Bob)
	probe := alice.Probe("shared", "before the grant\r\n")
	alice.Shell("private", "exec cat")
	team.Bob.Shell("own", "exec cat")
	const shared = "alpha/shared"
	typing, match := object{"pane": shared, "text": "hello"}, object{"pane": shared, "match": "never"}
	c.fails("not_found", "alpha", "send", typing)

	watching := alice.Run("share", "shared", "--to", "bob")
	fleettest.Until(t, "the shared pane to be listed", func() (bool, any) {
		all := c.call("list", nil).Panes
		return len(all) == 2 && all[0].Pane == "own" && all[1].Pane == shared && all[1].Can == "observe" && all[1].Command == "", all
	})
	probe.Print("after it\r\n")
	c.call("wait", object{"pane": shared, "match": "after it"})
	if page := c.call("read", object{"pane": shared}); strings.Contains(page.Text, "before") || !strings.Contains(page.Text, "after it") || !page.Gap || page.Note == "" {
		t.Errorf("without history it reads %+v", page)
	}
	c.fails("not_found", "private", "screen", object{"pane": "alpha/private"})
	c.fails("denied", "control", "send", typing)
	c.fails("denied", "control", "exec", object{"pane": shared, "command": "true"})
	c.fails("denied", "control", "notify", object{"pane": shared})
	probe.ExpectNothing()

	waiting := c.beginTool("wait", match)
	c.call("screen", object{"pane": shared})
	alice.Run("revoke", watching)
	if r := c.result(waiting); r.Error == nil || r.Error.Code != "access_revoked" && r.Error.Code != "not_found" { // if it had not yet begun
		t.Errorf("revoked, the wait gave %+v", r)
	}

	alice.Run("share", "shared", "--to", "bob", "--control")
	c.call("send", typing)
	probe.Expect("hello")
	c.fails("denied", "operate", "close", object{"pane": shared})
	c.fails("denied", "operate", "create", object{"machine": "alpha"})
	c.fails("denied", "operate", "exec", object{"machine": "alpha", "command": "true"})
	alice.Run("suspend", "shared")
	c.fails("suspended", "shared", "send", typing)
	probe.ExpectNothing()

	team.Server.Kill()
	if left := c.call("list", nil); len(left.Panes) != 1 || !strings.Contains(left.Note, "Other machines' panes are left out") {
		t.Errorf("without the server it lists %+v", left)
	}
	c.fails("unreachable", "", "screen", object{"pane": shared})
}

func TestMCPExplainsBadArguments(t *testing.T) {
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		probe, c, pane := r.Host.Probe("p", ""), connectMCP(t, r.Viewer), r.Prefix+"p"
		c.fails("invalid", "Entr", "send", object{"pane": pane, "text": "x", "keys": []string{"Up", "Entr"}})
		c.fails("invalid", "nothing to send", "send", object{"pane": pane})
		c.fails("invalid", "missing closing ): `(a; b` | put", "wait", object{"pane": pane, "match": "(a; b"})
		c.fails("invalid", "nothing to wait for", "wait", object{"pane": pane})
		c.fails("invalid", "finished", "wait", object{"pane": pane, "until": []string{"finished"}})
		c.fails("invalid", "timeout_seconds", "exec", object{"pane": pane, "command": "true", "timeout_seconds": 601})
		c.fails("invalid", "empty", "exec", object{"pane": pane, "command": " "})
		c.fails("invalid", "name one machine", "exec", object{"pane": "one/p", "machine": "two", "command": "true"})
		c.fails("invalid", "a call for each", "exec", object{"machine": "web-*", "command": "true"})
		c.fails("invalid", "past the end", "read", object{"pane": pane, "from": 1 << 40})
		c.fails("invalid", "nothing from 5 to 5", "read", object{"pane": pane, "from": 5, "to": 5})
		c.fails("invalid", "not a glob", "list", object{"machine": "["})
		c.fails("invalid", "pane", "close", nil)
		c.fails("not_found", "`list`", "close", object{"pane": r.Prefix})
		c.fails("invalid", "txt", "send", object{"pane": pane, "txt": "x"})
		c.fails("invalid", "keys", "send", object{"pane": pane, "keys": "Enter"})
		c.fails("invalid", "name the pane", "notify", object{"text": "x"})
		if reply := c.reply(c.beginTool("launch", nil)); reply.Error == nil || reply.Error.Code != -32602 {
			t.Errorf("an unknown tool gives %+v", reply)
		}
		probe.ExpectNothing()
		c.call("send", object{"pane": pane, "text": "\x00\x1b\u2028😀"})
		probe.Expect("\x00\x1b\u2028😀")
	})
}

func TestMCPAnswersBadLinesAndReadsOn(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	probe, c := h.Probe("p", ""), connectMCP(t, h)
	// send puts the id last, as the TypeScript client does, after one that only looks like it.
	send := func(text string) string {
		return `{"method":"tools/call","params":{"name":"send","_meta":{"id":1},"arguments":{"pane":"p","text":"` + text + `"}},"jsonrpc":"2.0","id":"last"}`
	}
	fits := strings.Repeat("x", 1<<20-len(send("")))
	for _, bad := range []struct {
		line, id string
		code     int
		text     string
	}{
		{`{"jsonrpc":"2.0","id":1,"method":`, "null", -32700, "not JSON"},
		{"Content-Length: 2", "null", -32700, "not JSON"},
		{"\x00\x01", "null", -32700, "not JSON"},
		{send("a") + send("b"), "null", -32700, "not JSON"},
		{send(`\q`), `"last"`, -32700, "not JSON"},
		{send("caf\xe9"), `"last"`, -32700, "UTF-8"},
		{"[" + send("a") + "]", "null", -32600, "no batches"},
		{"null", "null", -32600, "not a JSON object"},
		{"{}", "null", -32600, "JSON-RPC 2.0"},
		{`{"id":7,"method":"ping"}`, "7", -32600, "JSON-RPC 2.0"},
		{`{"jsonrpc":"2.0","id":{},"method":"ping"}`, "null", -32600, "JSON-RPC 2.0"},
		{`{"jsonrpc":"2.0","id":8,"method":"no/such"}`, "8", -32601, "no/such"},
		{send(fits + "x"), `"last"`, -32600, "1 MiB"},
		{send(strings.Repeat(`}\"\\`, 1<<20)), `"last"`, -32600, "1 MiB"},
		{strings.Repeat(" ", 2<<20) + "x", "null", -32600, "1 MiB"},
	} {
		c.write(bad.line)
		if r := c.reply(bad.id); r.Error == nil || r.Error.Code != bad.code || !strings.Contains(r.Error.Message, bad.text) {
			t.Errorf("%.80q gives %+v", bad.line, r.Error)
		}
	}
	probe.ExpectNothing()
	c.write("\r\n\n" + send(fits))
	if r := c.result(`"last"`); r.Bytes != len(fits) {
		t.Errorf("a request of just 1 MiB gives %+v", r)
	}
	probe.Expect(fits)

	// A script's last line may have no end, and its input ends before the answer.
	if _, err := io.WriteString(c.in, `{"jsonrpc":"2.0","id":9,"method":"ping"}`); err != nil {
		t.Fatal(err)
	}
	c.in.Close()
	c.reply("9")
	c.finish()
}

func TestMCPBoundsOutputAndSaysHowToGetTheRest(t *testing.T) {
	fleettest.Need(t, "bash")
	fleettest.EachRoute(t, func(t *testing.T, r fleettest.Route) {
		r.Host.Run("new", "job", "--", "bash", "--norc")
		c, job := connectMCP(t, r.Viewer), r.Prefix+"job"
		// pages reads a command's output as its note says to.
		pages := func(ran toolResult, size int) string {
			t.Helper()
			if !ran.Truncated || !strings.Contains(ran.Note, fmt.Sprintf("read from %d to %d", ran.Offset, ran.NextOffset)) {
				t.Fatalf("the note is %q", ran.Note)
			}
			var all strings.Builder
			for page := (toolResult{NextOffset: ran.Offset}); page.NextOffset < ran.NextOffset; all.WriteString(page.Text) {
				page = c.call("read", object{"pane": job, "from": page.NextOffset, "to": ran.NextOffset, "max_bytes": size})
				if len(page.Text) > size || strings.Contains(page.Note, "There is more") != (page.NextOffset < ran.NextOffset) {
					t.Fatalf("a page has %d bytes, and says %q", len(page.Text), page.Note)
				}
			}
			return all.String()
		}
		var want strings.Builder
		for i := range 30000 {
			fmt.Fprintln(&want, i+1)
		}
		ran := c.call("exec", object{"pane": job, "command": "seq 30000"})
		head, rest, _ := strings.Cut(ran.Output, "[… ")
		count, tail, _ := strings.Cut(rest, " bytes left out …]\n")
		if kept := len(head) + len(tail); kept > 16<<10 || kept < 16000 || count != strconv.Itoa(want.Len()-kept) ||
			!strings.HasPrefix(want.String(), head) || !strings.HasSuffix(want.String(), "\n"+tail) {
			t.Errorf("it kept %d and %d bytes, and left out %s", len(head), len(tail), count)
		}
		if pages(ran, 64<<10) != want.String() {
			t.Error("the pages are not the output")
		}
		last := c.call("read", object{"pane": job, "max_bytes": 300})
		before := c.call("read", object{"pane": job, "to": last.Offset, "max_bytes": 300})
		if !strings.Contains(last.Text, "\n30000\n") || !strings.Contains(last.Note, fmt.Sprint("with to ", last.Offset)) || before.NextOffset != last.Offset ||
			!strings.Contains(want.String(), before.Text+last.Text[:20]) {
			t.Errorf("the last page is %+v, and the one before %+v", last, before)
		}
		if shown := c.call("screen", object{"pane": job, "history": 1000, "max_bytes": 1000}); !shown.Truncated || len(shown.Text) > 1000 || !strings.Contains(shown.Text, "\n29900\n") {
			t.Errorf("the screen is %+v", shown)
		}

		if ran = c.call("exec", object{"pane": job, "command": `printf 'a\377\0\033[31mb\n'`}); ran.Output != "a\ufffdb\n" || !strings.Contains(ran.Note, "base64") {
			t.Errorf("binary output is %+v", ran)
		}
		ran = c.call("exec", object{"pane": job, "command": `printf '\377%.0s' {1..3000}; echo`, "max_bytes": 1000})
		if got := pages(ran, 1000); got != strings.Repeat("\ufffd", 3000)+"\n" {
			t.Errorf("text that outgrows its bytes came as %d of them", len(got))
		}
		c.call("exec", object{"pane": job, "command": `printf 'é%.0s' {1..50000}; echo END`})
		if long := c.call("wait", object{"pane": job, "match": "(é+)END"}); len(long.Line+long.Groups[0]) > 16<<10 || !strings.HasSuffix(long.Line, "éEND") ||
			strings.Contains(long.Line, "\ufffd") || long.Note == "" {
			t.Errorf("a long line came as %d bytes, with the note %q", len(long.Line), long.Note)
		}
	})
}

func TestMCPListsManyPanesInPages(t *testing.T) {
	t.Parallel()
	c := connectMCP(t, fleettest.NewHome(t))
	var made []string
	for range 40 {
		made = append(made, c.call("create", object{"command": []string{"true", strings.Repeat("x", 1000)}}).ID)
	}
	first := c.call("list", nil)
	rest := c.call("list", object{"skip": len(first.Panes)})
	var listed []string
	for _, p := range append(first.Panes, rest.Panes...) {
		listed = append(listed, p.ID)
	}
	if !slices.Equal(listed, made) || !strings.Contains(first.Note, fmt.Sprint("skip ", len(first.Panes))) || rest.Note != "" {
		t.Errorf("it listed %d, saying %q, and then %d", len(first.Panes), first.Note, len(rest.Panes))
	}
}

func TestMCPLetsGoOfACommandWithoutEndingIt(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "bash")
	h := fleettest.NewHome(t)
	h.Run("new", "job", "--", "bash", "--norc")
	c := connectMCP(t, h)
	cancel := func(id string) {
		c.write(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`)
	}
	answer := func() {
		t.Helper()
		c.call("send", object{"pane": "job", "text": "yes", "enter": true})
		if ended := c.call("wait", object{"pane": "job", "until": []string{"done", "failed"}}); !ended.exited(0) {
			t.Errorf("the command ended as %+v", ended)
		}
	}
	const asking = `echo asking; read -r x; [ "$x" = yes ]`
	running := c.beginTool("exec", object{"pane": "job", "command": asking})
	c.call("wait", object{"pane": "job", "match": "^asking"})
	c.write(`{"jsonrpc":"2.0","id":` + running + `,"method":"ping"}`)
	if r := c.reply("null"); r.Error == nil || !strings.Contains(r.Error.Message, "still open") {
		t.Errorf("an id in use gives %+v", r)
	}
	cancel(running)
	c.fails("busy", "is running", "exec", object{"pane": "job", "command": "true"}) // had the first held on, this would queue
	answer()

	if late := c.call("exec", object{"pane": "job", "command": asking, "timeout_seconds": 3}); !late.TimedOut || late.ExitCode != nil || !strings.Contains(late.Note, "still running") {
		t.Errorf("out of time, it says %+v", late)
	}
	answer()

	var open []string
	for range 64 {
		open = append(open, c.beginTool("wait", object{"pane": "job", "match": "never"}))
	}
	if r := c.reply(c.begin("ping", nil)); r.Error == nil || !strings.Contains(r.Error.Message, "64 requests") {
		t.Errorf("one request too many gives %+v", r)
	}
	for _, id := range open[1:] {
		cancel(id)
	}
	c.finish() // with one still waiting, and no answer to any that was cancelled
}

func TestMCPSparesTheAgentsOwnPane(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "bash")
	h := fleettest.NewHome(t)
	probe := h.Probe("agent", "")
	inside := h.With("PURSER_PANE=" + probe.ID)
	c := connectMCP(t, inside)
	for _, name := range []string{"agent", probe.ID, h.Status().Machine + "/agent"} {
		c.fails("refused", "you run in", "send", object{"pane": name, "text": "y"})
		c.fails("refused", "you run in", "exec", object{"pane": name, "command": "true"})
		c.fails("refused", "you run in", "wait", object{"pane": name, "until": []string{"done"}})
		c.fails("refused", "you run in", "close", object{"pane": name})
	}
	probe.ExpectNothing()
	other := c.call("create", object{"command": []string{"cat"}})
	if all := c.call("list", nil).Panes; len(all) != 2 || !all[0].Self || all[1].Self {
		t.Errorf("the panes are %+v", all)
	}
	c.call("close", object{"pane": other.Pane})
	if told := c.call("notify", object{"state": "done", "text": "all fixed"}); told.Pane != "agent" || told.State != "done" {
		t.Errorf("it told %+v", told)
	}

	// Codex's shared server has the environment of whichever pane started it.
	h.WriteFile("app-server", "purser mcp; true")
	shared := exec.Command("bash", "-c", "exec -a codex bash app-server")
	shared.Env, shared.Dir = inside.Env, h.Dir
	c = startMCP(t, shared).initialize()
	c.fails("invalid", "another agent's pane", "notify", object{"text": "x"})
	c.finish()
}

func TestMCPKeepsEachProjectsWorkApart(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	for _, project := range []string{"one/app", "two/app", "an odd name", "one/app"} {
		cmd := h.Command("mcp")
		cmd.Dir = filepath.Dir(h.WriteFile(project+"/README", ""))
		c := startMCP(t, cmd).initialize()
		if ran := c.call("exec", object{"command": "pwd"}); ran.Output != cmd.Dir+"\n" {
			t.Errorf("for %s it ran %+v", project, ran)
		}
		c.finish()
	}
	if panes := fleettest.JSON[[]struct{ Name string }](h, "ls"); len(panes) != 3 {
		t.Errorf("the work panes are %v", panes)
	}
}
