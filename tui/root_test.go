package tui

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/view"
)

// These tests drive the model alone: its commands, and so its I/O, are never run.

func noon() time.Time { return time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC) }

func alone() client.Fleet {
	return client.Fleet{Machines: []proto.Machine{{Name: "here", Online: true, Mine: true, Caps: access.Operate}}}
}

func nasty() string {
	return "日本語 👩‍👩‍👧 ❤️ \x1b[2J\r\n" + strings.Repeat("long ", 2000)
}

// request is bob's, for control of a pane here.
func request(id string, wait time.Duration) proto.AccessRequest {
	return proto.AccessRequest{
		ID: id, Machine: "here", MachineID: "m-here", From: "bob", FromID: "u2", Caps: access.Control, On: "pane:p-recent", PaneName: "recent", CreatedAt: noon().Add(-wait),
	}
}

func asking(requests ...proto.AccessRequest) client.Fleet {
	fleet := crowded()
	fleet.Requests = requests
	return fleet
}

func crowded() client.Fleet {
	me, end := proto.Member{ID: "u1", Name: "ada", Role: proto.RoleOwner}, noon().Add(time.Hour)
	nasty, open := nasty(), proto.Facts{Ceiling: access.Operate.Implied(), HoldsCredential: true}
	pane := func(name, machine string, caps access.Caps, wait time.Duration) proto.Pane {
		return proto.Pane{
			ID: "p-" + name, Name: name, Machine: machine, MachineID: "m-" + machine, Caps: caps.Implied(), State: proto.NeedsYou,
			Attention: wait > 0, Since: noon().Add(-wait), Command: []string{nasty}, Dir: nasty,
		}
	}
	return client.Fleet{
		Me:      client.Membership{Team: "t", Member: me, MachineID: "m-here"},
		Members: []proto.Member{me, {ID: "u2", Name: "bob"}, {ID: "u3", Name: "cy", Deactivated: true}},
		Groups:  []proto.Group{{ID: "o1", Name: "ops", Members: []string{"ada", "bob"}}},
		Machines: []proto.Machine{
			{ID: "m-here", Name: "here", Online: true, Mine: true, Caps: access.Operate, Custodian: "ada", Facts: open},
			{ID: "m-far", Name: "far", Online: true, Custodian: "bob", Version: nasty, Facts: open},
			{ID: "m-gone", Name: "gone", Mine: true, Caps: access.Operate, Custodian: "ada", TransferTo: "bob"},
		},
		Panes: []proto.Pane{
			pane("mine", "here", access.Operate, 0), pane("recent", "here", access.Operate, time.Minute),
			pane("watched", "far", access.Observe, time.Hour), pane("listed", "far", access.View, 0), pane("stale", "gone", access.Operate, 0),
		},
		Grants: []proto.Grant{{ID: "g1", Machine: "here", MachineID: "m-here", To: "user:bob", Caps: access.Control, On: "pane:p-mine", PaneName: nasty, ExpiresAt: &end}},
	}
}

func console(t testing.TB, fleet client.Fleet) *root {
	m := newRoot(t.Context(), nil, Settings{}, noon)
	m.Update(tea.WindowSizeMsg{Width: 100, Height: 30})
	m.Update(fleet)
	return m
}

// press types keys, of which \r is Enter and \x1b is Esc.
func press(m *root, typed string) {
	for _, r := range typed {
		key := tea.KeyPressMsg{Code: r}
		if r >= ' ' {
			key.Text = string(r)
		}
		m.Update(key)
	}
}

func expectShown(t *testing.T, m *root, text string) {
	t.Helper()
	if shown := ansi.Strip(m.View().Content); !strings.Contains(shown, text) {
		t.Errorf("%q is not on the screen:\n%s", text, shown)
	}
}

func expectSelected(t *testing.T, m *root, name string) {
	t.Helper()
	if p, _ := m.selected(); p.Name != name {
		t.Errorf("%q is selected, want %q", p.Name, name)
	}
}

