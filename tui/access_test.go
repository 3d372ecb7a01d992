package tui

import (
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/view"
)

func expectNotShown(t *testing.T, m *root, text string) {
	t.Helper()
	if shown := ansi.Strip(m.View().Content); strings.Contains(shown, text) {
		t.Errorf("%q is on the screen:\n%s", text, shown)
	}
}

func expectDoing(t *testing.T, m *root, doing string) {
	t.Helper()
	var got string
	if m.job != nil {
		got = m.job.doing
	}
	if got != doing {
		t.Errorf("the console is doing %q, want %q:\n%s", got, doing, ansi.Strip(m.View().Content))
	}
}

// later moves the console's clock to so long after noon, and lets its timer fire.
func later(m *root, by time.Duration) {
	m.now = func() time.Time { return noon().Add(by) }
	m.Update(tick(m.due))
}

// held is a grant of bob's to ada, made at noon.
func held(id string, caps access.Caps, lifetime time.Duration) proto.Grant {
	return proto.Grant{
		ID: id, Machine: "far", MachineID: "m-far", To: "user:ada", By: "bob", Caps: caps, On: "pane:p-watched", PaneName: "watched",
		CreatedAt: noon(), ExpiresAt: new(noon().Add(lifetime)),
	}
}

func holding(grants ...proto.Grant) client.Fleet {
	fleet := crowded()
	fleet.Grants = grants
	return fleet
}

func TestRequestsWaitInOrderWithThePanes(t *testing.T) {
	r := request("r1", 30*time.Minute)
	r.Note, r.History = "the build is stuck", true
	m := console(t, asking(r))
	expectShown(t, m, "Attention ▲3")
	press(m, "o")
	expectSelected(t, m, "watched")
	press(m, "o")
	for _, text := range []string{"2 of 3", "bob asks for control on here/recent for 1h, with earlier output", "control is a shell", "member's credential", "the build is stuck"} {
		expectShown(t, m, text)
	}
	press(m, "o")
	expectSelected(t, m, "recent")
	press(m, "kA")
	expectDoing(t, m, "approving")
}

func TestAKeyMeantForOneRequestDoesNotAnswerAnother(t *testing.T) {
	first, second := request("r1", 3*time.Hour), request("r2", 2*time.Hour)
	second.Forever = true
	for name, pushes := range map[string][]client.Fleet{
		"replaced at once": {asking(second)},
		"after a gap":      {asking(), asking(second)},
	} {
		for _, key := range []string{"A", "D"} {
			t.Run(name+" "+key, func(t *testing.T) {
				m := console(t, asking(first))
				press(m, "3")
				for _, fleet := range pushes {
					fleet.Panes = nil
					m.Update(fleet)
				}
				press(m, key+key)
				expectDoing(t, m, "")
				expectShown(t, m, "The list has changed")
				expectShown(t, m, "until it is revoked")
			})
		}
	}

	m := console(t, asking(second))
	press(m, "3")
	m.Update(asking(first, second)) // above the cursor, which stays where it was
	expectShown(t, m, "until it is revoked")
	m.Update(asking(first))
	press(m, "gA")
	expectDoing(t, m, "approving")
}

func TestARequestThatIsNotAllInViewIsShownBeforeItIsApproved(t *testing.T) {
	m := console(t, asking(request("r1", 2*time.Hour)))
	m.Update(tea.WindowSizeMsg{Width: 80, Height: 14})
	press(m, "3A")
	expectDoing(t, m, "")
	expectShown(t, m, "control is a shell")
	press(m, "y")
	expectDoing(t, m, "approving")
}

func TestBothSidesAreWarnedBeforeAGrantEnds(t *testing.T) {
	given := crowded().Grants[0]
	given.PaneName = "mine"
	for _, c := range []struct {
		grant       proto.Grant
		quiet, warn time.Duration
		row, want   string
	}{
		{given, 54 * time.Minute, 56 * time.Minute, "+bob 6m", "bob's control on here/mine ends in 4m; 4 then e extends it"},
		{held("g", access.Observe, time.Hour), 54 * time.Minute, 55 * time.Minute, "observe 6m", "your observe on far/watched ends in 5m; 4 then t asks bob"},
		{held("g", access.Observe, 100*time.Second), 79 * time.Second, 81 * time.Second, "observe 21s", "ends in 19s"},
	} {
		m := console(t, holding(c.grant))
		later(m, c.quiet)
		expectShown(t, m, c.row)
		expectNotShown(t, m, "ends in")
		later(m, c.warn)
		expectShown(t, m, c.want)
	}
}

