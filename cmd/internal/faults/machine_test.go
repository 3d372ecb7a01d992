package faults

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/proto/screen"
)

// machine is a home, and the client of whoever is at it.
type machine struct {
	*client.Client
	t    *testing.T
	home home.Dir
	// work is a folder beside the home, which no fault reaches.
	work string
	// ahead moves the clock of a daemon that runs in the test's process.
	ahead atomic.Int64

	// These are for a daemon in a process of its own, which launch starts.
	launch    func(*exec.Cmd) error
	auditSize int64
	webhook   string
	process   *exec.Cmd
	log       bytes.Buffer
}

func newMachine(t *testing.T) *machine {
	work := must(filepath.EvalSymlinks(must(os.MkdirTemp("", "pt")))) // t.TempDir's name is too long for a socket
	t.Cleanup(func() { os.RemoveAll(work) })
	m := &machine{t: t, work: work, home: home.Dir(filepath.Join(work, "state")), launch: (*exec.Cmd).Start, auditSize: daemon.DefaultConfig().AuditSize}
	check(t, m.home.Prepare())
	m.Client = client.New(m.home, nil)
	return m
}

// serveHere runs the daemon in the test's process.
func (m *machine) serveHere() *machine {
	settings := daemonSettings(m.home, io.Discard)
	settings.Now = func() time.Time { return time.Now().Add(time.Duration(m.ahead.Load())) }
	d, served := must(daemon.New(m.t.Context(), settings, daemon.DefaultConfig())), make(chan error, 1)
	go func() { served <- d.Serve(context.Background()) }()
	m.t.Cleanup(func() {
		check(m.t, m.Stop(context.Background(), proto.StopArgs{Panes: true}))
		check(m.t, <-served)
	})
	return m
}

// serveApart runs the daemon in a process of its own.
func (m *machine) serveApart() *machine {
	check(m.t, m.start())
	m.t.Cleanup(func() {
		m.kill()
		check(m.t, m.start())
		check(m.t, m.Stop(context.Background(), proto.StopArgs{Panes: true}))
		m.kill()
		if log := m.log.String(); strings.Contains(log, "goroutine ") || strings.Contains(log, "DATA RACE") {
			m.t.Errorf("a daemon panicked or raced:\n%s", log)
		} else if m.t.Failed() {
			m.t.Logf("the end of the daemons' log:\n%s", log[max(len(log)-2000, 0):])
		}
	})
	return m
}

func (m *machine) start() error {
	cmd := exec.Command(must(os.Executable()), "daemon", strconv.FormatInt(m.auditSize, 10), m.webhook)
	cmd.Env, cmd.Stderr = append(os.Environ(), "PURSER_HOME="+string(m.home)), &m.log
	must(cmd.StdinPipe())
	out := must(cmd.StdoutPipe())
	check(m.t, m.launch(cmd))
	if m.process = cmd; errOf(bufio.NewReader(out).ReadString('\n')) != nil {
		m.kill()
		return fmt.Errorf("the daemon did not start: %s", m.log.Bytes()[max(m.log.Len()-500, 0):])
	}
	return nil
}

func (m *machine) kill() {
	if m.process != nil {
		_, _ = m.process.Process.Kill(), m.process.Wait() // it may have ended, and otherwise ends badly
		m.process = nil
	}
}

// crash replaces the daemon, giving it no chance to store anything.
func (m *machine) crash() {
	m.t.Helper()
	m.kill()
	check(m.t, m.start())
}

func (m *machine) status() proto.DaemonStatus { return must(m.Status(m.t.Context())) }

// awaitProblem waits until the daemon says that it has one, with these words.
func (m *machine) awaitProblem(words string) {
	m.t.Helper()
	fleettest.Until(m.t, "the daemon to say "+words, func() (bool, any) {
		problems := m.status().Problems
		return slices.ContainsFunc(problems, func(p string) bool { return strings.Contains(p, words) }), problems
	})
}

func (m *machine) awaitNoProblem() {
	m.t.Helper()
	fleettest.Until(m.t, "the daemon to have no problem", func() (bool, any) {
		problems := m.status().Problems
		return len(problems) == 0, problems
	})
}

