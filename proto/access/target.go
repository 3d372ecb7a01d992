package access

import (
	"fmt"
	"path"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/purserhq/purser/proto/near"
)

// Target is what a grant reaches, or a question is about: "KIND:NAME", "KIND:*" for every target of
// a kind, or "*" for the whole machine.
type Target string

// The wildcard targets that need no kind spelled out.
const (
	Machine  Target = "*"
	AllPanes Target = "pane:*"
)

// Purser's own kinds. Any other is a product's.
const (
	KindPane    = "pane"    // pane:<id>
	KindRuntime = "runtime" // runtime:<id>, an agent chat
	KindRoot    = "root"    // root:/path, a folder and all below it
	KindPort    = "port"    // port:<pane id>/<number>
)

const (
	maxTarget = 4096
	maxKind   = 64
)

// Pane is the target of one pane.
func Pane(id string) Target { return Target(KindPane + ":" + id) }

// Root is the target of a file or folder, given by an absolute path without links.
func Root(absolute string) Target { return Target(KindRoot + ":" + path.Clean(absolute)) }

// Port is the target of a port that a pane listens on.
func Port(pane string, number int) Target {
	return Target(KindPort + ":" + pane + "/" + strconv.Itoa(number))
}

// Runtime is the target of a grant on one agent chat.
func Runtime(id string) Target { return Target(KindRuntime + ":" + id) }

// Chat is the target to ask about for an agent chat that is showing a conversation.
func Chat(id, conversation string) Target {
	return Target(KindRuntime + ":" + id + "#" + conversation)
}

// ParseTarget reads a target as a person types it, and returns its one spelling. A pane or chat in
// it may still be a name; the caller resolves that, because a grant holds ids only.
func ParseTarget(s string) (Target, error) {
	const forms = "pane:NAME, runtime:CHAT, root:/PATH, port:PANE/N, a product's KIND:NAME, 'KIND:*' or '*'"
	s = strings.TrimSpace(s)
	kind, name, found := strings.Cut(s, ":")
	kind = strings.ToLower(kind)
	switch meant := kindMeant(kind); {
	case Target(s) == Machine:
		return Machine, nil
	case len(s) > maxTarget:
		return "", fmt.Errorf("a target can have at most %d bytes; name a shorter one", maxTarget)
	case meant != kind:
		return "", fmt.Errorf("%.80q is not a target; did you mean %q?", s, meant+":"+orStar(name))
	case !found || name == "" || !isKind(kind) || !utf8.ValidString(name) || strings.ContainsFunc(name, unprintable):
		return "", fmt.Errorf("%.80q is not a target; use %s", s, forms)
	case name == "*":
	case kind == KindRoot && !path.IsAbs(name):
		return "", fmt.Errorf("%.80q is not a folder's target; give its whole path, as in root:/srv/reports", s)
	case kind == KindRoot && path.Base(name) == "*":
		return "", fmt.Errorf("a target takes no pattern, and a folder includes all below it; did you mean %q?", Root(path.Dir(name)))
	case kind == KindRoot:
		return Root(name), nil
	case kind == KindPort:
		pane, number, _ := strings.Cut(name, "/")
		n, err := strconv.ParseUint(number, 10, 16)
		if err != nil || n == 0 || pane == "" || strings.Contains(pane, "*") {
			return "", fmt.Errorf("%.80q is not a port's target; write port:PANE/N with N from 1 to 65535, or 'port:*'", s)
		}
		return Port(pane, int(n)), nil
	case strings.Contains(name, "*") || kind == KindRuntime && strings.Contains(name, "#"):
		return "", fmt.Errorf("a target takes no pattern; name one %s, or all with '%[1]s:*'", kind)
	}
	return Target(kind + ":" + name), nil
}

func orStar(name string) string {
	if name == "" || len(name) > 80 {
		return "*"
	}
	return name
}

