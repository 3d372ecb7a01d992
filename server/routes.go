package server

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/cluster"
	"github.com/purserhq/purser/server/internal/otlp"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

// exchangeTimeout bounds reading a request's body and writing its answer. An upgrade lifts it.
const exchangeTimeout = 30 * time.Second

type route struct {
	method string
	// path ends in a slash if an argument follows it, and may have one step in braces.
	path  string
	needs credential
	// serve either answers or returns an error, which is then the answer.
	serve func(*call) error
}

func (s *Server) routeTable() []route {
	return []route{
		{http.MethodPost, proto.RouteJoin, codeInBody, s.join},
		{http.MethodGet, proto.RouteInvites, memberToken, s.listInvites},
		{http.MethodPost, proto.RouteInvites, memberToken, s.invite},
		{http.MethodDelete, proto.RouteInvites + "/", memberToken, s.cancelInvite},
		{http.MethodGet, proto.RouteMe, memberToken, s.me},
		{http.MethodGet, proto.RouteMembers, memberToken, s.listMembers},
		{http.MethodPatch, proto.RouteMembers + "/", memberToken, s.changeMember},
		{http.MethodDelete, proto.RouteMembers + "/", memberToken, s.removeMember},
		{http.MethodGet, proto.RouteGroups, memberToken, s.listGroups},
		{http.MethodPost, proto.RouteGroups, memberToken, s.addGroup},
		{http.MethodPatch, proto.RouteGroups + "/", memberToken, s.changeGroup},
		{http.MethodDelete, proto.RouteGroups + "/", memberToken, s.removeGroup},
		{http.MethodGet, proto.RouteDevices, memberToken, s.listDevices},
		{http.MethodDelete, proto.RouteDevices + "/", memberToken, s.revokeDevice},
		{http.MethodGet, proto.RouteMachinePublications, memberToken, s.listPublications},
		{http.MethodPost, proto.RouteMachinePublications, memberToken, s.addPublication},
		{http.MethodPatch, proto.RouteMachinePublications + "/", memberToken, s.nameSurface},
		{http.MethodDelete, proto.RouteMachinePublications + "/", memberToken, s.removePublication},
		{http.MethodGet, proto.RouteMachines, memberToken, s.listMachines},
		{http.MethodPatch, proto.RouteMachines + "/", memberToken, s.changeMachine},
		{http.MethodDelete, proto.RouteMachines + "/", memberToken, s.removeMachine},
		{http.MethodGet, proto.RoutePanes, memberToken, s.listPanes},
		{http.MethodGet, proto.RouteChats, memberToken, s.listChats},
		{http.MethodGet, proto.RouteGrants, memberToken, s.listGrants},
		{http.MethodPost, proto.RouteGrants, memberToken, s.grant},
		{http.MethodPatch, proto.RouteGrants + "/", memberToken, s.changeGrant},
		{http.MethodDelete, proto.RouteGrants + "/", memberToken, s.revoke},
		{http.MethodGet, proto.RouteRequests, memberToken, s.listRequests},
		{http.MethodPost, proto.RouteRequests, memberToken, s.request},
		{http.MethodPost, proto.RouteRequests + "/", memberToken, s.approve},
		{http.MethodDelete, proto.RouteRequests + "/", memberToken, s.deny},
		{http.MethodGet, proto.RouteAccess, memberToken, s.access},
		{http.MethodGet, proto.RouteAudit, memberToken, s.audit},
		{http.MethodGet, proto.RouteAuditLines, memberToken, s.auditLines},
		{http.MethodGet, proto.RouteAnchors + "/", memberToken, s.anchors},
		{http.MethodGet, proto.RouteWatch, memberToken, s.watch},
		{http.MethodGet, proto.RouteRelay + "/", memberToken, s.relay},
		{http.MethodGet, proto.RouteLink, machineToken, s.link},
		{http.MethodGet, cluster.Route, replicaToken, s.peer},
		{http.MethodPost, proto.RouteShareLinks, memberToken, s.makeLink},
		{http.MethodGet, proto.RouteApps, memberToken, s.listApps},
		{http.MethodPost, proto.RouteApps, memberToken, s.addApp},
		{http.MethodDelete, proto.RouteApps + "/", memberToken, s.removeApp},
		{http.MethodGet, proto.RoutePublications, memberToken, s.listPublications},
		{http.MethodPost, proto.RouteGuest, guestOpening, s.admitGuest},
		{http.MethodGet, proto.RouteGuestStream, guestToken, s.guestStream},
		{http.MethodGet, proto.RouteSessions, memberToken, s.listSessions},
		{http.MethodGet, proto.RouteSessionRecords, memberToken, s.sessionRecords},
		{http.MethodGet, proto.RouteSessionNative, memberToken, s.sessionNative},
		{http.MethodPost, proto.RouteSessionShares, memberToken, s.shareSession},
		{http.MethodDelete, proto.RouteSessionShares, memberToken, s.unshareSession},
		{http.MethodGet, proto.RouteSessions + "/", memberToken, s.getSession},
		{http.MethodDelete, proto.RouteSessions + "/", memberToken, s.deleteSession},
		{http.MethodGet, proto.RouteUsage, memberToken, s.usage},
		{http.MethodGet, proto.RouteRetention, memberToken, s.retention},
		{http.MethodPut, proto.RouteRetention, memberToken, s.setRetention},
		{http.MethodGet, proto.RouteIngestTokens, memberToken, s.listIngestTokens},
		{http.MethodPost, proto.RouteIngestTokens, memberToken, s.addIngestToken},
		{http.MethodDelete, proto.RouteIngestTokens + "/", memberToken, s.removeIngestToken},
		{http.MethodPost, proto.RouteLogs, ingestToken, s.telemetry(otlp.Logs)},
		{http.MethodPost, proto.RouteMetrics, ingestToken, s.telemetry(otlp.Metrics)},
		{http.MethodPost, proto.RouteTraces, ingestToken, s.telemetry(otlp.Traces)},
		{http.MethodGet, proto.RouteBindings, memberToken, s.listBindings},
		{http.MethodPost, proto.RouteBindings, memberToken, s.bind},
		{http.MethodDelete, proto.RouteBindings + "/", memberToken, s.unbind},
		{http.MethodGet, proto.RouteBound, boundToken, s.openBound},
		{http.MethodGet, proto.RouteBoundEvents, boundToken, s.boundEvents},
		{http.MethodPost, proto.RouteBoundTurns, boundToken, s.boundTurn},
		{http.MethodGet, proto.RouteHealth, nothing, s.health},
		{http.MethodGet, proto.RouteReady, nothing, s.ready},
		{http.MethodGet, proto.RouteView, nothing, s.viewerPage},
		{http.MethodGet, proto.RouteView + "/", nothing, s.viewerFile},
	}
}

