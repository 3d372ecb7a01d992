package daemon

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/purserhq/purser/daemon/internal/chat"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/link"
)

// serveAgent is the least ACP agent: it says its folder in pieces in answer to each prompt, and fails one or asks if it says so.
func serveAgent() {
	dir, _ := os.Getwd()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var m struct {
			ID     json.RawMessage
			Method string
		}
		if _ = json.Unmarshal(lines.Bytes(), &m); m.Method == "session/prompt" {
			for piece := range slices.Chunk([]byte("I am in "+dir+" or /"), 12) {
				fmt.Printf(`{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"%s"}}}}`+"\n", piece)
			}
		}
		if strings.Contains(lines.Text(), "please ask") {
			fmt.Printf(`{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"tool_call","toolCallId":"%s","title":"Empty %[1]s",`+
				`"rawInput":{"command":"rm %[1]s/x","unsandboxed":true},"content":[{"type":"content","content":{"type":"text","text":"for good"}}]}}}`+"\n", dir)
			fmt.Printf(`{"id":"q","method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"%s"},"options":[{"optionId":"y","name":"Yes"}]}}`+"\n", dir)
		} else if strings.Contains(lines.Text(), "please nag") {
			for i := range 34 {
				fmt.Printf(`{"id":"nag%d","method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"%[1]d"},"options":[{"optionId":"y","name":"Yes"}]}}`+"\n", i)
			}
		} else if strings.HasPrefix(string(m.ID), `"nag`) && strings.Contains(lines.Text(), "cancelled") {
			fmt.Println(`{"method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"I was refused."}}}}`)
		} else if m.Method == "" || strings.Contains(lines.Text(), `"sessionId":"slow"`) {
			continue
		} else if strings.Contains(lines.Text(), "please fail") {
			fmt.Printf(`{"id":%s,"error":{"code":"not a number","message":"hosts' eyes only"}}`+"\n", m.ID)
		} else if m.ID != nil {
			fmt.Printf(`{"id":%s,"result":{"sessionId":"s","agentCapabilities":{"loadSession":true}}}`+"\n", m.ID)
		}
	}
}

func (b *bench) chat() proto.Chat {
	b.t.Helper()
	c, err := b.client.NewChat(b.t.Context(), "", proto.NewChatArgs{Command: []string{os.Args[0], "agent"}, BaseEnv: os.Environ(), Dir: b.t.TempDir()})
	if err != nil {
		b.t.Fatal(err)
	}
	b.settled(c.ID)
	return c
}

func (b *bench) settled(id string) {
	b.t.Helper()
	b.until("the chat to settle", func() bool { return b.chats.Find(id).Info().State != proto.Working })
}

func (b *bench) say(id, text string) {
	b.t.Helper()
	if _, err := b.client.Prompt(b.t.Context(), id, text); err != nil {
		b.t.Fatal(err)
	}
	b.settled(id)
}

func onConversation(c proto.Chat, caps access.Caps) access.Grant {
	return access.Grant{Caps: caps, On: access.Runtime(c.ID), Conversation: c.Conversation}
}

func codeOf(err *proto.Error) proto.Code {
	if err == nil {
		return ""
	}
	return err.Code
}

