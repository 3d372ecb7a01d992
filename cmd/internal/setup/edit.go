package setup

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// An agent's hooks are at "hooks" → EVENT → a list of groups → "hooks" → a list of handlers.
const hooksKey = "hooks"

// handler is one of Purser's, with what holds it.
type handler struct {
	event       string
	group, self *hujson.Value
}

func (a Agent) handlers(d *document) iter.Seq[handler] {
	return func(yield func(handler) bool) {
		for _, event := range children(member(d.root, hooksKey)) {
			for _, group := range children(member(d.root, hooksKey, event.name)) {
				for _, h := range children(member(group.Value, hooksKey)) {
					if a.wrote(stringOf(member(h.Value, "command"))) && !yield(handler{event.name, group.Value, h.Value}) {
						return
					}
				}
			}
		}
	}
}

func (a Agent) find(d *document, wanted func(handler) bool) (handler, bool) {
	for h := range a.handlers(d) {
		if wanted(h) {
			return h, true
		}
	}
	return handler{}, false
}

func anyHandler(handler) bool { return true }

// install adds the hooks that are missing, and points the rest at this binary. It notes in empty the
// text of each object or list that was there with nothing in it.
func (a Agent) install(d *document, binary string, empty map[string]string) error {
	command := a.command(binary)
	group := fmt.Sprintf(`{"hooks": [{"type": "command", "command": %s, "timeout": %d}]}`, quote(command), a.timeout)
	for event := range strings.FieldsSeq(a.events) {
		d.noteEmpty(empty, hooksKey, event)
	}
	if err := d.ensure("{}", hooksKey); err != nil {
		return err
	}
	for event := range strings.FieldsSeq(a.events) {
		err := d.ensure("[]", hooksKey, event)
		if h, found := a.find(d, func(h handler) bool { return h.event == event }); err == nil && !found {
			err = d.add(member(d.root, hooksKey, event), group)
		} else if old := member(h.self, "command"); err == nil && stringOf(old) != command {
			err = d.replace(old, quote(command))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// noteEmpty notes the text of whatever on a path has nothing in it.
func (d *document) noteEmpty(empty map[string]string, path ...string) {
	for n := range len(path) + 1 {
		if v := member(d.root, path[:n]...); v != nil && len(children(v)) == 0 {
			empty[strings.Join(path[:n], ".")] = d.source(v)
		}
	}
}

// ensure makes the last of a path, as blank, or checks that it is of that kind.
func (d *document) ensure(blank string, path ...string) error {
	name := quote(path[len(path)-1])
	if v := member(d.root, path...); v != nil {
		return d.expect(v, hujson.Kind(blank[0]), name)
	}
	return d.add(member(d.root, path[:len(path)-1]...), name+": "+blank)
}

// uninstall takes Purser's handlers out, and whatever was made only to hold them.
func (a Agent) uninstall(d *document, empty map[string]string) (err error) {
	for h, found := a.find(d, anyHandler); found && err == nil; h, found = a.find(d, anyHandler) {
		if list := member(h.group, hooksKey); len(children(list)) > 1 {
			err = d.remove(list, h.self)
		} else if err = d.remove(member(d.root, hooksKey, h.event), h.group); err == nil {
			err = d.prune(empty, hooksKey, h.event)
		}
	}
	return err
}

// prune goes up a path, removing what has nothing left in it, or giving it back the text that it had.
func (d *document) prune(empty map[string]string, path ...string) error {
	v := member(d.root, path...)
	was, wasThere := empty[strings.Join(path, ".")]
	inside := func(text string) []string { return strings.Fields(text[1 : len(text)-1]) }
	switch left := inside(d.source(v)); {
	case wasThere && len(was) >= 2 && slices.Equal(left, inside(was)):
		return d.replace(v, was)
	case len(left) > 0 || len(path) == 0:
		return nil
	}
	path = path[:len(path)-1]
	if err := d.remove(member(d.root, path...), v); err != nil {
		return err
	}
	return d.prune(empty, path...)
}
