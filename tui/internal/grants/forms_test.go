package grants

import (
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/view"
)

func team(change ...func(*client.Fleet)) *view.Env {
	me, env := proto.Member{ID: "u1", Name: "ada"}, new(view.Env)
	mine := func(id, name string) proto.Machine {
		return proto.Machine{ID: id, Name: name, Mine: true, Custodian: "ada", Facts: proto.Facts{Ceiling: access.Operate.Implied()}}
	}
	fleet := client.Fleet{
		Me:       client.Membership{Team: "t", Member: me, MachineID: "m1"},
		Members:  []proto.Member{me, {ID: "u2", Name: "bob"}, {ID: "u3", Name: "cy"}, {ID: "u4", Name: "dee"}, {ID: "u5", Name: "eve", Deactivated: true}},
		Groups:   []proto.Group{{Name: "ops"}},
		Machines: []proto.Machine{mine("m1", "desk"), mine("m2", "web-1"), mine("m3", "web-2"), {ID: "m4", Name: "web-3", Custodian: "bob"}},
		Panes: []proto.Pane{
			{ID: "p1", Name: "one", MachineID: "m1"}, {ID: "p2", Name: "two", MachineID: "m1"},
			{ID: "p3", Name: "only", MachineID: "m2"}, {ID: "p4", Name: "app", MachineID: "m2"}, {ID: "p5", Name: "app", MachineID: "m3"},
		},
	}
	for _, change := range change {
		change(&fleet)
	}
	env.SetFleet(fleet)
	return env
}

// fill types into a form. A tab moves on, and a space ticks where it can.
func fill(f *form.Form, typed string) {
	for _, r := range typed {
		if command, ok := f.Commands()[map[rune]keys.Action{'\t': keys.NextField, ' ': keys.Tick, '>': keys.NextChoice}[r]]; ok {
			command.Run()
		} else {
			f.Input(tea.KeyPressMsg{Code: r, Text: string(r)})
		}
	}
}

func shown(f *form.Form) string { return ansi.Strip(strings.Join(f.Render(80, 21), "\n")) }

func TestWhoIsOfferedFirst(t *testing.T) {
	env := team(func(f *client.Fleet) {
		f.Grants = []proto.Grant{
			{MachineID: "m1", On: "pane:p1", To: "user:bob", By: "ada", Caps: access.Observe, CreatedAt: time.Unix(2, 0)},
			{MachineID: "m2", On: "pane:p3", To: "user:dee", By: "ada", Caps: access.Observe, CreatedAt: time.Unix(1, 0)},
		}
		f.Requests = []proto.AccessRequest{{MachineID: "m2", On: "pane:p4", From: "cy", Caps: access.Control}}
	})
	for on, want := range map[[2]string]string{
		{"m1", "p1"}: "dee cy group:ops bob", {"m1", "p2"}: "bob dee cy group:ops", {"m2", "p4"}: "cy bob dee group:ops",
	} {
		var names []string
		for _, o := range holders(env, on[0], access.Pane(on[1])) {
			names = append(names, o.Name)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("for %s the order is %s, want %s", on, got, want)
		}
	}
}

func TestSharingWarnsOnlyOfControl(t *testing.T) {
	env := team()
	f := shareForm(env, env.Here(), env.Fleet.Panes[0])
	if text := shown(f); !strings.Contains(text, "bob can watch, but not type") || strings.Contains(text, "shell") {
		t.Errorf("at first the form is\n%s", text)
	}
	f.Commands()[keys.ToggleControl].Run()
	if text := shown(f); !strings.Contains(text, "control is a shell as this user") {
		t.Errorf("with control the form is\n%s", text)
	}
	if fill(f, "bbo"); f.Submit().Err == nil || !strings.Contains(f.Submit().Err.Error(), "did you mean bob?") {
		t.Errorf("an unknown name gives %+v", f.Submit())
	}
}

