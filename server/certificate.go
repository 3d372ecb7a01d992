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
	"strings"
	"unicode"

	"github.com/purserhq/purser/server/internal/store"
)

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
