// Package sessions is a machine's index of its agents' native transcripts: it finds and tails them in the
// folders that were turned on, answers questions about them, and sends the catalog what it may have. It never
// changes a harness's file. It decides no access.
package sessions

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"hash/maphash"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/daemon/internal/native"
	"github.com/purserhq/purser/daemon/internal/retry"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

// Settings are fixed for a store's life.
type Settings struct {
	Home home.Dir
	Now  func() time.Time
	Log  *slog.Logger
	// Wrote is told of a file that has grown and is linked to no pane or chat. It must not block.
	Wrote func()
}

// Price is what a million tokens of each kind cost, in dollars.
type Price struct{ Input, Output, CacheRead, CacheWrite float64 }

const (
	choicesFile   = "sessions.json"
	choicesFormat = 1
)

// choices is what cannot be worked out again from the files.
type choices struct {
	// Salt keeps a session's id from being guessed from its harness's.
	Salt    string           `json:"salt"`
	Folders []string         `json:"folders,omitempty"`
	Sync    proto.SyncChoice `json:"sync,omitzero"`
	// Team is the one that Sync was chosen for. No other is sent anything.
	Team string `json:"team,omitempty"`
	// Written has, by path, the files that continuing a session made.
	Written map[string]origin `json:"written,omitempty"`
}

// origin says which session a file continues, and how many of its bytes came from that, and when.
type origin struct {
	From      string    `json:"from"`
	Inherited int64     `json:"inherited"`
	At        time.Time `json:"at"`
	// Ran holds the folders that the source ran in, and Withheld is as it was of that.
	Ran      []string `json:"ran,omitempty"`
	Withheld bool     `json:"withheld,omitempty"`
}

// originOf also finds that of a file that its harness has moved.
func (c choices) originOf(path string) origin {
	if id := native.IDInName(path); id != "" {
		for written, from := range c.Written {
			if strings.HasSuffix(written, id+".jsonl") {
				return from
			}
		}
	}
	return c.Written[path]
}

// Link is the pane or chat that a session ran in.
type Link struct {
	Pane string `json:"pane,omitempty"`
	Chat string `json:"chat,omitempty"`
	Name string `json:"name,omitempty"`
}

// group is the files of one session: its own, copies of that, and its subagents'.
type group struct {
	id    string
	files map[string]*entry
	// view is nil while there are only subagents' files.
	view *view
}

// view is a session at one moment. Nothing in it changes, once it is set.
type view struct {
	proto.Session
	file     *entry
	spend    []proto.UsageRow
	revision uint32
	rank     int64
	sieve    atomic.Pointer[sieve]
}

// Store holds a machine's sessions.
type Store struct {
	settings                   Settings
	read, partsSent, bytesSent atomic.Int64
	seed                       maphash.Seed
	scanner
	syncer
	wording, indexing retry.Writer

	mu      sync.Mutex
	choices choices
	// unusable says why the choices cannot be read. Then nothing is captured, sent or saved.
	unusable error
	prices   map[string]Price
	entries  map[string]*entry
	groups   map[string]*group
	// ordered is newest first, and nil after a change.
	ordered []*view
	// links and titles are by the harness's id, and may come before the file does.
	links    map[string]Link
	titles   map[string]string
	problems map[string]string
	index    *index
	// stopped says that Run has returned, after which nothing is tried again.
	stopped bool
}

// Open reads what is stored. Run must follow.
func Open(settings Settings, prices map[string]Price) *Store {
	s := &Store{
		settings: settings, seed: maphash.MakeSeed(), prices: prices, entries: map[string]*entry{}, groups: map[string]*group{},
		links: map[string]Link{}, titles: map[string]string{}, problems: map[string]string{},
	}
	s.scanner, s.syncer = newScanner(), newSyncer()
	s.choices, _, s.unusable = home.Load[choices](settings.Home.Path(choicesFile), choicesFormat)
	if s.index = (&index{path: s.path("index.jsonl")}); s.unusable == nil {
		s.unusable = s.index.refuseNewer()
	}
	return s
}

func (s *Store) path(elem ...string) string {
	return s.settings.Home.Path(append([]string{"sessions"}, elem...)...)
}

// ready waits until the index has been read, which is not done while the daemon starts.
func (s *Store) ready(ctx context.Context) error {
	select {
	case <-s.loaded:
		return s.unusable
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// choose edits the choices, and returns when that is on disk. It is called under mu.
func (s *Store) choose(edit func(*choices)) error {
	next := s.choices
	next.Salt, next.Folders, next.Written = cmp.Or(next.Salt, rand.Text()), slices.Clone(next.Folders), maps.Clone(next.Written)
	edit(&next)
	if err := home.Save(s.settings.Home.Path(choicesFile), choicesFormat, next); err != nil {
		return proto.Errorf(proto.CodeFailed, "nothing was changed, since %v; free some space on the disk", err)
	}
	s.choices = next
	return nil
}

func (s *Store) idOf(harness, nativeID string) string {
	sum := sha256.Sum256([]byte(s.choices.Salt + "\x00" + harness + "\x00" + nativeID))
	return "s_" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:10])[:12])
}

// SetPrices prices every session anew.
func (s *Store) SetPrices(prices map[string]Price) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !maps.Equal(s.prices, prices) {
		s.prices = prices
		for _, g := range s.groups {
			s.look(g)
		}
	}
}

// SetLink notes where the session with a harness's id is running.
func (s *Store) SetLink(nativeID string, link Link) {
	const most = 10_000
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.links[nativeID] == link {
		return
	} else if len(s.links) >= most {
		clear(s.links)
	}
	s.links[nativeID] = link
	s.amend(nativeID)
}

