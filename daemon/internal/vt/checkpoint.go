package vt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// checkpointFormat is a checkpoint's first byte. After it come the fields in the order that
// Terminal.transfer lists them, numbers as varints, and last a CRC-32 of it all.
const checkpointFormat = 1

// Checkpoint returns the terminal's whole state, the parser's included.
func (t *Terminal) Checkpoint() []byte {
	c := codec{data: append(make([]byte, 0, t.history.bytes+4096), checkpointFormat)}
	t.transfer(&c)
	return binary.BigEndian.AppendUint32(c.data, crc32.ChecksumIEEE(c.data))
}

// Restore returns the terminal that made a checkpoint. For one of a newer format, the error is [errors.ErrUnsupported].
func Restore(data []byte) (*Terminal, error) {
	damaged := errors.New("the checkpoint is damaged")
	end := len(data) - crc32.Size
	if end < 1 || crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, damaged
	}
	if data[0] > checkpointFormat {
		return nil, fmt.Errorf("%w: the checkpoint has format %d, and this release reads up to %d; upgrade purser", errors.ErrUnsupported, data[0], checkpointFormat)
	}
	t, c := New(0, 0, 0), codec{reading: true, data: data[1:end]}
	if t.transfer(&c); c.short || len(c.data) > 0 {
		return nil, damaged
	}
	t.rows = t.buffer().rows
	return t, nil
}

// transfer lists every field that outlives a Feed, once, for both directions.
func (t *Terminal) transfer(c *codec) {
	ps := &t.parser
	number(c, &ps.state)
	number(c, &ps.offset)
	number(c, &ps.kind, &ps.seq.prefix, &ps.seq.intermediate, &t.cursorShape, &t.singleShift, &t.modes.Kitty, &t.modes.OtherKeys)
	number(c, &ps.seq.colons, &t.Colors.Foreground, &t.Colors.Background)
	number(c, &ps.seq.count, &t.cols, &t.top, &t.bottom, &t.left, &t.right)
	for i := range ps.seq.params {
		number(c, &ps.seq.params[i])
	}
	blob(c, &ps.data)
	blob(c, &ps.partial)
	boolean(c, &ps.broken, &t.joining)
	number(c, &t.last)
	number(c, &t.switches)
	number(c, &t.modes.Flags)
	number(c, &t.modes.Mouse, &t.modes.MouseFormat)
	text(c, &t.title)
	list(c, &t.titles, func(s *string) { text(c, s) })
	list(c, &t.tabs, func(stop *bool) { boolean(c, stop) })
	list(c, &t.savedModes, func(s *savedMode) {
		number(c, &s.mode)
		boolean(c, &s.on)
	})
	t.cursor.transfer(c)
	for i := range t.screens {
		t.screens[i].transfer(c)
	}
	t.extras.transfer(c, func(e *extra) {
		number(c, &e.underline)
		text(c, &e.link)
	})
	t.clusters.transfer(c, func(s *string) { text(c, s) })
	h := &t.history
	number(c, &h.total, &h.epoch)
	number(c, &h.held, &h.bytes, &h.limit, &h.extra, &t.above)
	list(c, &h.blocks, func(b *block) {
		number(c, &b.lines, &b.size)
		boolean(c, &b.compressed)
		blob(c, &b.data)
	})
}

func (p *pen) transfer(c *codec) {
	number(c, &p.fg, &p.bg)
	number(c, &p.attr)
	number(c, &p.extra)
}

func (cu *cursor) transfer(c *codec) {
	number(c, &cu.x, &cu.y)
	cu.pen.transfer(c)
	boolean(c, &cu.pending, &cu.origin)
	number(c, &cu.shift, &cu.charsets[0], &cu.charsets[1], &cu.charsets[2], &cu.charsets[3])
}

func (b *buffer) transfer(c *codec) {
	b.saved.transfer(c)
	blob(c, &b.kitty)
	list(c, &b.rows, func(r **row) {
		if c.reading {
			*r = new(row)
		}
		number(c, &(*r).left)
		boolean(c, &(*r).wrapped)
		blob(c, &(*r).plain)
		list(c, &(*r).cells, func(cl *cell) {
			number(c, &cl.ch)
			cl.transfer(c)
		})
	})
}

func (tb *table[T]) transfer(c *codec, value func(*T)) {
	number(c, &tb.used, &tb.limit)
	list(c, &tb.values, value)
	if c.reading && len(tb.values) > 1 {
		tb.index = make(map[T]uint32, len(tb.values))
		for i, v := range tb.values {
			tb.index[v] = uint32(i)
		}
	}
}

// codec appends fields to data, or if reading takes them from it.
type codec struct {
	reading, short bool
	data           []byte
}

func number[T ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int | ~int32 | ~int64](c *codec, fields ...*T) {
	for _, field := range fields {
		if !c.reading {
			c.data = binary.AppendVarint(c.data, int64(*field))
		} else if v, n := binary.Varint(c.data); n > 0 {
			*field, c.data = T(v), c.data[n:]
		} else {
			c.short = true
		}
	}
}

func boolean(c *codec, fields ...*bool) {
	for _, field := range fields {
		n := 0
		if *field {
			n = 1
		}
		number(c, &n)
		*field = n != 0
	}
}

// length transfers a count of things that each take at least a byte.
func length(c *codec, n int) int {
	if number(c, &n); c.reading && (c.short || n < 0 || n > len(c.data)) {
		c.short = true
		return 0
	}
	return n
}

func blob(c *codec, field *[]byte) {
	if n := length(c, len(*field)); c.reading {
		*field, c.data = slices.Clone(c.data[:n]), c.data[n:]
	} else {
		c.data = append(c.data, *field...)
	}
}

func text(c *codec, field *string) {
	b := []byte(*field)
	if blob(c, &b); c.reading {
		*field = string(b)
	}
}

func list[T any](c *codec, field *[]T, item func(*T)) {
	if n := length(c, len(*field)); c.reading {
		*field = append([]T(nil), make([]T, n)...)
	}
	for i := range *field {
		item(&(*field)[i])
	}
}
