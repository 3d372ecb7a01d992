package daemon

import (
	"context"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// scope is what an operation's capability is checked against.
type scope int

const (
	// onThisSocket is for the local door alone: no grant reaches it, nor the custodian from afar.
	onThisSocket scope = iota
	onMachine
	onPane
	// onLog is onPane, and also reaches a closed pane whose log is kept.
	onLog
	// onOwnPane is for the custodian alone, who must also hold the capability under the ceiling.
	onOwnPane
	// onVisiblePanes is open to whoever holds anything here, and shows each pane by the same decision.
	onVisiblePanes
)

// operation is a row of the table. What has no row cannot be served.
type operation struct {
	name  string
	scope scope
	need  access.Caps
	serve func(*call, context.Context) error
}

func operations() []operation {
	return []operation{
		{proto.OpStatus, onMachine, access.Operate, (*call).status},
		{proto.OpStop, onThisSocket, access.Operate, (*call).stopDaemon},
		{proto.OpEnrol, onThisSocket, access.Operate, (*call).enrol},
		{proto.OpLeave, onThisSocket, access.Operate, (*call).leave},
		{proto.OpConfirm, onThisSocket, access.Operate, (*call).confirmTransfer},
		{proto.OpAccess, onThisSocket, access.Operate, (*call).listAccess},
		{proto.OpRevoke, onThisSocket, access.Operate, (*call).revoke},
		{proto.OpDescribe, onVisiblePanes, access.View, (*call).describeMachine},
		{proto.OpAudit, onMachine, access.Operate, (*call).readAudit},
		{proto.OpAuditExport, onMachine, access.Operate, (*call).exportAudit},
		{proto.OpHost, onThisSocket, access.Operate, (*call).host},
		{proto.OpHostStop, onThisSocket, access.Operate, (*call).stopHosting},
		{proto.OpNew, onMachine, access.Operate, (*call).newPane},
		{proto.OpAdopt, onMachine, access.Operate, (*call).adopt},
		{proto.OpList, onVisiblePanes, access.View, (*call).list},
		{proto.OpWatch, onVisiblePanes, access.View, (*call).watch},
		{proto.OpGet, onPane, access.View, (*call).get},
		{proto.OpAttach, onPane, access.Observe, (*call).attach},
		{proto.OpScreen, onPane, access.Observe, (*call).screen},
		{proto.OpHistory, onPane, access.Observe, (*call).history},
		{proto.OpRead, onLog, access.Observe, (*call).read},
		{proto.OpReplay, onLog, access.Observe, (*call).replay},
		{proto.OpSearch, onVisiblePanes, access.View, (*call).search},
		{proto.OpSeen, onPane, access.Interact, (*call).acknowledge},
		{proto.OpExplain, onPane, access.Observe, (*call).explain},
		{proto.OpClaim, onPane, access.Interact, (*call).claim},
		{proto.OpRelease, onPane, access.Interact, (*call).claim},
		{proto.OpSnooze, onPane, access.Interact, (*call).snooze},
		{proto.OpNotify, onPane, access.Control, (*call).notify},
		{proto.OpAnswer, onPane, access.Control, (*call).answer},
		{proto.OpSend, onPane, access.Control, (*call).send},
		{proto.OpExec, onPane, access.Control, (*call).exec},
		{proto.OpWork, onMachine, access.Operate, (*call).exec},
		{proto.OpWait, onPane, access.Observe, (*call).wait},
		{proto.OpEvents, onVisiblePanes, access.View, (*call).events},
		{proto.OpTitle, onPane, access.Control, (*call).title},
		{proto.OpSignal, onPane, access.Control, (*call).signal},
		{proto.OpSuspend, onPane, access.Control, (*call).suspend},
		{proto.OpResume, onOwnPane, access.Control, (*call).resume},
		{proto.OpRename, onPane, access.Operate, (*call).rename},
		{proto.OpRespawn, onPane, access.Operate, (*call).respawn},
		{proto.OpClosePane, onPane, access.Operate, (*call).closePane},
		{proto.OpForget, onLog, access.Operate, (*call).forget},
	}
}

func findOperation(name string) (operation, bool) {
	for _, op := range operations() {
		if op.name == name {
			return op, true
		}
	}
	return operation{}, false
}
