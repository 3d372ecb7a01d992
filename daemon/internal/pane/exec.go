package pane

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/attention"
	"github.com/purserhq/purser/daemon/internal/foreground"
	"github.com/purserhq/purser/daemon/internal/shellmarks"
	"github.com/purserhq/purser/daemon/internal/vt"
	"github.com/purserhq/purser/proto"
)

const (
	// An exec waits promptGrace for a command to end, and startGrace for a new shell's first prompt or for its own start.
	promptGrace = time.Second
	startGrace  = 15 * time.Second
	// aheadGrace is how long a prompt must last, to show that nothing that was typed ahead is about to run.
	aheadGrace = 100 * time.Millisecond
	// editorGrace is how long zsh and fish get between marking a prompt and reading keys.
	editorGrace = 250 * time.Millisecond
	// maxUnsent bounds the output that waits for a slow caller, who then misses the oldest.
	maxUnsent = 32 << 20
	// maxPart bounds the raw output that is cleaned and sent at once.
	maxPart = 1 << 20
)

// driving is what scripts have going on in a pane. It is guarded by the pane's mu.
type driving struct {
	launchedAt time.Time
	// executing is closed when the exec that has the pane lets go. The next waits for that.
	executing chan struct{}
	// job is that exec's command, from when it is typed until it ends.
	job *job
	// echo is the text of the last send, which began at the offset echoAt; turnEcho is that of the one that began this turn.
	echo, turnEcho string
	echoAt         int64
	// turns counts the turns, and worked says that the pane has been working in this one.
	turns  int
	worked bool
	recording
}

// job is a command whose caller is waiting.
type job struct {
	script  shellmarks.Script
	command string
	result  proto.Executed
	// unsent is raw output, and dropped how much of it came before that.
	unsent  []byte
	dropped int64
	begun   bool
	ended   bool
}

func (j *job) capture(output []byte) {
	if !j.begun {
		return
	}
	if j.unsent = append(j.unsent, output...); len(j.unsent) > maxUnsent {
		j.unsent, j.dropped, j.result.Truncated = j.unsent[maxUnsent/2:], j.dropped+maxUnsent/2, true
	}
}

func (j *job) finish(c command, code int, now time.Time) {
	if j.ended = true; j.begun {
		j.result.ExitCode, j.result.EndedAt, j.result.NextOffset = &code, now, c.Output.To
		j.unsent = j.unsent[:min(max(c.Output.To-j.result.Offset-j.dropped, 0), int64(len(j.unsent)))]
	}
}

// take removes whole lines of output, or with all whatever there is, up to maxPart.
func (j *job) take(all bool) (raw []byte) {
	raw = j.unsent[:min(len(j.unsent), maxPart)]
	if end := bytes.LastIndexByte(raw, '\n') + 1; len(raw) == maxPart && end == 0 {
		raw = raw[:wholeCharacters(raw)]
	} else if !all || len(raw) < len(j.unsent) {
		raw = raw[:end]
	}
	j.unsent, j.dropped = j.unsent[len(raw):], j.dropped+int64(len(raw))
	return raw
}

func (r *Registry) scriptPath(id string) string { return r.settings.Home.Path("exec", id) }

func (p *Pane) script(nonce string) shellmarks.Script {
	return shellmarks.Script{Shell: p.rec.Shell.Kind, Path: p.reg.scriptPath(p.ID), Nonce: nonce}
}

// Tidy is [shellmarks.Script.Tidy], for the output of a command in the pane with that id.
func (r *Registry) Tidy(id, output string) string {
	return shellmarks.Script{Path: r.scriptPath(id)}.Tidy(output)
}

// execMark takes a mark while an exec's command is typed or running. It reports whether to go on with it as the shell's.
func (p *Pane) execMark(e vt.Event, now time.Time) bool {
	c := &p.rec.Shell.Command
	switch code, ends := strings.CutPrefix(e.Text, shellmarks.EndMark+c.Nonce+";"); {
	case e.Text == shellmarks.StartMark+c.Nonce:
		c.Began, c.Output = now, span{From: e.Offset}
		if p.rec.Shell.Phase, p.rec.Shell.Echo.To = running, e.Offset; p.job != nil {
			p.job.begun, p.job.result.StartedAt, p.job.result.Offset = true, now, e.Offset
		}
		p.reach(proto.Working)
	case c.Began.IsZero():
		return true
	case ends || strings.HasPrefix(e.Text, "D;") && strings.HasSuffix(e.Text, ";exec="+c.Nonce):
		if p.job != nil {
			p.rec.Attention.Collected()
		}
		if !ends {
			return true
		}
		c.Output.To = 0
		p.mark(vt.Event{Text: "D;" + code + ";exec=" + c.Nonce, Offset: e.Offset}, now)
	case e.Text == shellmarks.OutputEnd:
		return true
	}
	return false
}

