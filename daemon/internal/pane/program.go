package pane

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

	"github.com/purserhq/purser/daemon/internal/keeper"
	"github.com/purserhq/purser/daemon/internal/shellmarks"
	"github.com/purserhq/purser/proto"
)

// notInherited describe the caller's terminal, or tell an agent that it runs inside another. Either
// would be wrong in a pane.
var notInherited = [...]string{
	"TMUX", "TMUX_PANE", "STY", "WINDOW", "ZELLIJ", "ZELLIJ_SESSION_NAME", "ZELLIJ_PANE_ID", "TERMCAP", "COLUMNS", "LINES",
	"TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TERM_SESSION_ID", "LC_TERMINAL", "LC_TERMINAL_VERSION", "ITERM_SESSION_ID",
	"VTE_VERSION", "KITTY_WINDOW_ID", "KITTY_PID", "WEZTERM_PANE", "WT_SESSION", "WINDOWID", "SSH_TTY", "OLDPWD",
	"CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SSE_PORT", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED",
	"CODEX_THREAD_ID", "GEMINI_CLI", "OPENCODE",
}

const (
	defaultPath  = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	loginTimeout = 5 * time.Second
)

// environ is a list of K=V.
type environ []string

func (e environ) lookup(key string) (string, bool) {
	for _, pair := range slices.Backward(e) {
		if value, ok := strings.CutPrefix(pair, key+"="); ok {
			return value, true
		}
	}
	return "", false
}

func (e environ) get(key string) string {
	value, _ := e.lookup(key)
	return value
}

func (e environ) with(pairs ...string) environ {
	for _, pair := range pairs {
		key, _, _ := strings.Cut(pair, "=")
		e = append(e.without(key), pair)
	}
	return e
}

func (e environ) without(keys ...string) environ {
	return slices.DeleteFunc(slices.Clone(e), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		return slices.Contains(keys, key)
	})
}

// program works out what the keeper should run for a pane. base is the caller's environment; without
// one, the pane gets what a login on this machine would.
func (r *Registry) program(ctx context.Context, id string, rec *record, base environ) (keeper.Program, error) {
	for _, pair := range rec.Env {
		if key, _, ok := strings.Cut(pair, "="); !ok || key == "" {
			return keeper.Program{}, proto.Errorf(proto.CodeInvalid, "%q is not a variable; write it as NAME=VALUE", pair)
		}
	}
	if slices.ContainsFunc(slices.Concat(rec.Command, rec.Env, base), func(s string) bool { return strings.ContainsRune(s, 0) }) {
		return keeper.Program{}, proto.Errorf(proto.CodeInvalid, "an argument or a variable holds a NUL byte; remove it")
	}
	login := len(base) == 0
	if login {
		if base = beforeLogin(); len(rec.Command) > 0 {
			base = afterLogin(ctx, base)
		}
	}
	userHome := cmp.Or(base.get("HOME"), "/")
	if rest, ok := strings.CutPrefix(rec.Dir, "~"); ok && (rest == "" || rest[0] == '/') {
		rec.Dir = userHome + rest
	} else if !filepath.IsAbs(rec.Dir) {
		rec.Dir = filepath.Join(userHome, rec.Dir)
	}
	if err := checkDir(rec.Dir); err != nil {
		return keeper.Program{}, err
	}
	env := base.without(notInherited[:]...).
		with("TERM=xterm-256color", "COLORTERM=truecolor", "PWD="+rec.Dir, "PURSER_PANE="+id, "PURSER_HOME="+string(r.settings.Home))
	if agent := env.get("SSH_AUTH_SOCK"); agent != "" && !login {
		env = env.with("SSH_AUTH_SOCK=" + r.agentPath(id))
	}
	env = env.with(rec.Env...)
	argv := rec.Command
	if len(argv) == 0 {
		argv = []string{cmp.Or(env.get("SHELL"), loginShell())}
	}
	path, err := findCommand(argv[0], rec.Dir, cmp.Or(env.get("PATH"), defaultPath))
	if login && len(rec.Command) == 0 {
		argv = []string{"-" + filepath.Base(path)}
	}
	if rec.Shell = (shell{}); err == nil && !r.config.Load().NoMarks {
		args, set, err := shellmarks.Add(r.settings.Home.Path("shell"), r.scriptPath(id), path, argv, env.lookup)
		if len(set) > 0 {
			rec.Shell.Kind = shellmarks.Shell(path)
		}
		if argv, env = args, env.with(set...); err != nil {
			r.settings.Log.Warn("starting a shell without its marks", "error", err)
		}
	}
	return keeper.Program{Path: path, Argv: argv, Dir: rec.Dir, Env: env}, err
}

func checkDir(dir string) error {
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return proto.Errorf(proto.CodeNotFound, "the directory %q does not exist; make it, or choose another with --cwd", dir)
	case err != nil || !info.IsDir() || unix.Access(dir, unix.X_OK) != nil:
		return proto.Errorf(proto.CodeFailed, "%q is not a directory that you can enter; choose another with --cwd", dir)
	}
	return nil
}

// findCommand looks a command up as the pane would: from its directory, along its PATH.
func findCommand(name, dir, path string) (string, error) {
	places := filepath.SplitList(path)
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

// beforeLogin is the little that login(1) gives a shell. Nothing else of the daemon's environment
// is in it, for that is whatever its first caller happened to have.
func beforeLogin() environ {
	env := environ{"PATH=" + defaultPath, "SHELL=" + loginShell(), "LANG=C.UTF-8"}
	if me, err := user.Current(); err == nil {
		env = env.with("HOME="+me.HomeDir, "USER="+me.Username, "LOGNAME="+me.Username)
	}
	for _, key := range [...]string{"HOME", "LANG", "TZ", "XDG_RUNTIME_DIR"} {
		if value := os.Getenv(key); value != "" {
			env = env.with(key + "=" + value)
		}
	}
	return env
}

// afterLogin returns the environment that a login shell ends up with, or env if it cannot tell.
func afterLogin(ctx context.Context, env environ) environ {
	const marker = "purser-environment:"
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, env.get("SHELL"), "-l", "-c", "printf "+marker+"; exec env -0")
	cmd.Env, cmd.Dir, cmd.WaitDelay = env, "/", 100*time.Millisecond
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	out, _ := cmd.Output() // a profile's own failures and chatter do not matter
	if _, list, ok := bytes.Cut(out, []byte(marker)); ok && len(list) > 0 {
		return environ(strings.Split(strings.TrimSuffix(string(list), "\x00"), "\x00")).without("SHLVL", "_")
	}
	return env
}

func loginShell() string {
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

// agentPath is a pane's SSH_AUTH_SOCK: a link that follows its owner from one SSH login to the next.
func (r *Registry) agentPath(id string) string {
	return filepath.Join(r.settings.Home.SocketDir(), "agent-"+id)
}

func (r *Registry) pointAgent(id, target string) {
	if filepath.Dir(target) == r.settings.Home.SocketDir() { // the caller is in a pane itself
		target, _ = os.Readlink(target)
	}
	if !filepath.IsAbs(target) {
		return
	}
	link := r.agentPath(id)
	_ = os.Remove(link + ".new") // left by a crash, if at all
	if err := errors.Join(os.Symlink(target, link+".new"), os.Rename(link+".new", link)); err != nil {
		r.settings.Log.Warn("pointing a pane at an SSH agent", "pane", id, "error", err)
	}
}
