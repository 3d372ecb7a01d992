package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/purserhq/purser/daemon/internal/brief"
	"github.com/purserhq/purser/daemon/internal/environ"
	"github.com/purserhq/purser/daemon/internal/profile"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/home"
)

// maxClosed bounds the closed chats whose transcripts are kept.
const maxClosed = 1000

// Settings are fixed for a registry's life.
type Settings struct {
	Home    home.Dir
	Version string
	Now     func() time.Time
	Log     *slog.Logger
	// Changed is called when the list of chats or any Info changes. It must not block.
	Changed  func()
	Profiles func() profile.Set
	// KeepClosed is how long a closed chat's transcript is kept.
	KeepClosed func() time.Duration
	// Host is the author of what the daemon does by itself.
	Host func() proto.Author
	// MayPrompt is asked just before a queued prompt is sent.
	MayPrompt func(context.Context, access.Principal, access.Target) bool
	// Briefed returns a briefed agent's facts and the variable that is its credential, or why it may not start.
	Briefed func(id string) (*brief.Facts, string, error)
}

// Registry holds a machine's chats.
type Registry struct {
	settings Settings
	dir      string
	// making is held while a chat is made or closed, and so keeps its name.
	making sync.Mutex
	shut   bool

	mu sync.Mutex
	// chats is oldest first, and closed in the order in which they were closed.
	chats, closed []*Chat
	problems      []string
}

func (r *Registry) profileDir(name string) string { return r.settings.Home.Path("profiles", name) }

// List returns the open chats, oldest first.
func (r *Registry) List() []*Chat {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.chats)
}

// Closed returns those of which only the transcript is left.
func (r *Registry) Closed() []*Chat {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.closed)
}

// Find returns the open chat with exactly that id or name, or nil.
func (r *Registry) Find(ref string) *Chat { return last(r.List(), ref) }

// FindClosed returns the last such chat that was closed, or nil.
func (r *Registry) FindClosed(ref string) *Chat { return last(r.Closed(), ref) }

func last(chats []*Chat, ref string) *Chat {
	for _, c := range slices.Backward(chats) {
		if c.ID == ref || c.info.Load().Name == ref {
			return c
		}
	}
	return nil
}

// showing returns the name of the open chat that has an agent's session, if one does.
func (r *Registry) showing(session string) string {
	for _, c := range r.List() {
		if info := c.info.Load(); info.Session == session {
			return info.Name
		}
	}
	return ""
}

// Problems lists the faults that the chats are living with.
func (r *Registry) Problems() []string {
	r.mu.Lock()
	problems := slices.Clone(r.problems)
	r.mu.Unlock()
	for _, c := range r.List() {
		if _, err := c.log.state(); err != nil {
			problems = append(problems, fmt.Sprintf("the end of the transcript of %s is only in memory: %v", c.Info().Name, err))
		} else if err := c.saves.Fault(); err != nil {
			problems = append(problems, fmt.Sprintf("the state of %s is only in memory: %v", c.Info().Name, err))
		}
	}
	return problems
}

// Briefed names the briefed agent that a chat is for. The zero Briefed is none.
type Briefed struct{ ID, Name string }

// Start makes a chat, and begins to start its agent. If there is no such agent, nothing is left behind.
func (r *Registry) Start(ctx context.Context, by Caller, args proto.NewChatArgs, agent Briefed) (*Chat, error) {
	if err := environ.Check(args.Command, args.Env, args.BaseEnv); err != nil {
		return nil, err
	} else if args.Profile != "" && len(args.Command) > 0 {
		return nil, proto.Errorf(proto.CodeInvalid, "a chat has a profile or a command; give one")
	}
	base := environ.List(args.BaseEnv)
	if len(base) == 0 {
		base = environ.AfterLogin(ctx, environ.BeforeLogin())
	}
	rec := record{Name: args.Name, Command: args.Command, Env: args.Env, Kept: keptOf(args.BaseEnv), AgentID: agent.ID, Agent: agent.Name}
	stem := "chat"
	if len(args.Command) == 0 {
		p, err := r.settings.Profiles().Choose(args.Profile, base, false)
		if err != nil {
			return nil, err
		} else if rec.Profile, stem = p.Name, p.Name; args.Dir == "" && p.HasBrief() {
			args.Dir = r.profileDir(p.Name)
		}
	}
	rec.Dir = filepath.Clean(base.Resolve(cmp.Or(args.Dir, args.CallerDir)))
	return r.create(ctx, by, rec, base, stem, nil)
}

