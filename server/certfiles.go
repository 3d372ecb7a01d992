package server

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
)

// maxPEM is far more than any chain.
const maxPEM = 1 << 20

// certFiles is a certificate that something else keeps on disk. The files are read at each
// handshake, which costs less than the handshake does, and needs no timer or signal.
type certFiles struct {
	cert, key string
	// host is the name that the certificate must have.
	host  string
	clock Clock
	log   *slog.Logger

	mu sync.Mutex
	// good is the last pair that was fit to serve, and from the text that it was read from.
	good    *tls.Certificate
	from    []byte
	trusted bool
	// fault is why the files are not being served, so that it is logged once.
	fault string
}

func (f *certFiles) first(context.Context) (*tls.Certificate, error) { return f.current(nil) }

func (f *certFiles) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch err := f.reload(); {
	case err == nil:
		f.fault = ""
	case f.good == nil:
		return nil, err
	case err.Error() != f.fault:
		f.fault = err.Error()
		f.log.Warn("keeping the last good certificate", "error", err)
	}
	return f.good, nil
}

func (f *certFiles) reload() error {
	certPEM, err := readPEM(f.cert, "--cert")
	if err != nil {
		return err
	}
	keyPEM, err := readPEM(f.key, "--key")
	if err != nil {
		return err
	}
	text := bytes.Join([][]byte{certPEM, keyPEM}, []byte{0})
	if bytes.Equal(text, f.from) {
		return f.fit(f.good.Leaf)
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	switch {
	case err == nil:
	case !bytes.Contains(certPEM, []byte("BEGIN CERTIFICATE-")):
		return proto.Errorf(proto.CodeInvalid, "%s holds no PEM certificate; give --cert the file that begins -----BEGIN CERTIFICATE-----", f.cert)
	case bytes.Contains(keyPEM, []byte("ENCRYPTED")):
		return proto.Errorf(proto.CodeInvalid, "the key %s has a passphrase; give --key a copy without one, which `openssl pkey` makes", f.key)
	default:
		return proto.Errorf(proto.CodeInvalid, "%s is not the key of the certificate %s (%s); give --key the one that it was issued for",
			f.key, f.cert, proto.Clean(strings.TrimPrefix(err.Error(), "tls: "), 200))
	}
	if err := f.fit(pair.Leaf); err != nil {
		return err
	}
	why := distrust(&pair, f.clock.Now())
	if f.good == nil {
		f.trusted = why == nil
	} else if f.trusted && why != nil { // those who joined hold no pin, and would all be shut out
		return proto.Errorf(proto.CodeInvalid, "this machine does not trust the new certificate in %s (%v); put its whole chain in the file", f.cert, why)
	}
	f.good, f.from = &pair, text
	f.log.Info("serving a certificate", "file", f.cert, "until", pair.Leaf.NotAfter)
	return nil
}

// fit says what keeps callers from accepting a certificate, whoever signed it.
func (f *certFiles) fit(leaf *x509.Certificate) error {
	switch now := f.clock.Now(); {
	case now.After(leaf.NotAfter):
		return proto.Errorf(proto.CodeInvalid, "the certificate %s expired at %s; renew it", f.cert, leaf.NotAfter.Format(time.RFC3339))
	case now.Before(leaf.NotBefore):
		return proto.Errorf(proto.CodeInvalid, "the certificate %s is not valid until %s; check this machine's clock", f.cert, leaf.NotBefore.Format(time.RFC3339))
	case leaf.VerifyHostname(f.host) == nil:
		return nil
	}
	names := append([]string{}, leaf.DNSNames...)
	for _, ip := range leaf.IPAddresses {
		names = append(names, ip.String())
	}
	if len(names) == 0 {
		return proto.Errorf(proto.CodeInvalid, "the certificate %s names no host; have it issued with %s as a subjectAltName", f.cert, f.host)
	}
	return proto.Errorf(proto.CodeInvalid, "the certificate %s is for %s, not %s; give --public-url one of its names, or use another certificate",
		f.cert, proto.Clean(strings.Join(names, ", "), 300), f.host)
}

func readPEM(path, flag string) ([]byte, error) {
	var text []byte
	info, err := os.Stat(path)
	if err == nil && (!info.Mode().IsRegular() || info.Size() > maxPEM) { // a pipe would hold every handshake up
		err = errors.New("it is not a small, regular file")
	} else if err == nil {
		text, err = os.ReadFile(path)
	}
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		err = e.Err
	}
	if err != nil {
		return nil, proto.Errorf(proto.CodeInvalid, "cannot read %s (%v); give %s a PEM file that this user can read", path, err, flag)
	}
	// A byte order mark hides the block that follows it, and joined files have one each.
	return bytes.ReplaceAll(text, []byte("\uFEFF"), nil), nil
}
