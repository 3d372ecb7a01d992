package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/claws"
	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui"
)

func load(t *testing.T, text string) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), fileName)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestAnOrdinaryFileReadsLikeACleanOne(t *testing.T) {
	const clean = "format = 1\n[panes]\nscrollback = 50_000\n[log]\nenabled = false\nmax_size = \"1.5 GB\"\nmax_age = \"1w\"\n[attach]\nprefix = \"C-a\"\nmouse = false\n" +
		"keyboard_idle = \"1m\"\n[remote]\nceiling = [\"observe\", \"ports\"]\nmin_protocol = 2\n[limits]\nattachments = 4\n[audit]\nmax_size = \"1MiB\"\nkeep = 3\n" +
		"[alerts]\nafter = \"5m\"\ndone = false\nbell = false\n[events]\nkeep = 70\n" +
		"[claws]\nexec_timeout = \"90s\"\npoll_limit = 20\nmax_events = 50\nmax_output = 4096\nmax_copy = \"2MiB\"\n"
	want := Config{
		daemon.Config{
			Scrollback: 50000, NoLog: true, LogSize: 1.5e9, LogAge: 7 * 24 * time.Hour, KeyboardIdle: time.Minute,
			Attachments: 4, Ceiling: access.Observe | access.Ports, MinProtocol: 2, AuditSize: 1 << 20, AuditKeep: 3, EventsKeep: 70,
			Alerts: daemon.Alerts{After: 5 * time.Minute, SkipDone: true},
		},
		tui.Settings{Prefix: screen.Key{Code: 'a', Mod: screen.Ctrl}, NoMouse: true, NoBell: true},
		claws.Config{ExecTimeout: 90 * time.Second, PollLimit: 20, MaxEvents: 50, MaxOutput: 4096, MaxCopy: 2 << 20},
	}
	for _, text := range []string{
		clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "  \r\n\r\n"), strings.ReplaceAll(strings.ToUpper(clean), "FALSE", "false"),
		strings.Replace(clean, `["observe", "ports"]`, `"Observe, ports"`, 1),
	} {
		if got, err := load(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gave %+v, %v", text, got, err)
		}
	}
}

func TestAnEmptyCeilingAllowsNothing(t *testing.T) {
	if got, err := load(t, "[remote]\nceiling = []"); err != nil || got.Daemon.Ceiling != 0 {
		t.Errorf("got %v, %v", got.Daemon.Ceiling, err)
	}
}

func TestABadFileNamesItsLine(t *testing.T) {
	for text, want := range map[string]string{
		"[log":                               "line 1",
		"\n[logs]\nenabled = true":           `line 2: "logs" is not a setting`,
		"[log]\nenabled = \"yes\"":           "line 2: write true or false",
		"[log]\n\nmax_size = \"1 KB\"":       `line 3: "1 KB" is not a size`,
		"[log]\nmax_size = \"9 yards\"":      "line 2",
		"[log]\nmax_age = 30":                `line 2: "30" is not a length of time`,
		"[panes]\nscrollback = -1":           "line 2",
		"[panes]\nscrollback = [1]":          "line 2",
		"[attach]\nprefix = \"a\"":           "line 2: a cannot be the prefix",
		"[attach]\nprefix = \"C-m\"":         "cannot be the prefix",
		"[attach]\nmouse = maybe":            `line 2: cannot read "mouse = maybe"`,
		"[remote]\n\nceiling = [\"obsrve\"]": "line 3: \"obsrve\" is not a capability; did you mean observe?",
		"[limits]\nattachments = 0":          "line 2",
		"[alerts]\nntfy = \"my-topic\"":      "line 2: that is not a URL",
		"[claws]\npoll_limit = 1001":         "line 2: \"1001\" is not a whole number from 1 to 1000",
		"[claws]\nmax_output = \"2MiB\"":     `line 2: "2MiB" is not a size`,
		"[claws]\nexec_timeout = 180000":     "line 2",
		"[claws]\npollLimit = 5":             `line 2: "claws.pollLimit" is not a setting`,
		"format = 2":                         "upgrade purser",
		"[\x00l\x00o\x00g\x00":               "save it as UTF-8",
		strings.Repeat("#", maxFile+1):       "over the limit",
	} {
		if got, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || !reflect.DeepEqual(got.Daemon, daemon.DefaultConfig()) || got.Claws != claws.DefaultConfig() {
			t.Errorf("%.40q gave %v, want %q", text, err, want)
		}
	}
}

func TestAPaneReadsTheSameFileAsItsLauncher(t *testing.T) {
	user := t.TempDir()
	for name, value := range map[string]string{"HOME": user, "XDG_STATE_HOME": "", "XDG_CONFIG_HOME": "", "PURSER_HOME": ""} {
		t.Setenv(name, value)
	}
	standard, _ := home.Default()
	outside := Path(standard)
	t.Setenv("PURSER_HOME", string(standard))
	if want := filepath.Join(user, ".config/purser/config.toml"); outside != want || Path(standard) != want {
		t.Errorf("the file is %s, and from a pane %s", outside, Path(standard))
	}
	if got := Path("/elsewhere"); got != "/elsewhere/config.toml" {
		t.Errorf("another home reads %s", got)
	}
}
