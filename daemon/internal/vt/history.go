package vt

import (
	"encoding/binary"
	"iter"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/purserhq/purser/proto/screen"
)

const (
	blockSize = 16 << 10
	// The scrollback is bounded in bytes too: an average of maxAverageRow, plus slack.
	maxAverageRow = 1 << 10
	historySlack  = 1 << 20
)

// history is the scrollback: packed lines, end to end in blocks that hold no pointers, so it costs
// no more than its text and nothing to collect.
type history struct {
	blocks []block
	// total numbers the next line. The last held of those before it are in the blocks, which may be
	// a few more than limit, since they go a block at a time.
	total, epoch uint64
	held, bytes  int
	// extra is how many rows more than limit the same text takes since it was wrapped narrower.
	limit, extra int
	spare        []byte
}

// block holds entries: a varint length, a varint for entry.left, and the line.
type block struct {
	data []byte
	// size is the length of the entries, which data is shorter than once it is compressed.
	lines, size int
	compressed  bool
}

// These are shared by all terminals, and made on first use.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), // the options are valid
			zstd.WithWindowSize(2*blockSize), zstd.WithEncoderCRC(false), zstd.WithAllLitEntropyCompression(true))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)) // likewise
		return d
	})
)

func (b block) entries() []byte {
	if !b.compressed {
		return b.data
	}
	data, err := decompressor().DecodeAll(b.data, make([]byte, 0, b.size+16))
	if err != nil {
		panic(err) // nothing but Compact wrote it
	}
	return data
}

// Compact compresses the scrollback. It is for when the pane is quiet: in a flood, most rows are
// gone again before anyone could look at them.
func (t *Terminal) Compact() {
	h := &t.history
	h.trim()
	for i := range max(len(h.blocks)-1, 0) {
		if b := &h.blocks[i]; !b.compressed {
			h.spare = compressor().EncodeAll(b.data, h.spare[:0])
			b.data, b.compressed = slices.Clone(h.spare), true
		}
	}
	h.spare = nil
}

type entry struct {
	line screen.Line
	// left is the output offset at which the line left the screen; 0 if it has not.
	left int64
}

// earliest combines two entries' left.
func earliest(a, b int64) int64 {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

// hidden reports whether a row that left the screen at left is kept from a viewer whose access
// began at the offset floor.
func hidden(left, floor int64) bool { return left != 0 && left <= floor }

func (h *history) room() int { return h.limit + h.extra }

func (h *history) len() int { return min(h.held, h.room()) }

func (h *history) push(line screen.Line, left int64) {
	need := len(line) + 2*binary.MaxVarintLen64
	n := len(h.blocks)
	if n == 0 || len(h.blocks[n-1].data)+need > blockSize {
		h.trim()
		data := h.spare[:0]
		if h.spare = nil; cap(data) < blockSize && n > 0 { // the first block grows as needed, for panes that print little
			data = make([]byte, 0, blockSize)
		}
		h.blocks = append(h.blocks, block{data: data})
	}
	b := &h.blocks[len(h.blocks)-1]
	b.data = append(binary.AppendUvarint(binary.AppendUvarint(b.data, uint64(len(line))), uint64(left)), line...)
	h.bytes += len(b.data) - b.size
	b.lines, b.size = b.lines+1, len(b.data)
	h.total++
	h.held++
}

// trim drops the oldest blocks that are not needed, keeping one's memory for the next push.
func (h *history) trim() {
	for len(h.blocks) > 0 {
		first := h.blocks[0]
		if h.held-first.lines < h.room() && h.bytes <= h.limit*maxAverageRow+historySlack {
			return
		}
		h.held, h.bytes, h.spare = h.held-first.lines, h.bytes-first.size, first.data
		h.blocks[0] = block{}
		h.blocks = h.blocks[1:]
	}
}

func (h *history) clear() { *h = history{total: h.total, epoch: h.epoch, limit: h.limit} }

// nextEntry splits the first entry off a block's data.
func nextEntry(data []byte) (entry, []byte) {
	size, n := binary.Uvarint(data)
	left, m := binary.Uvarint(data[n:])
	data = data[n+m:]
	return entry{data[:size:size], int64(left)}, data[size:]
}

// last yields the newest n entries, oldest first. Their lines are valid until the next change.
func (h *history) last(n int) iter.Seq[entry] {
	return func(yield func(entry) bool) {
		skip := h.held - min(n, h.len())
		for _, b := range h.blocks {
			if skip >= b.lines {
				skip -= b.lines
				continue
			}
			for data := b.entries(); len(data) > 0; skip = max(skip-1, 0) {
				var e entry
				if e, data = nextEntry(data); skip == 0 && !yield(e) {
					return
				}
			}
		}
	}
}

// pop removes and returns up to n of the newest entries.
func (h *history) pop(n int) []entry {
	var all []entry
	for e := range h.last(h.held) {
		all = append(all, e)
	}
	keep := max(len(all)-n, 0)
	// Rebuilding forgets the lines past the limit, which must not come back.
	*h = history{total: h.total - uint64(len(all)), epoch: h.epoch + 1, limit: h.limit, extra: h.extra}
	for _, e := range all[:keep] {
		h.push(e.line, e.left)
	}
	return slices.Clone(all[keep:])
}
