package mcp

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// A result's text is bounded for a model's context, in bytes. The default is some 4,000 tokens.
const minOutput, defaultOutput, maxOutput = 256, 16 << 10, 64 << 10

func outputSizes() bound { return between(minOutput, maxOutput) }

// excerpt keeps the start and the end of text of any length, which say what ran and how it went.
type excerpt struct {
	limit, total int
	// head and tail each hold more than limit bytes, once there have been that many.
	head, tail string
}

func (e *excerpt) add(text string) {
	e.total += len(text)
	e.head += text[:min(len(text), e.limit+1-len(e.head))]
	e.tail += text[max(len(text)-e.limit-1, 0):]
	e.tail = e.tail[max(len(e.tail)-e.limit-1, 0):]
}

// text returns at most limit bytes of it, and says between them how many are left out.
func (e *excerpt) text() (text string, left int) {
	if e.total <= e.limit {
		return e.head, 0
	}
	head := firstOf(e.head, e.limit/4)
	tail := lastOf(e.tail, e.limit-len(head))
	left = e.total - len(head) - len(tail)
	return fmt.Sprintf("%s\n[… %d bytes left out …]\n%s", strings.TrimSuffix(head, "\n"), left, tail), left
}

func clip(text string, limit int) (_ string, left int) {
	e := excerpt{limit: limit}
	e.add(text)
	return e.text()
}

// firstOf returns up to n bytes from the start: whole lines if that loses under half, and else whole characters.
func firstOf(text string, n int) string {
	if len(text) <= n {
		return text
	} else if end := strings.LastIndexByte(text[:n], '\n') + 1; end > n/2 {
		return text[:end]
	}
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return text[:n]
}

// lastOf is firstOf from the other end.
func lastOf(text string, n int) string {
	from := len(text) - n
	if from <= 0 {
		return text
	} else if skip := strings.IndexByte(text[from-1:], '\n'); skip >= 0 && skip < n/2 {
		return text[from+skip:]
	}
	for from < len(text) && !utf8.RuneStart(text[from]) {
		from++
	}
	return text[from:]
}

// aboutBinary warns of text that is not the bytes which were printed.
func aboutBinary(text string) string {
	return when(strings.ContainsRune(text, utf8.RuneError), "Bytes that are not UTF-8 show as \ufffd, and control characters are dropped: for the exact bytes, pipe the command through base64 or od.")
}

// when returns a note, or nothing.
func when(so bool, format string, args ...any) string {
	if !so {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

func notes(each ...string) string {
	return strings.Join(slices.DeleteFunc(each, func(note string) bool { return note == "" }), " ")
}
