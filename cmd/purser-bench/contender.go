package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
)

// The size of every pane and terminal, and the scrollback of both contenders.
const (
	cols, rows = 120, 40
	scrollback = 10000
)

// scratch is a directory that is also the HOME of all that runs in it.
type scratch struct {
	dir, purser string
	cleanups    []func()
}

func (b *bench) scratch() *scratch {
	dir, err := os.MkdirTemp(b.dir, "")
	must(err)
	return &scratch{dir: dir, purser: b.purser}
}

func (s *scratch) path(name string) string { return filepath.Join(s.dir, name) }

func (s *scratch) command(argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "PURSER_HOME=" + s.path("state"), "SHELL=/bin/sh",
		"TERM=xterm-256color", "COLORTERM=truecolor", "LANG=C.UTF-8"}
	return cmd
}

func (s *scratch) output(argv ...string) string {
	cmd := s.command(argv...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		must(fmt.Errorf("%q: %w: %s", argv, err, stderr.String()))
	}
	return strings.TrimSpace(string(out))
}

// background starts a process that runs until close.
func (s *scratch) background(cmd *exec.Cmd) {
	must(cmd.Start())
	s.cleanups = append(s.cleanups, func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
}

func (s *scratch) close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	if _, err := os.Stat(s.path("state")); err == nil { // many commands start a daemon unasked
		_ = s.command(s.purser, "daemon", "stop", "--panes").Run()
	}
	_ = os.RemoveAll(s.dir) // the run's directory goes in the end
}

// contender is a multiplexer in a scratch directory of its own.
type contender struct {
	*scratch
	// open starts a pane that runs a script.
	open func(name, script string)
	// attach, send and screen are commands on the pane "main", which is the first to be opened.
	attach       func() *exec.Cmd
	send, screen []string
	// servers returns the processes whose memory and time count.
	servers func() []int
	// guest is the home that attaches, if that is another.
	guest *scratch
	// relay is the id of the team's server, if there is one. ssh holds the options that reach its sshd as
	// the host "far", if there is one.
	relay int
	ssh   []string
	// pin is the server's.
	pin string
}

func (b *bench) newPurser() *contender {
	s := b.scratch()
	return &contender{
		scratch: s,
		open: func(name, script string) {
			s.output(b.purser, "new", name, "--size", fmt.Sprint(cols, "x", rows), "--", "sh", "-c", script)
		},
		attach: func() *exec.Cmd { return s.command(b.purser, "attach", "main") },
		send:   []string{b.purser, "send", "main", "x"},
		screen: []string{b.purser, "screen", "main"},
		servers: func() []int {
			var status proto.DaemonStatus
			must(json.Unmarshal([]byte(s.output(b.purser, "daemon", "status", "--json")), &status))
			return []int{status.PID, status.KeeperPID}
		},
	}
}

func (b *bench) newTmux() *contender {
	s := b.scratch()
	must(os.WriteFile(s.path("tmux.conf"), fmt.Appendf(nil, "set -g status off\nset -g history-limit %d\n", scrollback), 0o600))
	tmux := func(args ...string) []string {
		return append([]string{"tmux", "-u", "-S", s.path("tmux.sock"), "-f", s.path("tmux.conf")}, args...)
	}
	s.cleanups = append(s.cleanups, func() { _ = s.command(tmux("kill-server")...).Run() })
	return &contender{
		scratch: s,
		open: func(name, script string) {
			if name == "main" {
				s.output(tmux("new-session", "-d", "-x", strconv.Itoa(cols), "-y", strconv.Itoa(rows), "sh", "-c", script)...)
			} else {
				s.output(tmux("new-window", "-d", "sh", "-c", script)...)
			}
		},
		attach: func() *exec.Cmd { return s.command(tmux("attach")...) },
		send:   tmux("send-keys", "x"),
		screen: tmux("capture-pane", "-p"),
		servers: func() []int {
			pid, err := strconv.Atoi(s.output(tmux("display-message", "-p", "#{pid}")...))
			must(err)
			return []int{pid}
		},
	}
}

// newBare runs the one pane's script on the terminal itself: the floor that the kernel sets.
func (b *bench) newBare() *contender {
	c := &contender{scratch: b.scratch()}
	c.open = func(_, script string) { c.attach = func() *exec.Cmd { return c.command("sh", "-c", script) } }
	return c
}

// newRelayed attaches from a second home, through a server with TLS.
func (b *bench) newRelayed() *contender {
	c, guest := b.newPurser(), b.scratch()
	c.guest, c.cleanups = guest, append(c.cleanups, guest.close)
	server := b.serve(c.scratch)
	c.relay, c.pin = server.cmd.Process.Pid, server.Public.Pin
	c.output(b.purser, "join", server.OwnerCode, "--as", "host", "--machine", "far")
	guest.output(b.purser, "join", c.output(b.purser, "invite", "guest"), "--no-machine")
	c.output(b.purser, "grant", "far", "--to", "guest", "--caps", "control", "--on", "pane:*")
	c.attach = func() *exec.Cmd { return guest.command(b.purser, "attach", "far/main") }
	return c
}

// newSSH attaches to tmux through an sshd of its own, which knows only keys made for the purpose.
func (b *bench) newSSH() *contender {
	sshd, err := exec.LookPath("sshd")
	if err != nil {
		sshd, err = exec.LookPath("/usr/sbin/sshd")
	}
	must(err)
	me, err := user.Current()
	must(err)
	if me.Uid == "0" {
		must(os.MkdirAll("/run/sshd", 0o755)) // where it drops its privileges
	}
	c, address := b.newTmux(), spareAddress()
	for _, key := range []string{"host", "user"} {
		c.output("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", c.path(key))
	}
	c.background(c.command(sshd, "-D", "-f", "/dev/null", "-h", c.path("host"), "-o", "ListenAddress="+address.String(), "-o", "PidFile=none",
		"-o", "AuthorizedKeysFile="+c.path("user.pub"), "-o", "StrictModes=no", "-o", "PasswordAuthentication=no",
		"-o", "KbdInteractiveAuthentication=no", "-o", "PermitUserRC=no", "-o", "SetEnv=HOME="+c.dir, "-o", "Subsystem=sftp internal-sftp"))
	awaitListener(address)
	remote := c.attach().Args
	c.ssh = []string{"-F", "/dev/null", "-q", "-i", c.path("user"), "-o", "IdentitiesOnly=yes", "-o", "IdentityAgent=none",
		"-o", "UserKnownHostsFile=" + c.path("known"), "-o", "StrictHostKeyChecking=accept-new", "-o", "BatchMode=yes",
		"-o", "HostName=127.0.0.1", "-o", "Port=" + strconv.Itoa(address.Port), "-o", "User=" + me.Username}
	c.attach = func() *exec.Cmd {
		return c.command(slices.Concat([]string{"ssh", "-tt"}, c.ssh, []string{"far"}, remote)...)
	}
	return c
}

func spareAddress() *net.TCPAddr {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr)
}

func awaitListener(address *net.TCPAddr) {
	until("a listener on "+address.String(), func() bool {
		conn, err := net.Dial("tcp", address.String())
		return err == nil && conn.Close() == nil
	})
}
