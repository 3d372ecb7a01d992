package daemon

import (
	"encoding/json"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/client"
)

// pairingBench has a probe that bob and cy may type in, and dee may watch.
func pairingBench(t *testing.T) (b *bench, id string, expect func(string)) {
	b = newBench(t)
	b.configure(func(c *Config) { c.KeyboardIdle = time.Hour })
	id, read := b.probe()
	b.push(access.Rules{Groups: map[string][]string{"ops": {"bob", "cy"}}, Grants: []access.Grant{
		{ID: "g1", To: "ops", Caps: access.Control, On: access.AllPanes}, {ID: "g2", To: "dee", Caps: access.Observe, On: access.AllPanes},
	}}, time.Now())
	return b, id, func(want string) {
		t.Helper()
		if _, err := b.client.Send(t.Context(), id, client.Input{Text: []byte("$"), Force: true}); err != nil {
			t.Fatal(err)
		}
		b.until("the last input", func() bool { return strings.HasSuffix(read(), "$") })
		if got := read(); got != want+"$" {
			t.Errorf("the program read %q, want %q", got, want+"$")
		}
	}
}

func (b *bench) expectKeyboard(id, holder string, cols int) {
	b.t.Helper()
	if p := b.panes.Find(id).Info(); p.Keyboard != holder || p.Cols != cols {
		b.t.Errorf("%q has the keyboard at %d columns, want %q at %d", p.Keyboard, p.Cols, holder, cols)
	}
}

func TestOnePersonHoldsTheKeyboard(t *testing.T) {
	b, id, expect := pairingBench(t)
	bob := b.attach("bob", id, `{"size":{"cols":100,"rows":30}}`)
	cy := b.attach("cy", id, `{"size":{"cols":70,"rows":20}}`)
	dee := b.attach("dee", id, `{"size":{"cols":40,"rows":10}}`)
	owner := b.attach("custodian", id, `{"size":{"cols":160,"rows":45}}`)
	everyoneTypes := func() {
		for key, g := range map[string]*guest{"b": bob, "c": cy, "d": dee, "o": owner} {
			g.keys(key)
		}
	}
	b.expectKeyboard(id, "bob", 100) // joining changes nothing
	everyoneTypes()

	dee.move(proto.KeyboardAsk)
	bob.move(proto.KeyboardGive) // to nobody, since a watcher cannot ask
	cy.move(proto.KeyboardAsk)
	cy.move(proto.KeyboardGive) // which is not theirs to give
	b.until("bob to hear of it", func() bool { return strings.Join(bob.status.Load().Waiting, " ") == "cy" })
	everyoneTypes()
	bob.move(proto.KeyboardGive)
	b.expectKeyboard(id, "cy", 70)
	everyoneTypes()

	owner.move(proto.KeyboardAsk)
	b.expectKeyboard(id, "custodian", 160)
	everyoneTypes()

	bob.move(proto.KeyboardAsk)
	bob.move(proto.KeyboardWithdraw)
	cy.move(proto.KeyboardAsk)
	b.configure(func(c *Config) { c.KeyboardIdle = 50 * time.Millisecond })
	owner.keys("o")
	dee.move(proto.KeyboardWithdraw) // any change makes the pane look at the new setting
	b.until("the idle holder to yield", func() bool { return cy.status.Load().Keyboard && cy.status.Load().Pane.Cols == 70 })
	cy.stream.Close()
	b.until("it to go back", func() bool { return b.panes.Find(id).Info().Keyboard != "cy" })
	b.expectKeyboard(id, "custodian", 160)
	expect("bbcoo")
}

func TestAPasteNeverOutlivesItsKeyboard(t *testing.T) {
	b, id, expect := pairingBench(t)
	bob, owner := b.attach("bob", id, "{}"), b.attach("custodian", id, "{}")
	bob.keys("\x1b[200~one\n")
	owner.move(proto.KeyboardAsk)
	owner.keys("o")
	bob.move(proto.KeyboardAsk)
	owner.move(proto.KeyboardGive)
	bob.keys("two\n\x1b[201~b")

	owner.keys("\x1b[200~three\n")
	owner.move(proto.KeyboardAsk)
	owner.keys("four\n\x1b[201~o")
	expect("\x1b[200~one\n\x1b[201~obo")
}

