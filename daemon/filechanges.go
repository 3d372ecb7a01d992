package daemon

import (
	"context"
	"fmt"
	"path"

	"github.com/purserhq/purser/daemon/internal/files"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/transfer"
)

// recordedPath is a path as the audit log holds it: as text, whatever its bytes.
func recordedPath(at string) string {
	return proto.Path(at[:min(len(at), maxRecorded/2)]).Show()
}

// recordFile records what was done at a path, by anyone, with the error that left it half done, if any.
func (c *call) recordFile(event audit.Event, at string, bytes int64, detail string, err error) {
	e := c.entry(event)
	if e.On, e.Grant, e.Bytes, e.Detail = access.KindRoot+":"+recordedPath(at), *c.restsOn.Load(), bytes, detail; err != nil {
		e.Detail = "(in part) " + proto.Clean(err.Error(), proto.MaxAlert)
	}
	c.d.audit.Record(e)
}

func (c *call) recordTransfer(event audit.Event, at string, copied proto.Copied, err error) {
	detail := copied.Checksum
	if detail == "" {
		detail = fmt.Sprintf("a folder of %d files", copied.Files)
	}
	c.recordFile(event, at, copied.Bytes, detail, err)
}

// carrier is a call's stream for a file's bytes. It asks before each frame whether the caller may have it.
type carrier struct {
	*call
	ctx context.Context
}

func (c carrier) ReadFrame(limit int) (proto.FrameKind, []byte, error) {
	kind, payload, err := c.call.ReadFrame(limit)
	return kind, payload, c.explain(err)
}

func (c carrier) WriteFrame(kind proto.FrameKind, payload []byte) error {
	if err := c.stillAdmitted(); err != nil {
		return err
	} else if c.ctx.Err() != nil {
		return c.explain(c.ctx.Err())
	}
	return c.explain(c.call.WriteFrame(kind, payload))
}

func (c carrier) explain(err error) error {
	if err != nil && c.ctx.Err() != nil {
		err = context.Cause(c.ctx)
	}
	if proto.CodeOf(err) == proto.CodeFailed {
		return proto.Errorf(proto.CodeUnreachable, "the connection to the caller was lost")
	}
	return err
}

func (c *call) download(ctx context.Context) error {
	var args proto.GetArgs
	if err := c.args(&args); err != nil {
		return err
	}
	bounds := c.bounds()
	place, err := c.existing(bounds, args.Path, true)
	if err != nil {
		return err
	}
	defer place.Close()
	if err := c.reply(place.File()); err != nil {
		return err
	}
	c.listen(nil)
	copied, err := transfer.Send(ctx, carrier{c, ctx}, place.Dir, place.Name, args.Kept, transfer.Options{Path: place.Path, Off: bounds.Unreadable(place.Path)})
	if !c.who.Local && (err == nil || copied.Bytes > copied.Resumed) {
		c.recordTransfer(audit.FileFetched, place.Path, copied, err)
	}
	return err
}

// inside returns the place of that name in a folder, or else the place itself. It closes the one that it does not return.
func (c *call) inside(bounds *files.Bounds, place *files.Place, asked, name proto.Path, follow bool) (*files.Place, error) {
	switch {
	case name != "" && place.IsDir():
		place.Close()
		return c.alsoAt(bounds, proto.Path(path.Join(place.Path, string(name))), follow)
	case name != "" && wantsFolder(asked):
		place.Close()
		return nil, proto.Errorf(proto.CodeNotFound, "there is no folder %s; `purser files mkdir -p` makes it", proto.Path(place.Path).Show())
	}
	return place, nil
}

func (c *call) upload(ctx context.Context) error {
	var args proto.PutArgs
	if err := c.args(&args); err != nil {
		return err
	} else if args.Name != "" && !args.Name.IsName() {
		return proto.Errorf(proto.CodeInvalid, "%.200s cannot be a name in a folder; give one without a slash", args.Name.Show())
	}
	bounds := c.bounds()
	place, err := c.place(bounds, args.Path, true)
	if err == nil {
		place, err = c.inside(bounds, place, args.Path, args.Name, true)
	}
	if err != nil {
		return err
	}
	defer place.Close()
	if err := place.Reachable(); err != nil {
		return err
	} else if place.Info != nil && args.NoClobber {
		return proto.Errorf(proto.CodeExists, "%s is there already; choose another name, or let it be replaced", proto.Path(place.Path).Show())
	}
	receiver, err := transfer.Prepare(ctx, place.Dir, place.Name, transfer.Options{Path: place.Path, Off: bounds.Unwritable(place.Path)})
	if err != nil {
		return err
	}
	copied, err := c.receive(ctx, receiver, place.Path, args.NoClobber)
	if receiver.Close(); err != nil {
		return err
	}
	return c.WriteJSON(proto.FrameItem, copied) // it has landed, so they hear of it whatever they hold by now
}

