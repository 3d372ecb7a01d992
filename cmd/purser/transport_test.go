package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

func orFatal(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

var portsTried atomic.Int32

// sparePort returns a port for a program that must be told its own before it starts. It is below
// those that the system hands out, so that no other test's socket takes it meanwhile.
func sparePort(t *testing.T) string {
	for range 100 {
		port := fmt.Sprint(10000 + (os.Getpid()*100+int(portsTried.Add(1)))%20000)
		if listener, err := net.Listen("tcp", "127.0.0.1:"+port); err == nil && listener.Close() == nil {
			return port
		}
	}
	t.Fatal("there is no spare port")
	return ""
}

// background runs a program until the test ends, and shows what it said if the test fails.
func background(t *testing.T, cmd *exec.Cmd) {
	var said bytes.Buffer
	cmd.Stdout, cmd.Stderr = &said, &said
	orFatal(t, cmd.Start())
	t.Cleanup(func() {
		_, _ = cmd.Process.Kill(), cmd.Wait()
		if t.Failed() {
			t.Logf("%s:\n%s", cmd.Path, &said)
		}
	})
}

func waitListening(t *testing.T, addresses ...string) {
	t.Helper()
	for _, address := range addresses {
		fleettest.Until(t, "a listener on "+address, func() (bool, any) {
			conn, err := net.Dial("tcp", address)
			return err == nil && conn.Close() == nil, err
		})
	}
}

func waitForLink(t *testing.T, h *fleettest.Home) {
	t.Helper()
	fleettest.Until(t, "the machine's link", func() (bool, any) {
		status, err := h.Client().Status(t.Context())
		return status.Linked, []any{status, err}
	})
}

// joinShareSend has the owner of alpha let bob in, and returns the code that he used and the pane that he typed in.
func joinShareSend(t *testing.T, alice, bob *fleettest.Home) (proto.JoinCode, *fleettest.Probe) {
	t.Helper()
	text := alice.Run("invite", "bob")
	bob.Run("join", text, "--machine", "beta")
	waitForLink(t, bob)
	probe := alice.Probe("work", "")
	alice.Run("share", "work", "--to", "bob", "--control")
	bob.Run("send", "alpha/work", "hello")
	probe.Expect("hello")
	code, err := proto.ParseJoinCode(text)
	orFatal(t, err)
	return code, probe
}

// stillSends shows that bob reaches the pane again.
func stillSends(bob *fleettest.Home, probe *fleettest.Probe) {
	bob.WaitScreen("alpha/work", "probing")
	bob.Run("send", "alpha/work", "again")
	probe.Expect("again")
}

// shownTo returns the certificate that a caller without a pin, such as a browser, is shown.
func shownTo(t *testing.T, port string) *x509.Certificate {
	t.Helper()
	conn, err := tls.Dial("tcp", "127.0.0.1:"+port, &tls.Config{ServerName: "purser.test", InsecureSkipVerify: true})
	orFatal(t, err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0]
}

func TestOwnCertificate(t *testing.T) {
	t.Parallel()
	for name, trusted := range map[string]bool{"trusted": true, "pinned": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			root, port := fleettest.NewAuthority(t), sparePort(t)
			alice, bob := fleettest.NewHome(t), fleettest.NewHome(t).With(fleettest.NewProxy(t).Env())
			if roots := "SSL_CERT_FILE=" + alice.WriteFile("root.pem", root.CertPEM); trusted {
				alice, bob = alice.With(roots), bob.With(roots)
			}
			install := func(cert, key *fleettest.Certificate) { // as a Windows editor saves them
				alice.WriteFile("cert.pem", "\uFEFF"+strings.ReplaceAll(cert.CertPEM, "\n", "\r\n"))
				alice.WriteFile("key.pem", "\uFEFF"+strings.ReplaceAll(key.KeyPEM, "\n", "\r\n"))
			}
			serves := func(when string, want *fleettest.Certificate) {
				if t.Helper(); !shownTo(t, port).Equal(want.Leaf) {
					t.Fatalf("%s, another certificate is served", when)
				}
			}
			first := root.Issue(t, "purser.test", time.Hour)
			install(first, first)
			r := alice.Try("host", "--as", "alice", "--machine", "alpha", "--listen", "127.0.0.1:"+port, "--public-url", "https://purser.test:"+port, "--cert", "cert.pem", "--key", "key.pem")
			if r.Code != 0 || strings.Contains(r.Stderr, "codes pin") == trusted {
				t.Fatalf("hosting gave %+v", r)
			}
			code, probe := joinShareSend(t, alice, bob)
			if serves("at first", first); (code.Server.Pin == "") != trusted {
				t.Errorf("the code has the pin %q", code.Server.Pin)
			}

			renewed := root.Issue(t, "purser.test", time.Hour)
			install(renewed, first)
			serves("half way through a renewal", first)
			install(renewed, renewed)
			serves("after a renewal", renewed)
			bad := map[string]*fleettest.Certificate{"expired": root.Issue(t, "purser.test", -time.Hour), "not purser.test": root.Issue(t, "other.test", time.Hour), "no PEM": {}}
			if trusted {
				bad["does not trust"] = fleettest.NewAuthority(t).Issue(t, "purser.test", time.Hour)
			}
			for why, cert := range bad {
				install(cert, cert)
				if serves(why, renewed); !strings.Contains(alice.ReadFile("state/daemon.log"), why) {
					t.Errorf("the log does not say %q", why)
				}
			}
			stillSends(bob, probe)

			// The settings outlast a restart, a start that fails is tried again, and `host` alone changes nothing.
			orFatal(t, os.Remove(filepath.Join(alice.Dir, "cert.pem")))
			alice.Run("daemon", "restart")
			if problems := strings.Join(alice.Status().Problems, "\n"); !strings.Contains(problems, "cert.pem") {
				t.Errorf("without its certificate, the daemon says %q", problems)
			}
			install(renewed, renewed)
			stillSends(bob, probe)
			alice.Run("host")
			serves("after a restart", renewed)

			// A pin outlasts a change of mode.
			if alice.Run("host", "--tls", "self"); trusted {
				bob.Fails(6, "SSL_CERT_FILE", "members")
			} else {
				stillSends(bob, probe)
			}
		})
	}
}

