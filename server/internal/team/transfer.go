package team

import (
	"context"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

const transferTTL = 24 * time.Hour

// propose replaces a machine's proposal with one for the member named, or with none.
func (c *change) propose(m store.Machine, ref string) error {
	old, proposed, err := c.Transfer(m.ID)
	if proposed {
		err = c.withdraw(old, "")
	}
	if err != nil || ref == "" {
		return err
	}
	to, err := c.roster.Member(ref)
	switch {
	case err != nil:
	case to.ID == m.CustodianID:
		err = proto.Errorf(proto.CodeInvalid, "%s already keeps %s; name someone else", to.Name, m.Name)
	case to.Deactivated:
		err = proto.Errorf(proto.CodeRefused, "%s is deactivated; reactivate them first, or name someone else", to.Name)
	default:
		err = c.roomForMachine(to)
	}
	if err != nil {
		return err
	}
	x := store.Transfer{
		Transfer:  proto.Transfer{ID: proto.NewID('x'), To: to.Name, By: c.who.Name},
		MachineID: m.ID, MachineName: m.Name, ToID: to.ID, ByID: c.who.ID, Expires: c.now.Add(transferTTL),
	}
	c.touch(m.ID)
	c.logTransfer(transferProposed, x, "")
	return c.AddTransfer(x)
}

func (c *change) withdraw(x store.Transfer, why string) error {
	c.touch(x.MachineID)
	c.logTransfer(transferWithdrawn, x, why)
	return c.DeleteTransfer(x.MachineID)
}

// Confirm completes a transfer, which only the machine itself can. An id that is not that of its open
// proposal changes nothing, as the machine sees in its policy.
func (t *Team) Confirm(ctx context.Context, machineID, id string) error {
	return t.applyOn(ctx, machineID, func(c *change, m store.Machine) error {
		x, _, err := c.Transfer(m.ID)
		if x.ID != id || !x.Open(c.now) {
			return err
		}
		if err := c.roomForMachine(c.roster.ByID(x.ToID)); proto.CodeOf(err) == proto.CodeTooLarge {
			return c.withdraw(x, "as "+x.To+" has too many machines")
		} else if err != nil {
			return err
		}
		c.touch(m.ID)
		c.logTransfer(audit.Transferred, x, words("from "+m.CustodianName, "proposed by "+x.By, "confirmed "+onMachine))
		if err := c.clear(m, "as the machine changed hands"); err != nil {
			return err
		}
		if err := c.DeleteTransfer(m.ID); err != nil {
			return err
		}
		m.CustodianID = x.ToID
		return c.UpdateMachine(m)
	})
}

func (c *change) logTransfer(event audit.Event, x store.Transfer, detail string) {
	c.log(audit.Entry{Event: event, Machine: x.MachineName, MachineID: x.MachineID, To: userPrefix + x.To, ToID: x.ToID, Detail: detail})
}
