package access_test

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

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

func TestSlipsNameTheNearMatch(t *testing.T) {
	for typed, want := range map[string]string{"contorl": "control?", "observe,veiw": "view?", "watch": "observe?", "fly": "the capabilities are"} {
		if _, err := access.ParseCaps(typed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", typed, err)
		}
	}
	for typed, want := range map[string]string{
		"pnae:build": `"pane:build"?`, "panes:*": `"pane:*"?`, "ports": `"port:*"?`, "chat:a": `"runtime:a"?`, "folder:/a": `"root:/a"?`, "root:/a/*": `"root:/a"?`,
		"root:a": "whole path", "port:a/0": "1 to 65535", "port:a/*": "1 to 65535", "port:*/80": "1 to 65535", "pane:web-*": "no pattern", "runtime:a#b": "no pattern",
		"pane:": "use pane:NAME", "": "use pane:NAME", "build": "use pane:NAME", "a b:c": "use pane:NAME", "notes:\x1b[2J": "use pane:NAME", "root:/" + strings.Repeat("x", 5000): "at most",
	} {
		if got, err := access.ParseTarget(typed); got != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %q, %v", typed, got, err)
		}
	}
}

func TestTargets(t *testing.T) {
	for text, want := range map[string]struct {
		target    access.Target
		grantable string
	}{
		" * ": {"*", "view,operate"}, "PANE:*": {"pane:*", "view,observe,interact,control"}, "pane:Build": {"pane:Build", "view,observe,interact,control"},
		"runtime:c": {"runtime:c", "view,observe,interact"}, "runtime:*": {"runtime:*", "view"},
		"root:/a//b/../c/": {"root:/a/c", "view,observe,files"}, "root:*": {"root:*", "view,observe,files"},
		"port:web/080": {"port:web/80", "view,ports"}, "port:*": {"port:*", "view,ports"},
		"browser-profile:My work": {"browser-profile:My work", "view,observe,interact,control,files,ports"},
	} {
		got, err := access.ParseTarget(text)
		if got != want.target || err != nil || got.Check(0) == nil {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
		for one := access.View; one <= access.Operate; one <<= 1 {
			if err := got.Check(one); (err == nil) != (caps(want.grantable)&one != 0) || err != nil && !strings.HasSuffix(err.Error(), strings.ReplaceAll(want.grantable, ",", ", ")) {
				t.Errorf("%s on %s: %v", one, got, err)
			}
		}
	}
	if got := access.Target("port:web/80").WithPane("p_1"); got != "port:p_1/80" || access.AllPanes.WithPane("x") != access.AllPanes {
		t.Errorf("got %s", got)
	}
}

func TestDecide(t *testing.T) {
	now := time.Unix(1e9, 0)
	soon, later := now.Add(time.Minute), now.Add(time.Hour)
	rules := access.Rules{Custodian: "ann", Groups: map[string][]string{"ops": {"cy"}}, Grants: []access.Grant{
		{ID: "short", To: "bob", Caps: access.Control, On: "pane:a", Expires: soon},
		{ID: "long", To: "bob", Caps: access.Observe, On: "pane:a", Expires: later},
		{ID: "over", To: "bob", Caps: access.Control, On: "pane:b", Expires: now},
		{ID: "all", To: "ops", Caps: access.Control, On: access.AllPanes},
		{ID: "nobody's", Caps: access.Operate, On: access.Machine},
	}}
	const everything, control = access.Operate<<1 - 1, access.Control<<1 - 1
	for _, c := range []struct {
		ceiling access.Caps
		who     access.Principal
		need    access.Caps
		on      access.Target
		want    access.Decision
		reason  string
	}{
		{access.Operate, access.Principal{ID: "ann"}, access.Operate, "*", access.Decision{Allowed: true, Held: everything}, ""},
		{0, access.Principal{Local: true}, access.Operate, "*", access.Decision{Allowed: true, Held: everything}, ""},
		{access.Control, access.Principal{ID: "ann"}, access.Operate, "*", access.Decision{Held: control, Missing: access.Operate, Capped: true}, "remote.ceiling"},
		{access.Operate, access.Principal{ID: "bob"}, access.Control, "pane:a", access.Decision{Allowed: true, Held: control, Grant: "short", Until: soon}, ""},
		{access.Operate, access.Principal{ID: "bob"}, access.Observe, "pane:a", access.Decision{Allowed: true, Held: control, Grant: "long", Until: later}, ""},
		{access.Operate, access.Principal{ID: "bob"}, access.Operate, "pane:a", access.Decision{Held: control, Missing: access.Operate}, "`purser request m --on '*' --caps operate`"},
		{access.Operate, access.Principal{ID: "bob"}, access.Control, "pane:b", access.Decision{Missing: access.Control, Expired: true, Grant: "over"}, "expired; ask for a new one with `purser request m/b --caps control`"},
		{access.Operate, access.Principal{ID: "bob"}, access.Files, "root:/it's", access.Decision{Missing: access.Files}, `--on 'root:/it'\''s' --caps files`},
		{access.Operate, access.Principal{ID: "cy"}, access.Control, "pane:c", access.Decision{Allowed: true, Held: control, Grant: "all"}, ""},
		{access.Operate, access.Principal{ID: "cy"}, 0, "pane:c", access.Decision{Held: control}, "needs"},
		{access.Operate, access.Principal{ID: "ops"}, access.View, "pane:c", access.Decision{Missing: access.View}, "needs view"},
		{access.Operate, access.Principal{Name: "ann"}, access.View, "pane:a", access.Decision{Missing: access.View}, "needs view"},
	} {
		got := access.Decide(access.NewPolicy(rules, c.ceiling), c.who, c.need, c.on, now)
		if reason := got.Reason("m", c.on); got != c.want || got.Allowed != (reason == "") || !strings.Contains(reason, c.reason) {
			t.Errorf("%+v: got %+v, because %q", c, got, reason)
		}
	}
	policy := access.NewPolicy(rules, access.Operate)
	if got := policy.NextExpiry(now); !got.Equal(soon) || !policy.NextExpiry(later).IsZero() {
		t.Errorf("the next expiry is %v", got)
	}
	if new(access.Policy).Owns(access.Principal{}) {
		t.Error("nobody owns a machine without a custodian")
	}
}

// apart returns t with each of its clocks moved by its own amount, as a suspend or a step does. The
// time package has no way to say that.
func apart(t *testing.T, from time.Time, wall, monotonic time.Duration) time.Time {
	moved := from.Add(wall)
	(*struct{ _, monotonic int64 })(unsafe.Pointer(&moved)).monotonic += int64(monotonic - wall)
	if moved.Sub(from) != monotonic || moved.Round(0).Sub(from.Round(0)) != wall {
		t.Fatal("time.Time is laid out otherwise")
	}
	return moved
}

// Case 38.
func TestEitherClockEndsAGrant(t *testing.T) {
	now := time.Now()
	g := access.Grant{Expires: now.Add(time.Hour)}
	if g.Live(apart(t, now, 2*time.Hour, time.Minute)) || g.Live(apart(t, now, -time.Hour, 2*time.Hour)) || !g.Live(apart(t, now, -time.Hour, time.Minute)) {
		t.Error("a grant outlasts a suspend or a clock set back, or ends early")
	}
}

func TestLocalNeverTravels(t *testing.T) {
	var who access.Principal
	if err := json.Unmarshal([]byte(`{"id":"eve","Local":true,"local":true,"-":true}`), &who); err != nil || who.Local {
		t.Errorf("got %+v, %v", who, err)
	}
}

// The model is the table of capabilities and targets, written out without the package's own arithmetic.
func TestDecideAgreesWithAModel(t *testing.T) {
	all := []string{"view", "observe", "interact", "control", "files", "ports", "operate"}
	includes := map[string][]string{
		"view": all[:1], "observe": all[:2], "interact": all[:3], "control": all[:4],
		"files": {"view", "observe", "files"}, "ports": {"view", "ports"}, "operate": all,
	}
	questions := []access.Target{
		"*", "pane:a", "pane:b", access.Chat("c", "one"), access.Chat("c", "two"), "root:/", "root:/srv", "root:/srv/a/b", "root:/srv2", "root:/srv/../etc",
		"port:a/80", "port:a/8080", "port:b/80", "notes:x", "notes:y", "browser-profile:x",
	}
	// Each form of grant: what it can carry, and what it reaches. Every grant on the chat was made in "one".
	forms := map[access.Target]struct {
		carries []string
		reaches []access.Target
	}{
		"*":         {[]string{"view", "operate"}, slices.Concat(questions[:9], questions[10:])},
		"pane:*":    {all[:4], questions[1:3]},
		"pane:a":    {all[:4], questions[1:2]},
		"runtime:*": {all[:1], questions[3:5]},
		"runtime:c": {all[:3], questions[3:4]},
		"root:*":    {includes["files"], questions[5:9]},
		"root:/":    {includes["files"], questions[5:9]},
		"root:/srv": {includes["files"], questions[6:8]},
		"port:*":    {includes["ports"], questions[10:13]},
		"port:a/80": {includes["ports"], questions[10:11]},
		"notes:*":   {all[:6], questions[13:15]},
		"notes:x":   {all[:6], questions[13:14]},
		"nonsense":  {},
	}
	now := time.Unix(1e9, 0)
	someCaps := rapid.SliceOfN(rapid.SampledFrom(all), 0, 3)
	grants := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) access.Grant {
		return access.Grant{
			To:      rapid.SampledFrom([]string{"bob", "cy", "ops", ""}).Draw(t, "to"),
			Caps:    caps(strings.Join(someCaps.Draw(t, "caps"), ",")),
			On:      rapid.SampledFrom(slices.Sorted(maps.Keys(forms))).Draw(t, "on"),
			Expires: rapid.SampledFrom([]time.Time{{}, now.Add(-1), now, now.Add(1)}).Draw(t, "expires"),

			Conversation: "one",
		}
	}), 0, 12)
	for seed := range 600 {
		ceiling := []string{"operate"}
		if seed%3 == 0 {
			ceiling = someCaps.Example(seed)
		}
		rules := access.Rules{Custodian: "ann", Grants: grants.Example(seed), Groups: map[string][]string{"ops": {"bob", "dee"}}}
		policy := access.NewPolicy(rules, caps(strings.Join(ceiling, ",")))
		for id, holders := range map[string][]string{"bob": {"bob", "ops"}, "cy": {"cy"}, "dee": {"ops"}, "eve": nil, "": nil} {
			who, reaches := access.Principal{ID: id}, false
			for _, target := range questions {
				var held []string
				var given, visited access.Caps
				for _, g := range rules.Grants {
					if !slices.Contains(holders, g.To) || !g.Expires.IsZero() && !g.Expires.After(now) {
						continue
					}
					given |= g.Gives(target)
					for _, name := range g.Caps.Names() {
						if !slices.Contains(forms[g.On].carries, name) || !slices.Contains(forms[g.On].reaches, target) {
							continue
						} else if g.On == "*" && slices.Contains(questions[13:], target) {
							name = "view"
						}
						held = append(held, includes[name]...)
					}
				}
				policy.Through(who, target, now, func(_ *access.Grant, gives access.Caps) { visited |= gives })
				if want := caps(strings.Join(held, ",")); given != want || visited != want {
					t.Fatalf("seed %d: %q holds %v on %s, but is given %v, and through grants %v", seed, id, held, target, given, visited)
				}
				reaches = reaches || len(held) > 0
				held = slices.DeleteFunc(held, func(name string) bool {
					return !slices.ContainsFunc(ceiling, func(top string) bool { return slices.Contains(includes[top], name) })
				})
				for _, need := range all {
					got := access.Decide(policy, who, caps(need), target, now)
					if got.Allowed != slices.Contains(held, need) || got.Held != caps(strings.Join(held, ",")) {
						t.Fatalf("seed %d: %q needs %s on %s and holds %v, but got %+v", seed, id, need, target, held, got)
					}
				}
			}
			if policy.Reaches(who, now) != reaches {
				t.Fatalf("seed %d: Reaches(%q) is not %v", seed, id, reaches)
			}
		}
	}
}
