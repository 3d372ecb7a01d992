package wall

import (
	"context"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/screen"
)

const (
	// A lost attachment is made again after a pause that grows from minRetry to maxRetry.
	minRetry, maxRetry = 100 * time.Millisecond, 3 * time.Second
	// maxQueued bounds the keys and pastes that wait for a slow link.
	maxQueued = 4096
)

// stream is the attempts to follow one run of one pane.
type stream struct {
	pid int
	// input has the keys and pastes, each in the pieces that it was read in. Closing it ends the
	// stream once they are in, which closes done.
	input  chan [][]byte
	done   chan struct{}
	cancel context.CancelFunc
}

// update is a screen, a notice, or the loss of an attachment.
type update struct {
	tile   *tile
	stream *stream
	screen *screen.Screen
	notice string
	err    error
}

func (w *wall) open(ctx context.Context, t *tile) {
	ctx, cancel := context.WithCancel(ctx)
	s := &stream{pid: t.pane.PID, input: make(chan [][]byte, maxQueued), done: make(chan struct{}), cancel: cancel}
	t.stream, t.err = s, nil
	ref := t.ref
	post := func(u update) {
		u.tile, u.stream = t, s
		select {
		case w.updates <- u:
		case <-ctx.Done():
		}
	}
	w.workers.Go(func() {
		defer close(s.done)
		defer cancel()
		for pause := minRetry; ; pause = min(2*pause, maxRetry) {
			began := time.Now()
			post(update{err: s.follow(ctx, w.Client, ref, post)})
			if time.Since(began) > maxRetry {
				pause = minRetry
			}
			if !s.discard(ctx, pause) {
				return
			}
		}
	})
}

// follow attaches once, and returns why that ended.
func (s *stream) follow(ctx context.Context, c *client.Client, ref string, post func(update)) error {
	a, err := c.Attach(ctx, ref, proto.AttachArgs{Tile: true})
	if err != nil {
		return err
	}
	lost, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		s.forward(a, lost)
	}()
	defer func() { a.Close(); close(lost); <-stopped }()
	for {
		event, err := a.Next()
		switch {
		case err != nil:
			return err
		case event.Kind == proto.FrameScreen:
			post(update{screen: new(a.Screen.Clone())})
			_ = a.Ack() // a failed write shows as a failed read, here and in forward
		case event.Kind == proto.FrameNotice:
			post(update{notice: event.Text})
		}
	}
}

func (s *stream) forward(a *client.Attachment, lost <-chan struct{}) {
	for {
		select {
		case <-lost:
			return
		case pieces, open := <-s.input:
			if !open {
				_ = a.Detach()
				return
			}
			for _, piece := range pieces {
				_ = a.Type(piece)
			}
		}
	}
}

// discard waits out a pause, and reports whether to go on. What is typed with no link is never kept for later.
func (s *stream) discard(ctx context.Context, pause time.Duration) bool {
	for over := time.After(pause); ; {
		select {
		case <-ctx.Done():
			return false
		case _, open := <-s.input:
			if !open {
				return false
			}
		case <-over:
			return true
		}
	}
}

// end stops the stream once what was typed is in, or that has taken too long.
func (s *stream) end() {
	close(s.input)
	time.AfterFunc(partingTimeout, s.cancel)
}

// flush ends every stream, and waits for those that were typed in.
func (w *wall) flush() {
	for _, t := range w.tiles {
		if s := t.stream; s != nil && t.typedIn {
			s.end()
			t.stream = nil
			defer w.await(s)
		}
	}
}

func (w *wall) await(s *stream) {
	for {
		select {
		case <-w.updates:
		case <-s.done:
			return
		}
	}
}
