package team

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

const (
	maxShares = 100 // of one session
	// minRetention keeps a slip of the unit from emptying the catalog.
	minRetention = time.Hour
)

// Reader is a member who is looking at sessions, at one moment.
type Reader struct {
	tx        store.Tx
	id        string
	audiences []string
	now       time.Time
}

// NewReader returns the reader for one transaction.
func NewReader(tx store.Tx, who Caller, now time.Time) (Reader, error) {
	audiences, err := tx.Audiences(who.ID)
	return Reader{tx, who.ID, audiences, now}, err
}

// Show returns a session as the reader sees it. Its Access is empty if it is hidden from them: no role opens a session.
func (r Reader) Show(s store.Session) (store.Session, error) {
	shares, err := r.tx.Shares(s.ID, r.now)
	s.Access, s.Shared = "", nil
	for _, h := range shares {
		shown := proto.SessionShare{To: h.Name, Access: proto.MayRead}
		if h.Continue {
			shown.Access = proto.MayContinue
		}
		if !h.Expires.IsZero() {
			shown.Until = &h.Expires
		}
		if s.OwnerID == r.id {
			s.Shared = append(s.Shared, shown)
		} else if slices.Contains(r.audiences, h.To) && s.Access != proto.MayContinue {
			s.Access = shown.Access
		}
	}
	if s.OwnerID == r.id {
		s.Access = proto.MayOwn
	} else {
		s.Pane, s.Chat, s.RanIn = "", "", ""
	}
	return s, err
}

// Find takes a session's id, or its harness's. A hidden one is a missing one.
func (r Reader) Find(ref string) (store.Session, error) {
	s, found, err := r.tx.Session(ref)
	candidates := []store.Session{s}
	if !found && err == nil {
		candidates, err = r.tx.SessionsCalled(ref)
	}
	var best store.Session
	err = each(candidates, err)(func(s store.Session) error {
		s, err := r.Show(s)
		if s.Access != "" && (best.Access != proto.MayOwn || s.Access == proto.MayOwn) {
			best = s
		}
		return err
	})
	if err == nil && best.Access == "" {
		err = proto.Errorf(proto.CodeNotFound, "the catalog has no session %q that you can see; `purser sessions ls` lists those that it has", echo(ref))
	}
	return best, err
}

// session finds one that the caller may see. With own, it refuses any that is not theirs.
func (c *change) session(ref, own string) (store.Session, error) {
	r, err := NewReader(c.Tx, c.who, c.now)
	if err != nil {
		return store.Session{}, err
	}
	s, err := r.Find(ref)
	if err == nil && own != "" && s.Access != proto.MayOwn {
		err = proto.Errorf(proto.CodeDenied, "only a session's custodian can %s it; ask %s", own, s.Person)
	}
	return s, err
}

// logSession leaves the title out, since an admin reads the log.
func (c *change) logSession(event audit.Event, s store.Session, e audit.Entry) {
	e.Event, e.On = event, "session:"+s.ID
	c.log(e)
}

func (c *change) sessionHolder(ref string) (id, name string, err error) {
	if strings.EqualFold(strings.TrimSpace(ref), proto.WholeTeam) {
		return proto.WholeTeam, proto.WholeTeam, nil
	}
	return c.roster.holder(ref)
}

// ShareSession opens a session to a member, a group or the team.
func (t *Team) ShareSession(ctx context.Context, who Caller, ref string, req proto.SessionShareRequest) (store.Session, error) {
	return act(ctx, t, who, func(c *change) (store.Session, error) {
		s, err := c.session(ref, "share")
		if err != nil {
			return s, err
		}
		h, caps := store.Share{Continue: req.Continue}, proto.MayRead
		switch h.To, h.Name, err = c.sessionHolder(req.To); {
		case err != nil:
			return s, err
		case h.To == c.who.ID:
			return s, proto.Errorf(proto.CodeInvalid, "the session is your own; name someone else, a group, or team")
		case req.Seconds < 0 || req.Seconds > math.MaxInt32:
			return s, proto.Errorf(proto.CodeInvalid, "a share cannot last that long; give a time like 2w, or none")
		case len(s.Shared) >= maxShares:
			return s, proto.Errorf(proto.CodeTooLarge, "the session has %d shares, which is the limit; share it with a group", maxShares)
		case req.Continue && !s.Resumable:
			return s, NotResumable(s.Session)
		case req.Continue:
			caps = proto.MayContinue
		}
		if req.Seconds > 0 {
			h.Expires = c.now.Add(time.Duration(req.Seconds * float64(time.Second)))
		}
		c.logSession(sessionShared, s, audit.Entry{To: h.Name, ToID: h.To, Caps: caps, Until: h.Expires})
		if err := c.PutShare(s, h); err != nil {
			return s, err
		}
		return c.session(s.ID, "")
	})
}

