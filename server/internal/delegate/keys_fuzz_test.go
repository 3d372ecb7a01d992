package delegate

import (
	"crypto/ed25519"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// FuzzKeySet reads a workplace's keys, which a stranger's token can have the server fetch.
func FuzzKeySet(f *testing.F) {
	const key = `{"kty":"OKP","crv":"Ed25519","kid":"k","x":"11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo"`
	for _, keys := range []string{
		key + "}", key + `,"use":"enc"}`, key + `,"d":"nWGxne_9WmC6hEr0kuwsxERJxWl7MmkZcDusAxyuf2A"}`, strings.Repeat(key+"},", maxKeys) + key + "}",
		`{"kty":"OKP","crv":"Ed25519","x":"AA"}`, `{"kty":"OKP","crv":"Ed25519","x":""}`, `{"kty":"oct","k":"AA"},{"kty":"RSA","n":"AQ","e":"AQAB"},null`,
		`{"kty":"OKP","crv":"Ed25519","x":"AQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"}`,
	} {
		f.Add([]byte(`{"keys":[` + keys + `]}`))
	}
	var answer atomic.Pointer[[]byte]
	workplace := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(*answer.Load()) }))
	f.Cleanup(workplace.Close)
	// Under a key of small order this signs one message in eight or more, and anyone can make it.
	forged := append([]byte{1}, make([]byte, ed25519.SignatureSize-1)...)
	f.Fuzz(func(t *testing.T, document []byte) {
		answer.Store(&document)
		keys, err := fetchKeys(t.Context(), workplace.URL)
		if len(keys) > maxKeys || len(keys) > 0 && (err != nil || !json.Valid(document)) {
			t.Fatalf("%d keys, and %v", len(keys), err)
		}
		for _, key := range keys {
			if public, ok := key.Key.(ed25519.PublicKey); !ok || len(public) != ed25519.PublicKeySize || key.Use == "enc" {
				t.Fatalf("took %+v", key)
			}
		}
		set := keySet{keys: keys, fetched: time.Now()}
		for message := range byte(32) {
			if set.fits("", set.fetched, func(key ed25519.PublicKey) bool { return ed25519.Verify(key, []byte{message}, forged) }) {
				t.Fatalf("anyone can sign for %+v", keys)
			}
		}
	})
}
