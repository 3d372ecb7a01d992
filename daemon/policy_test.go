package daemon

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

func TestThePolicyLapsesAndNeverGoesBack(t *testing.T) {
	b := newBench(t)
	id := b.pane("exec cat")
	if _, err := b.relay("custodian", proto.OpList, "", "{}"); err == nil {
		t.Error("a caller was admitted before any policy came")
	}
	b.grant(access.Grant{ID: "g", Caps: access.Control, On: access.AllPanes})
	stream, err := b.relay("guest", proto.OpSend, id, `{"bytes":1}`)
	if err != nil {
		t.Fatal(err)
	}
	b.skew.Store(int64(proto.PolicyLapse))
	if err := stream.WriteFrame(proto.FrameInput, []byte("x")); err != nil || ending(t, stream) != proto.CodeAccessRevoked {
		t.Errorf("input went in under a lapsed policy (%v)", err)
	}
	b.skew.Store(0)
	b.grant()
	old := proto.PolicyPush{Version: b.version - 1, Policy: access.Rules{Grants: []access.Grant{{ID: "old", To: "guest", Caps: access.View, On: access.Machine}}}}
	if err := (linked{b.Daemon}).ApplyPolicy("m", old); err == nil || b.gate.Reaches(access.Principal{ID: "guest"}) {
		t.Error("an older policy was applied")
	}
	if old.Epoch = 1; (linked{b.Daemon}).ApplyPolicy("m", old) != nil {
		t.Error("a restored server's policy was refused")
	}
}

func TestRevokingDropsQueuedInput(t *testing.T) {
	b := newBench(t)
	dir := string(b.settings.Home)
	id := b.pane("stty raw -echo; echo up; until [ -e " + dir + "/go ]; do sleep 0.01; done; stty min 0 time 5; cat >" + dir + "/got")
	awaitScreen := func(done func(proto.Pane, proto.Screen) bool) {
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			if p := b.panes.Find(id); done(p.Info(), p.Screen(0, 0)) {
				return
			}
		}
		t.Fatal("timed out")
	}
	awaitScreen(func(_ proto.Pane, s proto.Screen) bool { return len(s.Lines[0]) > 0 })
	b.grant(access.Grant{ID: "g", Caps: access.Control, On: access.Pane(id)})
	stream, refusal := b.relay("guest", proto.OpAttach, id, "{}")
	if refusal != nil {
		t.Fatal(refusal)
	}
	const size = 512 << 10
	// The pipe has no buffer, so the second write returns only once the first frame has been dealt with.
	if stream.WriteFrame(proto.FrameInput, make([]byte, size)) != nil || stream.WriteFrame(proto.FrameAck, nil) != nil {
		t.Fatal("the stream closed")
	}
	b.grant()
	if code := ending(t, stream); code != proto.CodeAccessRevoked {
		t.Errorf("the stream ended with %s", code)
	}
	if err := os.WriteFile(dir+"/go", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	awaitScreen(func(p proto.Pane, _ proto.Screen) bool { return p.ExitCode != nil })
	if got, _ := os.ReadFile(dir + "/got"); len(got) == 0 || len(got) >= size {
		t.Errorf("the program read %d of the %d bytes", len(got), size)
	}
}

// Case 38.
func TestAGrantLastsItsRealHourWhateverTheClocksSay(t *testing.T) {
	b := newBench(t)
	id := b.pane("exec cat")
	admitted := func() bool {
		_, err := b.relay("guest", proto.OpScreen, id, "{}")
		return err == nil
	}
	made := time.Unix(2e9, 0)
	rules := access.Rules{Grants: []access.Grant{{ID: "g", To: "guest", Caps: access.Observe, On: access.AllPanes, Expires: made.Add(time.Hour)}}}
	for _, step := range []struct {
		what string
		// real is how long ago the grant was made, and wrong how far out the daemon's clock is.
		real, wrong   time.Duration
		renewed, want bool
	}{
		{"ten minutes fast", 0, 10 * time.Minute, true, true},
		{"stepped back twenty", time.Minute, -10 * time.Minute, true, true},
		{"fast, just before the end", 59*time.Minute + 30*time.Second, 10 * time.Minute, true, true},
		{"suspended until just after it", 60*time.Minute + time.Second, 10 * time.Minute, false, false},
		{"awake, and stepped back an hour", 61 * time.Minute, -time.Hour, true, false},
	} {
		if b.skew.Store(int64(step.real + step.wrong)); step.renewed {
			b.push(rules, made.Add(step.real))
		}
		if got := admitted(); got != step.want {
			t.Errorf("%s: admitted is %v", step.what, got)
		}
	}
}

