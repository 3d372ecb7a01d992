package table

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto/near"
	"github.com/purserhq/purser/tui/internal/fuzzy"
)

const anyColumn = -1

// term is a word of the filter. A row matches it by having any of its texts in the column.
type term struct {
	column  int
	texts   []string
	negated bool
}

// Filter returns the filter as it was typed.
func (t *Table[T]) Filter() string { return t.filter }

// FilterFault says which field of the filter no column has, or is empty.
func (t *Table[T]) FilterFault() string { return t.fault }

// SetFilter shows only the rows that match every word of filter, in any letter case. A word is text
// in any column or scattered letters of the first, or FIELD:TEXT,TEXT… A leading - or ! negates it.
func (t *Table[T]) SetFilter(filter string) {
	if filter == t.filter {
		return
	}
	t.filter, t.terms, t.fault = filter, nil, ""
	for word := range strings.FieldsSeq(strings.ToLower(filter)) {
		if term := t.parse(word); len(term.texts) > 0 { // one that is half typed hides nothing
			t.terms = append(t.terms, term)
		}
	}
	if !t.reshow(t.selectedID()) {
		t.moveTo(0)
	}
}

func (t *Table[T]) parse(word string) term {
	parsed := term{column: anyColumn, negated: word[0] == '-' || word[0] == '!'}
	if parsed.negated {
		word = word[1:]
	}
	field, texts, found := strings.Cut(word, ":")
	if found && field != "" && strings.Trim(field, "abcdefghijklmnopqrstuvwxyz-") == "" {
		if parsed.column = t.column(field); parsed.column != anyColumn {
			parsed.texts = strings.FieldsFunc(texts, func(r rune) bool { return r == ',' })
			return parsed
		}
		// It may still be text, such as pane:* or a URL.
		if !slices.ContainsFunc(t.entries, term{column: anyColumn, texts: []string{word}}.matches) {
			t.fault = cmp.Or(t.fault, fmt.Sprintf("%q is not a field; %s", field, near.Suggest(field, t.fields(), "there are")))
		}
	}
	if word != "" {
		parsed.texts = []string{word}
	}
	return parsed
}

func (t *Table[T]) fields() (names []string) {
	for _, c := range t.columns {
		names = append(names, strings.ReplaceAll(strings.ToLower(c.Title), " ", "-"))
	}
	return names
}

// column finds a field by its title, another word for that, or the start of one title.
func (t *Table[T]) column(field string) int {
	fields := t.fields()
	if i := slices.Index(fields, field); i >= 0 {
		return i
	}
	for _, same := range [][]string{
		{"name", "pane"}, {"machine", "host", "on", "name"}, {"state", "status", "is", "states", "link"},
		{"for", "wait", "age", "since"}, {"title", "message", "msg", "command", "cmd"}, {"who", "to", "user", "custodian", "owner"},
	} {
		if at := slices.Index(same, field); at >= 0 {
			for _, name := range same {
				if i := slices.Index(fields, name); i >= 0 {
					return i
				}
			}
		}
	}
	starts := func(name string) bool { return strings.HasPrefix(name, field) }
	if i := slices.IndexFunc(fields, starts); i >= 0 && !slices.ContainsFunc(fields[i+1:], starts) {
		return i
	}
	return anyColumn
}

func (t *Table[T]) passes(e *entry) bool {
	for _, term := range t.terms {
		if term.matches(e) == term.negated {
			return false
		}
	}
	return true
}

func (t term) matches(e *entry) bool {
	cells := e.cells
	if t.column != anyColumn {
		cells = cells[t.column : t.column+1]
	} else if !t.negated && fuzzy.Match(t.texts[0], cells[0].lower) != fuzzy.None {
		return true
	}
	for _, cell := range cells {
		for _, text := range t.texts {
			if strings.Contains(cell.lower, text) {
				return true
			}
		}
	}
	return false
}