// fits reports whether a path is the route's, and returns its parts.
func (r route) fits(path string) (parent, arg string, ok bool) {
	before, after, nested := strings.Cut(r.path, "{")
	if arg, ok = strings.CutPrefix(path, before); ok && nested {
		_, after, _ = strings.Cut(after, "}")
		parent, _, _ = strings.Cut(arg, "/")
		arg, ok = strings.CutPrefix(arg[len(parent):], after)
	}
	return parent, arg, ok && nested == (parent != "") && (arg == "" && r.needs == nothing || (arg != "") == strings.HasSuffix(r.path, "/"))
}

// call is one request.
type call struct {
	w     http.ResponseWriter
	r     *http.Request
	clock Clock
	// ctx ends when the request does, when the server closes, or on cut. A WebSocket ends with it.
	ctx context.Context
	cut context.CancelFunc
	// These are from the path: its end, and the step in braces.
	arg, parent string
	// The gate sets the one that the route needs.
	who     team.Caller
	machine store.Machine
	visit   team.Visit
	bound   team.Bound
	ingest  store.IngestToken
}

// ServeHTTP serves the routes in package proto.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{w: w, r: r, clock: s.clock}
	if !s.begin() {
		c.fail(errStopping())
		return
	}
	defer s.requests.Done()
	c.ctx, c.cut = context.WithCancel(s.life)
	defer c.cut()
	defer s.boundExchange(w)()

	route, ok := s.match(c)
	if !ok {
		return
	}
	err := s.gate(c, route.needs)
	if err == nil {
		err = route.serve(c)
	}
	if err == nil {
		s.ended.add(route, "ok")
		return
	}
	refusal := s.explain(route, err)
	if s.ended.add(route, refusal.Code); route.needs == ingestToken {
		c.failTelemetry(refusal)
	} else {
		c.fail(refusal)
	}
}

func (s *Server) begin() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.life.Err() != nil {
		return false
	}
	s.requests.Add(1)
	return true
}

// boundExchange keeps a stalled client from holding a request open, or Close waiting.
func (s *Server) boundExchange(w http.ResponseWriter) (done func()) {
	control := http.NewResponseController(w)
	limit := func(read, write time.Duration) {
		// A ResponseWriter without deadlines has no connection to stall on.
		_, _ = control.SetReadDeadline(time.Now().Add(read)), control.SetWriteDeadline(time.Now().Add(write))
	}
	limit(exchangeTimeout, exchangeTimeout)
	hurried := make(chan struct{})
	stop := context.AfterFunc(s.life, func() {
		defer close(hurried)
		limit(0, flushTimeout)
	})
	return func() {
		if !stop() {
			<-hurried // w must not be used after the handler returns
		}
	}
}

// match finds the request's route, or answers that there is none. It is not an http.ServeMux,
// which would redirect a machine named ".." and answer in plain text.
func (s *Server) match(c *call) (route, bool) {
	paths := []string{c.r.URL.Path}
	if rest, ok := strings.CutPrefix(c.r.URL.Path, s.public.prefix); ok && s.public.prefix != "" {
		paths = append(paths, rest)
	}
	var allowed []string
	for _, path := range paths {
		for _, r := range s.routes {
			parent, arg, ok := r.fits(path)
			if !ok {
				continue
			}
			if r.method == c.r.Method || r.needs == nothing && c.r.Method == http.MethodHead {
				c.parent, c.arg = parent, arg
				return r, true
			}
			allowed = append(allowed, r.method)
		}
	}
	path := proto.Clean(c.r.URL.Path, 120)
	if len(allowed) == 0 {
		c.fail(proto.Errorf(proto.CodeNotFound, "this Purser server has no route %q; check the server's URL, or upgrade the server", path))
	} else {
		c.w.Header().Set("Allow", strings.Join(allowed, ", "))
		refusal := proto.Errorf(proto.CodeInvalid, "%q does not take that method; use %s", path, strings.Join(allowed, " or "))
		c.write(http.StatusMethodNotAllowed, proto.Failure{Error: refusal})
	}
	return route{}, false
}
