// Package chat is the daemon's agent chats: each one's agent, transcript, queue and viewers, and the
// registry that starts, finds, restores and closes them. It decides no access itself: a [Caller] says who is asking.
package chat

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/daemon/internal/retry"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/home"
)

// Caller is someone using a chat, as the door fixed them.
type Caller struct {
	Author proto.Author `json:"author"`
	// Who is asked about again before their queued prompt is sent. Local stands for Who.Local, which is not stored.
	Who   access.Principal `json:"who"`
	Local bool             `json:"local,omitempty"`
	// Person is the same for all of one person's calls.
	Person string `json:"person"`
	// Conversation is the one that they were admitted to.
	Conversation string `json:"conversation"`
}

const (
	recordFile   = "chat.json"
	recordFormat = 1
	// maxMessage bounds a summary's message, and what it shows of a queued prompt.
	maxMessage = 200
)

// record is what is stored about a chat, beside its transcript.
type record struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// A chat has a Profile, or else a Command. Env holds what was set on top of its starter's environment,
	// and Kept the few variables of that which say where things are.
	Profile string   `json:"profile,omitempty"`
	Command []string `json:"command,omitempty"`
	Dir     string   `json:"dir"`
	Env     []string `json:"env,omitempty"`
	Kept    []string `json:"kept,omitempty"`
	// AgentID and Agent are the briefed agent's that runs here.
	AgentID string `json:"agent_id,omitempty"`
	Agent   string `json:"agent,omitempty"`
	Parent  string `json:"parent,omitempty"`

	// Conversation begins at the record First.
	Conversation string `json:"conversation"`
	First        uint64 `json:"first"`
	Title        string `json:"title,omitempty"`
	// Session is the agent's id for it, and Spoken says that there is something in that to remember.
	// ForkOf is the session to fork, until that has been done.
	Session string `json:"session,omitempty"`
	Spoken  bool   `json:"spoken,omitempty"`
	ForkOf  string `json:"fork_of,omitempty"`

	// Turns counts the prompts. Running is the one that has left the queue, and has no end yet.
	Turns   uint64   `json:"turns"`
	Running uint64   `json:"running,omitempty"`
	Queue   []queued `json:"queue,omitempty"`
	// Drafts is keyed by person.
	Drafts map[string]string `json:"drafts,omitempty"`

	Phase proto.Phase `json:"phase"`
	// Outcome is how the last turn or start went. Unseen says that nobody has looked since.
	Outcome outcome `json:"outcome,omitzero"`
	Unseen  bool    `json:"unseen,omitempty"`
	// Called is why the agent called for attention, until someone looks.
	Called string     `json:"called,omitempty"`
	Since  time.Time  `json:"since"`
	Closed *time.Time `json:"closed,omitempty"`
}

type outcome struct {
	State   proto.State `json:"state"`
	Message string      `json:"message,omitempty"`
	Detail  string      `json:"detail,omitempty"`
	// OfTurn says that a good start of the agent leaves it standing.
	OfTurn bool `json:"of_turn,omitempty"`
}

type queued struct {
	Turn uint64 `json:"turn"`
	Text string `json:"text"`
	By   Caller `json:"by"`
}

// Chat is one conversation at a time with one agent.
type Chat struct {
	ID string

	reg  *Registry
	log  *transcript
	info atomic.Pointer[proto.Chat]
	// One goroutine runs the agent: it takes the jobs, and is woken for the queue. stop ends it, and it closes stopped.
	jobs    chan func(context.Context)
	wake    chan struct{}
	stop    context.CancelFunc
	stopped chan struct{}

	mu    sync.Mutex
	rec   record
	saves retry.Writer
	// baseEnv is the environment of whoever last started it. It is never stored.
	baseEnv []string
	agent   *agent
	// step is the start or turn under way, and waitingJobs how many jobs go before the next turn.
	step        *step
	waitingJobs int
	asks        []*ask
	// The prompts up to the turn askedBefore were written before the agent last stopped. Those up to forgotten
	// were written for an agent that has lost the conversation since.
	askedBefore, forgotten uint64
	viewers                []*Viewer
	// news is closed at the next record or change of Info. It exists only while someone waits.
	news chan struct{}
}

func (c *Chat) dir() string { return filepath.Join(c.reg.dir, c.ID) }

// Info describes the chat. The daemon adds the machine and the children, and cuts it down for the caller.
func (c *Chat) Info() proto.Chat { return *c.info.Load() }

// Target is what the access decision is asked about, now.
func (c *Chat) Target() access.Target { return c.info.Load().Target() }

// AgentID returns the id of the briefed agent that runs here, if one does.
func (c *Chat) AgentID() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.rec.AgentID
}

// News returns a channel that is closed at the next record or change of Info.
func (c *Chat) News() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.news == nil {
		c.news = make(chan struct{})
	}
	return c.news
}

func (c *Chat) raise() {
	if c.news != nil {
		close(c.news)
		c.news = nil
	}
}

// Page returns a run of the transcript: of the present conversation, unless args ask for all.
func (c *Chat) Page(args proto.ChatPageArgs) (proto.ChatPage, error) {
	c.mu.Lock()
	first := c.rec.First
	if c.mu.Unlock(); args.All {
		first = 0
	}
	args.Limit = args.PageSize()
	page, err := c.log.page(first, args)
	if err != nil {
		c.reg.settings.Log.Error("reading a transcript", "chat", c.ID, "error", err)
		return page, proto.Errorf(proto.CodeFailed, "the transcript cannot be read; the daemon's log says why")
	}
	return page, nil
}

