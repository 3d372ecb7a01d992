package client

import (
	"cmp"
	"context"
	"net/http"
	"os"
	"os/user"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/link"
)

// JoinOptions say who is joining.
type JoinOptions struct {
	// As is the member's name, where the code leaves it open. The default is the OS user's.
	As string
	// Machine is the name to enrol this machine under. The default is its host name. A machine that is
	// in a team already stays there.
	Machine   string
	NoMachine bool
	// Context is the name to keep the team under. The default is the server's host name.
	Context string
}

// Join spends a code, stores the credentials, enrols the machine, and makes the team the current
// context. What can be checked is checked first, so that a failure leaves the code unspent.
func (c *Client) Join(ctx context.Context, code string, options JoinOptions) (Membership, error) {
	parsed, err := proto.ParseJoinCode(code)
	if err != nil {
		return Membership{}, err
	}
	return c.join(ctx, parsed, options, false)
}

func (c *Client) join(ctx context.Context, code proto.JoinCode, options JoinOptions, hosted bool) (Membership, error) {
	request, err := c.joinRequest(ctx, code, options)
	if err != nil {
		return Membership{}, err
	}
	joined, err := ask[proto.Joined](ctx, link.NewServer(code.Server, ""), http.MethodPost, proto.RouteJoin, request)
	if err != nil {
		return Membership{}, err
	}
	me := credential{Membership: Membership{Team: joined.Team, Server: code.Server, Hosted: hosted}, Token: joined.Token}
	if joined.Member != nil {
		if me.Member = *joined.Member; joined.Device != nil {
			me.Device = joined.Device.ID
		}
		if err := c.keepCredential(ctx, &me, options.Context); err != nil {
			return Membership{}, err
		}
		c.switchTo("", me.Context)
	}
	if joined.Machine != nil {
		enrolment := *joined.Machine
		enrolment.Server, enrolment.Team, enrolment.Custodian = me.Server, joined.Team, cmp.Or(enrolment.Custodian, me.Member.Name)
		if _, err = call[struct{}](ctx, c, proto.OpEnrol, "", "", enrolment); err != nil {
			return me.Membership, err
		}
	}
	enrolled, err := c.enrolment()
	return me.with(enrolled), err
}

// keepCredential tries more than once, since the code is spent and this is the only copy of what it bought.
func (c *Client) keepCredential(ctx context.Context, me *credential, name string) (err error) {
	const tries, pause = 3, 200 * time.Millisecond
	for try := range tries {
		time.Sleep(time.Duration(try) * pause)
		if err = c.changeContexts(func(cs *contexts) error {
			cs.add(ctx, me, name)
			return nil
		}); err == nil {
			return nil
		}
	}
	return proto.Errorf(proto.CodeFailed, "the code is spent, but your credential could not be stored (%v); make room in %s, and join with a code from `purser serve recover %s`, run on the server's host",
		err, c.home, me.Member.Name)
}

// add stores a new credential as the current one. It takes the place of one that is the same member's, or dead.
func (cs *contexts) add(ctx context.Context, me *credential, name string) {
	for i, old := range cs.All {
		if old.Team == me.Team && old.Hosted {
			me.Hosted, me.Server, me.Public = true, old.Server, old.Public
		}
		if old.Team == me.Team && (old.Member.ID == me.Member.ID || !old.works(ctx)) {
			name, cs.All = cmp.Or(name, old.Context), slices.Delete(cs.All, i, i+1)
			break
		}
	}
	if me.Context = name; cs.checkNew(name) != nil { // the code is spent, so this is no time to refuse
		me.Context = cs.nameFor(me.Server)
	}
	cs.All, cs.Current = append(cs.All, *me), me.Context
}

