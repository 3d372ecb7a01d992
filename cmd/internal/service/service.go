// Package service puts a home's daemon in the care of the user's service manager, systemd or launchd.
//
// There are two units. The daemon's starts at boot. The keeper's is started only by the daemon, and
// nothing here ever stops it, so no install, restart or removal ends a pane.
package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/renameio/v2"

	"github.com/purserhq/purser/assets"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
)

// mark is in every file that is written here, and no other is replaced or removed.
const mark = "Written by `purser service install`, which replaces any edit."

// commandTimeout bounds each call to the manager.
const commandTimeout = 25 * time.Second

// manager is what differs between systemd and launchd.
type manager interface {
	// quote writes text, a program's path and variables as the units spell them.
	quote(text string) string
	program(path string) string
	environment(pairs []string) string
	// start returns the command that starts a unit, and does nothing to one that is running.
	start(u unit) []string
	running(ctx context.Context, u unit) bool
	// load makes the written units known, and the daemon's start at boot. Its error says what to run.
	load(ctx context.Context, s *Service, changed bool) error
	unload(ctx context.Context, s *Service, keeping bool)
	// problems lists what keeps the daemon from starting at boot.
	problems(ctx context.Context, s *Service) []string
}

type unit struct{ name, path, template string }

// Service is one home's pair of units, installed or not.
type Service struct {
	home           home.Dir
	kind           string
	manager        manager
	daemon, keeper unit
	// wants is the link that makes systemd start the daemon at boot.
	wants string
}

// For returns the service of a home.
func For(dir home.Dir) (*Service, error) { return forSystem(runtime.GOOS, dir) }

func forSystem(system string, dir home.Dir) (*Service, error) {
	user, err := os.UserHomeDir()
	if err != nil {
		return nil, proto.Errorf(proto.CodeFailed, "there is nowhere to keep a service's units; set HOME")
	}
	name := "purser"
	if string(dir) != filepath.Join(user, ".local", "state", "purser") {
		sum := sha256.Sum256([]byte(dir))
		name = fmt.Sprintf("purser-%x", sum[:4])
	}
	if system == "darwin" {
		agent := func(role string) unit {
			label := "com.purserhq." + name + "." + role
			return unit{label, filepath.Join(user, "Library", "LaunchAgents", label+".plist"), role + ".plist"}
		}
		return &Service{home: dir, kind: "launchd", manager: launchd{}, daemon: agent("daemon"), keeper: agent("keeper")}, nil
	}
	config := os.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(config) {
		config = filepath.Join(user, ".config")
	}
	units := filepath.Join(config, "systemd", "user")
	named := func(name, template string) unit { return unit{name, filepath.Join(units, name), template} }
	return &Service{
		home: dir, kind: "systemd", manager: systemd{}, wants: filepath.Join(units, "default.target.wants", name+".service"),
		daemon: named(name+".service", "daemon.service"), keeper: named(name+"-keeper.service", "keeper.service"),
	}, nil
}

// File is a unit as Write would write it.
type File struct {
	Path string `json:"path"`
	Text string `json:"text"`
}

// Files returns the keeper's unit and the daemon's, for this binary.
func (s *Service) Files() ([]File, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	env := []string{"PURSER_HOME=" + string(s.home)}
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME"} { // they say where config.toml is
		if value := os.Getenv(name); value != "" {
			env = append(env, name+"="+value)
		}
	}
	for _, text := range append([]string{self}, env...) {
		if !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl) {
			return nil, proto.Errorf(proto.CodeInvalid, "a unit cannot hold %q; use a path of printable characters", text)
		}
	}
	fill := strings.NewReplacer("{{mark}}", mark, "{{daemon}}", s.daemon.name, "{{keeper}}", s.keeper.name,
		"{{program}}", s.manager.program(self), "{{environment}}", s.manager.environment(env), "{{log}}", s.manager.quote(s.home.Path("daemon.log")))
	return render(fill, s.keeper, s.daemon) // the daemon's is what makes it Installed, so it comes last
}

func render(fill *strings.Replacer, units ...unit) (files []File, err error) {
	for _, u := range units {
		template, err := assets.Service.ReadFile("service/" + u.template)
		if err != nil {
			return nil, err
		}
		files = append(files, File{u.path, fill.Replace(string(template))})
	}
	return files, nil
}

// executable prefers the path that this binary was run by: a package manager's link outlives the
// version that it points to.
func executable() (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if path, err := exec.LookPath(os.Args[0]); err == nil && filepath.IsAbs(path) {
		if target, err := filepath.EvalSymlinks(path); err == nil && target == self {
			return path, nil
		}
	}
	return self, nil
}

// ours returns a file's text, and whether it was written here.
func ours(path string) (text string, is bool) {
	content, _ := os.ReadFile(path) // one that cannot be read is not ours
	return string(content), strings.Contains(string(content), mark)
}

// Installed reports whether the units have been written, or the package's enabled.
func (s *Service) Installed() bool {
	_, written := ours(s.daemon.path)
	_, enabled := s.enabledPackage()
	return written || enabled
}

