package daemon

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/purserhq/purser/daemon/internal/uplink"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/home"
)

func (t *team) currentLink() *uplink.Link {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.link
}

// enrol joins the machine to a team. For the team that it is in, only the server's address is taken.
func (c *call) enrol(ctx context.Context) error {
	var e proto.Enrolment
	if err := c.args(&e); err != nil {
		return err
	}
	link, err := c.d.saveEnrolment(e)
	if err != nil {
		return err
	}
	if e.Token != "" {
		entry := c.entry(audit.Enrolled)
		entry.Machine, entry.MachineID, entry.Detail = e.Name, e.ID, "at "+proto.Clean(e.Server.URL, proto.MaxAlert)
		c.d.audit.Record(entry)
	}
	select {
	case <-link.Up():
	case <-ctx.Done():
	case <-time.After(linkTimeout):
	}
	return c.reply(nil)
}

func (d *Daemon) saveEnrolment(e proto.Enrolment) (*uplink.Link, error) {
	t := &d.team
	t.mu.Lock()
	defer t.mu.Unlock()
	switch old := t.enrolment; {
	case t.left:
		return nil, errRestarting
	case old != nil && old.Team != e.Team:
		return nil, proto.Errorf(proto.CodeExists, "this machine is already enrolled, as %s at %s; join with --no-machine, or `purser leave` that team first", old.Name, old.Server.URL)
	case old != nil && e.Token == "":
		moved := *old
		moved.Server = e.Server
		e = moved
	case e.ID == "" || e.Token == "" || e.Server.URL == "":
		return nil, proto.Errorf(proto.CodeInvalid, "an enrolment needs a server, an id and a token; get one with `purser join`")
	}
	if old := t.link; old != nil {
		t.mu.Unlock()
		old.Close()
		t.mu.Lock()
		if t.link != old {
			return nil, errRestarting
		}
	}
	err := d.setEnrolment(e)
	if t.enrolment != nil {
		d.startLink()
	}
	return t.link, err
}

// setEnrolment stores e, and names the machine after it. The caller holds the team's lock.
func (d *Daemon) setEnrolment(e proto.Enrolment) error {
	if err := home.Save(d.settings.Home.Path(home.EnrolmentFile), home.EnrolmentFormat, e); err != nil {
		return err
	}
	d.team.enrolment = &e
	d.team.rename()
	d.changes.raise()
	return nil
}

// takeNames follows the server's renaming of the machine or its custodian.
func (d *Daemon) takeNames(now identity) {
	t := &d.team
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.enrolment == nil || t.enrolment.ID != now.id {
		return
	}
	e, was := *t.enrolment, t.enrolment.Name
	e.Name, e.Custodian = now.name, now.custodian
	if err := d.setEnrolment(e); err != nil { // the next push tries again
		d.settings.Log.Warn("storing the machine's name", "error", err)
	} else if was != e.Name {
		d.audit.Record(audit.Entry{Event: audit.Renamed, Machine: e.Name, MachineID: e.ID, Detail: "from " + was + " to " + e.Name})
	}
}

// unenrol forgets the team that link, which has stopped, was to. why is the entry to record.
func (d *Daemon) unenrol(link *uplink.Link, why audit.Entry) error {
	t := &d.team
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.link != link {
		return nil
	}
	why.Machine, why.MachineID = t.enrolment.Name, t.enrolment.ID
	d.audit.Record(why)
	removeErr := os.Remove(d.settings.Home.Path(home.EnrolmentFile))
	t.enrolment, t.link = nil, nil
	t.rename()
	return errors.Join(removeErr, d.gate.Forget(audit.Entry{Detail: "as the machine left the team"}))
}

var errNotEnrolled = proto.Errorf(proto.CodeNoTeam, "this machine is in no team; `purser join CODE` enrols it")

// tellServer sends a report, and waits until the gate shows that it was acted on.
func (d *Daemon) tellServer(ctx context.Context, link *uplink.Link, report proto.Report, done func() bool) error {
	if err := link.Fault(); err != nil {
		return proto.Errorf(proto.CodeUnreachable, "the link to the server is down: %v", err)
	}
	_ = link.Send(report) // an error proves nothing: a server that removes the machine can close the link before the write returns
	ctx, cancel := context.WithTimeout(ctx, linkTimeout)
	defer cancel()
	if !d.gate.Until(ctx, done) {
		return proto.Errorf(proto.CodeUnreachable, "the server did not answer; try again")
	}
	return nil
}

func (c *call) leave(ctx context.Context) error {
	var args proto.LeaveArgs
	if err := c.args(&args); err != nil {
		return err
	}
	link := c.d.team.currentLink()
	if link == nil {
		return errNotEnrolled
	}
	err := c.d.tellServer(ctx, link, proto.Report{Leave: true}, func() bool { return c.d.team.identity().id == "" })
	if err != nil && !args.Force {
		return proto.Errorf(proto.CodeUnreachable, "%v; --force leaves all the same, and the server then lists the machine as offline", err)
	}
	link.Close()
	if err := c.d.unenrol(link, c.entry(audit.Removed)); err != nil {
		return err
	}
	return c.reply(nil)
}

func (c *call) confirmTransfer(ctx context.Context) error {
	var args proto.TextArgs
	if err := c.args(&args); err != nil {
		return err
	}
	link, transfer := c.d.team.currentLink(), c.d.gate.Transfer()
	if link == nil {
		return errNotEnrolled
	} else if transfer == nil || transfer.ID != args.Text {
		return proto.Errorf(proto.CodeNotFound, "that transfer is no longer proposed; `purser machines transfer MACHINE --to WHO` proposes one")
	}
	e := c.entry(audit.Confirmed)
	e.To, e.Detail = "user:"+proto.Clean(transfer.To, proto.MaxTitle), "proposed by "+proto.Clean(transfer.By, proto.MaxTitle)
	c.d.audit.Record(e)
	if err := c.d.tellServer(ctx, link, proto.Report{Confirm: transfer.ID}, func() bool { return c.d.gate.Transfer() == nil }); err != nil {
		return err
	}
	return c.reply(nil)
}
