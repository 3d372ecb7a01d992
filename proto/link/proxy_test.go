package link

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/http/httpproxy"

	"github.com/purserhq/purser/proto"
)

// TestWhichProxy dials nothing: it sees where a call would go, and what its failure says.
func TestWhichProxy(t *testing.T) {
	const secure, plain = "https://purser.test:7433", "http://purser.test"
	for _, c := range []struct {
		server      string
		settings    httpproxy.Config
		dials, says string
	}{
		{secure, httpproxy.Config{}, "purser.test:7433", "is running"},
		{secure, httpproxy.Config{HTTPSProxy: "http://ann:hunter2@gate.test:3128"}, "gate.test:3128", "through the proxy gate.test:3128"},
		{secure, httpproxy.Config{HTTPSProxy: " ann:hunter2@gate.test:3128/ "}, "gate.test:3128", "HTTPS_PROXY"},
		{secure, httpproxy.Config{HTTPSProxy: "https://gate.test"}, "gate.test:https", "NO_PROXY"},
		{secure, httpproxy.Config{HTTPSProxy: "socks5://ann:hunter2@gate.test:1080"}, "gate.test:1080", "the proxy gate.test:1080"},
		{secure, httpproxy.Config{HTTPSProxy: "gate.test:1", NoProxy: "other.test, .test"}, "purser.test:7433", "is running"},
		{secure, httpproxy.Config{HTTPSProxy: "gate.test:1", NoProxy: "purser.test:443"}, "gate.test:1", "the proxy"},
		{secure, httpproxy.Config{HTTPProxy: "gate.test:1"}, "purser.test:7433", "is running"},
		{plain, httpproxy.Config{HTTPProxy: "gate.test:1", HTTPSProxy: "gate.test:2"}, "gate.test:1", "HTTP_PROXY"},
		{"https://127.0.0.1:1", httpproxy.Config{HTTPSProxy: "gate.test:1"}, "127.0.0.1:1", "is running"},
		{secure, httpproxy.Config{HTTPSProxy: "http://ann:hunter2%@gate.test"}, "", "percent-encoded"},
		{secure, httpproxy.Config{HTTPSProxy: "http://hunter2:12/34@gate.test"}, "", "the proxy in HTTPS_PROXY"},
		{secure, httpproxy.Config{HTTPSProxy: "ftp://ann:hunter2@gate.test"}, "", "not a proxy's URL"},
	} {
		dialled := ""
		err := newServer(proto.Endpoint{URL: c.server}, "", &c.settings, func(_ context.Context, _, address string) (net.Conn, error) {
			dialled = address
			return nil, errors.New("no network")
		}).Call(t.Context(), http.MethodGet, "/", nil, nil)
		if dialled != c.dials || proto.CodeOf(err) != proto.CodeUnreachable || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+v: dialled %q, and said %v", c, dialled, err)
		}
	}
}
