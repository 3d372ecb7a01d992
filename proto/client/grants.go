package client

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/proto/near"
)

// localGrant puts a grant's times on this machine's clock.
func localGrant(server *link.Server, g *proto.Grant) {
	if g.CreatedAt = server.Local(g.CreatedAt); g.ExpiresAt != nil {
		g.ExpiresAt = new(server.Local(*g.ExpiresAt))
	}
}

func localRequests(server *link.Server, requests []proto.AccessRequest) {
	for i := range requests {
		requests[i].CreatedAt = server.Local(requests[i].CreatedAt)
		clean(&requests[i].Note, &requests[i].PaneName)
	}
}

func (c *Client) askGrant(ctx context.Context, method, route string, request any) (g proto.Grant, err error) {
	server, err := c.team(ctx)
	if err != nil {
		return g, err
	}
	if g, err = ask[proto.Grant](ctx, server, method, route, request); err == nil {
		localGrant(server, &g)
	}
	return g, err
}

// Grants lists the live grants that the caller holds, made or can revoke.
func (c *Client) Grants(ctx context.Context) ([]proto.Grant, error) {
	server, err := c.team(ctx)
	if err != nil {
		return nil, err
	}
	grants, err := ask[[]proto.Grant](ctx, server, http.MethodGet, proto.RouteGrants, nil)
	for i := range grants {
		localGrant(server, &grants[i])
	}
	return grants, err
}

// LocalAccess lists the grants and requests on this machine, as its daemon last heard of them.
func (c *Client) LocalAccess(ctx context.Context) (proto.LocalAccess, error) {
	return call[proto.LocalAccess](ctx, c, proto.OpAccess, "", "", nil)
}

// Grant makes a grant. An empty Machine is this one, and the pane or chat in On may be given by its name.
// When it returns, an online machine enforces the grant.
func (c *Client) Grant(ctx context.Context, request proto.GrantRequest) (proto.Grant, error) {
	if err := c.complete(ctx, &request); err != nil {
		return proto.Grant{}, err
	}
	return c.askGrant(ctx, http.MethodPost, proto.RouteGrants, request)
}

// IsGlob reports whether a machine's name is a pattern, as for [path.Match].
func IsGlob(machine string) bool { return strings.ContainsAny(machine, "*?[") }

// GrantEach makes a grant on each of the caller's own machines whose name the Machine glob matches.
// It makes all of them or, as far as the server can be reached, none; it returns those that stand.
func (c *Client) GrantEach(ctx context.Context, request proto.GrantRequest) (made []proto.Grant, err error) {
	machines, err := c.Machines(ctx)
	if err != nil {
		return nil, err
	}
	var requests []proto.GrantRequest
	var mine []string
	for _, m := range machines {
		if !m.Mine {
			continue
		}
		mine = append(mine, m.Name)
		if match, err := path.Match(request.Machine, m.Name); err != nil {
			return nil, proto.Errorf(proto.CodeInvalid, "%.80q is not a pattern; use *, ? and [a-z], as in 'web-*'", request.Machine)
		} else if !match {
			continue
		}
		one := request
		one.Machine = m.ID
		if err := c.complete(ctx, &one); err != nil {
			return nil, err
		}
		requests = append(requests, one)
	}
	if len(mine) == 0 {
		return nil, proto.Errorf(proto.CodeNotFound, "you keep no machine, and only a machine's custodian grants")
	} else if len(requests) == 0 {
		return nil, proto.Errorf(proto.CodeNotFound, "no machine of yours matches %.80q; %s", request.Machine, near.Suggest(strings.Trim(request.Machine, "*?"), mine, "you keep"))
	}
	for _, one := range requests {
		g, err := c.askGrant(ctx, http.MethodPost, proto.RouteGrants, one)
		if err == nil {
			made = append(made, g)
			continue
		}
		if made = slices.DeleteFunc(made, func(g proto.Grant) bool {
			_, err := c.Revoke(context.WithoutCancel(ctx), g.ID)
			return err == nil
		}); len(made) > 0 {
			err = fmt.Errorf("%w; %d of the grants were made and still stand, as `purser grants` will show", err, len(made))
		}
		return made, err
	}
	return made, nil
}

// complete checks a request, and puts ids in place of the names in it.
func (c *Client) complete(ctx context.Context, request *proto.GrantRequest) (err error) {
	if _, err := c.team(ctx); err != nil {
		return err
	} else if err := request.On.Check(request.Caps); err != nil {
		return proto.Errorf(proto.CodeInvalid, "%v", err)
	}
	if request.Machine, request.On, err = c.resolve(ctx, request.Machine, request.On); err == nil {
		request.On, err = c.withoutLinks(ctx, request.Machine, request.On)
	}
	if id, one := request.On.ChatID(); one && err == nil && request.Conversation == "" && request.To != "" {
		chat, _ := c.Chat(ctx, request.Machine+"/"+id) // if the machine cannot say, the server remembers
		request.Conversation = chat.Conversation
	}
	return err
}

