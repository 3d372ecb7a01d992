package daemon

import (
	"testing"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// sessionCases says, apart from the table, who may use each operation: a letter for the local door, the custodian from
// afar, the same under a ceiling of control, someone with operate, someone with control of every pane, and a workplace.
var sessionCases = map[string]string{
	proto.OpSessionList: "++----", proto.OpSessionGet: "++----", proto.OpSessionRecords: "++----", proto.OpSessionUsage: "++----", proto.OpSessionExport: "++----",
	proto.OpSessionCapture: "+-----", proto.OpSessionSync: "+-----", proto.OpSessionImport: "+-----", proto.OpSessionForget: "+-----",
	proto.OpSessionContinue: "++-+--", proto.OpSessionTurn: "+++--+",
}

func TestEverySessionOperationAgainstEveryCaller(t *testing.T) {
	b := newBench(t)
	workplace := access.Principal{ID: "custodian", Delegate: true}
	for i, caller := range []struct {
		who     access.Principal
		grant   access.Grant
		ceiling access.Caps
	}{
		{who: access.Principal{Local: true}}, {who: access.Principal{ID: "custodian"}, ceiling: access.Operate}, {who: access.Principal{ID: "custodian"}, ceiling: access.Control},
		{access.Principal{ID: "guest"}, access.Grant{Caps: access.Operate, On: access.Machine}, access.Operate},
		{access.Principal{ID: "guest"}, access.Grant{Caps: access.Control, On: access.AllPanes}, access.Operate},
		{who: workplace, ceiling: access.Operate},
	} {
		b.grant(caller.grant)
		b.configure(func(c *Config) { c.Ceiling = caller.ceiling })
		for op, want := range sessionCases {
			if got := b.admission(caller.who, op, ""); (got == "") != (want[i] == '+') || got != "" && got != proto.CodeDenied {
				t.Errorf("%s for caller %d: %q", op, i, got)
			}
		}
	}
	pane := b.pane("exec cat")
	for _, op := range operations() {
		if b.admission(workplace, op.name, pane) == "" && op.name != proto.OpSessionTurn {
			t.Errorf("a workplace can use %s", op.name)
		}
	}
	if b.configure(func(c *Config) { c.Ceiling = access.Observe }); b.admission(workplace, proto.OpSessionTurn, "") != proto.CodeDenied {
		t.Error("a turn passes the ceiling")
	}
}
