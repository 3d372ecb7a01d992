// Package pane is the daemon's side of the panes: each one's screen, log, input queue, viewers and
// attention, and the registry that starts, finds, restores and closes them. It decides no access
// itself: a [Caller] says what its holder may do.
package pane

import (
	"cmp"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/daemon/internal/attention"
	"github.com/purserhq/purser/daemon/internal/keeper"
	"github.com/purserhq/purser/daemon/internal/outlog"
	"github.com/purserhq/purser/daemon/internal/retry"
	"github.com/purserhq/purser/daemon/internal/vt"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/screen"
)

// Rights are what a caller may do with a pane at one moment.
type Rights struct {
	Caps access.Caps
	// Floor is the output offset before which the caller may see nothing.
	Floor int64
}

// Caller is someone using a pane.
type Caller struct {
	Name string
	// Person is the same for all of one person's calls, and is Custodian for the machine's.
	Person string
	// Local says that they came through the socket, and Guest that they are from outside the team.
	Local, Guest bool
	// Typed is told how many of the caller's bytes the terminal has taken. It must not block.
	Typed func(bytes int)
	// Rights is asked again before every write to the terminal and every frame. It must not call the pane.
	Rights func() Rights
}

// Custodian is the Person of the machine's custodian, through either door.
const Custodian = ""

const (
	recordFile   = "pane.json"
	recordFormat = 1
)

// record is what is stored about a pane, beside its log.
type record struct {
	Name    string    `json:"name"`
	Title   string    `json:"title,omitempty"`
	Created time.Time `json:"created"`
	// Command is empty for the user's shell. Env holds only what was set on top of the caller's.
	Command []string `json:"command,omitempty"`
	Dir     string   `json:"dir"`
	Env     []string `json:"env,omitempty"`
	// Size is the size at which the log begins.
	Size  proto.Size `json:"size"`
	NoLog bool       `json:"no_log,omitempty"`
	PID   int        `json:"pid,omitempty"`
	Exit  *int       `json:"exit,omitempty"`
	// SuspendedBy names who made the pane refuse remote input, while it does.
	SuspendedBy string `json:"suspended_by,omitempty"`
	// Attention has taken in the output up to the offset Heard.
	Attention attention.Tracker `json:"attention"`
	Heard     int64             `json:"heard"`
	Shell     shell             `json:"shell,omitzero"`
	Draft     draft             `json:"draft,omitzero"`
	Turn      inputTurn         `json:"turn,omitzero"`
	// Work names the family of work panes that it is one of.
	Work    string  `json:"work,omitempty"`
	Tmux    *origin `json:"tmux,omitempty"`
	Session session `json:"session,omitzero"`
}

// Pane is one program on one terminal.
type Pane struct {
	ID string

	reg *Registry
	log *outlog.Log // nil if the pane is not logged
	// origin is nil unless the pane is adopted.
	origin *origin
	// info and offset can be read while the screen is busy.
	info   atomic.Pointer[proto.Pane]
	offset atomic.Int64
	// lifecycle is held by a respawn or a close, and saving by whoever writes the record.
	lifecycle, saving sync.Mutex
	dropped           bool // the record is not to be written again; under saving
	saves             retry.Writer

	mu      sync.Mutex
	rec     record
	dirty   bool // rec differs from the file
	term    *vt.Terminal
	title   string // the program's
	feed    *keeper.Feed
	tty     *terminal
	stopped bool // closed, or let go of by a daemon that is ending
	// following is closed when the goroutine that reads feed has ended.
	following chan struct{}
	flow      flow
	input     inputQueue
	// pasteOpen says that the program has been typed the start of a paste, and not yet its end.
	pasteOpen bool
	viewers   []*Viewer
	keyboard
	syncTimer *time.Timer
	typedAt   time.Time
	looking
	driving
	snoozeTimer *time.Timer
	// news is closed at the next output or change of state, or the pane's end. It exists only while someone waits.
	news chan struct{}
}

func (p *Pane) dir() string { return filepath.Join(p.reg.dir, p.ID) }

// Info describes the pane. The daemon adds the machine, and cuts it down for the caller.
func (p *Pane) Info() proto.Pane { return *p.info.Load() }

// Offset returns how much the pane has printed.
func (p *Pane) Offset() int64 { return p.offset.Load() }

// publish refreshes Info, and tells whoever is listening if it changed.
func (p *Pane) publish() {
	size := p.term.Size()
	info := &proto.Pane{
		ID: p.ID, Name: p.rec.Name, Title: cmp.Or(p.rec.Title, p.title), Created: p.rec.Created,
		PID: p.rec.PID, Cols: size.Cols, Rows: size.Rows, ExitCode: p.rec.Exit, Logged: p.log != nil,
		Command: p.rec.Command, Dir: p.rec.Dir, Viewers: []string{}, Suspended: p.rec.SuspendedBy != "", Tmux: p.origin.alias(), Session: p.rec.Session.ID,
	}
	if p.describeAttention(info); p.holder != nil {
		info.Keyboard = p.holder.caller.Name
	}
	for _, v := range p.viewers {
		if !v.args.Preview {
			info.Viewers = append(info.Viewers, v.caller.Name)
		}
	}
	slices.Sort(info.Viewers)
	p.noteTurn()
	if was := p.info.Swap(info); !reflect.DeepEqual(info, was) {
		p.recordChange(was, info)
		if was != nil && was.State == proto.Working && info.State != proto.Working && (p.ruled || info.Source == proto.SourceStatus) {
			go p.reg.run(p.LookForSession)
		}
		p.wakeReaders()
		for _, v := range p.viewers {
			v.statusChanged()
		}
		p.reg.settings.Changed()
	}
}

