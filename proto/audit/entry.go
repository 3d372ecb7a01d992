package audit

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Event names what an entry records. Readers must expect others than these.
type Event string

// What a daemon records.
const (
	Launched  Event = "launch"
	Respawned Event = "respawn"
	Closed    Event = "close"
	Forgotten Event = "forget" // a closed pane's log was deleted
	Adopted   Event = "adopt"  // Detail is the socket of the tmux server
	Unadopted Event = "adopt.stop"
	Admitted  Event = "admit"  // a remote caller's operation; Grant is what allowed it
	Refused   Event = "refuse" // Detail is what the caller was told
	Attached  Event = "attach"
	Detached  Event = "detach"
	Typed     Event = "input"   // Bytes is how much; never what
	Forwarded Event = "forward" // Bytes is what connections to the port in On carried, both ways
	Keyboard  Event = "keyboard"
	Suspended Event = "suspend"
	Resumed   Event = "resume"
	Ceiling   Event = "ceiling"
	Confirmed Event = "machine.confirm" // a transfer, on the machine itself
	// For these On is the file or folder. Only a remote caller's get is recorded, and anyone's change.
	FileFetched Event = "file.get"
	FileStored  Event = "file.put"
	FolderMade  Event = "file.mkdir"
	FileMoved   Event = "file.mv"
	FileRemoved Event = "file.rm"
	// Rotated is the first line of each file after the first. Gap stands for entries that could not be written.
	Rotated Event = "rotate"
	Gap     Event = "gap"
)

// What a daemon records of products. Detail begins with the product's name.
const (
	ProductUp     Event = "product.up" // On is what it serves
	ProductDown   Event = "product.down"
	ProductOpened Event = "product.open" // Caps is what the product was told that the caller holds
	ProductClosed Event = "product.close"
)

// What a daemon records of chats, which Pane names, and of briefed agents, which To names. No prompt's text is recorded.
const (
	ChatStarted   Event = "chat.new"
	ChatPrompted  Event = "chat.prompt" // Bytes is its length
	ChatCancelled Event = "chat.cancel"
	ChatPermitted Event = "chat.permit" // Detail is the answer, and what was asked
	ChatCleared   Event = "chat.clear"
	ChatSwitched  Event = "chat.switch"
	ChatClosed    Event = "chat.close"
	AgentMade     Event = "agent.new"
	AgentRemoved  Event = "agent.rm"
)

// What a daemon records of sessions. Detail has the session's id, or the choice.
const (
	CaptureChanged   Event = "session.capture"
	SyncChanged      Event = "session.sync"
	SessionExported  Event = "session.export"
	SessionContinued Event = "session.continue"
	SessionTurn      Event = "session.turn" // Bytes is its length
)

// What both a daemon and the server record.
const (
	Granted      Event = "grant"
	GrantChanged Event = "grant.change"
	Revoked      Event = "revoke"
	Expired      Event = "expire"
	Enrolled     Event = "machine.enrol"
	Renamed      Event = "machine.rename"
	Transferred  Event = "machine.transfer"
	Removed      Event = "machine.remove"
	GroupChanged Event = "group.change"
)

// Entry is one line of a log. Fields that do not apply are left out.
type Entry struct {
	Format int       `json:"format"`
	Seq    uint64    `json:"seq"`
	Time   time.Time `json:"time"`
	Event  Event     `json:"event"`
	// Who is the name of the person who acted. WhoID and Device are their ids, if they came through
	// the server; Local says that they came through the machine's own socket.
	Who    string `json:"who,omitempty"`
	WhoID  string `json:"who_id,omitempty"`
	Device string `json:"device,omitempty"`
	Local  bool   `json:"local,omitempty"`
	// To is the member ("user:NAME") or group ("group:NAME") that was acted on, and ToID its id.
	To   string `json:"to,omitempty"`
	ToID string `json:"to_id,omitempty"`

	Machine   string `json:"machine,omitempty"`
	MachineID string `json:"machine_id,omitempty"`
	// Pane is a pane's or a chat's id, and PaneName the name that it had then.
	Pane     string `json:"pane,omitempty"`
	PaneName string `json:"pane_name,omitempty"`
	Op       string `json:"op,omitempty"`

	Grant string    `json:"grant,omitempty"`
	Caps  string    `json:"caps,omitempty"`
	On    string    `json:"on,omitempty"`
	Until time.Time `json:"until,omitzero"`

	Command []string `json:"command,omitempty"`
	Dir     string   `json:"cwd,omitempty"`
	Bytes   int64    `json:"bytes,omitempty"`
	// Count, if set, says that the entry stands for so many alike.
	Count  int    `json:"count,omitempty"`
	Detail string `json:"detail,omitempty"`
	// Oldest, on a Rotated entry, is the number of the first entry that the log keeps from then on.
	Oldest uint64 `json:"oldest,omitempty"`

	Prev string `json:"prev"`
	Hash string `json:"hash,omitempty"`
}

