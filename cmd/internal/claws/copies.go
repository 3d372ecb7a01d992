package claws

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

const (
	// copyDir is where the extension keeps logs, under the workspace.
	copyDir = ".claws/terminals"
	// A copy that fails is tried again, at first soon and then no more often than maxRetry.
	minRetry, maxRetry = 50 * time.Millisecond, 2 * time.Second
	// toTheEnd is beyond every offset.
	toTheEnd = math.MaxInt64
)

var (
	errFull = errors.New("it has reached claws.max_copy; readLog has the rest")
	// errEnough stops a stream that has brought what was wanted.
	errEnough = errors.New("enough")
)

// copies keeps the plain files of this workspace's wrapped terminals. A byte's place in a file is its
// offset in the pane's log. So the file's size is all that is needed to resume, writing a run twice is
// harmless, and what the log has lost is a hole.
type copies struct {
	server *Server
	dir    string
	// ctx is that of the followers, which outlive the requests that start them.
	ctx       context.Context
	stop      context.CancelFunc
	followers sync.WaitGroup

	mu     sync.Mutex
	byPane map[string]*rawCopy
}

func newCopies(ctx context.Context, s *Server) *copies {
	c := &copies{server: s, dir: filepath.Join(s.Workspace, copyDir), byPane: map[string]*rawCopy{}}
	c.ctx, c.stop = context.WithCancel(client.Passive(ctx)) // a follower does not undo `daemon stop`
	return c
}

func (c *copies) close() {
	c.stop()
	c.followers.Wait()
}

// create makes a new terminal's file, empty, and returns its path.
func (c *copies) create(t terminal) (string, error) {
	if err := os.MkdirAll(c.dir, 0o700); err != nil {
		return "", err
	}
	// Whatever a terminal printed, secrets too, is one `git add .` from being published.
	if ignore, err := os.OpenFile(filepath.Join(c.dir, ".gitignore"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_, _ = ignore.WriteString("*\n") // a full disk shows in the copy too
		ignore.Close()
	}
	path := filepath.Join(c.dir, "claws-"+t.id()+".log")
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) { // one that the extension left, under a number of its own
		return "", err
	}
	file, err := openCopy(path)
	if err != nil {
		return "", err
	}
	return path, file.Close()
}

// keep sees that a terminal is being copied, and returns the copy. It returns nil if the terminal is not
// wrapped, is another workspace's, or has filled its file.
func (c *copies) keep(t terminal) *rawCopy {
	if filepath.Dir(t.Copy) != c.dir {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if running := c.byPane[t.Pane]; running != nil {
		return running
	}
	r := &rawCopy{server: c.server, terminal: t}
	if info, err := os.Lstat(t.Copy); err == nil {
		r.next = info.Size()
	}
	if r.next >= c.server.config.Load().MaxCopy {
		return nil
	}
	c.byPane[t.Pane] = r
	c.followers.Go(func() {
		r.run(c.ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.byPane, t.Pane)
	})
	return r
}

// catchUp brings a terminal's file up to an offset, so that it has whatever a reply tells of. A fault is
// the follower's to report, and no reason to withhold the reply.
func (c *copies) catchUp(ctx context.Context, t terminal, offset int64) {
	r := c.keep(t)
	for r != nil && r.position() < offset {
		out, err := c.server.read(ctx, t, proto.ReadArgs{From: r.position(), Raw: true})
		if err != nil || r.write(out) != nil || len(out.Data) == 0 {
			return
		}
		offset = min(offset, out.Total) // a terminal may print faster than it can be copied
	}
}

// rawCopy is one terminal's file.
type rawCopy struct {
	server *Server
	terminal

	mu sync.Mutex
	// next is the offset of the first byte that has not been written.
	next int64
}

func (r *rawCopy) position() int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.next
}

// write stores a run that was read from position, or from an earlier one. It opens the file each time,
// since someone may have cleaned the workspace.
func (r *rawCopy) write(out proto.Output) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	end := out.Offset + int64(len(out.Data))
	from, to := max(out.Offset, r.next), min(end, r.server.config.Load().MaxCopy)
	if r.next < to {
		data := []byte{0} // with nothing to store, the end of a hole, so that the size still says where to resume
		if from < to {
			data = out.Data[from-out.Offset : to-out.Offset]
		}
		if err := os.MkdirAll(filepath.Dir(r.Copy), 0o700); err != nil {
			return err
		}
		file, err := openCopy(r.Copy)
		if err != nil {
			return err
		}
		_, err = file.WriteAt(data, to-int64(len(data)))
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
		r.next = to
	}
	if to < end {
		return errFull
	}
	return nil
}

// run copies until the pane is closed or hidden, the file is full, or ctx ends.
func (r *rawCopy) run(ctx context.Context) {
	var warned string
	for pause := minRetry; ; pause = min(2*pause, maxRetry) {
		from := r.position()
		err := r.follow(ctx)
		if err == nil || r.position() > from {
			pause = minRetry
		}
		switch code := proto.CodeOf(err); {
		case ctx.Err() != nil || code == proto.CodeNotFound || code == proto.CodeClosed:
			return
		case errors.Is(err, errFull) || code == proto.CodeDenied || code == proto.CodeAccessRevoked || code == proto.CodeAccessExpired:
			r.server.Warn("%s stops here: %v", r.Copy, err)
			return
		case err != nil && code != proto.CodeUnreachable && code != proto.CodeStopped && err.Error() != warned:
			warned = err.Error()
			r.server.Warn("%s is falling behind: %v", r.Copy, err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}

// follow copies until the pane's program ends, and then waits for it to be respawned or closed.
func (r *rawCopy) follow(ctx context.Context) error {
	c := r.server.Client
	// The cursor is taken first, so that nothing can happen unseen between the end of the output and the wait.
	changes := proto.EventsArgs{Pane: r.Pane, Kinds: []proto.EventKind{proto.EventRespawned, proto.EventClosed}, Limit: 1, Newest: true}
	if err := c.Events(ctx, r.Machine, changes, func(page proto.Events) error {
		changes.Since, changes.Follow = page.Cursor, true
		return nil
	}); err != nil {
		return err
	} else if _, err := c.Pane(ctx, r.ref()); err != nil { // a closed pane's log may outlast it
		return err
	} else if err := c.Read(ctx, r.ref(), proto.ReadArgs{From: r.position(), Raw: true, Follow: true}, r.write); err != nil {
		return err
	}
	err := c.Events(ctx, r.Machine, changes, func(page proto.Events) error {
		if len(page.Events) > 0 {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
