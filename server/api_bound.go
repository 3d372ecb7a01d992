package server

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/delegate"
	"github.com/purserhq/purser/server/internal/team"
)

// The routes for a workplace that shows a session.

// maxBoundStreams bounds the streams that are open on sessions.
const maxBoundStreams = 1024

func (s *Server) openBound(c *call) error {
	args, err := c.pageArgs()
	if err != nil {
		return err
	}
	now, page, err := s.catalog.Bound(c.ctx, c.bound, args)
	return c.answer(proto.Bound{
		Resource: now.Resource, Title: proto.ChatRecord{Text: now.Session.Title}.ForTeammate(now.Session.Dir).Text, Harness: now.Session.Harness,
		Control: now.Control, LeftSeconds: now.Expires.Sub(s.clock.Now()).Seconds(), ChatPage: page,
	}, err)
}

func (s *Server) boundTurn(c *call) error {
	var turn proto.Turn
	if !c.bound.Control {
		return proto.Errorf(proto.CodeDenied, "this token only reads; a turn needs one whose access is control")
	} else if err := c.read(&turn); err != nil {
		return err
	} else if _, _, err := s.catalog.Bound(c.ctx, c.bound, proto.ChatPageArgs{Limit: 1}); err != nil { // its body may have been slow to come
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, exchangeTimeout-time.Second)
	defer cancel()
	return c.answer(s.fleet.Turn(ctx, c.bound.Session.MachineID, c.bound.Principal(), proto.TurnArgs{SessionRef: proto.SessionRef{Session: c.bound.Session.ID}, Turn: turn}))
}

// boundEvents sends a session's records as they come, until its token ends, the workplace says no, or it is unbound.
func (s *Server) boundEvents(c *call) error {
	after, err := strconv.ParseUint(cmp.Or(c.r.Header.Get("Last-Event-ID"), c.query("after"), "0"), 10, 63)
	if err != nil {
		return proto.Errorf(proto.CodeInvalid, "after must be a record's seq; give the last that you have, or none")
	}
	defer s.boundStreams.Add(-1)
	if s.boundStreams.Add(1) > maxBoundStreams {
		return proto.Errorf(proto.CodeRateLimited, "%d streams are open on sessions, which is the limit; close some", maxBoundStreams)
	}
	ctx, end := context.WithCancelCause(c.ctx)
	var asking sync.WaitGroup
	defer asking.Wait()
	defer end(nil)
	defer context.AfterFunc(c.r.Context(), func() { end(nil) })()
	defer s.clock.At(c.bound.Expires, func() { end(team.ErrTokenExpired) })()
	control := http.NewResponseController(c.w)
	_ = control.SetReadDeadline(time.Time{}) // or the request would count as gone at the usual limit
	alive := make(chan struct{}, 1)
	asking.Go(func() {
		for clock.Wait(s.clock, s.clock.Now().Add(delegate.AskEvery), ctx.Done()) {
			if err := s.delegates.Confirm(ctx, c.bound); err != nil {
				end(err)
			} else if len(alive) == 0 {
				alive <- struct{}{}
			}
		}
	})
	for name, value := range map[string]string{"Content-Type": "text/event-stream", "Cache-Control": "no-store", "X-Accel-Buffering": "no"} {
		c.w.Header().Set(name, value)
	}
	send := func(text string, args ...any) {
		_ = control.SetWriteDeadline(time.Now().Add(exchangeTimeout)) // a closed connection fails the write
		if _, err := fmt.Fprintf(c.w, text+"\n\n", args...); err != nil || control.Flush() != nil {
			end(nil)
		}
	}
	send(": open")
	s.followBound(ctx, c.bound, after, alive, end, send)
	if c.r.Context().Err() == nil {
		reason, _ := json.Marshal(s.explain(route{method: c.r.Method, path: proto.RouteBoundEvents}, context.Cause(ctx))) // two strings
		send("event: end\ndata: %s", reason)
	}
	return nil
}

// followBound decides again before all that it sends, and whenever the team changes.
func (s *Server) followBound(ctx context.Context, opened team.Bound, after uint64, alive <-chan struct{}, end func(error), send func(string, ...any)) {
	changed, stop := s.store.Listen(team.Topic, opened.Session.ID)
	defer stop()
	for generation := opened.Session.Generation; ctx.Err() == nil; {
		now, page, err := s.catalog.Bound(ctx, opened, proto.ChatPageArgs{After: &after})
		switch {
		case err != nil:
			end(err)
		case now.Session.Generation != generation:
			generation, after, page.More = now.Session.Generation, 0, true
			send("event: reset\nid: 0\ndata: {}")
		case len(page.Records) > 0:
			records, _ := json.Marshal(page.Records) // they have just been decoded
			after = page.Records[len(page.Records)-1].Seq
			send("event: records\nid: %d\ndata: %s", after, records)
		}
		if !page.More {
			select {
			case <-ctx.Done():
			case <-changed:
			case <-alive:
				send(": alive")
			}
		}
	}
}
