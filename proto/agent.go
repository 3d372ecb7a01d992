package proto

import "time"

// The operations on briefed agents. All need operate.
const (
	OpAgentNew      = "agent.new"      // AgentArgs → Agent
	OpAgentList     = "agent.list"     // → []Agent
	OpAgentStart    = "agent.start"    // StartAgentArgs → Agent
	OpAgentBrief    = "agent.brief"    // TextArgs, its name → TextArgs, its brief
	OpAgentBackfill = "agent.backfill" // BackfillArgs → []Backfilled
	OpAgentRemove   = "agent.remove"   // RemoveAgentArgs → Agent, as it last was
)

// The variables by which a program knows where it runs, besides PURSER_PANE and PURSER_HOME.
const (
	// EnvSocket names a briefed agent's own socket. A client that finds it set uses no other way in.
	EnvSocket = "PURSER_SOCKET"
	// EnvChat is the id of the chat whose agent this is.
	EnvChat = "PURSER_CHAT"
)

// Agent is a long-lived agent, with a directory, a credential and a brief of its own.
type Agent struct {
	ID        string    `json:"id"`
	Name      string    `json:"name"`
	Machine   string    `json:"machine"`
	Profile   string    `json:"profile"`
	Reference string    `json:"reference"`
	Dir       string    `json:"dir"`
	Created   time.Time `json:"created_at"`
	// Socket is its credential. It is empty if there is none, and Problem then says why.
	Socket  string `json:"socket"`
	Problem string `json:"problem,omitempty"`
	// Pane or Chat is the id of where it last started, while that is open. PID is 0 unless it is running.
	Pane string `json:"pane,omitempty"`
	Chat string `json:"chat,omitempty"`
	PID  int    `json:"pid"`
	// Panes holds the ids of the open panes that it made.
	Panes []string `json:"panes"`
}

// AgentArgs describes an agent to make.
type AgentArgs struct {
	Name string `json:"name"`
	// Reference is the folder that it is to know. Purser writes nothing there.
	Reference string `json:"reference"`
	Profile   string `json:"profile,omitempty"`
}

// StartAgentArgs starts an agent in a pane, or in a chat. Profile or Command replaces its own profile, this once.
type StartAgentArgs struct {
	Name    string   `json:"name"`
	InChat  bool     `json:"in_chat,omitempty"`
	Profile string   `json:"profile,omitempty"`
	Command []string `json:"command,omitempty"`
	BaseEnv []string `json:"base_env,omitempty"`
}

// BackfillArgs names the agent whose brief to complete; with no name, all of them.
type BackfillArgs struct {
	Name   string `json:"name,omitempty"`
	DryRun bool   `json:"dry_run,omitempty"`
}

// Backfilled says which sections a brief was given, or would be. Problem says why it was left alone.
type Backfilled struct {
	Agent    string   `json:"agent"`
	File     string   `json:"file"`
	Sections []string `json:"sections"`
	Problem  string   `json:"problem,omitempty"`
}

// RemoveAgentArgs ends an agent and its credential, and deletes its directory.
type RemoveAgentArgs struct {
	Name string `json:"name"`
	// Keep moves the directory aside instead. The result's Dir says where.
	Keep bool `json:"keep,omitempty"`
}
