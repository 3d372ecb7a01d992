package daemon

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// asks says what an operation is asked of.
type asks int

const (
	localOnly asks = iota
	ofMachine
	ofPane
	ofOwnPane
	ofAnything
)

// refusals says, apart from the table, what each operation needs of a remote caller.
var refusals = map[string]struct {
	asks asks
	need string
}{
	proto.OpStop: {}, proto.OpEnrol: {}, proto.OpHost: {}, proto.OpHostStop: {},
	proto.OpLeave: {}, proto.OpConfirm: {}, proto.OpAccess: {}, proto.OpRevoke: {},
	proto.OpStatus: {ofMachine, "operate"}, proto.OpNew: {ofMachine, "operate"},
	proto.OpAudit: {ofMachine, "operate"}, proto.OpAuditExport: {ofMachine, "operate"},
	proto.OpList: {ofAnything, "view"}, proto.OpWatch: {ofAnything, "view"}, proto.OpDescribe: {ofAnything, "view"},
	proto.OpGet:    {ofPane, "view"},
	proto.OpAttach: {ofPane, "observe"}, proto.OpScreen: {ofPane, "observe"}, proto.OpHistory: {ofPane, "observe"}, proto.OpRead: {ofPane, "observe"},
	proto.OpExplain: {ofPane, "observe"}, proto.OpNotify: {ofPane, "control"}, proto.OpAnswer: {ofPane, "control"},
	proto.OpSeen: {ofPane, "interact"}, proto.OpClaim: {ofPane, "interact"}, proto.OpRelease: {ofPane, "interact"}, proto.OpSnooze: {ofPane, "interact"},
	proto.OpSend: {ofPane, "control"}, proto.OpTitle: {ofPane, "control"}, proto.OpSignal: {ofPane, "control"}, proto.OpSuspend: {ofPane, "control"},
	proto.OpExec: {ofPane, "control"}, proto.OpWork: {ofMachine, "operate"}, proto.OpWait: {ofPane, "observe"}, proto.OpEvents: {ofAnything, "view"},
	proto.OpReplay: {ofPane, "observe"}, proto.OpSearch: {ofAnything, "view"}, proto.OpForget: {ofPane, "operate"},
	proto.OpAdopt:  {ofMachine, "operate"},
	proto.OpResume: {ofOwnPane, "control"},
	proto.OpRename: {ofPane, "operate"}, proto.OpRespawn: {ofPane, "operate"}, proto.OpClosePane: {ofPane, "operate"},
}

// ladder is what can be held on a pane; each includes those before it.
var ladder = []string{"", "view", "observe", "interact", "control", "operate"}

// table tries every operation as one caller, on a pane that it replaces if that is closed.
type table struct {
	*bench
	id string
}

// standing is what the caller should be found to hold.
type standing struct {
	onPane              string
	anything, custodian bool
}

func (tb *table) try(who, situation string, s standing) {
	tb.t.Helper()
	for _, op := range paneOperations() {
		row, want := refusals[op.name], proto.Code("")
		onPane := row.asks == ofPane || row.asks == ofOwnPane
		switch enough := slices.Index(ladder, s.onPane) >= slices.Index(ladder, row.need); {
		case onPane && s.onPane == "" && !s.custodian:
			want = proto.CodeNotFound
		case row.asks == localOnly, row.asks == ofOwnPane && !s.custodian, row.asks == ofAnything && !s.anything, row.asks != ofAnything && !enough:
			want = proto.CodeDenied
		}
		stream, err := tb.relay(who, op.name, tb.id, `{"command":["true"],"socket":0}`)
		stream.Close()
		got := proto.Code("")
		if err != nil && (err.Code == proto.CodeDenied || err.Code == proto.CodeNotFound) {
			got = err.Code
		}
		if got != want {
			tb.t.Errorf("%s by %q %s: got %v, want the refusal %q", op.name, who, situation, err, want)
		} else if got == proto.CodeDenied && row.asks != localOnly && row.asks != ofOwnPane && !strings.Contains(err.Message, " "+row.need) {
			tb.t.Errorf("%s by %q %s: the refusal does not name %s: %v", op.name, who, situation, row.need, err)
		}
		if op.name == proto.OpClosePane && tb.panes.Find(tb.id) == nil || op.name == proto.OpForget && got == "" {
			tb.id = tb.pane("exec cat") // only operate closes one, and that is on the whole machine
		}
	}
}

