package keys

// The scopes of the console. A view's scopes are tried before Everywhere and InList. While the
// filter or a dialog is open, only its scope applies.
const (
	Everywhere  Scope = "Everywhere"
	InList      Scope = "In a list"
	OnMachine   Scope = "On a machine"
	OnPane      Scope = "On a pane"
	OnAttention Scope = "In Attention"
	OnGrant     Scope = "In Grants"

	InFilter  Scope = "In the filter"
	InForm    Scope = "In a form"
	InConfirm Scope = "When asked to confirm"
	InInvite  Scope = "With an invite shown"
	InHelp    Scope = "In help"
)

// The actions of the console.
const (
	ShowMachines  Action = "show-machines"
	ShowPanes     Action = "show-panes"
	ShowAttention Action = "show-attention"
	ShowGrants    Action = "show-grants"
	NextView      Action = "next-view"
	PreviousView  Action = "previous-view"
	Filter        Action = "filter"
	Back          Action = "back"
	Help          Action = "help"
	Quit          Action = "quit"

	Up       Action = "up"
	Down     Action = "down"
	PageUp   Action = "page-up"
	PageDown Action = "page-down"
	Top      Action = "top"
	Bottom   Action = "bottom"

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

	NewGrant Action = "new-grant"
	Revoke   Action = "revoke"
	Invite   Action = "invite"
	Host     Action = "host"

	Accept         Action = "accept"
	Cancel         Action = "cancel"
	NextField      Action = "next-field"
	PreviousField  Action = "previous-field"
	NextChoice     Action = "next-choice"
	PreviousChoice Action = "previous-choice"
)

func consoleKeys() []Binding {
	return []Binding{
		{Everywhere, ShowMachines, []string{"1"}, "", "Machines"},
		{Everywhere, ShowPanes, []string{"2"}, "", "Panes"},
		{Everywhere, ShowAttention, []string{"3"}, "", "Attention"},
		{Everywhere, ShowGrants, []string{"4"}, "", "Grants"},
		{Everywhere, NextView, []string{"tab"}, "", "next view"},
		{Everywhere, PreviousView, []string{"shift+tab"}, "", "previous view"},
		{Everywhere, Back, []string{"esc"}, "back", "clear the filter, or widen"},
		{Everywhere, NextWaiting, []string{"o"}, "needs you", "next pane that needs you"},
		{Everywhere, Filter, []string{"/"}, "filter", "filter the list"},
		{Everywhere, Help, []string{"?"}, "help", "this help"},
		{Everywhere, Quit, []string{"q", "ctrl+c"}, "quit", "quit; the panes run on"},

		{InList, Down, []string{"j", "down"}, "", "down"},
		{InList, Up, []string{"k", "up"}, "", "up"},
		{InList, PageDown, []string{"pgdown", "ctrl+f"}, "", "a page down"},
		{InList, PageUp, []string{"pgup", "ctrl+b"}, "", "a page up"},
		{InList, Top, []string{"g", "home"}, "", "the first row"},
		{InList, Bottom, []string{"G", "end"}, "", "the last row"},

		{OnMachine, Open, []string{"enter"}, "panes", "show its panes"},
		{OnMachine, NewPane, []string{"n"}, "new shell", "start a shell on it"},

		{OnPane, Attach, []string{"enter"}, "attach", "attach"},
		{OnPane, Respawn, []string{"R"}, "respawn", "run an ended pane again"},
		{OnPane, NewPane, []string{"n"}, "new", "start a shell"},
		{OnPane, SendLine, []string{"i"}, "send", "send a line"},
		{OnPane, Share, []string{"s"}, "share", "share it"},
		{OnPane, Close, []string{"x"}, "close", "close it (asks)"},
		{OnPane, Watch, []string{"v"}, "watch", "watch, without typing"},
		{OnPane, Rename, []string{"r"}, "rename", "rename it"},
		{OnPane, Copy, []string{"y"}, "copy", "copy its MACHINE/NAME"},

		{OnAttention, MarkSeen, []string{"m"}, "seen", "mark as seen"},

		{OnGrant, Host, []string{"h"}, "host a team", "host a team here"},
		{OnGrant, Open, []string{"enter"}, "panes", "show what it reaches"},
		{OnGrant, NewGrant, []string{"n"}, "new", "make a grant"},
		{OnGrant, Revoke, []string{"x"}, "revoke", "revoke it (asks)"},
		{OnGrant, Invite, []string{"i"}, "invite", "invite someone to the team"},

		{InFilter, Accept, []string{"enter"}, "keep", "keep the filter"},
		{InFilter, Cancel, []string{"esc", "ctrl+c"}, "clear", "clear it"},
		{InFilter, Down, []string{"down"}, "", "down"},
		{InFilter, Up, []string{"up"}, "", "up"},

		{InForm, Accept, []string{"enter"}, "do it", "do it"},
		{InForm, NextField, []string{"tab", "down"}, "next field", "next field"},
		{InForm, PreviousField, []string{"shift+tab", "up"}, "", "previous field"},
		{InForm, PreviousChoice, []string{"left"}, "previous choice", "previous choice"},
		{InForm, NextChoice, []string{"right", "space"}, "next choice", "next choice"},
		{InForm, Cancel, []string{"esc", "ctrl+c"}, "cancel", "cancel"},

		{InConfirm, Accept, []string{"y"}, "yes", "yes"},
		{InConfirm, Cancel, []string{"n", "esc", "q", "ctrl+c"}, "no", "no"},

		{InInvite, Copy, []string{"y"}, "copy", "copy the command"},
		{InInvite, Cancel, []string{"esc", "q", "ctrl+c"}, "close", "close"},

		{InHelp, Cancel, []string{"esc", "q", "?", "ctrl+c"}, "close", "close help"},
		{InHelp, Down, []string{"j", "down"}, "down", "down"},
		{InHelp, Up, []string{"k", "up"}, "up", "up"},
		{InHelp, PageDown, []string{"pgdown", "space"}, "page", "a page down"},
		{InHelp, PageUp, []string{"pgup"}, "", "a page up"},
	}
}
