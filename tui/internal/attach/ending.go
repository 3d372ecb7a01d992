package attach

import (
	"context"
	"fmt"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/view"
)

// ending is a grant that will run out: the viewer's own, or for the custodian someone else's.
type ending struct {
	at time.Time
	// control says that only control ends, and watching goes on.
	control bool
	// who and grant are empty for the viewer's own.
	who, grant string
}

// lastWarning is how long before an end that the warning is repeated.
const lastWarning = time.Minute

func (e ending) soon() bool { return time.Until(e.at) <= view.ExpiryWarning }

func (e ending) String() string {
	left := proto.FormatDuration(time.Until(e.at))
	if e.who != "" {
		left = e.who + " has " + left
	}
	if e.control {
		left = "control: " + left
	}
	return left + " left"
}

// nextEnd returns the first ending that concerns the viewer.
func (s *session) nextEnd() (first ending, ok bool) {
	consider := func(e ending) {
		if !ok || e.at.Before(first.at) {
			first, ok = e, true
		}
	}
	if status := s.status; status.ControlLeft > 0 && (status.Left == 0 || status.Left-status.ControlLeft > time.Second) {
		consider(ending{at: s.statusAt.Add(status.ControlLeft), control: true})
	} else if status.Left > 0 {
		consider(ending{at: s.statusAt.Add(status.Left)})
	}
	shares := s.status.Pane.Shared
	for _, share := range shares {
		if share.Until == nil || !s.status.Custodian {
			continue
		}
		var stays access.Caps // through their other grants
		for _, other := range shares {
			if other.Name == share.Name && (other.Until == nil || other.Until.After(*share.Until)) {
				stays |= other.Caps
			}
		}
		if e := (ending{at: *share.Until, who: share.Name, grant: share.Grant}); !stays.Has(share.Caps) {
			e.control = stays.Has(access.Observe) && share.Caps.Has(access.Control)
			consider(e)
		}
	}
	return first, ok
}

// watchClock warns of an end that is near, and sees that the screen is painted again when the time
// left next reads differently.
func (s *session) watchClock() {
	end, ok := s.nextEnd()
	if !ok {
		s.warned = 0
		return
	}
	left, stage := time.Until(end.at), 0
	wait := min(30*time.Second, left-view.ExpiryWarning)
	if end.soon() {
		stage, wait = 1, min(30*time.Second, left-2*lastWarning)
	}
	if left <= lastWarning {
		stage = 2
	}
	if stage > s.warned {
		s.notify(s.warning(end))
	}
	if s.warned, wait = stage, max(wait, time.Second); s.clockTimer == nil || time.Until(s.clockDue) > wait {
		if s.clockDue = time.Now().Add(wait); s.clockTimer != nil {
			s.clockTimer.Stop()
		}
		s.clockTimer = time.AfterFunc(wait, func() {
			s.mu.Lock()
			s.clockTimer = nil
			s.mu.Unlock()
			s.paint(0)
		})
	}
}

func (s *session) warning(end ending) string {
	left, what := proto.FormatDuration(time.Until(end.at)), "access"
	if end.control {
		what = "control"
	}
	if end.who != "" {
		return fmt.Sprintf("%s's %s ends in %s.  %s gives them another hour.", end.who, what, left, s.chord(keys.AnotherHour))
	}
	return fmt.Sprintf("Your %s ends in %s.  %s asks for another hour.", what, left, s.chord(keys.AnotherHour))
}

// extend gives what is about to end another hour, or asks for that.
func (t *typist) extend(ctx context.Context) {
	end, ok := t.nextEnd()
	switch {
	case !ok || !end.soon():
		t.notify(fmt.Sprintf("Nothing here ends within %s; `purser extend` changes a grant at any time.", proto.FormatDuration(view.ExpiryWarning)))
	case end.grant == "":
		t.request(ctx, t.status.Pane.Caps&(access.Observe|access.Interact|access.Control))
	default:
		t.call(ctx, func(ctx context.Context) (string, error) {
			_, err := t.Client.ChangeGrant(ctx, end.grant, proto.GrantChange{Lifetime: proto.Lifetime{TTLSeconds: proto.DefaultGrantTTL.Seconds()}})
			return end.who + " has another hour.", err
		})
	}
}
