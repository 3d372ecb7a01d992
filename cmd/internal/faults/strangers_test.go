package faults

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server"
)

// target is a server for a fuzzer to knock at, whose owner has a machine.
type target struct {
	*server.Server
	url   string
	owner proto.Joined
	calls int
}

func newTarget(f *testing.F) *target {
	front := httptest.NewUnstartedServer(nil)
	s := &target{url: "http://" + front.Listener.Addr().String()}
	s.Server = must(server.New(f.Context(), server.Settings{Data: f.TempDir(), Public: proto.Endpoint{URL: s.url}}))
	front.Config.Handler = s.Server
	front.Start()
	f.Cleanup(func() {
		_ = s.Close() // its data is about to go
		front.Close()
	})
	s.owner = asOwner[proto.Joined](s, http.MethodPost, proto.RouteJoin, proto.JoinRequest{Secret: must(proto.ParseJoinCode(s.OwnerCode())).Secret, As: "ann", Machine: "desk"})
	return s
}

func (s *target) dialLink(ctx context.Context) (*link.Mux, net.Conn) {
	mux := must(link.DialMux(must(link.NewServer(proto.Endpoint{URL: s.url}, s.owner.Machine.Token).Dial(ctx, proto.RouteLink))))
	return mux, must(mux.Open())
}

// bringOnline holds the link of a machine that has no panes.
func (s *target) bringOnline(f *testing.F) {
	mux, conn := s.dialLink(f.Context())
	control := link.NewStream(conn)
	var taking sync.WaitGroup
	f.Cleanup(func() {
		mux.Close()
		taking.Wait()
	})
	_ = control.WriteLine(proto.Report{Hello: &proto.Hello{Protocol: proto.Level}, Panes: &proto.PaneUpdate{Reset: true}, Facts: &proto.Facts{Ceiling: access.Operate.Implied()}})
	taking.Go(func() {
		for push := new(proto.PolicyPush); control.ReadLine(push, proto.MaxMessage) == nil; push = new(proto.PolicyPush) {
			_ = control.WriteLine(proto.Report{Applied: push.Version}) // the next read fails too
		}
	})
	fleettest.Until(f, "the machine to be online", func() (bool, any) {
		machines := asOwner[[]proto.Machine](s, http.MethodGet, proto.RouteMachines, nil)
		return machines[0].Online, machines
	})
}

// serve answers a request in memory. Each comes from an address of its own, or the throttle would answer nearly all.
func (s *target) serve(method string, path *url.URL, header http.Header, body []byte) *httptest.ResponseRecorder {
	s.calls++
	r, answer := httptest.NewRequest(http.MethodGet, s.url, bytes.NewReader(body)), httptest.NewRecorder()
	r.Method, r.URL, r.Header, r.RemoteAddr = method, path, header, fmt.Sprintf("[2001:db8:%x:%x::1]:1", s.calls>>16, s.calls&0xffff)
	if host := header.Get("Host"); host != "" {
		r.Host = host
	}
	if header.Get("X-Forwarded-For") != "" { // which only a proxy is believed about
		r.RemoteAddr = "127.0.0.1:1"
	}
	s.ServeHTTP(answer, r)
	return answer
}

func bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

func asOwner[T any](s *target, method, route string, body any) (result T) {
	answer := s.serve(method, must(url.Parse(route)), bearer(s.owner.Token), must(json.Marshal(body)))
	if answer.Code != http.StatusOK || json.Unmarshal(answer.Body.Bytes(), &result) != nil {
		panic(route + ": " + answer.Body.String())
	}
	return result
}

// checkRefusal fails unless an answer blames the caller, in words that are safe to print.
func checkRefusal(t *testing.T, answer *httptest.ResponseRecorder) {
	t.Helper()
	var failure proto.Failure
	if err := json.Unmarshal(answer.Body.Bytes(), &failure); err != nil || failure.Error == nil || answer.Code/100 != 4 {
		t.Fatalf("the answer is %d: %s", answer.Code, answer.Body)
	}
	if said := failure.Error.Message; said == "" || strings.ContainsFunc(said, func(r rune) bool { return r < ' ' || 0x7f <= r && r < 0xa0 }) || len(said) > proto.MaxAlert {
		t.Fatalf("the refusal says %q", said)
	}
}

