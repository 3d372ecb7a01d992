package vt

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func workloads(yield func(string, []byte) bool) {
	for _, kind := range []string{"plain", "coloured", "yes"} {
		var b []byte
		for r := rand.New(rand.NewPCG(1, 1)); len(b) < 4<<20; b = append(b, "\r\n"...) {
			if kind == "yes" {
				b = append(b, 'y')
				continue
			}
			for range 17 {
				if kind == "coloured" {
					b = append(b, []string{
						fmt.Sprintf("\x1b[0;1;%dm", 31+r.IntN(7)),
						fmt.Sprintf("\x1b[0;38;5;%dm", r.IntN(256)),
						fmt.Sprintf("\x1b[38;2;%d;%d;%dm", r.IntN(256), r.IntN(256), r.IntN(256)),
					}[r.IntN(3)]...)
				}
				b = append(b, "abcdefgh "[2+r.IntN(6):]...)
			}
		}
		if !yield(kind, b) {
			return
		}
	}
}

// BenchmarkFeed times the whole screen model beside x/ansi's parser alone, with nothing behind it.
func BenchmarkFeed(b *testing.B) {
	for kind, data := range workloads {
		b.Run(kind+"/terminal", func(b *testing.B) {
			term := New(120, 40, 10000)
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				for p := data; len(p) > 0; {
					p = p[term.Feed(p):]
				}
			}
		})
		b.Run(kind+"/ansi-parser-alone", func(b *testing.B) {
			parser := ansi.NewParser()
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				for _, c := range data {
					parser.Advance(c)
				}
			}
		})
	}
}
