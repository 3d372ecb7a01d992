package client

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/proto/near"
)

const contextsFormat = 1

// Membership is this home's place in one team. A person may have several, each under the name of a
// context; the machine is enrolled in at most one of them.
type Membership struct {
	// Context and Member are empty on a machine that was enrolled with a machine's code.
	Context string         `json:"context"`
	Team    string         `json:"team"`
	Server  proto.Endpoint `json:"server"`
	// Member is as it was on joining, and Device is the id of this home's credential.
	Member proto.Member `json:"member,omitzero"`
	Device string       `json:"device,omitempty"`
	// Machine and MachineID are empty if this machine is not enrolled in this team.
	Machine   string `json:"machine,omitempty"`
	MachineID string `json:"machine_id,omitempty"`
	// Hosted says that the server is the local daemon's.
	Hosted bool `json:"hosted,omitempty"`
}

// credential is a context as it is stored: without its machine, which is the daemon's to know.
type credential struct {
	Membership
	Token string `json:"token"`
	// Public is where the other members reach a team that is hosted here.
	Public proto.Endpoint `json:"public,omitzero"`
}

type contexts struct {
	Current string       `json:"current"`
	All     []credential `json:"contexts"`
}

func (cs contexts) index(name string) int {
	return slices.IndexFunc(cs.All, func(c credential) bool { return c.Context == name })
}

func (cs contexts) find(name string) (int, error) {
	if i := cs.index(name); i >= 0 {
		return i, nil
	} else if len(cs.All) == 0 {
		return 0, proto.Errorf(proto.CodeNotFound, "there is no context %.80q, nor any other; `purser join CODE` makes one", name)
	}
	var names []string
	for _, c := range cs.All {
		names = append(names, c.Context)
	}
	return 0, proto.Errorf(proto.CodeNotFound, "there is no context %.80q; %s", name, near.Suggest(name, names, "yours are"))
}

// nameFor makes an unused name for a context from its server's address.
func (cs contexts) nameFor(server proto.Endpoint) string {
	base := "team"
	if u, err := url.Parse(server.URL); err == nil && proto.CheckName("context", u.Hostname()+"-99") == nil {
		base = u.Hostname()
	}
	name := base
	for n := 2; cs.index(name) >= 0; n++ {
		name = base + "-" + strconv.Itoa(n)
	}
	return name
}

var errAgent = proto.Errorf(proto.CodeDenied, "an agent's credential reaches only this machine, and no team; ask a person, with `purser notify`")

func (c *Client) contexts() (contexts, error) {
	if c.agentSocket != "" {
		return contexts{}, errAgent
	}
	cs, _, err := home.Load[contexts](c.home.Path(home.ContextsFile), contextsFormat)
	return cs, err
}

func (c *Client) changeContexts(change func(*contexts) error) error {
	return c.home.Locked(func() error {
		cs, err := c.contexts()
		if err == nil {
			err = change(&cs)
		}
		if err != nil {
			return err
		} else if len(cs.All) == 0 {
			return os.Remove(c.home.Path(home.ContextsFile))
		} else if cs.index(cs.Current) < 0 {
			cs.Current = cs.All[0].Context
		}
		return home.Save(c.home.Path(home.ContextsFile), contextsFormat, cs)
	})
}

// enrolment reads the daemon's file rather than ask it, so that naming another machine starts no daemon.
func (c *Client) enrolment() (proto.Enrolment, error) {
	e, _, err := home.Load[proto.Enrolment](c.home.Path(home.EnrolmentFile), home.EnrolmentFormat)
	e.Token = ""
	return e, err
}

// standing is the context in use, and the machine's enrolment in whichever team.
type standing struct {
	credential
	enrolled proto.Enrolment
}

func (m Membership) with(e proto.Enrolment) Membership {
	if m.Team == "" {
		m.Team, m.Server = e.Team, e.Server
	}
	if m.Machine, m.MachineID = "", ""; m.Team == e.Team {
		m.Machine, m.MachineID = e.Name, e.ID
	}
	return m
}

func (c *Client) membership() (me standing, err error) {
	cs, err := c.contexts()
	if err != nil {
		return me, err
	}
	if me.enrolled, err = c.enrolment(); err != nil {
		return me, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if cs.index(c.kept) < 0 {
		c.kept = cs.Current
	}
	if name := cmp.Or(c.chosen, c.kept); name != "" {
		i, err := cs.find(name)
		if err != nil {
			return me, err
		}
		me.credential = cs.All[i]
	}
	me.Membership = me.with(me.enrolled)
	return me, nil
}

var errNoTeam = proto.Errorf(proto.CodeNoTeam, "you are in no team yet; start one with `purser host`, or join one with `purser join CODE`")

// Membership says which team the client acts in. The error has [proto.CodeNoTeam] if there is none.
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
	case me.Hosted: // its server starts on first use, with the daemon, unless `serve` has taken the team over
		if status, err := c.Status(ctx); err == nil && status.Hosting == "" && link.NewServer(me.Server, "").Call(ctx, http.MethodGet, proto.RouteHealth, nil, &struct{}{}) != nil {
			return nil, proto.Errorf(proto.CodeUnreachable, "this machine is not serving the team that it hosts; `purser host` brings it back")
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if me.credential != c.joined {
		c.joined, c.server = me.credential, link.NewServer(me.Server, me.Token)
	}
	return c.server, nil
}

// Contexts lists the teams that this home holds a member's credential for, in the order joined.
func (c *Client) Contexts() ([]Membership, error) {
	cs, err := c.contexts()
	if err != nil {
		return nil, err
	}
	enrolled, err := c.enrolment()
	var all []Membership
	for _, one := range cs.All {
		all = append(all, one.with(enrolled))
	}
	return all, err
}

// InContext makes this client, and no other, act in a context. Without it, a client keeps to the one
// that was current when it first needed one, whatever is switched meanwhile. Calls fail if there is no such context.
func (c *Client) InContext(name string) { c.switchTo(name, "") }

// UseContext makes a context the current one, for this client and those made from now on.
func (c *Client) UseContext(name string) error {
	err := c.changeContexts(func(cs *contexts) error {
		cs.Current = name
		_, err := cs.find(name)
		return err
	})
	if err == nil {
		c.switchTo("", name)
	}
	return err
}

func (c *Client) switchTo(chosen, kept string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.switched)
	c.chosen, c.kept, c.switched = chosen, kept, make(chan struct{})
}

// untilSwitched returns a context that also ends when the client changes team.
func (c *Client) untilSwitched(ctx context.Context) (context.Context, context.CancelFunc) {
	c.mu.Lock()
	switched := c.switched
	c.mu.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		select {
		case <-switched:
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, cancel
}

// RenameContext gives a context another name.
func (c *Client) RenameContext(name, to string) error {
	return c.changeContexts(func(cs *contexts) error {
		i, err := cs.find(name)
		if err != nil || name == to {
			return err
		}
		if cs.Current == name {
			cs.Current = to
		}
		err = cs.checkNew(to)
		cs.All[i].Context = to
		return err
	})
}

func (cs contexts) checkNew(name string) error {
	if cs.index(name) >= 0 {
		return proto.Errorf(proto.CodeExists, "there is already a context named %s; choose another name", name)
	}
	return proto.CheckName("context", name)
}

func (c *Client) forgetContext(name string) error {
	err := c.changeContexts(func(cs *contexts) error {
		i, err := cs.find(name)
		if err == nil {
			cs.All = slices.Delete(cs.All, i, i+1)
		}
		return err
	})
	if err == nil {
		c.switchTo("", "")
	}
	return err
}