// amend has a session's files take up its link and its title. Like the rest of this file, it is called under mu.
func (s *Store) amend(nativeID string) {
	for _, harness := range [...]string{proto.Claude, proto.Codex} {
		if g := s.groups[s.idOf(harness, nativeID)]; g != nil && g.view != nil {
			if e := *g.view.file; cmp.Or(s.links[nativeID], e.Link) != e.Link || cmp.Or(s.titles[nativeID], e.Named) != e.Named {
				s.put(&e)
			}
		}
	}
}

// put makes an entry its file's, and notes that in the index.
func (s *Store) put(e *entry) {
	e.Link, e.Named = cmp.Or(s.links[e.Native], e.Link), cmp.Or(s.titles[e.Native], e.Named)
	s.place(e)
	s.noteIndexing(s.index.add(e, s.entries))
}

// noteIndexing takes how a write of the index went. After a failure it is written anew, once the disk takes it.
func (s *Store) noteIndexing(err error) {
	if err != nil {
		err = fmt.Errorf("the index of sessions cannot be written, so the next daemon reads them again: %w", err)
	}
	s.complain(s.index.path, s.indexing.Note(err, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.stopped && s.indexing.Fault() != nil {
			s.noteIndexing(s.index.rewrite(s.entries))
		}
	}))
}

func (s *Store) place(e *entry) {
	if old := s.entries[e.Path]; old != nil && old.Harness != "" {
		g := s.groups[s.idOf(old.Harness, old.Native)]
		delete(g.files, old.Path)
		defer s.look(g)
	}
	if delete(s.entries, e.Path); e.Gone {
		return
	} else if s.entries[e.Path] = e; e.Harness == "" {
		return
	}
	id := s.idOf(e.Harness, e.Native)
	g := cmp.Or(s.groups[id], &group{id: id, files: map[string]*entry{}})
	s.groups[id], g.files[e.Path] = g, e
	s.look(g)
}

// look works out a group's view. Of several copies, the latest is the session; of equal ones, the harness's own.
func (s *Store) look(g *group) {
	var best *entry
	var spend []proto.UsageRow
	for _, path := range slices.Sorted(maps.Keys(g.files)) {
		switch e := g.files[path]; {
		case e.Sidechain:
			spend = append(spend, e.Spend...)
		case best == nil || e.Updated.After(best.Updated) || e.Updated.Equal(best.Updated) && s.imported(best.Path):
			best = e
		}
	}
	if s.ordered, g.view = nil, nil; len(g.files) == 0 {
		delete(s.groups, g.id)
	}
	if best == nil {
		return
	}
	v := &view{file: best, spend: proto.SumUsage(append(spend, best.Spend...)), Session: proto.Session{
		ID: g.id, Harness: best.Harness, NativeID: best.Native, Title: cmp.Or(best.Named, best.Title), Dir: best.Dir, Branch: best.Branch, Model: best.Model,
		Started: best.Started, Updated: best.Updated, Messages: best.Messages, Bytes: best.Mark.Offset, Holds: proto.HoldsTranscript, Resumable: true,
		Access: proto.MayOwn, Pane: best.Link.Pane, Chat: best.Link.Chat, RanIn: best.Link.Name, From: best.From, Flaws: best.Flaws, Beside: best.Beside,
	}}
	for i := range v.spend {
		s.price(&v.spend[i])
		v.Usage = v.Plus(v.spend[i].Usage)
	}
	summary, _ := json.Marshal(proto.SessionPart{Session: v.Session, Spend: v.spend, To: best.Mark}) // its times are within bounds
	v.revision, v.rank, g.view = crc32.ChecksumIEEE(summary)|1, v.Rank(), v
	s.changed(g.id)
}

// price uses the longest name that the model's begins with, so that one price covers a model's dated releases.
func (s *Store) price(row *proto.UsageRow) {
	name, model := "", strings.ToLower(row.Model)
	for other := range s.prices {
		if len(other) > len(name) && strings.HasPrefix(model, other) {
			name = other
		}
	}
	if p := s.prices[name]; name == "" {
		row.Unpriced = row.Tokens()
	} else {
		row.CostUSD = (float64(row.InputTokens)*p.Input + float64(row.OutputTokens)*p.Output +
			float64(row.CacheReadTokens)*p.CacheRead + float64(row.CacheWriteTokens)*p.CacheWrite) / 1e6
	}
}

func (s *Store) imported(path string) bool { return native.Within(path, s.path(importsDir)) }

// complain notes what is wrong with a path, or with nil that nothing is.
func (s *Store) complain(path string, err error) {
	const most = 100
	if err == nil {
		delete(s.problems, path)
	} else if _, known := s.problems[path]; known || len(s.problems) < most {
		s.problems[path] = proto.Clean(err.Error(), proto.MaxAlert)
	}
}

// Problems lists the faults that capture and sync are living with.
func (s *Store) Problems() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unusable != nil {
		return []string{"no sessions are captured: " + s.unusable.Error()}
	}
	return slices.Sorted(maps.Values(s.problems))
}

// views returns the sessions, newest first.
func (s *Store) views() []*view {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ordered == nil {
		for _, g := range s.groups {
			if g.view != nil {
				s.ordered = append(s.ordered, g.view)
			}
		}
		slices.SortFunc(s.ordered, newestFirst)
	}
	return s.ordered
}

func newestFirst(a, b *view) int { return cmp.Compare(b.rank, a.rank) }

// open opens a session's file.
func (s *Store) open(v *view) (*native.File, error) {
	f, err := native.Open(v.file.Path, &s.read)
	if err != nil {
		return nil, proto.Errorf(proto.CodeFailed, "the session's file cannot be read: %v; its harness may just have deleted it", err)
	}
	return f, nil
}
