// Package alert tells a webhook or an ntfy topic of an item that has waited too long.
package alert

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

const (
	storedFormat = 1
	// maxPosting bounds the requests under way.
	maxPosting = 4
	// longestPause comes before the last attempt at an alert.
	longestPause = 15 * time.Minute
	// diskPause is how often a disk that has failed is tried again.
	diskPause = time.Second
)

// Config is as daemon.Alerts describes it.
type Config struct {
	Webhook, Ntfy, Token string
	After                time.Duration
	SkipDone, SkipFailed bool
}

func (c Config) wants(p proto.Pane) bool {
	return p.Attention && !p.BeingSeen && p.ClaimedBy == nil &&
		(p.State != proto.Done || !c.SkipDone) && (p.State != proto.Failed || !c.SkipFailed)
}

// Sender follows one machine's panes. It is safe for concurrent use.
type Sender struct {
	path    string
	now     func() time.Time
	log     *slog.Logger
	posting chan struct{}
	running sync.WaitGroup
	// pauses come between the attempts at one alert.
	pauses []time.Duration

	mu sync.Mutex
	// sent holds the ids of alerts that need no more sending, by pane and destination. It is stored, so a restart repeats none.
	sent map[string]string
	// unsaved says that the file lacks some of it, and that one goroutine is seeing to that.
	unsaved bool
	waiting map[string]*waiter
	faults  map[string]error
}

// waiter is an alert that is waiting for its time, or being sent.
type waiter struct {
	id     string
	key    string
	to     destination
	after  time.Duration
	pane   proto.Pane
	cancel context.CancelFunc
}

// Open returns a sender that remembers what it has sent in the file at path.
func Open(path string, now func() time.Time, log *slog.Logger) (*Sender, error) {
	s := &Sender{
		path: path, now: now, log: log, posting: make(chan struct{}, maxPosting), waiting: map[string]*waiter{}, sent: map[string]string{}, faults: map[string]error{},
		pauses: []time.Duration{time.Second, 4 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute, longestPause},
	}
	sent, _, err := home.Load[map[string]string](path, storedFormat)
	maps.Copy(s.sent, sent)
	return s, err
}

func alertID(p proto.Pane) string { return fmt.Sprintf("%s-%s-%d", p.ID, p.State, p.Since.UnixMilli()) }

// Follow takes the panes as they now are. What it starts ends with ctx; Wait waits for that.
func (s *Sender) Follow(ctx context.Context, config Config, panes []proto.Pane) {
	s.mu.Lock()
	defer s.mu.Unlock()
	was, sent := s.waiting, map[string]string{}
	s.waiting = map[string]*waiter{}
	for _, p := range panes {
		id := alertID(p)
		for _, to := range config.destinations() {
			key := p.ID + " " + to.name()
			switch w := was[key]; {
			case s.sent[key] == id:
				if p.SnoozedUntil == nil { // the end of a snooze is news again
					sent[key] = id
				}
			case !config.wants(p):
			case w != nil && w.id == id && w.to == to && w.after == config.After:
				w.pane, s.waiting[key] = p, w
				delete(was, key)
			default:
				wanted, cancel := context.WithCancel(ctx)
				w = &waiter{id, key, to, config.After, p, cancel}
				s.waiting[key] = w
				s.running.Go(func() {
					if s.deliver(wanted, w) {
						s.save(ctx)
					}
				})
			}
		}
	}
	for _, w := range was {
		w.cancel()
	}
	s.sent = sent
}

// Wait returns when nothing is being sent.
func (s *Sender) Wait() { s.running.Wait() }

// Fault returns why the last attempt at a destination failed, or nil.
func (s *Sender) Fault() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.faults[destination{}.name()], s.faults[destination{ntfy: true}.name()])
}

// deliver counts its wait from now, so an item that someone has just looked away from, or released, has it all again.
// It reports whether the caller must save.
func (s *Sender) deliver(ctx context.Context, w *waiter) bool {
	defer w.cancel()
	if !sleep(ctx, w.after) {
		return false
	}
	s.retry(ctx, w)
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() != nil {
		return false
	}
	already := s.unsaved
	s.sent[w.key], s.unsaved = w.id, true
	return !already
}

// save tries until the disk takes what has been sent, and once more when ctx ends.
func (s *Sender) save(ctx context.Context) {
	for first, last := true, false; ; first, last = false, !sleep(ctx, diskPause) {
		s.mu.Lock()
		err := home.Save(s.path, storedFormat, s.sent)
		s.unsaved = err != nil
		if s.mu.Unlock(); err == nil || last {
			return
		} else if first {
			s.log.Warn("noting an alert", "error", err)
		}
	}
}

func (s *Sender) retry(ctx context.Context, w *waiter) {
	for attempt := 0; ; attempt++ {
		select {
		case <-ctx.Done():
			return
		case s.posting <- struct{}{}:
		}
		s.mu.Lock()
		body := newAlert(w.id, w.pane, s.now())
		s.mu.Unlock()
		again, wait, err := w.to.post(ctx, body)
		if <-s.posting; ctx.Err() != nil {
			return
		}
		s.mu.Lock()
		s.faults[w.to.name()] = err
		if s.mu.Unlock(); err != nil {
			s.log.Warn("sending an alert", "pane", body.Name, "attempt", attempt+1, "error", err)
		}
		if !again || attempt == len(s.pauses) || !sleep(ctx, max(wait, s.pauses[attempt])) {
			return
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
