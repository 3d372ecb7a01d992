package proto

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/netip"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto/access"
)

// A product is another program that serves its own kind of target behind the daemon. It listens on
// loopback and leaves a [Receipt] in the home. For each caller the daemon connects, and three lines of
// [ProductGreeting] and one of [ProductAnswer] go by. Then come frames: FrameData from either side,
// FrameStatus and the caller's FrameEOF from the daemon, and a last FrameEnd from whichever ends it.

// The operations on products.
const (
	OpProductList = "product.list" // → []ProductTarget
	OpProductOpen = "product.open" // ProductArgs → ProductStatus; then FrameData both ways
)

// Bounds on a product's stream, in bytes.
const (
	MaxProductMessage = MaxRequest
	MaxProductParams  = 64 << 10
)

// BrowserKind is the kind of the one product that is Purser's own.
const BrowserKind = "browser-profile"

// ProductArgs opens a stream to a product.
type ProductArgs struct {
	Target access.Target `json:"target"`
	// Params is any JSON, and means what the product says.
	Params json.RawMessage `json:"params,omitempty"`
}

// ProductStatus is all that the caller holds on the target. Both the caller and the product get it in
// a FrameStatus when that widens. If it narrows, the stream ends.
type ProductStatus struct {
	Caps access.Caps `json:"caps"`
}

// ProductTarget is something that a product serves: KIND:NAME, or KIND:* if it takes any name.
type ProductTarget struct {
	Target  access.Target `json:"target"`
	Product string        `json:"product"`
	// Caps is what the caller holds on it.
	Caps access.Caps `json:"caps"`
}

// A receipt is the file NAME.json in the home's ReceiptDir, which only its owner may read.
const (
	ReceiptDir    = "products"
	ReceiptFormat = 1
)

const (
	maxReceiptKinds = 16
	maxReceiptNames = 256
	minToken        = 32
)

// Receipt says where a product listens, and for what.
type Receipt struct {
	Format int      `json:"format"`
	Kinds  []string `json:"kinds"`
	// Names, if there are any, are the only targets of those kinds that it serves.
	Names []string `json:"names,omitempty"`
	// Endpoint is a loopback address and a TCP port.
	Endpoint string `json:"endpoint"`
	// Token is a random secret, which is never sent.
	Token string `json:"token"`
}

// Check says why a daemon would ignore r.
func (r Receipt) Check() error {
	switch endpoint, err := netip.ParseAddrPort(r.Endpoint); {
	case r.Format > ReceiptFormat:
		return Errorf(CodeProtocol, "the receipt has format %d, and this release reads up to %d; upgrade purser", r.Format, ReceiptFormat)
	case r.Format < 1:
		return Errorf(CodeInvalid, `the receipt has no format; give it "format": %d`, ReceiptFormat)
	case err != nil || !endpoint.Addr().IsLoopback() || endpoint.Port() == 0:
		return Errorf(CodeInvalid, "the endpoint %.80q is not a loopback address and a port; write one like 127.0.0.1:4100", r.Endpoint)
	case len(r.Token) < minToken:
		return Errorf(CodeInvalid, "the token could be guessed; make one of at least %d random characters", minToken)
	case len(r.Kinds) == 0 || len(r.Kinds) > maxReceiptKinds:
		return Errorf(CodeInvalid, "a product serves 1 to %d kinds; list them in kinds", maxReceiptKinds)
	case len(r.Names) > maxReceiptNames:
		return Errorf(CodeTooLarge, "a product lists at most %d names; list none, to be asked for any", maxReceiptNames)
	}
	spelled := func(t access.Target) bool {
		parsed, _ := access.ParseTarget(string(t))
		return parsed == t
	}
	for _, kind := range r.Kinds {
		if all := access.Target(kind + ":*"); strings.Contains(kind, ":") || !spelled(all) || !all.Product() {
			return Errorf(CodeInvalid, "no product can serve the kind %.80q; use small letters, digits and -, and nothing like pane, runtime, root or port", kind)
		}
		for _, name := range r.Names {
			if name == "*" || !spelled(access.Target(kind+":"+name)) {
				return Errorf(CodeInvalid, "%.80q cannot name a target; use printable text without *", name)
			}
		}
	}
	return nil
}

// Serves reports whether r is for that target.
func (r Receipt) Serves(target access.Target) bool {
	kind, name := target.Split()
	return slices.Contains(r.Kinds, kind) && (len(r.Names) == 0 || slices.Contains(r.Names, name))
}

// Proofs returns what each side says to show that it holds the token. A proof names its side, so it
// cannot be reflected, and the endpoint, so it cannot be relayed from a port that a product has left.
func (r Receipt) Proofs(daemonNonce, productNonce string) (product, daemon string) {
	prove := func(side string) string {
		mac := hmac.New(sha256.New, []byte(r.Token))
		mac.Write([]byte(strings.Join([]string{"purser product 1", side, r.Endpoint, daemonNonce, productNonce}, "\n")))
		return hex.EncodeToString(mac.Sum(nil))
	}
	return prove("product"), prove("daemon")
}

// ProductGreeting is a line of the handshake. The daemon sends a Nonce; the product a Nonce and its
// Proof; and the daemon, if that is right, its own Proof and the Call. A daemon that only wants to know
// whether the product is alive hangs up instead.
type ProductGreeting struct {
	Nonce string       `json:"nonce,omitempty"`
	Proof string       `json:"proof,omitempty"`
	Call  *ProductCall `json:"call,omitempty"`
}

// ProductCall is a caller whom the daemon has admitted, with at least view.
type ProductCall struct {
	Target access.Target `json:"target"`
	// Principal has no id if Local, which says that it came through the machine's own socket.
	Principal access.Principal `json:"principal"`
	Local     bool             `json:"local"`
	Caps      access.Caps      `json:"caps"`
	Params    json.RawMessage  `json:"params,omitempty"`
}

// ProductAnswer accepts a call, or says why not.
type ProductAnswer struct {
	Accept bool `json:"accept,omitempty"`
	// Needs refuses a caller who lacks those capabilities. The daemon tells them how to ask.
	Needs access.Caps `json:"needs,omitempty"`
	Error *Error      `json:"error,omitempty"`
}