// Resume makes a chat for a session that a harness has of its own.
func (r *Registry) Resume(ctx context.Context, by Caller, s proto.Session, env environ.List) (*Chat, error) {
	rec := record{Profile: s.Harness, Dir: s.Dir, Kept: keptOf(env), Title: s.Title, Session: s.NativeID, Spoken: true}
	return r.create(ctx, by, rec, env, s.Harness, nil)
}

// Fork makes a child that has the parent's conversation so far, and an agent of its own.
func (r *Registry) Fork(ctx context.Context, by Caller, parent *Chat, name string) (*Chat, error) {
	parent.mu.Lock()
	from, base, upTo := parent.rec, parent.baseEnv, parent.Last()
	if parent.mu.Unlock(); from.Running != 0 {
		return nil, proto.Errorf(proto.CodeBusy, "%s is in the middle of a turn; fork it when that has ended, or cancel it", from.Name)
	} else if from.AgentID != "" {
		return nil, proto.Errorf(proto.CodeRefused, "the agent %s runs in one place at a time, so its chat cannot be forked; make another with `purser agent new`", from.Agent)
	}
	rec := record{
		Name: name, Profile: from.Profile, Command: from.Command, Dir: from.Dir, Env: from.Env, Kept: from.Kept,
		Parent: parent.ID, Title: from.Title, Turns: from.Turns, ForkOf: from.ForkOf,
	}
	if from.Spoken {
		rec.ForkOf = from.Session
	}
	return r.create(ctx, by, rec, base, string([]rune(from.Name)[:min(len([]rune(from.Name)), proto.MaxName-4)]), func(child *Chat) error {
		err := parent.log.after(from.First-1, func(r sized) bool {
			if r.Seq <= upTo {
				child.log.add(r.ChatRecord)
			}
			return r.Seq < upTo && child.log.full() == nil
		})
		child.notice(by.Author.Name+" forked the conversation here", "from "+from.Name)
		return err
	})
}

// create stores a chat and starts it. One without a name gets stem, with a number if that is taken.
func (r *Registry) create(ctx context.Context, by Caller, rec record, base []string, stem string, fill func(*Chat) error) (_ *Chat, err error) {
	id := proto.NewID('c')
	if err := proto.CheckName("chat", cmp.Or(rec.Name, stem)); err != nil {
		return nil, err
	} else if _, err := r.prepare(ctx, id, rec, base); err != nil {
		return nil, err
	}
	r.making.Lock()
	defer r.making.Unlock()
	switch {
	case r.shut:
		return nil, proto.Errorf(proto.CodeUnreachable, "the daemon is stopping; try again")
	case len(r.List()) >= proto.MaxChats:
		return nil, proto.Errorf(proto.CodeTooLarge, "this machine has its limit of %d chats; make room with `purser chat close`", proto.MaxChats)
	case rec.Name != "" && r.Find(rec.Name) != nil:
		return nil, proto.Errorf(proto.CodeExists, "there is already a chat named %s; choose another name, or `purser chat close %[1]s` first", rec.Name)
	}
	rec.Name = cmp.Or(rec.Name, stem)
	for n := 2; r.Find(rec.Name) != nil; n++ {
		rec.Name = stem + "-" + strconv.Itoa(n)
	}
	rec.Created, rec.Conversation, rec.First, rec.Phase = r.settings.Now().Round(0), proto.NewID('n'), 1, proto.PhaseStarting
	rec.Since = rec.Created
	c, err := r.newChat(id, rec)
	if err == nil {
		if fill != nil {
			err = fill(c)
		}
		if err = cmp.Or(err, c.log.sync(), c.store()); err != nil {
			_ = c.log.close() // it is about to be removed
		}
	}
	if err != nil {
		_ = os.RemoveAll(filepath.Join(r.dir, id)) // the next daemon sweeps it
		return nil, fmt.Errorf("storing the chat: %w; free some space on the disk", err)
	}
	c.baseEnv = base
	c.begins(&by.Author)
	r.mu.Lock()
	r.chats = append(r.chats, c)
	r.mu.Unlock()
	r.settings.Changed()
	return c, nil
}

