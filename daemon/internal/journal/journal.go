// Package journal numbers a machine's events and keeps the latest, in memory and in a file.
//
// The file is a header and then an event a line, as JSON. It is written again when it holds twice as
// many as are kept, and after a write that failed, as on a full disk.
package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/purserhq/purser/daemon/internal/retry"
	"github.com/purserhq/purser/proto"
)

const format = 1

type header struct {
	Format int `json:"format"`
	// Dropped is the number of the last event that is not in the file.
	Dropped uint64 `json:"dropped"`
}

// Journal is safe for concurrent use.
type Journal struct {
	path string
	now  func() time.Time

	mu     sync.Mutex
	keep   int
	events []proto.Event
	// dropped is the number of the last event that has gone, and last that of the last.
	dropped, last uint64
	// file has so many lines. It is nil after a failed write, until it has been written again.
	file    *os.File
	lines   int
	writing retry.Writer
	closed  bool
	news    chan struct{}
}

// Open reads the journal at path, if there is one. A line that a crash tore is dropped.
func Open(path string, keep int, now func() time.Time) (*Journal, error) {
	j := &Journal{path: path, now: now, keep: max(keep, 1)}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return j, nil
	} else if err != nil {
		return nil, err
	}
	first, rest, _ := bytes.Cut(data, []byte("\n"))
	var h header
	sound := json.Unmarshal(first, &h) == nil && bytes.HasSuffix(data, []byte("\n"))
	if h.Format > format {
		return nil, fmt.Errorf("%s has a newer format (%d); upgrade purser", path, h.Format)
	}
	j.dropped, j.last = h.Dropped, h.Dropped
	for line := range bytes.Lines(rest) {
		var e proto.Event
		if j.lines++; json.Unmarshal(line, &e) != nil || e.Seq <= j.last {
			sound = false
			continue
		} else if e.Seq != j.last+1 { // what came before a hole is no longer a whole run
			j.events, j.dropped = nil, e.Seq-1
		}
		j.events, j.last = append(j.events, e), e.Seq
	}
	if j.trim(); sound {
		j.file, _ = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0) // without it, the next event writes the file again
	}
	return j, nil
}

func (j *Journal) trim() {
	if over := len(j.events) - j.keep; over > 0 {
		j.dropped, j.events = j.events[over-1].Seq, j.events[over:]
	}
}

// SetKeep changes how many events are kept.
func (j *Journal) SetKeep(keep int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.keep = max(keep, 1)
	j.trim()
}

// Record numbers and stores an event. A command that a new daemon hears of again is recorded once.
func (j *Journal) Record(e proto.Event) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if e.Kind == proto.EventCommand && j.has(e) {
		return
	}
	j.last++
	e.Seq, e.Time = j.last, j.now().Round(0)
	j.events = append(j.events, e)
	if j.trim(); j.file != nil && j.lines < 2*j.keep {
		line, _ := json.Marshal(e) // it has nothing that cannot be
		if _, err := j.file.Write(append(line, '\n')); j.writing.Note(err, j.catchUp) != nil {
			j.closeFile()
		}
		j.lines++
	} else if j.Fault() == nil {
		j.rewrite()
	}
	if j.news != nil {
		close(j.news)
		j.news = nil
	}
}

// has reports whether the pane's last command ended where e does, or later.
func (j *Journal) has(e proto.Event) bool {
	for _, old := range slices.Backward(j.events) {
		if old.Pane == e.Pane && old.Kind == proto.EventCommand {
			return old.NextOffset >= e.NextOffset
		}
	}
	return false
}

func (j *Journal) rewrite() {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	_ = encoder.Encode(header{format, j.dropped}) // these have nothing that cannot be
	for _, e := range j.events {
		_ = encoder.Encode(e)
	}
	j.closeFile()
	err := renameio.WriteFile(j.path, b.Bytes(), 0o600, renameio.WithTempDir(filepath.Dir(j.path)))
	if err == nil {
		j.file, err = os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	}
	j.lines = len(j.events)
	_ = j.writing.Note(err, j.catchUp) // Fault reports it
}

// catchUp writes a file that is behind.
func (j *Journal) catchUp() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.Fault() != nil && !j.closed {
		j.rewrite()
	}
}

func (j *Journal) closeFile() {
	if j.file != nil {
		j.file.Close()
		j.file = nil
	}
}

// Forget erases what a pane ran and said from its events.
func (j *Journal) Forget(pane string) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.events = slices.Clone(j.events) // readers may hold the old ones
	for i := range j.events {
		if e := &j.events[i]; e.Pane == pane {
			e.Command, e.Message = "", ""
		}
	}
	j.rewrite()
	return j.Fault()
}

// Fault says why the file is behind, if it is.
func (j *Journal) Fault() error { return j.writing.Fault() }

// Close lets go of the file, after a last try at one that is behind.
func (j *Journal) Close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed = true; j.Fault() != nil {
		j.rewrite()
	}
	j.closeFile()
}

// Run is the events after some number, at one moment. The caller must not change them.
type Run struct {
	Events []proto.Event
	// Dropped is the number of the last event that is no longer kept, and Last that of the last of all.
	Dropped, Last uint64
	// News is closed at the next.
	News <-chan struct{}
}

// After returns the events after seq.
func (j *Journal) After(seq uint64) Run {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.news == nil {
		j.news = make(chan struct{})
	}
	first := sort.Search(len(j.events), func(i int) bool { return j.events[i].Seq > seq })
	return Run{slices.Clip(j.events[first:]), j.dropped, j.last, j.news}
}
