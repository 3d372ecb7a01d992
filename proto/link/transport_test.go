package link

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
)

func TestCall(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/token":
			_, _ = io.WriteString(w, `"`+r.Header.Get("Authorization")+`"`)
		case "/denied":
			http.Error(w, `{"error":{"code":"denied","message":"not you"}}`, http.StatusForbidden)
		case "/moved":
			http.Redirect(w, r, "/token", http.StatusFound)
		default:
			http.Error(w, "<html>", http.StatusBadGateway)
		}
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	pin := Pin(server.Certificate())
	var got string
	check(t, NewServer(proto.Endpoint{URL: server.URL, Pin: pin}, "key").Call(t.Context(), http.MethodGet, "/token", nil, &got))
	if got != "Bearer key" {
		t.Errorf("the server saw %q", got)
	}
	for _, c := range []struct {
		pin, route string
		code       proto.Code
		says       string
	}{
		{pin, "/denied", proto.CodeDenied, "not you"},
		{pin, "/moved", proto.CodeUnreachable, "302"},
		{pin, "/proxy", proto.CodeUnreachable, "502"},
		{strings.Repeat("0", 64), "/token", proto.CodeUnreachable, "pinned"},
		{"", "/token", proto.CodeUnreachable, "certificate"},
	} {
		s := NewServer(proto.Endpoint{URL: server.URL, Pin: c.pin}, "key")
		_, dialErr := s.Dial(t.Context(), c.route)
		for _, err := range []error{dialErr, s.Call(t.Context(), http.MethodGet, c.route, nil, &got)} {
			if proto.CodeOf(err) != c.code || !strings.Contains(err.Error(), c.says) {
				t.Errorf("%+v: got %v", c, err)
			}
		}
	}
}

// socketPair returns both ends of a WebSocket, and what cuts the server's.
func socketPair(t *testing.T) (client, server net.Conn, cut func()) {
	ctx, cut := context.WithCancel(t.Context())
	t.Cleanup(cut)
	conns := make(chan net.Conn, 1)
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, err := Accept(ctx, w, r); err == nil {
			conns <- conn
		}
	}))
	t.Cleanup(listener.Close)
	client, err := NewServer(proto.Endpoint{URL: listener.URL}, "").Dial(t.Context(), "/")
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client, <-conns, cut
}

func TestAcceptRefusesOtherPages(t *testing.T) {
	r, w := httptest.NewRequest(http.MethodGet, "http://team.example/", nil), httptest.NewRecorder()
	r.Header = http.Header{
		"Connection": {"Upgrade"}, "Upgrade": {"websocket"}, "Origin": {"http://other.example"},
		"Sec-Websocket-Version": {"13"}, "Sec-Websocket-Key": {"AAAAAAAAAAAAAAAAAAAAAA=="},
	}
	if _, err := Accept(t.Context(), w, r); err == nil || w.Code != http.StatusForbidden {
		t.Errorf("got %d, %v", w.Code, err)
	}
}

func TestCloseDeliversWhileAReadIsUnderWay(t *testing.T) {
	client, server, _ := socketPair(t)
	const size = 1 << 20
	go func() { _, _ = io.Copy(io.Discard, server) }()
	go func() {
		_, _ = server.Write(make([]byte, size))
		_ = server.Close()
	}()
	for got := 0; got < size; got += 1 << 10 {
		_, err := io.ReadFull(client, make([]byte, 1<<10))
		check(t, err)
		_, err = client.Write([]byte("ack"))
		check(t, err)
	}
	if rest, err := io.ReadAll(client); err != nil || len(rest) != 0 {
		t.Errorf("the stream ended with %d bytes and %v", len(rest), err)
	}
}

func TestCancellingCutsAClose(t *testing.T) {
	_, server, cut := socketPair(t) // the client never reads, so it never agrees to the close
	began := time.Now()
	go cut()
	_ = server.Close()
	if took := time.Since(began); took > 4*time.Second {
		t.Errorf("Close took %v", took)
	}
}

func TestMux(t *testing.T) {
	client, server, _ := socketPair(t)
	daemon, err := DialMux(client)
	check(t, err)
	hub, err := AcceptMux(server)
	check(t, err)
	defer hub.Close()
	pair := func() (opened, accepted net.Conn) {
		opened, err := hub.Open()
		check(t, err)
		accepted, err = daemon.Accept()
		check(t, err)
		return opened, accepted
	}
	stalled, _ := pair()
	stopped := make(chan error)
	go func() {
		_, err := stalled.Write(make([]byte, 2*streamWindow))
		stopped <- err
	}()

	from, to := pair()
	_, err = io.WriteString(from, "past the stalled stream")
	check(t, err)
	check(t, from.Close())
	if got, err := io.ReadAll(to); err != nil || string(got) != "past the stalled stream" {
		t.Errorf("got %q, %v", got, err)
	}
	check(t, stalled.Close())
	if <-stopped == nil {
		t.Error("a write that nobody read succeeded")
	}
	check(t, daemon.Close())
	<-hub.Done()
}

func TestADataFrameIsOneWrite(t *testing.T) {
	conn := new(tape)
	j := &joined{Conn: conn}
	ping, header := "\x00\x02\x00\x01\x00\x00\x00\x00\x00\x00\x00\x07", "\x00\x00\x00\x00\x00\x00\x00\x01\x00\x00\x00\x0c"
	for _, part := range []string{ping, header, header} { // the body looks like a header
		if n, err := io.WriteString(j, part); err != nil || n != len(part) {
			t.Fatalf("wrote %d, %v", n, err)
		}
	}
	if conn.writes != 2 || conn.data.String() != ping+header+header {
		t.Errorf("got %q in %d writes", conn.data.String(), conn.writes)
	}
}
