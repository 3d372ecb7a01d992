package server

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"slices"
	"strings"
	"time"
	"unicode"

	"golang.org/x/crypto/acme"

	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/store"
)

// issued is a certificate that an authority signed for the public name, and that is renewed while
// the server runs.
type issued interface {
	// first returns the certificate that the server starts with. Its error is a *proto.Error.
	first(context.Context) (*tls.Certificate, error)
	// current returns the one for a handshake.
	current(*tls.ClientHelloInfo) (*tls.Certificate, error)
}

// tlsConfig shows the server's own certificate to callers who hold its pin, and the issued one, if
// there is one, to everyone else. So a pin survives renewals, and moves from one TLS mode to another.
func tlsConfig(own *tls.Certificate, named issued) *tls.Config {
	config := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}
	if _, ok := named.(*acmeCert); ok {
		config.NextProtos = append(config.NextProtos, acme.ALPNProto)
	}
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if named == nil || slices.Contains(hello.SupportedProtos, link.PinnedALPN) {
			return own, nil
		}
		return named.current(hello)
	}
	return config
}

// distrust says why this machine's authorities do not vouch for a certificate, its age apart.
func distrust(cert *tls.Certificate, now time.Time) error {
	options := x509.VerifyOptions{Intermediates: x509.NewCertPool(), CurrentTime: now}
	if now.After(cert.Leaf.NotAfter) {
		options.CurrentTime = cert.Leaf.NotAfter
	}
	for _, der := range cert.Certificate[1:] {
		parent, err := x509.ParseCertificate(der)
		if err != nil {
			return err
		}
		options.Intermediates.AddCert(parent)
	}
	_, err := cert.Leaf.Verify(options)
	return err
}

// selfSigned returns a new certificate for hosts. Its key is the one in the store, and a pin names
// the key, so the pin outlives restarts and changes of address.
func (s *Server) selfSigned(ctx context.Context, hosts ...string) (tls.Certificate, error) {
	key, err := s.tlsKey(ctx)
	if err != nil {
		return tls.Certificate{}, err
	}
	now := s.clock.Now()
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Purser " + s.team.ID},
		NotBefore:   now.AddDate(0, 0, -1),
		NotAfter:    now.AddDate(10, 0, 0),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else if !strings.ContainsFunc(host, func(r rune) bool { return r > unicode.MaxASCII }) {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}

func (s *Server) tlsKey(ctx context.Context) (*ecdsa.PrivateKey, error) {
	fresh, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalECPrivateKey(fresh)
	if err != nil {
		return nil, err
	}
	var stored string
	err = s.store.Update(ctx, func(tx store.Tx) (err error) {
		stored, err = tx.EnsureKey("tls", string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})))
		return err
	})
	if err != nil {
		return nil, err
	}
	block, _ := pem.Decode([]byte(stored))
	if block == nil {
		return nil, errors.New("the stored TLS key is damaged")
	}
	return x509.ParseECPrivateKey(block.Bytes)
}
