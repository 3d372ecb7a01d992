package wall

import "image"

// A tile is at least this big, with its border, and a page has at most maxSide of them each way.
const minWidth, minHeight, maxSide = 38, 7, 4

// grid is the layout of the page in view, which is the one that has the focus.
type grid struct {
	area       image.Rectangle
	cols, rows int
	// all are the tiles that can be paged through, of which page starts at first. at is the focus's index, or 0.
	all, page []*tile
	first, at int
}

func (w *wall) grid() grid {
	width, height := w.cols, w.rows
	g := grid{area: image.Rect(0, len(w.banner(width)), width, height-1), all: w.tiles, cols: 1, rows: 1}
	if w.mode == broadcasting {
		g.all = w.targets
	}
	if !w.Zoomed {
		g.cols, g.rows = shape(len(g.all), g.area.Dx(), g.area.Dy())
	}
	g.at = max(indexOf(g.all, w.Focus), 0)
	g.first = g.at - g.at%g.size()
	g.page = g.all[g.first:min(g.first+g.size(), len(g.all))]
	return g
}

// shape picks the grid that holds n tiles, or a full page of them, and shows the most of an 80x24 pane in each.
func shape(n, width, height int) (cols, rows int) {
	maxCols, maxRows := max(min(width/minWidth, maxSide), 1), max(min(height/minHeight, maxSide), 1)
	cols, rows = maxCols, maxRows
	best := 0
	for c := 1; c <= maxCols; c++ {
		r := max((n+c-1)/c, 1)
		if shown := min(width/c-2, 80) * min(height/r-2, 24); r <= maxRows && shown > best {
			cols, rows, best = c, r, shown
		}
	}
	return cols, rows
}

func (g grid) size() int { return g.cols * g.rows }

func (g grid) pages() int { return (len(g.all) + g.size() - 1) / g.size() }

// box is where the page's ith tile goes. The last takes what is left of its row.
func (g grid) box(i int) image.Rectangle {
	col, row, w, h := i%g.cols, i/g.cols, g.area.Dx(), g.area.Dy()
	box := image.Rect(col*w/g.cols, row*h/g.rows, (col+1)*w/g.cols, (row+1)*h/g.rows)
	if i == len(g.page)-1 {
		box.Max.X = w
	}
	return box.Add(g.area.Min)
}
