package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
)

func (c *call) attach(ctx context.Context) error {
	var args proto.AttachArgs
	if err := c.args(&args); err != nil {
		return err
	}
	if c.who.Guest { // nobody from outside looks on unseen, or types past the keyboard's holder
		args = proto.AttachArgs{Watch: args.Watch, Size: args.Size, Preview: args.Preview && c.pane.Info().ExitCode != nil}
	}
	if args.Preview = args.Preview || args.Tile; c.pane.Info().Among(args.Inside) && !args.Preview {
		return proto.Errorf(proto.CodeRefused, "you are inside %s, and it cannot show itself; attach from another terminal", c.pane.Info().Name)
	}
	release, err := c.d.attached.take(c.who, args, c.d.config.Load().Attachments)
	if err != nil {
		c.recordAdmission(err)
		return err
	}
	defer release()
	changed := c.d.gate.Next()
	viewer, err := c.pane.Attach(c.caller(), args, c.OfferFrame)
	if err != nil {
		return err
	}
	defer viewer.Close()
	if c.who.Local && args.Preview { // or the log would be mostly the console's cursor
		return c.show(ctx, viewer, changed)
	}
	e := c.entry(audit.Attached)
	if e.Grant = c.verdict.Grant; args.Preview {
		e.Detail = "preview"
	} else if control, _, _ := viewer.Standing(); !control {
		e.Detail = "watching"
	}
	c.d.audit.Repeat(e)
	err = c.show(ctx, viewer, changed)
	e = c.entry(audit.Detached)
	if reason, ok := errors.AsType[*proto.Error](err); ok && reason.Code != proto.CodeDetached {
		e.Detail = string(reason.Code)
	}
	c.d.audit.Repeat(e)
	return err
}

// show serves a viewer until the attachment ends.
func (c *call) show(ctx context.Context, viewer *pane.Viewer, changed <-chan struct{}) error {
	standing := c.standing(viewer)
	if err := c.reply(standing); err != nil {
		return err
	}
	c.listen(func(kind proto.FrameKind, payload []byte) error { return hear(viewer, kind, payload) })
	c.onPolicy(ctx, changed, viewer.Refresh) // what the viewer may do, and who else has access, change in place
	for {
		messages, end := viewer.Next(ctx)
		for _, m := range messages {
			err := c.stillAdmitted()
			if err == nil && m.Kind == proto.FrameStatus {
				was := standing
				if standing = c.standing(viewer); standing.Keyboard && was.Pane.Keyboard != "" && was.Pane.Keyboard != standing.Name {
					e := c.entry(audit.Keyboard)
					e.Detail = "from " + was.Pane.Keyboard
					c.d.audit.Repeat(e)
				}
				err = c.WriteJSON(m.Kind, standing)
			} else if err == nil {
				err = c.WriteFrame(m.Kind, m.Payload)
			}
			if err != nil {
				return err
			}
		}
		if end != nil {
			return end
		}
	}
}

func (c *call) standing(viewer *pane.Viewer) proto.Attachment {
	gate := c.d.gate
	requests := gate.Requests() // first, so that an approved one is never gone before its grant is there
	a := proto.Attachment{Name: c.d.name(c.who), Custodian: gate.Owns(c.who)}
	a.Control, a.Keyboard, a.Waiting = viewer.Standing()
	a.Pane = c.d.shown(c.who)(c.pane.Info())
	a.Left, a.ControlLeft = c.left(access.Observe), c.left(access.Control)
	for _, r := range requests {
		if r.On == c.target && (a.Custodian || r.FromID == c.who.ID) {
			r.PaneName = a.Pane.Name
			a.Requests = append(a.Requests, r)
		}
	}
	a.HoldsCredential = a.Custodian && len(a.Requests) > 0 && c.d.facts().HoldsCredential
	return a
}

// left is how long the caller holds those on the target; 0 if that does not end.
func (c *call) left(caps access.Caps) time.Duration {
	if until := c.d.gate.Decide(c.who, caps, c.target).Until; !until.IsZero() {
		return max(until.Sub(c.d.settings.Now()), time.Nanosecond)
	}
	return 0
}

// hear passes a viewer's frame on.
func hear(viewer *pane.Viewer, kind proto.FrameKind, payload []byte) (err error) {
	switch kind {
	case proto.FrameInput:
		viewer.Input(payload)
	case proto.FrameAck:
		count := 1
		if len(payload) > 0 {
			count = int(payload[0])
		}
		viewer.Ack(count)
	case proto.FrameKeyboard:
		viewer.Keyboard(proto.KeyboardMove(payload))
	case proto.FramePing:
		viewer.Ping()
	case proto.FrameDetach:
		viewer.Detach()
	case proto.FrameResize:
		var size proto.Size
		if err = json.Unmarshal(payload, &size); err == nil {
			viewer.Resize(size)
		}
	case proto.FrameColors:
		var colors proto.Colors
		if err = json.Unmarshal(payload, &colors); err == nil {
			viewer.SetColors(colors)
		}
	}
	if err != nil {
		return proto.Errorf(proto.CodeInvalid, "a frame of kind %d is malformed: %v", kind, err)
	}
	return nil
}
