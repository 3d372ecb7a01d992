package tmux

import (
	"context"
	"fmt"
	"hash/crc32"
	"strings"
	"syscall"
	"time"
)

// This file keeps tmux from crashing. When a pane dies and stays, tmux (3.3a and 3.6a alike) drops the output that a
// control client has yet to get, and keeps the client's place in it. Respawning the pane then reads outside a
// buffer, and the server dies with all its sessions. Pausing the pane gives that place up.

// stampFormat is empty, unless a hook of the person's runs when the pane dies, and so may respawn it before anything
// can pause it. Such a pane is kept paused, and followed by snapshots: the stamp changes when one is due.
const stampFormat = "#{?#{&&:#{!=:#{remain-on-exit},off},#{!=:#{pane-died[0]},}},#{window_activity}/#{history_size}/#{cursor_y}/#{cursor_x},}"

// lateEcho is how long after some input such a pane is looked at a second time.
const lateEcho = 40 * time.Millisecond

// protect pauses a pane of c's session that is at risk, followed or not, and reports whether it has just done so.
func (s *Server) protect(c *control, p Pane) bool {
	risk := ""
	if p.stamp != "" {
		risk = "hooked"
	} else if p.dead {
		risk = fmt.Sprint(p.PID)
	}
	if p.dead && p.Exit == nil { // tmux can miss the signal, and then learns the code only with the next one
		_ = syscall.Kill(s.PID, syscall.SIGCHLD)
	}
	was := c.risks[p.ID]
	if c.risks[p.ID] = risk; risk == "" {
		delete(c.risks, p.ID)
	}
	return risk != "" && risk != was && c.ask(func(reply) {}, "refresh-client -A "+quote(p.ID+":pause"))
}

// guard has tmux pause a pane as it dies, since a client hears of that only up to a second later. The hook does
// nothing once the client has gone.
func (s *Server) guard(c *control) {
	c.ask(func(r reply) {
		if r.err != nil || len(r.blocks) != 1 || len(r.blocks[0]) != 1 || strings.Trim(r.blocks[0][0], "client-0123456789") != "" {
			return
		}
		// A place in the array that is the same for each of the owner's daemons, and far from the person's own.
		hook := fmt.Sprintf("pane-died[%d]", 1_000_000+crc32.ChecksumIEEE([]byte(s.owner+c.session))%1_000_000_000)
		pause := fmt.Sprintf(`run-shell -C "#{?#{m:* %s *, #{s/,/ /:session_attached_list} },refresh-client -t %[1]s -A '#{pane_id}:pause',}"`, r.blocks[0][0])
		s.hooks[hook] = true
		c.ask(func(reply) {}, "set-hook -g "+quote(hook)+" "+quote(pause))
	}, "display-message -p '#{client_name}'")
}

// unguard takes the hooks out again.
func (s *Server) unguard() {
	var args []string
	for hook := range s.hooks {
		args = append(args, "set-hook", "-gu", hook, ";")
	}
	if len(args) > 0 {
		_, _ = s.once(context.WithoutCancel(s.ctx), args[:len(args)-1]...) // if they stay, they do nothing
	}
}
