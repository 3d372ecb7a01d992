// Package logsearch finds lines in a pane's log, as a person read them: without colours, and in their last state.
package logsearch

import (
	"bytes"
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/purserhq/purser/daemon/internal/outlog"
	"github.com/purserhq/purser/daemon/internal/vt"
	"github.com/purserhq/purser/proto"
)

const (
	maxPattern = 4096
	maxSpans   = 32
	// Lines are passed on once they come to batchSize bytes, or the first has waited batchTime.
	batchSize, batchTime = 64 << 10, 50 * time.Millisecond
	// lineCost is what a line counts for beyond its text.
	lineCost = 100
)

// Compile is regexp.Compile, with a limit and with errors for a person.
func Compile(pattern string) (*regexp.Regexp, error) {
	if len(pattern) > maxPattern {
		return nil, proto.Errorf(proto.CodeTooLarge, "a pattern can have at most %d bytes; shorten it", maxPattern)
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return nil, proto.Errorf(proto.CodeInvalid, "the pattern is not a regular expression: %s; put \\ before a character that stands for itself", strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	return re, nil
}

// Search is one question, for any number of logs, one at a time.
type Search struct {
	args    proto.SearchArgs
	pattern *regexp.Regexp
	sieve   *sieve
}

// New checks a search.
func New(args proto.SearchArgs) (*Search, error) {
	switch {
	case args.Pattern == "":
		return nil, proto.Errorf(proto.CodeInvalid, "the pattern is empty; give one, or ^ for every line")
	case strings.ContainsAny(args.Pattern, "\r\n"):
		return nil, proto.Errorf(proto.CodeInvalid, "the pattern holds a line break, and lines are searched one at a time; join alternatives with |")
	case min(args.Before, args.After, args.Limit) < 0 || args.Seconds < 0:
		return nil, proto.Errorf(proto.CodeInvalid, "a limit, a context or a time is negative; give 0 or more")
	case max(args.Before, args.After) > proto.MaxContext:
		return nil, proto.Errorf(proto.CodeTooLarge, "a match can have at most %d lines on either side; `purser read --from OFFSET` shows more", proto.MaxContext)
	case args.Newest:
		args.Before, args.After, args.Limit = 0, 0, min(cmp.Or(args.Limit, proto.MaxNewest), proto.MaxNewest)
	}
	if args.Fixed {
		args.Pattern = regexp.QuoteMeta(args.Pattern)
	}
	pattern, err := Compile(args.Pattern) // as it was typed, which is how an error quotes it
	if err == nil && args.IgnoreCase {
		pattern, err = regexp.Compile("(?i)" + args.Pattern)
	}
	if err != nil {
		return nil, err
	}
	sieve, err := newSieve(pattern)
	return &Search{args, pattern, sieve}, err
}

// In passes emit the lines of a log from an offset up to where it ends now, and returns how much output that was.
func (s *Search) In(ctx context.Context, log *outlog.Log, from int64, emit func([]proto.Found) error) (searched int64, err error) {
	run, end := scan{Search: s, emit: emit, last: -2}, log.End()
	for r := range log.ReadAhead(from) {
		if run.err = cmp.Or(run.err, context.Cause(ctx)); run.err != nil || run.satisfied() || r.Offset >= end {
			break
		} else if r.Offset < from {
			r.Offset, r.Data = from, r.Data[from-r.Offset:]
		}
		if r.Kind == outlog.Restart || r.Offset != run.text.Offset() {
			run.text.Jump(r.Offset)
			run.lines()
		}
		run.text.Cols, run.now = r.Cols, r.Time
		run.text.Feed(r.Data)
		run.lines()
		searched += int64(len(r.Data))
	}
	run.text.Jump(end)
	run.lines()
	run.flush()
	return searched, run.err
}

// scan is a search on its way through one log.
type scan struct {
	*Search
	emit func([]proto.Found) error
	err  error
	text vt.Cleaner
	now  time.Time
	// number is that of the first line in text, and last that of the last line that was shown.
	number, last int
	matches      int
	// owed is how many lines are still to be shown after a match. recent holds those just before text.
	owed   int
	recent []proto.Found

	batch []proto.Found
	size  int
	began time.Time
}

func (s *scan) full() bool { return !s.args.Newest && s.args.Limit > 0 && s.matches == s.args.Limit }

func (s *scan) satisfied() bool { return s.full() && s.owed == 0 }

// lines deals with the lines that have ended.
func (s *scan) lines() {
	text, starts := s.text.Text, s.text.Starts
	for at, n := 0, 0; at < len(text) && !s.satisfied() && s.err == nil; n++ {
		if s.owed == 0 {
			skip := s.sieve.next(text[at:])
			if skip < 0 {
				break
			}
			at, n = at+skip, n+bytes.Count(text[at:at+skip], []byte{'\n'})
		}
		line := text[at : at+bytes.IndexByte(text[at:], '\n')]
		if !s.full() && s.pattern.Match(line) {
			before := s.before(at, n, min(s.args.Before, s.number+n-max(s.last, -1)-1))
			for i, found := range before {
				s.show(found, n-len(before)+i)
			}
			s.show(s.found(line, starts[n], s.pattern.FindAllIndex(line, maxSpans)), n)
			s.matches, s.owed = s.matches+1, s.args.After
		} else if s.owed > 0 {
			s.show(s.found(line, starts[n], nil), n)
			s.owed--
		}
		at += len(line) + 1
	}
	s.recent, s.number = s.before(len(text), len(starts), s.args.Before), s.number+len(starts)
	if s.text.Reset(); len(s.batch) > 0 && !s.args.Newest && time.Since(s.began) > batchTime {
		s.flush()
	}
}

// before returns up to count lines that come before the nth of text, which begins at the byte at.
func (s *scan) before(at, n, count int) (lines []proto.Found) {
	for ; n > 0 && len(lines) < count; n-- {
		start := bytes.LastIndexByte(s.text.Text[:at-1], '\n') + 1
		lines, at = append(lines, s.found(s.text.Text[start:at-1], s.text.Starts[n-1], nil)), start
	}
	slices.Reverse(lines)
	return slices.Concat(s.recent[max(len(s.recent)-(count-len(lines)), 0):], lines)
}

func (s *scan) found(line []byte, offset int64, matches [][]int) proto.Found {
	found := proto.Found{Time: s.now, Offset: offset, Context: matches == nil, Truncated: len(line) > proto.MaxFoundLine}
	from, to := 0, len(line)
	if found.Truncated {
		if matches != nil {
			from = max(matches[0][0]-proto.MaxFoundLine/4, 0)
		}
		for to = min(from+proto.MaxFoundLine, to); to < len(line) && !utf8.RuneStart(line[to]); {
			to--
		}
		for !utf8.RuneStart(line[from]) {
			from++
		}
	}
	for _, m := range matches {
		if m[0] < min(m[1], to) {
			found.Spans = append(found.Spans, [2]int{m[0] - from, min(m[1], to) - from})
		}
	}
	found.Line = string(line[from:to])
	return found
}

// show passes on the nth line of text.
func (s *scan) show(found proto.Found, n int) {
	if found.Follows, s.last = s.number+n == s.last+1, s.number+n; len(s.batch) == 0 {
		s.began = time.Now()
	}
	s.batch, s.size = append(s.batch, found), s.size+len(found.Line)+lineCost
	if s.args.Newest {
		s.batch = s.batch[max(len(s.batch)-s.args.Limit, 0):]
	} else if s.size >= batchSize {
		s.flush()
	}
}

func (s *scan) flush() {
	const most = 256 // lines in a part, which then fits a frame however JSON escapes them
	for lines := range slices.Chunk(s.batch, most) {
		if s.err == nil {
			s.err = s.emit(lines)
		}
	}
	s.batch, s.size = nil, 0
}
