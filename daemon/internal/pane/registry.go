package pane

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/daemon/internal/attention"
	"github.com/purserhq/purser/daemon/internal/environ"
	"github.com/purserhq/purser/daemon/internal/keeper"
	"github.com/purserhq/purser/daemon/internal/outlog"
	"github.com/purserhq/purser/daemon/internal/vt"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

const maxPanes = 2000

var errTooMany = proto.Errorf(proto.CodeTooLarge, "this machine has its limit of %d panes; make room with `purser close --exited`", maxPanes)

// Settings are fixed for a registry's life.
type Settings struct {
	Home   home.Dir
	Keeper keeper.Client
	Now    func() time.Time
	Log    *slog.Logger
	// Changed is called when the list of panes or any Info changes. It must not block.
	Changed func()
	// Record is told what happens to a pane. It must not call the pane.
	Record func(proto.Event)
	// Imported is told how much of its past a pane was adopted with, and calls list to have it listed.
	Imported func(id string, offset int64, list func())
}

// Config can change at any time.
type Config struct {
	Scrollback int
	// NoLog is the default for new panes.
	NoLog bool
	Log   outlog.Limits
	// KeyboardIdle is how long a holder may go without typing before the keyboard passes to someone who has asked.
	KeyboardIdle time.Duration
	// NoMarks starts shells as they are.
	NoMarks bool
	// Rules may be nil.
	Rules attention.Rules
}

// Registry holds a machine's panes.
type Registry struct {
	settings Settings
	dir      string
	config   atomic.Pointer[Config]
	// colors are those of the last local viewer, and a new pane's until it has a viewer of its own.
	colors atomic.Pointer[proto.Colors]
	chores
	adoptions
	// seeking says that a look for sessions is due.
	seeking atomic.Bool
	// hiring is held by whoever is choosing a work pane.
	hiring sync.Mutex

	mu    sync.Mutex
	panes []*Pane // oldest first
	// closed holds the panes of which only a log is left, in the order in which they were closed.
	closed []*Pane
	// reserved holds the names of panes that are being started or renamed.
	reserved map[string]bool
	problems []string
}

// List returns the panes, oldest first.
func (r *Registry) List() []*Pane {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.panes)
}

// Find returns the pane with exactly that id or name, or nil.
func (r *Registry) Find(ref string) *Pane {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.find(ref)
}

func (r *Registry) find(ref string) *Pane {
	for _, p := range r.panes {
		if p.Is(ref) {
			return p
		}
	}
	return nil
}

// Is reports whether ref is the pane's id or one of its names.
func (p *Pane) Is(ref string) bool {
	info := p.info.Load()
	return p.ID == ref || info.Name == ref || info.Tmux == ref && ref != ""
}

// Problems lists the faults that the panes are living with.
func (r *Registry) Problems() []string {
	r.mu.Lock()
	problems := slices.Clone(r.problems)
	r.mu.Unlock()
	for _, p := range r.List() {
		if p.log != nil && p.log.Fault() != nil {
			problems = append(problems, fmt.Sprintf("the log of %s has a gap: %v", p.Info().Name, p.log.Fault()))
		}
		if err := p.saves.Fault(); err != nil {
			problems = append(problems, fmt.Sprintf("the state of %s is only in memory: %v", p.Info().Name, err))
		}
	}
	return append(problems, r.adoptionProblems()...)
}

// reserve holds a name until release is called. With anyNumber, a taken name gets a number.
func (r *Registry) reserve(name string, anyNumber bool) (reserved string, release func(), err error) {
	if err := proto.CheckName("pane", name); err != nil {
		return "", nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	reserved = name
	for n := 2; r.reserved[reserved] || r.find(reserved) != nil; n++ {
		if !anyNumber {
			return "", nil, proto.Errorf(proto.CodeExists, "there is already a pane named %s; choose another name, or `purser close %[1]s` first", name)
		}
		reserved = name + "-" + strconv.Itoa(n)
	}
	r.reserved[reserved] = true
	return reserved, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.reserved, reserved)
	}, nil
}

