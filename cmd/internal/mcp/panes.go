package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

// pane is as much of a pane as a model has use for.
type pane struct {
	Pane      string      `json:"pane" jsonschema:"What to call it in other tools."`
	ID        string      `json:"id"`
	State     proto.State `json:"state" jsonschema:"working, needs-you, done, failed, idle or unknown."`
	Message   string      `json:"message,omitempty" jsonschema:"What it asks or reports."`
	Title     string      `json:"title,omitempty"`
	Command   string      `json:"command,omitempty"`
	Dir       string      `json:"cwd,omitempty" jsonschema:"Where it was started."`
	ExitCode  *int        `json:"exit_code,omitempty" jsonschema:"Set once its program has ended."`
	Can       string      `json:"can" jsonschema:"Your access. view: list. observe or interact: also read, screen and wait. control: also send, exec and notify. operate: also close."`
	Suspended bool        `json:"suspended,omitempty" jsonschema:"It refuses input from other machines."`
	Viewers   []string    `json:"viewers,omitempty" jsonschema:"The people who are attached."`
	Self      bool        `json:"self,omitempty" jsonschema:"You run in it."`
}

// maxDetail bounds a pane's command and message in a listing.
const maxDetail = 300

// describe takes the machine to name the pane by, which is empty for this one.
func (s *Server) describe(machine string, p proto.Pane) pane {
	words := make([]string, len(p.Command))
	for i, word := range p.Command {
		words[i] = proto.Quote(word)
	}
	return pane{
		Pane: join(machine, p.Name), ID: p.ID, State: p.State, Message: shorten(p.Message), Title: p.Title,
		Command: shorten(strings.Join(words, " ")), Dir: shorten(p.Dir), ExitCode: p.ExitCode, Can: p.Caps.Strongest().String(),
		Suspended: p.Suspended, Viewers: p.Viewers, Self: p.Among(s.Inside) && s.SpeaksFor(p.PID),
	}
}

func shorten(text string) string {
	if len(text) > maxDetail {
		return proto.Clean(text, maxDetail) + "…"
	}
	return proto.Clean(text, maxDetail)
}

func join(machine, name string) string { return strings.TrimPrefix(machine+"/"+name, "/") }

// spare refuses the agent's own pane: it would answer its own dialogs, wait for itself, or end itself.
func (s *Server) spare(ctx context.Context, name, consequence string) error {
	machine, bare := client.Split(name)
	if len(s.Inside) == 0 || bare == "" || !s.Client.IsLocal(ctx, machine) {
		return nil
	}
	p, err := s.Client.Pane(ctx, name)
	if err == nil && p.Among(s.Inside) {
		return proto.Errorf(proto.CodeRefused, "%s is the pane that you run in, so %s; name another, or start one with `create`", p.Name, consequence)
	}
	return err
}

func listTool() tool {
	return tool{
		name: "list", title: "List panes", effect: looks,
		description: "List the panes that you can see, on this machine and the team's others, with what each is doing and what you may do with it.",
		bounds: map[string]bound{
			"state": oneOf(proto.Working, proto.NeedsYou, proto.Done, proto.Failed, proto.Idle, proto.Unknown),
			"skip":  between(0, 1<<30),
		},
	}
}

type listArgs struct {
	Machine string      `json:"machine,omitempty" jsonschema:"Only this machine, or those that match a glob such as web-*. Default: all."`
	State   proto.State `json:"state,omitempty" jsonschema:"Only panes in this state."`
	Skip    int         `json:"skip,omitempty" jsonschema:"Pass over so many, to go on with a long list."`
}

type listed struct {
	Panes []pane `json:"panes"`
	Note  string `json:"note,omitempty"`
}

func (s *Server) list(ctx context.Context, args listArgs) (listed, error) {
	panes, missed, err := s.gather(ctx, args.Machine)
	if err != nil {
		return listed{}, err
	}
	panes = slices.DeleteFunc(panes, func(p proto.Pane) bool { return args.State != "" && p.State != args.State })
	result, size, more := listed{Panes: []pane{}}, 0, ""
	for i := args.Skip; i < len(panes); i++ {
		p := panes[i]
		if s.Client.IsLocal(ctx, p.MachineID) {
			p.Machine = ""
		}
		described := s.describe(p.Machine, p)
		encoded, _ := json.Marshal(described) // it holds nothing that cannot be
		if size += len(encoded); size > defaultOutput && i > args.Skip {
			more = fmt.Sprintf("%d more are left out: list again with skip %d, or narrow it by machine or state.", len(panes)-i, i)
			break
		}
		result.Panes = append(result.Panes, described)
	}
	result.Note = notes(missed, more)
	return result, nil
}

// gather returns the panes of the machines that match. missed says which it could not ask about.
func (s *Server) gather(ctx context.Context, machine string) (panes []proto.Pane, missed string, err error) {
	if machine != "" && !client.IsGlob(machine) {
		panes, err = s.Client.Panes(ctx, machine)
		return panes, "", err
	} else if _, err := path.Match(machine, ""); err != nil {
		return nil, "", invalid("%.80q is not a glob; use *, ? and [a-z], as in web-*", machine)
	}
	if panes, err = s.Client.FleetPanes(ctx); err != nil && machine == "" { // this machine's own need no server
		missed = "Other machines' panes are left out: " + proto.Clean(err.Error(), proto.MaxAlert) + "."
		panes, err = s.Client.Panes(ctx, "")
	}
	return slices.DeleteFunc(panes, func(p proto.Pane) bool {
		matches, _ := path.Match(machine, p.Machine) // the pattern is sound
		return machine != "" && !matches
	}), missed, err
}

const defaultCols, defaultRows = 120, 40

