package store

import (
	"time"

	"github.com/purserhq/purser/proto"
)

// Machine is an enrolled machine.
type Machine struct {
	ID, Name                   string
	CustodianID, CustodianName string
	PolicyVersion              uint64
}

const selectMachines = `SELECT m.id, m.name, c.id, c.name, m.policy_version
	FROM machines m JOIN members c ON c.id = m.custodian_id `

func machineColumns(m *Machine) []any {
	return []any{&m.ID, &m.Name, &m.CustodianID, &m.CustodianName, &m.PolicyVersion}
}

// Machines lists every machine, by name.
func (t Tx) Machines() ([]Machine, error) {
	return all(t, machineColumns, selectMachines+`ORDER BY m.name_key`)
}

// MachinesKept lists the machines of which a member is the custodian, by name.
func (t Tx) MachinesKept(custodianID string) ([]Machine, error) {
	return all(t, machineColumns, selectMachines+`WHERE m.custodian_id = $1 ORDER BY m.name_key`, custodianID)
}

// CountMachines counts the machines of which a member is the custodian.
func (t Tx) CountMachines(custodianID string) (int, error) {
	return t.count(`SELECT COUNT(*) FROM machines WHERE custodian_id = $1`, custodianID)
}

// Machine finds a machine by id, or by name in any letter case.
func (t Tx) Machine(ref string) (Machine, bool, error) {
	if proto.IsID(ref) {
		return first(t, machineColumns, selectMachines+`WHERE m.id = $1`, ref)
	}
	return first(t, machineColumns, selectMachines+`WHERE m.name_key = $1`, NameKey(ref))
}

// MachineByToken finds the machine that holds the token with this hash.
func (t Tx) MachineByToken(hash string) (Machine, bool, error) {
	return first(t, machineColumns, selectMachines+`WHERE m.token_hash = $1`, hash)
}

// RemovedMachine finds the name of the removed machine that held the token with this hash.
func (t Tx) RemovedMachine(hash string) (string, bool, error) {
	return first(t, oneColumn[string], `SELECT name FROM removed_machines WHERE token_hash = $1`, hash)
}

// AddMachine stores a machine and the hash of its token.
func (t Tx) AddMachine(m Machine, tokenHash string, now time.Time) error {
	return t.exec(`INSERT INTO machines (id, name, name_key, custodian_id, token_hash, policy_version, created_at)
		VALUES ($1, $2, $3, $4, $5, $6, $7)`, m.ID, m.Name, NameKey(m.Name), m.CustodianID, tokenHash, m.PolicyVersion, micros(now))
}

// UpdateMachine writes a machine's name and custodian.
func (t Tx) UpdateMachine(m Machine) error {
	return t.exec(`UPDATE machines SET name = $1, name_key = $2, custodian_id = $3 WHERE id = $4`, m.Name, NameKey(m.Name), m.CustodianID, m.ID)
}

// DeleteMachine deletes a machine and all that is kept about it, but for what RemovedMachine finds. That is a part
// of the revision that Revise is yet to begin.
func (t Tx) DeleteMachine(id string) error {
	if err := t.exec(`INSERT INTO removed_machines (token_hash, name, id, revision)
		SELECT token_hash, name, id, (SELECT revision + 1 FROM team) FROM machines WHERE id = $1`, id); err != nil {
		return err
	}
	return t.exec(`DELETE FROM machines WHERE id = $1`, id)
}