// eachScreen visits every view and dialog, empty and full.
func eachScreen(t *testing.T, visit func(name string, m *root)) {
	loud, own := request("r1", 2*time.Hour), request("r2", 0)
	loud.Note, loud.PaneName, own.FromID = nasty(), nasty(), "u1"
	for fleet, paths := range map[string][]string{
		"alone": {"1", "2", "3", "4", "4h", "?", "7", "7f", "8", "8]", "8]]", "8[", "8[n"},
		"crowded": {
			"1", "1j\r", "1r", "1x", "1T", "1GT", "1i", "1jt", "2", "2G", "3", "4", "/", "/nothing\r", "r", "i", "s", "snobody", "jjt", "l", "x", "?", "Gx",
			":", ":close\r", ":zzz", " j x", " j i", " j ils\r", ">I", "/no:such", "4n", "4n\t\t", "4e", "4x", "4i", "7]]f", "8", "8x", "8je", "8jp", "8jx", "8]", "8]e", "8]x", "8]]n", "8]]]",
		},
		"asking": {"3", "3A", "3E", "4", "4x"},
	} {
		for _, path := range paths {
			m := console(t, map[string]client.Fleet{"alone": alone(), "crowded": crowded(), "asking": asking(loud, own)}[fleet])
			press(m, path)
			visit(fmt.Sprintf("%s after %q", fleet, path), m)
		}
	}
}

func TestEveryActionIsHandled(t *testing.T) {
	unhandled := map[string]bool{}
	for _, scope := range []keys.Scope{keys.InFilter, keys.InPalette, keys.InForm, keys.InShare, keys.InConfirm, keys.InPage} {
		for _, b := range keys.In(scope) {
			unhandled[fmt.Sprint(scope, ": ", b.Action)] = true
		}
	}
	eachScreen(t, func(name string, m *root) {
		scopes, commands := m.bindings()
		for _, scope := range scopes {
			for _, b := range keys.In(scope) {
				if command := commands[b.Action]; command.Run != nil || command.Why != "" {
					delete(unhandled, fmt.Sprint(scope, ": ", b.Action))
				} else if scope != keys.InForm { // whose keys depend on the field
					t.Errorf("%s: %s neither runs nor says why not", name, b.Action)
				}
			}
		}
	})
	for action := range unhandled {
		t.Errorf("nothing handles %s", action)
	}
}

func TestEveryScreenFitsEverySize(t *testing.T) {
	eachScreen(t, func(name string, m *root) {
		for _, size := range [][2]int{{1, 1}, {3, 9}, {12, 4}, {20, 6}, {50, 16}, {80, 24}, {140, 5}, {160, 45}} {
			m.Update(tea.WindowSizeMsg{Width: size[0], Height: size[1]})
			content := m.View().Content
			lines := strings.Split(content, "\n")
			if len(lines) != size[1] || strings.Contains(content, "\x1b[2J") || strings.Contains(content, "\r") {
				t.Fatalf("%s at %v:\n%q", name, size, lines)
			}
			for _, line := range lines {
				if size[0] > 3 && max(ansi.StringWidth(line), ansi.StringWidthWc(line)) > size[0] {
					t.Fatalf("%s at %v has the line %q", name, size, line)
				}
			}
		}
	})
}

func TestAKeyThatCannotBeUsedSaysWhy(t *testing.T) {
	down, member, capped := crowded(), crowded(), crowded()
	member.Me.Member.Role, capped.Machines[1].Ceiling = proto.RoleMember, access.Observe.Implied()
	down.ServerError = errors.New("the server is down")
	for _, c := range []struct {
		fleet       client.Fleet
		typed, want string
	}{
		{crowded(), "jji", "needs control on far/watched, which you do not hold; press t to ask bob"},
		{crowded(), "jjx", "needs operate on far"},
		{crowded(), "jjj\r", "needs observe on far/listed"},
		{crowded(), "jjj", "No preview: that needs observe"},
		{crowded(), "3m", "needs interact"},
		{crowded(), "G\r", "gone is offline"},
		{crowded(), "1jn", "needs operate on far"},
		{crowded(), "R", "still running"},
		{down, "jj\r", "until the server answers"},
		{down, "4e", "the server is down"},
		{down, "a", "the server is down"},
		{crowded(), "jjs", "only its custodian, bob, can share"},
		{crowded(), "jjp", "needs control on far/watched"},
		{crowded(), "t", "nobody to ask"},
		{crowded(), "1jC", "confirmed on far itself"},
		{member, "1jx", "only its custodian, bob, an owner or an admin"},
		{member, "8jx", "only an owner or admin can change a member"},
		{member, "8]n", "only an owner or admin can change groups"},
		{member, "7]v", "only an owner or admin can verify"},
		{capped, "jji", "far allows nobody from afar"},
		{alone(), "4n", "needs a team"},
		{alone(), "x", "no pane is selected"},
	} {
		m := console(t, c.fleet)
		press(m, c.typed)
		expectShown(t, m, c.want)
		if m.dialog != nil || m.job != nil || m.attaching != nil {
			t.Errorf("%q ran all the same", c.typed)
		}
	}
}

