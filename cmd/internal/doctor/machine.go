package doctor

import (
	"fmt"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/purserhq/purser/proto"
)

// Below these, a disk is about to cost log lines, or soon will.
const diskFull, diskLow = 64 << 20, 1 << 30

// usage is how much of something that the system bounds is in use.
type usage struct {
	what        string
	used, limit uint64
	fix         string
}

func (e *exam) limits() {
	const topic = "limits"
	sound := ""
	for _, u := range usages(e.status) {
		switch text := fmt.Sprintf("%d of %d %s", u.used, u.limit, u.what); {
		case u.used+8 > u.limit: // a new pane takes a few at once
			e.add(topic, proto.Fault, u.fix, "%s are in use, so no pane can start", text)
		case u.used > u.limit/5*4:
			e.add(topic, proto.Warning, u.fix, "%s are in use", text)
		default:
			sound += ", " + text
		}
	}
	if sound != "" {
		e.sound(topic, "%s", sound[2:])
	}
}

func (e *exam) disk() {
	var disk unix.Statfs_t
	dir := string(e.Home)
	for unix.Statfs(dir, &disk) != nil && dir != filepath.Dir(dir) { // the home may not have been made yet
		dir = filepath.Dir(dir)
	}
	var used uint64
	_ = filepath.WalkDir(string(e.Home), func(_ string, entry fs.DirEntry, err error) error { // what cannot be read is not counted
		if err == nil {
			if info, err := entry.Info(); err == nil {
				used += uint64(info.Size())
			}
		}
		return nil
	})
	e.judgeDisk(dir, disk.Bavail*uint64(disk.Bsize), used, unix.Access(dir, unix.W_OK) == nil, disk.Files > 0 && disk.Ffree == 0)
}

func (e *exam) judgeDisk(dir string, free, used uint64, writable, noInodes bool) {
	const topic, fix = "disk", "free some space, lower log.max_size in config.toml, or erase old logs with `purser close PANE --forget`"
	detail := fmt.Sprintf("%s free; Purser keeps %s in %s", bytes(free), bytes(used), e.Home)
	switch {
	case !writable:
		e.add(topic, proto.Fault, "set PURSER_HOME to a directory that you can write", "%s cannot be written", dir)
	case noInodes:
		e.add(topic, proto.Fault, "delete some files on it; `df -i` shows the count", "the disk has no room for another file; %s", detail)
	case free < diskFull:
		e.add(topic, proto.Fault, fix, "%s; on a full disk, logs get gaps", detail)
	case free < diskLow:
		e.add(topic, proto.Warning, fix, "%s", detail)
	default:
		e.sound(topic, "%s", detail)
	}
}

func bytes(n uint64) string {
	if n >= 1<<30 {
		return fmt.Sprintf("%.1f GiB", float64(n)/(1<<30))
	}
	return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
}
