package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

func sendTool() tool {
	return tool{
		name: "send", title: "Type into a pane", effect: runs,
		description: "Type into whatever runs in a pane: the text, then the keys, then Enter if enter is true. It does not wait for a response, so follow it with wait. " +
			"Look at the screen first if you do not know what is running. For a shell command, exec is simpler. If a key's name is unknown, nothing is typed.",
	}
}

type sendArgs struct {
	Pane  string   `json:"pane" jsonschema:"NAME, or MACHINE/NAME."`
	Text  string   `json:"text,omitempty" jsonschema:"Typed exactly as it is. Several lines go as one paste, if the program takes pastes."`
	Keys  []string `json:"keys,omitempty" jsonschema:"Keys by their tmux names: C-c, C-d, M-x, Escape, Tab, BSpace, Up, Down, Left, Right, Home, End, PPage, NPage, F5, Enter."`
	Enter bool     `json:"enter,omitempty" jsonschema:"Press Enter last. Use this to submit, not a newline in the text."`
	Paste *bool    `json:"paste,omitempty" jsonschema:"false types several lines as keys; true pastes even one line."`
	Force bool     `json:"force,omitempty" jsonschema:"Type even into a person's half-typed line. Only if the user says so."`
}

type sent struct {
	Bytes  int    `json:"bytes"`
	Offset int64  `json:"offset" jsonschema:"Give this to read as from, for what the pane prints in response."`
	Note   string `json:"note,omitempty"`
}

func (s *Server) send(ctx context.Context, args sendArgs) (sent, error) {
	if args.Text == "" && len(args.Keys) == 0 && !args.Enter {
		return sent{}, invalid("there is nothing to send; give text, keys or enter")
	} else if err := s.spare(ctx, args.Pane, "you would be typing to yourself as the user"); err != nil {
		return sent{}, err
	}
	result, err := s.Client.Send(ctx, args.Pane, client.Input{Text: []byte(args.Text), Keys: args.Keys, Enter: args.Enter, Paste: args.Paste, Force: args.Force})
	return sent{result.Bytes, result.Offset, when(result.Warning != "", "It was typed; %s.", result.Warning)}, err
}

func timeouts() bound { return between(0.1, MaxWait.Seconds()) }

func execTool() tool {
	return tool{
		name: "exec", title: "Run a command in a pane", effect: runs,
		description: "Run a command in a pane's own shell, and return its output and exit code. A code other than 0 is a result, not an error. " +
			"With no pane it uses a free work pane, or starts one; name the same pane again to keep its directory and variables. " +
			"The pane must be at a shell's prompt. If the time runs out the command runs on. " +
			"It has a terminal, so it may stop at a question or a pager: answer with send. Long output loses its middle, which read still has.",
		bounds: map[string]bound{"timeout_seconds": timeouts(), "max_bytes": outputSizes()},
	}
}

type execArgs struct {
	Command  string  `json:"command" jsonschema:"One or more lines for the pane's shell."`
	Pane     string  `json:"pane,omitempty" jsonschema:"NAME, or MACHINE/NAME. Default: a work pane."`
	Machine  string  `json:"machine,omitempty" jsonschema:"Use a work pane of this machine, which needs operate access. Default: this one."`
	Timeout  float64 `json:"timeout_seconds,omitempty" jsonschema:"Default 180, at most 600."`
	MaxBytes int     `json:"max_bytes,omitempty" jsonschema:"The most output to return. Default 16384, from 256 to 65536."`
	Force    bool    `json:"force,omitempty" jsonschema:"Erase a half-typed line first. Only if you typed it, or the user says so."`
}

type executed struct {
	Pane       string `json:"pane"`
	ExitCode   *int   `json:"exit_code" jsonschema:"null while it is still running."`
	TimedOut   bool   `json:"timed_out"`
	Output     string `json:"output" jsonschema:"Standard output and error together, as plain text."`
	Truncated  bool   `json:"truncated"`
	Offset     int64  `json:"offset" jsonschema:"Where the output starts, for read."`
	NextOffset int64  `json:"next_offset" jsonschema:"Where it ends."`
	Note       string `json:"note,omitempty"`
}

