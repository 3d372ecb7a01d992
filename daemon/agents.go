package daemon

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/purserhq/purser/daemon/internal/agents"
	"github.com/purserhq/purser/daemon/internal/brief"
	"github.com/purserhq/purser/daemon/internal/chat"
	"github.com/purserhq/purser/daemon/internal/environ"
	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/daemon/internal/profile"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/proto/near"
)

func agentOperations() []operation {
	return []operation{
		row(proto.OpAgentNew, onMachine, access.Operate, (*call).newAgent),
		row(proto.OpAgentList, onMachine, access.Operate, (*call).listAgents),
		row(proto.OpAgentStart, onMachine, access.Operate, (*call).startAgent),
		row(proto.OpAgentBrief, onMachine, access.Operate, (*call).showBrief),
		row(proto.OpAgentBackfill, onMachine, access.Operate, (*call).backfill),
		row(proto.OpAgentRemove, onMachine, access.Operate, (*call).removeAgent),
	}
}

var errAgentRemoved = proto.Errorf(proto.CodeAccessRevoked, "this agent has been removed")

// acceptAgent is the door of a briefed agent's socket: whoever can open it is that agent. door ends when the socket is closed.
func (d *Daemon) acceptAgent(door context.Context, conn *net.UnixConn, who access.Principal) {
	d.local.accept(conn, func(ctx context.Context) {
		defer conn.Close()
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		defer context.AfterFunc(door, func() { cancel(errAgentRemoved) })()
		d.serve(ctx, conn, link.NewStream(conn), who)
	})
}

// admitAgent decides for a briefed agent, whom no policy knows. It may launch, use the panes that it made,
// and speak for the pane or chat that it runs in.
func (c *call) admitAgent() (access.Decision, error) {
	me, exists := c.d.agents.Find(c.who.ID)
	allowed := access.Decision{Allowed: true}
	switch op := c.op.name; {
	case !exists:
		return access.Decision{}, errAgentRemoved
	case !forAgents(op):
		return access.Decision{}, proto.Errorf(proto.CodeDenied, "an agent's credential starts panes and reaches those that it made, so it cannot use %s; ask a person, with `purser notify`", op)
	case c.op.scope == onChat:
		if c.chat == nil || c.chat.AgentID() != me.ID {
			return access.Decision{}, c.admitToChat(access.Decision{}, c.target)
		}
	case c.op.scope != onPane && c.op.scope != onLog:
	case c.pane != nil && c.pane.ID == me.Place && (op == proto.OpNotify || op == proto.OpGet):
	case !c.d.agents.Made(me.ID, c.target):
		return access.Decision{}, c.noSuchPane(c.request.Pane)
	}
	return allowed, nil
}

// maker makes a pane that an agent starts its own, and keeps what runs there to the agent's credential.
func (c *call) maker(args *proto.NewArgs) pane.Maker {
	if !c.who.Agent {
		return pane.Maker{}
	}
	args.Env = append(args.Env, c.d.agents.Credential(agents.Record{ID: c.who.ID}))
	return pane.Maker{ID: c.who.ID, Claim: func(id string) error {
		return c.d.agents.Claim(c.who.ID, id, func(old string) bool { return c.d.panes.Find(old) == nil })
	}}
}

// describeAgent also returns the open panes that the agent made.
func (d *Daemon) describeAgent(a agents.Record) (proto.Agent, []proto.Pane) {
	facts := d.agents.Facts(a)
	shown := proto.Agent{
		ID: a.ID, Name: a.Name, Machine: d.team.identity().name, Profile: a.Profile, Reference: a.Reference, Dir: facts.Dir, Created: a.Created,
		Socket: facts.Socket, Panes: []string{},
	}
	if err := d.agents.Unready(a); err != nil {
		shown.Problem = err.Error()
	} else if facts.Problem != "" {
		shown.Problem = "minting its credential failed: " + facts.Problem
	}
	if in := d.chats.Find(a.Place); in != nil {
		shown.Chat, shown.PID = in.ID, in.Info().PID
	}
	var made []proto.Pane
	for _, p := range d.panes.List() {
		if info := p.Info(); p.ID == a.Place {
			if shown.Pane = p.ID; info.ExitCode == nil {
				shown.PID = info.PID
			}
		} else if slices.Contains(a.Made, p.ID) {
			made, shown.Panes = append(made, info), append(shown.Panes, p.ID)
		}
	}
	return shown, made
}

