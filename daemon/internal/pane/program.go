package pane

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/purserhq/purser/daemon/internal/environ"
	"github.com/purserhq/purser/daemon/internal/keeper"
	"github.com/purserhq/purser/daemon/internal/shellmarks"
)

// program works out what the keeper should run for a pane. base is the caller's environment; without
// one, the pane gets what a login on this machine would.
func (r *Registry) program(ctx context.Context, id string, rec *record, base environ.List) (keeper.Program, error) {
	if err := environ.Check(rec.Command, rec.Env, base); err != nil {
		return keeper.Program{}, err
	}
	login := len(base) == 0
	if login {
		if base = environ.BeforeLogin(); len(rec.Command) > 0 {
			base = environ.AfterLogin(ctx, base)
		}
	}
	rec.Dir = base.Resolve(rec.Dir)
	if err := environ.CheckDir(rec.Dir); err != nil {
		return keeper.Program{}, err
	}
	env := base.Inherited().
		With("TERM=xterm-256color", "COLORTERM=truecolor", "PWD="+rec.Dir, "PURSER_PANE="+id, "PURSER_HOME="+string(r.settings.Home))
	if agent := env.Get("SSH_AUTH_SOCK"); agent != "" && !login {
		env = env.With("SSH_AUTH_SOCK=" + r.agentPath(id))
	}
	env = env.With(rec.Env...)
	argv := rec.Command
	if len(argv) == 0 {
		argv = []string{cmp.Or(env.Get("SHELL"), environ.LoginShell())}
	}
	path, err := env.Find(argv[0], rec.Dir)
	if login && len(rec.Command) == 0 {
		argv = []string{"-" + filepath.Base(path)}
	}
	if rec.Shell = (shell{}); err == nil && !r.config.Load().NoMarks {
		args, set, err := shellmarks.Add(r.settings.Home.Path("shell"), r.scriptPath(id), path, argv, env.Lookup)
		if len(set) > 0 {
			rec.Shell.Kind = shellmarks.Shell(path)
		}
		if argv, env = args, env.With(set...); err != nil {
			r.settings.Log.Warn("starting a shell without its marks", "error", err)
		}
	}
	return keeper.Program{Path: path, Argv: argv, Dir: rec.Dir, Env: env}, err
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
