package logsearch

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/purserhq/purser/daemon/internal/outlog"
	"github.com/purserhq/purser/proto"
)

// logOf stores each piece a second after the last.
func logOf(t *testing.T, pieces ...string) *outlog.Log {
	now := time.Now()
	log, err := outlog.Open(t.TempDir(), outlog.Limits{MaxSize: 1 << 30, MaxAge: 1000 * time.Hour}, func() time.Time { return now })
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(log.Rest)
	for _, piece := range pieces {
		now = now.Add(time.Second)
		log.Append(log.End(), []byte(piece))
	}
	return log
}

func find(t *testing.T, log *outlog.Log, from int64, args proto.SearchArgs) (all []proto.Found) {
	t.Helper()
	s, err := New(args)
	if err == nil {
		_, err = s.In(t.Context(), log, from, func(lines []proto.Found) error { all = append(all, lines...); return nil })
	}
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func pick(random *rand.Rand, most int, from ...string) (text string) {
	for range 1 + random.IntN(most) {
		text += from[random.IntN(len(from))]
	}
	return text
}

func TestASearchFindsWhatRegexpDoesLineByLine(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var lines, pieces []string
	var offsets []int64
	raw := ""
	for range 200 {
		line := pick(random, 8, "", "a", "b", "abab", "K", "k", "\u212a", "ſ", "S", "é", "É", "漢", " ", "1")
		lines, offsets, raw = append(lines, line), append(offsets, int64(len(raw))), raw+"\x1b[31m"+line+"\x1b[m\r\n"
	}
	for ; raw != ""; raw = raw[len(pieces[len(pieces)-1]):] {
		pieces = append(pieces, raw[:min(1+random.IntN(150), len(raw))])
	}
	log, hits := logOf(t, pieces...), 0
	for range 600 {
		args := proto.SearchArgs{
			Pattern:    pick(random, 4, "a", "b", "abab", "k", "s", "é", "漢", ".", `\d`, `\s`, `\S`, `\pL`, "[^a]", "[é-漢]", "^", "$", `\b`, `\B`, "|", "(a|b)", "a*", "b?", "(ab)+", ".*", "a{2}"),
			IgnoreCase: random.IntN(3) == 0, Before: random.IntN(2) * random.IntN(12), After: random.IntN(3), Limit: random.IntN(2) * random.IntN(5),
		}
		re := regexp.MustCompile(map[bool]string{true: "(?i)"}[args.IgnoreCase] + args.Pattern)
		var matches []int
		for i, line := range lines {
			if re.MatchString(line) && (args.Limit == 0 || len(matches) < args.Limit) {
				matches = append(matches, i)
			}
		}
		var want, got []string
		last := -2
		for i, line := range lines {
			if slices.ContainsFunc(matches, func(m int) bool { return m-args.Before <= i && i <= m+args.After }) {
				want, last = append(want, fmt.Sprint(offsets[i], line, !slices.Contains(matches, i), last == i-1)), i
			}
		}
		for _, found := range find(t, log, 0, args) {
			got = append(got, fmt.Sprint(found.Offset, found.Line, found.Context, found.Follows))
		}
		if hits += len(got); !slices.Equal(got, want) {
			t.Fatalf("%+v found\n%q, and not\n%q", args, got, want)
		}
	}
	if hits == 0 {
		t.Error("no pattern matched")
	}
}

func TestAPatternWithTooManyStatesIsStillRight(t *testing.T) {
	random, text, want := rand.New(rand.NewPCG(2, 2)), "", 0
	for range 500 {
		line := pick(random, 60, "a", "b")
		if text += line + "\n"; len(line) > 14 && line[len(line)-15] == 'a' {
			want++
		}
	}
	s, _ := New(proto.SearchArgs{Pattern: "a[ab]{14}$"})
	got := 0
	_, err := s.In(t.Context(), logOf(t, text), 0, func(lines []proto.Found) error { got += len(lines); return nil })
	if err != nil || got != want || len(s.sieve.states) != maxStates {
		t.Errorf("found %d of %d, with %d states: %v", got, want, len(s.sieve.states), err)
	}
}

func TestTimesFloorsGapsAndLongLines(t *testing.T) {
	log := logOf(t, "hit one\r\nhi", "t two\r\n", strings.Repeat("漢", 5000)+"hit"+strings.Repeat("漢", 5000)+"\r\nh")
	log.Flush()
	log.Append(log.End()+10, []byte("it is not one\r\nhit last"))
	all := find(t, log, 0, proto.SearchArgs{Pattern: "hit"})
	if len(all) != 4 || all[1].Time.Sub(all[0].Time) != time.Second || all[1].Offset != 9 || all[3].Line != "hit last" {
		t.Fatalf("%+v", all)
	}
	if long := all[2]; !long.Truncated || len(long.Line) > proto.MaxFoundLine || !utf8.ValidString(long.Line) || long.Line[long.Spans[0][0]:long.Spans[0][1]] != "hit" {
		t.Errorf("the long line: %+v", long)
	}
	if above := find(t, log, 2, proto.SearchArgs{Pattern: "one|two", Before: 5, Limit: 1}); len(above) != 1 || above[0].Line != "t one" {
		t.Errorf("from offset 2: %+v", above)
	}
	if newest := find(t, log, 0, proto.SearchArgs{Pattern: "^hit", Newest: true, Limit: 2}); len(newest) != 2 || newest[0].Line != "hit two" {
		t.Errorf("the last two: %+v", newest)
	}
}
