package native

import (
	"bufio"
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
)

// writer writes a conversation in one harness's format.
type writer interface {
	// user takes prompts, or the results of the calls in the message before. assistant takes answers and calls.
	user(when time.Time, items []item)
	assistant(when time.Time, items []item)
	compact(when time.Time, digest string)
	finish(title string)
}

// convert writes the conversation that the source's model would be given, and what a compaction hides of it.
func convert(w *bufio.Writer, f *File, from Summary, place Place, report *Report) error {
	var out writer
	var onPath func(offset int64) bool
	if place.Harness == proto.Claude {
		out, onPath = &claudeWriter{w: w, place: place}, liveTurns(f)
	} else {
		out, onPath = newCodexWriter(w, place, cmp.Or(from.Started, place.now)), livePath(f, from)
	}
	if err := cmp.Or(f.Err(), f.Jump(proto.Mark{})); err != nil {
		return err
	}
	p := pairer{out: out, report: report, when: cmp.Or(from.Started, place.now), used: map[string]bool{}}
	report.Drop("records of unknown types", from.Unknown, false)
	for compacts := false; f.Next(); {
		l, err := parse(slices.Clone(f.Line())) // a message is held until the next begins
		switch {
		case err != nil || l.harness != from.Harness || from.repeated(f.Start):
			continue
		case l.sidechain && !from.Sidechain:
			report.Drop("subagents' records", min(len(l.items), 1), false)
			continue
		case !onPath(f.Start):
			report.Drop("records on branches that were abandoned", min(len(l.items), 1), false)
			continue
		}
		compacts = compacts || l.compacts
		for _, it := range l.items {
			if it.kind == digest && !compacts { // some of what came before it is still in view
				it.kind = prompt
			}
			compacts = compacts && it.kind != digest
			p.take(it, l.time)
		}
	}
	p.flush()
	out.finish(from.Title)
	return nil
}

// liveTurns finds the records of Codex's that are of no turn that was taken back.
func liveTurns(f *File) func(offset int64) bool {
	var starts []int64
	var undone [][2]int64
	for f.Next() {
		l, _ := parse(f.Line()) // a broken one has nothing
		if kept := max(len(starts)-l.undoes, 0); kept < len(starts) {
			starts, undone = starts[:kept], append(undone, [2]int64{starts[kept], f.Start})
		} else if slices.ContainsFunc(l.items, func(it item) bool { return it.kind == prompt && !it.untitled }) {
			starts = append(starts, f.Start)
		}
	}
	return func(offset int64) bool {
		return !slices.ContainsFunc(undone, func(run [2]int64) bool { return offset >= run[0] && offset < run[1] })
	}
}

// livePath finds the records of Claude Code's tree that lead to its last message. Calls
// made at once branch, so a record also counts if it is of a reply on the path, or answers a call of one.
func livePath(f *File, from Summary) func(offset int64) bool {
	type node struct {
		offset         int64
		parent         int
		reply          string
		calls, answers []string
	}
	var nodes []node
	byUUID, leaf := map[string]int{}, -1
	for f.Next() {
		l, err := parse(f.Line())
		if err != nil || l.sidechain && !from.Sidechain || from.repeated(f.Start) || l.uuid == "" && len(l.items) == 0 {
			continue
		}
		n := node{offset: f.Start, parent: len(nodes) - 1, reply: strings.Clone(l.reply)} // if its parent is lost, what came before is kept
		if parent, known := byUUID[l.parent]; known && l.parent != "" {
			n.parent = parent
		}
		for _, it := range l.items {
			switch it.kind {
			case call:
				n.calls = append(n.calls, strings.Clone(it.id))
			case result:
				n.answers = append(n.answers, strings.Clone(it.id))
			}
		}
		if byUUID[strings.Clone(l.uuid)] = len(nodes); l.kind == "user" || l.kind == "assistant" {
			leaf = len(nodes)
		}
		nodes = append(nodes, n)
	}
	live, replies, calls := map[int64]bool{}, map[string]bool{}, map[string]bool{}
	for i := leaf; i >= 0; i = nodes[i].parent {
		live[nodes[i].offset], replies[nodes[i].reply] = true, nodes[i].reply != ""
	}
	for i, n := range nodes {
		if live[n.offset] || i > leaf || replies[n.reply] || slices.ContainsFunc(n.answers, func(id string) bool { return calls[id] }) {
			live[n.offset] = true
			for _, id := range n.calls {
				calls[id] = true
			}
		}
	}
	return func(offset int64) bool {
		_, isNode := slices.BinarySearchFunc(nodes, offset, func(n node, offset int64) int { return cmp.Compare(n.offset, offset) })
		return live[offset] || !isNode
	}
}

