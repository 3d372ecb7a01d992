package claws

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

const workName = "claws-work"

func (s *Server) send(ctx context.Context, r request) (reply, error) {
	args := struct {
		Text    string `json:"text"`
		Newline bool   `json:"newline"`
		Paste   *bool  `json:"paste"`
		Strict  bool   `json:"strict"`
	}{Newline: true}
	if err := r.args(&args); err != nil {
		return nil, err
	}
	t, err := s.find(r)
	if err != nil {
		return nil, err
	}
	sent, err := s.Client.Send(ctx, t.ref(), client.Input{Text: []byte(args.Text), Enter: args.Newline, Paste: args.Paste, Strict: args.Strict})
	if err != nil {
		return nil, orUnknown(r, err)
	}
	mode := "unwrapped"
	if t.Copy != "" {
		mode = "wrapped"
	}
	return &struct {
		header
		Mode    string `json:"mode"`
		Warning string `json:"warning,omitempty"`
	}{Mode: mode, Warning: sent.Warning}, nil
}

// outcome is what a command did. ExitCode is null while it runs, and Truncated says that the start of Output is left out.
type outcome struct {
	TerminalID  string `json:"terminalId,omitempty"`
	CommandLine string `json:"commandLine"`
	Output      string `json:"output"`
	ExitCode    *int   `json:"exitCode"`
	Truncated   bool   `json:"truncated"`
}

// executed has the outcome twice: at the top, where 0.8 puts it, and in the event, where 0.7 does.
type executed struct {
	header
	outcome
	Event *event `json:"event,omitempty"`
}

// exec runs a command once before, if it is not nil, has been closed. The wait counts towards the timeout.
func (s *Server) exec(ctx context.Context, r request, before <-chan struct{}) (reply, error) {
	var args struct {
		Command   string `json:"command"`
		TimeoutMs count  `json:"timeoutMs"`
	}
	if err := r.args(&args); err != nil {
		return nil, err
	}
	config := s.config.Load()
	timeout := config.ExecTimeout
	if args.TimeoutMs > 0 {
		timeout = time.Duration(args.TimeoutMs.upTo(math.MaxInt32)) * time.Millisecond
	}
	deadline, body := time.Now().Add(timeout), &executed{outcome: outcome{CommandLine: args.Command}}
	timedOut := func(detail string) error {
		return worded(proto.CodeTimeout, fmt.Sprintf("exec timeout after %dms", timeout.Milliseconds()), detail)
	}

	t, work, err := s.execTarget(r)
	if err != nil {
		return nil, err
	} else if before != nil {
		select {
		case <-before:
		case <-time.After(timeout):
			return body, timedOut("an earlier exec had the terminal all this time, so nothing was typed")
		}
	}
	output := tail{limit: config.MaxOutput}
	left := max(time.Until(deadline), time.Millisecond) // to the daemon, 0 means its default
	result, failure := s.Client.Exec(ctx, t.ref(), proto.ExecArgs{Command: args.Command, Seconds: left.Seconds(), Work: work}, output.add)
	switch code := proto.CodeOf(failure); {
	case (code == proto.CodeBusy || code == proto.CodeFailed || code == proto.CodeTimeout) && time.Now().After(deadline):
		failure = timedOut(failure.Error())
	case result.TimedOut:
		failure = timedOut("the command runs on, and poll will have its result")
	case result.Pane == "" && given(r.ID):
		return nil, orUnknown(r, failure)
	case result.Pane == "":
		return nil, failure
	}

	// Whatever went wrong from here on, the script is owed the output that there was.
	if !given(r.ID) && result.Pane != "" {
		t, err = s.enterWork(result, work.Name)
	}
	if t.Number != 0 {
		body.TerminalID = t.id()
	}
	body.Output, body.ExitCode, body.Truncated = output.String(), result.ExitCode, result.Truncated || output.cut()
	if s.copies.catchUp(ctx, t, result.NextOffset); failure != nil {
		return body, failure
	}
	body.Event = &event{s.seqOf(ctx, result), nameOf(t, result.Name), body.outcome, result.StartedAt.UnixMilli(), result.EndedAt.UnixMilli()}
	return body, err
}

// execTarget returns the terminal that a request names, or one with no pane and how to make a work pane.
func (s *Server) execTarget(r request) (t terminal, work proto.NewArgs, err error) {
	if given(r.ID) {
		t, err = s.find(r)
		return t, work, err
	}
	work = s.program(createArgs{})
	work.Name, err = s.workFamily()
	return terminal{Machine: s.Machine}, work, err
}

// workFamily names this workspace's work panes. Two workspaces must not share one, or a command from
// one would run in the other's directory. The first to ask on its own machine has the plain name.
func (s *Server) workFamily() (name string, err error) {
	host, _ := os.Hostname() // it only tells apart the same path on two machines
	sum := sha256.Sum256([]byte(host + ":" + s.Workspace))
	err = s.ledger.update(func(r *records) {
		if s.Machine == "" && (r.WorkOwner == "" || r.WorkOwner == s.Workspace) {
			r.WorkOwner, name = s.Workspace, workName
		} else {
			name = fmt.Sprintf("%s.%x", workName, sum[:3])
		}
	})
	return name, err
}

// enterWork records a work pane, under the name that scripts expect.
func (s *Server) enterWork(result proto.Executed, family string) (t terminal, err error) {
	err = s.ledger.update(func(r *records) {
		entry := s.ledger.entry(r, result.Pane)
		if rest, ok := strings.CutPrefix(result.Name, family); ok && family != workName {
			entry.Label, entry.Standin = workName+rest, result.Name
		}
		t = *entry
	})
	if err != nil {
		return terminal{}, fmt.Errorf("the command ran, but its terminal has no id: %w", err)
	}
	return t, nil
}

// seqOf returns the number under which poll has a command, or 0 if that cannot be had.
func (s *Server) seqOf(ctx context.Context, result proto.Executed) (seq uint64) {
	const latest = 64 // other callers may have had their turns since
	args := proto.EventsArgs{Pane: result.Pane, Kinds: []proto.EventKind{proto.EventCommand}, Limit: latest, Newest: true, MaxOutput: -1}
	_ = s.Client.Events(ctx, s.Machine, args, func(page proto.Events) error { // the result is worth having without it
		for _, e := range page.Events {
			if e.Kind == proto.EventCommand && e.Offset == result.Offset {
				seq = e.Seq
			}
		}
		return nil
	})
	return seq
}

// tail keeps the last limit bytes of some text, which is where a command says how it went.
type tail struct {
	limit, total int
	text         []byte
}

func (t *tail) add(text string) {
	if t.text, t.total = append(t.text, text...), t.total+len(text); len(t.text) > 2*t.limit {
		t.text = slices.Delete(t.text, 0, len(t.text)-t.limit)
	}
}

func (t *tail) cut() bool { return t.total > t.limit }

func (t *tail) String() string {
	return strings.ToValidUTF8(string(t.text[max(len(t.text)-t.limit, 0):]), "")
}
