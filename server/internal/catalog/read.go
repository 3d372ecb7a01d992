package catalog

import (
	"cmp"
	"context"
	"io"
	"math"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/words"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

// maxPage bounds the text of a page of records.
const maxPage = 4 << 20

// look reads as a member, from one consistent picture.
func look[T any](ctx context.Context, c *Catalog, who team.Caller, read func(store.Tx, team.Reader) (T, error)) (result T, err error) {
	err = c.store.View(ctx, func(tx store.Tx) error {
		reader, err := team.NewReader(tx, who, c.clock.Now())
		if err == nil {
			result, err = read(tx, reader)
		}
		return err
	})
	return result, err
}

// List returns a page of the sessions that match, of those that the caller may see.
func (c *Catalog) List(ctx context.Context, who team.Caller, q proto.SessionQuery) (proto.SessionPage, error) {
	limit, tooMany := q.PageSize()
	terms, err := words.Parse(q.Text)
	if err = cmp.Or(tooMany, err); err != nil {
		return proto.SessionPage{}, err
	}
	return look(ctx, c, who, func(tx store.Tx, reader team.Reader) (proto.SessionPage, error) {
		found, total, err := tx.Search(store.Filter{SessionFilter: q.SessionFilter, Holds: q.Holds, MemberID: who.ID, Now: c.clock.Now()}, terms, q.After, limit, proto.MaxSessionCount+1)
		page := proto.SessionPage{Sessions: []proto.Session{}, Total: min(total, proto.MaxSessionCount), AtLeast: total > proto.MaxSessionCount}
		if total > limit && err == nil {
			page.Next = found[limit-1].Place
		}
		for i := 0; err == nil && i < len(found); i++ {
			s := found[i]
			if s, err = reader.Show(s); err == nil && len(terms) > 0 {
				err = c.addSnippet(tx, &s.Session, terms)
			}
			if s.Access != "" {
				page.Sessions = append(page.Sessions, s.Session)
			}
		}
		return page, err
	})
}

func (c *Catalog) addSnippet(tx store.Tx, s *proto.Session, terms []words.Term) error {
	stored, err := tx.Words(s.ID)
	if s.Hit, _ = words.Find(stored, words.About(*s), terms); s.Hit != 0 && err == nil {
		var chunk store.Chunk
		var records []proto.ChatRecord
		if chunk, _, err = tx.ChunkAfter(s.ID, int64(s.Hit)-1); err == nil {
			records, err = c.unpack(chunk, s.Hit)
		}
		for _, r := range records {
			s.Snippet = words.Snippet(r, terms)
		}
	}
	s.Snippet = cmp.Or(s.Snippet, words.Snippet(proto.ChatRecord{Text: words.About(*s)}, terms))
	return err
}

// Get describes one session.
func (c *Catalog) Get(ctx context.Context, who team.Caller, ref string) (store.Session, error) {
	return look(ctx, c, who, func(_ store.Tx, reader team.Reader) (store.Session, error) { return reader.Find(ref) })
}

// Usage totals the sessions that match, of those that the caller may see.
func (c *Catalog) Usage(ctx context.Context, who team.Caller, q proto.UsageQuery) ([]proto.UsageRow, error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	return look(ctx, c, who, func(tx store.Tx, _ team.Reader) ([]proto.UsageRow, error) {
		rows, err := tx.Usage(store.Filter{SessionFilter: q.SessionFilter, MemberID: who.ID, Now: c.clock.Now()}, q.By)
		return proto.SumUsage(rows), err
	})
}

// Records returns a run of a session's transcript.
func (c *Catalog) Records(ctx context.Context, who team.Caller, ref string, args proto.ChatPageArgs) (proto.ChatPage, error) {
	return look(ctx, c, who, func(tx store.Tx, reader team.Reader) (proto.ChatPage, error) {
		s, err := reader.Find(ref)
		if err != nil {
			return proto.ChatPage{}, err
		}
		return c.page(tx, s.ID, args)
	})
}

func (c *Catalog) page(tx store.Tx, id string, args proto.ChatPageArgs) (proto.ChatPage, error) {
	page, limit, size := proto.ChatPage{Records: []proto.ChatRecord{}}, args.PageSize(), 0
	next, forward, at := tx.ChunkBefore, args.After != nil, min(cmp.Or(args.Before, math.MaxInt64), math.MaxInt64)
	if forward {
		next, at = tx.ChunkAfter, min(*args.After, math.MaxInt64)
	}
	for !page.More {
		chunk, found, err := next(id, int64(at))
		if err != nil {
			return page, err
		} else if !found {
			break
		}
		records, err := c.unpack(chunk, 0)
		if err != nil {
			return page, err
		} else if !forward {
			slices.Reverse(records)
		}
		for _, r := range records {
			if r.Seq == at || r.Seq > at != forward {
				continue
			} else if page.More = len(page.Records) == limit || size > maxPage; page.More {
				break
			}
			page.Records, size, at = append(page.Records, r), size+r.Size(), r.Seq
		}
	}
	if !forward {
		slices.Reverse(page.Records)
	}
	return page, nil
}

// Native passes on the parts of a session's native file, for as long as the caller may continue it.
func (c *Catalog) Native(ctx context.Context, who team.Caller, s store.Session) io.Reader {
	return &nativeReader{next: func(after int64) (store.Part, error) {
		return look(ctx, c, who, func(tx store.Tx, reader team.Reader) (store.Part, error) {
			if now, err := reader.Find(s.ID); err != nil || now.Access == proto.MayRead {
				return store.Part{}, cmp.Or(err, error(proto.Errorf(proto.CodeAccessRevoked, "you may no longer continue the session; ask %s", s.Person)))
			} else if now.Generation != s.Generation {
				return store.Part{}, proto.Errorf(proto.CodeChanged, "the session was replaced while it was read; try again")
			}
			part, found, err := tx.PartAfter(s.ID, after)
			if err == nil && (!found || part.Start >= s.Mark.Offset) {
				err = io.EOF
			}
			return part, err
		})
	}, part: store.Part{Start: -1}}
}

type nativeReader struct {
	next func(after int64) (store.Part, error)
	part store.Part
}

func (r *nativeReader) Read(p []byte) (n int, err error) {
	if len(r.part.Native) == 0 {
		if r.part, err = r.next(r.part.Start); err != nil {
			return 0, err
		}
	}
	n = copy(p, r.part.Native)
	r.part.Native = r.part.Native[n:]
	return n, nil
}

// Bound returns a run of what a workplace is shown, if the binding that it opened still stands.
func (c *Catalog) Bound(ctx context.Context, opened team.Bound, args proto.ChatPageArgs) (now team.Bound, page proto.ChatPage, err error) {
	err = c.store.View(ctx, func(tx store.Tx) error {
		switch now, err = c.team.Standing(tx, opened.Token); {
		case proto.CodeOf(err) == proto.CodeDenied || err == nil && now.Binding.ID != opened.Binding.ID:
			return team.ErrUnbound
		case err != nil:
			return err
		case now.Refused:
			return team.ErrSaidNo
		}
		page, err = c.page(tx, now.Session.ID, args)
		return err
	})
	for i, r := range page.Records {
		page.Records[i] = r.ForTeammate(now.Session.Dir)
	}
	return now, page, err
}
