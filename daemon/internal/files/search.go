package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/purserhq/purser/daemon/internal/logsearch"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/transfer"
)

const (
	// A longer line is searched in pieces of maxLine, and shown cut to maxShown.
	maxLine, maxShown = 1 << 20, 512
	// A file with a NUL in its first sniffed bytes is not text.
	sniffed  = 8 << 10
	maxDepth = 128
	// Matches are passed on once there are batchSize, or the last were batchTime ago.
	batchSize, batchTime = 256, 50 * time.Millisecond
)

var errEnough = errors.New("the search has reached its limit")

// Search is one question about files.
type Search struct {
	bounds  *Bounds
	name    string
	pattern *regexp.Regexp
	left    int

	each   func([]proto.Match) error
	batch  []proto.Match
	passed time.Time
	lines  *bufio.Reader
	result proto.Sought
}

// NewSearch checks a search.
func (b *Bounds) NewSearch(args proto.FindArgs) (s *Search, err error) {
	s = &Search{bounds: b, name: fold(string(args.Name)), left: cmp.Or(args.Limit, proto.MaxMatches)}
	_, badGlob := path.Match(s.name, "")
	switch {
	case args.Name == "" && args.Pattern == "":
		return nil, proto.Errorf(proto.CodeInvalid, "there is nothing to look for; give a pattern for the content, a --name, or both")
	case badGlob != nil || strings.Contains(s.name, "/"):
		return nil, proto.Errorf(proto.CodeInvalid, "%.80s cannot match a name; give a part of one, or a glob such as '*.go', without a folder", args.Name.Show())
	case strings.ContainsAny(args.Pattern, "\r\n"):
		return nil, proto.Errorf(proto.CodeInvalid, "the pattern holds a line break, and lines are searched one at a time; join alternatives with |")
	case s.left < 0 || s.left > proto.MaxMatches:
		return nil, proto.Errorf(proto.CodeTooLarge, "a search finds 1 to %d matches; give a limit between them", proto.MaxMatches)
	case args.Pattern == "":
		return s, nil
	}
	if args.Fixed {
		args.Pattern = regexp.QuoteMeta(args.Pattern)
	}
	if s.pattern, err = logsearch.Compile(args.Pattern); err == nil && args.IgnoreCase {
		s.pattern, err = regexp.Compile("(?i)" + args.Pattern)
	}
	s.lines = bufio.NewReaderSize(nil, maxLine)
	return s, err
}

// fold leaves a name that is not UTF-8 as it is, where ToLower would lose its bytes.
func fold(name string) string {
	if !utf8.ValidString(name) {
		return name
	}
	return strings.ToLower(name)
}

func (s *Search) named(name string) bool {
	if !strings.ContainsAny(s.name, "*?[") {
		return strings.Contains(fold(name), s.name)
	}
	match, _ := path.Match(s.name, fold(name)) // the glob is sound
	return match
}

// In searches what is at a place, in the order of names, and follows no link.
func (s *Search) In(ctx context.Context, p *Place, each func([]proto.Match) error) (proto.Sought, error) {
	s.each, s.passed = each, time.Now()
	err := s.entry(ctx, p.Dir, p.Name, p.Path, 0)
	if s.result.Cut = errors.Is(err, errEnough); err == nil || s.result.Cut {
		err = s.pass()
	}
	return s.result, err
}

func (s *Search) pass() (err error) {
	if len(s.batch) > 0 {
		err = s.each(s.batch)
	}
	s.batch, s.passed = s.batch[:0], time.Now()
	return err
}

// tick is called between steps, to pass on what has waited and to stop when told to.
func (s *Search) tick(ctx context.Context) error {
	if ctx.Err() == nil && (len(s.batch) >= batchSize || len(s.batch) > 0 && time.Since(s.passed) > batchTime) {
		return s.pass()
	}
	return context.Cause(ctx)
}

func (s *Search) found(m proto.Match) error {
	if s.left == 0 {
		return errEnough
	}
	s.left, s.batch = s.left-1, append(s.batch, m)
	return nil
}

