// Package files finds, lists, searches and changes files for a caller, within what that caller may see.
//
// A path is walked one name at a time, each folder held open as an os.Root. The kernel is never left to
// follow a link: a link is read, and the walk begins again at the path that it names, if the caller may
// see that too. So what is opened is what was decided on, whatever is swapped meanwhile.
package files

import (
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

// maxLinks is Linux's own bound on the links in one path.
const maxLinks = 40

// Bounds are one caller's, for one request.
type Bounds struct {
	// sees reports whether the caller may read a path, as far as grants go.
	sees func(path string) bool
	// private holds the paths that nobody reaches, and identities what is at them now.
	private    []string
	identities []fs.FileInfo
	// ways holds those, and each link on the way to one.
	ways []string
}

// NewBounds keeps the private paths, and whatever they lead to, from everyone. So it does with /proc,
// where the daemon's memory and environment are files.
func NewBounds(sees func(path string) bool, private ...string) *Bounds {
	b := &Bounds{sees: sees, private: []string{"/proc"}, ways: []string{"/proc"}}
	for _, p := range private {
		end, links := trace(p)
		b.private, b.ways = append(b.private, p, end), append(append(b.ways, p, end), links...)
	}
	for _, p := range b.private {
		if info, err := os.Stat(p); err == nil {
			b.identities = append(b.identities, info)
		}
	}
	return b
}

// trace returns where a path leads, even if nothing is there yet, and the links that take it there.
func trace(p string) (end string, links []string) {
	end = "/"
	for rest := names(p); len(rest) > 0 && len(links) < maxLinks; {
		next := path.Join(end, rest[0])
		rest = rest[1:]
		text, err := os.Readlink(next)
		if err != nil {
			end = next
			continue
		}
		if links, rest = append(links, next), append(names(text), rest...); path.IsAbs(text) {
			end = "/"
		}
	}
	return end, links
}

func names(p string) []string { return strings.FieldsFunc(p, func(r rune) bool { return r == '/' }) }

// under ignores letter case, as some file systems do.
func under(p, folder string) bool {
	inner, outer := names(p), names(folder)
	return len(inner) >= len(outer) && slices.EqualFunc(inner[:len(outer)], outer, strings.EqualFold)
}

// Private reports whether a path is Purser's own. info, which may be nil, finds that under another name too.
func (b *Bounds) Private(p string, info fs.FileInfo) bool {
	if info != nil && slices.ContainsFunc(b.identities, func(own fs.FileInfo) bool { return os.SameFile(own, info) }) {
		return true
	}
	return slices.ContainsFunc(b.private, func(own string) bool {
		return strings.EqualFold(p, own) || len(p) > len(own) && p[len(own)] == '/' && strings.EqualFold(p[:len(own)], own)
	})
}

// onTheWay reports whether moving, removing or replacing a path would change what Purser finds at its own.
func (b *Bounds) onTheWay(p string) bool {
	return slices.ContainsFunc(b.ways, func(way string) bool { return under(way, p) })
}

// Unreadable is transfer.Options.Off for sending what is at a path.
func (b *Bounds) Unreadable(top string) func(within string, folder bool, info fs.FileInfo) bool {
	return func(within string, _ bool, info fs.FileInfo) bool { return b.Private(path.Join(top, within), info) }
}

// Unwritable is transfer.Options.Off for receiving at a path. A folder on the way to Purser's own can be
// added to, but nothing can take its place.
func (b *Bounds) Unwritable(top string) func(within string, folder bool, info fs.FileInfo) bool {
	return func(within string, folder bool, info fs.FileInfo) bool {
		p := path.Join(top, within)
		return b.Private(p, info) || !folder && b.onTheWay(p)
	}
}
