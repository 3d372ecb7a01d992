package cli

import (
	"io"
	"unicode/utf8"

	"github.com/purserhq/purser/proto"
)

// spelledOut passes a file's content on to a terminal, as [proto.SpellOut] shows it.
type spelledOut struct {
	w io.Writer
	// held is the end of the last write, which may be half of a character or of a CRLF.
	held    []byte
	midLine bool
}

func (s *spelledOut) Write(p []byte) (int, error) {
	s.held = append(s.held, p...)
	whole := len(s.held)
	for back := 1; back < utf8.UTFMax && back <= len(s.held); back++ {
		if tail := s.held[len(s.held)-back:]; utf8.RuneStart(tail[0]) && !utf8.FullRune(tail) || string(tail) == "\r" {
			whole -= back
			break
		}
	}
	return len(p), s.pass(whole)
}

func (s *spelledOut) pass(n int) error {
	if n == 0 {
		return nil
	}
	_, err := io.WriteString(s.w, proto.SpellOut(string(s.held[:n])))
	s.midLine, s.held = s.held[n-1] != '\n', append(s.held[:0], s.held[n:]...)
	return err
}

// Close ends the last line, so that the prompt has one of its own.
func (s *spelledOut) Close() error {
	err := s.pass(len(s.held))
	if err == nil && s.midLine {
		_, err = io.WriteString(s.w, "\n")
	}
	return err
}
