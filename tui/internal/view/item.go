package view

import (
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

// Item is a pane that wants attention; or a chat, of which Pane is the row; or a request that the person can answer.
type Item struct {
	Pane    proto.Pane
	Chat    *proto.Chat
	Request *proto.AccessRequest
}

// IsPane reports whether the item is a pane.
func (i Item) IsPane() bool { return i.Request == nil && i.Chat == nil }

// ID names an item across updates.
func (i Item) ID() string {
	if i.Request != nil {
		return i.Request.ID
	}
	return client.Ref(i.Pane)
}

// Since is when it began to wait.
func (i Item) Since() time.Time {
	if i.Request != nil {
		return i.Request.CreatedAt
	}
	return i.Pane.Since
}

// OthersClaim reports whether someone other than the member me has claimed a pane's item. With no team there is nobody else.
func OthersClaim(p proto.Pane, me proto.Member) bool {
	return p.ClaimedBy != nil && me.Name != "" && *p.ClaimedBy != me.Name
}

// Claimant names who has claimed a pane's item, or is empty.
func (e *Env) Claimant(p proto.Pane) string {
	switch {
	case p.ClaimedBy == nil:
		return ""
	case OthersClaim(p, e.Me()):
		return *p.ClaimedBy
	}
	return "you"
}
