package wall

import (
	"image"
	"slices"

	"github.com/purserhq/purser/proto/screen"
)

// sheet is a picture being put together, on which what is drawn later covers what was drawn before.
type sheet struct {
	cols, rows int
	// cells runs row by row. One with no text is blank, or the second half of the wide one before it.
	cells  []screen.Cell
	cursor screen.Cursor
}

// clear makes the sheet blank, and so large.
func (s *sheet) clear(cols, rows int) {
	*s = sheet{cols: cols, rows: rows, cells: slices.Grow(s.cells[:0], cols*rows)[:cols*rows]}
	clear(s.cells)
}

// set places a character, unless the sheet's edge would cut it. A wide one that it half covers goes whole.
func (s *sheet) set(x, y int, c screen.Cell) {
	if !image.Rect(x, y, x+c.Width, y+1).In(image.Rect(0, 0, s.cols, s.rows)) {
		return
	}
	row := s.cells[y*s.cols:][:s.cols]
	if x > 0 && row[x-1].Width > 1 {
		row[x-1] = screen.Cell{}
	}
	clear(row[x : x+c.Width])
	row[x] = c
}

func (s *sheet) picture() screen.Picture {
	pic := screen.Picture{Lines: make([]screen.Line, s.rows), Cursor: s.cursor}
	for y := range pic.Lines {
		row := s.cells[y*s.cols:][:s.cols]
		for len(row) > 0 && row[len(row)-1].Width == 0 {
			row = row[:len(row)-1]
		}
		line, pen := make(screen.Line, 0, 2*len(row)), screen.Style{}
		for x := 0; x < len(row); x += max(row[x].Width, 1) {
			if line, pen = line.AppendStyle(pen, row[x].Style), row[x].Style; row[x].Width == 0 {
				line = line.AppendCell([]byte{' '}, false)
			} else {
				line = line.AppendCell(row[x].Text, row[x].Width > 1)
			}
		}
		pic.Lines[y] = line
	}
	return pic
}
