package grants

import (
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/view"
)

func team() *view.Env {
	me, env := proto.Member{ID: "u1", Name: "ada"}, new(view.Env)
	env.SetFleet(client.Fleet{
		Me:       client.Membership{Team: "t", Member: me},
		Members:  []proto.Member{me, {ID: "u2", Name: "bob"}},
		Machines: []proto.Machine{{ID: "m1", Name: "mine", Mine: true}, {ID: "m2", Name: "theirs", Custodian: "bob"}},
		Panes: []proto.Pane{
			{ID: "p1", Name: "one", MachineID: "m1"}, {ID: "p2", Name: "two", MachineID: "m1"}, {ID: "p3", Name: "three", MachineID: "m2"},
		},
	})
	return env
}

func TestSharingStartsAsWatchingThatPaneForAnHour(t *testing.T) {
	env := team()
	got, err := newDraft(env, &env.Fleet.Panes[1]).request()
	want := proto.GrantRequest{Machine: "m1", To: "user:bob", Caps: access.Observe, On: access.Pane("p2"), Lifetime: proto.Lifetime{TTLSeconds: 3600}}
	if err != nil || got != want {
		t.Errorf("the request is %+v (%v), want %+v", got, err, want)
	}
	if why := Share(env, env.Fleet.Panes[2]).Why; !strings.Contains(why, "ask bob") {
		t.Errorf("sharing someone else's pane says %q", why)
	}
}

func TestEveryChoiceIsValidAndAShellIsWarnedOf(t *testing.T) {
	d := newDraft(team(), nil)
	if len(d.targets) != 4 {
		t.Fatalf("the targets are %+v", d.targets)
	}
	for d.on.Index = range d.targets {
		d.follow()
		if d.caps().Has(access.Operate) {
			t.Error("changing the target widened the capability to operate")
		}
		for d.may.Index = range d.targets[d.on.Index].On.Grantable().Names() {
			request, _ := d.request()
			if err := request.On.Check(request.Caps); err != nil || request.Machine != "m1" {
				t.Errorf("the form offers %+v: %v", request, err)
			}
			notes := d.notes()
			if warned := strings.Contains(notes[len(notes)-1].Text, "a shell as your user"); warned != (request.Caps&(access.Control|access.Operate) != 0) {
				t.Errorf("%s: warned is %v", request.Caps, warned)
			}
		}
	}
}

func TestTheLifetime(t *testing.T) {
	for text, want := range map[string]proto.GrantRequest{"90s": {Lifetime: proto.Lifetime{TTLSeconds: 90}}, " Never": {Lifetime: proto.Lifetime{Forever: true}}, "soon": {}, "0": {}, " ": {}} {
		d := newDraft(team(), nil)
		d.lifetime.Input(tea.PasteMsg{Content: text})
		got, err := d.request()
		if got.TTLSeconds != want.TTLSeconds || got.Forever != want.Forever || (err != nil) != (want == proto.GrantRequest{}) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func TestWhereATeamIsHosted(t *testing.T) {
	for _, c := range []struct {
		network    bool
		port, want string
	}{{false, "7433", proto.DefaultListen}, {true, " 7433", "0.0.0.0:7433"}, {false, "65536", ""}, {true, "", ""}} {
		if got, err := listenAddress(c.network, c.port); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v gives %q, %v", c, got, err)
		}
	}
}
