package browser

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/purserhq/purser/proto"
)

// limits bound a switchboard.
type limits struct {
	// callers counts streams, and unanswered the commands of each.
	callers, unanswered int
	// answer is the size of a message from Chromium, and backlog of those that wait for one caller.
	answer, backlog int
}

func defaultLimits() limits {
	return limits{callers: 64, unanswered: 1 << 16, answer: maxAnswer, backlog: maxAnswer}
}

// switchboard shares Chromium's one pipe among callers, so that each seems to have a connection of its
// own. A caller gets a DevTools session, whose id it never sees, and owns those that it attaches from
// there. Commands are numbered anew, since Chromium's answer about a session that has just gone names none.
type switchboard struct {
	limits
	// down ends when the browser does, with what callers are told.
	down  context.Context
	close context.CancelCauseFunc

	writing sync.Mutex
	pipe    io.Writer

	mu       sync.Mutex
	lastID   int64
	pending  map[int64]pending
	sessions map[string]session
	joined   int
}

// pending is a command that Chromium has yet to answer: a caller's, as they wrote it, or else our own.
type pending struct {
	from    *caller
	command message
	// on is the session that it was sent on.
	on string
	// answered is called under the lock, so before any later message is routed.
	answered func(message)
}

type session struct {
	owner  *caller
	parent string
}

func newSwitchboard(pipe io.Writer, l limits) *switchboard {
	s := &switchboard{limits: l, pipe: pipe, pending: map[int64]pending{}, sessions: map[string]session{}}
	s.down, s.close = context.WithCancelCause(context.Background())
	return s
}

// number files a command under an id that is not in use. Chromium's have 32 bits.
func (s *switchboard) number(p pending) *int64 {
	for taken := true; taken; _, taken = s.pending[s.lastID] {
		s.lastID = s.lastID%math.MaxInt32 + 1
	}
	s.pending[s.lastID] = p
	return new(s.lastID)
}

func (s *switchboard) write(m message) {
	s.writing.Lock()
	defer s.writing.Unlock()
	_, _ = io.WriteString(s.pipe, m.encode()+"\x00") // if Chromium has gone, so has everyone
}

// tell sends a command of our own.
func (s *switchboard) tell(method string, params targetParams, answered func(message)) {
	s.mu.Lock()
	id := s.number(pending{answered: answered})
	s.mu.Unlock()
	s.write(message{ID: id, Method: method, Params: toJSON(params)})
}

// join gives a new caller a session on a page, or if that is empty on the browser. end is called if
// the caller falls too far behind. leave must follow.
func (s *switchboard) join(page string, end context.CancelCauseFunc) (*caller, error) {
	s.mu.Lock()
	full := s.joined == s.callers
	if !full {
		s.joined++
	}
	s.mu.Unlock()
	if full {
		return nil, proto.Errorf(proto.CodeTooLarge, "the browser has %d connections, which is its limit; close one", s.callers)
	}
	method, c, answers := "Target.attachToBrowserTarget", &caller{board: s, end: end, wake: make(chan struct{}, 1)}, make(chan message, 1)
	if page != "" {
		method = "Target.attachToTarget"
	}
	s.tell(method, targetParams{TargetID: page, Flatten: page != ""}, func(answer message) {
		var result targetParams
		if json.Unmarshal(answer.Result, &result) == nil && result.Session != "" {
			c.base, s.sessions[result.Session] = result.Session, session{owner: c}
		}
		answers <- answer
	})
	select {
	case <-s.down.Done():
		return nil, context.Cause(s.down)
	case answer := <-answers:
		if c.base != "" {
			return c, nil
		}
		if c.leave(); page != "" {
			return nil, proto.Errorf(proto.CodeNotFound, "the browser has no page %.80q (%s); /json/list has those that it has", page, answer.complaint())
		}
		return nil, fmt.Errorf("the browser takes no connection (%s); upgrade it", answer.complaint())
	}
}

// listen routes what Chromium says, until its pipe ends. It never waits for a caller.
func (s *switchboard) listen(pipe io.Reader) {
	for r := bufio.NewReaderSize(pipe, 64<<10); ; {
		var m message
		switch text, whole, err := readUpTo(r, s.answer); {
		case err != nil:
			return
		case whole && json.Unmarshal(text, &m) == nil:
			s.route(m)
		case !whole: // an event is dropped, but whoever waits for an answer is told
			m.ID = new(int64)
			if _, err := fmt.Sscanf(string(text[:min(len(text), 32)]), `{"id":%d`, m.ID); err == nil {
				s.route(m.failure(codeServer, fmt.Sprintf("the answer is over the limit of %d MiB; ask for less at once", s.answer>>20)))
			}
		}
	}
}

// readUpTo reads the next message, and keeps at most limit bytes of it.
func readUpTo(r *bufio.Reader, limit int) (text []byte, whole bool, err error) {
	for size := 0; ; {
		part, err := r.ReadSlice(0)
		if err == nil {
			part = part[:len(part)-1]
		}
		text, size = append(text, part[:min(len(part), limit-len(text))]...), size+len(part)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return text, size <= limit, err
		}
	}
}

func (s *switchboard) route(m message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if m.ID != nil {
		p := s.pending[*m.ID]
		if delete(s.pending, *m.ID); p.from != nil {
			m.ID, m.Session = p.command.ID, p.command.Session
			p.from.answer(m)
		} else if p.answered != nil {
			p.answered(m)
		}
		return
	}
	var about targetParams
	attached, detached := m.Method == "Target.attachedToTarget", m.Method == "Target.detachedFromTarget"
	if attached || detached {
		_ = json.Unmarshal(m.Params, &about) // then it is about no session
	}
	if owner := s.sessions[m.Session].owner; owner != nil {
		if attached && about.Session != "" {
			s.sessions[about.Session] = session{owner, m.Session}
		}
		if m.Session == owner.base {
			m.Session = ""
		}
		owner.push(m)
	}
	if detached {
		s.forget(about.Session)
	}
}

// forget drops a session and those attached from it, and fails the commands that were sent on them.
func (s *switchboard) forget(id string) {
	gone, known := s.sessions[id]
	if !known {
		return
	}
	delete(s.sessions, id)
	for number, p := range s.pending {
		if p.on == id {
			delete(s.pending, number)
			p.from.answer(p.command.failure(codeNoSession, noSession))
		}
	}
	for child, other := range s.sessions {
		if other.parent == id {
			s.forget(child)
		}
	}
	if id == gone.owner.base {
		gone.owner.finish()
	}
}
