package daemon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"unicode/utf8"

	"github.com/purserhq/purser/daemon/internal/product"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
)

// productRelay is a caller's stream to a product.
type productRelay struct {
	*call
	product *product.Conn

	// mu is never held during a write, so a side that has stopped reading cannot put off a revocation.
	mu sync.Mutex
	// held is all that the caller has held during the stream, and through the grant that last gave each.
	held    access.Caps
	through map[access.Caps]string

	toProduct, toCaller productSide
}

// productSide is one end of a productRelay, and what that end was last told that the caller holds.
type productSide struct {
	mu    sync.Mutex
	told  access.Caps
	write func(proto.FrameKind, []byte) error
}

func (c *call) openProduct(ctx context.Context) (err error) {
	var args proto.ProductArgs
	if err := c.args(&args); err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer func() { end(err) }()
	r := &productRelay{call: c, through: map[access.Caps]string{}}
	changed := c.d.gate.Next()
	held, err := r.review()
	if err != nil {
		return err
	}
	c.onPolicy(ctx, changed, func() {
		if _, err := r.review(); err != nil {
			c.cancel(err)
		}
	})
	if err := r.dial(ctx, held, args.Params); err != nil {
		c.recordAdmission(err)
		return err
	}
	c.helpers.Go(func() {
		<-ctx.Done()
		r.product.End(endOfRelay(context.Cause(ctx)))
	})
	e := c.entry(audit.ProductOpened)
	e.On, e.Caps, e.Detail = string(c.target), held.Strongest().String(), r.product.Name
	e.Grant = c.d.gate.Decide(c.who, held, c.target).Grant
	c.d.audit.Repeat(e)
	err = r.run(ctx, changed, held)
	e.Event, e.Caps, e.Grant, e.Detail = audit.ProductClosed, "", "", e.Detail+": "+string(endOfRelay(err).Code)
	if c.d.audit.Repeat(e); proto.CodeOf(err) != proto.CodeClosed {
		return err
	}
	// The door's last words wait only a second, and a caller who is behind must still hear that it has had all.
	end(err)
	return c.WriteJSON(proto.FrameEnd, proto.AsError(err))
}

// endOfRelay is the reason for a stream's end, as a product and the audit log are given it.
func endOfRelay(err error) *proto.Error {
	if reason, ok := errors.AsType[*proto.Error](err); ok {
		return reason
	}
	return proto.Errorf(proto.CodeDetached, "the caller has left")
}

// dial finds a product that accepts the caller.
func (r *productRelay) dial(ctx context.Context, held access.Caps, params json.RawMessage) error {
	who := r.who
	who.Name = r.d.name(who)
	conn, answer, err := r.d.products.Dial(ctx, proto.ProductCall{Target: r.target, Principal: who, Local: who.Local, Caps: held, Params: params})
	switch {
	case errors.Is(err, product.ErrNotServed):
		return r.aim.absent
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return err
	case answer.Accept:
		r.product = conn
		return nil
	}
	conn.Close()
	if answer.Needs == 0 {
		return fromProduct(*cmp.Or(answer.Error, &proto.Error{Code: proto.CodeRefused}))
	} else if verdict := r.d.gate.Decide(r.who, answer.Needs, r.target); !verdict.Allowed {
		return proto.Errorf(proto.CodeDenied, "%s", verdict.Reason(r.d.team.identity().name, r.target))
	}
	return proto.Errorf(proto.CodeDenied, "the product %s wants %s, and was told that you hold %s; try again", conn.Name, answer.Needs, held.Strongest())
}

// fromProduct bounds a product's error, and makes it safe to show.
func fromProduct(e proto.Error) error {
	if e.Code = proto.Code(proto.Clean(string(e.Code), proto.MaxName)); e.Code == "" {
		e.Code = proto.CodeFailed
	}
	if e.Message = proto.Clean(e.Message, proto.MaxAlert); e.Message == "" {
		e.Message = "the product gave no reason"
	}
	return &e
}

