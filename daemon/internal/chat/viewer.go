package chat

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
)

const (
	// watchingFor is how long after a host's last action that they are taken to be still looking.
	watchingFor = time.Minute
	maxDrafts   = 16
)

// Viewer is one attachment.
type Viewer struct {
	ID string

	by      Caller
	preview bool
	touched time.Time
	end     context.CancelCauseFunc
}

// Attach lists a viewer until leave is called. end is how Detach ends it. It returns a host's draft.
func (c *Chat) Attach(by Caller, preview bool, end context.CancelCauseFunc) (v *Viewer, draft string, leave func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v = &Viewer{ID: proto.NewID('w'), by: by, preview: preview, end: end}
	if c.viewers = append(c.viewers, v); !by.Author.Teammate {
		if draft = c.rec.Drafts[by.Person]; !preview {
			c.seenBy(by)
		}
	}
	c.publish()
	return v, draft, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.viewers = slices.DeleteFunc(c.viewers, func(other *Viewer) bool { return other == v })
		c.publish()
	}
}

// Detach ends one of a person's own attachments, or with no id all of them.
func (c *Chat) Detach(by Caller, id string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	found := id == ""
	for _, v := range c.viewers {
		if v.by.Person == by.Person && (id == "" || id == v.ID) {
			found = true
			v.end(proto.Errorf(proto.CodeDetached, "detached"))
		}
	}
	if !found {
		return proto.Errorf(proto.CodeNotFound, "you have no attachment %.40q to that chat; it may have ended already", id)
	}
	return nil
}

func (c *Chat) here() (here []proto.Present) {
	for _, v := range c.viewers {
		if !v.preview {
			here = append(here, proto.Present{Name: v.by.Author.Name, Typing: c.rec.Drafts[v.by.Person] != ""})
		}
	}
	slices.SortFunc(here, func(a, b proto.Present) int { return strings.Compare(a.Name, b.Name) })
	return slices.Compact(here)
}

// watched reports whether a host is attached, and has done something lately.
func (c *Chat) watched() bool {
	return slices.ContainsFunc(c.viewers, func(v *Viewer) bool { return c.reg.settings.Now().Sub(v.touched) < watchingFor })
}

// seenBy notes that a host is looking.
func (c *Chat) seenBy(by Caller) {
	if by.Author.Teammate {
		return
	}
	for _, v := range c.viewers {
		if v.by.Person == by.Person && !v.preview {
			v.touched = c.reg.settings.Now()
		}
	}
	if c.rec.Unseen || c.rec.Called != "" {
		c.rec.Unseen, c.rec.Called = false, ""
		c.save()
	}
}

// Seen takes the chat off the attention list, unless it is asking permission.
func (c *Chat) Seen(by Caller) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seenBy(by)
}

// SetDraft keeps what a host has typed and not sent.
func (c *Chat) SetDraft(by Caller, text string) error {
	if len(text) > proto.MaxPrompt {
		return proto.Errorf(proto.CodeTooLarge, "a draft can have %d KiB; shorten it", proto.MaxPrompt>>10)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	old, had := c.rec.Drafts[by.Person]
	if err := c.admits(by); err != nil || text == old {
		return err
	} else if !had && len(c.rec.Drafts) >= maxDrafts {
		return proto.Errorf(proto.CodeTooLarge, "%d people have drafts in this chat, which is the limit; send yours, or have one of them send theirs", maxDrafts)
	}
	c.seenBy(by)
	return c.change(func(r *record) {
		if r.Drafts == nil {
			r.Drafts = map[string]string{}
		}
		if r.Drafts[by.Person] = text; text == "" {
			delete(r.Drafts, by.Person)
		}
	})
}

// Notify is the agent's own call for attention. Any state but needs-you and failed takes that back.
func (c *Chat) Notify(args proto.NotifyArgs) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.change(func(r *record) {
		if r.Called = ""; args.State == "" || args.State == proto.NeedsYou || args.State == proto.Failed {
			if r.Called = proto.Clean(args.Text, proto.MaxAlert); r.Called == "" {
				r.Called = "the agent calls for attention"
			}
		}
	})
}
