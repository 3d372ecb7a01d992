package acp

import (
	"bufio"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestALongStringIsCutBetweenCharactersAndEscapes(t *testing.T) {
	const piece = `é\"\\\u00e9x`
	for pad := range len(piece) {
		text := `{"a":"` + strings.Repeat("p", pad) + strings.Repeat(piece, MaxString/len(piece)+100) + `","id":7}` + "\n" + `{"id":8}`
		r := bufio.NewReader(strings.NewReader(text))
		var l line
		var m struct {
			A  string
			ID int
		}
		if err := l.read(r); err != nil || json.Unmarshal(l.text, &m) != nil || !l.cut || m.ID != 7 || len(l.text) > MaxString+32 || strings.ContainsRune(m.A, utf8.RuneError) {
			t.Fatalf("with %d before it: %v, and %d bytes that end %q", pad, err, len(l.text), l.text[len(l.text)-30:])
		} else if err := l.read(r); err != nil || string(l.text) != `{"id":8}` || l.cut || l.read(r) == nil {
			t.Fatalf("the next line is %q, %v", l.text, err)
		}
	}
}

func TestAHugeMessageOfSmallPartsIsDropped(t *testing.T) {
	var l line
	r := bufio.NewReader(strings.NewReader("[" + strings.Repeat("1,", MaxLine) + "1]\nnext\n"))
	if err := l.read(r); err != nil || !l.dropped || len(l.text) > MaxLine+r.Size() {
		t.Fatalf("%v, with %d bytes held", err, len(l.text))
	} else if err := l.read(r); err != nil || string(l.text) != "next\n" {
		t.Fatalf("the next line is %q, %v", l.text, err)
	}
}
