package daemon

import (
	"cmp"
	"context"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/logsearch"
	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/near"
)

// exec serves both a named pane and a work pane.
func (c *call) exec(ctx context.Context) error {
	var args proto.ExecArgs
	err := c.args(&args)
	switch {
	case err != nil:
		return err
	case strings.TrimSpace(args.Command) == "":
		return proto.Errorf(proto.CodeInvalid, "the command is empty; give one to run")
	case strings.ContainsRune(args.Command, 0):
		return proto.Errorf(proto.CodeInvalid, "the command holds a NUL byte; remove it")
	case args.Seconds < 0:
		return proto.Errorf(proto.CodeInvalid, "the timeout is negative; give a length of time")
	}
	c.listen(nil)
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(time.Duration(min(args.Seconds, math.MaxInt32)*float64(time.Second)), proto.DefaultExecTimeout))
	defer cancel()
	x, err := c.reserve(ctx, args.Work)
	if err != nil {
		return err
	}
	defer x.Release()
	result, err := x.Start(ctx, c.callerIn(x.Pane), args.Command, args.Force)
	machine := c.d.team.identity().name
	if result.Machine = machine; err == nil {
		err = c.reply(result)
	}
	if err == nil {
		result, err = x.Follow(ctx, func(output string) error { return c.item(proto.ExecPart{Output: output}) })
	}
	if result.Machine = machine; err != nil {
		return err
	}
	return c.item(proto.ExecPart{Result: &result})
}

func (c *call) reserve(ctx context.Context, work proto.NewArgs) (*pane.Exec, error) {
	if c.pane != nil {
		return c.pane.Reserve(ctx)
	}
	maker := c.maker(&work)
	x, started, err := c.d.panes.Work(ctx, work, maker)
	if err == nil && started != "" {
		event := audit.Launched
		if started == proto.EventRespawned {
			event = audit.Respawned
		}
		c.d.audit.Record(withProgram(c.d.entry(event, c.who, x.Pane), x.Pane))
	}
	return x, err
}

// callerIn is caller, for a call on the machine that has come to a pane.
func (c *call) callerIn(p *pane.Pane) *pane.Caller {
	caller, typed := c.caller(), c.d.entry(audit.Typed, c.who, p)
	caller.Typed, caller.Rights = func(bytes int) { c.d.audit.Count(&typed, bytes) }, c.rightsOn(access.Pane(p.ID))
	return caller
}

func (c *call) wait(ctx context.Context) error {
	var args proto.WaitArgs
	if err := c.args(&args); err != nil {
		return err
	}
	pattern, err := checkWait(args, c.pane.Offset())
	if err == nil {
		err = c.reply(nil)
	}
	if err != nil {
		return err
	}
	c.listen(nil)
	waited, err := c.pane.Wait(ctx, args.Until, pattern, args.From, c.floor)
	if err != nil {
		return err
	}
	return c.item(waited)
}

// checkWait returns the pattern, which is nil if there is none.
func checkWait(args proto.WaitArgs, end int64) (*regexp.Regexp, error) {
	states := []string{string(proto.Working), string(proto.NeedsYou), string(proto.Done), string(proto.Failed), string(proto.Idle), string(proto.Unknown), string(proto.Exited)}
	for _, state := range args.Until {
		if !slices.Contains(states, string(state)) {
			return nil, proto.Errorf(proto.CodeInvalid, "%.40q is not a state; %s", state, near.Suggest(string(state), states, "there are"))
		}
	}
	switch {
	case args.From != nil && (*args.From < 0 || *args.From > end):
		return nil, proto.Errorf(proto.CodeInvalid, "offset %d is not in the log, which runs from 0 to %d; take one from `purser send --json` or `purser read --json`", *args.From, end)
	case args.Match == "" && len(args.Until) == 0:
		return nil, proto.Errorf(proto.CodeInvalid, "there is nothing to wait for; give --until or --match")
	case args.Match == "":
		return nil, nil
	}
	return logsearch.Compile(args.Match)
}
