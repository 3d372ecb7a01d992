//go:build unix && (!linux || race)

package quick

import "syscall"

// Only Linux has stable raw system calls, and the race detector needs to see the ordinary ones.

func read(fd uintptr, p []byte) (int, error)  { return syscall.Read(int(fd), p) }
func write(fd uintptr, p []byte) (int, error) { return syscall.Write(int(fd), p) }

func empty(uintptr) bool { return false }

// Nap does nothing here. On Linux it holds the thread for the kernel's shortest sleep.
func Nap() {}
