package claws

import (
	"slices"
	"strconv"

	"github.com/purserhq/purser/proto/home"
)

const (
	ledgerFile   = "claws.json"
	ledgerFormat = 1
	// maxGone is how many terminals keep their numbers after they have gone. Their events outlast them, and
	// one that only went out of sight comes back with its grant.
	maxGone = 1000
)

// terminal is what the ledger knows of a pane.
type terminal struct {
	Number uint64 `json:"number"`
	// Machine is the id of the pane's machine, or empty for this one.
	Machine string `json:"machine,omitempty"`
	Pane    string `json:"pane"`
	// Label is the name that a script asked for, if the pane had to be called Standin instead.
	Label   string `json:"label,omitempty"`
	Standin string `json:"standin,omitempty"`
	// Copy is the path of a wrapped terminal's copy.
	Copy string `json:"copy,omitempty"`
	Gone bool   `json:"gone,omitempty"`
}

func (t terminal) id() string { return strconv.FormatUint(t.Number, 10) }

// ref names the pane to the client.
func (t terminal) ref() string { return t.Machine + "/" + t.Pane }

// records is the ledger's file.
type records struct {
	// Last is the last number given.
	Last uint64 `json:"last"`
	// Terminals has those that are gone in the order that they went.
	Terminals []terminal `json:"terminals"`
	// WorkOwner is the workspace whose work pane has the plain name.
	WorkOwner string `json:"work_owner,omitempty"`
}

// ledger numbers one machine's panes. Every server of a home shares the file, and one run of numbers, so
// none keeps anything of it in memory.
type ledger struct {
	home    home.Dir
	machine string
}

// read needs no lock, since the file is replaced whole.
func (l ledger) read() (records, error) {
	r, _, err := home.Load[records](l.home.Path(ledgerFile), ledgerFormat)
	return r, err
}

// update stores what change does. It is tried first without the lock, since most calls change nothing.
func (l ledger) update(change func(*records)) error {
	changes := func() (r records, changed bool, err error) {
		was, err := l.read()
		if err != nil {
			return r, false, err
		}
		r = was
		r.Terminals = slices.Clone(was.Terminals)
		change(&r)
		return r, r.WorkOwner != was.WorkOwner || !slices.Equal(r.Terminals, was.Terminals), nil
	}
	if _, changed, err := changes(); !changed {
		return err
	}
	return l.home.Locked(func() error {
		r, changed, err := changes()
		if !changed {
			return err
		}
		return home.Save(l.home.Path(ledgerFile), ledgerFormat, r)
	})
}

// find returns the terminal with an id, if it is of this machine.
func (l ledger) find(id string) (terminal, bool, error) {
	r, err := l.read()
	for _, t := range r.Terminals {
		if t.Machine == l.machine && t.id() == id {
			return t, true, nil
		}
	}
	return terminal{}, false, err
}

// entry returns a pane's terminal, which it numbers if it is new. The pointer is good until the next call.
func (l ledger) entry(r *records, pane string) *terminal {
	at := slices.IndexFunc(r.Terminals, func(t terminal) bool { return t.Pane == pane && t.Machine == l.machine })
	if at < 0 {
		r.Last++
		at, r.Terminals = len(r.Terminals), append(r.Terminals, terminal{Number: r.Last, Machine: l.machine, Pane: pane})
	}
	return &r.Terminals[at]
}

// number returns the terminal of each pane, and reports whether any was new.
func (l ledger) number(panes ...string) (terminals []terminal, grew bool, err error) {
	terminals = make([]terminal, len(panes))
	err = l.update(func(r *records) {
		last := r.Last
		for i, pane := range panes {
			terminals[i] = *l.entry(r, pane)
		}
		grew = r.Last > last
	})
	return terminals, grew, err
}

// reconcile is number for all of the machine's panes, and takes the rest to have gone.
func (l ledger) reconcile(panes []string) ([]terminal, error) {
	terminals, present := make([]terminal, len(panes)), make(map[string]bool, len(panes))
	return terminals, l.update(func(r *records) {
		for i, pane := range panes {
			t := l.entry(r, pane)
			t.Gone, present[pane] = false, true
			terminals[i] = *t
		}
		r.retire(func(t terminal) bool { return t.Machine == l.machine && !present[t.Pane] })
	})
}

// retire marks terminals as gone, and forgets those that have been gone the longest. The mark decides
// nothing else, so one that is wrongly put on a pane made a moment ago is harmless, and soon taken off.
func (r *records) retire(went func(terminal) bool) {
	var stayed, left []terminal
	gone := 0
	for _, t := range r.Terminals {
		if !t.Gone && went(t) {
			t.Gone = true
			left = append(left, t)
		} else {
			stayed = append(stayed, t)
		}
		if t.Gone {
			gone++
		}
	}
	r.Terminals = slices.DeleteFunc(append(stayed, left...), func(t terminal) bool {
		forget := t.Gone && gone > maxGone
		if forget {
			gone--
		}
		return forget
	})
}
