package main

import (
	"errors"
	"go/constant"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/cli"
)

// expect checks short pages. One that is sound wants "".
func expect(t *testing.T, name string, check func(page) []string, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if got := strings.Join(check(parsePage(name, text)), "\n"); (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}

func TestFigures(t *testing.T) {
	value := func(expression string) (constant.Value, error) {
		if n, ok := map[string]int64{"p.size": 1 << 20, "p.wait": 60e9, "p.count": 2000, "p.few": 4}[expression]; ok {
			return constant.MakeInt64(n), nil
		} else if expression == "p.text" {
			return constant.MakeString(":80"), nil
		}
		return nil, errors.New("no such constant")
	}
	check := func(p page) []string { return checkFigures(p, value) }
	expect(t, "docs/limits.md", check, map[string]string{
		"| 1 MiB<!--p.size--> in 60 s<!--p.wait-->; 2,000<!--p.count--> |": "",
		"| a minute<!--p.wait-->; four<!--p.few--> times |":                "",
		"| OSC 52, IPv6 /64, UTF-8, `5 s` and exit 6 |":                    "",
		"| 2 MiB<!--p.size--> |":                                           "says 2 MiB, and p.size is 1",
		"| a day<!--p.wait--> |":                                           "p.wait is 1m0s",
		"| 1 MB<!--p.size--> |":                                            "p.size is 1048576 bytes",
		"| 2,001<!--p.count--> |":                                          "p.count is 2000",
		"| 1 MiB<!--p.gone--> |":                                           "no such constant",
		"| 2,000<!--p.count-->; 16 |":                                      "16 is tied to no constant",
		"| 2,000<!--p.count-->x500 |":                                      "500 is tied to no constant",
		"| tabs | sixteen |":                                               "sixteen is tied to no constant",
		"| a minute |":                                                     "a minute is tied to no constant",
		"| 4<!--p.few--> rows<!--p.count--> |":                             "follows no figure",
	})
	expect(t, "README.md", check, map[string]string{
		"It exits 4, with status 403. <!-- a remark -->": "",
		"tmux waits 27 ms<!-- tmux's own -->":            "",
		"## Speed\nIt took 27 ms.":                       "",
		generatedFrom + "It waits 5 s.":                  "",
		generatedFrom + "five<!--p.few-->":               "p.few is 4",
		"## Speed\n## Next\nIt waits 5 s.":               "5 s is tied to no constant",
		"It keeps the latest 200.":                       "200 is tied to no constant",
		"16 machines at once":                            "16 is tied to no constant",
		"of 1,000 rows":                                  "1,000 is tied to no constant",
		"`:80`<!--p.text-->, 60,000 ms<!--p.wait-->":     "",
		"`:81`<!--p.text-->":                             `p.text is ":80"`,
		"80<!--p.text-->":                                "p.text is no number",
		"the last five\nminutes":                         "on the next line",
	})
	for _, untied := range []string{
		"The default is 40.", "It holds 500 panes.", "A maximum of 500.", "It has at most five.", "It may be 10 MB.", "It waits 5 min.", "Kept for 2 weeks.",
		"A 30-second timeout.", "It waits `5m` by default.", "The default is `30s`.", "of three letters or more", "They fit four times.",
	} {
		expect(t, "README.md", check, map[string]string{untied: "tied to no constant"})
	}
}

func TestCommandLines(t *testing.T) {
	tree := cli.Tree()
	expect(t, "README.md", func(p page) []string { return checkCommandLines(p, tree) }, map[string]string{
		"    purser new build --cwd x -- make --jobs 8  # --any": "",
		"`purser --context work ls --fleet | jq --raw-output`":   "",
		"`purser send x '--no flag' --key C-c` and `purser`":     "",
		"`purser daemon start\\|stop` or `purser COMMAND --foo`": "",
		"purser frobs, in prose":                                 "",
		"```text\npurser product 1\n```":                         "",
		"`purser frob`":                                          "no command frob",
		"`purser daemon start|halt`":                             "no command halt",
		"    id=$(purser new --colour red)":                      "has no --colour",
		"```\npurser ls && purser grep -Z x\n```":                "has no -Z",
		"`purser share PANE (--to WHO | --lnk)`":                 "has no --lnk",
		"`purser --context work lss`":                            "no command lss",
	})
}

func TestLinksAndStaleness(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a.md")
	if err := os.WriteFile(path, []byte("# The `server's` log\n\n    # a comment\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	expect(t, "a.md", func(p page) []string { return checkLinks(p, dir) }, map[string]string{
		"[x](a.md#the-servers-log) [y](#the-servers-log) [z](https://example.com/b.md) `f[0](b)`": "",
		"[x](b.md)":           "there is no b.md",
		"[x](a.md#a-comment)": "no heading",
	})
	for i, step := range []struct {
		text         string
		write, stale bool
	}{{"one", false, true}, {"one", true, false}, {"one", false, false}, {"two", false, true}} {
		if stale, err := regenerate(path, step.text, step.write); err != nil || stale != step.stale {
			t.Errorf("step %d gave %v, %v", i, stale, err)
		}
	}
}
