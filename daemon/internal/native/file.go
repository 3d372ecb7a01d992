package native

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/klauspost/compress/zstd"
	"github.com/segmentio/encoding/json"

	"github.com/purserhq/purser/proto"
)

const (
	readSize = 256 << 10
	// maxWindow bounds the memory that a packed file can ask for.
	maxWindow = 128 << 20
)

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// File reads a native file a line at a time, in memory that only its longest line sets. One that is packed
// with zstd is unpacked, and its offsets count what comes out.
type File struct {
	// Mark is the end of the last line that was read, and Start where that began. Breaks counts the line ends before Mark.
	Mark   proto.Mark
	Start  int64
	Breaks int64
	// Unfinished says that the file ends in half a line, which was left unread.
	Unfinished bool

	file     *os.File
	count    *atomic.Int64
	unpacker *zstd.Decoder
	r        *bufio.Reader
	line     []byte
	long     []byte
	ended    bool
	err      error
}

// Open opens a regular file. count is told of every byte that is read from it.
func Open(path string, count *atomic.Int64) (*File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // or a pipe would wait for a writer
	if err != nil {
		return nil, err
	}
	f := &File{file: file, count: count}
	if info, statErr := file.Stat(); statErr != nil || !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", path)
	} else if IsPacked(file) {
		f.unpacker, err = zstd.NewReader(counted{f}, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		f.r = bufio.NewReaderSize(f.unpacker, readSize)
	} else {
		f.r = bufio.NewReaderSize(counted{f}, int(min(info.Size()+1, readSize)))
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return f, nil
}

// IsPacked reports whether a file is a zstd stream.
func IsPacked(file io.ReaderAt) bool {
	var magic [4]byte
	n, _ := file.ReadAt(magic[:], 0) // a short one is not
	return string(magic[:n]) == "\x28\xb5\x2f\xfd"
}

type counted struct{ f *File }

func (c counted) Read(p []byte) (int, error) {
	n, err := c.f.file.Read(p)
	c.f.count.Add(int64(n))
	return n, err
}

// Close closes the file.
func (f *File) Close() error {
	if f.unpacker != nil {
		f.unpacker.Close()
	}
	return f.file.Close()
}

// Packed reports whether going back costs reading it from its start.
func (f *File) Packed() bool { return f.unpacker != nil }

// Jump goes on from a mark, which it takes on trust.
func (f *File) Jump(to proto.Mark) (err error) {
	if f.Mark, f.Unfinished = to, false; f.unpacker == nil {
		_, err = f.file.Seek(to.Offset, io.SeekStart)
		f.r.Reset(counted{f})
		return err
	}
	if _, err = f.file.Seek(0, io.SeekStart); err == nil {
		err = f.unpacker.Reset(counted{f})
	}
	if f.r.Reset(f.unpacker); err == nil {
		_, err = io.CopyN(io.Discard, f.r, to.Offset)
	}
	return err
}

// Reach reads from the start to a mark, and reports whether the file still has the bytes that it was made from.
// If not, it is back at the start.
func (f *File) Reach(to proto.Mark) (bool, error) {
	sum := crc32.New(castagnoli())
	if err := f.Jump(proto.Mark{}); err != nil {
		return false, err
	} else if _, err := io.CopyN(sum, f.r, to.Offset); err != nil || sum.Sum32() != to.Sum {
		return false, f.Jump(proto.Mark{})
	}
	f.Mark = to
	return true, nil
}

// Edges returns a sum of the bytes at the start and just before an offset. While it stays the same, a file
// that has grown has only been added to.
func (f *File) Edges(offset int64) uint32 {
	var buffer [1024]byte
	sum := uint32(0)
	for _, at := range [...]int64{0, max(offset-int64(len(buffer)), 0)} {
		n, _ := f.file.ReadAt(buffer[:min(offset, int64(len(buffer)))], at) // a shorter read gives another sum
		f.count.Add(int64(n))
		sum = crc32.Update(sum, castagnoli(), buffer[:n])
	}
	return sum
}

// Next moves to the next line that is not blank. A last line without an end counts once it is whole JSON.
func (f *File) Next() bool {
	for !f.Unfinished && f.err == nil {
		raw, err := f.r.ReadSlice('\n')
		size, sum := int64(len(raw)), crc32.Update(f.Mark.Sum, castagnoli(), raw)
		if errors.Is(err, bufio.ErrBufferFull) {
			for f.long = append(f.long[:0], raw...); errors.Is(err, bufio.ErrBufferFull); {
				raw, err = f.r.ReadSlice('\n')
				if size, sum = size+int64(len(raw)), crc32.Update(sum, castagnoli(), raw); size <= proto.MaxSessionLine {
					f.long = append(f.long, raw...)
				}
			}
			if raw = f.long; size > proto.MaxSessionLine {
				raw = []byte(tooLong)
			}
		}
		if tooDeep(raw) {
			raw = []byte(tooLong)
		}
		f.line, f.ended = trim(raw), err == nil
		switch {
		case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
			f.err = err
			return false
		case err != nil && len(f.line) == 0:
			return false
		case err != nil && !json.Valid(f.line):
			f.Unfinished = true
			return false
		case err == nil:
			f.Breaks++
		}
		if f.Start, f.Mark = f.Mark.Offset, (proto.Mark{Offset: f.Mark.Offset + size, Sum: sum}); len(f.line) > 0 {
			return true
		}
	}
	return false
}

// tooLong stands for a line past a limit, and is broken as that counts.
const tooLong = "(a line of more than 64 MiB, or nested more than 10,000 deep)"

// tooDeep keeps from the parser, which recurses, a line that would use up the stack.
func tooDeep(line []byte) bool {
	const most = 10_000
	if len(line) <= most || bytes.Count(line, []byte("["))+bytes.Count(line, []byte("{")) <= most {
		return false
	}
	depth, inString := 0, false
	for i := 0; i < len(line) && depth <= most; i++ {
		switch b := line[i]; {
		case b == '\\':
			i++
		case b == '"':
			inString = !inString
		case !inString && (b == '[' || b == '{'):
			depth++
		case !inString && (b == ']' || b == '}'):
			depth--
		}
	}
	return depth > most
}

// Line returns the line, without a byte-order mark or its end. It is valid until Next.
func (f *File) Line() []byte { return f.line }

// Number returns the line's number, from 1, if the file was read from its start.
func (f *File) Number() int64 {
	if f.ended {
		return f.Breaks
	}
	return f.Breaks + 1
}

// Err returns what stopped Next, if it was not the file's end.
func (f *File) Err() error { return f.err }

// lineStart returns where the line begins that an offset is in. A packed file has only its start to go back to.
func (f *File) lineStart(offset int64) int64 {
	buffer := make([]byte, 32<<10)
	for offset > 0 && f.unpacker == nil {
		from := max(offset-int64(len(buffer)), 0)
		n, _ := f.file.ReadAt(buffer[:offset-from], from) // if it has shrunk, an earlier line will do
		if i := bytes.LastIndexByte(buffer[:n], '\n'); i >= 0 {
			return from + int64(i) + 1
		}
		offset = from
	}
	return 0
}
