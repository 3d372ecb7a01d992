package form

import (
	"slices"
	"strconv"
	"strings"

	"charm.land/bubbles/v2/textinput"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/tui/internal/theme"
)

// Field is a Text, a Choice or a Picker.
type Field interface {
	label() string
	Input(tea.Msg)
	// Render returns one line of at most width columns.
	Render(width int, focused bool) string
}

// Text is a line to type.
type Text struct {
	// Placeholder says what leaving it empty means.
	Placeholder string

	name  string
	input textinput.Model
	// offered is set while the value is still the first one, which typing replaces.
	offered bool
}

// NewText returns a field that offers a value: typing replaces it, and an editing key keeps it.
func NewText(label, value string) *Text {
	t := &Text{name: label, input: textinput.New()}
	t.input.Prompt = ""
	t.input.SetStyles(textinput.Styles{})
	t.input.KeyMap.Paste.SetEnabled(false) // it would run a clipboard program; the terminal's own paste works
	t.Offer(value)
	t.input.Focus()
	return t
}

func (t *Text) label() string { return t.name }

// Value returns what the field holds.
func (t *Text) Value() string { return t.input.Value() }

// Trimmed returns what the field holds, without the space around it.
func (t *Text) Trimmed() string { return strings.TrimSpace(t.Value()) }

// Offer replaces the value, as NewText would.
func (t *Text) Offer(value string) {
	t.input.SetValue(value)
	t.input.CursorEnd()
	t.offered = value != ""
}

// Input takes a key or a paste.
func (t *Text) Input(msg tea.Msg) {
	if key, isKey := msg.(tea.KeyPressMsg); t.offered && (!isKey || key.Text != "") {
		t.input.Reset()
	}
	t.offered = false
	t.input, _ = t.input.Update(msg) // its commands only blink and paste
}

// Render shows the text around the cursor.
func (t *Text) Render(width int, focused bool) string {
	switch {
	case t.Value() == "" && !focused:
		return theme.Dim.Render(theme.Cut(theme.Clean(t.Placeholder), width))
	case t.Value() == "":
		return theme.Cut(theme.Selected.Render(" ")+theme.Dim.Render(theme.Clean(t.Placeholder)), width)
	case !focused:
		return theme.Cut(t.Value(), width)
	case t.offered:
		return theme.Selected.Render(theme.Cut(t.Value(), width))
	}
	text, at := []rune(t.Value()+" "), t.input.Position()
	before, cursor := string(text[:at]), string(text[at])
	if over := ansi.StringWidth(before+cursor) - (width - 1); over > 0 {
		before = ansi.TruncateLeft(before, over+2, "…")
	}
	return theme.Cut(before+theme.Selected.Render(cursor)+string(text[at+1:]), width)
}

// Choice is one of a list of options.
type Choice struct {
	name    string
	options []string
	// Index is the chosen option's.
	Index int
}

// NewChoice returns a field with the first option chosen. There must be one.
func NewChoice(label string, options ...string) *Choice {
	return &Choice{name: label, options: options}
}

func (c *Choice) label() string { return c.name }

// Value returns the chosen option.
func (c *Choice) Value() string { return c.options[c.Index] }

// SetOptions replaces the options. The choice stays if it can, and otherwise becomes fallback.
func (c *Choice) SetOptions(options []string, fallback string) {
	if c.Index = slices.Index(options, c.Value()); c.Index < 0 {
		c.Index = max(slices.Index(options, fallback), 0)
	}
	c.options = options
}

// Choose chooses an option, if there is such a one, and returns c.
func (c *Choice) Choose(option string) *Choice {
	if i := slices.Index(c.options, option); i >= 0 {
		c.Index = i
	}
	return c
}

// Step moves the choice along the options, and round.
func (c *Choice) Step(by int) { c.Index = (c.Index + by + len(c.options)) % len(c.options) }

// Input chooses the next option that starts with a typed letter.
func (c *Choice) Input(msg tea.Msg) {
	key, ok := msg.(tea.KeyPressMsg)
	if !ok || key.Text == "" {
		return
	}
	for range c.options {
		if c.Step(1); strings.HasPrefix(strings.ToLower(c.Value()), strings.ToLower(key.Text)) {
			return
		}
	}
}

// Render shows every option if they fit, and otherwise the chosen one.
func (c *Choice) Render(width int, focused bool) string {
	chosen := theme.Strong
	if focused {
		chosen = theme.Selected
	}
	var line string
	for i, option := range c.options {
		if i == c.Index {
			line += chosen.Render("● " + theme.Clean(option))
		} else {
			line += theme.Dim.Render("○ " + theme.Clean(option))
		}
		if ansi.StringWidth(line) > width {
			place := "  " + strconv.Itoa(c.Index+1) + " of " + strconv.Itoa(len(c.options))
			return chosen.Render("‹ "+theme.Cut(theme.Clean(c.Value()), width-4-len(place))+" ›") + theme.Dim.Render(place)
		}
		line += "  "
	}
	return strings.TrimRight(line, " ")
}
