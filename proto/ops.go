package proto

import (
	"github.com/purserhq/purser/proto/audit"
)

// The daemon's operations, each with its arguments and result.
const (
	OpStatus      = "daemon.status"    // → DaemonStatus
	OpStop        = "daemon.stop"      // StopArgs; the stream closes when the daemon has gone
	OpEnrol       = "machine.enrol"    // Enrolment
	OpLeave       = "machine.leave"    // LeaveArgs
	OpConfirm     = "machine.confirm"  // TextArgs, the id of the Transfer in DaemonStatus
	OpDescribe    = "machine.describe" // DescribeArgs → SignedDescription
	OpAccess      = "access.list"      // → LocalAccess
	OpRevoke      = "access.revoke"    // RevokeArgs → []Grant, those that it ended
	OpAudit       = "audit.read"       // audit.Query → []audit.Entry, oldest first
	OpAuditExport = "audit.export"     // → AuditExport, then a FrameItem holding each AuditPart
	OpHost        = "host.start"       // HostArgs → Hosting
	OpHostStop    = "host.stop"
	OpNew         = "pane.new"          // NewArgs → Pane
	OpAdopt       = "machine.adopt"     // AdoptArgs → []Pane
	OpList        = "pane.list"         // ListArgs → []Pane
	OpWatch       = "pane.watch"        // then a FrameItem holding a MachineUpdate for each change; a reset if the machine is renamed
	OpGet         = "pane.get"          // → Pane
	OpAttach      = "pane.attach"       // AttachArgs → Attachment, then the frames of frames.go
	OpScreen      = "pane.screen"       // ScreenArgs → Screen
	OpHistory     = "pane.history"      // HistoryArgs → History
	OpRead        = "pane.read"         // ReadArgs → Output; with Follow, then a FrameItem for each Output
	OpSend        = "pane.send"         // SendArgs; the text follows as FrameInput frames → see SendArgs
	OpExec        = "pane.exec"         // ExecArgs → Executed, then a FrameItem for each ExecPart
	OpWork        = "machine.exec"      // likewise, in a work pane
	OpWait        = "pane.wait"         // WaitArgs; then a FrameItem holding a Waited
	OpEvents      = "events.read"       // EventsArgs → Events; with Follow, then a FrameItem for each Events
	OpTitle       = "pane.title"        // TextArgs → Pane
	OpRename      = "pane.rename"       // TextArgs → Pane
	OpSignal      = "pane.signal"       // TextArgs, a signal's name → Pane
	OpSeen        = "pane.seen"         // → Pane
	OpNotify      = "pane.notify"       // NotifyArgs → Pane
	OpExplain     = "attention.explain" // → Explanation
	OpClaim       = "attention.claim"   // ClaimArgs → Pane
	OpRelease     = "attention.release" // ClaimArgs → Pane
	OpSnooze      = "attention.snooze"  // SnoozeArgs → Pane
	OpAnswer      = "attention.answer"  // AnswerArgs → Pane
	OpSuspend     = "pane.suspend"      // → Pane
	OpResume      = "pane.resume"       // ResumeArgs → Pane
	OpRespawn     = "pane.respawn"      // RespawnArgs → Pane
	OpClosePane   = "pane.close"        // → Pane, as it last was
	OpForget      = "pane.forget"       // → Pane; closes it if it is not closed, and deletes its log
	OpSearch      = "log.search"        // SearchArgs; then a FrameItem for each SearchPart
	OpReplay      = "pane.replay"       // ReplayArgs → Recording, then a FrameItem for each ReplayPart
)

// DaemonStatus describes a running daemon.
type DaemonStatus struct {
	PID       int    `json:"pid"`
	KeeperPID int    `json:"keeper_pid"`
	Version   string `json:"version"`
	// KeeperVersion can be older, since the keeper outlives upgrades.
	KeeperVersion string `json:"keeper_version"`
	Protocol      int    `json:"protocol"`
	Socket        string `json:"socket"`
	UptimeS       int64  `json:"uptime_s"`
	Panes         int    `json:"panes"`
	// Machine is this machine's name: the one it has in its team, else its host name.
	Machine string `json:"machine"`
	// MachineID, Team and Server are empty until the machine is enrolled.
	MachineID string `json:"machine_id,omitempty"`
	Team      string `json:"team,omitempty"`
	Server    string `json:"server,omitempty"`
	// Linked says that the link to the server is up; if not, LinkError says why.
	Linked    bool   `json:"linked"`
	LinkError string `json:"link_error,omitempty"`
	// ServerAheadS is how far the server's clock was ahead of this machine's, at the last word from it.
	ServerAheadS float64 `json:"server_ahead_s"`
	Vitals
	// Transfer is a change of custodian that waits to be confirmed here.
	Transfer *Transfer `json:"transfer,omitempty"`
	// Hosting is the URL of the server that runs in this daemon, if one does.
	Hosting string `json:"hosting,omitempty"`
	// Problems are faults that the daemon is living with, such as a bad edit of config.toml.
	Problems []string `json:"problems,omitempty"`
}

// StopArgs says how far to stop. By default the panes run on under the keeper.
type StopArgs struct {
	// Panes ends every pane, and the keeper.
	Panes bool `json:"panes,omitempty"`
	// Restart is the command of the daemon that is to follow. Viewers then wait for it rather than leave.
	Restart []string `json:"restart,omitempty"`
}