// FuzzGate covers all that the server reads of a stranger: the method, the path and its query, Host, Origin, X-Forwarded-For,
// bearer tokens of each kind, a WebSocket's upgrade and subprotocols, the viewer's ranges and encodings, and the body of a join.
// A word such as $MEMBER stands for a real secret without its last two characters.
func FuzzGate(f *testing.F) {
	s := newTarget(f)
	_, linkToken, _ := strings.Cut(asOwner[proto.Link](s, http.MethodPost, proto.RouteShareLinks, proto.LinkRequest{Machine: "desk", On: "root:/srv"}).URL, "#")
	secrets := map[string]string{
		"$MEMBER": s.owner.Token, "$MACHINE": s.owner.Machine.Token, "$LINK": linkToken,
		"$INGEST": asOwner[proto.IngestToken](s, http.MethodPost, proto.RouteIngestTokens, proto.IngestRequest{Name: "ci"}).Token,
		"$CODE":   must(proto.ParseJoinCode(asOwner[proto.Invite](s, http.MethodPost, proto.RouteInvites, proto.InviteRequest{}).Code)).Secret,
	}
	const upgrade = "Connection: Upgrade\nUpgrade: websocket\nSec-WebSocket-Version: 13\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\n"
	for _, seed := range [][4]string{
		{"GET", proto.RouteMe, "Authorization: Bearer $MEMBER"},
		{"POST", proto.RouteGrants, "Authorization: bearer  $MACHINE\nOrigin: http://[::1%25x]:80", `{"machine":"desk"}`},
		{"GET", proto.RouteLink, upgrade + "Authorization: Bearer $MACHINE"},
		{"GET", proto.RouteRelay + "/desk", upgrade + "Authorization: Basic $MEMBER\nX-Forwarded-For: 1.2.3.4, [fe80::1%a]:5"},
		{"GET", proto.RouteGuestStream + "?browser=b", upgrade + "Sec-WebSocket-Protocol: purser, token.$LINK"},
		{"POST", proto.RouteGuest, "Authorization: Bearer $LINK\n" + proto.HeaderClaim + ": c"},
		{"GET", proto.RouteBound, "Authorization: Bearer eyJhbGciOiJFZERTQSJ9.e30.AA"},
		{"POST", proto.RouteLogs, "Authorization: Bearer $INGEST\nContent-Type: application/x-protobuf\nContent-Encoding: gzip", "\x1f\x8b"},
		{"POST", proto.RouteJoin, "", `{"secret":"$CODE","as":"eve","machine":"m","device":"d"}`},
		{"POST", proto.RouteJoin, "", "\ufeff{\"\\u001b\":[[1e999]]} {}"},
		{"DELETE", "/v1/machines/%2e%2e/publications/%00", "Host: rebound.test"},
		{"HEAD", proto.RouteView, "Range: bytes=5-1,-0\nAccept-Encoding: gzip\nIf-None-Match: *"},
		{"GET", proto.RouteView + "/../index.html", "Host: [::1"},
		{"PUT", proto.RouteReady},
	} {
		f.Add(seed[0], seed[1], seed[2], seed[3])
	}
	newest := func() uint64 {
		return asOwner[[]audit.Entry](s, http.MethodGet, proto.RouteAudit+"?limit=1", nil)[0].Seq
	}
	before := newest()
	f.Fuzz(func(t *testing.T, method, target, headers, body string) {
		for word, secret := range secrets {
			headers, body = strings.ReplaceAll(headers, word, secret[:len(secret)-2]), strings.ReplaceAll(body, word, secret[:len(secret)-2])
		}
		for _, secret := range secrets {
			if strings.Contains(headers+body, secret) {
				return
			}
		}
		path, badPath := url.ParseRequestURI(target)
		header, badHeader := textproto.NewReader(bufio.NewReader(strings.NewReader(headers + "\n\n"))).ReadMIMEHeader()
		if badPath != nil || badHeader != nil { // net/http would have refused it
			return
		}
		answer := s.serve(method, path, http.Header(header), []byte(body))
		switch public := path.Path == proto.RouteHealth || path.Path == proto.RouteReady || strings.HasPrefix(path.Path+"/", proto.RouteView+"/"); {
		case public && answer.Code < http.StatusInternalServerError:
		case answer.Code/100 == 4 && (path.Path == proto.RouteLogs || path.Path == proto.RouteMetrics || path.Path == proto.RouteTraces): // in OTLP's own form
		default:
			checkRefusal(t, answer)
		}
		if newest() != before {
			t.Fatal("a stranger changed the team")
		}
	})
}

