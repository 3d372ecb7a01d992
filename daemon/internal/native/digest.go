package native

import (
	"cmp"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/mask"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/words"
)

const (
	// How many of the latest records' and replies' ids are remembered, to find one that comes again.
	recentRecords, recentReplies = 1 << 16, 1 << 12
	maxRepeats, maxSpend         = 1000, 1000
	// MaxVisited bounds a summary's folders.
	MaxVisited = 1000
	// maxTokens is a bound that no true count of tokens reaches, and under which no sum overflows.
	maxTokens = 1 << 40
)

// Summary is all that a listing needs of a file.
type Summary struct {
	Harness string `json:"harness"`
	// Session is the first id that its records name. Sidechain says that they are a subagent's.
	Session   string    `json:"session"`
	Sidechain bool      `json:"sidechain,omitempty"`
	Title     string    `json:"title,omitempty"`
	Dir       string    `json:"dir,omitempty"`
	Branch    string    `json:"branch,omitempty"`
	Model     string    `json:"model,omitempty"`
	Started   time.Time `json:"started,omitzero"`
	Updated   time.Time `json:"updated,omitzero"`
	Messages  int       `json:"messages"`
	// Visited holds the other folders that it ran in.
	Visited []string `json:"visited,omitempty"`
	// Spend is by day and model, and has no cost.
	Spend []proto.UsageRow `json:"spend,omitempty"`
	proto.Flaws
	Extent
}

// Extent is the part of a file that has been read.
type Extent struct {
	Mark proto.Mark `json:"mark"`
	// Repeats are the runs of lines that say again what came before, as after a second compaction.
	Repeats [][2]int64 `json:"repeats,omitempty"`
}

func (e Extent) repeated(offset int64) bool {
	_, found := slices.BinarySearchFunc(e.Repeats, offset, func(run [2]int64, offset int64) int {
		if run[1] <= offset {
			return -1
		}
		return max(cmp.Compare(run[0], offset), 0)
	})
	return found
}

// recent remembers at least the latest so many keys.
type recent[V any] struct {
	most     int
	now, old map[uint64]V
}

func (r *recent[V]) swap(key uint64, v V) (was V, had bool) {
	if was, had = r.now[key]; !had {
		was, had = r.old[key]
	}
	if len(r.now) >= r.most || r.now == nil {
		r.old, r.now = r.now, map[uint64]V{}
	}
	r.now[key] = v
	return was, had
}

// spent is usage that was counted.
type spent struct {
	in *proto.Usage
	proto.Usage
}

// tally adds up usage by day and model.
type tally struct {
	rows map[[2]string]*proto.Usage
	// total is the last of a running total.
	total proto.Usage
}

// Digest sums up a file as it grows.
type Digest struct {
	sum Summary
	// Words has what a search needs.
	Words *words.Index
	// inherited is how much of the file was copied from another session, whose usage that is.
	inherited int64
	breaks    int64
	titleRank int
	// latest is the last session that a record named. forked says that its first running total includes another's.
	latest  string
	forked  bool
	seed    maphash.Seed
	records recent[struct{}]
	replies recent[spent]
	// The second counts only if the first has nothing.
	tallies [2]tally
	// repeating says that the last line was a repeat.
	repeating bool
}

// NewDigest returns the digest of no lines. The first inherited bytes count for no usage.
func NewDigest(inherited int64) *Digest {
	d := &Digest{Words: words.Load(nil), inherited: inherited, seed: maphash.MakeSeed()}
	d.records.most, d.replies.most = recentRecords, recentReplies
	return d
}

// Read takes in the lines that follow those that it has had, until the file ends or more returns false.
func (d *Digest) Read(f *File, more func() bool) error {
	if err := f.Jump(d.sum.Mark); err != nil {
		return err
	}
	for f.Breaks = d.breaks; more() && f.Next(); {
		switch l, err := parse(f.Line()); {
		case err != nil:
			if d.sum.Broken++; len(d.sum.BrokenLines) < proto.MaxNamedLines {
				d.sum.BrokenLines = append(d.sum.BrokenLines, f.Number())
			}
		case l.harness == "" || l.harness != cmp.Or(d.sum.Harness, l.harness):
			d.sum.Unknown++
		case !d.repeats(l, f):
			d.take(l, f.Start)
		}
	}
	if d.sum.Mark, d.breaks, d.sum.Unfinished = f.Mark, f.Breaks, 0; f.Unfinished {
		d.sum.Unfinished = f.Breaks + 1
	}
	return f.Err()
}

// Summary returns what has been read so far.
func (d *Digest) Summary() Summary {
	s, rows := d.sum, d.tallies[0].rows
	s.BrokenLines, s.Repeats, s.Unindexed = slices.Clone(s.BrokenLines), slices.Clone(s.Repeats), d.Words.Full
	if s.Unfinished > 0 {
		s.Broken, s.BrokenLines = s.Broken+1, append(s.BrokenLines[:min(len(s.BrokenLines), proto.MaxNamedLines-1)], s.Unfinished)
	}
	if len(rows) == 0 {
		rows = d.tallies[1].rows
	}
	for key, u := range maps.All(rows) {
		if u.Tokens() > 0 {
			s.Spend = append(s.Spend, proto.UsageRow{Day: key[0], Model: key[1], Usage: *u})
		}
	}
	s.Spend = proto.SumUsage(s.Spend)
	return s
}

