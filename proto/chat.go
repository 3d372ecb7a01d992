package proto

import (
	"cmp"
	"slices"
	"time"

	"github.com/purserhq/purser/proto/access"
)

// The six operations that a teammate has on a chat. A teammate is any caller without operate.
// Request.Chat names the chat.
const (
	OpChatAttach  = "chat.attach"  // ChatAttachArgs → ChatAttachment, then a FrameItem for each ChatUpdate
	OpChatObserve = "chat.observe" // → Chat, then a FrameItem holding the Chat at each change
	OpChatEvents  = "chat.events"  // ChatPageArgs → ChatPage
	OpChatPrompt  = "chat.prompt"  // TextArgs → Prompted
	OpChatCancel  = "chat.cancel"  // ChatCancelArgs → Chat
	OpChatDetach  = "chat.detach"  // ChatDetachArgs
)

// The other operations on chats. All but the first need operate.
const (
	OpChatList          = "chat.list"          // ListArgs → []Chat, those that the caller may see
	OpChatProfiles      = "chat.profiles"      // → []Profile
	OpChatNew           = "chat.new"           // NewChatArgs → Chat
	OpChatFork          = "chat.fork"          // ForkArgs → Chat, the child
	OpChatChildren      = "chat.children"      // → []Chat
	OpChatPermit        = "chat.permit"        // PermitArgs → Chat
	OpChatDraft         = "chat.draft"         // TextArgs; keeps the caller's draft, and shows them as typing
	OpChatSeen          = "chat.seen"          // → Chat
	OpChatNotify        = "chat.notify"        // NotifyArgs → Chat
	OpChatClear         = "chat.clear"         // → Chat
	OpChatConversations = "chat.conversations" // → []Conversation
	OpChatSwitch        = "chat.switch"        // TextArgs, a Conversation's ID → Chat
	OpChatRestart       = "chat.restart"       // RespawnArgs → Chat
	OpChatClose         = "chat.close"         // ChatCloseArgs → Chat, as it last was
)

// Bounds on chats.
const (
	// MaxChats bounds a machine's open chats.
	MaxChats = 128
	// MaxPrompt bounds a prompt and a draft, in bytes, and MaxQueued the prompts that wait in one chat.
	MaxPrompt = 128 << 10
	MaxQueued = 32
	// defaultChatPage and MaxChatPage bound a page, in records.
	defaultChatPage = 500
	MaxChatPage     = 5000
	// maxAskInput bounds what a summary holds of the call that a permission is asked for.
	maxAskInput = 2048
	// MaxOptions bounds the answers that a permission request offers.
	MaxOptions = 9
)

// Phase says how a chat's agent is.
type Phase string

// The phases. A prompt starts an agent that is not running.
const (
	PhaseStarting   Phase = "starting"
	PhaseRunning    Phase = "running"
	PhaseSilent     Phase = "silent" // it owes an answer, and has said nothing for a long time
	PhaseNeedsLogin Phase = "needs-login"
	PhaseFailed     Phase = "failed" // it did not start, or ended unasked
	PhaseStopped    Phase = "stopped"
)

// Chat describes an agent chat to one caller.
type Chat struct {
	ID        string `json:"id"`
	Name      string `json:"name"`
	Machine   string `json:"machine"`
	MachineID string `json:"machine_id,omitempty"`
	// Profile is empty for a chat that was given a command.
	Profile string    `json:"profile"`
	Title   string    `json:"title"`
	State   State     `json:"state"`
	Phase   Phase     `json:"phase"`
	Since   time.Time `json:"since"`
	Created time.Time `json:"created_at"`
	// Conversation is new each time that the chat is cleared or switched. A grant is pinned to one.
	Conversation string `json:"conversation"`

	// These need observe.
	Message string         `json:"message"`
	Queue   []QueuedPrompt `json:"queue,omitempty"`
	// Asking is the oldest permission request that waits. Its input and options need operate.
	Asking *Ask `json:"asking,omitempty"`

	ChatHost
	// Caps is what the caller may do with the chat.
	Caps access.Caps `json:"caps"`
}

