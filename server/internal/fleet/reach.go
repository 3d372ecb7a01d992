package fleet

import (
	"cmp"
	"iter"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/server/internal/team"
)

// maxReaches bounds an answer, which grows as grants times the members of their groups.
const maxReaches = 50_000

// Access lists the ways in which members can reach a target on a machine: by machine, the custodian's
// first, and then by grant, oldest first. Without a target it covers the whole machine, and without a
// machine all that who can see. If as names a member, it lists only theirs.
func (f *Fleet) Access(who team.Caller, machine string, on access.Target, as string) (_ []proto.Reach, err error) {
	roster := f.Roster()
	var only proto.Member
	switch {
	case machine == "" && (as == "" || on != ""):
		return nil, proto.Errorf(proto.CodeInvalid, "that names no machine; give a machine and a target, or only a person with --as")
	case on != "":
		err = team.CheckTarget(on)
	}
	if err == nil && as != "" {
		only, err = roster.Member(as)
	}
	if err != nil {
		return nil, err
	}
	views, err := f.viewsOfAccess(who, machine, only)
	if err != nil {
		return nil, err
	}
	reaches := []proto.Reach{}
	for _, v := range views {
		for m, r := range v.reaches(roster, on) {
			if r.Caps == 0 || m.Deactivated || only.ID != "" && m.ID != only.ID || !v.seesReachOf(m) {
				continue
			}
			if len(reaches) == maxReaches {
				return nil, proto.Errorf(proto.CodeTooLarge, "there are over %d ways in; name one target, or one person with --as", maxReaches)
			}
			r.Who, r.Machine = m.Name, v.Name
			reaches = append(reaches, r)
		}
	}
	return reaches, nil
}

// viewsOfAccess refuses a question about one member on one machine that who may not have answered,
// since an empty list would say that they have no way in.
func (f *Fleet) viewsOfAccess(who team.Caller, machine string, only proto.Member) ([]view, error) {
	if machine == "" {
		return f.visible(who), nil
	}
	v, err := f.findView(who, machine)
	if err == nil && only.ID != "" && !v.seesReachOf(only) {
		err = proto.Errorf(proto.CodeDenied, "only its custodian, an owner or an admin can see what others reach on %s; ask %s", v.Name, v.CustodianName)
	}
	return []view{v}, err
}

func (v view) seesReachOf(m proto.Member) bool {
	return v.mine() || v.who.Role.Manages() || m.ID == v.who.ID || m.ID == v.CustodianID
}

// reaches yields each way in to a target, or to anything if that is empty, with whom it is for.
func (v view) reaches(roster *team.Roster, on access.Target) iter.Seq2[proto.Member, proto.Reach] {
	return func(yield func(proto.Member, proto.Reach) bool) {
		if !yield(roster.ByID(v.CustodianID), proto.Reach{Caps: v.policy.CeilingOn(on), Through: proto.ThroughCustody, On: access.Machine, History: true}) {
			return
		}
		for _, g := range v.Grants {
			caps := g.Gives(team.Question(cmp.Or(on, g.On), cmp.Or(v.chatIn(cmp.Or(on, g.On)).Conversation, g.Conversation))) & v.policy.CeilingOn(cmp.Or(on, g.On))
			if caps == 0 || !g.Live(v.now) {
				continue
			}
			holders := []proto.Member{roster.ByID(g.To)}
			if g.Guest {
				holders[0] = proto.Member{ID: g.To, Name: g.ToName}
			}
			for _, id := range v.Groups[g.To] {
				holders = append(holders, roster.ByID(id))
			}
			slices.SortFunc(holders, func(a, b proto.Member) int { return team.NameOrder(a.Name, b.Name) })
			r := proto.Reach{Caps: caps, Through: g.ToName, Grant: g.ID, On: g.On, PaneName: v.paneName(g.On), History: g.History, ExpiresAt: endOf(g.Grant)}
			for _, m := range holders {
				if m.ID != "" && !yield(m, r) {
					return
				}
			}
		}
	}
}
