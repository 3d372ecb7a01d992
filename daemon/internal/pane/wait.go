package pane

import (
	"bytes"
	"context"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/vt"
	"github.com/purserhq/purser/proto"
)

const (
	// An unfinished line is searched once it has stood for lineRest, so that a match is not cut short.
	lineRest = 50 * time.Millisecond
	// maxEcho bounds the text of a send whose echo is looked for.
	maxEcho = 16 << 10
)

// inputTurn is what has happened since input was last submitted.
type inputTurn struct {
	// Offset is where the output then stood.
	Offset int64 `json:"offset,omitempty"`
	// Reached holds, for each of states, one more than the offset at which the pane last came to it; or 0.
	Reached [4]int64 `json:"reached,omitzero"`
	// Code is the exit code of the command whose end was the last done or failed.
	Code *int `json:"code,omitempty"`
}

// stateIndex gives the place in Reached of a state that can be left over from an earlier turn, or -1.
func stateIndex(state proto.State) int {
	return slices.Index([]proto.State{proto.NeedsYou, proto.Idle, proto.Done, proto.Failed}, state)
}

// beginTurn forgets the last turn. noEcho says that the input's echo is not to be sought as text.
func (p *Pane) beginTurn(noEcho bool) {
	p.rec.Attention.News() // what typing did to the state is not yet the program's answer
	if p.rec.Turn, p.turns = (inputTurn{Offset: p.term.Offset()}), p.turns+1; noEcho {
		// The kernel echoes the lines after the first at once, where dash has yet to mark a prompt for them.
		if _, p.echo, _ = strings.Cut(p.echo, "\n"); p.rec.Shell.marksStart() {
			p.echo = ""
		}
	} else if p.echo != "" {
		p.rec.Turn.Offset = p.echoAt
	}
	p.turnEcho, p.echo, p.worked = p.echo, "", false
}

// expectEcho says that a send begins, with these bytes.
func (p *Pane) expectEcho(data []byte) {
	data = bytes.TrimSuffix(bytes.TrimPrefix(data, []byte(pasteStart)), []byte(pasteEnd))
	p.echo, p.echoAt = string(data[:min(len(data), maxEcho)]), p.term.Offset()
}

// reach says that the pane has come to a state.
func (p *Pane) reach(state proto.State) {
	t := &p.rec.Turn
	if state == proto.Working || state == proto.Done || state == proto.Failed { // an earlier result is no longer the last
		t.Reached[stateIndex(proto.Done)], t.Reached[stateIndex(proto.Failed)] = 0, 0
	}
	if i := stateIndex(state); i >= 0 {
		t.Reached[i] = p.term.Offset() + 1
	} else if state == proto.Working {
		p.worked, t.Code = true, nil
	}
	p.wakeReaders()
}

func (p *Pane) noteTurn() {
	for _, state := range p.rec.Attention.News() {
		// The kernel can see a shell at work between a command's end and its prompt.
		if state != proto.Working || p.rec.Turn.Code == nil || p.rec.Attention.Status.Source != proto.SourceKernel {
			p.reach(state)
		}
	}
}

// reached reports whether the pane has come to a state in this turn, at or after an offset.
func (p *Pane) reached(state proto.State, from int64) bool {
	t := &p.rec.Attention
	switch i := stateIndex(state); {
	case state == proto.Exited:
		return p.rec.Exit != nil
	case i < 0:
		return t.Status.State == state || state == proto.Working && p.worked
	case state == proto.Idle && t.Status.State == state && t.Status.Source == proto.SourceKernel: // which says nothing twice
		return p.lookedAt.After(p.typedAt)
	case p.rec.Turn.Reached[i] <= from:
		return false
	}
	return state == proto.Done || state == proto.Failed || t.Status.State == state || state == proto.Idle && p.rec.Shell.Phase == atPrompt && t.Resting()
}

