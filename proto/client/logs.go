package client

import (
	"context"
	"io"
	"path"
	"slices"
	"sync"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
)

// ClosedPanes asks a machine for the closed panes whose logs it keeps, in the order in which they were
// closed. Read, Search and Replay reach those; a name means the last that had it.
func (c *Client) ClosedPanes(ctx context.Context, machine string) ([]proto.Pane, error) {
	return c.listPanes(ctx, proto.OpList, machine, proto.ListArgs{Closed: true})
}

// ForgetPane closes a pane, if it is not closed, and deletes its log and what its events say that it ran.
func (c *Client) ForgetPane(ctx context.Context, pane string) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpForget, pane, nil)
}

// Search passes each the lines that are found on a machine, some of one pane's at a time.
func (c *Client) Search(ctx context.Context, machine string, args proto.SearchArgs, each func(proto.Pane, []proto.Found) error) (proto.Searched, error) {
	s, err := c.open(ctx, machine, proto.Request{Op: proto.OpSearch}, args, nil)
	if err != nil {
		return proto.Searched{}, err
	}
	defer s.Close()
	for err == nil {
		var part proto.SearchPart
		if err = s.next(ctx, &part); part.Result != nil {
			cleanAll(part.Result.Unlogged)
			return *part.Result, err
		} else if err == nil && part.Pane != nil {
			for i := range part.Lines {
				inertFound(&part.Lines[i])
			}
			err = each(inertPane(*part.Pane), part.Lines)
		}
	}
	return proto.Searched{}, err
}

// inertFound leaves a line safe to print, and its spans in order and within it.
func inertFound(found *proto.Found) {
	found.Line = inertText(found.Line)
	end := 0
	found.Spans = slices.DeleteFunc(found.Spans, func(span [2]int) bool {
		sound := end <= span[0] && span[0] <= span[1] && span[1] <= len(found.Line)
		if sound {
			end = span[1]
		}
		return !sound
	})
}

// MachineSearch is a search on one machine, and then how it went.
type MachineSearch struct {
	Machine string
	// Only takes the place of Panes in SearchArgs.
	Only []string
	proto.Searched
	Err error
}

// SearchMachines is Search on several machines at once, but for any whose Err is set already. It never
// makes two calls of each at the same time.
func (c *Client) SearchMachines(ctx context.Context, searches []MachineSearch, args proto.SearchArgs, each func(proto.Pane, []proto.Found) error) {
	const atOnce = 16
	var (
		running sync.WaitGroup
		turn    sync.Mutex
		slots   = make(chan struct{}, atOnce)
	)
	for i := range searches {
		s, args := &searches[i], args
		if args.Panes = s.Only; s.Err != nil {
			continue
		}
		slots <- struct{}{}
		running.Go(func() {
			s.Searched, s.Err = c.Search(ctx, s.Machine, args, func(p proto.Pane, lines []proto.Found) error {
				turn.Lock()
				defer turn.Unlock()
				return each(p, lines)
			})
			<-slots
		})
	}
	running.Wait()
}

// MachineNames returns the names that match a glob, of the machines that the caller can see. Outside a team
// there is only this one.
func (c *Client) MachineNames(ctx context.Context, glob string) (names []string, err error) {
	if _, err := path.Match(glob, ""); err != nil {
		return nil, proto.Errorf(proto.CodeInvalid, "%.80q is not a pattern; use *, ? and [a-z], as in 'web-*'", glob)
	}
	machines, err := c.Machines(ctx)
	if proto.CodeOf(err) == proto.CodeNoTeam {
		var status proto.DaemonStatus
		status, err = c.Status(ctx)
		machines = []proto.Machine{{Name: status.Machine}}
	}
	for _, m := range machines {
		if match, _ := path.Match(glob, m.Name); match { // the pattern is sound
			names = append(names, m.Name)
		}
	}
	if err == nil && len(names) == 0 {
		err = proto.Errorf(proto.CodeNotFound, "no machine that you can see matches %.80q; `purser machines` lists them", glob)
	}
	return names, err
}

// Replay is a pane's log being played back.
type Replay struct {
	proto.Recording
	stream *stream
	part   proto.ReplayPart
}

// Replay begins to play a pane's log back. It ends with ctx.
func (c *Client) Replay(ctx context.Context, pane string, args proto.ReplayArgs) (_ *Replay, err error) {
	machine, name := Split(pane)
	r := &Replay{}
	if r.stream, err = c.open(ctx, machine, proto.Request{Op: proto.OpReplay, Pane: name}, args, &r.Recording); err != nil {
		return nil, err
	}
	r.Pane = inertPane(r.Pane)
	return r, nil
}

// Next returns the next moment with its frame decoded, or io.EOF after the last.
func (r *Replay) Next(ctx context.Context) (m proto.Moment, frame screen.Frame, err error) {
	for len(r.part.Moments) == 0 {
		if r.part.Last {
			return m, frame, io.EOF
		}
		r.part = proto.ReplayPart{}
		if err := r.stream.next(ctx, &r.part); err != nil {
			return m, frame, err
		}
	}
	m, r.part.Moments = r.part.Moments[0], r.part.Moments[1:]
	err = frame.Decode(m.Frame)
	return m, frame, err
}

// Close ends the replay.
func (r *Replay) Close() error { return r.stream.Close() }
