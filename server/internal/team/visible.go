package team

import (
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/store"
)

// expiredGrantStays is how long a policy keeps a grant that has run out, so that the daemon can
// tell its holder "expired" rather than "revoked".
const expiredGrantStays = time.Minute

// Principal is a member as the access decision knows them.
func Principal(who proto.Member) access.Principal {
	return access.Principal{ID: who.ID, Name: who.Name}
}

// Policy returns a machine's whole policy.
func Policy(m store.Machine, now time.Time) access.Rules {
	p := access.Rules{Custodian: m.CustodianID, Grants: make([]access.Grant, 0, len(m.Grants))}
	for _, g := range m.Grants {
		if g.Live(now.Add(-expiredGrantStays)) {
			p.Grants = append(p.Grants, g.Grant)
		}
	}
	return p
}

// PolicyFor returns the part of a machine's policy that concerns one member. It gives the same
// decisions for them, without a pass over everyone else's grants for each pane.
func PolicyFor(who proto.Member, m store.Machine) *access.Policy {
	p := access.Rules{Custodian: m.CustodianID}
	for _, g := range m.Grants {
		if g.To == who.ID {
			p.Grants = append(p.Grants, g.Grant)
		}
	}
	return access.NewPolicy(p, access.Operate)
}

// Reaches reports whether who holds anything on a machine.
func Reaches(who proto.Member, m store.Machine, now time.Time) bool {
	return PolicyFor(who, m).Reaches(Principal(who), now)
}

// Sees reports whether who may know that a machine exists.
func Sees(who proto.Member, m store.Machine, now time.Time) bool {
	return manages(who) || Reaches(who, m, now)
}

// SeesGrant reports whether who may see a grant on m, and so revoke it.
func SeesGrant(who proto.Member, m store.Machine, g store.Grant, now time.Time) bool {
	return g.Live(now) && (manages(who) || who.ID == m.CustodianID || who.ID == g.To)
}

func manages(who proto.Member) bool {
	return who.Role == proto.RoleOwner || who.Role == proto.RoleAdmin
}