func TestWhatIsRevokedHereStaysRevoked(t *testing.T) {
	b := newBench(t)
	id := b.pane("exec cat")
	grant := access.Grant{ID: "g", Caps: access.Observe, On: access.AllPanes}
	b.grant(grant)
	viewer := b.attach("guest", id, "{}")
	if ended, err := b.gate.Revoke([]string{"g", "another machine's"}, b.entry("", access.Principal{Local: true}, nil)); len(ended) != 1 || err != nil {
		t.Fatalf("ended %v, %v", ended, err)
	}
	if code := <-viewer.ended; code != proto.CodeAccessRevoked {
		t.Errorf("the stream ended with %s", code)
	}
	for _, pushed := range [][]access.Grant{{grant}, nil, {grant}} { // not yet told; told; restored from a backup
		b.grant(pushed...)
		if _, err := b.relay("guest", proto.OpScreen, id, "{}"); err == nil || len(b.gate.Unsynced()) != len(pushed) {
			t.Errorf("with %d grants pushed: %v, and %v are to be reported", len(pushed), err, b.gate.Unsynced())
		}
	}
}

func TestAFloorIsSetWhenAGrantFirstGivesObserve(t *testing.T) {
	b := newBench(t)
	id := b.pane("exec cat")
	p, who := b.panes.Find(id), access.Principal{ID: "guest"}
	echo := func() int64 {
		want := p.Offset() + int64(len("x\r\nx\r\n"))
		if _, err := b.client.Send(t.Context(), id, clientLine("x")); err != nil {
			t.Fatal(err)
		}
		b.until("the echo", func() bool { return p.Offset() == want })
		return want
	}
	expect := func(what string, want int64, g access.Grant) {
		t.Helper()
		g.ID, g.On = "g", access.Pane(id)
		b.grant(g)
		if _, floor := b.gate.Rights(who, g.On); floor != want {
			t.Errorf("%s: the floor is %d, want %d", what, floor, want)
		}
	}
	b.grant(access.Grant{ID: "g", Caps: access.View, On: access.Pane(id)})
	first := echo()
	expect("widened from view", first, access.Grant{Caps: access.Observe})
	echo()
	expect("extended and widened", first, access.Grant{Caps: access.Control, Expires: time.Now().Add(time.Hour)})
	expect("with history", 0, access.Grant{Caps: access.Control, History: true})
	expect("without it again", first, access.Grant{Caps: access.Control})
}

func TestLimitsOnRemoteCallers(t *testing.T) {
	b := newBench(t)
	id := b.pane("exec cat")
	b.grant(access.Grant{ID: "g", Caps: access.Observe, On: access.AllPanes})
	var last *guest
	for range 15 {
		last = b.attach("guest", id, `{"console":"only previews share"}`)
	}
	for range maxPreviews {
		b.attach("guest", id, `{"preview":true,"console":"one"}`)
	}
	for _, args := range []string{"{}", `{"preview":true}`, `{"preview":true,"console":"two"}`, `{"preview":true,"console":"one"}`, `{"console":"one"}`} {
		if _, err := b.relay("guest", proto.OpAttach, id, args); err == nil || err.Code != proto.CodeTooLarge {
			t.Errorf("one more with %s: %v", args, err)
		}
	}
	over := b.attach("guest", id, `{"switching":true}`)
	if _, err := b.relay("guest", proto.OpAttach, id, `{"switching":true}`); err == nil || over.stream.Close() != nil {
		t.Error("switching allows more than one over the limit")
	}
	b.attach("custodian", id, "{}") // each person has their own
	last.stream.Close()
	b.until("room", func() bool {
		_, err := b.relay("guest", proto.OpAttach, id, "{}")
		return err == nil
	})

	b.configure(func(c *Config) { c.MinProtocol = proto.Level + 1 })
	if _, err := b.relay("custodian", proto.OpList, "", "{}"); err == nil || err.Code != proto.CodeProtocol {
		t.Errorf("below the protocol floor: %v", err)
	}
	if _, err := b.client.Panes(t.Context(), ""); err != nil {
		t.Errorf("the floor shut out the machine's own user: %v", err)
	}
	b.configure(func(c *Config) { c.Ceiling = access.View })
	b.configure(func(c *Config) { c.Problem = "line 1: a slip" })
	if got := b.gate.Ceiling(); got != access.View {
		t.Errorf("a bad edit moved the ceiling to %s", got)
	}
}

