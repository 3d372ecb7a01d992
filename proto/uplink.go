package proto

import (
	"math/rand/v2"
	"time"

	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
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

// RelinkPause returns how long a daemon waits to dial again, after so many failures since its link was last up. It is drawn
// from below a bound that doubles to 8 s, so that a fleet does not return to a restarted server all at once.
func RelinkPause(failures int) time.Duration {
	bound := 250 * time.Millisecond << min(failures, 5)
	return bound/4 + rand.N(bound*3/4)
}

// Report is a line from a daemon. The first holds Hello.
type Report struct {
	Hello *Hello `json:"hello,omitempty"`
	// Panes changes the server's summary of the machine. The first on a link is a reset.
	Panes *PaneUpdate `json:"panes,omitempty"`
	// Chats, if present, replaces the list. It comes with the first Panes.
	Chats *[]Chat `json:"chats,omitempty"`
	// Applied is the version of a policy that the daemon now enforces, on open streams too.
	Applied uint64  `json:"applied,omitempty"`
	Vitals  *Vitals `json:"vitals,omitempty"`
	// Facts come with the first Panes, and whenever they change.
	Facts *Facts `json:"facts,omitempty"`
	// Anchor is the head of the machine's audit log, for the server to keep.
	Anchor *audit.Head `json:"anchor,omitempty"`
	// Revoked holds the ids of grants in the last policy that were revoked on the machine itself. The
	// daemon ignores them, and the server is to end them.
	Revoked []string `json:"revoked,omitempty"`
	// Confirm accepts the Transfer with that id.
	Confirm string `json:"confirm,omitempty"`
	// Leave asks the server to remove the machine, and so to end the link with CodeRemoved.
	Leave bool `json:"leave,omitempty"`
}

// Facts are what only a machine can say of itself.
type Facts struct {
	// Ceiling is all that it lets any remote caller hold.
	Ceiling access.Caps `json:"ceiling"`
	// HoldsCredential says that a member's credential is stored there, within reach of a shell.
	HoldsCredential bool `json:"holds_credential"`
	// Private is as in access.Rules. The server decides by it, and shows it to nobody.
	Private []access.Target `json:"private,omitempty"`
	// Kinds are the kinds of target that products serve there.
	Kinds []string `json:"kinds,omitempty"`
}

// Transfer is a proposal that a machine have another custodian. To and By are names.
type Transfer struct {
	ID string `json:"id"`
	To string `json:"to"`
	By string `json:"by"`
}

// Hello introduces a daemon.
type Hello struct {
	Protocol int    `json:"protocol"`
	Version  string `json:"version"`
	OS       string `json:"os"`
	// Epoch and Policy name the newest policy that it has had. It takes none older, so a server that
	// finds itself behind, as after its files were put back from a copy, must move past that.
	Epoch  uint64 `json:"epoch,omitempty"`
	Policy uint64 `json:"policy,omitempty"`
}

// PolicyPush is a machine's whole policy.
type PolicyPush struct {
	// Version starts at 1 and rises with each change. Epoch rises when the server is restored from
	// a backup, and outranks Version.
	Epoch   uint64 `json:"epoch"`
	Version uint64 `json:"version"`
	// Name is the machine's name in the team, and Custodian its custodian's.
	Name      string `json:"name"`
	Custodian string `json:"custodian"`
	// Now is the server's clock. A grant's end counts only as its distance from Now, so the two
	// clocks need not agree.
	Now    time.Time    `json:"now"`
	Policy access.Rules `json:"policy"`
	// Actors names, by a grant's id, who last made or changed it, or who revoked it in the last few
	// minutes. It is for the machine's audit log.
	Actors map[string]string `json:"actors,omitempty"`
	// Requests wait for the custodian's answer, and Transfer for confirmation on the machine.
	Requests []AccessRequest `json:"requests,omitempty"`
	Transfer *Transfer       `json:"transfer,omitempty"`
	// Anchors, in the first push on a link, are the heads of its audit log that the server keeps.
	Anchors []audit.Head `json:"anchors,omitempty"`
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