func TestEveryFormOfTarget(t *testing.T) {
	for typed, want := range map[string]proto.GrantRequest{
		"":                                   {Machine: "m1", On: "pane:p1", Caps: access.Observe},
		"\t\t\ttwo\tc":                       {Machine: "m1", On: "pane:p2", Caps: access.Control},
		"\t\t\t*":                            {Machine: "m1", On: access.AllPanes, Caps: access.Observe},
		"\t\tm":                              {Machine: "m1", On: access.Machine, Caps: access.View},
		"\tweb-2\tm\to":                      {Machine: "m3", On: access.Machine, Caps: access.Operate},
		"\t\t>>\t/srv/a/../b/":               {Machine: "m1", On: "root:/srv/b", Caps: access.Observe},
		"\t\t>>>\ttwo\t8080":                 {Machine: "m1", On: "port:p2/8080", Caps: access.Ports},
		"\t\t>>>\t*":                         {Machine: "m1", On: "port:*", Caps: access.Ports},
		"\t\tc":                              {Machine: "m1", On: "runtime:*", Caps: access.View},
		"\t\tc\tc_abcdefghijkl\ti":           {Machine: "m1", On: "runtime:c_abcdefghijkl", Caps: access.Interact},
		"\t\tc>\tbrowser-profile:qa\tfiles ": {Machine: "m1", On: "browser-profile:qa", Caps: access.Observe | access.Files},
		"\tweb-*":                            {Machine: "web-*", On: "pane:app", Caps: access.Observe},
	} {
		d := newDraft(team(), "")
		fill(d.form, typed)
		want.To, want.TTLSeconds = "user:bob", 3600
		if got, err := d.request(); err != nil || got != want {
			t.Errorf("%q gives %+v (%v), want %+v", typed, got, err, want)
		}
	}
}

func TestOnlyCapabilitiesThatFitAreOffered(t *testing.T) {
	for _, typed := range []string{"\t\t\t\t", "\t\tm\t", "\t\tf\t/srv\t", "\t\t>>>\t\t80\t", "\t\tc\t\t"} {
		d := newDraft(team(), "")
		fill(d.form, typed)
		var offered access.Caps
		for range 7 {
			fill(d.form, ">")
			offered |= d.terms.caps()
		}
		if on, err := d.target(); err != nil || offered != on.Grantable() {
			t.Errorf("on %s (%v) the form offers %s", on, err, offered)
		}
	}
}

func TestBadInputSaysWhatToWrite(t *testing.T) {
	for typed, want := range map[string]string{
		"\tweb-3":                   "nothing matches",
		"\tdb-*":                    "nothing matches",
		"\tweb-*\t\tonly":           "nothing matches",
		"eve":                       "nothing matches",
		"\t\tf\treports":            "whole path",
		"\t\t>>>\t\t70000":          "1 to 65535",
		"\t\tc>\tpnae:x":            `did you mean "pane:x"`,
		"\t\tc>\tkiosk:a\tobserve ": "needs a capability",
		"\t\t\t\t\tsoon":            "or never",
	} {
		d := newDraft(team(), "")
		if fill(d.form, typed); d.submit().Err == nil || !strings.Contains(d.submit().Err.Error(), want) {
			t.Errorf("%q gives %v, want %q", typed, d.submit().Err, want)
		}
	}
}

func TestAGlobWarnsOnceForMachinesThatAreAlike(t *testing.T) {
	d := newDraft(team(), "")
	fill(d.form, "\tweb-*\t\t\tc")
	if notes := d.notes(); len(notes) != 2 || !strings.Contains(notes[1].Text, "web-1 (and 1 more)") {
		t.Errorf("the notes are %+v", notes)
	}
}

func TestNeverIsNotAUsualLifetime(t *testing.T) {
	var seen []string
	for text := nextLifetime("never"); !slices.Contains(seen, text); text = nextLifetime(text) {
		if _, err := proto.ParseDuration(text); err != nil {
			t.Error(err)
		}
		seen = append(seen, text)
	}
}
