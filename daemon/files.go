package daemon

import (
	"context"
	"errors"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/files"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/transfer"
)

func fileOperations() []operation {
	on := func(name string, need access.Caps, follow bool, serve func(*call, context.Context) error) operation {
		return operation{name: name, scope: onTarget, need: need, serve: serve, aim: aimAtPath(follow)}
	}
	return []operation{
		row(proto.OpRoots, onVisiblePanes, access.View, (*call).roots),
		on(proto.OpStanding, access.Observe, true, (*call).followStanding),
		on(proto.OpStat, access.Observe, true, (*call).stat),
		on(proto.OpListDir, access.Observe, true, (*call).listDir),
		on(proto.OpCat, access.Observe, true, (*call).cat),
		on(proto.OpFind, access.Observe, true, (*call).find),
		on(proto.OpDownload, access.Observe, true, (*call).download),
		on(proto.OpUpload, access.Files, true, (*call).upload),
		on(proto.OpMkdir, access.Files, true, (*call).mkdir),
		on(proto.OpMove, access.Files, false, (*call).move),
		on(proto.OpRemove, access.Files, false, (*call).remove),
	}
}

// heldAt returns what the caller holds at a path, of what means anything there.
func (c *call) heldAt(at string) access.Caps {
	target := access.Root(at)
	return c.d.gate.Decide(c.who, access.View, target).Held & target.Grantable()
}

func (c *call) roots(ctx context.Context) error {
	var args proto.RootsArgs
	if err := c.args(&args); err != nil {
		return err
	}
	bounds, paths := c.bounds(), []string{"/"}
	for _, g := range c.d.gate.Grants() {
		if kind, at := g.On.Split(); kind == access.KindRoot && at != "*" {
			paths = append(paths, at)
		}
	}
	slices.Sort(paths)
	result := proto.Roots{Roots: []proto.Root{}}
	for _, at := range slices.Compact(paths) { // one that adds nothing to its parent may be someone else's
		if held := c.heldAt(at); held != 0 && (at == "/" || held != c.heldAt(path.Dir(at))) && !bounds.Private(at, nil) {
			result.Roots = append(result.Roots, proto.Root{Path: proto.Path(at), Caps: held})
		}
	}
	starts := []string{""}
	if starts[0], _ = absolute(""); args.Pane != "" {
		p := c.d.panes.Find(args.Pane)
		if p == nil || !c.d.gate.Decide(c.who, access.View, access.Pane(p.ID)).Allowed {
			return c.noSuchPane(args.Pane)
		}
		info := p.Info()
		if starts[0] = info.Dir; info.ExitCode == nil {
			starts = []string{files.WorkingDir(ctx, info.PID), info.Dir}
		}
	}
	for _, at := range starts {
		if result.Start != "" || !path.IsAbs(at) || !c.holds(access.Observe, at) {
			continue
		}
		if place, err := bounds.Resolve(path.Clean(at), true); err == nil {
			if place.Close(); place.IsDir() {
				result.Start = proto.Path(place.Path)
			}
		}
	}
	return c.reply(result)
}

func (c *call) followStanding(ctx context.Context) error {
	pings := make(chan struct{}, 1)
	c.listen(func(kind proto.FrameKind, _ []byte) error {
		if kind == proto.FramePing && len(pings) == 0 {
			pings <- struct{}{}
		}
		return nil
	})
	var told access.Decision
	for tell := c.reply; ; tell = c.item {
		changed, now := c.d.gate.Next(), c.d.gate.Decide(c.who, access.Observe, c.target)
		if now.Held != told.Held || now.Until.Sub(told.Until).Abs() > time.Second {
			if err := tell(proto.Standing{Caps: now.Held & c.target.Grantable(), Left: c.left(access.Observe)}); err != nil {
				return err
			}
			told = now
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-changed:
		case <-pings:
			told = access.Decision{}
		}
	}
}

func (c *call) stat(context.Context) error {
	var args proto.PathArgs
	if err := c.args(&args); err != nil {
		return err
	}
	place, err := c.existing(c.bounds(), args.Path, !args.Link)
	if err != nil {
		return err
	}
	defer place.Close()
	return c.reply(place.File())
}

func (c *call) listDir(ctx context.Context) error {
	var args proto.ListDirArgs
	if err := c.args(&args); err != nil {
		return err
	}
	bounds := c.bounds()
	place, err := c.existing(bounds, args.Path, true)
	if err != nil {
		return err
	}
	defer place.Close()
	page, err := bounds.List(ctx, place, string(args.After), args.Limit)
	if err != nil {
		return err
	}
	page.Caps = c.heldAt(place.Path)
	return c.reply(page)
}

// catChunk is the most that a FrameData of a cat is given.
const catChunk = 128 << 10

func (c *call) cat(ctx context.Context) error {
	var args proto.CatArgs
	if err := c.args(&args); err != nil {
		return err
	} else if args.Limit < 0 {
		return proto.Errorf(proto.CodeInvalid, "the limit is negative; give a number of bytes, or 0 for all")
	}
	bounds := c.bounds()
	place, err := c.existing(bounds, args.Path, true)
	if err != nil {
		return err
	}
	defer place.Close()
	var f *os.File
	if f, place.Info, err = bounds.Open(place); err != nil {
		return err
	}
	defer f.Close()
	if err := c.reply(place.File()); err != nil {
		return err
	}
	c.listen(nil)
	from, size := args.Span(place.Info.Size())
	part, out := io.NewSectionReader(f, from, size), carrier{c, ctx}
	for buf := make([]byte, min(size+1, catChunk)); ; {
		n, err := part.Read(buf)
		if n > 0 {
			if err := out.WriteFrame(proto.FrameData, buf[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return out.WriteFrame(proto.FrameEOF, nil)
		} else if err != nil {
			return transfer.Explain(place.Path, err)
		}
	}
}

func (c *call) find(ctx context.Context) error {
	var args proto.FindArgs
	if err := c.args(&args); err != nil {
		return err
	}
	bounds := c.bounds()
	search, err := bounds.NewSearch(args)
	if err != nil {
		return err
	}
	place, err := c.existing(bounds, args.Path, true)
	if err != nil {
		return err
	}
	defer place.Close()
	if err := c.reply(place.File()); err != nil {
		return err
	}
	c.listen(nil)
	result, err := search.In(ctx, place, func(matches []proto.Match) error { return c.item(proto.FindPart{Matches: matches}) })
	if err != nil {
		return err
	}
	return c.item(proto.FindPart{Result: &result})
}

// wantsFolder reports whether a path is written as only a folder's can be.
func wantsFolder(asked proto.Path) bool {
	return strings.HasSuffix(string(asked), "/") || strings.HasSuffix(string(asked), "/.")
}
