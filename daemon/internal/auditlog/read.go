package auditlog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
)

const (
	block = 2 * audit.MaxLine
	// maxAnswer bounds the lines in one answer, in bytes.
	maxAnswer = 8 << 20
	// disorder is how far entries' times are expected to be out of order, as after a clock is set back.
	disorder = 24 * time.Hour
)

// file is a part of the log as it was when opened, whatever is appended or rotated later.
type file struct {
	*os.File
	name string
	size int64
}

type files []file

func (all files) close() {
	for _, f := range all {
		f.Close()
	}
}

// open opens the log's files, oldest first.
func (l *Log) open() (all files, err error) {
	rotated, err := l.rotated()
	if err != nil {
		return nil, err
	}
	var names []string
	for _, last := range rotated {
		names = append(names, fmt.Sprintf(rotatedName, last))
	}
	for _, name := range append(names, currentFile) {
		f, err := os.Open(l.path(name))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			all.close()
			return nil, err
		}
		size, _ := f.Seek(0, io.SeekEnd) // what cannot seek reads as empty
		if l.torn != nil && name == currentFile {
			size = min(size, l.torn.Size())
		}
		all = append(all, file{f, name, size})
	}
	return all, nil
}

func (l *Log) snapshot() (files, audit.Head, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.add(l.takeTallies(true))
	all, err := l.open()
	return all, l.mark.Head, err
}

// backward passes each line to more, last first, with its line break. A line of more than a block comes in pieces.
func (f file) backward(more func(line []byte) bool) error {
	buf := make([]byte, min(block, f.size))
	for end := f.size; end > 0; {
		start := max(end-block, 0)
		data := buf[:end-start]
		if _, err := f.ReadAt(data, start); err != nil {
			return err
		}
		for whole := len(data); len(data) > 0; {
			at := bytes.LastIndexByte(data[:len(data)-1], '\n') + 1
			if at == 0 && start > 0 && len(data) < whole {
				break
			} else if !more(data[at:]) {
				return nil
			}
			data = data[:at]
		}
		end = start + int64(len(data))
	}
	return nil
}

// Read returns the newest entries that q picks, oldest first. It does not verify them.
func (l *Log) Read(ctx context.Context, q audit.Query) ([]audit.Entry, error) {
	all, _, err := l.snapshot()
	if err != nil {
		return nil, err
	}
	defer all.close()
	now, entries, size, more := l.now(), []audit.Entry{}, 0, true
	for i := len(all) - 1; i >= 0 && more && err == nil; i-- {
		err = all[i].backward(func(line []byte) bool {
			var e audit.Entry
			if json.Unmarshal(line, &e) != nil || e.Seq == 0 {
				return true
			} else if q.Matches(e, now) {
				entries, size = append(entries, e), size+len(line)
			}
			more = len(entries) < q.Most() && size < maxAnswer && !e.Time.Add(disorder).Before(q.Since(now)) && ctx.Err() == nil
			return more
		})
	}
	slices.Reverse(entries)
	return entries, errors.Join(err, context.Cause(ctx))
}

// Export passes begin the log's head, and then each the files up to that head, byte for byte.
func (l *Log) Export(begin func(audit.Head) error, each func(proto.AuditPart) error) error {
	all, head, err := l.snapshot()
	if err != nil {
		return err
	}
	defer all.close()
	if err := begin(head); err != nil {
		return err
	}
	buf := make([]byte, block)
	for _, f := range all {
		for at := int64(0); at < f.size; at += block {
			n, err := f.ReadAt(buf[:min(block, f.size-at)], at)
			if err == nil {
				err = each(proto.AuditPart{File: f.name, Data: buf[:n]})
			}
			if err != nil {
				return err
			}
		}
	}
	return each(proto.AuditPart{File: currentFile, Last: true})
}