// Enrolment is a machine's credential. It holds the machine's link and can do nothing else.
type Enrolment struct {
	Server Endpoint `json:"server"`
	Team   string   `json:"team"`
	ID     string   `json:"id"`
	Name   string   `json:"name"`
	Token  string   `json:"token"`
	// Custodian is the name under which this machine's own user is shown to other viewers.
	Custodian string `json:"custodian,omitempty"`
}

// LeaveArgs takes a machine out of its team.
type LeaveArgs struct {
	// Force forgets the enrolment even if the server cannot be told.
	Force bool `json:"force,omitempty"`
}

// LocalAccess is a daemon's own copy of its grants and requests, which needs no server.
type LocalAccess struct {
	Grants   []Grant         `json:"grants"`
	Requests []AccessRequest `json:"requests"`
}

// RevokeArgs ends grants on the machine itself, whether or not the server can be reached. Ids that
// are not this machine's are passed over.
type RevokeArgs struct {
	IDs []string `json:"ids"`
}

// AuditExport opens a copy of a machine's audit log.
type AuditExport struct {
	// Head is where the daemon knows that the log ends.
	Head audit.Head `json:"head"`
	// Anchors are those that the server had when the link came up.
	Anchors []audit.Head `json:"anchors"`
}

// AuditPart is the next bytes of a file of the log. The files come oldest first.
type AuditPart struct {
	File string `json:"file"`
	Data []byte `json:"data"`
	// Last marks the end of the last file.
	Last bool `json:"last,omitempty"`
}

// ResumeArgs ends a suspension. Input, and then Enter, are typed before any remote input can be.
type ResumeArgs struct {
	Input string `json:"input,omitempty"`
	Enter bool   `json:"enter,omitempty"`
}

// NewArgs describes a pane to start.
type NewArgs struct {
	// Name is made from the command if it is empty.
	Name string `json:"name,omitempty"`
	// Command is the user's shell if it is empty.
	Command []string `json:"command,omitempty"`
	// Dir is the user's home if it is empty, and is taken from there if it is relative.
	Dir string `json:"dir,omitempty"`
	// BaseEnv is the caller's whole environment. Without one the pane gets a login shell's.
	BaseEnv []string `json:"base_env,omitempty"`
	// Env holds K=V pairs that are set on top.
	Env  []string `json:"env,omitempty"`
	Size Size     `json:"size,omitzero"`
	// NoLog keeps the pane's output off the disk.
	NoLog bool `json:"no_log,omitempty"`
}

// ListArgs chooses the panes or chats to list.
type ListArgs struct {
	// Closed lists, in place of the others, the closed ones whose logs or transcripts are kept.
	Closed bool `json:"closed,omitempty"`
}

// RespawnArgs starts an ended pane's command again. The daemon never stores a caller's
// environment, so it is sent again, as for NewArgs.
type RespawnArgs struct {
	BaseEnv []string `json:"base_env,omitempty"`
	// Fresh runs the command as it was given, where an agent's would resume the pane's conversation.
	Fresh bool `json:"fresh,omitempty"`
}

// Size is a number of cells.
type Size struct {
	Cols int `json:"cols"`
	Rows int `json:"rows"`
}

// TextArgs carries one string.
type TextArgs struct {
	Text string `json:"text"`
}

// ScreenArgs asks for the screen.
type ScreenArgs struct {
	// History is how many rows of scrollback to put above it.
	History int `json:"history,omitempty"`
}

// Screen is a pane's screen at one moment.
type Screen struct {
	Size
	// Lines holds the scrollback asked for and then Rows rows, each a screen.Line.
	Lines   [][]byte `json:"lines"`
	CursorX int      `json:"cursor_x"`
	CursorY int      `json:"cursor_y"`
}

// HistoryArgs asks for the Count rows of scrollback above row number Before. Rows are numbered
// from the pane's start; a frame's Top is the number of the screen's first row.
type HistoryArgs struct {
	Before uint64 `json:"before"`
	Count  int    `json:"count"`
}

// History is a run of scrollback, oldest first. It may be shorter than asked for; it is empty only
// when there is no more.
type History struct {
	Lines [][]byte `json:"lines"`
	// Epoch changes when rows are renumbered, as by a change of width.
	Epoch uint64 `json:"epoch"`
	// Oldest is the number of the oldest row that the pane still keeps.
	Oldest uint64 `json:"oldest"`
}

// ReadArgs asks for a run of the output log.
type ReadArgs struct {
	// From counts bytes of raw output since the pane began. A negative one counts from the end.
	From int64 `json:"from"`
	// Limit bounds the raw bytes read; 0 means MaxRead.
	Limit int `json:"limit,omitempty"`
	// Raw keeps escape sequences and control characters.
	Raw bool `json:"raw,omitempty"`
	// Follow goes on until the pane ends.
	Follow bool `json:"follow,omitempty"`
}

// MaxRead bounds one Output, in bytes of raw output.
const MaxRead = 1 << 20

// Output is a run of a pane's output log.
type Output struct {
	// Text holds clean text, and Data a raw read.
	Text       string `json:"text"`
	Data       []byte `json:"data,omitempty"`
	Offset     int64  `json:"offset"`
	NextOffset int64  `json:"next_offset"`
	Total      int64  `json:"total"`
	// Gap says that output between the offset asked for and Offset is not in the log.
	Gap bool `json:"gap"`
}
