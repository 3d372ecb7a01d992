package keys

// The scopes of an attached pane.
const (
	// Prefixed is the key after the prefix. Nothing else is taken from the program.
	Prefixed Scope = "After the prefix"
	// Scrolling is scroll mode.
	Scrolling Scope = "Scroll mode"
	// Watching applies while keys cannot reach the program: watch-only, or after it has ended.
	Watching Scope = "While watching"
	// Picking is choosing whom to share the attached pane with.
	Picking Scope = "Sharing while attached"
)

// The actions of an attached pane.
const (
	Detach       Action = "detach"
	ScrollMode   Action = "scroll-mode"
	NextPane     Action = "next-pane"
	PreviousPane Action = "previous-pane"
	NextWaiting  Action = "next-waiting"
	AttachedHelp Action = "attached-help"
	MoveKeyboard Action = "move-keyboard"
	SharePane    Action = "share-pane"
	SuspendPane  Action = "suspend-pane"
	ApproveShown Action = "approve-shown"
	DenyShown    Action = "deny-shown"
	AnotherHour  Action = "another-hour"

	PickDone     Action = "pick-done"
	PickCancel   Action = "pick-cancel"
	PickNext     Action = "pick-next"
	PickPrevious Action = "pick-previous"
	PickControl  Action = "pick-control"
	PickLifetime Action = "pick-lifetime"
	PickHistory  Action = "pick-history"

	PanUp    Action = "pan-up"
	PanDown  Action = "pan-down"
	PanLeft  Action = "pan-left"
	PanRight Action = "pan-right"

	ScrollLeave    Action = "scroll-leave"
	ScrollUp       Action = "scroll-up"
	ScrollDown     Action = "scroll-down"
	ScrollLeft     Action = "scroll-left"
	ScrollRight    Action = "scroll-right"
	ScrollPageUp   Action = "scroll-page-up"
	ScrollPageDown Action = "scroll-page-down"
	ScrollHalfUp   Action = "scroll-half-up"
	ScrollHalfDown Action = "scroll-half-down"
	ScrollTop      Action = "scroll-top"
	ScrollBottom   Action = "scroll-bottom"
	ScrollLineHome Action = "scroll-line-home"
	ScrollLineEnd  Action = "scroll-line-end"
	ScrollWord     Action = "scroll-word"
	ScrollWordBack Action = "scroll-word-back"
	SearchUp       Action = "search-up"
	SearchDown     Action = "search-down"
	SearchAgain    Action = "search-again"
	SearchReverse  Action = "search-reverse"
	SelectText     Action = "select-text"
	SelectLines    Action = "select-lines"
	CopySelection  Action = "copy-selection"
)

func attachedKeys() []Binding {
	return []Binding{
		{Prefixed, Detach, []string{"d"}, "detach", "detach; the pane runs on"},
		{Prefixed, ScrollMode, []string{"[", "pgup"}, "scroll", "scroll, search and copy"},
		{Prefixed, NextPane, []string{"n"}, "next", "next pane"},
		{Prefixed, PreviousPane, []string{"p"}, "previous", "previous pane"},
		{Prefixed, NextWaiting, []string{"o"}, "needs you", "next pane that needs you"},
		{Prefixed, MoveKeyboard, []string{"t"}, "keyboard", "take, ask or give the keyboard"},
		{Prefixed, SharePane, []string{"s"}, "share", "share this pane"},
		{Prefixed, SuspendPane, []string{"!"}, "suspend", "suspend or resume remote input"},
		{Prefixed, Wall, []string{"w"}, "wall", "the wall of live panes"},
		{Prefixed, Zoom, []string{"z"}, "", "the wall, zoomed on this pane"},
		{Prefixed, ApproveShown, []string{"A"}, "", "approve the request shown"},
		{Prefixed, DenyShown, []string{"D"}, "", "deny it, or withdraw yours"},
		{Prefixed, AnotherHour, []string{"e"}, "", "give or ask for another hour"},
		{Prefixed, AttachedHelp, []string{"?"}, "help", "this help"},

		{Picking, PickDone, []string{"enter"}, "share", "share it"},
		{Picking, PickControl, []string{"ctrl+t"}, "control", "watch only, or type too"},
		{Picking, PickLifetime, []string{"ctrl+l"}, "time", "the next usual lifetime"},
		{Picking, PickHistory, []string{"ctrl+o"}, "history", "older output too, or not"},
		{Picking, PickCancel, []string{"esc", "ctrl+c"}, "cancel", "share nothing"},
		{Picking, PickNext, []string{"down", "tab", "ctrl+n"}, "", "the next person"},
		{Picking, PickPrevious, []string{"up", "shift+tab", "ctrl+p"}, "", "the person before"},

		{Watching, Detach, []string{"q", "esc", "ctrl+c"}, "leave", "leave"},
		{Watching, ScrollMode, []string{"[", "pgup"}, "scroll", "scroll, search and copy"},
		{Watching, PanUp, []string{"up", "k"}, "", "pan up, if the pane is cropped"},
		{Watching, PanDown, []string{"down", "j"}, "", "pan down"},
		{Watching, PanLeft, []string{"left", "h"}, "", "pan left"},
		{Watching, PanRight, []string{"right", "l"}, "", "pan right"},

		{Scrolling, ScrollLeave, []string{"q", "esc", "ctrl+c"}, "leave", "back to the live screen"},
		{Scrolling, SearchUp, []string{"/"}, "search", "search up, through older rows"},
		{Scrolling, SearchDown, []string{"?"}, "", "search down"},
		{Scrolling, SearchAgain, []string{"n"}, "again", "the next match"},
		{Scrolling, SearchReverse, []string{"N"}, "", "the match before"},
		{Scrolling, SelectText, []string{"v", "space"}, "select", "start or drop a selection"},
		{Scrolling, SelectLines, []string{"V"}, "", "select whole lines"},
		{Scrolling, CopySelection, []string{"y", "enter"}, "copy", "copy the selection or line"},
		{Scrolling, ScrollUp, []string{"k", "up"}, "", "up"},
		{Scrolling, ScrollDown, []string{"j", "down"}, "", "down"},
		{Scrolling, ScrollLeft, []string{"h", "left"}, "", "left"},
		{Scrolling, ScrollRight, []string{"l", "right"}, "", "right"},
		{Scrolling, ScrollWord, []string{"w"}, "", "next word"},
		{Scrolling, ScrollWordBack, []string{"b"}, "", "previous word"},
		{Scrolling, ScrollLineHome, []string{"0", "home"}, "", "start of the row"},
		{Scrolling, ScrollLineEnd, []string{"$", "end"}, "", "end of the row"},
		{Scrolling, ScrollPageUp, []string{"pgup", "ctrl+b"}, "", "a page up"},
		{Scrolling, ScrollPageDown, []string{"pgdown", "ctrl+f"}, "", "a page down"},
		{Scrolling, ScrollHalfUp, []string{"ctrl+u"}, "", "half a page up"},
		{Scrolling, ScrollHalfDown, []string{"ctrl+d"}, "", "half a page down"},
		{Scrolling, ScrollTop, []string{"g"}, "", "the oldest row"},
		{Scrolling, ScrollBottom, []string{"G"}, "", "the newest row"},
	}
}
