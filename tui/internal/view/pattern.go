package view

import "unicode"

// HasCapital reports whether a pattern has a capital letter that stands for itself, which \S does not.
func HasCapital(pattern string) bool {
	escaped := false
	for _, r := range pattern {
		if unicode.IsUpper(r) && !escaped {
			return true
		}
		escaped = r == '\\' && !escaped
	}
	return false
}
