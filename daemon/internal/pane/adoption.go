package pane

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/purserhq/purser/daemon/internal/tmux"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

const (
	adoptionsFile   = "tmux.json"
	adoptionsFormat = 1
	maxAdoptions    = 16
	// maxImported bounds the scrollback that a pane is adopted with, in rows.
	maxImported = 10_000
	// adoptPatience is how long adopting waits for all of the panes, and resumePatience how long a new daemon does.
	adoptPatience, resumePatience = 20 * time.Second, 2 * time.Second
)

// adoptions is the tmux servers that a registry follows.
type adoptions struct {
	// adopting is held by whoever starts or ends one.
	adopting sync.Mutex
	// adoptedMu guards adopted, what those hold, and their file.
	adoptedMu sync.Mutex
	adopted   []*adoption
}

type storedAdoptions struct {
	Servers []*adoption `json:"servers"`
}

// adoption is one tmux server, and the [tmux.Host] of its panes.
type adoption struct {
	Address tmux.Address `json:"address"`
	// Released holds tmux's ids of the panes that were closed here, and run on there.
	Released []string `json:"released,omitempty"`

	reg    *Registry
	server *tmux.Server
	stop   context.CancelFunc
	done   chan struct{}
	panes  map[string]*Pane
	fault  error
	// stood is closed when the server next says how it stands.
	stood chan struct{}
}

// ResumeAdopted takes up the tmux servers that an earlier daemon followed.
func (r *Registry) ResumeAdopted(ctx context.Context) {
	stored, _, err := home.Load[storedAdoptions](r.settings.Home.Path(adoptionsFile), adoptionsFormat)
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.problems = append(r.problems, fmt.Sprintf("no tmux server is followed: %v", err))
		return
	}
	for _, p := range r.List() {
		if p.origin != nil && !slices.ContainsFunc(stored.Servers, func(a *adoption) bool { return a.Address == p.origin.Server }) {
			stored.Servers = append(stored.Servers, &adoption{Address: p.origin.Server})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, resumePatience)
	defer cancel()
	var stood []<-chan struct{}
	for _, a := range stored.Servers {
		stood = append(stood, r.follow(a))
	}
	for _, c := range stood {
		select {
		case <-c:
		case <-ctx.Done():
		}
	}
}

func (r *Registry) follow(a *adoption) (stood <-chan struct{}) {
	ctx, stop := context.WithCancel(r.ctx)
	a.reg, a.server, a.stop, a.done, a.stood, a.panes = r, tmux.New(a.Address, string(r.settings.Home), a), stop, make(chan struct{}), make(chan struct{}), map[string]*Pane{}
	for _, p := range r.List() {
		if p.origin != nil && p.origin.Server == a.Address {
			a.panes[p.origin.Pane] = p
		}
	}
	r.adoptedMu.Lock()
	defer r.adoptedMu.Unlock()
	r.adopted = append(r.adopted, a)
	go func() {
		defer close(a.done)
		r.run(func() { a.server.Follow(ctx) })
	}()
	return a.stood
}

// saveAdoptions is called with adoptedMu held.
func (r *Registry) saveAdoptions() error {
	if err := home.Save(r.settings.Home.Path(adoptionsFile), adoptionsFormat, storedAdoptions{r.adopted}); err != nil {
		return proto.Errorf(proto.CodeFailed, "saving which tmux panes are adopted: %v; free some space on the disk", err)
	}
	return nil
}

func (r *Registry) adoptionsWhere(is func(tmux.Address) bool) []*adoption {
	r.adoptedMu.Lock()
	defer r.adoptedMu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.adopted), func(a *adoption) bool { return !is(a.Address) })
}

// Adopt lists a tmux server's panes, those too that were let go of, and from now on each new one. It returns them all.
func (r *Registry) Adopt(ctx context.Context, server tmux.Address) ([]*Pane, error) {
	r.adopting.Lock()
	defer r.adopting.Unlock()
	a, stood := &adoption{Address: server}, (<-chan struct{})(nil)
	if known := r.adoptionsWhere(func(o tmux.Address) bool { return o.PID == server.PID && o.Started == server.Started }); len(known) > 0 {
		a = known[0]
	} else if len(r.adoptionsWhere(func(tmux.Address) bool { return true })) >= maxAdoptions {
		return nil, proto.Errorf(proto.CodeTooLarge, "this machine follows its limit of %d tmux servers; let one go with `purser adopt tmux --stop`", maxAdoptions)
	} else {
		stood = r.follow(a)
	}
	r.adoptedMu.Lock()
	if a.Released, a.fault = nil, nil; stood == nil {
		stood = a.stood
		a.server.Refresh()
	}
	err := r.saveAdoptions()
	r.adoptedMu.Unlock()
	select {
	case <-stood:
	case <-a.done:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-time.After(adoptPatience):
		return nil, proto.Errorf(proto.CodeTimeout, "tmux is slow to answer; `purser ls` shows its panes as they come")
	}
	r.adoptedMu.Lock()
	fault := a.fault
	r.adoptedMu.Unlock()
	if fault != nil {
		return nil, proto.Errorf(proto.CodeFailed, "%s", a.problem(fault))
	}
	return a.listed(), err
}

func (a *adoption) problem(fault error) string {
	return fmt.Sprintf("not all of the tmux at %s is followed: %v; mend that, or let it go with `purser adopt tmux --stop --socket %[1]s`", a.Address.Socket, fault)
}