// withoutLinks returns a folder's target by its real path, since a grant does not reach through a link. If
// the machine cannot say, as when it is offline or the folder is yet to be made, the target stays as it is.
func (c *Client) withoutLinks(ctx context.Context, machine string, on access.Target) (access.Target, error) {
	kind, at := on.Split()
	if kind != access.KindRoot || at == "*" {
		return on, nil
	}
	found, err := c.Stat(ctx, machine, proto.PathArgs{Path: proto.Path(at)})
	if proto.CodeOf(err) == proto.CodeRefused {
		return on, err
	} else if err != nil {
		return on, nil
	}
	if on, err = access.ParseTarget(access.KindRoot + ":" + string(found.Path)); err != nil || on != access.Root(string(found.Path)) {
		return on, proto.Errorf(proto.CodeInvalid, "a grant cannot name %s, since its path is not plain text; rename it, or share a folder above it", found.Path.Show())
	}
	return on, nil
}

// resolve returns a machine and a target on it as the server wants them.
func (c *Client) resolve(ctx context.Context, machine string, on access.Target) (string, access.Target, error) {
	me, err := c.membership()
	if err != nil {
		return "", "", err
	}
	if machine == "" || machine == me.enrolled.ID {
		if machine = me.MachineID; machine == "" && me.enrolled.ID != "" {
			return "", "", proto.Errorf(proto.CodeNotFound, "this machine is enrolled in the team at %s, not in this context's; switch with `purser context`, or name another machine", me.enrolled.Server.URL)
		} else if machine == "" {
			return "", "", proto.Errorf(proto.CodeNotFound, "this machine is not enrolled in the team, so nobody can reach its panes; name another, as MACHINE/PANE")
		}
	}
	if name, ok := on.PaneID(); ok {
		id, err := c.paneID(ctx, machine, name)
		return machine, on.WithPane(id), err
	} else if name, ok := on.ChatID(); ok {
		id, err := c.chatID(ctx, machine, name)
		return machine, on.WithPane(id), err
	}
	return machine, on, nil
}

// chatID is paneID for a chat. One that is no longer shared is still named in the grant that shared it.
func (c *Client) chatID(ctx context.Context, machine, name string) (string, error) {
	chat, err := c.Chat(ctx, machine+"/"+name)
	switch proto.CodeOf(err) {
	case proto.CodeUnreachable:
		known, _ := c.teamChats(ctx) // err says enough
		for _, chat := range known {
			if (chat.Machine == machine || chat.MachineID == machine) && (chat.Name == name || chat.ID == name) {
				return chat.ID, nil
			}
		}
	case proto.CodeNotShared:
		grants, _ := c.Grants(ctx) // likewise
		for _, g := range grants {
			if id, one := g.On.ChatID(); one && (g.Machine == machine || g.MachineID == machine) && (g.PaneName == name || id == name) {
				return id, nil
			}
		}
	}
	return chat.ID, err
}

// paneID asks the machine, or if it is offline the server's memory of it.
func (c *Client) paneID(ctx context.Context, machine, name string) (string, error) {
	p, err := c.Pane(ctx, machine+"/"+name)
	if proto.CodeOf(err) == proto.CodeUnreachable {
		known, _ := c.PanesAs(ctx, "") // err says enough
		if i := slices.IndexFunc(known, func(p proto.Pane) bool {
			return (p.Machine == machine || p.MachineID == machine) && (p.Name == name || p.ID == name)
		}); i >= 0 {
			return known[i].ID, nil
		}
	}
	return p.ID, err
}

// ChangeGrant changes a grant in place. Open streams gain or lose rights without reconnecting.
func (c *Client) ChangeGrant(ctx context.Context, id string, change proto.GrantChange) (proto.Grant, error) {
	return c.askGrant(ctx, http.MethodPatch, at(proto.RouteGrants, id), change)
}

// Revoke ends a grant. When it returns, the holder is cut off. A grant on this machine is ended by
// its own daemon, so that works with the server down.
func (c *Client) Revoke(ctx context.Context, id string) (proto.Grant, error) {
	if me, err := c.membership(); err == nil && me.enrolled.ID != "" {
		if ended, err := c.revokeHere(ctx, id); len(ended) > 0 {
			return ended[0], nil
		} else if err != nil && proto.CodeOf(err) != proto.CodeUnreachable {
			if g, again := c.askGrant(ctx, http.MethodDelete, at(proto.RouteGrants, id), nil); again == nil {
				return g, nil
			}
			return proto.Grant{}, err
		}
	}
	return c.askGrant(ctx, http.MethodDelete, at(proto.RouteGrants, id), nil)
}

