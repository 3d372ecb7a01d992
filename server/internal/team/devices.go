package team

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/near"
	"github.com/purserhq/purser/server/internal/store"
)

const maxDevices = 100 // for each member

// Devices lists a member's devices, oldest first; the caller's own if ref is empty.
func (t *Team) Devices(ctx context.Context, who Caller, ref string) ([]proto.Device, error) {
	roster, err := look(ctx, t, loadRoster)
	if err != nil {
		return nil, err
	}
	m, err := roster.Member(cmp.Or(ref, who.ID))
	if err == nil && m.ID != who.ID {
		err = who.mayManage(m)
	}
	if err != nil {
		return nil, err
	}
	devices := []proto.Device{}
	for _, d := range roster.devicesOf(m.ID) {
		devices = append(devices, showDevice(d, m, who))
	}
	return devices, nil
}

// RevokeDevice ends a credential, named by its id or, if it is the caller's own, its name.
func (t *Team) RevokeDevice(ctx context.Context, who Caller, ref string) (proto.Device, error) {
	return act(ctx, t, who, func(c *change) (proto.Device, error) {
		d, err := c.findDevice(ref)
		if err != nil {
			return proto.Device{}, err
		}
		m := c.roster.ByID(d.MemberID)
		if m.ID != c.who.ID {
			if err := c.who.mayManage(m); err != nil {
				return proto.Device{}, err
			}
		}
		if activeOwner(m) && !slices.ContainsFunc(c.roster.devices, func(other store.Device) bool {
			return other.ID != d.ID && activeOwner(c.roster.ByID(other.MemberID))
		}) {
			return proto.Device{}, proto.Errorf(proto.CodeRefused,
				"%s is the last device that any active owner has; sign another in first, with a code from `purser invite --device`", d.Name)
		}
		return showDevice(d, m, c.who), c.revokeDevice(d, m)
	})
}

func (c *change) findDevice(ref string) (store.Device, error) {
	for _, d := range c.roster.devices {
		if own := d.MemberID == c.who.ID; d.ID == ref && (own || c.who.Role.Manages()) || own && NameOrder(d.Name, ref) == 0 {
			return d, nil
		}
	}
	own := namesOf(c.roster.devicesOf(c.who.ID), func(d store.Device) string { return d.Name })
	return store.Device{}, proto.Errorf(proto.CodeNotFound, "there is no device %q that you can see; %s", echo(ref), near.Suggest(ref, own, "yours are"))
}

func (c *change) revokeDevice(d store.Device, m proto.Member) error {
	c.rosterChanged = true
	c.logMember(deviceRevoked, m, aboutDevice(d))
	if err := c.cancelInvites(m.ID, "as "+d.Name+" was revoked", func(i store.Invite) bool { return i.DeviceID == d.ID }); err != nil {
		return err
	}
	return c.DeleteDevice(d.ID)
}

// addDevice gives a member who has others one more device, and returns it with its token.
func (c *change) addDevice(m proto.Member, name string, others []store.Device) (d store.Device, token string, err error) {
	if len(others) >= maxDevices {
		return d, "", proto.Errorf(proto.CodeTooLarge, "%s has %d devices, which is the limit; revoke one (the code still works)", m.Name, maxDevices)
	}
	name = cmp.Or(name, "device")
	if err := proto.CheckName("device", name); err != nil {
		return d, "", err
	}
	d, token = store.Device{ID: proto.NewID('d'), MemberID: m.ID, Created: c.now, LastUsed: c.now}, newSecret("purser_member_")
	d.Name, _ = freeName(name, func(name string) (bool, error) {
		return slices.ContainsFunc(others, func(other store.Device) bool { return NameOrder(other.Name, name) == 0 }), nil
	})
	c.rosterChanged = true
	return d, token, c.AddDevice(d, hash(token))
}

func aboutDevice(d store.Device) string { return fmt.Sprintf("on %s (%s)", d.Name, d.ID) }

func showDevice(d store.Device, m proto.Member, to Caller) proto.Device {
	return proto.Device{ID: d.ID, Name: d.Name, Member: m.Name, Current: d.ID == to.Device, CreatedAt: d.Created, LastUsed: d.LastUsed}
}
