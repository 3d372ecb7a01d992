package daemon

import (
	"context"
	"encoding/json"
	"time"

	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

func (c *call) attach(ctx context.Context) error {
	var args proto.AttachArgs
	if err := c.args(&args); err != nil {
		return err
	}
	if args.Inside == c.pane.ID && !args.Preview {
		return proto.Errorf(proto.CodeRefused, "you are inside %s, and it cannot show itself; attach from another terminal", c.pane.Info().Name)
	}
	changed := c.d.gate.Next()
	viewer, err := c.pane.Attach(c.caller(), args, c.OfferFrame)
	if err != nil {
		return err
	}
	defer viewer.Close()
	if err := c.reply(c.standing(viewer)); err != nil {
		return err
	}
	c.listen(func(kind proto.FrameKind, payload []byte) error { return hear(viewer, kind, payload) })
	c.onPolicy(ctx, changed, viewer.Refresh) // what the viewer may do, and who else has access, change in place
	for {
		messages, end := viewer.Next(ctx)
		for _, m := range messages {
			if err = c.stillAdmitted(); err == nil && m.Kind == proto.FrameStatus {
				err = c.WriteJSON(m.Kind, c.standing(viewer))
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
	a := proto.Attachment{Pane: c.d.describe(c.pane, c.who)}
	a.Control, a.Keyboard = viewer.Standing()
	if until := c.d.gate.Decide(c.who, access.Observe, access.Pane(c.pane.ID)).Until; !until.IsZero() {
		a.Left = max(until.Sub(c.d.settings.Now()), time.Nanosecond)
	}
	return a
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
