package main

import (
	"bufio"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

func TestTheExampleClientWorks(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "python3", "bash")
	for _, state := range []string{"state", strings.Repeat("long", 30)} {
		h := fleettest.NewHomeAt(t, state)
		h.Status()
		run := func(command string) (string, int) {
			cmd := exec.Command("python3", "../../docs/examples/client.py", command)
			cmd.Env = append(os.Environ(), "PURSER_HOME="+string(h.State), "PYTHONUTF8=1")
			out, _ := cmd.CombinedOutput() // the code says how it went
			return string(out), cmd.ProcessState.ExitCode()
		}
		const styled = `printf '\e[1;38;5;9;48;2;1;2;3m%s \e]8;;https://example.com/%0200d\a漢\e]8;;\ae\u0301\e[m.\n' $NAME 0; return 3`
		if out, code := run(styled); code != 3 || !strings.HasPrefix(out, "python 漢e\u0301.\n") || !strings.Contains(out, "\n| python 漢e\u0301.\n") {
			t.Errorf("code %d, and:\n%s", code, out)
		}
		if out, code := run(" "); code != 1 || !strings.HasPrefix(out, "invalid: the command is empty") {
			t.Errorf("a refusal: code %d, and:\n%s", code, out)
		}
	}
}

func TestTheProtocolsManualHasEveryOperation(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../docs/protocol.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, page := range []string{"files", "ports", "products", "chats", "briefs", "sessions"} { // each has the part of the protocol that is its own
		more, _ := os.ReadFile("../../docs/" + page + ".md") // without it, its operations are found lacking
		manual = append(manual, more...)
	}
	operations := fleettest.JSON[proto.Description](fleettest.NewTeam(t).Alice, "describe", "alpha").Operations
	for _, op := range append(operations, proto.OpStop, proto.OpEnrol) {
		if !strings.Contains(string(manual), "`"+op+"`") || len(operations) < 20 {
			t.Errorf("docs/protocol.md lacks %s, of %d", op, len(operations))
		}
	}
}

func TestAMalformedOrHugeRequestGetsAClearError(t *testing.T) {
	t.Parallel()
	socket := fleettest.NewHome(t).Status().Socket
	for request, want := range map[string]string{
		"{nope": `"code":"invalid"`,
		`{"op":"events.read","args":{"since":"x"}}`:   "arguments of events.read are malformed",
		`{"op":"` + strings.Repeat("x", 1<<20) + `"}`: `"code":"too_large"`,
	} {
		conn, err := net.Dial("unix", socket)
		if err == nil {
			defer conn.Close()
			_, err = conn.Write([]byte(request + "\n"))
		}
		if err != nil {
			t.Fatal(err)
		}
		if reply, _ := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(reply, want) {
			t.Errorf("%.40s: %s", request, reply)
		}
	}
}
