package fleettest

import (
	"encoding/json"
	"os/exec"
	"syscall"
	"testing"

	"github.com/purserhq/purser/proto"
)

// Server is a `purser serve` on loopback.
type Server struct {
	proto.Hosting
	home  *Home
	flags []string
	cmd   *exec.Cmd
}

// NewServer starts a server, with more flags if given.
func NewServer(t testing.TB, flags ...string) *Server {
	t.Helper()
	return NewServerAt(t, "127.0.0.1:0", flags...)
}

// NewServerAt is NewServer at that address.
func NewServerAt(t testing.TB, listen string, flags ...string) *Server {
	t.Helper()
	s := &Server{home: NewHome(t), flags: flags}
	s.Listen = listen
	s.Start()
	t.Cleanup(s.Kill)
	return s
}

// Start starts the server again after Kill, at the same address.
func (s *Server) Start() {
	s.home.t.Helper()
	s.cmd = s.home.Command(append([]string{"serve", "--json", "--listen", s.Listen}, s.flags...)...)
	out, err := s.cmd.StdoutPipe()
	if err == nil {
		err = s.cmd.Start()
	}
	var said json.RawMessage
	if s.Hosting = (proto.Hosting{}); err == nil {
		err = json.NewDecoder(out).Decode(&said)
	}
	if err == nil {
		err = json.Unmarshal(said, &s.Hosting)
	}
	if err != nil || s.Listen == "" {
		s.home.t.Fatalf("the server did not start: %s (%v)", said, err)
	}
}

// Host is the home on the server's host, whose commands find its data.
func (s *Server) Host() *Home { return s.home }

// Signal sends the server a signal.
func (s *Server) Signal(signal syscall.Signal) {
	if err := s.cmd.Process.Signal(signal); err != nil {
		s.home.t.Fatal(err)
	}
}

// Kill ends the server with SIGKILL.
func (s *Server) Kill() {
	_ = s.cmd.Process.Signal(syscall.SIGKILL) // it may have been killed already
	_ = s.cmd.Wait()
}

// Team is a server and two members: alice, its owner, on the machine alpha, and bob on beta.
type Team struct {
	Server     *Server
	Alice, Bob *Home
}

// NewTeam makes a team whose server runs with these flags. Nothing is granted.
func NewTeam(t testing.TB, flags ...string) *Team {
	t.Helper()
	team := &Team{Server: NewServer(t, flags...), Alice: NewHome(t), Bob: NewHome(t)}
	team.Alice.Run("join", team.Server.OwnerCode, "--as", "alice", "--machine", "alpha")
	team.Bob.Run("join", team.Alice.Run("invite", "bob"), "--machine", "beta")
	return team
}

// Add has alice invite one more member, who enrols no machine.
func (team *Team) Add(name string, flags ...string) *Home {
	team.Alice.t.Helper()
	h := NewHome(team.Alice.t)
	h.Run("join", team.Alice.Run(append([]string{"invite", name}, flags...)...), "--no-machine")
	return h
}

// Route is a way for a viewer to reach the panes of a host.
type Route struct {
	// Host runs the panes, and Viewer names one Prefix+NAME.
	Host, Viewer *Home
	Prefix       string
}

// EachRoute runs a test twice, in parallel: on one machine, and through the relay as a member who
// may type in every pane.
func EachRoute(t *testing.T, test func(t *testing.T, r Route)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) {
		t.Parallel()
		h := NewHome(t)
		test(t, Route{Host: h, Viewer: h})
	})
	t.Run("relayed", func(t *testing.T) {
		t.Parallel()
		team := NewTeam(t)
		team.Alice.Run("grant", "alpha", "--to", "bob", "--caps", "control", "--on", "pane:*", "--history", "--ttl", "never")
		test(t, Route{Host: team.Alice, Viewer: team.Bob, Prefix: "alpha/"})
	})
}
