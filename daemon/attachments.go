package daemon

import (
	"sync"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// maxPreviews bounds the previews that count as one attachment.
const maxPreviews = 64

// attachments counts each person's. The zero value is ready.
type attachments struct {
	mu sync.Mutex
	// by is keyed by a member's id, which is empty for the local door, and previews by that and a console.
	by       map[string]int
	previews map[[2]string]int
}

// take counts an attachment until release is called.
func (a *attachments) take(who access.Principal, args proto.AttachArgs, limit int) (release func(), err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.by == nil {
		a.by, a.previews = map[string]int{}, map[[2]string]int{}
	}
	if who.Guest { // a link's browsers are as many people
		who.ID += " " + who.Device
	}
	console := [2]string{who.ID, proto.Clean(args.Console, proto.MaxName)}
	shared := args.Preview && console[1] != ""
	if args.Switching {
		limit++
	}
	switch counted := shared && a.previews[console] > 0; {
	case counted && a.previews[console] >= maxPreviews:
		return nil, proto.Errorf(proto.CodeTooLarge, "a console can show %d panes of one machine at once; show fewer", maxPreviews)
	case !counted && a.by[who.ID] >= limit:
		return nil, proto.Errorf(proto.CodeTooLarge, "you have %d attachments on this machine, which is its limit; detach from one, or raise limits.attachments in its config.toml", a.by[who.ID])
	case !counted:
		a.by[who.ID]++
	}
	if shared {
		a.previews[console]++
	}
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if !shared || lower(a.previews, console) {
			lower(a.by, who.ID)
		}
	}, nil
}

// lower takes one from a count, and reports whether that was the last.
func lower[K comparable](counts map[K]int, key K) bool {
	if counts[key]--; counts[key] > 0 {
		return false
	}
	delete(counts, key)
	return true
}
