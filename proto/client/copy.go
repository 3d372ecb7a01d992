package client

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/transfer"
)

// Copy is a transfer of a file or a folder, either way. As with cp, a destination that is a folder takes the
// source under its own name, and a source that ends in "/." stands for what it holds. A file replaces a file,
// and a folder is merged into a folder. Nothing shows there until all has arrived and been checked, and the
// same Copy resumes one that was interrupted.
type Copy struct {
	Machine string
	Remote  proto.Path
	Local   string
	// NoClobber refuses a destination that exists.
	NoClobber bool
	// Patience is how long to keep trying once the connection is lost. Waiting, if it is set, is told of each loss.
	Patience time.Duration
	Waiting  func(cause error)
	// Progress, if it is set, is called often.
	Progress func(proto.Copied)
}

func contents(source string) bool { return source == "." || strings.HasSuffix(source, "/.") }

// Get copies from a machine. Whatever that sends, nothing is written outside the destination.
func (c *Client) Get(ctx context.Context, job Copy) (proto.Copied, error) {
	dest, err := job.destination()
	if err != nil {
		return proto.Copied{}, err
	}
	dir, name, err := openAt(dest)
	if errors.Is(err, fs.ErrNotExist) {
		return proto.Copied{}, proto.Errorf(proto.CodeNotFound, "there is no folder %s here; make it first", proto.Path(filepath.Dir(dest)).Show())
	} else if err != nil {
		return proto.Copied{}, transfer.Explain(dest, err)
	}
	defer dir.Close()
	if _, err := dir.Lstat(name); err == nil && job.NoClobber {
		return proto.Copied{}, proto.Errorf(proto.CodeExists, "%s is there already; choose another name, or let it be replaced", proto.Path(dest).Show())
	}
	return job.persist(ctx, func(began func()) (copied proto.Copied, err error) {
		receiver, err := transfer.Prepare(ctx, dir, name, transfer.Options{Path: dest, Progress: job.Progress})
		if err != nil {
			return copied, err
		}
		defer receiver.Close()
		s, err := c.open(ctx, job.Machine, proto.Request{Op: proto.OpDownload}, proto.GetArgs{Path: job.Remote, Kept: receiver.Kept()}, nil)
		if err != nil {
			return copied, err
		}
		defer s.Close()
		began()
		if copied, err = receiver.Receive(ctx, carrier{s, ctx}); err == nil {
			_, err = receiver.Land(job.NoClobber)
		}
		return copied, err
	})
}

// destination returns the absolute path at which a Get lands. No part of it comes from the other machine.
func (job Copy) destination() (string, error) {
	dest, err := filepath.Abs(job.Local)
	if err != nil {
		return "", err
	}
	if led, err := filepath.EvalSymlinks(dest); err == nil { // a link that the person named is theirs to follow
		dest = led
	}
	info, err := os.Stat(dest)
	name := proto.Path(path.Base(string(job.Remote)))
	switch isFolder := err == nil && info.IsDir(); {
	case !isFolder && strings.HasSuffix(job.Local, "/"):
		return "", proto.Errorf(proto.CodeNotFound, "there is no folder %s here; make it first", proto.Path(dest).Show())
	case !isFolder || contents(string(job.Remote)):
		return dest, nil
	case !name.IsName() || name == "~":
		return "", proto.Errorf(proto.CodeInvalid, "that folder has no name of its own; give a destination that does not exist yet, or end the source in /. for what it holds")
	}
	return filepath.Join(dest, string(name)), nil
}

// openAt opens the folder that a path is in; or, since that may not be readable, the folder that it is.
func openAt(absolute string) (dir *os.Root, name string, err error) {
	folder, name := filepath.Split(absolute)
	if info, err := os.Lstat(absolute); err == nil && info.IsDir() {
		folder, name = absolute+"/", "."
	}
	dir, err = os.OpenRoot(folder + ".")
	return dir, name, err
}

// Put copies to a machine.
func (c *Client) Put(ctx context.Context, job Copy) (proto.Copied, error) {
	named, err := filepath.Abs(job.Local)
	if err != nil {
		return proto.Copied{}, err
	}
	source, err := filepath.EvalSymlinks(named)
	if err != nil {
		return proto.Copied{}, transfer.Explain(job.Local, err)
	}
	dir, name, err := openAt(source)
	if err != nil {
		return proto.Copied{}, transfer.Explain(job.Local, err)
	}
	defer dir.Close()
	args := proto.PutArgs{Path: job.Remote, NoClobber: job.NoClobber}
	if !contents(job.Local) && named != "/" {
		args.Name = proto.Path(filepath.Base(named))
	}
	return job.persist(ctx, func(began func()) (proto.Copied, error) {
		return c.put(ctx, job.Machine, args, func(ctx context.Context, s transfer.Stream, at proto.Receiving) (proto.Copied, error) {
			args.Path, args.Name = at.Path, "" // a later try must not go inside what this one may yet land
			began()
			return transfer.Send(ctx, s, dir, name, at.Kept, transfer.Options{Path: job.Local, Progress: job.Progress})
		})
	})
}

