package claws

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
)

const (
	defaultName = "claws"
	// extensionVersion is the release of the extension whose protocol is served. Scripts compare it.
	extensionVersion = "0.8.0"
)

// find returns the terminal that a request names. Its pane may have gone.
func (s *Server) find(r request) (terminal, error) {
	t, found, err := s.ledger.find(text(r.ID))
	if err == nil && !found {
		err = unknown(r, "list has the ids; in this command, id names the terminal as well as the request")
	}
	return t, err
}

// findOpen is find for a terminal whose pane is still there.
func (s *Server) findOpen(ctx context.Context, r request) (terminal, proto.Pane, error) {
	t, err := s.find(r)
	if err != nil {
		return t, proto.Pane{}, err
	}
	p, err := s.Client.Pane(ctx, t.ref())
	return t, p, orUnknown(r, err)
}

func unknown(r request, detail string) error {
	return worded(proto.CodeNotFound, "unknown terminal id "+text(r.ID), detail)
}

// orUnknown puts the daemon's answer for a closed or hidden pane in the protocol's words.
func orUnknown(r request, err error) error {
	if proto.CodeOf(err) == proto.CodeNotFound {
		return unknown(r, err.Error())
	}
	return err
}

// nameOf returns what scripts know a terminal as, given what its pane is called.
func nameOf(t terminal, pane string) string {
	if pane == t.Standin {
		return t.Label
	}
	return pane
}

type listed struct {
	ID                  string  `json:"id"`
	Name                string  `json:"name"`
	PID                 int     `json:"pid"`
	HasShellIntegration bool    `json:"hasShellIntegration"`
	Active              bool    `json:"active"`
	Wrapped             bool    `json:"wrapped"`
	LogPath             *string `json:"logPath"`
	Pane                string  `json:"pane"`
}

// terminals lists the panes that are running, as an editor drops a terminal whose shell has ended.
// It also sees that each wrapped one is being copied.
func (s *Server) terminals(ctx context.Context) ([]listed, error) {
	panes, err := s.Client.Panes(ctx, s.Machine)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(panes))
	for i, p := range panes {
		ids[i] = p.ID
	}
	terminals, err := s.ledger.reconcile(ids)
	if err != nil {
		return nil, err
	}
	all := []listed{}
	for i, t := range terminals {
		if s.copies.keep(t); panes[i].ExitCode == nil {
			all = append(all, listed{
				ID: t.id(), Name: nameOf(t, panes[i].Name), PID: panes[i].PID, HasShellIntegration: panes[i].Source == proto.SourceShell,
				Active: t.Number == s.active.Load(), Wrapped: t.Copy != "", LogPath: nullable(t.Copy), Pane: t.Pane,
			})
		}
	}
	return all, nil
}

func (s *Server) list(ctx context.Context) (reply, error) {
	all, err := s.terminals(ctx)
	if err != nil {
		return nil, err
	}
	return &struct {
		header
		Terminals []listed `json:"terminals"`
	}{Terminals: all}, nil
}

type createArgs struct {
	Name      string `json:"name"`
	Cwd       string `json:"cwd"`
	Wrapped   bool   `json:"wrapped"`
	Show      bool   `json:"show"`
	ShellPath string `json:"shellPath"`
	// Env has null for a variable to leave out.
	Env map[string]*string `json:"env"`
}

func (s *Server) create(ctx context.Context, r request) (reply, error) {
	args := createArgs{Show: true}
	if err := r.args(&args); err != nil {
		return nil, err
	}
	label := cmp.Or(proto.Clean(args.Name, proto.MaxTitle), defaultName)
	p, err := s.startNamed(ctx, paneName(label), s.program(args))
	if err != nil {
		return nil, err
	}
	t, err := s.enter(p, label, args.Wrapped)
	if err != nil {
		_, _ = s.Client.ClosePane(context.WithoutCancel(ctx), s.Machine+"/"+p.ID) // if it stays, list has it
		return nil, err
	}
	if s.copies.keep(t); args.Show {
		s.active.Store(t.Number)
	}
	return &struct {
		header
		Wrapped bool    `json:"wrapped"`
		LogPath *string `json:"logPath"`
		Pane    string  `json:"pane"`
	}{header{ID: strconv.AppendQuote(nil, t.id())}, args.Wrapped, nullable(t.Copy), p.ID}, nil
}

// program describes a terminal to the daemon. The workspace and the environment mean nothing on another machine.
func (s *Server) program(args createArgs) proto.NewArgs {
	program := proto.NewArgs{Dir: args.Cwd}
	if s.Machine == "" {
		if program.BaseEnv = slices.Clone(s.Env); !filepath.IsAbs(args.Cwd) && !strings.HasPrefix(args.Cwd, "~") {
			program.Dir = filepath.Join(s.Workspace, args.Cwd)
		}
	}
	if args.ShellPath != "" {
		program.Command = []string{args.ShellPath}
	}
	if args.Wrapped {
		program.Env = []string{"CLAWS_WRAPPED=1"}
	}
	for _, key := range slices.Sorted(maps.Keys(args.Env)) {
		if value := args.Env[key]; value != nil {
			program.Env = append(program.Env, key+"="+*value)
		} else {
			program.BaseEnv = slices.DeleteFunc(program.BaseEnv, func(pair string) bool { return strings.HasPrefix(pair, key+"=") })
		}
	}
	return program
}

