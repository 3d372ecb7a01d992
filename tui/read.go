package tui

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/view"
)

// readGap is the least time between two reads that the fleet's changes cause.
const readGap = time.Second

// reading is the latest read for the active [view.Reader].
type reading struct {
	of   view.View
	what any
	// changes is the Env's count when it began, and stale says that it must be done again at once.
	changes uint64
	began   time.Time
	stale   bool
	// cancel is set until it is answered.
	cancel context.CancelFunc
}

// answer ends a reading, or with none, is some other change that was read for.
type answer struct {
	to   *reading
	show func()
}

// keepRead starts a read for the active view if one is due, and otherwise sets the timer for the next.
func (m *root) keepRead() {
	var want view.Reading
	if reader, ok := m.active.(view.Reader); ok && m.ready {
		want = reader.Reading()
	}
	r := m.reading
	if r != nil && (want.Read == nil || r.of != m.active || r.what != want.What || r.stale) {
		if r.cancel != nil {
			r.cancel()
		}
		r, m.reading = nil, nil
	}
	if want.Read == nil || r != nil && r.cancel != nil {
		return
	}
	if r != nil {
		wait := want.Every
		if r.changes != m.env.Changes {
			wait = readGap
		}
		if wait == 0 {
			return
		} else if left := r.began.Add(wait).Sub(m.env.Now); left > 0 {
			m.wakeIn(left)
			return
		}
	}
	ctx, cancel := context.WithTimeout(client.Passive(m.ctx), workTimeout)
	next := &reading{of: m.active, what: want.What, changes: m.env.Changes, began: m.env.Now, cancel: cancel}
	m.reading = next
	m.do(func() tea.Msg {
		defer cancel()
		return answer{next, want.Read(ctx)}
	})
}

func (m *root) takeAnswer(a answer) {
	switch a.to {
	case nil:
		a.show()
	case m.reading:
		a.to.cancel = nil
		a.show()
	}
}

// readContexts finds out whether there is more than one team, which the top line then names.
func (m *root) readContexts() {
	c := m.env.Client
	m.do(func() tea.Msg {
		all, _ := c.Contexts() // the fleet has the same fault to show
		return answer{show: func() { m.env.Contexts = all; m.refresh() }}
	})
}
