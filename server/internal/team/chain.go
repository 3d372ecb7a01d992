package team

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

// What only the server records. The rest of its events are in package audit.
const (
	memberJoined      audit.Event = "member.join"
	memberRenamed     audit.Event = "member.rename"
	roleChanged       audit.Event = "member.role"
	memberDeactivated audit.Event = "member.deactivate"
	memberReactivated audit.Event = "member.reactivate"
	memberRemoved     audit.Event = "member.remove"
	memberLeft        audit.Event = "member.leave"
	deviceAdded       audit.Event = "device.add"
	deviceRevoked     audit.Event = "device.revoke"
	inviteMade        audit.Event = "invite"
	inviteUsed        audit.Event = "invite.use"
	inviteCancelled   audit.Event = "invite.cancel"
	teamRestored      audit.Event = "team.restore"
	teamMoved         audit.Event = "team.migrate"
	recoveryBegun     audit.Event = "recover"
	recovered         audit.Event = "recover.use"
	groupAdded        audit.Event = "group.add"
	groupRenamed      audit.Event = "group.rename"
	groupRemoved      audit.Event = "group.remove"
	transferProposed  audit.Event = "transfer.propose"
	transferWithdrawn audit.Event = "transfer.withdraw"
	requested         audit.Event = "request"
	requestApproved   audit.Event = "request.approve"
	requestDenied     audit.Event = "request.deny"
	requestWithdrawn  audit.Event = "request.withdraw"
	requestDropped    audit.Event = "request.drop"
	linkClaimed       audit.Event = "link.claim"
	appAdded          audit.Event = "app.add"
	appRemoved        audit.Event = "app.remove"
	published         audit.Event = "publish"
	registered        audit.Event = "publish.register"
	unpublished       audit.Event = "unpublish"
	sessionShared     audit.Event = "session.share"
	sessionUnshared   audit.Event = "session.unshare"
	sessionFetched    audit.Event = "session.fetch"
	sessionDeleted    audit.Event = "session.rm"
	sessionBound      audit.Event = "session.bind"
	sessionUnbound    audit.Event = "session.unbind"
	sessionOpened     audit.Event = "session.open"
	retentionSet      audit.Event = "retention"
	ingestAdded       audit.Event = "ingest.add"
	ingestRemoved     audit.Event = "ingest.remove"
	rolledBack        audit.Event = "policy.rollback"
	diverged          audit.Event = "audit.diverged"
)

// Where something was done that no member's device did.
const (
	onMachine = "on the machine"
	onHost    = "made on the server's host"
)

// auditPage is how many lines are read from the store at once.
const auditPage = 1000

// Audit returns the entries that q picks from those that who may see, oldest first.
func (t *Team) Audit(ctx context.Context, who Caller, q audit.Query) ([]audit.Entry, error) {
	entries, now := []audit.Entry{}, t.now()
	for before := cmp.Or(q.Before, math.MaxUint64); len(entries) < q.Most(); {
		// Each page is its own transaction, so that a long search does not keep a connection from others.
		lines, err := look(ctx, t, func(tx store.Tx) ([]store.AuditLine, error) {
			return tx.AuditBefore(before, q.Since(now), who.scope(), auditPage)
		})
		if err != nil {
			return nil, err
		}
		for _, line := range lines {
			var e audit.Entry // a line that was tampered with is for verifying to name
			if before = line.Seq; len(entries) < q.Most() && json.Unmarshal(line.Text, &e) == nil && q.Matches(e, now) {
				entries = append(entries, e)
			}
		}
		if len(lines) < auditPage {
			break
		}
	}
	slices.Reverse(entries)
	return entries, nil
}

// AuditLines returns the next lines of the chain after an entry, as stored.
func (t *Team) AuditLines(ctx context.Context, who Caller, after uint64) ([]string, error) {
	if !who.Role.Manages() {
		return nil, proto.Errorf(proto.CodeDenied, "only an owner or admin can read the team's whole log; `purser audit` shows your part of it")
	}
	lines, err := look(ctx, t, func(tx store.Tx) ([]string, error) { return tx.AuditAfter(after, auditPage) })
	return append([]string{}, lines...), err
}

// Diverged logs that a machine's audit log no longer holds what was anchored. The anchor goes into the
// entry, which outlasts it.
func (t *Team) Diverged(ctx context.Context, machineID string, kept, reported audit.Head) error {
	return t.applyOn(ctx, machineID, func(c *change, m store.Machine) error {
		c.logMachine(diverged, m, fmt.Sprintf("its log was cut or rewritten: it now ends at entry %d, and entry %d was anchored with hash %s",
			reported.Seq, kept.Seq, kept.Hash))
		return nil
	})
}
