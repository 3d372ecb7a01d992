package client

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
)

func inertEntries(entries []audit.Entry, err error) ([]audit.Entry, error) {
	for i := range entries {
		e := &entries[i]
		clean((*string)(&e.Event), &e.Who, &e.WhoID, &e.Device, &e.To, &e.ToID, &e.Machine, &e.Pane, &e.PaneName, &e.Op, &e.Grant, &e.Caps, &e.On, &e.Detail)
	}
	return entries, err
}

// Audit returns the newest entries of a machine's audit log that q picks, oldest first. It needs
// operate there. An entry's Command and Dir are as they were, and may hold any character.
func (c *Client) Audit(ctx context.Context, machine string, q audit.Query) ([]audit.Entry, error) {
	return inertEntries(call[[]audit.Entry](ctx, c, proto.OpAudit, machine, "", q))
}

// TeamAudit is Audit for the server's log of changes to the team.
func (c *Client) TeamAudit(ctx context.Context, q audit.Query) ([]audit.Entry, error) {
	route := query(proto.RouteAudit, "since_s", strconv.FormatFloat(q.SinceSeconds, 'f', -1, 64), "who", q.Who, "pane", q.Pane,
		"before", strconv.FormatUint(q.Before, 10), "limit", strconv.Itoa(q.Most()))
	return inertEntries(askTeam[[]audit.Entry](ctx, c, http.MethodGet, route, nil))
}

// Verdict is what verifying a log found.
type Verdict struct {
	// Fault is the first bad line, or nil if the log is sound.
	Fault *audit.Fault `json:"fault"`
	// First and Head are the ends of what is sound.
	First uint64     `json:"first"`
	Head  audit.Head `json:"head"`
	// Anchored is the number of the last entry that was checked against a record kept elsewhere. A cut
	// after it, by someone who can write the log, would not show.
	Anchored uint64 `json:"anchored"`
}

func verdict(v *audit.Verifier, anchors []audit.Head, err error) (Verdict, error) {
	if err == nil {
		err = v.End()
	}
	result := Verdict{First: v.First, Head: v.Head}
	for _, a := range anchors {
		if a.Seq >= v.First && a.Seq <= v.Head.Seq {
			result.Anchored = max(result.Anchored, a.Seq)
		}
	}
	if fault, ok := errors.AsType[*audit.Fault](err); ok {
		result.Fault, err = fault, nil
		clean(&fault.File)
	}
	return result, err
}

// VerifyAudit checks a machine's audit log, line by line and against the anchors that the server keeps.
// The checking is done here, so a machine that lies about its own log is found out.
func (c *Client) VerifyAudit(ctx context.Context, machine string) (Verdict, error) {
	// The anchors come first, since one made after the copy would be past its end.
	var anchors []audit.Head
	ref, _, err := c.resolve(ctx, machine, "")
	if err == nil {
		anchors, err = askTeam[[]audit.Head](ctx, c, http.MethodGet, at(proto.RouteAnchors, ref), nil)
	}
	local := c.IsLocal(ctx, machine)
	if err != nil && !local {
		return Verdict{}, err
	}
	var export proto.AuditExport
	s, openErr := c.open(ctx, machine, proto.Request{Op: proto.OpAuditExport}, nil, &export)
	if openErr != nil {
		return Verdict{}, openErr
	}
	defer s.Close()
	if err != nil { // this home cannot ask the server, but its daemon may have
		anchors = export.Anchors
	}
	v := audit.NewVerifier(append(anchors, export.Head)...)
	return verdict(v, anchors, verifyParts(ctx, s, v))
}

func verifyParts(ctx context.Context, s *stream, v *audit.Verifier) error {
	var file string
	var rest []byte
	for {
		var part proto.AuditPart
		if err := s.next(ctx, &part); err != nil {
			return err
		}
		if part.File != file && len(rest) > 0 {
			if err := v.Line(rest); err != nil {
				return err
			}
		}
		if part.File != file {
			file, rest = part.File, nil
			v.File(file)
		}
		data := append(rest, part.Data...)
		rest = nil
		for line := range bytes.Lines(data) {
			if !bytes.HasSuffix(line, []byte("\n")) && !part.Last && len(line) <= 2*audit.MaxLine {
				rest = line
			} else if err := v.Line(line); err != nil {
				return err
			}
		}
		if part.Last {
			return nil
		}
	}
}

// VerifyTeamAudit checks the server's log, which needs an owner or admin. Its anchor is the head that
// this home last verified.
func (c *Client) VerifyTeamAudit(ctx context.Context) (Verdict, error) {
	me, err := c.Membership()
	if err != nil {
		return Verdict{}, err
	}
	known, err := c.pins()
	if err != nil {
		return Verdict{}, err
	}
	anchors := []audit.Head{known.Logs[me.Team]}
	v := audit.NewVerifier(anchors...)
	v.File("the team's log")
	for more := true; more && err == nil; {
		var lines []string
		after := v.Head.Seq
		lines, err = askTeam[[]string](ctx, c, http.MethodGet, query(proto.RouteAuditLines, "after", strconv.FormatUint(after, 10)), nil)
		for i := 0; i < len(lines) && err == nil; i++ {
			err = v.Line([]byte(lines[i]))
		}
		more = v.Head.Seq > after
	}
	result, err := verdict(v, anchors, err)
	if err == nil && result.Fault == nil {
		err = c.changePins(func(p *pins) error {
			p.Logs[me.Team] = result.Head
			return nil
		})
	}
	return result, err
}
