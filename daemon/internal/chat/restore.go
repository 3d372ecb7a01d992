package chat

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

// Open restores the stored chats, and starts the agents that were running. A chat that cannot be read is
// left as it is, and reported by Problems.
func Open(settings Settings) *Registry {
	r := &Registry{settings: settings, dir: settings.Home.Path("chats")}
	entries, err := os.ReadDir(r.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		r.problems = append(r.problems, "no chat was restored: "+err.Error())
	}
	for _, entry := range entries {
		if id := entry.Name(); proto.IsID(id) {
			if err := r.restore(id); err != nil {
				r.problems = append(r.problems, fmt.Sprintf("chat %s was not restored: %v", id, err))
				settings.Log.Error("restoring a chat", "chat", id, "error", err)
			}
		}
	}
	slices.SortFunc(r.chats, func(a, b *Chat) int { return a.Info().Created.Compare(b.Info().Created) })
	slices.SortFunc(r.closed, func(a, b *Chat) int { return a.Info().Closed.Compare(*b.Info().Closed) })
	if err := r.sweep(nil); err != nil {
		settings.Log.Warn("deleting old transcripts", "error", err)
	}
	for _, c := range r.chats {
		if c.rec.Phase == proto.PhaseStarting {
			c.begins(new(settings.Host()))
		} else {
			c.begins(nil)
		}
	}
	return r
}

func (r *Registry) restore(id string) error {
	rec, found, err := home.Load[record](filepath.Join(r.dir, id, recordFile), recordFormat)
	if err != nil {
		return err
	} else if !found {
		return fmt.Errorf("%s has no %s; keep its transcript elsewhere if you want it, and remove it", filepath.Join(r.dir, id), recordFile)
	}
	if rec.Phase == proto.PhaseRunning || rec.Phase == proto.PhaseSilent {
		rec.Phase = proto.PhaseStarting
	}
	c, err := r.newChat(id, rec)
	if err != nil {
		return err
	}
	c.log.last = max(c.log.last, rec.First-1) // if the file was lost, its numbers are still not used again
	if rec.Closed != nil {
		close(c.stopped)
		r.closed = append(r.closed, c)
		return c.log.close()
	}
	r.chats = append(r.chats, c)
	return c.reconcile()
}

// reconcile mends what a crash between a write of the transcript and one of the record leaves: no prompt
// is sent twice, and each has one end.
func (c *Chat) reconcile() error {
	r := &c.rec
	ended := map[uint64]bool{}
	look := 2*proto.MaxQueued + 2
	err := c.log.before(c.Last()+1, func(last sized) bool {
		waiting := len(r.Queue)
		r.Queue = slices.DeleteFunc(r.Queue, func(q queued) bool { return q.Turn == last.Turn })
		if ended[last.Turn] = ended[last.Turn] || last.Kind == proto.RecordEnd; len(r.Queue) < waiting && r.Running == 0 {
			r.Running = last.Turn
		}
		look--
		return look > 0
	})
	if ended[r.Running] {
		r.Running = 0
	}
	c.interrupted("the daemon stopped")
	c.publish()
	return err
}
