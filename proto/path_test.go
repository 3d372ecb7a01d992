package proto

import (
	"encoding/json"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func oddPaths() []Path {
	pieces := []string{"a", " ", "\n", "\x1b[2J", "\xff", "\xc3", "\x80", "é", "漢", "😀", "\U0001F480", "\uFFFD", `\`, `\udc80`, `"`, "'", "$'", "\u202e", "\u009b", "\xed\xb2\x80", "<", "\t", "0"}
	random := rand.New(rand.NewPCG(1, 2))
	paths := make([]Path, 2000)
	for i := range paths {
		for range 1 + random.IntN(6) {
			paths[i] += Path(pieces[random.IntN(len(pieces))])
		}
	}
	return paths
}

func TestAPathSurvivesJSON(t *testing.T) {
	for _, p := range oddPaths() {
		var back File
		text, err := json.Marshal(File{Name: p})
		if err != nil || json.Unmarshal(text, &back) != nil || back.Name != p || !utf8.Valid(text) {
			t.Fatalf("%q became %s, and then %q: %v", p, text, back.Name, err)
		}
	}
	for text, want := range map[string]Path{`"\ud83d\udc80\udc80"`: "\U0001F480\x80", `"\\udcff\uDCFF"`: "\\udcff\xff", `"\ud800x"`: "\uFFFDx", `null`: ""} {
		var got Path
		if err := json.Unmarshal([]byte(text), &got); err != nil || got != want {
			t.Errorf("%s reads as %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestAShownPathIsInertAndBashReadsItBack(t *testing.T) {
	var script, want strings.Builder
	for _, p := range oddPaths() {
		shown := p.Show()
		for _, text := range []string{shown, strings.NewReplacer("\n", "", "\t", "").Replace(SpellOut(string(p)))} {
			if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }) {
				t.Fatalf("%q is shown as %q", p, text)
			}
		}
		if shown != string(p) {
			script.WriteString(`printf '%s\0' ` + shown + "\n")
			want.WriteString(string(p) + "\x00")
		}
	}
	if plain := Path("a report (final) 漢.txt"); plain.Show() != string(plain) {
		t.Errorf("an ordinary name is shown as %s", plain.Show())
	}
	bash := exec.Command("bash")
	if bash.Stdin = strings.NewReader(script.String()); bash.Err != nil {
		t.Skip("bash is not installed")
	}
	if got, err := bash.Output(); err != nil || string(got) != want.String() {
		t.Errorf("bash read other names back: %v", err)
	}
}

func TestFormatSize(t *testing.T) {
	for bytes, want := range map[int64]string{0: "0 B", 999: "999 B", 1000: "1.00 kB", 9996: "10.0 kB", 99_960: "100 kB", 999_600: "1.00 MB", 1 << 30: "1.07 GB", 1<<63 - 1: "9.22 EB"} {
		if got := FormatSize(bytes); got != want {
			t.Errorf("%d is %s, want %s", bytes, got, want)
		}
	}
}
