package transfer

import (
	"context"
	"errors"
	"hash"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"

	"github.com/purserhq/purser/proto"
)

type sender struct {
	tally
	ctx    context.Context
	stream Stream
	kept   []proto.Kept
	buf    []byte
}

// Send sends the file or folder of that name in dir, but for what the receiver has kept of it. Within a
// folder, what is not a file or a folder, or cannot be opened, is left out with a note.
func Send(ctx context.Context, stream Stream, dir *os.Root, name string, kept []proto.Kept, options Options) (proto.Copied, error) {
	s := &sender{tally: tally{Options: options}, ctx: ctx, stream: stream, kept: kept, buf: make([]byte, chunk)}
	s.measure(dir, name, ".", 0)
	return s.whole(func() error { return s.entry(dir, name, ".", 0) })
}

// SendStream sends all that r has to give as one file, with the mode and time of like.
func SendStream(ctx context.Context, stream Stream, r io.Reader, like proto.File, options Options) (proto.Copied, error) {
	s := &sender{tally: tally{Options: options}, ctx: ctx, stream: stream, buf: make([]byte, chunk)}
	s.copied.Total.Files, like.Type, like.Size = 1, proto.TypeFile, -1
	return s.whole(func() error { return s.content(r, like, ".", 0, newSum()) })
}

func (s *sender) whole(entry func() error) (proto.Copied, error) {
	err := writeStep(s.stream, proto.Step{Total: &s.copied.Total})
	if err == nil {
		err = entry()
	}
	if err == nil {
		err = s.stream.WriteFrame(proto.FrameEOF, nil)
	}
	return s.copied, err
}

func (s *sender) leftOut(name, within string, info fs.FileInfo) bool {
	return within != "." && (IsStage(name) || s.off(within, info.IsDir(), info))
}

// measure counts what there is to send. Whatever stops it is met again, and reported, when sending.
func (s *sender) measure(dir *os.Root, name, within string, depth int) {
	switch info, err := dir.Lstat(name); {
	case err != nil || s.leftOut(name, within, info):
	case info.Mode().IsRegular():
		s.copied.Total.Files++
		s.copied.Total.Bytes += info.Size()
	case info.IsDir() && depth < maxDepth:
		if sub, _, err := Enter(dir, name); err == nil {
			defer sub.Close()
			_ = Names(sub, func(name string) error {
				s.measure(sub, name, join(within, name), depth+1)
				return s.ctx.Err()
			})
		}
	}
}

func (s *sender) entry(dir *os.Root, name, within string, depth int) error {
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	info, err := dir.Lstat(name)
	switch {
	case err != nil:
		return s.skip(within, err)
	case s.leftOut(name, within, info):
		return nil
	case info.IsDir():
		return s.folder(dir, name, within, depth)
	}
	f, info, err := Open(dir, name)
	if err != nil {
		return s.skip(within, err)
	}
	defer f.Close()
	if s.leftOut(name, within, info) { // what was opened need not be what was seen
		return nil
	}
	return s.file(f, name, within, info)
}

// skip tells the receiver that an entry could not be opened. If that is all there was to send, it is an error.
func (s *sender) skip(within string, err error) error {
	if within == "." {
		return s.explain(within, err)
	}
	failed := !errors.Is(err, errNotPlain) && !errors.Is(err, fs.ErrNotExist)
	return s.tell(proto.Oddment{Path: proto.Path(within), What: "left out: " + cause(err), Failed: failed})
}

func (s *sender) tell(o proto.Oddment) error {
	s.note(o)
	return writeStep(s.stream, proto.Step{Note: &o})
}

func (s *sender) folder(dir *os.Root, name, within string, depth int) error {
	if depth == maxDepth {
		return s.skip(within, errTooDeep)
	}
	sub, info, err := Enter(dir, name)
	if err != nil {
		return s.skip(within, err)
	}
	defer sub.Close()
	if s.leftOut(name, within, info) {
		return nil
	}
	if err := writeStep(s.stream, proto.Step{File: new(Describe(name, info))}); err != nil {
		return err
	}
	var stopped error
	err = Names(sub, func(name string) error {
		stopped = s.entry(sub, name, join(within, name), depth+1)
		return stopped
	})
	if stopped != nil {
		return stopped
	} else if err != nil {
		return s.explain(within, err)
	}
	return writeStep(s.stream, proto.Step{Leave: true})
}

var errTooDeep = errors.New("it is more than " + strconv.Itoa(maxDepth) + " folders deep")

// file sends as much as the file had when it was opened, so that a log which is growing comes to an end.
func (s *sender) file(f *os.File, name, within string, info fs.FileInfo) error {
	from, sum := s.resume(f, within, info.Size())
	if err := s.content(io.NewSectionReader(f, from, info.Size()-from), Describe(name, info), within, from, sum); err != nil {
		return err
	}
	if now, err := f.Stat(); err == nil && !now.ModTime().Equal(info.ModTime()) {
		return s.tell(proto.Oddment{Path: proto.Path(within), What: "it was written to while it was being copied"})
	}
	return nil
}

// resume returns where to carry on from: after what the receiver has kept, if the file still begins so.
func (s *sender) resume(f *os.File, within string, size int64) (int64, hash.Hash) {
	if size >= worthKeeping && len(s.kept) > 0 {
		want := key(within)
		if i := slices.IndexFunc(s.kept, func(k proto.Kept) bool { return k.Key == want && k.Size > 0 && k.Size <= size }); i >= 0 {
			if sum, err := sumOf(s.ctx, f, s.kept[i].Size, s.buf); err == nil && checksum(sum) == s.kept[i].Checksum {
				return s.kept[i].Size, sum
			}
		}
	}
	return 0, newSum()
}

func (s *sender) content(r io.Reader, file proto.File, within string, from int64, sum hash.Hash) error {
	if err := writeStep(s.stream, proto.Step{File: &file, From: from}); err != nil {
		return err
	}
	s.copied.Resumed += from
	s.add(0, from)
	for at := from; ; {
		n, err := r.Read(s.buf)
		if n > 0 {
			sum.Write(s.buf[:n])
			if err := s.stream.WriteFrame(proto.FrameData, s.buf[:n]); err != nil {
				return err
			}
			at += int64(n)
			s.add(0, int64(n))
		}
		switch ended := errors.Is(err, io.EOF); {
		case s.ctx.Err() != nil:
			return context.Cause(s.ctx)
		case ended && at < file.Size:
			return proto.Errorf(proto.CodeChanged, "%s was cut short while it was being read, so nothing was copied; try again", proto.Path(join(s.Path, within)).Show())
		case ended:
			s.add(1, 0)
			if within == "." {
				s.copied.Checksum = checksum(sum)
			}
			return writeStep(s.stream, proto.Step{Checksum: checksum(sum)})
		case err != nil:
			return s.explain(within, err)
		}
	}
}
