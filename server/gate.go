package server

import (
	"math"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/cluster"
	"github.com/purserhq/purser/server/internal/fleet"
	"github.com/purserhq/purser/server/internal/team"
)

// credential is what a route's caller must present. The zero value admits nobody.
type credential string

const (
	memberToken  credential = "member"
	machineToken credential = "machine"
	// codeInBody leaves the check to the handler, which spends the code in the same transaction.
	codeInBody credential = "code"
	// guestToken is a link's or a workplace's. guestOpening is too, and may make or change the guest's grant.
	guestToken   credential = "guest"
	guestOpening credential = "new guest"
	// boundToken is a workplace's for a session, and ingestToken one that only reports telemetry.
	boundToken  credential = "binding"
	ingestToken credential = "pipeline"
	// replicaToken is another server's of the same database.
	replicaToken credential = "replica"
	// nothing is for probes and the viewer's own files, which are the same for everyone.
	nothing credential = "nothing"
)

// with is how the throttle knows a secret. One that works as one kind is still a bad guess as another.
func (kind credential) with(secret string) string { return string(kind) + " " + secret }

// gate is the one place where a token becomes a caller. No body is read before it.
func (s *Server) gate(c *call, needs credential) error {
	if needs == nothing { // from any origin, so that a page at the wrong one can load, and say so
		return s.checkHost(c.r)
	} else if err := s.checkSite(c.r); err != nil {
		return err
	}
	scheme, token, _ := strings.Cut(c.r.Header.Get("Authorization"), " ")
	switch {
	case needs == codeInBody:
		return nil
	case needs == guestToken || needs == guestOpening:
		if !strings.EqualFold(scheme, "Bearer") {
			token = offeredToken(c.r)
		}
		return s.try(c, guestToken.with(token), func() (err error) {
			c.visit, err = s.visit(c, token, needs == guestOpening)
			return err
		})
	case needs == boundToken:
		return s.try(c, needs.with(token), func() (err error) {
			if len(token) > proto.MaxToken {
				return errTokenTooLong
			}
			c.bound, err = s.delegates.Bound(c.ctx, token)
			return err
		})
	case needs == ingestToken:
		return s.try(c, needs.with(token), func() (err error) {
			c.ingest, err = s.team.IngestByToken(c.ctx, token)
			return err
		})
	case needs == replicaToken:
		return s.try(c, needs.with(token), func() error {
			if s.cluster == nil {
				return cluster.ErrStranger
			}
			return s.cluster.Verify(c.ctx, token)
		})
	case needs != memberToken && needs != machineToken:
		return proto.Errorf(proto.CodeDenied, "this route names no credential and admits nobody; report this as a bug")
	case token == "" || !strings.EqualFold(scheme, "Bearer"):
		return proto.Errorf(proto.CodeUnauthenticated, "this needs a %s's credential; get one with `purser join CODE`", needs)
	}
	return s.try(c, needs.with(token), func() (err error) {
		if needs == memberToken {
			c.who, err = s.team.CallerByToken(c.ctx, token)
		} else {
			c.machine, err = s.team.MachineByToken(c.ctx, token)
		}
		return err
	})
}

// try checks a secret, unless too many from the caller's address have failed.
func (s *Server) try(c *call, secret string, check func() error) error {
	if s.fleet.Lapsed() {
		return fleet.ErrLapsed
	}
	from := s.clientAddress(c.r)
	if wait := s.throttle.Wait(from, secret, s.clock.Now()); wait > 0 {
		seconds := int(math.Ceil(wait.Seconds()))
		c.w.Header().Set("Retry-After", strconv.Itoa(seconds))
		return proto.Errorf(proto.CodeRateLimited, "too many bad credentials or codes have come from your address; wait %s and try again",
			proto.FormatDuration(time.Duration(seconds)*time.Second))
	}
	err := check()
	if err == nil {
		s.throttle.Worked(secret)
	} else if team.BadGuess(err) {
		s.throttle.Failed(from, secret, s.clock.Now())
	}
	return err
}

// clientAddress is the peer's or, if that is a proxy that we trust, the one that the proxy itself saw.
// Whatever comes before the last hop was written by the client.
func (s *Server) clientAddress(r *http.Request) netip.Addr {
	peer := parseAddress(r.RemoteAddr)
	if !peer.IsLoopback() && !slices.ContainsFunc(s.proxies, func(p netip.Prefix) bool { return p.Contains(peer) }) {
		return peer
	}
	hops := strings.Join(r.Header.Values("X-Forwarded-For"), ",")
	if client := parseAddress(hops[strings.LastIndexByte(hops, ',')+1:]); client.IsValid() {
		return client
	}
	return peer
}

// parseAddress reads an address with or without a port; zero if it is neither.
func parseAddress(text string) netip.Addr {
	text = strings.TrimSpace(text)
	addr, _ := netip.ParseAddr(text)
	if withPort, err := netip.ParseAddrPort(text); err == nil {
		addr = withPort.Addr()
	}
	return addr.Unmap().WithZone("")
}

// checkSite keeps other sites' pages out. A page that points its own name at a loopback server shows
// only in Host; elsewhere a proxy may rewrite that, so Origin alone is checked.
func (s *Server) checkSite(r *http.Request) error {
	if origin := r.Header.Get("Origin"); origin != "" && site(origin) != site(s.public.URL) {
		return proto.Errorf(proto.CodeDenied, "this server answers no other site's pages; open it at %s", s.public.URL)
	}
	return s.checkHost(r)
}

func (s *Server) checkHost(r *http.Request) error {
	if host := (&url.URL{Host: r.Host}).Hostname(); isLoopback(s.public.host) && !isLoopback(host) && !parseAddress(host).IsValid() {
		return proto.Errorf(proto.CodeDenied, "this server is at %s, not %q; to reach it by that name, restart it with --public-url",
			s.public.URL, proto.Clean(host, 80))
	}
	return nil
}

// site spells a URL's scheme, host and port in one way.
func site(raw string) string {
	u, _ := url.Parse(raw) // one that cannot be read is no site
	return proto.Origin(u)
}

func isLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || parseAddress(host).IsLoopback()
}
