// Package hidetmux hides the variable TMUX while other packages initialise. Lip Gloss runs
// `tmux info` on import when it is set, which would more than double the time of every command.
//
// Go initialises, of the packages whose imports are done, the first by import path. This one
// imports only syscall, so it comes before os, and so before anything that could run a program.
package hidetmux

import "syscall"

var value, wasSet = syscall.Getenv("TMUX")

func init() { _ = syscall.Unsetenv("TMUX") }

// Restore puts the variable back. Call it first in main.
func Restore() {
	if wasSet {
		_ = syscall.Setenv("TMUX", value)
	}
}
