package proto_test

import (
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/purserhq/purser/proto"
)

func TestIDs(t *testing.T) {
	id := proto.NewID('p')
	if !proto.IsID(id) || id[0] != 'p' || id == proto.NewID('p') {
		t.Errorf("got %q", id)
	}
	for _, not := range []string{"", id[:13], id + "a", "P" + id[1:], "p-" + id[2:], "p_aaaaa/aaaaaa", "p_aaaaa1aaaaaa"} {
		if proto.IsID(not) {
			t.Errorf("%q passes for an id", not)
		}
	}
}

func TestCheckName(t *testing.T) {
	for want, names := range map[proto.Code][]string{
		"":                 {"a", "web-1.prod", "ann+ci@example.com", "構築", "e\u0301", strings.Repeat("é", proto.MaxName)},
		proto.CodeInvalid:  {"", "-a", "a b", "a/b", "a:b", "*", "a\x1b", "a\u202e", "\xff", proto.NewID('m')},
		proto.CodeTooLarge: {strings.Repeat("a", proto.MaxName+1)},
	} {
		for _, name := range names {
			if err := proto.CheckName("pane", name); proto.CodeOf(err) != want {
				t.Errorf("%q: got %v, want %q", name, err, want)
			}
		}
	}
}

func TestClean(t *testing.T) {
	for text, want := range map[string]string{
		" a\nb\tc\u2028d ":     "a b c d",
		"\x1b[2J\a\r\u009bok":  "[2Jok",
		"gpj\u202e.exe":        "gpj.exe",
		"a\xffb":               "a\ufffdb",
		"日本語日本語":               "日本語",
		"0123456789 and on ..": "0123456789",
	} {
		if got := proto.Clean(text, 10); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzClean(f *testing.F) {
	f.Add("a\x1b]0;\xff\u202e日本語\n", uint8(9))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		limit := int(size)
		got := proto.Clean(text, limit)
		if len(got) > limit || !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) || proto.Clean(got, limit) != got {
			t.Fatalf("%q became %q", text, got)
		}
	})
}

func TestParseDuration(t *testing.T) {
	const day = 24 * time.Hour
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1H 30m": 90 * time.Minute, "2d": 2 * day, "1.5d": 36 * time.Hour, "1w2d3h": 9*day + 3*time.Hour, "5ms": 5 * time.Millisecond,
		"": 0, "0s": 0, "15": 0, "-5m": 0, "1d-1h": 0, "-1d48h": 0, "d": 0, "soon": 0, "nand": 0, "infw": 0, "99999999w": 0,
	} {
		if got, err := proto.ParseDuration(text); got != want || (proto.CodeOf(err) == proto.CodeInvalid) != (want == 0) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestFormatDuration(t *testing.T) {
	for d, want := range map[time.Duration]string{
		-time.Hour: "0s", 45 * time.Second: "45s", time.Minute - time.Millisecond: "1m", time.Hour - time.Second: "1h",
		90 * time.Minute: "1h30m", 24*time.Hour - time.Second: "1d", 75 * time.Hour: "3d3h",
	} {
		if got := proto.FormatDuration(d); got != want {
			t.Errorf("%v: got %q, want %q", d, got, want)
		}
	}
}
