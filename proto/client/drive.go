package client

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/purserhq/purser/proto"
)

// Input is what to type: the text, then the keys by their tmux names, then Enter. The other fields are
// as in [proto.SendArgs].
type Input struct {
	Text          []byte
	Keys          []string
	Enter         bool
	Paste         *bool
	Strict, Force bool
}

// Send types into a pane, unbroken by anyone else's input. If it fails after typing began, the
// error says how much went in. It is never retried, so nothing is typed twice.
func (c *Client) Send(ctx context.Context, pane string, in Input) (sent proto.Sent, err error) {
	machine, name := Split(pane)
	args := proto.SendArgs{Bytes: len(in.Text), Keys: in.Keys, Enter: in.Enter, Paste: in.Paste, Strict: in.Strict, Force: in.Force}
	s, err := c.open(ctx, machine, proto.Request{Op: proto.OpSend, Pane: name}, args, nil)
	if err != nil {
		return sent, err
	}
	defer s.Close()
	for part := range slices.Chunk(in.Text, inputFrame) {
		if s.WriteFrame(proto.FrameInput, part) != nil {
			break // the read says why
		}
	}
	if err = s.next(ctx, &sent); proto.CodeOf(err) == proto.CodeUnreachable {
		err = proto.Errorf(proto.CodeUnreachable, "the connection was lost, so the input may or may not have gone in; look at the pane before sending it again")
	}
	clean(&sent.Warning)
	return sent, err
}

// inputFrame is the most input sent in one frame.
const inputFrame = 64 << 10

// maxExecOutput is how much of the end of a command's output Exec keeps.
const maxExecOutput = 16 << 20

// Exec runs a command in a pane's own shell. If the pane's name is empty, as in "" or "web/", it uses a
// work pane of that machine. A timeout is a result, and no error. Given each, it passes that the output
// as it comes, and keeps none. It is never retried, so nothing runs twice.
func (c *Client) Exec(ctx context.Context, pane string, args proto.ExecArgs, each func(output string)) (result proto.Executed, err error) {
	if !utf8.ValidString(args.Command) {
		return result, proto.Errorf(proto.CodeInvalid, "the command is not UTF-8 text; write other bytes with the shell's escapes")
	}
	machine, name := Split(pane)
	request := proto.Request{Op: proto.OpExec, Pane: name}
	if name == "" {
		request.Op = proto.OpWork
	}
	s, err := c.open(ctx, machine, request, args, &result)
	if err != nil {
		return result, err
	}
	defer s.Close()
	var output []byte
	cut := false
	for done := false; !done && err == nil; {
		var part proto.ExecPart
		if err = s.next(ctx, &part); part.Result != nil {
			result, done = *part.Result, true
		}
		if text := inertText(part.Output); each != nil {
			each(text)
		} else if output = append(output, text...); len(output) > 2*maxExecOutput {
			output, cut = slices.Delete(output, 0, len(output)-maxExecOutput), true
		}
	}
	from := max(len(output)-maxExecOutput, 0)
	clean(&result.Machine, &result.Pane, &result.Name)
	result.Command, result.Output, result.Truncated = args.Command, strings.ToValidUTF8(string(output[from:]), ""), result.Truncated || cut || from > 0
	if proto.CodeOf(err) == proto.CodeUnreachable {
		err = proto.Errorf(proto.CodeUnreachable, "the connection was lost while the command ran in %s; `purser events` will have its result", result.Name)
	}
	return result, err
}

// inertText makes lines from another machine safe to print. They are clean already, unless it lies.
func inertText(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

// Wait returns when a pane reaches a state or prints a match, or else when ctx ends. It goes on
// waiting if the pane is out of reach for up to a minute.
func (c *Client) Wait(ctx context.Context, pane string, args proto.WaitArgs) (waited proto.Waited, err error) {
	machine, name := Split(pane)
	err = resume(ctx, func(reached func()) error {
		s, err := c.open(ctx, machine, proto.Request{Op: proto.OpWait, Pane: name}, args, nil)
		if err != nil {
			return err
		}
		defer s.Close()
		reached()
		return s.next(ctx, &waited)
	})
	clean(&waited.Pane, (*string)(&waited.State), &waited.Message)
	waited.Line = inertText(waited.Line)
	return waited, err
}

// Events passes each a page of a machine's events. With args.Follow it goes on until ctx ends or each
// fails, taking up where it was if the machine is out of reach for up to a minute.
func (c *Client) Events(ctx context.Context, machine string, args proto.EventsArgs, each func(proto.Events) error) error {
	var stop error
	err := resume(ctx, func(reached func()) error {
		var page proto.Events
		s, err := c.open(ctx, machine, proto.Request{Op: proto.OpEvents}, args, &page)
		if err != nil {
			return err
		}
		defer s.Close()
		for reached(); err == nil; err = s.next(ctx, &page) {
			for i := range page.Events {
				e := &page.Events[i]
				clean((*string)(&e.Kind), &e.Machine, &e.Pane, &e.Name, (*string)(&e.State), &e.Message, &e.By)
				e.Command, e.Output = inertText(e.Command), inertText(e.Output)
			}
			if stop = each(page); stop != nil || !args.Follow {
				break
			}
			args.Since, args.Newest, page = page.Cursor, false, proto.Events{}
		}
		return err
	})
	if err != nil {
		return err
	}
	return stop
}

// resume runs attempt, and again if it loses a machine that it had reached, for up to a minute each time.
func resume(ctx context.Context, attempt func(reached func()) error) error {
	const pause, attempts = 250 * time.Millisecond, 240
	for left := 0; ; left-- {
		if err := attempt(func() { left = attempts }); proto.CodeOf(err) != proto.CodeUnreachable || left == 0 {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}