func (c *Client) revokeHere(ctx context.Context, ids ...string) ([]proto.Grant, error) {
	return call[[]proto.Grant](ctx, c, proto.OpRevoke, "", "", proto.RevokeArgs{IDs: ids})
}

// RevokeAll ends the grants on the caller's own machines that were given to a member or group, or with
// an empty holder all of them. This machine's go first, whichever team it is in, and need no server; so with an error, it still
// returns those that it ended.
func (c *Client) RevokeAll(ctx context.Context, holder string) (ended []proto.Grant, err error) {
	passed := func(g proto.Grant) bool { // a bare name is both, since too much is better than too little here
		return holder != "" && !strings.EqualFold(g.To, holder) && !strings.EqualFold(g.To, "user:"+holder) && !strings.EqualFold(g.To, "group:"+holder) &&
			!strings.EqualFold(g.To, proto.LinkHolder+holder)
	}
	if me, err := c.membership(); err != nil {
		return nil, err
	} else if me.enrolled.ID != "" {
		own, err := c.LocalAccess(ctx)
		var ids []string
		for _, g := range slices.DeleteFunc(own.Grants, passed) {
			ids = append(ids, g.ID)
		}
		if len(ids) > 0 {
			ended, err = c.revokeHere(ctx, ids...)
		}
		if err != nil || me.Context == "" {
			return ended, err
		}
	}
	machines, err := c.Machines(ctx)
	if err != nil {
		return ended, err
	}
	grants, err := c.Grants(ctx)
	for _, g := range slices.DeleteFunc(grants, passed) {
		if !slices.ContainsFunc(machines, func(m proto.Machine) bool { return m.Mine && m.ID == g.MachineID }) {
			continue
		}
		_, err := c.askGrant(ctx, http.MethodDelete, at(proto.RouteGrants, g.ID), nil)
		if err != nil && proto.CodeOf(err) != proto.CodeNotFound { // which says that it has just ended
			return ended, err
		} else if err == nil && !slices.ContainsFunc(ended, func(e proto.Grant) bool { return e.ID == g.ID }) {
			ended = append(ended, g)
		}
	}
	return ended, err
}

// Request asks a machine's custodian for a grant. The pane in On may be given by its name.
func (c *Client) Request(ctx context.Context, request proto.GrantRequest) (proto.AccessRequest, error) {
	if err := c.complete(ctx, &request); err != nil {
		return proto.AccessRequest{}, err
	}
	return askTeam[proto.AccessRequest](ctx, c, http.MethodPost, proto.RouteRequests, request)
}

// Requests lists the requests that the caller has made or can answer, oldest first.
func (c *Client) Requests(ctx context.Context) ([]proto.AccessRequest, error) {
	server, err := c.team(ctx)
	if err != nil {
		return nil, err
	}
	requests, err := ask[[]proto.AccessRequest](ctx, server, http.MethodGet, proto.RouteRequests, nil)
	localRequests(server, requests)
	return requests, err
}

// Approve turns a request into a grant, whose clock starts now.
func (c *Client) Approve(ctx context.Context, id string, change proto.GrantChange) (proto.Grant, error) {
	return c.askGrant(ctx, http.MethodPost, at(proto.RouteRequests, id), change)
}

// Deny refuses a request, or withdraws one's own.
func (c *Client) Deny(ctx context.Context, id string) (proto.AccessRequest, error) {
	return askTeam[proto.AccessRequest](ctx, c, http.MethodDelete, at(proto.RouteRequests, id), nil)
}

// Access says who can reach a target on a machine, through which grant and until when. The machine
// and target are given as for Grant. With as, only that member is looked at; and then, with no
// target, everything that they reach.
func (c *Client) Access(ctx context.Context, machine string, on access.Target, as string) ([]proto.Reach, error) {
	server, err := c.team(ctx)
	if err == nil && on != "" {
		machine, on, err = c.resolve(ctx, machine, on)
	}
	if err != nil {
		return nil, err
	}
	reaches, err := ask[[]proto.Reach](ctx, server, http.MethodGet, query(proto.RouteAccess, "machine", machine, "on", string(on), "as", as), nil)
	for i, r := range reaches {
		if r.ExpiresAt != nil {
			reaches[i].ExpiresAt = new(server.Local(*r.ExpiresAt))
		}
	}
	return reaches, err
}