// keepAgentRecords keeps each agent's record files true, until ctx ends.
func (d *Daemon) keepAgentRecords(ctx context.Context) {
	written := map[string][]proto.Pane{}
	_ = d.onChange(ctx, func() error { // it ends only with ctx
		was := written
		written = map[string][]proto.Pane{}
		for _, a := range d.agents.List() {
			shown, made := d.describeAgent(a)
			now := []proto.Pane{{PID: shown.PID, Message: shown.Problem}}
			for _, p := range made {
				now = append(now, proto.Pane{ID: p.ID, Name: p.Name, PID: p.PID})
			}
			if written[a.ID] = now; reflect.DeepEqual(now, was[a.ID]) {
				continue
			} else if err := d.agents.WriteRecords(a, shown.PID, made); err != nil {
				d.settings.Log.Warn("writing an agent's records", "agent", a.Name, "error", err)
			}
		}
		return nil
	})
}

func (c *call) findAgent(name string) (agents.Record, error) {
	a, ok := c.d.agents.Find(name)
	if err := c.d.agents.Problem(); ok || err != nil {
		return a, err
	}
	var names []string
	for _, other := range c.d.agents.List() {
		names = append(names, other.Name)
	}
	hint := "`purser agent new` makes one"
	if len(names) > 0 {
		hint = near.Suggest(name, names, "there are")
	}
	return a, proto.Errorf(proto.CodeNotFound, "there is no agent %.80q on %s; %s", name, c.d.team.identity().name, hint)
}

func (c *call) replyAgent(id string) error {
	a, err := c.findAgent(id)
	if err != nil {
		return err
	}
	shown, _ := c.d.describeAgent(a)
	return c.reply(shown)
}

func (c *call) recordAgent(event audit.Event, a agents.Record) {
	e := c.entry(event)
	e.To, e.ToID = a.Principal().Name, a.ID
	c.d.audit.Record(e)
}

func (c *call) newAgent(context.Context) error {
	var args proto.AgentArgs
	if err := c.args(&args); err != nil {
		return err
	} else if args.Reference == "" {
		return proto.Errorf(proto.CodeInvalid, "an agent needs a reference folder; name one with --reference")
	}
	args.Reference = filepath.Clean(environ.BeforeLogin().Resolve(args.Reference))
	if info, err := os.Stat(args.Reference); err != nil || !info.IsDir() {
		return proto.Errorf(proto.CodeNotFound, "the reference %.200q is not a folder; name one that exists with --reference", args.Reference)
	} else if args.Reference != proto.Clean(args.Reference, maxRecorded) {
		return proto.Errorf(proto.CodeInvalid, "a brief cannot name %.200q, since its path is not plain text; rename it", args.Reference)
	}
	if args.Profile != "" {
		p, err := c.d.profiles().Find(args.Profile)
		if args.Profile = p.Name; err != nil {
			return err
		}
	}
	a, err := c.d.agents.Make(args)
	if err != nil {
		return err
	}
	c.recordAgent(audit.AgentMade, a)
	return c.replyAgent(a.ID)
}

func (c *call) listAgents(context.Context) error {
	if err := c.d.agents.Problem(); err != nil {
		return err
	}
	all := []proto.Agent{}
	for _, a := range c.d.agents.List() {
		shown, _ := c.d.describeAgent(a)
		all = append(all, shown)
	}
	return c.reply(all)
}

func (c *call) startAgent(ctx context.Context) error {
	var args proto.StartAgentArgs
	if err := c.args(&args); err != nil {
		return err
	} else if args.Profile != "" && len(args.Command) > 0 {
		return proto.Errorf(proto.CodeInvalid, "an agent starts by a profile or a command; give one")
	}
	c.d.hiring.Lock()
	defer c.d.hiring.Unlock()
	a, err := c.findAgent(args.Name)
	if err != nil {
		return err
	}
	facts, credential, err := c.d.agents.Ready(a.ID)
	if err != nil {
		return err
	}
	same := args.Profile == "" && len(args.Command) == 0
	if len(args.Command) == 0 {
		args.Profile = cmp.Or(args.Profile, a.Profile)
	}
	switch last, _ := c.d.describeAgent(a); {
	case last.Pane != "" && last.PID != 0:
		return proto.Errorf(proto.CodeBusy, "%s is running already; `purser attach %s` shows it", a.Name, last.Pane)
	case last.Chat != "" && (last.PID != 0 || !args.InChat || !same):
		return proto.Errorf(proto.CodeBusy, "%s has a chat already; `purser chat attach %s` shows it, and `purser chat close %[2]s` ends it", a.Name, last.Chat)
	case last.Chat != "":
		if in := c.d.chats.Find(last.Chat); in != nil {
			err = in.Restart(ctx, c.chatCaller(), args.BaseEnv)
		}
	case args.InChat:
		var made *chat.Chat
		made, err = c.d.chats.Start(ctx, c.chatCaller(), proto.NewChatArgs{Name: a.Name, Profile: args.Profile, Command: args.Command, Dir: facts.Dir, BaseEnv: args.BaseEnv}, chat.Briefed{ID: a.ID, Name: a.Name})
		if err == nil {
			c.recordMade(made.Info())
			err = errors.Join(c.closePlace(a), c.d.agents.Started(a.ID, made.ID))
		}
	default:
		err = c.startInPane(ctx, a, args, facts, credential)
	}
	if err != nil {
		return err
	}
	return c.replyAgent(a.ID)
}

