package tunnel

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
)

// end is a tunnel with both its neighbours in the test's hands: the program, and the other end's stream.
type end struct {
	*Tunnel
	program *net.TCPConn
	other   *link.Stream
	tasks   sync.WaitGroup
	refusal error
}

func newEnd(t *testing.T) *end {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	conn, err := net.DialTCP("tcp", nil, l.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	ours, theirs := net.Pipe()
	e := &end{other: link.NewStream(theirs)}
	if e.program, err = l.AcceptTCP(); err != nil {
		t.Fatal(err)
	}
	e.Tunnel = New(link.NewStream(ours), conn, func() error { return e.refusal })
	t.Cleanup(func() {
		_, _, _ = conn.Close(), e.program.Close(), ours.Close()
		e.tasks.Wait()
	})
	return e
}

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return data
}

func TestSendKeepsWithinItsCredit(t *testing.T) {
	for credit, want := range map[uint32]int{1000: proto.PortWindow + 1000, 1<<32 - 1: 2 * proto.PortWindow} {
		e, data := newEnd(t), random(3*proto.PortWindow)
		e.tasks.Go(func() { _, _ = e.program.Write(data); _ = e.program.CloseWrite() })
		e.tasks.Go(func() { _, _ = e.Send(t.Context()); e.stream.Close() })
		var got []byte
		for {
			_, payload, err := e.other.ReadFrame(proto.MaxRequest)
			if got = append(got, payload...); err != nil {
				break
			} else if len(got) == proto.PortWindow {
				_ = e.Take(proto.FrameCredit, binary.BigEndian.AppendUint32(nil, credit))
				e.Cut() // so that it gives up when that is spent
			}
		}
		if !bytes.Equal(got, data[:want]) {
			t.Errorf("with a credit of %d it sent %d bytes, want %d", credit, len(got), want)
		}
	}
}

func TestAWindowIsTakenWithoutWaitingAndNoMore(t *testing.T) {
	e, data := newEnd(t), random(proto.PortWindow)
	for rest, size := data, 1; len(rest) > 0; rest, size = rest[size:], min(3*size, len(rest)-size) {
		if err := e.Take(proto.FrameData, rest[:size]); err != nil {
			t.Fatal(err)
		}
	}
	if err := e.Take(proto.FrameData, []byte{0}); proto.CodeOf(err) != proto.CodeTooLarge {
		t.Errorf("past the window: %v", err)
	}
	_ = e.Take(proto.FrameEOF, nil)
	e.tasks.Go(func() { _, _ = e.Deliver(t.Context()) })
	if got, err := io.ReadAll(e.program); err != nil || !bytes.Equal(got, data) {
		t.Errorf("the program read %d bytes, %v", len(got), err)
	}
}

func TestWhatCameBeforeACutIsDeliveredButIsNotWhole(t *testing.T) {
	e := newEnd(t)
	_ = e.Take(proto.FrameData, []byte("half"))
	e.Cut()
	if n, err := e.Deliver(t.Context()); n != 4 || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %d, %v", n, err)
	}
}

func TestNothingPassesEitherWayOnceItIsNotAllowed(t *testing.T) {
	e := newEnd(t)
	_, _ = e.Take(proto.FrameData, []byte("queued")), e.Take(proto.FrameEOF, nil)
	_, _ = e.program.Write([]byte("answer"))
	_, e.refusal = e.other.Close(), errors.New("revoked")
	for name, pass := range map[string]func(context.Context) (int64, error){"Send": e.Send, "Deliver": e.Deliver} {
		if n, err := pass(t.Context()); n != 0 || !errors.Is(err, e.refusal) {
			t.Errorf("%s passed %d bytes, %v", name, n, err)
		}
	}
}

func TestAResetThatAWriteMetIsNotSentAsAnEnd(t *testing.T) {
	e := newEnd(t)
	_, _, _ = e.program.SetLinger(0), e.program.Close(), e.other.Close()
	e.Cut()
	for err := error(nil); !errors.Is(err, ErrBroken); _, err = e.Deliver(t.Context()) {
		_ = e.Take(proto.FrameData, []byte("x"))
	}
	if _, err := e.Send(t.Context()); !errors.Is(err, ErrBroken) {
		t.Errorf("got %v", err)
	}
}
