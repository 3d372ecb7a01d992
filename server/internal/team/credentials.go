package team

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/store"
)

// useStale is how old a device's last use must be before a new one is written.
const useStale = 5 * time.Minute

var (
	errDeactivated = proto.Errorf(proto.CodeUnauthenticated, "you have been deactivated in this team; ask an owner or admin to reactivate you")
	errRevoked     = proto.Errorf(proto.CodeUnauthenticated,
		"this device's credential was revoked, or you are no longer in the team; ask for a new code and run `purser join CODE`")
)

// BadGuess reports whether err refuses a code, or a token that was never real. A console that was left
// open on a revoked device retries for ever, and must not use up its neighbours' chances.
func BadGuess(err error) bool {
	code := proto.CodeOf(err)
	return code == proto.CodeForeignToken || code == proto.CodeUnauthenticated && !errors.Is(err, errDeactivated) && !errors.Is(err, errRevoked)
}

// Caller is a member, and the id of the device that they are using.
type Caller struct {
	proto.Member
	Device string
}

// Principal is the caller as the access decision knows them.
func (c Caller) Principal() access.Principal {
	return access.Principal{ID: c.ID, Name: c.Name, Device: c.Device}
}

// CallerByToken returns who holds a device's token. Tokens are looked up by their hashes, so the time
// taken says nothing about any real one.
func (t *Team) CallerByToken(ctx context.Context, token string) (Caller, error) {
	found, err := look(ctx, t, func(tx store.Tx) (store.Credential, error) {
		c, found, err := tx.Credential(hash(token))
		if err != nil || found {
			return c, err
		}
		revoked, err := tx.WasDevice(hash(token))
		if revoked {
			err = errRevoked
		} else if err == nil {
			err = unknownToken("member")
		}
		return c, err
	})
	if err != nil {
		return Caller{}, err
	} else if found.Member.Deactivated {
		return Caller{}, errDeactivated
	}
	who := Caller{found.Member, found.Device.ID}
	t.NoteUse(ctx, who, found.Device.LastUsed)
	return who, nil
}

// NoteUse records that a caller's device is in use, unless that was last noted a moment ago. A full
// disk should not lock people out, so a failure is only logged.
func (t *Team) NoteUse(ctx context.Context, who Caller, last time.Time) {
	now := t.now()
	if now.Sub(last) < useStale {
		return
	}
	err := t.store.Update(ctx, func(tx store.Tx) error { return tx.TouchDevice(who.Device, now, now.Add(-useStale)) })
	if err != nil && ctx.Err() == nil {
		t.log.Warn("cannot record a device's use", "error", err)
	}
}

// MachineByToken returns the machine that holds token.
func (t *Team) MachineByToken(ctx context.Context, token string) (store.Machine, error) {
	return look(ctx, t, func(tx store.Tx) (store.Machine, error) {
		m, found, err := tx.MachineByToken(hash(token))
		if err != nil || found {
			return m, err
		}
		name, removed, err := tx.RemovedMachine(hash(token))
		if removed {
			err = Removed(name)
		} else if err == nil {
			err = unknownToken("machine")
		}
		return m, err
	})
}

// Removed is what a machine is told once it is out of the team.
func Removed(name string) *proto.Error {
	return proto.Errorf(proto.CodeRemoved, "%s was removed from its team; to enrol it again, run `purser join CODE` with a new code", name)
}

func unknownToken(kind string) error {
	return proto.Errorf(proto.CodeUnauthenticated, "the server does not know that credential as a %s's; ask for a new code and run `purser join CODE`", kind)
}

// newSecret returns 130 random bits, which need no salt or slow hash. The prefix lets a person, or
// a scanner, recognise a token that has leaked.
func newSecret(prefix string) string { return prefix + rand.Text() }

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}