// ChatHost is the part of a chat's summary that only a caller with operate is shown.
type ChatHost struct {
	// Attention says that the chat is waiting for a person to answer it or look at it.
	Attention bool `json:"attention,omitempty"`
	// Detail adds to Message what may name the machine's files, such as the agent's last words.
	Detail  string   `json:"detail,omitempty"`
	Dir     string   `json:"cwd,omitempty"`
	Command []string `json:"command,omitempty"`
	PID     int      `json:"pid,omitempty"`
	// Session is the agent's own id for the conversation, and Agent the name of the briefed agent that runs here.
	Session string `json:"session,omitempty"`
	Agent   string `json:"agent,omitempty"`
	// Parent and Children are ids of open chats.
	Parent   string   `json:"parent,omitempty"`
	Children []string `json:"children,omitempty"`
	// Here lists who is attached.
	Here   []Present  `json:"here,omitempty"`
	Shared []Share    `json:"shared,omitempty"`
	Closed *time.Time `json:"closed_at,omitempty"`
}

// Target is what the access decision is asked about.
func (c Chat) Target() access.Target { return access.Chat(c.ID, c.Conversation) }

// For returns c as a caller who holds caps on it may see it.
func (c Chat) For(caps access.Caps) Chat {
	if c.Caps = caps; !caps.Has(access.Operate) {
		hideFolder(c.Dir, &c.Title, &c.Message)
		c.Queue = cleaned(c.Queue, MaxQueued, func(q *QueuedPrompt) { hideFolder(c.Dir, &q.Text) })
		if c.Asking != nil {
			c.Asking = &Ask{ID: c.Asking.ID, Title: c.Asking.Title}
			hideFolder(c.Dir, &c.Asking.Title)
		}
		c.ChatHost = ChatHost{}
	}
	if !caps.Has(access.Observe) {
		c.Message, c.Queue, c.Asking = "", nil, nil
	}
	return c
}

// Inert returns c with text that is safe to print, and within the bounds that a daemon keeps to.
func (c Chat) Inert() Chat {
	const word = 4 * MaxName
	cleanEach(word, &c.ID, &c.Name, &c.Machine, &c.MachineID, &c.Profile, &c.Title, (*string)(&c.State), (*string)(&c.Phase), &c.Conversation, &c.Session, &c.Agent, &c.Parent)
	cleanEach(MaxAlert, &c.Message, &c.Detail, &c.Dir)
	cleanWord := func(s *string) { cleanEach(word, s) }
	c.Command, c.Children = cleaned(c.Command, 32, cleanWord), cleaned(c.Children, MaxChats, cleanWord)
	c.Queue = cleaned(c.Queue, MaxQueued, func(q *QueuedPrompt) { cleanEach(word, &q.Author, &q.Text) })
	c.Here = cleaned(c.Here, 64, func(p *Present) { cleanWord(&p.Name) })
	c.Shared = cleaned(c.Shared, 32, func(s *Share) { cleanEach(word, &s.Name, &s.Grant) })
	c.Asking = c.Asking.inert(maxAskInput)
	return c
}

func cleanEach(limit int, texts ...*string) {
	for _, s := range texts {
		*s = Clean(*s, limit)
	}
}

// cleaned returns a changed copy of at most so many items.
func cleaned[T any](items []T, most int, clean func(*T)) []T {
	items = slices.Clone(items[:min(len(items), most)])
	for i := range items {
		clean(&items[i])
	}
	return items
}

// SourceChat is the Source of a chat's row in the attention queue.
const SourceChat = "chat"

// Row returns the chat as a row of the attention queue, whose columns are a pane's.
func (c Chat) Row() Pane {
	return Pane{
		ID: c.ID, Name: c.Name, Machine: c.Machine, MachineID: c.MachineID, Title: c.Title, State: c.State, Attention: c.Attention,
		Since: c.Since, Source: SourceChat, Message: cmp.Or(c.Message, c.Title), Created: c.Created, Caps: c.Caps,
	}
}

// Present is someone who is attached to a chat.
type Present struct {
	Name string `json:"name"`
	// Typing says that they have a draft.
	Typing bool `json:"typing,omitempty"`
}

// QueuedPrompt waits for the turns before it. Text is only its start.
type QueuedPrompt struct {
	Turn   uint64 `json:"turn"`
	Author string `json:"author"`
	Text   string `json:"text"`
}

// Author is who said or did something in a chat. The daemon makes it from the door that the request came
// through, puts it on the transcript, and gives it to the agent as _meta.purser.author.
type Author struct {
	Name string `json:"name"`
	// ID is the member's. It is empty for the machine's own socket.
	ID string `json:"id,omitempty"`
	// Teammate says that they did not hold operate.
	Teammate bool `json:"teammate"`
}

