package delegate

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
)

const (
	// Keys are fetched again after keysFresh. If that fails they serve until keysUsable, by when every token
	// that was signed before they went stale has expired.
	keysFresh  = 5 * time.Minute
	keysUsable = keysFresh + proto.MaxTokenLife
	// A token that no known key fits has them fetched at once, since they may have rotated. Anyone can
	// send one, so beyond fetchBurst there is one fetch every fetchEvery.
	fetchBurst = 4
	fetchEvery = 5 * time.Second
	// After a failure, stale keys are used without trying again for so long.
	retryPause = 30 * time.Second
	maxKeys    = 16
)

// ring is one issuer's keys. No other issuer's token is ever tried against them.
type ring struct {
	door   *Door
	issuer string
	last   atomic.Pointer[keySet]
	// turn is held to fetch, and guards due: when the burst allowance will be whole again.
	turn chan struct{}
	due  time.Time
}

// keySet is never changed.
type keySet struct {
	keys []jose.JSONWebKey
	// failed is when the last fetch did, if it did.
	fetched, failed time.Time
}

func (d *Door) ring(issuer string) *ring {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.rings[issuer] == nil {
		d.rings[issuer] = &ring{door: d, issuer: issuer, turn: make(chan struct{}, 1)}
		d.rings[issuer].last.Store(new(keySet))
	}
	return d.rings[issuer]
}

func (s *keySet) fits(id string, now time.Time, signedBy func(ed25519.PublicKey) bool) bool {
	for _, key := range s.keys {
		if public, ok := key.Key.(ed25519.PublicKey); ok && (id == "" || id == key.KeyID) && now.Sub(s.fetched) < keysUsable && signedBy(public) {
			return true
		}
	}
	return false
}

// verify refuses a token unless one of the issuer's keys signed it: the one with that id, if it names one.
func (r *ring) verify(ctx context.Context, id string, signedBy func(ed25519.PublicKey) bool) error {
	set, now := r.last.Load(), r.door.clock.Now()
	if (now.Sub(set.fetched) < keysFresh || now.Sub(set.failed) < retryPause) && set.fits(id, now, signedBy) {
		return nil
	}
	set, tried := r.refresh(ctx, set)
	switch {
	case set.fits(id, now, signedBy):
		return nil
	case !set.failed.IsZero() || set.fetched.IsZero():
		return proto.Errorf(proto.CodeUnreachable, "the workplace's keys cannot be fetched, so your token cannot be checked; try again when it is back")
	case !tried:
		return proto.Errorf(proto.CodeRateLimited, "no key that is known of the workplace signed your token, and its keys were fetched a moment ago; try again in a few seconds")
	}
	return proto.Errorf(proto.CodeForeignToken, "its token is not signed by the workplace that it names; open it again from the workplace")
}

// refresh replaces a set, unless another caller has, or too many have lately.
func (r *ring) refresh(ctx context.Context, old *keySet) (set *keySet, tried bool) {
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return old, false
	}
	now := r.door.clock.Now()
	if set = r.last.Load(); set != old || r.due.Sub(now) > (fetchBurst-1)*fetchEvery {
		return set, set != old
	}
	if r.due.Before(now) {
		r.due = now
	}
	r.due = r.due.Add(fetchEvery)
	keys, err := fetchKeys(ctx, r.issuer)
	if set = (&keySet{keys: keys, fetched: now}); err != nil {
		r.door.log.Warn("cannot fetch a workplace's keys", "issuer", r.issuer, "error", err)
		set = &keySet{keys: old.keys, fetched: old.fetched, failed: now}
	}
	r.last.Store(set)
	return set, true
}

// fetchKeys passes over keys of other kinds, which a workplace may well have for other uses.
func fetchKeys(ctx context.Context, issuer string) (keys []jose.JSONWebKey, err error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if _, err := link.CallWorkplace(ctx, http.MethodGet, issuer+proto.WorkplaceKeys, "", nil, &set); err != nil {
		return nil, err
	}
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) != nil || key.Use != "" && key.Use != "sig" {
			continue
		}
		if _, ed := key.Key.(ed25519.PublicKey); ed && len(keys) < maxKeys {
			keys = append(keys, key)
		}
	}
	return keys, nil
}
