// Package words says what a search of sessions matches, so that a machine and the catalog find the same.
//
// A word is a run of letters and digits, in lower case, cut to 40 bytes. Each character of a script
// that has no spaces is a word.
package words

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/purserhq/purser/proto"
)

const (
	maxWord  = 40
	maxTerms = 16
	// minPrefix keeps a search from visiting a good part of every index.
	minPrefix = 3
	// An index takes the words of tools' output until it has outputRoom bytes of words, and others until it has
	// room. The whole stays within what PostgreSQL indexes of one row.
	outputRoom = 500 << 10
	room       = 800 << 10
)

// each passes yield every word of text and where it starts, until that returns false. word is valid only during the call.
func each(text string, yield func(word []byte, at int) bool) {
	var buffer [maxWord + utf8.UTFMax]byte
	word, start := buffer[:0], 0
	for i := 0; i <= len(text); {
		r, size, inWord, alone := rune(0), 1, false, false
		if i < len(text) {
			r = rune(text[i])
		}
		switch {
		case r|0x20 >= 'a' && r|0x20 <= 'z' || r >= '0' && r <= '9':
			if len(word) == 0 {
				start = i
			}
			if i++; len(word) < maxWord {
				word = append(word, byte(r|0x20))
			}
			continue
		case r >= utf8.RuneSelf:
			r, size = utf8.DecodeRuneInString(text[i:])
			inWord = unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
			alone = inWord && r >= 0xe00 && unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai)
		}
		if len(word) > 0 && (!inWord || alone) {
			if !yield(word, start) {
				return
			}
			word = word[:0]
		}
		if inWord && len(word) < maxWord {
			if len(word) == 0 {
				start = i
			}
			word = utf8.AppendRune(word, unicode.ToLower(unicode.ToUpper(r)))
		}
		if i += size; alone {
			if !yield(word, start) {
				return
			}
			word = word[:0]
		}
	}
}

// Of lists the words of a text.
func Of(text string) (all []string) {
	each(text, func(word []byte, _ int) bool {
		all = append(all, string(word))
		return true
	})
	return all
}

// About is the text of a session's summary that a search covers.
func About(s proto.Session) string {
	return strings.Join([]string{s.Title, s.Dir, s.Branch, s.Model}, " ")
}

// Term is a word to find, or with Prefix the start of one.
type Term struct {
	Word   string
	Prefix bool
}

func (t Term) matches(word []byte) bool {
	return len(word) >= len(t.Word) && string(word[:len(t.Word)]) == t.Word && (t.Prefix || len(word) == len(t.Word))
}

// Parse reads what a person typed. Nothing in it is an operator but a * that ends a word.
func Parse(query string) (terms []Term, err error) {
	for field := range strings.FieldsSeq(query) {
		found := Of(field)
		for i, word := range found {
			t := Term{word, i == len(found)-1 && strings.HasSuffix(field, "*") && len(word) >= minPrefix}
			if !slices.Contains(terms, t) {
				terms = append(terms, t)
			}
			if len(terms) > maxTerms {
				return nil, proto.Errorf(proto.CodeTooLarge, "a search can have %d words; use fewer", maxTerms)
			}
		}
	}
	if len(terms) == 0 && strings.TrimSpace(query) != "" {
		return nil, proto.Errorf(proto.CodeInvalid, "%.40q has no letters or digits, and only words are searched; give a word", query)
	}
	return terms, nil
}

// Index gathers a session's different words. Its stored form has a line for each: the word, a space, and the Seq
// of the first record that has it.
type Index struct {
	seed  maphash.Seed
	seen  map[uint64]struct{}
	size  int
	fresh []byte
	// Full says that a word was left out.
	Full bool
}

// Load returns an index that goes on from a stored one, which may be empty.
func Load(stored []byte) *Index {
	x := &Index{seed: maphash.MakeSeed(), seen: map[uint64]struct{}{}}
	for line := range bytes.Lines(stored) {
		word, _, _ := bytes.Cut(line, []byte(" "))
		x.seen[maphash.Bytes(x.seed, word)], x.size = struct{}{}, x.size+len(word)+1
	}
	return x
}

