// Package auditlog keeps a machine's audit log: one hash chain, in files that rotate. On a full disk
// entries are lost, and the log says how many as soon as there is room.
package auditlog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/daemon/internal/retry"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/home"
)

const (
	currentFile = "log.jsonl"
	// rotatedName holds the number of the file's last entry.
	rotatedName = "log-%012d.jsonl"
	markFile    = "head.json"
	markFormat  = 1
	// An entry reaches the disk, and is offered as an anchor, after syncDelay; but no more often than syncEvery.
	syncDelay = 20 * time.Millisecond
	syncEvery = time.Second
)

// Limits bound the log: a file is rotated at MaxSize bytes, and Keep rotated files are kept.
type Limits struct {
	MaxSize int64
	Keep    int
}

// mark says where the chain begins and ends. The chain goes on from it even if the files have been
// cut short, so the cut stays to be seen.
type mark struct {
	Head   audit.Head `json:"head"`
	Oldest uint64     `json:"oldest"`
}

// Log is safe for concurrent use.
type Log struct {
	dir string
	now func() time.Time
	// synced is called when Durable has moved.
	synced  func()
	durable atomic.Pointer[audit.Head]
	syncing sync.Mutex
	tallies

	mu     sync.Mutex
	limits Limits
	mark   mark
	// size is that of the current file after the last write.
	size int64
	// torn is the current file as it was before a write of which a part is still in it.
	torn      fs.FileInfo
	lost      int
	marking   retry.Writer
	fault     error
	syncTimer *time.Timer
	syncedAt  time.Time
	closed    bool
}

// Open opens the log in dir. synced must not block.
func Open(dir string, limits Limits, now func() time.Time, synced func()) (*Log, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	l := &Log{dir: dir, now: now, synced: synced, limits: limits}
	var err error
	if l.mark, _, err = home.Load[mark](l.path(markFile), markFormat); err != nil {
		return nil, err
	}
	l.mark.Oldest = max(l.mark.Oldest, 1)
	l.durable.Store(new(l.mark.Head))
	files, err := l.open()
	if err != nil {
		return nil, err
	}
	defer files.close()
	return l, l.recover(files)
}

func (l *Log) path(name string) string { return filepath.Join(l.dir, name) }

// recover finds the entries that were written after the mark, and cuts off one that a crash left half written.
func (l *Log) recover(files files) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	torn := 0
	for _, f := range slices.Backward(files) {
		found := false
		var newer error
		if err := f.backward(func(line []byte) bool {
			e, err := audit.Parse(line)
			if errors.Is(err, errors.ErrUnsupported) {
				newer = fmt.Errorf("%s: %w", l.path(f.name), err)
				return false
			}
			if found = err == nil; found && e.Seq > l.mark.Head.Seq {
				l.mark.Head = audit.Head{Seq: e.Seq, Hash: e.Hash}
				l.syncSoon()
			} else if !found && f.name == currentFile && !bytes.HasSuffix(line, []byte("\n")) {
				torn = len(line)
			}
			return !found
		}); err != nil || newer != nil {
			return errors.Join(err, newer)
		}
		if found {
			break
		}
	}
	if torn == 0 {
		return nil
	}
	if err := os.Truncate(l.path(currentFile), files[len(files)-1].size-int64(torn)); err != nil {
		return err
	}
	l.add([]audit.Entry{{Event: audit.Gap, Bytes: int64(torn), Detail: "of a half-written line were dropped"}})
	return nil
}

// SetLimits applies from the next entry on.
func (l *Log) SetLimits(limits Limits) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.limits = limits
}

// Record adds entries, after the input that has been counted so far.
func (l *Log) Record(entries ...audit.Entry) { _ = l.record(entries...) } // Fault reports a failure

// record returns why the last of the entries was lost, if it was.
func (l *Log) record(entries ...audit.Entry) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(l.takeTallies(false))
	l.add(entries)
	return l.fault
}

func (l *Log) add(entries []audit.Entry) {
	for _, e := range entries {
		if l.closed {
			return
		}
		if l.markGap(); l.lost > 0 {
			l.lost++
		} else if l.fault = l.marking.Note(l.append(e), l.markGapAgain); l.fault != nil {
			l.lost = 1
		}
	}
}

// markGap says how many entries were lost, if any were and it can.
func (l *Log) markGap() {
	if l.lost == 0 || l.closed {
		return
	}
	gap := audit.Entry{Event: audit.Gap, Count: l.lost, Detail: "could not be written: " + l.fault.Error()}
	if l.marking.Note(l.append(gap), l.markGapAgain) == nil {
		l.lost, l.fault = 0, nil
	}
}

func (l *Log) markGapAgain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.markGap()
}

