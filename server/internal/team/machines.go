package team

import (
	"context"
	"fmt"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

const maxMachines = 10_000 // for each custodian

// enrol adds a machine for whoever is acting. If numbered, a name that is taken gets a number.
func (c *change) enrol(want string, numbered bool) (*proto.Enrolment, error) {
	if err := c.roomForMachine(c.who.Member); err != nil {
		return nil, err
	}
	if err := proto.CheckName("machine", want); err != nil {
		return nil, err
	}
	name, err := freeName(want, func(name string) (bool, error) {
		_, taken, err := c.Machine(name)
		if taken && !numbered {
			err = proto.Errorf(proto.CodeExists, "the team already has a machine named %s; choose another name with --machine NAME (the code still works)", want)
		}
		return taken, err
	})
	if err != nil {
		return nil, err
	}
	m, token := store.Machine{ID: proto.NewID('m'), Name: name, CustodianID: c.who.ID}, newSecret("purser_machine_")
	c.touch(m.ID)
	c.logMachine(audit.Enrolled, m, "")
	return &proto.Enrolment{Team: c.team.ID, ID: m.ID, Name: m.Name, Token: token}, c.AddMachine(m, hash(token), c.now)
}

func (c *change) roomForMachine(custodian proto.Member) error {
	kept, err := c.CountMachines(custodian.ID)
	if kept >= maxMachines {
		return proto.Errorf(proto.CodeTooLarge, "%s has %d machines, which is the limit; remove some, or let another member keep this one", custodian.Name, maxMachines)
	}
	return err
}

// ChangeMachine renames a machine, or proposes or withdraws its transfer.
func (t *Team) ChangeMachine(ctx context.Context, who Caller, ref string, req proto.MachineChange) (store.Machine, error) {
	return act(ctx, t, who, func(c *change) (store.Machine, error) {
		m, err := c.machineToChange(ref)
		if err == nil && req.Name != "" && req.Name != m.Name {
			m, err = c.renameMachine(m, req.Name)
		}
		if err == nil && req.TransferTo != nil {
			err = c.propose(m, *req.TransferTo)
		}
		return m, err
	})
}

func (c *change) renameMachine(m store.Machine, name string) (store.Machine, error) {
	if err := proto.CheckName("machine", name); err != nil {
		return m, err
	}
	if other, taken, err := c.Machine(name); err != nil {
		return m, err
	} else if taken && other.ID != m.ID {
		return m, proto.Errorf(proto.CodeExists, "the team already has a machine named %s; choose another name", name)
	}
	was := m.Name
	m.Name = name
	c.touch(m.ID)
	c.logMachine(audit.Renamed, m, "was "+was)
	return m, c.UpdateMachine(m)
}

// RemoveMachine takes a machine out of the team.
func (t *Team) RemoveMachine(ctx context.Context, who Caller, ref string) (store.Machine, error) {
	return act(ctx, t, who, func(c *change) (store.Machine, error) {
		m, err := c.machineToChange(ref)
		if err != nil {
			return m, err
		}
		return m, c.removeMachine(m, "")
	})
}

// Leave takes a machine out of the team at its own request.
func (t *Team) Leave(ctx context.Context, machineID string) error {
	return t.applyOn(ctx, machineID, func(c *change, m store.Machine) error { return c.removeMachine(m, onMachine) })
}

func (c *change) removeMachine(m store.Machine, why string) error {
	c.touch(m.ID)
	c.log(audit.Entry{Event: audit.Removed, Machine: m.Name, MachineID: m.ID, To: userPrefix + m.CustodianName, ToID: m.CustodianID, Detail: why})
	if err := c.clear(m, "as the machine was removed"); err != nil {
		return err
	}
	return c.DeleteMachine(m.ID)
}

// clear ends every publication, grant and request on a machine.
func (c *change) clear(m store.Machine, why string) error {
	if err := c.unpublishAll(m.ID, why); err != nil {
		return err
	}
	if err := each(c.GrantsOn(m.ID))(func(g store.Grant) error { return c.endGrant(g, why) }); err != nil {
		return err
	}
	return each(c.RequestsOn(m.ID))(func(r store.Request) error { return c.endRequest(r, requestDropped, why) })
}

func mayChange(who proto.Member, m store.Machine) bool {
	return who.ID == m.CustodianID || who.Role.Manages()
}

func (c *change) machineToChange(ref string) (store.Machine, error) {
	m, err := c.findMachine(ref)
	if err == nil && !mayChange(c.who.Member, m) {
		err = proto.Errorf(proto.CodeDenied, "only its custodian, an owner or an admin can change or remove %s; ask %s", m.Name, m.CustodianName)
	}
	return m, err
}

// findMachine finds a machine that the caller can see, by its id or its exact name.
func (c *change) findMachine(ref string) (store.Machine, error) {
	if ref == "" {
		return store.Machine{}, proto.Errorf(proto.CodeInvalid, "this needs a machine; name one that `purser machines` lists")
	}
	held, err := c.held()
	if err != nil {
		return store.Machine{}, err
	}
	hidden := func(m store.Machine) bool {
		return !Sees(c.who, access.NewPolicy(access.Rules{Custodian: m.CustodianID, Grants: held[m.ID]}, access.Operate), c.now)
	}
	m, found, err := c.Machine(ref)
	if err != nil || found && (ref == m.ID || ref == m.Name) && !hidden(m) {
		return m, err
	}
	machines, err := c.Machines()
	if err != nil {
		return store.Machine{}, err
	}
	return store.Machine{}, NoMachine(ref, namesOf(slices.DeleteFunc(machines, hidden), machineName))
}

// CatchUp moves a machine's policy past a version that it has had and the store has not, which means that
// the store was put back from a copy. The machine then names the revocations that were lost.
func (t *Team) CatchUp(ctx context.Context, machineID string, had uint64) error {
	const most = 1 << 53 // leaves room to go on counting
	return t.applyOn(ctx, machineID, func(c *change, m store.Machine) error {
		if had <= m.PolicyVersion || had > most {
			return nil
		}
		c.touch(m.ID)
		c.logMachine(rolledBack, m, fmt.Sprintf("it has had policy %d and the server only %d, so changes to the team may have been lost", had, m.PolicyVersion))
		return c.SetPolicy(m.ID, had)
	})
}

// held returns the caller's grants by machine id, with those of their groups as if their own.
func (c *change) held() (map[string][]access.Grant, error) {
	grants, err := c.GrantsHeld(c.who.ID)
	held := map[string][]access.Grant{}
	for _, g := range grants {
		g.To = c.who.ID
		held[g.MachineID] = append(held[g.MachineID], g.Grant)
	}
	return held, err
}

func machineName(m store.Machine) string { return m.Name }

func (c *change) logMachine(event audit.Event, m store.Machine, detail string) {
	c.log(audit.Entry{Event: event, Machine: m.Name, MachineID: m.ID, Detail: detail})
}
