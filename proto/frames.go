package proto

import "time"

// FrameKind says what a frame holds. On the wire a frame is its kind (one byte), the length of its
// payload (four bytes, big-endian) and the payload.
type FrameKind byte

// Frames from a daemon.
const (
	FrameEnd       FrameKind = 1 // an Error, as JSON: why the stream ends
	FrameItem      FrameKind = 2 // JSON: the next item of a streaming operation
	FrameScreen    FrameKind = 3 // a screen.Frame; each must be acknowledged
	FrameStatus    FrameKind = 4 // an Attachment, as JSON
	FrameNotice    FrameKind = 5 // a line of text for the person
	FrameClipboard FrameKind = 6 // bytes that the program copied; sent to the keyboard's holder only
	FrameBell      FrameKind = 7
	FrameUntyped   FrameKind = 8 // input was dropped, because someone else has the keyboard
)

// Frames from a caller.
const (
	FrameInput    FrameKind = 16 // bytes as a terminal sends them, with the mouse in the pane's cells
	FrameAck      FrameKind = 17 // so many more FrameScreens have been painted: one byte, or none for 1
	FrameResize   FrameKind = 18 // a Size, as JSON
	FrameColors   FrameKind = 19 // a Colors, as JSON
	FrameDetach   FrameKind = 20 // asks for a last FrameStatus and a FrameEnd, once earlier input is in
	FrameKeyboard FrameKind = 21 // a KeyboardMove, as text
	FramePing     FrameKind = 22 // asks for a FrameStatus, or on OpStanding an item, to show that the stream is alive
)

// Frames from either side of a stream that carries a file, a connection or a product's messages.
const (
	FrameData FrameKind = 32 // bytes; for a product, one whole message of text
	FrameEOF  FrameKind = 33 // this side will send no more data, and goes on reading
)

// KeyboardMove is what a viewer who may type does about the keyboard. One viewer holds it: only
// their input reaches the program, and their size is the pane's.
type KeyboardMove string

// The moves.
const (
	// KeyboardAsk takes it at once for the custodian, or from a holder who is idle. Otherwise the
	// viewer waits, until the holder gives it, leaves or falls idle.
	KeyboardAsk KeyboardMove = "ask"
	// KeyboardWithdraw stops waiting.
	KeyboardWithdraw KeyboardMove = "withdraw"
	// KeyboardGive hands it to whoever has waited longest.
	KeyboardGive KeyboardMove = "give"
)

// A daemon stops sending screens while WindowFrames of them are unacknowledged, or two or more that
// come to WindowBytes. So a viewer may put off acknowledging until it owes half of either, which
// spares each key's echo a message.
const (
	WindowFrames = 16
	WindowBytes  = 2048
)

// AttachArgs opens a pane's screen.
type AttachArgs struct {
	// Watch never types or resizes, whatever the caller holds.
	Watch bool `json:"watch,omitempty"`
	// Preview is a watch that is not listed among the viewers and does not count as seeing the pane.
	Preview bool `json:"preview,omitempty"`
	// Tile is a preview that may type, for a wall of panes. What it types goes in as a send does: it needs
	// control but not the keyboard, and whoever holds that is told. It never resizes, or counts as seeing.
	Tile bool `json:"tile,omitempty"`
	// Console is any string that one console gives with all its previews, which then count as one attachment.
	Console string `json:"console,omitempty"`
	// Switching says that the viewer is about to leave another pane, and so may be one over its limit.
	Switching bool `json:"switching,omitempty"`
	// Size is the viewer's. It becomes the pane's while the viewer holds the keyboard.
	Size Size `json:"size,omitzero"`
	// Inside names the panes that the viewer itself may be running in, as for [Pane.Among].
	Inside []string `json:"inside,omitempty"`
	// SSHAgent is the path of a local viewer's SSH agent socket, for the pane to use from now on.
	SSHAgent string `json:"ssh_agent,omitempty"`
}

// Attachment is a viewer's standing in a pane.
type Attachment struct {
	Pane Pane `json:"pane"`
	// Name is the viewer's, as it appears in the pane's Viewers. Custodian says that they keep the machine.
	Name      string `json:"name"`
	Custodian bool   `json:"custodian,omitempty"`
	// Control says that this viewer may type while it holds the keyboard, and Keyboard that it does.
	// Between one person's own viewers, the keyboard follows their typing.
	Control  bool `json:"control"`
	Keyboard bool `json:"keyboard"`
	// Waiting names who has asked for the keyboard, first first.
	Waiting []string `json:"waiting,omitempty"`
	// Requests are those for access to this pane: all for the custodian, and else the viewer's own.
	Requests []AccessRequest `json:"requests,omitempty"`
	// HoldsCredential is as in Facts. It comes with requests that the viewer can answer.
	HoldsCredential bool `json:"holds_credential,omitempty"`
	// Left is how long the caller's access has to run, in nanoseconds; 0 if it does not end.
	// ControlLeft is the same for their control.
	Left        time.Duration `json:"left_ns,omitempty"`
	ControlLeft time.Duration `json:"control_left_ns,omitempty"`
}

// Colors are a viewer's default colours as 0xRRGGBB, which the pane reports to programs that ask.
type Colors struct {
	Foreground uint32 `json:"foreground"`
	Background uint32 `json:"background"`
}