// PutFrom is Put of all that r has to give, in place of Local. It is tried once. The file keeps the mode of
// the one that it replaces.
func (c *Client) PutFrom(ctx context.Context, job Copy, r io.Reader) (proto.Copied, error) {
	like := proto.File{Mode: 0o644, Modified: time.Now()}
	old, err := c.Stat(ctx, job.Machine, proto.PathArgs{Path: job.Remote})
	if old.Type == proto.TypeDir || strings.HasSuffix(string(job.Remote), "/") {
		return proto.Copied{}, proto.Errorf(proto.CodeInvalid, "%s is a folder, and a stream has no name of its own; name the file", job.Remote.Show())
	} else if err == nil {
		like.Mode = old.Mode
	}
	return c.put(ctx, job.Machine, proto.PutArgs{Path: job.Remote, NoClobber: job.NoClobber}, func(ctx context.Context, s transfer.Stream, _ proto.Receiving) (proto.Copied, error) {
		return transfer.SendStream(ctx, s, r, like, transfer.Options{Path: "the input", Progress: job.Progress})
	})
}

// errUnconfirmed says that a put was sent whole, and the connection lost before the answer.
var errUnconfirmed = proto.Errorf(proto.CodeUnreachable, "the connection was lost after all was sent, so each file there is whole, but may be the old or the new; run the same command again")

func (c *Client) put(ctx context.Context, machine string, args proto.PutArgs, send func(context.Context, transfer.Stream, proto.Receiving) (proto.Copied, error)) (proto.Copied, error) {
	var at proto.Receiving
	s, err := c.open(ctx, machine, proto.Request{Op: proto.OpUpload}, args, &at)
	if err != nil {
		return proto.Copied{}, err
	}
	defer s.Close()
	// The daemon's answer can come at any time, as when its disk fills, and ends the sending.
	var landed proto.Copied
	answer := make(chan error, 1)
	go func() {
		err := s.next(ctx, &landed)
		s.Stream.Close()
		answer <- err
	}()
	sent, err := send(ctx, carrier{s, ctx}, at)
	ours := err != nil && proto.CodeOf(err) != proto.CodeUnreachable
	if sent.Path = at.Path; ours {
		s.Stream.Close()
	}
	switch theirs := <-answer; {
	case ours:
		return sent, err
	case err == nil && proto.CodeOf(theirs) == proto.CodeUnreachable:
		return sent, errUnconfirmed
	case theirs != nil:
		return sent, theirs
	}
	for i := range landed.Notes {
		clean(&landed.Notes[i].What)
	}
	clean(&landed.Checksum)
	return landed, nil
}

// persist tries a transfer again while its connection is lost, once it has begun. Progress renews its patience.
func (job Copy) persist(ctx context.Context, try func(began func()) (proto.Copied, error)) (best proto.Copied, err error) {
	const firstPause, longestPause = 250 * time.Millisecond, 2 * time.Second
	var giveUp time.Time
	var loss error
	for begun, pause := false, firstPause; ; pause = min(2*pause, longestPause) {
		copied, err := try(func() { begun = true })
		// The other end holds the destination until it notices the loss too.
		if code := proto.CodeOf(err); !begun || code != proto.CodeUnreachable && code != proto.CodeStopped && (code != proto.CodeBusy || loss == nil) {
			return copied, err
		}
		if loss == nil || copied.Bytes > best.Bytes {
			best, loss, giveUp, pause = copied, err, time.Now().Add(job.Patience), firstPause
			if job.Waiting != nil && job.Patience > 0 {
				job.Waiting(err)
			}
		}
		if time.Now().After(giveUp) {
			if errors.Is(loss, errUnconfirmed) {
				return best, loss
			}
			return best, proto.Errorf(proto.CodeUnreachable, "the connection to %s was lost after %s of %s, and what was at the destination is unchanged; run the same command again to resume",
				cmp.Or(job.Machine, "the daemon"), proto.FormatSize(best.Bytes), proto.FormatSize(best.Total.Bytes))
		}
		select {
		case <-ctx.Done():
			return best, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