func TestEveryOperationHasARefusalCase(t *testing.T) {
	for _, op := range operations() {
		_, ok := refusals[op.name]
		_, chatted := chatCases[op.name]
		cases := len(refusals) + len(targetCases) + len(chatCases) + len(sessionCases)
		if _, aimed := targetCases[op.name]; !ok && !aimed && !chatted && sessionCases[op.name] == "" || len(operations()) != cases {
			t.Errorf("%s: the table has %d rows, and there are %d refusal cases", op.name, len(operations()), cases)
		}
	}
}

// The server here relays anyone, and pushes grants that ours would refuse to make.
func TestEveryOperationCapabilityTargetAndDoor(t *testing.T) {
	b := newBench(t)
	tb, other := &table{b, b.pane("exec cat")}, b.pane("exec cat")
	onPanes := "view observe interact control"
	for _, form := range []struct {
		on, carries string
		reachesPane bool
	}{
		{"*", "view operate", true}, {"pane:*", onPanes, true}, {"pane:ID", onPanes, true}, {"pane:" + other, onPanes, false},
		{"runtime:*", "view", false}, {"runtime:ID", "view observe interact", false},
		{"root:*", "view observe files", false}, {"root:/", "view observe files", false},
		{"port:*", "view ports", false}, {"port:ID/80", "view ports", false},
		{"notes:*", onPanes + " files ports", false}, {"notes:ID", onPanes + " files ports", false}, {"ID", "", false},
	} {
		for caps := access.View; caps <= access.Operate; caps <<= 1 {
			var held standing
			if held.anything = slices.Contains(strings.Fields(form.carries), caps.String()); held.anything && form.reachesPane {
				held.onPane = caps.String()
			}
			for who, holder := range map[string]string{"guest": "guest", "member": "ops"} {
				grant := access.Grant{ID: proto.NewID('g'), To: holder, Caps: caps, On: access.Target(strings.Replace(form.on, "ID", tb.id, 1))}
				b.push(access.Rules{Grants: []access.Grant{grant}, Groups: map[string][]string{"ops": {"member"}}}, time.Now())
				tb.try(who, fmt.Sprint("with ", caps, " on ", form.on), held)
			}
		}
	}

	b.grant(access.Grant{Caps: access.Operate, On: access.Machine, Expires: time.Now().Add(-time.Second)})
	tb.try("guest", "after expiry", standing{})
	b.grant(access.Grant{Caps: access.Operate, On: access.Machine})
	tb.try("stranger", "with someone else's grant", standing{})
	tb.try("", "with no name", standing{})
	for _, top := range ladder {
		b.configure(func(c *Config) { c.Ceiling, _ = access.ParseCaps(top) })
		tb.try("guest", "with operate, under the ceiling "+top, standing{top, top != "", false})
		tb.try("custodian", "under the ceiling "+top, standing{top, top != "", true})
		for _, op := range paneOperations() { // asked and not served, since one of them stops the daemon
			local := &call{d: b.Daemon, who: access.Principal{Local: true}, request: request{Request: proto.Request{Op: op.name, Pane: tb.id}}}
			if err := local.route(); err != nil {
				t.Fatal(err)
			} else if _, err := local.admit(); err != nil {
				t.Errorf("%s at the local door, under the ceiling %q: %v", op.name, top, err)
			}
		}
	}
}
