package tui

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	// taskRedraw is how often a task's progress is drawn.
	taskRedraw = 200 * time.Millisecond
	maxTasks   = 16
)

// tasks are the transfers that go on behind whatever has the keyboard.
type tasks struct {
	list    []*task
	running sync.WaitGroup
}

type task struct {
	name     string
	progress atomic.Pointer[string]
	cancel   context.CancelFunc
}

// taskEnded holds a task's outcome, of which only Change, Say and Err count.
type taskEnded struct {
	task    *task
	outcome view.Outcome
}

func (m *root) startTask(what *view.Task) {
	if len(m.tasks.list) == maxTasks {
		m.fail(proto.Errorf(proto.CodeTooLarge, "%d transfers are under way, which is the limit; try again when one has ended", maxTasks))
		return
	}
	ctx, cancel := context.WithCancel(m.ctx)
	t, ended := &task{name: what.Name, cancel: cancel}, make(chan taskEnded, 1)
	t.progress.Store(new("starting"))
	m.tasks.list = append(m.tasks.list, t)
	m.tasks.running.Go(func() {
		defer cancel()
		outcome := what.Run(ctx, func(progress string) { t.progress.Store(&progress) })
		if outcome.Err != nil && ctx.Err() != nil {
			outcome.Err = proto.Errorf(proto.CodeFailed, "stopped, with nothing half written; the same again resumes it")
		}
		ended <- taskEnded{t, outcome}
	})
	m.do(func() tea.Msg { return <-ended })
	m.setTimer()
}

// endTask leaves the dialog and the held keys alone: they have nothing to do with it.
func (m *root) endTask(e taskEnded) {
	m.tasks.list = slices.DeleteFunc(m.tasks.list, func(t *task) bool { return t == e.task })
	if e.outcome.Change != nil {
		e.outcome.Change()
	}
	if m.say(e.outcome.Say, theme.Good); e.outcome.Err != nil {
		m.say("✗ "+e.task.name+": "+e.outcome.Err.Error(), theme.Bad)
	}
}

func (t *tasks) stop() {
	for _, one := range t.list {
		one.cancel()
	}
}

// close returns when every task has put its files in order.
func (t *tasks) close() {
	t.stop()
	t.running.Wait()
}

func (t *tasks) notes() []form.Note {
	if len(t.list) == 0 {
		return nil
	}
	text := theme.Cut(t.list[0].name, 24) + "  " + *t.list[0].progress.Load()
	if len(t.list) > 1 {
		text += "; " + theme.Count(len(t.list)-1, "other")
	}
	return []form.Note{{Text: text, Tone: theme.Busy}}
}

func (m *root) stopTasksCommand() view.Command {
	if len(m.tasks.list) == 0 {
		return view.Command{Why: "no transfer is under way", Hidden: true}
	}
	return view.Do(m.tasks.stop)
}

func (m *root) quitCommand() view.Command {
	quit := func() { m.held = nil; m.do(tea.Quit) }
	if len(m.tasks.list) == 0 {
		return view.Do(quit)
	}
	return view.Opens("", func() view.Dialog {
		return form.Confirm{
			Question: "Quit, and stop " + theme.Count(len(m.tasks.list), "transfer") + "?", Verb: "quit", No: "stay",
			Effect: "Nothing is left half written, and the same transfer resumes later.", Yes: view.Outcome{Change: quit},
		}
	})
}