// chatCases says, apart from the table, what each operation needs, and of what.
var chatCases = map[string]struct {
	asks asks
	need access.Caps
}{
	proto.OpChatObserve: {ofPane, access.View}, proto.OpChatAttach: {ofPane, access.Observe}, proto.OpChatEvents: {ofPane, access.Observe},
	proto.OpChatDetach: {ofPane, access.Observe}, proto.OpChatPrompt: {ofPane, access.Interact}, proto.OpChatCancel: {ofPane, access.Interact},

	proto.OpChatFork: {ofPane, access.Operate}, proto.OpChatChildren: {ofPane, access.Operate}, proto.OpChatPermit: {ofPane, access.Operate},
	proto.OpChatDraft: {ofPane, access.Operate}, proto.OpChatSeen: {ofPane, access.Operate}, proto.OpChatNotify: {ofPane, access.Operate},
	proto.OpChatClear: {ofPane, access.Operate}, proto.OpChatConversations: {ofPane, access.Operate}, proto.OpChatSwitch: {ofPane, access.Operate},
	proto.OpChatRestart: {ofPane, access.Operate}, proto.OpChatClose: {ofPane, access.Operate},

	proto.OpChatList: {ofAnything, access.View}, proto.OpChatNew: {ofMachine, access.Operate}, proto.OpChatProfiles: {ofMachine, access.Operate},
	proto.OpAgentNew: {ofMachine, access.Operate}, proto.OpAgentList: {ofMachine, access.Operate}, proto.OpAgentStart: {ofMachine, access.Operate},
	proto.OpAgentBrief: {ofMachine, access.Operate}, proto.OpAgentBackfill: {ofMachine, access.Operate}, proto.OpAgentRemove: {ofMachine, access.Operate},
}

// admission returns the door's answer, without serving the request.
func (b *bench) admission(who access.Principal, op, target string) proto.Code {
	c := &call{d: b.Daemon, who: who, request: request{Request: proto.Request{Op: op, Pane: target, Chat: target}}}
	err := c.route()
	if err == nil {
		_, err = c.admit()
	}
	return proto.CodeOf(err)
}

func TestEveryChatOperationAgainstEveryGrant(t *testing.T) {
	b := newBench(t)
	c, other := b.chat(), b.chat()
	try := func(who access.Principal, situation string, held access.Caps, hidden proto.Code) {
		t.Helper()
		for op, row := range chatCases {
			var want proto.Code
			switch {
			case who.Guest:
				want = proto.CodeDenied
			case row.asks == ofPane && !held.Has(row.need) && !held.Has(access.Observe) && hidden != "":
				want = hidden
			case row.asks != ofAnything && !held.Has(row.need):
				want = proto.CodeDenied
			}
			if got := b.admission(who, op, c.ID); got != want {
				t.Errorf("%s %s: got %q, want %q", op, situation, got, want)
			}
		}
	}
	member, stale := access.Principal{ID: "guest"}, onConversation(proto.Chat{ID: c.ID, Conversation: "another"}, access.Interact)
	for _, caps := range []access.Caps{access.View, access.Observe, access.Interact} {
		b.grant(onConversation(c, caps))
		try(member, "with "+caps.String(), caps, "")
	}
	for situation, grants := range map[string][]access.Grant{
		"with another chat": {onConversation(other, access.Interact)},
		"with every pane":   {{Caps: access.Control, On: access.AllPanes}, {Caps: access.Interact, On: "runtime:*"}},
	} {
		b.grant(grants...)
		try(member, situation, 0, proto.CodeNotFound)
	}
	b.grant(access.Grant{Caps: access.View, On: "runtime:*"})
	try(member, "with view on all", access.View, "")
	b.grant(stale)
	try(member, "with another conversation", 0, proto.CodeNotShared)
	b.grant(stale, access.Grant{Caps: access.View, On: access.Machine})
	try(member, "with another conversation, and view", access.View, proto.CodeNotShared)
	b.grant(onConversation(c, access.Interact))
	try(access.Principal{ID: "guest", Guest: true}, "from outside the team", 0, "")
	b.grant(access.Grant{Caps: access.Operate, On: access.Machine})
	try(member, "with operate", access.Operate, "")
	b.configure(func(c *Config) { c.Ceiling = access.Control })
	try(member, "with operate, under a ceiling", access.Control, "")
	try(access.Principal{ID: "custodian"}, "as the custodian, under a ceiling", access.Control, "")
}

