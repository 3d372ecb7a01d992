package outlog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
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

var errStop = errors.New("the reader has enough")

// scanSegment passes yield the records that end at or after from, and returns how many bytes of the
// file are sound. It stops quietly at a torn or damaged record, and when yield returns false.
func scanSegment(file io.Reader, from int64, yield func(Record) bool) (sound int64, err error) {
	in := bufio.NewReaderSize(file, 32<<10)
	magic, err := in.ReadString('\n')
	if err != nil {
		return 0, nil // torn before it held anything
	} else if magic != segmentMagic {
		if bytes.HasPrefix([]byte(magic), []byte("purser-log ")) {
			return 0, fmt.Errorf("it has a newer format (%q); upgrade purser", magic)
		}
		return 0, nil
	}
	s := scanner{from: from, yield: yield}
	defer func() {
		if s.decoder != nil {
			s.decoder.Close()
		}
	}()
	n, _ := s.scan(in, true) // why it stopped changes nothing
	return int64(len(segmentMagic)) + n, nil
}

type scanner struct {
	from    int64
	yield   func(Record) bool
	decoder *zstd.Decoder
	plain   []byte
}

func (s *scanner) scan(in *bufio.Reader, outer bool) (sound int64, err error) {
	var header [headerSize]byte
	var payload []byte
	for {
		if _, err := io.ReadFull(in, header[:]); err != nil {
			return sound, err
		}
		size := int(binary.BigEndian.Uint32(header[1:]))
		if size > maxPayload {
			return sound, io.ErrUnexpectedEOF
		}
		if end := int64(binary.BigEndian.Uint64(header[13:])); end < s.from {
			_, err = in.Discard(size)
		} else {
			payload = slices.Grow(payload[:0], size)[:size]
			if _, err = io.ReadFull(in, payload); err != nil || checksum(header[:], payload) != binary.BigEndian.Uint32(header[33:]) {
				return sound, io.ErrUnexpectedEOF
			}
			err = s.deliver(header[:], payload, outer)
		}
		if err != nil {
			return sound, err
		}
		sound += int64(headerSize + size)
	}
}

func (s *scanner) deliver(header, payload []byte, outer bool) (err error) {
	if Kind(header[0]) != packed || !outer {
		if !s.yield(unseal(header, payload)) {
			return errStop
		}
		return nil
	}
	if s.decoder == nil {
		if s.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(2*maxPayload)); err != nil {
			return err
		}
	}
	if s.plain, err = s.decoder.DecodeAll(payload, s.plain[:0]); err != nil {
		return err
	}
	if _, err = s.scan(bufio.NewReader(bytes.NewReader(s.plain)), false); errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
