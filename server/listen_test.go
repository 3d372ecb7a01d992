package server

import (
	"bufio"
	"database/sql"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
)

const anyPort = "127.0.0.1:0"

func listen(t *testing.T, data string, args proto.HostArgs) (*Listener, error) {
	l, err := Listen(t.Context(), ListenSettings{Data: data, HostArgs: args})
	if err == nil {
		t.Cleanup(func() { check(t, l.Close()) })
	}
	return l, err
}

func secretOf(code string) string { return must(proto.ParseJoinCode(code)).Secret }

func TestTheOwnersCode(t *testing.T) {
	t.Parallel()
	data, args := filepath.Join(t.TempDir(), "data"), proto.HostArgs{Listen: anyPort}
	file := filepath.Join(data, "owner.invite")
	l := must(listen(t, data, args))
	first := l.Hosting()
	same(t, first.Public, proto.Endpoint{URL: "http://" + first.Listen})
	same(t, first.Local, first.Public)
	same(t, string(must(os.ReadFile(file))), first.OwnerCode+"\n")
	same(t, must(os.Stat(data)).Mode().Perm(), 0o700)
	for _, entry := range must(os.ReadDir(data)) {
		same(t, entry.Name()+" "+must(entry.Info()).Mode().String(), entry.Name()+" -rw-------")
	}

	check(t, l.Close())
	l = must(listen(t, data, args))
	same(t, secretOf(l.Hosting().OwnerCode), secretOf(first.OwnerCode))
	same(t, must(proto.ParseJoinCode(string(must(os.ReadFile(file))))).Server, l.Hosting().Public)

	check(t, l.Close())
	check(t, os.WriteFile(file, []byte("damaged"), 0o600))
	l = must(listen(t, data, args))
	api := link.NewServer(l.Hosting().Local, "")
	_, err := joinAt(api, first.OwnerCode, proto.JoinRequest{As: "eve"})
	refused(t, err, proto.CodeUnauthenticated)
	joined := must(joinAt(api, l.Hosting().OwnerCode, proto.JoinRequest{DefaultName: "ann"}))
	same(t, joined.Member.Name == "ann" && joined.Member.Role == proto.RoleOwner && joined.Team == first.Team, true)
	same(t, l.Hosting().OwnerCode, "")
	_, err = os.Stat(file)
	same(t, os.IsNotExist(err), true)

	check(t, l.Close())
	same(t, must(listen(t, data, args)).Hosting().OwnerCode, "")
}

func TestSelfSignedTLS(t *testing.T) {
	t.Parallel()
	data, args := t.TempDir(), proto.HostArgs{Listen: anyPort, TLS: "self"}
	l := must(listen(t, data, args))
	code := must(proto.ParseJoinCode(l.Hosting().OwnerCode))
	same(t, strings.HasPrefix(code.Server.URL, "https://127.0.0.1:") && len(code.Server.Pin) == 64, true)
	req := proto.JoinRequest{As: "ann", Machine: "desk"}
	_, err := joinAt(link.NewServer(proto.Endpoint{URL: code.Server.URL, Pin: strings.Repeat("0", 64)}, ""), code.String(), req)
	refused(t, err, proto.CodeUnreachable, "pinned")
	joined := must(joinAt(link.NewServer(code.Server, ""), code.String(), req))
	check(t, l.Close())

	l = must(listen(t, data, args))
	at := l.Hosting().Public
	same(t, at.Pin, code.Server.Pin)
	member := link.NewServer(at, joined.Token)
	w, d := watchAt(t, member), dialLink(t, link.NewServer(at, joined.Machine.Token))
	d.hello()
	d.report(proto.Report{Applied: d.policy().Version, Panes: &proto.PaneUpdate{Reset: true}})
	w.until(func() bool { return w.machines[joined.Machine.ID].Online })
	caller := must(dial(t, member, proto.RouteRelay+"/desk"))
	stream, _ := d.accept()
	passes(t, caller, stream, "over TLS")
	check(t, l.Close())
	<-d.mux.Done()
}

func TestPublicURL(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		url, tls string
		pinned   bool
	}{
		{"https://team.example/purser", "self", true},
		{"http://team.example/purser", "self", false},
		{"https://team.example/purser", "off", false},
	} {
		hosting := must(listen(t, t.TempDir(), proto.HostArgs{Listen: anyPort, PublicURL: c.url + "/", TLS: c.tls})).Hosting()
		same(t, hosting.Public.URL, c.url)
		same(t, hosting.Public.Pin != "", c.pinned)
		same(t, must(proto.ParseJoinCode(hosting.OwnerCode)).Server, hosting.Public)
		for _, prefix := range []string{"", "/purser"} {
			_, err := ask[struct{}](link.NewServer(hosting.Local, ""), http.MethodGet, prefix+proto.RouteMembers, nil)
			refused(t, err, proto.CodeUnauthenticated)
		}
	}
}

