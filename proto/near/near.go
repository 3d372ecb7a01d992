// Package near finds what a person probably meant to type.
package near

import (
	"fmt"
	"slices"
	"strings"
)

// What is compared and listed is bounded, in bytes: the client of a refused WebSocket reads only
// the first KiB of the answer.
const (
	maxTyped = 256
	maxList  = 300
)

// Matches returns the names that contain typed, or differ from it by a slip or two, in any letter case.
func Matches(typed string, names []string) []string {
	if typed = strings.ToLower(typed); typed == "" || len(typed) > maxTyped {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		name = strings.ToLower(name)
		return !strings.Contains(name, typed) && distance([]rune(name), []rune(typed)) > min(2, len(typed)/2)
	})
}

// Slip reports whether a and b differ by one letter added, dropped, replaced or swapped with the next.
func Slip(a, b string) bool {
	return max(len(a), len(b)) <= maxTyped && distance([]rune(a), []rune(b)) == 1
}

// Suggest asks "did you mean …?" of the Matches or, if there are none, lists the names after lead.
func Suggest(typed string, names []string, lead string) string {
	if matches := Matches(typed, names); len(matches) > 0 {
		return "did you mean " + list(matches, " or ") + "?"
	}
	return lead + " " + list(names, ", ")
}

func list(names []string, separator string) string {
	size := 0
	for i, name := range names {
		if size += len(name) + len(separator); size > maxList {
			return fmt.Sprintf("%s (and %d more)", strings.Join(names[:i], separator), len(names)-i)
		}
	}
	return strings.Join(names, separator)
}

// distance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func distance(a, b []rune) int {
	before, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		before, above, row = above, row, before
		row[0] = i + 1
		for j := range b {
			if row[j+1] = 1 + min(above[j], above[j+1], row[j]); a[i] == b[j] {
				row[j+1] = above[j]
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], before[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
