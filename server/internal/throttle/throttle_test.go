package throttle

import (
	"net/netip"
	"strconv"
	"testing"
	"time"
)

var start = time.Unix(1e9, 0)

func TestABurstAndThenOneEachRefill(t *testing.T) {
	var limit Throttle
	from, checked := netip.MustParseAddr("192.0.2.1"), 0
	for now := start; now.Before(start.Add(time.Minute)); now = now.Add(time.Millisecond) {
		if limit.Wait(from, "guess", now) == 0 {
			limit.Failed(from, "guess", now)
			checked++
		}
	}
	if want := burst + int(time.Minute/refill) - 1; checked != want {
		t.Errorf("%d guesses were checked in a minute, want %d", checked, want)
	}
}

func TestWhichAddressesShareALimit(t *testing.T) {
	for _, c := range []struct {
		guesser, other string
		shared         bool
	}{
		{"192.0.2.1", "192.0.2.2", false},
		{"192.0.2.1", "::ffff:192.0.2.1", true},
		{"2001:db8::1", "2001:db8::ffff:0:0:2", true},
		{"2001:db8::1", "2001:db8:0:1::1", false},
	} {
		var limit Throttle
		for range 10 * burst { // as if they had all been checked at once
			limit.Failed(netip.MustParseAddr(c.guesser), "guess", start)
		}
		if wait := limit.Wait(netip.MustParseAddr(c.other), "guess", start); wait != map[bool]time.Duration{true: refill}[c.shared] {
			t.Errorf("%+v: waits %v", c, wait)
		}
	}
}

func TestMemoryIsBoundedAndKeepsWhatIsInUse(t *testing.T) {
	var limit Throttle
	guesser, next := netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("10.0.0.0")
	for i := range 3 * keptCredentials {
		if next = next.Next(); i%1000 == 0 {
			limit.Worked("in use")
			limit.Failed(guesser, "guess", start)
		}
		limit.Failed(next, "guess", start)
		limit.Worked(strconv.Itoa(i))
	}
	if addresses, good := len(limit.forgiven.young)+len(limit.forgiven.old), len(limit.good.young)+len(limit.good.old); addresses > 2*keptAddresses || good > 2*keptCredentials {
		t.Errorf("kept %d addresses and %d credentials", addresses, good)
	}
	if limit.Wait(guesser, "guess", start) == 0 || limit.Wait(guesser, "in use", start) != 0 {
		t.Error("the flood pushed out the guesser, or the good credential")
	}
}
