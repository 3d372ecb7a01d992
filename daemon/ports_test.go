package daemon

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/link"
)

// With the argument echo-server, the test binary is a pane's program. It prints its port, and how each connection ended.
func init() {
	if len(os.Args) != 2 || os.Args[1] != "echo-server" {
		return
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	for fmt.Println(l.Addr().(*net.TCPAddr).Port); err == nil; {
		var conn net.Conn
		if conn, err = l.Accept(); err == nil {
			go func() {
				n, err := io.Copy(struct{ io.Writer }{conn}, struct{ io.Reader }{conn})
				fmt.Printf("%d bytes, reset %v\n", n, errors.Is(err, syscall.ECONNRESET))
				conn.Close()
			}()
		}
	}
	os.Exit(1)
}

func init() {
	prepare := func(b *bench) (string, string, access.Target) {
		s := b.echoServer()
		return s.pane, s.args, s.target
	}
	targetCases[proto.OpPorts] = targetCase{listing: true, prepare: func(b *bench) (string, string, access.Target) { return "", "{}", b.echoServer().target }}
	targetCases[proto.OpForward] = targetCase{admits: "ports operate", prepare: prepare}
	targetCases[proto.OpConnect] = targetCase{admits: "ports operate", prepare: prepare}
}

type echoServer struct {
	b                *bench
	pane, name, args string
	port             int
	target           access.Target
}

func (b *bench) echoServer() *echoServer {
	s := &echoServer{b: b, pane: b.pane(os.Args[0] + " echo-server; exec cat")}
	b.until("the server's port", func() bool { _, err := fmt.Sscanf(s.said(), "%d\n", &s.port); return err == nil })
	s.name, s.args, s.target = b.panes.Find(s.pane).Info().Name, fmt.Sprintf(`{"port":%d}`, s.port), access.Port(s.pane, s.port)
	return s
}

func (s *echoServer) said() (text string) {
	_ = s.b.client.Read(s.b.t.Context(), s.pane, proto.ReadArgs{}, func(out proto.Output) error { text = out.Text; return nil })
	return text
}

func (s *echoServer) says(text string) {
	s.b.t.Helper()
	s.b.until("the server to say "+text, func() bool { return strings.Contains(s.said(), text) })
}

// connect returns a guest's connection, over which five bytes have been there and back.
func (s *echoServer) connect() *link.Stream {
	s.b.t.Helper()
	stream, refusal := s.b.relay("guest", proto.OpConnect, s.pane, s.args)
	if refusal != nil {
		s.b.t.Fatal(refusal)
	}
	_ = stream.WriteFrame(proto.FrameData, []byte("hello"))
	if kind, payload, err := stream.ReadFrame(proto.MaxMessage); kind != proto.FrameData || string(payload) != "hello" {
		s.b.t.Fatalf("got frame %d %q, %v", kind, payload, err)
	}
	return stream
}

// guestPorts asks as bench.relay does, but keeps the result.
func (b *bench) guestPorts(pane string) (ports []proto.Port, refusal *proto.Error) {
	ours, theirs := net.Pipe()
	defer ours.Close()
	go b.serveRelayed(b.t.Context(), theirs)
	fmt.Fprintf(ours, `{"caller":{"id":"guest","name":"guest"}}`+"\n"+`{"op":%q,"pane":%q}`+"\n", proto.OpPorts, pane)
	reply := struct {
		Result *[]proto.Port
		Error  *proto.Error
	}{Result: &ports}
	if err := json.NewDecoder(ours).Decode(&reply); err != nil {
		b.t.Fatal(err)
	}
	return ports, reply.Error
}

func TestPortsAreListedByTheirOwnGrants(t *testing.T) {
	b := newBench(t)
	one, two := b.echoServer(), b.echoServer()
	for _, c := range []struct {
		grant access.Grant
		want  string
	}{
		{access.Grant{Caps: access.Control, On: access.AllPanes}, ""},
		{access.Grant{Caps: access.Ports, On: access.Port(one.pane, two.port)}, ""},
		{access.Grant{Caps: access.View, On: one.target}, fmt.Sprint(one.port, " view false;")},
		{access.Grant{Caps: access.Ports, On: "port:*"}, fmt.Sprint(one.port, " view,ports false;", two.port, " view,ports false;")},
		{access.Grant{Caps: access.Operate, On: access.Machine}, fmt.Sprint(one.port, " view,ports true;", two.port, " view,ports true;")},
	} {
		b.grant(c.grant)
		ports, refusal := b.guestPorts("")
		got := ""
		for _, p := range ports {
			got += fmt.Sprint(p.Port, " ", p.Caps, " ", p.Program != "", ";")
		}
		if got != c.want || refusal != nil {
			t.Errorf("with %s on %s: got %q, %v; want %q", c.grant.Caps, c.grant.On, got, refusal, c.want)
		}
	}
}

func TestAHiddenPortOrPaneLooksLikeAMissingOne(t *testing.T) {
	b := newBench(t)
	s, quiet := b.echoServer(), b.panes.Find(b.pane("exec cat")).Info()
	answer := func(op, pane, args string) string {
		stream, refusal := b.relay("guest", op, pane, args)
		if stream.Close(); refusal == nil {
			return "admitted"
		}
		return string(refusal.Code) + strings.ReplaceAll(refusal.Message, pane, "PANE")
	}
	resuming := fmt.Sprintf(`{"port":%d,"resume":true}`, s.port)
	for hidden, grant := range map[string]access.Grant{
		s.name:     {Caps: access.Ports, On: access.Port(quiet.ID, s.port)},
		s.pane:     {Caps: access.Files, On: "root:/srv"},
		quiet.Name: {Caps: access.Ports, On: "port:*"},
		quiet.ID:   {Caps: access.View, On: "port:*"},
	} {
		b.grant(grant)
		for _, op := range []string{proto.OpPorts, proto.OpForward, proto.OpConnect} {
			args := resuming
			if hidden == quiet.ID { // whoever has the id of a pane has been shown it
				args = s.args
			}
			if got, want := answer(op, hidden, args), answer(op, "nowhere", args); got != want || !strings.HasPrefix(got, "not_found") {
				t.Errorf("%s of %s with %s: got %q, and for a missing pane %q", op, hidden, grant.On, got, want)
			}
		}
	}
	b.grant(access.Grant{Caps: access.Ports, On: access.Port(quiet.ID, 80)})
	if ports, refusal := b.guestPorts(quiet.Name); len(ports) != 0 || refusal != nil {
		t.Errorf("a pane that the grant names, before it listens: %v, %v", ports, refusal)
	}
}

func TestAGrantOnAPanesPortReachesNobodyElses(t *testing.T) {
	b := newBench(t)
	s, other := b.echoServer(), b.pane("exec cat")
	b.grant(access.Grant{Caps: access.Ports, On: access.Port(other, s.port)})
	if _, refusal := b.relay("guest", proto.OpConnect, other, s.args); refusal == nil || refusal.Code != proto.CodeNotFound {
		t.Errorf("got %v", refusal)
	}
	for _, args := range []string{`{}`, `{"port":-1}`, fmt.Sprintf(`{"port":%d}`, s.port+1<<16), `{"port":"80"}`} {
		b.grant(access.Grant{Caps: access.Ports, On: "port:*"})
		if _, refusal := b.relay("guest", proto.OpConnect, s.pane, args); refusal == nil || refusal.Code != proto.CodeInvalid {
			t.Errorf("%s: got %v", args, refusal)
		}
	}
}

func TestAConnectionIsResetWhenItsGrantEnds(t *testing.T) {
	for name, c := range map[string]struct {
		next access.Grant
		want proto.Code
	}{
		"revoked":  {access.Grant{ID: "g2", Caps: access.Control, On: access.AllPanes}, proto.CodeAccessRevoked},
		"narrowed": {access.Grant{ID: "g1", Caps: access.View, On: "port:*"}, proto.CodeAccessRevoked},
		"expired":  {access.Grant{ID: "g1", Caps: access.Ports, On: "port:*", Expires: time.Now().Add(-time.Second)}, proto.CodeAccessExpired},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			s := b.echoServer()
			b.grant(access.Grant{ID: "g1", Caps: access.Ports, On: "port:*"})
			stream := s.connect()
			if b.grant(c.next); ending(t, stream) != c.want {
				t.Errorf("it did not end with %s", c.want)
			}
			s.says("5 bytes, reset true")
		})
	}
}

