package chrome

import "image"

const (
	// From sideBySide columns the preview is beside the list, and below that, under it.
	sideBySide = 140
	// listWidth is what the list keeps beside a preview.
	minListWidth, maxListWidth = 70, 100
	// fullPreview shows 80 columns within its border.
	fullPreview = 82
	// minStacked is the least height that is worth splitting.
	minStacked = 12
	// minList is a border, a heading and three rows.
	minList = 6
)

// Layout is where each part of the screen goes. The tabs are above Body; the notice, the status bar
// and the hint bar are below it. Preview is empty if there is none.
type Layout struct{ Body, List, Preview image.Rectangle }

// Arrange lays out a screen with so many lines of notice. rows is the length of a list that has a
// preview, or 0. A notice takes its lines from the preview, so that a list above it holds still.
func Arrange(width, height, notice, rows int) Layout {
	full := max(height-3, 0)
	body := image.Rect(0, 1, width, 1+max(full-notice, 0))
	l := Layout{Body: body, List: body}
	switch {
	case rows == 0:
	case width >= sideBySide:
		l.Preview = body
		l.List.Max.X = min(max(width-fullPreview, minListWidth), maxListWidth)
		l.Preview.Min.X = l.List.Max.X
	case full >= minStacked:
		l.Preview = body
		l.List.Max.Y = min(body.Min.Y+max(min(rows+3, (full+1)/2), minList), body.Max.Y)
		l.Preview.Min.Y = l.List.Max.Y
	}
	return l
}
