package main

import (
	"go/constant"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// unit returns the bytes or nanoseconds in one.
func unit(name string) float64 {
	const second, day = float64(time.Second), 24 * float64(time.Hour)
	if name == "ms" || name == "s" {
		name += "s"
	}
	return map[string]float64{
		"byte": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "kB": 1e3, "MB": 1e6, "GB": 1e9, "ms": second / 1000, "s": second, "sec": second,
		"second": second, "min": 60 * second, "minute": 60 * second, "hour": 3600 * second, "day": day, "week": 7 * day,
	}[strings.TrimSuffix(name, "s")]
}

const (
	units  = `[KMG]iB|[kMG]B|bytes|ms|sec(?:ond)?s?|s|min(?:ute)?s?|hours?|days?|weeks?`
	inWord = `zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen`
)

var (
	// figure matches a number, its unit, and the comment that ties it.
	figure  = regexp.MustCompile(`(\d+(?:,\d{3})*(?:\.\d+)?|\b(?:an?|` + inWord + `)\b)(?:[ -]?(` + units + `)\b)?(?:<!--(.*?)-->)?`)
	comment = regexp.MustCompile(`<!--(.*?)-->`)
	// named is what comes before a number that is a name, and no amount.
	named = regexp.MustCompile(`(?:[A-Za-wyz/.-]|OSC |[eE]xits? |[cC]ode |status |mode |Answer |Version |nearest of )$`)
	// A number with no unit is an amount too if it follows a word that bounds, or counts something.
	bounding = regexp.MustCompile(`(?i)\b(?:up to|at most|at least|first|last|latest|newest|past|within|(?:fewer|more) than|stops at|takes|keeps|lists|while|every|` +
		`(?:default|limit|m..imum|timeout)s? (?:is|are|of|to)) $`)
	bounded  = regexp.MustCompile(`^ (?:\w+ )?(?:at once|at a time|at most|by default|or more|or fewer|times\b)`)
	counting = regexp.MustCompile(`^ [a-z]{2,}[^su]s\b`)
	parted   = regexp.MustCompile(`^\s*(?:` + units + `)\b`)
	// quotedDefault is one in code's type, and tiedText is text that a comment ties.
	quotedDefault = regexp.MustCompile("(?i)\\bdefaults? (?:is|to) `\\d[^`]*`(?:$|[^<])|`\\d[^`]*`,? (?:by|the) default")
	tiedText      = regexp.MustCompile("`([^`]+)`<!--([^ ].*?)-->")
)

// checkFigures compares each tied figure with the code, and finds those that should be tied. One that a remark
// follows need not be, nor one that was measured or generated. In the tables of limits.md, every number must be.
func checkFigures(p page, value func(expression string) (constant.Value, error)) (faults []string) {
	var heading string
	var generated bool
	for i, l := range p.lines {
		text := l.prose()
		if generated = generated || text+"\n" == generatedFrom; strings.HasPrefix(text, "#") {
			heading = text
		}
		exempt := generated || p.name == "docs/performance.md" || p.name == "README.md" && heading == "## Speed"
		strict := p.name == "docs/limits.md" && strings.HasPrefix(text, "|")
		fault := func(format string, args ...any) { faults = append(faults, p.fault(l, format, args...)) }
		var tied []int
		compare := func(shown string, from, to int, differs func(constant.Value) string) {
			if tied = append(tied, from); text[from] == ' ' {
				return
			} else if inCode, err := value(text[from:to]); err != nil {
				fault("%s: %v", text[from:to], err)
			} else if is := differs(inCode); is != "" {
				fault("it says %s, and %s is %s", shown, text[from:to], is)
			}
		}
		for _, at := range figure.FindAllStringSubmatchIndex(text, -1) {
			f := readFigure(text, at)
			if at[6] >= 0 {
				compare(f.shown, at[6], at[7], f.differs)
			} else if exempt || named.MatchString(text[:at[0]]) {
				continue
			} else if at[1] == len(text) && i+1 < len(p.lines) && parted.MatchString(p.lines[i+1].prose()) {
				fault("%s has its unit on the next line; keep them together", f.shown)
			} else if f.isAmount(text[:at[0]], text[at[1]:], strict) {
				fault("%s is tied to no constant; write it as %[1]s<!--package.name-->, or as %[1]s<!-- why not -->", f.shown)
			}
		}
		if l.code {
			continue
		} else if !exempt && quotedDefault.MatchString(l.text) {
			fault("a default is tied to no constant; write it as a figure with its unit, and a comment")
		}
		for _, at := range tiedText.FindAllStringSubmatchIndex(l.text, -1) {
			shown := l.text[at[2]:at[3]]
			compare(shown, at[4], at[5], func(v constant.Value) string { return unless(v.ExactString() == strconv.Quote(shown), v.ExactString()) })
		}
		for _, at := range comment.FindAllStringSubmatchIndex(text, -1) { // one that begins with a space is a remark
			if text[at[2]] != ' ' && !slices.Contains(tied, at[2]) {
				fault("%s follows no figure; put it right after the number and its unit", text[at[0]:at[1]])
			}
		}
	}
	return faults
}

// quantity is a figure as it is written. scale is its unit, or 1.
type quantity struct {
	shown            string
	n, scale         float64
	inWords, hasUnit bool
}

func readFigure(text string, at []int) quantity {
	number := text[at[2]:at[3]]
	q := quantity{shown: text[at[2]:max(at[3], at[5])], scale: 1, hasUnit: at[4] >= 0}
	if q.hasUnit {
		q.scale = unit(text[at[4]:at[5]])
	}
	var err error
	if q.n, err = strconv.ParseFloat(strings.ReplaceAll(number, ",", ""), 64); err != nil {
		q.n, q.inWords = math.Abs(float64(slices.Index(strings.Split(inWord, "|"), number))), true // "a" is not there, and is 1
	}
	return q
}

func (q quantity) isAmount(before, after string, strict bool) bool {
	if q.hasUnit || q.inWords && q.n < 3 { // "one" and "two" are mostly prose
		return q.hasUnit
	}
	return strict || strings.Contains(q.shown, ",") || bounding.MatchString(before) || bounded.MatchString(after) || !q.inWords && counting.MatchString(after)
}

// differs returns the code's figure, in the page's unit, unless they agree.
func (q quantity) differs(v constant.Value) string {
	if v = constant.ToFloat(v); v.Kind() != constant.Float {
		return "no number"
	}
	inCode, _ := constant.Float64Val(v) // a figure needs no more than its precision
	is := strconv.FormatFloat(inCode/q.scale, 'f', -1, 64)
	if math.Mod(inCode, q.scale) != 0 { // it is in another unit
		is = strconv.FormatFloat(inCode, 'f', -1, 64) + unless(!q.hasUnit, " bytes")
		if q.scale >= unit("ms") && !strings.Contains(q.shown, "B") {
			is = time.Duration(inCode).String()
		}
	}
	return unless(math.Abs(inCode-q.n*q.scale) <= 1e-6*math.Min(q.scale, 1e3), is)
}

func unless(agrees bool, text string) string {
	if agrees {
		return ""
	}
	return text
}
