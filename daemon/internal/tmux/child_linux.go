package tmux

import "syscall"

// A client whose output nobody reads can stay attached for ever, so it must not outlive the daemon.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
