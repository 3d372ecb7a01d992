package store

// Group is a set of members.
type Group struct {
	ID, Name string
	// Members holds ids, those of deactivated members too.
	Members []string
}

// Groups lists every group.
func (t Tx) Groups() ([]Group, error) {
	groups, err := all(t, func(g *Group) []any { return []any{&g.ID, &g.Name} }, `SELECT id, name FROM member_groups`)
	if err != nil {
		return nil, err
	}
	members, err := allBy(t, oneColumn[string], `SELECT group_id, member_id FROM group_members`)
	for i := range groups {
		groups[i].Members = members[groups[i].ID]
	}
	return groups, err
}

// NameGroup makes a group, or renames it.
func (t Tx) NameGroup(id, name string) error {
	return t.exec(`INSERT INTO member_groups (id, name, name_key) VALUES ($1, $2, $3)
		ON CONFLICT (id) DO UPDATE SET name = excluded.name, name_key = excluded.name_key`, id, name, NameKey(name))
}

// AddToGroup adds a member who is not in a group to it.
func (t Tx) AddToGroup(groupID, memberID string) error {
	return t.exec(`INSERT INTO group_members (group_id, member_id) VALUES ($1, $2)`, groupID, memberID)
}

// RemoveFromGroup takes a member out of a group.
func (t Tx) RemoveFromGroup(groupID, memberID string) error {
	return t.exec(`DELETE FROM group_members WHERE group_id = $1 AND member_id = $2`, groupID, memberID)
}

// DeleteGroup deletes a group, but not its grants.
func (t Tx) DeleteGroup(id string) error {
	return t.exec(`DELETE FROM member_groups WHERE id = $1`, id)
}
