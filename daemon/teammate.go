package daemon

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/purserhq/purser/daemon/internal/chat"
	"github.com/purserhq/purser/daemon/internal/pane"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/near"
)

// What follows is all that a teammate can reach of a chat: its six operations, and their guards. Hosts use the same.

// hostOnly names the fields that only the daemon sets, on a record or for the agent; hostOnlyOnChat those that are
// fixed when a chat is made. Each is in lower case and without underscores.
var (
	hostOnly = [...]string{
		"author", "authorid", "authorname", "meta", "purser", "teammate", "principal", "caller", "who", "by", "from", "user", "role", "local", "caps",
		"seq", "time", "turn", "kind", "conversation", "session", "sessionid", "mcpservers", "systemprompt", "parent", "children", "here", "presence",
	}
	hostOnlyOnChat = [...]string{"cwd", "dir", "command", "env", "profile", "agent", "draft"}
)

// checkTrusted refuses a request that holds a host-only field, at any depth and in any spelling. Passing
// over it would let a client believe that it had been heeded.
func (c *call) checkTrusted() error {
	field := findKey(json.NewDecoder(bytes.NewReader(c.request.raw)), func(key string) bool {
		key = strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(key))
		return slices.Contains(hostOnly[:], key) || c.op.name != proto.OpChatNew && slices.Contains(hostOnlyOnChat[:], key)
	})
	if field != "" {
		return proto.Errorf(proto.CodeNotTrusted, "%q is the machine's to set, and no caller's; send the request without it", field)
	}
	return nil
}

// findKey returns the first key in the next value that matches, or "". The value is sound JSON.
func findKey(d *json.Decoder, matches func(string) bool) string {
	d.UseNumber() // or one that is out of range would end the walk
	token, _ := d.Token()
	if token != json.Delim('{') && token != json.Delim('[') {
		return ""
	}
	for d.More() {
		if token == json.Delim('{') {
			next, _ := d.Token()
			if key, _ := next.(string); matches(key) {
				return key
			}
		}
		if key := findKey(d, matches); key != "" {
			return key
		}
	}
	_, _ = d.Token() // its end
	return ""
}

// admitToChat gives the refusals that are a chat's own. verdict is about the conversation in target.
func (c *call) admitToChat(verdict access.Decision, target access.Target) error {
	switch {
	case c.chat == nil || c.chat.Info().Closed != nil && !verdict.Held.Has(access.Operate) && c.restsOn.Load() == nil:
	case !verdict.Allowed && !verdict.Held.Has(access.Observe) && c.d.gate.LeftBehind(c.who, target):
		return chat.ErrNotShared
	case verdict.Held != 0 || c.d.gate.Owns(c.who):
		return nil
	}
	ref, hint := proto.Clean(c.request.Chat, 4*proto.MaxName), "`purser chat ls --fleet` lists those that you can see"
	var names []string
	for _, other := range c.d.visibleChats(c.who, c.d.chats.List()) {
		names = append(names, other.Name)
	}
	if len(near.Matches(ref, names)) > 0 {
		hint = near.Suggest(ref, names, "")
	}
	return proto.Errorf(proto.CodeNotFound, "there is no chat %q on %s; %s", ref, c.d.team.identity().name, hint)
}

// chatCaller is how a chat knows this call: by its door, and by the decision that let it in.
func (c *call) chatCaller() chat.Caller {
	_, conversation, _ := strings.Cut(string(c.target), "#")
	by := chat.Caller{
		Author: proto.Author{Name: c.d.name(c.who), ID: c.who.ID, Teammate: !c.verdict.Held.Has(access.Operate)},
		Who:    c.who, Local: c.who.Local, Person: c.who.ID, Conversation: conversation,
	}
	if c.d.gate.Owns(c.who) {
		by.Person = pane.Custodian
	}
	return by
}

// chatPage reads a page, and cuts it to what the caller may see once it has been read. Whoever sends it asks
// again whether they are admitted, and conversations never come back; so a page of another is never sent.
func (c *call) chatPage(args proto.ChatPageArgs) (proto.ChatPage, error) {
	page, err := c.chat.Page(args)
	info := c.chat.Info()
	if c.d.gate.Decide(c.who, access.Operate, info.Target()).Allowed {
		return page, err
	} else if args.All {
		return proto.ChatPage{}, proto.Errorf(proto.CodeDenied, "earlier conversations need operate; leave out --all to read the one that was shared")
	}
	for i, r := range page.Records {
		page.Records[i] = r.ForTeammate(info.Dir)
	}
	return page, err
}