// NewChatArgs describes a chat to start, by a profile or by the command of an ACP agent.
type NewChatArgs struct {
	// Name is made from the profile or command if it is empty.
	Name    string   `json:"name,omitempty"`
	Profile string   `json:"profile,omitempty"`
	Command []string `json:"command,omitempty"`
	// Without Dir, a profile that has a brief runs in its own directory, and any other in CallerDir or else at home.
	Dir       string `json:"dir,omitempty"`
	CallerDir string `json:"caller_dir,omitempty"`
	// BaseEnv and Env are as in NewArgs.
	BaseEnv []string `json:"base_env,omitempty"`
	Env     []string `json:"env,omitempty"`
}

// ForkArgs names a child. Without a name, it gets its parent's with a number.
type ForkArgs struct {
	Name string `json:"name,omitempty"`
}

// ChatAttachArgs says where in the transcript an attachment starts.
type ChatAttachArgs struct {
	// Limit is how many of the newest records to start with.
	Limit int `json:"limit,omitempty"`
	// After starts with the records that follow that one instead, as when reconnecting.
	After *uint64 `json:"after,omitempty"`
	// Preview is a look that is not shown as being here, and marks nothing as seen.
	Preview bool `json:"preview,omitempty"`
}

// ChatAttachment opens a live view of a chat.
type ChatAttachment struct {
	// Viewer names this attachment, for OpChatDetach.
	Viewer string `json:"viewer"`
	Chat   Chat   `json:"chat"`
	ChatPage
	// Draft is the caller's own, if they hold operate.
	Draft string `json:"draft,omitempty"`
}

// ChatUpdate is news for an attachment: the next records, the summary if it changed, or both.
type ChatUpdate struct {
	Records []ChatRecord `json:"records,omitempty"`
	Chat    *Chat        `json:"chat,omitempty"`
}

// ChatPageArgs asks for a run of the transcript. With neither Before nor After it is the newest.
type ChatPageArgs struct {
	Before uint64  `json:"before,omitempty"`
	After  *uint64 `json:"after,omitempty"`
	Limit  int     `json:"limit,omitempty"`
	// All reaches into the chat's earlier conversations. It needs operate.
	All bool `json:"all,omitempty"`
}

// PageSize returns Limit, or the default, within the bound.
func (a ChatPageArgs) PageSize() int {
	return min(cmp.Or(max(a.Limit, 0), defaultChatPage), MaxChatPage)
}

// ChatPage is a run of records, oldest first. It may be shorter than asked for.
type ChatPage struct {
	Records []ChatRecord `json:"records"`
	// More says that there are others, in the direction asked for.
	More bool `json:"more"`
}

// Prompted acknowledges a prompt, which is on disk. Its records follow the one numbered After, and carry its Turn.
type Prompted struct {
	Chat  string `json:"chat"`
	Turn  uint64 `json:"turn"`
	After uint64 `json:"after"`
	// Ahead counts the turns that come first.
	Ahead int `json:"ahead"`
}

// ChatCancelArgs cancels the turn that is running.
type ChatCancelArgs struct {
	// Queued drops the waiting prompts too; for a teammate, only their own.
	Queued bool `json:"queued,omitempty"`
}

// ChatDetachArgs ends one of the caller's own attachments, or without Viewer all of them.
type ChatDetachArgs struct {
	Viewer string `json:"viewer,omitempty"`
}

// PermitArgs answers a permission request. It is refused with CodeChanged unless Ask still waits.
type PermitArgs struct {
	Ask    string `json:"ask"`
	Option string `json:"option"`
}

// ChatCloseArgs closes a chat. Its transcript is kept for a time, unless Forget is set.
type ChatCloseArgs struct {
	Forget bool `json:"forget,omitempty"`
}

// Conversation is one that a chat's agent can switch to.
type Conversation struct {
	ID      string    `json:"id"`
	Title   string    `json:"title"`
	Updated time.Time `json:"updated_at,omitzero"`
	Current bool      `json:"current"`
}

// Profile says how a machine runs one kind of agent.
type Profile struct {
	Name string `json:"name"`
	// Command runs it in a chat, and PaneCommand in a pane.
	Command     []string `json:"command"`
	PaneCommand []string `json:"pane_command"`
	// Brief is the file that is its brief, if that exists.
	Brief   string `json:"brief,omitempty"`
	Default bool   `json:"default"`
}
