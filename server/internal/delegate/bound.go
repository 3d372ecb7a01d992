package delegate

import (
	"context"
	"maps"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/team"
)

// AskEvery is how often a workplace is asked about each live grant, and each open stream of a session.
const AskEvery = 15 * time.Second

// Bound returns the session that a token opens, if the workplace does not say no. It makes no grant.
func (d *Door) Bound(ctx context.Context, raw string) (b team.Bound, err error) {
	token, err := d.verify(ctx, raw, proto.ScopeSessions)
	if err != nil {
		return b, err
	} else if b, err = d.team.BoundBy(ctx, token); err != nil {
		return b, err
	} else if err := d.Confirm(ctx, b); err != nil {
		return b, err
	} else if d.firstOpening(b) {
		if err := d.team.Opened(ctx, b); err != nil {
			return b, err
		}
	}
	return d.team.BoundBy(ctx, token) // the asking took time
}

// Confirm asks the workplace about a token's subject.
func (d *Door) Confirm(ctx context.Context, b team.Bound) error {
	switch active, unanswered := d.ask(ctx, b.Inquiry()); {
	case ctx.Err() != nil:
		return ctx.Err()
	case unanswered != nil && b.Binding.Strict:
		return errStrict
	case active && b.Refused:
		return d.team.Forgive(ctx, b.Token)
	case b.Refused:
		return team.ErrSaidNo
	case unanswered == nil && !active:
		if err := d.team.Refuse(ctx, b.Token); err != nil {
			return err
		}
		return team.ErrSaidNo
	}
	return nil
}

// firstOpening reports whether a subject's reading is yet to be logged, which it is once in a token's longest life.
func (d *Door) firstOpening(b team.Bound) bool {
	key, now := [2]string{b.Binding.ID, b.Subject}, d.clock.Now()
	d.mu.Lock()
	defer d.mu.Unlock()
	if now.Sub(d.opened[key]) < proto.MaxTokenLife {
		return false
	}
	maps.DeleteFunc(d.opened, func(_ [2]string, at time.Time) bool { return now.Sub(at) >= proto.MaxTokenLife })
	d.opened[key] = now
	return true
}