func (c *call) chatEvents(context.Context) error {
	var args proto.ChatPageArgs
	if err := c.args(&args); err != nil {
		return err
	}
	page, err := c.chatPage(args)
	if err != nil {
		return err
	}
	return c.reply(page)
}

func (c *call) attachChat(ctx context.Context) error {
	var args proto.ChatAttachArgs
	if err := c.args(&args); err != nil {
		return err
	}
	release, err := c.d.attached.take(c.who, proto.AttachArgs{}, c.d.config.Load().Attachments)
	if err != nil {
		c.recordAdmission(err)
		return err
	}
	defer release()
	viewer, draft, leave := c.chat.Attach(c.chatCaller(), args.Preview, c.cancel)
	defer leave()
	cursor := c.chat.Last()
	page, err := c.chatPage(proto.ChatPageArgs{After: args.After, Limit: args.Limit})
	if err != nil {
		return err
	}
	if n := len(page.Records); n > 0 {
		cursor = page.Records[n-1].Seq
	}
	told := c.summary()
	if err := c.reply(proto.ChatAttachment{Viewer: viewer.ID, Chat: told, ChatPage: page, Draft: draft}); err != nil {
		return err
	}
	if !args.Preview {
		c.d.audit.Repeat(c.entry(audit.Attached))
		defer c.d.audit.Repeat(c.entry(audit.Detached))
	}
	return c.followChat(ctx, func() (more bool, err error) {
		// The summary comes first, so that a viewer who is told of a new conversation has none of its records yet.
		var u proto.ChatUpdate
		now := c.summary()
		page, err := c.chatPage(proto.ChatPageArgs{After: &cursor})
		if c.chat.Info().Conversation != now.Conversation {
			return true, err
		}
		if u.Records = page.Records; !reflect.DeepEqual(now, told) {
			u.Chat, told = &now, now
		}
		if n := len(u.Records); n > 0 {
			cursor = u.Records[n-1].Seq
		}
		if err == nil && (u.Chat != nil || len(u.Records) > 0) {
			err = c.item(u)
		}
		return page.More, err
	})
}

func (c *call) observeChat(ctx context.Context) error {
	told := c.summary()
	if err := c.reply(told); err != nil {
		return err
	}
	return c.followChat(ctx, func() (bool, error) {
		if now := c.summary(); !reflect.DeepEqual(now, told) {
			told = now
			return false, c.item(now)
		}
		return false, nil
	})
}

// followChat calls look whenever the chat or the policy changes, and at once while it reports more.
// Each caller reads at its own pace, so none slows the chat.
func (c *call) followChat(ctx context.Context, look func() (more bool, err error)) error {
	c.listen(nil)
	for {
		news, policy := c.chat.News(), c.d.gate.Next()
		closed := c.chat.Info().Closed != nil
		switch more, err := look(); {
		case err != nil:
			return err
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case more:
			continue
		case closed:
			return chat.ErrClosed
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-news:
		case <-policy:
		}
	}
}

func (c *call) prompt(context.Context) error {
	var args proto.TextArgs
	if err := c.args(&args); err != nil {
		return err
	}
	prompted, err := c.chat.Prompt(c.chatCaller(), args.Text)
	if err != nil {
		return err
	}
	e := c.entry(audit.ChatPrompted)
	e.Bytes = int64(len(args.Text))
	c.d.audit.Record(e)
	return c.reply(prompted)
}

func (c *call) cancelTurn(context.Context) error {
	var args proto.ChatCancelArgs
	if err := c.args(&args); err != nil {
		return err
	}
	cancelled, err := c.chat.Cancel(c.chatCaller(), args.Queued)
	if cancelled {
		err = c.recordChat(audit.ChatCancelled, "", err)
	}
	return c.replyChat(err)
}

func (c *call) detachChat(context.Context) error {
	var args proto.ChatDetachArgs
	if err := c.args(&args); err != nil {
		return err
	} else if err := c.chat.Detach(c.chatCaller(), args.Viewer); err != nil {
		return err
	}
	return c.reply(nil)
}
