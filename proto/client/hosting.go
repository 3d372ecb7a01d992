package client

import (
	"cmp"
	"context"
	"slices"

	"github.com/purserhq/purser/proto"
)

// Host makes the local daemon serve a team, now and after restarts, and joins it as its owner. On a
// home that has hosted before it serves the same team, wherever args now say.
func (c *Client) Host(ctx context.Context, args proto.HostArgs, options JoinOptions) (proto.Hosting, Membership, error) {
	me, err := c.contextWhere(isHosted)
	if err != nil {
		return proto.Hosting{}, Membership{}, err
	}
	for what, name := range map[string]string{"member": options.As, "machine": options.Machine, "context": options.Context} {
		if err := proto.CheckName(what, name); name != "" && err != nil {
			return proto.Hosting{}, Membership{}, err
		}
	}
	if me.Team != "" && (cmp.Or(options.As, me.Member.Name) != me.Member.Name || cmp.Or(options.Machine, me.Machine) != me.Machine) {
		return proto.Hosting{}, Membership{}, proto.Errorf(proto.CodeExists, "you are already %s in this team, on the machine %s; leave out --as and --machine", me.Member.Name, me.Machine)
	}
	hosting, err := call[proto.Hosting](ctx, c, proto.OpHost, "", "", args)
	if err == nil && hosting.OwnerCode != "" {
		var code proto.JoinCode
		code, err = proto.ParseJoinCode(hosting.OwnerCode)
		if code.Server, hosting.OwnerCode = hosting.Local, ""; err == nil {
			_, err = c.join(ctx, code, options, true)
		}
	}
	if err != nil {
		return hosting, Membership{}, err
	}
	me, err = c.redirect(ctx, func(m Membership) bool { return m.Team == hosting.Team }, func(me *credential) {
		me.Hosted, me.Server, me.Public = true, hosting.Local, hosting.Public
	})
	return hosting, me, err
}

// StopHosting stops the local daemon's server. The team's data stays, for the next Host. Until then this home
// looks for the team where its other members do, in case another server takes it over.
func (c *Client) StopHosting(ctx context.Context) error {
	_, err := call[struct{}](ctx, c, proto.OpHostStop, "", "", nil)
	if err == nil {
		_, err = c.redirect(ctx, isHosted, (*credential).goPublic)
	}
	return err
}

// HandOver makes this home an ordinary member of the team that it has hosted, whose data has moved away.
// It does nothing if there is none, and calling it again finishes one that failed.
func (c *Client) HandOver(ctx context.Context) error {
	if me, err := c.contextWhere(isHosted); err != nil || me.Team == "" {
		return err
	} else if err := c.StopHosting(ctx); err != nil && proto.CodeOf(err) != proto.CodeNotFound {
		return err
	}
	_, err := c.redirect(ctx, isHosted, (*credential).goPublic)
	if err == nil {
		_, err = c.redirect(ctx, isHosted, func(me *credential) { me.Hosted = false })
	}
	return err
}

func isHosted(m Membership) bool { return m.Hosted }

func (me *credential) goPublic() { me.Server = cmp.Or(me.Public, me.Server) }

// contextWhere returns the first that matches, or else the zero Membership.
func (c *Client) contextWhere(matches func(Membership) bool) (Membership, error) {
	all, err := c.Contexts()
	if i := slices.IndexFunc(all, matches); i >= 0 {
		return all[i], err
	}
	return Membership{}, err
}

// redirect changes where a team is reached, by its contexts here and by the machine. It returns the first of those contexts.
func (c *Client) redirect(ctx context.Context, matches func(Membership) bool, change func(*credential)) (Membership, error) {
	was, err := c.contextWhere(matches)
	if err != nil || was.Team == "" {
		return was, err
	}
	if err := c.changeContexts(func(cs *contexts) error {
		for i := range cs.All {
			if cs.All[i].Team == was.Team {
				change(&cs.All[i])
			}
		}
		return nil
	}); err != nil {
		return was, err
	}
	me, err := c.contextWhere(func(m Membership) bool { return m.Team == was.Team })
	if enrolled, _ := c.enrolment(); me.MachineID != "" && enrolled.Server != me.Server { // Contexts has just read it
		_, err = call[struct{}](ctx, c, proto.OpEnrol, "", "", proto.Enrolment{Team: me.Team, Server: me.Server})
	}
	return me, err
}
