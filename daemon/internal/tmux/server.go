package tmux

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
)

// Pane is how a pane stands in tmux.
type Pane struct {
	// ID is such as "%3", and Place such as "work.1.0": the session, the window and the pane.
	ID, Place string
	// Window is its window's name.
	Window string
	Size   proto.Size
	PID    int
	// Exit is set while tmux keeps it after its program has ended.
	Exit *int

	session, device string
	// dead is set before Exit is. stamp is as in stampFormat.
	dead  bool
	stamp string
}

// Host is told of a server's panes, by one goroutine.
type Host interface {
	// Wants reports whether a pane is to be followed, and how many rows of scrollback to start it with.
	Wants(id string) (history int, wanted bool)
	// Found gives a pane when it is first seen, after any of its output was missed, and after its size has changed.
	Found(Pane, Snapshot, *Terminal)
	Output(id string, data []byte)
	Changed(Pane)
	// Refused says why some input did not go in.
	Refused(id string, why error)
	// Lost says that a pane is out of reach until it is found again.
	Lost(id string)
	// Keep says that any pane of which exists is false has gone.
	Keep(exists func(id string) bool)
	// Stands says why not all is followed, or with nil that it is. After ErrEnded nothing more is said.
	Stands(error)
}

// ErrEnded says that a server has gone.
var ErrEnded = errors.New("the tmux server has ended")

// A server that cannot be followed is tried again after a pause that doubles between these.
const firstRetry, lastRetry = 100 * time.Millisecond, 30 * time.Second

// Server is a tmux server being followed. Apart from Refresh, only Follow's goroutine touches it.
type Server struct {
	Address
	host  Host
	tasks chan func()
	asked chan struct{}

	ctx     context.Context
	end     context.CancelFunc
	workers sync.WaitGroup
	// controls has a client for each session, and panes each pane that one of those has or is taking up.
	controls map[string]*control
	panes    map[string]*followed
	// seen holds, for each pane, the clock when it was first listed. A list that was asked for earlier may lack it.
	seen  map[string]int
	clock int
	pause time.Duration
	retry <-chan time.Time
	// rawPaste is the flag with which this tmux pastes control characters as they are.
	rawPaste string
	// hooks holds those that guard has set, in places that are owner's.
	hooks map[string]bool
	owner string
}

// attachment is what the server keeps of a control.
type attachment struct {
	ready bool
	// listing says that its panes have been asked for, and again that they have changed since.
	listing, again bool
	// held is output that came after a change of layout, and waits for the new sizes.
	holding bool
	held    []string
	// risks says why each pane that protect has paused needed it.
	risks map[string]string
}

type followed struct {
	Pane
	by  *control
	tty *Terminal
	// loaded says that it has had its snapshot. escape says that its output so far ends in ESC.
	loaded, escape bool
	// paused says that tmux sends none of its output until it is loaded again.
	// behind says that it was listed while its snapshot was on its way.
	paused, behind bool
}

// New returns a server for Follow. owner is any text that tells this daemon's home from others.
func New(a Address, owner string, host Host) *Server {
	return &Server{
		Address: a, host: host, tasks: make(chan func(), 16), asked: make(chan struct{}, 1),
		controls: map[string]*control{}, panes: map[string]*followed{}, seen: map[string]int{}, hooks: map[string]bool{}, owner: owner,
	}
}

// Refresh has the host asked again which panes it wants, and told how all stands.
func (s *Server) Refresh() {
	select {
	case s.asked <- struct{}{}:
	default:
	}
}

// Follow runs until ctx ends or the server does.
func (s *Server) Follow(ctx context.Context) {
	s.ctx, s.end = context.WithCancel(ctx)
	defer s.unguard()
	defer s.workers.Wait()
	defer s.end()
	for s.survey(); s.ctx.Err() == nil; {
		select {
		case <-s.ctx.Done():
		case task := <-s.tasks:
			task()
		case <-s.asked:
			s.survey()
		case <-s.retry:
			s.retry = nil
			s.survey()
		}
	}
}

func (s *Server) post(task func()) {
	select {
	case s.tasks <- task:
	case <-s.ctx.Done():
	}
}

const listFormat = "#{pid} #{start_time} #{session_id} #{pane_id} #{pane_width} #{pane_height} #{pane_pid} #{window_index}.#{pane_index}" +
	"\t#{pane_tty}\t#{pane_dead}:#{pane_dead_status}:#{pane_dead_signal}\t" + stampFormat + "\t#{session_name}\t#{window_name}"