func TestThereIsNoWarningIfNothingIsLost(t *testing.T) {
	wider := held("g2", access.Control, 2*time.Hour)
	wider.To, wider.On = "group:ops", access.AllPanes
	m := console(t, holding(held("g1", access.Observe, time.Hour), wider))
	later(m, 58*time.Minute)
	expectNotShown(t, m, "ends in")

	wider.Caps = access.View
	m.Update(holding(held("g1", access.Observe, time.Hour), wider))
	expectShown(t, m, "ends in 2m")
}

func TestTheWarningsKeysExtendThatGrant(t *testing.T) {
	fleet := holding(held("g0", access.Observe, 24*time.Hour), crowded().Grants[0])
	m := console(t, fleet)
	later(m, 57*time.Minute)
	press(m, "4e")
	expectShown(t, m, "Change bob's control")
	press(m, "\r")
	expectDoing(t, m, "changing the grant")

	m = console(t, fleet) // with time to spare, Enter alone must not move the end
	press(m, "4je\r")
	expectShown(t, m, "nothing is changed yet")
}

func TestTheAskerIsToldTheAnswer(t *testing.T) {
	own := proto.AccessRequest{ID: "r1", Machine: "far", MachineID: "m-far", From: "ada", FromID: "u1", Caps: access.Control, On: "pane:p-watched", PaneName: "watched"}
	again := own
	again.ID = "r2"
	down := asking()
	down.ServerError = proto.Errorf(proto.CodeUnreachable, "the server is down")

	m := console(t, asking(own))
	expectShown(t, m, "Attention ▲2")
	press(m, "4")
	expectShown(t, m, "pending")
	for _, fleet := range []client.Fleet{down, asking(own), asking(again)} {
		m.Update(fleet)
		expectNotShown(t, m, "not approved")
	}
	m.Update(holding(held("g", access.Control, time.Hour)))
	press(m, "2") // already on its way
	expectShown(t, m, "bob approved your request: you hold control on far/watched for 1h")
	later(m, time.Minute)
	press(m, "j")
	expectNotShown(t, m, "approved")

	m = console(t, asking(own))
	m.Update(asking())
	expectShown(t, m, "your request for control on far/watched was not approved")

	m = console(t, asking(own))
	press(m, "4xy")
	m.Update(asking())
	expectNotShown(t, m, "not approved")
}

func TestPanesShowWhoIsThere(t *testing.T) {
	fleet := crowded()
	p := &fleet.Panes[0]
	p.Viewers, p.Keyboard, p.Suspended = []string{"ada", "bob", "ada"}, "bob", true
	m := console(t, fleet)
	m.Update(tea.WindowSizeMsg{Width: 130, Height: 30})
	for _, text := range []string{"suspended +bob 1h", "*bob ada", "keyboard: bob", "p resume"} {
		expectShown(t, m, text)
	}
}

func TestTheTopLineNamesTheContextOnlyAmongSeveral(t *testing.T) {
	fleet := crowded()
	fleet.Me.Context = "day-job"
	m := console(t, fleet)
	m.env.Contexts = []client.Membership{fleet.Me}
	expectShown(t, m, "ada@here  day-job  ● connected")
	expectNotShown(t, m, "day-job \n")
	m.env.Contexts = append(m.env.Contexts, client.Membership{Context: "club"})
	expectShown(t, m, "day-job \n")
}

func TestALogIsReadAgainOnlyWhenItMayHaveGrown(t *testing.T) {
	fleet := crowded()
	m := console(t, fleet)
	reads := func(do func()) bool {
		before := m.reading
		do()
		if m.reading != nil && m.reading.cancel != nil {
			m.Update(answer{m.reading, func() {}})
		}
		return m.reading != before
	}
	busy, suspended := crowded(), crowded()
	busy.Panes[0].State, suspended.Panes[0].Suspended = proto.Working, true
	for _, step := range []struct {
		what string
		do   func()
		want bool
	}{
		{"opening it", func() { press(m, "7") }, true},
		{"a pane changing state", func() { m.Update(busy); later(m, 2*time.Second) }, false},
		{"ten seconds here", func() { later(m, 11*time.Second) }, true},
		{"a suspension, at once", func() { m.Update(suspended) }, false},
		{"a suspension, a second on", func() { later(m, 12*time.Second) }, true},
		{"turning to another machine's", func() { press(m, "[") }, true},
		{"an hour there", func() { later(m, time.Hour) }, false},
		{"r", func() { press(m, "r") }, true},
	} {
		if got := reads(step.do); got != step.want {
			t.Errorf("after %s, read is %v", step.what, got)
		}
	}
}

func TestKeysWaitUntilTheListShowsAChange(t *testing.T) {
	m, fleet := console(t, crowded()), crowded()
	m.apply(view.Outcome{Until: func() bool { return m.env.Fleet.Panes[0].Suspended }})
	press(m, "p")
	fleet.Panes[0].Suspended = true
	m.Update(fleet)
	expectShown(t, m, "Resume here/mine")
}
