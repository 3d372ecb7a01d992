package home_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purserhq/purser/proto/home"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantMode(t *testing.T, path string, want os.FileMode) {
	t.Helper()
	info, err := os.Stat(path)
	check(t, err)
	if got := info.Mode().Perm(); got != want {
		t.Errorf("%s has mode %v, want %v", path, got, want)
	}
}

func TestDefault(t *testing.T) {
	relative, err := filepath.Abs("here")
	check(t, err)
	for _, c := range []struct{ purser, xdg, user, want string }{
		{"/p", "/x", "/u", "/p"},
		{"here", "/x", "/u", relative},
		{"", "/x", "/u", "/x/purser"},
		{"", "", "/u", "/u/.local/state/purser"},
		{"", "", "", ""},
	} {
		t.Setenv("PURSER_HOME", c.purser)
		t.Setenv("XDG_STATE_HOME", c.xdg)
		t.Setenv("HOME", c.user)
		if got, err := home.Default(); string(got) != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestALongHomeKeepsItsSocketElsewhere(t *testing.T) {
	if got := home.Dir("/short").Socket(); got != "/short/daemon.sock" {
		t.Errorf("got %s", got)
	}
	dir := home.Dir(filepath.Join(t.TempDir(), strings.Repeat("long", 30)))
	if len(dir.Socket()) >= 104 || dir.Socket() == (dir+"er").Socket() {
		t.Fatalf("got %s", dir.Socket())
	}
	t.Cleanup(func() { check(t, os.Remove(dir.SocketDir())) })
	check(t, os.Mkdir(string(dir), 0o755))
	check(t, dir.Prepare())
	wantMode(t, string(dir), 0o700)
	wantMode(t, dir.SocketDir(), 0o700)

	check(t, os.Remove(dir.SocketDir()))
	check(t, os.Symlink(t.TempDir(), dir.SocketDir()))
	if err := dir.Prepare(); err == nil {
		t.Error("a link was taken for the socket directory")
	}
}

func TestStateFiles(t *testing.T) {
	type state struct{ Name string }
	path := filepath.Join(t.TempDir(), "state.json")
	if _, found, err := home.Load[state](path, 2); found || err != nil {
		t.Fatalf("a missing file gave %v, %v", found, err)
	}
	check(t, home.Save(path, 2, state{"old"}))
	check(t, home.Save(path, 2, state{"new"}))
	wantMode(t, path, 0o600)
	if got, found, err := home.Load[state](path, 3); got.Name != "new" || !found || err != nil {
		t.Errorf("got %v, %v, %v", got, found, err)
	}
	if _, _, err := home.Load[state](path, 1); err == nil || !strings.Contains(err.Error(), "upgrade") {
		t.Errorf("a newer format gave %v", err)
	}
	for _, damage := range []string{"", `{"format":2,"sta`, `{"format":2}`, `{"format":2,"state":7}`} {
		check(t, os.WriteFile(path, []byte(damage), 0o600))
		if _, _, err := home.Load[state](path, 2); err == nil || !strings.Contains(err.Error(), "damaged") {
			t.Errorf("%q gave %v", damage, err)
		}
	}
}