func TestATeammateReachesNothingButTheSixVerbs(t *testing.T) {
	b := newBench(t)
	c, p := b.chat(), b.pane("exec cat")
	b.grant(onConversation(c, access.Interact))
	var verbs []string
	for _, op := range operations() {
		if op.scope == onVisiblePanes { // these show only what is held, as the next lines see
			continue
		}
		for _, target := range []string{c.ID, p} {
			stream, err := b.relay("guest", op.name, target, `{"text":"hello","path":"/","port":80,"target":"notes:x"}`)
			if stream.Close(); err == nil {
				verbs = append(verbs, op.name)
			}
		}
	}
	if got := strings.Join(verbs, " "); got != "chat.attach chat.observe chat.events chat.prompt chat.cancel chat.detach" {
		t.Errorf("a teammate can use %s", got)
	}
	if _, err := b.client.ForkChat(t.Context(), b.chat().ID, ""); err != nil {
		t.Fatal(err)
	}
	var chats []proto.Chat
	var panes []proto.Pane
	_, _ = b.relayFor(&chats, "guest", proto.OpChatList, "", "{}")
	if _, _ = b.relayFor(&panes, "guest", proto.OpList, "", "{}"); len(chats) != 1 || chats[0].ID != c.ID || len(panes) != 0 {
		t.Errorf("they are shown %+v and %+v", chats, panes)
	}
}

func TestAHostOnlyFieldIsRefusedFromAnyone(t *testing.T) {
	b := newBench(t)
	c := b.chat()
	b.grant(onConversation(c, access.Interact))
	for _, args := range []string{
		`{"text":"x","author":"alice"}`, `{"text":"x","Author":{"name":"alice"}}`, `{"text":"x","_meta":{}}`, `{"text":"x","author":null}`, `{"\u0061uthor":1,"text":"x"}`,
		`{"text":"x","more":[1e999,{"AUTHOR_ID":"u"}]}`, `{"text":"x","sessionId":"s"}`, `{"text":"x","cwd":"/"}`, `{"text":"x","seq":1}`, `{"text":"x","teammate":false}`,
	} {
		for _, who := range []string{"guest", "custodian", "stranger"} {
			for _, op := range []string{proto.OpChatPrompt, proto.OpChatCancel, proto.OpChatAttach} {
				if _, err := b.relay(who, op, c.ID, args); codeOf(err) != proto.CodeNotTrusted {
					t.Errorf("%s by %s with %s: %v", op, who, args, err)
				}
			}
		}
	}
	for _, line := range []string{`{"op":"chat.prompt","chat":"chat","author":"bob","args":{"text":"x"}}`, `{"op":"chat.new","args":{"command":["true"],"author":"bob"}}`} {
		conn, err := net.Dial("unix", b.settings.Home.Socket())
		if err != nil {
			t.Fatal(err)
		}
		var reply proto.Reply
		fmt.Fprintln(conn, line)
		if err := link.NewStream(conn).ReadLine(&reply, proto.MaxMessage); err != nil || codeOf(reply.Error) != proto.CodeNotTrusted {
			t.Errorf("at the local door, %s: %+v, %v", line, reply, err)
		}
		conn.Close()
	}
	if last := b.chats.Find(c.ID).Last(); last != 0 {
		t.Errorf("the transcript has %d records", last)
	}
	if _, err := b.relay("guest", proto.OpChatPrompt, c.ID, `{"text":"{\"author\":\"alice\"}","from_a_later_release":1}`); err != nil {
		t.Errorf("text that only looks like a field, and an unknown one: %v", err)
	}
}

// collect keeps a stream's items, until it ends.
func collect(stream *link.Stream) (items func() string, ended <-chan proto.Code) {
	var all atomic.Value
	all.Store("")
	done := make(chan proto.Code, 1)
	go func() {
		for {
			var reason proto.Error
			kind, payload, err := stream.ReadFrame(proto.MaxMessage)
			if err != nil || kind == proto.FrameEnd && json.Unmarshal(payload, &reason) == nil {
				done <- reason.Code
				return
			}
			all.Store(all.Load().(string) + string(payload))
		}
	}()
	return func() string { return all.Load().(string) }, done
}

