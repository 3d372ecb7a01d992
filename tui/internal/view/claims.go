package view

import "github.com/purserhq/purser/proto"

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
