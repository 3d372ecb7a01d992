package transfer

import (
	"context"
	"encoding/json"
	"errors"
	"hash"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/purserhq/purser/proto"
)

const (
	// flushEvery is how much of a file is written before the disk is asked to begin on it, which leaves
	// little for the sync at its end.
	flushEvery = 8 << 20
	// syncsAtOnce lets a journal commit many small files together.
	syncsAtOnce = 32
)

// Receiver is one try at a transfer. Nothing shows at its destination before Land.
type Receiver struct {
	tally
	// The destination is name in dir. If that is ".", it is dir itself.
	dir   *os.Root
	name  string
	stage *stage
	kept  []proto.Kept
	// resumable says that the stage holds something worth keeping, and interrupted that the sender may be back.
	resumable, interrupted bool
	// locked holds the folders whose mode would have kept us out, children first.
	locked []lockedFolder

	syncing   sync.WaitGroup
	syncSlots chan struct{}
	syncFault atomic.Pointer[error]
}

type lockedFolder struct {
	within string
	mode   fs.FileMode
}

// Prepare readies the destination: the entry of that name in dir, which need not exist. Close must follow.
func Prepare(ctx context.Context, dir *os.Root, name string, options Options) (*Receiver, error) {
	r := &Receiver{tally: tally{Options: options}, name: name, syncSlots: make(chan struct{}, syncsAtOnce)}
	r.copied.Path = proto.Path(options.Path)
	switch info, err := dir.Lstat(name); {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return nil, r.explain(".", err)
	case err == nil && info.IsDir(): // the stage goes inside, where the file system and the rights are the same
		r.name = "."
	case err == nil && !info.Mode().IsRegular() && info.Mode().Type() != fs.ModeSymlink:
		return nil, r.explain(".", errNotPlain)
	}
	if r.name != "." {
		name = "."
	}
	var err error
	if r.dir, _, err = Enter(dir, name); err != nil {
		return nil, r.explain(".", err)
	}
	if r.stage, err = openStage(ctx, r.dir, r.name); err != nil {
		if r.dir.Close(); errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, proto.Errorf(proto.CodeBusy, "another transfer to %s is under way; try again when it has ended", r.copied.Path.Show())
		}
		return nil, r.explain(".", err)
	}
	r.kept, err = r.stage.salvage(ctx, make([]byte, chunk))
	if r.resumable, r.interrupted = len(r.kept) > 0, true; err != nil {
		r.Close()
		return nil, r.explain(".", err)
	}
	return r, nil
}

// Kept lists what earlier tries left, for the sender.
func (r *Receiver) Kept() []proto.Kept { return r.kept }

// Close clears the stage away, unless the transfer was interrupted with something worth resuming.
func (r *Receiver) Close() {
	if r.syncing.Wait(); r.interrupted && r.resumable {
		r.stage.close()
	} else {
		r.stage.remove()
	}
	r.dir.Close()
}

// Receive takes the whole transfer into the stage, checks it, and returns when it is on the disk.
func (r *Receiver) Receive(ctx context.Context, stream Stream) (proto.Copied, error) {
	err := r.whole(&steps{ctx: ctx, stream: stream, tally: &r.tally})
	if r.syncing.Wait(); err == nil && r.syncFault.Load() != nil {
		err = *r.syncFault.Load()
	}
	code := proto.CodeOf(err)
	r.interrupted = err != nil && code != proto.CodeAccessRevoked && (code == proto.CodeUnreachable || code == proto.CodeStopped || code == proto.CodeAccessExpired || ctx.Err() != nil)
	return r.copied, err
}

// steps reads a transfer.
type steps struct {
	ctx    context.Context
	stream Stream
	tally  *tally
	// data is the payload of the last frame, if that was a FrameData, and ended says that it was the FrameEOF.
	data  []byte
	ended bool
}

func outOfOrder() error {
	return proto.Errorf(proto.CodeProtocol, "the sender broke the order of a transfer, so nothing was copied; check that both sides run a release of Purser")
}

func (s *steps) next() (step proto.Step, err error) {
	for {
		kind, payload, err := s.stream.ReadFrame(proto.MaxRequest)
		if s.data = nil; s.ctx.Err() != nil {
			return step, context.Cause(s.ctx)
		} else if err != nil {
			return step, err
		}
		switch kind {
		case proto.FrameData:
			s.data = payload
			return step, nil
		case proto.FrameEOF:
			s.ended = true
			return step, nil
		case proto.FrameItem:
			if json.Unmarshal(payload, &step) != nil {
				return step, outOfOrder()
			} else if step.Note == nil {
				return step, nil
			}
			step.Note.Path, step.Note.What = step.Note.Path[:min(len(step.Note.Path), proto.MaxPath)], proto.Clean(step.Note.What, proto.MaxTitle)
			s.tally.note(*step.Note)
			step = proto.Step{}
		}
	}
}

func (r *Receiver) whole(in *steps) error {
	step, err := in.next()
	if err != nil {
		return err
	} else if step.Total == nil {
		return outOfOrder()
	}
	r.copied.Total = *step.Total
	need := step.Total.Bytes
	for _, k := range r.kept {
		need -= k.Size
	}
	if free, known := room(r.stage.lock); known && need > free {
		return proto.Errorf(proto.CodeFailed, "the disk has no room for %s (it needs %s, and %s is free), and what was there is unchanged; make room, and try again",
			r.copied.Path.Show(), proto.FormatSize(need), proto.FormatSize(free))
	}
	if step, err = in.next(); err == nil {
		err = r.entry(in, step, r.stage.root, arriving, ".", 0)
	}
	if err == nil {
		if _, err = in.next(); err == nil && !in.ended {
			err = outOfOrder()
		}
	}
	return err
}