// NotResumable says why the catalog has no transcript of a session.
func NotResumable(s proto.Session) error {
	if s.Holds == proto.HoldsTelemetry {
		return proto.Errorf(proto.CodeRefused, "the session is known only from telemetry, which has no transcript; capture it on its machine, or import its file")
	}
	return proto.Errorf(proto.CodeRefused, "the catalog has only the session's summary; its custodian can send the transcript, with `purser sessions sync --full` on %s", s.Machine)
}

// UnshareSession ends one share of a session, or with no to all of them. An owner or admin can too, as they can revoke any grant.
func (t *Team) UnshareSession(ctx context.Context, who Caller, ref, to string) (store.Session, error) {
	return act(ctx, t, who, func(c *change) (store.Session, error) {
		s, err := c.managedSession(ref, "unshare")
		id, name := "", "anyone"
		if err == nil && to != "" {
			id, name, err = c.sessionHolder(to)
		}
		if err != nil {
			return s, err
		}
		err = each(c.Shares(s.ID, c.now))(func(h store.Share) error {
			if id != "" && h.To != id {
				return nil
			}
			c.logSession(sessionUnshared, s, audit.Entry{To: h.Name, ToID: h.To})
			return c.DeleteShare(s, h.To)
		})
		if err == nil && len(c.entries) == 0 {
			err = proto.Errorf(proto.CodeNotFound, "the session is not shared with %s; `purser sessions show %s` lists its shares", name, s.ID)
		}
		if err != nil || s.Access != proto.MayOwn {
			return store.Session{Session: proto.Session{ID: s.ID}}, err
		}
		return c.session(s.ID, "")
	})
}

// managedSession is session for what an owner or admin may do to anyone's, by its id, without seeing it.
func (c *change) managedSession(ref, doing string) (store.Session, error) {
	if s, found, err := c.Session(ref); err != nil || found && s.OwnerID != c.who.ID && c.who.Role.Manages() {
		s.Access = ""
		return s, err
	}
	return c.session(ref, doing)
}

// DeleteSession takes a session out of the catalog for good.
func (t *Team) DeleteSession(ctx context.Context, who Caller, ref string) (proto.Session, error) {
	return act(ctx, t, who, func(c *change) (proto.Session, error) {
		s, err := c.managedSession(ref, "delete")
		if err != nil {
			return proto.Session{}, err
		}
		c.logSession(sessionDeleted, s, audit.Entry{ToID: s.OwnerID})
		c.Notify(store.ShelfTopic(s.MachineID))
		if err = c.DeleteSession(s, true); s.Access != proto.MayOwn {
			return proto.Session{ID: s.ID}, err
		}
		return s.Session, err
	})
}

// Fetched logs that someone took a copy of a session that is not theirs.
func (t *Team) Fetched(ctx context.Context, who Caller, s store.Session) error {
	return t.apply(ctx, func(c *change) error {
		c.who = who
		c.logSession(sessionFetched, s, audit.Entry{ToID: s.OwnerID, Detail: "of " + s.Person + "'s, to continue it"})
		return nil
	})
}

// Retention says how long the catalog keeps a session.
func (t *Team) Retention(ctx context.Context) (proto.Retention, error) {
	keep, err := look(ctx, t, store.Tx.Retention)
	return proto.Retention{Seconds: keep.Seconds()}, err
}

// SetRetention changes that. The catalog's sweep must follow.
func (t *Team) SetRetention(ctx context.Context, who Caller, r proto.Retention) (proto.Retention, error) {
	return act(ctx, t, who, func(c *change) (proto.Retention, error) {
		keep, detail := time.Duration(r.Seconds*float64(time.Second)), "for ever"
		if !c.who.Role.Manages() {
			return r, proto.Errorf(proto.CodeDenied, "only an owner or admin can set how long sessions are kept; ask one")
		} else if r.Seconds != 0 && (r.Seconds < minRetention.Seconds() || r.Seconds > math.MaxInt32) {
			return r, proto.Errorf(proto.CodeInvalid, "sessions can be kept for %s or more; give a time like 90d, or never", proto.FormatDuration(minRetention))
		} else if keep > 0 {
			detail = "for " + proto.FormatDuration(keep)
		}
		c.log(audit.Entry{Event: retentionSet, Detail: "sessions are kept " + detail})
		return r, c.SetRetention(keep)
	})
}
