package uninstall

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/purserhq/purser/cmd/internal/setup"
)

// owner decides what in a home Purser wrote. PURSER_HOME may name a folder that holds other things, even
// under names that Purser uses, so a name is not enough: each has something else to show.
// What it is unsure of is not Purser's.
type owner struct {
	root  *os.Root
	rules []rule
	// folders are those that Purser makes in a home, in which there may be other things too.
	folders *regexp.Regexp
}

// rule claims a file, or a folder with all that is in it, whose path in the home matches.
type rule struct {
	pattern *regexp.Regexp
	proof   proof
}

type proof func(name string, info fs.FileInfo) bool

const (
	id = `[a-z]_[a-z2-7]+`
	// stateFiles are those that home.Save writes.
	stateFiles = `(agents|alerts|claws|contexts|drafts|host|host-key|machine|network|pins|policy|sessions|tmux)\.json`
	// daemonLock is the sign that a daemon has run here, and so made the files that have no mark of their own.
	daemonLock = "daemon.lock"
	serverLock = "server/server.lock"
)

func newOwner(root *os.Root) owner {
	o := owner{root: root, folders: regexp.MustCompile(`^(agents|audit|browser|chats|exec|panes|products|profiles|server|sessions|setup|shell|(agents|profiles)/[^/]+)$`)}
	regular := func(_ string, info fs.FileInfo) bool { return info.Mode().IsRegular() }
	private := func(_ string, info fs.FileInfo) bool { return isPrivate(info) }
	ofType := func(kind fs.FileMode) proof {
		return func(_ string, info fs.FileInfo) bool { return info.Mode().Type() == kind }
	}
	after := func(lock string, p proof) proof {
		ran := o.hasLock(lock)
		return func(name string, info fs.FileInfo) bool { return ran && p(name, info) }
	}
	for pattern, p := range map[string]proof{
		stateFiles:                                             o.starts(`{"format":`, `"state":`),
		`setup/[0-9a-f]{16}\.json`:                             o.starts(`{"format":`, `"empty":`),
		`products/[^/]+\.json`:                                 o.starts(`{"format":`, `"kinds":`),
		`(daemon|keeper|` + id + `)\.sock`:                     ofType(fs.ModeSocket),
		`agent-` + id + `(\.new)?`:                             ofType(fs.ModeSymlink),
		`browser/[^/]+`:                                        o.isBrowserProfile,
		`(agents|profiles)/[^/]+/[^/]+`:                        after(daemonLock, o.isBrief),
		`(panes|chats)/` + id:                                  after(daemonLock, private),
		`sessions/(imports|spool|words)`:                       after(daemonLock, private),
		`sessions/\.?index\.jsonl\d*`:                          after(daemonLock, regular),
		`(daemon|keeper)\.lock`:                                after(daemonLock, regular),
		`daemon\.log(\.1)?|events\.jsonl`:                      after(daemonLock, regular),
		`\.(` + stateFiles + `|events\.jsonl)\d+`:              regular, // the draft of a write that a crash cut short
		`audit/(log(-\d+)?\.jsonl|head\.json|\.head\.json\d+)`: after(daemonLock, regular),
		`exec/` + id + `(\.cmd)?`:                              after(daemonLock, regular),
		`shell/(marks\.(bash|dash|fish)|\.zshenv)`:             after(daemonLock, regular),
		`server/(server\.lock|owner\.invite|team(\.moved|\.replaced-[\d.-]+)?\.db(-wal|-shm|-journal)?)`: after(serverLock, regular),
	} {
		o.rules = append(o.rules, rule{regexp.MustCompile(`^(` + pattern + `)$`), p})
	}
	return o
}

func (o owner) owns(name string, info fs.FileInfo) bool {
	return slices.ContainsFunc(o.rules, func(r rule) bool { return r.pattern.MatchString(name) && r.proof(name, info) })
}

// ownsFolder reports whether one of the folders, with nothing foreign in it, is Purser's itself.
func (o owner) ownsFolder(name string, info fs.FileInfo, empty bool) bool {
	return isPrivate(info) && (!empty || name == setup.ReceiptDir || o.hasLock(daemonLock) && path.Dir(name) != "agents")
}

func (o owner) hasLock(name string) bool {
	info, err := o.root.Lstat(name)
	return err == nil && info.Mode() == 0o600 && info.Size() == 0
}

func isPrivate(info fs.FileInfo) bool { return info.IsDir() && info.Mode().Perm() == 0o700 }

// head returns the start of a regular file, and nothing of any other.
func (o owner) head(name string) []byte {
	if info, err := o.root.Lstat(name); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := o.root.Open(name)
	if err != nil {
		return nil
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, 16<<10)) // what cannot be read proves nothing
	return start
}

// starts knows a JSON file by its first key and a later one, whatever its layout, and even if its end is torn off.
func (o owner) starts(first, later string) proof {
	return func(name string, _ fs.FileInfo) bool {
		text := bytes.Join(bytes.Fields(o.head(name)), nil)
		return bytes.HasPrefix(text, []byte(first)) && bytes.Contains(text, []byte(later))
	}
}

func (o owner) isBrowserProfile(name string, info fs.FileInfo) bool {
	parent, err := o.root.Lstat(path.Dir(name))
	if err != nil || !isPrivate(parent) || !isPrivate(info) {
		return false
	}
	entries, err := fs.ReadDir(o.root.FS(), name)
	return err == nil && (len(entries) == 0 || slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "Local State" || e.Name() == "Default" }))
}

// isBrief claims a brief, the two files that import it, and the records beside an agent's. What else is in the
// directory is the agent's work, and stays.
func (o owner) isBrief(name string, _ fs.FileInfo) bool {
	dir, file := path.Split(name)
	holds := func(file, text string) bool { return string(o.head(dir+file)) == text }
	claude, gemini := holds("CLAUDE.md", "@AGENTS.md\n"), holds("GEMINI.md", "@./AGENTS.md\n")
	parent, err := o.root.Lstat(path.Clean(dir))
	briefed := err == nil && isPrivate(parent) && claude && gemini // a profile's brief is a copy of the user's, with no marker
	if strings.HasPrefix(name, "agents/") {
		briefed = bytes.Contains(o.head(dir+"AGENTS.md"), []byte("<!-- purser:"))
		if file == "panes.tsv" || file == "agent.pid" {
			return briefed
		}
	}
	return briefed && (file == "AGENTS.md" || file == "CLAUDE.md" && claude || file == "GEMINI.md" && gemini)
}
