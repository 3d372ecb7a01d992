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
	for _, b := range part {
		switch {
		case !l.inString:
			l.inString, l.length = b == '"', 0
		case l.escape < 0 && b == 'u':
			l.escape = 4
		case l.escape != 0:
			l.escape = max(l.escape-1, 0)
		case b == '"':
			l.inString, l.full = false, false
		default:
			if b == '\\' {
				l.escape = -1
			}
			l.full = l.full || l.length >= MaxString && b&0xc0 != 0x80 // between characters
		}
		if l.full {
			l.cut = true
		} else {
			l.text, l.length = append(l.text, b), l.length+1
		}
	}
	l.dropped = len(l.text) > MaxLine
}