func (r *Registry) newTerminal(size proto.Size) *vt.Terminal {
	term := vt.New(size.Cols, size.Rows, r.config.Load().Scrollback)
	if colors := r.colors.Load(); colors != nil {
		term.Colors = *colors
	}
	return term
}

// Maker is who starts a pane, if it is not a person. The zero Maker is a person.
type Maker struct {
	// ID keeps its work panes apart from anyone else's.
	ID string
	// Claim is told the pane's id before its program runs, and can refuse.
	Claim func(pane string) error
}

// Start launches a pane. If it fails, nothing is left behind.
func (r *Registry) Start(ctx context.Context, args proto.NewArgs, maker Maker) (*Pane, error) {
	size := cmp.Or(args.Size, proto.Size{Cols: 80, Rows: 24})
	if size.Cols < vt.MinCols || size.Rows < 1 || size.Cols > proto.MaxCols || size.Rows > proto.MaxRows {
		return nil, proto.Errorf(proto.CodeInvalid, "a pane cannot be %dx%d; choose a size from %dx1 to %dx%d", size.Cols, size.Rows, vt.MinCols, proto.MaxCols, proto.MaxRows)
	}
	if len(r.List()) >= maxPanes {
		return nil, errTooMany
	}
	now := r.settings.Now().Round(0)
	p := &Pane{ID: proto.NewID('p'), reg: r, dirty: true, term: r.newTerminal(size), rec: record{
		Created: now, Command: args.Command, Dir: args.Dir, Env: args.Env, Size: size,
		NoLog: args.NoLog || r.config.Load().NoLog, Attention: attention.New(now),
	}}
	program, err := r.program(ctx, p.ID, &p.rec, args.BaseEnv)
	if err != nil {
		return nil, err
	}
	var release func()
	if p.rec.Name, release, err = r.reserve(cmp.Or(args.Name, nameAfter(program.Path)), args.Name == ""); err != nil {
		return nil, err
	}
	defer release()
	if maker.Claim != nil {
		if err := maker.Claim(p.ID); err != nil {
			return nil, err
		}
	}
	// The record is on disk before the program starts, so that no crash leaves a program without one.
	if err = os.MkdirAll(p.dir(), 0o700); err == nil {
		err = p.openLog()
	}
	if err == nil {
		err = p.save()
	}
	if err == nil {
		err = p.launch(program, args.BaseEnv)
	}
	if err != nil {
		p.removeOrWarn()
		return nil, err
	}
	r.mu.Lock()
	r.panes = append(r.panes, p)
	r.mu.Unlock()
	r.settings.Changed()
	return p, nil
}

// nameAfter makes a name from a command's path.
func nameAfter(path string) string {
	if name := filepath.Base(path); len(name) <= 32 && proto.CheckName("pane", name) == nil {
		return name
	}
	return "pane"
}

func (p *Pane) openLog() (err error) {
	if !p.rec.NoLog {
		p.log, err = outlog.Open(p.dir(), p.reg.config.Load().Log, p.reg.settings.Now)
	}
	return err
}

// launch runs a program on the pane's screen, as that stands.
func (p *Pane) launch(program keeper.Program, base environ.List) error {
	p.reg.pointAgent(p.ID, base.Get("SSH_AUTH_SOCK"))
	p.mu.Lock()
	defer p.mu.Unlock()
	program.Cols, program.Rows, program.Offset = p.term.Size().Cols, p.term.Size().Rows, p.term.Offset()
	if p.flow.kept = p.log == nil || p.log.Gapped(); p.flow.kept {
		program.Checkpoint = p.term.Checkpoint()
	}
	if _, err := p.reg.settings.Keeper.Spawn(p.ID, program); err != nil {
		hint := "check that it is a program for this machine, or a script whose #! line names one"
		if !strings.Contains(err.Error(), "exec format") && !strings.Contains(err.Error(), "no such file") {
			hint = "`purser daemon status` may say more"
		}
		return proto.Errorf(proto.CodeFailed, "cannot start %q: %v; %s", program.Path, err, hint)
	}
	feed, err := p.reg.settings.Keeper.Follow(p.ID, program.Offset)
	if err != nil {
		_, _ = p.reg.settings.Keeper.Close(p.ID) // as best it can
		return err
	}
	p.rec.Exit, p.rec.Attention = nil, attention.New(p.reg.settings.Now())
	p.pasteOpen, p.launchedAt = false, time.Now()
	p.connect(feed)
	return nil
}

