package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"slices"
	"strings"
)

// archive returns a .tar.gz that is laid out, under top, as a prefix is. It has no entries for folders,
// so unpacking it over ~/.local changes neither the mode of one that is there nor a link to one.
func (r release) archive(top string, files []file) ([]byte, error) {
	return r.tarball(top+"/", files)
}

// tarball returns the files in order of their paths, as root's and of the release's date.
func (r release) tarball(prefix string, files []file) ([]byte, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	w := tar.NewWriter(zipper)
	for _, f := range slices.SortedFunc(slices.Values(files), func(a, b file) int { return strings.Compare(a.path, b.path) }) {
		header := tar.Header{
			Typeflag: tar.TypeReg, Name: prefix + f.path, Mode: int64(f.mode.Perm()), Size: int64(len(f.data)),
			Uname: "root", Gname: "root", ModTime: r.date, Format: tar.FormatGNU, // dpkg reads no PAX header
		}
		if f.mode.IsDir() {
			header.Typeflag = tar.TypeDir
		}
		if err := w.WriteHeader(&header); err != nil {
			return nil, err
		} else if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.Close(), zipper.Close())
	return packed.Bytes(), err
}
