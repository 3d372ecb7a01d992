package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/acp"
	"github.com/purserhq/purser/proto"
)

// cancelGrace is how long an agent has to heed a cancel, before it is stopped.
const cancelGrace = 5 * time.Second

// diskPause is how often a prompt that waits for a full disk tries it.
const diskPause = time.Second

// step is a start or a turn, which can be cancelled.
type step struct {
	// ctx ends at once on a cancel, by whom by names.
	ctx    context.Context
	cancel context.CancelFunc
	by     *proto.Author
}

// run is the chat's own goroutine. With start, it first starts the agent for that person.
func (c *Chat) run(ctx context.Context, start *proto.Author) {
	defer close(c.stopped)
	if start != nil {
		_ = c.stepped(ctx, func(s *step) error { return c.ensureAgent(s.ctx, *start) }) // the chat's state says how it went
	}
	for ctx.Err() == nil {
		var ended <-chan struct{}
		c.mu.Lock()
		if c.agent != nil {
			ended = c.agent.Done()
		}
		due := len(c.rec.Queue) > 0 && c.waitingJobs == 0
		if c.mu.Unlock(); due {
			_ = c.stepped(ctx, func(s *step) error { c.takeTurn(ctx, s); return nil })
			continue
		}
		select {
		case <-ctx.Done():
		case <-c.wake:
		case job := <-c.jobs:
			job(ctx)
		case <-ended:
			_ = c.fail(acp.ErrEnded) // nobody is waiting to be told
		}
	}
	c.dropAgent()
}

func (c *Chat) stepped(ctx context.Context, do func(*step) error) error {
	s := new(step)
	s.ctx, s.cancel = context.WithCancel(ctx)
	defer s.cancel()
	c.mu.Lock()
	c.step = s
	c.mu.Unlock()
	err := do(s)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.step = nil
	return err
}

