// Package alert tells a webhook or an ntfy topic of an item that has waited too long.
package alert

import (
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
)

// Config is as daemon.Alerts describes it.
type Config struct {
	Webhook, Ntfy, Token string
	After                time.Duration
	SkipDone, SkipFailed bool
}

func (c Config) wants(p proto.Pane) bool {
	return c.Webhook+c.Ntfy != "" && p.Attention && !p.BeingSeen && p.ClaimedBy == nil &&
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
	// sent holds the ids of alerts that need no more sending, by pane. It is stored, so a restart repeats none.
	sent    map[string]string
	waiting map[string]*waiter
	fault   error
}

// waiter is an alert that is waiting for its time, or being sent.
type waiter struct {
	id     string
	config Config
	pane   proto.Pane
	cancel context.CancelFunc
}

// Open returns a sender that remembers what it has sent in the file at path.
func Open(path string, now func() time.Time, log *slog.Logger) (*Sender, error) {
	s := &Sender{
		path: path, now: now, log: log, posting: make(chan struct{}, maxPosting), waiting: map[string]*waiter{}, sent: map[string]string{},
		pauses: []time.Duration{time.Second, 4 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute},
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
		switch w := was[p.ID]; {
		case s.sent[p.ID] == id:
			if p.SnoozedUntil == nil { // the end of a snooze is news again
				sent[p.ID] = id
			}
		case !config.wants(p):
		case w != nil && w.id == id && w.config == config:
			w.pane, s.waiting[p.ID] = p, w
			delete(was, p.ID)
		default:
			ctx, cancel := context.WithCancel(ctx)
			w = &waiter{id, config, p, cancel}
			s.waiting[p.ID] = w
			s.running.Go(func() { s.deliver(ctx, w) })
		}
	}
	for _, w := range was {
		w.cancel()
	}
	s.sent = sent
}

// Wait returns when nothing is being sent.
func (s *Sender) Wait() { s.running.Wait() }

// Fault returns why the last attempt failed, or nil.
func (s *Sender) Fault() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.fault
}

// deliver counts its wait from now, so an item that someone has just looked away from, or released, has it all again.
func (s *Sender) deliver(ctx context.Context, w *waiter) {
	defer w.cancel()
	if !sleep(ctx, w.config.After) {
		return
	}
	var each sync.WaitGroup
	for _, to := range w.config.destinations() {
		each.Go(func() { s.retry(ctx, w, to) })
	}
	each.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	if ctx.Err() == nil {
		s.sent[w.pane.ID] = w.id
		if err := home.Save(s.path, storedFormat, s.sent); err != nil {
			s.log.Warn("noting an alert", "error", err)
		}
	}
}

func (s *Sender) retry(ctx context.Context, w *waiter, to destination) {
	for attempt := 0; ; attempt++ {
		select {
		case <-ctx.Done():
			return
		case s.posting <- struct{}{}:
		}
		s.mu.Lock()
		body := newAlert(w.id, w.pane, s.now())
		s.mu.Unlock()
		again, wait, err := to.post(ctx, body)
		if <-s.posting; ctx.Err() != nil {
			return
		}
		s.mu.Lock()
		s.fault = err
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
