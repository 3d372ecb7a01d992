package outlog

import (
	"bufio"
	"context"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"
)

// packSize is how much is compressed together, and so about what a read decodes in vain.
const packSize = 64 << 10

// SetLimits changes the limits. The next Trim applies them.
func (l *Log) SetLimits(limits Limits) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limits = limits
}

// Size returns what the log takes on disk, besides its checkpoint.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size()
}

// Finish says that nothing more will be added, so that no screen will be rebuilt and the last segment is full too.
func (l *Log) Finish() {
	l.Rest()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.finished = true
	_ = os.Remove(l.checkpointPath()) // if it stays, it goes with the directory
}

func (l *Log) size() (total int64) {
	for _, s := range l.segments {
		total += s.size
	}
	return total
}

// Trim drops the oldest segments until the log is within its limits. It never drops what a replay
// needs: if that is in the way it returns false, to be called again after a checkpoint.
func (l *Log) Trim() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for total, now := l.size(), l.now(); len(l.segments) > 0; l.segments = l.segments[1:] {
		first, only := l.segments[0], len(l.segments) == 1
		if now.Sub(first.written) <= l.limits.MaxAge && (only || total <= l.limits.MaxSize) {
			break
		}
		if !l.finished && (only && l.saved != l.end || !only && l.saved.offset <= l.segments[1].start) {
			return false
		}
		if only {
			l.closeFile()
		}
		_ = os.Remove(l.path(first)) // one that stays is found again by the next Open
		total -= first.size
	}
	return true
}

// Backlog reports whether there are full segments to pack, and whether that cannot wait for a
// quiet moment because the log is filling up.
func (l *Log) Backlog() (some, urgent bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	some = l.unpacked() >= 0
	return some, some && l.size() > l.limits.MaxSize/2
}

func (l *Log) unpacked() int {
	full := l.segments
	if !l.finished {
		full = full[:max(len(full)-1, 0)]
	}
	return slices.IndexFunc(full, func(s segment) bool { return !s.packed })
}

// Pack compresses the full segments. Only one call may run at a time.
func (l *Log) Pack(ctx context.Context) error {
	encoder, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(packSize), zstd.WithEncoderCRC(false), zstd.WithAllLitEntropyCompression(true))
	if err != nil {
		return err
	}
	for ctx.Err() == nil {
		l.mu.Lock()
		i := l.unpacked()
		if i < 0 {
			l.mu.Unlock()
			return nil
		}
		plain := l.segments[i]
		l.mu.Unlock()
		temp := l.path(plain) + ".new"
		size, err := pack(l.path(plain), temp, plain.written, encoder)
		if err = l.replace(plain, temp, size, err); err != nil {
			return err
		}
	}
	return nil
}

// replace puts a packed file in a segment's place, unless packing failed or the segment has gone.
func (l *Log) replace(plain segment, temp string, size int64, err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer os.Remove(temp)
	i := slices.Index(l.segments, plain)
	if i < 0 {
		return nil
	}
	done := plain
	done.packed, done.size = true, size
	if err == nil {
		err = os.Rename(temp, l.path(done))
	}
	if err != nil {
		return err
	}
	l.segments[i] = done
	return os.Remove(l.path(plain))
}

func pack(from, to string, written time.Time, encoder *zstd.Encoder) (int64, error) {
	in, err := os.Open(from)
	if err != nil {
		return 0, err
	}
	defer in.Close()
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	out := bufio.NewWriter(file) // keeps the first error for Flush
	size, _ := out.WriteString(segmentMagic)
	var (
		batch, record []byte
		first         Record
		end           int64
	)
	emit := func() {
		record = encoder.EncodeAll(batch, append(record[:0], make([]byte, headerSize)...))
		seal(record, Record{Kind: packed, Offset: first.Offset, Time: first.Time}, end)
		n, _ := out.Write(record)
		size, batch = size+n, batch[:0]
	}
	_, err = scanSegment(in, 0, func(r Record) bool {
		for rest := r.Data; ; r.Offset = end {
			r.Data, rest = rest[:min(len(rest), packSize)], rest[min(len(rest), packSize):]
			if end = r.end(); len(batch) == 0 {
				first = r
			}
			if batch = appendRecord(batch, r); len(batch) >= packSize {
				emit()
			}
			if len(rest) == 0 {
				return true
			}
		}
	})
	if len(batch) > 0 {
		emit()
	}
	// Synced, because it is about to replace the only copy; dated, because age counts from the output.
	return int64(size), errors.Join(err, out.Flush(), file.Sync(), os.Chtimes(to, written, written))
}
