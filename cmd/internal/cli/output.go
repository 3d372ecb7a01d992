package cli

import (
	"encoding/json"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/clipperhouse/displaywidth"

	"github.com/purserhq/purser/proto"
)

// maxCell bounds a column of a listing. --json has the whole text.
const maxCell = 60

func (a *app) printJSON(v any) error {
	encoder := json.NewEncoder(a.out)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// result prints v with --json, and otherwise text, if there is any, as a line.
func (a *app) result(v any, text string) error {
	if a.json {
		return a.printJSON(v)
	} else if text == "" {
		return nil
	}
	_, err := io.WriteString(a.out, text+"\n")
	return err
}

// done ends a command that changed something: it says so, and prints v with --json. Or it returns err.
func (a *app) done(v any, err error, format string, args ...any) error {
	if err != nil {
		return err
	}
	note(format, args...)
	return a.result(v, "")
}

// when returns text, or nothing.
func when(so bool, text string) string {
	if so {
		return text
	}
	return ""
}

func ago(t time.Time) string { return proto.FormatDuration(time.Since(t)) }

// listing prints items as one JSON array, or as a table without the columns that are empty
// throughout. With no items it says what to do about that.
func listing[T any](a *app, items []T, none, header string, row func(T) []string) error {
	if a.json {
		return a.printJSON(append([]T{}, items...))
	} else if len(items) == 0 {
		note("%s", none)
		return nil
	}
	rows := [][]string{strings.Fields(header)}
	widths := make([]int, len(rows[0]))
	for _, item := range items {
		cells := row(item)
		for i, cell := range cells {
			if cells[i] = proto.Clean(cell, proto.MaxAlert); i > 1 && i < len(cells)-1 { // names and ids are never cut
				cells[i] = displaywidth.TruncateString(cells[i], maxCell, "…")
			}
			if cell != "" {
				widths[i] = max(widths[i], displaywidth.String(cells[i]), len(rows[0][i]))
			}
		}
		rows = append(rows, cells)
	}
	lines := make([]string, len(rows))
	for y, cells := range rows {
		var line strings.Builder
		for i, cell := range cells {
			if widths[i] > 0 {
				line.WriteString(cell + strings.Repeat(" ", widths[i]+2-displaywidth.String(cell)))
			}
		}
		lines[y] = strings.TrimRight(line.String(), " ")
	}
	return a.result(nil, strings.Join(lines, "\n"))
}

// withoutControls keeps lines of text from driving the terminal.
func withoutControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

// shellLine writes words as a command that a shell reads back as those words.
func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = proto.Quote(word)
	}
	return strings.Join(quoted, " ")
}
