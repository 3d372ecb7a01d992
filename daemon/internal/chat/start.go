package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/daemon/internal/acp"
	"github.com/purserhq/purser/daemon/internal/brief"
	"github.com/purserhq/purser/daemon/internal/environ"
	"github.com/purserhq/purser/daemon/internal/profile"
	"github.com/purserhq/purser/proto"
)

// kept are the variables that say where an agent and its own files are, and hold no secret. They are
// stored, so that the next daemon finds the same agent and the same conversation.
var kept = [...]string{
	"PATH", "HOME", "LANG", "TMPDIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME",
	"CODEX_HOME", "CODEX_PATH", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME",
}

func keptOf(env environ.List) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		key, _, _ := strings.Cut(pair, "=")
		return !slices.Contains(kept[:], key)
	})
}

// launch is all that it takes to start an agent.
type launch struct {
	acp.Program
	profile  profile.Profile
	guidance string
}

// prepare works out how to start a chat's agent. Without base, it has a login's environment.
func (r *Registry) prepare(ctx context.Context, id string, rec record, base environ.List) (l launch, err error) {
	if l.profile = profile.Of(rec.Command); rec.Profile != "" {
		if l.profile, err = r.settings.Profiles().Find(rec.Profile); err != nil {
			return l, err
		}
	}
	if len(base) == 0 {
		base = environ.AfterLogin(ctx, environ.BeforeLogin()).With(rec.Kept...)
	}
	var facts *brief.Facts
	own := []string{"PWD=" + rec.Dir, "PURSER_HOME=" + string(r.settings.Home), proto.EnvChat + "=" + id}
	if rec.AgentID != "" {
		var credential string
		if facts, credential, err = r.settings.Briefed(rec.AgentID); err != nil {
			return l, err
		}
		own = append(own, credential)
	}
	if dir := r.profileDir(rec.Profile); rec.Profile != "" && rec.Dir == dir {
		_ = os.MkdirAll(dir, 0o700) // CheckDir says what is wrong
	}
	if err := environ.CheckDir(rec.Dir); err != nil {
		return l, err
	}
	env := base.Inherited()
	l.guidance = brief.Guidance(facts, false, l.profile.Guidance)
	argv, set, err := l.profile.Launch(env.With(rec.Env...), l.guidance, false)
	if err != nil {
		return l, err
	}
	env = env.With(slices.Concat(set, rec.Env, own)...)
	path, err := env.Find(argv[0], rec.Dir)
	if proto.CodeOf(err) == proto.CodeNotFound && l.profile.Install != "" {
		err = proto.Errorf(proto.CodeNotFound, "the agent %q was not found; install it with `%s`, or set command under [profiles.%s] in config.toml", argv[0], l.profile.Install, rec.Profile)
	}
	l.Program = acp.Program{Path: path, Argv: argv, Env: env, Dir: rec.Dir}
	return l, err
}

