package server

import (
	"github.com/purserhq/purser/proto"
)

// The routes about who and what is in the team. The rules are package team's.

func (s *Server) join(c *call) error {
	var req proto.JoinRequest
	if err := c.read(&req); err != nil {
		return err
	}
	var joined proto.Joined
	err := s.try(c, codeInBody.with(req.Secret), func() (err error) {
		joined, err = s.team.Join(c.ctx, req)
		return err
	})
	if joined.Member != nil {
		s.throttle.Worked(memberToken.with(joined.Token))
		if joined.Member.Role == proto.RoleOwner {
			s.retireOwnerCode()
		}
	}
	if joined.Machine != nil {
		s.throttle.Worked(machineToken.with(joined.Machine.Token))
	}
	return c.answer(joined, err)
}

func (s *Server) invite(c *call) error {
	var req proto.InviteRequest
	if err := c.read(&req); err != nil {
		return err
	}
	return c.answer(s.team.Invite(c.ctx, c.who, req))
}

func (s *Server) listInvites(c *call) error { return c.answer(s.team.Invites(c.ctx, c.who)) }

func (s *Server) cancelInvite(c *call) error {
	return c.answer(s.team.CancelInvite(c.ctx, c.who, c.arg))
}

func (s *Server) me(c *call) error          { return c.answer(c.who.Member, nil) }
func (s *Server) listMembers(c *call) error { return c.answer(s.fleet.Roster().Members, nil) }

func (s *Server) changeMember(c *call) error {
	var req proto.MemberChange
	if err := c.read(&req); err != nil {
		return err
	}
	return c.answer(s.team.ChangeMember(c.ctx, c.who, c.arg, req))
}

func (s *Server) removeMember(c *call) error {
	machines := c.query("machines")
	if machines != "" && machines != "remove" {
		return proto.Errorf(proto.CodeInvalid, "machines can only be \"remove\"; leave it out to keep them from being removed")
	}
	return c.answer(s.team.RemoveMember(c.ctx, c.who, c.arg, machines == "remove"))
}

func (s *Server) listGroups(c *call) error { return c.answer(s.fleet.Roster().Groups, nil) }

func (s *Server) addGroup(c *call) error {
	var req proto.GroupChange
	if err := c.read(&req); err != nil {
		return err
	}
	return c.answer(s.team.AddGroup(c.ctx, c.who, req))
}

func (s *Server) changeGroup(c *call) error {
	var req proto.GroupChange
	if err := c.read(&req); err != nil {
		return err
	}
	return c.answer(s.team.ChangeGroup(c.ctx, c.who, c.arg, req))
}

func (s *Server) removeGroup(c *call) error { return c.answer(s.team.RemoveGroup(c.ctx, c.who, c.arg)) }

func (s *Server) listDevices(c *call) error {
	devices, err := s.team.Devices(c.ctx, c.who, c.query("member"))
	for i, d := range devices {
		if s.fleet.InUse(d.ID) { // a console can stay open for days on one request
			devices[i].LastUsed = s.clock.Now().UTC()
		}
	}
	return c.answer(devices, err)
}

func (s *Server) revokeDevice(c *call) error {
	return c.answer(s.team.RevokeDevice(c.ctx, c.who, c.arg))
}

func (s *Server) listMachines(c *call) error { return c.answer(s.fleet.Machines(c.who), nil) }

func (s *Server) changeMachine(c *call) error {
	var req proto.MachineChange
	if err := c.read(&req); err != nil {
		return err
	}
	m, err := s.team.ChangeMachine(c.ctx, c.who, c.arg, req)
	return c.answer(s.fleet.ShowMachine(c.who, m), err)
}

func (s *Server) removeMachine(c *call) error {
	m, err := s.team.RemoveMachine(c.ctx, c.who, c.arg)
	return c.answer(s.fleet.ShowMachine(c.who, m), err)
}

func (s *Server) listPanes(c *call) error {
	limit, err := c.number("limit")
	if err != nil {
		return err
	}
	return c.answer(s.fleet.Panes(c.who, c.query("as"), c.query("after"), limit))
}
