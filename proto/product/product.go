// Package product lets a program serve its own kind of target behind Purser's daemon. The daemon
// admits each caller, says who they are and what they hold, and relays text messages both ways. The
// program decides what each capability means. docs/examples/notes is a whole product.
package product

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/link"
)

const (
	// Any local user can connect, and has greetingTimeout to prove that it is the daemon.
	greetingTimeout = 10 * time.Second
	maxGreeting     = 1 << 10
	maxConnections  = 1024
	// partingTimeout is how long the daemon has to take a closing server's last words.
	partingTimeout = time.Second
	acceptPause    = 50 * time.Millisecond
)

// Settings say what a product serves.
type Settings struct {
	// Home is the daemon's. The default is [home.Default].
	Home home.Dir
	// Name names the receipt. A product that starts under a running one's name takes over from it.
	Name string
	// Kinds are the kinds of target that it serves, such as "notes" for notes:NAME.
	Kinds []string
	// Names, if there are any, are the only targets that it serves, so that several products can share a kind.
	Names []string
}

// Handler serves one caller, in a goroutine of its own. An error from before [Call.Accept] is the caller's
// refusal, and one from after is why their stream ends; a [*proto.Error] keeps its code. ctx ends when
// the caller leaves or loses a capability, or the server is closed, and the handler must then return.
type Handler func(ctx context.Context, call *Call) error

// Server is a product that is being served.
type Server struct {
	listener net.Listener
	receipt  receipt
	handle   Handler
	stop     context.CancelCauseFunc
	serving  sync.WaitGroup
}

// Listen listens on loopback, writes the receipt by which the daemon finds the product, and serves
// until Close. The daemon need not be running, and may restart.
func Listen(settings Settings, handle Handler) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &Server{listener: listener, handle: handle}
	if s.receipt, err = writeReceipt(settings, listener.Addr().String()); err != nil {
		listener.Close()
		return nil, err
	}
	ctx, stop := context.WithCancelCause(context.Background())
	s.stop = stop
	s.serving.Go(func() { s.accept(ctx) })
	return s, nil
}

// Close removes the receipt, ends every stream, and waits for the handlers.
func (s *Server) Close() error {
	err := s.receipt.remove()
	s.stop(proto.Errorf(proto.CodeStopped, "the product %s was stopped; try again once it is running", s.receipt.name))
	s.listener.Close()
	s.serving.Wait()
	return err
}

func (s *Server) accept(ctx context.Context) {
	slots := make(chan struct{}, maxConnections)
	for {
		conn, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, most likely
			time.Sleep(acceptPause)
			continue
		}
		select {
		case slots <- struct{}{}:
			s.serving.Go(func() {
				s.serve(ctx, conn)
				<-slots
			})
		default:
			conn.Close()
		}
	}
}

func (s *Server) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	stream := link.NewStream(conn)
	_ = conn.SetDeadline(time.Now().Add(greetingTimeout)) // a closed connection fails the read
	release := context.AfterFunc(ctx, func() { conn.Close() })
	admitted := s.greet(stream)
	if !release() || admitted == nil {
		return
	}
	_ = conn.SetDeadline(time.Time{})
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now().Add(partingTimeout)) })()
	serveCall(ctx, stream, *admitted, s.handle)
}

// greet proves that this is the product, and returns the call if the other side proves that it is the daemon.
func (s *Server) greet(stream *link.Stream) *proto.ProductCall {
	var first, last proto.ProductGreeting
	if stream.ReadLine(&first, maxGreeting) != nil {
		return nil
	}
	nonce := rand.Text()
	ours, theirs := s.receipt.Proofs(first.Nonce, nonce)
	if stream.WriteLine(proto.ProductGreeting{Nonce: nonce, Proof: ours}) != nil || stream.ReadLine(&last, proto.MaxRequest) != nil ||
		!hmac.Equal([]byte(last.Proof), []byte(theirs)) {
		return nil
	}
	return last.Call
}
