package client

import (
	"context"
	"encoding/json"
	"io"
	"sync/atomic"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// Products lists what a machine's products serve now, as far as the caller may see it.
func (c *Client) Products(ctx context.Context, machine string) ([]proto.ProductTarget, error) {
	served, err := call[[]proto.ProductTarget](ctx, c, proto.OpProductList, machine, "", nil)
	for i := range served {
		clean((*string)(&served[i].Target), &served[i].Product)
	}
	return served, err
}

// ProductStream carries text messages to and from a product. One goroutine calls Receive; any may call
// the other methods.
type ProductStream struct {
	ctx    context.Context
	stream *stream
	caps   atomic.Uint32
}

// OpenProduct opens a stream to the product that serves a target, until Close or the end of ctx.
func (c *Client) OpenProduct(ctx context.Context, machine string, args proto.ProductArgs) (*ProductStream, error) {
	var status proto.ProductStatus
	s, err := c.open(ctx, machine, proto.Request{Op: proto.OpProductOpen}, args, &status)
	if err != nil {
		return nil, err
	}
	p := &ProductStream{ctx: ctx, stream: s}
	p.caps.Store(uint32(status.Caps))
	return p, nil
}

// Caps returns what the caller holds on the target, as far as Receive has read.
func (p *ProductStream) Caps() access.Caps { return access.Caps(p.caps.Load()) }

// Receive waits for the product's next message, which may hold any character and so is not safe to show
// as it is. It returns [io.EOF] if the product has finished; any other error says why the stream ended.
func (p *ProductStream) Receive() (string, error) {
	for {
		kind, payload, err := p.stream.ReadFrame(proto.MaxProductMessage)
		if err != nil {
			return "", p.stream.lost(p.ctx, err)
		}
		switch kind {
		case proto.FrameData:
			return string(payload), nil
		case proto.FrameStatus:
			var status proto.ProductStatus
			if json.Unmarshal(payload, &status) == nil {
				p.caps.Store(uint32(status.Caps))
			}
		case proto.FrameEnd:
			if err = endReason(payload); proto.CodeOf(err) == proto.CodeClosed {
				err = io.EOF
			}
			return "", err
		}
	}
}

// Send sends a message: UTF-8 of at most [proto.MaxProductMessage] bytes. If the stream has ended,
// Receive says why.
func (p *ProductStream) Send(message string) error {
	if len(message) > proto.MaxProductMessage {
		return proto.Errorf(proto.CodeTooLarge, "a message of %d bytes is over the limit of %d KiB; send it in pieces", len(message), proto.MaxProductMessage>>10)
	}
	return p.write(proto.FrameData, []byte(message))
}

// CloseSend tells the product that no more messages will come. It can still send.
func (p *ProductStream) CloseSend() error { return p.write(proto.FrameEOF, nil) }

func (p *ProductStream) write(kind proto.FrameKind, payload []byte) error {
	if err := p.stream.WriteFrame(kind, payload); err != nil {
		return p.stream.lost(p.ctx, err)
	}
	return nil
}

// Close ends the stream at once, and may drop what was last sent.
func (p *ProductStream) Close() error { return p.stream.Close() }
