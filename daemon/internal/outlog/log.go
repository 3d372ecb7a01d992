// Package outlog stores one pane's output in a directory: timestamped records in segments, which
// are compressed once full and dropped by size and age, and a checkpoint of the screen from which
// the rest can be replayed.
//
// A write that fails, as on a full disk, costs those records and leaves a gap. It never stops the pane.
package outlog

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	maxSegment = 4 << 20
	// flushSize is how much waits in memory at most. The keeper still holds it.
	flushSize = 128 << 10
	// mergeWindow joins output that comes this close together into one record.
	mergeWindow = 10 * time.Millisecond
	// maxMarks bounds the records between two bytes of output. A checkpoint covers any more.
	maxMarks = 10000

	plainExt, packedExt = ".log", ".zlog"
)

// Limits bound a log.
type Limits struct {
	// MaxSize is the most that it takes on disk, in bytes.
	MaxSize int64
	MaxAge  time.Duration
}

// segment is a file, named by the offset at which it starts.
type segment struct {
	start, size    int64
	began, written time.Time
	packed         bool
}

// position is a point in the log: so many records other than output after an offset.
type position struct {
	offset int64
	marks  int
}

// Log is one pane's log. It is safe for concurrent use.
type Log struct {
	dir string
	now func() time.Time

	mu       sync.Mutex
	limits   Limits
	segments []segment
	end      position
	saved    position // of the checkpoint
	flushed  int64
	file     *os.File // the last segment, while the pane is busy
	fault    error
	gapped   bool // a write has failed since the last checkpoint
	finished bool

	cols, rows int

	// pending holds records not yet written. If open, its last is output that may still grow.
	pending      []byte
	pendingStart int64
	open         bool
	openAt       int
	openTime     time.Time
}

// Open reads the state of the log in dir, and cuts off a record that a crash tore.
func Open(dir string, limits Limits, now func() time.Time) (*Log, error) {
	l, err := list(dir, limits, now)
	if err == nil {
		err = l.recoverEnd()
	}
	if err != nil {
		return nil, err
	}
	if saved, _, ok := l.readCheckpoint(); ok {
		if l.saved = saved; saved.offset > l.end.offset || saved.offset == l.end.offset && saved.marks > l.end.marks {
			l.end = saved
		}
	}
	l.flushed = l.end.offset
	return l, nil
}

// OpenFinished is Open for a log that was finished at the offset end. It reads no record.
func OpenFinished(dir string, end int64, limits Limits, now func() time.Time) (*Log, error) {
	l, err := list(dir, limits, now)
	if err == nil {
		l.end.offset = end
		l.Finish()
	}
	return l, err
}

func list(dir string, limits Limits, now func() time.Time) (*Log, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	l := &Log{dir: dir, now: now, limits: limits}
	for _, entry := range entries { // sorted, so a segment's plain form comes just before its packed one
		ext := filepath.Ext(entry.Name())
		start, parseErr := strconv.ParseInt(strings.TrimSuffix(entry.Name(), ext), 16, 64)
		info, statErr := entry.Info()
		if parseErr != nil || statErr != nil || ext != plainExt && ext != packedExt {
			continue
		}
		if n := len(l.segments); n > 0 && l.segments[n-1].start == start { // a crash came between packing and removing
			_ = os.Remove(l.path(l.segments[n-1])) // if it stays, it is tried again next time
			l.segments = l.segments[:n-1]
		}
		l.segments = append(l.segments, segment{start, info.Size(), info.ModTime(), info.ModTime(), ext == packedExt})
	}
	return l, l.refuseNewer()
}

// refuseNewer looks at the first lines of the files that were written last.
func (l *Log) refuseNewer() error {
	magics := map[string]string{l.checkpointPath(): checkpointMagic}
	if n := len(l.segments); n > 0 {
		magics[l.path(l.segments[n-1])] = segmentMagic
	}
	for path, magic := range magics {
		file, err := os.Open(path)
		if err != nil {
			continue // whoever reads it finds that out
		}
		var name string
		var format, known int
		_, _ = fmt.Sscan(magic, &name, &known) // it is a constant
		_, err = fmt.Fscanf(bufio.NewReaderSize(file, 32), name+" %d\n", &format)
		if file.Close(); err == nil && format > known {
			return fmt.Errorf("%s has format %d, and this release reads up to %d; upgrade purser", path, format, known)
		}
	}
	return nil
}

func (l *Log) recoverEnd() error {
	if len(l.segments) == 0 {
		return nil
	}
	last := &l.segments[len(l.segments)-1]
	file, err := os.Open(l.path(*last))
	if err != nil {
		return err
	}
	defer file.Close()
	l.end.offset = last.start
	sound, err := scanSegment(file, 0, func(r Record) bool {
		if r.Time.Before(last.began) {
			last.began = r.Time
		}
		l.end.advance(r.Kind, r.end())
		return true
	})
	if err != nil {
		return fmt.Errorf("reading %s: %w", file.Name(), err)
	}
	if sound < last.size {
		last.size = sound
		return os.Truncate(file.Name(), sound)
	}
	return nil
}