func TestBadTLSSettings(t *testing.T) {
	t.Parallel()
	h, root := fleettest.NewHome(t), fleettest.NewAuthority(t)
	for name, cert := range map[string]*fleettest.Certificate{"good": root.Issue(t, "purser.test", time.Hour), "old": root.Issue(t, "purser.test", -time.Hour)} {
		h.WriteFile(name+".pem", cert.CertPEM)
		h.WriteFile(name+".key", cert.KeyPEM)
	}
	h.WriteFile("locked.key", "-----BEGIN ENCRYPTED PRIVATE KEY-----\n-----END ENCRYPTED PRIVATE KEY-----\n")
	// Were a guard to fail, the only authority named is a closed port on loopback.
	const public, acme = "--public-url https://purser.test ", "--tls acme --acme-directory https://127.0.0.1:1 "
	for flags, says := range map[string]string{
		public + "--cert good.pem --key old.key":                         "is not the key of",
		public + "--cert old.pem --key old.key":                          "expired at",
		public + "--cert good.key --key good.pem":                        "holds no PEM certificate",
		public + "--cert good.pem --key locked.key":                      "has a passphrase",
		public + "--cert missing.pem --key good.key":                     "no such file",
		public + "--cert . --key good.key":                               "regular file",
		public + "--cert good.pem":                                       "both --cert",
		public + "--cert good.pem --key good.key --tls off":              "does not use --cert",
		"--cert good.pem --key good.key":                                 "is for purser.test, not 127.0.0.1",
		"--cert good.pem --key good.key --public-url http://purser.test": "reached by https",
		"--acme-email ops@purser.test":                                   "without --tls acme",
		acme + "--acme-accept-terms":                                     "DNS name",
		acme + "--acme-accept-terms --public-url https://127.0.0.1":      "DNS name",
		acme + public: "--acme-accept-terms",
		acme + public + "--acme-accept-terms --acme-email ops":                              "not an e-mail address",
		acme + public + "--acme-accept-terms --acme-directory http://127.0.0.1:1/directory": "an https URL",
	} {
		h.Fails(2, says, strings.Fields("serve --listen 127.0.0.1:0 "+flags)...)
	}
}

