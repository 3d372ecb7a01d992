package keeper

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"testing"
)

// answering returns a client of a keeper that gives one reply, and all that the client then wrote to it.
func answering(t *testing.T, reply string) (Client, <-chan string) {
	l, err := net.Listen("unix", filepath.Join(t.TempDir(), "k"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	heard := make(chan string, 1)
	go func() {
		if conn, err := l.Accept(); err == nil {
			defer conn.Close()
			in := bufio.NewReader(conn)
			request, _ := in.ReadString('\n')
			fmt.Fprintf(conn, "\x00%s\n", reply)
			rest, _ := io.ReadAll(in)
			heard <- request + string(rest)
		}
	}()
	return Client{Socket: l.Addr().String()}, heard
}

func TestANewerKeeperIsRefused(t *testing.T) {
	c, _ := answering(t, fmt.Sprintf(`{"protocol":%d}`, protocol+1))
	if _, err := c.Hello(nil); err == nil || !strings.Contains(err.Error(), "upgrade purser") {
		t.Errorf("greeting it gave %v", err)
	}
}

// A keeper runs on through an upgrade, so every later daemon must still write these bytes.
func TestFrozenBytes(t *testing.T) {
	for want, speak := range map[string]func(Client){
		`{"op":"end","id":"p"}` + "\n":    func(c Client) { _ = c.End("p") },
		`{"op":"status","id":"p"}` + "\n": func(c Client) { _, _ = c.Status("p") },
		`{"op":"close","id":"p"}` + "\n":  func(c Client) { _, _ = c.Close("p") },
		`{"op":"quit"}` + "\n":            func(c Client) { _, _ = c.Quit() },
		`{"op":"spawn","id":"p","program":{"path":"/x","argv":["x"],"dir":"/","env":["A=1"],"cols":3,"rows":2,"offset":7,"checkpoint":"AQ=="}}` + "\n": func(c Client) {
			_, _ = c.Spawn("p", Program{Path: "/x", Argv: []string{"x"}, Dir: "/", Env: []string{"A=1"}, Cols: 3, Rows: 2, Offset: 7, Checkpoint: []byte{1}})
		},
		`{"op":"hello","restart":["x"]}` + "\n\x00": func(c Client) {
			if s, err := c.Hello([]string{"x"}); err == nil {
				s.Leave()
			}
		},
		`{"op":"follow","id":"p","from":7}` + "\nr\x00\x00\x00\x00\x00\x00\x01\x02\x00\x00\x00\x00" + "h\x00\x00\x00\x00\x00\x00\x00\x03\x00\x00\x00\x00" +
			"c\x00\x00\x00\x00\x00\x00\x00\x04\x00\x00\x00\x02ab" + "m\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x01z": func(c Client) {
			if f, err := c.Follow("p", 7); err == nil {
				f.Release(258)
				f.MarkHandled(3)
				f.Keep(4, []byte("ab"))
				f.Remember([]byte("z"))
				f.Close()
			}
		},
	} {
		c, heard := answering(t, `{"protocol":1}`)
		speak(c)
		if got := <-heard; got != want {
			t.Errorf("the daemon wrote %q, and a keeper expects %q", got, want)
		}
	}
}
