package daemon

import (
	"context"
	"errors"
	"strings"
	"syscall"

	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
)

// maxRecorded bounds a command, and a directory, in the audit log. Even escaped, they fit a line.
const maxRecorded = 4 << 10

// entry begins an audit entry for what who did, to a pane if p is not nil.
func (d *Daemon) entry(event audit.Event, who access.Principal, p *pane.Pane) audit.Entry {
	e := audit.Entry{Event: event, Who: d.name(who), WhoID: who.ID, Device: who.Device, Local: who.Local}
	if p != nil {
		e.Pane, e.PaneName = p.ID, p.Info().Name
	}
	return e
}

func (c *call) entry(event audit.Event) audit.Entry {
	e := c.d.entry(event, c.who, c.pane)
	if c.chat != nil {
		e.Pane, e.PaneName = c.chat.ID, c.chat.Info().Name
	}
	return e
}

// recordAdmission records the door's answer to a remote caller.
func (c *call) recordAdmission(refusal error) {
	if !c.who.Local {
		c.d.audit.Repeat(c.admission(refusal))
	}
}

// passDoor records the door's answer, and returns it. Nobody comes in from afar unrecorded.
func (c *call) passDoor(refusal error) error {
	if refusal != nil || c.who.Local || c.who.Agent {
		c.recordAdmission(refusal)
		return refusal
	}
	err := c.d.audit.Require(c.admission(nil))
	if err == nil {
		return nil
	}
	cause := "`purser daemon status` there says why"
	if errno, ok := errors.AsType[syscall.Errno](err); ok { // and not the path, which is the custodian's business
		cause = errno.Error()
	}
	return proto.Errorf(proto.CodeUnreachable, "the machine cannot write its audit log (%s), and admits nobody from afar until it can; free some space on its disk", cause)
}

func (c *call) admission(refusal error) audit.Entry {
	e := c.entry(audit.Admitted)
	if c.op.scope == onTarget {
		kind, name := c.target.Split()
		e.On = kind + ":" + recordedPath(name)
	}
	if e.Op, e.Grant = c.op.name, c.verdict.Grant; refusal != nil {
		cause, _, _ := strings.Cut(refusal.Error(), "; ") // without the advice
		e.Event, e.Grant, e.Detail = audit.Refused, "", cause
		if (c.pane != nil || c.chat != nil) && proto.CodeOf(refusal) == proto.CodeNotFound && !c.aim.missing {
			kind, _ := c.target.Split()
			e.Detail = "the " + kind + " is hidden from them"
		}
	}
	return e
}

// recordProgram records what was done to the pane's program, unless that failed. It returns err.
func (c *call) recordProgram(event audit.Event, err error) error {
	if err == nil {
		c.d.audit.Record(withProgram(c.entry(event), c.pane))
	}
	return err
}

func withProgram(e audit.Entry, p *pane.Pane) audit.Entry {
	info, room := p.Info(), maxRecorded
	if e.Dir = info.Dir[:min(len(info.Dir), maxRecorded)]; len(info.Command) == 0 {
		e.Detail = "(the user's shell)"
	}
	for _, word := range info.Command {
		if len(word) >= room {
			e.Command, e.Detail = append(e.Command, word[:room]), "(the command is cut short)"
			break
		}
		e.Command, room = append(e.Command, word), room-len(word)-1
	}
	return e
}

// recordPolicy records the gate's entries, with the names that their panes or chats have now.
func (d *Daemon) recordPolicy(entries ...audit.Entry) {
	names := map[string]string{}
	for _, p := range d.panes.List() {
		names[p.ID] = p.Info().Name
	}
	if chats := d.restored.Load(); chats != nil {
		for _, one := range chats.List() {
			names[one.ID] = one.Info().Name
		}
	}
	for i := range entries {
		entries[i].PaneName = names[entries[i].Pane]
	}
	d.audit.Record(entries...)
}

func (c *call) readAudit(ctx context.Context) error {
	var q audit.Query
	if err := c.args(&q); err != nil {
		return err
	}
	entries, err := c.d.audit.Read(ctx, q)
	if err != nil {
		return err
	}
	return c.reply(entries)
}

func (c *call) exportAudit(context.Context) error {
	return c.d.audit.Export(func(head audit.Head) error {
		export := proto.AuditExport{Head: head}
		if link := c.d.team.currentLink(); link != nil {
			export.Anchors = link.Anchors()
		}
		return c.reply(export)
	}, func(part proto.AuditPart) error { return c.item(part) })
}
