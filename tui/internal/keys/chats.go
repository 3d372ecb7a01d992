package keys

// The scopes of chats. InChat has a text field, so its keys are fixed.
const (
	OnChat Scope = "On a chat"
	InChat Scope = "In a chat"
)

// The actions on chats.
const (
	ShowChats  Action = "show-chats"
	Fork       Action = "fork"
	CancelTurn Action = "cancel-turn"
	Clear      Action = "clear"
	Switch     Action = "switch"

	NewLine    Action = "new-line"
	ShowDetail Action = "show-detail"
)

func chatKeys() []Binding {
	return []Binding{
		{OnChat, Approve, []string{"A"}, "allow", "allow what it asks, once"},
		{OnChat, Deny, []string{"D"}, "deny", "refuse what it asks, once"},
		{OnChat, Attach, []string{"enter"}, "open", "open it"},
		{OnChat, Create, []string{"n"}, "new", "start a chat"},
		{OnChat, Share, []string{"s"}, "share", "share this conversation"},
		{OnChat, Ask, []string{"t"}, "ask", "ask to prompt, or for more time"},
		{OnChat, CancelTurn, []string{"c"}, "cancel", "cancel the turn"},
		{OnChat, Fork, []string{"f"}, "fork", "fork it into a child"},
		{OnChat, MarkSeen, []string{"m"}, "seen", "mark as seen"},
		{OnChat, Respawn, []string{"R"}, "restart", "start its agent again"},
		{OnChat, Close, []string{"x"}, "close", "close it (asks)"},
		{OnChat, Clear, []string{"C"}, "clear", "begin an empty conversation (asks)"},
		{OnChat, Switch, []string{"W"}, "switch", "switch to another conversation"},
		{OnChat, WhoHasAccess, []string{"a"}, "access", "who has access"},
		{OnChat, OpenAudit, []string{"l"}, "audit", "its audit entries"},
		{OnChat, Copy, []string{"y"}, "copy", "copy its MACHINE/NAME"},

		{InChat, Approve, []string{"ctrl+y"}, "allow", "allow what it asks, once"},
		{InChat, Deny, []string{"ctrl+n"}, "deny", "refuse what it asks, once"},
		{InChat, Accept, []string{"enter"}, "send", "send the prompt, or queue it"},
		{InChat, CancelTurn, []string{"ctrl+c"}, "cancel", "cancel the turn; with none, leave"},
		{InChat, NewLine, []string{"ctrl+j", "alt+enter", "shift+enter"}, "new line", "a new line"},
		{InChat, PageUp, []string{"pgup"}, "scroll", "a page up"},
		{InChat, PageDown, []string{"pgdown"}, "", "a page down"},
		{InChat, Up, []string{"shift+up"}, "", "a line up"},
		{InChat, Down, []string{"shift+down"}, "", "a line down"},
		{InChat, Bottom, []string{"ctrl+g"}, "latest", "go to the latest"},
		{InChat, ShowDetail, []string{"ctrl+o"}, "detail", "all of tools' output and thoughts"},
		{InChat, Share, []string{"ctrl+s"}, "share", "share this conversation"},
		{InChat, Help, []string{"f1"}, "", "this help"},
		{InChat, Cancel, []string{"esc"}, "leave", "leave; the draft is kept"},
	}
}
