package client

import (
	"context"

	"github.com/purserhq/purser/proto"
)

// clean makes text from another machine safe to print.
func clean(texts ...*string) {
	for _, s := range texts {
		*s = proto.Clean(*s, proto.MaxAlert)
	}
}

func cleanAll(texts []string) {
	for i := range texts {
		clean(&texts[i])
	}
}

func inertPane(p proto.Pane) proto.Pane {
	clean(&p.ID, &p.Name, &p.Machine, &p.Title, (*string)(&p.State), &p.Source, &p.Message, &p.Keyboard, &p.Item, &p.Tmux)
	if p.ClaimedBy != nil {
		clean(p.ClaimedBy)
	}
	cleanAll(p.Viewers)
	for i := range p.Shared {
		clean(&p.Shared[i].Name)
	}
	return p
}

func onPane[Result any](ctx context.Context, c *Client, op, pane string, args any) (Result, error) {
	machine, name := Split(pane)
	return call[Result](ctx, c, op, machine, name, args)
}

func (c *Client) changePane(ctx context.Context, op, pane string, args any) (proto.Pane, error) {
	p, err := onPane[proto.Pane](ctx, c, op, pane, args)
	return inertPane(p), err
}

// NewPane starts a pane on a machine.
func (c *Client) NewPane(ctx context.Context, machine string, args proto.NewArgs) (proto.Pane, error) {
	p, err := call[proto.Pane](ctx, c, proto.OpNew, machine, "", args)
	return inertPane(p), err
}

// Panes asks a machine for the panes that the caller may see, oldest first.
func (c *Client) Panes(ctx context.Context, machine string) ([]proto.Pane, error) {
	return c.listPanes(ctx, proto.OpList, machine, proto.ListArgs{})
}

func (c *Client) listPanes(ctx context.Context, op, machine string, args any) ([]proto.Pane, error) {
	panes, err := call[[]proto.Pane](ctx, c, op, machine, "", args)
	for i, p := range panes {
		panes[i] = inertPane(p)
	}
	return panes, err
}

// Pane describes one pane.
func (c *Client) Pane(ctx context.Context, pane string) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpGet, pane, nil)
}

// SetTitle fixes a pane's title. An empty one gives it back to the program.
func (c *Client) SetTitle(ctx context.Context, pane, title string) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpTitle, pane, proto.TextArgs{Text: title})
}

// Rename gives a pane another name. Its id, and so its grants, stay.
func (c *Client) Rename(ctx context.Context, pane, name string) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpRename, pane, proto.TextArgs{Text: name})
}

// Signal sends a signal, such as "INT", to the job in a pane's foreground.
func (c *Client) Signal(ctx context.Context, pane, signal string) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpSignal, pane, proto.TextArgs{Text: signal})
}

// Acknowledge takes a pane off the attention list.
func (c *Client) Acknowledge(ctx context.Context, pane string) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpSeen, pane, nil)
}

// Suspend makes a pane refuse remote input, until its machine's custodian resumes it. Watching goes on.
func (c *Client) Suspend(ctx context.Context, pane string) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpSuspend, pane, nil)
}

// Resume ends a suspension.
func (c *Client) Resume(ctx context.Context, pane string, args proto.ResumeArgs) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpResume, pane, args)
}

// Respawn starts an ended pane's command again.
func (c *Client) Respawn(ctx context.Context, pane string, args proto.RespawnArgs) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpRespawn, pane, args)
}

// ClosePane ends a pane's processes, and takes it off the list. Its log is kept for a time.
func (c *Client) ClosePane(ctx context.Context, pane string) (proto.Pane, error) {
	return c.changePane(ctx, proto.OpClosePane, pane, nil)
}

// Screen returns a pane's screen, under up to history rows of scrollback.
func (c *Client) Screen(ctx context.Context, pane string, history int) (proto.Screen, error) {
	return onPane[proto.Screen](ctx, c, proto.OpScreen, pane, proto.ScreenArgs{History: history})
}

// History returns a page of a pane's scrollback.
func (c *Client) History(ctx context.Context, pane string, args proto.HistoryArgs) (proto.History, error) {
	return onPane[proto.History](ctx, c, proto.OpHistory, pane, args)
}

// Read passes a run of a pane's log to each. With args.Follow it goes on until the pane ends, taking
// up where it was if the pane is out of reach for up to a minute.
func (c *Client) Read(ctx context.Context, pane string, args proto.ReadArgs, each func(proto.Output) error) error {
	var stop error
	err := resume(ctx, func(reached func()) error {
		return c.read(ctx, pane, args, func(out proto.Output) bool {
			reached()
			args.From, stop = out.NextOffset, each(out)
			return args.Follow && stop == nil
		})
	})
	if err == nil || proto.CodeOf(err) == proto.CodeExited {
		return stop
	}
	return err
}

func (c *Client) read(ctx context.Context, pane string, args proto.ReadArgs, more func(proto.Output) bool) error {
	var out proto.Output
	machine, name := Split(pane)
	s, err := c.open(ctx, machine, proto.Request{Op: proto.OpRead, Pane: name}, args, &out)
	if err != nil {
		return err
	}
	defer s.Close()
	for err == nil && more(out) {
		out = proto.Output{}
		err = s.next(ctx, &out)
	}
	return err
}
