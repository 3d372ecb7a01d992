package team

import (
	"cmp"
	"context"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

const maxBindings = 1000 // of each member

// Bindings lists the caller's, or for an owner or admin all.
func (t *Team) Bindings(ctx context.Context, who Caller) ([]store.Binding, error) {
	return look(ctx, t, func(tx store.Tx) ([]store.Binding, error) {
		if who.Role.Manages() {
			return tx.Bindings()
		}
		return tx.BindingsOf(who.ID)
	})
}

func (c *change) logBinding(event audit.Event, b store.Binding) {
	c.log(audit.Entry{Event: event, On: "session:" + b.Session, ToID: b.ByID, Detail: "as " + b.Resource + " in " + b.App})
}

// Bind lets one workplace show a session under one resource.
func (t *Team) Bind(ctx context.Context, who Caller, req proto.BindRequest) (store.Binding, error) {
	return act(ctx, t, who, func(c *change) (b store.Binding, err error) {
		if b.Resource, err = req.Resource(); err != nil {
			return b, err
		} else if b.Issuer, err = proto.ParseOrigin(req.Issuer); err != nil {
			return b, err
		}
		s, err := c.session(req.Session, "bind")
		if err != nil {
			return b, err
		} else if !s.Resumable {
			return b, NotResumable(s.Session)
		}
		app, err := c.consentedApp(b.Issuer, proto.ScopeSessions)
		if err != nil {
			return b, err
		}
		other, taken, err := c.Bound(b.Issuer, b.Resource)
		own, ownErr := c.BindingsOf(c.who.ID)
		switch err = cmp.Or(err, ownErr); {
		case err != nil:
			return b, err
		case taken && other.ByID == c.who.ID:
			return b, proto.Errorf(proto.CodeExists, "%s is bound already, to the session %s; unbind that first", b.Resource, other.Session)
		case taken:
			return b, proto.Errorf(proto.CodeExists, "%s is bound already, by %s; ask them to unbind it", b.Resource, other.By)
		case len(own) >= maxBindings:
			return b, proto.Errorf(proto.CodeTooLarge, "you have %d bindings, which is the limit; unbind some", maxBindings)
		}
		b.ID, b.Session, b.Room, b.AppID, b.App, b.ByID, b.By, b.CreatedAt = proto.NewID('w'), s.ID, req.Room, app.ID, app.Name, c.who.ID, c.who.Name, c.now
		c.logBinding(sessionBound, b)
		return b, c.AddBinding(b)
	})
}

// Unbind deletes a binding, which whoever made it may, and an owner or admin.
func (t *Team) Unbind(ctx context.Context, who Caller, id string) (store.Binding, error) {
	return act(ctx, t, who, func(c *change) (store.Binding, error) {
		found, err := c.BindingsOf(id)
		if err != nil {
			return store.Binding{}, err
		} else if len(found) == 0 || found[0].ID != id || found[0].ByID != c.who.ID && !c.who.Role.Manages() {
			return store.Binding{}, proto.Errorf(proto.CodeNotFound, "you have no binding %q; `purser sessions bindings` lists them", echo(id))
		}
		c.logBinding(sessionUnbound, found[0])
		return found[0], c.DeleteBinding(id)
	})
}

// Bound is what a workplace's token for a session opens.
type Bound struct {
	Token
	Binding store.Binding
	Session store.Session
	// Refused says that the workplace's last word on this very token was no.
	Refused bool
}

// ErrUnbound ends what was opened through a binding that has gone.
var ErrUnbound = proto.Errorf(proto.CodeAccessRevoked, "the session is no longer bound here; ask its custodian")

// Standing finds what a token for a session opens now.
func (t *Team) Standing(tx store.Tx, token Token) (b Bound, err error) {
	var found bool
	b.Token = token
	switch b.Binding, found, err = tx.Bound(token.Issuer, token.Resource); {
	case err != nil:
		return b, err
	case token.Team != t.ID:
		return b, errOtherTeam
	case !t.now().Before(token.Expires):
		return b, ErrTokenExpired
	case !found || !b.Binding.Standing || b.Binding.Room != token.Room:
		return b, proto.Errorf(proto.CodeDenied, "no session is bound to that resource in this room; its custodian can bind one, with `purser sessions bind`")
	}
	if b.Refused, err = tx.Refused(token.hash()); err == nil {
		b.Session, _, err = tx.Session(b.Binding.Session)
	}
	return b, err
}

// BoundBy is Standing in a transaction of its own.
func (t *Team) BoundBy(ctx context.Context, token Token) (Bound, error) {
	return look(ctx, t, func(tx store.Tx) (Bound, error) { return t.Standing(tx, token) })
}

// Inquiry is what to ask the workplace about the token's subject.
func (b Bound) Inquiry() Inquiry {
	return Inquiry{Issuer: b.Issuer, Strict: b.Binding.Strict, StatusQuestion: proto.StatusQuestion{
		Subject: b.Subject, TokenID: b.ID, Access: accessWord(b.Control), Binding: b.Binding.ID, Claims: proto.Claims{Team: b.Team, Room: b.Room, Resource: b.Resource},
	}}
}

// Principal is the token's subject as the session's machine is told of them.
func (b Bound) Principal() access.Principal {
	return access.Principal{ID: b.Binding.ByID, Name: b.guestName(b.Binding.App), Device: hash(b.Issuer + " " + b.Subject)[:16], Delegate: true}
}

// Opened logs that a subject has read a session.
func (t *Team) Opened(ctx context.Context, b Bound) error {
	return t.apply(ctx, func(c *change) error {
		c.who.Name = b.Principal().Name
		c.logBinding(sessionOpened, b.Binding)
		return nil
	})
}

// Forgive forgets that a workplace said no to a token.
func (t *Team) Forgive(ctx context.Context, token Token) error {
	return t.store.Update(ctx, func(tx store.Tx) error { return tx.DeleteRefusal(token.hash()) })
}