// FuzzDelegatedToken has a trusted workplace sign any header and claims, or has an impostor do so.
func FuzzDelegatedToken(f *testing.F) {
	s, encode := newTarget(f), base64.RawURLEncoding.EncodeToString
	key, impostor := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, 32)), ed25519.NewKeyFromSeed(bytes.Repeat([]byte{2}, 32))
	workplace := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"active":true,"keys":[{"kty":"OKP","crv":"Ed25519","kid":"k","x":%q}]}`, encode(key[32:]))
	}))
	f.Cleanup(workplace.Close)
	s.bringOnline(f)
	asOwner[proto.App](s, http.MethodPost, proto.RouteApps, proto.AppRequest{Name: "work", Issuer: workplace.URL, Scopes: []string{proto.ScopeSurfaces}})
	p := asOwner[proto.Publication](s, http.MethodPost, strings.Replace(proto.RouteMachinePublications, "{machine}", "desk", 1), proto.PublishRequest{On: "root:/srv", Issuer: workplace.URL, Room: "r"})
	const goodHeader = `{"alg":"EdDSA","kid":"k"}`
	const good = `{"iss":"$ISS","aud":"$AUD","sub":"dana","iat":$NOW,"exp":$SOON,"team":"$TEAM","machine":"$MACHINE","target":"root:/srv","room":"r","access":"view"}`
	for _, header := range []string{goodHeader, `{"alg":"none"}`, `{"alg":"HS256","kid":"k"}`, `{"alg":"EdDSA","crit":["b64"],"b64":false}`,
		`{"alg":"EdDSA","jwk":{"kty":"OKP","crv":"Ed25519","x":"` + encode(impostor[32:]) + `"}}`} {
		f.Add(header, good, true)
		f.Add(header, good, false)
	}
	for old, changed := range map[string]string{"$SOON": "1e300", "$NOW": "-1e18", `"$AUD"`: `["$AUD","x"]`, `"r"`: `"s","room":"r"`, "root:/srv": "root:/srv/..", "dana": `\u001b`} {
		f.Add(goodHeader, strings.Replace(good, old, changed, 1), true)
	}
	f.Fuzz(func(t *testing.T, header, template string, genuine bool) {
		now, signer := time.Now().Unix(), impostor
		claims := strings.NewReplacer("$ISS", workplace.URL, "$AUD", s.url, "$NOW", fmt.Sprint(now), "$SOON", fmt.Sprint(now+600), "$TEAM", p.Team, "$MACHINE", p.MachineID).Replace(template)
		if genuine {
			signer = key
		}
		signed := encode([]byte(header)) + "." + encode([]byte(claims))
		answer := s.serve(http.MethodPost, &url.URL{Path: proto.RouteGuest}, bearer(signed+"."+encode(ed25519.Sign(signer, []byte(signed)))), nil)
		if answer.Code != http.StatusOK && genuine && header == goodHeader && template == good {
			t.Fatalf("a good token was refused: %s", answer.Body)
		} else if answer.Code != http.StatusOK {
			checkRefusal(t, answer)
			return
		}
		var said map[string]json.RawMessage // a struct would match names in any case
		var expires float64
		var admission proto.Admission
		check(t, json.Unmarshal([]byte(claims), &said))
		check(t, json.Unmarshal(said["exp"], &expires))
		check(t, json.Unmarshal(answer.Body.Bytes(), &admission))
		names := func(claim, value string) bool { return bytes.Contains(said[claim], []byte(`"`+value+`"`)) }
		if left := int64(expires) - now; !genuine || !names("iss", workplace.URL) || !names("aud", s.url) || !names("team", p.Team) || !names("machine", p.MachineID) ||
			left <= 0 || left > int64(proto.MaxTokenLife/time.Second)+time.Now().Unix()-now || admission.On != p.On {
			t.Fatalf("%s was admitted as %+v", claims, admission)
		}
	})
}

// FuzzLinkHello sends the first line of a machine's link. Whatever that is, the machine's next link must work.
func FuzzLinkHello(f *testing.F) {
	s := newTarget(f)
	for _, seed := range []string{
		`{"hello":{"protocol":1,"version":"\u001b[2J","os":"linux/amd64"},"panes":{"reset":true,"set":[{"id":"p_1"}]}}`, `{"hello":{"protocol":-1}}`,
		`{"hello":{"protocol":1,"epoch":1,"policy":7},"anchor":{"seq":3,"hash":"x"},"revoked":[""]}`, `{"applied":1}`, `null`, `{"hello":`,
		`{"hello":{"protocol":1,"epoch":1,"policy":9223372036854775807}}`, `{"hello":{"protocol":1,"epoch":1,"policy":9223372036854775806}}`, `{"hello":{"protocol":1,"epoch":1,"policy":18446744073709551615}}`,
	} {
		f.Add(seed)
	}
	greet := func(ctx context.Context, line string) (push proto.PolicyPush, err error) {
		mux, control := s.dialLink(ctx)
		defer mux.Close()
		_ = control.SetDeadline(time.Now().Add(fleettest.Patience))
		_, _ = io.WriteString(control, line+"\n") // the read fails too
		err = link.NewStream(control).ReadLine(&push, proto.MaxMessage)
		return push, err
	}
	f.Fuzz(func(t *testing.T, line string) {
		var report proto.Report
		_ = json.Unmarshal([]byte(line), &report) // as much as can be read
		if report.Leave || strings.Contains(line, "\n") {
			return
		}
		if push, err := greet(t.Context(), line); err == nil && push.Error == nil && (report.Hello == nil || report.Hello.Protocol < proto.MinLevel) {
			t.Fatalf("a policy was sent with no hello: %+v", push)
		}
		if push, err := greet(t.Context(), fmt.Sprintf(`{"hello":{"protocol":%d}}`, proto.Level)); err != nil || push.Error != nil || push.Version == 0 {
			t.Fatalf("the next link got %+v, %v", push, err)
		}
		// The policy can still change.
		made := asOwner[proto.Link](s, http.MethodPost, proto.RouteShareLinks, proto.LinkRequest{Machine: "desk", On: "root:/srv"})
		asOwner[proto.Grant](s, http.MethodDelete, proto.RouteGrants+"/"+made.ID, nil)
		if m := asOwner[[]proto.Machine](s, http.MethodGet, proto.RouteMachines, nil); len(m) != 1 || strings.ContainsAny(m[0].Version+m[0].OS, "\x1b\r\n") {
			t.Fatalf("the machines are %+v", m)
		}
	})
}