// Write writes the units, so that the daemon starts at the next boot, and reports whether they changed.
func (s *Service) Write() (changed bool, err error) {
	files, err := s.Files()
	if err != nil {
		return false, err
	}
	for _, f := range files {
		if _, err := os.Lstat(f.Path); err == nil {
			if _, is := ours(f.Path); !is {
				return false, proto.Errorf(proto.CodeExists, "%s is not one that purser wrote; move it away, and install again", f.Path)
			}
		}
	}
	for _, f := range files {
		if text, _ := ours(f.Path); text != f.Text && err == nil {
			dir := filepath.Dir(f.Path)
			if changed, err = true, os.MkdirAll(dir, 0o755); err == nil {
				err = renameio.WriteFile(f.Path, []byte(f.Text), 0o644, renameio.WithTempDir(dir))
			}
		}
	}
	// This is all that `systemctl enable` does, and it needs no manager to be running.
	if err == nil && s.wants != "" && !s.wanted() {
		if err = os.MkdirAll(filepath.Dir(s.wants), 0o755); err == nil {
			err = os.Symlink(s.daemon.path, s.wants)
		}
	}
	if err != nil {
		return false, proto.Errorf(proto.CodeFailed, "cannot write the service (%v); see that you can write in %s", err, filepath.Dir(s.daemon.path))
	}
	return changed, nil
}

func (s *Service) wanted() bool {
	info, err := os.Lstat(s.wants)
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

// Load tells the manager of what Write wrote. Its error says what to do instead.
func (s *Service) Load(ctx context.Context, changed bool) error {
	return s.manager.load(ctx, s, changed)
}

// Start starts the daemon's unit, unless it is running.
func (s *Service) Start(ctx context.Context) error {
	if _, err := run(ctx, s.manager.start(s.daemon)...); err != nil {
		return proto.Errorf(proto.CodeFailed, "%v; `purser daemon run` shows why a daemon does not start", err)
	}
	return nil
}

// KeeperCommand returns the command that starts the keeper's unit.
func (s *Service) KeeperCommand() []string { return s.manager.start(s.keeper) }

// Paths returns what Remove would delete: the link that enables the daemon's unit, and the units that Write wrote.
func (s *Service) Paths() (paths []string) {
	if s.Installed() && s.wanted() {
		paths = append(paths, s.wants)
	}
	for _, u := range []unit{s.daemon, s.keeper} {
		if _, is := ours(u.path); is {
			paths = append(paths, u.path)
		}
	}
	return paths
}

// Remove deletes the Paths, and returns those of the units, or of the link if that is all there is. It stops nothing.
func (s *Service) Remove() (removed []string, err error) {
	removed = append([]string{}, s.Paths()...)
	for _, path := range removed {
		if err := os.Remove(path); err != nil {
			return nil, proto.Errorf(proto.CodeFailed, "cannot remove the service (%v); see that you can write in %s", err, filepath.Dir(s.daemon.path))
		}
	}
	if len(removed) > 1 && removed[0] == s.wants {
		removed = removed[1:]
	}
	return removed, nil
}

// Unload has the manager forget what Remove deleted. One that is out of reach finds it gone when it
// next starts. keeping says that there is a keeper, which must be left alone.
func (s *Service) Unload(ctx context.Context, keeping bool) { s.manager.unload(ctx, s, keeping) }

// Status describes a service.
type Status struct {
	Manager   string   `json:"manager"`
	Installed bool     `json:"installed"`
	Units     []string `json:"units"`
	// Daemon and Keeper say whether each is running in its unit.
	Daemon bool `json:"daemon_running"`
	Keeper bool `json:"keeper_running"`
	// Problems say what would keep this binary's daemon from being back after a reboot, and what to do.
	Problems []string `json:"problems"`
}

// Status asks the manager about the service, if it is installed.
func (s *Service) Status(ctx context.Context) Status {
	status := Status{Manager: s.kind, Installed: s.Installed(), Units: []string{}, Problems: []string{}}
	if !status.Installed {
		return status
	}
	status.Units = []string{s.daemon.path, s.keeper.path}
	status.Daemon, status.Keeper = s.manager.running(ctx, s.daemon), s.manager.running(ctx, s.keeper)
	files, _ := s.Files() // what cannot be written cannot be compared
	if path, enabled := s.enabledPackage(); enabled {
		status.Units, files = []string{path, filepath.Join(filepath.Dir(path), s.keeper.name)}, nil
	}
	for _, f := range files {
		if text, _ := ours(f.Path); text != f.Text {
			status.Problems = append(status.Problems, "the units are not those of this binary and these settings; `purser service install` writes them anew")
			break
		}
	}
	status.Problems = append(status.Problems, s.manager.problems(ctx, s)...)
	return status
}

// run returns what a command prints. Its error names the command, and gives the first line of its complaint.
func run(ctx context.Context, command ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	out, err := exec.CommandContext(ctx, command[0], command[1:]...).Output()
	if err == nil {
		return strings.TrimSpace(string(out)), nil
	}
	var said string
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		said, _, _ = strings.Cut(strings.TrimSpace(string(exit.Stderr)), "\n")
	} else if errors.Is(err, exec.ErrNotFound) {
		said = "there is no " + command[0]
	}
	return "", fmt.Errorf("`%s` failed (%s)", strings.Join(command, " "), proto.Clean(cmp.Or(said, err.Error()), 300))
}