// startPebble runs an ACME authority that finds every name at loopback, and checks it on a port.
// Its certificates last for life. It returns its directory's URL, the PEM of all that must be trusted, and a way to stop it.
func startPebble(t *testing.T, port string, life time.Duration) (directory, roots string, stop func()) {
	fleettest.Need(t, "pebble", "pebble-challtestsrv")
	h, root := fleettest.NewHome(t), fleettest.NewAuthority(t)
	dns, api, management := "127.0.0.1:"+sparePort(t), "127.0.0.1:"+sparePort(t), "127.0.0.1:"+sparePort(t)
	background(t, exec.Command("pebble-challtestsrv", "-dns01", dns, "-defaultIPv4", "127.0.0.1", "-defaultIPv6", "",
		"-management", "127.0.0.1:0", "-http01", "", "-https01", "", "-tlsalpn01", ""))
	cert := root.Issue(t, "127.0.0.1", time.Hour)
	pebble := exec.Command("pebble", "-dnsserver", dns, "-config", h.WriteFile("pebble.json", fmt.Sprintf(
		`{"pebble": {"listenAddress": %q, "managementListenAddress": %q, "certificate": %q, "privateKey": %q, "tlsPort": %s, "certificateValidityPeriod": %.0f}}`,
		api, management, h.WriteFile("cert.pem", cert.CertPEM), h.WriteFile("key.pem", cert.KeyPEM), port, life.Seconds())))
	pebble.Env = []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0"}
	background(t, pebble)
	waitListening(t, dns, api, management)
	pool := x509.NewCertPool()
	pool.AddCert(root.Leaf)
	answer, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: pool}, DisableKeepAlives: true}}).Get("https://" + management + "/roots/0")
	orFatal(t, err)
	defer answer.Body.Close()
	issuer, err := io.ReadAll(answer.Body)
	orFatal(t, err)
	return "https://" + api + "/dir", root.CertPEM + string(issuer), func() { h.Kill(pebble.Process.Pid) }
}

func TestACME(t *testing.T) {
	t.Parallel()
	port := sparePort(t)
	directory, roots, stopPebble := startPebble(t, port, 24*time.Hour)
	alice := fleettest.NewHome(t)
	trust := "SSL_CERT_FILE=" + alice.WriteFile("roots.pem", roots)
	alice, bob := alice.With(trust), fleettest.NewHome(t).With(trust, fleettest.NewProxy(t).Env())
	host := []string{
		"host", "--as", "alice", "--machine", "alpha", "--public-url", "https://purser.test:" + port,
		"--tls", "acme", "--acme-directory", directory, "--acme-email", "ops@purser.test", "--acme-accept-terms", "--listen",
	}
	alice.Fails(1, "see that port 443 of purser.test leads to", append(host, "127.0.0.1:0")...)
	alice.Run(append(host, "127.0.0.1:"+port)...)
	code, probe := joinShareSend(t, alice, bob)
	issued := shownTo(t, port)
	if code.Server.Pin != "" || !strings.Contains(issued.Issuer.CommonName, "Pebble") {
		t.Errorf("the code has the pin %q, and the certificate is from %s", code.Server.Pin, issued.Issuer)
	}

	// The certificate is in the store, so a restart needs no authority. Another authority's is not used.
	stopPebble()
	alice.Run("daemon", "restart")
	alice.Fails(2, "--acme-accept-terms", "host", "--acme-directory", directory+"2")
	alice.Fails(1, "issued no certificate", "host", "--acme-directory", directory+"2", "--acme-accept-terms")
	if stillSends(bob, probe); !shownTo(t, port).Equal(issued) {
		t.Error("another certificate is served after a restart")
	}
}

func TestACMERenews(t *testing.T) {
	t.Parallel()
	port, h := sparePort(t), fleettest.NewHome(t)
	directory, roots, _ := startPebble(t, port, 20*time.Second)
	h = h.With("SSL_CERT_FILE=" + h.WriteFile("roots.pem", roots))
	h.Run("host", "--listen", "127.0.0.1:"+port, "--public-url", "https://purser.test:"+port, "--tls", "acme", "--acme-directory", directory, "--acme-accept-terms")
	first := shownTo(t, port)
	fleettest.Until(t, "a renewal", func() (bool, any) { return shownTo(t, port).NotAfter.After(first.NotAfter), first.NotAfter })
}