func (d *Digest) repeats(l line, f *File) (again bool) {
	if l.uuid != "" {
		_, again = d.records.swap(maphash.String(d.seed, l.uuid), struct{}{})
	}
	if runs := d.sum.Repeats; again && d.repeating && len(runs) < maxRepeats {
		runs[len(runs)-1][1] = f.Mark.Offset
	} else if again && len(runs) < maxRepeats {
		d.sum.Repeats = append(runs, [2]int64{f.Start, f.Mark.Offset})
	}
	d.repeating = again
	return again
}

// set changes a field, unless the line has nothing for it.
func set(field *string, to string, limit int) {
	if to != "" && to != *field {
		*field = proto.Clean(mask.String(to), limit)
	}
}

// titleOf masks before it cuts, or the start of a secret could be left.
func titleOf(text string) string {
	return proto.Clean(strings.Join(strings.Fields(mask.String(proto.Unstyled(text[:min(len(text), 8<<10)]))), " "), 120)
}

func (d *Digest) take(l line, offset int64) {
	s := &d.sum
	if s.Harness = l.harness; s.Session == "" {
		s.Session, s.Sidechain = proto.Clean(l.session, proto.MaxTitle), l.sidechain
	}
	if l.harness == proto.Claude && l.session != "" && !l.sidechain && l.session != d.latest {
		if d.latest != "" { // a fork, which began with a copy of another session
			d.tallies = [2]tally{}
		}
		d.latest = strings.Clone(l.session)
	}
	if s.Dir == "" { // where it began, which is where its harness looks for it
		set(&s.Dir, l.dir, proto.MaxAlert)
	} else if l.dir != "" && l.dir != s.Dir && len(s.Visited) < MaxVisited && !slices.Contains(s.Visited, l.dir) {
		s.Visited = append(s.Visited, proto.Clean(l.dir, proto.MaxAlert))
	}
	if set(&s.Branch, l.branch, proto.MaxTitle); !l.sidechain || s.Sidechain {
		set(&s.Model, l.model, proto.MaxTitle)
	}
	if year := l.time.UTC().Year(); year >= 1970 && year < 9999 {
		if s.Started.IsZero() || l.time.Before(s.Started) {
			s.Started = l.time.UTC()
		}
		if l.time.After(s.Updated) {
			s.Updated = l.time.UTC()
		}
	}
	if l.title != "" && l.titleRank >= d.titleRank {
		s.Title, d.titleRank = titleOf(l.title), l.titleRank
	}
	d.forked = d.forked || l.forked
	if d.count(l, offset); l.sidechain {
		return
	}
	for _, it := range l.items {
		if it.kind == prompt && !it.untitled && d.titleRank == 0 && strings.TrimSpace(it.text) != "" {
			s.Title, d.titleRank = titleOf(it.text), titledByPrompt
		}
	}
	if slices.ContainsFunc(l.items, func(it item) bool { return it.kind == prompt || it.kind == answer }) {
		s.Messages++
	}
	for _, r := range l.records(offset, proto.MaxSessionLine) {
		d.Words.Add(r)
	}
}

func less(u, v proto.Usage) proto.Usage {
	return proto.Usage{InputTokens: u.InputTokens - v.InputTokens, OutputTokens: u.OutputTokens - v.OutputTokens,
		CacheReadTokens: u.CacheReadTokens - v.CacheReadTokens, CacheWriteTokens: u.CacheWriteTokens - v.CacheWriteTokens}
}

func sane(u proto.Usage) bool {
	return min(u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens) >= 0 && max(u.InputTokens, u.OutputTokens, u.CacheReadTokens, u.CacheWriteTokens) < maxTokens
}

// count adds a line's usage, once: of Claude Code's records of one reply the last, and of Codex's totals the rise.
func (d *Digest) count(l line, offset int64) {
	if l.usage == nil && l.last == nil {
		return
	}
	t, u := &d.tallies[0], *cmp.Or(l.usage, l.last)
	if l.kind == usageRecord {
		t = &d.tallies[1]
	}
	if l.harness == proto.Codex && l.usage != nil {
		first := t.total == proto.Usage{}
		if u, t.total = less(u, t.total), u; !sane(u) || first && d.forked { // the total began again
			u = *cmp.Or(l.last, l.usage)
		}
	}
	if !sane(u) || offset < d.inherited || l.copied {
		return
	}
	when := l.time
	if when.IsZero() {
		when = d.sum.Updated
	}
	key := [2]string{when.UTC().Format(time.DateOnly), cmp.Or(proto.Clean(l.model, proto.MaxTitle), d.sum.Model)}
	if t.rows[key] == nil && len(t.rows) >= maxSpend {
		key = [2]string{}
	}
	if t.rows == nil {
		t.rows = map[[2]string]*proto.Usage{}
	}
	row := cmp.Or(t.rows[key], new(proto.Usage))
	if t.rows[key], *row = row, row.Plus(u); l.reply != "" {
		if was, had := d.replies.swap(maphash.String(d.seed, l.reply), spent{row, u}); had {
			*was.in = less(*was.in, was.Usage)
		}
	}
}
