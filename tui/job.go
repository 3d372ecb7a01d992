package tui

import (
	"context"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	// workTimeout outlasts proto.SendTimeout, whose own error says more.
	workTimeout = 30 * time.Second
	// awaitTimeout is how long the fleet may take to show what was just done.
	awaitTimeout = 5 * time.Second
	// maxHeld bounds the keys that wait for a job.
	maxHeld = 4096
)

// job is the one thing that the person is waiting for. The keys typed meanwhile wait too, so that
// they act on its result: n and then Enter attaches to the new shell, however slow the link.
type job struct {
	doing  string
	cancel context.CancelCauseFunc
	// done, if set, ends the job when the fleet is as it wants.
	done func() bool
}

type finished struct {
	job     *job
	outcome view.Outcome
}

func (m *root) holding() bool { return !m.ready || m.env.Size.Cols == 0 || m.job != nil }

// hold queues a key or a paste. Ctrl-C does not wait its turn.
func (m *root) hold(msg tea.Msg) {
	key, _ := msg.(tea.KeyPressMsg)
	switch interrupt := key.String() == "ctrl+c"; {
	case interrupt && m.job != nil:
		m.job.cancel(proto.Errorf(proto.CodeFailed, "stopped waiting while %s; look to see whether it happened", m.job.doing))
	case interrupt && !m.ready:
		m.do(tea.Quit)
	case len(m.held) >= maxHeld && m.job != nil:
		m.job.cancel(proto.Errorf(proto.CodeTooLarge, "too much was typed while %s, and it was dropped", m.job.doing))
	case len(m.held) < maxHeld:
		m.held = append(m.held, msg)
	}
}

func (m *root) start(doing string, work func(context.Context) view.Outcome) {
	ctx, cancel := context.WithCancelCause(m.ctx)
	j := &job{doing: doing, cancel: cancel}
	m.job = j
	m.do(func() tea.Msg {
		defer cancel(nil)
		ctx, stop := context.WithTimeoutCause(ctx, workTimeout,
			proto.Errorf(proto.CodeTimeout, "there was no answer while %s; look to see whether it happened", doing))
		defer stop()
		outcome := work(ctx)
		if outcome.Err != nil && ctx.Err() != nil {
			outcome.Err = context.Cause(ctx)
		}
		return finished{j, outcome}
	})
}

func (m *root) finish(f finished) {
	if f.job == m.job {
		if m.job = nil; m.reading != nil {
			m.reading.stale = true
		}
		f.outcome.Close = f.outcome.Close || f.outcome.Err == nil
		m.apply(f.outcome)
	}
}

// await holds the keys until done reports true, now or after a push. late is the error if it does not.
func (m *root) await(doing string, late error, done func() bool) {
	if done() {
		return
	}
	m.start(doing, func(ctx context.Context) view.Outcome {
		select {
		case <-ctx.Done():
		case <-time.After(awaitTimeout):
		}
		return view.Outcome{Err: late}
	})
	m.job.done = done
}

func (m *root) checkAwaited() {
	if j := m.job; j != nil && j.done != nil && j.done() {
		m.job = nil
		j.cancel(nil)
	}
}
