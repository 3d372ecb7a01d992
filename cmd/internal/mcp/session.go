package mcp

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"sync"
	"time"
)

const (
	// maxOpen bounds the requests that have not been answered yet.
	maxOpen = 64
	// lastAnswers is how long those get once the input has ended, as a script's does as soon as it is written.
	lastAnswers = 2 * time.Second
)

// answerer works out a request's answer. notify sends the client a notification meanwhile.
type answerer func(ctx context.Context, r request, notify func(method string, params any)) (*result, *refusal)

// session answers requests side by side. A line that it cannot take gets an error and ends nothing, or the agent would have no tools.
type session struct {
	answer answerer
	end    context.CancelCauseFunc

	writing sync.Mutex
	out     *json.Encoder

	mu sync.Mutex
	// open holds the means to cancel each request that awaits an answer, by its id's key.
	open    map[string]context.CancelFunc
	working sync.WaitGroup
}

func serve(parent context.Context, in io.Reader, out io.Writer, answer answerer) error {
	ctx, end := context.WithCancelCause(parent)
	s := &session{answer: answer, end: end, out: json.NewEncoder(out), open: map[string]context.CancelFunc{}}
	defer s.working.Wait()
	defer end(nil)
	type line struct {
		request
		no  *refusal
		err error
	}
	lines := make(chan line)
	go func() { // nobody waits for it, since a read of standard input cannot be cancelled
		for reader, l := bufio.NewReaderSize(in, 64<<10), (line{}); l.err == nil && ctx.Err() == nil; {
			l.request, l.no, l.err = readRequest(reader)
			select {
			case lines <- l:
			case <-ctx.Done():
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case l := <-lines:
			if s.take(ctx, l.request, l.no); l.err == io.EOF { //nolint:errorlint // a reader returns it bare
				defer time.AfterFunc(lastAnswers, func() { end(nil) }).Stop()
				s.working.Wait()
				return nil
			} else if l.err != nil {
				return l.err
			}
		}
	}
}

func (s *session) take(ctx context.Context, r request, no *refusal) {
	switch {
	case no != nil:
		s.refuse(r.ID, no)
	case r.Method != "" && r.ID != nil:
		if id, no := s.start(ctx, r); no != nil {
			s.refuse(id, no)
		}
	case r.Method == "notifications/cancelled":
		var params struct {
			ID json.RawMessage `json:"requestId"`
		}
		if unmarshal(r.Params, &params) == nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.settle(keyOf(params.ID))
		}
	}
}

// keyOf is the same for every spelling of a string.
func keyOf(id json.RawMessage) string {
	var text string
	if json.Unmarshal(id, &text) == nil {
		return `"` + text
	}
	return string(id)
}

// start opens a request, or says why not and under which id.
func (s *session) start(ctx context.Context, r request) (json.RawMessage, *refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := keyOf(r.ID)
	if s.open[key] != nil { // under that id, this would pass for the answer to the other
		return nil, refuse(codeInvalidRequest, "the id %.200s is that of a request which is still open; use another", r.ID)
	} else if len(s.open) >= maxOpen {
		return r.ID, refuse(codeInvalidRequest, "%d requests are open already; wait for one, or cancel it", maxOpen)
	}
	ctx, s.open[key] = context.WithCancel(ctx)
	s.working.Go(func() {
		result, no := s.answer(ctx, r, s.notify)
		// A request stays open until its turn to write, so that a client which does not read cannot pile up answers.
		s.writing.Lock()
		defer s.writing.Unlock()
		s.mu.Lock()
		wanted := ctx.Err() == nil // the id of one that was cancelled may be another's by now
		if wanted {
			s.settle(key)
		}
		s.mu.Unlock()
		if wanted {
			s.write(response{"2.0", r.ID, result, no})
		}
	})
	return nil, nil
}

// settle closes a request, and stops its work. The caller holds mu.
func (s *session) settle(key string) {
	if cancel := s.open[key]; cancel != nil {
		cancel()
		delete(s.open, key)
	}
}

type response struct {
	Version string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Result  *result         `json:"result,omitempty"`
	Error   *refusal        `json:"error,omitempty"`
}

func (s *session) refuse(id json.RawMessage, no *refusal) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.write(response{Version: "2.0", ID: id, Error: no})
}

func (s *session) notify(method string, params any) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.write(struct {
		Version string `json:"jsonrpc"`
		Method  string `json:"method"`
		Params  any    `json:"params"`
	}{"2.0", method, params})
}

// write ends the session if nobody reads. The caller holds writing.
func (s *session) write(message any) {
	if err := s.out.Encode(message); err != nil {
		s.end(err)
	}
}