func TestASuspendedPaneTakesOnlyLocalInput(t *testing.T) {
	b, id, expect := pairingBench(t)
	bob := b.attach("bob", id, "{}")
	bob.keys("1")
	if p, err := b.client.Suspend(t.Context(), id); err != nil || !p.Suspended || p.Keyboard != "" {
		t.Fatalf("got %+v, %v", p, err)
	}
	bob.move(proto.KeyboardAsk)
	bob.keys("2")
	bob.send(proto.FrameResize, `{"cols":50,"rows":10}`)
	b.expectKeyboard(id, "", 80)
	for _, who := range []string{"bob", "custodian"} {
		if _, err := b.relay(who, proto.OpSignal, id, `{"text":"KILL"}`); err == nil || err.Code != proto.CodeSuspended {
			t.Errorf("%s's signal: %v", who, err)
		}
		if stream, err := b.relay(who, proto.OpSend, id, `{"enter":true}`); err != nil || ending(t, stream) != proto.CodeSuspended {
			t.Errorf("%s's send went in (%v)", who, err)
		}
		if _, err := b.relay(who, proto.OpScreen, id, "{}"); err != nil {
			t.Errorf("%s cannot watch: %v", who, err)
		}
	}
	own, err := b.client.Attach(t.Context(), id, proto.AttachArgs{})
	if err != nil || !own.Status.Keyboard {
		t.Fatalf("the machine's own user has no keyboard (%v)", err)
	}
	defer own.Close()
	if _, err := b.relay("custodian", proto.OpResume, id, `{"input":"yours","enter":true}`); err != nil {
		t.Fatal(err)
	}
	bob.keys("3")
	b.expectKeyboard(id, "bob", 50)
	expect("1yours\r3")
}

func TestSuspendingDropsQueuedInputForGood(t *testing.T) {
	b, _, _ := pairingBench(t)
	dir := string(b.settings.Home)
	id := b.pane("stty raw -echo; echo up; until [ -e " + dir + "/go ]; do sleep 0.01; done; stty min 0 time 5; cat >" + dir + "/got")
	p := b.panes.Find(id)
	b.until("the program", func() bool { return len(p.Screen(0, 0).Lines[0]) > 0 })
	const size = 512 << 10
	b.attach("bob", id, "{}").keys(strings.Repeat("x", size))
	var suspending sync.WaitGroup
	suspending.Go(func() { _, _ = p.Suspend("ann") })
	b.until("the suspension", func() bool { return p.Info().Suspended }) // which is over before the queue is next looked at
	if p.Resume(t.Context(), nil, nil, nil) != nil || os.WriteFile(dir+"/go", nil, 0o600) != nil {
		t.Fatal("resuming failed")
	}
	suspending.Wait()
	b.until("its end", func() bool { return p.Info().ExitCode != nil })
	got, _ := os.ReadFile(dir + "/got")
	entries, err := b.client.Audit(t.Context(), "", audit.Query{Who: "bob"})
	logged := 0
	for _, e := range entries {
		logged += int(e.Bytes)
	}
	if len(got) == 0 || len(got) >= size || err != nil || logged != len(got) {
		t.Errorf("the program read %d of the %d bytes, and the log has %d (%v)", len(got), size, logged, err)
	}
}

func TestTheLogSaysWhoTypedHowMuchAndNeverWhat(t *testing.T) {
	b, id, expect := pairingBench(t)
	bob, dee := b.attach("bob", id, "{}"), b.attach("dee", id, "{}")
	bob.keys("hunter")
	dee.keys("dropped")
	bob.keys("2\r")
	expect("hunter2\r")
	for range 50 {
		_, _ = b.relay("dee", proto.OpTitle, id, "{}")
	}
	entries, err := b.client.Audit(t.Context(), "", audit.Query{Pane: id})
	typed, refused := map[string]int64{}, 0
	for _, e := range entries {
		if e.Event == audit.Typed && !e.Local {
			typed[e.Who] += e.Bytes
		} else if e.Event == audit.Refused && e.Who == "dee" && e.Op == proto.OpTitle {
			refused += max(e.Count, 1)
		}
	}
	text, _ := json.Marshal(entries)
	if err != nil || len(typed) != 1 || typed["bob"] != 8 || refused != 50 || len(entries) > 30 || strings.Contains(string(text), "hunter") {
		t.Errorf("typed %v, refused %d times, in %s (%v)", typed, refused, text, err)
	}
}

func TestATileTypesBesideTheHolderAndChangesNothingElse(t *testing.T) {
	b, id, expect := pairingBench(t)
	bob := b.attach("bob", id, `{"size":{"cols":100,"rows":30}}`)
	cy, dee := b.attach("cy", id, `{"tile":true,"size":{"cols":20,"rows":5}}`), b.attach("dee", id, `{"tile":true}`)
	cy.keys("c")
	cy.move(proto.KeyboardAsk)
	dee.keys("d")
	b.attach("cy", id, `{"tile":true,"watch":true}`).keys("w")
	bob.keys("b")
	b.expectKeyboard(id, "bob", 100)
	if p, err := b.client.Suspend(t.Context(), id); err != nil || len(p.Viewers) != 1 {
		t.Fatalf("got %+v, %v", p, err)
	}
	cy.keys("s")
	expect("cb")
}
