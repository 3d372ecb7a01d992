// Package throttle slows down whoever keeps presenting credentials that fail.
package throttle

import (
	"crypto/sha256"
	"net/netip"
	"sync"
	"time"
)

// An address may fail burst times at once, and then once each refill.
const (
	burst  = 10
	refill = 3 * time.Second
)

// How many addresses, and how many good credentials, are remembered at least; at most twice that.
const (
	keptAddresses   = 10_000
	keptCredentials = 50_000
)

// Throttle counts failures by address. A credential that has been seen to work is never held up, so
// one bad neighbour behind a shared address locks nobody out. The zero value is ready.
type Throttle struct {
	mu sync.Mutex
	// forgiven is when each network's failures will all have been forgotten.
	forgiven recent[netip.Prefix, time.Time]
	good     recent[[sha256.Size]byte, bool]
}

// Wait returns how long from must wait before credential is worth checking; 0 if it need not.
func (t *Throttle) Wait(from netip.Addr, credential string, now time.Time) time.Duration {
	key := digest(credential)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.good.get(key) {
		return 0
	}
	return max(t.debt(from, now)-(burst-1)*refill, 0)
}

// Failed counts a failure.
func (t *Throttle) Failed(from netip.Addr, credential string, now time.Time) {
	key := digest(credential)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.good.forget(key)
	t.forgiven.put(network(from), now.Add(min(t.debt(from, now)+refill, burst*refill)), keptAddresses)
}

// Worked notes a credential that is good.
func (t *Throttle) Worked(credential string) {
	key := digest(credential)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.good.put(key, true, keptCredentials)
}

func (t *Throttle) debt(from netip.Addr, now time.Time) time.Duration {
	return max(t.forgiven.get(network(from)).Sub(now), 0)
}

func digest(credential string) [sha256.Size]byte { return sha256.Sum256([]byte(credential)) }

// network is what one client can be taken to own: an IPv4 address, or an IPv6 /64.
func network(addr netip.Addr) netip.Prefix {
	addr = addr.Unmap()
	prefix, _ := addr.Prefix(min(addr.BitLen(), 64)) // the length is always in range
	return prefix
}

// recent is a map that forgets what has not been put lately, by keeping two generations.
type recent[K comparable, V any] struct{ young, old map[K]V }

func (r *recent[K, V]) get(key K) V {
	if v, found := r.young[key]; found {
		return v
	}
	return r.old[key]
}

func (r *recent[K, V]) put(key K, v V, generation int) {
	if r.young == nil || len(r.young) >= generation {
		r.young, r.old = map[K]V{}, r.young
	}
	r.young[key] = v
}

func (r *recent[K, V]) forget(key K) {
	delete(r.young, key)
	delete(r.old, key)
}