// TestBehindNginx runs the manual's own snippet, as it is and with the prefix stripped.
func TestBehindNginx(t *testing.T) {
	t.Parallel()
	fleettest.Need(t, "nginx")
	manual, err := os.ReadFile("../../docs/deploy.md")
	orFatal(t, err)
	snippet := regexp.MustCompile(`(?s)location /ops/fleet/ \{.*?\}`).FindString(string(manual))
	for name, upstreamPath := range map[string]string{"keeping": "", "stripping": "/"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			address := "127.0.0.1:" + sparePort(t)
			public := "http://" + address + "/ops/fleet"
			server, front := fleettest.NewServer(t, "--public-url", public+"/"), fleettest.NewHome(t)
			nginx := exec.Command("nginx", "-p", front.Dir, "-e", "stderr", "-c", front.WriteFile("nginx.conf", fmt.Sprintf(`
				daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
				http {
					client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
					log_format plain '$status $request_uri'; access_log access.log plain;
					server { listen %s; location / { return 404; } %s }
				}`, address, strings.Replace(snippet, "127.0.0.1:7433", server.Listen+upstreamPath, 1))))
			background(t, nginx)
			waitListening(t, address)

			alice, bob := fleettest.NewHome(t), fleettest.NewHome(t)
			alice.Run("join", server.OwnerCode, "--as", "alice", "--machine", "alpha")
			code, probe := joinShareSend(t, alice, bob)
			for _, url := range []string{code.Server.URL, alice.Status().Server, bob.Status().Server} {
				if url != public {
					t.Errorf("the server is known as %s", url)
				}
			}
			for range 2 { // open, and reload
				viewer := bob.Terminal(80, 24, "attach", "alpha/work")
				viewer.Wait("probing")
				viewer.Type("k")
				probe.Expect("k")
				if viewer.Type(detach); viewer.Exit() != 0 {
					t.Fatalf("detaching failed:\n%s", viewer.Screen())
				}
			}
			fleettest.Until(t, "nginx to log the streams", func() (bool, any) {
				log := front.ReadFile("access.log")
				return strings.Count(log, "101 /ops/fleet"+proto.RouteRelay) >= 3, log
			})
			for line := range strings.Lines(front.ReadFile("access.log")) {
				// 499 is a caller who left before the answer, as a viewer's watch does when it detaches at once.
				if status, path, _ := strings.Cut(line, " "); !strings.Contains("200 101 499", status) || !strings.HasPrefix(path, "/ops/fleet/v1/") {
					t.Errorf("nginx logged %s", line)
				}
			}
		})
	}
}

// teamAtAName makes a team whose server only a fleettest.Proxy can find, and has alice join it through one.
func teamAtAName(t *testing.T, scheme string) (alice *fleettest.Home, proxy *fleettest.Proxy, server *fleettest.Server) {
	port, mode := sparePort(t), map[string]string{"http": "off", "https": "self"}[scheme]
	server, proxy = fleettest.NewServer(t, "--listen", "127.0.0.1:"+port, "--public-url", scheme+"://purser.test:"+port, "--tls", mode), fleettest.NewProxy(t)
	alice = fleettest.NewHome(t).With(scheme + "_proxy=" + proxy.URL)
	alice.Run("join", server.OwnerCode, "--as", "alice", "--machine", "alpha")
	return alice, proxy, server
}

