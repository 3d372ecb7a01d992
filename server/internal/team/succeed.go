package team

import (
	"encoding/json"
	"time"

	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

// Restored makes a backup the team. Machines then take its policies over the later ones that they hold.
func Restored(tx store.Tx, now time.Time) error {
	return succeed(tx, audit.Entry{Time: now, Event: teamRestored, Detail: words("from a backup", onHost)})
}

// Moved makes a copy in PostgreSQL the team. A machine that has heard from it refuses the original.
func Moved(tx store.Tx, now time.Time) error {
	return succeed(tx, audit.Entry{Time: now, Event: teamMoved, Detail: words("to PostgreSQL", onHost)})
}

// HasMoved reports whether a copy was made of the original as its chain now stands.
func HasMoved(original, moved store.Tx) (bool, error) {
	head, err := original.AuditHead()
	if err != nil {
		return false, err
	}
	next, err := moved.AuditAfter(head.Seq, 1)
	var e audit.Entry
	return len(next) == 1 && json.Unmarshal([]byte(next[0]), &e) == nil && e.Event == teamMoved && e.Prev == head.Hash, err
}

func succeed(tx store.Tx, e audit.Entry) error {
	if err := tx.RaiseEpoch(e.Time); err != nil {
		return err
	}
	e.Time = e.Time.UTC().Truncate(store.Precision)
	return tx.AppendAudit([]audit.Entry{e})
}
