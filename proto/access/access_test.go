package access_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/purserhq/purser/proto/access"
)

func caps(names string) access.Caps {
	c, _ := access.ParseCaps(names) // "" is the empty set
	return c
}

func TestImplied(t *testing.T) {
	for held, want := range map[string]string{
		"":         "",
		"view":     "view",
		"observe":  "view,observe",
		"interact": "view,observe,interact",
		"control":  "view,observe,interact,control",
		"files":    "view,observe,files",
		"ports":    "view,ports",
		"operate":  "view,observe,interact,control,files,ports,operate",
	} {
		if got := caps(held).Implied().String(); got != want {
			t.Errorf("%q implies %q, want %q", held, got, want)
		}
	}
	if access.Operate.Has(0) || access.Control.Has(access.Control|access.Files) {
		t.Error("Has admits the empty set, or a set held only in part")
	}
}

func TestCapsAsText(t *testing.T) {
	if got, err := access.ParseCaps(" Control,  OBSERVE "); err != nil || got != access.Control|access.Observe {
		t.Errorf("got %v, %v", got, err)
	}
	for _, bad := range []string{"", " , ", "observe,fly"} {
		if got, err := access.ParseCaps(bad); err == nil || got != 0 {
			t.Errorf("%q gave %v, %v", bad, got, err)
		}
	}
	read := access.Operate
	if err := json.Unmarshal([]byte(`["view","teleport"]`), &read); err != nil || read != access.View {
		t.Errorf("got %v, %v", read, err)
	}
	if got, err := json.Marshal([]access.Caps{0, access.Control | access.View}); err != nil || string(got) != `[[],["view","control"]]` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestTargets(t *testing.T) {
	for text, want := range map[string]access.Target{" * ": access.Machine, "PANE:*": access.AllPanes, "pane:Build": "pane:Build", "pane:": "", "root:/": "", "": ""} {
		if got, err := access.ParseTarget(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
	for _, c := range []struct {
		on   access.Target
		caps string
		ok   bool
	}{
		{"*", "view,operate", true}, {"*", "observe", false}, {"pane:*", "control", true}, {"pane:a", "view,interact", true},
		{"pane:a", "operate", false}, {"pane:a", "control,files", false}, {"pane:a", "", false}, {"moon:a", "view", false},
	} {
		if err := c.on.Check(caps(c.caps)); (err == nil) != c.ok {
			t.Errorf("%q on %s: %v", c.caps, c.on, err)
		}
	}
}

func TestDecide(t *testing.T) {
	now := time.Unix(1e9, 0)
	soon, later := now.Add(time.Minute), now.Add(time.Hour)
	policy := access.Policy{Custodian: "ann", Grants: []access.Grant{
		{ID: "short", To: "bob", Caps: access.Control, On: "pane:a", Expires: soon},
		{ID: "long", To: "bob", Caps: access.Observe, On: "pane:a", Expires: later},
		{ID: "over", To: "bob", Caps: access.Control, On: "pane:b", Expires: now},
		{ID: "all", To: "cy", Caps: access.Control, On: access.AllPanes},
		{ID: "too wide", To: "dee", Caps: access.Control, On: access.Machine},
		{ID: "nobody's", Caps: access.Operate, On: access.Machine},
	}}
	everything := access.Operate.Implied()
	for _, c := range []struct {
		who  access.Principal
		need access.Caps
		on   access.Target
		want access.Decision
	}{
		{access.Principal{ID: "ann"}, access.Operate, "*", access.Decision{Allowed: true, Held: everything}},
		{access.Principal{Local: true}, access.Operate, "*", access.Decision{Allowed: true, Held: everything}},
		{access.Principal{ID: "bob"}, access.Control, "pane:a", access.Decision{Allowed: true, Held: access.Control.Implied(), Grant: "short", Until: soon}},
		{access.Principal{ID: "bob"}, access.Observe, "pane:a", access.Decision{Allowed: true, Held: access.Control.Implied(), Grant: "long", Until: later}},
		{access.Principal{ID: "bob"}, access.Operate, "pane:a", access.Decision{Held: access.Control.Implied()}},
		{access.Principal{ID: "bob"}, access.View, "pane:b", access.Decision{Expired: true}},
		{access.Principal{ID: "bob"}, access.View, "pane:c", access.Decision{}},
		{access.Principal{ID: "cy"}, access.Control, "pane:c", access.Decision{Allowed: true, Held: access.Control.Implied(), Grant: "all"}},
		{access.Principal{ID: "cy"}, access.View, "*", access.Decision{}},
		{access.Principal{ID: "dee"}, access.View, "pane:a", access.Decision{}},
		{access.Principal{Name: "ann"}, access.View, "pane:a", access.Decision{}},
	} {
		got := access.Decide(policy, c.who, c.need, c.on, now)
		if got.Allowed != (got.Reason == "") || !got.Allowed && !strings.Contains(got.Reason, c.need.String()) {
			t.Errorf("%+v: the reason is %q", c, got.Reason)
		}
		if got.Reason = ""; got != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
	if got := policy.NextExpiry(now); !got.Equal(soon) || !policy.NextExpiry(later).IsZero() {
		t.Errorf("the next expiry is %v", got)
	}
	if (access.Policy{}).Owns(access.Principal{}) {
		t.Error("nobody owns a machine without a custodian")
	}
}

func TestLocalNeverTravels(t *testing.T) {
	var who access.Principal
	if err := json.Unmarshal([]byte(`{"id":"eve","Local":true,"local":true,"-":true}`), &who); err != nil || who.Local {
		t.Errorf("got %+v, %v", who, err)
	}
}

// The model is the table of capabilities, written out without the package's own arithmetic.
func TestDecideAgreesWithAModel(t *testing.T) {
	all := []string{"view", "observe", "interact", "control", "files", "ports", "operate"}
	onPane := map[string][]string{"view": all[:1], "observe": all[:2], "interact": all[:3], "control": all[:4]}
	gives := map[access.Target]map[string][]string{"*": {"view": all[:1], "operate": all}, "pane:*": onPane, "pane:a": onPane, "pane:b": onPane}
	covers := map[access.Target][]access.Target{"*": {"*", "pane:a", "pane:b"}, "pane:*": {"pane:a", "pane:b"}, "pane:a": {"pane:a"}, "pane:b": {"pane:b"}}
	now := time.Unix(1e9, 0)
	policies := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) access.Grant {
		return access.Grant{
			To:      rapid.SampledFrom([]string{"bob", "cy", ""}).Draw(t, "to"),
			Caps:    caps(strings.Join(rapid.SliceOfN(rapid.SampledFrom(all), 0, 3).Draw(t, "caps"), ",")),
			On:      rapid.SampledFrom([]access.Target{"*", "pane:*", "pane:a", "pane:b", "moon:a"}).Draw(t, "on"),
			Expires: rapid.SampledFrom([]time.Time{{}, now.Add(-1), now, now.Add(1)}).Draw(t, "expires"),
		}
	}), 0, 8)
	for seed := range 1000 {
		policy := access.Policy{Custodian: "ann", Grants: policies.Example(seed)}
		for _, id := range []string{"bob", "eve", ""} {
			who, reaches := access.Principal{ID: id}, false
			for _, target := range covers["*"] {
				var held []string
				for _, g := range policy.Grants {
					if id != "" && g.To == id && (g.Expires.IsZero() || g.Expires.After(now)) && slices.Contains(covers[g.On], target) {
						for _, name := range g.Caps.Names() {
							held = append(held, gives[g.On][name]...)
						}
					}
				}
				reaches = reaches || len(held) > 0
				for _, need := range all {
					got := access.Decide(policy, who, caps(need), target, now)
					if got.Allowed != slices.Contains(held, need) || got.Held != caps(strings.Join(held, ",")) {
						t.Fatalf("seed %d: %q needs %s on %s and holds %v, but got %+v", seed, id, need, target, held, got)
					}
				}
			}
			if access.Reaches(policy, who, now) != reaches {
				t.Fatalf("seed %d: Reaches(%q) is not %v", seed, id, reaches)
			}
		}
	}
}