// texts returns what is searched of a record. The last is a tool's output.
func texts(r proto.ChatRecord) [4]string {
	if r.Tool == nil {
		return [4]string{r.Text}
	}
	return [4]string{r.Text, r.Tool.Title, r.Tool.Input, r.Tool.Output}
}

// Add takes in a record's words.
func (x *Index) Add(r proto.ChatRecord) {
	for i, text := range texts(r) {
		limit := room
		if i == 3 {
			limit = outputRoom
		}
		each(text, func(word []byte, _ int) bool {
			key := maphash.Bytes(x.seed, word)
			if _, seen := x.seen[key]; seen {
				return true
			} else if x.size >= limit {
				x.Full = true
				return false
			}
			x.seen[key], x.size = struct{}{}, x.size+len(word)+1
			x.fresh = append(strconv.AppendUint(append(append(x.fresh, word...), ' '), r.Seq, 10), '\n')
			return true
		})
	}
}

// Take returns the lines to append to the stored form, since the last Take.
func (x *Index) Take() (lines []byte) {
	lines, x.fresh = x.fresh, nil
	return lines
}

// List returns the words of a stored index, with a space after each.
func List(stored []byte) []byte {
	list := make([]byte, 0, len(stored))
	for line := range bytes.Lines(stored) {
		list = append(list, line[:bytes.IndexByte(line, ' ')+1]...)
	}
	return list
}

// Find reports whether every term is in a stored index or in about. hit is the Seq of the record that completed
// the match, and 0 if no term is in a record.
func Find(stored []byte, about string, terms []Term) (hit uint64, all bool) {
	for _, t := range terms {
		seq := first(stored, t)
		if seq == 0 && locate(about, []Term{t}) < 0 {
			return 0, false
		}
		hit = max(hit, seq)
	}
	return hit, true
}

func first(stored []byte, t Term) uint64 {
	needle := []byte("\n" + t.Word + " ")
	if t.Prefix {
		needle = needle[:len(needle)-1]
	}
	if !bytes.HasPrefix(stored, needle[1:]) {
		at := bytes.Index(stored, needle)
		if at < 0 {
			return 0
		}
		stored = stored[at+1:]
	}
	line, _, _ := bytes.Cut(stored, []byte("\n"))
	seq, _ := strconv.ParseUint(string(line[bytes.IndexByte(line, ' ')+1:]), 10, 64) // a torn line names no record
	return seq
}

// locate returns where the first of the terms that text has is, or -1.
func locate(text string, terms []Term) int {
	found := -1
	each(text, func(word []byte, at int) bool {
		if slices.ContainsFunc(terms, func(t Term) bool { return t.matches(word) }) {
			found = at
		}
		return found < 0
	})
	return found
}

// Snippet returns a line of the text around a term, or "" if the record has none.
func Snippet(r proto.ChatRecord, terms []Term) string {
	const before, after = 40, 140
	for _, text := range texts(r) {
		at := locate(text, terms)
		if at < 0 {
			continue
		}
		from, to, opening, ending := 0, len(text), "", ""
		if at > before {
			from, opening = at-before+strings.IndexAny(text[at-before:at], " \n")+1, "…"
		}
		if to > at+after {
			to, ending = at+after, "…"
		}
		return opening + proto.Clean(strings.Join(strings.Fields(strings.ToValidUTF8(text[from:to], "")), " "), proto.MaxTitle) + ending
	}
	return ""
}

// Spans returns where the terms are in a short text, such as a snippet: the start and the end of each.
func Spans(text string, terms []Term) (spans [][2]int) {
	each(text, func(word []byte, at int) bool {
		if slices.ContainsFunc(terms, func(t Term) bool { return t.matches(word) }) {
			end := at
			for range utf8.RuneCount(word) {
				_, size := utf8.DecodeRuneInString(text[end:])
				end += size
			}
			spans = append(spans, [2]int{at, end})
		}
		return true
	})
	return spans
}