// connect starts following a feed.
func (p *Pane) connect(feed *keeper.Feed) {
	if lost := feed.Start - p.term.Offset(); lost > 0 {
		p.term.Skip(lost)
		p.offset.Store(feed.Start)
	}
	if feed.Checkpoint = nil; p.log != nil {
		p.log.SetSize(p.term.Size().Cols, p.term.Size().Rows)
	}
	p.feed, p.tty, p.following = feed, ownTerminal(feed.TTY), make(chan struct{})
	p.flow.handled, p.flow.released = feed.Handled, 0
	if p.flow.kept {
		p.flow.released = feed.Start
	}
	p.rec.PID, p.dirty = feed.PID, true
	p.publish()
	p.settleSoon()
	go p.follow(feed, p.following) // stop and Respawn wait for it
}

// Respawn starts an ended pane's command again, in its directory, below its old output. An agent resumes its conversation.
func (r *Registry) Respawn(ctx context.Context, p *Pane, args proto.RespawnArgs) error {
	base := args.BaseEnv
	p.lifecycle.Lock()
	defer p.lifecycle.Unlock()
	p.mu.Lock()
	rec, following, stopped := p.rec, p.following, p.stopped
	p.mu.Unlock()
	if p.origin != nil {
		return p.errAdopted("only tmux can start its program", "use `tmux respawn-pane -t "+p.origin.Pane+"`")
	} else if rec.Exit == nil || stopped {
		return proto.Errorf(proto.CodeRefused, "%s is still running; end it first, with `purser signal %[1]s TERM`", rec.Name)
	}
	if !args.Fresh {
		rec.Command = rec.resumed()
	}
	program, err := r.program(ctx, p.ID, &rec, base)
	if err != nil {
		return err
	}
	if following != nil {
		<-following
	}
	if err := r.settings.Keeper.End(p.ID); err != nil { // so that what it left running does not run twice
		return err
	}
	p.mu.Lock()
	if p.term.Restart(); p.log != nil {
		p.log.Restart()
	}
	p.title, p.rec.Shell, p.rec.Draft, p.rec.Turn = "", rec.Shell, draft{}, inputTurn{Offset: p.term.Offset()}
	p.mu.Unlock()
	if err := p.launch(program, base); err != nil {
		return err
	}
	p.mu.Lock()
	p.viewersChanged()
	p.mu.Unlock()
	return p.save()
}

// Rename gives a pane another name.
func (r *Registry) Rename(p *Pane, name string) error {
	if name == p.Info().Name {
		return nil
	}
	_, release, err := r.reserve(name, false)
	if err != nil {
		return err
	}
	defer release()
	return p.commit(func(rec *record) { rec.Name = name }, nil)
}

// Close ends a pane's processes, and takes it off the list. Its log is kept for a time.
// An adopted pane is only let go of.
func (r *Registry) Close(p *Pane) error {
	p.lifecycle.Lock()
	defer p.lifecycle.Unlock()
	name := p.Info().Name
	if r.Find(p.ID) == nil { // someone else has just closed it
		return nil
	}
	closed := proto.Errorf(proto.CodeClosed, "the pane was closed")
	var survivors []int
	var err error
	if p.origin == nil {
		p.stop(closed)
		survivors, err = r.settings.Keeper.Close(p.ID)
	} else if err = r.letGo(p); err == nil {
		p.stop(closed)
	}
	if err != nil {
		return fmt.Errorf("closing %s: %w; try again", name, err)
	}
	r.retire(p)
	p.recordClosed()
	r.settings.Changed()
	if len(survivors) > 0 {
		return proto.Errorf(proto.CodeFailed, "%s is closed, but its processes %v would not end; kill them as their owner", name, survivors)
	}
	return nil
}

// Shutdown lets go of every pane, ending attachments with reason, and stores them for the next daemon.
func (r *Registry) Shutdown(reason *proto.Error) {
	for _, p := range r.List() {
		p.stop(reason)
		p.saveOrWarn()
	}
	r.finish()
}
