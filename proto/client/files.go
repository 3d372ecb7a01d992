package client

import (
	"context"
	"io"
	"strings"

	"github.com/purserhq/purser/proto"
)

// SplitPath separates the machine from [MACHINE:]PATH. A colon after a slash is part of the path.
func SplitPath(s string) (machine string, path proto.Path) {
	if machine, path, ok := strings.Cut(s, ":"); ok && machine != "" && !strings.Contains(machine, "/") {
		return machine, proto.Path(path)
	}
	return "", proto.Path(s)
}

// Roots lists the folders on which the caller holds something, and says where to start: in a pane's
// directory, or if pane is empty at home.
func (c *Client) Roots(ctx context.Context, machine, pane string) (proto.Roots, error) {
	return call[proto.Roots](ctx, c, proto.OpRoots, machine, "", proto.RootsArgs{Pane: pane})
}

// Stat describes a file. As everywhere, print its names only through [proto.Path.Show].
func (c *Client) Stat(ctx context.Context, machine string, args proto.PathArgs) (proto.File, error) {
	return call[proto.File](ctx, c, proto.OpStat, machine, "", args)
}

// ListDir returns a page of a folder.
func (c *Client) ListDir(ctx context.Context, machine string, args proto.ListDirArgs) (proto.Listing, error) {
	return call[proto.Listing](ctx, c, proto.OpListDir, machine, "", args)
}

// Mkdir makes a folder.
func (c *Client) Mkdir(ctx context.Context, machine string, args proto.MkdirArgs) (proto.File, error) {
	return call[proto.File](ctx, c, proto.OpMkdir, machine, "", args)
}

// Move moves or renames a file or folder, and returns it as it is now.
func (c *Client) Move(ctx context.Context, machine string, args proto.MoveArgs) (proto.File, error) {
	return call[proto.File](ctx, c, proto.OpMove, machine, "", args)
}

// Remove removes a file or folder, and returns what it was.
func (c *Client) Remove(ctx context.Context, machine string, args proto.RemoveArgs) (proto.File, error) {
	return call[proto.File](ctx, c, proto.OpRemove, machine, "", args)
}

// Find passes each what a search of files finds, some at a time.
func (c *Client) Find(ctx context.Context, machine string, args proto.FindArgs, each func([]proto.Match) error) (proto.Sought, error) {
	s, err := c.open(ctx, machine, proto.Request{Op: proto.OpFind}, args, nil)
	if err != nil {
		return proto.Sought{}, err
	}
	defer s.Close()
	for err == nil {
		var part proto.FindPart
		if err = s.next(ctx, &part); err == nil && part.Result != nil {
			return *part.Result, nil
		} else if err == nil {
			err = each(part.Matches)
		}
	}
	return proto.Sought{}, err
}

// Cat writes a part of a file to w, and describes the file. If the connection is lost on the way, as it is
// while w takes nothing for long, Cat carries on where it was, unless the file has been rewritten.
func (c *Client) Cat(ctx context.Context, machine string, args proto.CatArgs, w io.Writer) (first proto.File, err error) {
	for {
		var now proto.File
		s, err := c.open(ctx, machine, proto.Request{Op: proto.OpCat}, args, &now)
		if err != nil {
			return first, err
		}
		if first.Path == "" {
			first, args.Path = now, now.Path
			args.From, args.Limit = args.Span(now.Size)
		} else if now.Size <= first.Size && !now.Modified.Equal(first.Modified) {
			s.Close()
			return first, proto.Errorf(proto.CodeChanged, "%s was rewritten while the connection was down; read it again", now.Path.Show())
		}
		n, err := carrier{s, ctx}.copyTo(w)
		s.Close()
		if args.From, args.Limit = args.From+n, args.Limit-n; proto.CodeOf(err) != proto.CodeUnreachable || n == 0 {
			return first, err
		} else if args.Limit <= 0 {
			return first, nil
		}
	}
}

// carrier is a stream for a file's bytes. Its errors say what happened, as the daemon's last frame does.
type carrier struct {
	*stream
	ctx context.Context
}

func (s carrier) ReadFrame(limit int) (proto.FrameKind, []byte, error) {
	kind, payload, err := s.stream.ReadFrame(limit)
	if err != nil {
		err = s.lost(s.ctx, err)
	} else if kind == proto.FrameEnd {
		err = endReason(payload)
	}
	return kind, payload, err
}

func (s carrier) WriteFrame(kind proto.FrameKind, payload []byte) error {
	if err := s.stream.WriteFrame(kind, payload); err != nil {
		return s.lost(s.ctx, err)
	}
	return nil
}

func (s carrier) copyTo(w io.Writer) (written int64, err error) {
	for {
		kind, payload, err := s.ReadFrame(proto.MaxRequest)
		if err != nil || kind == proto.FrameEOF {
			return written, err
		} else if kind == proto.FrameData {
			n, err := w.Write(payload)
			if written += int64(n); err != nil {
				return written, err
			}
		}
	}
}
