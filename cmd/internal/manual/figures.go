package main

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// units are in bytes or nanoseconds.
var units = map[string]float64{
	"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "bytes": 1, "ms": float64(time.Millisecond), "s": float64(time.Second), "seconds": float64(time.Second), "second": float64(time.Second),
	"minute": float64(time.Minute), "minutes": float64(time.Minute), "hour": float64(time.Hour), "hours": float64(time.Hour), "day": 24 * float64(time.Hour), "days": 24 * float64(time.Hour),
}

var (
	spelled = []string{"zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"}
	// figure matches a number, its unit, and the comment that ties it. A number in words is a figure only if it is tied.
	figure  = regexp.MustCompile(`(\d+(?:,\d{3})*(?:\.\d+)?|\b(?:an?|` + strings.Join(spelled, "|") + `)\b)(?: ?([KMG]iB|bytes|ms|seconds?|s|minutes?|hours?|days?)\b)?(?:<!--(.*?)-->)?`)
	comment = regexp.MustCompile(`<!--(.*?)-->`)
	// named is what comes before a number that is a name, and no amount.
	named = regexp.MustCompile(`(?:[A-Za-wyz/-]|OSC |exit )$`)
	// A bare number with such words before or after it is a limit or a default.
	bounding = regexp.MustCompile(`(?i)\b(?:up to|at most|at least|first|last|latest|newest|past|within|(?:fewer|more) than|stops at|takes|keeps|lists|while|every) $`)
	bounded  = regexp.MustCompile(`^ (?:\w+ )?(?:at once|at a time|at most|by default)`)
)

// checkFigures compares each tied figure with the code, and finds those that should be tied. One that a remark
// follows need not be, nor one that was measured or generated. In the tables of limits.md, every number must be.
func checkFigures(p page, value func(expression string) (float64, error)) (faults []string) {
	var heading string
	var generated bool
	for _, l := range p.lines {
		text := l.prose()
		if generated = generated || text+"\n" == generatedFrom; strings.HasPrefix(text, "#") {
			heading = text
		}
		exempt := generated || p.name == "docs/performance.md" || p.name == "README.md" && heading == "## Speed"
		strict := p.name == "docs/limits.md" && strings.HasPrefix(text, "|")
		var tied []int
		for _, at := range figure.FindAllStringSubmatchIndex(text, -1) {
			number, scale, shown := text[at[2]:at[3]], 1.0, text[at[2]:max(at[3], at[5])]
			if at[4] >= 0 {
				scale = units[text[at[4]:at[5]]]
			}
			n, inWords := strconv.ParseFloat(strings.ReplaceAll(number, ",", ""), 64)
			if inWords != nil {
				n = math.Abs(float64(slices.Index(spelled, number))) // "a" is not there, and is 1
			}
			if at[6] < 0 {
				amount := strict || strings.Contains(number, ",") || bounding.MatchString(text[:at[0]]) || bounded.MatchString(text[at[1]:])
				if !exempt && (at[4] >= 0 || inWords == nil && amount) && !named.MatchString(text[:at[0]]) {
					faults = append(faults, p.fault(l, "%s is tied to no constant; write it as %[1]s<!--package.name-->, or as %[1]s<!-- why not -->", shown))
				}
				continue
			} else if text[at[6]] == ' ' {
				continue
			}
			expression := text[at[6]:at[7]]
			tied = append(tied, at[6])
			if inCode, err := value(expression); err != nil {
				faults = append(faults, p.fault(l, "%s: %v", expression, err))
			} else if math.Abs(inCode-n*scale) > 1e-6*math.Min(scale, 1e3) {
				faults = append(faults, p.fault(l, "it says %s, and %s is %s", shown, expression, strconv.FormatFloat(inCode/scale, 'f', -1, 64)))
			}
		}
		for _, at := range comment.FindAllStringSubmatchIndex(text, -1) { // one that begins with a space is a remark
			if text[at[2]] != ' ' && !slices.Contains(tied, at[2]) {
				faults = append(faults, p.fault(l, "%s follows no figure; put it right after the number and its unit", text[at[0]:at[1]]))
			}
		}
	}
	return faults
}
