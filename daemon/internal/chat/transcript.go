package chat

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"sort"
	"sync"

	"github.com/purserhq/purser/proto"
)

// A transcript is a file of JSON lines: {"format":1}, and then a proto.ChatRecord a line. Their numbers
// rise, so a record is found by bisection, and opening a long one reads only its end. A line that is not
// a record is passed over.
const (
	transcriptFile   = "transcript.jsonl"
	transcriptFormat = 1
	// maxPage bounds a page in bytes, unless its one record is larger.
	maxPage = 1 << 20
	// keepRecent is how many bytes of the newest records stay in memory, for viewers who are keeping up.
	keepRecent = 128 << 10
	// maxUnwritten is how much may wait in memory for a full disk, and maxTranscript how large the file may grow.
	maxUnwritten  = 8 << 20
	maxTranscript = 1 << 30
	readBlock     = 64 << 10
)

type transcript struct {
	path string

	mu sync.Mutex
	// file is open only for a chat that is. size is how much of it holds whole lines.
	file *os.File
	size int64
	last uint64
	// recent ends with the newest record, and holds every one that unwritten does.
	recent      []sized
	recentBytes int
	unwritten   []byte
	// fault is why the last write failed, and unsynced why the last sync did.
	fault, unsynced error
}

type sized struct {
	proto.ChatRecord
	bytes int
}

func openTranscript(path string) (*transcript, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	t := &transcript{path: path, file: f}
	if err := t.load(); err != nil {
		f.Close()
		return nil, err
	}
	return t, nil
}

func (t *transcript) load() (err error) {
	if t.size, err = t.file.Seek(0, io.SeekEnd); err != nil {
		return err
	} else if t.size == 0 {
		t.unwritten = fmt.Appendf(nil, "{\"format\":%d}\n", transcriptFormat)
		return t.flush()
	}
	var header struct{ Format int }
	first, _ := bufio.NewReader(io.NewSectionReader(t.file, 0, t.size)).ReadSlice('\n') // a long line is no header
	if json.Unmarshal(bytes.TrimPrefix(first, bom), &header) == nil && header.Format > transcriptFormat {
		return fmt.Errorf("%s has format %d, and this release reads up to %d; upgrade purser", t.path, header.Format, transcriptFormat)
	}
	end := make([]byte, 1)
	if _, err := t.file.ReadAt(end, t.size-1); err != nil {
		return err
	} else if end[0] != '\n' { // a torn line stays as it is, and the next starts after it
		t.unwritten = []byte("\n")
		_ = t.flush() // it is tried again with that
	}
	return backward(t.file, t.size, func(r sized) bool {
		t.last = r.Seq
		return false
	})
}

var bom = []byte("\ufeff")

// add numbers a record and stores it. If the disk refuses, it is kept in memory until the disk takes it.
func (t *transcript) add(r proto.ChatRecord) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.last++
	r.Seq = t.last
	line, _ := json.Marshal(r) // it has nothing that cannot be written
	t.unwritten = append(append(t.unwritten, line...), '\n')
	t.recent, t.recentBytes = append(t.recent, sized{r, len(line) + 1}), t.recentBytes+len(line)+1
	if t.flush() != nil {
		return
	}
	for len(t.recent) > 1 && t.recentBytes > keepRecent {
		t.recentBytes -= t.recent[0].bytes
		t.recent[0], t.recent = sized{}, t.recent[1:]
	}
}

func (t *transcript) flush() error {
	if len(t.unwritten) > 0 {
		n, err := t.file.WriteAt(t.unwritten, t.size)
		n = bytes.LastIndexByte(t.unwritten[:n], '\n') + 1 // the rest of a line is written over
		if t.size, t.unwritten, t.fault = t.size+int64(n), t.unwritten[n:], err; err == nil {
			t.unwritten = nil
		}
	}
	return t.fault
}

// sync returns when every record is on disk.
func (t *transcript) sync() error {
	t.mu.Lock()
	err := t.flush()
	if t.mu.Unlock(); err != nil {
		return err
	}
	err = t.file.Sync()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unsynced = err
	return err
}

// catchUp is sync, if a write or a sync has failed.
func (t *transcript) catchUp() error {
	if _, fault := t.state(); fault == nil {
		return nil
	}
	return t.sync()
}

func (t *transcript) close() error { return errors.Join(t.sync(), t.file.Close()) }

// full says why no more can be taken, or is nil.
func (t *transcript) full() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.size > maxTranscript {
		return proto.Errorf(proto.CodeTooLarge, "the transcript has reached its limit of %d GiB; start another chat", maxTranscript>>30)
	} else if len(t.unwritten) > maxUnwritten && t.flush() != nil {
		return proto.Errorf(proto.CodeFailed, "the transcript cannot be written; free some space on the disk")
	}
	return nil
}