func TestKeysWaitForTheNewShell(t *testing.T) {
	fleet := crowded()
	fresh := proto.Pane{ID: "p-fresh", Name: "fresh", MachineID: "m-here", Caps: access.Operate}
	m := console(t, fleet)
	press(m, "n\rls\r")
	m.Update(finished{m.job, view.Outcome{Select: &fresh}})
	if m.Update(fleet); m.attaching != nil {
		t.Fatal("Enter did not wait for the pane to be listed")
	}
	fleet.Panes = append(fleet.Panes, fresh)
	if m.Update(fleet); m.attaching == nil || m.attaching.visit.pane != client.Ref(fresh) || string(m.attaching.typed) != "ls\r" {
		t.Errorf("attaching %+v", m.attaching)
	}
}

func TestKeysTypedAheadOfAFailureAreDropped(t *testing.T) {
	m := console(t, crowded())
	press(m, "nxy")
	m.Update(finished{m.job, view.Outcome{Err: errors.New("no room")}})
	if expectShown(t, m, "no room"); m.job != nil || m.dialog != nil {
		t.Error("the keys acted on another pane")
	}
}

func TestKeysMeantForAPaneAreNeverCommands(t *testing.T) {
	m := console(t, crowded())
	press(m, "vxy")
	if len(m.attaching.typed) > 0 {
		t.Errorf("watching types %q", m.attaching.typed)
	}
	m.Update(detached{})
	if expectShown(t, m, "did not reach it"); m.job != nil || m.dialog != nil {
		t.Error("the keys acted on the list")
	}
}

func TestATextFieldSuspendsTheGlobalKeys(t *testing.T) {
	m := console(t, crowded())
	press(m, "/q1x")
	expectShown(t, m, "Panes /q1x")
	press(m, "\x1br4?q")
	expectShown(t, m, "Name  4?q")
}

func TestNextWaitingGoesRoundFromTheLongestWait(t *testing.T) {
	m := console(t, crowded())
	press(m, "1\r/mine\r") // narrowed and filtered so as to hide it
	for _, want := range []string{"watched", "recent", "watched"} {
		press(m, "o")
		expectSelected(t, m, want)
	}
}

func TestEscClearsTheFilterAndThenWidens(t *testing.T) {
	m := console(t, crowded())
	press(m, "1j\r/listed\r")
	expectShown(t, m, "Panes on far /listed")
	press(m, "\x1b")
	expectShown(t, m, "2 of 2")
	press(m, "\x1b")
	expectShown(t, m, "4 of 5")
}

func TestTheTimerRunsOnlyAsOftenAsTheAgesChange(t *testing.T) {
	aged := func(age time.Duration) client.Fleet {
		fleet := alone()
		fleet.Panes = []proto.Pane{{ID: "p", Since: noon().Add(-age)}}
		return fleet
	}
	if due := console(t, alone()).due; !due.IsZero() {
		t.Errorf("an empty console wakes at %v", due)
	}
	for age, want := range map[time.Duration]time.Duration{time.Second: time.Second, time.Hour: 15 * time.Second} {
		m := console(t, aged(age))
		if got := m.due.Sub(noon()); got < 5*time.Second {
			t.Errorf("untouched, with an age of %v, it wakes in %v", age, got)
		}
		press(m, "j")
		if got := m.due.Sub(noon()); got != want {
			t.Errorf("with an age of %v it wakes in %v, want %v", age, got, want)
		}
	}
}

func TestATransferTooManyIsToldTheLimit(t *testing.T) {
	m := console(t, alone())
	for range 17 {
		m.startTask(&view.Task{Name: "get", Run: func(context.Context, func(string)) view.Outcome { return view.Outcome{} }})
	}
	if expectShown(t, m, "16 transfers are under way"); len(m.tasks.list) != 16 {
		t.Errorf("%d were started", len(m.tasks.list))
	}
}
