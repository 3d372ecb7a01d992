package daemon

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"

	"github.com/purserhq/purser/daemon/internal/sessions"
)

func sessionOperations() []operation {
	return []operation{
		row(proto.OpSessionList, onOwnMachine, access.Operate, (*call).listSessions),
		row(proto.OpSessionGet, onOwnMachine, access.Operate, (*call).getSession),
		row(proto.OpSessionRecords, onOwnMachine, access.Operate, (*call).sessionRecords),
		row(proto.OpSessionUsage, onOwnMachine, access.Operate, (*call).sessionUsage),
		row(proto.OpSessionExport, onOwnMachine, access.Operate, (*call).exportSession),
		row(proto.OpSessionTurn, onOwnMachine, access.Control, (*call).turn),
		// What is read, and what leaves the machine, is not for whoever runs the server to change.
		row(proto.OpSessionCapture, onThisSocket, access.Operate, (*call).capture),
		row(proto.OpSessionSync, onThisSocket, access.Operate, (*call).syncSessions),
		row(proto.OpSessionImport, onThisSocket, access.Operate, (*call).importSession),
		row(proto.OpSessionForget, onThisSocket, access.Operate, (*call).forgetSession),
		row(proto.OpSessionContinue, onMachine, access.Operate, (*call).continueSession),
	}
}

func prices(c Config) map[string]sessions.Price {
	byModel := map[string]sessions.Price{}
	for model, p := range c.Prices {
		byModel[strings.ToLower(model)] = sessions.Price(p)
	}
	return byModel
}

// placed adds whose a session is, and where.
func (d *Daemon) placed(s proto.Session) proto.Session {
	here := d.team.identity()
	s.Person, s.Machine, s.MachineID = here.custodian, here.name, here.id
	return s
}

// covers reports whether a filter's person and machine are this one's.
func (d *Daemon) covers(f proto.SessionFilter) bool {
	here := d.team.identity()
	return (f.Person == "" || strings.EqualFold(strings.TrimPrefix(f.Person, "user:"), here.custodian)) &&
		(f.Machine == "" || f.Machine == here.id || strings.EqualFold(f.Machine, here.name))
}

// findSession also takes the name or id of a pane or a chat, for the session that it last ran.
func (d *Daemon) findSession(ctx context.Context, ref string) (proto.Session, error) {
	s, err := d.sessions.Get(ctx, ref)
	if proto.CodeOf(err) != proto.CodeNotFound {
		return d.placed(s), err
	}
	var nativeID string
	if p := d.panes.Find(ref); p != nil {
		p.LookForSession()
		nativeID = p.Info().Session
	} else if in := d.chats.Find(ref); in != nil {
		nativeID = in.Info().Session
	} else {
		return s, err
	}
	if s, err = d.sessions.Get(ctx, nativeID); proto.CodeOf(err) == proto.CodeNotFound {
		err = proto.Errorf(proto.CodeNotFound, "no captured session is known to run in %s; prompt its agent once, and see that `purser sessions capture` and `purser setup` have been run for it", ref)
	}
	return d.placed(s), err
}

// session decodes the request's arguments into args, and finds the session that ref, which is in them, names.
func (c *call) session(ctx context.Context, args any, ref *proto.SessionRef) (proto.Session, error) {
	if err := c.args(args); err != nil {
		return proto.Session{}, err
	}
	return c.d.findSession(ctx, ref.Session)
}

func (c *call) getSession(ctx context.Context) error {
	var ref proto.SessionRef
	s, err := c.session(ctx, &ref, &ref)
	if err != nil {
		return err
	}
	return c.reply(s)
}

func (c *call) listSessions(ctx context.Context) error {
	var q proto.SessionQuery
	if err := c.args(&q); err != nil {
		return err
	} else if !c.d.covers(q.SessionFilter) {
		q.IDs = []string{}
	}
	page, err := c.d.sessions.List(ctx, q)
	if err != nil {
		return err
	}
	for i, s := range page.Sessions {
		page.Sessions[i] = c.d.placed(s)
	}
	return c.reply(page)
}

func (c *call) sessionRecords(ctx context.Context) error {
	var args proto.SessionPageArgs
	s, err := c.session(ctx, &args, &args.SessionRef)
	if err != nil {
		return err
	}
	page, err := c.d.sessions.Records(ctx, s.ID, args.ChatPageArgs)
	if err != nil {
		return err
	}
	return c.reply(page)
}

func (c *call) sessionUsage(ctx context.Context) error {
	var q proto.UsageQuery
	if err := c.args(&q); err != nil {
		return err
	}
	here := c.d.team.identity()
	rows, err := c.d.sessions.Usage(ctx, q, here.custodian, here.name)
	if err != nil {
		return err
	} else if !c.d.covers(q.SessionFilter) {
		rows = rows[:0]
	}
	return c.reply(rows)
}

