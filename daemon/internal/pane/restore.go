package pane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/purserhq/purser/daemon/internal/attention"
	"github.com/purserhq/purser/daemon/internal/outlog"
	"github.com/purserhq/purser/daemon/internal/vt"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

// Open restores the stored panes. alive lists those that the keeper has; the rest have ended. A pane
// that cannot be read is left as it is, and reported by Problems.
func Open(settings Settings, config Config, alive []string) (*Registry, error) {
	r := &Registry{settings: settings, dir: settings.Home.Path("panes"), reserved: map[string]bool{}}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	r.config.Store(&config)
	for _, id := range append([]string{""}, alive...) {
		if err := os.MkdirAll(filepath.Join(r.dir, id), 0o700); err != nil {
			return nil, err
		}
	}
	entries, err := os.ReadDir(r.dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if id := entry.Name(); proto.IsID(id) {
			if err := r.restore(id, slices.Contains(alive, id)); err != nil {
				r.problems = append(r.problems, fmt.Sprintf("pane %s was not restored: %v", id, err))
				settings.Log.Error("restoring a pane", "pane", id, "error", err)
			}
		}
	}
	slices.SortFunc(r.panes, func(a, b *Pane) int { return a.Info().Created.Compare(b.Info().Created) })
	slices.SortFunc(r.closed, func(a, b *Pane) int { return a.Info().Closed.Compare(*b.Info().Closed) })
	r.Configure(config)
	return r, nil
}

func (r *Registry) restore(id string, alive bool) error {
	if closed, err := r.restoreClosed(id); closed || err != nil {
		return err
	}
	p := &Pane{ID: id, reg: r}
	rec, found, err := home.Load[record](filepath.Join(p.dir(), recordFile), recordFormat)
	switch {
	case err != nil:
		return err
	case !found && !alive:
		return p.remove()
	case !found: // someone deleted its files; the program must still be reachable
		now := r.settings.Now()
		rec = record{Name: "recovered-" + id[2:], Created: now, Size: proto.Size{Cols: 80, Rows: 24}, Attention: attention.New(now)}
	}
	p.rec, p.origin, p.term = rec, rec.Tmux, r.newTerminal(rec.Size)
	if err := p.openLog(); err != nil {
		return err
	}
	p.mu.Lock()
	if err = p.replay(); err == nil && alive {
		err = p.reconnect()
	}
	p.publish()
	p.mu.Unlock()
	if err != nil {
		return err
	}
	if !alive && p.origin == nil {
		p.ended(proto.ExitLost)
	}
	p.look() // the last one may not have been stored
	r.panes = append(r.panes, p)
	return nil
}

// useCheckpoint replaces the screen with a stored one, if that is sound.
func (p *Pane) useCheckpoint(state []byte) error {
	term, err := vt.Restore(state)
	if err != nil {
		p.reg.settings.Log.Warn("ignoring a checkpoint", "pane", p.ID, "error", err)
		return err
	}
	p.term, p.title = term, term.Title()
	p.offset.Store(term.Offset())
	return nil
}

// replay rebuilds the screen from the log. Queries in it go unanswered, since they were once.
func (p *Pane) replay() (err error) {
	if p.log == nil {
		return nil
	}
	records := p.log.Replay(func(state []byte) bool {
		err = p.useCheckpoint(state)
		return err == nil
	})
	if errors.Is(err, errors.ErrUnsupported) { // the next checkpoint would replace it
		return err
	}
	for record := range records {
		if lost := record.Offset - p.term.Offset(); lost > 0 {
			p.term.Skip(lost)
		}
		p.apply(record)
	}
	if lost := p.log.End() - p.term.Offset(); lost > 0 {
		p.term.Skip(lost)
	}
	p.offset.Store(p.term.Offset())
	return nil
}

func (p *Pane) apply(record outlog.Record) {
	defer p.guard(func() { p.term.Skip(record.Offset) })
	switch record.Kind {
	case outlog.Resize:
		p.term.Resize(record.Cols, record.Rows)
	case outlog.Restart:
		p.term.Restart()
	case outlog.Output:
		for data := record.Data; len(data) > 0; {
			n, _, events := p.emulate(data)
			p.hear(events, false)
			data = data[n:]
		}
	}
}

// reconnect picks the pane's output up where the log or the keeper's checkpoint ends.
func (p *Pane) reconnect() error {
	feed, err := p.reg.settings.Keeper.Follow(p.ID, p.term.Offset())
	if err != nil {
		return err
	}
	// The keeper has a checkpoint only while the disk has none that will do.
	if p.flow.kept = len(feed.Checkpoint) > 0 && p.useCheckpoint(feed.Checkpoint) == nil; p.flow.kept && feed.Start > p.term.Offset() {
		_, _ = feed.Close(), feed.TTY.Close()
		if feed, err = p.reg.settings.Keeper.Follow(p.ID, p.term.Offset()); err != nil {
			return err
		}
	}
	if p.rec.Exit != nil && feed.PID != p.rec.PID { // a crash came between a respawn and its record
		p.rec.Exit, p.rec.Attention = nil, attention.New(p.reg.settings.Now())
	}
	// A crash between logging a size and setting it leaves the terminal behind.
	size := p.term.Size()
	_ = feed.TTY.Resize(size.Cols, size.Rows) // fails only if the program has ended
	p.connect(feed)
	if p.pasteOpen = string(feed.Memo) == pasteEnd; p.pasteOpen {
		p.writeFrom(nil, []byte(pasteEnd))
	}
	return nil
}

// Configure applies new settings to every pane.
func (r *Registry) Configure(config Config) {
	was := r.config.Swap(&config)
	for _, p := range r.List() {
		if was.Rules != config.Rules { // a quiet pane would keep the old rules' verdict
			p.look()
		}
		p.mu.Lock()
		p.term.SetScrollback(config.Scrollback)
		if p.log != nil {
			p.log.SetLimits(config.Log)
		}
		p.mu.Unlock()
	}
	r.expire()
}