// ensureAgent returns when the agent is running, with the chat's conversation open. On an error the chat's state says the same.
func (c *Chat) ensureAgent(ctx context.Context, by proto.Author) error {
	c.mu.Lock()
	a := c.agent
	if c.mu.Unlock(); a != nil {
		select {
		case <-a.Done():
			c.dropAgent()
		default:
			if a.open {
				return nil
			}
		}
	}
	c.mu.Lock()
	c.rec.Phase = proto.PhaseStarting
	c.publish()
	c.mu.Unlock()
	if err := c.open(ctx, by); err != nil {
		return c.fail(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rec.Phase, c.agent.open = proto.PhaseRunning, true
	if lost := c.agent.lost; lost != "" || !c.rec.Outcome.OfTurn {
		c.agent.lost = ""
		c.conclude(outcome{State: proto.Idle, Message: lost})
	}
	c.save()
	return nil
}

// startError is a failure before the agent ran. Its text may name the machine's files.
type startError struct{ error }

func (c *Chat) open(ctx context.Context, by proto.Author) error {
	c.mu.Lock()
	a, rec, base := c.agent, c.rec, c.baseEnv
	c.mu.Unlock()
	fresh := a == nil
	if fresh {
		l, err := c.reg.prepare(ctx, c.ID, rec, base)
		if err == nil {
			a, err = c.spawn(l)
		}
		if err != nil {
			return startError{err}
		}
	}
	ctx, cancel := a.patient(ctx)
	defer cancel()
	if fresh {
		hello, err := a.Call(ctx, acp.Initialize, acp.Params{
			ProtocolVersion: acp.Version, ClientCapabilities: &struct{}{}, ClientInfo: &acp.Info{Name: "purser", Version: c.reg.settings.Version}, Meta: acp.By(by),
		}, nil)
		if err != nil {
			return err
		} else if hello.ProtocolVersion > acp.Version {
			return fmt.Errorf("the agent speaks version %d of ACP, and Purser only %d; use a release of it that has version %[2]d", hello.ProtocolVersion, acp.Version)
		}
		c.mu.Lock()
		a.hello = hello
		c.mu.Unlock()
	}
	err := c.openSession(ctx, a, by)
	if needsLogin(err) && a.profile.Auth != "" {
		if _, err = a.Call(ctx, acp.Authenticate, acp.Params{MethodID: a.profile.Auth, Meta: acp.By(by)}, nil); err == nil {
			err = c.openSession(ctx, a, by)
		}
	}
	return err
}

func (c *Chat) spawn(l launch) (*agent, error) {
	var briefErr error
	if dir := c.reg.profileDir(l.profile.Name); l.profile.HasBrief() {
		if briefErr = os.MkdirAll(dir, 0o700); briefErr == nil {
			briefErr = brief.Copy(l.profile.Brief, dir)
		}
	}
	a := &agent{chat: c, profile: l.profile, guidance: l.guidance, dir: l.Dir, tools: map[string]call{}, overflowed: make(chan error, 1)}
	if _, err := acp.Start(l.Program, func(process *acp.Agent) acp.Handler { a.Agent = process; return a }); err != nil {
		return nil, fmt.Errorf("%w; check that it is a program for this machine, or a script whose #! line names one", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.agent = a; briefErr != nil {
		c.notice("the profile's brief could not be copied, so the agent starts without the latest", briefErr.Error())
	}
	c.publish()
	return a, nil
}

// patient bounds the wait for anything but a turn.
func (a *agent) patient(ctx context.Context) (context.Context, context.CancelFunc) {
	limit := a.profile.StartTimeout
	return context.WithTimeoutCause(ctx, limit, proto.Errorf(proto.CodeTimeout,
		"the agent did not answer within %s, and was stopped; check that its command speaks ACP, or raise its profile's start_timeout", proto.FormatDuration(limit)))
}

// opening returns the parameters with which a session is opened.
func (a *agent) opening(session string, by proto.Author) acp.Params {
	params := acp.Params{SessionID: session, Cwd: a.dir, MCPServers: []struct{}{}, Meta: acp.By(by)}
	if a.profile.GuidanceInMeta {
		params.Meta.SystemPrompt.Append = a.guidance
	}
	return params
}

// openSession takes up the chat's conversation where the agent can, and otherwise begins one and says so.
func (c *Chat) openSession(ctx context.Context, a *agent, by proto.Author) error {
	c.mu.Lock()
	rec := c.rec
	c.mu.Unlock()
	// What a load replays is on the transcript already, so the agent is listened to only once it has answered.
	open := func(method, session string) error {
		result, err := a.Call(ctx, method, a.opening(session, by), func(r acp.Result) {
			c.mu.Lock()
			defer c.mu.Unlock()
			if a.session = cmp.Or(r.SessionID, session); method == acp.Load || method == acp.Resume {
				a.session = session
			}
			c.rec.Session, c.rec.ForkOf, c.rec.Spoken = a.session, "", method != acp.New
		})
		if err == nil && result.SessionID == "" && (method == acp.New || method == acp.Fork) {
			return errors.New("the agent began a conversation without an id; check that its command speaks ACP")
		}
		return err
	}
	can, method, session, verb := a.hello.AgentCapabilities, "", rec.Session, "reload"
	switch {
	case rec.ForkOf != "":
		if session, verb = rec.ForkOf, "fork"; can.SessionCapabilities.Fork != nil {
			method = acp.Fork
		}
	case !rec.Spoken:
		return open(acp.New, "")
	case can.SessionCapabilities.Resume != nil:
		method = acp.Resume
	case can.LoadSession:
		method = acp.Load
	}
	why, detail := "this agent cannot "+verb+" a conversation", ""
	if method != "" {
		err := open(method, session)
		if err == nil && method != acp.Fork {
			c.mu.Lock()
			c.notice("the agent was started again, and reloaded the conversation", "")
			c.mu.Unlock()
		}
		if !isRefusal(err) || needsLogin(err) {
			return err
		}
		why, detail = "the agent could not "+verb+" the conversation", err.Error()+"; `purser chat switch "+rec.Name+" "+proto.Quote(session)+"` tries that conversation again"
	}
	if err := open(acp.New, ""); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	a.lost = why + ", so it remembers nothing from before; the transcript is whole"
	c.notice(a.lost, detail)
	if rec.ForkOf == "" { // they were written for an agent that knew the rest
		c.forgotten = c.askedBefore
		c.dropQueued(whyForgotten, func(q queued) bool { return q.Turn <= c.forgotten })
	}
	return nil
}

const whyForgotten = "the agent has lost the conversation that it was written for"

func needsLogin(err error) bool {
	refusal, ok := errors.AsType[*acp.Error](err)
	return ok && refusal.Code == acp.CodeNeedsLogin
}

// dropAgent stops the agent, if there is one.
func (c *Chat) dropAgent() {
	c.mu.Lock()
	a := c.agent
	if c.mu.Unlock(); a == nil {
		return
	}
	a.Stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.withdrawAsks(nil)
	a.endTurn()
	c.agent, c.askedBefore = nil, c.rec.Turns
}

// fail puts the chat in the state that an error of its agent's leaves it in, and returns the error that a host is given.
func (c *Chat) fail(err error) error {
	c.mu.Lock()
	a, inTurn := c.agent, c.rec.Running != 0
	c.mu.Unlock()
	phase, o := proto.PhaseFailed, outcome{State: proto.Failed, Message: err.Error()}
	if isRefusal(err) && !needsLogin(err) && a.open { // it only turned down the prompt
		phase, o.OfTurn = proto.PhaseRunning, true
	} else {
		c.dropAgent()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if a != nil && phase != proto.PhaseRunning {
		o.Detail = ansi.Strip(a.LastWords())
	}
	switch unstarted, early := errors.AsType[startError](err); {
	case errors.Is(err, context.Canceled):
		if phase, o = proto.PhaseStopped, (outcome{State: proto.Idle}); c.step == nil || c.step.by == nil {
			return proto.Errorf(proto.CodeUnreachable, "the chat was stopped while its agent started") // by a close, or with the daemon
		}
		o.Message = "its start was cancelled; a prompt starts it again"
	case errors.Is(err, errDeaf):
		phase, inTurn = proto.PhaseStopped, false
	case early:
		o.Message, o.Detail = "the agent cannot be started", unstarted.Error()
	case errors.Is(err, acp.ErrEnded):
		o.Message = "the agent ended " + a.Ending() + "; a prompt starts it again"
		inTurn = inTurn && (c.step == nil || c.step.by == nil) // the end of a cancelled turn says only that
	case needsLogin(err):
		phase, o = proto.PhaseNeedsLogin, outcome{State: proto.NeedsYou, Message: "the agent needs a login", Detail: c.loginAdvice(a, err)}
	case isRefusal(err):
		o.Message, o.Detail = "the agent answered with an error", strings.TrimSpace(err.Error()+"\n"+o.Detail)
	}
	c.rec.Phase = phase
	if c.conclude(o); !inTurn { // a turn's end says it
		c.notice(o.Message, o.Detail)
	}
	c.save()
	return proto.Errorf(proto.CodeFailed, "%s", strings.TrimSuffix(o.Message+": "+o.Detail, ": "))
}

func (c *Chat) loginAdvice(a *agent, err error) string {
	how := "log it in by its own means"
	if a.profile.Login != "" {
		how = "run `" + a.profile.Login + "`"
	}
	var methods []string
	for _, m := range a.hello.AuthMethods {
		methods = append(methods, m.ID)
	}
	advice := fmt.Sprintf("%s on this machine, or set its key in your shell, and then %s. It said: %v", how, c.restartHint(), err)
	if len(methods) > 0 {
		advice += " (a profile's auth can be " + strings.Join(methods, ", ") + ")"
	}
	return advice
}

// Restart stops the agent and starts it again, in a new environment if one is given. The queue stays.
func (c *Chat) Restart(ctx context.Context, by Caller, base []string) error {
	if err := environ.Check(nil, nil, base); err != nil {
		return err
	}
	return c.between(ctx, by, true, func(ctx context.Context) error {
		c.dropAgent()
		if c.mu.Lock(); len(base) > 0 {
			c.baseEnv, c.rec.Kept = base, keptOf(base)
		}
		c.mu.Unlock()
		return c.ensureAgent(ctx, by.Author)
	})
}
