package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/mail"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/acme"
	"golang.org/x/crypto/acme/autocert"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/store"
)

// acmeTimeout bounds the wait for a server's first certificate.
const acmeTimeout = time.Minute

func checkACME(settings proto.ACME, public publicURL) error {
	directory, err := url.Parse(cmp.Or(settings.Directory, autocert.DefaultACMEDirectory))
	address, badAddress := mail.ParseAddress(settings.Email)
	switch {
	case !public.https || net.ParseIP(public.host) != nil || !strings.Contains(strings.Trim(public.host, "."), "."):
		return proto.Errorf(proto.CodeInvalid, "--tls acme needs the server's full DNS name; give it like --public-url https://purser.example.com")
	case err != nil || directory.Scheme != "https" || directory.Host == "" || directory.User != nil:
		return proto.Errorf(proto.CodeInvalid, "--acme-directory must be an https URL, like %s", autocert.DefaultACMEDirectory)
	case settings.Email != "" && (badAddress != nil || address.Address != settings.Email):
		return proto.Errorf(proto.CodeInvalid, "%q is not an e-mail address; give --acme-email one like ops@example.com", settings.Email)
	case !settings.AcceptTerms:
		return proto.Errorf(proto.CodeInvalid, "the authority at %s issues certificates under its terms of service; read them, then add --acme-accept-terms", directory.Host)
	}
	return nil
}

// acmeCert is a certificate that an ACME authority issues and renews. The authority checks the name
// by a TLS handshake with the server itself (tls-alpn-01), so no other port is opened.
type acmeCert struct {
	manager      *autocert.Manager
	host, listen string
}

func (s *Server) acme(settings proto.ACME, host, listen string) *acmeCert {
	directory := cmp.Or(settings.Directory, autocert.DefaultACMEDirectory)
	return &acmeCert{host: strings.ToLower(strings.TrimSuffix(host, ".")), listen: listen, manager: &autocert.Manager{
		Prompt: autocert.AcceptTOS,
		Email:  settings.Email,
		Cache:  acmeCache{s.store, directory},
		Client: &acme.Client{DirectoryURL: directory, UserAgent: "purser", HTTPClient: &http.Client{Transport: acmeTransport{s}, Timeout: acmeTimeout}},
	}}
}

func (a *acmeCert) current(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if slices.Equal(hello.SupportedProtos, []string{acme.ALPNProto}) {
		return a.manager.GetCertificate(hello) // only ever the answer to a challenge
	}
	return a.obtain()
}

// obtain does not pass the caller's hello on, so no caller can have another name or kind of key ordered.
func (a *acmeCert) obtain() (*tls.Certificate, error) {
	return a.manager.GetCertificate(&tls.ClientHelloInfo{ServerName: a.host, CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256}})
}

// first waits for the authority only if it has never issued one, so that a restart does not depend on
// it. The first handshake that needs a newer certificate orders it.
func (a *acmeCert) first(ctx context.Context) (*tls.Certificate, error) {
	if stored, err := a.manager.Cache.Get(ctx, a.host); err == nil {
		if cert, err := tls.X509KeyPair(stored, stored); err == nil {
			return &cert, nil
		}
	}
	var cert *tls.Certificate
	done := make(chan error, 1)
	go func() { // if it is given up on, it ends when the server closes; see acmeTransport
		var err error
		cert, err = a.obtain()
		done <- err
	}()
	ctx, cancel := context.WithTimeout(ctx, acmeTimeout)
	defer cancel()
	var err error
	select {
	case err = <-done:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		return cert, nil
	}
	cause, fix := proto.Clean(err.Error(), 400), "check --acme-directory and this machine's way to it"
	if strings.Contains(cause, "no viable challenge") { // all that autocert says of a failed check
		cause, fix = "it could not confirm the name", fmt.Sprintf("see that port 443 of %s leads to %s, with nothing between that ends TLS", a.host, a.listen)
	}
	return nil, proto.Errorf(proto.CodeFailed, "%s issued no certificate for %s (%s); %s", a.manager.Client.DirectoryURL, a.host, cause, fix)
}

// acmeTransport ties requests to the server's life, since a Manager cannot be stopped, and logs
// their failures, since it keeps those of a renewal to itself.
type acmeTransport struct{ s *Server }

func (t acmeTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := t.s.life.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(t.s.life)
	context.AfterFunc(r.Context(), cancel)
	answer, err := http.DefaultTransport.RoundTrip(r.WithContext(ctx))
	if err != nil {
		t.s.log.Warn("the ACME authority is out of reach", "error", err)
	} else if answer.StatusCode > http.StatusBadRequest { // 400 is also how a stale nonce is renewed
		t.s.log.Warn("the ACME authority refused a request", "url", r.URL, "status", answer.Status)
	}
	return answer, err
}

// acmeCache keeps each authority's account and certificates apart, so that a trial with a staging
// authority leaves nothing that is served later.
type acmeCache struct {
	store     *store.Store
	directory string
}

func (c acmeCache) Get(ctx context.Context, name string) ([]byte, error) {
	var text string
	var found bool
	err := c.store.View(ctx, func(tx store.Tx) (err error) {
		text, found, err = tx.ACMEEntry(c.directory, name)
		return err
	})
	if err == nil && !found {
		err = autocert.ErrCacheMiss
	}
	return []byte(text), err
}

func (c acmeCache) Put(ctx context.Context, name string, text []byte) error {
	return c.store.Update(ctx, func(tx store.Tx) error { return tx.PutACMEEntry(c.directory, name, string(text)) })
}

func (c acmeCache) Delete(ctx context.Context, name string) error {
	return c.store.Update(ctx, func(tx store.Tx) error { return tx.DeleteACMEEntry(c.directory, name) })
}
