package team

import (
	"cmp"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/near"
	"github.com/purserhq/purser/server/internal/store"
)

// What comes before a name, where it could be a member's or a group's.
const (
	userPrefix  = "user:"
	groupPrefix = "group:"
)

// Roster is the team's members, groups and devices at one moment. It is never changed.
type Roster struct {
	// Members and Groups are in order of name, and never nil.
	Members []proto.Member
	Groups  []proto.Group

	members index[proto.Member]
	groups  index[store.Group]
	devices []store.Device // oldest first
	// holders has, by a device's id, its member's.
	holders map[string]string
	// revision is the one that made it.
	revision store.Revision
}

// index finds things by id, or by name in any letter case.
type index[T any] struct{ byID, byName map[string]T }

func newIndex[T any](list []T, identify func(T) (id, name string)) index[T] {
	x := index[T]{make(map[string]T, len(list)), make(map[string]T, len(list))}
	for _, v := range list {
		id, name := identify(v)
		x.byID[id], x.byName[store.NameKey(name)] = v, v
	}
	return x
}

func (x index[T]) find(ref string) (v T, found bool) {
	if v, found = x.byID[ref]; !found {
		v, found = x.byName[store.NameKey(ref)]
	}
	return v, found
}

// rosterIn returns the roster that a transaction sees, without reading it if it is the one in memory. The devices'
// times of use may then be old.
func (t *Team) rosterIn(tx store.Tx) (*Roster, error) {
	_, revision, err := tx.Revisions()
	if known := t.roster.Load(); err != nil || known != nil && known.revision == revision {
		return known, err
	}
	return loadRoster(tx)
}

func loadRoster(tx store.Tx) (*Roster, error) {
	members, err := tx.Members()
	if err != nil {
		return nil, err
	}
	groups, err := tx.Groups()
	if err != nil {
		return nil, err
	}
	r := &Roster{
		Members: append([]proto.Member{}, members...), Groups: []proto.Group{}, holders: map[string]string{},
		members: newIndex(members, func(m proto.Member) (string, string) { return m.ID, m.Name }),
		groups:  newIndex(groups, func(g store.Group) (string, string) { return g.ID, g.Name }),
	}
	for _, g := range groups {
		r.Groups = append(r.Groups, r.show(g))
	}
	slices.SortFunc(r.Members, func(a, b proto.Member) int { return NameOrder(a.Name, b.Name) })
	slices.SortFunc(r.Groups, func(a, b proto.Group) int { return NameOrder(a.Name, b.Name) })
	r.devices, err = tx.Devices()
	for _, d := range r.devices {
		r.holders[d.ID] = d.MemberID
	}
	return r, err
}

// NameOrder is the order in which named things are listed.
func NameOrder(a, b string) int { return cmp.Compare(store.NameKey(a), store.NameKey(b)) }

func (r *Roster) show(g store.Group) proto.Group {
	names := namesOf(g.Members, func(id string) string { return r.ByID(id).Name })
	slices.SortFunc(names, NameOrder)
	return proto.Group{ID: g.ID, Name: g.Name, Members: names}
}

// Standing returns a caller as they now are, or why they are no longer admitted.
func (r *Roster) Standing(who Caller) (Caller, error) {
	m, found := r.members.byID[r.holders[who.Device]]
	switch {
	case !found:
		return Caller{}, errRevoked
	case m.Deactivated:
		return Caller{}, errDeactivated
	}
	return Caller{m, who.Device}, nil
}

// ByID returns the member with an id; zero if there is none.
func (r *Roster) ByID(id string) proto.Member { return r.members.byID[id] }

// Member finds a member by id, NAME or user:NAME.
func (r *Roster) Member(ref string) (proto.Member, error) {
	name, _ := cutKind(ref, userPrefix)
	m, found := r.members.find(name)
	if !found {
		return m, proto.Errorf(proto.CodeNotFound, "nobody in the team is called %q; %s", echo(name), near.Suggest(name, r.memberNames(), "its members are"))
	}
	return m, nil
}

// group finds a group by id, NAME or group:NAME.
func (r *Roster) group(ref string) (store.Group, error) {
	name, _ := cutKind(ref, groupPrefix)
	g, found := r.groups.find(name)
	if found {
		return g, nil
	}
	advice := "an owner or admin can make one with `purser groups create`"
	if len(r.Groups) > 0 {
		advice = near.Suggest(name, r.groupNames(), "its groups are")
	}
	return g, proto.Errorf(proto.CodeNotFound, "the team has no group %q; %s", echo(name), advice)
}

// holder finds whom a grant is for, and returns their id and their "user:NAME" or "group:NAME".
func (r *Roster) holder(ref string) (id, name string, err error) {
	bare, isGroup := cutKind(ref, groupPrefix)
	_, isUser := cutKind(ref, userPrefix)
	if !isGroup && !isUser {
		if bare == "" || strings.Contains(bare, ":") {
			return "", "", proto.Errorf(proto.CodeInvalid, "cannot grant to %q; name a member or a group, as NAME, user:NAME or group:NAME", echo(ref))
		}
		_, isUser = r.members.find(bare)
		_, isGroup = r.groups.find(bare)
	}
	switch {
	case isUser:
		m, err := r.Member(ref)
		return m.ID, userPrefix + m.Name, err
	case isGroup:
		g, err := r.group(ref)
		return g.ID, groupPrefix + g.Name, err
	}
	names := append(r.memberNames(), r.groupNames()...)
	return "", "", proto.Errorf(proto.CodeNotFound, "no member or group is called %q; %s", echo(bare), near.Suggest(bare, names, "the team has"))
}

func (r *Roster) groupNames() []string {
	return namesOf(r.Groups, func(g proto.Group) string { return g.Name })
}

func (r *Roster) memberNames() []string { return namesOf(r.Members, memberName) }

// owners lists the owners who are active.
func (r *Roster) owners() []proto.Member {
	return slices.DeleteFunc(slices.Clone(r.Members), func(m proto.Member) bool { return !activeOwner(m) })
}

// devicesOf lists a member's devices, oldest first.
func (r *Roster) devicesOf(memberID string) []store.Device {
	return slices.DeleteFunc(slices.Clone(r.devices), func(d store.Device) bool { return d.MemberID != memberID })
}

func activeOwner(m proto.Member) bool { return m.Role == proto.RoleOwner && !m.Deactivated }

func memberName(m proto.Member) string { return m.Name }

// cutKind takes prefix, in any letter case, off ref.
func cutKind(ref, prefix string) (name string, had bool) {
	ref = strings.TrimSpace(ref)
	if len(ref) >= len(prefix) && strings.EqualFold(ref[:len(prefix)], prefix) {
		return ref[len(prefix):], true
	}
	return ref, false
}
