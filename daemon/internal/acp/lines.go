package acp

import (
	"bufio"
	"errors"
)

// Bounds on one message from an agent.
const (
	// MaxString is how much of each string is kept, and MaxLine how much the message may then hold.
	MaxString = 1 << 20
	MaxLine   = 16 << 20
)

// line is one message, whose strings are cut short as it is read. So a huge one takes little memory, and
// is still JSON: the request that it makes or answers is not left hanging.
type line struct {
	text []byte
	// size is how long it was. cut says that a string was shortened, and dropped that text is only its start.
	size         int
	cut, dropped bool
	place        place
}

// place is where in the JSON a line has got to.
type place struct {
	inString, full bool
	// length is the string's so far, and escape how many bytes of an escape sequence are to come: -1 if unknown.
	length, escape int
}

// read reads the next line. The last need not end in a line break.
func (l *line) read(r *bufio.Reader) error {
	if *l = (line{text: l.text[:0]}); cap(l.text) > MaxString {
		l.text = nil
	}
	for {
		part, err := r.ReadSlice('\n')
		if l.size += len(part); l.size == len(part) && err == nil { // shorter than the reader's buffer
			l.text = append(l.text, part...)
		} else if !l.dropped {
			l.add(part)
		}
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		} else if l.size > 0 {
			return nil
		}
		return err
	}
}

func (l *line) add(part []byte) {
	text, at, cut := l.text, l.place, l.cut // in registers, since every byte of a huge message passes here
	for _, b := range part {
		switch {
		case !at.inString:
			at.inString, at.length = b == '"', 0
		case at.escape < 0 && b == 'u':
			at.escape = 4
		case at.escape != 0:
			at.escape = max(at.escape-1, 0)
		case b == '"':
			at.inString, at.full = false, false
		default:
			if b == '\\' {
				at.escape = -1
			}
			at.full = at.full || at.length >= MaxString && b&0xc0 != 0x80 // between characters
		}
		if at.full {
			cut = true
		} else {
			text, at.length = append(text, b), at.length+1
		}
	}
	l.text, l.place, l.cut, l.dropped = text, at, cut, len(text) > MaxLine
}