func (r *Receiver) entry(in *steps, step proto.Step, dir *os.Root, name, within string, depth int) error {
	if step.File == nil || step.File.Type != proto.TypeFile && step.File.Type != proto.TypeDir {
		return outOfOrder()
	}
	folder := step.File.Type == proto.TypeDir
	if r.off(within, folder, nil) {
		return r.outOfBounds(within)
	}
	if depth == 0 { // before it is sent for nothing
		if _, err := r.fits(r.dir, r.name, within, folder); err != nil {
			return err
		}
	}
	if folder {
		return r.folder(in, *step.File, dir, name, within, depth)
	}
	return r.file(in, step, dir, name, within)
}

func (r *Receiver) outOfBounds(within string) error {
	return proto.Errorf(proto.CodeRefused, "%s is where Purser keeps its own state or config, so nothing was copied; leave it out", proto.Path(join(r.Path, within)).Show())
}

func (r *Receiver) folder(in *steps, like proto.File, dir *os.Root, name, within string, depth int) error {
	if depth == maxDepth {
		return r.explain(within, errTooDeep)
	}
	if err := dir.Mkdir(name, 0o700); err != nil {
		return r.explain(within, err)
	}
	sub, _, err := Enter(dir, name)
	if err != nil {
		return r.explain(within, err)
	}
	defer sub.Close()
	for {
		step, err := in.next()
		switch {
		case err != nil:
			return err
		case step.Leave:
			mode := fs.FileMode(like.Mode).Perm()
			if mode&0o700 != 0o700 {
				r.locked = append(r.locked, lockedFolder{within, mode})
			}
			f, err := sub.Open(".")
			if err != nil {
				return r.explain(within, err)
			}
			return r.finish(f, within, mode|0o700, func() error { return sub.Chtimes(".", like.Modified, like.Modified) })
		case step.File == nil:
			return outOfOrder()
		case !step.File.Name.IsName() || IsStage(string(step.File.Name)):
			return proto.Errorf(proto.CodeRefused, "the sender named an entry %.200s, which cannot be a name in a folder, so nothing was copied; tell whoever keeps that machine", step.File.Name.Show())
		}
		child := string(step.File.Name)
		if err := r.entry(in, step, sub, child, join(within, child), depth+1); err != nil {
			return err
		}
	}
}

// create opens a file to be written from an offset on.
func (r *Receiver) create(dir *os.Root, name, within string, from int64) (*os.File, hash.Hash, error) {
	if from == 0 {
		if len(r.kept) > 0 {
			_ = r.stage.root.Remove(join(keptDir, key(within))) // if there is one, it is of another file
		}
		f, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return f, newSum(), err
	}
	kept, has := r.stage.kept[key(within)]
	if delete(r.stage.kept, key(within)); !has || kept.size != from {
		return nil, nil, outOfOrder()
	}
	if err := r.stage.root.Rename(join(keptDir, key(within)), join(arriving, within)); err != nil {
		return nil, nil, err
	}
	f, _, err := open(dir, name, os.O_WRONLY|os.O_APPEND)
	return f, kept.sum, err
}

func (r *Receiver) file(in *steps, head proto.Step, dir *os.Root, name, within string) error {
	f, sum, err := r.create(dir, name, within, head.From)
	if err != nil {
		return r.explain(within, err)
	}
	r.copied.Resumed += head.From
	r.add(0, head.From)
	if err := r.content(in, head, f, sum, within); err != nil {
		f.Close()
		return err
	}
	if r.add(1, 0); within == "." {
		r.copied.Checksum = checksum(sum)
	}
	like := head.File
	return r.finish(f, within, fs.FileMode(like.Mode).Perm(), func() error { return dir.Chtimes(name, like.Modified, like.Modified) })
}

func (r *Receiver) content(in *steps, head proto.Step, f *os.File, sum hash.Hash, within string) error {
	size := head.File.Size
	for at, flushed := head.From, head.From; ; {
		step, err := in.next()
		switch {
		case err != nil:
			return err
		case in.data == nil && step.Checksum == "", size >= 0 && at+int64(len(in.data)) > size:
			return outOfOrder()
		case in.data == nil && (step.Checksum != checksum(sum) || at < size):
			return proto.Errorf(proto.CodeUnverified, "%s did not arrive as it was sent (its checksum differs), and what was there is unchanged; try again", proto.Path(join(r.Path, within)).Show())
		case in.data == nil:
			return nil
		}
		sum.Write(in.data)
		if _, err := f.Write(in.data); err != nil {
			return r.explain(within, err)
		}
		if at += int64(len(in.data)); at-flushed >= flushEvery {
			beginFlush(f, flushed, at-flushed)
			flushed = at
		}
		r.resumable = r.resumable || at >= worthKeeping && size >= 0
		r.add(0, int64(len(in.data)))
	}
}

// finish gives a file or folder its mode and time, and has it synced and closed in the background.
func (r *Receiver) finish(f *os.File, within string, mode fs.FileMode, setTime func() error) error {
	// A file system that has no modes, such as FAT, refuses them.
	if err := errors.Join(setTime(), f.Chmod(mode)); err != nil {
		r.note(proto.Oddment{Path: proto.Path(within), What: "its mode or time could not be kept: " + cause(err)})
	}
	r.syncSlots <- struct{}{}
	r.syncing.Go(func() {
		if err := errors.Join(synced(f), f.Close()); err != nil {
			r.syncFault.CompareAndSwap(nil, new(r.explain(within, err)))
		}
		<-r.syncSlots
	})
	if fault := r.syncFault.Load(); fault != nil {
		return *fault
	}
	return nil
}

// synced is Sync, on a file system that can.
func synced(f *os.File) error {
	if err := f.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}
