package attention

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
)

// Item is one spell of waiting for a person. The zero Item is none.
type Item struct {
	// ID is random, so that no token is ever good for another item.
	ID string `json:"id,omitempty"`
	// Typed counts the input since it began, and Prompt is a digest of the screen at the last look.
	Typed  int    `json:"typed,omitempty"`
	Prompt string `json:"prompt,omitempty"`
	// ClaimedBy is a name, and Claimant tells one person from another.
	ClaimedBy    string    `json:"claimed_by,omitempty"`
	Claimant     string    `json:"claimant,omitempty"`
	SnoozedUntil time.Time `json:"snoozed_until,omitzero"`
}

func (i *Item) follow(was, now Status) {
	switch {
	case !now.Wanted:
		*i = Item{}
	case i.ID == "" || now.State != was.State:
		*i = Item{ID: rand.Text()}
	case now.Message != was.Message && now.Source == was.Source: // another question, for whoever has the pane
		i.SnoozedUntil = time.Time{}
	}
}

// Token names the item as it stands: it is another if the message or the prompt changes, or anyone types.
func (t *Tracker) Token() string {
	if t.Item.ID == "" {
		return ""
	}
	return digest(fmt.Sprintln(t.Item.ID, t.Item.Typed, t.Item.Prompt, t.Status.Message))
}

// Showing takes the text at the end of the screen. Spinners and blinking marks are no part of a prompt.
func (t *Tracker) Showing(lines []string) {
	if t.Item.ID == "" {
		return
	}
	t.Item.Prompt = digest(strings.Join(strings.FieldsFunc(strings.Join(lines, "\n"), func(r rune) bool {
		return r == ' ' || '\u2800' <= r && r <= '\u28ff' || strings.ContainsRune("⏺●•◦·✢✳✶✻✽◐◓◑◒", r)
	}), " "))
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:8])
}