func createTool() tool {
	return tool{
		name: "create", title: "Start a pane", effect: runs,
		description: "Start a pane, by default a shell, and return at once. Use it for a program that keeps running or is typed into, " +
			"or for a shell of your own whose directory and variables last between exec calls. " +
			"The pane and its output stay after its program ends, until it is closed. Another machine needs operate access.",
		bounds: map[string]bound{"cols": between(2, proto.MaxCols), "rows": between(1, proto.MaxRows)},
	}
}

type createArgs struct {
	Name    string   `json:"name,omitempty" jsonschema:"A name that tells people what it is for, of letters, digits and . _ - + @. Default: made from the command."`
	Machine string   `json:"machine,omitempty" jsonschema:"Default: this one."`
	Command []string `json:"command,omitempty" jsonschema:"The program and its arguments, such as [\"npm\",\"run\",\"dev\"]. No shell reads them; for pipes use [\"sh\",\"-c\",\"...\"]. Default: the user's shell."`
	Dir     string   `json:"cwd,omitempty" jsonschema:"Default: your working directory, or on another machine the home."`
	Env     []string `json:"env,omitempty" jsonschema:"Variables to set, each as KEY=value."`
	Cols    int      `json:"cols,omitempty" jsonschema:"Default 120."`
	Rows    int      `json:"rows,omitempty" jsonschema:"Default 40."`
}

func (s *Server) create(ctx context.Context, args createArgs) (pane, error) {
	machine, name, err := place(args.Machine, args.Name)
	if err != nil {
		return pane{}, err
	}
	start := proto.NewArgs{Name: name, Command: args.Command, Dir: args.Dir, Env: args.Env, Size: proto.Size{Cols: cmp.Or(args.Cols, defaultCols), Rows: cmp.Or(args.Rows, defaultRows)}}
	if s.Client.IsLocal(ctx, machine) {
		if start.BaseEnv = s.Env; !filepath.IsAbs(args.Dir) && !strings.HasPrefix(args.Dir, "~") {
			start.Dir = filepath.Join(s.Dir, args.Dir)
		}
	}
	p, err := s.Client.NewPane(ctx, machine, start)
	return s.describe(machine, p), err
}

// place takes a machine from either of the arguments that can name one.
func place(machine, pane string) (_, name string, err error) {
	named, name := client.Split(pane)
	if named != "" && machine != "" && named != machine {
		return "", "", invalid("%.140q is not on the machine %.64q; name one machine", pane, machine)
	} else if machine = cmp.Or(named, machine); client.IsGlob(machine) || strings.Contains(machine, "/") {
		return "", "", invalid("%.64q is not one machine's name; make a call for each, which `list` shows", machine)
	}
	return machine, name, nil
}

func notifyTool() tool {
	return tool{
		name: "notify", title: "Ask for a person's attention", effect: tells,
		description: "Put your own pane, or another, on the attention list that people watch, with a message. " +
			"Use it when you are blocked on someone, or long work has ended. It does not wait for an answer.",
		// A pane that was said to be working or idle would stay so, whatever its agent's hooks said next.
		bounds: map[string]bound{"state": oneOf(proto.NeedsYou, proto.Done, proto.Failed, proto.Unknown)},
	}
}

type notifyArgs struct {
	Text  string      `json:"text,omitempty" jsonschema:"One line that says what you need, or what happened."`
	State proto.State `json:"state,omitempty" jsonschema:"Default needs-you. unknown takes an earlier one back."`
	Pane  string      `json:"pane,omitempty" jsonschema:"Default: the pane that you run in."`
}

type notified struct {
	Pane    string      `json:"pane"`
	State   proto.State `json:"state" jsonschema:"What people now see."`
	Message string      `json:"message"`
	Note    string      `json:"note,omitempty"`
}

func (s *Server) notify(ctx context.Context, args notifyArgs) (notified, error) {
	if args.Pane == "" {
		if len(s.Inside) == 0 {
			return notified{}, invalid("you do not run in a Purser pane; name the pane that this is about")
		}
		own, err := s.Client.OwnPane(ctx)
		if err != nil {
			return notified{}, err
		} else if !s.SpeaksFor(own.PID) {
			return notified{}, invalid("%s may be another agent's pane, since you run under a shared server or as a helper; name the pane that this is about", own.Name)
		}
		args.Pane = own.ID
	}
	p, err := s.Client.Notify(ctx, args.Pane, proto.NotifyArgs{State: args.State, Text: proto.Clean(args.Text, proto.MaxAlert)})
	machine, _ := client.Split(args.Pane)
	return notified{join(machine, p.Name), p.State, p.Message, notes(
		when(len(args.Text) > proto.MaxAlert, "The text was cut to %d bytes.", proto.MaxAlert),
		when(p.Source != proto.SourceNotify && args.State != proto.Unknown, "People do not see this now, since the pane's own state (%s) outranks it: say it in your reply too.", p.State),
	)}, err
}

func closeTool() tool {
	return tool{
		name: "close", title: "Close a pane", effect: ends,
		description: "End every process in a pane, and remove it. Its output can still be read for a time. This cannot be undone, so close only panes that you created or were asked to. " +
			"To stop just the running command, send the key C-c.",
	}
}

type closeArgs struct {
	Pane string `json:"pane" jsonschema:"NAME, or MACHINE/NAME."`
}

type closed struct {
	Pane string `json:"pane"`
	ID   string `json:"id"`
}

func (s *Server) close(ctx context.Context, args closeArgs) (closed, error) {
	if err := s.spare(ctx, args.Pane, "closing it would end you"); err != nil {
		return closed{}, err
	}
	p, err := s.Client.ClosePane(ctx, args.Pane)
	machine, _ := client.Split(args.Pane)
	return closed{join(machine, p.Name), p.ID}, err
}
