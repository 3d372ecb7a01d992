package pane

import (
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/purserhq/purser/daemon/internal/attention"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/screen"
)

// promptRows is how much of the screen's end counts as the prompt.
const promptRows = 24

// beingSeen reports whether someone who may settle the pane's items is looking at it.
func (p *Pane) beingSeen() bool {
	return slices.ContainsFunc(p.viewers, func(v *Viewer) bool {
		return !v.args.Preview && !v.blurred && v.reason == nil && v.caller.Rights().Caps.Has(access.Interact)
	})
}

// noteSeen settles what is done or failed, if the pane is being seen.
func (p *Pane) noteSeen() {
	if status := p.rec.Attention.Status; status.Wanted && status.State != proto.NeedsYou && p.beingSeen() {
		p.rec.Attention.Seen(p.reg.settings.Now())
		p.dirty = true
		p.settleSoon()
	}
}

// describeAttention fills in that part of info, and sees that a snooze will end.
func (p *Pane) describeAttention(info *proto.Pane) {
	t := &p.rec.Attention
	if t.Item.ID != "" && t.Item.Prompt == "" {
		t.Showing(p.prompt(0))
	}
	info.State, info.Attention, info.Since, info.Source, info.Message = t.Status.State, t.Status.Wanted, t.Status.Since, t.Status.Source, t.Status.Message
	if info.Item, info.BeingSeen = t.Token(), p.beingSeen(); t.Item.ClaimedBy != "" {
		info.ClaimedBy = new(t.Item.ClaimedBy)
	}
	if p.snoozeTimer != nil {
		p.snoozeTimer.Stop()
	}
	if left := t.Item.SnoozedUntil.Sub(p.reg.settings.Now()); left > 0 {
		info.Attention, info.SnoozedUntil = false, new(t.Item.SnoozedUntil)
		p.snoozeTimer = time.AfterFunc(left, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.publish()
		})
	}
}

// text returns the screen's rows, without the blank ones at the bottom.
func (p *Pane) text(floor int64) []string {
	var rows []string
	for _, line := range p.term.Lines(floor) {
		rows = append(rows, strings.TrimRight(line.Text(), " "))
	}
	for len(rows) > 0 && rows[len(rows)-1] == "" {
		rows = rows[:len(rows)-1]
	}
	return rows
}

func (p *Pane) prompt(floor int64) []string {
	rows := p.text(floor)
	return append([]string{}, rows[max(len(rows)-promptRows, 0):]...)
}

// Acknowledge takes the pane off the attention list.
func (p *Pane) Acknowledge() error {
	return p.change(func(r *record) { r.Attention.Acknowledged(p.reg.settings.Now()) })
}

// Notify takes a program's word for what it is doing.
func (p *Pane) Notify(args proto.NotifyArgs) error {
	if p.Info().ExitCode != nil {
		return p.errEnded()
	}
	return p.change(func(r *record) {
		if h := args.Hook; h != nil && h.Session != "" && !h.Ends {
			r.Session = session{Harness: h.Agent, ID: h.Session, File: h.Transcript, Hooked: true}
		}
		r.Attention.Notify(args, p.reg.settings.Now())
		p.noteSeen()
	})
}

// Explain looks afresh, and says why the pane is in its state. The daemon fills in all of its Pane but Item.
func (p *Pane) Explain(floor int64) proto.Explanation {
	look := p.look()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.rec.Attention.Showing(p.prompt(0))
	p.publish()
	return proto.Explanation{
		Pane: p.Info(), Signals: p.rec.Attention.Explain(), Prompt: p.prompt(floor), Line: look.Canonical, Secret: look.Canonical && !look.Echo,
	}
}

// changeItem edits the pane's item, if it has one and edit allows.
func (p *Pane) changeItem(edit func(*attention.Item) error) (err error) {
	saveErr := p.change(func(r *record) {
		if r.Attention.Item.ID == "" {
			err = proto.Errorf(proto.CodeRefused, "%s is not waiting for anyone; `purser attention` lists the panes that are", r.Name)
		} else {
			err = edit(&r.Attention.Item)
		}
	})
	if err != nil {
		return err
	}
	return saveErr
}

// Claim gives the item to a caller, or with take false takes it from them.
func (p *Pane) Claim(by *Caller, take, force bool) error {
	return p.changeItem(func(item *attention.Item) error {
		if item.ClaimedBy != "" && item.Claimant != by.Person && !force {
			return proto.Errorf(proto.CodeRefused, "%s has claimed it; ask them, or take it from them with --force", item.ClaimedBy)
		}
		if item.ClaimedBy, item.Claimant = "", ""; take {
			item.ClaimedBy, item.Claimant = by.Name, by.Person
		}
		return nil
	})
}

// Snooze keeps the item off the queue for a time.
func (p *Pane) Snooze(length time.Duration) error {
	return p.changeItem(func(item *attention.Item) error {
		item.SnoozedUntil = p.reg.settings.Now().Add(length).Round(0)
		return nil
	})
}

// Answer is Send, for the item that token names and no other. Checking and typing are one step.
func (p *Pane) Answer(ctx context.Context, from *Caller, token string, text []byte, keys []screen.Key, enter bool) error {
	p.look() // it may have stopped reading without a word
	t, item, late := &p.rec.Attention, attention.Item{}, false
	var row uint64
	var prompt []string
	cursorRow := func() uint64 { return p.term.State().Top + uint64(p.term.State().Cursor.Y) }
	enterKey := []screen.Key{{Code: screen.KeyEnter}}
	if _, err := p.send(ctx, from, func() ([]part, error) {
		t.Showing(p.prompt(0))
		switch p.publish(); {
		case t.Item.ID == "":
			return nil, proto.Errorf(proto.CodeChanged, "%s is no longer waiting, so nothing was typed", p.rec.Name)
		case t.Token() != token:
			return nil, proto.Errorf(proto.CodeChanged, "what %s asks has changed, or someone has typed in it, so nothing was typed; look at it again", p.rec.Name)
		}
		row, prompt = cursorRow(), p.prompt(0)
		if item, late = t.Item, enter && len(text) > 0 && !p.tty.Canonical(); enter && !late {
			keys = slices.Concat(keys, enterKey)
		}
		return p.encode(Input{Text: text, Keys: keys, Paste: new(false)}), nil
	}); err != nil || !late {
		return err
	}
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(enterDelay):
	}
	_, err := p.send(ctx, from, func() ([]part, error) {
		// The text may have been answer enough. Then Enter would go to whatever is asked next.
		moved := p.tty.Canonical() || t.Item.ID != "" && t.Item.ID != item.ID
		if utf8.RuneCount(text) == 1 {
			shown := strings.Join(p.prompt(0), "\n")
			moved = moved || cursorRow() != row || strings.TrimRight(strings.TrimSuffix(shown, string(text)), " ") != strings.Join(prompt, "\n")
		}
		if moved {
			return nil, nil
		}
		return p.encode(Input{Keys: enterKey}), nil
	})
	return err
}
