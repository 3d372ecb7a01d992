// Package doctor checks what Purser depends on, and says how to mend each fault. It starts and changes nothing.
package doctor

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/cmd/internal/config"
	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
)

// patience is how long the daemon and the server each get to answer.
const patience = 5 * time.Second

// Subject is what is checked.
type Subject struct {
	Home   home.Dir
	Client *client.Client
	// Version is this binary's.
	Version string
}

type exam struct {
	Subject
	// running and keeping say that there is a daemon and a keeper. status is nil unless the daemon has answered.
	running, keeping bool
	status           *proto.DaemonStatus
	checks           []proto.Check
}

// Examine makes the report.
func (s Subject) Examine(ctx context.Context) []proto.Check {
	ctx = client.Passive(ctx)
	e := &exam{Subject: s}
	if info, err := os.Stat(string(s.Home)); err == nil && !info.IsDir() {
		e.add("home", proto.Fault, "move it away, or set PURSER_HOME to a folder", "%s is a file, and must be a folder", s.Home)
		return e.checks
	}
	e.running, e.keeping = daemon.Running(s.Home)
	e.daemon(ctx)
	e.versions()
	if !slices.ContainsFunc(e.checks, func(c proto.Check) bool { return c.Topic == "keeper" }) {
		e.keeper()
	}
	e.socket()
	e.settings()
	e.limits()
	e.disk()
	e.team(ctx)
	e.agents()
	return e.checks
}

func (e *exam) add(topic string, verdict proto.Verdict, fix, format string, args ...any) {
	e.checks = append(e.checks, proto.Check{Topic: topic, Verdict: verdict, Detail: proto.Clean(fmt.Sprintf(format, args...), proto.MaxAlert), Fix: proto.Clean(fix, proto.MaxAlert)})
}

func (e *exam) sound(topic, format string, args ...any) {
	e.add(topic, proto.Sound, "", format, args...)
}

// fault reports an error, which by custom has its fix after a semicolon.
func (e *exam) fault(topic, message, otherwise string) {
	cause, fix, has := strings.Cut(message, "; ")
	if !has {
		fix = otherwise
	}
	e.add(topic, proto.Fault, fix, "%s", cause)
}

const start, restart = "`purser daemon start` starts it", "`purser daemon restart` moves to this binary, and keeps the panes"

func (e *exam) daemon(ctx context.Context) {
	const topic = "daemon"
	if !e.running && e.keeping {
		e.add(topic, proto.Fault, start, "it is not running, though its panes are; their output is not being logged")
		return
	} else if !e.running {
		e.sound(topic, "it is not running, and starts on first use")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	status, err := e.Client.Status(ctx)
	switch {
	case ctx.Err() != nil:
		e.add(topic, proto.Fault, "end its process with kill -9; the keeper starts another, and the panes run on", "it is running, but has not answered for %s", patience)
	case proto.CodeOf(err) == proto.CodeUnreachable:
		e.add(topic, proto.Fault, "`purser daemon start` has it open its socket again", "it is running, but cannot be reached")
	case err != nil:
		e.fault(topic, err.Error(), restart)
	default:
		e.status = &status
		e.sound(topic, "pid %d, up %s; panes: %d", status.PID, proto.FormatDuration(time.Duration(status.UptimeS)*time.Second), status.Panes)
		for _, problem := range status.Problems {
			cause, fix, found := strings.Cut(problem, "; ")
			if !found {
				fix = "see " + e.Home.Path("daemon.log") + ", and free some space if the disk is full"
			}
			if strings.HasPrefix(cause, "the keeper ") {
				e.fault("keeper", cause, fix)
			} else if !strings.Contains(problem, "(meanwhile ") { // those are the settings', which are read afresh below
				e.fault(topic, cause, fix)
			}
		}
	}
}

func (e *exam) versions() {
	const topic = "version"
	if s := e.status; s != nil && (s.Version != e.Version || s.Protocol != proto.Level) {
		e.add(topic, proto.Warning, restart, "this binary is %s (protocol %d), and the daemon %s (protocol %d)", e.Version, proto.Level, s.Version, s.Protocol)
	} else {
		e.sound(topic, "%s, protocol %d", e.Version, proto.Level)
	}
}

func (e *exam) keeper() {
	const topic = "keeper"
	switch s := e.status; {
	case s != nil && !e.keeping:
		e.add(topic, proto.Fault, "`purser daemon stop --panes` ends the panes and starts afresh; do not delete files in "+string(e.Home), "its lock is gone, so a second one could be started")
	case s != nil && s.KeeperVersion != s.Version:
		e.sound(topic, "pid %d, version %s; it works with any daemon, and is replaced once it has no panes", s.KeeperPID, s.KeeperVersion)
	case s != nil:
		e.sound(topic, "pid %d", s.KeeperPID)
	case e.keeping:
		e.sound(topic, "it is holding the panes")
	default:
		e.sound(topic, "it is not running, and starts with the daemon")
	}
}

func (e *exam) socket() {
	const topic = "socket"
	path := e.Home.Socket()
	dir, dirErr := os.Stat(filepath.Dir(path))
	socket, err := os.Stat(path)
	switch {
	case dirErr == nil && dir.Mode().Perm()&0o077 != 0:
		e.add(topic, proto.Fault, "chmod 700 "+proto.Quote(filepath.Dir(path)), "others can enter %s (mode %o)", filepath.Dir(path), dir.Mode().Perm())
	case !e.running:
		e.sound(topic, "it will be %s", path)
	case err != nil:
		e.add(topic, proto.Fault, "`purser daemon start` has the daemon open it again; keep cleaners of /tmp away from it", "%s was deleted", path)
	case socket.Mode().Perm()&0o077 != 0:
		e.add(topic, proto.Fault, "chmod 600 "+proto.Quote(path), "%s is open to others (mode %o)", path, socket.Mode().Perm())
	default:
		e.sound(topic, "%s, for this user only", path)
	}
}

func (e *exam) settings() {
	const topic, fix = "settings", "mend that line; until then the last good settings apply"
	path := config.Path(e.Home)
	_, rulesErr := new(config.RuleLoader).Load(path)
	if rulesErr != nil {
		e.fault("rules", rulesErr.Error(), fix)
	}
	c, err := config.Load(path)
	switch _, statErr := os.Stat(path); {
	case err != nil:
		e.fault(topic, err.Error(), fix)
	case c.Daemon.NoMarks:
		e.add(topic, proto.Warning, "take shell_marks out of "+path, "panes.shell_marks is off, so `purser exec` cannot work")
	case statErr != nil:
		e.sound(topic, "the defaults; there is no %s", path)
	default:
		e.sound(topic, "%s", path)
	}
}
