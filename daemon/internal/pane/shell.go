package pane

import (
	"bytes"
	"cmp"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/attention"
	"github.com/purserhq/purser/daemon/internal/shellmarks"
	"github.com/purserhq/purser/daemon/internal/vt"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
)

// What is kept of a command's line, in bytes, and how far up the screen its prompt is sought, in rows.
const maxCommandLine, maxCommandRows = 4096, 100

// phase is how far a shell has got with a command.
type phase string

const (
	starting phase = ""
	atPrompt phase = "prompt"
	atMore   phase = "more" // the prompt for the rest of a command
	entered  phase = "entered"
	running  phase = "running"
)

// shell follows the commands of a pane's shell, by its marks and by what is typed at it.
type shell struct {
	// Kind names the shell, if it was started with Purser's marks.
	Kind  string `json:"kind,omitempty"`
	Phase phase  `json:"phase,omitempty"`
	// Prompt is the text before the cursor, and Input the offset, where the last prompt ended.
	Prompt string `json:"prompt,omitempty"`
	Input  int64  `json:"input,omitempty"`
	// Echo is the last run of output that was the echo of a command line.
	Echo span `json:"echo,omitzero"`
	// Ahead says that a line was entered while there was no prompt, and may yet be read as a command.
	Ahead   bool    `json:"ahead,omitempty"`
	Command command `json:"command,omitzero"`
}

// span is a run of a pane's output.
type span struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// command is the one being entered or run.
type command struct {
	Line   string    `json:"line,omitempty"`
	By     string    `json:"by,omitempty"`
	Began  time.Time `json:"began,omitzero"`
	Output span      `json:"output,omitzero"`
	// Written says that the line was not empty, even if it cannot be read.
	Written bool `json:"written,omitempty"`
	// Nonce is set for an exec. Once that has begun, a mark without it is only more of its output.
	Nonce string `json:"nonce,omitempty"`
}

func (s *shell) prompting() bool { return s.Phase == atPrompt || s.Phase == atMore }

// marksStart reports whether the shell marks where a command starts. In dash, the echo of Enter stands for that.
func (s *shell) marksStart() bool { return s.Kind != "dash" }

func (p *Pane) shellTyped(from *Caller, kinds attention.Typing) {
	switch s, submitted := &p.rec.Shell, kinds&attention.Entered != 0; {
	case submitted && s.prompting():
		s.Phase, s.Command.By = entered, from.Name
	case submitted:
		s.Ahead = true
	case kinds&attention.Cancelled != 0 && kinds&attention.Cleared != 0 && s.prompting(): // Ctrl-C
		s.Command, s.Ahead = command{}, false
	}
}

// toEndOfEcho cuts output after the echo of a line that was entered in dash, so that the screen can be read there.
func (p *Pane) toEndOfEcho(output []byte) []byte {
	if s := &p.rec.Shell; s.Phase == entered && !s.marksStart() {
		if i := bytes.IndexByte(output, '\n'); i >= 0 {
			return output[:i+1]
		}
	}
	return output
}

// watchCommand takes output that the screen has just had.
func (p *Pane) watchCommand(output []byte) {
	if p.job != nil {
		p.job.capture(output)
	}
	if s := &p.rec.Shell; s.Phase == entered && !s.marksStart() && bytes.HasSuffix(output, []byte("\n")) {
		p.beginCommand("", p.term.Offset())
	}
}

// mark takes an OSC 133 mark, with the screen as it then was. It reports whether the mark is the shell's own.
func (p *Pane) mark(e vt.Event, now time.Time) bool {
	s := &p.rec.Shell
	if s.Command.Nonce != "" && !p.execMark(e, now) {
		return false
	}
	switch kind, rest, _ := strings.Cut(e.Text, ";"); {
	case kind == "A" && strings.Contains(rest, "k=s"):
		if s.Phase == entered {
			p.addLine()
		}
		s.Phase, s.Input = atMore, e.Offset
	case kind == "A":
		if p.rec.Draft.Taken || p.rec.Draft.Alternate {
			p.rec.Draft = draft{}
		}
		if s.Phase == entered {
			s.Echo = span{s.Input, e.Offset}
		}
		s.Phase, s.Input, s.Prompt, s.Command = atPrompt, e.Offset, "", command{}
		p.reach(proto.Idle)
	case kind == "B" && p.log != nil:
		rows := p.rowsToCursor()
		s.Input, s.Prompt = e.Offset, proto.Clean(rows[len(rows)-1], maxCommandLine)
	case kind == "B":
		s.Input = e.Offset
	case e.Text == shellmarks.OutputStart && s.Command.Nonce == "":
		s.Command.Output.From = e.Offset
	case kind == "C" && s.Command.Began.IsZero():
		_, line, _ := strings.Cut(rest, "cmdline_url=")
		p.beginCommand(line, e.Offset)
	case kind == "D":
		if s.Phase == atPrompt && s.Ahead && !s.marksStart() { // it was echoed before its prompt, so its line is not known
			s.Command = command{Began: now, Output: span{From: s.Input}}
		}
		field, _, _ := strings.Cut(rest, ";")
		if code, err := strconv.Atoi(field); err == nil {
			p.endCommand(code, e.Offset)
		}
	case e.Text == shellmarks.OutputEnd:
		s.Command.Output.To = e.Offset
	}
	return true
}

