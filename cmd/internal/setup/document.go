package setup

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/tailscale/hujson"
)

const space = " \t\r\n"

// document is JSON text that is edited in place. Each edit makes earlier nodes stale.
type document struct {
	text string
	root *hujson.Value
}

// node is an object's member or an array's element. start is that of its name, if it has one.
type node struct {
	*hujson.Value
	name  string
	start int
}

// parse takes what the agent would, and otherwise names the line.
func parse(text string, comments bool) (*document, error) {
	d := &document{text: text}
	root, err := hujson.Parse([]byte(text))
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	d.root = &root
	for v := range root.All() {
		if all := children(v); len(all) > 0 && all[len(all)-1].AfterExtra != nil {
			return nil, d.errorAt(all[len(all)-1].EndOffset, "JSON has no comma after the last item")
		}
	}
	if bad, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); ok && !comments {
		return nil, d.errorAt(int(bad.Offset), "this agent reads plain JSON, without comments")
	}
	return d, d.expect(d.root, '{', "the file")
}

func (d *document) errorAt(offset int, cause string) error {
	return fmt.Errorf("line %d: %s", strings.Count(d.text[:offset], "\n")+1, cause)
}

func (d *document) expect(v *hujson.Value, kind hujson.Kind, what string) error {
	if v.Value.Kind() == kind {
		return nil
	} else if kind == '[' {
		return d.errorAt(v.StartOffset, what+" should be a list, in [ ]")
	}
	return d.errorAt(v.StartOffset, what+" should be an object, in { }")
}

// children returns nothing for what is neither an object nor an array, or is nil.
func children(v *hujson.Value) (all []node) {
	if v == nil {
		return nil
	}
	switch c := v.Value.(type) {
	case *hujson.Object:
		for i := range c.Members {
			m := &c.Members[i]
			all = append(all, node{&m.Value, stringOf(&m.Name), m.Name.StartOffset})
		}
	case *hujson.Array:
		for i := range c.Elements {
			all = append(all, node{Value: &c.Elements[i], start: c.Elements[i].StartOffset})
		}
	}
	return all
}

// member follows names down from v. Of two members with one name, the last counts.
func member(v *hujson.Value, names ...string) *hujson.Value {
	for _, name := range names {
		all := children(v)
		v = nil
		for _, n := range all {
			if n.name == name {
				v = n.Value
			}
		}
	}
	return v
}

func stringOf(v *hujson.Value) string {
	if v != nil {
		if literal, ok := v.Value.(hujson.Literal); ok {
			return literal.String()
		}
	}
	return ""
}

func quote(s string) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(s) // a string always encodes
	return strings.TrimSpace(b.String())
}

func (d *document) source(v *hujson.Value) string { return d.text[v.StartOffset:v.EndOffset] }

func (d *document) set(text string) error {
	root, err := hujson.Parse([]byte(text))
	d.text, d.root = text, &root
	return err
}

func (d *document) replace(v *hujson.Value, text string) error {
	return d.set(d.text[:v.StartOffset] + text + d.text[v.EndOffset:])
}

// indentAt returns the indentation of the line that holds an offset.
func (d *document) indentAt(offset int) string {
	line := d.text[strings.LastIndexByte(d.text[:offset], '\n')+1 : offset]
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

// add puts an item at the end of an object or array, laid out as its neighbours are.
func (d *document) add(to *hujson.Value, item string) error {
	newline, step := "\n", "  "
	if strings.Contains(d.text, "\r\n") {
		newline = "\r\n"
	}
	top, all := children(d.root), children(to)
	if len(top) > 0 {
		step = cmp.Or(d.indentAt(top[0].start), step)
	}
	closer := to.EndOffset - 1
	at := len(strings.TrimRight(d.text[:closer], space)) // after any comment
	before, after, broken := d.text[:at], d.text[at:], strings.Contains(d.source(to), "\n")
	indent := d.indentAt(to.StartOffset)
	switch {
	case len(all) > 0:
		last := all[len(all)-1]
		if before = d.text[:last.EndOffset] + "," + d.text[last.EndOffset:at]; broken {
			item = newline + cmp.Or(d.indentAt(last.start), indent+step) + item
		}
	case broken:
		item = newline + indent + step + item
	case len(top) == 0 || strings.Contains(d.source(d.root), "\n") && d.endsLine(to):
		item, after = newline+indent+step+item+newline+indent, d.text[closer:]
	}
	return d.set(before + item + after)
}

// endsLine reports whether no bracket follows a value on its line. If one does, the value is part of something written on one line.
func (d *document) endsLine(v *hujson.Value) bool {
	rest, _, _ := strings.Cut(d.text[v.EndOffset:], "\n")
	return !strings.ContainsAny(rest, "]}")
}

// remove takes an item out with its comma and the space before it, which undoes add. Comments stay.
func (d *document) remove(from *hujson.Value, item *hujson.Value) error {
	all := children(from)
	for i, n := range all {
		if n.Value != item {
			continue
		}
		before, after := d.text[:n.start], d.text[n.EndOffset:]
		endsPlainly := i > 0 && i == len(all)-1 && !strings.Contains(d.text[all[i-1].EndOffset:n.start], "//")
		if i < len(all)-1 {
			after = string(n.AfterExtra) + after[len(n.AfterExtra)+1:]
		} else if i > 0 {
			comma := all[i-1].EndOffset + len(all[i-1].AfterExtra)
			before = before[:comma] + before[comma+1:]
		}
		trimmed := strings.TrimRight(before, space)
		if rest, _, _ := strings.Cut(after, "\n"); endsPlainly || strings.Trim(rest, space) == "" || !strings.Contains(before[len(trimmed):], "\n") {
			before = trimmed // otherwise what follows could join a line that ends in a comment
		}
		return d.set(before + after)
	}
	return nil
}