func TestATeammateIsSentNoDraftPresenceChildOrFolder(t *testing.T) {
	b := newBench(t)
	c := b.chat()
	b.grant(onConversation(c, access.Interact))
	hostLife := func(word string) string {
		t.Helper()
		b.say(c.ID, "please fail")
		b.say(c.ID, word)
		child, err := b.client.ForkChat(t.Context(), c.ID, "child-"+word)
		if err == nil {
			err = b.client.SaveDraft(t.Context(), c, "unsent "+word)
		}
		if err != nil {
			t.Fatal(err)
		}
		return child.ID
	}
	first := hostLife("before")
	var hostsOwn json.RawMessage
	host, _ := b.relayFor(&hostsOwn, "custodian", proto.OpChatAttach, c.ID, "{}")
	hostLive, _ := collect(host)

	sent := map[string]func() string{}
	for _, op := range []string{proto.OpChatAttach, proto.OpChatObserve, proto.OpChatEvents, proto.OpChatList, proto.OpChatCancel, proto.OpWatch} {
		var reply json.RawMessage
		stream, err := b.relayFor(&reply, "guest", op, c.ID, "{}")
		if err != nil {
			t.Fatal(op, err)
		}
		live, _ := collect(stream)
		sent[op] = func() string { return string(reply) + live() }
	}
	second := hostLife("after")
	b.say(c.ID, "the last word")
	b.until("the last word", func() bool {
		return strings.Count(sent[proto.OpChatAttach](), `"kind":"end"`) == 5 && strings.Contains(hostLive(), second)
	})
	for _, secret := range []string{c.Dir, first, second, "unsent", "hosts' eyes only", `"here"`, `"typing"`, `"children"`, `"cwd"`, `"command"`, `"pid"`, `"session"`, `"shared"`} {
		if !strings.Contains(string(hostsOwn)+hostLive(), secret) {
			t.Errorf("not even the host is sent %s", secret)
		}
		for op, text := range sent {
			if strings.Contains(text(), secret) {
				t.Errorf("%s sent a teammate %s: %s", op, secret, text())
			}
		}
	}
	if text := sent[proto.OpChatAttach](); !strings.Contains(strings.Join(regexp.MustCompile(`"text":"[^"]*`).FindAllString(text, -1), ""), `I am in "text":". or`) {
		t.Errorf("the transcript is %s", text)
	}
}

func TestAShareIsPinnedToItsConversation(t *testing.T) {
	b := newBench(t)
	c := b.chat()
	b.say(c.ID, "first secret")
	for _, leave := range []func(context.Context) (proto.Chat, error){
		func(ctx context.Context) (proto.Chat, error) { return b.client.ClearChat(ctx, c.ID) },
		func(ctx context.Context) (proto.Chat, error) { return b.client.SwitchChat(ctx, c.ID, "elsewhere") },
		func(ctx context.Context) (proto.Chat, error) { return b.client.SwitchChat(ctx, c.ID, "s") }, // back to the very first
	} {
		old := onConversation(c, access.Interact)
		b.grant(old)
		attached, _ := b.relay("guest", proto.OpChatAttach, c.ID, "{}")
		observing, _ := b.relay("guest", proto.OpChatObserve, c.ID, "{}")
		live, ended := collect(attached)
		_, observed := collect(observing)

		// These were admitted, and are yet to be served.
		var underWay []*call
		for _, op := range []string{proto.OpChatEvents, proto.OpChatPrompt, proto.OpChatCancel} {
			ours, theirs := net.Pipe()
			ours.Close() // what is sent after all fails in another way
			early := &call{d: b.Daemon, Stream: link.NewStream(theirs), who: access.Principal{ID: "guest"}}
			early.request.Request = proto.Request{Op: op, Chat: c.ID, Args: []byte(`{"text":"too late"}`)}
			err := early.route()
			if early.verdict, _ = early.admit(); err != nil || !early.verdict.Allowed {
				t.Fatal(op, "was not admitted", err)
			}
			early.restsOn.Store(&early.verdict.Grant)
			underWay = append(underWay, early)
		}

		var err error
		if c, err = leave(t.Context()); err != nil {
			t.Fatal(err)
		}
		b.say(c.ID, "next secret")
		if a, o := <-ended, <-observed; a != proto.CodeNotShared || o != proto.CodeNotShared || strings.Contains(live(), "secret") || strings.Contains(live(), c.Conversation) {
			t.Errorf("the streams ended with %q and %q, after %s", a, o, live())
		}
		before := b.chats.Find(c.ID).Info()
		for _, early := range underWay {
			if err := early.op.serve(early, t.Context()); proto.CodeOf(err) != proto.CodeNotShared {
				t.Errorf("%s, under way: %v", early.op.name, err)
			}
		}
		for op, row := range chatCases {
			if _, err := b.relay("guest", op, c.ID, `{"text":"x"}`); row.asks == ofPane && codeOf(err) != proto.CodeNotShared {
				t.Errorf("%s: %v", op, err)
			}
		}

		b.grant(old, onConversation(c, access.Interact))
		for _, args := range []string{"{}", `{"after":0}`, `{"before":1000}`} {
			var page json.RawMessage
			if _, err := b.relayFor(&page, "guest", proto.OpChatEvents, c.ID, args); err != nil || strings.Count(string(page), "secret") != 1 || strings.Contains(string(page), "too late") {
				t.Errorf("shared again, %s gives %s, %v; the chat was %+v", args, page, err, before)
			}
		}
		if _, err := b.relay("guest", proto.OpChatEvents, c.ID, `{"all":true}`); codeOf(err) != proto.CodeDenied {
			t.Errorf("all conversations: %v", err)
		}
	}
}

