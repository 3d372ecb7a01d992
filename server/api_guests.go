package server

import (
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/relay"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
	"github.com/purserhq/purser/server/internal/viewer"
)

// The routes for people outside the team, and for letting them in.

func (s *Server) viewerPage(c *call) error {
	apps, err := s.team.Apps(c.ctx)
	var embedders []string
	for _, app := range apps {
		if slices.Contains(app.Scopes, proto.ScopeSurfaces) {
			embedders = append(embedders, app.Issuer)
		}
	}
	if err == nil {
		viewer.Serve(c.w, c.r, viewer.Page, embedders)
	}
	return err
}

func (s *Server) viewerFile(c *call) error {
	if c.arg == "" { // relative, so that it keeps a proxy's prefix; the browser keeps the fragment
		c.w.Header().Set("Location", ".."+proto.RouteView)
		c.w.WriteHeader(http.StatusFound)
	} else if c.arg == viewer.Page || !viewer.Serve(c.w, c.r, c.arg, nil) {
		return proto.Errorf(proto.CodeNotFound, "the viewer has no such file; open the link as it was sent to you")
	}
	return nil
}

var errTokenTooLong = proto.Errorf(proto.CodeMalformedToken, "its token is over the limit of %d KiB; ask for a new link", proto.MaxToken>>10)

// visit finds what a guest's token opens. Only with opening can that make or change anything.
func (s *Server) visit(c *call, token string, opening bool) (team.Visit, error) {
	switch isLink := strings.HasPrefix(token, team.LinkPrefix); {
	case len(token) > proto.MaxToken:
		return team.Visit{}, errTokenTooLong
	case isLink && opening:
		return s.team.OpenLink(c.ctx, token, c.r.Header.Get(proto.HeaderClaim))
	case isLink:
		return s.team.LinkVisit(c.ctx, token)
	case opening:
		return s.delegates.Admit(c.ctx, token)
	}
	return s.delegates.Visit(c.ctx, token)
}

// browser is the id by which a guest's streams count as one browser's.
func (c *call) browser() string { return proto.Clean(c.query("browser"), 32) }

func (s *Server) admitGuest(c *call) error {
	v := c.visit
	admission := proto.Admission{
		Grant: v.Grant.ID, Machine: v.Grant.MachineName, On: v.Grant.On, Caps: v.Grant.Caps,
		LeftSeconds: v.Grant.Expires.Sub(s.clock.Now()).Seconds(), Issuer: v.Issuer, Secret: v.Secret,
	}
	if v.Watching {
		admission.Caps = access.Observe
	}
	if v.Secret != "" { // which is never given again
		return c.answer(admission, nil)
	}
	// A browser is not told why its WebSocket was refused, so it is told here.
	return c.answer(admission, s.fleet.RoomFor(v, c.browser()))
}

func (s *Server) guestStream(c *call) error {
	pass, err := s.fleet.AdmitGuest(c.visit, c.browser(), c.cut)
	if err != nil {
		return err
	}
	defer pass.Close()
	return s.upgrade(c, func(conn net.Conn) { relay.Run(c.ctx, c.cut, conn, pass, s.clock) })
}

// offeredToken is the token among a WebSocket's subprotocols.
func offeredToken(r *http.Request) string {
	for offer := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		if token, ok := strings.CutPrefix(strings.TrimSpace(offer), proto.GuestTokenPrefix); ok {
			return token
		}
	}
	return ""
}

func (s *Server) makeLink(c *call) error {
	var req proto.LinkRequest
	if err := c.read(&req); err != nil {
		return err
	}
	g, token, err := s.team.MakeLink(c.ctx, c.who, req)
	return c.answer(proto.Link{Grant: s.fleet.ShowGrant(c.who, g), URL: s.public.URL + proto.RouteView + "#token=" + token, SelfSigned: s.public.Pin != ""}, err)
}

func (s *Server) listApps(c *call) error { return c.answer(s.team.Apps(c.ctx)) }

func (s *Server) addApp(c *call) error {
	var req proto.AppRequest
	if err := c.read(&req); err != nil {
		return err
	}
	return c.answer(s.team.AddApp(c.ctx, c.who, req))
}

func (s *Server) removeApp(c *call) error { return c.answer(s.team.RemoveApp(c.ctx, c.who, c.arg)) }

func (s *Server) showPublication(c *call, p store.Publication) proto.Publication {
	p.PaneName = s.fleet.ShowPaneName(c.who, p.MachineID, p.On)
	p.Team, p.Viewer = s.team.ID, s.public.URL+proto.RouteView
	return p.Publication
}

func (s *Server) listPublications(c *call) error {
	list, err := s.team.Publications(c.ctx, c.who, c.parent)
	return c.answer(shown(list, func(p store.Publication) proto.Publication { return s.showPublication(c, p) }), err)
}

func (s *Server) addPublication(c *call) error {
	var req proto.PublishRequest
	if err := c.read(&req); err != nil {
		return err
	}
	p, err := s.team.Publish(c.ctx, c.who, c.parent, req)
	return c.answer(s.showPublication(c, p), err)
}

func (s *Server) nameSurface(c *call) error {
	var req proto.Surface
	if err := c.read(&req); err != nil {
		return err
	}
	p, err := s.team.NameSurface(c.ctx, c.who, c.parent, c.arg, req.Key)
	return c.answer(s.showPublication(c, p), err)
}

func (s *Server) removePublication(c *call) error {
	p, err := s.team.Unpublish(c.ctx, c.who, c.parent, c.arg)
	return c.answer(s.showPublication(c, p), err)
}
