package client

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
)

// Attachment is a live view of a pane. One goroutine calls Next and reads the fields; any may call
// the other methods.
type Attachment struct {
	// Status and Screen are as of the last Next.
	Status proto.Attachment
	Screen screen.Screen

	ctx    context.Context
	stream *stream
	frame  screen.Frame
	// owed counts the screens not yet acknowledged, and owedBytes their size.
	owed, owedBytes int
}

// Event is something that happened in an attached pane.
type Event struct {
	// Kind is FrameScreen or FrameStatus when that field has changed, or FrameNotice, FrameClipboard,
	// FrameBell or FrameUntyped.
	Kind proto.FrameKind
	// Scroll says how far the rows moved, for a FrameScreen.
	Scroll int
	// Text is a notice, or what was copied.
	Text string
}

// Attach opens a pane's screen, until Close or the end of ctx.
func (c *Client) Attach(ctx context.Context, pane string, args proto.AttachArgs) (*Attachment, error) {
	a := &Attachment{ctx: ctx}
	if args.Preview = args.Preview || args.Tile; args.Preview && args.Console == "" {
		args.Console = c.console
	}
	machine, name := Split(pane)
	var err error
	if a.stream, err = c.open(ctx, machine, proto.Request{Op: proto.OpAttach, Pane: name}, args, &a.Status); err != nil {
		return nil, err
	}
	a.makeInert()
	return a, nil
}

func (a *Attachment) makeInert() {
	a.Status.Pane = inertPane(a.Status.Pane)
	cleanAll(a.Status.Waiting)
	clean(&a.Status.Name)
	for i := range a.Status.Requests {
		r := &a.Status.Requests[i]
		clean(&r.ID, &r.From, &r.Note, &r.PaneName, (*string)(&r.On))
	}
}

// Next waits for an event. After a FrameScreen the caller shows the screen and calls Ack; the
// daemon sends screens no faster than that, and skips those in between. An error ends the
// attachment, and its code says why: [proto.CodeUnreachable] is the one worth attaching again after.
func (a *Attachment) Next() (Event, error) {
	for {
		kind, payload, err := a.stream.ReadFrame(proto.MaxMessage)
		if err != nil {
			return Event{}, a.stream.lost(a.ctx, err)
		}
		event := Event{Kind: kind}
		switch kind {
		case proto.FrameScreen:
			if err = a.frame.Decode(payload); err == nil {
				a.Screen.Apply(&a.frame)
				event.Scroll, a.owed, a.owedBytes = a.frame.Scroll, a.owed+1, a.owedBytes+len(payload)
			}
		case proto.FrameStatus:
			a.Status = proto.Attachment{}
			err = json.Unmarshal(payload, &a.Status)
			a.makeInert()
		case proto.FrameNotice:
			event.Text = proto.Clean(string(payload), proto.MaxAlert)
		case proto.FrameClipboard:
			event.Text = string(payload)
		case proto.FrameBell, proto.FrameUntyped:
		case proto.FrameEnd:
			err = endReason(payload)
		default:
			continue
		}
		return event, err
	}
}

// Ack says that the screens so far have been shown. Only the goroutine that calls Next may call it.
func (a *Attachment) Ack() error {
	owed := a.owed
	if owed < proto.WindowFrames/2 && a.owedBytes < proto.WindowBytes/2 {
		return nil
	}
	a.owed, a.owedBytes = 0, 0
	return a.stream.WriteFrame(proto.FrameAck, []byte{byte(owed)})
}

// Type sends input as a terminal would, ending at the end of a key; see [screen.Scanner].
func (a *Attachment) Type(input []byte) error {
	for part := range slices.Chunk(input, proto.MaxRequest) {
		if err := a.stream.WriteFrame(proto.FrameInput, part); err != nil {
			return err
		}
	}
	return nil
}

// Resize gives the viewer's new size.
func (a *Attachment) Resize(size proto.Size) error {
	return a.stream.WriteJSON(proto.FrameResize, size)
}

// SetColors gives the viewer's default colours.
func (a *Attachment) SetColors(colors proto.Colors) error {
	return a.stream.WriteJSON(proto.FrameColors, colors)
}

// Keyboard asks for the keyboard, stops asking, or hands it over. A status or a notice says what came of it.
func (a *Attachment) Keyboard(move proto.KeyboardMove) error {
	return a.stream.WriteFrame(proto.FrameKeyboard, []byte(move))
}

// Detach asks for the attachment to end once earlier input is in. Next then returns a last status,
// and an error with [proto.CodeDetached].
func (a *Attachment) Detach() error { return a.stream.WriteFrame(proto.FrameDetach, nil) }

// Close ends the attachment at once.
func (a *Attachment) Close() error { return a.stream.Close() }