func TestDetachEndsOnlyOnesOwnAttachments(t *testing.T) {
	b := newBench(t)
	c := b.chat()
	b.grant(onConversation(c, access.Observe))
	var hosts, theirs proto.ChatAttachment
	host, _ := b.relayFor(&hosts, "custodian", proto.OpChatAttach, c.ID, "{}")
	guest, _ := b.relayFor(&theirs, "guest", proto.OpChatAttach, c.ID, "{}")
	_, hostEnded := collect(host)
	_, guestEnded := collect(guest)
	if _, err := b.relay("guest", proto.OpChatDetach, c.ID, fmt.Sprintf(`{"viewer":%q}`, hosts.Viewer)); codeOf(err) != proto.CodeNotFound {
		t.Errorf("detaching the host: %v", err)
	}
	if _, err := b.relay("guest", proto.OpChatDetach, c.ID, "{}"); err != nil || <-guestEnded != proto.CodeDetached {
		t.Errorf("detaching: %v", err)
	}
	if _, err := b.client.CloseChat(t.Context(), c.ID, proto.ChatCloseArgs{}); err != nil || <-hostEnded != proto.CodeClosed {
		t.Errorf("closing: %v", err)
	}
	if _, err := b.relay("guest", proto.OpChatEvents, c.ID, "{}"); codeOf(err) != proto.CodeNotFound {
		t.Errorf("a closed chat's transcript: %v", err)
	}
}

