package acp

import "syscall"

// An agent that hangs would never notice that its daemon has died, and the next daemon starts another.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}
