package product

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
)

// probeEvery is how often a call whose input is not being taken looks whether the daemon is still there.
const probeEvery = time.Second

// Call is one caller's stream. Its methods may be called from any goroutine, until the handler returns.
type Call struct {
	// Target is what they asked for. Its name is any printable text, and so is not safe as a path.
	Target access.Target
	// Principal is who they are, as the daemon's door fixed it.
	Principal access.Principal
	// Params is the caller's own JSON, or nil.
	Params json.RawMessage

	ctx      context.Context
	end      context.CancelCauseFunc
	helpers  sync.WaitGroup
	stream   *link.Stream
	caps     atomic.Uint32
	accepted atomic.Bool
	probing  atomic.Bool
	// messages is closed when the caller says that it has sent all.
	messages chan string
}

// lacking refuses a caller who does not hold those capabilities.
type lacking access.Caps

func (l lacking) Error() string { return "the caller does not hold " + access.Caps(l).String() }

var (
	errUnaccepted = errors.New("the product used a call that it had not accepted")
	errLost       = proto.Errorf(proto.CodeUnreachable, "the connection to the daemon was lost")
	errDone       = proto.Errorf(proto.CodeClosed, "the product ended the stream")
)

// Caps returns all that the caller holds on the target now. It can only widen: if it narrows, the call ends.
func (c *Call) Caps() access.Caps { return access.Caps(c.caps.Load()) }

// Accept opens the stream, if the caller holds need; every caller holds [access.View]. If not, it
// returns an error for the handler to return, and the caller is told what to ask for. The daemon
// waits 30 seconds for one or the other.
func (c *Call) Accept(need access.Caps) error {
	if !c.Caps().Has(need) {
		return lacking(need)
	} else if c.accepted.Swap(true) {
		return nil
	}
	return c.explain(c.stream.WriteLine(proto.ProductAnswer{Accept: true}))
}

// Receive waits for the caller's next message, or the end of the call or of ctx. It returns [io.EOF] once
// they have said that no more will come, and can still be sent to. A handler may return that as it would nil.
func (c *Call) Receive(ctx context.Context) (string, error) {
	if !c.accepted.Load() {
		return "", errUnaccepted
	}
	select {
	case message, more := <-c.messages:
		if !more {
			return "", io.EOF
		}
		return message, nil
	case <-c.ctx.Done():
		return "", context.Cause(c.ctx)
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
}

// Send sends a message: UTF-8 of at most [proto.MaxProductMessage] bytes. It waits while the caller is behind.
func (c *Call) Send(message string) error {
	switch {
	case !c.accepted.Load():
		return errUnaccepted
	case len(message) > proto.MaxProductMessage:
		return proto.Errorf(proto.CodeTooLarge, "the product's message of %d bytes is over the limit of %d KiB; it must send it in pieces", len(message), proto.MaxProductMessage>>10)
	case !utf8.ValidString(message):
		return proto.Errorf(proto.CodeFailed, "the product's message is not UTF-8; it must encode bytes as text")
	case c.ctx.Err() != nil:
		return context.Cause(c.ctx)
	}
	return c.explain(c.stream.WriteFrame(proto.FrameData, []byte(message)))
}

// explain gives the reason for a failed write.
func (c *Call) explain(err error) error {
	if err == nil {
		return nil
	} else if c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	return errLost
}

func serveCall(ctx context.Context, stream *link.Stream, admitted proto.ProductCall, handle Handler) {
	ctx, end := context.WithCancelCause(ctx)
	c := &Call{Target: admitted.Target, Principal: admitted.Principal, Params: admitted.Params, ctx: ctx, end: end, stream: stream, messages: make(chan string)}
	c.Principal.Local = admitted.Local
	c.caps.Store(uint32(admitted.Caps))
	// The daemon hangs up first: closing over unread input would reset the connection, under the last of the output.
	defer c.helpers.Wait()
	c.helpers.Go(func() { end(c.read()) })

	err := handle(ctx, c)
	if ctx.Err() != nil && (err == nil || errors.Is(err, context.Canceled)) {
		err = context.Cause(ctx)
	} else if err == nil || errors.Is(err, io.EOF) {
		err = errDone
	}
	end(errDone)
	need, lacks := errors.AsType[lacking](err)
	switch { // a daemon that has gone needs no last words
	case c.accepted.Load():
		reason := proto.AsError(err)
		if lacks {
			reason.Code = proto.CodeDenied
		}
		_ = stream.WriteJSON(proto.FrameEnd, reason)
	case lacks && need != 0:
		_ = stream.WriteLine(proto.ProductAnswer{Needs: access.Caps(need)})
	default:
		_ = stream.WriteLine(proto.ProductAnswer{Error: proto.AsError(err)})
	}
}

// read takes the daemon's frames, and returns why there are no more.
func (c *Call) read() error {
	for open := true; ; {
		kind, payload, err := c.stream.ReadFrame(proto.MaxProductMessage)
		switch {
		case err != nil:
			return errLost
		case kind == proto.FrameData && open:
			c.deliver(string(payload))
		case kind == proto.FrameEOF && open:
			open = false
			close(c.messages)
		case kind == proto.FrameStatus:
			var status proto.ProductStatus
			if json.Unmarshal(payload, &status) == nil {
				c.caps.Store(uint32(status.Caps))
			}
		case kind == proto.FrameEnd:
			reason := new(proto.Error)
			if json.Unmarshal(payload, reason) != nil {
				return errLost
			}
			return reason
		}
	}
}

// deliver waits for the handler to take a message. The stream's end would be unread behind it, so
// meanwhile it writes a frame that the daemon ignores, which fails once the daemon has hung up.
func (c *Call) deliver(message string) {
	ticker := time.NewTicker(probeEvery)
	defer ticker.Stop()
	for {
		select {
		case c.messages <- message:
			return
		case <-c.ctx.Done():
			return
		case <-ticker.C:
		}
		if c.accepted.Load() && !c.probing.Swap(true) {
			c.helpers.Go(func() {
				defer c.probing.Store(false)
				if c.stream.WriteFrame(proto.FrameAck, nil) != nil {
					c.end(errLost)
				}
			})
		}
	}
}
