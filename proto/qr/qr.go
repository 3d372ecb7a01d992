// Package qr draws a QR code in text, for the command line and the console alike.
package qr

import (
	"strings"

	"rsc.io/qr"
)

// margin is half of what the standard asks, which readers take, so that a link's code fits 24 rows.
const margin = 2

// Lines returns the code of a text, two modules to a cell, or nothing if the text is too long for one. Each
// line sets its own colours, since a reader needs dark on light whatever the terminal's are.
func Lines(text string) (lines []string, width int) {
	code, err := qr.Encode(text, qr.L)
	if err != nil {
		return nil, 0
	}
	bit := func(x, y int) int {
		if code.Black(x, y) {
			return 1
		}
		return 0
	}
	for y := -margin; y < code.Size+margin; y += 2 {
		var line strings.Builder
		for x := -margin; x < code.Size+margin; x++ {
			line.WriteString([...]string{" ", "▀", "▄", "█"}[bit(x, y)|bit(x, y+1)<<1])
		}
		lines = append(lines, "\x1b[38;5;16;48;5;231m"+line.String()+"\x1b[m")
	}
	return lines, code.Size + 2*margin
}
