package files

import (
	"cmp"
	"context"
	"path"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/transfer"
)

// List returns a page of what is at a place. Its memory grows with the page, and not with the folder.
func (b *Bounds) List(ctx context.Context, p *Place, after string, limit int) (proto.Listing, error) {
	if limit < 0 || limit > proto.MaxListing {
		return proto.Listing{}, proto.Errorf(proto.CodeTooLarge, "a page has 1 to %d entries; ask for the next with the last one's name", proto.MaxListing)
	} else if err := p.Exists(); err != nil {
		return proto.Listing{}, err
	}
	page := proto.Listing{Of: p.File(), Files: []proto.File{}}
	if !p.IsDir() {
		page.Files = append(page.Files, page.Of)
		return page, nil
	}
	dir, err := b.enter(p.Dir, p.Name, p.Path)
	if err != nil {
		return page, transfer.Explain(p.Path, err)
	}
	defer dir.Close()
	limit = cmp.Or(limit, proto.MaxListing)
	var first []string
	trim := func() {
		slices.Sort(first)
		page.Left += max(len(first)-limit, 0)
		first = first[:min(len(first), limit)]
	}
	err = transfer.Names(dir, func(name string) error {
		if name > after && !b.Private(path.Join(p.Path, name), nil) {
			if first = append(first, name); len(first) >= limit+proto.MaxListing {
				trim()
			}
		}
		return context.Cause(ctx)
	})
	if trim(); page.Left > 0 {
		page.Next = proto.Path(first[len(first)-1])
	}
	for _, name := range first {
		at := path.Join(p.Path, name)
		if info, err := dir.Lstat(name); err == nil && !b.Private(at, info) { // else it has gone meanwhile
			page.Files = append(page.Files, describe(dir, name, at, info))
		}
	}
	return page, transfer.Explain(p.Path, err)
}
