package ports

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// listen opens a socket in the test's own process, which is in no pane. Its port can be shared.
func listen(t *testing.T, network, host string, port uint16) (*net.TCPListener, uint16) {
	t.Helper()
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	}}
	config.SetMultipathTCP(false) // which lsof cannot name; the tests of whole panes have it
	l, err := config.Listen(context.Background(), network, net.JoinHostPort(host, fmt.Sprint(port)))
	if errors.Is(err, syscall.EADDRNOTAVAIL) || errors.Is(err, syscall.EAFNOSUPPORT) {
		t.Skipf("this machine has no %s", host)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l.(*net.TCPListener), l.Addr().(*net.TCPAddr).AddrPort().Port()
}

// shell leads a session as a pane's program does, holding the listeners from descriptor 3 on.
type shell struct {
	root int
	in   io.Writer
	out  *bufio.Reader
}

func newShell(t *testing.T, listeners ...*net.TCPListener) *shell {
	cmd := exec.Command("sh")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	for _, l := range listeners {
		f := must(l.File())
		defer f.Close()
		cmd.ExtraFiles = append(cmd.ExtraFiles, f)
	}
	s := &shell{in: must(cmd.StdinPipe()), out: bufio.NewReader(must(cmd.StdoutPipe()))}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	s.root = cmd.Process.Pid
	t.Cleanup(func() { _, _ = syscall.Kill(-s.root, syscall.SIGKILL), cmd.Wait() })
	s.run("echo 0")
	return s
}

// run runs a line that prints a number.
func (s *shell) run(line string) (n int) {
	must(io.WriteString(s.in, line+"\n"))
	must(fmt.Sscan(must(s.out.ReadString('\n')), &n))
	return n
}

func list(roots ...int) (found []string) {
	for _, l := range must((&Watch{Finder: new(Finder)}).List(roots)) {
		found = append(found, fmt.Sprint(l.Root, " ", l.PID, " ", l.Addr))
	}
	return found
}

