package tmux

import "syscall"

func childAttributes() *syscall.SysProcAttr { return nil }
