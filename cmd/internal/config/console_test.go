package config

import (
	"strings"
	"testing"
)

func TestKeysAreReadInAnySpelling(t *testing.T) {
	for _, text := range []string{
		"[keys]\nclose = \"C-x\"\ndown = [\"C-n\", \"Down\"]\nnew-pane = \"N\"\n",
		"\ufeff[keys]\r\nCLOSE = \"ctrl+x\"\r\ndown = [\r\n\"C-n\",\r\n\"↓\"]\r\nnew_pane = \"N\"\r\n",
		"keys = {close = \"Ctrl-X\", down = \"C-n\", new-pane = \"N\"}",
	} {
		if c, err := load(t, text); err != nil || c.Console.Keys == nil || len(c.Console.Keys.Changes) != 3 {
			t.Errorf("%q gave %+v, %v", text, c.Console.Keys, err)
		}
	}
	if _, err := load(t, "[keys]\nwatch = \"y\"\ncopy = \"v\"\n"); err != nil {
		t.Errorf("swapping two keys: %v", err)
	}
}

func TestABadConsoleSettingNamesItsLine(t *testing.T) {
	for line, want := range map[string]string{
		`clsoe = "X"`:                       `line 4: "clsoe" is not an action; did you mean`,
		`accept = "X"`:                      `line 4: "accept" is not an action`,
		`close = "Cmd-x"`:                   `line 4: "Cmd-x" is not a key`,
		`close = "C-i"`:                     "line 4: a terminal sends Ctrl-I as another key",
		`close = []`:                        "line 4: close has no key",
		"down = \"j\"\nclose = \"j\"":       "line 5: j would be both close and down",
		`close = "V"`:                       "line 4: V would be both close and watch",
		"next-pane = \"n\"\ndetach = \"n\"": "line 5: n would be both detach and next-pane",
		`detach = "C-]"`:                    "line 4: Ctrl-] is the prefix",
		"[console]\nglyphs = \"fancy\"":     `line 5: "fancy" is not a choice`,
	} {
		if c, err := load(t, "# mine\n[keys]\nwatch = \"V\"\n"+line+"\n"); err == nil || !strings.Contains(err.Error(), want) || c.Console.Keys != nil {
			t.Errorf("%s gave %v, want %s", line, err, want)
		}
	}
}
