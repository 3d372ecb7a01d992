// Package keeper is the process that owns the panes' programs, and the daemon's client for it.
//
// The keeper is the parent of every pane's process and the only reader of its PTY. It holds output
// until the daemon has logged it, so the daemon can die or be replaced without a pane noticing. It
// runs for as long as its panes do, across upgrades, so it stays small and its protocol is frozen:
// fields may be added, and nothing else may change.
//
// A connection carries one request and one reply, each a line of JSON. The reply comes after a
// single byte, which on a follow carries the PTY's descriptor for the daemon to write to. Then:
//
//   - after a hello, the connection stays open for as long as that daemon runs. One byte from the
//     daemon says that it is stopping on purpose; without it, the keeper starts a new one.
//   - after a follow, the keeper sends the pane's raw output, and closes its side when the program
//     has ended and all has been sent. The daemon sends notes.
package keeper

const protocol = 1

const (
	opHello  = "hello"  // Restart → PID, Version, Panes
	opSpawn  = "spawn"  // ID, Program → PID; takes the place of a pane with that id that has ended
	opEnd    = "end"    // ID → Survivors; ends the pane's processes, but keeps the pane
	opFollow = "follow" // ID, From → Position
	opStatus = "status" // ID → PID, Exit
	opClose  = "close"  // ID → Survivors
	opQuit   = "quit"   // → Survivors; closes every pane, and the keeper ends
)

type request struct {
	Op      string   `json:"op"`
	ID      string   `json:"id,omitempty"`
	Restart []string `json:"restart,omitempty"`
	Program *Program `json:"program,omitempty"`
	From    int64    `json:"from,omitempty"`
}

type reply struct {
	Protocol  int      `json:"protocol"`
	Version   string   `json:"version,omitempty"`
	Error     string   `json:"error,omitempty"`
	Panes     []string `json:"panes,omitempty"`
	Survivors []int    `json:"survivors,omitempty"`
	Position
}

// Program is what to run in a new PTY.
type Program struct {
	Path string   `json:"path"`
	Argv []string `json:"argv"`
	Dir  string   `json:"dir"`
	Env  []string `json:"env"`
	Cols int      `json:"cols"`
	Rows int      `json:"rows"`
	// Offset numbers its first byte of output.
	Offset int64 `json:"offset"`
	// Checkpoint is held for it from the start, as if by a note.
	Checkpoint []byte `json:"checkpoint,omitempty"`
}

// Position is where a pane stands.
type Position struct {
	PID int `json:"pid,omitempty"`
	// Exit is set once the program has ended: its code, or 128 plus the signal.
	Exit *int `json:"exit,omitempty"`
	// Start is the offset of the first byte that follows. It is past the offset asked for only if
	// output was overwritten while no daemon ran, or was released by a checkpoint.
	Start int64 `json:"start,omitempty"`
	// Handled, Checkpoint and Memo are what the last notes of those kinds said.
	Handled    int64  `json:"handled,omitempty"`
	Checkpoint []byte `json:"checkpoint,omitempty"`
	Memo       []byte `json:"memo,omitempty"`
}

// A note is its kind, an offset (8 bytes, big-endian), a length (4 bytes) and that many bytes.
const (
	noteRelease    = 'r' // output before the offset is logged, and can be dropped
	noteHandled    = 'h' // queries before the offset have been answered
	noteCheckpoint = 'c' // keep these bytes in place of the output before the offset
	noteMemo       = 'm' // keep these bytes for the next daemon

	noteHeader    = 13
	maxCheckpoint = 1 << 30
)

// BufferLimit is how much unreleased output the keeper holds for a pane.
const BufferLimit = 8 << 20
