package proto

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
)

// Bounds on a nonce, in bytes.
const (
	MinNonce = 16
	MaxNonce = 128
)

// DescribeArgs holds a string that the caller has just made at random.
type DescribeArgs struct {
	Nonce string `json:"nonce"`
}

// Description is what a machine says of itself.
type Description struct {
	Nonce      string   `json:"nonce"`
	ID         string   `json:"id"`
	Name       string   `json:"name"`
	OS         string   `json:"os"`
	Version    string   `json:"version"`
	Protocol   int      `json:"protocol"`
	Operations []string `json:"operations"`
	// Kinds are the kinds of target that products serve there, as far as the caller may see them.
	Kinds []string `json:"kinds"`
}

// SignedDescription is a Description, as JSON, under the machine's host key. The signature is over
// "purser describe 1", a zero byte and Statement. That key signs nothing else.
type SignedDescription struct {
	Statement []byte `json:"statement"`
	Key       []byte `json:"key"`
	Signature []byte `json:"signature"`
}

const describeContext = "purser describe 1\x00"

// Sign signs d.
func (d Description) Sign(key ed25519.PrivateKey) (SignedDescription, error) {
	statement, err := json.Marshal(d)
	if err != nil {
		return SignedDescription{}, err
	}
	return SignedDescription{statement, key[ed25519.SeedSize:], ed25519.Sign(key, append([]byte(describeContext), statement...))}, nil
}

// Verify returns the description if Key signed it, over that nonce. Whose key it is, is for the caller to know.
func (s SignedDescription) Verify(nonce string) (d Description, err error) {
	if len(s.Key) != ed25519.PublicKeySize || !ed25519.Verify(s.Key, append([]byte(describeContext), s.Statement...), s.Signature) ||
		json.Unmarshal(s.Statement, &d) != nil || d.Nonce != nonce {
		return Description{}, Errorf(CodeUnverified, "the machine's answer is not signed for this request, so it may be forged or replayed; tell whoever runs the server")
	}
	return d, nil
}

// Fingerprint names Key: "SHA256:" and its hash, in base64.
func (s SignedDescription) Fingerprint() string {
	sum := sha256.Sum256(s.Key)
	return "SHA256:" + base64.RawStdEncoding.EncodeToString(sum[:])
}
