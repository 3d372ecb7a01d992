package proto

import (
	"strings"
	"time"
)

// RecordKind says what a record of a chat's transcript holds. Readers must expect others than these.
type RecordKind string

// The kinds. Every prompt that was acknowledged gets one RecordPrompt and then one RecordEnd.
const (
	RecordPrompt  RecordKind = "prompt"  // Text; Author is absent if the agent replayed it
	RecordMessage RecordKind = "message" // Text, a piece of the agent's Markdown, to be joined to the pieces before it
	RecordThought RecordKind = "thought" // likewise, of its reasoning
	RecordTool    RecordKind = "tool"    // Tool, which changes any earlier one with its ID
	RecordPlan    RecordKind = "plan"    // Plan, whole
	RecordAsk     RecordKind = "ask"     // Ask
	RecordAnswer  RecordKind = "answer"  // Ask, with only its ID, its Title and the option chosen, if any; Author
	RecordEnd     RecordKind = "end"     // Stop; Text says more; Author is who cancelled
	RecordNotice  RecordKind = "notice"  // Text, from Purser itself
)

// Why a turn ended. An agent's own reasons pass through: max_tokens, max_turn_requests, refusal.
const (
	StopDone      = "end_turn"
	StopCancelled = "cancelled"
	StopFailed    = "failed"
	StopDropped   = "dropped" // the prompt was never sent
)

// ChatRecord is one entry of a chat's transcript.
type ChatRecord struct {
	// Seq counts from 1, and is never used twice in a chat.
	Seq  uint64     `json:"seq"`
	Time time.Time  `json:"time"`
	Kind RecordKind `json:"kind"`
	// Turn is the prompt's that it belongs to, if any.
	Turn   uint64  `json:"turn,omitempty"`
	Author *Author `json:"author,omitempty"`
	Text   string  `json:"text,omitempty"`
	// Starts marks the first piece of a message that follows another directly.
	Starts bool       `json:"starts,omitempty"`
	Tool   *Tool      `json:"tool,omitempty"`
	Plan   []PlanStep `json:"plan,omitempty"`
	Ask    *Ask       `json:"ask,omitempty"`
	Stop   string     `json:"stop,omitempty"`
	// Detail is as in ChatHost, and is shown only to a caller with operate.
	Detail string `json:"detail,omitempty"`
}

// Tool is a tool call. Each record of it has its title, kind and status; the rest is there when it has changed.
type Tool struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	// Kind is ACP's: read, edit, execute and so on. Status is pending, in_progress, completed or failed.
	Kind   string `json:"kind,omitempty"`
	Status string `json:"status"`
	Input  string `json:"input,omitempty"`
	Output string `json:"output,omitempty"`
	// Follows says that Output is the next piece, and does not replace what came before.
	Follows bool   `json:"follows,omitempty"`
	Diffs   []Diff `json:"diffs,omitempty"`
}

// Diff is a change to a file. Path is relative to the chat's folder, if it is inside that.
type Diff struct {
	Path string `json:"path"`
	// Hunks is a unified diff without its header.
	Hunks   string `json:"hunks"`
	Added   int    `json:"added"`
	Removed int    `json:"removed"`
}

// PlanStep is a step of the agent's plan. Status is pending, in_progress or completed.
type PlanStep struct {
	Text   string `json:"text"`
	Status string `json:"status"`
}

// Ask is an agent's request for permission to make a tool call.
type Ask struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	// Input is what the call would run or change. Cut says that only the transcript has all of it.
	Input   string      `json:"input,omitempty"`
	Cut     bool        `json:"cut,omitempty"`
	Options []AskOption `json:"options,omitempty"`
}

// AskOption is an answer that an agent offers.
type AskOption struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Kind is AllowOnce, allow_always, RejectOnce or reject_always.
	Kind string `json:"kind"`
}

// The answers that give or refuse no more than was asked.
const (
	AllowOnce  = "allow_once"
	RejectOnce = "reject_once"
)

