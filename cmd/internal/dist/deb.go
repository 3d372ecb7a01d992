package main

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/purserhq/purser/cmd/internal/service"
)

const (
	maintainer = "The Purser authors <maintainers@purser.invalid>"

	controlFile = `Package: purser
Version: %s
Architecture: %s
Maintainer: %s
Installed-Size: %d
Recommends: ca-certificates
Section: admin
Priority: optional
Description: terminal console for the panes of many machines
 Watch the shells, jobs and AI coding agents of a fleet, see which one needs a
 person, attach to it, and share exactly one with a colleague for a set time.
 One binary holds the console, the machine daemon and the team server.
 .
 Installing the package starts and enables nothing.
`

	lintianOverrides = `# The binary needs no C library, so that one build runs on every distribution.
purser: statically-linked-binary [usr/bin/purser]
`
)

// deb returns a Debian package. It has no maintainer scripts: it starts nothing, and an upgrade stops no pane.
func (r release) deb(arch string, files []file) ([]byte, error) {
	files, err := r.debianLayout(files)
	if err != nil {
		return nil, err
	}
	var sums []byte
	var kibibytes int
	folders := map[string]bool{"": true}
	for _, f := range files {
		sums, kibibytes = fmt.Appendf(sums, "%x  %s\n", md5.Sum(f.data), f.path), kibibytes+(len(f.data)+1023)/1024
		for dir := path.Dir(f.path); dir != "."; dir = path.Dir(dir) {
			folders[dir+"/"] = true
		}
	}
	for dir := range folders {
		files = append(files, file{dir, fs.ModeDir | 0o755, nil})
	}
	data, err := r.tarball("./", files)
	if err != nil {
		return nil, err
	}
	control, err := r.tarball("./", []file{
		{"", fs.ModeDir | 0o755, nil},
		{"control", 0o644, fmt.Appendf(nil, controlFile, r.debian, arch, maintainer, kibibytes+len(folders))},
		{"md5sums", 0o644, sums},
	})
	return r.ar(file{"debian-binary", 0o644, []byte("2.0\n")}, file{"control.tar.gz", 0o644, control}, file{"data.tar.gz", 0o644, data}), err
}

// debianLayout moves files to where Debian keeps them, from the root, and adds those that only the package has.
func (r release) debianLayout(files []file) ([]file, error) {
	changelog := fmt.Appendf(nil, "purser (%s) unstable; urgency=medium\n\n  * Built from %s.\n\n -- %s  %s\n", r.debian, r.version, maintainer, r.date.Format(time.RFC1123Z))
	placed := []file{
		{"usr/" + docDir + "changelog.gz", 0o644, compress(changelog)},
		{"usr/share/lintian/overrides/purser", 0o644, []byte(lintianOverrides)},
	}
	for _, f := range files {
		switch {
		case strings.HasPrefix(f.path, manDir):
			f.path, f.data = f.path+".gz", compress(f.data)
		case f.path == docDir+"LICENSE":
			f.path = docDir + "copyright"
		case f.path == zshFile:
			f.path = "share/zsh/vendor-completions/_purser"
		}
		placed = append(placed, file{"usr/" + f.path, f.mode, f.data})
	}
	units, err := service.Packaged("/usr/bin/purser")
	for _, unit := range units {
		placed = append(placed, file{strings.TrimPrefix(unit.Path, "/"), 0o644, []byte(unit.Text)})
	}
	return placed, err
}

// compress does what `gzip -9n` does.
func compress(data []byte) []byte {
	var packed bytes.Buffer
	w, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is sound, and a buffer takes every write
	_, _ = w.Write(data)
	_ = w.Close()
	return packed.Bytes()
}

// ar returns the outer archive, as deb(5) describes it.
func (r release) ar(members ...file) []byte {
	out := []byte("!<arch>\n")
	for _, m := range members {
		out = fmt.Appendf(out, "%-16s%-12d%-6d%-6d%-8o%-10d`\n", m.path, r.date.Unix(), 0, 0, 0o100000|uint32(m.mode), len(m.data))
		if out = append(out, m.data...); len(m.data)%2 == 1 {
			out = append(out, '\n')
		}
	}
	return out
}
