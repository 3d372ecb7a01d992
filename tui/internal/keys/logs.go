package keys

import "strconv"

// SeekSeconds is how far [PlayBack] and [PlayOn] go.
const SeekSeconds = 5

// The scopes of a search and a replay.
const (
	OnFound  Scope = "In what was found"
	InReplay Scope = "In a replay"
)

// The actions that lead to those, and the ones in them.
const (
	SearchOutput Action = "search-output"
	Replay       Action = "replay"
	GoToPane     Action = "go-to-pane"

	PlayPause   Action = "play-pause"
	PlayBack    Action = "play-back"
	PlayOn      Action = "play-on"
	PlayFarBack Action = "play-far-back"
	PlayFarOn   Action = "play-far-on"
	StepBack    Action = "step-back"
	StepOn      Action = "step-on"
	PlayFaster  Action = "play-faster"
	PlaySlower  Action = "play-slower"

	PlayPanLeft  Action = "play-pan-left"
	PlayPanRight Action = "play-pan-right"
)

func logKeys() []Binding {
	return []Binding{
		{OnFound, Open, []string{"enter"}, "replay", "replay from that line"},
		{OnFound, GoToPane, []string{"p"}, "pane", "go to its pane"},
		{OnFound, Copy, []string{"y"}, "copy", "copy the line"},
		{OnFound, Reload, []string{"r", "ctrl+r"}, "again", "search again"},

		{InReplay, PlayPause, []string{"space"}, "pause", "pause, or play"},
		{InReplay, PlayBack, []string{"left", "h"}, "", strconv.Itoa(SeekSeconds) + " seconds back"},
		{InReplay, PlayOn, []string{"right", "l"}, "", strconv.Itoa(SeekSeconds) + " seconds on"},
		{InReplay, PlayFarBack, []string{"[", "pgup"}, "", "a tenth of it back"},
		{InReplay, PlayFarOn, []string{"]", "pgdown"}, "", "a tenth of it on"},
		{InReplay, StepBack, []string{","}, "", "the screen before"},
		{InReplay, StepOn, []string{"."}, "", "the next screen"},
		{InReplay, Top, []string{"g", "home"}, "", "the start"},
		{InReplay, Bottom, []string{"G", "end"}, "", "the end"},
		{InReplay, PlayFaster, []string{"+", "="}, "", "twice as fast"},
		{InReplay, PlaySlower, []string{"-"}, "", "half as fast"},
		{InReplay, Up, []string{"k", "up"}, "", "pan up, in a larger screen"},
		{InReplay, Down, []string{"j", "down"}, "", "pan down"},
		{InReplay, PlayPanLeft, []string{"H"}, "", "pan left"},
		{InReplay, PlayPanRight, []string{"L"}, "", "pan right"},
		{InReplay, Help, []string{"?"}, "help", "this help"},
		{InReplay, Quit, []string{"q", "ctrl+c"}, "leave", "leave the replay"},
		{InReplay, Back, []string{"esc"}, "", "leave the replay"},
	}
}
