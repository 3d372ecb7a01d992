package cluster

import (
	"context"
	"crypto/ed25519"
	"encoding/base64"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/store"
)

// A token is the caller's id, the id of the replica that it is for, and the caller's signature of both. It opens nothing at
// any other replica, or after either has stopped, and a copy of the database cannot make one.

func signed(from, to string) []byte { return []byte("purser replica " + from + " " + to) }

func (c *Cluster) token(to string) string {
	return c.self.ID + "." + to + "." + base64.RawURLEncoding.EncodeToString(ed25519.Sign(c.key, signed(c.self.ID, to)))
}

// ErrStranger refuses a token that no registered replica made.
var ErrStranger = proto.Errorf(proto.CodeUnauthenticated, "this route is for the team's own replicas, and that is no credential of theirs; give them all the same --db")

// Verify returns nil if a registered replica made the token for this one.
func (c *Cluster) Verify(ctx context.Context, token string) error {
	from, rest, _ := strings.Cut(token, ".")
	to, text, _ := strings.Cut(rest, ".")
	signature, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || !proto.IsID(from) || !proto.IsID(to) {
		return ErrStranger
	}
	return c.store.View(ctx, func(tx store.Tx) error {
		caller, _, err := tx.Replica(from)
		switch {
		case err != nil:
			return err
		case len(caller.PublicKey) != ed25519.PublicKeySize || !ed25519.Verify(caller.PublicKey, signed(from, to), signature):
			return ErrStranger
		case to != c.self.ID:
			return proto.Errorf(proto.CodeUnreachable, "another replica answers at that address; give each a --peer-url that leads to it alone, and not to the load balancer")
		}
		return nil
	})
}