// The clock alone passes the grant's end here, so nothing has yet told the stream.
func TestNoByteReachesAPortAfterItsGrantEnds(t *testing.T) {
	b := newBench(t)
	s := b.echoServer()
	b.grant(access.Grant{Caps: access.Ports, On: s.target, Expires: time.Now().Add(30 * time.Second)})
	stream := s.connect()
	b.skew.Store(int64(30 * time.Second))
	_ = stream.WriteFrame(proto.FrameData, []byte("late"))
	if got := ending(t, stream); got != proto.CodeAccessExpired {
		t.Errorf("it ended with %s", got)
	}
	s.says("5 bytes, reset true")
}

func TestConnectionsAreBoundedAndSoIsTheirRecord(t *testing.T) {
	const connections = 100
	b := newBench(t)
	s := b.echoServer()
	b.grant(access.Grant{Caps: access.Ports, On: s.target})
	for range connections {
		stream := s.connect()
		_ = stream.WriteFrame(proto.FrameEOF, nil)
		if got := ending(t, stream); got != proto.CodeClosed {
			t.Fatalf("it ended with %s", got)
		}
		stream.Close()
	}
	b.until("all to be given back", func() bool { b.ports.mu.Lock(); defer b.ports.mu.Unlock(); return len(b.ports.open) == 0 })
	for range maxConnections {
		if _, err := b.ports.take("guest"); err != nil {
			t.Fatal(err)
		}
	}
	if _, refusal := b.relay("guest", proto.OpConnect, s.pane, s.args); refusal == nil || refusal.Code != proto.CodeTooLarge {
		t.Errorf("past the limit: %v", refusal)
	}
	entries, err := b.audit.Read(t.Context(), audit.Query{Who: "guest", Pane: s.pane})
	tally := map[audit.Event]int{}
	for _, e := range entries {
		if e.On == string(s.target) {
			tally[e.Event] += max(e.Count, int(e.Bytes), 1)
		}
	}
	if err != nil || len(entries) >= connections || tally[audit.Admitted] != connections+1 || tally[audit.Refused] != 1 || tally[audit.Forwarded] != 10*connections {
		t.Errorf("%d entries come to %v (%v)", len(entries), tally, err)
	}
}
