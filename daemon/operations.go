package daemon

import (
	"context"
	"slices"

	"github.com/purserhq/purser/daemon/internal/ports"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// scope is what an operation's capability is checked against.
type scope int

const (
	// onThisSocket is for the local door alone: no grant reaches it, nor the custodian from afar.
	onThisSocket scope = iota
	onMachine
	// onOwnMachine is for the custodian alone, who must also hold the capability under the ceiling.
	onOwnMachine
	onPane
	// onLog is onPane, and also reaches a closed pane whose log is kept.
	onLog
	// onOwnPane is for the custodian alone, who must also hold the capability under the ceiling.
	onOwnPane
	// onVisiblePanes is open to whoever holds anything here, and shows each pane or chat by the same decision.
	onVisiblePanes
	// onChat is for the conversation that a chat is showing at each moment. onTranscript is onChat, and
	// for operate also reaches a closed chat.
	onChat
	onTranscript
	// onTarget is for a file, a port or a product's target, which the row's aim finds in the request.
	onTarget
)

// operation is a row of the table. What has no row cannot be served.
type operation struct {
	name  string
	scope scope
	need  access.Caps
	serve func(*call, context.Context) error
	// aim runs before the caller is admitted. An error from it is given to anyone, so it may be only about the request's form.
	aim func(*call) (aim, error)
}

// aim is what a request on a target is for.
type aim struct {
	// target is what the capability is checked against, and shown how a refusal names it.
	target, shown access.Target
	// absent is the answer if the target is hidden from the caller, and also if it is missing.
	absent  error
	missing bool
	// port is the finding that the pane owns it, for an operation on one.
	port ports.Claim
}

func row(name string, scope scope, need access.Caps, serve func(*call, context.Context) error) operation {
	return operation{name: name, scope: scope, need: need, serve: serve}
}

func operations() []operation {
	return slices.Concat(paneOperations(), fileOperations(), portOperations(), productOperations(), chatOperations(), agentOperations(), sessionOperations())
}

func paneOperations() []operation {
	return []operation{
		row(proto.OpStatus, onMachine, access.Operate, (*call).status),
		row(proto.OpStop, onThisSocket, access.Operate, (*call).stopDaemon),
		row(proto.OpEnrol, onThisSocket, access.Operate, (*call).enrol),
		row(proto.OpLeave, onThisSocket, access.Operate, (*call).leave),
		row(proto.OpConfirm, onThisSocket, access.Operate, (*call).confirmTransfer),
		row(proto.OpAccess, onThisSocket, access.Operate, (*call).listAccess),
		row(proto.OpRevoke, onThisSocket, access.Operate, (*call).revoke),
		row(proto.OpDescribe, onVisiblePanes, access.View, (*call).describeMachine),
		row(proto.OpAudit, onMachine, access.Operate, (*call).readAudit),
		row(proto.OpAuditExport, onMachine, access.Operate, (*call).exportAudit),
		row(proto.OpHost, onThisSocket, access.Operate, (*call).host),
		row(proto.OpHostStop, onThisSocket, access.Operate, (*call).stopHosting),
		row(proto.OpNew, onMachine, access.Operate, (*call).newPane),
		row(proto.OpAdopt, onMachine, access.Operate, (*call).adopt),
		row(proto.OpList, onVisiblePanes, access.View, (*call).list),
		row(proto.OpWatch, onVisiblePanes, access.View, (*call).watch),
		row(proto.OpGet, onPane, access.View, (*call).get),
		row(proto.OpAttach, onPane, access.Observe, (*call).attach),
		row(proto.OpScreen, onPane, access.Observe, (*call).screen),
		row(proto.OpHistory, onPane, access.Observe, (*call).history),
		row(proto.OpRead, onLog, access.Observe, (*call).read),
		row(proto.OpReplay, onLog, access.Observe, (*call).replay),
		row(proto.OpSearch, onVisiblePanes, access.View, (*call).search),
		row(proto.OpSeen, onPane, access.Interact, (*call).acknowledge),
		row(proto.OpExplain, onPane, access.Observe, (*call).explain),
		row(proto.OpClaim, onPane, access.Interact, (*call).claim),
		row(proto.OpRelease, onPane, access.Interact, (*call).claim),
		row(proto.OpSnooze, onPane, access.Interact, (*call).snooze),
		row(proto.OpNotify, onPane, access.Control, (*call).notify),
		row(proto.OpAnswer, onPane, access.Control, (*call).answer),
		row(proto.OpSend, onPane, access.Control, (*call).send),
		row(proto.OpExec, onPane, access.Control, (*call).exec),
		row(proto.OpWork, onMachine, access.Operate, (*call).exec),
		row(proto.OpWait, onPane, access.Observe, (*call).wait),
		row(proto.OpEvents, onVisiblePanes, access.View, (*call).events),
		row(proto.OpTitle, onPane, access.Control, (*call).title),
		row(proto.OpSignal, onPane, access.Control, (*call).signal),
		row(proto.OpSuspend, onPane, access.Control, (*call).suspend),
		row(proto.OpResume, onOwnPane, access.Control, (*call).resume),
		row(proto.OpRename, onPane, access.Operate, (*call).rename),
		row(proto.OpRespawn, onPane, access.Operate, (*call).respawn),
		row(proto.OpClosePane, onPane, access.Operate, (*call).closePane),
		row(proto.OpForget, onLog, access.Operate, (*call).forget),
	}
}

// forGuests reports whether someone outside the team may ask for an operation at all. These tell
// nothing of the machine beyond their one target.
func forGuests(name string) bool {
	return slices.Contains([]string{
		proto.OpAttach, proto.OpHistory,
		proto.OpStanding, proto.OpStat, proto.OpListDir, proto.OpCat, proto.OpDownload, proto.OpUpload, proto.OpMkdir, proto.OpMove, proto.OpRemove,
	}, name)
}

// forAgents reports whether a briefed agent may ask for an operation at all.
func forAgents(name string) bool {
	return slices.Contains([]string{
		proto.OpNew, proto.OpWork, proto.OpList, proto.OpWatch, proto.OpSearch, proto.OpEvents, proto.OpChatNotify,
		proto.OpGet, proto.OpAttach, proto.OpScreen, proto.OpHistory, proto.OpRead, proto.OpReplay, proto.OpWait, proto.OpExplain, proto.OpSeen,
		proto.OpNotify, proto.OpAnswer, proto.OpSend, proto.OpExec, proto.OpTitle, proto.OpSignal, proto.OpRename, proto.OpRespawn, proto.OpClosePane,
	}, name)
}

func findOperation(name string) (operation, bool) {
	for _, op := range operations() {
		if op.name == name {
			return op, true
		}
	}
	return operation{}, false
}
