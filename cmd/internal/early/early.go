// Package early makes the initialisation of other packages cheaper, since every command pays for all of it.
//
// Go initialises, of the packages whose imports are done, the first by import path. This one
// imports only syscall, so it comes before os, and so before anything that could run a program.
package early

import "syscall"

// hidden are unset meanwhile. With TMUX set, Lip Gloss runs `tmux info` on import, which would more than double the time of a
// command. Bubbles imports a package that looks in all of PATH for five clipboard programs, none of which Purser runs.
var hidden = [...]struct {
	name, value string
	set         bool
}{{name: "TMUX"}, {name: "PATH"}}

func init() {
	_ = growStack(0)
	for i := range hidden {
		hidden[i].value, hidden[i].set = syscall.Getenv(hidden[i].name)
		_ = syscall.Unsetenv(hidden[i].name)
	}
}

// growStack has the stack grow once, while it is empty. Left alone it is copied at each doubling, and every frame on it
// looked up in tables that the kernel must first map.
//
//go:noinline
func growStack(at int) byte {
	var frame [20 << 10]byte
	return frame[at]
}

// Restore puts the environment back. Call it first in main.
func Restore() {
	for _, v := range hidden {
		if v.set {
			_ = syscall.Setenv(v.name, v.value)
		}
	}
}
