package pane

import (
	"bytes"
	"cmp"
	"slices"
	"unicode/utf8"

	"github.com/purserhq/purser/daemon/internal/vt"
	"github.com/purserhq/purser/proto"
)

// Read returns a run of the log, from floor on at the earliest.
func (p *Pane) Read(args proto.ReadArgs, floor int64) (proto.Output, error) {
	if _, err := p.Log(); err != nil {
		return proto.Output{}, err
	}
	if args.Limit < 0 {
		return proto.Output{}, proto.Errorf(proto.CodeInvalid, "the limit is negative; give a number of bytes")
	}
	total, from := p.log.End(), args.From
	if from < 0 {
		from = max(total+from, 0)
	} else if from > total {
		return proto.Output{}, proto.Errorf(proto.CodeInvalid, "offset %d is past the end of the log, which is at %d; read from there or earlier", from, total)
	}
	limit := max(min(cmp.Or(args.Limit, proto.MaxRead), proto.MaxRead), utf8.UTFMax)
	out, stuck := p.page(args, from, floor, limit)
	for ; stuck && limit < maxStretch; out, stuck = p.page(args, from, floor, limit) {
		limit *= 2
	}
	return out, nil
}

// maxStretch bounds a page that is made longer than asked for, to get past one escape sequence.
const maxStretch = 4 * proto.MaxRead

// page reads up to limit bytes. It reports stuck if they are all the start of one sequence.
func (p *Pane) page(args proto.ReadArgs, from, floor int64, limit int) (out proto.Output, stuck bool) {
	data, start, cols := p.log.Read(max(from, floor), limit)
	out = proto.Output{Gap: start > from, Total: p.log.End()}
	full := len(data) == limit
	if !args.Raw || args.From < 0 { // an offset inside a character moves on to the next
		for i := 1; i < utf8.UTFMax && len(data) > 0 && !utf8.RuneStart(data[0]); i++ {
			data, start = data[1:], start+1
		}
	}
	// What is cut short waits for the next read, unless no more can come or nothing else is left.
	cut := full && start+int64(len(data)) < out.Total
	open := start+int64(len(data)) == out.Total && p.Info().ExitCode == nil && !p.Closed()
	if args.Raw {
		if whole := wholeCharacters(data); open || cut && whole > 0 {
			data = data[:whole]
		}
		out.Data = data
	} else {
		begun, midLine := p.lookBack(start)
		clean := func(data []byte) ([]byte, int) {
			text, whole := vt.Plain(append(begun, data...), cols)
			return text, max(whole-len(begun), 0)
		}
		var text []byte
		whole := 0
		if i := bytes.LastIndexByte(data, '\n'); cut && i >= 0 { // a line is cleaned whole where it can be
			text, whole = clean(data[:i+1])
		}
		if whole == 0 {
			text, whole = clean(data)
		}
		if first, _, _ := bytes.Cut(data, []byte{'\n'}); args.Follow && midLine && len(text) > 0 && bytes.Contains(bytes.TrimRight(first, "\r"), []byte{'\r'}) {
			text = append([]byte{'\n'}, text...) // another state of a line whose last has been passed on
		}
		if out.Text, stuck = string(text), cut && whole == 0; open || cut && whole > 0 {
			data = data[:whole]
		}
	}
	out.Offset, out.NextOffset = start, start+int64(len(data))
	return out, stuck
}

// lookBack returns the start of an escape sequence that an offset is inside, and whether it is inside a line.
func (p *Pane) lookBack(offset int64) (begun []byte, midLine bool) {
	const reach = 4 << 10
	from := max(offset-reach, 0)
	data, start, _ := p.log.Read(from, int(max(offset-from, 1)))
	if offset == 0 || len(data) == 0 || start+int64(len(data)) != offset {
		return nil, false
	}
	if _, whole := vt.Plain(data, 0); whole < len(data) && data[whole] == 0x1b {
		begun = slices.Clip(data[whole:])
	}
	return begun, data[len(data)-1] != '\n'
}

// wholeCharacters returns how much of data is left without the start of a character at its end.
func wholeCharacters(data []byte) int {
	for i := len(data) - 1; i >= max(len(data)-utf8.UTFMax+1, 0); i-- {
		if utf8.RuneStart(data[i]) && !utf8.FullRune(data[i:]) {
			return i
		}
	}
	return len(data)
}

// News returns a channel that is closed when there is more output, or the pane ends. It returns nil
// if the pane has ended, and so will print no more.
func (p *Pane) News() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped || p.rec.Exit != nil {
		return nil
	}
	if p.news == nil {
		p.news = make(chan struct{})
	}
	return p.news
}

func (p *Pane) wakeReaders() {
	if p.news != nil {
		close(p.news)
		p.news = nil
	}
}
