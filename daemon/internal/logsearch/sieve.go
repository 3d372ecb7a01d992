package logsearch

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// sieve passes over lines that cannot match a pattern. Package regexp follows every possibility at
// each byte, at some tens of MB a second; the sieve is a table of those possibilities, filled in as
// they come up. It may stop at a line that does not match: it takes \b to be true anywhere, and all
// characters outside ASCII to be the same. It is not safe for concurrent use.
type sieve struct {
	// prefix is what every match begins with.
	prefix []byte
	prog   *syntax.Prog
	// A state is a set of instructions. steps holds 256 entries for each: the place in steps of the state
	// after that byte, or else unknown or candidate.
	steps  []int32
	states [][]uint32
	known  map[string]int32
	// start is the state at the start of a line.
	start int32
	seen  []bool
}

const (
	unknown, candidate = -1, -2
	// maxStates bounds the table at 1 MiB. Past that, a line that needs another state is a candidate.
	maxStates = 1024
	// rarePrefix is the length from which looking for the prefix alone is quicker.
	rarePrefix = 4
)

func newSieve(pattern *regexp.Regexp) (*sieve, error) {
	tree, err := syntax.Parse(pattern.String(), syntax.Perl)
	if err != nil {
		return nil, err
	}
	prog, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	s := &sieve{prog: prog, known: map[string]int32{}, seen: make([]bool, len(prog.Inst))}
	if prefix, whole := prog.Prefix(); whole || len(prefix) >= rarePrefix {
		s.prefix = []byte(prefix)
	}
	s.start = s.state([]uint32{uint32(prog.Start)}, true)
	return s, nil
}

// next returns where the first line that may match begins, or -1. text is whole lines.
func (s *sieve) next(text []byte) int {
	for from := 0; ; {
		start, end := from, len(text)
		if len(s.prefix) > 0 {
			at := bytes.Index(text[from:], s.prefix)
			if at < 0 {
				return -1
			}
			start, end = bytes.LastIndexByte(text[:from+at], '\n')+1, from+at+bytes.IndexByte(text[from+at:], '\n')+1
		}
		if at := s.run(text[start:end]); at >= 0 {
			return bytes.LastIndexByte(text[:start+at], '\n') + 1
		} else if from = end; from == len(text) {
			return -1
		}
	}
}

// run returns the place of a byte in the first line that may match, or -1.
func (s *sieve) run(text []byte) int {
	state := s.start
	if state == candidate {
		return 0
	}
	for i := 0; i < len(text); i++ {
		row := (*[256]int32)(s.steps[state:])
		for row[text[i]] == state { // most bytes change nothing, and here none waits for the last one's lookup
			if i++; i == len(text) {
				return -1
			}
		}
		next := row[text[i]]
		if next == unknown {
			next = s.step(state, text[i])
			s.steps[int(state)+int(text[i])] = next
		}
		if state = next; state == candidate {
			return i
		}
	}
	return -1
}

// step works out the state after a byte.
func (s *sieve) step(state int32, b byte) int32 {
	now := s.states[state/256]
	switch {
	case b == '\n':
		if _, matches := s.follow(now, true, true); matches {
			return candidate
		}
		return s.start
	case !utf8.RuneStart(b):
		return state
	}
	next := []uint32{uint32(s.prog.Start)}
	for _, pc := range now {
		if inst := &s.prog.Inst[pc]; takes(inst, b) {
			next = append(next, inst.Out)
		}
	}
	return s.state(next, false)
}

// takes reports whether an instruction may take the character that begins with b.
func takes(inst *syntax.Inst, b byte) bool {
	switch {
	case inst.Op == syntax.InstEmptyWidth:
		return false
	case inst.Op == syntax.InstRuneAny || inst.Op == syntax.InstRuneAnyNotNL:
		return true
	case b < utf8.RuneSelf:
		return inst.MatchRune(rune(b))
	case len(inst.Rune) == 1 && syntax.Flags(inst.Arg)&syntax.FoldCase != 0: // k is also the Kelvin sign
		r := inst.Rune[0]
		return max(r, unicode.SimpleFold(r), unicode.SimpleFold(unicode.SimpleFold(r))) >= utf8.RuneSelf
	}
	return len(inst.Rune) > 0 && inst.Rune[len(inst.Rune)-1] >= utf8.RuneSelf
}

// follow returns the instructions that wait for a character or for the line's end, of those that can be
// reached from pcs without one, and whether a match can.
func (s *sieve) follow(pcs []uint32, atStart, atEnd bool) (waiting []uint32, matches bool) {
	clear(s.seen)
	for todo := slices.Clone(pcs); len(todo) > 0; {
		pc := todo[len(todo)-1]
		if todo = todo[:len(todo)-1]; s.seen[pc] {
			continue
		}
		s.seen[pc] = true
		switch inst := &s.prog.Inst[pc]; inst.Op {
		case syntax.InstMatch:
			return nil, true
		case syntax.InstFail:
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, inst.Out, inst.Arg)
		case syntax.InstCapture, syntax.InstNop:
			todo = append(todo, inst.Out)
		case syntax.InstEmptyWidth:
			if needs := syntax.EmptyOp(inst.Arg); needs&(syntax.EmptyEndLine|syntax.EmptyEndText) != 0 && !atEnd {
				waiting = append(waiting, pc)
			} else if needs&(syntax.EmptyBeginLine|syntax.EmptyBeginText) == 0 || atStart {
				todo = append(todo, inst.Out)
			}
		default:
			waiting = append(waiting, pc)
		}
	}
	return waiting, false
}

// state returns the state that pcs lead to.
func (s *sieve) state(pcs []uint32, atStart bool) int32 {
	waiting, matches := s.follow(pcs, atStart, false)
	slices.Sort(waiting)
	var key []byte
	for _, pc := range waiting {
		key = binary.AppendUvarint(key, uint64(pc))
	}
	state, ok := s.known[string(key)]
	if matches || !ok && len(s.states) == maxStates {
		return candidate
	} else if !ok {
		state = int32(len(s.steps))
		s.known[string(key)], s.states, s.steps = state, append(s.states, waiting), append(s.steps, slices.Repeat([]int32{unknown}, 256)...)
	}
	return state
}