func (c *Client) joinRequest(ctx context.Context, code proto.JoinCode, options JoinOptions) (request proto.JoinRequest, err error) {
	cs, err := c.contexts()
	if err == nil {
		err = c.home.Locked(c.checkRoom)
	}
	if err != nil {
		return request, err
	}
	request = proto.JoinRequest{Secret: code.Secret, As: options.As, DefaultName: "owner", Device: "device"}
	if me, err := user.Current(); err == nil && proto.CheckName("member", me.Username) == nil {
		request.DefaultName = me.Username
	}
	host, _ := os.Hostname() // without one it is "device"
	if host, _, _ = strings.Cut(host, "."); proto.CheckName("device", cmp.Or(options.Machine, host)) == nil {
		request.Device = cmp.Or(options.Machine, host)
	}
	if options.Context != "" {
		if err := cs.checkNew(options.Context); err != nil {
			return request, err
		}
	}
	var status proto.DaemonStatus
	if !options.NoMachine || slices.ContainsFunc(cs.All, func(old credential) bool { return old.Hosted }) {
		if status, err = c.Status(ctx); err != nil {
			return request, err
		}
	}
	if !options.NoMachine && status.Team == "" {
		request.Machine, request.AnyMachineName = cmp.Or(options.Machine, status.Machine), options.Machine == ""
		return request, nil
	}
	for _, old := range cs.All { // most likely, the code was meant for someone else
		if options.Context == "" && (old.Server.URL == code.Server.URL || old.Hosted && status.Hosting == code.Server.URL) && old.works(ctx) {
			return request, proto.Errorf(proto.CodeExists, "you are already in the team at %s, as %s; to use this code here as well, give --context a new name", code.Server.URL, old.Member.Name)
		}
	}
	if options.Machine != "" && options.Machine != status.Machine {
		err = proto.Errorf(proto.CodeExists, "this machine is already enrolled, as %s at %s, and a machine is in one team; leave out --machine", status.Machine, status.Server)
	}
	return request, err
}

// checkRoom finds out whether a credential could be stored.
func (c *Client) checkRoom() error {
	trial := c.home.Path("trial.json")
	if err := home.Save(trial, contextsFormat, contexts{}); err != nil {
		return proto.Errorf(proto.CodeFailed, "nothing can be stored in %s (%v), so the code was not used; make room there, and join again", c.home, err)
	}
	return os.Remove(trial)
}

// works reports whether the server still takes the credential, or cannot be asked.
func (me credential) works(ctx context.Context) bool {
	_, err := ask[proto.Member](ctx, link.NewServer(me.Server, me.Token), http.MethodGet, proto.RouteMe, nil)
	return proto.CodeOf(err) != proto.CodeUnauthenticated
}

// LeaveOptions say how far leaving goes.
type LeaveOptions struct {
	// Machines also removes the other machines that the member keeps. Without it, they stop the leaving.
	Machines bool
	// Force forgets the team here even if its server cannot be reached, and so still lists the member.
	Force bool
}

// Leave ends the person's membership of the team, with all their devices and grants, and takes this
// machine out of it if it is theirs. On a home with no member's credential, it takes only the machine
// out. The panes run on. With a credential that no longer works it does all but end the membership.
func (c *Client) Leave(ctx context.Context, options LeaveOptions) error {
	me, err := c.Membership()
	if err != nil {
		return err
	} else if me.Context == "" {
		return c.Unenrol(ctx, options.Force)
	}
	machines, err := c.Machines(ctx)
	others := slices.ContainsFunc(machines, func(m proto.Machine) bool { return m.Mine && m.ID != me.MachineID })
	if err == nil {
		_, err = c.RemoveMember(ctx, me.Member.ID, options.Machines || !others)
	}
	if !gone(err, options.Force) {
		return err
	}
	enrolled, _ := c.enrolment() // Membership has just read it
	// The machine may be another's by now. If the server would not say, the machine's own word does.
	if mine := slices.ContainsFunc(machines, func(m proto.Machine) bool { return m.Mine && m.ID == me.MachineID }); mine || err != nil && me.MachineID != "" && enrolled.Custodian == me.Member.Name {
		if err := c.Unenrol(ctx, true); err != nil && proto.CodeOf(err) != proto.CodeNoTeam {
			return err
		}
	}
	return c.forgetContext(me.Context)
}

// gone reports whether, after a call to end it, a credential is of no more use.
func gone(err error, force bool) bool {
	code := proto.CodeOf(err)
	return err == nil || code == proto.CodeUnauthenticated || force && code == proto.CodeUnreachable
}

// Unenrol takes this machine out of its team. With force it does so even if the server cannot be told.
func (c *Client) Unenrol(ctx context.Context, force bool) error {
	_, err := call[struct{}](ctx, c, proto.OpLeave, "", "", proto.LeaveArgs{Force: force})
	return err
}

// SignOut revokes this home's credential and forgets its context. The person stays a member, and the
// machine stays enrolled. With force it forgets the context even if the server cannot be told.
func (c *Client) SignOut(ctx context.Context, force bool) error {
	me, err := c.Membership()
	if err == nil {
		_, err = c.RevokeDevice(ctx, me.Device)
	}
	if !gone(err, force) {
		return err
	}
	return c.forgetContext(me.Context)
}

// ConfirmTransfer accepts, on this machine, the change of custodian in [proto.DaemonStatus].
func (c *Client) ConfirmTransfer(ctx context.Context, id string) error {
	_, err := call[struct{}](ctx, c, proto.OpConfirm, "", "", proto.TextArgs{Text: id})
	return err
}