func TestWhatStopsTheStart(t *testing.T) {
	t.Parallel()
	busy, good := t.TempDir(), proto.HostArgs{Listen: anyPort}
	taken := must(listen(t, busy, good)).Hosting().Listen

	future := t.TempDir()
	check(t, must(listen(t, future, good)).Close())
	db := must(sql.Open("sqlite3", filepath.Join(future, databaseFile)))
	must(db.Exec(`INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, 1)`))
	check(t, db.Close())

	damaged, shared, spare := t.TempDir(), t.TempDir(), t.TempDir()
	check(t, os.WriteFile(filepath.Join(damaged, databaseFile), []byte(strings.Repeat("not a database", 100)), 0o600))
	check(t, os.Chmod(shared, 0o777|fs.ModeSticky))

	for _, c := range []struct {
		data string
		args proto.HostArgs
		code proto.Code
		says string
	}{
		{busy, good, proto.CodeExists, "another server"},
		{future, good, proto.CodeProtocol, "upgrade purser"},
		{damaged, good, proto.CodeFailed, "serve restore"},
		{filepath.Join(damaged, databaseFile, "under a file"), good, proto.CodeFailed, "--data"},
		{shared, good, proto.CodeFailed, "shared with other users"},
		{"", good, proto.CodeInvalid, "--data"},
		{spare, proto.HostArgs{Listen: taken}, proto.CodeExists, "--listen"},
		{spare, proto.HostArgs{Listen: "7433"}, proto.CodeInvalid, "HOST:PORT"},
		{spare, proto.HostArgs{Listen: anyPort, TLS: "on"}, proto.CodeInvalid, "no TLS mode"},
		{spare, proto.HostArgs{Listen: anyPort, PublicURL: "team.example"}, proto.CodeInvalid, "--public-url"},
		{spare, proto.HostArgs{Listen: anyPort, PublicURL: "https://a:b@team.example"}, proto.CodeInvalid, "--public-url"},
		{spare, proto.HostArgs{Listen: anyPort, PublicURL: "https://team.example/?a"}, proto.CodeInvalid, "--public-url"},
	} {
		_, err := listen(t, c.data, c.args)
		refused(t, err, c.code, c.says)
	}
	must(listen(t, spare, good)) // a failed start lets go of its folder
}

func TestCloseDoesNotWaitForAStalledClient(t *testing.T) {
	t.Parallel()
	l := must(listen(t, t.TempDir(), proto.HostArgs{Listen: anyPort}))
	conn := must(net.Dial("tcp", l.Hosting().Listen))
	defer conn.Close()
	must(conn.Write([]byte("POST /v1/join HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 10\r\n\r\n")))
	must(conn.Read(make([]byte, 64))) // the handler is now reading the body
	began := l.server.clock.Now()
	check(t, l.Close())
	same(t, l.server.clock.Now().Sub(began) < exchangeTimeout/2, true)
}

func TestReachedAt(t *testing.T) {
	for _, c := range []struct{ bound, interfaces, public, local string }{
		{"192.0.2.7", "198.51.100.1", "192.0.2.7", "192.0.2.7"},
		{"::1", "198.51.100.1", "::1", "::1"},
		{"::", "fe80::1 2001:db8::1 169.254.0.9 10.0.0.5 10.0.0.6", "10.0.0.5", "127.0.0.1"},
		{"::", "fe80::1 2001:db8::1", "2001:db8::1", "127.0.0.1"},
		{"0.0.0.0", "2001:db8::1", must(os.Hostname()), "127.0.0.1"},
	} {
		public, local := reachedAt(netip.MustParseAddr(c.bound), func() (addrs []netip.Addr) {
			for addr := range strings.FieldsSeq(c.interfaces) {
				addrs = append(addrs, netip.MustParseAddr(addr))
			}
			return addrs
		})
		same(t, public+" "+local, c.public+" "+c.local)
	}
}

func TestDrainingLetsARequestFinish(t *testing.T) {
	t.Parallel()
	l := must(Listen(t.Context(), ListenSettings{Data: t.TempDir(), HostArgs: proto.HostArgs{Listen: "127.0.0.1:0"}}))
	defer l.Close()
	body := must(json.Marshal(proto.JoinRequest{Secret: must(proto.ParseJoinCode(l.Hosting().OwnerCode)).Secret, As: "ann"}))
	conn := must(net.Dial("tcp", l.Hosting().Listen))
	defer conn.Close()
	answers := bufio.NewReader(conn)
	status := func() int {
		answer, err := http.ReadResponse(answers, nil)
		check(t, err)
		defer answer.Body.Close()
		return answer.StatusCode
	}
	must(fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", proto.RouteJoin, len(body)))
	same(t, status(), http.StatusContinue)

	var stopping sync.WaitGroup
	defer stopping.Wait()
	stopping.Go(func() {
		l.Drain(t.Context(), 0)
		_ = l.Close()
	})
	eventually(t, "it to stop listening", func() bool {
		probe, err := net.Dial("tcp", l.Hosting().Listen)
		return err != nil || probe.Close() != nil
	})
	must(conn.Write(body))
	same(t, status(), http.StatusOK)
}
