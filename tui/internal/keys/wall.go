package keys

// The scopes of the wall.
const (
	OnWall Scope = "On the wall"
	// InTile is the key after the prefix, while typing in the wall. Nothing else is taken from the program.
	InTile Scope = "Typing in the wall, after the prefix"
)

// The actions that lead to the wall, and those on it.
const (
	Wall       Action = "wall"
	Zoom       Action = "zoom"
	Left       Action = "left"
	Right      Action = "right"
	TypeInTile Action = "type"
	TypeMarked Action = "type-marked"
	StopTyping Action = "stop-typing"
)

func wallKeys() []Binding {
	return []Binding{
		{OnWall, TypeInTile, []string{"i"}, "type", "type in this pane"},
		{OnWall, Attach, []string{"enter"}, "attach", "attach, and come back"},
		{OnWall, Zoom, []string{"z"}, "zoom", "zoom in or out"},
		{OnWall, Mark, []string{"space"}, "mark", "mark it, or unmark it"},
		{OnWall, MarkAll, []string{"ctrl+a"}, "", "mark all on this page"},
		{OnWall, TypeMarked, []string{"I"}, "type in marked", "type in all marked (asks)"},
		{OnWall, NextWaiting, []string{"o"}, "needs you", "the next that needs you"},
		{OnWall, PageDown, []string{"]", "pgdown", "ctrl+f"}, "page", "the next page"},
		{OnWall, PageUp, []string{"[", "pgup", "ctrl+b"}, "", "the page before"},
		{OnWall, Left, []string{"h", "left"}, "", "left"},
		{OnWall, Down, []string{"j", "down"}, "", "down"},
		{OnWall, Up, []string{"k", "up"}, "", "up"},
		{OnWall, Right, []string{"l", "right"}, "", "right"},
		{OnWall, NextPane, []string{"tab"}, "", "the next pane"},
		{OnWall, PreviousPane, []string{"shift+tab"}, "", "the pane before"},
		{OnWall, Top, []string{"g", "home"}, "", "the first pane"},
		{OnWall, Bottom, []string{"G", "end"}, "", "the last pane"},
		{OnWall, Back, []string{"esc"}, "", "zoom out; unmark; leave"},
		{OnWall, Help, []string{"?"}, "help", "this help"},
		{OnWall, Quit, []string{"q", "ctrl+c"}, "leave", "leave the wall"},

		{InTile, StopTyping, []string{"d", "w", "esc"}, "stop typing", "stop typing"},
		{InTile, Zoom, []string{"z"}, "zoom", "zoom in or out"},
		{InTile, NextPane, []string{"n"}, "next", "type in the next pane"},
		{InTile, PreviousPane, []string{"p"}, "previous", "type in the pane before"},
		{InTile, NextWaiting, []string{"o"}, "needs you", "in the next that needs you"},
		{InTile, Help, []string{"?"}, "help", "this help"},
	}
}
