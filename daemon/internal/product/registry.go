// Package product finds the programs that serve their own kinds of target on this machine, from the
// receipts that they leave, and connects to them. A receipt is live if whoever listens at its endpoint
// proves that it holds the token; nothing else is believed.
package product

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/fsnotify/fsnotify"
)

// Registry is the products of one home.
type Registry struct {
	dir string
	log *slog.Logger
	// changed is told of each product that is found to have come or gone.
	changed func(p Product, live bool)

	// turn is held for a survey. begun counts them, and finished, under turn, is the number of the last whole one.
	turn     chan struct{}
	begun    atomic.Uint64
	finished uint64
	// due has Watch make a survey.
	due chan struct{}

	mu   sync.Mutex
	live []Product
	// ignored holds the receipts that the log has a line about.
	ignored map[string]version
}

// New returns the registry of the receipts in dir.
func New(dir string, log *slog.Logger, changed func(p Product, live bool)) *Registry {
	return &Registry{dir: dir, log: log, changed: changed, turn: make(chan struct{}, 1), due: make(chan struct{}, 1), ignored: map[string]version{}}
}

// Kinds returns those that were served at the last survey, in order.
func (r *Registry) Kinds() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var kinds []string
	for _, p := range r.live {
		kinds = append(kinds, p.Kinds...)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// Survey returns the products that are live now, newest first. The caller must not change the list.
// Callers who wait together share a survey, so a product that hangs delays each at most twice.
func (r *Registry) Survey(ctx context.Context) ([]Product, error) {
	asked := r.begun.Load()
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if r.finished > asked {
		return r.live, nil
	}
	number, all := r.begun.Add(1), r.read()
	var probes sync.WaitGroup
	for i := range all {
		if p := &all[i]; p.fault == nil {
			probes.Go(func() {
				var conn *Conn
				if conn, p.fault = connect(ctx, *p); p.fault == nil {
					conn.Close()
				}
			})
		}
	}
	if probes.Wait(); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	r.finished = number
	r.settle(all)
	return r.live, nil
}

// settle takes up what a survey found.
func (r *Registry) settle(all []Product) {
	var live []Product
	ignored := map[string]version{}
	for _, p := range all {
		if p.fault == nil {
			live = append(live, p)
		} else {
			ignored[p.Name] = p.file
			r.complain(p)
		}
	}
	r.mu.Lock()
	was := r.live
	r.live, r.ignored = live, ignored
	r.mu.Unlock()
	for _, p := range was {
		if !slices.ContainsFunc(live, p.same) {
			r.changed(p, false)
		}
	}
	for _, p := range live {
		if !slices.ContainsFunc(was, p.same) {
			r.changed(p, true)
		}
	}
}

func (p Product) same(other Product) bool {
	return p.Name == other.Name && p.Token == other.Token && slices.Equal(p.Kinds, other.Kinds) && slices.Equal(p.Names, other.Names)
}

func (r *Registry) read() []Product {
	all, err := readReceipts(r.dir)
	if err != nil {
		all = append(all, Product{Name: "*", fault: err})
	}
	for _, p := range all {
		if p.fault != nil {
			r.complain(p)
		}
	}
	return all
}

// complain logs why p is ignored, once for each version of its file, and reports whether this was that once.
func (r *Registry) complain(p Product) bool {
	r.mu.Lock()
	logged, known := r.ignored[p.Name]
	r.ignored[p.Name] = p.file
	r.mu.Unlock()
	if known && logged == p.file {
		return false
	}
	r.log.Warn("ignoring a product's receipt", "file", filepath.Join(r.dir, p.Name+receiptSuffix), "why", p.fault)
	return true
}

// Doubt has Watch make a survey soon, since a product may have died without removing its receipt.
func (r *Registry) Doubt() {
	select {
	case r.due <- struct{}{}:
	default:
	}
}

// Watch makes a survey now and whenever a receipt changes, until ctx ends. It only keeps Kinds fresh:
// Survey and Dial read the receipts for themselves.
func (r *Registry) Watch(ctx context.Context) {
	_ = os.Mkdir(r.dir, 0o700) // it may be there, and if it cannot be, watching says so
	var events <-chan fsnotify.Event
	var faults <-chan error
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer watcher.Close()
		events, faults, err = watcher.Events, watcher.Errors, watcher.Add(r.dir)
	}
	if err != nil {
		r.log.Warn("the server will hear of a new product only once `purser products` has listed it", "error", err)
	}
	for due := true; ; {
		if due {
			_, _ = r.Survey(ctx) // it fails only when ctx has ended
		}
		due = true
		select {
		case <-ctx.Done():
			return
		case <-r.due:
		case err := <-faults:
			r.log.Warn("watching the products' receipts", "error", err)
		case event := <-events:
			due = strings.HasSuffix(event.Name, receiptSuffix)
		}
	}
}