// survey lists the panes without a control, which it may not have.
func (s *Server) survey() {
	s.clock++
	said, err := s.once(s.ctx, "list-commands", "paste-buffer", ";", "list-panes", "-a", "-F", listFormat)
	usage, list, _ := strings.Cut(said, "\n")
	if flags, _, _ := strings.Cut(usage, "]"); strings.Contains(flags, "S") {
		s.rawPaste = "S"
	}
	panes := s.parse(strings.Split(list, "\n"))
	switch {
	case s.ctx.Err() != nil:
	case err == nil && len(panes) > 0:
		asked := s.clock
		for _, c := range s.controls {
			s.list(c)
		}
		s.reconcile(panes, nil, asked)
	case err == nil || s.ended() || strings.HasPrefix(usage, "paste-buffer"): // another's, or none
		clear(s.hooks)
		s.host.Keep(func(string) bool { return false })
		s.host.Stands(ErrEnded)
		s.end()
	default:
		s.host.Stands(err)
		s.tryLater()
	}
}

func (s *Server) tryLater() {
	if s.retry == nil {
		s.pause = min(max(2*s.pause, firstRetry), lastRetry)
		s.retry = time.After(s.pause)
	}
}

// parse leaves out what is not a pane of this run of the server. A pane in several sessions comes once for each.
func (s *Server) parse(lines []string) (panes []Pane) {
	for _, line := range lines {
		var p Pane
		of, fields := s.Address, strings.SplitN(line, "\t", 6)
		_, err := fmt.Sscan(fields[0], &of.PID, &of.Started, &p.session, &p.ID, &p.Size.Cols, &p.Size.Rows, &p.PID, &p.Place)
		if err != nil || len(fields) < 6 || of != s.Address || !isID(p.session, "$") || !isID(p.ID, "%") {
			continue
		}
		p.device, p.stamp, p.Place, p.Window = fields[1], fields[3], fields[4]+"."+p.Place, fields[5]
		if p.dead = strings.HasPrefix(fields[2], "1:"); p.dead {
			status, signal, _ := strings.Cut(fields[2][2:], ":")
			if code, err := strconv.Atoi(status); err == nil {
				p.Exit = &code
			} else if n, err := strconv.Atoi(signal); err == nil {
				p.Exit = new(128 + n)
			}
		}
		panes = append(panes, p)
	}
	return panes
}

func isID(text, sigil string) bool {
	number, found := strings.CutPrefix(text, sigil)
	_, err := strconv.ParseUint(number, 10, 32)
	return found && err == nil
}

// reconcile takes a list that was asked for at some clock. Only a pane's own control is sure to have its news in order.
func (s *Server) reconcile(panes []Pane, from *control, asked int) {
	s.clock++
	listed, stays := map[string]bool{}, map[string]bool{}
	for _, p := range panes {
		if listed[p.ID] = true; s.seen[p.ID] == 0 {
			s.seen[p.ID] = s.clock
		}
		if f := s.panes[p.ID]; f != nil && f.by.session == p.session {
			stays[p.ID] = true
		}
	}
	exists := func(id string) bool { return listed[id] || s.seen[id] > asked }
	for id := range s.seen {
		f := s.panes[id]
		if f != nil && !stays[id] && f.by != from && f.by.ready { // its last output may still be on its way
			listed[id] = true
			s.list(f.by)
		} else if !exists(id) {
			delete(s.seen, id)
			delete(s.panes, id)
		} else if _, wanted := s.host.Wants(id); f != nil && (!wanted || listed[id] && !stays[id]) {
			s.drop(id)
		}
	}
	s.host.Keep(exists)
	for _, p := range panes {
		c, f := s.controls[p.session], s.panes[p.ID]
		paused := c != nil && c == from && s.protect(c, p)
		switch {
		case c == nil && s.retry == nil:
			s.attach(p.session)
		case c == nil || !c.ready:
		case f == nil && c != from: // its own list comes first, to protect it
			if _, wanted := s.host.Wants(p.ID); wanted {
				s.list(c)
			}
		case f == nil || f.by == c && c == from && (paused || f.paused || f.loaded && (f.PID != p.PID || f.stamp != p.stamp)):
			s.load(p, c)
		case f.by == c && c == from:
			if f.behind = !f.loaded; f.loaded {
				f.Pane = p
				s.host.Changed(p)
			}
		}
	}
	s.checkSettled()
}

func (s *Server) checkSettled() {
	for _, c := range s.controls {
		if !c.ready || c.listing {
			return
		}
	}
	for _, f := range s.panes {
		if !f.loaded {
			return
		}
	}
	if s.retry == nil {
		s.pause = 0
		s.host.Stands(nil)
	}
}

func (s *Server) drop(id string) {
	delete(s.panes, id)
	s.host.Lost(id)
}