// between runs a job on the chat's goroutine, ahead of the queue. With interrupt, what is under way is cancelled first.
func (c *Chat) between(ctx context.Context, by Caller, interrupt bool, job func(context.Context) error) error {
	c.mu.Lock()
	if c.waitingJobs++; interrupt {
		c.cancelStep(by.Author)
	}
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.waitingJobs--
		c.rouse()
	}()
	done := make(chan error, 1)
	select {
	case c.jobs <- func(ctx context.Context) { done <- c.stepped(ctx, func(s *step) error { return job(s.ctx) }) }:
	case <-c.stopped:
		return ErrClosed
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *Chat) rouse() {
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// Prompt queues a prompt, and returns when that is on disk.
func (c *Chat) Prompt(by Caller, text string) (p proto.Prompted, err error) {
	if err := CheckPrompt(text, by.Author.Teammate); err != nil {
		return p, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := cmp.Or(c.admits(by), c.log.full()); err != nil {
		return p, err
	} else if len(c.rec.Queue) >= proto.MaxQueued {
		return p, proto.Errorf(proto.CodeTooLarge, "%d prompts are waiting, which is the limit; wait for a turn to end, or cancel some", proto.MaxQueued)
	}
	p = proto.Prompted{Chat: c.ID, Turn: c.rec.Turns + 1, After: c.Last(), Ahead: len(c.rec.Queue) + int(min(c.rec.Running, 1))}
	err = c.change(func(r *record) {
		if r.Turns, r.Queue = p.Turn, append(r.Queue, queued{p.Turn, text, by}); r.Drafts[by.Person] == text {
			delete(r.Drafts, by.Person)
		}
	})
	c.seenBy(by)
	c.rouse()
	return p, err
}

// CheckPrompt also refuses the slash commands that would get round a share: an agent runs those itself,
// and can change its conversation, its login or its permissions without a word to its client.
func CheckPrompt(text string, teammate bool) error {
	if len(text) > proto.MaxPrompt {
		return proto.Errorf(proto.CodeTooLarge, "a prompt can have %d KiB; shorten it, or name a file for the agent to read", proto.MaxPrompt>>10)
	}
	words := strings.Fields(strings.ReplaceAll(proto.CleanText(text, len(text)), "\ufeff", ""))
	if len(words) == 0 {
		return proto.Errorf(proto.CodeInvalid, "the prompt is empty; give some text")
	}
	switch command, slashed := strings.CutPrefix(strings.ToLower(words[0]), "/"); {
	case !slashed || strings.Contains(command, "/"):
	case teammate:
		return proto.Errorf(proto.CodeDenied, "only the chat's host can run the agent's slash commands; if that is no command, put a word before it")
	case slices.Contains([]string{"clear", "new", "reset", "resume"}, command):
		return proto.Errorf(proto.CodeRefused, "/%s would change the conversation under anyone who shares it; use `purser chat clear` or `purser chat switch`", command)
	}
	return nil
}

// Cancel cancels the start or turn that is under way. It reports whether there was anything to cancel.
func (c *Chat) Cancel(by Caller, queuedToo bool) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.admits(by); err != nil {
		return false, err
	}
	waiting := len(c.rec.Queue)
	if queuedToo {
		c.dropQueued(by.Author.Name+" cancelled it", func(q queued) bool { return !by.Author.Teammate || q.By.Person == by.Person })
	}
	// A teammate stops a turn, but not what the host is doing to the chat.
	cancelled := (c.rec.Running != 0 || !by.Author.Teammate) && c.cancelStep(by.Author)
	if !cancelled && len(c.asks) > 0 && !by.Author.Teammate { // it asked outside a turn
		c.withdrawAsks(&by.Author)
		return true, nil
	} else if !cancelled && c.rec.Running == 0 && len(c.rec.Queue) > 0 && c.waitingJobs == 0 && c.rec.Phase != proto.PhaseStarting { // it is about to be sent
		next := c.rec.Queue[0].Turn
		c.dropQueued(by.Author.Name+" cancelled it", func(q queued) bool { return q.Turn == next })
	}
	return cancelled || len(c.rec.Queue) < waiting, nil
}

func (c *Chat) cancelStep(by proto.Author) bool {
	if c.step == nil || c.step.by != nil {
		return false
	}
	c.step.by = &by
	c.step.cancel()
	return true
}

// dropQueued ends prompts unsent. Their text stays, on the transcript.
func (c *Chat) dropQueued(why string, drops func(queued) bool) {
	before := len(c.rec.Queue)
	c.rec.Queue = slices.DeleteFunc(c.rec.Queue, func(q queued) bool {
		if !drops(q) {
			return false
		}
		c.add(proto.ChatRecord{Kind: proto.RecordPrompt, Turn: q.Turn, Author: &q.By.Author, Text: q.Text})
		c.add(proto.ChatRecord{Kind: proto.RecordEnd, Turn: q.Turn, Stop: proto.StopDropped, Text: "not sent: " + why})
		return true
	})
	if len(c.rec.Queue) < before {
		_ = c.log.sync() // Problems reports a failure
		c.save()
	}
}

func everyPrompt(queued) bool { return true }

// takeTurn sends the first prompt of the queue, and returns when its turn has an end, or ctx has.
func (c *Chat) takeTurn(ctx context.Context, s *step) {
	q, ok := c.dequeue(ctx)
	if !ok {
		return
	}
	var result acp.Result
	err := c.awaitTranscript(s.ctx)
	if err == nil {
		err = c.ensureAgent(s.ctx, q.By.Author)
	}
	started, stale := err == nil, q.Turn <= c.forgotten // which only this goroutine writes
	if started && !stale {
		if result, err = c.converse(ctx, s, q); err != nil && ctx.Err() == nil && (s.ctx.Err() == nil || !isRefusal(err)) {
			err = c.fail(err)
		}
	}
	if ctx.Err() != nil {
		return // whoever stopped the chat says why
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	end := proto.ChatRecord{Stop: cmp.Or(result.StopReason, proto.StopDone)}
	switch {
	case s.by != nil && (err != nil || end.Stop == proto.StopCancelled):
		end.Stop, end.Author = proto.StopCancelled, s.by
		c.conclude(outcome{State: proto.Idle})
	case stale:
		end.Stop, end.Text = proto.StopDropped, "not sent: "+whyForgotten
	case err != nil && !started:
		end.Stop, end.Text = proto.StopFailed, "not sent: "+c.rec.Outcome.Message
	case err != nil:
		end.Stop, end.Text = proto.StopFailed, c.rec.Outcome.Message
	case end.Stop == proto.StopDone:
		c.conclude(outcome{State: proto.Done, Message: proto.Clean(c.agent.said, maxMessage), OfTurn: true})
	default:
		c.conclude(outcome{State: proto.Failed, Message: proto.ChatRecord{Kind: proto.RecordEnd, Stop: end.Stop}.Says(), OfTurn: true})
	}
	if end.Stop == proto.StopFailed {
		end.Detail = c.rec.Outcome.Detail
	}
	c.endTurn(end)
}

// awaitTranscript returns when the disk has the transcript. Until it has a prompt, the next daemon would send that again.
func (c *Chat) awaitTranscript(ctx context.Context) error {
	for c.log.catchUp() != nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(diskPause):
		}
	}
	return nil
}

