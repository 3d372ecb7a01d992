package daemon

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/purserhq/purser/daemon/internal/chat"
	"github.com/purserhq/purser/daemon/internal/environ"
	"github.com/purserhq/purser/daemon/internal/native"
	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/daemon/internal/sessions"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
)

// The two ways in which a session goes on: as a new one in a pane, and with one more turn where it is.

// harnessEnv is a login's environment, with the daemon's word for where the harnesses keep their files if that has none.
func harnessEnv(ctx context.Context) environ.List {
	env := environ.AfterLogin(ctx, environ.BeforeLogin())
	for _, key := range [...]string{"CODEX_HOME", "CLAUDE_CONFIG_DIR"} {
		if value := os.Getenv(key); value != "" && env.Get(key) == "" {
			env = env.With(key + "=" + value)
		}
	}
	return env
}

// planContinue works out where a session is to be written and what resumes it, and refuses before any of it is sent.
func (d *Daemon) planContinue(ctx context.Context, args proto.ContinueArgs) (place native.Place, launch proto.NewArgs, err error) {
	harness, env := strings.ToLower(cmp.Or(args.As, args.From.Harness)), environ.List(args.BaseEnv)
	if harness != proto.Claude && harness != proto.Codex {
		return place, launch, proto.Errorf(proto.CodeInvalid, "a session cannot be continued as %.40q; use %s or %s", harness, proto.Claude, proto.Codex)
	} else if err := cmp.Or(sessions.CheckSize(args.From), environ.Check([]string{args.Dir, args.From.Dir}, nil, env)); err != nil {
		return place, launch, err
	} else if len(env) == 0 {
		env = harnessEnv(ctx)
	}
	p, _ := d.profiles().Find(harness) // both are built in
	p.PaneGuidanceArgs = nil
	command, set, err := p.Launch(env, "", true)
	dir := filepath.Clean(env.Resolve(cmp.Or(args.Dir, args.From.Dir)))
	if err = cmp.Or(err, environ.CheckDir(dir)); err != nil {
		return place, launch, err
	}
	env = env.With(set...)
	if _, err := env.Find(command[0], dir); err != nil && !args.NoOpen {
		return place, launch, proto.Errorf(proto.CodeNotFound, "%q is not installed on %s, so nothing was written; install it, or write the session without opening it, with --no-open", command[0], d.team.identity().name)
	}
	if dir, err = filepath.EvalSymlinks(dir); err != nil { // a harness knows its folder only so
		return place, launch, err
	}
	if harness == proto.Claude && args.From.Harness != harness && !slices.Contains(command, "--model") { // or it would ask for the other's model
		command = append(command, "--model", "default")
	}
	place = native.NewPlace(harness, dir, env, d.settings.Now())
	launch = proto.NewArgs{Name: args.Name, Command: native.Resume(command, harness, place.ID, dir, true), Dir: dir, BaseEnv: env, Size: args.Size}
	if launch.Command == nil {
		err = proto.Errorf(proto.CodeInvalid, "the pane_command of the profile %s runs one job and ends; give it one that stays, in config.toml", harness)
	}
	return place, launch, err
}

func (c *call) continueSession(ctx context.Context) error {
	var args proto.ContinueArgs
	if err := c.args(&args); err != nil {
		return err
	}
	place, launch, err := c.d.planContinue(ctx, args)
	if err == nil {
		err = c.reply(nil)
	}
	if err != nil {
		return err
	}
	made, undo, err := c.d.sessions.Continue(ctx, args, place, c.Stream)
	if err != nil {
		return err
	}
	if err = c.stillAdmitted(); err == nil && !args.NoOpen {
		c.pane, err = c.d.panes.Start(ctx, launch, pane.Maker{})
	}
	if err != nil {
		undo()
		return err
	}
	made.Session, made.Command = c.d.placed(made.Session), launch.Command
	c.recordSession(audit.SessionContinued, args.From.ID+" as "+made.Session.ID+", "+made.Fidelity)
	if c.pane != nil {
		_ = c.recordProgram(audit.Launched, nil)
		c.pane.SetSession(place.Harness, place.ID, place.Path)
		made.Pane = new(c.d.shown(c.who)(c.pane.Info()))
		made.Session.Pane, made.Session.RanIn = made.Pane.ID, made.Pane.Name
	}
	return c.item(made)
}