func (p *position) advance(kind Kind, end int64) {
	if end != p.offset {
		*p = position{offset: end}
	}
	if kind != Output {
		p.marks++
	}
}

func (l *Log) path(s segment) string {
	ext := plainExt
	if s.packed {
		ext = packedExt
	}
	return filepath.Join(l.dir, fmt.Sprintf("%016x%s", s.start, ext))
}

// End returns the offset after the last output.
func (l *Log) End() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.end.offset
}

// Append adds output that begins at offset. It returns the offset up to which the log needs no
// other copy kept.
func (l *Log) Append(offset int64, data []byte) int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if logged := min(l.end.offset-offset, int64(len(data))); logged > 0 { // replayed from the keeper's checkpoint
		if offset, data = offset+logged, data[logged:]; len(data) == 0 {
			return offset
		}
	}
	now := l.now()
	if l.open && (offset != l.end.offset || now.Sub(l.openTime) > mergeWindow) {
		l.closeRecord()
	}
	if len(l.pending) == 0 {
		l.pendingStart = offset
	}
	if !l.open {
		l.open, l.openAt, l.openTime = true, len(l.pending), now
		l.pending = append(l.pending, make([]byte, headerSize)...)
	}
	l.pending = append(l.pending, data...)
	if l.end.advance(Output, offset+int64(len(data))); len(l.pending) >= flushSize {
		l.flush()
	}
	return l.flushed
}

func (l *Log) closeRecord() {
	if record := l.pending[l.openAt:]; l.open {
		seal(record, Record{Kind: Output, Offset: l.end.offset - int64(len(record)-headerSize), Time: l.openTime, Cols: l.cols, Rows: l.rows}, l.end.offset)
	}
	l.open, l.openAt = false, 0
}

// SetSize says what size the screen has, for the records that follow.
func (l *Log) SetSize(cols, rows int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closeRecord()
	l.cols, l.rows = cols, rows
}

// Resize records a change of size, at once.
func (l *Log) Resize(cols, rows int) {
	l.SetSize(cols, rows)
	l.mark(Resize)
}

// Restart records that the pane's program is started again, at once.
func (l *Log) Restart() { l.mark(Restart) }

func (l *Log) mark(kind Kind) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.end.marks >= maxMarks {
		return
	}
	if l.closeRecord(); len(l.pending) == 0 {
		l.pendingStart = l.end.offset
	}
	l.pending = appendRecord(l.pending, Record{Kind: kind, Offset: l.end.offset, Time: l.now(), Cols: l.cols, Rows: l.rows})
	l.end.marks++
	l.flush()
}

// Flush writes what is waiting, and returns the offset after it.
func (l *Log) Flush() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flush()
	return l.flushed
}

// Rest flushes, and gives back the memory and the descriptor that a busy log holds.
func (l *Log) Rest() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flush()
	l.closeFile()
	l.pending = nil
}

// Fault returns why the last write failed, or nil if it did not.
func (l *Log) Fault() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fault
}

// Gapped reports whether a replay would miss something, until the next checkpoint that succeeds.
func (l *Log) Gapped() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.gapped
}

func (l *Log) closeFile() {
	if l.file != nil {
		l.file.Close()
		l.file = nil
	}
}

func (l *Log) flush() {
	if l.closeRecord(); len(l.pending) == 0 {
		return
	}
	l.fault = l.write()
	l.gapped = l.gapped || l.fault != nil
	l.pending, l.flushed = l.pending[:0], l.end.offset
}

func (l *Log) write() (err error) {
	now := l.now()
	// A segment starts with output, so that the marks at one offset are all in one file.
	if n := len(l.segments); n == 0 || l.segments[n-1].packed ||
		Kind(l.pending[0]) == Output && l.pendingStart > l.segments[n-1].start && l.full(l.segments[n-1], now) {
		l.closeFile()
		l.segments = append(l.segments, segment{start: l.pendingStart, began: now})
	}
	last := &l.segments[len(l.segments)-1]
	if last.written = now; l.file == nil {
		if l.file, err = os.OpenFile(l.path(*last), os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	data := l.pending
	if last.size == 0 {
		data = append([]byte(segmentMagic), data...)
	}
	if _, err = l.file.WriteAt(data, last.size); err != nil {
		return errors.Join(err, l.file.Truncate(last.size))
	}
	last.size += int64(len(data))
	return nil
}

func (l *Log) full(s segment, now time.Time) bool {
	return s.size >= min(maxSegment, l.limits.MaxSize/8) || now.Sub(s.began) > l.limits.MaxAge/8
}
