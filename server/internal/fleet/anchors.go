package fleet

import (
	"context"
	"crypto/sha256"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

// The server cannot tell whether a head follows from the one before, so it keeps many. A link moves
// only an anchor of its own, and only for anchorSpan; a log that was rewritten and has since grown past
// its old end is caught by those that are left behind.
const (
	maxAnchors = 256 // for each machine
	anchorSpan = time.Hour
)

// anchoring is one link's part in its machine's anchors.
type anchoring struct {
	// movable is until when the newest anchor is this link's to move.
	movable  time.Time
	diverged bool
}

// add returns anchors with head among them, or the anchor that head contradicts.
func (a *anchoring) add(anchors []store.Anchor, head audit.Head, now time.Time) (next []store.Anchor, contradicted *audit.Head) {
	var newest audit.Head
	if len(anchors) > 0 {
		newest = anchors[len(anchors)-1].Head
	}
	switch {
	case head == newest:
		return anchors, nil
	case head.Seq <= newest.Seq:
		return anchors, &newest
	case now.Before(a.movable):
		anchors = anchors[:len(anchors)-1]
	default:
		a.movable = now.Add(anchorSpan)
	}
	return thin(append(slices.Clip(anchors), store.Anchor{Head: head, At: now}), now), nil
}

// thin drops, from a list that is one too long, the anchor that covers least time for its age. Old
// anchors grow sparse slowly, and those of a machine that reconnects in a loop push out each other.
func thin(anchors []store.Anchor, now time.Time) []store.Anchor {
	if len(anchors) <= maxAnchors {
		return anchors
	}
	drop, least := 0, math.Inf(1)
	for i := 1; i < len(anchors)-1; i++ {
		covers, age := anchors[i].At.Sub(anchors[i-1].At), now.Sub(anchors[i].At).Abs()+time.Minute
		if worth := covers.Seconds() / age.Seconds(); worth <= least {
			drop, least = i, worth
		}
	}
	return slices.Delete(anchors, drop, drop+1)
}

func (in *reader) anchor(ctx context.Context, head audit.Head) error {
	hashed := len(head.Hash) == 2*sha256.Size && strings.Trim(head.Hash, "0123456789abcdef") == ""
	if head != (audit.Head{}) && (!hashed || head.Seq == 0 || head.Seq > math.MaxInt64) {
		return proto.Errorf(proto.CodeInvalid, "an anchor must be an entry's number and its SHA-256; upgrade purser on this machine")
	}
	f, m := in.fleet, in.machine
	f.mu.Lock()
	if m.link != in.link {
		f.mu.Unlock()
		return errReplaced
	}
	var kept *audit.Head
	m.anchors, kept = in.anchoring.add(m.anchors, head, f.now())
	f.unanchored[m] = struct{}{}
	f.changed(m)
	f.mu.Unlock()
	f.anchorSoon.raise()
	if kept == nil || in.anchoring.diverged {
		return nil
	}
	in.anchoring.diverged = true
	return f.team.Diverged(ctx, in.id, *kept, head)
}

// Anchors returns the heads of a machine's audit log that are kept, oldest first. Its custodian gets
// them whatever the ceiling, to check the log while sitting at the machine.
func (f *Fleet) Anchors(who team.Caller, ref string) ([]audit.Head, error) {
	v, err := f.findView(who, ref)
	if err != nil {
		return nil, err
	}
	if d := access.Decide(v.policy, who.Principal(), access.Operate, access.Machine, v.now); !d.Allowed && !v.mine() {
		return nil, proto.Errorf(proto.CodeDenied, "%s", d.Reason(v.Name, access.Machine))
	}
	return heads(v.anchors), nil
}

// newer reports whether one list of anchors goes further than another.
func newer(a, b []store.Anchor) bool {
	return len(a) > 0 && (len(b) == 0 || a[len(a)-1].Seq > b[len(b)-1].Seq)
}

func heads(anchors []store.Anchor) []audit.Head {
	list := make([]audit.Head, len(anchors))
	for i, a := range anchors {
		list[i] = a.Head
	}
	return list
}
