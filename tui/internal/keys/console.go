package keys

// The scopes of the console. A view's scopes are tried before Everywhere and InList. While the
// filter or a dialog is open, only its scope applies.
const (
	Everywhere  Scope = "Everywhere"
	InList      Scope = "In a list"
	OnMachine   Scope = "On a machine"
	OnPane      Scope = "On a pane"
	OnAttention Scope = "In Attention"
	OnRequest   Scope = "On a request"
	OnGrant     Scope = "In Grants"
	OnReach     Scope = "In who has access"
	OnSeen      Scope = "In someone's view"
	OnEntry     Scope = "In Audit"
	OnMember    Scope = "On a member"
	OnGroup     Scope = "On a group"
	OnDevice    Scope = "On a device"
	OnCode      Scope = "On a code"
	OnContext   Scope = "On a context"
	InSections  Scope = "In Sessions, Audit and Team"

	InFilter  Scope = "In the filter"
	InPalette Scope = "In the palette"
	InForm    Scope = "In a form"
	InShare   Scope = "While sharing"
	InConfirm Scope = "When asked to confirm"
	InInvite  Scope = "With a code or link shown"
	InPage    Scope = "In help, or a page"
)

// Listed returns the console's scopes that help and the manual list, in their order.
func Listed() []Scope {
	return []Scope{
		Everywhere, InList, OnPane, InShare, OnFile, InFile, OnPort, OnAttention, InAnswer, OnRequest, OnChat, InChat, OnSession, InSession, OnMachine, OnGrant, OnReach, OnSeen, InSections, OnEntry,
		OnMember, OnGroup, OnDevice, OnCode, OnContext, InForm, OnWall, InTile, OnFound, InReplay,
	}
}

// The actions of the console.
const (
	ShowMachines  Action = "show-machines"
	ShowPanes     Action = "show-panes"
	ShowAttention Action = "show-attention"
	ShowGrants    Action = "show-grants"
	ShowAudit     Action = "show-audit"
	ShowTeam      Action = "show-team"
	NextView      Action = "next-view"
	PreviousView  Action = "previous-view"
	Filter        Action = "filter"
	Palette       Action = "palette"
	Back          Action = "back"
	Help          Action = "help"
	Quit          Action = "quit"

	Up       Action = "up"
	Down     Action = "down"
	PageUp   Action = "page-up"
	PageDown Action = "page-down"
	Top      Action = "top"
	Bottom   Action = "bottom"

	Mark    Action = "mark"
	MarkAll Action = "mark-all"

	SortNext     Action = "sort-next"
	SortPrevious Action = "sort-previous"
	SortReverse  Action = "sort-reverse"

	NextSection     Action = "next-section"
	PreviousSection Action = "previous-section"

	Open     Action = "open"
	Attach   Action = "attach"
	Watch    Action = "watch"
	NewPane  Action = "new-pane"
	Rename   Action = "rename"
	SendLine Action = "send-line"
	Share    Action = "share"
	Copy     Action = "copy"
	Respawn  Action = "respawn"
	Close    Action = "close"
	MarkSeen Action = "mark-seen"

	Ask           Action = "ask"
	WhoHasAccess  Action = "who-has-access"
	ViewAs        Action = "view-as"
	ToggleSuspend Action = "toggle-suspend"
	OpenAudit     Action = "open-audit"
	Approve       Action = "approve"
	Amend         Action = "amend"
	Deny          Action = "deny"

	Describe        Action = "describe"
	Transfer        Action = "transfer"
	ConfirmTransfer Action = "confirm-transfer"

	Narrow Action = "narrow"
	Older  Action = "older"
	Reload Action = "reload"
	Verify Action = "verify"
	Doctor Action = "doctor"

	Create     Action = "create"
	Edit       Action = "edit"
	Remove     Action = "remove"
	Deactivate Action = "deactivate"
	NewGrant   Action = "new-grant"
	Revoke     Action = "revoke"
	Invite     Action = "invite"
	Host       Action = "host"

	Accept         Action = "accept"
	Cancel         Action = "cancel"
	NextField      Action = "next-field"
	PreviousField  Action = "previous-field"
	NextChoice     Action = "next-choice"
	PreviousChoice Action = "previous-choice"
	Tick           Action = "tick"
	ToggleControl  Action = "toggle-control"
	NextLifetime   Action = "next-lifetime"
	ToggleHistory  Action = "toggle-history"
)

