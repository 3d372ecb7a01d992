// Package proto is Purser's protocol: the messages between a caller and a daemon (this file,
// ops.go, chat.go and frames.go), between a caller and the server (team.go and grant.go), and between a daemon and the
// server (uplink.go).
//
// A request to a daemon is one stream. The caller writes a [Request] as a line of JSON and reads a
// [Reply] as another. If the operation streams, frames follow in both directions. Locally the
// stream is a connection to the daemon's socket; remotely the server relays it. Either way the
// door fixes who is calling, and nothing in a request can.
//
// Readers ignore fields and frame kinds that they do not know. Only the server refuses an unknown
// field, in a request's body, where it might have narrowed what is given.
package proto

import "encoding/json"

// Level rises by one whenever the protocol gains something that a peer may need to ask for.
const Level = 1

// MinLevel is the oldest level that this release still speaks.
const MinLevel = 1

// Bounds on what travels.
const (
	// MaxRequest bounds a request line, and a request body sent to the server.
	MaxRequest = 1 << 20
	// MaxMessage bounds a reply line or a frame.
	MaxMessage = 32 << 20
	// MaxCols and MaxRows bound a pane.
	MaxCols = 1000
	MaxRows = 500
	// MaxInput bounds the text of one send.
	MaxInput = 4 << 20
	// MaxName bounds the name of a pane, machine or member, in characters.
	MaxName = 64
	// MaxTitle and MaxAlert bound a title and an attention message, in bytes.
	MaxTitle = 256
	MaxAlert = 2048
)

// Request opens a stream to a daemon.
type Request struct {
	Op       string `json:"op"`
	Protocol int    `json:"protocol"`
	// Pane is the name or id of the pane, for an operation on one.
	Pane string `json:"pane,omitempty"`
	// Chat is the name or id of the chat, for an operation on one.
	Chat string          `json:"chat,omitempty"`
	Args json.RawMessage `json:"args,omitempty"`
}

// Reply answers a Request with an error or the operation's result.
type Reply struct {
	Protocol int             `json:"protocol"`
	Error    *Error          `json:"error,omitempty"`
	Result   json.RawMessage `json:"result,omitempty"`
}
