package server

import (
	"cmp"
	"strconv"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
)

// The routes about who can reach what, and who did.

func (s *Server) listChats(c *call) error { return c.answer(s.fleet.Chats(c.who), nil) }

func (s *Server) listGrants(c *call) error { return c.answer(s.fleet.Grants(c.who), nil) }

func (s *Server) grant(c *call) error {
	var req proto.GrantRequest
	if err := c.readWithCaps(&req, &req.Caps); err != nil {
		return err
	}
	g, err := s.team.Grant(c.ctx, c.who, req)
	return c.answer(s.fleet.ShowGrant(c.who, g), err)
}

func (s *Server) changeGrant(c *call) error {
	var req proto.GrantChange
	if err := c.readWithCaps(&req, &req.Caps); err != nil {
		return err
	}
	g, err := s.team.ChangeGrant(c.ctx, c.who, c.arg, req)
	return c.answer(s.fleet.ShowGrant(c.who, g), err)
}

func (s *Server) revoke(c *call) error {
	g, err := s.team.Revoke(c.ctx, c.who, c.arg)
	return c.answer(s.fleet.ShowGrant(c.who, g), err)
}

func (s *Server) listRequests(c *call) error { return c.answer(s.fleet.Requests(c.who), nil) }

func (s *Server) request(c *call) error {
	var req proto.GrantRequest
	if err := c.readWithCaps(&req, &req.Caps); err != nil {
		return err
	}
	r, err := s.team.Request(c.ctx, c.who, req)
	return c.answer(s.fleet.ShowRequest(c.who, r), err)
}

func (s *Server) approve(c *call) error {
	var req proto.GrantChange
	if c.r.ContentLength != 0 {
		if err := c.readWithCaps(&req, &req.Caps); err != nil {
			return err
		}
	}
	g, err := s.team.Approve(c.ctx, c.who, c.arg, req)
	return c.answer(s.fleet.ShowGrant(c.who, g), err)
}

func (s *Server) deny(c *call) error {
	r, err := s.team.Deny(c.ctx, c.who, c.arg)
	return c.answer(s.fleet.ShowRequest(c.who, r), err)
}

func (s *Server) access(c *call) error {
	return c.answer(s.fleet.Access(c.who, c.query("machine"), access.Target(c.query("on")), c.query("as")))
}

func (s *Server) audit(c *call) error {
	since, err := strconv.ParseFloat(cmp.Or(c.query("since_s"), "0"), 64)
	if err != nil || !(since >= 0) { // which NaN is not
		return proto.Errorf(proto.CodeInvalid, "since_s must be a number of seconds; give one like since_s=3600")
	}
	before, badBefore := c.number("before")
	limit, badLimit := c.number("limit")
	if err := cmp.Or(badBefore, badLimit); err != nil {
		return err
	}
	q := audit.Query{SinceSeconds: since, Who: c.query("who"), Pane: c.query("pane"), Before: before, Limit: int(min(limit, audit.MaxLimit))}
	return c.answer(s.team.Audit(c.ctx, c.who, q))
}

func (s *Server) auditLines(c *call) error {
	after, err := c.number("after")
	if err != nil {
		return err
	}
	return c.answer(s.team.AuditLines(c.ctx, c.who, after))
}

func (s *Server) anchors(c *call) error { return c.answer(s.fleet.Anchors(c.who, c.arg)) }