func (c *call) receive(ctx context.Context, receiver *transfer.Receiver, at string, keep bool) (copied proto.Copied, err error) {
	if err := c.reply(proto.Receiving{Path: proto.Path(at), Kept: receiver.Kept()}); err != nil {
		return copied, err
	}
	if copied, err = receiver.Receive(ctx, carrier{c, ctx}); err != nil {
		return copied, err
	} else if err := c.stillAdmitted(); err != nil {
		return copied, err
	} else if !c.holds(access.Files, at) { // a link may have led there from the folder that they were admitted to
		return copied, proto.Errorf(proto.CodeAccessRevoked, "your access was revoked")
	}
	changed, err := receiver.Land(keep)
	if changed {
		c.recordTransfer(audit.FileStored, at, copied, err)
	}
	return copied, err
}

func (c *call) mkdir(context.Context) error {
	var args proto.MkdirArgs
	if err := c.args(&args); err != nil {
		return err
	}
	bounds := c.bounds()
	place, err := c.place(bounds, args.Path, true)
	if err != nil {
		return err
	}
	defer place.Close()
	made, err := bounds.Mkdir(place, args.Parents, func(at string) bool { return c.holds(access.Files, at) })
	if made {
		c.recordFile(audit.FolderMade, place.Path, 0, "", err)
	}
	if err != nil {
		return err
	}
	return c.reply(place.File())
}

// takeable opens what is to be moved or removed. That changes the folder which it is in.
func (c *call) takeable(bounds *files.Bounds, asked proto.Path) (*files.Place, error) {
	at, _ := absolute(asked) // the aim has checked it
	user, _ := absolute("")
	if last := path.Base(string(asked)); last == "." || last == ".." || at == user || at == "/" {
		return nil, proto.Errorf(proto.CodeRefused, "the top, a home, . and .. are never moved or removed; name what is inside")
	}
	place, err := c.existing(bounds, asked, false)
	if err == nil && !c.holds(access.Files, path.Dir(place.Path)) {
		place.Close()
		return nil, proto.Errorf(proto.CodeDenied, "%s is itself what is shared with you, and only what is inside it can be moved or removed; ask the machine's custodian", proto.Path(place.Path).Show())
	}
	return place, err
}

func (c *call) move(context.Context) error {
	var args proto.MoveArgs
	if err := c.args(&args); err != nil {
		return err
	}
	bounds := c.bounds()
	from, err := c.takeable(bounds, args.Path)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := c.alsoAt(bounds, args.To, false)
	if err == nil && to.Info != nil && !to.IsDir() { // a link to a folder is that folder, and any other is replaced itself
		if led, err := bounds.Resolve(to.Path, true); err == nil && led.IsDir() {
			to.Close()
			to = led
		} else if err == nil {
			led.Close()
		}
	}
	if err == nil {
		to, err = c.inside(bounds, to, args.To, proto.Path(path.Base(from.Path)), false)
	}
	if err != nil {
		return err
	}
	defer to.Close()
	replaced := to.Info != nil
	if err := bounds.Move(from, to, args.Force); err != nil {
		return err
	}
	detail := "to " + recordedPath(to.Path)
	if replaced {
		detail += ", replacing it"
	}
	c.recordFile(audit.FileMoved, from.Path, 0, detail, nil)
	return c.reply(to.File())
}

func (c *call) remove(context.Context) error {
	var args proto.RemoveArgs
	if err := c.args(&args); err != nil {
		return err
	}
	bounds := c.bounds()
	place, err := c.takeable(bounds, args.Path)
	if err != nil {
		return err
	}
	defer place.Close()
	was, detail := place.File(), ""
	whole, err := bounds.Remove(place, args.Recursive)
	if whole {
		detail = "with all that it held"
	}
	if err == nil || whole {
		c.recordFile(audit.FileRemoved, place.Path, was.Size, detail, err)
	}
	if err != nil {
		return err
	}
	return c.reply(was)
}
