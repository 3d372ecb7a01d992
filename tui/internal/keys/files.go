package keys

// The scopes of the file browser, and of a file that it has opened.
const (
	OnFile Scope = "In the file browser"
	InFile Scope = "In a file"
)

// The action that leads to the browser, and the ones in it.
const (
	ShowFiles     Action = "files"
	Parent        Action = "parent"
	GoToPath      Action = "go-to-path"
	FindFiles     Action = "find-files"
	Download      Action = "download"
	Upload        Action = "upload"
	More          Action = "more"
	StopTransfers Action = "stop-transfers"
)

func fileKeys() []Binding {
	return []Binding{
		{OnFile, Open, []string{"enter", "l", "right"}, "open", "open the folder, or read the file"},
		{OnFile, Parent, []string{"h", "left", "backspace", "-"}, "up", "the folder above"},
		{OnFile, Download, []string{"d"}, "download", "download it, or those marked"},
		{OnFile, FindFiles, []string{"f"}, "find", "find by name or content"},
		{OnFile, Share, []string{"s"}, "share", "share only this folder or file"},
		{OnFile, Upload, []string{"u"}, "upload", "upload into this folder"},
		{OnFile, More, []string{"m"}, "more", "list more of a large folder"},
		{OnFile, GoToPath, []string{"p"}, "path", "go to a path"},
		{OnFile, Create, []string{"n"}, "new folder", "make a folder"},
		{OnFile, Rename, []string{"r"}, "rename", "rename or move it"},
		{OnFile, Remove, []string{"x"}, "remove", "remove it, or those marked (asks)"},
		{OnFile, Copy, []string{"y"}, "copy", "copy its MACHINE:PATH"},
		{OnFile, Ask, []string{"t"}, "ask", "ask for a folder, or for more"},
		{OnFile, Reload, []string{"R", "ctrl+r"}, "refresh", "list it again"},

		{InFile, Cancel, []string{"esc", "q", "h", "left", "ctrl+c"}, "close", "close"},
		{InFile, Down, []string{"j", "down", "enter"}, "down", "down"},
		{InFile, Up, []string{"k", "up"}, "up", "up"},
		{InFile, PageDown, []string{"space", "pgdown", "ctrl+f"}, "page", "a page down"},
		{InFile, PageUp, []string{"b", "pgup", "ctrl+b"}, "", "a page up"},
		{InFile, Top, []string{"g", "home"}, "start", "its start"},
		{InFile, Bottom, []string{"G", "end"}, "end", "its end, as it is now"},
		{InFile, Download, []string{"d"}, "download", "download it"},
	}
}
