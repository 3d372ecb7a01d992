// Package fuzzy says how well a few typed letters pick out a text.
package fuzzy

import (
	"strings"
	"unicode/utf8"
)

// Score is how good a match is. A higher one is better.
type Score int

// The scores.
const (
	None Score = iota
	// Scattered letters are in order, with others between them.
	Scattered
	Inside
	WordStart
	Start
	Whole
)

// Match scores typed against text. The caller puts both in one letter case.
func Match(typed, text string) Score {
	switch at := strings.Index(text, typed); {
	case typed == text:
		return Whole
	case at == 0:
		return Start
	case at > 0 && strings.IndexByte(" -_/.", text[at-1]) >= 0:
		return WordStart
	case at > 0:
		return Inside
	}
	for _, r := range typed {
		at := strings.IndexRune(text, r)
		if at < 0 {
			return None
		}
		_, size := utf8.DecodeRuneInString(text[at:])
		text = text[at+size:]
	}
	return Scattered
}
