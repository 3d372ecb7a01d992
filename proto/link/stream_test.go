package link

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/purserhq/purser/proto"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tape is a connection that reads back what was written to it.
type tape struct {
	net.Conn
	data   bytes.Buffer
	writes int
}

func (c *tape) Read(p []byte) (int, error) { return c.data.Read(p) }

func (c *tape) Write(p []byte) (int, error) {
	c.writes++
	return c.data.Write(p)
}

func streamOf(data []byte) *Stream { return NewStream(&tape{data: *bytes.NewBuffer(data)}) }

func TestReadLine(t *testing.T) {
	const limit = 8 << 10
	quoted := func(size int) string { return `"` + strings.Repeat("x", size-3) + "\"\n" }
	for input, want := range map[string]proto.Code{
		quoted(limit):     "",
		`"no newline"`:    "",
		quoted(limit + 1): proto.CodeTooLarge,
		"nonsense\n":      proto.CodeInvalid,
		"7\n":             proto.CodeInvalid,
		"\n":              proto.CodeInvalid,
		`"cut sho`:        proto.CodeFailed,
		"":                proto.CodeFailed,
	} {
		if err := streamOf([]byte(input)).ReadLine(new(string), limit); proto.CodeOf(err) != want {
			t.Errorf("%.20q: got %v, want %q", input, err, want)
		}
	}
}

func TestFramesFollowALine(t *testing.T) {
	conn := new(tape)
	s := NewStream(conn)
	payloads := [][]byte{{}, []byte("a\nb"), make([]byte, 2*keepBuffer), []byte("after")}
	check(t, s.WriteLine("two\nlines"))
	for _, payload := range payloads {
		check(t, s.WriteFrame(proto.FrameInput, payload))
	}
	check(t, s.WriteJSON(proto.FrameResize, proto.Size{Cols: 3, Rows: 4}))
	var line string
	if err := s.ReadLine(&line, 100); err != nil || line != "two\nlines" || conn.writes != 6 {
		t.Fatalf("got %q and %v, in %d writes", line, err, conn.writes)
	}
	for _, want := range payloads {
		if kind, got, err := s.ReadFrame(len(want)); err != nil || kind != proto.FrameInput || !bytes.Equal(got, want) {
			t.Fatalf("got kind %d, %d bytes and %v", kind, len(got), err)
		}
	}
	if _, got, err := s.ReadFrame(100); err != nil || string(got) != `{"cols":3,"rows":4}` {
		t.Fatalf("got %s, %v", got, err)
	}
	if cap(s.in) > keepBuffer || cap(s.out) > keepBuffer {
		t.Error("a large buffer was kept")
	}
}

func TestBadFrames(t *testing.T) {
	if _, _, err := streamOf([]byte("\x01\xff\xff\xff\xff")).ReadFrame(proto.MaxMessage); proto.CodeOf(err) != proto.CodeTooLarge {
		t.Errorf("a huge frame gave %v", err)
	}
	if _, _, err := streamOf([]byte("\x01\x00\x00\x00\x09short")).ReadFrame(100); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a cut frame gave %v", err)
	}
}

func FuzzReadLine(f *testing.F) {
	for _, seed := range []string{"", "{}\n{}", `{"op":"a"}`, "[1,\n2]\n", strings.Repeat(" ", 70) + "1\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 64
		line := bytes.SplitAfterN(data, []byte("\n"), 2)[0]
		err := streamOf(data).ReadLine(new(json.RawMessage), limit)
		if (err == nil) != (len(line) <= limit && json.Valid(line)) {
			t.Fatalf("%q gave %v", line, err)
		}
	})
}

func FuzzReadFrame(f *testing.F) {
	for _, seed := range []string{"", "\x01\x00\x00\x00\x00", "\x10\x00\x00\x00\x02hi\x11\x00", "\x01\xff\xff\xff\xff"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		const limit = 64
		in, out := streamOf(data), new(tape)
		for {
			kind, payload, err := in.ReadFrame(limit)
			if err != nil {
				return
			}
			check(t, NewStream(out).WriteFrame(kind, payload))
			if len(payload) > limit || !bytes.HasPrefix(data, out.data.Bytes()) {
				t.Fatalf("%q was read as %q", data, out.data.Bytes())
			}
		}
	})
}
