package transfer

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"hash"
	"io"
	"io/fs"

	"golang.org/x/crypto/blake2b"

	"github.com/purserhq/purser/proto"
)

const (
	// chunk is the most that a FrameData is given.
	chunk = 128 << 10
	// maxDepth bounds the folders within folders, since each is held open.
	maxDepth = 128
	maxNotes = 100
)

// Stream carries a transfer. Its errors are passed on as they are, and should be a [*proto.Error]; one
// with proto.CodeUnreachable or proto.CodeStopped leaves the transfer to be resumed.
type Stream interface {
	ReadFrame(limit int) (proto.FrameKind, []byte, error)
	WriteFrame(kind proto.FrameKind, payload []byte) error
}

// Options are the same for both ends.
type Options struct {
	// Path names this end in errors.
	Path string
	// Off, if it is set, reports whether an entry is out of bounds, by its path within the transfer. A
	// sender leaves it out, and a receiver refuses the transfer. info is nil for what is not there yet.
	Off func(within string, folder bool, info fs.FileInfo) bool
	// Progress, if it is set, is called often.
	Progress func(proto.Copied)
}

// tally is what both ends count.
type tally struct {
	Options
	copied proto.Copied
}

func (t *tally) off(within string, folder bool, info fs.FileInfo) bool {
	return t.Off != nil && t.Off(within, folder, info)
}

func (t *tally) add(files int, bytes int64) {
	t.copied.Files, t.copied.Bytes = t.copied.Files+files, t.copied.Bytes+bytes
	if t.Progress != nil {
		t.Progress(t.copied)
	}
}

func (t *tally) note(o proto.Oddment) {
	if t.copied.NoteCount++; len(t.copied.Notes) < maxNotes {
		t.copied.Notes = append(t.copied.Notes, o)
	}
	if o.Failed {
		t.copied.Failed++
	}
}

func (t *tally) explain(within string, err error) error { return Explain(join(t.Path, within), err) }

// join is path.Join for a folder's path and a path within it, either of which may be ".".
func join(dir, within string) string {
	switch {
	case within == ".":
		return dir
	case dir == ".":
		return within
	case dir == "/":
		return dir + within
	}
	return dir + "/" + within
}

func writeStep(s Stream, step proto.Step) error {
	payload, err := json.Marshal(step)
	if err != nil {
		return err
	}
	return s.WriteFrame(proto.FrameItem, payload)
}

// newSum is BLAKE2b-256. On a processor without SHA instructions, SHA-256 would halve a transfer's speed.
func newSum() hash.Hash {
	sum, _ := blake2b.New256(nil) // only a key can be wrong
	return sum
}

func checksum(sum hash.Hash) string { return "blake2b-256:" + hex.EncodeToString(sum.Sum(nil)) }

// sumOf hashes the next size bytes of r.
func sumOf(ctx context.Context, r io.Reader, size int64, buf []byte) (hash.Hash, error) {
	sum := newSum()
	for size > 0 {
		n, err := io.ReadFull(r, buf[:min(size, int64(len(buf)))])
		if err == nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			return nil, err
		}
		sum.Write(buf[:n])
		size -= int64(n)
	}
	return sum, nil
}

func key(within string) string {
	sum := sha256.Sum256([]byte(within))
	return hex.EncodeToString(sum[:16])
}
