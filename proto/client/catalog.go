package client

import (
	"context"
	"net/http"

	"github.com/purserhq/purser/proto"
)

// synced sees that the catalog is up to date with a session of this machine's, before something is asked of it there.
func (c *Client) synced(ctx context.Context, s proto.Session) error {
	if s.Path == "" || !c.IsLocal(ctx, s.MachineID) {
		return nil
	} else if _, err := c.SyncSessions(ctx, proto.SyncArgs{}); err != nil {
		return err
	}
	_, err := askTeam[proto.Session](ctx, c, http.MethodGet, at(proto.RouteSessions, s.ID), nil)
	if proto.CodeOf(err) == proto.CodeNotFound {
		return proto.Errorf(proto.CodeRefused, "the session has not left this machine; `purser sessions sync --full` lets it, unless its folder is left out or it was deleted from the catalog")
	}
	return err
}

// ShareSession opens a session that the catalog has, or may have, to a member, a group or the team.
func (c *Client) ShareSession(ctx context.Context, s proto.Session, request proto.SessionShareRequest) (proto.Session, error) {
	if err := c.synced(ctx, s); err != nil {
		return s, err
	}
	return inertSession(askTeam[proto.Session](ctx, c, http.MethodPost, sessionRoute(proto.RouteSessionShares, s.ID), request))
}

// UnshareSession ends one share of a session, or with no to all of them.
func (c *Client) UnshareSession(ctx context.Context, id, to string) (proto.Session, error) {
	return inertSession(askTeam[proto.Session](ctx, c, http.MethodDelete, query(sessionRoute(proto.RouteSessionShares, id), "to", to), nil))
}

// DeleteSession takes a session out of the catalog, for good.
func (c *Client) DeleteSession(ctx context.Context, id string) (proto.Session, error) {
	return inertSession(askTeam[proto.Session](ctx, c, http.MethodDelete, at(proto.RouteSessions, id), nil))
}

// Retention says how long the catalog keeps a session.
func (c *Client) Retention(ctx context.Context) (proto.Retention, error) {
	return askTeam[proto.Retention](ctx, c, http.MethodGet, proto.RouteRetention, nil)
}

// SetRetention changes that, and returns when what is older has been deleted.
func (c *Client) SetRetention(ctx context.Context, keep proto.Retention) (proto.Retention, error) {
	return askTeam[proto.Retention](ctx, c, http.MethodPut, proto.RouteRetention, keep)
}

// IngestTokens lists the caller's, or for an owner or admin all.
func (c *Client) IngestTokens(ctx context.Context) ([]proto.IngestToken, error) {
	return askTeam[[]proto.IngestToken](ctx, c, http.MethodGet, proto.RouteIngestTokens, nil)
}

// NewIngestToken makes a token that can only report telemetry.
func (c *Client) NewIngestToken(ctx context.Context, request proto.IngestRequest) (proto.IngestToken, error) {
	return askTeam[proto.IngestToken](ctx, c, http.MethodPost, proto.RouteIngestTokens, request)
}

// RemoveIngestToken ends one.
func (c *Client) RemoveIngestToken(ctx context.Context, token string) (proto.IngestToken, error) {
	return askTeam[proto.IngestToken](ctx, c, http.MethodDelete, at(proto.RouteIngestTokens, token), nil)
}

// Bindings lists the caller's, or for an owner or admin all.
func (c *Client) Bindings(ctx context.Context) ([]proto.Binding, error) {
	return askTeam[[]proto.Binding](ctx, c, http.MethodGet, proto.RouteBindings, nil)
}

// Bind lets a workplace show a session that the catalog has, or may have.
func (c *Client) Bind(ctx context.Context, s proto.Session, request proto.BindRequest) (proto.Binding, error) {
	if err := c.synced(ctx, s); err != nil {
		return proto.Binding{}, err
	}
	request.Session = s.ID
	return askTeam[proto.Binding](ctx, c, http.MethodPost, proto.RouteBindings, request)
}

// Unbind deletes a binding, and so ends its streams.
func (c *Client) Unbind(ctx context.Context, id string) (proto.Binding, error) {
	return askTeam[proto.Binding](ctx, c, http.MethodDelete, at(proto.RouteBindings, id), nil)
}
