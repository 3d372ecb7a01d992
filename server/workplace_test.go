package server

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// workplace is an issuer on loopback. It writes its tokens and keys by hand, and so shares no code with the server.
type workplace struct {
	*httptest.Server
	f *fixture

	mu  sync.Mutex
	key ed25519.PrivateKey
	kid string
	// keys and status, if set, answer in place of the usual.
	keys, status http.HandlerFunc
	fetches      int
	asked        []proto.StatusQuestion
}

var base64URL = base64.RawURLEncoding.EncodeToString

func (f *fixture) workplace() *workplace {
	w := &workplace{f: f}
	w.rotate()
	w.Server = httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		switch r.Method + " " + r.URL.Path {
		case "GET /.well-known/jwks.json":
			if w.fetches++; w.keys != nil {
				w.keys(rw, r)
			} else {
				must(io.WriteString(rw, w.jwks()))
			}
		case "POST /api/v3/delegated/status":
			var q proto.StatusQuestion
			_ = json.NewDecoder(r.Body).Decode(&q)
			if w.asked = append(w.asked, q); w.status != nil {
				w.status(rw, r)
			} else {
				must(io.WriteString(rw, `{"active":true}`))
			}
		default:
			f.t.Errorf("the workplace was asked for %s %s", r.Method, r.URL)
		}
	}))
	f.t.Cleanup(w.Close)
	return w
}

func (w *workplace) jwks() string {
	return `{"keys":[{"kty":"RSA","kid":"other"},{"kty":"OKP","crv":"Ed25519","kid":"` + w.kid + `","x":"` + base64URL(w.key.Public().(ed25519.PublicKey)) + `"}]}`
}

func (w *workplace) set(change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
}

func (w *workplace) rotate() {
	w.set(func() { _, w.key, _ = ed25519.GenerateKey(nil); w.kid = rand.Text() })
}

func answering(status int, body string) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		rw.WriteHeader(status)
		_, _ = io.WriteString(rw, body)
	}
}

func (w *workplace) install(by person, name string, strict bool, scopes ...string) proto.App {
	return must(ask[proto.App](by.api(), http.MethodPost, proto.RouteApps, proto.AppRequest{Name: name, Issuer: w.URL, Scopes: scopes, Strict: strict}))
}

func publicationsOn(machine string) string {
	return strings.Replace(proto.RouteMachinePublications, "{machine}", machine, 1)
}

func (p person) publish(issuer string, on access.Target, room string) (proto.Publication, error) {
	return ask[proto.Publication](p.api(), http.MethodPost, publicationsOn(p.Machine.ID), proto.PublishRequest{On: on, Issuer: issuer, Room: room})
}

type claims map[string]any

// token signs a good token for a publication, but for changes, in which nil takes a claim out.
func (w *workplace) token(p proto.Publication, changes claims) string {
	now := w.f.clock.Now()
	all := claims{
		"iss": w.URL, "aud": w.f.http.URL, "sub": "dana", "iat": now.Unix(), "exp": now.Add(10 * time.Minute).Unix(),
		"team": p.Team, "machine": p.MachineID, "target": p.On, "room": p.Room, "access": "view",
	}
	maps.Copy(all, changes)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	signed := base64URL([]byte(`{"alg":"EdDSA","kid":"`+w.kid+`"}`)) + "." + base64URL(must(json.Marshal(all)))
	return signed + "." + base64URL(ed25519.Sign(w.key, []byte(signed)))
}

func (f *fixture) open(token string) (proto.Admission, error) {
	return ask[proto.Admission](f.as(token), http.MethodPost, proto.RouteGuest+"?browser=b", nil)
}

func (f *fixture) stream(token, browser string) (net.Conn, error) {
	return dial(f.t, f.as(token), proto.RouteGuestStream+"?browser="+browser)
}

// eventually waits for something that the server does of its own accord.
func (f *fixture) eventually(what string, done func() bool) {
	f.t.Helper()
	for began := time.Now(); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > patience {
			f.t.Fatal("timed out waiting for " + what)
		}
	}
}

// page is what a plain HTTP request gets.
type page struct {
	status  int
	header  http.Header
	body    string
	gzipped bool
}

func (f *fixture) fetch(method, route string, header http.Header) page {
	request := must(http.NewRequest(method, f.http.URL+route, nil))
	maps.Copy(request.Header, header)
	response, err := http.DefaultClient.Do(request)
	check(f.t, err)
	defer response.Body.Close()
	return page{response.StatusCode, response.Header, string(must(io.ReadAll(response.Body))), response.Uncompressed}
}
