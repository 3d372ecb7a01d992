package daemon

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/purserhq/purser/daemon/internal/files"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/home"
)

// holds reports whether the caller may do that at a path, now.
func (c *call) holds(need access.Caps, at string) bool {
	return c.d.gate.Decide(c.who, need, access.Root(at)).Allowed
}

// bounds keeps the caller to their grants, and everyone from the state and config of this daemon, and of one
// in the standard places.
func (c *call) bounds() *files.Bounds {
	s := c.d.settings
	private := []string{string(s.Home), s.Home.SocketDir()}
	if s.ConfigFile != "" {
		private = append(private, s.ConfigFile, filepath.Dir(s.ConfigFile), filepath.Join(filepath.Dir(s.ConfigFile), "rules"))
	}
	if standard, err := home.Standard(); err == nil {
		private = append(private, string(standard), home.StandardConfig())
	}
	return files.NewBounds(func(at string) bool { return c.holds(access.Observe, at) }, private...)
}

// absolute cleans a path as a caller gave it. ".." takes away the name before it, whatever that is.
func absolute(asked proto.Path) (string, error) {
	p := string(asked)
	if len(p) > proto.MaxPath {
		return "", proto.Errorf(proto.CodeTooLarge, "a path can have at most %d bytes; name a shorter one", proto.MaxPath)
	} else if strings.Contains(p, "\x00") {
		return "", proto.Errorf(proto.CodeInvalid, "%.200s holds a NUL, which no path can; take it out", asked.Show())
	} else if path.IsAbs(p) {
		return path.Clean(p), nil
	}
	if p == "~" || strings.HasPrefix(p, "~/") {
		p = p[1:]
	}
	user, _ := os.UserHomeDir() // without one, paths begin at the top
	return path.Join("/", user, p), nil
}

// noSuchFile is the answer for a missing file and a hidden one alike.
func (c *call) noSuchFile(asked proto.Path) error {
	machine := c.d.team.identity().name
	if asked == "" {
		asked = "~"
	}
	if c.d.gate.Owns(c.who) || c.who.Guest {
		return proto.Errorf(proto.CodeNotFound, "there is no %.1000s on %s; check its spelling", asked.Show(), machine)
	}
	return proto.Errorf(proto.CodeNotFound, "there is no %.1000s on %s that you can see; check its spelling, and with `purser files roots %[2]s` what is shared with you", asked.Show(), machine)
}

func (c *call) privateFile(asked proto.Path) error {
	if c.d.gate.Owns(c.who) {
		return proto.Errorf(proto.CodeRefused, "%.1000s is in Purser's own state or config, or in /proc, which are served to nobody; use a shell on the machine", asked.Show())
	}
	return c.noSuchFile(asked)
}

// aimAt makes the target of a path that path itself, or where it leads by links that the caller can see.
// Nothing is looked at for a caller who cannot read it.
func (c *call) aimAt(asked proto.Path, follow bool) (aim, error) {
	at, err := absolute(asked)
	if err != nil {
		return aim{}, err
	}
	a, bounds := aim{absent: c.noSuchFile(asked)}, c.bounds()
	if bounds.Private(at, nil) {
		err = files.ErrPrivate
	} else if c.holds(access.Observe, at) {
		var place *files.Place
		if place, err = bounds.Resolve(at, follow); err == nil { // any other error is met again once they are admitted
			at = place.Path
			place.Close()
		}
	}
	if a.target = access.Root(at); errors.Is(err, files.ErrPrivate) {
		a.absent, a.missing = c.privateFile(asked), true
	}
	return a, nil
}

// aimAtPath is the aim of an operation whose arguments have a path. With follow, it is never for a link.
func aimAtPath(follow bool) func(*call) (aim, error) {
	return func(c *call) (aim, error) {
		var args proto.PathArgs
		if err := c.args(&args); err != nil {
			return aim{}, err
		}
		return c.aimAt(args.Path, follow && (!args.Link || c.op.name != proto.OpStat))
	}
}

// place opens what the caller was admitted to, if the path still leads there.
func (c *call) place(bounds *files.Bounds, asked proto.Path, follow bool) (*files.Place, error) {
	at, _ := absolute(asked) // the aim has checked it
	place, err := bounds.Resolve(at, follow)
	if errors.Is(err, files.ErrPrivate) {
		return nil, c.privateFile(asked)
	} else if err == nil && access.Root(place.Path) != c.target {
		place.Close()
		return nil, proto.Errorf(proto.CodeChanged, "a link in %s was changed while it was being followed; try again", asked.Show())
	}
	return place, err
}

// existing is place, for something that must be there.
func (c *call) existing(bounds *files.Bounds, asked proto.Path, follow bool) (*files.Place, error) {
	place, err := c.place(bounds, asked, follow)
	if err == nil && place.Info == nil {
		place.Close()
		return nil, c.aim.absent
	}
	return place, err
}

// alsoAt admits the caller to a second path, as a request for it would be, and opens it.
func (c *call) alsoAt(bounds *files.Bounds, asked proto.Path, follow bool) (_ *files.Place, err error) {
	second := &call{d: c.d, who: c.who, op: c.op, request: c.request}
	if second.aim, err = second.aimAt(asked, follow); err != nil {
		return nil, err
	}
	second.target = second.aim.target
	if second.verdict, err = second.admit(); err != nil {
		second.recordAdmission(err)
		c.refused = true
		return nil, err
	}
	return second.place(bounds, asked, follow)
}
