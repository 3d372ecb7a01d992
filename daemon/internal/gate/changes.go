package gate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
)

// changes says, for the audit log, how the live rules differ from the stored ones. by is whoever
// changed them on this machine, if anyone did.
func (g *Gate) changes(live access.Rules, by audit.Entry, now time.Time) (entries []audit.Entry) {
	was, clocks := g.stored.Rules, g.stored.Clocks
	add := func(event audit.Event, grant access.Grant) {
		e := by
		e.Event, e.Grant, e.To, e.ToID, e.Caps, e.On = event, grant.ID, grant.ToName, grant.To, grant.Caps.String(), string(grant.On)
		if id, one := grant.On.PaneID(); one {
			e.Pane = id
		} else if id, one := grant.On.ChatID(); one {
			e.Pane = id
		}
		if event == audit.Expired {
			e.Who, e.WhoID, e.Local = "", "", false
		} else {
			e.Who = cmp.Or(e.Who, g.push.Actors[grant.ID])
		}
		if event != audit.Revoked {
			e.Until = clocks.local(grant.Expires).Round(time.Second)
		}
		if grant.History && (event == audit.Granted || event == audit.GrantChanged) {
			e.Detail = "with history"
		}
		entries = append(entries, e)
	}
	if old := g.stored.Ceiling; old != nil && *old != g.ceiling || old == nil && !g.ceiling.Has(access.Operate) {
		entries = append(entries, audit.Entry{Event: audit.Ceiling, Local: true, Caps: cmp.Or(g.ceiling.Strongest().String(), "nothing")})
	}
	if was.Custodian != "" && live.Custodian != "" && was.Custodian != live.Custodian {
		entries = append(entries, audit.Entry{Event: audit.Transferred, To: "user:" + g.push.Custodian, ToID: live.Custodian})
	}
	before, after, pushed := byID(was.Grants), byID(live.Grants), byID(g.push.Policy.Grants)
	for _, grant := range was.Grants {
		if _, stays := after[grant.ID]; stays {
			continue
		} else if last, ok := pushed[grant.ID]; ok {
			grant = last
		}
		if (access.Grant{Expires: clocks.local(grant.Expires)}).Live(now) {
			add(audit.Revoked, grant)
		} else {
			add(audit.Expired, grant)
		}
	}
	groups := map[string]string{}
	for _, grant := range live.Grants {
		if old, known := before[grant.ID]; !known {
			add(audit.Granted, grant)
		} else if old.Caps != grant.Caps || old.History != grant.History || !old.Expires.Equal(grant.Expires) {
			add(audit.GrantChanged, grant)
		}
		groups[grant.To] = grant.ToName
	}
	for _, id := range slices.Sorted(maps.Keys(live.Groups)) {
		if old, known := was.Groups[id]; known && groups[id] != "" && !maps.Equal(set(old), set(live.Groups[id])) {
			entries = append(entries, audit.Entry{Event: audit.GroupChanged, To: groups[id], ToID: id, Detail: "has other members now; the team's log says who"})
		}
	}
	for i := range entries {
		entries[i].Who, entries[i].To = proto.Clean(entries[i].Who, proto.MaxTitle), proto.Clean(entries[i].To, 2*proto.MaxTitle)
	}
	return entries
}

func byID(grants []access.Grant) map[string]access.Grant {
	found := make(map[string]access.Grant, len(grants))
	for _, grant := range grants {
		found[grant.ID] = grant
	}
	return found
}
