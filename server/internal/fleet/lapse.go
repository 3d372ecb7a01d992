package fleet

import (
	"context"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

// A replica's picture is good only while it can read the store, where another may have written a revocation.
const (
	// rereadEvery finds a change whose notification was lost.
	rereadEvery   = 500 * time.Millisecond
	rereadTimeout = 5 * time.Second
	// A picture that has not been confirmed for staleAfter renews no policy, takes no hop and carries no byte. That is less than
	// applyTimeout, so by the time a change is answered, a replica that lacks it has stopped.
	staleAfter = 1500 * time.Millisecond
	// lapseAfter is the soonest that a daemon's policy can then lapse. The replica lets go of everyone, who may find another.
	lapseAfter = proto.PolicyLapse - proto.PolicyRenewal
)

// ErrLapsed is the answer of a replica that is cut off.
var ErrLapsed = proto.Errorf(proto.CodeUnreachable, "the server has lost touch with its database, and admits nobody until it is back; try again")

// keepCurrent rereads the team until the fleet stops.
func (f *Fleet) keepCurrent(ctx context.Context) {
	changed, stop := f.store.Listen(team.Topic)
	defer stop()
	reconnected, stop := f.store.Listen(store.Reconnected)
	defer stop()
	read, failing := f.team.Refresh, false
	for ticks := time.Tick(rereadEvery); ; {
		err := f.confirm(ctx, read)
		away := f.clock.Now().Sub(*f.confirmed.Load())
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			if read = f.team.Refresh; failing {
				f.log.Info("the database is back")
			}
		case !failing:
			f.log.Error("cannot read the database; admitting nobody, and renewing no policy", "error", err)
		}
		if failing = err != nil; failing && away >= lapseAfter {
			f.lapse("the database has been away for " + proto.FormatDuration(away))
		}
		select {
		case <-ctx.Done():
		case <-ticks:
		case <-changed:
		case <-f.rereadSoon:
		case <-reconnected:
			read = f.team.Reload
		}
	}
}

func (f *Fleet) confirm(ctx context.Context, read func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, rereadTimeout)
	defer cancel()
	began := f.clock.Now()
	if err := read(ctx); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if began.After(*f.confirmed.Load()) {
		f.confirmed.Store(&began)
	}
	f.lapsed.Store(false)
	f.confirmation.fire()
	return nil
}

func (f *Fleet) stale() bool {
	return f.store.Shared && f.clock.Now().Sub(*f.confirmed.Load()) > staleAfter
}

// awaitCurrent reports true once the picture is not stale, or false if done is closed first.
func (f *Fleet) awaitCurrent(done <-chan struct{}) bool {
	if f.stale() {
		f.rereadSoon.raise()
	}
	return f.awaitEnd(f.stale, &f.confirmation, done)
}

// awaitEnd reports true once a condition has ended, which it looks at after each event, or false if done is closed first.
// It takes no lock unless it has to wait.
func (f *Fleet) awaitEnd(condition func() bool, e *event, done <-chan struct{}) bool {
	for condition() {
		f.mu.Lock()
		next := e.next()
		if f.mu.Unlock(); !condition() {
			break
		}
		select {
		case <-next:
		case <-done:
			return false
		}
	}
	return true
}

// lapse ends every link, stream and watch.
func (f *Fleet) lapse(why string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.lapsed.Swap(true) {
		f.log.Error("letting go of every link and stream", "reason", why)
	}
	for _, m := range f.machines {
		if m.link != nil {
			m.link.cut()
		}
	}
	for p := range f.passes {
		p.revoke()
		p.cut()
	}
	for w := range f.watchers {
		w.cut()
	}
}

// Lapsed reports whether the replica has let go of everyone, and has not read the store since.
func (f *Fleet) Lapsed() bool { return f.lapsed.Load() }