func (a *Ask) inert(limit int) *Ask {
	if a == nil {
		return nil
	}
	safe := &Ask{ID: Clean(a.ID, MaxName), Title: Clean(a.Title, MaxAlert), Input: CleanText(a.Input, limit), Cut: a.Cut || len(a.Input) > limit}
	safe.Options = cleaned(a.Options, MaxOptions, func(o *AskOption) { cleanEach(MaxTitle, &o.ID, &o.Name, &o.Kind) })
	return safe
}

// Inert returns r with text that is safe to print.
func (r ChatRecord) Inert() ChatRecord {
	cleanEach(MaxName, (*string)(&r.Kind), &r.Stop)
	r.Text, r.Detail, r.Ask = CleanText(r.Text, MaxMessage), CleanText(r.Detail, MaxMessage), r.Ask.inert(MaxMessage)
	r.Plan = cleaned(r.Plan, len(r.Plan), func(s *PlanStep) { cleanEach(MaxAlert, &s.Text, &s.Status) })
	if r.Author != nil {
		r.Author = new(*r.Author)
		cleanEach(MaxTitle, &r.Author.Name, &r.Author.ID)
	}
	if r.Tool != nil {
		t := *r.Tool
		cleanEach(MaxAlert, &t.ID, &t.Title, &t.Kind, &t.Status)
		t.Input, t.Output = CleanText(t.Input, MaxMessage), CleanText(t.Output, MaxMessage)
		t.Diffs = cleaned(t.Diffs, len(t.Diffs), func(d *Diff) { d.Path, d.Hunks = Clean(d.Path, MaxAlert), CleanText(d.Hunks, MaxMessage) })
		r.Tool = &t
	}
	return r
}

// Size returns about how many bytes of text r has.
func (r ChatRecord) Size() int {
	if r.Tool != nil {
		return len(r.Tool.Input) + len(r.Tool.Output)
	}
	return len(r.Text) + len(r.Detail)
}

// ForTeammate returns r without what only a host is shown. folder is the chat's.
func (r ChatRecord) ForTeammate(folder string) ChatRecord {
	r = r.Inert() // which shares nothing with r
	r.Detail = ""
	hideFolder(folder, &r.Text)
	for i := range r.Plan {
		hideFolder(folder, &r.Plan[i].Text)
	}
	if a := r.Ask; a != nil {
		hideFolder(folder, &a.Title, &a.Input)
		for i := range a.Options {
			hideFolder(folder, &a.Options[i].Name)
		}
	}
	if t := r.Tool; t != nil {
		hideFolder(folder, &t.ID, &t.Title, &t.Input, &t.Output)
		for i := range t.Diffs {
			hideFolder(folder, &t.Diffs[i].Path, &t.Diffs[i].Hunks)
		}
	}
	return r
}

// hideFolder writes "." wherever a path starts with the folder.
func hideFolder(folder string, texts ...*string) {
	inName := func(b byte) bool {
		return b == '-' || b == '_' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
	}
	for _, text := range texts {
		if len(folder) < 2 || !strings.Contains(*text, folder) {
			continue
		}
		parts := strings.Split(*text, folder)
		var b strings.Builder
		for i, before := range parts[:len(parts)-1] {
			if after := parts[i+1]; before != "" && inName(before[len(before)-1]) || after != "" && inName(after[0]) {
				b.WriteString(before + folder)
			} else {
				b.WriteString(before + ".")
			}
		}
		*text = b.String() + parts[len(parts)-1]
	}
}

// Says puts an answer, an end or a notice into a sentence. It is empty for any other record, and for a
// turn that simply finished.
func (r ChatRecord) Says() string {
	who := "the agent"
	if r.Author != nil {
		who = r.Author.Name
	}
	switch {
	case r.Kind == RecordAnswer && r.Ask != nil && len(r.Ask.Options) > 0:
		return who + " answered: " + r.Ask.Options[0].Name
	case r.Kind == RecordAnswer:
		return "the request was withdrawn, unanswered"
	case r.Kind == RecordNotice || r.Kind == RecordEnd && r.Text != "":
		return r.Text
	case r.Kind != RecordEnd || r.Stop == StopDone:
		return ""
	case r.Stop == StopCancelled:
		return "cancelled by " + who
	}
	return "the agent stopped early: " + r.Stop
}
