package fleet

// Census counts what a server holds.
type Census struct{ Machines, Online, Links, Streams, Watchers, Peers uint64 }

// Census takes one.
func (f *Fleet) Census() Census {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := Census{Machines: uint64(len(f.machines)), Streams: uint64(len(f.passes)), Watchers: uint64(len(f.watchers)), Peers: uint64(len(f.peers))}
	for _, m := range f.machines {
		if m.online {
			c.Online++
		}
		if m.link != nil {
			c.Links++
		}
	}
	return c
}
