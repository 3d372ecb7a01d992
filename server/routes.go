package server

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/store"
)

// exchangeTimeout bounds reading a request's body and writing its answer. An upgrade lifts it.
const exchangeTimeout = 30 * time.Second

// credential is what a route's caller must present. The zero value admits nobody.
type credential int

const (
	memberToken credential = iota + 1
	machineToken
	// codeInBody leaves the check to the handler, which spends the code in the same transaction.
	codeInBody
)

type route struct {
	method string
	// path ends in a slash if an argument follows it.
	path  string
	needs credential
	// serve either answers or returns an error, which is then the answer.
	serve func(*call) error
}

func (s *Server) routeTable() []route {
	return []route{
		{http.MethodPost, proto.RouteJoin, codeInBody, s.join},
		{http.MethodPost, proto.RouteInvites, memberToken, s.invite},
		{http.MethodGet, proto.RouteMembers, memberToken, s.listMembers},
		{http.MethodGet, proto.RouteMachines, memberToken, s.listMachines},
		{http.MethodGet, proto.RoutePanes, memberToken, s.listPanes},
		{http.MethodGet, proto.RouteGrants, memberToken, s.listGrants},
		{http.MethodPost, proto.RouteGrants, memberToken, s.grant},
		{http.MethodDelete, proto.RouteGrants + "/", memberToken, s.revoke},
		{http.MethodGet, proto.RouteWatch, memberToken, s.watch},
		{http.MethodGet, proto.RouteRelay + "/", memberToken, s.relay},
		{http.MethodGet, proto.RouteLink, machineToken, s.link},
	}
}

// call is one request.
type call struct {
	w http.ResponseWriter
	r *http.Request
	// ctx ends when the request does, when the server closes, or on cut. A WebSocket ends with it.
	ctx context.Context
	cut context.CancelFunc
	arg string
	// The gate sets the one that the route needs.
	member  proto.Member
	machine store.Machine
}

// ServeHTTP serves the routes in package proto.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c := &call{w: w, r: r}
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
	if err != nil {
		c.fail(s.explain(route, err))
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
			arg, ok := strings.CutPrefix(path, r.path)
			if !ok || (arg != "") != strings.HasSuffix(r.path, "/") {
				continue
			}
			if r.method == c.r.Method {
				c.arg = arg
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

// gate is the one place where a token becomes a caller. No body is read before it.
func (s *Server) gate(c *call, needs credential) (err error) {
	scheme, token, _ := strings.Cut(c.r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		token = ""
	}
	switch needs {
	case memberToken:
		c.member, err = s.team.MemberByToken(c.ctx, token)
	case machineToken:
		c.machine, err = s.team.MachineByToken(c.ctx, token)
	case codeInBody:
	default:
		err = proto.Errorf(proto.CodeDenied, "this route names no credential and admits nobody; report this as a bug")
	}
	return err
}
