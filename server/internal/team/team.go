// Package team holds the rules: who may join, invite, grant and revoke, and who sees what. Each
// change is one transaction, and returns the records it left so that the caller can publish them.
// A refusal is a *proto.Error; any other error is the store's.
package team

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/store"
)

// maxLifetime bounds a grant or a code that ends at all.
const maxLifetime = 3650 * 24 * time.Hour

// Team applies the rules to a store.
type Team struct {
	store.Team
	store *store.Store
	clock clock.Clock
}

// Open returns the store's team, founding it if the store is new.
func Open(ctx context.Context, s *store.Store, c clock.Clock) (*Team, error) {
	t := &Team{store: s, clock: c}
	return t, s.Update(ctx, func(tx store.Tx) (err error) {
		t.Team, err = tx.EnsureTeam(proto.NewID('t'))
		return err
	})
}

// MemberByToken returns the member who holds token.
func (t *Team) MemberByToken(ctx context.Context, token string) (proto.Member, error) {
	return holder(ctx, t, store.Tx.MemberByToken, token, "member")
}

// MachineByToken returns the machine that holds token.
func (t *Team) MachineByToken(ctx context.Context, token string) (store.Machine, error) {
	return holder(ctx, t, store.Tx.MachineByToken, token, "machine")
}

// holder looks a token up by its hash, so the time taken says nothing about any real token.
func holder[T any](ctx context.Context, t *Team, find func(store.Tx, string) (T, bool, error), token, kind string) (who T, err error) {
	if token == "" {
		return who, proto.Errorf(proto.CodeUnauthenticated, "this needs a %s's credential; get one with `purser join CODE`", kind)
	}
	err = t.store.View(ctx, func(tx store.Tx) (err error) {
		var found bool
		if who, found, err = find(tx, hash(token)); err == nil && !found {
			return proto.Errorf(proto.CodeUnauthenticated, "the server does not know that credential as a %s's; ask for a new code and run `purser join CODE`", kind)
		}
		return err
	})
	return who, err
}

// newSecret returns 130 random bits, which need no salt or slow hash. The prefix lets a person, or
// a scanner, recognise a token that has leaked.
func newSecret(prefix string) string { return prefix + rand.Text() }

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// now is the time as the store will give it back.
func (t *Team) now() time.Time { return t.clock.Now().UTC().Truncate(store.Precision) }

// lifetime reads a request's ttl_s, in which 0 means the default.
func lifetime(seconds float64, byDefault time.Duration) (time.Duration, error) {
	switch {
	case seconds == 0:
		return byDefault, nil
	case seconds < 0:
		return 0, proto.Errorf(proto.CodeInvalid, "a lifetime cannot be negative; give one like --ttl 15m")
	case seconds > maxLifetime.Seconds():
		return 0, proto.Errorf(proto.CodeTooLarge, "a lifetime can be at most %s; give a shorter --ttl", proto.FormatDuration(maxLifetime))
	}
	return time.Duration(seconds * float64(time.Second)).Truncate(store.Precision), nil
}
