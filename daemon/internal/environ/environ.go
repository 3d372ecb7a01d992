// Package environ works out the environment, directory and executable of a program that the daemon starts.
package environ

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/purserhq/purser/proto"
)

// notInherited describe the caller's terminal, or tell an agent that it runs inside another. Either
// would be wrong in a pane or a chat.
var notInherited = [...]string{
	"TMUX", "TMUX_PANE", "STY", "WINDOW", "ZELLIJ", "ZELLIJ_SESSION_NAME", "ZELLIJ_PANE_ID", "TERMCAP", "COLUMNS", "LINES",
	"TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TERM_SESSION_ID", "LC_TERMINAL", "LC_TERMINAL_VERSION", "ITERM_SESSION_ID",
	"VTE_VERSION", "KITTY_WINDOW_ID", "KITTY_PID", "WEZTERM_PANE", "WT_SESSION", "WINDOWID", "SSH_TTY", "OLDPWD",
	"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED",
	"CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE", "PURSER_PANE", proto.EnvChat, proto.EnvSocket,
}

const (
	defaultPath  = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	loginTimeout = 5 * time.Second
)

// List is a list of K=V.
type List []string

// Lookup returns a variable, and whether it is set.
func (e List) Lookup(key string) (string, bool) {
	for _, pair := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(pair, key+"="); ok {
			return value, true
		}
	}
	return "", false
}

// Get returns a variable, or "".
func (e List) Get(key string) string {
	value, _ := e.Lookup(key)
	return value
}

// With returns e with those pairs set.
func (e List) With(pairs ...string) List {
	for _, pair := range pairs {
		key, _, _ := strings.Cut(pair, "=")
		e = append(e.Without(key), pair)
	}
	return e
}

// Without returns e with those variables unset.
func (e List) Without(keys ...string) List {
	return slices.DeleteFunc(slices.Clone(e), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		return slices.Contains(keys, key)
	})
}

// CheckDir says why a program cannot start in dir.
func CheckDir(dir string) error {
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return proto.Errorf(proto.CodeNotFound, "the directory %q does not exist; make it, or choose another with --cwd", dir)
	case err != nil || !info.IsDir() || unix.Access(dir, unix.X_OK) != nil:
		return proto.Errorf(proto.CodeFailed, "%q is not a directory that you can enter; choose another with --cwd", dir)
	}
	return nil
}

// Find looks a command up as a shell would: from its directory, along its PATH.
func (e List) Find(name, dir string) (string, error) {
	places := filepath.SplitList(cmp.Or(e.Get("PATH"), defaultPath))
	if strings.Contains(name, "/") {
		places = []string{""}
	}
	hint := "check its spelling and your PATH"
	if strings.ContainsAny(name, " |;&") {
		hint = "for a shell command line, use -- sh -c 'LINE'"
	}
	err := proto.Errorf(proto.CodeNotFound, "the command %q was not found; %s", name, hint)
	for _, place := range places {
		file := filepath.Join(place, name)
		if !filepath.IsAbs(file) {
			file = filepath.Join(dir, file)
		}
		if info, statErr := os.Stat(file); statErr == nil && info.Mode().IsRegular() {
			if unix.Access(file, unix.X_OK) == nil {
				return file, nil
			}
			err = proto.Errorf(proto.CodeFailed, "%q is not executable; run chmod +x on it", file)
		}
	}
	return "", err
}

// BeforeLogin is the little that login(1) gives a shell. Nothing else of the daemon's environment
// is in it, for that is whatever its first caller happened to have.
func BeforeLogin() List {
	env := List{"PATH=" + defaultPath, "SHELL=" + LoginShell(), "LANG=C.UTF-8"}
	if me, err := user.Current(); err == nil {
		env = env.With("HOME="+me.HomeDir, "USER="+me.Username, "LOGNAME="+me.Username)
	}
	for _, key := range [...]string{"HOME", "LANG", "TZ", "XDG_RUNTIME_DIR"} {
		if value := os.Getenv(key); value != "" {
			env = env.With(key + "=" + value)
		}
	}
	return env
}

// AfterLogin returns the environment that a login shell ends up with, or env if it cannot tell.
func AfterLogin(ctx context.Context, env List) List {
	const marker = "purser-environment:"
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, env.Get("SHELL"), "-l", "-c", "printf "+marker+"; exec env -0")
	cmd.Env, cmd.Dir, cmd.WaitDelay = env, "/", 100*time.Millisecond
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	out, _ := cmd.Output() // a profile's own failures and chatter do not matter
	if _, list, ok := bytes.Cut(out, []byte(marker)); ok && len(list) > 0 {
		return List(strings.Split(strings.TrimSuffix(string(list), "\x00"), "\x00")).Without("SHLVL", "_")
	}
	return env
}

// LoginShell returns the user's shell.
func LoginShell() string {
	if shell := os.Getenv("SHELL"); shell != "" {
		return shell
	}
	passwd, _ := os.ReadFile("/etc/passwd") // without it there is always sh
	for line := range strings.Lines(string(passwd)) {
		if f := strings.Split(strings.TrimSpace(line), ":"); len(f) == 7 && f[2] == strconv.Itoa(os.Getuid()) && f[6] != "" {
			return f[6]
		}
	}
	return "/bin/sh"
}

// Inherited returns the part of a caller's environment that holds in a program started for them.
func (e List) Inherited() List { return e.Without(notInherited[:]...) }

// Resolve returns dir as an absolute path, taking ~ and a relative one from e's HOME.
func (e List) Resolve(dir string) string {
	home := cmp.Or(e.Get("HOME"), "/")
	if rest, ok := strings.CutPrefix(dir, "~"); ok && (rest == "" || rest[0] == '/') {
		return home + rest
	} else if !filepath.IsAbs(dir) {
		return filepath.Join(home, dir)
	}
	return dir
}

// Check refuses what no program can be given. pairs are the variables that a person typed.
func Check(command, pairs, base []string) error {
	for _, pair := range pairs {
		if key, _, ok := strings.Cut(pair, "="); !ok || key == "" {
			return proto.Errorf(proto.CodeInvalid, "%q is not a variable; write it as NAME=VALUE", pair)
		}
	}
	if slices.ContainsFunc(slices.Concat(command, pairs, base), func(s string) bool { return strings.ContainsRune(s, 0) }) {
		return proto.Errorf(proto.CodeInvalid, "an argument or a variable holds a NUL byte; remove it")
	}
	return nil
}