// await waits until done, which is called with mu held, reports true. It gives up if ctx or the pane ends.
func (p *Pane) await(ctx context.Context, done func() bool) bool {
	for {
		news := p.News()
		p.mu.Lock()
		ok := done()
		if p.mu.Unlock(); ok || news == nil {
			return ok
		}
		select {
		case <-ctx.Done():
			return false
		case <-news:
		}
	}
}

// awaitEditor gives zsh and fish a moment to start reading keys. The kernel would echo what came before, and they would again.
func (p *Pane) awaitEditor(ctx context.Context) {
	for began := time.Now(); time.Since(began) < editorGrace && ctx.Err() == nil; time.Sleep(200 * time.Microsecond) {
		p.mu.Lock()
		s := &p.rec.Shell
		ready := s.Kind == "" || s.Kind == "dash" || s.Phase != atPrompt || !p.tty.Canonical()
		if p.mu.Unlock(); ready {
			return
		}
	}
}

// Exec is one caller's turn at running a command in a pane.
type Exec struct {
	Pane *Pane
	job  *job
}

// Reserve waits for any other exec in the pane to end. Release must follow.
func (p *Pane) Reserve(ctx context.Context) (*Exec, error) {
	for {
		x, busy := p.tryReserve()
		if x != nil {
			return x, nil
		}
		select {
		case <-ctx.Done():
			return nil, proto.Errorf(proto.CodeBusy, "another exec has had %s all this time, so nothing was typed; wait for it, or use another pane", p.Info().Name)
		case <-busy:
		}
	}
}

func (p *Pane) tryReserve() (x *Exec, busy <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.executing != nil {
		return nil, p.executing
	}
	p.executing = make(chan struct{})
	return &Exec{Pane: p}, nil
}

// Release lets the next exec in. A command that has begun runs on; one that has not, never will.
func (x *Exec) Release() {
	p := x.Pane
	p.mu.Lock()
	defer p.mu.Unlock()
	if x.job != nil && !x.job.begun {
		p.script("").Remove()
	}
	close(p.executing)
	p.executing, p.job = nil, nil
}

// Start types a command at the shell's prompt, or types nothing and says why.
func (x *Exec) Start(ctx context.Context, from *Caller, text string, force bool) (proto.Executed, error) {
	p := x.Pane
	if err := p.awaitPrompt(ctx, from); err != nil {
		return proto.Executed{}, err
	}
	if force {
		if err := p.clearLine(ctx, from); err != nil {
			return proto.Executed{}, err
		}
	}
	_, err := p.send(ctx, from, func() ([]part, error) {
		s := &p.rec.Shell
		if s.Phase != atPrompt {
			return nil, p.errBusy("another command")
		} else if by, _ := p.draftedBy(); p.lineInUse() {
			return nil, p.errDraft(by, "--force erases it")
		}
		script := p.script(rand.Text())
		if err := script.Write(text, from.Name); err != nil {
			return nil, fmt.Errorf("writing the command to a file: %w; free some space on the disk", err)
		}
		x.job = &job{script: script, command: text, result: proto.Executed{Pane: p.ID, Name: p.rec.Name, Offset: p.term.Offset()}}
		if p.job, s.Ahead, s.Command = x.job, false, (command{Nonce: script.Nonce}); p.log != nil {
			s.Command.Line = cutLine(text)
		}
		line := script.Line() + "\r"
		if p.rec.Draft.Answered {
			line = "\x15" + line
		}
		return []part{{data: []byte(line), kinds: attention.Wrote | attention.Entered | attention.Cleared}}, nil
	})
	return proto.Executed{Pane: p.ID, Name: p.Info().Name}, err
}

// clearLine cancels what is on the shell's line, in any editor and mode, and waits for the prompt after that.
func (p *Pane) clearLine(ctx context.Context, from *Caller) error {
	var before int64
	sent, err := p.send(ctx, from, func() ([]part, error) {
		if before = p.rec.Shell.Input; p.rec.Shell.Phase != atPrompt || !p.lineInUse() {
			return nil, nil
		}
		cancel := part{data: []byte("\x03"), kinds: attention.Cancelled | attention.Cleared}
		if !p.rec.Draft.Escaped {
			return []part{cancel}, nil
		}
		// With vi's keys fish stays in its command mode through Ctrl-C. And an editor may yet be waiting for the key after Escape.
		cancel.pause = escapeDelay
		return []part{{data: []byte("ii"), kinds: attention.Wrote}, cancel}, nil
	})
	if err != nil || sent.Bytes == 0 {
		return err
	}
	patience, cancel := context.WithTimeout(ctx, promptGrace)
	defer cancel()
	p.await(patience, func() bool { return p.rec.Shell.Input > before })
	return p.awaitPrompt(ctx, from)
}

