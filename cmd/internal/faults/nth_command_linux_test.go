//go:build amd64 || arm64

package faults

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto/home"
)

// These files are written by commands, so the real binary runs.
func TestEachWriteOfACommandsFilesFails(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "purser")
	check(t, fleettest.Build(binary, "test"))
	t.Run("claws", func(t *testing.T) { eachWriteOfTheLedger(newFrail(t, roomy), binary) })
	t.Run("network", func(t *testing.T) { eachWriteOfTheNetworkVariables(t, binary) })
}

func (m *machine) purser(binary string, args ...string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	cmd.Dir, cmd.Env = m.work, append(os.Environ(), "PURSER_HOME="+string(m.home), "SHELL=/bin/sh")
	return cmd
}

type clawsReply struct {
	OK        bool
	ID, Error string
	Terminals []clawsTerminal
}

type clawsTerminal struct{ ID, Name string }

// askClaws starts `purser claws`, sends it one request, and kills it.
func (f *frail) askClaws(binary, request string) (reply clawsReply, err error) {
	var stderr bytes.Buffer
	cmd := f.purser(binary, "claws")
	out := must(cmd.StdoutPipe())
	cmd.Stderr = &stderr
	check(f.t, f.disk.launch(cmd))
	socket, err := bufio.NewReader(out).ReadString('\n')
	if err == nil {
		conn := must(net.Dial("unix", strings.TrimSpace(socket)))
		defer conn.Close()
		must(fmt.Fprintln(conn, request))
		err = json.NewDecoder(conn).Decode(&reply)
	}
	if _, _ = cmd.Process.Kill(), cmd.Wait(); !reply.OK { // it may have ended, and otherwise ends badly
		return reply, fmt.Errorf("%s%s (%w)", reply.Error, &stderr, cmp.Or(err, errors.New("refused")))
	}
	return reply, nil
}

func eachWriteOfTheLedger(f *frail, binary string) {
	list := func() []clawsTerminal { return must(f.askClaws(binary, `{"cmd":"list"}`)).Terminals }
	witness, given := list()[0], map[string]bool{}
	f.eachWrite("making a terminal", `claws\.json|^$`, func(name string) change {
		var made clawsReply
		label := name + " of mine" // no pane can be called so, and only the ledger knows it
		return change{do: func() (err error) {
			made, err = f.askClaws(binary, `{"cmd":"create","name":"`+label+`"}`)
			return err
		}, stored: func() bool {
			all := list()
			if all[0] != witness || len(all) > 2 || made.OK && given[made.ID] {
				f.t.Fatalf("after %+v, and the ids %v, the terminals are %+v", made, given, all)
			}
			given[made.ID] = true
			for _, p := range must(f.Panes(f.t.Context(), ""))[1:] {
				must(f.ClosePane(f.t.Context(), p.ID))
			}
			return slices.Contains(all, clawsTerminal{made.ID, label})
		}}
	})
}

func eachWriteOfTheNetworkVariables(t *testing.T, binary string) {
	t.Parallel()
	m := newMachine(t)
	disk := newDisk(t, string(m.home))
	run := func(proxy string, args ...string) error {
		var said bytes.Buffer
		cmd := m.purser(binary, args...)
		cmd.Env, cmd.Stderr = append(cmd.Env, "HTTPS_PROXY="+proxy), &said
		if check(t, disk.launch(cmd)); cmd.Wait() != nil {
			return errors.New(said.String())
		}
		return nil
	}
	kept := func() string {
		env, _, err := home.Load[map[string]string](m.home.Path("network.json"), 1)
		check(t, err)
		return env["HTTPS_PROXY"]
	}
	check(t, run("", "daemon", "start"))
	t.Cleanup(func() { check(t, run("", "daemon", "stop", "--panes")) })
	witness := m.recorder("witness")
	for n, struck := 1, true; struck; n++ {
		was, proxy := kept(), fmt.Sprint("http://127.0.0.1:", n)
		disk.arm(fault{regexp.MustCompile(`network\.json|^$`), n, true})
		daemon, err := m.status().PID, run(proxy, "daemon", "restart")
		failed := disk.repair()
		if struck = failed != ""; struck != (err != nil) || n == 1 && !struck || kept() != proxy && (err == nil || kept() != was) {
			t.Fatalf("after write %d failed (%s), the restart answered %v and left %q", n, failed, err, kept())
		} else if err != nil && (m.status().PID != daemon || !strings.Contains(err.Error(), "space on the disk")) {
			t.Fatalf("after write %d failed (%s), the daemon was replaced, or no fix was named: %v", n, failed, err)
		}
		if check(t, run(proxy, "daemon", "restart")); kept() != proxy {
			t.Fatalf("after write %d failed (%s), running it again left %q", n, failed, kept())
		}
	}
	witness.expect()
}