// cutTorn takes away what a failed write left. With anything after it, the chain would be broken for good.
func (l *Log) cutTorn() error {
	if l.torn == nil {
		return nil
	}
	if now, err := os.Stat(l.path(currentFile)); err == nil && os.SameFile(now, l.torn) && now.Size() > l.torn.Size() {
		if err := os.Truncate(l.path(currentFile), l.torn.Size()); err != nil {
			return err
		}
	}
	l.torn = nil
	return nil
}

func (l *Log) append(e audit.Entry) error {
	if err := l.cutTorn(); err != nil {
		return err
	}
	if l.size >= l.limits.MaxSize {
		if err := l.rotate(); err != nil {
			return err
		}
	}
	return l.write(e)
}

// write opens the file each time, so that entries never go to one that has been moved or deleted.
func (l *Log) write(e audit.Entry) error {
	if e.Time.IsZero() {
		e.Time = l.now()
	}
	e.Time = e.Time.Truncate(time.Millisecond)
	line, head, err := l.mark.Head.Append(e)
	if err != nil {
		return err
	}
	const flags = os.O_RDWR | os.O_APPEND | os.O_CREATE
	f, err := os.OpenFile(l.path(currentFile), flags, 0o600)
	if errors.Is(err, fs.ErrNotExist) && os.Mkdir(l.dir, 0o700) == nil {
		f, err = os.OpenFile(l.path(currentFile), flags, 0o600)
	}
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return err
	}
	if last := []byte{'\n'}; info.Size() != l.size && info.Size() > 0 { // someone else has been at it
		if _, _ = f.ReadAt(last, info.Size()-1); last[0] != '\n' {
			line = append([]byte{'\n'}, line...)
		}
	}
	if _, err := f.Write(line); err != nil {
		if f.Truncate(info.Size()) != nil {
			l.torn = info
		}
		return err
	}
	l.mark.Head, l.size = head, info.Size()+int64(len(line))
	l.syncSoon()
	return nil
}

// rotate starts a new file. Its first line says what is about to be deleted, so that verifying can
// tell a rotation from a deletion.
func (l *Log) rotate() error {
	if err := errors.Join(syncFile(l.path(currentFile)), os.Rename(l.path(currentFile), l.path(fmt.Sprintf(rotatedName, l.mark.Head.Seq)))); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	l.size = 0
	rotated, err := l.rotated()
	if err != nil {
		return err
	}
	dropped, oldest := rotated[:max(len(rotated)-l.limits.Keep, 0)], l.mark.Oldest
	if len(dropped) > 0 {
		oldest = max(oldest, dropped[len(dropped)-1]+1)
	}
	if err := l.write(audit.Entry{Event: audit.Rotated, Oldest: oldest}); err != nil {
		return err
	}
	l.mark.Oldest = oldest
	err = syncFile(l.path(currentFile))
	for _, last := range dropped {
		if err == nil {
			err = os.Remove(l.path(fmt.Sprintf(rotatedName, last)))
		}
	}
	return err
}

// rotated lists the rotated files, oldest first, by their last entries.
func (l *Log) rotated() (lasts []uint64, err error) {
	entries, err := os.ReadDir(l.dir)
	for _, entry := range entries {
		var last uint64
		if _, err := fmt.Sscanf(entry.Name(), "log-%d.jsonl", &last); err == nil && entry.Name() == fmt.Sprintf(rotatedName, last) {
			lasts = append(lasts, last)
		}
	}
	if slices.Sort(lasts); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return lasts, err
}

func syncFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

func (l *Log) syncSoon() {
	if l.syncTimer == nil {
		l.syncTimer = time.AfterFunc(max(syncDelay, syncEvery-time.Since(l.syncedAt)), l.sync)
	}
}

// sync puts the log on the disk, and then the mark, which so never runs ahead of it.
func (l *Log) sync() {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	l.mu.Lock()
	if l.syncTimer != nil {
		l.syncTimer.Stop()
	}
	mark, pending := l.mark, l.syncTimer != nil
	l.syncTimer, l.syncedAt = nil, time.Now()
	l.mu.Unlock()
	if !pending {
		return
	}
	err := syncFile(l.path(currentFile))
	if err == nil {
		err = home.Save(l.path(markFile), markFormat, mark) // without it, the log's own last line serves
		l.durable.Store(&mark.Head)
		l.synced()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !l.closed {
		l.syncSoon()
	}
}

// Durable returns the last head that is on the disk, and so can be anchored elsewhere.
func (l *Log) Durable() audit.Head { return *l.durable.Load() }

// Flush writes what has been counted, and returns when all is on the disk.
func (l *Log) Flush() {
	l.writeTallies()
	l.sync()
}

// Close flushes the log. Later entries are dropped.
func (l *Log) Close() {
	l.writeTallies()
	l.mu.Lock()
	l.markGap()
	l.closed = true
	l.mu.Unlock()
	l.sync()
}

// Fault returns why entries are being lost, or nil.
func (l *Log) Fault() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.fault
}
