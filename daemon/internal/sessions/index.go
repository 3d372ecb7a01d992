package sessions

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/purserhq/purser/daemon/internal/native"
)

// entry is what is known of one file. Once it is in the store it is never changed.
type entry struct {
	Path string `json:"path"`
	Gone bool   `json:"gone,omitempty"`
	// While Stat is the same, the file is not opened.
	Stat stat `json:"stat,omitzero"`
	// Key names its file of words. It is new whenever the file is read from its start.
	Key string `json:"key,omitempty"`
	// Words is how long that file was. Neither it nor the index is synced, so a power cut can leave it shorter.
	Words int64 `json:"words,omitempty"`
	native.Summary
	// Native is the harness's id for the session; for a subagent's file, its parent's.
	Native string `json:"native,omitempty"`
	// Named is a title that the harness keeps elsewhere.
	Named    string `json:"named,omitempty"`
	From     string `json:"from,omitempty"`
	Withheld bool   `json:"withheld,omitempty"`
	Link     Link   `json:"link,omitzero"`
	Beside   int    `json:"beside,omitempty"`
}

type stat struct {
	Size     int64  `json:"size"`
	Modified int64  `json:"modified"`
	Inode    uint64 `json:"inode"`
}

// indexFormat is also that of the files of words.
const indexFormat = 1

// indexHeader is the index's first line. An index without one is passed over, and the files are read again.
type indexHeader struct {
	Format int `json:"format"`
}

// index is a file with a line for each change to an entry. It only saves reading, so it is not synced.
type index struct {
	path  string
	file  *os.File
	lines int
}

// refuseNewer keeps a later release's index from being taken for a damaged one, and written again.
func (x *index) refuseNewer() error {
	file, err := os.Open(x.path)
	if err != nil {
		return nil // load reports it
	}
	defer file.Close()
	var h indexHeader
	if json.NewDecoder(file).Decode(&h) == nil && h.Format > indexFormat {
		return fmt.Errorf("%s has format %d, and this release reads up to %d; upgrade purser, or remove it to have the sessions read again", x.path, h.Format, indexFormat)
	}
	return nil
}

// load returns the last word on each file.
func (x *index) load() (entries map[string]*entry, err error) {
	entries = map[string]*entry{}
	file, err := os.Open(x.path)
	if errors.Is(err, fs.ErrNotExist) {
		return entries, nil
	} else if err != nil {
		return entries, err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	var h indexHeader
	if lines.Buffer(nil, 16<<20); !lines.Scan() || json.Unmarshal(lines.Bytes(), &h) != nil || h.Format != indexFormat {
		return entries, nil
	}
	for lines.Scan() {
		if e := new(entry); json.Unmarshal(lines.Bytes(), e) == nil {
			if entries[e.Path] = e; e.Gone {
				delete(entries, e.Path)
			}
		}
	}
	return entries, nil
}

// add notes a change that all has already. The first of a daemon's, and any that finds much of the file out of date, writes all anew.
func (x *index) add(e *entry, all map[string]*entry) (err error) {
	if x.lines++; x.file == nil || x.lines > 2*len(all)+1000 {
		err = x.rewrite(all)
	} else if err = json.NewEncoder(x.file).Encode(e); err != nil {
		x.close()
	}
	return err
}

func (x *index) rewrite(all map[string]*entry) error {
	x.close()
	if err := os.MkdirAll(filepath.Dir(x.path), 0o700); err != nil {
		return err
	}
	next, err := renameio.NewPendingFile(x.path, renameio.WithTempDir(filepath.Dir(x.path)), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = next.Cleanup() }() // which does nothing once it is in place
	w := bufio.NewWriter(next)
	encoder := json.NewEncoder(w)
	_ = encoder.Encode(indexHeader{indexFormat}) // Flush reports a failure
	for _, e := range all {
		if err := encoder.Encode(e); err != nil {
			return err
		}
	}
	if err := w.Flush(); err != nil {
		return err
	} else if err := next.CloseAtomicallyReplace(); err != nil {
		return err
	}
	x.lines = len(all)
	x.file, err = os.OpenFile(x.path, os.O_WRONLY|os.O_APPEND, 0)
	return err
}

func (x *index) close() {
	if x.file != nil {
		x.file.Close()
		x.file = nil
	}
}
