package team

import (
	"context"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

const maxIngestTokens = 100 // of each member

func ingestTokensOf(tx store.Tx, who Caller) ([]store.IngestToken, error) {
	tokens, err := tx.IngestTokens()
	return slices.DeleteFunc(tokens, func(k store.IngestToken) bool { return k.MemberID != who.ID && !who.Role.Manages() }), err
}

// IngestTokens lists the caller's, or for an owner or admin all.
func (t *Team) IngestTokens(ctx context.Context, who Caller) ([]store.IngestToken, error) {
	return look(ctx, t, func(tx store.Tx) ([]store.IngestToken, error) { return ingestTokensOf(tx, who) })
}

// AddIngestToken makes a token that can only report telemetry.
func (t *Team) AddIngestToken(ctx context.Context, who Caller, req proto.IngestRequest) (store.IngestToken, error) {
	return act(ctx, t, who, func(c *change) (k store.IngestToken, err error) {
		if req.Team && !c.who.Role.Manages() {
			return k, proto.Errorf(proto.CodeDenied, "only an owner or admin can make a token for the whole team; leave out --team for one that reports your own sessions")
		} else if err := proto.CheckName("token", req.Name); err != nil {
			return k, err
		}
		own, err := ingestTokensOf(c.Tx, Caller{Member: proto.Member{ID: c.who.ID}})
		if err != nil {
			return k, err
		} else if len(own) >= maxIngestTokens {
			return k, proto.Errorf(proto.CodeTooLarge, "you have %d ingest tokens, which is the limit; remove one", maxIngestTokens)
		} else if slices.ContainsFunc(own, func(other store.IngestToken) bool { return store.NameKey(other.Name) == store.NameKey(req.Name) }) {
			return k, proto.Errorf(proto.CodeExists, "you have a token called %s; choose another name, or first run `purser sessions token rm %[1]s`", req.Name)
		}
		k = store.IngestToken{MemberID: c.who.ID, IngestToken: proto.IngestToken{ID: proto.NewID('k'), IngestRequest: req, By: c.who.Name, CreatedAt: c.now, Token: newSecret("purser_ingest_")}}
		if c.log(audit.Entry{Event: ingestAdded, Detail: req.Name}); req.Team {
			c.entries[0].Detail += ", for the whole team"
		}
		return k, c.AddIngestToken(k, hash(k.Token))
	})
}

// RemoveIngestToken ends one, by its id or by the name of one of the caller's own.
func (t *Team) RemoveIngestToken(ctx context.Context, who Caller, ref string) (store.IngestToken, error) {
	return act(ctx, t, who, func(c *change) (store.IngestToken, error) {
		tokens, err := ingestTokensOf(c.Tx, c.who)
		i := slices.IndexFunc(tokens, func(k store.IngestToken) bool {
			return k.ID == ref || k.MemberID == c.who.ID && store.NameKey(k.Name) == store.NameKey(ref)
		})
		if err != nil {
			return store.IngestToken{}, err
		} else if i < 0 {
			return store.IngestToken{}, proto.Errorf(proto.CodeNotFound, "you have no ingest token %q; `purser sessions token` lists them", echo(ref))
		}
		c.log(audit.Entry{Event: ingestRemoved, Detail: tokens[i].Name, ToID: tokens[i].MemberID})
		return tokens[i], c.DeleteIngestToken(tokens[i].ID)
	})
}

// IngestByToken finds an ingest token. One for the whole team is that only while its maker is an owner or admin.
func (t *Team) IngestByToken(ctx context.Context, token string) (store.IngestToken, error) {
	return look(ctx, t, func(tx store.Tx) (store.IngestToken, error) {
		k, found, err := tx.IngestTokenByHash(hash(token))
		switch k.Team = k.Team && k.Role.Manages(); {
		case err == nil && !found:
			err = proto.Errorf(proto.CodeUnauthenticated, "the server does not know that as an ingest token; make one with `purser sessions token new NAME`")
		case k.Deactivated:
			err = errDeactivated
		}
		return k, err
	})
}
