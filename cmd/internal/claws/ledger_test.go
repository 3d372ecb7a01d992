package claws

import (
	"fmt"
	"testing"

	"github.com/purserhq/purser/proto/home"
)

func TestTheLedgerForgetsOnlyWhatHasBeenGoneLongest(t *testing.T) {
	dir := home.Dir(t.TempDir())
	here, there := ledger{home: dir}, ledger{home: dir, machine: "m_other"}
	reconcile := func(l ledger, panes ...string) []terminal {
		t.Helper()
		terminals, err := l.reconcile(panes)
		if err != nil {
			t.Fatal(err)
		}
		return terminals
	}
	reconcile(there, "remote")
	panes := []string{"running", "goes last"}
	for n := range maxGone {
		panes = append(panes, fmt.Sprint(n))
	}
	reconcile(here, panes...)
	reconcile(here, panes[:2]...)
	reconcile(here, panes[:1]...)

	for id, kept := range map[string]bool{"1": false, "2": true, "3": true, "4": false, "5": true} {
		if _, found, err := here.find(id); found != kept || err != nil {
			t.Errorf("terminal %s: found is %t, %v", id, found, err)
		}
	}
	if remote, found, _ := there.find("1"); !found || remote.Gone {
		t.Errorf("another machine's terminal: %+v", remote)
	}
	if back := reconcile(here, "0", "1"); back[0].Number != maxGone+4 || back[1].Number != 5 {
		t.Errorf("one that was forgotten and one that was not came back as %+v", back)
	}
}
