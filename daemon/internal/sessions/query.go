package sessions

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/purserhq/purser/daemon/internal/native"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/words"
)

// show adds what only the machine knows.
func (s *Store) show(v *view) proto.Session {
	s.mu.Lock()
	defer s.mu.Unlock()
	shown := v.Session
	shown.Path, shown.Synced, shown.Place = v.file.Path, s.shelf[v.ID].Holds, v.rank
	return shown
}

// find takes an id, or the harness's own.
func (s *Store) find(ctx context.Context, ref string) (*view, error) {
	if err := s.settle(ctx); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if v := s.called(ref); v != nil {
		return v, nil
	}
	return nil, proto.Errorf(proto.CodeNotFound, "there is no session %.80q; `purser sessions ls` lists them", ref)
}

// called is find under mu, and returns nil for none.
func (s *Store) called(ref string) *view {
	for _, id := range [...]string{ref, s.idOf(proto.Claude, ref), s.idOf(proto.Codex, ref)} {
		if g := s.groups[id]; g != nil && g.view != nil {
			return g.view
		}
	}
	return nil
}

// Get describes one session.
func (s *Store) Get(ctx context.Context, ref string) (proto.Session, error) {
	v, err := s.find(ctx, ref)
	if err != nil {
		return proto.Session{}, err
	}
	shown := s.show(v)
	s.mu.Lock()
	choice := s.choices.Sync
	s.mu.Unlock()
	shown.Withheld = scopeOf(choice).withholds(v)
	return shown, nil
}

// Imported reports whether a session's file is Purser's copy, which its harness does not know of.
func (s *Store) Imported(session proto.Session) bool { return s.imported(session.Path) }

// fits leaves the filter's person, machine and times to the caller.
func (v *view) fits(f proto.SessionFilter) bool {
	return (f.Harness == "" || strings.EqualFold(f.Harness, v.Harness)) && (f.Dir == "" || native.Within(v.Dir, f.Dir))
}

// List returns a page of the sessions that match.
func (s *Store) List(ctx context.Context, q proto.SessionQuery) (proto.SessionPage, error) {
	page := proto.SessionPage{Sessions: []proto.Session{}}
	limit, tooMany := q.PageSize()
	terms, err := words.Parse(q.Text)
	if err = cmp.Or(tooMany, err, s.settle(ctx)); err != nil {
		return page, err
	}
	search := s.newSearch(terms)
	for _, v := range s.among(q.IDs) {
		if q.After != 0 && v.rank >= q.After || !v.fits(q.SessionFilter) || v.Updated.Before(q.Since) || !q.Until.IsZero() && !v.Updated.Before(q.Until) {
			continue
		}
		hit, found := uint64(0), true
		if len(terms) > 0 {
			hit, found = search.finds(v)
		}
		if ctx.Err() != nil {
			return page, context.Cause(ctx)
		} else if !found {
			continue
		}
		if page.Total++; page.Total <= limit || v.rank == page.Sessions[limit-1].Place {
			page.Sessions = append(page.Sessions, s.withSnippet(v, hit, terms))
			continue
		}
		if page.Next = page.Sessions[limit-1].Place; len(terms) > 0 { // counting the rest would cost a read of each
			page.AtLeast = true
			break
		}
	}
	return page, nil
}

// among returns the sessions with some ids, or with nil all, newest first.
func (s *Store) among(ids []string) (views []*view) {
	if ids == nil {
		return s.views()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, id := range ids {
		if v := s.called(id); v != nil {
			views = append(views, v)
		}
	}
	slices.SortFunc(views, newestFirst)
	return slices.Compact(views)
}

func (s *Store) withSnippet(v *view, hit uint64, terms []words.Term) proto.Session {
	shown := s.show(v)
	if shown.Hit = hit; hit != 0 {
		if f, err := s.open(v); err == nil {
			shown.Snippet = words.Snippet(native.Record(f, hit), terms)
			f.Close()
		}
	}
	shown.Snippet = cmp.Or(shown.Snippet, words.Snippet(proto.ChatRecord{Text: words.About(shown)}, terms))
	return shown
}

// Records returns a run of a session's transcript.
func (s *Store) Records(ctx context.Context, ref string, args proto.ChatPageArgs) (proto.ChatPage, error) {
	v, err := s.find(ctx, ref)
	if err != nil {
		return proto.ChatPage{}, err
	}
	f, err := s.open(v)
	if err != nil {
		return proto.ChatPage{}, err
	}
	defer f.Close()
	args.Limit = args.PageSize()
	return v.file.Page(f, args)
}

// Usage totals the sessions that match. Every row is of that person and machine.
func (s *Store) Usage(ctx context.Context, q proto.UsageQuery, person, machine string) ([]proto.UsageRow, error) {
	if err := cmp.Or(q.Check(), s.settle(ctx)); err != nil {
		return nil, err
	} else if q.Unsynced {
		s.awaitShelf(ctx)
	}
	var rows []proto.UsageRow
	first, last := q.Days()
	slices.Sort(q.Reported)
	reported := func(nativeID string) bool {
		_, found := slices.BinarySearch(q.Reported, nativeID)
		return found
	}
	named := func(by, name string) string {
		if slices.Contains(q.By, by) {
			return name
		}
		return ""
	}
	for _, v := range s.views() {
		if !v.fits(q.SessionFilter) || q.Unsynced && (s.show(v).Synced != "" || reported(v.NativeID)) {
			continue
		}
		var own []proto.UsageRow
		for _, row := range v.spend {
			if row.Day >= first && row.Day <= last {
				own = append(own, proto.UsageRow{Person: named("person", person), Machine: named("machine", machine), Model: named("model", row.Model), Day: named("day", row.Day), Usage: row.Usage})
			}
		}
		for _, row := range proto.SumUsage(own) {
			row.Sessions = 1
			rows = append(rows, row)
		}
	}
	return proto.SumUsage(rows), nil
}

// Status says what is read, and what is sent to a team.
func (s *Store) Status(team string) proto.Capture {
	views, problems := s.views(), s.Problems()
	s.mu.Lock()
	defer s.mu.Unlock()
	c := proto.Capture{
		Folders: append([]string{}, s.choices.Folders...), Sessions: len(views), Sync: s.choices.forTeam(team), Problems: problems,
		BytesRead: s.read.Load(), PartsSent: s.partsSent.Load(), BytesSent: s.bytesSent.Load(),
	}
	scope := scopeOf(c.Sync)
	for _, v := range views {
		if held := s.shelf[v.ID].Holds; held != "" {
			if c.Synced++; beyond(held, scope.allows(v)) {
				c.Beyond++
			}
		}
	}
	return c
}
