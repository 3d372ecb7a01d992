package rules

import (
	"cmp"
	"regexp"
	"slices"
)

// matcher is a rule with its patterns compiled.
type matcher struct {
	Rule
	all, any, none []*regexp.Regexp
	quote          *regexp.Regexp
}

// compile makes ^ and $ match at the ends of each row.
func compile(pattern string) (*regexp.Regexp, error) { return regexp.Compile("(?m)" + pattern) }

// matchers returns the rules that are on, highest priority first. It compiles them when the file's
// program is first seen. A user's patterns were checked as they were read, and the built-in ones by a test.
func (f *File) matchers() []matcher {
	f.compiling.Do(func() {
		each := func(patterns ...string) (all []*regexp.Regexp) {
			for _, pattern := range patterns {
				if re, err := compile(pattern); err == nil {
					all = append(all, re)
				}
			}
			return all
		}
		for _, r := range f.Rules {
			if !r.Disabled {
				f.compiled = append(f.compiled, matcher{r, each(r.All...), each(r.Any...), each(r.None...), each(r.Quote)[0]})
			}
		}
		slices.SortStableFunc(f.compiled, func(a, b matcher) int { return cmp.Compare(b.Priority, a.Priority) })
	})
	return f.compiled
}

func (m matcher) matches(text string) bool {
	found := func(re *regexp.Regexp) bool { return re.MatchString(text) }
	return !slices.ContainsFunc(m.all, func(re *regexp.Regexp) bool { return !found(re) }) &&
		(len(m.any) == 0 || slices.ContainsFunc(m.any, found)) && !slices.ContainsFunc(m.none, found)
}

// message is the last thing that the rule quotes, or else its fixed words.
func (m matcher) message(text string) string {
	if m.Quote != "" {
		if all := m.quote.FindAllStringSubmatch(text, -1); len(all) > 0 {
			return cmp.Or(all[len(all)-1][min(m.quote.NumSubexp(), 1)], m.Message)
		}
	}
	return m.Message
}
