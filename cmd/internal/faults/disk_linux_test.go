//go:build amd64 || arm64

package faults

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// disk fails the writes that a child process, or one call, makes under a folder. It runs unchanged, under a seccomp
// filter that has the test answer for its system calls.
type disk struct {
	t   *testing.T
	dir string
	// Closing the other end of ending stops the watchers.
	ending   *os.File
	watchers sync.WaitGroup

	mu sync.Mutex
	fault
	// struck describes the call that failed first, and short is a file that has had half a write.
	struck, short string
}

// fault is the failure of the nth call on matching files. If it is lasting, every later call on any file fails too.
type fault struct {
	files   *regexp.Regexp
	n       int
	lasting bool
}

func newDisk(t *testing.T, dir string) *disk {
	ending, end, err := os.Pipe()
	check(t, err)
	d := &disk{t: t, dir: dir + "/", ending: ending}
	t.Cleanup(func() {
		end.Close()
		d.watchers.Wait()
		ending.Close()
	})
	return d
}

func (d *disk) arm(f fault) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault, d.struck, d.short = f, "", ""
}

// repair returns the call that failed first, or "" if there were not so many.
func (d *disk) repair() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.fault, d.short = fault{}, ""
	return d.struck
}

// lasts reports whether every write is failing.
func (d *disk) lasts() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lasting && d.struck != ""
}

// writing names the calls that change a disk, with the argument that holds each one's path, or else -1.
var writing = map[int32]struct {
	name string
	path int
}{
	unix.SYS_WRITE: {"write", -1}, unix.SYS_PWRITE64: {"write", -1}, unix.SYS_FTRUNCATE: {"truncate", -1},
	unix.SYS_FSYNC: {"sync", -1}, unix.SYS_FDATASYNC: {"sync", -1},
	unix.SYS_OPENAT: {"create", 1}, unix.SYS_MKDIRAT: {"mkdir", 1}, unix.SYS_RENAMEAT: {"rename", 3}, unix.SYS_RENAMEAT2: {"rename", 3},
}

func filter() []unix.SockFilter {
	const number, thirdArgument = 0, 32 // in struct seccomp_data
	load := func(at uint32) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: at}
	}
	unless := func(test uint16, k uint32, skip uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jf: skip}
	}
	ask, allow := unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_USER_NOTIF}, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW}
	program := []unix.SockFilter{
		load(number),
		unless(unix.BPF_JEQ, unix.SYS_OPENAT, 4), load(thirdArgument), unless(unix.BPF_JSET, unix.O_CREAT, 1), ask, allow,
		// The Go runtime wakes its poller with 8 bytes, at moments when it cannot wait for a goroutine.
		unless(unix.BPF_JEQ, unix.SYS_WRITE, 4), load(thirdArgument), unless(unix.BPF_JGT, 8, 1), ask, allow,
	}
	for call := range writing {
		program = append(program, unless(unix.BPF_JEQ, uint32(call), 1), ask)
	}
	return append(program, allow)
}

func (d *disk) launch(cmd *exec.Cmd) error { return d.under(cmd.Start) }

// under runs do under the filter, on a thread that then ends and takes its own copy along.
func (d *disk) under(do func() error) error {
	var refusal error
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		program := filter()
		_ = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) // without it, the next call fails
		listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV,
			uintptr(unsafe.Pointer(&unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})))
		if errno != 0 {
			refusal = errno
			close(started)
			return
		}
		d.watchers.Go(func() { d.watch(int(listener)) })
		started <- do()
	}()
	err := <-started
	if refusal != nil {
		skip(d.t, "seccomp's notifications cannot be had: %v", refusal)
	}
	return err
}

// notice and verdict are the kernel's seccomp_notif and seccomp_notif_resp.
type notice struct {
	id        uint64
	thread, _ uint32
	call      int32
	_         uint32
	_         uint64
	args      [6]uint64
}

type verdict struct {
	id     uint64
	result int64
	errno  int32
	flags  uint32
}

// watch answers for the calls of one child, and of all that it starts.
func (d *disk) watch(listener int) {
	defer unix.Close(listener)
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}, {Fd: int32(d.ending.Fd()), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if ready[0].Revents&unix.POLLIN == 0 {
			return
		}
		// Either call fails if the caller has been killed meanwhile.
		var n notice
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n))); errno == 0 {
			v := d.judge(n)
			_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&v)))
		}
	}
}

// judge fails a write as a full disk does: it takes half, and refuses the rest. It opens nothing through package os,
// which tells the test's own log, under a lock that the caller may be holding.
func (d *disk) judge(n notice) verdict {
	d.mu.Lock()
	defer d.mu.Unlock()
	pass, fail := verdict{id: n.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}, verdict{id: n.id, errno: -int32(unix.ENOSPC)}
	if d.files == nil {
		return pass
	}
	call, path := writing[n.call], n.path()
	name, ours := strings.CutPrefix(path+"/", d.dir)
	name = strings.TrimSuffix(name, "/")
	if err := unix.Access(path, unix.F_OK); !ours || name == "daemon.log" || err == nil && (call.name == "create" || call.name == "mkdir") {
		return pass
	} else if path == d.short || d.struck != "" && d.lasting {
		d.short = ""
		return fail
	} else if d.struck != "" || !d.files.MatchString(name) {
		return pass
	} else if d.n--; d.n > 0 {
		return pass
	}
	if d.struck = call.name + " " + name; call.name != "write" {
		return fail
	}
	flags, half := os.O_WRONLY|os.O_APPEND, n.memory(n.args[1], n.args[2]/2)
	if d.short = path; n.call == unix.SYS_PWRITE64 {
		flags = os.O_WRONLY
	}
	file, err := open(path, flags)
	if err == nil && flags == os.O_WRONLY {
		err = errOf(file.Seek(int64(n.args[3]), 0))
	}
	if err != nil || errors.Join(errOf(file.Write(half)), file.Close()) != nil {
		return fail
	}
	return verdict{id: n.id, result: int64(len(half))}
}

func open(path string, flags int) (*os.File, error) {
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0)
	return os.NewFile(uintptr(fd), path), err
}

// path is empty if the caller has gone.
func (n notice) path() string {
	if at := writing[n.call].path; at >= 0 {
		path, _, _ := bytes.Cut(n.memory(n.args[at], 512), []byte{0})
		return string(path)
	}
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", n.thread, n.args[0]))
	return path
}

// memory returns as much as can be read.
func (n notice) memory(at, size uint64) []byte {
	file, err := open(fmt.Sprintf("/proc/%d/mem", n.thread), os.O_RDONLY)
	if err != nil {
		return nil
	}
	defer file.Close()
	data := make([]byte, size)
	read, _ := file.ReadAt(data, int64(at))
	return data[:read]
}