func consoleKeys() []Binding {
	return []Binding{
		{Everywhere, ShowMachines, []string{"1"}, "", "Machines"},
		{Everywhere, ShowPanes, []string{"2"}, "", "Panes"},
		{Everywhere, ShowAttention, []string{"3"}, "", "Attention"},
		{Everywhere, ShowGrants, []string{"4"}, "", "Grants"},
		{Everywhere, ShowChats, []string{"5"}, "", "Chats"},
		{Everywhere, ShowSessions, []string{"6"}, "", "Sessions"},
		{Everywhere, ShowAudit, []string{"7"}, "", "Audit"},
		{Everywhere, ShowTeam, []string{"8"}, "", "Team"},
		{Everywhere, NextView, []string{"tab"}, "", "next view"},
		{Everywhere, PreviousView, []string{"shift+tab"}, "", "previous view"},
		{Everywhere, Back, []string{"esc"}, "back", "clear filter or marks; go back"},
		{Everywhere, NextWaiting, []string{"o"}, "needs you", "the next that needs you"},
		{Everywhere, Filter, []string{"/"}, "filter", "filter the list"},
		{Everywhere, Palette, []string{":"}, "commands", "find a command, pane or machine"},
		{Everywhere, SearchOutput, []string{"S"}, "grep", "search the panes' output"},
		{Everywhere, StopTransfers, []string{"X"}, "stop transfer", "stop the transfers under way"},
		{Everywhere, Doctor, []string{"!"}, "", "doctor: check this machine"},
		{Everywhere, Help, []string{"?"}, "help", "this help"},
		{Everywhere, Quit, []string{"q", "ctrl+c"}, "quit", "quit; the panes run on"},

		{InList, Down, []string{"j", "down"}, "", "down"},
		{InList, Up, []string{"k", "up"}, "", "up"},
		{InList, PageDown, []string{"pgdown", "ctrl+f"}, "", "a page down"},
		{InList, PageUp, []string{"pgup", "ctrl+b"}, "", "a page up"},
		{InList, Top, []string{"g", "home"}, "", "the first row"},
		{InList, Bottom, []string{"G", "end"}, "", "the last row"},
		{InList, Mark, []string{"space"}, "mark", "mark a pane or file, or unmark it"},
		{InList, MarkAll, []string{"ctrl+a"}, "", "mark all that are shown"},
		{InList, SortNext, []string{">"}, "sort", "sort by the next column"},
		{InList, SortPrevious, []string{"<"}, "", "sort by the previous column"},
		{InList, SortReverse, []string{"I"}, "", "invert the order"},

		{InSections, NextSection, []string{"]", "right"}, "next list", "the next list"},
		{InSections, PreviousSection, []string{"[", "left"}, "", "the previous list"},

		{OnMachine, Open, []string{"enter"}, "panes", "show its panes"},
		{OnMachine, ConfirmTransfer, []string{"C"}, "confirm transfer", "confirm its transfer (asks)"},
		{OnMachine, NewPane, []string{"n"}, "new shell", "start a shell on it"},
		{OnMachine, Wall, []string{"w"}, "wall", "the wall, with its panes"},
		{OnMachine, Ask, []string{"t"}, "ask", "ask for access"},
		{OnMachine, WhoHasAccess, []string{"a"}, "access", "who has access"},
		{OnMachine, Describe, []string{"d"}, "describe", "describe it, and check its key"},
		{OnMachine, Invite, []string{"i"}, "enrol", "a code that enrols more"},
		{OnMachine, Share, []string{"s"}, "grant", "make a grant on it"},
		{OnMachine, ShowFiles, []string{"f"}, "files", "browse its files"},
		{OnMachine, ShowPorts, []string{"F"}, "ports", "its panes' ports"},
		{OnMachine, Rename, []string{"r"}, "rename", "rename it"},
		{OnMachine, Transfer, []string{"T"}, "transfer", "propose or withdraw a transfer"},
		{OnMachine, Remove, []string{"x"}, "remove", "remove it from the team (asks)"},
		{OnMachine, OpenAudit, []string{"l"}, "audit", "its audit log"},

		{OnPane, Attach, []string{"enter"}, "attach", "attach"},
		{OnPane, Respawn, []string{"R"}, "respawn", "run an ended pane again"},
		{OnPane, Ask, []string{"t"}, "ask", "ask for control, or more time"},
		{OnPane, NewPane, []string{"n"}, "new", "start a shell"},
		{OnPane, Wall, []string{"w"}, "wall", "the wall: marked, or all listed"},
		{OnPane, Share, []string{"s"}, "share", "share it"},
		{OnPane, SendLine, []string{"i"}, "send", "send a line"},
		{OnPane, WhoHasAccess, []string{"a"}, "access", "who has access"},
		{OnPane, ToggleSuspend, []string{"p"}, "suspend", "suspend or resume remote input"},
		{OnPane, Close, []string{"x"}, "close", "close it (asks)"},
		{OnPane, ShowFiles, []string{"f"}, "files", "browse files, from its directory"},
		{OnPane, ShowPorts, []string{"F"}, "ports", "its ports; forward the only one"},
		{OnPane, Watch, []string{"v"}, "watch", "watch, without typing"},
		{OnPane, Replay, []string{"P"}, "replay", "play its output back"},
		{OnPane, Rename, []string{"r"}, "rename", "rename it"},
		{OnPane, OpenAudit, []string{"l"}, "audit", "its audit entries"},
		{OnPane, Copy, []string{"y"}, "copy", "copy its MACHINE/NAME"},

		{OnAttention, Answer, []string{"i"}, "answer", "answer it, without attaching"},
		{OnAttention, Claim, []string{"c"}, "claim", "claim or release it"},
		{OnAttention, Snooze, []string{"z"}, "snooze", "snooze or wake it"},
		{OnAttention, MarkSeen, []string{"m"}, "seen", "mark as seen"},
		{OnAttention, Explain, []string{"e"}, "explain", "which signal decided"},

		{OnRequest, Approve, []string{"A"}, "approve", "approve it"},
		{OnRequest, Deny, []string{"D"}, "deny", "deny it"},
		{OnRequest, Amend, []string{"E"}, "other terms", "approve it on other terms"},
		{OnRequest, Open, []string{"enter"}, "pane", "show what it is for"},

		{OnGrant, Host, []string{"h"}, "host a team", "host a team here"},
		{OnGrant, Open, []string{"enter"}, "panes", "show what it reaches"},
		{OnGrant, ShowFiles, []string{"f"}, "", "browse the folder that it is on"},
		{OnGrant, ShowPorts, []string{"F"}, "forward", "forward the port that it is on"},
		{OnGrant, NewGrant, []string{"n"}, "new", "make a grant"},
		{OnGrant, Ask, []string{"t"}, "ask", "ask for more time"},
		{OnGrant, Edit, []string{"e"}, "extend", "extend or change it"},
		{OnGrant, Revoke, []string{"x"}, "revoke", "revoke or withdraw it (asks)"},
		{OnGrant, Invite, []string{"i"}, "invite", "invite someone to the team"},

		{OnReach, Open, []string{"enter"}, "their view", "all that this person sees"},
		{OnReach, Edit, []string{"e"}, "extend", "extend or change the grant"},
		{OnReach, Revoke, []string{"x"}, "revoke", "revoke the grant (asks)"},
		{OnReach, Share, []string{"s"}, "share", "give someone access"},
		{OnReach, ViewAs, []string{"v"}, "view as", "all that anyone else sees"},
		{OnReach, OpenAudit, []string{"l"}, "audit", "what this person did there"},

		{OnSeen, Edit, []string{"e"}, "extend", "extend or change the grant"},
		{OnSeen, Revoke, []string{"x"}, "revoke", "revoke the grant (asks)"},

		{OnEntry, Open, []string{"enter"}, "detail", "all of the entry"},
		{OnEntry, Narrow, []string{"f"}, "narrow", "by person, pane and time"},
		{OnEntry, Verify, []string{"v"}, "verify", "verify the whole log"},
		{OnEntry, Older, []string{"m"}, "older", "read older entries"},
		{OnEntry, Reload, []string{"r", "ctrl+r"}, "refresh", "read the newest again"},

		{OnMember, Host, []string{"h"}, "host a team", "host a team here"},
		{OnMember, Invite, []string{"i", "n"}, "invite", "invite someone"},
		{OnMember, Edit, []string{"e", "r"}, "edit", "change their role or name"},
		{OnMember, ViewAs, []string{"a", "enter"}, "access", "all that they see"},
		{OnMember, Deactivate, []string{"p"}, "deactivate", "deactivate or reactivate"},
		{OnMember, Remove, []string{"x"}, "remove", "remove them, or leave (asks)"},
		{OnMember, OpenAudit, []string{"l"}, "audit", "their audit entries"},

		{OnGroup, Create, []string{"n"}, "new", "make a group"},
		{OnGroup, Edit, []string{"e", "enter"}, "edit", "change its members or name"},
		{OnGroup, Remove, []string{"x"}, "delete", "delete it (asks)"},
		{OnGroup, OpenAudit, []string{"l"}, "audit", "its audit entries"},

		{OnDevice, Create, []string{"n"}, "new", "a code that signs another in"},
		{OnDevice, Remove, []string{"x"}, "revoke", "revoke it, or sign out (asks)"},

		{OnCode, Invite, []string{"i", "n"}, "invite", "invite someone"},
		{OnCode, Remove, []string{"x"}, "cancel", "cancel it (asks)"},

		{OnContext, Open, []string{"enter"}, "switch", "switch to it"},
		{OnContext, Create, []string{"n"}, "join", "join a team with a code"},
		{OnContext, Rename, []string{"r"}, "rename", "rename it"},
		{OnContext, Remove, []string{"x"}, "leave", "leave the team (asks)"},

		{InFilter, Accept, []string{"enter"}, "keep", "keep the filter"},
		{InFilter, Cancel, []string{"esc", "ctrl+c"}, "clear", "clear it"},
		{InFilter, Down, []string{"down"}, "", "down"},
		{InFilter, Up, []string{"up"}, "", "up"},

		{InPalette, Accept, []string{"enter"}, "do it", "do it, or go there"},
		{InPalette, Down, []string{"down", "tab", "ctrl+n"}, "pick", "down"},
		{InPalette, Up, []string{"up", "shift+tab", "ctrl+p"}, "", "up"},
		{InPalette, Cancel, []string{"esc", "ctrl+c"}, "cancel", "cancel"},

		{InForm, Accept, []string{"enter"}, "do it", "do it"},
		{InForm, Tick, []string{"space"}, "tick", "tick an option"},
		{InForm, Down, []string{"down", "ctrl+n"}, "pick", "down"},
		{InForm, Up, []string{"up", "ctrl+p"}, "", "up"},
		{InForm, NextField, []string{"tab"}, "next field", "next field"},
		{InForm, PreviousField, []string{"shift+tab"}, "", "previous field"},
		{InForm, PreviousChoice, []string{"left"}, "previous choice", "previous choice"},
		{InForm, NextChoice, []string{"right"}, "next choice", "next choice"},
		{InForm, Cancel, []string{"esc", "ctrl+c"}, "cancel", "cancel"},

		{InShare, ToggleControl, []string{"ctrl+t"}, "", "only look, or type or change too"},
		{InShare, NextLifetime, []string{"ctrl+l"}, "", "the next usual lifetime"},
		{InShare, ToggleHistory, []string{"ctrl+o"}, "", "older output too, or not"},

		{InConfirm, Accept, []string{"y"}, "yes", "yes"},
		{InConfirm, Cancel, []string{"n", "esc", "q", "ctrl+c"}, "no", "no"},

		{InInvite, Copy, []string{"y"}, "copy", "copy the command or the link"},
		{InInvite, Cancel, []string{"esc", "q", "ctrl+c"}, "close", "close"},

		{InPage, Cancel, []string{"esc", "q", "?", "ctrl+c"}, "close", "close"},
		{InPage, Down, []string{"j", "down"}, "down", "down"},
		{InPage, Up, []string{"k", "up"}, "up", "up"},
		{InPage, PageDown, []string{"pgdown", "space"}, "page", "a page down"},
		{InPage, PageUp, []string{"pgup"}, "", "a page up"},
	}
}
