// Package chats is the list of agent chats, and the room in which one is read and prompted.
package chats

import (
	"context"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/transcript"
	"github.com/purserhq/purser/tui/internal/view"
)

const (
	// previewDelay lets the cursor pass over a chat without attaching to it.
	previewDelay = 60 * time.Millisecond
	// draftDelay is how long typing gathers before the draft is saved, and draftTimeout how long that may take.
	draftDelay, draftTimeout = 400 * time.Millisecond, 3 * time.Second
	// A page is small for a preview, and large when scrolling back.
	previewPage, olderPage = 200, 2000
)

// Desk follows the one chat that is in view, and saves drafts. Its goroutines hand their news to the root's Update, through Take.
type Desk struct {
	ctx     context.Context
	env     *view.Env
	running sync.WaitGroup
	news    view.Bell
	shown   *live
	// drafts has what was typed in this console, by the chat's id. It is newer than anything saved.
	drafts map[string]string

	mu      sync.Mutex
	changes []func()
	unsaved map[string]draft
	saving  bool
	closing chan struct{}
}

type draft struct {
	chat proto.Chat
	text string
}

// live is a chat that is being followed. Only Update touches it.
type live struct {
	chat    proto.Chat
	log     transcript.Log
	preview bool
	stop    context.CancelFunc
	// opened is set once there are records to show, and draft is then the saved one. err says why it has ended.
	opened, fetching bool
	draft            string
	err              error
}

// NewDesk returns a desk whose work ends with ctx.
func NewDesk(ctx context.Context, env *view.Env) *Desk {
	return &Desk{ctx: ctx, env: env, news: view.NewBell(), drafts: map[string]string{}, unsaved: map[string]draft{}, closing: make(chan struct{})}
}

// Follow calls changed whenever there is something to Take, until ctx ends.
func (d *Desk) Follow(ctx context.Context, changed func()) { d.news.Follow(ctx, changed) }

func (d *Desk) post(change func()) {
	d.mu.Lock()
	d.changes = append(d.changes, change)
	d.mu.Unlock()
	d.news.Ring()
}

// Take takes in the news.
func (d *Desk) Take() {
	d.mu.Lock()
	changes := d.changes
	d.changes = nil
	d.mu.Unlock()
	for _, change := range changes {
		change()
	}
}

// Close returns when the drafts are saved.
func (d *Desk) Close() {
	d.Show(nil)
	close(d.closing)
	d.running.Wait()
}

// Show follows the chat that a view shows, if it shows one, and no other.
func (d *Desk) Show(v view.View) {
	switch v := v.(type) {
	case *Room:
		d.replace(v.live)
		v.keepUp()
	case *View:
		if c, ok := v.table.Selected(); !ok || !c.Caps.Has(access.Observe) || !d.env.Reachable(c.MachineID) {
			d.replace(nil)
		} else if l := d.shown; l == nil || !l.preview || l.chat.ID != c.ID || l.err != nil && l.chat.Conversation != c.Conversation {
			d.replace(&live{chat: c, preview: true})
		}
	default:
		d.replace(nil)
	}
}

func (d *Desk) replace(l *live) {
	if d.shown == l {
		return
	} else if d.shown != nil {
		d.shown.stop()
	}
	if d.shown = l; l == nil {
		return
	}
	ctx, stop := context.WithCancel(client.Passive(d.ctx))
	l.stop, l.err, l.log.Agent = stop, nil, agentName(l.chat)
	c, ref, args := d.env.Client, client.ChatRef(l.chat), proto.ChatAttachArgs{Preview: l.preview}
	change := func(change func()) bool {
		d.post(func() {
			if ctx.Err() == nil {
				change()
			}
		})
		return true
	}
	d.running.Go(func() {
		if args.Preview {
			args.Limit = previewPage
			select {
			case <-ctx.Done():
				return
			case <-time.After(previewDelay):
			}
		}
		err := c.AttachChat(ctx, ref, args, func(a proto.ChatAttachment) bool {
			draft := c.Draft(a)
			return change(func() {
				l.log.Reset()
				l.log.Append(a.Records)
				l.chat, l.opened, l.draft, l.log.Older = a.Chat, true, draft, a.More
			})
		}, func(u proto.ChatUpdate) bool { return change(func() { l.take(u) }) })
		change(func() { l.err = err })
	})
}

func (l *live) take(u proto.ChatUpdate) {
	if u.Chat != nil {
		if u.Chat.Conversation != l.chat.Conversation {
			l.log.Reset()
		}
		l.chat = *u.Chat
	}
	l.log.Append(u.Records)
}

// fetchOlder reads the page before the oldest record, if the view is near that.
func (d *Desk) fetchOlder(l *live) {
	if l.fetching || l.err != nil || !l.log.WantsOlder() {
		return
	}
	l.fetching = true
	c, ref, before := d.env.Client, client.ChatRef(l.chat), l.log.First()
	d.running.Go(func() {
		page, err := c.ChatPage(client.Passive(d.ctx), ref, proto.ChatPageArgs{Before: before, Limit: olderPage})
		if err != nil { // it is asked for again, but not at once
			select {
			case <-d.ctx.Done():
			case <-time.After(time.Second):
			}
		}
		d.post(func() {
			if l.fetching = false; err == nil && l.log.First() == before {
				l.log.Prepend(page)
			}
		})
	})
}

// keep saves a draft soon. One goroutine saves them, in order.
func (d *Desk) keep(chat proto.Chat, text string, failed func(error)) {
	d.drafts[chat.ID] = text
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.unsaved[chat.ID] = (draft{chat, text}); d.saving {
		return
	}
	d.saving = true
	c := d.env.Client
	d.running.Go(func() {
		for {
			select {
			case <-d.closing:
			case <-time.After(draftDelay):
			}
			d.mu.Lock()
			batch := d.unsaved
			d.unsaved, d.saving = map[string]draft{}, len(batch) > 0
			if d.mu.Unlock(); len(batch) == 0 {
				return
			}
			for _, one := range batch {
				ctx, cancel := context.WithTimeout(client.Passive(context.WithoutCancel(d.ctx)), draftTimeout)
				if err := c.SaveDraft(ctx, one.chat, one.text); err != nil {
					d.post(func() { failed(err) })
				}
				cancel()
			}
		}
	})
}
