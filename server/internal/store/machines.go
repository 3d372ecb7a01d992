package store

import (
	"time"

	"github.com/purserhq/purser/proto"
)

// Machine is an enrolled machine and all that decides access to it. Its Grants are shared between
// copies and never changed.
type Machine struct {
	ID, Name                   string
	CustodianID, CustodianName string
	PolicyVersion              uint64
	// Grants is oldest first, and may hold expired ones.
	Grants []Grant
}

const selectMachines = `SELECT m.id, m.name, c.id, c.name, m.policy_version
	FROM machines m JOIN members c ON c.id = m.custodian_id `

func machineColumns(m *Machine) []any {
	return []any{&m.ID, &m.Name, &m.CustodianID, &m.CustodianName, &m.PolicyVersion}
}

// Machines lists every machine, by name.
func (t Tx) Machines() ([]Machine, error) {
	machines, err := all(t, machineColumns, selectMachines+`ORDER BY m.name_key`)
	if err != nil {
		return nil, err
	}
	grants, err := all(t, grantColumns, selectGrants+grantOrder)
	byMachine := make(map[string][]Grant)
	for _, g := range grants {
		byMachine[g.MachineID] = append(byMachine[g.MachineID], g)
	}
	for i := range machines {
		machines[i].Grants = byMachine[machines[i].ID]
	}
	return machines, err
}

// Machine finds a machine by id, or by its exact name.
func (t Tx) Machine(ref string) (Machine, bool, error) {
	if proto.IsID(ref) {
		return t.machineWhere(`m.id = $1`, ref)
	}
	m, found, err := t.machineWhere(`m.name_key = $1`, NameKey(ref))
	if m.Name != ref {
		return Machine{}, false, err
	}
	return m, found, err
}

// MachineByToken finds the machine that holds the token with this hash.
func (t Tx) MachineByToken(hash string) (Machine, bool, error) {
	return t.machineWhere(`m.token_hash = $1`, hash)
}

// MachineByGrant finds the machine that a grant is on.
func (t Tx) MachineByGrant(id string) (Machine, bool, error) {
	return t.machineWhere(`m.id = (SELECT machine_id FROM grants WHERE id = $1)`, id)
}

func (t Tx) machineWhere(condition, arg string) (Machine, bool, error) {
	m, found, err := first(t, machineColumns, selectMachines+`WHERE `+condition, arg)
	if found {
		m.Grants, err = all(t, grantColumns, selectGrants+`WHERE g.machine_id = $1 `+grantOrder, m.ID)
	}
	return m, found, err
}

// MachineNameTaken reports whether a machine has this name, in any letter case.
func (t Tx) MachineNameTaken(name string) (bool, error) {
	_, found, err := first(t, oneColumn[string], `SELECT id FROM machines WHERE name_key = $1`, NameKey(name))
	return found, err
}

// MachinesKept counts the machines of which a member is the custodian.
func (t Tx) MachinesKept(custodian string) (int, error) {
	n, _, err := first(t, oneColumn[int], `SELECT COUNT(*) FROM machines WHERE custodian_id = $1`, custodian)
	return n, err
}

// AddMachine stores a machine without grants, and the hash of its token.
func (t Tx) AddMachine(m Machine, tokenHash string, now time.Time) error {
	return t.exec(`INSERT INTO machines (id, name, name_key, custodian_id, token_hash, policy_version, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7)`, m.ID, m.Name, NameKey(m.Name), m.CustodianID, tokenHash, m.PolicyVersion, micros(now))
}