// Wait returns when the pane reaches one of some states, or prints a line that matches, in this turn or
// else from an offset on. pattern may be nil. Nothing before floor is searched.
func (p *Pane) Wait(ctx context.Context, states []proto.State, pattern *regexp.Regexp, from *int64, floor func() int64) (proto.Waited, error) {
	p.mu.Lock()
	s, since := search{pane: p, pattern: pattern, at: p.rec.Turn.Offset, turn: -1}, int64(0)
	if p.mu.Unlock(); from != nil {
		s.at, since = *from, *from
	}
	if pattern != nil && p.log == nil {
		return proto.Waited{}, proto.Errorf(proto.CodeRefused, "%s is not logged, so its output cannot be searched; wait for a state with --until", p.Info().Name)
	}
	for settled := false; ; {
		news, ahead := p.News(), false
		var rest <-chan time.Time
		p.mu.Lock()
		status := p.rec.Attention.Status
		waited := proto.Waited{Pane: p.ID, State: status.State, Message: status.Message, ExitCode: p.rec.Exit, NextOffset: p.term.Offset()}
		i := slices.IndexFunc(states, func(state proto.State) bool { return p.reached(state, since) })
		if i >= 0 && states[i] != proto.Exited && p.rec.Exit == nil {
			waited.ExitCode, ahead = p.rec.Turn.Code, p.rec.Shell.Ahead && p.rec.Shell.Phase == atPrompt
		}
		p.mu.Unlock()
		if pattern != nil {
			if s.at = max(s.at, floor()); s.run(ctx, &waited, settled || news == nil || i >= 0) {
				return waited, nil
			} else if s.unfinished && !settled {
				rest = time.After(lineRest)
			}
		}
		switch {
		case i >= 0 && ahead && !settled: // the next command may be about to start
			time.Sleep(aheadGrace)
			p.lookAhead()
			settled = true
			continue
		case i >= 0:
			waited.State = states[i]
			return waited, nil
		case news == nil && waited.ExitCode != nil:
			return waited, proto.Errorf(proto.CodeExited, "the program in %s ended first, with code %d; `purser read %[1]s` shows what it printed", p.Info().Name, *waited.ExitCode)
		case news == nil:
			return waited, p.errStopped(ctx)
		}
		select {
		case <-ctx.Done():
			return waited, context.Cause(ctx)
		case <-rest:
			settled = true
		case <-news:
			settled = false
			time.Sleep(pauseStep) // gather a little, rather than look at each byte of a flood
		}
	}
}

// lookAhead finds out whether what was typed ahead is now running, which dash does not mark.
func (p *Pane) lookAhead() {
	l := p.look()
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := &p.rec.Shell; !s.marksStart() && s.Phase == atPrompt && len(l.Job) > 0 && !l.Launched {
		p.reach(proto.Working)
	}
}

// errStopped says why the daemon let go of a running pane.
func (p *Pane) errStopped(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return proto.Errorf(proto.CodeClosed, "the pane was closed")
}

// search looks through a pane's output for a line.
type search struct {
	pane    *Pane
	pattern *regexp.Regexp
	// at is the start of the first line that is not done with. unfinished says that some of it is in.
	at         int64
	unfinished bool
	cols       int
	// echo holds the lines that were sent in this turn and have not yet come back, from the offset echoAt on.
	turn   int
	echo   []string
	echoAt int64
}

// bounds returns the end of what can be searched now, and the echo of a shell's command line.
func (s *search) bounds() (end int64, echo span) {
	p := s.pane
	p.mu.Lock()
	defer p.mu.Unlock()
	if s.turn != p.turns {
		s.turn, s.echoAt, s.echo = p.turns, p.rec.Turn.Offset, strings.FieldsFunc(p.turnEcho, func(r rune) bool { return r == '\n' || r == '\r' })
	}
	sh := &p.rec.Shell
	if p.rec.Exit == nil && (sh.Phase == entered || sh.Phase == atMore || sh.Phase == atPrompt && p.rec.Draft.Touched) {
		return sh.Input, sh.Echo
	}
	return math.MaxInt64, sh.Echo
}

// run searches what is new, and fills in a match. An unfinished line counts only if it has settled.
func (s *search) run(ctx context.Context, found *proto.Waited, settled bool) bool {
	end := s.pane.log.End()
	limit, echo := s.bounds()
	end = min(end, limit)
	for s.unfinished = false; s.at < end && ctx.Err() == nil; {
		to := end
		if echo.From <= s.at && s.at < echo.To {
			s.at = echo.To
			continue
		} else if s.at < echo.From {
			to = min(to, echo.From)
		}
		raw, start, cols := s.pane.log.Read(s.at, int(min(to-s.at, maxPart)))
		if s.cols = cols; start != s.at { // a gap
			s.at = start
			continue
		}
		whole := bytes.LastIndexByte(raw, '\n') + 1
		if s.unfinished = whole == 0 && s.at+int64(len(raw)) == end && len(raw) < maxPart; s.unfinished {
			return settled && s.lines(raw, found, false)
		} else if whole > 0 {
			raw = raw[:whole]
		}
		if s.lines(raw, found, true) {
			return true
		}
		s.at += int64(len(raw))
	}
	return false
}

func (s *search) lines(raw []byte, found *proto.Waited, final bool) bool {
	next := s.at
	for rawLine := range bytes.Lines(raw) {
		text, _ := vt.Plain(rawLine, s.cols)
		next += int64(len(rawLine))
		for line := range strings.SplitSeq(strings.TrimSuffix(string(text), "\n"), "\n") {
			searched := line
			if len(s.echo) > 0 && next > s.echoAt {
				before, after, echoed := strings.Cut(line, s.echo[0])
				if searched = before + after; echoed && final {
					s.echo = s.echo[1:]
				}
				if echoed && after == "" || !final && line != "" && strings.HasPrefix(s.echo[0], line) {
					continue
				}
			}
			if groups := s.pattern.FindStringSubmatch(searched); groups != nil {
				found.Line, found.Groups, found.NextOffset = line, groups, next
				return true
			}
		}
	}
	return false
}
