package server

import (
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

func (s *Server) join(c *call) error {
	var req proto.JoinRequest
	if err := c.read(&req); err != nil {
		return err
	}
	joined, machine, err := s.team.Join(c.ctx, req)
	if err != nil {
		return err
	}
	if member := joined.Member; member != nil {
		s.fleet.PutMember(*member)
		s.log.Info("member joined", "member", member.Name, "role", member.Role)
		if member.Role == proto.RoleOwner {
			s.retireOwnerCode()
		}
	}
	if joined.Machine != nil {
		s.fleet.PutMachine(machine)
		s.log.Info("machine enrolled", "machine", machine.Name, "custodian", machine.CustodianName)
	}
	return c.answer(joined)
}

func (s *Server) invite(c *call) error {
	var req proto.InviteRequest
	if err := c.read(&req); err != nil {
		return err
	}
	invite, err := s.team.Invite(c.ctx, c.member, req, s.public.Endpoint)
	if err != nil {
		return err
	}
	s.log.Info("code made", "by", c.member.Name, "for", invite.Name, "role", invite.Role, "uses", invite.Uses)
	return c.answer(invite)
}

func (s *Server) listMembers(c *call) error  { return c.answer(s.fleet.Members()) }
func (s *Server) listMachines(c *call) error { return c.answer(s.fleet.Machines(c.member)) }
func (s *Server) listPanes(c *call) error    { return c.answer(s.fleet.Panes(c.member)) }
func (s *Server) listGrants(c *call) error   { return c.answer(s.fleet.Grants(c.member)) }

func (s *Server) grant(c *call) (err error) {
	// access.Caps skips names that it does not know, which here would grant less than was asked.
	var req struct {
		proto.GrantRequest
		Names []string `json:"caps"`
	}
	if err := c.read(&req); err != nil {
		return err
	}
	if req.Caps, err = access.ParseCaps(strings.Join(req.Names, ",")); err != nil {
		return proto.Errorf(proto.CodeInvalid, "%s", proto.Clean(err.Error(), proto.MaxTitle))
	}
	g, machine, err := s.team.Grant(c.ctx, c.member, req.GrantRequest)
	if err != nil {
		return err
	}
	s.fleet.PutMachine(machine)
	s.log.Info("granted", "grant", g.ID, "machine", machine.Name, "by", g.ByName, "to", g.ToName, "caps", g.Caps.String(), "on", g.On)
	s.fleet.AwaitApplied(c.ctx, machine)
	return c.answer(s.fleet.Describe(c.member, g))
}

func (s *Server) revoke(c *call) error {
	g, machine, err := s.team.Revoke(c.ctx, c.member, c.arg)
	if err != nil {
		return err
	}
	s.fleet.PutMachine(machine)
	s.log.Info("revoked", "grant", g.ID, "machine", machine.Name, "by", c.member.Name, "from", g.ToName)
	s.fleet.AwaitApplied(c.ctx, machine)
	return c.answer(s.fleet.Describe(c.member, g))
}
