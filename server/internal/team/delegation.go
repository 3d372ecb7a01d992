package team

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

// maxSubjects bounds the live grants of one publication, so that a workplace cannot use up the machine's.
const maxSubjects = 256

// Token is what a workplace has signed.
type Token struct {
	Issuer, Subject, Name, ID string
	proto.Claims
	Control         bool
	Issued, Expires time.Time
}

// hash is of what the token says, which its holder cannot spell another way.
func (t Token) hash() string {
	return hash(fmt.Sprintf("%q %t %d %d", []string{t.Issuer, t.Subject, t.ID, t.Machine, string(t.Target), t.Room, t.Resource}, t.Control, t.Issued.Unix(), t.Expires.Unix()))
}

// Inquiry is what to ask a workplace about one of its subjects.
type Inquiry struct {
	Issuer string
	Strict bool
	proto.StatusQuestion
}

// Trusts refuses an issuer that no app makes trusted for a scope.
func (t *Team) Trusts(ctx context.Context, issuer, scope string) error {
	return t.view(ctx, func(tx store.Tx) error {
		app, consented, err := appAt(tx, issuer, scope)
		switch {
		case err != nil || consented:
			return err
		case app.ID == "":
			return proto.Errorf(proto.CodeForeignToken, "its token comes from a workplace that this team has not installed; ask one of the team's admins")
		}
		return proto.Errorf(proto.CodeDenied, "the team has not consented to %s for this workplace; ask one of its admins", scope)
	})
}

// delegation is where a token stands.
type delegation struct {
	publication store.Publication
	Visit
	// live says that the Visit's grant is, and superseded that a later token has set its terms.
	live, superseded bool
	// refused says that the workplace's last word on this very token was no.
	refused bool
}

// standing finds what a token is for, or says why it opens nothing.
func (t *Team) standing(tx store.Tx, token Token, now time.Time) (d delegation, err error) {
	var found bool
	switch d.publication, found, err = tx.Published(token.Machine, token.Issuer, token.Target, token.Room); {
	case err != nil:
		return d, err
	case token.Team != t.ID:
		return d, errOtherTeam
	case !now.Before(token.Expires):
		return d, ErrTokenExpired
	case !found || !d.publication.Standing:
		return d, proto.Errorf(proto.CodeDenied, "that is not published in this room, or is no longer; ask whoever keeps its machine to publish it")
	}
	d.Issuer, d.Watching = token.Issuer, !token.Control
	if d.refused, err = tx.Refused(token.hash()); err != nil {
		return d, err
	}
	if d.Guest, found, err = tx.GuestAt(d.publication.ID, token.Subject); err != nil || !found {
		return d, err
	}
	if d.Grant, found, err = tx.Grant(d.Guest.GrantID); err != nil {
		return d, err
	}
	d.live = found && d.Grant.Live(now)
	// Of two tokens from one second, nothing says which is the later, so the narrower holds.
	widens := d.live && token.Control && d.Grant.Caps == access.Observe
	d.superseded = token.Issued.Before(d.Guest.Issued) || widens && token.Issued.Equal(d.Guest.Issued)
	switch {
	case d.Guest.Revoked && !token.Issued.After(d.Guest.Issued):
		err = proto.Errorf(proto.CodeAccessRevoked, "your access was revoked; ask whoever shared this")
	case d.superseded && !d.live:
		err = errSuperseded
	}
	return d, err
}

// Why a token that was good is so no longer.
var (
	ErrTokenExpired = proto.Errorf(proto.CodeAccessExpired, "its token has expired; open it again from the workplace")
	ErrSaidNo       = proto.Errorf(proto.CodeAccessRevoked, "the workplace says that you no longer have access to this; ask there")
	errOtherTeam    = proto.Errorf(proto.CodeForeignToken, "its token is for another team; open it again from the workplace")
	errSuperseded   = proto.Errorf(proto.CodeAccessExpired, "a later token has replaced this one; open it again from the workplace")
)

func (t *Team) inquiry(p store.Publication, subject, tokenID string, control bool) Inquiry {
	return Inquiry{Issuer: p.Issuer, Strict: p.Strict, StatusQuestion: proto.StatusQuestion{
		Subject: subject, TokenID: tokenID, Access: accessWord(control), Publication: p.ID, Key: p.Key,
		Claims: proto.Claims{Team: t.ID, Machine: p.MachineID, Target: p.On, Room: p.Room},
	}}
}

func accessWord(control bool) string {
	if control {
		return "control"
	}
	return "view"
}

// guestName is what the team sees a token's subject as.
func (t Token) guestName(app string) string {
	return proto.SubjectHolder + cmp.Or(proto.Clean(t.Name, proto.MaxName), proto.Clean(t.Subject, proto.MaxName)) + "@" + app
}

// Consider returns what to ask a token's issuer before Delegate, and the id of the guest whom the answer concerns, if any.
func (t *Team) Consider(ctx context.Context, token Token) (q Inquiry, guestID string, err error) {
	d, err := look(ctx, t, func(tx store.Tx) (delegation, error) { return t.standing(tx, token, t.now()) })
	return t.inquiry(d.publication, token.Subject, token.ID, token.Control), d.Guest.ID, err
}

