package team

import (
	"time"

	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/store"
)

const (
	// expiredGrantStays is how long a policy keeps a grant that has run out, so that the daemon can
	// tell its holder "expired" rather than "revoked".
	expiredGrantStays = time.Minute
	// revocationStays is how long a policy says who revoked a grant.
	revocationStays = 5 * time.Minute
)

// Rules returns what the server says about access to a machine.
func Rules(m store.Record, now time.Time) access.Rules {
	rules := access.Rules{Custodian: m.CustodianID, Grants: make([]access.Grant, 0, len(m.Grants)), Groups: map[string][]string{}}
	for _, g := range m.Grants {
		if !g.Live(now.Add(-expiredGrantStays)) {
			continue
		}
		rules.Grants = append(rules.Grants, g.Grant)
		if members, isGroup := m.Groups[g.To]; isGroup {
			rules.Groups[g.To] = members
		}
	}
	return rules
}

// Actors names who is behind each grant in rules, and each recent revocation.
func Actors(m store.Record, rules access.Rules, now time.Time) map[string]string {
	actors := make(map[string]string, len(rules.Grants))
	for _, g := range rules.Grants {
		actors[g.ID] = m.CustodianName
	}
	for _, g := range m.Grants {
		if _, listed := actors[g.ID]; listed && g.PublicationID != "" {
			actors[g.ID] = g.ToName
		}
	}
	for _, r := range m.Revocations {
		if now.Sub(r.At) < revocationStays {
			actors[r.GrantID] = r.ByName
		}
	}
	return actors
}

// Sees reports whether who may know that the machine with a policy exists.
func Sees(who Caller, policy *access.Policy, now time.Time) bool {
	return who.Role.Manages() || policy.Reaches(who.Principal(), now)
}

// SeesGrant reports whether who may see a grant. holds says that it is theirs, or their group's.
func SeesGrant(who Caller, g store.Grant, holds bool, now time.Time) bool {
	return g.Live(now) && (holds || mayRevoke(who, g))
}

func mayRevoke(who Caller, g store.Grant) bool {
	return who.Role.Manages() || who.ID == g.ByID || who.ID == g.To
}

// SeesRequest reports whether who may see a request, and so end it.
func SeesRequest(who Caller, r store.Request, now time.Time) bool {
	return now.Before(r.Expires()) && (who.ID == r.FromID || who.ID == r.CustodianID)
}
