package outlog

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
)

// A segment is segmentMagic and then records. A record's header holds, big-endian: its kind (1
// byte), the payload's length (4), the offsets at which its output starts and ends (8 each), the
// time in Unix milliseconds (8), the screen's columns and rows (2 each), and a CRC-32 of the header so
// far and the payload (4). Output that is missing between one record's end and the next one's start is a gap.
const (
	segmentMagic = "purser-log 1\n"
	headerSize   = 37
	maxPayload   = 4 << 20
)

// Kind says what a record holds.
type Kind byte

// The kinds of record.
const (
	Output  Kind = 'o'
	Resize  Kind = 's'
	Restart Kind = 'r' // the pane's program was started again
	packed  Kind = 'z' // other records, compressed with Zstandard
)

// Record is one event in a pane's life.
type Record struct {
	Kind   Kind
	Offset int64
	Time   time.Time
	// Cols and Rows are the screen's size, so that a reader can start anywhere.
	Cols, Rows int
	// Data is valid until the next record is read.
	Data []byte
}

func (r Record) end() int64 {
	if r.Kind == Output {
		return r.Offset + int64(len(r.Data))
	}
	return r.Offset
}

// seal fills in the header of a record like r that ends at an offset. The payload is already behind it.
func seal(record []byte, r Record, end int64) {
	record[0] = byte(r.Kind)
	binary.BigEndian.PutUint32(record[1:], uint32(len(record)-headerSize))
	binary.BigEndian.PutUint64(record[5:], uint64(r.Offset))
	binary.BigEndian.PutUint64(record[13:], uint64(end))
	binary.BigEndian.PutUint64(record[21:], uint64(r.Time.UnixMilli()))
	binary.BigEndian.PutUint16(record[29:], uint16(r.Cols))
	binary.BigEndian.PutUint16(record[31:], uint16(r.Rows))
	binary.BigEndian.PutUint32(record[33:], checksum(record[:headerSize], record[headerSize:]))
}

func unseal(header, payload []byte) Record {
	return Record{
		Kind: Kind(header[0]), Offset: int64(binary.BigEndian.Uint64(header[5:])), Time: time.UnixMilli(int64(binary.BigEndian.Uint64(header[21:]))),
		Cols: int(binary.BigEndian.Uint16(header[29:])), Rows: int(binary.BigEndian.Uint16(header[31:])), Data: payload,
	}
}

func checksum(header, payload []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(header[:headerSize-4]), crc32.IEEETable, payload)
}

func appendRecord(b []byte, r Record) []byte {
	n := len(b)
	b = append(append(b, make([]byte, headerSize)...), r.Data...)
	seal(b[n:], r, r.end())
	return b
}

// scanner holds what reading takes, which costs more to make than a page does to read.
type scanner struct {
	in             *bufio.Reader
	decoder        *zstd.Decoder
	payload, plain []byte
}

var scanners = sync.Pool{New: func() any { return &scanner{in: bufio.NewReaderSize(nil, 8<<10)} }}

// scanSegment passes yield the records that end at or after from, and returns how many bytes of the
// file are sound. It stops quietly at a torn or damaged record, and when yield returns false.
func scanSegment(file io.ReadSeeker, from int64, yield func(Record) bool) (sound int64, err error) {
	s, _ := scanners.Get().(*scanner)
	defer scanners.Put(s)
	s.in.Reset(file)
	magic, err := s.in.ReadString('\n')
	if err != nil {
		return 0, nil // torn before it held anything
	} else if magic != segmentMagic {
		if strings.HasPrefix(magic, "purser-log ") {
			return 0, fmt.Errorf("it has a newer format (%q); upgrade purser", magic)
		}
		return 0, nil
	}
	var header [headerSize]byte
	for sound = int64(len(magic)); ; {
		_, err := io.ReadFull(s.in, header[:])
		size, end := extent(header[:])
		next := sound + int64(headerSize+size)
		switch {
		case err != nil || size > maxPayload:
			return sound, nil
		case end < from && size <= s.in.Buffered():
			_, _ = s.in.Discard(size) // it is there
		case end < from:
			_, err = file.Seek(next, io.SeekStart)
			s.in.Reset(file)
		default:
			s.payload = slices.Grow(s.payload[:0], size)[:size]
			if _, err = io.ReadFull(s.in, s.payload); err == nil && !s.deliver(header[:], from, yield) {
				return sound, nil
			}
		}
		if err != nil {
			return sound, nil
		}
		sound = next
	}
}

// extent returns the length of a record's payload, and the offset at which its output ends.
func extent(header []byte) (size int, end int64) {
	return int(binary.BigEndian.Uint32(header[1:])), int64(binary.BigEndian.Uint64(header[13:]))
}

// deliver yields the record that has just been read, or those packed in it, and reports whether to go on.
func (s *scanner) deliver(header []byte, from int64, yield func(Record) bool) bool {
	if checksum(header, s.payload) != binary.BigEndian.Uint32(header[33:]) {
		return false
	} else if Kind(header[0]) != packed {
		return yield(unseal(header, s.payload))
	}
	var err error
	if s.decoder == nil {
		s.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(2*maxPayload))
	}
	if err == nil {
		s.plain, err = s.decoder.DecodeAll(s.payload, s.plain[:0])
	}
	for rest := s.plain; err == nil && len(rest) >= headerSize; { // the checksum above covers these too
		size, end := extent(rest)
		if headerSize+size > len(rest) || end >= from && !yield(unseal(rest, rest[headerSize:headerSize+size])) {
			return false
		}
		rest = rest[headerSize+size:]
	}
	return err == nil
}