func isRefusal(err error) bool {
	_, refused := errors.AsType[*acp.Error](err)
	return refused
}

// dequeue puts the next prompt on the transcript, if its author may still send it.
func (c *Chat) dequeue(ctx context.Context) (q queued, ok bool) {
	c.mu.Lock()
	if ok = len(c.rec.Queue) > 0; ok {
		q = c.rec.Queue[0]
	}
	c.mu.Unlock()
	q.By.Who.Local = q.By.Local
	allowed := ok && c.reg.settings.MayPrompt(ctx, q.By.Who, c.Target())
	c.mu.Lock()
	defer c.mu.Unlock()
	if ctx.Err() != nil || len(c.rec.Queue) == 0 || c.rec.Queue[0].Turn != q.Turn || c.waitingJobs > 0 {
		return q, false
	} else if !allowed {
		c.dropQueued(q.By.Author.Name+" no longer has access", func(other queued) bool { return other.Turn == q.Turn })
		return q, false
	}
	c.rec.Queue, c.rec.Running = c.rec.Queue[1:], q.Turn
	c.add(proto.ChatRecord{Kind: proto.RecordPrompt, Author: &q.By.Author, Text: q.Text})
	_ = c.log.sync() // Problems reports a failure
	c.rec.Title = cmp.Or(c.rec.Title, proto.Clean(q.Text, 80))
	c.save()
	return q, true
}

// endTurn gives the running turn its last record.
func (c *Chat) endTurn(end proto.ChatRecord) {
	c.withdrawAsks(end.Author)
	if c.agent != nil {
		c.agent.endTurn()
	}
	if c.rec.Phase == proto.PhaseSilent {
		c.rec.Phase = proto.PhaseRunning
	}
	end.Kind = proto.RecordEnd
	c.add(end)
	_ = c.log.sync() // Problems reports a failure
	c.rec.Running = 0
	c.save()
}

// errDeaf ends an agent that goes on after a cancel.
var errDeaf = fmt.Errorf("the agent did not heed the cancel within %s, and was stopped", proto.FormatDuration(cancelGrace))

// converse sends a prompt and waits for its answer. Meanwhile it passes on a cancel, and notices silence.
func (c *Chat) converse(ctx context.Context, s *step, q queued) (acp.Result, error) {
	c.mu.Lock()
	a, session := c.agent, c.rec.Session
	if a.heard, a.said = time.Now(), ""; !c.rec.Spoken {
		c.rec.Spoken = true
		c.save()
	}
	c.mu.Unlock()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	answer := a.Ask(acp.Prompt, acp.Params{SessionID: session, Prompt: []acp.Block{{Type: "text", Text: q.Text}}, Meta: acp.By(q.By.Author)}, nil)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		giveUp(c.watchTurn(ctx, s, a, session))
	}()
	result, err := answer(ctx)
	giveUp(nil)
	<-watched
	return result, err
}

// watchTurn returns when ctx ends, or with the reason to give the turn up.
func (c *Chat) watchTurn(ctx context.Context, s *step, a *agent, session string) error {
	var deadline <-chan time.Time
	for cancelled, silence := s.ctx.Done(), time.After(a.profile.SilenceAfter); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-deadline:
			return errDeaf
		case err := <-a.overflowed:
			return err
		case <-silence:
			silence = time.After(c.noteSilence(a))
		case <-cancelled:
			c.mu.Lock()
			if cancelled, deadline = nil, time.After(cancelGrace); s.by != nil {
				a.Notify(acp.Cancel, acp.Params{SessionID: session, Meta: acp.By(*s.by)})
				c.withdrawAsks(s.by)
			}
			c.mu.Unlock()
		}
	}
}

// noteSilence returns how long to wait before looking again.
func (c *Chat) noteSilence(a *agent) time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	limit := a.profile.SilenceAfter
	if left := limit - time.Since(a.heard); left > 0 {
		return left
	} else if len(c.asks) == 0 && c.rec.Phase == proto.PhaseRunning {
		c.rec.Phase = proto.PhaseSilent
		c.conclude(outcome{State: proto.Unknown, Message: "the agent has said nothing for " + proto.FormatDuration(limit) + " and may be stuck; a cancel stops it"})
		c.publish()
	}
	return limit
}
