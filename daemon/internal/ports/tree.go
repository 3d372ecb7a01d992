package ports

// process is what is known of one. It is zero if the process has ended.
type process struct {
	parent, session int
	name            string
}

// tree says which pane each process is in. It reads a process once, so it serves for one look.
type tree struct {
	// roots holds the answers so far, 0 being no pane's.
	roots map[int]int
	panes map[int]bool
	read  map[int]process
}

func newTree(roots []int) *tree {
	t := &tree{roots: map[int]int{}, panes: map[int]bool{}, read: map[int]process{}}
	for _, root := range roots {
		t.panes[root] = root > 1
	}
	return t
}

func (t *tree) process(pid int) process {
	p, ok := t.read[pid]
	if !ok {
		p = describe(pid)
		t.read[pid] = p
	}
	return p
}

// rootOf returns the root of the pane that a process is in, or 0. A pane has its session, which keeps a
// job whose parent has gone, and all that descends from that, which keeps a child that made a session of its own.
func (t *tree) rootOf(pid int) int {
	root, known := t.roots[pid]
	if known || pid <= 1 {
		return root
	}
	t.roots[pid] = 0 // pids that were reused during the look could form a loop
	if p := t.process(pid); t.panes[p.session] {
		root = p.session
	} else {
		root = t.rootOf(p.parent)
	}
	t.roots[pid] = root
	return root
}
