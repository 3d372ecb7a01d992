package access

import (
	"fmt"
	"strings"
)

// Target is what a grant reaches: "pane:<id>", "pane:*", or "*" for the whole machine.
type Target string

// The wildcard targets.
const (
	Machine  Target = "*"
	AllPanes Target = "pane:*"
)

// Pane is the target of one pane.
func Pane(id string) Target { return Target("pane:" + id) }

// ParseTarget reads a target as a person types it. What follows "pane:" may still be a name; the
// caller resolves it, because a grant holds ids only.
func ParseTarget(s string) (Target, error) {
	s = strings.TrimSpace(s)
	if Target(s) == Machine {
		return Machine, nil
	}
	kind, rest, _ := strings.Cut(s, ":")
	if !strings.EqualFold(kind, "pane") || rest == "" {
		return "", fmt.Errorf("%q is not a target; use pane:NAME, 'pane:*' or '*'", s)
	}
	return Pane(rest), nil
}

// PaneID returns the pane that t names, if it names exactly one.
func (t Target) PaneID() (string, bool) {
	id, ok := strings.CutPrefix(string(t), "pane:")
	return id, ok && t != AllPanes
}

// Grantable returns the capabilities that mean something in a grant on t.
func (t Target) Grantable() Caps {
	switch {
	case t == Machine:
		return View | Operate
	case strings.HasPrefix(string(t), "pane:"):
		return View | Observe | Interact | Control
	}
	return 0
}

// Check refuses capabilities that mean nothing on t, naming those that do.
func (t Target) Check(caps Caps) error {
	valid := strings.Join(t.Grantable().Names(), ", ")
	if caps == 0 {
		return fmt.Errorf("a grant needs a capability; on %s use %s", t, valid)
	}
	if extra := caps &^ t.Grantable(); extra != 0 {
		return fmt.Errorf("%s cannot be granted on %s; use %s", extra, t, valid)
	}
	return nil
}

func (t Target) covers(other Target) bool {
	if t == other || t == Machine {
		return true
	}
	_, isPane := other.PaneID()
	return t == AllPanes && isPane
}
