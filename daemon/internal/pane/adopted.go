package pane

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/purserhq/purser/daemon/internal/attention"
	"github.com/purserhq/purser/daemon/internal/tmux"
	"github.com/purserhq/purser/daemon/internal/vt"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
)

// origin is where an adopted pane runs.
type origin struct {
	Server tmux.Address `json:"server"`
	Pane   string       `json:"pane"`
}

// alias is as [proto.Pane.Tmux].
func (o *origin) alias() string {
	if o == nil {
		return ""
	}
	return proto.TmuxAlias(o.Server.PID, o.Pane)
}

// adopt lists a tmux pane for the first time.
func (r *Registry) adopt(server tmux.Address, from tmux.Pane, shot tmux.Snapshot, tty *tmux.Terminal) (*Pane, error) {
	if len(r.List()) >= maxPanes {
		return nil, errTooMany
	}
	name, release, err := r.reserve(nameFromTmux(from.Place), true)
	if err != nil {
		return nil, err
	}
	defer release()
	now := r.settings.Now().Round(0)
	p := &Pane{ID: proto.NewID('p'), reg: r, origin: &origin{server, from.ID}, dirty: true, term: r.newTerminal(from.Size)}
	p.rec = record{Name: name, Created: now, Size: p.term.Size(), NoLog: r.config.Load().NoLog, Attention: attention.New(now), Tmux: p.origin}
	if err = os.MkdirAll(p.dir(), 0o700); err == nil {
		err = p.openLog()
	}
	if err == nil {
		err = p.save()
	}
	if err != nil {
		p.removeOrWarn()
		return nil, err
	}
	p.takeUp(from, shot, tty)
	r.settings.Imported(p.ID, p.Offset(), func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.panes = append(r.panes, p)
	})
	r.settings.Changed()
	return p, nil
}

func nameFromTmux(place string) string {
	const room = proto.MaxName - 8 // for a number after it
	name := []rune(strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._+@", r) {
			return r
		}
		return '-'
	}, place))
	if short := strings.TrimLeft(string(name[max(len(name)-room, 0):]), "-._+@"); proto.CheckName("pane", short) == nil {
		return short
	}
	return "tmux"
}

// takeUp follows a tmux pane from a snapshot on.
func (p *Pane) takeUp(from tmux.Pane, shot tmux.Snapshot, tty *tmux.Terminal) {
	p.mu.Lock()
	if p.stopped {
		p.mu.Unlock()
		return
	}
	first, same := p.rec.PID == 0, p.rec.PID == from.PID
	if first {
		p.record(proto.Event{Kind: proto.EventCreated, Message: "adopted from tmux"})
	} else if !same {
		if p.term.Restart(); p.log != nil {
			p.log.Restart()
		}
		p.rec.Exit, p.rec.Attention, p.rec.Shell, p.rec.Draft = nil, attention.New(p.reg.settings.Now()), shell{}, draft{}
	}
	if p.rec.PID, p.rec.Dir, p.dirty = from.PID, shot.Dir, true; p.rec.Exit == nil {
		p.tty = &terminal{tty}
	}
	if p.resize(from.Size); p.log != nil {
		p.log.SetSize(p.term.Size().Cols, p.term.Size().Rows)
	}
	if shot.Missed && !first { // how much is not known; nor is an offset used again that an earlier daemon had not logged
		p.term.Skip(max(p.rec.Heard-p.term.Offset(), 0) + 1)
		p.pasteOpen = false
	}
	p.publish()
	p.mu.Unlock()
	switch {
	case !same:
		p.show(shot.Primary, shot.Rest)
	case shot.Missed:
		p.show([]byte(resetModes))
		p.show(p.catchUp(shot), shot.Rest)
	case !shot.Alternate: // where the program draws it all again itself
		if paint := p.catchUp(shot); len(paint) > 0 {
			p.show([]byte("\x18\x1b[m\x1b[r\x1b[?6l\x1b[?7h"), paint, shot.Rest)
		}
	}
	p.mirror(from)
	p.saveOrWarn()
}

// resetModes leaves the primary screen as it is, and all else as in a new terminal.
const resetModes = "\x1b[?47l\x1b[!p\x1b[?1000;1004;1005;1006;2004;2026l\x1b[=0u"

// catchUp returns the output that brings the primary screen up to a snapshot's.
func (p *Pane) catchUp(shot tmux.Snapshot) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := vt.New(p.term.Size().Cols, p.term.Size().Rows, 0)
	for rest := shot.Primary; len(rest) > 0; {
		rest = rest[now.Feed(rest):]
	}
	return p.term.CatchUp(now)
}

// show takes output that no program has just printed, and so rings no bell.
func (p *Pane) show(parts ...[]byte) {
	paint := slices.Concat(parts...)
	p.mu.Lock()
	p.flow.handled = p.term.Offset() + int64(len(paint))
	p.mu.Unlock()
	p.take(paint)
}

// mirror takes what tmux says of the pane.
func (p *Pane) mirror(from tmux.Pane) {
	p.mu.Lock()
	ends := from.Exit != nil && p.rec.Exit == nil && !p.stopped
	if !p.stopped {
		p.resize(from.Size)
		p.rec.Title = proto.Clean(from.Window, proto.MaxTitle)
		p.viewersChanged()
	}
	if p.mu.Unlock(); ends {
		p.ended(*from.Exit)
	}
}

// loseTmux leaves the pane without a terminal, until it is taken up again.
func (p *Pane) loseTmux() {
	p.mu.Lock()
	p.tty = nil
	p.mu.Unlock()
	p.tellViewers("tmux is out of reach; keys are dropped until it is back.")
}

func (p *Pane) tellViewers(notice string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, v := range p.viewers {
		v.post(proto.FrameNotice, []byte(notice))
	}
}

// tmuxKey returns a key's bytes if the pane is adopted, and they differ between tmux's terminfo and xterm's.
func (p *Pane) tmuxKey(k screen.Key) string {
	switch {
	case p.origin == nil || k.Mod != 0 || k.Release:
	case k.Code == screen.KeyHome:
		return "\x1b[1~"
	case k.Code == screen.KeyEnd:
		return "\x1b[4~"
	}
	return ""
}

// renameWindow is what a title does to an adopted pane, and returns the title that it then has.
func (p *Pane) renameWindow(title string) (string, error) {
	p.mu.Lock()
	tty := p.tty
	p.mu.Unlock()
	if tty == nil {
		return "", p.errEnded()
	}
	window, _ := tty.device.(*tmux.Terminal)
	name, err := window.RenameWindow(title)
	if err != nil {
		return "", proto.Errorf(proto.CodeFailed, "the window was not renamed: %v; try again", err)
	}
	return cmp.Or(proto.Clean(name, proto.MaxTitle), title), nil
}

func (p *Pane) errAdopted(what, instead string) error {
	return proto.Errorf(proto.CodeRefused, "%s is adopted from tmux, so %s; %s", p.Info().Name, what, instead)
}
