package team

import (
	"context"
	"time"

	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

// Expire logs the grants that have run out, and clears away requests and transfers that have. Nobody's
// access waits for it: every decision reads the clock.
func (t *Team) Expire(ctx context.Context) error {
	return t.apply(ctx, func(c *change) error {
		err := each(c.GrantsExpired(c.now))(func(g store.Grant) error {
			c.logExpiry(g)
			if err := c.guestEnded(g); err != nil {
				return err
			}
			g.ExpiryLogged = true
			return c.PutGrant(g)
		})
		if err != nil {
			return err
		}
		if err := c.ForgetGrants(c.now.Add(-expiredGrantStays)); err != nil {
			return err
		}
		const why = "as nobody answered"
		if err := each(c.RequestsExpired(c.now))(func(r store.Request) error { return c.endRequest(r, requestDropped, why) }); err != nil {
			return err
		}
		return each(c.TransfersExpired(c.now))(func(x store.Transfer) error { return c.withdraw(x, why) })
	})
}

// logExpiry logs a grant's end once, and as nobody's doing.
func (c *change) logExpiry(g store.Grant) {
	if !g.ExpiryLogged {
		e := c.grantEntry(audit.Expired, g, "")
		e.Time = c.now
		c.entries = append(c.entries, e)
	}
}

// Deadlines reports whether a record may hold work for Expire, and when something in it next runs
// out; zero if nothing does.
func Deadlines(m store.Record, now time.Time) (due bool, next time.Time) {
	note := func(end time.Time) {
		switch {
		case end.IsZero():
		case !now.Before(end):
			due = true
		case next.IsZero() || end.Before(next):
			next = end
		}
	}
	for _, g := range m.Grants {
		if !g.ExpiryLogged {
			note(g.Expires)
		}
	}
	for _, r := range m.Requests {
		note(r.Expires())
	}
	note(m.Transfer.Expires)
	return due, next
}
