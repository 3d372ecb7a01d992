package client

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
)

// surface returns a machine and one pane or folder on it, as the server wants them.
func (c *Client) surface(ctx context.Context, machine string, on access.Target) (string, access.Target, error) {
	request := proto.GrantRequest{Machine: machine, On: on, Caps: access.Observe}
	err := c.complete(ctx, &request)
	if kind, at := request.On.Split(); err == nil && kind == access.KindRoot && at != "*" {
		if _, missing := c.Stat(ctx, request.Machine, proto.PathArgs{Path: proto.Path(at)}); proto.CodeOf(missing) == proto.CodeNotFound {
			err = missing
		}
	}
	if err != nil && machine != "" { // or they would be told to ask for a grant, which would not help
		machines, _ := c.Machines(ctx)
		for _, m := range machines {
			if !m.Mine && (m.Name == machine || m.ID == machine) {
				err = proto.Errorf(proto.CodeDenied, "only its custodian can open what is on %s to someone outside the team; ask %s", m.Name, m.Custodian)
			}
		}
	}
	return request.Machine, request.On, err
}

// MakeLink makes a link. Its machine and target are given as for Grant, and it ends as a grant does.
func (c *Client) MakeLink(ctx context.Context, request proto.LinkRequest) (made proto.Link, err error) {
	if request.Machine, request.On, err = c.surface(ctx, request.Machine, request.On); err != nil {
		return made, err
	}
	server, err := c.team(ctx)
	if err != nil {
		return made, err
	}
	if made, err = ask[proto.Link](ctx, server, http.MethodPost, proto.RouteShareLinks, request); err == nil {
		localGrant(server, &made.Grant)
		clean(&made.URL)
	}
	return made, err
}

// Apps lists the workplaces that the team trusts.
func (c *Client) Apps(ctx context.Context) ([]proto.App, error) {
	return askTeam[[]proto.App](ctx, c, http.MethodGet, proto.RouteApps, nil)
}

// AddApp installs a workplace.
func (c *Client) AddApp(ctx context.Context, request proto.AppRequest) (proto.App, error) {
	return askTeam[proto.App](ctx, c, http.MethodPost, proto.RouteApps, request)
}

// RemoveApp removes a workplace, with its publications and their grants.
func (c *Client) RemoveApp(ctx context.Context, app string) (proto.App, error) {
	return askTeam[proto.App](ctx, c, http.MethodDelete, at(proto.RouteApps, app), nil)
}

// Publications lists those that the caller can see, oldest first.
func (c *Client) Publications(ctx context.Context) ([]proto.Publication, error) {
	return askTeam[[]proto.Publication](ctx, c, http.MethodGet, proto.RoutePublications, nil)
}

func publicationsOn(machine string) string {
	return strings.Replace(proto.RouteMachinePublications, "{machine}", url.PathEscape(machine), 1)
}

// Publish records a publication, and tells its workplace nothing. Its machine and target are given as for Grant.
func (c *Client) Publish(ctx context.Context, machine string, request proto.PublishRequest) (p proto.Publication, err error) {
	if machine, request.On, err = c.surface(ctx, machine, request.On); err != nil {
		return p, err
	}
	return askTeam[proto.Publication](ctx, c, http.MethodPost, publicationsOn(machine), request)
}

// Register tells a workplace of a new publication, with the publisher's own token there, and stores the key
// that it gives. If any of that fails, the publication is withdrawn.
func (c *Client) Register(ctx context.Context, p proto.Publication, token string) (proto.Publication, error) {
	viewer, _ := url.Parse(p.Viewer) // without one, the workplace is told no audience, and refuses
	_, name := p.On.Split()
	registration := proto.Registration{
		Publication: p.ID, Claims: proto.Claims{Team: p.Team, Machine: p.MachineID, Target: p.On, Room: p.Room}, Organization: p.Organization,
		Audience: proto.Origin(viewer), Viewer: p.Viewer, Title: cmp.Or(p.PaneName, path.Base(name)),
	}
	surface, advice := proto.Surface{}, "check the token and the room, and try again"
	status, err := link.CallWorkplace(ctx, http.MethodPost, p.Issuer+proto.WorkplaceSurfaces, token, registration, &surface)
	if err != nil {
		err = proto.Errorf(workplaceCode(status), "the workplace at %s did not register it (%v)", p.Issuer, err)
	} else if bad := surface.Check(); bad != nil {
		err, advice = proto.Errorf(proto.CodeFailed, "the workplace at %s answered without a usable key (%v)", p.Issuer, bad), "tell whoever runs it"
	} else {
		var named proto.Publication
		if named, err = askTeam[proto.Publication](ctx, c, http.MethodPatch, at(publicationsOn(p.MachineID), p.ID), surface); err == nil {
			return named, nil
		}
		_ = Retire(context.WithoutCancel(ctx), p.Issuer, surface.Key, token) // without the record, it opens nothing anyway
	}
	if _, still := c.Unpublish(context.WithoutCancel(ctx), p); still != nil {
		return p, fmt.Errorf("%w, and its record could not be withdrawn (%w); run `purser unpublish %s`", err, still, p.ID)
	}
	return p, fmt.Errorf("%w, so nothing is published; %s", err, advice)
}

// Unpublish deletes a publication's record, which ends its grants and streams, and tells its workplace nothing.
func (c *Client) Unpublish(ctx context.Context, p proto.Publication) (proto.Publication, error) {
	return askTeam[proto.Publication](ctx, c, http.MethodDelete, at(publicationsOn(p.MachineID), p.ID), nil)
}

// Retire has the workplace at an origin forget a surface. Its code is [proto.CodeNotFound] if the workplace knows of none.
func Retire(ctx context.Context, origin, key, token string) error {
	status, err := link.CallWorkplace(ctx, http.MethodDelete, origin+at(proto.WorkplaceSurfaces, key), token, nil, nil)
	if err != nil {
		return proto.Errorf(workplaceCode(status), "the workplace at %s did not retire %s (%v)", origin, proto.Clean(key, proto.MaxTitle), err)
	}
	return nil
}

func workplaceCode(status int) proto.Code {
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return proto.CodeDenied
	case status == http.StatusNotFound || status == http.StatusGone:
		return proto.CodeNotFound
	case status == 0 || status >= 500:
		return proto.CodeUnreachable
	}
	return proto.CodeFailed
}
