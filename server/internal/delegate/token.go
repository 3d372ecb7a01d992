package delegate

import (
	"context"
	"crypto/ed25519"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/team"
)

// skew is how far an issuer's clock may be ahead of ours.
const skew = time.Minute

type claims struct {
	registered jwt.Claims
	own        proto.Claims
	subject    struct {
		Name   string `json:"name"`
		Access string `json:"access"`
	}
}

func malformed(why string) error {
	return proto.Errorf(proto.CodeMalformedToken, "its token %s; open it again from the workplace, or tell whoever runs that", why)
}

// verify checks all that a token can show by itself. The issuer's keys are fetched last, and only if it is trusted.
func (d *Door) verify(ctx context.Context, raw, scope string) (token team.Token, err error) {
	var c claims
	signed, err := jwt.ParseSigned(raw, []jose.SignatureAlgorithm{jose.EdDSA})
	if err != nil {
		return token, proto.Errorf(proto.CodeMalformedToken, "its token is neither a link's nor an Ed25519 JWT; check that you have all of the link, or ask for a new one")
	} else if signed.UnsafeClaimsWithoutVerification(&c.registered, &c.own, &c.subject) != nil {
		return token, malformed("has a claim of the wrong type")
	}
	if err := d.team.Trusts(ctx, c.registered.Issuer, scope); err != nil {
		return token, err
	} else if err := c.check(d.audience, scope, d.clock.Now()); err != nil {
		return token, err
	}
	err = d.ring(c.registered.Issuer).verify(ctx, signed.Headers[0].KeyID, func(key ed25519.PublicKey) bool { return signed.Claims(key) == nil })
	r := c.registered
	return team.Token{
		Issuer: r.Issuer, Subject: r.Subject, Name: c.subject.Name, ID: r.ID, Claims: c.own, Control: c.subject.Access == "control",
		Issued: r.IssuedAt.Time().UTC(), Expires: r.Expiry.Time().UTC(),
	}, err
}

func (c claims) check(audience, scope string, now time.Time) error {
	r := c.registered
	issued, expires := r.IssuedAt.Time(), r.Expiry.Time()
	switch {
	case len(r.Audience) != 1 || r.Audience[0] != audience:
		return proto.Errorf(proto.CodeForeignToken, "its token is not for %s alone; open it again from the workplace, or tell whoever runs that", audience)
	case r.IssuedAt == nil || r.Expiry == nil:
		return malformed("lacks iat or exp")
	case !now.Before(expires):
		return team.ErrTokenExpired
	case expires.Sub(issued) > proto.MaxTokenLife || expires.Sub(now) > proto.MaxTokenLife:
		return malformed("would last more than " + proto.FormatDuration(proto.MaxTokenLife))
	case issued.After(now.Add(skew)) || r.NotBefore.Time().After(now.Add(skew)):
		return malformed("is dated in the future")
	case r.Subject == "" || r.Subject != proto.Clean(r.Subject, proto.MaxTitle) || r.ID != proto.Clean(r.ID, proto.MaxTitle):
		return malformed("has a sub or jti that is missing, too long or not printable")
	case scope == proto.ScopeSessions && (c.own.Team == "" || c.own.Room == "" || c.own.Resource == ""):
		return malformed("lacks a team, room or resource")
	case scope == proto.ScopeSurfaces && (c.own.Team == "" || c.own.Machine == "" || c.own.Target == "" || c.own.Room == ""):
		return malformed("lacks a team, machine, target or room")
	case c.subject.Access != "view" && c.subject.Access != "control":
		return malformed(`has an access that is neither "view" nor "control"`)
	}
	return nil
}
