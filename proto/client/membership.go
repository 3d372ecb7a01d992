package client

import (
	"cmp"
	"context"
	"net/http"
	"os/user"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/link"
)

const (
	membershipFile   = "member.json"
	membershipFormat = 1
)

// Membership is this home's place in a team.
type Membership struct {
	Team   string         `json:"team"`
	Server proto.Endpoint `json:"server"`
	// Member is empty on a machine that was enrolled with a machine's code.
	Member proto.Member `json:"member,omitzero"`
	// Machine and MachineID are empty if this machine was not enrolled.
	Machine   string `json:"machine,omitempty"`
	MachineID string `json:"machine_id,omitempty"`
	// Hosted says that the server is the local daemon's.
	Hosted bool `json:"hosted,omitempty"`
}

type membership struct {
	Membership
	Token string `json:"token,omitempty"`
}

func (c *Client) membership() (membership, error) {
	me, _, err := home.Load[membership](c.home.Path(membershipFile), membershipFormat)
	return me, err
}

var errNoTeam = proto.Errorf(proto.CodeNoTeam, "you are in no team yet; start one with `purser host`, or join one with `purser join CODE`")

// Membership says which team this home is in. The error has [proto.CodeNoTeam] if there is none.
func (c *Client) Membership() (Membership, error) {
	me, err := c.membership()
	if err == nil && me.Team == "" {
		err = errNoTeam
	}
	return me.Membership, err
}

// team returns the way to call the server as this member.
func (c *Client) team(ctx context.Context) (*link.Server, error) {
	me, err := c.membership()
	switch {
	case err != nil:
		return nil, err
	case me.Team == "":
		return nil, errNoTeam
	case me.Token == "":
		return nil, proto.Errorf(proto.CodeNoTeam, "this machine is enrolled, but holds no member's credential; run that where you joined")
	case me.Hosted: // its server starts on first use, with the daemon
		if status, err := c.Status(ctx); err == nil && status.Hosting == "" {
			return nil, proto.Errorf(proto.CodeUnreachable, "this machine is not serving the team that it hosts; `purser host` brings it back")
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if me != c.joined {
		c.joined, c.server = me, link.NewServer(me.Server, me.Token)
	}
	return c.server, nil
}

// JoinOptions say who is joining.
type JoinOptions struct {
	// As is the member's name, where the code leaves it open. The default is the OS user's.
	As string
	// Machine is the name to enrol this machine under. The default is its host name.
	Machine   string
	NoMachine bool
}

// Join spends a code, stores the credentials and enrols the machine. What can be checked is checked
// first, so that a failure leaves the code unspent.
func (c *Client) Join(ctx context.Context, code string, options JoinOptions) (Membership, error) {
	parsed, err := proto.ParseJoinCode(code)
	if err != nil {
		return Membership{}, err
	}
	return c.join(ctx, parsed, options, false)
}

func (c *Client) join(ctx context.Context, code proto.JoinCode, options JoinOptions, hosted bool) (Membership, error) {
	if me, err := c.membership(); err != nil {
		return Membership{}, err
	} else if me.Team != "" {
		return Membership{}, proto.Errorf(proto.CodeExists, "you are already in the team at %s; to join another, use another PURSER_HOME", me.Server.URL)
	}
	if err := c.home.Prepare(); err != nil {
		return Membership{}, err
	}
	request := proto.JoinRequest{Secret: code.Secret, As: options.As, DefaultName: "owner"}
	if me, err := user.Current(); err == nil && proto.CheckName("member", me.Username) == nil {
		request.DefaultName = me.Username
	}
	if !options.NoMachine {
		status, err := c.Status(ctx)
		if err != nil {
			return Membership{}, err
		} else if status.Team != "" {
			return Membership{}, proto.Errorf(proto.CodeExists, "this machine is already enrolled, as %s at %s; join with --no-machine", status.Machine, status.Server)
		}
		request.Machine, request.AnyMachineName = cmp.Or(options.Machine, status.Machine), options.Machine == ""
	}
	joined, err := ask[proto.Joined](ctx, link.NewServer(code.Server, ""), http.MethodPost, proto.RouteJoin, request)
	if err != nil {
		return Membership{}, err
	}
	me := membership{Membership: Membership{Team: joined.Team, Server: code.Server, Hosted: hosted}, Token: joined.Token}
	if joined.Member != nil {
		me.Member = *joined.Member
	}
	if joined.Machine != nil {
		me.Machine, me.MachineID = joined.Machine.Name, joined.Machine.ID
	}
	if err = home.Save(c.home.Path(membershipFile), membershipFormat, me); err == nil && joined.Machine != nil {
		enrolment := *joined.Machine
		enrolment.Server, enrolment.Team, enrolment.Custodian = code.Server, joined.Team, cmp.Or(enrolment.Custodian, me.Member.Name)
		_, err = call[struct{}](ctx, c, proto.OpEnrol, "", "", enrolment)
	}
	return me.Membership, err
}

// Host makes the local daemon serve a team, now and after restarts, and joins it as its owner. On a
// home that has hosted before it serves the same team, wherever args now say.
func (c *Client) Host(ctx context.Context, args proto.HostArgs, options JoinOptions) (proto.Hosting, Membership, error) {
	me, err := c.membership()
	if err != nil {
		return proto.Hosting{}, Membership{}, err
	} else if me.Team != "" && !me.Hosted {
		return proto.Hosting{}, Membership{}, proto.Errorf(proto.CodeExists, "you are already in the team at %s; to host another, use another PURSER_HOME or `purser serve`", me.Server.URL)
	}
	for what, name := range map[string]string{"member": options.As, "machine": options.Machine} {
		if err := proto.CheckName(what, name); name != "" && err != nil {
			return proto.Hosting{}, Membership{}, err
		}
	}
	if me.Team != "" && (cmp.Or(options.As, me.Member.Name) != me.Member.Name || cmp.Or(options.Machine, me.Machine) != me.Machine) {
		return proto.Hosting{}, Membership{}, proto.Errorf(proto.CodeExists, "you are already %s in this team, on the machine %s; leave out --as and --machine", me.Member.Name, me.Machine)
	}
	hosting, err := call[proto.Hosting](ctx, c, proto.OpHost, "", "", args)
	if err != nil {
		return hosting, Membership{}, err
	}
	if hosting.OwnerCode != "" {
		code, err := proto.ParseJoinCode(hosting.OwnerCode)
		if code.Server, hosting.OwnerCode = hosting.Local, ""; err == nil {
			me.Membership, err = c.join(ctx, code, options, true)
		}
		return hosting, me.Membership, err
	}
	if me.Team == hosting.Team {
		me.Server = hosting.Local
		if err = home.Save(c.home.Path(membershipFile), membershipFormat, me); err == nil && me.MachineID != "" {
			_, err = call[struct{}](ctx, c, proto.OpEnrol, "", "", proto.Enrolment{Team: me.Team, Server: me.Server})
		}
	}
	return hosting, me.Membership, err
}

// StopHosting stops the local daemon's server. The team's data stays, for the next Host.
func (c *Client) StopHosting(ctx context.Context) error {
	_, err := call[struct{}](ctx, c, proto.OpHostStop, "", "", nil)
	return err
}
