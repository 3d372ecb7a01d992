package client

import (
	"context"
	"maps"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/home"
)

// A host's draft is kept with the chat, where it follows them from one machine to the next. A teammate sends
// no drafts, so theirs are kept in their own home.
const (
	draftsFile   = "drafts.json"
	draftsFormat = 1
	keepDrafts   = 30 * 24 * time.Hour
)

type draft struct {
	Text  string    `json:"text"`
	Saved time.Time `json:"saved"`
}

// Draft returns what the caller last typed in a chat and did not send.
func (c *Client) Draft(a proto.ChatAttachment) string {
	drafts, _, _ := home.Load[map[string]draft](c.home.Path(draftsFile), draftsFormat) // SaveDraft reports a bad file
	if own, ok := drafts[a.Chat.ID]; ok {
		return proto.CleanText(own.Text, proto.MaxPrompt)
	}
	return a.Draft
}

// SaveDraft keeps a draft; an empty one deletes it. A host's is kept here too if the chat cannot be reached.
func (c *Client) SaveDraft(ctx context.Context, chat proto.Chat, text string) error {
	if chat.Caps.Has(access.Operate) {
		if _, err := onChat[struct{}](ctx, c, proto.OpChatDraft, ChatRef(chat), proto.TextArgs{Text: text}); err == nil {
			text = ""
		}
	}
	return c.home.Locked(func() error {
		drafts := map[string]draft{}
		old, _, err := home.Load[map[string]draft](c.home.Path(draftsFile), draftsFormat)
		if err != nil || old[chat.ID].Text == text {
			return err
		}
		maps.Copy(drafts, old)
		drafts[chat.ID] = draft{text, time.Now()}
		maps.DeleteFunc(drafts, func(_ string, d draft) bool { return d.Text == "" || time.Since(d.Saved) > keepDrafts })
		return home.Save(c.home.Path(draftsFile), draftsFormat, drafts)
	})
}