// awaitLink waits until the machine is linked, and online to its custodian.
func (m *machine) awaitLink() {
	m.t.Helper()
	fleettest.Until(m.t, "the link", func() (bool, any) {
		status := m.status()
		return status.Linked && online(m.t, m.Client, status.Machine), status
	})
}

func online(t *testing.T, who *client.Client, name string) bool {
	machines, _ := who.Machines(t.Context()) // with no server, none is
	return slices.ContainsFunc(machines, func(m proto.Machine) bool { return m.Name == name && m.Online })
}

// revokeHere asks only the daemon, where a client would go on to the server.
func (m *machine) revokeHere(grant string) error {
	conn := must(net.Dial("unix", m.home.Socket()))
	defer conn.Close()
	stream := link.NewStream(conn)
	check(m.t, stream.WriteLine(proto.Request{Op: proto.OpRevoke, Args: fmt.Appendf(nil, `{"ids":[%q]}`, grant)}))
	var reply proto.Reply
	if check(m.t, stream.ReadLine(&reply, proto.MaxMessage)); reply.Error != nil {
		return reply.Error
	}
	return nil
}

func (m *machine) checkAudit() {
	m.t.Helper()
	if verdict, err := m.VerifyAudit(m.t.Context(), ""); err != nil || verdict.Fault != nil {
		m.t.Fatalf("the audit log does not verify: %v, %v", verdict.Fault, err)
	}
}

// recorder is a pane whose program keeps all that is typed in it.
type recorder struct {
	proto.Pane
	m    *machine
	file string
}

func (m *machine) recorderArgs(name string) proto.NewArgs {
	return proto.NewArgs{Name: name, Dir: m.work, Command: []string{"sh", "-c", `exec cat >>"$0.typed"`, name}, BaseEnv: os.Environ()}
}

func (m *machine) recorder(name string) recorder {
	return recorder{must(m.NewPane(m.t.Context(), "", m.recorderArgs(name))), m, filepath.Join(m.work, name+".typed")}
}

// send types a line.
func (r recorder) send(who *client.Client, line string) error {
	ref := r.ID
	if who != r.m.Client {
		ref = client.Ref(r.Pane)
	}
	return errOf(who.Send(r.m.t.Context(), ref, client.Input{Text: []byte(line), Enter: true, Force: true}))
}

// awaitLine returns the lines that the program has read, once one of them is line.
func (r recorder) awaitLine(line string) (lines []string) {
	r.m.t.Helper()
	fleettest.Until(r.m.t, r.Name+" to read "+line, func() (bool, any) {
		text, _ := os.ReadFile(r.file) // the program may have yet to make it
		lines = strings.Fields(string(text))
		return slices.Contains(lines, line), lines
	})
	return lines
}

// expect fails unless the pane's first program still runs, and has read those lines and no other.
func (r recorder) expect(lines ...string) {
	r.m.t.Helper()
	check(r.m.t, r.send(r.m.Client, "end"))
	got := r.awaitLine("end")
	if p := must(r.m.Pane(r.m.t.Context(), r.ID)); p.PID != r.PID || p.ExitCode != nil || !slices.Equal(got[:len(got)-1], lines) {
		r.m.t.Fatalf("%s read %q, and should have read %q; it is now %+v", r.Name, got, lines, p)
	}
}

// readLog returns all of a pane's log, and whether a gap is marked in it.
func (r recorder) readLog() (log string, gapped bool) {
	for page := (proto.Output{Total: 1}); page.NextOffset < page.Total; log, gapped = log+page.Text, gapped || page.Gap {
		check(r.m.t, r.m.Read(r.m.t.Context(), r.ID, proto.ReadArgs{From: page.NextOffset}, func(o proto.Output) error {
			page = o
			return nil
		}))
	}
	return log, gapped
}

func (r recorder) awaitLogged(text string) {
	r.m.t.Helper()
	fleettest.Until(r.m.t, "the log to hold "+text, func() (bool, any) {
		log, _ := r.readLog()
		return strings.Contains(log, text), log
	})
}

func (r recorder) shows(text string) bool {
	return slices.ContainsFunc(must(r.m.Screen(r.m.t.Context(), r.ID, 0)).Lines, func(l []byte) bool { return strings.Contains(screen.Line(l).Text(), text) })
}

func isGap(e audit.Entry) bool { return e.Event == audit.Gap }
