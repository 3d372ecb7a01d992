package team

import (
	"context"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/store"
)

// Follower keeps a live picture of the team, and adds what only the machines can say.
type Follower interface {
	// Publish takes in news, in the order of its revisions. It must not wait for anything.
	Publish(News)
	// Await returns when news is enforced by the machines that are online, and by the other replicas.
	Await(context.Context, News)
	// Ceiling, PaneName and Chat are as a machine last reported them.
	Ceiling(machineID string) access.Caps
	PaneName(machineID, paneID string) string
	Chat(machineID string, on access.Target) proto.Chat
}

// News is all that differs between two revisions of the team, whichever servers changed it.
type News struct {
	// If Since is store.Beginning, a machine that is not in Machines has gone.
	Since, Revision store.Revision
	// Roster is nil if no member, group or device changed.
	Roster *Roster
	// Machines are new or changed, and Removed holds the ids of those that have gone.
	Machines []store.Record
	Removed  []string
}

func readNews(tx store.Tx, since store.Revision) (news News, err error) {
	var roster store.Revision
	if news.Revision, roster, err = tx.Revisions(); err != nil || news.Revision <= since {
		return News{Since: since, Revision: since}, err
	}
	news.Since = since
	if news.Machines, err = tx.RecordsSince(since); err == nil && since != store.Beginning {
		news.Removed, err = tx.RemovedSince(since)
	}
	if err == nil && roster > since {
		if news.Roster, err = loadRoster(tx); err == nil {
			news.Roster.revision = roster
		}
	}
	return news, err
}

// publish passes over news that has been overtaken.
func (t *Team) publish(news News) {
	if news.Revision == news.Since || t.follower == nil {
		return
	}
	t.publishing.Lock()
	defer t.publishing.Unlock()
	if have := t.Revision(); news.Since <= have && have < news.Revision {
		t.tell(news)
	}
}

func (t *Team) tell(news News) {
	t.follower.Publish(news)
	if t.revision.Store(int64(news.Revision)); news.Roster != nil {
		t.roster.Store(news.Roster)
	}
}

// Revision returns the one that the follower has.
func (t *Team) Revision() store.Revision { return store.Revision(t.revision.Load()) }

// Follow publishes the whole team to f, and from then on each change. Call it before any change.
func (t *Team) Follow(ctx context.Context, f Follower) error {
	t.follower = f
	return t.Reload(ctx)
}

// Reload publishes the whole team, even if the store has gone back to before what the follower has.
func (t *Team) Reload(ctx context.Context) error {
	t.publishing.Lock()
	defer t.publishing.Unlock()
	return t.store.Glance(ctx, func(tx store.Tx) error {
		news, err := readNews(tx, store.Beginning)
		if err == nil {
			t.tell(news)
		}
		return err
	})
}

// Refresh publishes what other servers have changed.
func (t *Team) Refresh(ctx context.Context) error { return t.store.Glance(ctx, t.refresh) }

func (t *Team) refresh(tx store.Tx) error {
	news, err := readNews(tx, t.Revision())
	if err == nil {
		t.publish(news)
	}
	return err
}

// view reads from one consistent picture of the store, and leaves the follower no older than that. Every credential is
// checked here, so a request to one replica finds whatever another had acknowledged.
func (t *Team) view(ctx context.Context, read func(store.Tx) error) error {
	return t.store.View(ctx, func(tx store.Tx) error {
		if err := read(tx); err != nil || !t.store.Shared {
			return err
		}
		return t.refresh(tx)
	})
}

// look is view, for a result.
func look[T any](ctx context.Context, t *Team, read func(store.Tx) (T, error)) (result T, err error) {
	err = t.view(ctx, func(tx store.Tx) (err error) {
		result, err = read(tx)
		return err
	})
	return result, err
}
