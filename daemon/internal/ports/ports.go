// Package ports finds the TCP ports that panes listen on, and connects to them. It knows a pane only by
// its root, the pid that leads its session, and decides no access.
package ports

import (
	"cmp"
	"net/netip"
	"slices"
	"sync"
)

// socket is a listening socket.
type socket struct {
	// id tells it from every other, even one that later takes its address.
	id   uint64
	addr netip.AddrPort
	// dual says that it is bound to :: and is known to take IPv4 too.
	dual bool
	// pids hold it, where the system says so in the same breath.
	pids []int
}

// holder is a process that has a socket open, and by which descriptor.
type holder struct{ pid, fd int }

// Listener is a listening socket that one of a pane's processes holds.
type Listener struct {
	Root, PID int
	Program   string
	Addr      netip.AddrPort
}

// maxHints bounds what a Finder remembers.
const maxHints = 1024

// Finder answers for all panes. The zero Finder is ready, and does nothing between calls.
type Finder struct {
	// scanning lets one caller at a time read through every process.
	scanning sync.Mutex
	mu       sync.Mutex
	// hints says who held each socket when it was last seen, which spares a scan but is never believed unchecked.
	hints map[uint64]holder
}

// Watch lists ports over and over, and reads through the processes only if a socket has come or gone.
type Watch struct {
	*Finder
	roots   []int
	ids     []uint64
	listing []Listener
}

// List returns what the panes with those roots listen on, in order of port and address. The caller
// must not change it.
func (w *Watch) List(roots []int) ([]Listener, error) {
	sockets, err := listening(0)
	if err != nil {
		return nil, err
	}
	ids := make([]uint64, len(sockets))
	for i, s := range sockets {
		ids[i] = s.id
	}
	if slices.Sort(ids); !slices.Equal(ids, w.ids) || !slices.Equal(roots, w.roots) {
		w.ids, w.roots, w.listing = ids, roots, nil
		for _, found := range w.scan(roots, sockets) {
			w.listing = append(w.listing, found)
		}
		slices.SortFunc(w.listing, func(a, b Listener) int {
			return cmp.Or(cmp.Compare(a.Addr.Port(), b.Addr.Port()), a.Addr.Compare(b.Addr), cmp.Compare(a.Root, b.Root), cmp.Compare(a.PID, b.PID))
		})
		w.listing = slices.CompactFunc(w.listing, func(a, b Listener) bool { return a.Root == b.Root && a.Addr == b.Addr }) // workers with SO_REUSEPORT
	}
	return w.listing, nil
}

// scan returns those of the sockets that the panes' processes hold, by id.
func (f *Finder) scan(roots []int, sockets []socket) map[uint64]Listener {
	found := map[uint64]Listener{}
	if len(roots) == 0 || len(sockets) == 0 {
		return found
	}
	f.scanning.Lock()
	defer f.scanning.Unlock()
	byID := make(map[uint64]socket, len(sockets))
	for _, s := range sockets {
		byID[s.id] = s
	}
	t := newTree(roots)
	for _, pid := range candidates(sockets) { // in order, so of a server and its workers the server is usually named
		root := t.rootOf(pid)
		if root == 0 {
			continue
		}
		for id, fd := range held(pid, byID) {
			if _, named := found[id]; !named {
				found[id] = Listener{Root: root, PID: pid, Program: t.process(pid).name, Addr: byID[id].addr}
				f.remember(id, holder{pid, fd})
			}
		}
	}
	return found
}

func (f *Finder) remember(id uint64, h holder) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.hints == nil || len(f.hints) >= maxHints {
		f.hints = map[uint64]holder{}
	}
	f.hints[id] = h
}

// owned is scan for one pane, but first asks whoever held each socket last. A browser opens connections by the hundred.
func (f *Finder) owned(root int, sockets []socket) map[uint64]Listener {
	t, found := newTree([]int{root}), map[uint64]Listener{}
	for _, s := range sockets {
		f.mu.Lock()
		h, hinted := f.hints[s.id]
		f.mu.Unlock()
		if !hinted || !h.holds(s) || t.rootOf(h.pid) != root {
			return f.scan([]int{root}, sockets)
		}
		found[s.id] = Listener{Root: root, PID: h.pid, Program: t.process(h.pid).name, Addr: s.addr}
	}
	return found
}
