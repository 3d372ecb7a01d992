package store

import (
	"time"

	"github.com/purserhq/purser/proto"
)

// Transfer is a proposal that a machine have another custodian.
type Transfer struct {
	proto.Transfer
	MachineID, MachineName string
	ToID, ByID             string
	Expires                time.Time
}

// Open reports whether x can still be confirmed. The zero Transfer cannot.
func (x Transfer) Open(now time.Time) bool { return now.Before(x.Expires) }

func (t Tx) transfersWhere(condition string, args ...any) ([]Transfer, error) {
	return all(t, func(x *Transfer) []any {
		return []any{&x.ID, &x.MachineID, &x.MachineName, &x.ToID, &x.To, &x.ByID, &x.By, timeColumn{&x.Expires}}
	}, `SELECT x.id, m.id, m.name, heir.id, heir.name, proposer.id, proposer.name, x.expires_at
		FROM transfers x JOIN machines m ON m.id = x.machine_id JOIN members heir ON heir.id = x.to_id JOIN members proposer ON proposer.id = x.by_id
		WHERE `+condition+` ORDER BY m.name_key`, args...)
}

// Transfer finds the proposal for a machine, even one that has expired.
func (t Tx) Transfer(machineID string) (Transfer, bool, error) {
	return only(t.transfersWhere(`x.machine_id = $1`, machineID))
}

// TransfersInvolving lists the proposals that a member made or would gain by.
func (t Tx) TransfersInvolving(memberID string) ([]Transfer, error) {
	return t.transfersWhere(`$1 IN (x.to_id, x.by_id)`, memberID)
}

// TransfersExpired lists the proposals that have waited too long.
func (t Tx) TransfersExpired(now time.Time) ([]Transfer, error) {
	return t.transfersWhere(`x.expires_at <= $1`, micros(now))
}

// AddTransfer stores a proposal for a machine that has none.
func (t Tx) AddTransfer(x Transfer) error {
	return t.exec(`INSERT INTO transfers (machine_id, id, to_id, by_id, expires_at) VALUES ($1, $2, $3, $4, $5)`,
		x.MachineID, x.ID, x.ToID, x.ByID, micros(x.Expires))
}

// DeleteTransfer deletes the proposal for a machine.
func (t Tx) DeleteTransfer(machineID string) error {
	return t.exec(`DELETE FROM transfers WHERE machine_id = $1`, machineID)
}
