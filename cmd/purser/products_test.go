package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// startProduct runs a product in a home, and waits until it serves.
func startProduct(t *testing.T, h *fleettest.Home, command ...string) *fleettest.Running {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "PURSER_HOME="+string(h.State))
	product := fleettest.Background(t, cmd)
	product.Line()
	return product
}

// tellProduct runs `products open` with that input.
func tellProduct(t *testing.T, h *fleettest.Home, input string, args ...string) fleettest.Result {
	t.Helper()
	cmd := h.Command(append([]string{"products", "open"}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	return fleettest.Background(t, cmd).Wait()
}

func wantResult(t *testing.T, got fleettest.Result, code int, stdout, complaint string) {
	t.Helper()
	if got.Code != code || got.Stdout != stdout || !strings.Contains(got.Stderr, complaint) {
		t.Errorf("got %+.300v; want exit %d, printing %q and saying %q", got, code, stdout, complaint)
	}
}

func TestTheExampleProductIsSharedWithATeam(t *testing.T) {
	t.Parallel()
	team, program := fleettest.NewTeam(t), filepath.Join(t.TempDir(), "notes")
	alice, bob := team.Alice, team.Bob
	orFatal(t, fleettest.BuildExample(program, "notes"))
	serverKnows := func(kinds ...string) {
		t.Helper()
		fleettest.Until(t, "the server to hear what is served", func() (bool, any) {
			machines := fleettest.JSON[[]proto.Machine](alice, "machines")
			return slices.Equal(machines[0].Kinds, kinds), machines
		})
	}
	alice.Fails(3, "notes:todo is not served on this machine", "products", "open", "notes:todo")
	notes := startProduct(t, alice, program)
	serverKnows("notes")
	wantResult(t, tellProduct(t, alice, "ship it\r\n", "notes:todo"), 0, "alice: ship it\n", "")
	asBob := func(input string) fleettest.Result {
		return tellProduct(t, bob, input, "notes:todo", "--machine", "alpha")
	}

	alice.Run("grant", "alpha", "--to", "bob", "--caps", "observe", "--on", "pane:*")
	wantResult(t, asBob(""), 3, "", "notes:todo is not served on this machine")
	if kinds := fleettest.JSON[proto.Description](bob, "describe", "alpha").Kinds; len(kinds) > 0 || bob.Run("products", "--machine", "alpha", "--json") != "[]" {
		t.Errorf("bob is shown a product that is hidden from him: %q", kinds)
	}

	alice.Run("grant", "alpha", "--to", "bob", "--caps", "operate", "--on", "*")
	wantResult(t, asBob(""), 4, "", "`purser request alpha --on 'notes:todo' --caps observe`")
	grant := alice.Run("grant", "alpha", "--to", "bob", "--caps", "observe", "--on", "notes:todo")
	wantResult(t, asBob(""), 0, "alice: ship it\n", "")
	wantResult(t, asBob("no\n"), 4, "alice: ship it\n", "needs interact")
	if got := strings.Fields(bob.Run("products", "--machine", "alpha")); strings.Join(got, " ") != "TARGET PRODUCT CAPS notes:* notes view notes:todo notes observe" {
		t.Errorf("bob is shown %q", got)
	} else if kinds := fleettest.JSON[proto.Description](bob, "describe", "alpha").Kinds; !slices.Equal(kinds, []string{"notes"}) {
		t.Errorf("describe has the kinds %q", kinds)
	}

	open := bob.Terminal(80, 10, "products", "open", "notes:todo", "--machine", "alpha")
	open.Wait("alice: ship it")
	alice.Run("extend", grant, "--caps", "interact")
	wantResult(t, asBob("on Friday\n"), 0, "alice: ship it\nbob: on Friday\n", "") // so the machine has the wider grant
	open.Type("or Monday\r")
	open.Wait("bob: or Monday")
	alice.Run("extend", grant, "--caps", "observe")
	if open.Wait("your access was revoked"); open.Exit() != 4 {
		t.Error("a narrowed stream did not exit 4")
	}

	notes.Signal(syscall.SIGKILL)
	wantResult(t, asBob(""), 3, "", "not served on this machine")
	serverKnows()
	if log := alice.ReadFile("state/daemon.log"); strings.Count(log, "notes.json") != 1 || !strings.Contains(log, "stale") {
		t.Errorf("want one line about the stale receipt:\n%s", log)
	}
	notes = startProduct(t, alice, program)
	alice.Run("daemon", "restart")
	wantResult(t, tellProduct(t, alice, "again", "notes:todo", "--json"), 0, `{"message":"alice: again"}`+"\n", "")
	if r := notes.Signal(os.Interrupt); r.Code != 0 || alice.ReadFile("state/products/notes.json") != "" {
		t.Errorf("after Ctrl-C: %+v", r)
	}
}

func TestAProductWrittenFromTheManualWorks(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "python3")
	h := fleettest.NewHome(t)
	startProduct(t, h, "python3", "../../docs/examples/product.py")
	got := tellProduct(t, h, "héllo\n\x1b]52;c;x\a\n", "shout:any")
	if lines := strings.Split(got.Stdout, "\n"); got.Code != 0 || len(lines) != 3 || !strings.HasPrefix(lines[0], "HÉLLO, ") || !strings.HasPrefix(lines[1], "\x1b]52;C;X\a, ") {
		t.Errorf("%+v", got)
	}
	terminal := fleettest.NewTerminal(t, 80, 10, shellIn(h, `printf '\033[31mred\n' | purser products open shout:any`))
	if terminal.Wait("[31MRED"); strings.Contains(terminal.Raw(), "\x1b[31M") {
		t.Error("a product's message commanded the terminal")
	}

	wantResult(t, tellProduct(t, h, "\xff\n", "shout:any"), 2, "", "line 1 is not UTF-8")
	wantResult(t, tellProduct(t, h, strings.Repeat("x", 2<<20), "shout:any"), 5, "", "over the limit of 1024 KiB")
	h.Fails(2, "--params is not JSON", "products", "open", "shout:any", "--params", "{page")
	h.Fails(2, "write KIND:NAME", "products", "open", "shout")
	h.Fails(2, "one machine", "products", "--machine", "web-*")
}

func shellIn(h *fleettest.Home, script string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", script)
	cmd.Env, cmd.Dir = h.Env, h.Dir
	return cmd
}
