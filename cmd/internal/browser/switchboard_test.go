package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/purserhq/purser/proto"
)

// script stands in for Chromium at limits that would take a real one gigabytes to reach. It answers
// only attaches and detaches by itself.
type script struct {
	*switchboard
	t        *testing.T
	commands []message
}

func newScript(t *testing.T, change func(*limits)) *script {
	s, l := &script{t: t}, defaultLimits()
	change(&l)
	s.switchboard = newSwitchboard(s, l)
	return s
}

func (s *script) Write(p []byte) (int, error) {
	var m message
	if err := json.Unmarshal(p[:len(p)-1], &m); err != nil || *m.ID < 1 || *m.ID > math.MaxInt32 {
		s.t.Fatalf("Chromium was sent %q: %v", p, err)
	}
	if s.commands = append(s.commands, m); m.Session == "" {
		s.say(`{"id":%d,"result":{"sessionId":"S%[1]d"}}`, *m.ID)
	}
	return len(p), nil
}

func (s *script) say(format string, args ...any) {
	s.listen(strings.NewReader(fmt.Sprintf(format, args...) + "\x00"))
}

func (s *script) last() int64 { return *s.commands[len(s.commands)-1].ID }

func (s *script) caller() (*caller, context.Context) {
	s.t.Helper()
	ctx, end := context.WithCancelCause(s.t.Context())
	c, err := s.join("", end)
	if err != nil {
		s.t.Fatal(err)
	}
	return c, ctx
}

// hears checks all that waits for c.
func (s *script) hears(c *caller, want ...string) {
	s.t.Helper()
	for _, part := range want {
		if got, _ := c.take(); !strings.Contains(got, part) {
			s.t.Errorf("heard %q, want %s", got, part)
		}
	}
	if got, _ := c.take(); got != "" {
		s.t.Errorf("also heard %s", got)
	}
}

func TestAnswersFindTheirCallersWhateverTheirIDs(t *testing.T) {
	s := newScript(t, func(*limits) {})
	one, _ := s.caller()
	two, _ := s.caller()
	s.lastID = 0
	one.command([]byte(`{"id":1,"method":"A.a"}`))
	first := s.last()
	s.lastID = math.MaxInt32 // so the numbers wrap, onto one that is in use
	two.command([]byte(`{"id":1,"method":"B.b"}`))
	s.say(`{"id":%d,"error":{"code":-32001}}`, s.last())
	s.say(`{"id":%d,"result":{},"sessionId":%q}`, first, one.base)
	s.say(`{"method":"A.event","params":{},"sessionId":%q}`, one.base)
	s.say(`{"method":"Root.event","params":{}}`)
	s.hears(one, `{"id":1,"result":{}}`, `{"method":"A.event","params":{}}`)
	s.hears(two, `{"id":1,"error":{"code":-32001}}`)
}

func TestASessionThatGoesTakesItsChildrenAndFailsTheirCommands(t *testing.T) {
	s := newScript(t, func(*limits) {})
	c, _ := s.caller()
	const event = `{"method":"Target.%s","params":{"sessionId":%q},"sessionId":%q}`
	s.say(event, "attachedToTarget", "page", c.base)
	s.say(event, "attachedToTarget", "worker", "page")
	c.command([]byte(`{"id":5,"method":"A.a","sessionId":"worker"}`))
	s.say(event, "detachedFromTarget", "page", c.base)
	s.hears(c, `"page"`, `"worker"`, "detachedFromTarget", `{"id":5,"error":{"code":-32001`)
	c.command([]byte(`{"id":6,"method":"A.a"}`))
	if c.leave(); len(s.sessions)+len(s.pending)+s.joined != 0 {
		t.Errorf("left behind: %v, %v, %d", s.sessions, s.pending, s.joined)
	}
}

func TestACallerWhoFallsBehindIsDroppedAlone(t *testing.T) {
	s := newScript(t, func(l *limits) { l.backlog = 1000 })
	slow, slowCtx := s.caller()
	quick, quickCtx := s.caller()
	for range 100 {
		s.say(`{"method":"A.event","sessionId":%q}`, slow.base)
		s.say(`{"method":"A.event","sessionId":%q}`, quick.base)
		s.hears(quick, "A.event")
	}
	if s.hears(slow); proto.CodeOf(context.Cause(slowCtx)) != proto.CodeTooLarge || quickCtx.Err() != nil {
		t.Errorf("the slow one: %v; the quick one: %v", context.Cause(slowCtx), context.Cause(quickCtx))
	}
}

func TestASwitchboardsLimitsAreRefusedByName(t *testing.T) {
	s := newScript(t, func(l *limits) { l.callers, l.unanswered, l.answer = 1, 1, 1<<20 })
	c, _ := s.caller()
	if _, err := s.join("", nil); proto.CodeOf(err) != proto.CodeTooLarge {
		t.Errorf("one caller too many: %v", err)
	}
	c.command([]byte(`{"id":1,"method":"A.a"}`))
	c.command([]byte(`{"id":2,"method":"A.a"}`))
	huge := strings.Repeat("x", 1<<20)
	s.say(`{"method":"A.huge","params":%q,"sessionId":%q}`+"\x00"+`{"id":%d,"result":%[1]q}`+"\x00"+`{"method":"A.next","sessionId":%[2]q}`, huge, c.base, s.last())
	s.hears(c, `{"id":2,"error":{"code":-32000,"message":"1 commands are unanswered`, `{"id":1,"error":{"code":-32000,"message":"the answer is over the limit of 1 MiB`, "A.next")
	c.leave()
	s.caller()
}