func (c *call) startInPane(ctx context.Context, a agents.Record, args proto.StartAgentArgs, facts *brief.Facts, credential string) (err error) {
	env, p := environ.List(args.BaseEnv), profile.Of(args.Command)
	if len(env) == 0 {
		env = environ.AfterLogin(ctx, environ.BeforeLogin())
	}
	if len(args.Command) == 0 {
		if p, err = c.d.profiles().Choose(args.Profile, env, true); err != nil {
			return err
		}
	}
	argv, set, err := p.Launch(env, brief.Guidance(facts, true, p.Guidance), true)
	if err != nil {
		return err
	} else if _, err := env.With(set...).Find(argv[0], facts.Dir); err != nil {
		return err
	} else if err := c.closePlace(a); err != nil {
		return err
	}
	// A profile's variables may hold keys, so they go with the environment that is not stored.
	launch := proto.NewArgs{Name: a.Name, Command: argv, Dir: facts.Dir, BaseEnv: env.With(set...), Env: []string{credential}}
	made, err := c.d.panes.Start(ctx, launch, pane.Maker{Claim: func(id string) error { return c.d.agents.Started(a.ID, id) }})
	if err == nil {
		c.d.audit.Record(withProgram(c.d.entry(audit.Launched, c.who, made), made))
	}
	return err
}

// closePlace closes the pane that an agent last started in, if that is still listed.
func (c *call) closePlace(a agents.Record) error {
	p := c.d.panes.Find(a.Place)
	if p == nil {
		return nil
	}
	c.d.audit.Record(withProgram(c.d.entry(audit.Closed, c.who, p), p))
	return c.d.panes.Close(p)
}

func (c *call) showBrief(context.Context) error {
	var args proto.TextArgs
	if err := c.args(&args); err != nil {
		return err
	}
	a, err := c.findAgent(args.Text)
	if err != nil {
		return err
	} else if err := c.d.agents.Unready(a); err != nil {
		return err
	}
	text, err := brief.Read(filepath.Join(c.d.agents.Dir(a), brief.File))
	if errors.Is(err, os.ErrNotExist) {
		return proto.Errorf(proto.CodeNotFound, "%s has no %s; `purser agent brief backfill %[1]s` writes its sections again", a.Name, brief.File)
	} else if err != nil {
		return err
	}
	return c.reply(proto.TextArgs{Text: strings.TrimPrefix(string(text), "\ufeff")})
}

func (c *call) backfill(context.Context) error {
	var args proto.BackfillArgs
	if err := errors.Join(c.args(&args), c.d.agents.Problem()); err != nil {
		return err
	}
	c.d.hiring.Lock()
	defer c.d.hiring.Unlock()
	which, results := c.d.agents.List(), []proto.Backfilled{}
	if args.Name != "" {
		a, err := c.findAgent(args.Name)
		if which = []agents.Record{a}; err != nil {
			return err
		}
	}
	for _, a := range which {
		facts := c.d.agents.Facts(a)
		result, err := proto.Backfilled{Agent: a.Name, File: filepath.Join(facts.Dir, brief.File)}, c.d.agents.Unready(a)
		if err == nil {
			result.Sections, err = brief.Backfill(facts, args.DryRun)
		}
		if result.Sections = append([]string{}, result.Sections...); err != nil {
			result.Sections, result.Problem = []string{}, err.Error()
		}
		results = append(results, result)
	}
	return c.reply(results)
}

// removeAgent ends the credential first, and deletes the directory only when nothing of the agent's own is running in it.
func (c *call) removeAgent(context.Context) error {
	var args proto.RemoveAgentArgs
	if err := c.args(&args); err != nil {
		return err
	}
	c.d.hiring.Lock()
	defer c.d.hiring.Unlock()
	a, err := c.findAgent(args.Name)
	if err != nil {
		return err
	}
	shown, _ := c.d.describeAgent(a)
	if err := c.d.agents.Remove(a.ID); err != nil {
		return err
	}
	c.recordAgent(audit.AgentRemoved, a)
	closing := c.closePlace(a)
	for _, in := range c.d.chats.List() {
		if in.AgentID() == a.ID {
			closing = errors.Join(closing, c.d.chats.Close(in, false))
		}
	}
	if shown.Dir, err = c.d.agents.Discard(a, args.Keep); err != nil || closing != nil {
		return errors.Join(closing, err)
	}
	return c.reply(shown)
}
