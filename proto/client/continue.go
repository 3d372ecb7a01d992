package client

import (
	"context"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
)

// source opens a session's native file: on its machine if that is the caller's and still has it, where nothing
// is masked, and otherwise in the catalog.
func (c *Client) source(ctx context.Context, s proto.Session) (from proto.Session, _ *stream, err error) {
	if s.Access == proto.MayOwn && s.Holds != proto.HoldsTelemetry {
		opened, err := c.open(ctx, s.MachineID, proto.Request{Op: proto.OpSessionExport}, proto.SessionRef{Session: s.ID}, &from)
		if err == nil || s.Path != "" {
			return from, opened, err
		}
	}
	server, err := c.team(ctx)
	if err != nil {
		return from, nil, err
	}
	conn, err := server.Dial(ctx, sessionRoute(proto.RouteSessionNative, s.ID))
	if err != nil {
		return from, nil, err
	}
	opened := &stream{Stream: link.NewStream(conn), machine: "the server", release: context.AfterFunc(ctx, func() { conn.Close() })}
	if err := opened.ReadLine(&from, proto.MaxRequest); err != nil {
		opened.Close()
		return from, nil, opened.lost(ctx, err)
	}
	return from, opened, nil
}

// Continue writes a session as a new one on a machine, and unless args say not to, opens that in a pane.
// It only reads the source. args.From is filled in.
func (c *Client) Continue(ctx context.Context, s proto.Session, machine string, args proto.ContinueArgs) (made proto.Continued, err error) {
	var from *stream
	if args.From, from, err = c.source(ctx, s); err != nil {
		return made, err
	}
	defer from.Close()
	to, err := c.open(ctx, machine, proto.Request{Op: proto.OpSessionContinue}, args, nil)
	if proto.CodeOf(err) == proto.CodeDenied {
		return made, proto.Errorf(proto.CodeDenied, "continuing a session needs operate on %s; ask its custodian for that, with `%s`", machine, access.Ask(machine, access.Machine, access.Operate))
	} else if err != nil {
		return made, err
	}
	defer to.Close()
	for beside, whole := false, false; !whole; {
		kind, payload, err := from.ReadFrame(proto.MaxRequest)
		if err != nil {
			return made, from.lost(ctx, err)
		} else if kind == proto.FrameEnd {
			return made, endReason(payload)
		} else if to.WriteFrame(kind, payload) != nil {
			break // and its last frame says why
		}
		whole, beside = kind == proto.FrameEOF && !beside, kind == proto.FrameItem || beside && kind != proto.FrameEOF
	}
	err = to.next(ctx, &made)
	made.Session = made.Session.Inert()
	return made, err
}