func (s *Server) attach(session string) {
	ctx, stop := context.WithCancel(s.ctx)
	c := &control{session: session, stop: stop, post: s.post, wake: make(chan struct{}, 1)}
	c.risks = map[string]string{}
	s.controls[session] = c
	s.workers.Go(func() {
		err := c.run(ctx, s.Address, func(line string) { s.notified(c, line) })
		stop()
		s.post(func() {
			s.release(c)
			delete(s.controls, session)
			for id, f := range s.panes {
				if f.by == c {
					s.drop(id)
				}
			}
			if s.tryLater(); !c.ready && s.pause > 4*firstRetry {
				s.host.Stands(fmt.Errorf("cannot attach to its session %s: %w", session, cmp.Or(err, errGone)))
			}
		})
	})
}

func (s *Server) notified(c *control, line string) {
	switch kind, rest, _ := strings.Cut(line, " "); kind {
	case "%extended-output":
		if c.holding {
			c.held = append(c.held, rest)
		} else {
			s.output(c, rest)
		}
	case "%session-changed":
		if !strings.HasPrefix(rest, c.session+" ") { // its session has gone, and tmux has moved it to another
			c.stop()
		} else if !c.ready {
			c.ready = true
			s.guard(c)
			// Nothing else tells of a program's end in a pane that stays, or of its respawning.
			c.ask(func(reply) {}, "refresh-client -B "+quote("purser:%*:#{pane_pid} #{pane_dead} #{pane_dead_status} #{pane_dead_signal} #{pane_height} "+stampFormat))
			s.list(c)
		}
	case "%pause":
		if s.release(c); s.panes[rest] != nil && s.panes[rest].by == c && s.panes[rest].stamp == "" {
			s.panes[rest].loaded, s.panes[rest].paused = false, true
			s.list(c) // it may have died
		}
	case "%layout-change":
		c.holding = c.ready
		s.list(c)
	case "%window-add", "%window-close", "%window-renamed", "%unlinked-window-close", "%sessions-changed", "%subscription-changed":
		s.list(c)
	}
}

// output takes "%ID AGE : DATA".
func (s *Server) output(c *control, line string) {
	id, _, _ := strings.Cut(line, " ")
	_, text, _ := strings.Cut(line, " : ")
	f := s.panes[id]
	if f == nil || f.by != c || !f.loaded {
		return
	} else if f.Exit != nil { // it has been respawned, and needs a snapshot
		s.list(c)
		return
	} else if strings.Contains(text, `\033[?2004`) {
		f.tty.knowsPaste.Store(true)
	}
	// ESC k begins a window's name, in tmux and screen alone. As ESC _ it is a string that any terminal passes over.
	data := unescape(text)
	for i, b := range data {
		if f.escape && b == 'k' {
			data[i] = '_'
		}
		f.escape = b == 0x1b
	}
	s.host.Output(id, data)
}

func (s *Server) release(c *control) {
	held := c.held
	c.held, c.holding = nil, false
	for _, line := range held {
		s.output(c, line)
	}
}

func (s *Server) list(c *control) {
	if c.again = c.listing; c.listing || !c.ready {
		return
	}
	s.clock++
	asked := s.clock
	c.listing = c.ask(func(r reply) {
		if c.listing = false; r.err != nil || len(r.blocks) != 1 {
			c.stop()
			return
		}
		panes := s.parse(r.blocks[0])
		for _, p := range panes {
			if f := s.panes[p.ID]; f != nil && f.by == c && f.loaded && f.Size != p.Size {
				f.Size = p.Size
				s.host.Changed(f.Pane)
				s.snapshot(f, 0) // tmux has its own way of reflowing
			}
		}
		if s.release(c); c.again {
			s.list(c)
		}
		s.reconcile(panes, c, asked)
	}, "list-panes -a -F "+quote(listFormat))
}

// load starts following a pane from what it shows now.
func (s *Server) load(p Pane, c *control) {
	history, wanted := s.host.Wants(p.ID)
	if !wanted {
		return
	}
	f := &followed{Pane: p, by: c}
	s.panes[p.ID] = f
	s.snapshot(f, history)
}

func (s *Server) snapshot(f *followed, history int) {
	p, c := f.Pane, f.by
	c.ask(func(r reply) {
		if s.panes[p.ID] != f || f.paused {
			return
		}
		s.release(c) // what this pane printed before the snapshot is in it
		if shot, ok := readSnapshot(r, history); ok {
			if shot.Missed = !f.loaded; shot.Missed {
				f.tty = s.newTerminal(f, shot)
			}
			f.loaded, f.Size = true, shot.size
			s.host.Found(f.Pane, shot, f.tty)
			if f.behind || f.dead && f.Exit == nil { // or its code is on its way
				s.list(c)
			}
			s.checkSettled()
		} else { // most likely it has just gone
			s.drop(p.ID)
			s.tryLater()
		}
	}, snapshotCommands(p.ID, history, p.stamp != "")...)
}
