package product

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
)

const (
	// A product has proofTimeout to prove itself, and then answerTimeout to accept or refuse a caller.
	proofTimeout  = 5 * time.Second
	answerTimeout = 30 * time.Second
	maxGreeting   = 1 << 10
	// partingTimeout is how long it has to take the reason that a stream has ended.
	partingTimeout = time.Second
)

// ErrNotServed says that no live product serves a target.
var ErrNotServed = errors.New("no product serves it")

// Conn is a connection to a product that has proved itself.
type Conn struct {
	*link.Stream
	// Name is the product's.
	Name   string
	socket net.Conn
	// proof is the daemon's, which has yet to be sent.
	proof string
}

// Dial connects to the newest live product that serves the call's target, and returns its answer.
func (r *Registry) Dial(ctx context.Context, call proto.ProductCall) (*Conn, proto.ProductAnswer, error) {
	var answer proto.ProductAnswer
	for _, p := range r.read() {
		if p.fault != nil || !p.Serves(call.Target) {
			continue
		}
		conn, err := connect(ctx, p)
		if ctx.Err() != nil && err != nil {
			return nil, answer, context.Cause(ctx)
		} else if p.fault = err; err != nil {
			if r.complain(p) {
				r.Doubt()
			}
			continue
		}
		if err := conn.exchange(ctx, answerTimeout, proto.ProductGreeting{Proof: conn.proof, Call: &call}, &answer, proto.MaxRequest); err != nil {
			conn.Close()
			return nil, answer, proto.Errorf(proto.CodeUnreachable, "the product %s did not answer (%s); try again, or restart it", p.Name, cause(err))
		}
		return conn, answer, nil
	}
	return nil, answer, ErrNotServed
}

// connect has whoever listens at p's endpoint prove that it is p. All that they hear is a nonce.
func connect(ctx context.Context, p Product) (*Conn, error) {
	socket, err := (&net.Dialer{Timeout: proofTimeout}).DialContext(ctx, "tcp", p.Endpoint)
	if err != nil {
		return nil, fmt.Errorf("it is stale: nothing listens at %s (%s); start the product, or remove the receipt", p.Endpoint, cause(err))
	}
	conn, nonce := &Conn{Stream: link.NewStream(socket), Name: p.Name, socket: socket}, rand.Text()
	var theirs proto.ProductGreeting
	if err = conn.exchange(ctx, proofTimeout, proto.ProductGreeting{Nonce: nonce}, &theirs, maxGreeting); err == nil {
		var want string
		if want, conn.proof = p.Proofs(nonce, theirs.Nonce); hmac.Equal([]byte(theirs.Proof), []byte(want)) {
			return conn, nil
		}
		err = errors.New("its proof is wrong")
	}
	socket.Close()
	return nil, fmt.Errorf("it is stale: what listens at %s did not show that it holds the token (%s); restart the product, or remove the receipt", p.Endpoint, cause(err))
}

// exchange writes a line and reads one.
func (c *Conn) exchange(ctx context.Context, timeout time.Duration, say, hear any, limit int) error {
	defer context.AfterFunc(ctx, func() { c.Close() })()
	_ = c.socket.SetDeadline(time.Now().Add(timeout)) // a closed connection fails the write
	if err := c.WriteLine(say); err != nil {
		return err
	} else if err := c.ReadLine(hear, limit); err != nil {
		return err
	}
	return c.socket.SetDeadline(time.Time{})
}

// End stops a read at once, tells the product why if it will take that, and closes the connection.
func (c *Conn) End(reason *proto.Error) {
	_ = c.socket.SetReadDeadline(time.Now()) // a product that has gone needs no last words
	_ = c.socket.SetWriteDeadline(time.Now().Add(partingTimeout))
	_ = c.WriteJSON(proto.FrameEnd, reason)
	c.Close()
}

// cause says what went wrong with a connection, without its addresses.
func cause(err error) string {
	if e, ok := errors.AsType[*net.OpError](err); ok {
		err = e.Err
	}
	switch _, malformed := errors.AsType[*proto.Error](err); {
	case malformed:
		return "it speaks another protocol"
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "it took too long"
	case errors.Is(err, io.EOF):
		return "it hung up"
	}
	return err.Error()
}
