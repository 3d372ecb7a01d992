package alert

import (
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

func fleetOf(panes ...proto.Pane) client.Fleet {
	return client.Fleet{Me: client.Membership{Member: proto.Member{Name: "ada"}}, Machines: []proto.Machine{{Online: true}}, Panes: panes}
}

func waiting(name string) proto.Pane {
	return proto.Pane{ID: name, Name: name, Machine: "m", Attention: true, State: proto.NeedsYou}
}

func TestEachNewItemIsToldOnceAndNoFasterThanTheGap(t *testing.T) {
	a, start := New(nil, func(string) string { return "" }), time.Now()
	a.Use(Options{NoTitle: true})
	old, b, c, d := waiting("old"), waiting("b"), waiting("c"), waiting("d")
	seen, claimed, snoozed := waiting("seen"), waiting("claimed"), waiting("snoozed")
	seen.BeingSeen, claimed.ClaimedBy, snoozed.Attention, snoozed.SnoozedUntil = true, new("grace"), false, &start
	for i, step := range []struct {
		at, wait time.Duration
		fleet    client.Fleet
		want     string
	}{
		{0, 0, fleetOf(old), ""},
		{0, 0, fleetOf(old, seen, claimed, snoozed), ""},
		{0, 0, fleetOf(old, b), "\a\x1b]9;Purser: m/b: needs-you\x1b\\"},
		{time.Second, gap - time.Second, fleetOf(old, b, c, d), ""},
		{gap, 0, fleetOf(old, b, c, d), "\a\x1b]9;Purser: m/c: needs-you (and 1 more)\x1b\\"},
		{time.Hour, 0, fleetOf(old, b, c, d), ""},
	} {
		wait := a.take(step.fleet, start.Add(step.at))
		if got := string(a.Drain()); got != step.want || wait != step.wait {
			t.Errorf("step %d: wrote %q and waits %v, want %q and %v", i, got, wait, step.want, step.wait)
		}
	}
}

func TestNotificationsSuitTheTerminalAndStayInert(t *testing.T) {
	p := waiting("p")
	p.Message = "a;b\x1b\\\a\u009c" + strings.Repeat("x", 10000)
	rest := "\\" + strings.Repeat("x", maxText-len("m/p: a;b\\"))
	for _, c := range []struct{ name, value, want string }{
		{"TERM", "xterm-kitty", "\x1b]99;;Purser: m/p: a;b" + rest + "\x1b\\"},
		{"TERM", "foot", "\x1b]777;notify;Purser;m/p: a,b" + rest + "\x1b\\"},
		{"TERM", "linux", ""},
		{"TMUX", "set", "\x1bPtmux;\x1b\x1b]9;Purser: m/p: a;b" + rest + "\x1b\x1b\\\x1b\\"},
	} {
		a := New(nil, func(name string) string { return map[string]string{c.name: c.value}[name] })
		a.Use(Options{NoBell: true, NoTitle: true})
		a.take(fleetOf(), time.Now())
		a.take(fleetOf(p), time.Now())
		if got := string(a.Drain()); got != c.want {
			t.Errorf("with %s=%s: wrote %q, want %q", c.name, c.value, got, c.want)
		}
	}
}
