package access

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto/near"
)

// Caps is a set of capabilities. In JSON it is a list of names.
type Caps uint16

// The capabilities. [Caps.Implied] says which includes which.
const (
	View Caps = 1 << iota
	Observe
	Interact
	Control
	Files
	Ports
	Operate
)

const everything = Operate<<1 - 1

var capNames = [...]string{"view", "observe", "interact", "control", "files", "ports", "operate"}

// ParseCaps reads a list of names separated by commas or spaces, in any letter case.
func ParseCaps(list string) (Caps, error) {
	var caps Caps
	for name := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		i := slices.Index(capNames[:], strings.ToLower(name))
		if i < 0 {
			return 0, fmt.Errorf("%.40q is not a capability; %s", name, suggestCap(name))
		}
		caps |= 1 << i
	}
	if caps == 0 {
		return 0, errors.New("no capability named; use observe to watch or control to type")
	}
	return caps, nil
}

func suggestCap(typed string) string {
	switch strings.ToLower(typed) {
	case "watch", "read":
		typed = "observe"
	case "write", "type", "input":
		typed = "control"
	}
	all := "the capabilities are " + strings.Join(capNames[:], ", ")
	if matches := near.Matches(typed, capNames[:]); len(matches) > 0 {
		return "did you mean " + strings.Join(matches, " or ") + "? (" + all + ")"
	}
	return all
}

// Implied returns c with everything that its members include.
func (c Caps) Implied() Caps {
	if c&Operate != 0 {
		return everything
	}
	if c&Control != 0 {
		c |= Interact
	}
	if c&(Interact|Files) != 0 {
		c |= Observe
	}
	if c != 0 {
		c |= View
	}
	return c
}

// Has reports whether c holds all of want, directly or by inclusion. Nothing holds the empty set,
// so a forgotten capability refuses rather than admits.
func (c Caps) Has(want Caps) bool { return want != 0 && c.Implied()&want == want }

// Strongest returns c without the members that others include.
func (c Caps) Strongest() Caps {
	for one := View; one <= Operate; one <<= 1 {
		if (c &^ one).Has(one) {
			c &^= one
		}
	}
	return c
}

// Names lists the members of c, weakest first.
func (c Caps) Names() []string {
	names := []string{}
	for i, name := range capNames {
		if c&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

func (c Caps) String() string { return strings.Join(c.Names(), ",") }

// MarshalJSON writes the names.
func (c Caps) MarshalJSON() ([]byte, error) { return c.appendJSON(make([]byte, 0, 80)), nil }

func (c Caps) appendJSON(text []byte) []byte {
	text = append(text, '[')
	for i, name := range capNames {
		if c&(1<<i) != 0 {
			text = append(append(append(text, '"'), name...), '"', ',')
		}
	}
	return append(bytes.TrimSuffix(text, []byte(",")), ']')
}

// UnmarshalJSON reads a list of names. A name from a later release grants nothing here.
func (c *Caps) UnmarshalJSON(data []byte) error {
	// Every pane of a fleet has a list, which is nearly always just as MarshalJSON wrote it.
	var guess Caps
	for i, name := range capNames {
		if bytes.Contains(data, []byte(name)) {
			guess |= 1 << i
		}
	}
	if bytes.Equal(data, guess.appendJSON(make([]byte, 0, 80))) {
		*c = guess
		return nil
	}
	var names []string
	if err := json.Unmarshal(data, &names); err != nil {
		return err
	}
	*c = 0
	for _, name := range names {
		if i := slices.Index(capNames[:], strings.ToLower(name)); i >= 0 {
			*c |= 1 << i
		}
	}
	return nil
}