func unprintable(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

func isKind(s string) bool {
	return s != "" && len(s) <= maxKind && 'a' <= s[0] && s[0] <= 'z' && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
}

// kindMeant returns the kind of Purser's that kind is a slip for, else kind. Products name their own
// kinds, so without this a slip would make a grant on nothing.
func kindMeant(kind string) string {
	switch strings.TrimSuffix(kind, "s") {
	case "chat":
		return KindRuntime
	case "folder", "dir", "directory", "file", "path":
		return KindRoot
	}
	for _, own := range [...]string{KindPane, KindRuntime, KindRoot, KindPort} {
		if near.Slip(kind, own) {
			return own
		}
	}
	return kind
}

// Split returns t's kind and what follows it. The kind of "*" is empty.
func (t Target) Split() (kind, name string) {
	if kind, name, ok := strings.Cut(string(t), ":"); ok {
		return kind, name
	}
	return "", string(t)
}

// Product reports whether t is of a kind that a product serves.
func (t Target) Product() bool {
	kind, _ := t.Split()
	return kind != "" && kind != KindPane && kind != KindRuntime && kind != KindRoot && kind != KindPort
}

// PaneID returns the pane that t names, or whose port it names, if there is exactly one.
func (t Target) PaneID() (string, bool) {
	kind, name := t.Split()
	id, _, _ := strings.Cut(name, "/")
	if kind == KindPane {
		id = name
	}
	return id, name != "*" && (kind == KindPane || kind == KindPort)
}

// ChatID returns the chat that t names, if there is exactly one.
func (t Target) ChatID() (string, bool) {
	kind, name := t.Split()
	id, _, _ := strings.Cut(name, "#")
	return id, kind == KindRuntime && name != "*"
}

// WithPane returns t with another id or name in place of its PaneID or ChatID.
func (t Target) WithPane(pane string) Target {
	if old, ok := t.PaneID(); ok && pane != "" {
		kind, name := t.Split()
		return Target(kind + ":" + pane + name[len(old):])
	} else if _, ok := t.ChatID(); ok && pane != "" {
		return Runtime(pane)
	}
	return t
}

// Grantable returns the capabilities that mean something in a grant on t.
func (t Target) Grantable() Caps {
	switch kind, name := t.Split(); {
	case t == Machine:
		return View | Operate
	case kind == "":
		return 0
	case kind == KindPane:
		return View | Observe | Interact | Control
	case kind == KindRuntime && name == "*":
		return View
	case kind == KindRuntime:
		return View | Observe | Interact
	case kind == KindRoot:
		return View | Observe | Files
	case kind == KindPort:
		return View | Ports
	}
	return everything &^ Operate
}

// Check refuses capabilities that mean nothing on t, naming those that do.
func (t Target) Check(caps Caps) error {
	valid := strings.Join(t.Grantable().Names(), ", ")
	switch extra := caps &^ t.Grantable(); {
	case caps == 0:
		return fmt.Errorf("a grant needs a capability; on %s use %s", t, valid)
	case extra&Operate != 0:
		return fmt.Errorf("operate is the whole machine, and is granted only on '*'; on %s use %s", t, valid)
	case extra != 0:
		return fmt.Errorf("%s cannot be granted on %s; use %s", extra, t, valid)
	}
	return nil
}

// covering appends to list every target on which a grant reaches t, starting with t.
func (t Target) covering(list []Target) []Target {
	kind, name := t.Split()
	if kind == KindRoot && name != "*" && (!path.IsAbs(name) || path.Clean(name) != name) {
		return list // "/a/../b" is not under "/a"
	}
	list = append(list, t)
	for kind == KindRoot && len(name) > 1 {
		name = name[:max(strings.LastIndexByte(name, '/'), 1)]
		list = append(list, t[:len(kind)+1+len(name)])
	}
	if kind == KindPane && name != "*" {
		list = append(list, AllPanes) // the common case, without allocating
	} else if kind != "" && name != "*" {
		list = append(list, Target(kind+":*"))
	}
	if t != Machine {
		list = append(list, Machine)
	}
	return list
}
