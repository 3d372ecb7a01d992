package client

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/purserhq/purser/proto"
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

// at returns the route of one thing.
func at(route, ref string) string { return route + "/" + url.PathEscape(ref) }

// query adds the pairs of names and values that are not empty to a route.
func query(route string, pairs ...string) string {
	values := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			values.Set(pairs[i], pairs[i+1])
		}
	}
	if len(values) == 0 {
		return route
	}
	return route + "?" + values.Encode()
}

// Invite makes a code.
func (c *Client) Invite(ctx context.Context, request proto.InviteRequest) (proto.Invite, error) {
	return askTeam[proto.Invite](ctx, c, http.MethodPost, proto.RouteInvites, request)
}

// Invites lists the codes that can still be used, without the codes themselves.
func (c *Client) Invites(ctx context.Context) ([]proto.Invite, error) {
	return askTeam[[]proto.Invite](ctx, c, http.MethodGet, proto.RouteInvites, nil)
}

// CancelInvite ends a code.
func (c *Client) CancelInvite(ctx context.Context, id string) (proto.Invite, error) {
	return askTeam[proto.Invite](ctx, c, http.MethodDelete, at(proto.RouteInvites, id), nil)
}

// Me asks the server who the caller is now.
func (c *Client) Me(ctx context.Context) (proto.Member, error) {
	return askTeam[proto.Member](ctx, c, http.MethodGet, proto.RouteMe, nil)
}

// ServerAhead asks how far the server's clock is ahead of this machine's, to the nearest 10 s.
func (c *Client) ServerAhead(ctx context.Context) (time.Duration, error) {
	server, err := c.team(ctx)
	if err != nil {
		return 0, err
	}
	_, err = ask[proto.Member](ctx, server, http.MethodGet, proto.RouteMe, nil)
	now := time.Now()
	return now.Sub(server.Local(now)), err
}

// Members lists the team.
func (c *Client) Members(ctx context.Context) ([]proto.Member, error) {
	return askTeam[[]proto.Member](ctx, c, http.MethodGet, proto.RouteMembers, nil)
}

// ChangeMember renames a member, changes their role, or deactivates or reactivates them.
func (c *Client) ChangeMember(ctx context.Context, member string, change proto.MemberChange) (proto.Member, error) {
	return askTeam[proto.Member](ctx, c, http.MethodPatch, at(proto.RouteMembers, member), change)
}

// RemoveMember removes a member for good. One who keeps machines is removed only together with them.
func (c *Client) RemoveMember(ctx context.Context, member string, withMachines bool) (proto.Member, error) {
	route := at(proto.RouteMembers, member)
	if withMachines {
		route = query(route, "machines", "remove")
	}
	return askTeam[proto.Member](ctx, c, http.MethodDelete, route, nil)
}

// Groups lists the team's groups.
func (c *Client) Groups(ctx context.Context) ([]proto.Group, error) {
	return askTeam[[]proto.Group](ctx, c, http.MethodGet, proto.RouteGroups, nil)
}

// NewGroup makes a group.
func (c *Client) NewGroup(ctx context.Context, name string, members []string) (proto.Group, error) {
	return askTeam[proto.Group](ctx, c, http.MethodPost, proto.RouteGroups, proto.GroupChange{Name: name, Add: members})
}

// ChangeGroup renames a group, or changes who is in it.
func (c *Client) ChangeGroup(ctx context.Context, group string, change proto.GroupChange) (proto.Group, error) {
	return askTeam[proto.Group](ctx, c, http.MethodPatch, at(proto.RouteGroups, group), change)
}

// DeleteGroup deletes a group, and ends its grants.
func (c *Client) DeleteGroup(ctx context.Context, group string) (proto.Group, error) {
	return askTeam[proto.Group](ctx, c, http.MethodDelete, at(proto.RouteGroups, group), nil)
}

// Devices lists a member's devices; with no name, the caller's.
func (c *Client) Devices(ctx context.Context, member string) ([]proto.Device, error) {
	return askTeam[[]proto.Device](ctx, c, http.MethodGet, query(proto.RouteDevices, "member", member), nil)
}

// RevokeDevice ends a credential, and whatever is open with it.
func (c *Client) RevokeDevice(ctx context.Context, device string) (proto.Device, error) {
	return askTeam[proto.Device](ctx, c, http.MethodDelete, at(proto.RouteDevices, device), nil)
}

// Machines lists the team's machines that the caller may see.
func (c *Client) Machines(ctx context.Context) ([]proto.Machine, error) {
	return askTeam[[]proto.Machine](ctx, c, http.MethodGet, proto.RouteMachines, nil)
}

// ChangeMachine renames a machine, or proposes another custodian for it.
func (c *Client) ChangeMachine(ctx context.Context, machine string, change proto.MachineChange) (proto.Machine, error) {
	return askTeam[proto.Machine](ctx, c, http.MethodPatch, at(proto.RouteMachines, machine), change)
}

// RemoveMachine takes a machine out of the team, and ends its grants. Its panes run on.
func (c *Client) RemoveMachine(ctx context.Context, machine string) (proto.Machine, error) {
	return askTeam[proto.Machine](ctx, c, http.MethodDelete, at(proto.RouteMachines, machine), nil)
}

// FleetPanes lists every pane that the caller may see: this machine's as they are, and then the
// others' as the server last heard. With no team, that is this machine's.
func (c *Client) FleetPanes(ctx context.Context) ([]proto.Pane, error) {
	panes, err := c.Panes(ctx, "")
	if err != nil {
		return nil, err
	}
	others, err := c.PanesAs(ctx, "")
	if err != nil && proto.CodeOf(err) != proto.CodeNoTeam {
		return nil, err
	}
	me, err := c.membership()
	for _, p := range others {
		if p.MachineID != me.MachineID {
			panes = append(panes, p)
		}
	}
	return panes, err
}

// PanesAs lists the panes of the caller's own machines as another member sees them, by the server's
// summary. With no name it lists all that the caller sees.
func (c *Client) PanesAs(ctx context.Context, member string) ([]proto.Pane, error) {
	const page = 10_000
	panes := []proto.Pane{}
	for after := ""; ; after = panes[len(panes)-1].Machine {
		more, err := askTeam[[]proto.Pane](ctx, c, http.MethodGet, query(proto.RoutePanes, "as", member, "after", after, "limit", strconv.Itoa(page)), nil)
		if err != nil {
			return nil, err
		}
		for _, p := range more {
			panes = append(panes, inertPane(p))
		}
		if len(more) < page {
			return panes, nil
		}
	}
}
