package keys

// InAnswer is the dialog that answers an item.
const InAnswer Scope = "While answering"

// The actions on an attention item, and in its answer.
const (
	Answer  Action = "answer"
	Claim   Action = "claim"
	Snooze  Action = "snooze"
	Explain Action = "explain"

	ToggleEnter Action = "toggle-enter"
	PressEscape Action = "press-escape"
	PressUp     Action = "press-up"
	PressDown   Action = "press-down"
	PressLeft   Action = "press-left"
	PressRight  Action = "press-right"
)

func answerKeys() []Binding {
	return []Binding{
		{InAnswer, Accept, []string{"enter"}, "send", "send the answer"},
		{InAnswer, ToggleEnter, []string{"ctrl+t"}, "add Enter", "end it with Enter, or not"},
		{InAnswer, PressDown, []string{"down"}, "add arrow", "add Down to it"},
		{InAnswer, PressUp, []string{"up"}, "", "add Up"},
		{InAnswer, PressLeft, []string{"left"}, "", "add Left, if it has no text"},
		{InAnswer, PressRight, []string{"right"}, "", "add Right, if it has no text"},
		{InAnswer, PressEscape, []string{"ctrl+x"}, "add Esc", "add Esc"},
		{InAnswer, Cancel, []string{"esc", "ctrl+c"}, "cancel", "send nothing"},
	}
}