// Refuse remembers that a workplace said no to a token.
func (t *Team) Refuse(ctx context.Context, token Token) error {
	return t.store.Update(ctx, func(tx store.Tx) error {
		tx.Notify(Topic)
		return tx.AddRefusal(token.hash(), token.Expires, t.now())
	})
}

// Delegate turns a token into a grant that ends with it. If the subject has one there, that is changed in place.
// confirmed says that the workplace has just said yes, without which an earlier no stands.
func (t *Team) Delegate(ctx context.Context, token Token, confirmed bool) (v Visit, err error) {
	news, err := t.commit(ctx, func(c *change) error {
		d, err := t.standing(c.Tx, token, c.now)
		if err == nil && d.refused {
			if err = ErrSaidNo; confirmed {
				err = c.DeleteRefusal(token.hash())
			}
		}
		if v = d.Visit; err != nil || d.superseded {
			return err
		}
		p, guest, g := d.publication, d.Guest, d.Grant
		guest.TokenID, guest.Issued = token.ID, token.Issued
		g.Caps, g.Expires = proto.GuestCaps(p.On, token.Control), token.Expires
		if !d.live {
			guest.ID, guest.PublicationID, guest.Subject = cmp.Or(guest.ID, proto.NewID('v')), p.ID, token.Subject
			guest.Name = token.guestName(p.App)
		}
		c.who.ID, c.who.Name = guest.ID, guest.Name
		if !d.live {
			v, err = c.firstGrant(p, guest, access.Grant{Caps: g.Caps, On: p.On, Expires: g.Expires})
			return err
		}
		if v.Guest, v.Grant = guest, g; g.Caps != d.Grant.Caps || !g.Expires.Equal(d.Grant.Expires) {
			c.touch(g.MachineID)
			c.log(c.grantEntry(audit.GrantChanged, g, "by a fresh token"))
			if err := c.PutGrant(g); err != nil {
				return err
			}
		}
		return c.PutGuest(guest)
	})
	if v.Issuer, v.Watching = token.Issuer, !token.Control; err == nil {
		t.follower.Await(ctx, news)
	}
	return v, err
}

func (c *change) firstGrant(p store.Publication, guest store.Guest, terms access.Grant) (Visit, error) {
	others, err := c.GrantsThrough(p.ID)
	live := 0
	err = each(others, err)(func(g store.Grant) error {
		if g.Live(c.now) {
			live++
		} else if g.To == guest.ID { // a guest holds one grant at a time
			return c.endGrant(g, "")
		}
		return nil
	})
	if err != nil {
		return Visit{}, err
	} else if live >= maxSubjects {
		return Visit{}, proto.Errorf(proto.CodeTooLarge, "this is open to %d people, which is the limit; wait for one to leave", maxSubjects)
	}
	v, err := c.addGuest(guest, store.Grant{Grant: terms, MachineID: p.MachineID, MachineName: p.Machine, Guest: true, PublicationID: p.ID})
	if err == nil {
		c.entries[len(c.entries)-1].Detail = "for the subject " + guest.Subject + " in room " + p.Room
	}
	return v, err
}

// Delegated returns the grant that Delegate made of a token, and changes nothing.
func (t *Team) Delegated(ctx context.Context, token Token) (Visit, error) {
	d, err := look(ctx, t, func(tx store.Tx) (delegation, error) { return t.standing(tx, token, t.now()) })
	if err == nil && d.refused {
		err = ErrSaidNo
	} else if err == nil && !d.live {
		err = proto.Errorf(proto.CodeDenied, "this token has not been opened; post it to %s first", proto.RouteGuest)
	}
	return d.Visit, err
}

// Delegates lists the ids of the workplaces' subjects who hold a grant.
func (t *Team) Delegates(ctx context.Context) ([]string, error) {
	grants, err := look(ctx, t, store.Tx.GrantsDelegated)
	return namesOf(grants, func(g store.Grant) string { return g.To }), err
}

// liveGrantOf finds a guest, and their grant if it is live.
func liveGrantOf(tx store.Tx, guestID string, now time.Time) (v Visit, live bool, err error) {
	if v.Guest, live, err = tx.Guest(guestID); live {
		v.Grant, live, err = tx.Grant(v.Guest.GrantID)
	}
	return v, live && v.Grant.Live(now), err
}

// Inquire returns what to ask about a subject, if their grant is live.
func (t *Team) Inquire(ctx context.Context, guestID string) (q Inquiry, live bool, err error) {
	err = t.view(ctx, func(tx store.Tx) error {
		v, held, err := liveGrantOf(tx, guestID, t.now())
		if !held {
			return err
		}
		p, found, err := tx.Publication(v.Guest.PublicationID)
		q, live = t.inquiry(p, v.Guest.Subject, v.Guest.TokenID, v.Grant.Caps != access.Observe), found
		return err
	})
	return q, live, err
}

// Dismiss revokes a subject's grant, if it is live, on their workplace's account.
func (t *Team) Dismiss(ctx context.Context, guestID, why string) error {
	return t.apply(ctx, func(c *change) error {
		v, live, err := liveGrantOf(c.Tx, guestID, c.now)
		if !live {
			return err
		}
		p, _, err := c.Publication(v.Guest.PublicationID)
		if c.who.Name = "app:" + p.App; err != nil {
			return err
		}
		return c.endGrant(v.Grant, why)
	})
}