func (c *call) recordSession(event audit.Event, detail string) {
	e := c.entry(event)
	e.Detail = proto.Clean(detail, maxRecorded)
	c.d.audit.Record(e)
}

func (c *call) exportSession(ctx context.Context) error {
	var ref proto.SessionRef
	s, err := c.session(ctx, &ref, &ref)
	if err == nil {
		err = c.reply(c.d.sessions.Recount(s))
	}
	if err != nil {
		return err
	}
	c.recordSession(audit.SessionExported, s.ID)
	return sessions.Export(s, c.Stream)
}

// consent names the enrolment that a choice of what to sync is made for. It is empty in no team.
func consent(e *proto.Enrolment) string {
	if e == nil {
		return ""
	}
	return e.Team + "/" + e.ID
}

func (t *team) consent() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return consent(t.enrolment)
}

func (c *call) capture(ctx context.Context) error {
	var args proto.CaptureArgs
	if err := c.args(&args); err != nil {
		return err
	} else if err := c.d.sessions.Capture(ctx, args); err != nil {
		return err
	}
	if args.Off {
		c.recordSession(audit.CaptureChanged, "off for "+args.Folder)
	} else if args.Folder != "" {
		c.recordSession(audit.CaptureChanged, "on for "+args.Folder)
	}
	return c.reply(c.d.sessions.Status(c.d.team.consent()))
}

func (c *call) syncSessions(ctx context.Context) error {
	var args proto.SyncArgs
	team, link := c.d.team.consent(), c.d.team.currentLink()
	if err := c.args(&args); err != nil {
		return err
	} else if link == nil {
		return proto.Errorf(proto.CodeNoTeam, "this machine is in no team, so it has no catalog to sync with; `purser host` makes one, and `purser join CODE` joins one")
	}
	if choice := args.Choice; choice != nil {
		if err := c.d.sessions.Choose(ctx, team, *choice); err != nil {
			return err
		}
		c.recordSession(audit.SyncChanged, strings.Join(slices.Concat([]string{string(cmp.Or(choice.Send, "nothing"))}, prefixed("from ", choice.Include), prefixed("not from ", choice.Exclude)), ", "))
	}
	if c.d.sessions.Status(team).Sync.Send != "" || args.Withdraw {
		ctx, cancel, err := link.While(ctx)
		if err != nil {
			return proto.Errorf(proto.CodeUnreachable, "the link to the server is down (%v); the choice is kept, and the sync goes on by itself when that is back", err)
		}
		defer cancel()
		if err := c.d.sessions.SyncNow(ctx, args.Withdraw); err != nil {
			return err
		}
	}
	return c.reply(c.d.sessions.Status(team))
}

func prefixed(prefix string, words []string) (all []string) {
	for _, word := range words {
		all = append(all, prefix+word)
	}
	return all
}

func (c *call) importSession(ctx context.Context) error {
	var args proto.TextArgs
	if err := c.args(&args); err != nil {
		return err
	} else if !filepath.IsAbs(args.Text) {
		return proto.Errorf(proto.CodeInvalid, "%q is not an absolute path; give the whole of it", args.Text)
	}
	c.listen(nil)
	s, err := c.d.sessions.Import(ctx, args.Text)
	if err != nil {
		return err
	}
	return c.reply(c.d.placed(s))
}

func (c *call) forgetSession(ctx context.Context) error {
	var ref proto.SessionRef
	s, err := c.session(ctx, &ref, &ref)
	if err == nil {
		_, err = c.d.sessions.Forget(ctx, s.ID)
	}
	if err != nil {
		return err
	}
	return c.reply(s)
}

// linkSessions tells the store where each conversation runs, until ctx ends.
func (d *Daemon) linkSessions(ctx context.Context) {
	_ = d.onChange(ctx, func() error { // it ends only with ctx
		links := map[string]sessions.Link{}
		for _, running := range [...]bool{false, true} { // so that one that runs outranks one that has ended
			for _, p := range d.panes.List() {
				if info := p.Info(); info.Session != "" && (info.ExitCode == nil) == running {
					links[info.Session] = sessions.Link{Pane: info.ID, Name: info.Name}
				}
			}
		}
		for _, in := range d.chats.List() {
			if info := in.Info(); info.Session != "" {
				links[info.Session] = sessions.Link{Chat: info.ID, Name: info.Name}
			}
		}
		for nativeID, link := range links {
			d.sessions.SetLink(nativeID, link)
		}
		return nil
	})
}