func (t *transcript) state() (last uint64, fault error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.last, cmp.Or(t.fault, t.unsynced)
}

// page returns a run of the records from first on.
func (t *transcript) page(first uint64, args proto.ChatPageArgs) (proto.ChatPage, error) {
	page, room := proto.ChatPage{Records: []proto.ChatRecord{}}, maxPage
	take := func(r sized) bool {
		if r.Seq < first || args.After != nil && args.Before != 0 && r.Seq >= args.Before {
			return false
		} else if page.More = len(page.Records) == args.Limit || room <= 0; !page.More {
			page.Records, room = append(page.Records, r.ChatRecord), room-r.bytes
		}
		return !page.More
	}
	if args.After != nil {
		err := t.after(max(*args.After, max(first, 1)-1), take)
		return page, err
	}
	if args.Before == 0 {
		args.Before = math.MaxUint64
	}
	err := t.before(args.Before, take)
	slices.Reverse(page.Records)
	return page, err
}

// snapshot returns the recent records from a number on, the number of the oldest in memory, and the file's size.
func (t *transcript) snapshot(from uint64) (recent []sized, oldest uint64, size int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	oldest = t.last + 1 - uint64(len(t.recent))
	return slices.Clone(t.recent[min(max(from, oldest)-oldest, uint64(len(t.recent))):]), oldest, t.size
}

// after visits the records that follow a number, until visit returns false.
func (t *transcript) after(seq uint64, visit func(sized) bool) error {
	if seq == math.MaxUint64 {
		return nil
	}
	recent, oldest, size := t.snapshot(seq + 1)
	more := true
	if seq+1 < oldest {
		f, err := os.Open(t.path)
		if err != nil {
			return err
		}
		defer f.Close()
		err = forward(f, locate(f, size, seq+1), size, func(r sized, _ int64) bool {
			more = r.Seq >= oldest || r.Seq <= seq || visit(r)
			return more && r.Seq < oldest
		})
		if err != nil {
			return err
		}
	}
	for i := 0; more && i < len(recent); i++ {
		more = visit(recent[i])
	}
	return nil
}

// before visits the records that precede a number, newest first, until visit returns false.
func (t *transcript) before(seq uint64, visit func(sized) bool) error {
	recent, oldest, size := t.snapshot(0)
	for _, r := range slices.Backward(recent) {
		if r.Seq < seq && !visit(r) {
			return nil
		}
	}
	f, err := os.Open(t.path)
	if err != nil {
		return err
	}
	defer f.Close()
	seq = min(seq, oldest)
	return backward(f, locate(f, size, seq), func(r sized) bool { return r.Seq >= seq || visit(r) })
}

// locate returns the offset of the first record with at least that number, or size.
func locate(f *os.File, size int64, seq uint64) int64 {
	// next finds the first record that starts at an offset or later. Part of a line is never a record: it would have to
	// begin at an object inside one, and none of those has a number.
	next := func(from int64) (number uint64, at int64) {
		number, at = math.MaxUint64, size
		_ = forward(f, from, size, func(r sized, offset int64) bool { // the read that follows meets the same error
			number, at = r.Seq, offset
			return false
		})
		return number, at
	}
	_, at := next(int64(sort.Search(int(size), func(offset int) bool {
		number, _ := next(int64(offset))
		return number >= seq
	})))
	return at
}

func parse(line []byte) (r sized, ok bool) {
	r.bytes = len(line)
	return r, json.Unmarshal(bytes.TrimPrefix(line, bom), &r.ChatRecord) == nil && r.Seq > 0
}

func forward(f *os.File, from, size int64, visit func(r sized, offset int64) bool) error {
	for lines := bufio.NewReader(io.NewSectionReader(f, from, size-from)); ; {
		line, err := lines.ReadBytes('\n')
		if r, ok := parse(line); ok && !visit(r, from) || errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		from += int64(len(line))
	}
}

// backward visits the records that end by an offset, newest first.
func backward(f *os.File, end int64, visit func(sized) bool) error {
	var rest []byte
	for end > 0 {
		n := min(end, int64(max(readBlock, len(rest))))
		end -= n
		rest = append(make([]byte, n, int(n)+len(rest)), rest...)
		if _, err := f.ReadAt(rest[:n], end); err != nil {
			return err
		}
		for len(rest) > 0 {
			start := bytes.LastIndexByte(rest[:len(rest)-1], '\n') + 1
			if start == 0 && end > 0 {
				break
			}
			if r, ok := parse(rest[start:]); ok && !visit(r) {
				return nil
			}
			rest = rest[:start]
		}
	}
	return nil
}
