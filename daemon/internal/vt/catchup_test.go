package vt

import (
	"slices"
	"strings"
	"testing"
)

func TestCatchingUpPaintsOnlyWhatIsNew(t *testing.T) {
	for _, c := range []struct{ name, to, screen, painted string }{
		{"nothing happened", "three\r\nfour\r\nfive\r\n$", "three four five $", ""},
		{"it scrolled", "five\r\n$ ls\r\nfile\r\n$", "five $ ls file $", "$ ls file $"},
		{"all scrolled away", "a\r\nb\r\n\x1b[31mc\x1b[m\r\n$ x", "a b c $ x", "a b c $ x"},
		{"a colour changed", "three\r\n\x1b[31mfour\x1b[m\r\nfive\r\n$", "three four five $", "four"},
		{"the newest row is like an old one", "o\r\ntwo", "o two", "o two"},
		{"old rows came back", "one\r\ntwo\r\nthree\r\nfour", "three four", ""},
		{"old rows came back, broken elsewhere", "on\r\netwo\r\nthree\r\nfour", "three four", ""},
	} {
		term, to := New(10, 4, 100), New(10, 4, 0)
		feed(term, "one\r\ntwo\r\nthree\r\nfour\r\nfive\r\n$")
		feed(to, c.to)
		paint := term.CatchUp(to)
		feed(term, string(paint))
		text, _ := Plain(paint, 10)
		if shown := strings.Join(texts(term.Lines(0)), " "); !slices.Equal(strings.Fields(shown), strings.Fields(c.screen)) || !slices.Equal(strings.Fields(string(text)), strings.Fields(c.painted)) {
			t.Errorf("%s: it shows %q, after %q", c.name, shown, paint)
		}
	}
}
