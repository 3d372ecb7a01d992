package pane

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/purserhq/purser/daemon/internal/outlog"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

const (
	// closedFile takes the place of a pane's record once it is closed.
	closedFile   = "closed.json"
	closedFormat = 1
	// The latest maxClosed closed panes are kept, while their logs together fit closedRoom times the limit of one.
	maxClosed, closedRoom = 200, 4
)

// remains is what is stored about a closed pane, beside its log.
type remains struct {
	Name    string      `json:"name"`
	Title   string      `json:"title,omitempty"`
	Created time.Time   `json:"created"`
	Closed  time.Time   `json:"closed"`
	Command []string    `json:"command,omitempty"`
	Dir     string      `json:"dir"`
	Size    proto.Size  `json:"size"`
	State   proto.State `json:"state"`
	Exit    *int        `json:"exit,omitempty"`
	// End is the offset at which the log ends.
	End int64 `json:"end"`
}

// closedPane returns a pane that has no screen. Only its Info and its log can be used.
func (r *Registry) closedPane(id string, left remains, log *outlog.Log) *Pane {
	p := &Pane{ID: id, reg: r, log: log, stopped: true}
	p.offset.Store(left.End)
	p.info.Store(&proto.Pane{
		ID: id, Name: left.Name, Title: left.Title, Created: left.Created, Closed: &left.Closed, Since: left.Closed, State: left.State,
		Command: left.Command, Dir: left.Dir, Cols: left.Size.Cols, Rows: left.Size.Rows, ExitCode: left.Exit, Logged: true, Viewers: []string{},
	})
	return p
}

// Closed reports whether only the pane's log is left.
func (p *Pane) Closed() bool { return p.info.Load().Closed != nil }

// Log returns the pane's log, or else why it has none.
func (p *Pane) Log() (*outlog.Log, error) {
	if p.log == nil {
		return nil, proto.Errorf(proto.CodeRefused, "%s is not logged; `purser screen --history` shows its scrollback", p.Info().Name)
	}
	return p.log, nil
}

// WithClosed returns the closed panes in the order in which they were closed, and then the others.
func (r *Registry) WithClosed() []*Pane {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Concat(r.closed, r.panes)
}

// FindWithClosed is Find, and failing that the last closed pane with that id or name.
func (r *Registry) FindWithClosed(ref string) *Pane {
	for _, p := range slices.Backward(r.WithClosed()) {
		if p.Is(ref) {
			return p
		}
	}
	return nil
}

// restoreClosed reports whether the directory is that of a closed pane.
func (r *Registry) restoreClosed(id string) (bool, error) {
	dir := filepath.Join(r.dir, id)
	left, found, err := home.Load[remains](filepath.Join(dir, closedFile), closedFormat)
	if !found || err != nil {
		return false, err
	}
	log, err := outlog.OpenFinished(dir, left.End, r.config.Load().Log, r.settings.Now)
	if err == nil {
		_ = os.Remove(filepath.Join(dir, recordFile)) // only a crash leaves one
		r.closed = append(r.closed, r.closedPane(id, left, log))
	}
	return true, err
}

// retire takes a stopped pane off the list, and keeps its log if it can.
func (r *Registry) retire(p *Pane) {
	info := p.Info()
	left := remains{
		Name: info.Name, Title: info.Title, Created: info.Created, Closed: r.settings.Now().Round(0), Command: info.Command, Dir: info.Dir,
		Size: proto.Size{Cols: info.Cols, Rows: info.Rows}, State: proto.Unknown, Exit: info.ExitCode, End: p.Offset(),
	}
	if info.ExitCode != nil {
		left.State = info.State
	}
	// On a full disk the log goes, which is what the person then wants.
	keep := p.log != nil && p.log.Size() > 0 && home.Save(filepath.Join(p.dir(), closedFile), closedFormat, left) == nil
	r.mu.Lock()
	if r.panes = slices.DeleteFunc(r.panes, func(other *Pane) bool { return other == p }); keep {
		r.closed = append(r.closed, r.closedPane(p.ID, left, p.log))
	}
	r.mu.Unlock()
	if !keep {
		p.removeOrWarn()
		return
	}
	p.dropRecord()
	p.log.Finish()
	r.tendClosed()
}

// tendClosed keeps the closed panes within their limits.
func (r *Registry) tendClosed() {
	r.mu.Lock()
	closed := slices.Clone(r.closed)
	r.mu.Unlock()
	limits, count, total := r.config.Load().Log, 0, int64(0)
	for _, p := range slices.Backward(closed) {
		p.log.SetLimits(limits)
		p.log.Trim()
		size := p.log.Size()
		if count, total = count+1, total+size; size == 0 || count > maxClosed || count > 1 && total/closedRoom > limits.MaxSize {
			if err := r.Forget(p); err != nil {
				r.settings.Log.Warn("dropping a closed pane", "error", err)
			}
		} else if some, _ := p.log.Backlog(); some && size > worthPacking {
			r.pack(p.log)
		}
	}
}

// worthPacking is the size under which a closed pane's log is left as it is.
const worthPacking = 64 << 10

// Forget deletes the log of a pane that has been closed.
func (r *Registry) Forget(p *Pane) error {
	r.mu.Lock()
	r.closed = slices.DeleteFunc(r.closed, func(other *Pane) bool { return other.ID == p.ID })
	r.mu.Unlock()
	return p.remove()
}

// dropRecord removes what only a pane that is not closed has, for good.
func (p *Pane) dropRecord() {
	p.saving.Lock()
	defer p.saving.Unlock()
	p.dropped = true
	_ = os.Remove(p.reg.agentPath(p.ID)) // most panes have none
	_ = os.Remove(filepath.Join(p.dir(), recordFile))
}

// remove deletes the pane's files. The records go first: a directory without one is swept up at the next start.
func (p *Pane) remove() error {
	p.dropRecord()
	_ = os.Remove(filepath.Join(p.dir(), closedFile))
	err := os.RemoveAll(p.dir())
	if err != nil { // a segment may have been packed meanwhile
		err = os.RemoveAll(p.dir())
	}
	if err != nil {
		return fmt.Errorf("removing the files of pane %s: %w; delete %s yourself", p.ID, err, p.dir())
	}
	return nil
}

func (p *Pane) removeOrWarn() {
	if err := p.remove(); err != nil {
		p.reg.settings.Log.Warn("removing a pane", "error", err)
	}
}

// LogOf returns the log of the pane with that id, or nil.
func (r *Registry) LogOf(id string) *outlog.Log {
	if p := r.FindWithClosed(id); p != nil {
		return p.log
	}
	return nil
}
