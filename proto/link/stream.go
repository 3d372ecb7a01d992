// Package link carries the protocol: lines and frames on a stream, streams over WebSockets, and
// many streams over a machine's one link.
package link

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"net"
	"slices"
	"sync"

	"github.com/purserhq/purser/proto"
)

const frameHeader = 5

// keepBuffer is the largest buffer that a stream holds on to between frames, unless they are of data.
const keepBuffer = 64 << 10

// tooLarge reports whether a buffer is more than a stream should hold for frames of a kind.
func tooLarge(buf []byte, kind proto.FrameKind) bool {
	return cap(buf) > keepBuffer && (kind != proto.FrameData || cap(buf) > bulkSize)
}

// Stream reads and writes lines of JSON and frames. One goroutine may read while any number write.
type Stream struct {
	conn net.Conn
	r    *bufio.Reader
	in   []byte

	mu  sync.Mutex
	out []byte
}

// NewStream takes over conn.
func NewStream(conn net.Conn) *Stream { return &Stream{conn: conn, r: bufio.NewReader(conn)} }

// Close closes the connection, and ends any read or write.
func (s *Stream) Close() error { return s.conn.Close() }

// ReadLine decodes the next line into v. A line past limit, or one that is not the JSON expected,
// gives a *proto.Error; any other error is the connection's.
func (s *Stream) ReadLine(v any, limit int) error {
	var line []byte
	for {
		part, err := s.r.ReadSlice('\n')
		if line = append(line, part...); len(line) > limit {
			return proto.Errorf(proto.CodeTooLarge, "the message is over the limit of %d KiB; send less at once", limit>>10)
		}
		if err == nil || errors.Is(err, io.EOF) && json.Valid(line) {
			break
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return err
		}
	}
	if err := json.Unmarshal(line, v); err != nil {
		return proto.Errorf(proto.CodeInvalid, "the message is malformed (%v); send one JSON object on a line", err)
	}
	return nil
}

// WriteLine writes v as a line of JSON.
func (s *Stream) WriteLine(v any) error {
	line, err := json.Marshal(v)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err = s.conn.Write(append(line, '\n'))
	return err
}

// ReadFrame returns the next frame. The payload is valid until the next read.
func (s *Stream) ReadFrame(limit int) (proto.FrameKind, []byte, error) {
	head, err := s.r.Peek(frameHeader)
	if err != nil {
		return 0, nil, err
	}
	kind, size := proto.FrameKind(head[0]), int64(binary.BigEndian.Uint32(head[1:]))
	if size > int64(limit) {
		return 0, nil, proto.Errorf(proto.CodeTooLarge, "a frame of %d bytes is over the limit of %d KiB; send smaller ones", size, limit>>10)
	}
	if tooLarge(s.in, kind) {
		s.in = nil
	}
	s.in = slices.Grow(s.in[:0], frameHeader+int(size))[:frameHeader+size]
	if _, err := io.ReadFull(s.r, s.in); err != nil {
		return 0, nil, err
	}
	return kind, s.in[frameHeader:], nil
}

// WriteFrame writes one frame, in one write.
func (s *Stream) WriteFrame(kind proto.FrameKind, payload []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, err := s.conn.Write(s.encode(kind, payload))
	if tooLarge(s.out, kind) {
		s.out = nil
	}
	return err
}

func (s *Stream) encode(kind proto.FrameKind, payload []byte) []byte {
	s.out = append(binary.BigEndian.AppendUint32(append(s.out[:0], byte(kind)), uint32(len(payload))), payload...)
	return s.out
}

// maxOffer is a size that a socket takes whole or not at all.
const maxOffer = 1024

// OfferFrame writes a small frame if the connection can take it without any waiting, and reports
// whether it did. Only a local socket can.
func (s *Stream) OfferFrame(kind proto.FrameKind, payload []byte) bool {
	conn, ok := s.conn.(interface{ Offer([]byte) (bool, error) })
	if !ok || len(payload) > maxOffer || !s.mu.TryLock() {
		return false
	}
	defer s.mu.Unlock()
	taken, err := conn.Offer(s.encode(kind, payload))
	if err != nil { // half a frame went out, so nothing more can follow
		s.conn.Close()
	}
	return taken
}

// dataFrame is the size in which a run of data is sent.
const dataFrame = 64 << 10

// WriteData sends all of r as FrameData, and then FrameEOF.
func (s *Stream) WriteData(r io.Reader) error {
	for buffer := make([]byte, dataFrame); ; {
		n, err := r.Read(buffer)
		if n > 0 {
			if err := s.WriteFrame(proto.FrameData, buffer[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return s.WriteFrame(proto.FrameEOF, nil)
		} else if err != nil {
			return err
		}
	}
}

// ReadData copies FrameData to w until FrameEOF, and refuses more than limit bytes. It returns how many there were.
func (s *Stream) ReadData(w io.Writer, limit int64) (total int64, _ error) {
	for {
		kind, payload, err := s.ReadFrame(proto.MaxRequest)
		if total += int64(len(payload)); err != nil || kind == proto.FrameEOF {
			return total, err
		} else if kind != proto.FrameData {
			return total, proto.Errorf(proto.CodeInvalid, "a frame of kind %d came in a run of data; end the run first", kind)
		} else if total > limit {
			return total, proto.Errorf(proto.CodeTooLarge, "the data is over the limit of %d MiB; send less", limit>>20)
		} else if _, err := w.Write(payload); err != nil {
			return total, err
		}
	}
}

// NextFrame waits for a frame, and returns its kind without reading it.
func (s *Stream) NextFrame() (proto.FrameKind, error) {
	head, err := s.r.Peek(1)
	if err != nil {
		return 0, err
	}
	return proto.FrameKind(head[0]), nil
}

// WriteJSON writes a frame that holds v as JSON.
func (s *Stream) WriteJSON(kind proto.FrameKind, v any) error {
	payload, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return s.WriteFrame(kind, payload)
}
