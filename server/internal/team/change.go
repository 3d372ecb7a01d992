package team

import (
	"context"
	"time"

	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

// Topic is what the store notifies of each change.
const Topic = "team"

// change is one transaction, and what must follow from it.
type change struct {
	store.Tx
	team *Team
	now  time.Time
	// who is acting. It is zero for the server itself and for a machine, which sets onMachine.
	who       Caller
	onMachine bool
	// roster is as it was when the change began.
	roster *Roster

	rosterChanged bool
	touched       map[string]struct{}
	entries       []audit.Entry
}

// act makes a change as a caller, and waits until the machines enforce it. The caller is looked up
// again inside the transaction: they may have lost their role or their device since the gate.
func act[T any](ctx context.Context, t *Team, who Caller, do func(*change) (T, error)) (result T, err error) {
	news, err := t.commit(ctx, func(c *change) (err error) {
		if c.who, err = c.roster.Standing(who); err == nil {
			result, err = do(c)
		}
		return err
	})
	if err == nil {
		t.follower.Await(ctx, news)
	}
	return result, err
}

// apply makes a change that no member is waiting on.
func (t *Team) apply(ctx context.Context, do func(*change) error) error {
	_, err := t.commit(ctx, do)
	return err
}

// applyOn makes a change that a machine asked for on its link, unless it has been removed. It cannot
// wait for the machine, whose answer would come up the same link.
func (t *Team) applyOn(ctx context.Context, machineID string, do func(*change, store.Machine) error) error {
	return t.apply(ctx, func(c *change) error {
		m, found, err := c.Machine(machineID)
		if !found {
			return err
		}
		c.onMachine = true
		return do(c, m)
	})
}

func (t *Team) commit(ctx context.Context, do func(*change) error) (news News, err error) {
	c := &change{team: t, touched: map[string]struct{}{}}
	err = t.store.Update(ctx, func(tx store.Tx) (err error) {
		c.Tx, c.now = tx, t.now()
		if c.roster, err = t.rosterIn(tx); err != nil {
			return err
		}
		if err := do(c); err != nil {
			return err
		}
		if err := c.finish(); err != nil || t.follower == nil {
			return err
		}
		news, err = readNews(tx, t.Revision())
		return err
	})
	if err != nil {
		return News{}, err
	}
	t.publish(news)
	for _, e := range c.entries {
		t.log.Info(string(e.Event), "by", e.Who, "machine", e.Machine, "what", e.Summary())
	}
	return news, nil
}

// finish extends the chain, and raises the team's revision and the version of each policy that changed.
func (c *change) finish() error {
	c.Notify(Topic)
	if err := c.AppendAudit(c.entries); err != nil || len(c.touched) == 0 && !c.rosterChanged {
		return err
	}
	if err := c.Revise(c.rosterChanged); err != nil {
		return err
	}
	for id := range c.touched {
		if err := c.RaisePolicy(id); err != nil {
			return err
		}
		if err := c.ForgetRevocations(id, c.now.Add(-revocationStays)); err != nil {
			return err
		}
	}
	return nil
}

// touch notes that a machine's record has changed.
func (c *change) touch(machineID string) { c.touched[machineID] = struct{}{} }

// touchNaming touches every machine whose record depends on a member or group.
func (c *change) touchNaming(id string) error {
	ids, err := c.MachinesNaming(id)
	for _, id := range ids {
		c.touch(id)
	}
	return err
}

// log adds to the chain something that whoever is acting did.
func (c *change) log(e audit.Entry) {
	e.Time, e.Who, e.WhoID, e.Device, e.Local = c.now, c.who.Name, c.who.ID, c.who.Device, c.onMachine
	c.entries = append(c.entries, e)
}

// each does something with every item of a list that a query returned, until the first error.
func each[T any](list []T, err error) func(do func(T) error) error {
	return func(do func(T) error) error {
		for i := 0; err == nil && i < len(list); i++ {
			err = do(list[i])
		}
		return err
	}
}
