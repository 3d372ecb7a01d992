package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/store"
	"github.com/purserhq/purser/server/internal/team"
)

// view is one machine as one member may see it at one moment. Listings and watchers both go
// through it, so they cannot disagree about what is hidden.
type view struct {
	*state
	who team.Caller
	now time.Time
}

func (v view) visible() bool { return !v.removed && team.Sees(v.who, v.policy, v.now) }

func (v view) mine() bool { return v.CustodianID == v.who.ID }

func (v view) held(target access.Target) access.Caps {
	return access.Decide(v.policy, v.who.Principal(), access.View, target, v.now).Held
}

func (v view) machine() proto.Machine {
	m := proto.Machine{
		ID: v.ID, Name: v.Name, Online: v.online, Custodian: v.CustodianName, Version: v.Version, OS: v.OS,
		LastSeen: v.LastSeen, Mine: v.mine(), Caps: v.held(access.Machine), Vitals: v.vitals,
		Facts: proto.Facts{Ceiling: v.policy.Ceiling(), HoldsCredential: v.HoldsCredential && v.mine(), Kinds: v.Kinds},
	}
	if v.Transfer.Open(v.now) {
		m.TransferTo = v.Transfer.To
	}
	return m
}

// visiblePanes returns the panes on which the member holds anything, oldest first.
func (v view) visiblePanes() (visible []proto.Pane) {
	if !v.policy.Reaches(v.who.Principal(), v.now) {
		return nil
	}
	for id, p := range v.panes.byID {
		if held := v.held(access.Pane(id)); held != 0 {
			visible = append(visible, v.pane(p, held))
		}
	}
	slices.SortFunc(visible, paneOrder)
	return visible
}

func (v view) pane(p *pane, held access.Caps) proto.Pane {
	shown := p.For(held)
	shown.Machine, shown.MachineID = v.Name, v.ID
	return shown
}

// chats returns those on which the member holds anything, oldest first.
func (v view) chats() []proto.Chat {
	visible := []proto.Chat{}
	for _, c := range v.Chats {
		if held := v.held(c.Target()); held != 0 {
			c.Machine, c.MachineID = v.Name, v.ID
			visible = append(visible, c.For(held))
		}
	}
	return visible
}

// paneName returns the name of the pane or chat in a target, if the member may see that, or was given it.
func (v view) paneName(on access.Target) string {
	if id, one := on.PaneID(); one && v.held(access.Pane(id)) != 0 {
		return v.nameIn(on)
	} else if c := v.chatIn(on); c.ID != "" && (v.held(c.Target()) != 0 || v.policy.LeftBehind(v.who.Principal(), c.Target(), v.now)) {
		return c.Name
	}
	return ""
}

func (v view) grants() []proto.Grant {
	var grants []proto.Grant
	for _, g := range v.Grants {
		if team.SeesGrant(v.who, g, v.policy.Holds(v.who.Principal(), g.Grant), v.now) {
			grants = append(grants, v.grant(g))
		}
	}
	return grants
}

func (v view) grant(g store.Grant) proto.Grant {
	chat := v.chatIn(g.On)
	return proto.Grant{
		Stale: chat.ID != "" && chat.Conversation != g.Conversation,
		ID:    g.ID, Machine: g.MachineName, MachineID: g.MachineID, To: g.ToName, By: g.ByName,
		Caps: g.Caps, On: g.On, PaneName: v.paneName(g.On), History: g.History, CreatedAt: g.Created, ExpiresAt: endOf(g.Grant),
	}
}

func endOf(g access.Grant) *time.Time {
	if g.Expires.IsZero() {
		return nil
	}
	return new(g.Expires)
}

// requests does not need the machine to be visible: someone whose grant ran out while they waited
// can still be answered.
func (v view) requests() []proto.AccessRequest {
	var requests []proto.AccessRequest
	for _, r := range v.Requests {
		if team.SeesRequest(v.who, r, v.now) {
			requests = append(requests, v.request(r))
		}
	}
	return requests
}

func (v view) request(r store.Request) proto.AccessRequest {
	r.PaneName = v.paneName(r.On)
	return r.AccessRequest
}

func byName(a, b *state) int { return cmp.Compare(a.nameKey, b.nameKey) }

func paneOrder(a, b proto.Pane) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.ID, b.ID))
}

func grantOrder(a, b proto.Grant) int {
	return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
}

func requestOrder(a, b proto.AccessRequest) int {
	return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
}
