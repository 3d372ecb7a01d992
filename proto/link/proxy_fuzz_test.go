package link

import (
	"bytes"
	"net"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/purserhq/purser/proto"
)

// answering is a connection on which an answer waits, whatever is asked.
type answering struct {
	net.Conn
	answer *bytes.Reader
}

func (a answering) Read(p []byte) (int, error) { return a.answer.Read(p) }
func (answering) Write(p []byte) (int, error)  { return len(p), nil }

// A proxy answers before the server has shown its certificate.
func FuzzProxyAnswer(f *testing.F) {
	for _, seed := range []string{"HTTP/1.1 200 OK\r\n\r\n", "HTTP/1.0 407 \x1b]0;title\a\r\nA: b\r\n\r\n", "HTTP/1.1 502 Bad\r\nContent-Length: -1\r\n\r\n", "SSH-2.0\n"} {
		f.Add([]byte(seed))
	}
	agrees := regexp.MustCompile(`^HTTP/\S+ +2\d\d`)
	p := &proxy{url: &url.URL{Scheme: "http", Host: "proxy.test"}, variable: "HTTPS_PROXY"}
	f.Fuzz(func(t *testing.T, answer []byte) {
		err := p.connect(answering{answer: bytes.NewReader(answer)}, "purser.test:443")
		if err == nil && !agrees.Match(answer) {
			t.Fatalf("%q was taken for a tunnel", answer)
		} else if err == nil {
			return
		}
		if shown := (&Server{proxy: p}).unreachable(err).Error(); len(shown) > proto.MaxAlert || strings.ContainsAny(shown, "\x1b\a\r\n\u009b") {
			t.Fatalf("a person would be shown %q", shown)
		}
	})
}
