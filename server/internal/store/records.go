package store

// Record is a machine and all that its policy holds, at one version. Copies share its parts, which
// are never changed. Grants, Requests and Transfer may hold what has expired.
type Record struct {
	Machine
	// Grants and Requests are oldest first.
	Grants []Grant
	// Groups lists, by the id of each group that holds a grant, the ids of its active members.
	Groups      map[string][]string
	Revocations []Revocation
	Requests    []Request
	// Transfer is zero if none is proposed.
	Transfer Transfer
}

// Record loads the rest of what is kept about a machine's policy.
func (t Tx) Record(m Machine) (r Record, err error) {
	r.Machine = m
	if r.Grants, err = t.GrantsOn(m.ID); err != nil {
		return r, err
	}
	r.Groups, err = allBy(t, oneColumn[string], `SELECT x.group_id, x.member_id FROM group_members x JOIN members u ON u.id = x.member_id
		WHERE NOT u.deactivated AND x.group_id IN (SELECT to_id FROM grants WHERE machine_id = $1) ORDER BY x.group_id, x.member_id`, m.ID)
	if err != nil {
		return r, err
	}
	if r.Revocations, err = t.revocations(m.ID); err != nil {
		return r, err
	}
	if r.Requests, err = t.RequestsOn(m.ID); err != nil {
		return r, err
	}
	r.Transfer, _, err = t.Transfer(m.ID)
	return r, err
}

// MachinesNaming lists the ids of the machines whose records mention a member or group, or would if
// the member were active.
func (t Tx) MachinesNaming(id string) ([]string, error) {
	return all(t, oneColumn[string], `SELECT id FROM machines WHERE custodian_id = $1
		UNION SELECT machine_id FROM grants g WHERE `+heldBy+`
		UNION SELECT machine_id FROM requests WHERE from_id = $1
		UNION SELECT machine_id FROM transfers WHERE $1 IN (to_id, by_id)`, id)
}

// SetPolicy moves a machine's policy to a version.
func (t Tx) SetPolicy(machineID string, version uint64) error {
	return t.exec(`UPDATE machines SET policy_version = $1 WHERE id = $2`, int64(version), machineID)
}

// RaisePolicy raises a machine's policy version.
func (t Tx) RaisePolicy(machineID string) error {
	return t.exec(`UPDATE machines SET policy_version = policy_version + 1 WHERE id = $1`, machineID)
}
