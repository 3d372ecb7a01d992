package keys

// The scopes of sessions.
const (
	OnSession Scope = "In Sessions"
	InSession Scope = "In a transcript"
)

// The actions on sessions.
const (
	ShowSessions Action = "show-sessions"
	Continue     Action = "continue"
	Unshare      Action = "unshare"
	Capture      Action = "capture"
)

func sessionKeys() []Binding {
	return []Binding{
		{OnSession, Open, []string{"enter"}, "read", "read it; in a total, list its sessions"},
		{OnSession, Narrow, []string{"f"}, "find", "search, and narrow the list or the totals"},
		{OnSession, Continue, []string{"c"}, "continue", "continue it, anywhere"},
		{OnSession, Share, []string{"s"}, "share", "share it"},
		{OnSession, Unshare, []string{"u"}, "unshare", "end one of its shares"},
		{OnSession, GoToPane, []string{"p"}, "pane", "go to its pane or chat"},
		{OnSession, Older, []string{"m"}, "more", "list older ones"},
		{OnSession, Capture, []string{"C"}, "capture", "choose what this machine reads and sends"},
		{OnSession, Remove, []string{"x"}, "", "delete it from the catalog (asks)"},
		{OnSession, Copy, []string{"y"}, "", "copy its id"},
		{OnSession, Reload, []string{"r", "ctrl+r"}, "", "read again"},

		{InSession, Down, []string{"j", "down"}, "", "a line down"},
		{InSession, Up, []string{"k", "up"}, "", "a line up"},
		{InSession, PageDown, []string{"pgdown", "space", "ctrl+f"}, "scroll", "a page down"},
		{InSession, PageUp, []string{"pgup", "ctrl+b"}, "", "a page up"},
		{InSession, Top, []string{"g", "home"}, "start", "the start"},
		{InSession, Bottom, []string{"G", "end"}, "end", "the end, and follow it"},
		{InSession, ShowDetail, []string{"d"}, "detail", "all of tools' output and thoughts"},
		{InSession, Continue, []string{"c"}, "continue", "continue it, anywhere"},
		{InSession, Share, []string{"s"}, "share", "share it"},
		{InSession, Help, []string{"?"}, "help", "this help"},
		{InSession, Cancel, []string{"esc", "q", "ctrl+c"}, "back", "go back"},
	}
}
