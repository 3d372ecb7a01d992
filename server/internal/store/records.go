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

// Revision counts the changes to a team's roster and records.
type Revision int64

// Beginning is before every revision.
const Beginning Revision = -1

// Revisions returns the team's revision, and the last one that changed its roster.
func (t Tx) Revisions() (latest, roster Revision, err error) {
	both, _, err := first(t, func(r *[2]Revision) []any { return []any{&r[0], &r[1]} }, `SELECT revision, roster_revision FROM team`)
	return both[0], both[1], err
}

// Revise begins a revision, for the roster or not. What else it changes must be given to RaisePolicy.
func (t Tx) Revise(roster bool) error {
	return t.exec(`UPDATE team SET revision = revision + 1, roster_revision = CASE WHEN $1 THEN revision + 1 ELSE roster_revision END`, roster)
}

// RaisePolicy raises a machine's policy version, as a part of the team's present revision.
func (t Tx) RaisePolicy(machineID string) error {
	return t.exec(`UPDATE machines SET policy_version = policy_version + 1, revision = (SELECT revision FROM team) WHERE id = $1`, machineID)
}

// RemovedSince lists the ids of the machines that were removed after a revision.
func (t Tx) RemovedSince(after Revision) ([]string, error) {
	return all(t, oneColumn[string], `SELECT id FROM removed_machines WHERE revision > $1`, after)
}

// RecordsSince returns the records that have changed after a revision, in the same few queries however many they are.
func (t Tx) RecordsSince(after Revision) ([]Record, error) {
	// As a subquery it leads the plan in both databases, whatever they guess of the sizes of the tables.
	const changed = ` IN (SELECT id FROM machines WHERE revision > $1)`
	machines, err := all(t, machineColumns, selectMachines+`WHERE m.id`+changed, after)
	if len(machines) == 0 {
		return nil, err
	}
	grants, err := t.grantsWhere(`g.machine_id`+changed, after)
	if err != nil {
		return nil, err
	}
	groups, err := allBy(t, oneColumn[string], `SELECT x.group_id, x.member_id FROM group_members x JOIN members u ON u.id = x.member_id
		WHERE NOT u.deactivated AND x.group_id IN (SELECT to_id FROM grants WHERE machine_id`+changed+`) ORDER BY x.group_id, x.member_id`, after)
	if err != nil {
		return nil, err
	}
	revocations, err := allBy(t, revocationColumns, `SELECT machine_id, grant_id, by_name, revoked_at FROM revocations WHERE machine_id`+changed, after)
	if err != nil {
		return nil, err
	}
	requests, err := t.requestsWhere(`r.machine_id`+changed, after)
	if err != nil {
		return nil, err
	}
	transfers, err := t.transfersWhere(`x.machine_id`+changed, after)
	if err != nil {
		return nil, err
	}

	records, of := make([]Record, len(machines)), make(map[string]*Record, len(machines))
	for i, m := range machines {
		records[i], of[m.ID] = Record{Machine: m, Groups: map[string][]string{}, Revocations: revocations[m.ID]}, &records[i]
	}
	for _, g := range grants {
		r := of[g.MachineID]
		if r.Grants = append(r.Grants, g); groups[g.To] != nil {
			r.Groups[g.To] = groups[g.To]
		}
	}
	for _, r := range requests {
		of[r.MachineID].Requests = append(of[r.MachineID].Requests, r)
	}
	for _, x := range transfers {
		of[x.MachineID].Transfer = x
	}
	return records, nil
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