func (s *Search) entry(ctx context.Context, dir *os.Root, name, at string, depth int) error {
	info, err := dir.Lstat(name)
	if err != nil || s.bounds.Private(at, info) || depth > 0 && transfer.IsStage(name) {
		return nil // it has gone meanwhile, or is not to be seen
	}
	switch named := s.named(path.Base(at)); {
	case named && s.pattern == nil && (depth > 0 || !info.IsDir()):
		err = s.found(proto.Match{File: describe(dir, name, at, info)})
	case named && s.pattern != nil && info.Mode().IsRegular():
		err = s.file(ctx, &Place{Path: at, Dir: dir, Name: name, Info: info})
	}
	if err == nil && info.IsDir() {
		err = s.folder(ctx, dir, name, at, depth)
	}
	if err != nil {
		return err
	}
	return s.tick(ctx)
}

func (s *Search) folder(ctx context.Context, dir *os.Root, name, at string, depth int) (err error) {
	sub, err := s.bounds.enter(dir, name, at)
	if err == nil {
		defer sub.Close()
	}
	if err != nil || depth == maxDepth {
		s.result.Unreadable++
		return nil
	}
	// Names are sorted so many at a time, which for any ordinary folder is all of them.
	var some []string
	var stopped error
	visit := func() {
		slices.Sort(some)
		for i := 0; i < len(some) && stopped == nil; i++ {
			stopped = s.entry(ctx, sub, some[i], path.Join(at, some[i]), depth+1)
		}
		some = some[:0]
	}
	if transfer.Names(sub, func(name string) error {
		if some = append(some, name); len(some) == proto.MaxListing {
			visit()
		}
		return stopped
	}) != nil && stopped == nil {
		s.result.Unreadable++
	}
	visit()
	return stopped
}

func (s *Search) file(ctx context.Context, p *Place) error {
	f, info, err := s.bounds.Open(p)
	if err != nil {
		s.result.Unreadable++
		return nil
	}
	defer f.Close()
	s.lines.Reset(io.LimitReader(f, info.Size()))
	match := proto.Match{File: p.File(), Line: 1}
	head, _ := s.lines.Peek(sniffed) // a shorter file gives what it has
	if bytes.IndexByte(head, 0) >= 0 {
		s.result.Binary++
		return nil
	} else if bytes.HasPrefix(head, []byte("\uFEFF")) {
		_, _ = s.lines.Discard(3) // they have been seen
		match.Offset = 3
	}
	for at, checked, matched := match.Offset, int64(0), false; ; {
		piece, err := s.lines.ReadSlice('\n')
		if line := bytes.TrimSuffix(bytes.TrimSuffix(piece, []byte("\n")), []byte("\r")); len(piece) > 0 && !matched && s.pattern.Match(line) {
			match.Text, matched = excerpt(line, s.pattern.FindIndex(line)[0]), true
			if err := s.found(match); err != nil {
				return err
			}
		}
		if at += int64(len(piece)); err == nil {
			match.Line, match.Offset, matched = match.Line+1, at, false
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			if !errors.Is(err, io.EOF) {
				s.result.Unreadable++
			}
			return nil
		}
		if len(s.batch) >= batchSize || at-checked > maxLine {
			checked = at
			if err := s.tick(ctx); err != nil {
				return err
			}
		}
	}
}

// excerpt cuts a long line down to the part around an offset.
func excerpt(line []byte, around int) string {
	from := max(min(around-maxShown/4, len(line)-maxShown), 0)
	to := min(from+maxShown, len(line))
	for from > 0 && from < around && !utf8.RuneStart(line[from]) {
		from++
	}
	for to < len(line) && to > from && !utf8.RuneStart(line[to]) {
		to--
	}
	text := strings.ToValidUTF8(string(line[from:to]), "\uFFFD")
	if from > 0 {
		text = "…" + text
	}
	if to < len(line) {
		text += "…"
	}
	return text
}