func (r *Registry) adoptionProblems() (problems []string) {
	r.adoptedMu.Lock()
	defer r.adoptedMu.Unlock()
	for _, a := range r.adopted {
		if a.fault != nil {
			problems = append(problems, a.problem(a.fault))
		}
	}
	return problems
}

func (a *adoption) listed() []*Pane {
	return slices.DeleteFunc(a.reg.List(), func(p *Pane) bool { return p.origin == nil || p.origin.Server != a.Address })
}

// Unadopt stops following the tmux on a socket, or with none all of them, and returns the panes that it let go of.
// If that cannot be stored it lets go of nothing, unless regardless is set.
func (r *Registry) Unadopt(socket string, regardless bool) (panes []*Pane, err error) {
	r.adopting.Lock()
	defer r.adopting.Unlock()
	chosen := r.adoptionsWhere(func(a tmux.Address) bool { return socket == "" || a.Socket == socket })
	if len(chosen) == 0 && socket != "" {
		return nil, proto.Errorf(proto.CodeNotFound, "the tmux at %s is not adopted; name the socket as you did to adopt it", socket)
	}
	for _, a := range chosen {
		unsaved := a.end(regardless)
		if err = errors.Join(err, unsaved); unsaved != nil && !regardless {
			return panes, err
		}
		a.stop()
		<-a.done
		for _, p := range a.listed() {
			panes, err = append(panes, p), errors.Join(err, r.Close(p))
		}
	}
	return panes, err
}

// end takes it off the list, if that can be stored or regardless.
func (a *adoption) end(regardless bool) error {
	r := a.reg
	r.adoptedMu.Lock()
	defer r.adoptedMu.Unlock()
	was := r.adopted
	r.adopted = slices.DeleteFunc(slices.Clone(was), func(other *adoption) bool { return other == a })
	err := r.saveAdoptions()
	if err != nil && !regardless {
		r.adopted = was
	}
	return err
}

// letGo notes that an adopted pane is not to be taken up again.
func (r *Registry) letGo(p *Pane) error {
	r.adoptedMu.Lock()
	defer r.adoptedMu.Unlock()
	for _, a := range r.adopted {
		if id := p.origin.Pane; a.panes[id] == p {
			a.Released = append(a.Released, id)
			if err := r.saveAdoptions(); err != nil {
				a.Released = a.Released[:len(a.Released)-1]
				return err
			}
			delete(a.panes, id)
			a.server.Refresh()
		}
	}
	return nil
}

func (a *adoption) pane(id string) *Pane {
	a.reg.adoptedMu.Lock()
	defer a.reg.adoptedMu.Unlock()
	return a.panes[id]
}

func (a *adoption) Wants(id string) (history int, wanted bool) {
	a.reg.adoptedMu.Lock()
	defer a.reg.adoptedMu.Unlock()
	if a.panes[id] == nil { // of one that is known, the log has the scrollback up to its gap
		history = min(a.reg.config.Load().Scrollback, maxImported)
	}
	return history, !slices.Contains(a.Released, id)
}

func (a *adoption) Found(from tmux.Pane, shot tmux.Snapshot, tty *tmux.Terminal) {
	if p := a.pane(from.ID); p != nil {
		p.takeUp(from, shot, tty)
	} else if _, wanted := a.Wants(from.ID); wanted {
		p, err := a.reg.adopt(a.Address, from, shot, tty)
		a.reg.adoptedMu.Lock()
		defer a.reg.adoptedMu.Unlock()
		if err != nil {
			a.fault, a.Released = refusal{err}, append(a.Released, from.ID)
		} else {
			a.panes[from.ID] = p
		}
	}
}

// refusal is a fault that lasts until the person adopts again.
type refusal struct{ error }

func (a *adoption) Output(id string, data []byte) {
	if p := a.pane(id); p != nil {
		p.take(data)
	}
}

func (a *adoption) Changed(from tmux.Pane) {
	if p := a.pane(from.ID); p != nil {
		p.mirror(from)
	}
}

func (a *adoption) Refused(id string, why error) {
	if p := a.pane(id); p != nil {
		p.tellViewers("Not all went in: " + proto.Clean(why.Error(), proto.MaxAlert))
	}
}

func (a *adoption) Lost(id string) {
	if p := a.pane(id); p != nil {
		p.loseTmux()
	}
}

func (a *adoption) Keep(exists func(id string) bool) {
	a.reg.adoptedMu.Lock()
	gone := maps.Clone(a.panes)
	maps.DeleteFunc(gone, func(id string, _ *Pane) bool { return exists(id) })
	maps.DeleteFunc(a.panes, func(id string, _ *Pane) bool { return !exists(id) })
	a.Released = slices.DeleteFunc(a.Released, func(id string) bool { return !exists(id) })
	a.reg.adoptedMu.Unlock()
	for _, p := range gone {
		_ = a.reg.Close(p) // with nothing to end or to note, it cannot fail
	}
}

func (a *adoption) Stands(fault error) {
	if errors.Is(fault, tmux.ErrEnded) {
		_ = a.end(true) // if it stays in the file, the next daemon finds the same
	}
	a.reg.adoptedMu.Lock()
	defer a.reg.adoptedMu.Unlock()
	if _, lasting := errors.AsType[refusal](a.fault); !lasting {
		a.fault = fault
	}
	close(a.stood)
	a.stood = make(chan struct{})
}
