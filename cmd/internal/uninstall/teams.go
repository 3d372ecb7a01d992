package uninstall

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
)

// addTeams lists the teams that are served elsewhere. One that is hosted here goes with the state, and has nobody to tell.
func (p *Plan) addTeams(state folder) {
	var teams []client.Membership
	if slices.Contains(state.ours, home.ContextsFile) {
		teams, _ = p.settings.Client.Contexts() // credentials that cannot be read cannot be used to leave
	}
	if slices.Contains(state.ours, home.EnrolmentFile) {
		e, _, _ := home.Load[proto.Enrolment](p.settings.Home.Path(home.EnrolmentFile), home.EnrolmentFormat)
		if e.Team != "" && !slices.ContainsFunc(teams, func(m client.Membership) bool { return m.Team == e.Team }) {
			teams = append(teams, client.Membership{Team: e.Team, Server: e.Server, Machine: e.Name, MachineID: e.ID})
		}
	}
	for _, m := range teams {
		if m.Hosted {
			continue
		}
		p.enrolled = p.enrolled || m.MachineID != ""
		p.add(Team, m.Server.URL, describeLeaving(m), func(ctx context.Context, item *Item) error {
			ctx, cancel := context.WithTimeout(ctx, askTimeout)
			defer cancel()
			return p.leave(ctx, m, item)
		})
	}
}

func describeLeaving(m client.Membership) string {
	machine := "the machine " + m.Machine + " is taken out, with its grants"
	if m.Context == "" {
		return machine
	}
	member := "this device is signed out, and " + m.Member.Name + " leaves the team if that was their last device and machine"
	if m.MachineID == "" {
		return member
	}
	return machine + "; " + member
}

func (p *Plan) leave(ctx context.Context, m client.Membership, item *Item) error {
	var unenrolErr, memberErr error
	if item.Detail = ""; m.MachineID != "" {
		if unenrolErr = p.unenrol(ctx); unenrolErr == nil {
			item.Detail = "the machine " + m.Machine + " was taken out"
		} else {
			unenrolErr = fmt.Errorf("the machine is still listed there, until an admin runs `purser machines remove %s`", m.Machine)
		}
	}
	if m.Context != "" {
		var outcome string
		if outcome, memberErr = p.signOut(ctx, m); memberErr != nil {
			memberErr = fmt.Errorf("this device is still listed there, until an admin runs `purser devices revoke %s` (%w)", m.Device, memberErr)
		} else if item.Detail != "" {
			outcome = "; " + outcome
		}
		item.Detail += outcome
	}
	if unenrolErr != nil && memberErr != nil {
		return fmt.Errorf("%w; %w", unenrolErr, memberErr)
	}
	return errors.Join(unenrolErr, memberErr)
}

// unenrol has the machine take itself out, which it may do whoever its custodian is.
func (p *Plan) unenrol(ctx context.Context) error {
	c := p.settings.Client
	until(ctx, func() bool { // a daemon that has just been started has no link yet
		status, err := c.Status(ctx)
		return err != nil || status.LinkError != "connecting"
	})
	if err := c.Unenrol(ctx, false); proto.CodeOf(err) != proto.CodeNoTeam {
		return err
	}
	return nil
}

// signOut ends the membership too, unless that would end something of the member's on another machine.
func (p *Plan) signOut(ctx context.Context, m client.Membership) (outcome string, err error) {
	c := p.settings.Client
	c.InContext(m.Context)
	devices, devicesErr := c.Devices(ctx, "")
	machines, machinesErr := c.Machines(ctx)
	if err := cmp.Or(devicesErr, machinesErr); proto.CodeOf(err) == proto.CodeUnauthenticated {
		return "this device was signed out already", nil
	} else if err != nil {
		return "", err
	}
	if len(devices) <= 1 && !slices.ContainsFunc(machines, func(other proto.Machine) bool { return other.Mine && other.ID != m.MachineID }) {
		outcome = m.Member.Name + " left the team"
		_, err = c.RemoveMember(ctx, m.Member.ID, true)
	} else {
		outcome = "this device was signed out; " + m.Member.Name + " stays a member, with another device or machine"
		_, err = c.RevokeDevice(ctx, m.Device)
	}
	if proto.CodeOf(err) == proto.CodeRefused { // a team keeps an owner, and one device of an owner's
		return m.Member.Name + " stays, as its last owner; `purser serve recover` on the server's host signs them in again, and this device out", nil
	} else if err != nil {
		return "", err
	}
	return outcome, nil
}