// review returns what the caller holds now, or why the stream must end: they have lost something that they held.
func (r *productRelay) review() (access.Caps, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.who.Local && !r.d.gate.Current() {
		return 0, errLapsed
	}
	for one := access.View; one < access.Operate; one <<= 1 {
		switch verdict := r.d.gate.Decide(r.who, one, r.target); {
		case verdict.Allowed:
			r.held, r.through[one] = r.held|one, verdict.Grant
		case r.held&one == 0 && one != access.View:
		case verdict.Expired && verdict.Grant == r.through[one]: // and not some other that ran out before
			return 0, proto.Errorf(proto.CodeAccessExpired, "your access has expired")
		default:
			return 0, proto.Errorf(proto.CodeAccessRevoked, "your access was revoked")
		}
	}
	return r.held, nil
}

// pass writes a frame to one side if the caller may still have the stream, after any news of wider
// capabilities. With a zero kind it writes only the news.
func (r *productRelay) pass(to *productSide, kind proto.FrameKind, payload []byte) error {
	to.mu.Lock()
	defer to.mu.Unlock()
	held, err := r.review()
	if err == nil && held != to.told {
		var status []byte
		if status, err = json.Marshal(proto.ProductStatus{Caps: held}); err == nil {
			to.told, err = held, to.write(proto.FrameStatus, status)
		}
	}
	if err != nil || kind == 0 {
		return err
	}
	return to.write(kind, payload)
}

// run relays until the stream ends, and returns why.
func (r *productRelay) run(ctx context.Context, changed <-chan struct{}, held access.Caps) error {
	if err := r.reply(proto.ProductStatus{Caps: held}); err != nil {
		return err
	}
	r.toCaller.told, r.toCaller.write = held, r.WriteFrame
	r.toProduct.told, r.toProduct.write = held, func(kind proto.FrameKind, payload []byte) error {
		_ = r.product.WriteFrame(kind, payload) // if it has gone, its last messages are still to be read
		return nil
	}
	for _, to := range [...]*productSide{&r.toProduct, &r.toCaller} {
		r.onPolicy(ctx, changed, func() { _ = r.pass(to, 0, nil) }) // what fails here ends the stream elsewhere
	}
	sending := true
	r.listen(func(kind proto.FrameKind, payload []byte) error {
		switch {
		case kind == proto.FrameEOF && sending:
			sending = false
			return r.pass(&r.toProduct, kind, nil)
		case kind != proto.FrameData:
			return nil
		case !sending:
			return proto.Errorf(proto.CodeInvalid, "a message came after you said that none would; open another stream")
		case !utf8.Valid(payload):
			return proto.Errorf(proto.CodeInvalid, "a message to a product must be UTF-8; encode bytes as text")
		}
		return r.pass(&r.toProduct, kind, payload)
	})
	for {
		if err := r.hearProduct(ctx); err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return err
		}
	}
}

// hearProduct passes on the product's next frame.
func (r *productRelay) hearProduct(ctx context.Context) error {
	kind, payload, err := r.product.ReadFrame(proto.MaxProductMessage)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case proto.CodeOf(err) == proto.CodeTooLarge:
		return proto.Errorf(proto.CodeTooLarge, "the product %s sent a message over the limit of %d KiB; it must send it in pieces", r.product.Name, proto.MaxProductMessage>>10)
	case err != nil:
		r.d.products.Doubt()
		return proto.Errorf(proto.CodeUnreachable, "the product %s has gone; try again once it is running", r.product.Name)
	case kind == proto.FrameEnd:
		var reason proto.Error
		_ = json.Unmarshal(payload, &reason) // it has ended, with or without a reason
		return fromProduct(reason)
	case kind != proto.FrameData:
		return nil
	case !utf8.Valid(payload):
		return proto.Errorf(proto.CodeFailed, "the product %s sent a message that is not UTF-8; it must encode bytes as text", r.product.Name)
	}
	return r.pass(&r.toCaller, kind, payload)
}
