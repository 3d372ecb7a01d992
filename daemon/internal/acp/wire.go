package acp

import (
	"encoding/json"

	"github.com/purserhq/purser/proto"
)

// Version is the protocol's.
const Version = 1

// The methods that Purser calls.
const (
	Initialize   = "initialize"
	Authenticate = "authenticate"
	New          = "session/new"
	Load         = "session/load"
	Resume       = "session/resume"
	Fork         = "session/fork"
	List         = "session/list"
	Close        = "session/close"
	Prompt       = "session/prompt"
	Cancel       = "session/cancel"
)

// Params holds the parameters of any of them.
type Params struct {
	ProtocolVersion int `json:"protocolVersion,omitempty"`
	// ClientCapabilities is empty: the agent uses its own files and terminals.
	ClientCapabilities *struct{} `json:"clientCapabilities,omitempty"`
	ClientInfo         *Info     `json:"clientInfo,omitempty"`
	MethodID           string    `json:"methodId,omitempty"`
	SessionID          string    `json:"sessionId,omitempty"`
	Cwd                string    `json:"cwd,omitempty"`
	// MCPServers is required wherever a session is opened, though it is empty.
	MCPServers []struct{} `json:"mcpServers,omitzero"`
	Cursor     string     `json:"cursor,omitempty"`
	Prompt     []Block    `json:"prompt,omitempty"`
	Meta       Meta       `json:"_meta"`
}

// Meta goes with every message to an agent.
type Meta struct {
	Purser struct {
		Author proto.Author `json:"author"`
	} `json:"purser"`
	// SystemPrompt is how Claude Code's adapter takes --append-system-prompt.
	SystemPrompt struct {
		Append string `json:"append"`
	} `json:"systemPrompt,omitzero"`
}

// By returns the Meta of a call that is made for someone.
func By(author proto.Author) (m Meta) {
	m.Purser.Author = author
	return m
}

// Info names a program.
type Info struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// Result holds the result of any method.
type Result struct {
	ProtocolVersion   int
	AgentCapabilities Capabilities
	AuthMethods       []struct{ ID, Name string }
	SessionID         string
	StopReason        string
	Sessions          []struct{ SessionID, Title, UpdatedAt string }
	NextCursor        string
}

// Capabilities says what an agent can do beyond new sessions and prompts.
type Capabilities struct {
	LoadSession         bool
	SessionCapabilities struct{ List, Resume, Fork, Close *struct{} }
}

// Block is a piece of content. Only text is sent.
type Block struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Name     string `json:"name,omitempty"`
	URI      string `json:"uri,omitempty"`
	MimeType string `json:"mimeType,omitempty"`
	Resource struct {
		URI string `json:"uri"`
	} `json:"resource,omitzero"`
}

// Update is a session/update, of the kind in SessionUpdate. In a change to a tool call, what is left out stays.
type Update struct {
	SessionUpdate string
	// Content is a Block in a chunk, and a list of ToolContent in a tool call.
	Content                         json.RawMessage
	MessageID                       string
	ToolCallID, Title, Kind, Status string
	RawInput, RawOutput             json.RawMessage
	Entries                         []struct{ Content, Status string }
	// Meta is where Codex's and Claude Code's adapters put the next piece of a command's output.
	Meta struct {
		Output      struct{ Data string } `json:"terminal_output"`
		OutputDelta struct{ Data string } `json:"terminal_output_delta"`
	} `json:"_meta"`
}

// Block returns a chunk's content.
func (u Update) Block() (b Block) {
	lenient(u.Content, &b)
	return b
}

// ToolContent is a Block, a diff, or a terminal of the agent's own.
type ToolContent struct {
	Type                   string
	Content                Block
	Path, OldText, NewText string
}

// ToolContent returns a tool call's content.
func (u Update) ToolContent() (content []ToolContent) {
	lenient(u.Content, &content)
	return content
}

// Permission is a session/request_permission.
type Permission struct {
	SessionID string
	ToolCall  Update
	Options   []struct{ OptionID, Name, Kind string }
}

type answer struct {
	Outcome struct {
		Outcome  string `json:"outcome"`
		OptionID string `json:"optionId,omitempty"`
	} `json:"outcome"`
	Meta Meta `json:"_meta"`
}