// Summary says in a line what the entry holds beyond its time, event, person, machine and pane.
func (e Entry) Summary() string {
	var parts []string
	add := func(when bool, format string, args ...any) {
		if when {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	on := e.On
	if e.Pane != "" && e.PaneName != "" {
		on = strings.Replace(on, e.Pane, e.PaneName, 1)
	}
	add(e.Op != "", "%s", e.Op)
	add(e.To != "", "%s", strings.TrimPrefix(e.To, "user:"))
	add(e.Caps != "", "%s", e.Caps)
	add(on != "", "on %s", on)
	add(!e.Until.IsZero(), "until %s", e.Until.Local().Format("2 Jan 15:04"))
	for _, word := range e.Command {
		if word == "" || strings.ContainsAny(word, " \t\n\"'") {
			word = strconv.Quote(word)
		}
		parts = append(parts, word)
	}
	add(e.Dir != "", "in %s", e.Dir)
	add(e.Bytes == 1, "1 byte")
	add(e.Bytes > 1, "%d bytes", e.Bytes)
	add(e.Detail != "", "%s", e.Detail)
	add(e.Grant != "", "(%s)", e.Grant)
	add(e.Count > 1, "×%d", e.Count)
	return strings.Join(parts, " ")
}

// Query picks entries. The zero Query picks the newest DefaultLimit.
type Query struct {
	// SinceSeconds leaves out what is older than that, by the clock of whoever keeps the log.
	SinceSeconds float64 `json:"since_s,omitempty"`
	// Who is a member's or group's name or id, and picks what they did and what was done to them.
	// Several, with commas between, pick any of them.
	Who string `json:"who,omitempty"`
	// Pane is a pane's id, or the name that it had.
	Pane string `json:"pane,omitempty"`
	// Before leaves out the entry with that number and all after it, for paging back.
	Before uint64 `json:"before,omitempty"`
	// Limit keeps only the newest so many, up to MaxLimit.
	Limit int `json:"limit,omitempty"`
}

// Bounds on Query.Limit.
const (
	DefaultLimit = 200
	MaxLimit     = 1000
)

// Most returns how many entries answer q at most.
func (q Query) Most() int { return min(cmp.Or(max(q.Limit, 0), DefaultLimit), MaxLimit) }

// Since returns the time of the oldest entry that q can pick; zero if there is no such bound.
func (q Query) Since(now time.Time) time.Time {
	const century = 100 * 365 * 24 * 60 * 60
	if q.SinceSeconds <= 0 || q.SinceSeconds > century {
		return time.Time{}
	}
	return now.Add(-time.Duration(q.SinceSeconds * float64(time.Second)))
}

// Matches reports whether q picks e, its Limit aside.
func (q Query) Matches(e Entry, now time.Time) bool {
	is := func(name string) bool {
		for who := range strings.SplitSeq(q.Who, ",") {
			if name != "" && strings.EqualFold(name, strings.TrimSpace(who)) {
				return true
			}
		}
		return false
	}
	_, toName, _ := strings.Cut(e.To, ":")
	return (q.Before == 0 || e.Seq < q.Before) && !e.Time.Before(q.Since(now)) &&
		(q.Pane == "" || q.Pane == e.Pane || q.Pane == e.PaneName) &&
		(q.Who == "" || is(e.Who) || is("user:"+e.Who) || is(e.WhoID) || is(e.To) || is(toName) || is(e.ToID))
}