// Last returns the number of the newest record.
func (c *Chat) Last() uint64 {
	last, _ := c.log.state()
	return last
}

// add puts a record on the transcript. Like the rest of this file's unexported methods, it is called under mu.
func (c *Chat) add(r proto.ChatRecord) {
	r.Time, r.Turn = c.reg.settings.Now().UTC().Truncate(time.Millisecond), cmp.Or(r.Turn, c.rec.Running)
	c.log.add(r.Inert())
	if _, err := c.log.state(); err != nil && c.rec.Running != 0 { // the turn's end, which would store it, may be far off
		_ = c.saves.Note(err, c.storeAgain)
	}
	c.raise()
}

func (c *Chat) notice(text, detail string) {
	c.add(proto.ChatRecord{Kind: proto.RecordNotice, Text: text, Detail: detail})
}

// publish refreshes Info, and tells whoever is listening if it changed.
func (c *Chat) publish() {
	r := &c.rec
	info := &proto.Chat{
		ID: c.ID, Name: r.Name, Profile: r.Profile, Title: r.Title, Phase: r.Phase, Created: r.Created, Conversation: r.Conversation,
		ChatHost: proto.ChatHost{Dir: r.Dir, Command: r.Command, Session: r.Session, Agent: r.Agent, Parent: r.Parent, Closed: r.Closed, Here: c.here()},
	}
	if c.agent != nil {
		info.PID = c.agent.PID()
	}
	for _, q := range r.Queue {
		info.Queue = append(info.Queue, proto.QueuedPrompt{Turn: q.Turn, Author: q.By.Author.Name, Text: proto.Clean(q.Text, maxMessage)})
	}
	switch {
	case r.Closed != nil:
		info.State = proto.Idle
	case len(c.asks) > 0:
		info.Asking = &c.asks[0].Ask
		info.State, info.Attention, info.Message = proto.NeedsYou, true, "asks permission: "+proto.Clean(info.Asking.Title, maxMessage)
	case r.Called != "":
		info.State, info.Attention, info.Message = proto.NeedsYou, true, r.Called
	case r.Phase == proto.PhaseSilent:
		info.State, info.Attention, info.Message = proto.Unknown, r.Unseen, r.Outcome.Message
	case r.Phase == proto.PhaseStarting:
		info.State, info.Message = proto.Working, "starting the agent"
	case r.Running != 0 || len(r.Queue) > 0:
		info.State = proto.Working
	default:
		info.State, info.Attention, info.Message, info.Detail = cmp.Or(r.Outcome.State, proto.Idle), r.Unseen, r.Outcome.Message, r.Outcome.Detail
		if info.State == proto.Done && !r.Unseen {
			info.State = proto.Idle
		}
	}
	*info = info.Inert()
	was := c.info.Load()
	if was != nil && (was.State != info.State || info.Asking != nil && (was.Asking == nil || was.Asking.ID != info.Asking.ID)) {
		r.Since = c.reg.settings.Now().Round(0)
	}
	if info.Since = r.Since; !reflect.DeepEqual(info, was) {
		c.info.Store(info)
		c.raise()
		c.reg.settings.Changed()
	}
}

// conclude says how a turn or a start went.
func (c *Chat) conclude(o outcome) {
	c.rec.Outcome, c.rec.Unseen = o, o.State != proto.Idle && !c.watched()
}

// save publishes the record and stores it. A failure is only logged: the change has happened, and is stored when it can be.
func (c *Chat) save() {
	c.publish()
	if err := c.storeInOrder(); err != nil {
		c.reg.settings.Log.Warn("saving a chat", "chat", c.ID, "error", err)
	}
}

// storeInOrder never lets the record get ahead of the transcript: a prompt that had left one and not reached the other would be lost.
func (c *Chat) storeInOrder() error {
	err := c.log.catchUp()
	if err == nil {
		err = c.store()
	}
	return c.saves.Note(err, c.storeAgain)
}

func (c *Chat) storeAgain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	select {
	case <-c.stopped: // whoever stopped it has the last word
	default:
		_ = c.storeInOrder() // Problems reports it
	}
}

func (c *Chat) store() error {
	return home.Save(filepath.Join(c.dir(), recordFile), recordFormat, c.rec)
}

// change edits the record if that can be stored, and otherwise changes nothing.
func (c *Chat) change(edit func(*record)) error {
	was := c.rec
	c.rec.Queue, c.rec.Drafts = slices.Clone(was.Queue), maps.Clone(was.Drafts)
	edit(&c.rec)
	if err := c.storeInOrder(); err != nil {
		c.rec = was
		c.reg.settings.Log.Warn("saving a chat", "chat", c.ID, "error", err)
		return proto.Errorf(proto.CodeFailed, "the chat cannot be saved, so nothing was done; free some space on its machine's disk")
	}
	c.publish()
	return nil
}

// ErrNotShared refuses someone whose conversation the chat has left.
var ErrNotShared = proto.Errorf(proto.CodeNotShared, "the chat has been cleared or switched since it was shared with you; ask its host to share it again")

// ErrClosed refuses whatever would change a closed chat.
var ErrClosed = proto.Errorf(proto.CodeClosed, "the chat was closed")

// admits makes sure, under the lock that a clear takes, that the chat is still the one that the caller was admitted to.
func (c *Chat) admits(by Caller) error {
	if c.rec.Closed != nil {
		return ErrClosed
	} else if by.Author.Teammate && by.Conversation != c.rec.Conversation {
		return ErrNotShared
	}
	return nil
}

// restartHint is the command that starts the agent again.
func (c *Chat) restartHint() string { return fmt.Sprintf("`purser chat restart %s`", c.rec.Name) }