// The model is a list of grants and a group. Two members keep trying to type, on streams that they
// already have and on new ones, through a server that relays anyone.
func TestNobodyGetsMoreThanTheModelAllows(t *testing.T) {
	b := newBench(t)
	var panes [2]string
	var reads [2]func() string
	for i := range panes {
		panes[i], reads[i] = b.probe()
	}
	b.configure(func(c *Config) { c.KeyboardIdle = 0 })
	var (
		random  = rand.New(rand.NewPCG(4, 0))
		people  = []string{"bob", "cy"}
		levels  = []access.Caps{0, access.View, access.Observe, access.Interact, access.Control}
		now     = time.Unix(2e9, 0)
		grants  []access.Grant
		group   []string
		revoked []string // on the machine, and still pushed
		ceiling = len(levels) - 1
		viewers = map[string]*guest{}
		typed   [2]string
		seen    [5]int
	)
	level := func(who string, pane int) (top int) {
		for _, g := range grants {
			if (g.To == who || g.To == "ops" && slices.Contains(group, who)) && (g.On == access.AllPanes || g.On == access.Pane(panes[pane])) &&
				now.Before(g.Expires) && !slices.Contains(revoked, g.ID) {
				top = max(top, slices.Index(levels, g.Caps))
			}
		}
		return min(top, ceiling)
	}
	for step := range 300 {
		some := random.IntN(max(len(grants), 1))
		switch n := random.IntN(10); {
		case n < 3 || len(grants) == 0:
			grants = append(grants, access.Grant{
				ID: fmt.Sprint("g", step), To: []string{"bob", "cy", "ops"}[random.IntN(3)], Caps: levels[min(1+random.IntN(5), 4)],
				On:      []access.Target{access.AllPanes, access.Pane(panes[0]), access.Pane(panes[1])}[random.IntN(3)],
				Expires: now.Add(time.Duration(1+random.IntN(3)) * time.Hour),
			})
		case n == 3:
			grants = slices.Delete(grants, some, some+1)
		case n == 4:
			grants[some].Caps = levels[1+random.IntN(4)]
		case n == 5:
			if ended, _ := b.gate.Revoke([]string{grants[some].ID}, b.entry("", access.Principal{Local: true}, nil)); len(ended) > 0 {
				revoked = append(revoked, ended[0].ID)
			}
		case n == 6:
			group = people[random.IntN(2):][:random.IntN(2)]
		case n == 7:
			ceiling = min(random.IntN(10), 4)
			b.configure(func(c *Config) { c.Ceiling, c.KeyboardIdle = levels[ceiling], 0 })
		default:
			now = now.Add(time.Hour)
		}
		b.push(access.Rules{Grants: slices.Clone(grants), Groups: map[string][]string{"ops": group}}, now)
		for i := range 4 {
			who, pane := people[i/2], i%2
			key, held := who+panes[pane], level(who, pane)
			seen[held]++
			for need, op := range []string{proto.OpGet, proto.OpScreen, proto.OpSeen, proto.OpTitle} {
				if stream, err := b.relay(who, op, panes[pane], "{}"); stream.Close() != nil || (err == nil) != (held > need) || (held == 0) != (err != nil && err.Code == proto.CodeNotFound) {
					t.Fatalf("step %d: %s holds %q, and %s gave %v", step, who, levels[held], op, err)
				}
			}
			if held < 2 && viewers[key] != nil {
				if code := <-viewers[key].ended; code != proto.CodeAccessRevoked && code != proto.CodeAccessExpired {
					t.Fatalf("step %d: %s's stream ended with %q", step, who, code)
				}
				delete(viewers, key)
			} else if held >= 2 {
				if viewers[key] == nil {
					viewers[key] = b.attach(who, panes[pane], "{}")
				}
				text := fmt.Sprintf("%s%d ", who, step)
				viewers[key].move(proto.KeyboardAsk)
				if viewers[key].keys(text); held == 4 {
					typed[pane] += text
				}
			}
		}
		grants = slices.DeleteFunc(grants, func(g access.Grant) bool { return now.Sub(g.Expires) > time.Hour })
	}
	for i, id := range panes {
		if _, err := b.client.Send(t.Context(), id, clientLine("end")); err != nil {
			t.Fatal(err)
		}
		b.until("the last input", func() bool { return strings.HasSuffix(reads[i](), "end\r") })
		if got := reads[i](); got != typed[i]+"end\r" {
			t.Errorf("pane %d read\n%q, want\n%q", i, got, typed[i])
		}
	}
	if slices.Min(seen[:]) < 20 {
		t.Errorf("the walk held each level only %v times", seen)
	}
}