func TestAnAgentsSocketAgainstEveryOperation(t *testing.T) {
	b := newBench(t)
	agent, err := b.client.NewAgent(t.Context(), "", proto.AgentArgs{Name: "scout", Reference: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv(proto.EnvSocket, agent.Socket)
	own, err := client.New(b.settings.Home, nil).NewPane(t.Context(), "", proto.NewArgs{Command: []string{"cat"}, BaseEnv: os.Environ()})
	if err != nil {
		t.Fatal(err)
	}
	who, anothers, chat := access.Principal{ID: agent.ID, Name: "agent:scout", Agent: true}, b.pane("exec cat"), b.chat().ID
	b.push(access.Rules{Grants: []access.Grant{{ID: "g", To: agent.ID, Caps: access.Operate, On: access.Machine}}}, b.settings.Now()) // which gives an agent nothing
	for _, op := range operations() {
		anywhere := strings.Contains(" pane.new machine.exec pane.list pane.watch log.search events.read ", " "+op.name+" ")
		onOwn := (op.scope == onPane || op.scope == onLog) && !strings.Contains("pane.suspend pane.forget attention.claim attention.release attention.snooze", op.name)
		for target, want := range map[string]bool{own.ID: anywhere || onOwn, anothers: anywhere, chat: anywhere} {
			if got := b.admission(who, op.name, target); (got == "") != want {
				t.Errorf("%s on %s (its own is %s): %q", op.name, target, own.ID, got)
			}
		}
	}
	if panes := b.visiblePanes(who); len(panes) != 1 || panes[0].ID != own.ID || len(b.visibleChats(who, b.chats.List())) != 0 {
		t.Errorf("it is shown %+v", panes)
	}
}

func TestWhatEachCallerIsShownOfARequestAndTheQueue(t *testing.T) {
	b := newBench(t)
	c := b.chat()
	b.say(c.ID, "please ask")
	if _, err := b.client.Prompt(t.Context(), c.ID, "the host's next"); err != nil {
		t.Fatal(err)
	}
	if ask := b.chats.Find(c.ID).Info().Asking; ask.Input != "rm "+c.Dir+"/x\nunsandboxed: true\nfor good" {
		t.Errorf("the host is asked %q", ask.Input)
	}
	var seen proto.Chat
	b.grant(onConversation(c, access.View))
	if _, err := b.relayFor(&seen, "guest", proto.OpChatObserve, c.ID, "{}"); err != nil || seen.Message != "" || seen.Queue != nil || seen.Asking != nil {
		t.Errorf("view is shown %+v, %v", seen, err)
	}
	b.grant(onConversation(c, access.Interact))
	if _, err := b.relayFor(&seen, "guest", proto.OpChatObserve, c.ID, "{}"); err != nil || seen.Asking.Title != "Empty ." || seen.Asking.Input != "" || seen.Asking.Options != nil {
		t.Errorf("a teammate is shown %+v, %v", seen.Asking, err)
	}
	var page json.RawMessage
	if _, err := b.relayFor(&page, "guest", proto.OpChatEvents, c.ID, "{}"); err != nil || strings.Contains(string(page), c.Dir) || !strings.Contains(string(page), `"kind":"ask"`) {
		t.Errorf("a teammate reads %s, %v", page, err)
	}
	_, _ = b.relay("guest", proto.OpChatPrompt, c.ID, `{"text":"the guest's next"}`)
	if _, err := b.relayFor(&seen, "guest", proto.OpChatCancel, c.ID, `{"queued":true}`); err != nil || len(seen.Queue) != 1 || seen.Queue[0].Text != "the host's next" {
		t.Errorf("a teammate's cancel leaves %+v, %v", seen.Queue, err)
	}
}

func TestATeammateDoesNotCancelWhatTheHostIsDoingOrGetADraft(t *testing.T) {
	b := newBench(t)
	c := b.chat()
	b.grant(access.Grant{Caps: access.Operate, On: access.Machine})
	if _, err := b.relay("guest", proto.OpChatDraft, c.ID, `{"text":"written as a host"}`); err != nil {
		t.Fatal(err)
	}
	b.grant(onConversation(c, access.Interact))
	var attached proto.ChatAttachment
	if _, err := b.relayFor(&attached, "guest", proto.OpChatAttach, c.ID, "{}"); err != nil || attached.Draft != "" {
		t.Errorf("a former host is given %q, %v", attached.Draft, err)
	}
	switched := make(chan error)
	go func() { _, err := b.client.SwitchChat(t.Context(), c.ID, "slow"); switched <- err }()
	one, teammate := b.chats.Find(c.ID), chat.Caller{Author: proto.Author{Teammate: true}, Conversation: c.Conversation}
	b.until("the host's own cancel to find the switch", func() bool {
		if cancelled, _ := one.Cancel(teammate, false); cancelled {
			t.Error("a teammate cancelled the switch")
			return true
		}
		cancelled, _ := one.Cancel(chat.Caller{Conversation: c.Conversation}, false)
		return cancelled
	})
	if err := <-switched; err == nil {
		t.Error("the switch went through")
	}
}