func (s *Server) exec(ctx context.Context, args execArgs) (executed, error) {
	machine, name, err := place(args.Machine, args.Pane)
	if err == nil {
		err = s.spare(ctx, machine+"/"+name, "its shell is busy running you")
	}
	if err != nil {
		return executed{}, err
	}
	run := proto.ExecArgs{Command: args.Command, Seconds: args.Timeout, Force: args.Force}
	if name == "" && s.Client.IsLocal(ctx, machine) {
		run.Work = proto.NewArgs{Name: workName(s.Dir), Dir: s.Dir, BaseEnv: s.Env}
	}
	output := excerpt{limit: cmp.Or(args.MaxBytes, defaultOutput)}
	result, err := s.Client.Exec(ctx, machine+"/"+name, run, output.add)
	text, left := output.text()
	cut := left > 0 || result.Truncated
	return executed{join(machine, result.Name), result.ExitCode, result.TimedOut, text, cut, result.Offset, result.NextOffset, notes(
		when(result.TimedOut, "It is still running. Wait until done or failed and then read from %d, or see the screen in case it asks something, or stop it with the key C-c.", result.NextOffset),
		when(cut, "Some output is left out: read from %d to %d for all of it.", result.Offset, result.NextOffset),
		aboutBinary(text),
	)}, err
}

// workName names the work panes of agents in a directory. A work pane stays where it was started, so
// one that all shared would run this agent's commands in another's project.
func workName(dir string) string {
	sum := sha256.Sum256([]byte(dir))
	if name := fmt.Sprintf("work-%.24s-%x", filepath.Base(dir), sum[:3]); proto.CheckName("pane", name) == nil {
		return name
	}
	return fmt.Sprintf("work-%x", sum[:3])
}

func waitTool() tool {
	return tool{
		name: "wait", title: "Wait for a pane", effect: looks,
		description: "Wait until a pane reaches one of some states or prints a line that matches, whichever is first. " +
			"Everything since Enter was last pressed there counts, so nothing is missed after send, and the echo of what was typed is not searched. " +
			"For an agent's turn or a shell's command, use until [\"done\",\"failed\",\"needs-you\"]; for a server or a REPL, match its ready line or prompt. " +
			"Running out of time is a result, and you can wait again.",
		bounds: map[string]bound{
			"until":           oneOf(proto.Done, proto.Failed, proto.NeedsYou, proto.Idle, proto.Working, proto.Unknown, proto.Exited),
			"timeout_seconds": timeouts(),
		},
	}
}

type waitArgs struct {
	Pane    string        `json:"pane" jsonschema:"NAME, or MACHINE/NAME."`
	Until   []proto.State `json:"until,omitempty" jsonschema:"done or failed: a command or an agent's turn ended. needs-you: it asks something. idle: it is at its prompt. exited: the pane's own program ended."`
	Match   string        `json:"match,omitempty" jsonschema:"A regular expression (RE2: no lookaround), tried on each line of plain text."`
	From    *int64        `json:"from,omitempty" jsonschema:"Count from this offset instead, such as the last wait's next_offset."`
	Timeout float64       `json:"timeout_seconds,omitempty" jsonschema:"Default 180, at most 600."`
}

type waited struct {
	TimedOut   bool        `json:"timed_out"`
	State      proto.State `json:"state"`
	Message    string      `json:"message,omitempty" jsonschema:"What it asks or reports."`
	ExitCode   *int        `json:"exit_code,omitempty" jsonschema:"Of the command or program that ended."`
	Line       string      `json:"line,omitempty" jsonschema:"The line that matched."`
	Groups     []string    `json:"groups,omitempty" jsonschema:"The pattern's groups, from the first."`
	NextOffset int64       `json:"next_offset,omitempty" jsonschema:"Where to go on from, with read or wait."`
	Note       string      `json:"note,omitempty"`
}

func (s *Server) wait(ctx context.Context, args waitArgs) (waited, error) {
	if len(args.Until) == 0 && args.Match == "" {
		return waited{}, invalid("there is nothing to wait for; give until or match")
	} else if err := s.spare(ctx, args.Pane, "you would be waiting for yourself"); err != nil {
		return waited{}, err
	}
	length := cmp.Or(time.Duration(args.Timeout*float64(time.Second)), proto.DefaultExecTimeout)
	patience, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	w, err := s.Client.Wait(patience, args.Pane, proto.WaitArgs{Until: args.Until, Match: args.Match, From: args.From})
	if err != nil && errors.Is(patience.Err(), context.DeadlineExceeded) {
		p, err := s.Client.Pane(ctx, args.Pane)
		return waited{TimedOut: true, State: p.State, Message: p.Message, ExitCode: p.ExitCode, Note: "That has not happened yet. The screen shows where it is; or wait again."}, err
	}
	result := waited{State: w.State, Message: w.Message, ExitCode: w.ExitCode, NextOffset: w.NextOffset}
	var left int
	result.Line, left = clip(w.Line, defaultOutput/2)
	for _, group := range w.Groups[min(1, len(w.Groups)):] {
		text, more := clip(group, defaultOutput/2/len(w.Groups))
		result.Groups, left = append(result.Groups, text), left+more
	}
	result.Note = when(left > 0, "The line is too long to give whole: read what ends at %d.", w.NextOffset)
	return result, err
}