func TestForwardProxy(t *testing.T) {
	t.Parallel()
	t.Run("plain server", func(t *testing.T) {
		t.Parallel()
		alice, proxy, _ := teamAtAName(t, "http")
		joinShareSend(t, alice, fleettest.NewHome(t).With("HTTP_PROXY="+proxy.URL))
	})
	t.Run("https proxy and a pin", func(t *testing.T) {
		t.Parallel()
		alice, _, _ := teamAtAName(t, "https")
		root, bob := fleettest.NewAuthority(t), fleettest.NewHome(t)
		proxy := fleettest.NewProxy(t, root.Issue(t, "127.0.0.1", time.Hour).Certificate)
		joinShareSend(t, alice, bob.With(proxy.Env(), "SSL_CERT_FILE="+bob.WriteFile("root.pem", root.CertPEM)))
		bob.With(proxy.Env()).Fails(6, "through the proxy "+proxy.Address, "members")
	})
	t.Run("failures", func(t *testing.T) {
		t.Parallel()
		alice, proxy, server := teamAtAName(t, "https")
		server.Kill()
		for url, says := range map[string]string{
			proxy.URL:                             proxy.Address + " (the proxy answered 502",
			"http://ann:hunter2@" + proxy.Address: proxy.Address + " (the proxy answered 407",
			"http://ann:hunter2@127.0.0.1:1":      "the proxy 127.0.0.1:1 (connect: connection refused",
		} {
			h := alice.With("https_proxy=" + url)
			h.Run("daemon", "restart")
			fleettest.Until(t, "the link to fail", func() (bool, any) {
				fault := h.Status().LinkError
				return strings.Contains(fault, says), fault
			})
			h.Fails(6, says, "members")
			if said := h.Try("members").Stderr + h.Run("daemon", "status") + h.ReadFile("state/daemon.log"); strings.Contains(said, "hunter2") {
				t.Errorf("the password is in %s", said)
			}
		}
		if status := alice.With("NO_PROXY=other.test").Run("daemon", "status"); !strings.Contains(status, "not this shell's") {
			t.Errorf("the status does not point to the variables:\n%s", status)
		}
	})
	t.Run("a daemon that the keeper restarts", func(t *testing.T) {
		t.Parallel()
		alice, proxy, _ := teamAtAName(t, "https")
		bob := fleettest.NewHome(t).With("HTTPS_PROXY=http://127.0.0.1:1") // all that the keeper ever hears of
		bob.Shell("idle", "cat")
		bob = bob.With(proxy.Env())
		bob.Run("daemon", "restart")
		joinShareSend(t, alice, bob)
		bob.Kill(bob.Status().PID)
		waitForLink(t, bob)
		if info, err := os.Stat(bob.State.Path("network.json")); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("the password is kept as %v, %v", info, err)
		}
	})
}

// TestAnOutage runs in real time, and mostly waits. Alice's network fails, which cuts both her
// machine's link, through which bob is typing, and her own view of his machine.
func TestAnOutage(t *testing.T) {
	t.Parallel()
	alice, proxy, _ := teamAtAName(t, "https")
	bob := fleettest.NewHome(t).With(fleettest.NewProxy(t).Env())
	_, hers := joinShareSend(t, alice, bob)
	his := bob.Probe("work", "")
	bob.Run("share", "work", "--to", "alice", "--control")
	viewers := map[*fleettest.Terminal]*fleettest.Probe{bob.Terminal(100, 24, "attach", "alpha/work"): hers, alice.Terminal(100, 24, "attach", "beta/work"): his}
	// If anything typed earlier were delivered now, the probes would read that first.
	typesExactly := func(key string) {
		t.Helper()
		for viewer, probe := range viewers {
			probe.Print(" <" + key + ">")
			viewer.Wait("<" + key + ">")
			viewer.WaitGone("Reconnecting")
			viewer.Type(key + "\r")
			probe.Expect(key + "\r")
		}
	}
	online := func(want bool) {
		t.Helper()
		fleettest.Until(t, fmt.Sprint("alpha's being online to be ", want), func() (bool, any) {
			machines := fleettest.JSON[[]proto.Machine](bob, "machines")
			for _, m := range machines {
				if m.Name == "alpha" {
					return m.Online == want, machines
				}
			}
			return false, machines
		})
	}
	typesExactly("a")

	// The server still believes in the old link when the new one comes.
	proxy.Strand()
	typesExactly("b")

	proxy.FailAfter(128 << 10)
	var sending sync.WaitGroup
	defer sending.Wait()
	file := bob.WriteFile("input", strings.Repeat("0123456789abcde\n", 64<<10))
	sending.Go(func() { bob.Fails(6, "may or may not have gone in", "send", "alpha/work", "--file", file) })
	fleettest.Until(t, "the outage", func() (bool, any) { return proxy.Failing(), nil })
	for viewer := range viewers {
		viewer.Type("unaware")
	}
	for viewer := range viewers {
		viewer.Wait("Reconnecting")
		viewer.Type("offline")
	}
	online(false)
	sending.Wait()
	bob.Fails(6, "offline", "send", "alpha/work", "refused")
	fleettest.Until(t, "alice's daemon to notice", func() (bool, any) { return !alice.Status().Linked, nil })

	proxy.Heal()
	online(true)
	typesExactly("c")
}