// beginCommand says that output starts at an offset. reported is the line as the shell gave it, if it did.
func (p *Pane) beginCommand(reported string, at int64) {
	s := &p.rec.Shell
	if s.Phase, s.Echo = running, (span{s.Input, at}); s.Command.Nonce != "" {
		return // its own mark follows
	}
	if line, err := url.PathUnescape(reported); reported != "" && err == nil && p.log != nil {
		s.Command.Line = cutLine(line)
	} else {
		p.addLine()
	}
	if s.marksStart() || s.Command.Line != "" || s.Command.Written || p.log == nil {
		s.Command.Began, s.Command.Output = p.reg.settings.Now(), span{From: at}
	}
	p.reach(proto.Working)
	p.dirty = true
}

// addLine adds what stands between the last prompt and the cursor to the command. A pane that is not
// logged keeps that off the disk too.
func (p *Pane) addLine() {
	s := &p.rec.Shell
	if p.log == nil {
		return
	}
	lines := p.rowsToCursor()
	lines = lines[:max(len(lines)-1, 1)] // the cursor is on the row after
	for i := len(lines) - 1; i >= 0; i-- {
		if line, ok := strings.CutPrefix(strings.TrimLeft(lines[i], " "), s.Prompt); ok {
			lines[i] = strings.TrimLeft(line, " ")
			s.Command.Line = cutLine(strings.TrimSpace(s.Command.Line + "\n" + strings.Join(lines[i:], "\n")))
			return
		}
	}
}

// rowsToCursor returns the last lines down to the cursor's, with wrapped rows joined.
func (p *Pane) rowsToCursor() []string {
	state := p.term.State()
	var rows []screen.Line
	if !p.rec.Shell.prompting() { // a prompt is never so long
		rows = p.term.History(state.Top, max(maxCommandRows-state.Cursor.Y, 0), maxLines, 0)
	}
	for y := range state.Cursor.Y + 1 {
		rows = append(rows, p.term.Row(y))
	}
	var lines []string
	var line []byte
	for y, row := range rows {
		last := y == len(rows)-1
		for x, cell := range row.Cells() {
			if !last || x < state.Cursor.X {
				line = append(line, cell.Text...)
			}
		}
		if last || !row.Wrapped() {
			lines, line = append(lines, strings.TrimRight(string(line), " ")), line[:0]
		}
	}
	return lines
}

func cutLine(line string) string {
	if len(line) > maxCommandLine {
		line = line[:maxCommandLine] + "…"
	}
	return strings.ToValidUTF8(line, "")
}

// endCommand records the end of the running command, if there is one.
func (p *Pane) endCommand(code int, at int64) {
	c := p.rec.Shell.Command
	if p.rec.Shell.Command = (command{}); c.Nonce != "" {
		p.script(c.Nonce).Remove()
	}
	c.Output.To = cmp.Or(c.Output.To, at)
	now := p.reg.settings.Now()
	if p.job != nil {
		p.job.finish(c, code, now)
		p.job = nil
	}
	if c.Began.IsZero() {
		return
	}
	p.record(proto.Event{Kind: proto.EventCommand, Command: c.Line, By: c.By, ExitCode: &code, StartedAt: c.Began, EndedAt: now, Offset: c.Output.From, NextOffset: c.Output.To})
	if code == 0 {
		p.reach(proto.Done)
	} else {
		p.reach(proto.Failed)
	}
	p.rec.Turn.Code = &code
}
