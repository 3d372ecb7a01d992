package server

import (
	"cmp"
	"net"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

// The catalog's routes for members.

func (c *call) sessionFilter() (f proto.SessionFilter, err error) {
	f = proto.SessionFilter{Person: c.query("person"), Machine: c.query("machine"), Harness: c.query("harness"), Dir: c.query("cwd")}
	for name, to := range map[string]*time.Time{"since": &f.Since, "until": &f.Until} {
		if text := c.query(name); text != "" && to.UnmarshalText([]byte(text)) != nil {
			return f, proto.Errorf(proto.CodeInvalid, "%s must be a time in RFC 3339; give one like %[1]s=2026-01-31T00:00:00Z", name)
		}
	}
	return f, nil
}

func (c *call) pageArgs() (args proto.ChatPageArgs, err error) {
	before, badBefore := c.number("before")
	after, badAfter := c.number("after")
	limit, badLimit := c.number("limit")
	if args.Before, args.Limit = before, int(min(limit, proto.MaxChatPage)); c.query("after") != "" {
		args.After = &after
	}
	return args, cmp.Or(badBefore, badAfter, badLimit)
}

func (s *Server) listSessions(c *call) error {
	filter, badFilter := c.sessionFilter()
	after, badAfter := c.number("after")
	limit, badLimit := c.number("limit")
	if err := cmp.Or(badFilter, badAfter, badLimit); err != nil {
		return err
	}
	return c.answer(s.catalog.List(c.ctx, c.who, proto.SessionQuery{SessionFilter: filter, Text: c.query("q"), Holds: proto.Holding(c.query("holds")), After: int64(after), Limit: int(min(limit, proto.MaxSessionPage+1))}))
}

func (c *call) answerSession(s store.Session, err error) error { return c.answer(s.Session, err) }

func (s *Server) getSession(c *call) error {
	return c.answerSession(s.catalog.Get(c.ctx, c.who, c.arg))
}

func (s *Server) deleteSession(c *call) error {
	return c.answer(s.team.DeleteSession(c.ctx, c.who, c.arg))
}

func (s *Server) sessionRecords(c *call) error {
	args, err := c.pageArgs()
	if err != nil {
		return err
	}
	return c.answer(s.catalog.Records(c.ctx, c.who, c.parent, args))
}

func (s *Server) sessionNative(c *call) error {
	found, err := s.catalog.Get(c.ctx, c.who, c.parent)
	switch {
	case err != nil:
		return err
	case !found.Resumable:
		return team.NotResumable(found.Session)
	case found.Access == proto.MayRead:
		return proto.Errorf(proto.CodeDenied, "the session is shared with you to read, not to continue; ask %s to share it with --continue", found.Person)
	case found.Access != proto.MayOwn:
		if err := s.team.Fetched(c.ctx, c.who, found); err != nil {
			return err
		}
	}
	return s.upgrade(c, func(conn net.Conn) {
		stream := link.NewStream(conn)
		if err = stream.WriteLine(found.Session); err == nil {
			err = stream.WriteData(s.catalog.Native(c.ctx, c.who, found))
		}
		if err != nil && c.ctx.Err() == nil {
			_ = stream.WriteJSON(proto.FrameEnd, s.explain(route{method: c.r.Method, path: proto.RouteSessionNative}, err)) // it may have gone
		}
		_ = conn.Close() // delivers what was written
	})
}

func (s *Server) shareSession(c *call) error {
	var req proto.SessionShareRequest
	if err := c.read(&req); err != nil {
		return err
	}
	return c.answerSession(s.team.ShareSession(c.ctx, c.who, c.parent, req))
}

func (s *Server) unshareSession(c *call) error {
	return c.answerSession(s.team.UnshareSession(c.ctx, c.who, c.parent, c.query("to")))
}

func (s *Server) usage(c *call) error {
	filter, err := c.sessionFilter()
	if err != nil {
		return err
	}
	return c.answer(s.catalog.Usage(c.ctx, c.who, proto.UsageQuery{SessionFilter: filter, By: strings.FieldsFunc(c.query("by"), func(r rune) bool { return r == ',' })}))
}

func (s *Server) retention(c *call) error { return c.answer(s.team.Retention(c.ctx)) }

func (s *Server) setRetention(c *call) error {
	var req proto.Retention
	if err := c.read(&req); err != nil {
		return err
	}
	set, err := s.team.SetRetention(c.ctx, c.who, req)
	if err == nil {
		err = s.catalog.Sweep(c.ctx)
	}
	return c.answer(set, err)
}

// shown returns a list, never nil, of what show makes of each of some things.
func shown[From, To any](list []From, show func(From) To) []To {
	all := make([]To, len(list))
	for i, v := range list {
		all[i] = show(v)
	}
	return all
}

func (s *Server) showToken(k store.IngestToken) proto.IngestToken {
	k.Endpoint = s.public.URL
	return k.IngestToken
}

func (s *Server) listIngestTokens(c *call) error {
	tokens, err := s.team.IngestTokens(c.ctx, c.who)
	return c.answer(shown(tokens, s.showToken), err)
}

func (s *Server) addIngestToken(c *call) error {
	var req proto.IngestRequest
	if err := c.read(&req); err != nil {
		return err
	}
	k, err := s.team.AddIngestToken(c.ctx, c.who, req)
	return c.answer(s.showToken(k), err)
}

func (s *Server) removeIngestToken(c *call) error {
	k, err := s.team.RemoveIngestToken(c.ctx, c.who, c.arg)
	return c.answer(s.showToken(k), err)
}

func (s *Server) showBinding(b store.Binding) proto.Binding {
	b.Team, b.Audience, b.Server = s.team.ID, site(s.public.URL), s.public.URL
	return b.Binding
}

func (s *Server) listBindings(c *call) error {
	bindings, err := s.team.Bindings(c.ctx, c.who)
	return c.answer(shown(bindings, s.showBinding), err)
}

func (s *Server) bind(c *call) error {
	var req proto.BindRequest
	if err := c.read(&req); err != nil {
		return err
	}
	b, err := s.team.Bind(c.ctx, c.who, req)
	return c.answer(s.showBinding(b), err)
}

func (s *Server) unbind(c *call) error {
	b, err := s.team.Unbind(c.ctx, c.who, c.arg)
	return c.answer(s.showBinding(b), err)
}
