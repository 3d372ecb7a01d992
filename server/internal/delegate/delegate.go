// Package delegate admits a workplace's subjects. It checks their tokens against the workplace's keys,
// and asks the workplace about each of them before their grant is written, and for as long as it lasts.
package delegate

import (
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/team"
)

var errStrict = proto.Errorf(proto.CodeUnreachable, "the workplace cannot be asked about your access, and this team requires that; try again when it is back")

// Door is the way in for workplaces' tokens.
type Door struct {
	team  *team.Team
	clock clock.Clock
	log   *slog.Logger
	// audience is the server's public origin.
	audience string

	life      context.Context
	end       context.CancelFunc
	followers sync.WaitGroup

	mu sync.Mutex
	// rings holds each issuer's keys, and followed how often each guest has been opened since they were last asked about.
	rings    map[string]*ring
	followed map[string]int
	// opened has when each subject's reading of a binding was logged.
	opened map[[2]string]time.Time
}

// Open returns the door, and takes up asking about the grants that the store holds. If that is shared it also takes up those
// that other replicas make, so that the asking outlasts any one of them.
func Open(ctx context.Context, t *team.Team, audience string, shared bool, c clock.Clock, log *slog.Logger) (*Door, error) {
	d := &Door{team: t, clock: c, log: log, audience: audience, rings: map[string]*ring{}, followed: map[string]int{}, opened: map[[2]string]time.Time{}}
	d.life, d.end = context.WithCancel(context.Background())
	if err := d.takeUp(ctx); err != nil {
		d.end()
		return nil, err
	}
	if shared {
		d.followers.Go(func() {
			for clock.Wait(c, c.Now().Add(AskEvery), d.life.Done()) {
				_ = d.takeUp(d.life) // the next round tries again, and package fleet logs that the store is away
			}
		})
	}
	return d, nil
}

// takeUp follows every guest who is not followed yet.
func (d *Door) takeUp(ctx context.Context) error {
	guests, err := d.team.Delegates(ctx)
	for _, id := range guests {
		d.mu.Lock()
		_, followed := d.followed[id]
		if d.mu.Unlock(); !followed {
			d.follow(id, d.clock.Now())
		}
	}
	return err
}

// Close stops the asking. No Admit may be under way.
func (d *Door) Close() {
	d.end()
	d.followers.Wait()
}

// Admit turns a token into a grant, or extends the one that its subject has, if the workplace does not say no.
func (d *Door) Admit(ctx context.Context, raw string) (v team.Visit, err error) {
	token, err := d.verify(ctx, raw, proto.ScopeSurfaces)
	if err != nil {
		return v, err
	}
	q, guestID, err := d.team.Consider(ctx, token)
	if err != nil {
		return v, err
	}
	asked := d.clock.Now()
	active, unanswered := d.ask(ctx, q)
	switch {
	case ctx.Err() != nil:
		return v, ctx.Err()
	case unanswered != nil && q.Strict:
		return v, errStrict
	case unanswered == nil && !active:
		if err := d.team.Refuse(ctx, token); err != nil {
			return v, err
		}
		d.review(guestID) // the no may be to this token alone, and not to the one that their grant rests on
		return v, team.ErrSaidNo
	}
	if v, err = d.team.Delegate(ctx, token, active); err == nil {
		d.follow(v.Guest.ID, asked.Add(AskEvery))
	}
	return v, err
}

// Visit returns the grant that Admit made of a token.
func (d *Door) Visit(ctx context.Context, raw string) (team.Visit, error) {
	token, err := d.verify(ctx, raw, proto.ScopeSurfaces)
	if err != nil {
		return team.Visit{}, err
	}
	return d.team.Delegated(ctx, token)
}

func (d *Door) ask(ctx context.Context, q team.Inquiry) (active bool, err error) {
	var answer proto.StatusAnswer
	status, err := link.CallWorkplace(ctx, http.MethodPost, q.Issuer+proto.WorkplaceStatus, "", q.StatusQuestion, &answer)
	switch {
	case status == http.StatusForbidden || status == http.StatusGone:
		return false, nil
	case err == nil && answer.Active != nil:
		return *answer.Active, nil
	case err == nil:
		err = proto.Errorf(proto.CodeProtocol, `its answer has no "active"`)
	}
	if ctx.Err() == nil {
		d.log.Warn("cannot ask a workplace about a subject", "issuer", q.Issuer, "strict", q.Strict, "error", err)
	}
	return false, err
}

// follow asks about a guest from a time on, until their grant has gone.
func (d *Door) follow(guestID string, next time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	opens, running := d.followed[guestID]
	if d.followed[guestID] = opens + 1; running {
		return
	}
	d.followers.Go(func() {
		for clock.Wait(d.clock, next, d.life.Done()) {
			next = d.clock.Now().Add(AskEvery)
			d.mu.Lock()
			d.followed[guestID] = 0
			d.mu.Unlock()
			if !d.review(guestID) && d.forget(guestID) {
				return
			}
		}
	})
}

// forget stops following a guest, unless they have come back since their grant was found gone.
func (d *Door) forget(guestID string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.followed[guestID] > 0 {
		return false
	}
	delete(d.followed, guestID)
	return true
}

// review asks about a guest once, and reports whether they may still have a grant.
func (d *Door) review(guestID string) bool {
	q, live, err := d.team.Inquire(d.life, guestID)
	if err == nil && live {
		if active, unanswered := d.ask(d.life, q); unanswered == nil && !active {
			live, err = false, d.team.Dismiss(d.life, guestID, "as the workplace said no")
		} else if unanswered != nil && q.Strict {
			live, err = false, d.team.Dismiss(d.life, guestID, "as the workplace did not answer, and is strict")
		}
	}
	if err != nil && d.life.Err() == nil {
		d.log.Error("cannot review a workplace's grant", "error", err)
	}
	return live || err != nil
}
