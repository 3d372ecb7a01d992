package daemon

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/daemon/internal/journal"
	"github.com/purserhq/purser/daemon/internal/vt"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/near"
)

// maxPage bounds the text in a page of events, which JSON can make six times as long.
const maxPage = 3 << 20

func (c *call) events(ctx context.Context) error {
	var args proto.EventsArgs
	if err := c.args(&args); err != nil {
		return err
	} else if err := checkEvents(&args); err != nil {
		return err
	}
	if p := c.d.panes.Find(args.Pane); p != nil && c.d.gate.Decide(c.who, access.View, access.Pane(p.ID)).Allowed {
		args.Pane = p.ID // whatever it was called before, or will be
	}
	run := c.d.journal.After(args.Since)
	if args.Since > run.Last {
		return proto.Errorf(proto.CodeInvalid, "event %d has not happened: the last on this machine is %d; numbers are each machine's own, so start again from there", args.Since, run.Last)
	}
	page := c.page(run, args)
	if args.Pane != "" && !args.Follow && args.Since == 0 && len(page.Events) == 0 {
		if p := c.d.findLog(c.who, args.Pane); p == nil || !c.d.knows(c.who, p) {
			return c.noSuchPane(args.Pane)
		}
	}
	if err := c.reply(page); err != nil || !args.Follow {
		return err
	}
	c.listen(nil)
	for args.Newest = false; ; {
		if !page.More {
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-run.News:
			}
		}
		args.Since = page.Cursor
		run = c.d.journal.After(args.Since)
		if page = c.page(run, args); len(page.Events) > 0 {
			if err := c.item(page); err != nil {
				return err
			}
		}
	}
}

func checkEvents(args *proto.EventsArgs) error {
	kinds := []string{string(proto.EventCommand), string(proto.EventState), string(proto.EventCreated), string(proto.EventExited),
		string(proto.EventRespawned), string(proto.EventRenamed), string(proto.EventClosed)}
	for _, kind := range args.Kinds {
		if !slices.Contains(kinds, string(kind)) {
			return proto.Errorf(proto.CodeInvalid, "%.40q is not a kind of event; %s", kind, near.Suggest(string(kind), kinds, "there are"))
		}
	}
	if args.Limit < 0 {
		return proto.Errorf(proto.CodeInvalid, "the limit is negative; give a number of events")
	}
	args.Limit = min(cmp.Or(args.Limit, proto.MaxEvents), proto.MaxEvents)
	args.MaxOutput = min(cmp.Or(args.MaxOutput, proto.DefaultEventOutput), proto.MaxEventOutput)
	return nil
}

// page returns as much of a run as fits, as the caller may see it.
func (c *call) page(run journal.Run, args proto.EventsArgs) proto.Events {
	page, machine, show := proto.Events{Events: []proto.Event{}, Cursor: run.Last}, c.d.team.identity().name, c.eventFilter()
	var shown []proto.Event
	for _, e := range run.Events {
		if (len(args.Kinds) == 0 || slices.Contains(args.Kinds, e.Kind)) && (args.Pane == "" || args.Pane == e.Pane || args.Pane == e.Name) && show(&e) {
			if shown = append(shown, e); len(shown) > args.Limit && !args.Newest {
				break
			}
		}
	}
	if page.Skipped = max(len(shown)-args.Limit, 0); !args.Newest {
		page.Skipped = 0
	}
	if args.Since < run.Dropped && page.Skipped == 0 {
		page.Events = append(page.Events, proto.Event{Seq: run.Dropped, Time: c.d.settings.Now(), Kind: proto.EventGap, Machine: machine})
	}
	size := 0
	for n, e := range shown[page.Skipped:] {
		if page.More = n == args.Limit || size > maxPage; page.More {
			page.Cursor = e.Seq - 1
			break
		}
		if e.Machine = machine; e.Kind == proto.EventCommand && args.MaxOutput > 0 {
			e.Output, e.Truncated = c.d.commandOutput(e, args.MaxOutput)
		}
		page.Events, size = append(page.Events, e), size+len(e.Output)+len(e.Command)+len(e.Message)
	}
	return page
}

// eventFilter returns a function that cuts an event down to what the caller may see, and reports whether
// that is anything. It takes view, from when the grant began; a command or a message takes observe, from its floor on.
func (c *call) eventFilter() func(*proto.Event) bool {
	type standing struct {
		held  access.Caps
		floor int64

		viewing, observing time.Time
	}
	known := map[string]standing{}
	return func(e *proto.Event) bool {
		s, ok := known[e.Pane]
		if target := access.Pane(e.Pane); !ok {
			s.held, s.floor = c.d.gate.Rights(c.who, target)
			s.viewing, s.observing = c.d.gate.Since(c.who, target)
			known[e.Pane] = s
		}
		// A pane whose log has gone may have no floor, so the time counts too.
		began := cmp.Or(e.StartedAt, e.Time)
		observes := s.held.Has(access.Observe) && e.Offset >= s.floor && !began.Before(s.observing)
		if !observes {
			e.Message = ""
		}
		return s.held.Has(access.View) && !e.Time.Before(s.viewing) && (observes || e.Kind != proto.EventCommand)
	}
}

// commandOutput reads the end of a command's output from its pane's log, and reports whether any is left out.
func (d *Daemon) commandOutput(e proto.Event, limit int) (output string, truncated bool) {
	log := d.panes.LogOf(e.Pane)
	if log == nil {
		return "", true
	}
	// Escape sequences take room in the log, and none in the text.
	from := max(e.Offset, e.NextOffset-4*int64(limit)-4096)
	raw, start, _ := log.Read(from, int(e.NextOffset-from))
	if start != from || int64(len(raw)) != e.NextOffset-from {
		return "", true
	}
	text, _ := vt.Plain(raw, 0)
	output = d.panes.Tidy(e.Pane, string(text))
	if truncated = from > e.Offset || len(output) > limit; truncated {
		output = output[max(len(output)-limit, 0):]
		if _, rest, _ := strings.Cut(output, "\n"); rest != "" {
			output = rest
		}
	}
	return strings.ToValidUTF8(output, ""), truncated
}
