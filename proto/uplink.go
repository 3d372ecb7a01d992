package proto

import (
	"time"

	"github.com/purserhq/purser/proto/access"
)

// A machine's link is one WebSocket that the daemon dials, divided into streams. The daemon opens
// the first, the control stream, and both sides write lines of JSON on it: a Report goes up and a
// PolicyPush comes down. The server opens one more for each caller, writes an Opening, and from
// then on copies bytes.

// The server pushes a machine's policy on every change and at least every PolicyRenewal. A daemon
// that hears none for PolicyLapse admits no remote caller.
const (
	PolicyRenewal = 15 * time.Second
	PolicyLapse   = 45 * time.Second
)

// Report is a line from a daemon. The first holds Hello.
type Report struct {
	Hello *Hello `json:"hello,omitempty"`
	// Panes changes the server's summary of the machine. The first on a link is a reset.
	Panes *PaneUpdate `json:"panes,omitempty"`
	// Applied is the version of a policy that the daemon now enforces, on open streams too.
	Applied uint64 `json:"applied,omitempty"`
}

// Hello introduces a daemon.
type Hello struct {
	Protocol int    `json:"protocol"`
	Version  string `json:"version"`
	OS       string `json:"os"`
}

// PolicyPush is a machine's whole policy.
type PolicyPush struct {
	// Version starts at 1 and rises with each change. Epoch rises when the server is restored from
	// a backup, and outranks Version.
	Epoch   uint64 `json:"epoch"`
	Version uint64 `json:"version"`
	// Name is the machine's name in the team.
	Name string `json:"name"`
	// Now is the server's clock. A grant's end counts only as its distance from Now, so the two
	// clocks need not agree.
	Now    time.Time     `json:"now"`
	Policy access.Policy `json:"policy"`
	// Error, if set, comes in place of a policy, and says why the server is ending the link.
	Error *Error `json:"error,omitempty"`
}

// Opening says who is calling on a relayed stream.
type Opening struct {
	Caller access.Principal `json:"caller"`
	// Version is the policy that the server admitted the caller under. The daemon waits until it
	// has that one, so a fresh grant is never refused for being new.
	Version uint64 `json:"version"`
}