// save writes the record, if it has changed. The caller does not hold mu.
func (p *Pane) save() error {
	p.saving.Lock()
	defer p.saving.Unlock()
	return p.writeRecord(nil)
}

// writeRecord stores the record, as edit would leave it if that is not nil. The caller holds saving.
func (p *Pane) writeRecord(edit func(*record)) error {
	p.mu.Lock()
	p.rec.Heard = p.term.Offset()
	rec, dirty := p.rec, p.dirty
	rec.Attention = p.rec.Attention.Clone()
	p.dirty = false
	p.mu.Unlock()
	name := rec.Name
	if p.dropped || !dirty && edit == nil {
		return nil
	} else if edit != nil {
		edit(&rec)
	}
	err := home.Save(filepath.Join(p.dir(), recordFile), recordFormat, rec)
	if os.IsNotExist(err) { // someone has deleted its directory
		err = nil
	}
	if p.saves.Note(err, p.saveAgain) == nil {
		return nil
	}
	p.mu.Lock()
	p.dirty = true
	p.mu.Unlock()
	return proto.Errorf(proto.CodeFailed, "saving pane %s: %v; free some space on the disk", name, err)
}

func (p *Pane) saveAgain() {
	p.reg.run(func() { _ = p.save() }) // Problems reports it
}

func (p *Pane) saveOrWarn() {
	if err := p.save(); err != nil {
		p.reg.settings.Log.Warn("saving a pane", "error", err)
	}
}

// commit is change for an edit that must not take effect unless it is stored. edit touches only the record, and is
// called twice. applied, if not nil, follows it under mu.
func (p *Pane) commit(edit func(*record), applied func()) error {
	p.saving.Lock()
	defer p.saving.Unlock()
	if err := p.writeRecord(edit); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if edit(&p.rec); applied != nil {
		applied()
	}
	p.publish()
	return nil
}

// change edits the record and returns when that is on disk. If that fails the edit holds, and is stored when it can be.
func (p *Pane) change(edit func(*record)) error {
	p.mu.Lock()
	edit(&p.rec)
	p.dirty = true
	p.publish()
	p.mu.Unlock()
	return p.save()
}

// SetTitle fixes the title. An empty one gives it back to the program.
func (p *Pane) SetTitle(title string) (err error) {
	if len(title) > proto.MaxTitle {
		return proto.Errorf(proto.CodeTooLarge, "a title can have at most %d bytes; shorten it", proto.MaxTitle)
	}
	if title = proto.Clean(title, proto.MaxTitle); p.origin != nil {
		if title, err = p.renameWindow(title); err != nil {
			return err
		}
	}
	return p.commit(func(r *record) { r.Title = title }, nil)
}

// maxLines bounds the rows in one reply, in bytes, leaving room for the screen and for base64.
const maxLines = 6 << 20

// Screen returns the screen under so many rows of scrollback.
func (p *Pane) Screen(history int, floor int64) proto.Screen {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.term.State()
	lines := append(p.term.History(state.Top, history, maxLines, floor), p.term.Lines(floor)...)
	return proto.Screen{Size: p.term.Size(), Lines: asBytes(lines), CursorX: state.Cursor.X, CursorY: state.Cursor.Y}
}

// History returns a page of scrollback.
func (p *Pane) History(args proto.HistoryArgs, floor int64) proto.History {
	p.mu.Lock()
	defer p.mu.Unlock()
	return proto.History{Lines: asBytes(p.term.History(args.Before, args.Count, maxLines, floor)), Epoch: p.term.State().Epoch, Oldest: p.term.Oldest()}
}

func asBytes(lines []screen.Line) [][]byte {
	out := make([][]byte, len(lines))
	for i, line := range lines {
		if out[i] = line; line == nil {
			out[i] = []byte{} // "" in JSON, not null
		}
	}
	return out
}

func (p *Pane) errEnded() error {
	info := p.Info()
	if p.origin != nil && info.ExitCode == nil {
		return proto.Errorf(proto.CodeUnreachable, "the tmux that %s runs in is out of reach; try again, or see `purser daemon status`", info.Name)
	} else if p.origin != nil {
		return proto.Errorf(proto.CodeExited, "the program in %s has ended; start it again with `tmux respawn-pane -t %s`", info.Name, p.origin.Pane)
	}
	return proto.Errorf(proto.CodeExited, "the program in %s has ended; start it again with `purser respawn %[1]s`", info.Name)
}
