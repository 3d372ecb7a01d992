package hooks

import (
	"cmp"
	"strings"

	"github.com/purserhq/purser/proto"
)

// maxMessage is about two rows of a terminal.
const maxMessage = 240

// subject holds the fields in which tools name what they act on.
type subject struct {
	Command     string `json:"command"`
	File        string `json:"file_path"`
	EditedFile  string `json:"filePath"`
	Notebook    string `json:"notebook_path"`
	URL         string `json:"url"`
	Query       string `json:"query"`
	Pattern     string `json:"pattern"`
	Path        string `json:"path"`
	Plan        string `json:"plan"`
	Description string `json:"description"`
	Questions   []struct {
		Question string `json:"question"`
	} `json:"questions"`
}

func (s subject) String() string {
	if len(s.Questions) > 0 {
		return s.Questions[0].Question
	}
	return cmp.Or(s.Command, s.File, s.EditedFile, s.Notebook, s.URL, s.Query, s.Pattern, s.Path, s.Plan, s.Description)
}

func (e event) toolUse() string {
	if len(e.Input.Questions) > 0 {
		return e.Input.String()
	}
	// Someone may approve a command from this line alone, so two commands must not read as one.
	return labelled(e.Tool, strings.ReplaceAll(strings.TrimSpace(e.Input.String()), "\n", " ⏎ "))
}

func labelled(label, text string) string {
	if label == "" || text == "" {
		return label + text
	}
	return label + ": " + text
}

// firstWords makes one short line of text, and marks it if there was more.
func firstWords(text string) string {
	var line strings.Builder
	for word := range strings.FieldsSeq(text) {
		if line.WriteString(word); line.Len() > maxMessage {
			return proto.Clean(line.String(), maxMessage) + "…"
		}
		line.WriteByte(' ')
	}
	return proto.Clean(line.String(), maxMessage)
}
