package client

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
)

func ask[Result any](ctx context.Context, server *link.Server, method, route string, request any) (result Result, err error) {
	var body io.Reader
	if request != nil {
		encoded, err := json.Marshal(request)
		if err != nil {
			return result, err
		}
		body = bytes.NewReader(encoded)
	}
	err = server.Call(ctx, method, route, body, &result)
	return result, err
}

func askTeam[Result any](ctx context.Context, c *Client, method, route string, request any) (result Result, err error) {
	server, err := c.team(ctx)
	if err != nil {
		return result, err
	}
	return ask[Result](ctx, server, method, route, request)
}

// Invite makes a code.
func (c *Client) Invite(ctx context.Context, request proto.InviteRequest) (proto.Invite, error) {
	return askTeam[proto.Invite](ctx, c, http.MethodPost, proto.RouteInvites, request)
}

// Members lists the team.
func (c *Client) Members(ctx context.Context) ([]proto.Member, error) {
	return askTeam[[]proto.Member](ctx, c, http.MethodGet, proto.RouteMembers, nil)
}

// Machines lists the team's machines that the caller may see.
func (c *Client) Machines(ctx context.Context) ([]proto.Machine, error) {
	return askTeam[[]proto.Machine](ctx, c, http.MethodGet, proto.RouteMachines, nil)
}

// FleetPanes lists every pane that the caller may see: this machine's as they are, and then the
// others' as the server last heard. With no team, that is this machine's.
func (c *Client) FleetPanes(ctx context.Context) ([]proto.Pane, error) {
	panes, err := c.Panes(ctx, "")
	if err != nil {
		return nil, err
	}
	others, err := askTeam[[]proto.Pane](ctx, c, http.MethodGet, proto.RoutePanes, nil)
	if err != nil && proto.CodeOf(err) != proto.CodeNoTeam {
		return nil, err
	}
	me, err := c.membership()
	for _, p := range others {
		if p.MachineID != me.MachineID {
			panes = append(panes, inertPane(p))
		}
	}
	return panes, err
}

// Grants lists the live grants that the caller holds, made or can revoke.
func (c *Client) Grants(ctx context.Context) ([]proto.Grant, error) {
	return askTeam[[]proto.Grant](ctx, c, http.MethodGet, proto.RouteGrants, nil)
}

// Grant makes a grant. An empty Machine is this one, and the pane in On may be given by its name.
// When it returns, an online machine enforces the grant.
func (c *Client) Grant(ctx context.Context, request proto.GrantRequest) (proto.Grant, error) {
	server, err := c.team(ctx)
	if err != nil {
		return proto.Grant{}, err
	}
	if err := request.On.Check(request.Caps); err != nil {
		return proto.Grant{}, proto.Errorf(proto.CodeInvalid, "%v", err)
	}
	if request.Machine == "" {
		me, _ := c.membership() // team has just read it
		if request.Machine = me.MachineID; request.Machine == "" {
			return proto.Grant{}, proto.Errorf(proto.CodeNotFound, "this machine is not enrolled in the team, so nobody can reach its panes; name another, as MACHINE/PANE")
		}
	}
	if name, ok := request.On.PaneID(); ok {
		id, err := c.paneID(ctx, request.Machine, name)
		if err != nil {
			return proto.Grant{}, err
		}
		request.On = access.Pane(id)
	}
	return ask[proto.Grant](ctx, server, http.MethodPost, proto.RouteGrants, request)
}

// paneID asks the machine, or if it is offline the server's memory of it.
func (c *Client) paneID(ctx context.Context, machine, name string) (string, error) {
	p, err := c.Pane(ctx, machine+"/"+name)
	if proto.CodeOf(err) == proto.CodeUnreachable {
		known, _ := askTeam[[]proto.Pane](ctx, c, http.MethodGet, proto.RoutePanes, nil) // err says enough
		if i := slices.IndexFunc(known, func(p proto.Pane) bool {
			return (p.Machine == machine || p.MachineID == machine) && (p.Name == name || p.ID == name)
		}); i >= 0 {
			return known[i].ID, nil
		}
	}
	return p.ID, err
}

// Revoke ends a grant. When it returns, the holder is cut off from an online machine.
func (c *Client) Revoke(ctx context.Context, id string) (proto.Grant, error) {
	return askTeam[proto.Grant](ctx, c, http.MethodDelete, proto.RouteGrants+"/"+url.PathEscape(id), nil)
}
