package team

import (
	"cmp"
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/store"
)

// LinkPrefix begins a link's token, and the secret that takes a control link's place.
const LinkPrefix = "purser_link_"

// secretLength is the least that follows it, in base32.
const secretLength = 26

// How long after its grant a guest is remembered: a link, to say how it ended, and a workplace's subject
// until no token from before a revocation can be live.
const (
	linkStays    = 30 * 24 * time.Hour
	subjectStays = 2 * proto.MaxTokenLife
)

// Visit is a guest whose token is good, and their live grant.
type Visit struct {
	Guest store.Guest
	Grant store.Grant
	// Issuer and Secret are as in proto.Admission.
	Issuer, Secret string
	// Watching is as in access.Principal.
	Watching bool
}

// checkSurface refuses a target that is not one pane or one folder.
func checkSurface(on access.Target) error {
	if err := CheckTarget(on); err != nil {
		return err
	}
	if kind, name := on.Split(); kind != access.KindPane && kind != access.KindRoot || name == "*" || name == "/" {
		return proto.Errorf(proto.CodeInvalid, "someone outside the team can be given one pane or one folder, and %s is neither; name a pane, or a folder below /", echo(string(on)))
	}
	return nil
}

// ownMachine finds a machine that the caller keeps, since only they can do what the verb says.
func (c *change) ownMachine(ref, verb string) (store.Machine, error) {
	m, err := c.findMachine(ref)
	if err == nil && m.CustodianID != c.who.ID {
		err = proto.Errorf(proto.CodeDenied, "only its custodian can %s what is on %s; ask %s", verb, m.Name, m.CustodianName)
	}
	return m, err
}

// MakeLink makes a grant for whoever holds the token that it returns.
func (t *Team) MakeLink(ctx context.Context, who Caller, req proto.LinkRequest) (store.Grant, string, error) {
	token, name := newSecret(LinkPrefix), cmp.Or(req.Name, strings.ToLower(rand.Text()[:4]))
	g, err := act(ctx, t, who, func(c *change) (g store.Grant, err error) {
		if err := checkSurface(req.On); err != nil {
			return g, err
		} else if err := proto.CheckName("link", name); err != nil {
			return g, err
		}
		g.Grant, err = terms(proto.GrantRequest{Caps: proto.GuestCaps(req.On, req.Control), On: req.On, Lifetime: req.Lifetime, History: req.History}, c.now)
		if err != nil {
			return g, err
		}
		m, err := c.ownMachine(req.Machine, "make a link to")
		if err != nil {
			return g, err
		}
		g.MachineID, g.MachineName, g.Guest, g.Exclusive = m.ID, m.Name, true, req.Control
		if err := checkGuestTerms(g); err != nil {
			return g, err
		}
		guest := store.Guest{ID: proto.NewID('v'), Name: proto.LinkHolder + name, TokenHash: hash(token), Exclusive: req.Control}
		v, err := c.addGuest(guest, g)
		return v.Grant, err
	})
	return g, token, err
}

// addGuest stores a guest, and g as their grant.
func (c *change) addGuest(guest store.Guest, g store.Grant) (Visit, error) {
	g.To, g.ToName = guest.ID, guest.Name
	g, err := c.addGrant(g)
	if guest.GrantID, guest.Revoked = g.ID, false; err == nil {
		err = c.PutGuest(guest)
	}
	if err == nil {
		err = c.ForgetGuests(c.now)
	}
	return Visit{Guest: guest, Grant: g}, err
}

// checkGuestTerms refuses what a guest's grant cannot be changed to.
func checkGuestTerms(g store.Grant) error {
	switch {
	case !g.Guest:
	case g.PublicationID != "":
		return proto.Errorf(proto.CodeRefused, "that grant is what a workplace's token says, and ends with it; revoke it, or end them all with `purser unpublish %s`", g.PublicationID)
	case g.Expires.IsZero():
		return proto.Errorf(proto.CodeInvalid, "a link must expire; give a length of time, such as --ttl 7d")
	case g.Caps.Implied() == access.Observe.Implied():
	case g.Caps.Implied() != proto.GuestCaps(g.On, true).Implied():
		return proto.Errorf(proto.CodeInvalid, "a link gives observe or %s; choose one of those", proto.GuestCaps(g.On, true).Strongest())
	case !g.Exclusive:
		return proto.Errorf(proto.CodeRefused, "many browsers may have that link, so it can only ever watch; make another with `purser share --link --control`")
	}
	return nil
}

