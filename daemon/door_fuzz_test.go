package daemon

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// canned is a connection whose caller has said all that it will.
type canned struct {
	net.Conn
	in  *bytes.Reader
	out bytes.Buffer
}

func (c *canned) Read(p []byte) (int, error)    { return c.in.Read(p) }
func (c *canned) Write(p []byte) (int, error)   { return c.out.Write(p) }
func (*canned) Close() error                    { return nil }
func (*canned) SetDeadline(time.Time) error     { return nil }
func (*canned) SetReadDeadline(time.Time) error { return nil }

// FuzzRelayedStream covers the opening header, the request line, and the arguments that are read to find a target. The ids
// in the policy are secret from the fuzzer, so whatever it sends is a stranger's.
func FuzzRelayedStream(f *testing.F) {
	b := newBench(f)
	b.pane("exec cat")
	policy := proto.PolicyPush{Version: 1<<64 - 1, Policy: access.Rules{ // so no opening waits for a later one
		Custodian: proto.NewID('u'), Grants: []access.Grant{{ID: "g", To: proto.NewID('u'), Caps: access.Operate, On: access.Machine}},
	}}
	for _, op := range operations() {
		f.Add(`{"caller":{"id":"u_stranger","name":"eve"},"version":1}`, fmt.Sprintf(`{"op":%q,"pane":"sh","args":{"path":"/nowhere","port":1,"target":"notes:a"}}`, op.name))
	}
	for _, opening := range []string{`{}`, `null`, `{"caller":{"local":true,"Local":true,"agent":true}}`, `{"caller":{"guest":true,"delegate":true}}`, `{"caller":`} {
		f.Add(opening, `{"op":"`+proto.OpList+`"}`)
	}
	f.Fuzz(func(t *testing.T, opening, request string) {
		if policy.Now = time.Now(); !b.gate.Current() {
			if err := (linked{b.Daemon}).ApplyPolicy("m", policy); err != nil {
				t.Fatal(err)
			}
		}
		conn := &canned{in: bytes.NewReader([]byte(opening + "\n" + request + "\n"))}
		if b.serveRelayed(t.Context(), conn); conn.out.Len() == 0 {
			return // the opening was not one
		}
		var reply proto.Reply
		if err := json.Unmarshal(conn.out.Bytes(), &reply); err != nil || reply.Error == nil || len(reply.Result) > 0 {
			t.Fatalf("a stranger was told %s", &conn.out)
		} else if bytes.Contains([]byte(reply.Error.Message), []byte("failed to serve")) {
			t.Fatalf("the daemon panicked: %s", &conn.out)
		}
	})
}