// paneName returns the nearest that a pane can be called to a terminal's name, which may be any text.
func paneName(label string) string {
	const roomForNumber = len("-2000")
	words := strings.FieldsFunc(label, func(r rune) bool { return proto.CheckName("pane", "a"+string(r)) != nil })
	name := []rune(strings.TrimLeft(strings.Join(words, "-"), "-"))
	if name = name[:min(len(name), proto.MaxName-roomForNumber)]; proto.CheckName("pane", string(name)) != nil {
		return defaultName
	}
	return string(name)
}

// startNamed starts a pane with a number after its name if it must, since terminals can share one and panes cannot.
func (s *Server) startNamed(ctx context.Context, name string, program proto.NewArgs) (proto.Pane, error) {
	program.Name = name
	for n := 1; ; {
		p, err := s.Client.NewPane(ctx, s.Machine, program)
		if proto.CodeOf(err) != proto.CodeExists {
			return p, err
		}
		panes, err := s.Client.Panes(ctx, s.Machine)
		if err != nil {
			return p, err
		}
		for taken := true; taken; {
			n++
			program.Name = fmt.Sprintf("%s-%d", name, n)
			taken = slices.ContainsFunc(panes, func(p proto.Pane) bool { return p.Name == program.Name })
		}
	}
}

// enter records a new pane. A list may have numbered it already.
func (s *Server) enter(p proto.Pane, label string, wrapped bool) (t terminal, err error) {
	if wrapped && !p.Logged {
		return t, proto.Errorf(proto.CodeRefused, "a wrapped terminal needs a log, and %s keeps none; set log.enabled in its config.toml, or leave out wrapped", p.Machine)
	}
	numbered, _, err := s.ledger.number(p.ID)
	if err != nil {
		return t, err
	}
	if t = numbered[0]; label != p.Name {
		t.Label, t.Standin = label, p.Name
	}
	if wrapped {
		if t.Copy, err = s.copies.create(t); err != nil {
			return t, fmt.Errorf("making the terminal's log in the workspace: %w", err)
		}
	}
	return t, s.ledger.update(func(r *records) { *s.ledger.entry(r, p.ID) = t })
}

// show has no panel to bring forward, so it only decides which terminal is listed as active.
func (s *Server) show(ctx context.Context, r request) (reply, error) {
	t, _, err := s.findOpen(ctx, r)
	if err == nil {
		s.active.Store(t.Number)
	}
	return nil, err
}

func (s *Server) closeTerminal(ctx context.Context, r request) (reply, error) {
	t, err := s.find(r)
	if err == nil {
		s.copies.catchUp(ctx, t, toTheEnd)
		_, err = s.Client.ClosePane(ctx, t.ref())
	}
	already := proto.CodeOf(err) == proto.CodeNotFound
	if err != nil && !already {
		return nil, err
	} else if !already {
		// The pane is closed whatever becomes of this, and the next list does the same.
		_ = s.ledger.update(func(r *records) { r.retire(func(other terminal) bool { return other.Number == t.Number }) })
	}
	return &struct {
		header
		AlreadyClosed bool `json:"alreadyClosed"`
	}{AlreadyClosed: already}, nil
}

type introspection struct {
	header
	ExtensionVersion string    `json:"extensionVersion"`
	Platform         string    `json:"platform"`
	Servers          []serving `json:"servers"`
	Terminals        int       `json:"terminals"`
	UptimeMs         int64     `json:"uptime_ms"`
	// NodePty tells scripts whether terminals are real ones, and here they always are.
	NodePty struct {
		Loaded bool `json:"loaded"`
	} `json:"nodePty"`
	PurserVersion string  `json:"purserVersion"`
	Settings      inForce `json:"settings"`
}

type serving struct {
	Workspace string `json:"workspace"`
	Socket    string `json:"socket"`
}

// inForce is a Config, under the extension's names where it has them.
type inForce struct {
	ExecTimeoutMs  int64  `json:"execTimeoutMs"`
	PollLimit      int    `json:"pollLimit"`
	MaxHistory     int    `json:"maxHistory"`
	MaxOutputBytes int    `json:"maxOutputBytes"`
	MaxCopyBytes   int64  `json:"maxCopyBytes"`
	Problem        string `json:"problem,omitempty"`
}

func (s *Server) introspect(ctx context.Context) (reply, error) {
	all, err := s.terminals(ctx)
	if err != nil {
		return nil, err
	}
	c := s.config.Load()
	body := &introspection{
		ExtensionVersion: extensionVersion, PurserVersion: s.Version,
		Platform: runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1), // as Node spells it
		Servers:  []serving{{s.Workspace, s.socket.Path}}, Terminals: len(all), UptimeMs: time.Since(s.began).Milliseconds(),
		Settings: inForce{c.ExecTimeout.Milliseconds(), c.PollLimit, c.MaxEvents, c.MaxOutput, c.MaxCopy, c.Problem},
	}
	body.NodePty.Loaded = true
	return body, nil
}