// awaitPrompt returns when the pane's own shell is in the foreground, at its first prompt for a command.
func (p *Pane) awaitPrompt(ctx context.Context, from *Caller) error {
	p.mu.Lock()
	s, grace, err := &p.rec.Shell, promptGrace, p.takesInput(from)
	marked, ahead := s.Kind != "", s.Ahead
	if s.Phase == starting {
		grace = max(grace, time.Until(p.launchedAt.Add(startGrace)))
	}
	if p.mu.Unlock(); err != nil {
		return err
	} else if !marked {
		return p.errUnmarked()
	}
	patience, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	ready := p.await(patience, func() bool { return s.Phase == atPrompt })
	if ready && ahead {
		time.Sleep(aheadGrace)
		ready = p.await(patience, func() bool {
			return s.Phase == atPrompt && (s.marksStart() || p.term.Offset() == s.Input) // or else it printed a prompt of its own
		})
	}
	p.awaitEditor(ctx)
	view := p.foreground()
	p.mu.Lock()
	defer p.mu.Unlock()
	own := view.Group == p.rec.PID && foreground.IsShell(view.Job)
	switch {
	case ready && own:
		return nil
	case p.tty == nil:
		return p.errEnded()
	case !own:
		return p.errBusy(describeJob(view.Job))
	case s.Phase == starting:
		return p.errBusy("its shell's start-up files")
	case s.Phase != running && s.Phase != atPrompt:
		return proto.Errorf(proto.CodeBusy, "the shell in %s is waiting for the rest of a command, so nothing was typed; finish it, or cancel it with `purser send %[1]s --key C-c`", p.rec.Name)
	}
	what := "a command"
	if s.Command.Line != "" {
		what = fmt.Sprintf("%.60q", s.Command.Line)
	}
	return proto.Errorf(proto.CodeBusy, "%v. If it shows a prompt all the same, a command has taken away the shell's marks, so use a new pane", p.errBusy(what))
}

func (p *Pane) errBusy(what string) error {
	return proto.Errorf(proto.CodeBusy, "%s is running %s, so nothing was typed; wait with `purser wait %[1]s --until idle`, or type into it with `purser send`", p.rec.Name, what)
}

func (p *Pane) errUnmarked() error {
	if p.origin != nil {
		return p.errAdopted("exec cannot tell where a command begins and ends", "use `purser send` and `purser wait --match`, or leave out the pane to use a work pane")
	}
	return proto.Errorf(proto.CodeBusy, "%s is running %s, and exec needs a pane that was started as bash, zsh, fish or dash, with panes.shell_marks on; leave out the pane to use a work pane, or use `purser send`",
		p.Info().Name, describeJob(p.foreground().Job))
}

// Follow passes each the command's output as it comes, and returns when it has ended or ctx has. If that
// was by a deadline, the result says so.
func (x *Exec) Follow(ctx context.Context, each func(output string) error) (proto.Executed, error) {
	p, j := x.Pane, x.job
	starting, cancel := context.WithTimeout(ctx, startGrace)
	defer cancel()
	var begun, over bool
	if p.await(starting, func() bool { begun, over = j.begun, j.ended; return begun || over }); !begun && over {
		return proto.Executed{}, proto.Errorf(proto.CodeFailed, "the shell in %s did not start the command, and now will not; `purser screen %[1]s` shows why", p.Info().Name)
	} else if !begun {
		return proto.Executed{}, proto.Errorf(proto.CodeFailed, "the shell in %s has not said that it started the command, so that may or may not have run; look at `purser screen %[1]s` before trying again", p.Info().Name)
	}
	for last := false; ; {
		var raw []byte
		last = last || !p.await(ctx, func() bool { raw = j.take(j.ended); return len(raw) > 0 || j.ended }) || ctx.Err() != nil
		p.mu.Lock()
		if last && p.job == j {
			p.job, j.result.NextOffset = nil, p.term.Offset()
		}
		if len(raw) == 0 {
			raw = j.take(last || j.ended)
		}
		result, ended := j.result, j.ended
		if p.mu.Unlock(); len(raw) > 0 {
			text, _ := vt.Plain(raw, 0)
			if err := each(j.script.WithoutJobs(j.command, j.script.Tidy(string(text)))); err != nil {
				return result, err
			}
			continue
		}
		if result.TimedOut = !ended && errors.Is(context.Cause(ctx), context.DeadlineExceeded); ended || result.TimedOut {
			return result, nil
		}
		return result, p.errStopped(ctx)
	}
}