// turns keeps two turns from starting one session's agent twice, and remembers the latest that had keys.
type turns struct {
	mu   sync.Mutex
	keys []keyedTurn
}

type keyedTurn struct {
	key [3]string
	proto.Turned
}

func (c *call) turn(ctx context.Context) error {
	const keptKeys = 256
	var args proto.TurnArgs
	s, err := c.session(ctx, &args, &args.SessionRef)
	if proto.CodeOf(err) == proto.CodeNotFound {
		return proto.Errorf(proto.CodeRefused, "its machine no longer has this session, so it can only be read; its custodian can continue it as a new one")
	} else if err != nil {
		return err
	} else if len(args.Key) > proto.MaxTitle {
		return proto.Errorf(proto.CodeTooLarge, "a turn's key can have %d bytes; use a shorter one", proto.MaxTitle)
	} else if err := chat.CheckPrompt(args.Text, true); err != nil {
		return err
	}
	t, key := &c.d.turns, [3]string{s.ID, c.who.Device, args.Key}
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.keys, func(k keyedTurn) bool { return k.key == key }); i >= 0 {
		return c.reply(t.keys[i].Turned)
	}
	via, err := c.deliver(ctx, s, args.Text)
	if err != nil {
		return err
	} else if args.Key != "" {
		t.keys = append(t.keys[max(len(t.keys)-keptKeys+1, 0):], keyedTurn{key, proto.Turned{Via: via}})
	}
	e := c.entry(audit.SessionTurn)
	e.Detail, e.Bytes = s.ID, int64(len(args.Text))
	c.d.audit.Record(e)
	return c.reply(proto.Turned{Via: via})
}

// deliver gives a turn to the agent that has the session open, and if none has, resumes it in a chat.
func (c *call) deliver(ctx context.Context, s proto.Session, text string) (via string, err error) {
	d := c.d
	for _, p := range d.panes.List() {
		if p.Info().Session == s.NativeID && p.Runs(s.Harness) {
			ctx, cancel := context.WithTimeout(ctx, proto.SendTimeout)
			defer cancel()
			c.pane, c.target = p, access.Pane(p.ID)
			from := c.caller()
			from.Person, from.Guest = "workplace "+c.who.Name, true
			return "pane", p.Prompt(ctx, from, text)
		}
	}
	by := chat.Caller{Author: proto.Author{Name: d.name(c.who), Teammate: true}, Who: c.who, Local: c.who.Local, Person: "workplace " + c.who.Name}
	chats := d.chats.List()
	if i := slices.IndexFunc(chats, func(in *chat.Chat) bool { return in.Info().Session == s.NativeID }); i >= 0 {
		c.chat = chats[i]
	} else if d.sessions.Imported(s) || !native.IsUUID(s.NativeID) {
		return "", proto.Errorf(proto.CodeRefused, "this session is a copy that its harness does not have, so it can only be read; its custodian can continue it as a new one")
	} else if !d.gate.Decide(c.who, access.Operate, access.Machine).Allowed {
		return "", proto.Errorf(proto.CodeDenied, "the session's agent is not running, and its machine lets nobody start one from afar; ask its custodian to resume it")
	} else if c.chat, err = d.chats.Resume(ctx, by, s, harnessEnv(ctx)); err != nil {
		d.settings.Log.Warn("resuming a session for a turn", "session", s.ID, "error", err)
		return "", proto.Errorf(proto.CodeRefused, "the session's agent cannot be started; ask its custodian, whose daemon's log says why")
	} else {
		c.recordSession(audit.ChatStarted, "to resume "+s.ID)
	}
	by.Conversation = c.chat.Info().Conversation
	_, err = c.chat.Prompt(by, text)
	return "chat", err
}
