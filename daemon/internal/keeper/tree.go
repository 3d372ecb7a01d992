package keeper

import (
	"slices"
	"syscall"
	"time"
)

// A closed pane's processes are hung up on, and killed if they are still there after hangUpGrace.
const (
	hangUpGrace = 2 * time.Second
	killGrace   = 2 * time.Second
)

// process is a live process. Its pid and start together never name another.
type process struct {
	pid, session int
	start        uint64
}

func (p process) is(other process) bool { return p.pid == other.pid && p.start == other.start }

func session(all []process, id int) []process {
	return slices.DeleteFunc(slices.Clone(all), func(p process) bool { return p.session != id })
}

// family returns those of known that still live, with everything that shares a session with one of
// them. A session's id cannot be reused while it has a member, so this never reaches a stranger. A
// process that made a session of its own, such as a tmux server, has asked to outlive its terminal.
func family(all, known []process) []process {
	sessions := map[int]bool{}
	for _, p := range all {
		if slices.ContainsFunc(known, p.is) {
			sessions[p.session] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(p process) bool { return !sessions[p.session] })
}

// endAll ends the panes' processes, and returns the pids of any that outlast it.
func endAll(panes []*pane) []int {
	all := processes()
	var tree []process
	for _, p := range panes {
		p.mu.Lock()
		if p.exit == nil {
			tree = append(tree, session(all, p.pid)...)
		}
		tree = append(tree, p.leftovers...)
		p.mu.Unlock()
	}
	tree = family(all, tree)
	signalAll(tree, syscall.SIGHUP)
	signalAll(tree, syscall.SIGCONT)
	began := time.Now()
	for pause := time.Millisecond; len(tree) > 0 && time.Since(began) < hangUpGrace+killGrace; pause = min(2*pause, 50*time.Millisecond) {
		time.Sleep(pause)
		if tree = family(processes(), tree); time.Since(began) > hangUpGrace {
			signalAll(tree, syscall.SIGKILL)
		}
	}
	var survivors []int
	for _, p := range tree {
		survivors = append(survivors, p.pid)
	}
	return survivors
}

func signalAll(tree []process, sig syscall.Signal) {
	for _, p := range tree {
		_ = syscall.Kill(p.pid, sig) // one that cannot be signalled is reported as a survivor
	}
}