func TestTheCeilingBindsTheCustodiansKeysAndTheReportsToTheServer(t *testing.T) {
	b, id, expect := pairingBench(t)
	owner := b.attach("custodian", id, "{}")
	owner.keys("1")
	b.configure(func(c *Config) { c.Ceiling = access.Observe })
	owner.keys("2")
	expect("1")
	for ceiling, listed := range map[access.Caps]int{access.Observe: 1, 0: 0} {
		b.configure(func(c *Config) { c.Ceiling = ceiling })
		_ = linked{b.Daemon}.Report(t.Context(), func(r proto.Report) error {
			if r.Facts.Ceiling != ceiling.Implied() || len(r.Panes.Set) != listed || listed > 0 && r.Panes.Set[0].Command != nil {
				t.Errorf("under the ceiling %q the server is told %+v", ceiling, r.Panes)
			}
			return os.ErrClosed
		})
	}
}

func TestAViewerSeesOnlyTheRequestsThatAreTheirs(t *testing.T) {
	b := newBench(t)
	id := b.pane("exec cat")
	if err := (linked{b.Daemon}).ApplyPolicy("m", proto.PolicyPush{
		Version: 1, Now: time.Now(), Requests: []proto.AccessRequest{{FromID: "bob", On: access.Pane(id)}, {FromID: "cy", On: access.Pane(id)}, {FromID: "bob", On: "pane:other"}},
		Policy: access.Rules{Custodian: "ann", Grants: []access.Grant{{ID: "g", To: "bob", Caps: access.Observe, On: access.AllPanes}}},
	}); err != nil {
		t.Fatal(err)
	}
	for who, want := range map[string]int{"ann": 2, "bob": 1} {
		g := b.attach(who, id, "{}")
		b.until("a status", func() bool { return g.status.Load().Name == who })
		if got := g.status.Load().Requests; len(got) != want {
			t.Errorf("%s is shown %+v", who, got)
		}
	}
}

func TestAQuietStreamEndsWithItsGrant(t *testing.T) {
	b := newBench(t)
	id := b.pane("exec cat")
	b.grant(access.Grant{ID: "g", Caps: access.Observe, On: access.AllPanes})
	stream, err := b.relay("guest", proto.OpRead, id, `{"follow":true}`)
	if err != nil {
		t.Fatal(err)
	}
	b.grant(access.Grant{ID: "g", Caps: access.Observe, On: access.AllPanes, Expires: time.Now().Add(50 * time.Millisecond)})
	if code := ending(t, stream); code != proto.CodeAccessExpired {
		t.Errorf("it ended with %s", code)
	}
}

func TestAnOldExpiryIsNotBlamedForARevocation(t *testing.T) {
	b := newBench(t)
	id, over := b.pane("exec cat"), time.Now().Add(-time.Second)
	b.grant(access.Grant{ID: "old", Caps: access.Observe, On: access.AllPanes, Expires: over}, access.Grant{Caps: access.Observe, On: access.Pane(id)})
	viewer := b.attach("guest", id, "{}")
	b.grant(access.Grant{ID: "old", Caps: access.Observe, On: access.AllPanes, Expires: over})
	if code := <-viewer.ended; code != proto.CodeAccessRevoked {
		t.Errorf("it ended with %s", code)
	}
}

func TestNoRootReachesTheDaemonsOwnState(t *testing.T) {
	b := newBench(t)
	b.grant(access.Grant{Caps: access.Files, On: "root:/"}, access.Grant{Caps: access.Operate, On: access.Machine})
	for path, want := range map[string]bool{"": false, "/machine.json": false, "2": true, "/..": true} {
		for _, who := range []string{"guest", "custodian"} {
			if got := b.gate.Decide(access.Principal{ID: who}, access.View, access.Root(string(b.settings.Home)+path)); got.Allowed != want {
				t.Errorf("%s on HOME%s: %+v", who, path, got)
			}
		}
	}
}
