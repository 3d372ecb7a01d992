package browser

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"

	"github.com/purserhq/purser/proto"
)

// noSession is in Chromium's own words.
const noSession = "Session with given id not found."

// caller is one stream's place on a switchboard, whose lock guards it.
type caller struct {
	board *switchboard
	// base is the session that the caller takes for its connection.
	base string
	end  context.CancelCauseFunc
	wake chan struct{}

	queue      []string
	backlog    int
	unanswered int
	// finished says that no more commands will be sent, and dropped that no more messages are kept.
	finished, dropped bool
}

// command sends Chromium what the caller wrote. What Chromium would refuse without saying whose it was is refused here.
func (c *caller) command(text []byte) {
	var m message
	malformed := json.Unmarshal(text, &m)
	s, on := c.board, cmp.Or(m.Session, c.base)
	var id *int64
	s.mu.Lock()
	switch {
	case malformed != nil:
		c.push(m.failure(codeParse, "Message must be a JSON object: "+malformed.Error()))
	case m.ID == nil || m.Method == "":
		c.push(m.failure(codeRequest, "Message must have integer 'id' and string 'method' properties"))
	case s.sessions[on].owner != c:
		c.push(m.failure(codeNoSession, noSession))
	case c.unanswered == s.unanswered:
		c.push(m.failure(codeServer, fmt.Sprintf("%d commands are unanswered, which is the limit; wait for some", c.unanswered)))
	default:
		c.unanswered++
		id = s.number(pending{from: c, on: on, command: message{ID: m.ID, Session: m.Session}})
	}
	s.mu.Unlock()
	if id != nil {
		s.write(message{ID: id, Method: m.Method, Params: m.Params, Session: on})
	}
}

func (c *caller) answer(m message) {
	c.unanswered--
	c.push(m)
}

func (c *caller) push(m message) {
	if c.dropped {
		return
	} else if c.backlog >= c.board.backlog {
		c.queue, c.dropped = nil, true
		c.end(proto.Errorf(proto.CodeTooLarge, "you fell more than %d MiB behind the browser; read faster, or ask it for less", c.board.backlog>>20))
		return
	}
	text := m.encode()
	c.queue, c.backlog = append(c.queue, text), c.backlog+len(text)
	c.rouse()
}

// finish has next end once every command has had its answer.
func (c *caller) finish() {
	c.finished = true
	c.rouse()
}

func (c *caller) rouse() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// sentAll says that the caller has no more commands.
func (c *caller) sentAll() {
	c.board.mu.Lock()
	defer c.board.mu.Unlock()
	c.finish()
}

// next waits for the next message to the caller.
func (c *caller) next(ctx context.Context) (string, error) {
	for {
		if text, err := c.take(); text != "" || err != nil {
			return text, err
		}
		select {
		case <-c.wake:
		case <-ctx.Done():
			return "", context.Cause(ctx)
		}
	}
}

func (c *caller) take() (text string, err error) {
	c.board.mu.Lock()
	defer c.board.mu.Unlock()
	if len(c.queue) > 0 {
		text, c.queue[0] = c.queue[0], ""
		c.queue, c.backlog = c.queue[1:], c.backlog-len(text)
	} else if c.finished && c.unanswered == 0 && !c.dropped {
		err = io.EOF
	}
	return text, err
}

// leave ends the caller's sessions. Chromium then undoes what they set up, as when a connection closes.
func (c *caller) leave() {
	s := c.board
	s.mu.Lock()
	_, attached := s.sessions[c.base]
	c.dropped = true
	s.forget(c.base)
	s.joined--
	s.mu.Unlock()
	if attached {
		s.tell("Target.detachFromTarget", targetParams{Session: c.base}, nil)
	}
}