// guestEnded notes the end of a grant, if a guest held it.
func (c *change) guestEnded(g store.Grant) error {
	if !g.Guest {
		return nil
	} else if g.PublicationID != "" {
		return c.EndGuest(g, g.Live(c.now), c.now.Add(subjectStays))
	}
	return c.EndGuest(g, g.Live(c.now), c.now.Add(linkStays))
}

// linkVisit finds what a link's token or secret opens. A control link's token opens nothing, unless it
// comes with the hash of a claim: the first, or the same again.
func linkVisit(tx store.Tx, token, claimHash string, now time.Time) (v Visit, err error) {
	var found bool
	if body := token[len(LinkPrefix):]; len(body) < secretLength || strings.Trim(body, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") != "" {
		return v, proto.Errorf(proto.CodeMalformedToken, "its token is cut short, or something was added to it; copy the whole link again, and nothing after it")
	} else if v.Guest, found, err = tx.GuestByToken(hash(token)); err != nil {
		return v, err
	} else if !found {
		return v, proto.Errorf(proto.CodeForeignToken, "this server did not make that link, or it ended long ago; check that you have all of it, or ask for a new one")
	}
	switch v.Grant, found, err = tx.Grant(v.Guest.GrantID); {
	case err != nil:
	case v.Guest.Revoked:
		err = proto.Errorf(proto.CodeAccessRevoked, "this link was revoked; ask whoever sent it for a new one")
	case !found || !v.Grant.Live(now):
		err = proto.Errorf(proto.CodeAccessExpired, "this link has expired; ask whoever sent it for a new one")
	case !v.Guest.Exclusive || v.Guest.SecretHash == hash(token):
	case v.Guest.SecretHash != "" && claimHash != v.Guest.ClaimHash:
		err = proto.Errorf(proto.CodeClaimed, "this link gives control to one browser, and another has opened it; if that was not yours, tell whoever sent it, so that they can revoke it")
	case claimHash == "":
		err = proto.Errorf(proto.CodeDenied, "this link gives control, and has not been opened; post its token to %s for the secret", proto.RouteGuest)
	}
	return v, err
}

// LinkVisit returns what a link's token or secret opens, and changes nothing.
func (t *Team) LinkVisit(ctx context.Context, token string) (Visit, error) {
	return look(ctx, t, func(tx store.Tx) (Visit, error) { return linkVisit(tx, token, "", t.now()) })
}

// OpenLink is LinkVisit, but gives the first who brings a control link its secret. If that answer is lost,
// they can ask again with the same claim, which is any secret of their own making.
func (t *Team) OpenLink(ctx context.Context, token, claim string) (v Visit, err error) {
	claimHash := hash(cmp.Or(claim, rand.Text()))
	v, err = look(ctx, t, func(tx store.Tx) (Visit, error) { return linkVisit(tx, token, claimHash, t.now()) })
	if err != nil || !v.Guest.Exclusive || v.Guest.SecretHash == hash(token) {
		return v, err
	}
	err = t.apply(ctx, func(c *change) (err error) {
		if v, err = linkVisit(c.Tx, token, claimHash, c.now); err != nil {
			return err
		}
		if v.Guest.ClaimHash == "" {
			c.who.ID, c.who.Name = v.Guest.ID, v.Guest.Name
			c.log(c.grantEntry(linkClaimed, v.Grant, "by its first browser"))
		}
		v.Secret = newSecret(LinkPrefix)
		v.Guest.SecretHash, v.Guest.ClaimHash = hash(v.Secret), claimHash
		return c.PutGuest(v.Guest)
	})
	return v, err
}