func (r *Registry) newChat(id string, rec record) (c *Chat, err error) {
	c = &Chat{ID: id, reg: r, rec: rec, askedBefore: rec.Turns, jobs: make(chan func(context.Context)), wake: make(chan struct{}, 1), stop: func() {}, stopped: make(chan struct{})}
	if err = os.MkdirAll(c.dir(), 0o700); err == nil {
		c.log, err = openTranscript(filepath.Join(c.dir(), transcriptFile))
	}
	c.publish()
	return c, err
}

// begins starts the chat's goroutine, which halt waits for.
func (c *Chat) begins(start *proto.Author) {
	var ctx context.Context
	ctx, c.stop = context.WithCancel(context.Background())
	go c.run(ctx, start)
}

// halt stops the agent, ends the turn that was running, and stores the chat as edit leaves it.
func (c *Chat) halt(why string, edit func()) error {
	c.stop()
	<-c.stopped
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interrupted(why)
	edit()
	c.publish()
	return errors.Join(c.log.close(), c.store())
}

func (c *Chat) interrupted(why string) {
	if c.rec.Running != 0 {
		o := outcome{State: proto.Failed, Message: "the turn was cut short, since " + why + "; prompt again to go on", OfTurn: true}
		c.conclude(o)
		c.endTurn(proto.ChatRecord{Stop: proto.StopFailed, Text: o.Message})
	}
}

// Close ends a chat's agent, and takes it off the list. Its transcript is kept for a time, unless forget is set.
func (r *Registry) Close(c *Chat, forget bool) (err error) {
	r.making.Lock()
	defer r.making.Unlock()
	if r.Find(c.ID) != nil && !r.shut {
		err = c.halt("the chat was closed", func() {
			c.dropQueued("the chat was closed", everyPrompt)
			c.rec.Phase, c.rec.Closed, c.rec.Drafts, c.baseEnv = proto.PhaseStopped, new(r.settings.Now().Round(0)), nil, nil
		})
		r.mu.Lock()
		r.chats, r.closed = slices.DeleteFunc(r.chats, func(other *Chat) bool { return other == c }), append(r.closed, c)
		r.mu.Unlock()
		r.settings.Changed()
	}
	if forget {
		return r.sweep(c)
	}
	return errors.Join(err, r.sweep(nil))
}

// sweep deletes the transcripts that are past keeping, and that of also.
func (r *Registry) sweep(also *Chat) (err error) {
	closed := r.Closed()
	for i, c := range closed {
		if c == also || i < len(closed)-maxClosed || r.settings.Now().Sub(*c.Info().Closed) > r.settings.KeepClosed() {
			err = errors.Join(err, os.RemoveAll(c.dir()))
			r.mu.Lock()
			r.closed = slices.DeleteFunc(r.closed, func(other *Chat) bool { return other == c })
			r.mu.Unlock()
		}
	}
	return err
}

// Shutdown stops every agent, and stores the chats. With rest, the next daemon starts each only at its next prompt.
func (r *Registry) Shutdown(rest bool) {
	r.making.Lock()
	defer r.making.Unlock()
	r.shut = true
	var halting sync.WaitGroup
	for _, c := range r.List() {
		halting.Go(func() {
			err := c.halt("the daemon stopped", func() {
				if rest {
					c.dropQueued("the daemon was stopped", everyPrompt)
					c.rec.Phase = proto.PhaseStopped
				}
			})
			if err != nil {
				r.settings.Log.Warn("saving a chat", "chat", c.ID, "error", err)
			}
		})
	}
	halting.Wait()
}
