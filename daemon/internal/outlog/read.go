package outlog

import (
	"encoding/binary"
	"errors"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"time"
)

// Records yields, in order, the records that end at or after the offset from.
func (l *Log) Records(from int64) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		l.mu.Lock()
		l.flush()
		first := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].start >= from })
		segments := slices.Clone(l.segments[max(first-1, 0):])
		l.mu.Unlock()
		for more := true; more && len(segments) > 0; segments = segments[1:] {
			s := segments[0]
			file, err := os.Open(l.path(s))
			if errors.Is(err, fs.ErrNotExist) && !s.packed { // packed meanwhile
				s.packed = true
				file, err = os.Open(l.path(s))
			}
			if err != nil {
				continue // dropped meanwhile; the reader sees a gap, as it does for one that cannot be read
			}
			_, _ = scanSegment(file, from, func(r Record) bool {
				more = yield(r)
				return more
			})
			file.Close()
		}
	}
}

// Read returns up to limit bytes of unbroken output, and the offset at which they start: from, or
// later if the output there is not in the log. cols is the screen's width at their end.
func (l *Log) Read(from int64, limit int) (data []byte, start int64, cols int) {
	start = max(from, l.End())
	for r := range l.Records(from) {
		if r.Kind != Output || r.end() <= from {
			continue
		}
		if len(data) == 0 {
			start = max(from, r.Offset)
		} else if r.Offset != start+int64(len(data)) {
			break
		}
		part := r.Data[max(from-r.Offset, 0):]
		if data, cols = append(data, part[:min(len(part), limit-len(data))]...), r.Cols; len(data) == limit {
			break
		}
	}
	return data, start, cols
}

// After returns the offset of the first output that came after t, or the end if none did.
func (l *Log) After(t time.Time) int64 {
	l.mu.Lock()
	l.flush()
	from := l.end.offset
	// A file's time may be a little behind the clock, or rounded down.
	if i := slices.IndexFunc(l.segments, func(s segment) bool { return s.written.Add(2 * time.Second).After(t) }); i >= 0 {
		from = l.segments[i].start
	}
	l.mu.Unlock()
	for r := range l.Records(from) {
		if r.Kind == Output && r.Time.After(t) {
			return r.Offset
		}
	}
	return l.End()
}

// The checkpoint's file is checkpointMagic, its position (8 and 4 bytes, big-endian) and the state.
const checkpointMagic = "purser-checkpoint 1\n"

func (l *Log) checkpointPath() string { return filepath.Join(l.dir, "checkpoint") }

// Checkpoint stores the screen as it is at the log's end. It is not synced: the state carries its
// own checksum, and without it the log is replayed from its start.
func (l *Log) Checkpoint(state []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flush()
	l.saved = l.end // even if it fails: a full disk must not stop segments from being dropped
	file, err := os.OpenFile(l.checkpointPath()+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64([]byte(checkpointMagic), uint64(l.end.offset)), uint32(l.end.marks)))
	if err == nil {
		_, err = file.Write(state)
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(file.Name()))
	}
	err = os.Rename(file.Name(), l.checkpointPath())
	l.gapped = l.gapped && err != nil
	return err
}

func (l *Log) readCheckpoint() (at position, state []byte, ok bool) {
	data, err := os.ReadFile(l.checkpointPath())
	if n := len(checkpointMagic); err == nil && len(data) >= n+12 && string(data[:n]) == checkpointMagic {
		return position{int64(binary.BigEndian.Uint64(data[n:])), int(binary.BigEndian.Uint32(data[n+8:]))}, data[n+12:], true
	}
	return position{}, nil, false
}

// SinceCheckpoint returns how much output a replay would have to get through.
func (l *Log) SinceCheckpoint() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end.offset - l.saved.offset
}

// Replay rebuilds a screen. It offers the checkpoint to restore, and yields what came after it; if
// there is none, or restore refuses it, it yields the whole log.
func (l *Log) Replay(restore func(state []byte) bool) iter.Seq[Record] {
	at, state, ok := l.readCheckpoint()
	if !ok || !restore(state) {
		at = position{}
	}
	return func(yield func(Record) bool) {
		for r := range l.Records(at.offset) {
			if r.Kind == Output && r.Offset < at.offset {
				r.Offset, r.Data = at.offset, r.Data[at.offset-r.Offset:]
			} else if r.Kind != Output && r.Offset == at.offset && at.marks > 0 {
				at.marks--
				continue
			}
			if !yield(r) {
				return
			}
		}
	}
}