func TestAPaneHasItsOwnSocketsAndNoOthers(t *testing.T) {
	four, _ := listen(t, "tcp4", "127.0.0.1", 0)
	six, _ := listen(t, "tcp6", "::1", 0)
	listen(t, "tcp4", "127.0.0.1", 0)
	a, b, bare := newShell(t, four), newShell(t, six), newShell(t)
	got, want := list(a.root, b.root, bare.root, 0), []string{fmt.Sprint(a.root, a.root, " ", four.Addr()), fmt.Sprint(b.root, b.root, " ", six.Addr())}
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAJobWhoseParentHasGoneIsStillThePanes(t *testing.T) {
	l, _ := listen(t, "tcp4", "127.0.0.1", 0)
	s := newShell(t, l)
	orphan := s.run(`pid=$(sleep 600 >/dev/null & echo $!); exec 3>&-; echo $pid`)
	if got, want := list(s.root), fmt.Sprint(s.root, orphan, " ", l.Addr()); len(got) != 1 || got[0] != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAChildWithASessionOfItsOwnIsStillThePanes(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip("setsid is not installed")
	}
	l, _ := listen(t, "tcp4", "127.0.0.1", 0)
	s := newShell(t, l)
	child := s.run(`setsid sh -c 'echo $$; exec sleep 600' &`)
	defer func() { _ = syscall.Kill(child, syscall.SIGKILL) }()
	s.run(`exec 3>&-; echo 0`)
	if got, want := list(s.root), fmt.Sprint(s.root, child, " ", l.Addr()); len(got) != 1 || got[0] != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAWatchSeesASocketGo(t *testing.T) {
	l, _ := listen(t, "tcp4", "127.0.0.1", 0)
	s, w := newShell(t, l), &Watch{Finder: new(Finder)}
	before := len(must(w.List([]int{s.root})))
	s.run("exec 3>&-; echo 0")
	if l.Close(); before != 1 || len(must(w.List([]int{s.root}))) != 0 {
		t.Errorf("it listed %d, and then %v", before, w.listing)
	}
}

func TestOnlyThePanesOwnSocketIsDialled(t *testing.T) {
	type bound struct{ network, host string }
	var (
		any4, any6, both = bound{"tcp4", "0.0.0.0"}, bound{"tcp6", "::"}, bound{"tcp", "::"}
		loop4, loop6     = bound{"tcp4", "127.0.0.1"}, bound{"tcp6", "::1"}
	)
	for name, c := range map[string]struct {
		own       bound
		strangers []bound
		// want is the address that is dialled, if any may be.
		want string
	}{
		"IPv4's wildcard":                   {any4, nil, "127.0.0.1"},
		"IPv6's wildcard":                   {any6, nil, "::1"},
		"an address of its own":             {bound{"tcp4", "127.0.0.2"}, []bound{loop4}, "127.0.0.2"},
		"a stranger on IPv4":                {loop6, []bound{loop4}, "::1"},
		"a stranger on IPv6":                {loop4, []bound{loop6}, "127.0.0.1"},
		"a stranger on the wildcard":        {loop4, []bound{any4}, "127.0.0.1"},
		"a stranger who is more specific":   {any4, []bound{loop4}, ""},
		"a stranger who shares the address": {loop4, []bound{loop4}, ""},
		"IPv6 only, and taken":              {any6, []bound{loop6}, ""},
		"both families, one taken":          {both, []bound{loop6}, "127.0.0.1"},
		"both families, both taken":         {both, []bound{loop6, any4}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			l, port := listen(t, c.own.network, c.own.host, sparePort(t))
			s := newShell(t, l)
			for _, stranger := range c.strangers {
				listen(t, stranger.network, stranger.host, port)
			}
			claim, err := new(Finder).Claim(s.root, port)
			if c.want == "" {
				if !errors.Is(err, ErrNotOwned) {
					t.Errorf("got %+v, %v", claim, err)
				}
				return
			}
			conn := must(must(claim, err).Dial(t.Context()))
			defer conn.Close()
			taken := must(l.Accept())
			defer taken.Close()
			if got := conn.RemoteAddr().(*net.TCPAddr).IP.String(); got != c.want || taken.RemoteAddr().(*net.TCPAddr).Port != conn.LocalAddr().(*net.TCPAddr).Port {
				t.Errorf("it dialled %s, want %s", got, c.want)
			}
		})
	}
}

// sparePort is free on every address, and below those that the system hands out.
func sparePort(t *testing.T) uint16 {
	for port := uint16(30000 + os.Getpid()%2000); port < 32768; port++ {
		if l, err := net.Listen("tcp", fmt.Sprint(":", port)); err == nil && l.Close() == nil {
			return port
		}
	}
	t.Fatal("there is no spare port")
	return 0
}

func TestAPortThatChangesHandsBeforeTheDialIsRefused(t *testing.T) {
	for name, paneCloses := range map[string]bool{"taken over": true, "shadowed": false} {
		t.Run(name, func(t *testing.T) {
			l, port := listen(t, "tcp4", "0.0.0.0", sparePort(t))
			s := newShell(t, l)
			claim := must(new(Finder).Claim(s.root, port))
			host := "127.0.0.1"
			if paneCloses {
				s.run("exec 3>&-; echo 0")
				host, _ = "0.0.0.0", l.Close()
			}
			listen(t, "tcp4", host, port)
			if conn, err := claim.Dial(t.Context()); !errors.Is(err, ErrNotOwned) {
				t.Errorf("got %v, %v", conn, err)
			}
		})
	}
}

func TestWhoHeldASocketIsNotTakenOnTrust(t *testing.T) {
	l, port := listen(t, "tcp4", "127.0.0.1", 0)
	s, other, f := newShell(t, l), newShell(t), new(Finder)
	must(f.Claim(s.root, port))
	if _, err := f.Claim(other.root, port); !errors.Is(err, ErrNotOwned) {
		t.Errorf("for another pane: %v", err)
	}
	if _, err := f.Claim(0, port); !errors.Is(err, ErrNotOwned) {
		t.Errorf("for a pane that has ended: %v", err)
	}
	s.run("exec 3>&-; echo 0") // the test still holds it
	if _, err := f.Claim(s.root, port); !errors.Is(err, ErrNotOwned) {
		t.Errorf("once the pane has closed it: %v", err)
	}
}

// agrees checks that a way of reading sockets finds a listener of each form, and not a connection.
func agrees(t *testing.T, read func(port uint16) ([]socket, error)) {
	for _, c := range [][2]string{{"tcp4", "127.0.0.1"}, {"tcp4", "0.0.0.0"}, {"tcp6", "::1"}, {"tcp6", "::"}} {
		l, port := listen(t, c[0], c[1], sparePort(t))
		own := must(listening(port))
		conn := must(net.Dial("tcp", netip.AddrPortFrom(own[0].dialledAt()[0], port).String()))
		got, want := must(read(port)), netip.AddrPortFrom(netip.MustParseAddr(c[1]), port)
		if len(got) != 1 || got[0].addr != want || got[0].id != own[0].id {
			t.Errorf("got %+v, want %v as in %+v", got, want, own)
		}
		if !slices.ContainsFunc(must(read(0)), func(s socket) bool { return s.addr == want }) {
			t.Errorf("%v is not among all", want)
		}
		conn.Close()
		if l.Close(); len(must(read(port))) != 0 {
			t.Errorf("%v outlives its socket", want)
		}
	}
}

func TestLsofIsRead(t *testing.T) {
	program, err := exec.LookPath("lsof")
	if err != nil {
		t.Skip("lsof is not installed")
	}
	agrees(t, func(port uint16) ([]socket, error) { return fromLsof(program, port) })
	l, port := listen(t, "tcp4", "127.0.0.1", 0)
	s := newShell(t, l)
	if got := must(fromLsof(program, port)); len(got) != 1 || !slices.Contains(got[0].pids, s.root) || !slices.Contains(got[0].pids, os.Getpid()) {
		t.Errorf("a socket with two holders: %+v", got)
	}
}