// pairer groups items into messages in which every call is followed at once by its result, as both models' APIs demand.
type pairer struct {
	out    writer
	report *Report
	when   time.Time
	// said is the assistant's message, and waiting holds the ids that its calls had. results and prompts follow it.
	said, results, prompts []item
	waiting                []string
	used                   map[string]bool
}

func (p *pairer) take(it item, when time.Time) {
	switch it.time = cmp.Or(when, p.when); it.kind {
	case thought:
		p.report.Drop("pieces of reasoning, which only the model that made them can take", 1, false)
	case injected:
		p.report.Drop("pieces of context that the harness added by itself", 1, false)
	case foreign:
		p.report.Drop("pieces of content of the type "+proto.Clean(it.name, proto.MaxName), 1, !strings.Contains(it.name, "compaction") && it.name != "ghost_snapshot")
	case digest:
		p.flush()
		p.out.compact(it.time, it.text)
		p.report.note("it was compacted: as at the source, the model is given the summary and what follows")
	case answer, call:
		if len(p.results)+len(p.prompts) > 0 {
			p.flush()
		}
		if it.kind == call {
			p.waiting, it.id, it.name = append(p.waiting, it.id), p.unique(it.id), plainName(it.name)
		} else if strings.TrimSpace(it.text) == "" {
			break
		}
		p.said = append(p.said, it)
	case result:
		p.answer(it)
	case prompt:
		if len(p.waiting) == 0 && (len(p.prompts) == 0 || !when.Equal(p.when)) {
			p.flush()
		}
		if strings.TrimSpace(it.text) != "" || len(it.images) > 0 {
			p.prompts = append(p.prompts, it)
		}
	}
	p.when = it.time
}

func (p *pairer) calls() []item {
	return slices.DeleteFunc(slices.Clone(p.said), func(it item) bool { return it.kind != call })
}

// answered marks a call that has its result. No id has the byte.
const answered = "\x00"

func (p *pairer) answer(it item) {
	if i := slices.Index(p.waiting, it.id); i >= 0 {
		p.waiting[i], it.id = answered, p.calls()[i].id
		p.results = append(p.results, it)
		return
	}
	p.report.note("a result that did not follow its call is kept as a message")
	it.kind, it.text = prompt, "[the result of the tool call "+it.id+"]\n"+it.text
	p.prompts = append(p.prompts, it)
}

func (p *pairer) flush() {
	for i, c := range p.calls() {
		if p.waiting[i] != answered {
			p.report.note("a call that had no result is given one that says so")
			p.results = append(p.results, item{kind: result, id: c.id, text: "no result was recorded", failed: true, time: c.time})
		}
	}
	if len(p.said) > 0 {
		p.out.assistant(p.said[0].time, p.said)
	}
	for _, items := range [...][]item{p.results, p.prompts} {
		if len(items) > 0 {
			p.out.user(items[0].time, items)
		}
	}
	p.said, p.results, p.prompts, p.waiting = nil, nil, nil, nil
}

// plainName keeps to what both APIs take as a tool's name or a call's id.
func plainName(name string) string {
	name = strings.Map(func(r rune) rune {
		if r < 0x80 && (r|0x20 >= 'a' && r|0x20 <= 'z' || r >= '0' && r <= '9' || r == '-') {
			return r
		}
		return '_'
	}, cmp.Or(name, "call"))
	return name[:min(len(name), 64)]
}

func (p *pairer) unique(id string) string {
	id = plainName(id)
	for stem, n := id[:min(len(id), 52)], len(p.used); p.used[id]; n++ {
		id = stem + "_" + strconv.Itoa(n)
	}
	p.used[strings.Clone(id)] = true
	return id
}

func stamp(when time.Time) string { return when.UTC().Format("2006-01-02T15:04:05.000Z") }
