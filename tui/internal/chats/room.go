package chats

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"charm.land/bubbles/v2/textarea"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/grants"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/markdown"
	"github.com/purserhq/purser/tui/internal/table"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// maxComposer is the most rows that the composer takes, and maxQueue the most waiting prompts that are shown.
const maxComposer, maxQueue = 8, 3

// The composer's field would turn a tab into spaces, so it holds tabMark for one. It also stops at maxLines.
const tabMark, maxLines = "␉", 10_000

// Room implements [view.Screen]: one chat's transcript, over a composer that has the keyboard.
type Room struct {
	env      *view.Env
	desk     *Desk
	live     *live
	composer textarea.Model
	// restored says that the saved draft is in the composer, and seen is the attention that was last taken off the list.
	restored bool
	seen     proto.Chat
	// fault says why the draft is not being saved.
	fault error
	rows  int
	none  table.List
}

// Open returns the room of a chat.
func (d *Desk) Open(c proto.Chat) *Room {
	r := &Room{env: d.env, desk: d, live: &live{chat: c}, composer: textarea.New(), none: table.New(func(string) string { return "" })}
	t := &r.composer
	t.Prompt, t.ShowLineNumbers, t.DynamicHeight, t.MaxHeight, t.MaxWidth, t.MaxContentHeight = "", false, true, maxComposer, 0, proto.MaxPrompt
	t.SetStyles(textarea.Styles{})
	t.KeyMap.Paste.SetEnabled(false) // it would run a clipboard program; the terminal's own paste works
	t.Focus()
	if typed, ok := d.drafts[c.ID]; ok {
		r.restored = true
		r.setText(typed)
	}
	return r
}

func (r *Room) text() string { return strings.ReplaceAll(r.composer.Value(), tabMark, "\t") }

func (r *Room) setText(text string) { r.composer.SetValue(strings.ReplaceAll(text, "\t", tabMark)) }

// Chat returns the chat as it was last heard of.
func (r *Room) Chat() proto.Chat { return r.live.chat }

// Ended says why the chat can no longer be shown, or is nil.
func (r *Room) Ended() error { return r.live.err }

// keepUp runs after each message.
func (r *Room) keepUp() {
	if l := r.live; l.opened && !r.restored {
		typed := r.text()
		r.restored = true
		if r.setText(l.draft + typed); typed != "" {
			r.edited()
		}
	}
	r.desk.fetchOlder(r.live)
}

func (r *Room) edited() {
	if r.fault = nil; r.restored {
		r.desk.keep(r.live.chat, r.text(), func(err error) { r.fault = err })
	}
}

// Title implements [view.View].
func (r *Room) Title() string { return view.Name(r.live.chat.Row()) }

// Scopes implements [view.View].
func (r *Room) Scopes() []keys.Scope { return []keys.Scope{keys.InChat} }

// Refresh implements [view.View]. It joins again a chat that has come back, or been shared again.
func (r *Room) Refresh() {
	l := r.live
	i := slices.IndexFunc(r.env.Fleet.Chats, func(c proto.Chat) bool { return c.ID == l.chat.ID })
	if l.err != nil && i >= 0 && r.env.Reachable(l.chat.MachineID) && r.env.Fleet.Chats[i].Caps.Has(access.Observe) && proto.CodeOf(l.err) != proto.CodeTooLarge {
		r.live = &live{chat: l.chat, log: l.log, opened: l.opened}
	}
}

// List implements [view.View].
func (r *Room) List() table.List { return r.none }

// Advice implements [view.View].
func (r *Room) Advice() []string { return nil }

// whyMute says why the person cannot prompt, or is empty.
func (r *Room) whyMute() string {
	if l := r.live; l.err != nil {
		return l.err.Error()
	} else if !l.chat.Caps.Has(access.Interact) {
		return "you may read this chat, but not prompt it; " + keys.Label(keys.Ask) + " in Chats asks for that"
	}
	return ""
}

// Commands implements [view.View].
func (r *Room) Commands() view.Commands {
	c, log := r.live.chat, &r.live.log
	scroll := func(lines int) view.Command { return view.Do(func() { log.Scroll(lines) }) }
	leave := view.Command{Run: func() view.Outcome { return view.Outcome{Back: true} }}
	stop, latest, detail, share := cancel(r.env, c), view.Do(log.Follow), view.Do(func() { log.Full = !log.Full }), grants.ShareChat(r.env, c)
	if stop.Why != "" {
		stop = view.Command{Run: leave.Run, Hidden: true}
	}
	if latest.Hidden, share.Hidden = !log.Scrolled(), share.Why != ""; log.Full {
		detail.Hint = "less"
	}
	send := view.Command{Why: r.whyMute(), Run: r.send}
	if busy(c) {
		send.Hint = "queue"
	}
	return view.Commands{
		keys.Accept: send, keys.Cancel: leave, keys.CancelTurn: stop, keys.Share: share, keys.ShowDetail: detail, keys.Bottom: latest,
		keys.Approve: r.answer(ofKind(proto.AllowOnce)), keys.Deny: answer(r.env, c, refusal(c)),
		keys.PageUp: scroll(-max(r.rows-2, 1)), keys.PageDown: scroll(max(r.rows-2, 1)), keys.Up: scroll(-1), keys.Down: scroll(1),
		keys.NewLine: view.Do(func() { r.composer.InsertRune('\n'); r.edited() }),
	}
}

// answer gives nothing away by a slip: it allows only what could be read whole, and asks before allowing for good.
func (r *Room) answer(pick func(proto.AskOption) bool) view.Command {
	c := r.live.chat
	command := answer(r.env, c, pick)
	if give := command.Run; give != nil {
		option := c.Asking.Options[slices.IndexFunc(c.Asking.Options, pick)]
		command.Run = func() view.Outcome {
			switch _, whole := r.env.Showed(c.Asking.ID); {
			case strings.HasPrefix(option.Kind, "reject"):
			case !whole && !r.live.log.Full:
				r.live.log.Full = true
				return view.Outcome{Say: "it did not fit; read it above, and press again"}
			case option.Kind != proto.AllowOnce:
				return view.Outcome{Open: form.Confirm{Question: option.Name + "?", Verb: "allow it", Effect: "The agent may not ask again.", Yes: view.Outcome{Then: give}}}
			}
			return give()
		}
	}
	return command
}

func (r *Room) send() view.Outcome {
	c, text := r.live.chat, r.text()
	sent := func() { r.composer.Reset(); r.edited(); r.live.log.Follow() }
	switch command := strings.ToLower(strings.TrimSpace(text)); {
	case command == "":
		return view.Outcome{Change: r.live.log.Follow}
	case !c.Caps.Has(access.Operate):
	case command == "/clear" || command == "/new":
		sent()
		return confirmClear(r.env, c)
	case command == "/resume":
		sent()
		return pickConversation(r.env, c)
	case command == "/fork":
		sent()
		return fork(r.env, c)
	}
	return view.Outcome{Doing: "sending", Work: func(ctx context.Context) view.Outcome {
		if _, err := r.env.Client.Prompt(ctx, client.ChatRef(c), text); err != nil {
			return view.Outcome{Err: err}
		}
		return view.Outcome{Change: sent}
	}}
}

// Input implements [view.Screen]. While the composer is empty, a digit answers a permission request.
func (r *Room) Input(msg tea.Msg) view.Outcome {
	before := r.composer.Value()
	if key, ok := msg.(tea.KeyPressMsg); ok && before == "" {
		if command := r.answer(func(o proto.AskOption) bool { return o.ID == key.Text }); command.Why == "" {
			return command.Run()
		} else if key.Mod == 0 && (key.Code == tea.KeyUp || key.Code == tea.KeyDown) {
			r.live.log.Scroll(map[rune]int{tea.KeyUp: -1, tea.KeyDown: 1}[key.Code])
		}
	}
	if paste, ok := msg.(tea.PasteMsg); ok {
		pasted := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(paste.Content)
		if r.composer.LineCount()+strings.Count(pasted, "\n") > maxLines {
			return view.Outcome{Err: proto.Errorf(proto.CodeTooLarge, "the composer holds %d lines, so that was not pasted; use `purser chat prompt --file`", maxLines)}
		} else if len(r.text())+len(pasted) > proto.MaxPrompt {
			return view.Outcome{Err: proto.Errorf(proto.CodeTooLarge, "a prompt can have %d KiB, so that was not pasted; name a file for the agent to read", proto.MaxPrompt>>10)}
		}
		msg = tea.PasteMsg{Content: strings.ReplaceAll(pasted, "\t", tabMark)}
	}
	if r.composer, _ = r.composer.Update(msg); r.composer.Value() != before { // its commands only blink and paste
		r.edited()
	}
	return view.Outcome{}
}

// Touched implements [view.Screen]: whoever presses a key here has seen what is here.
func (r *Room) Touched() {
	c, d := r.live.chat, r.desk
	if c.Attention && c.Asking == nil && !c.Since.Equal(r.seen.Since) {
		r.seen = c
		d.running.Go(func() { _, _ = d.env.Client.ChatSeen(client.Passive(d.ctx), client.ChatRef(c)) }) // if it stays on the list, that does no harm
	}
}

// Scroll implements [view.Screen].
func (r *Room) Scroll(lines int) { r.live.log.Scroll(lines) }

// Render implements [view.Screen].
func (r *Room) Render(width, height int) []string {
	l, inner := r.live, max(width-4, 1)
	composer := r.drawComposer(width, height)
	below := r.drawBelow(inner, max(height-len(composer)-2, 0))
	r.rows = max(height-len(composer)-2-len(below), 0)
	lines := l.log.Render(inner, r.rows)
	if len(lines) == 0 && l.opened && r.rows > 1 {
		lines = []string{"", theme.Dim.Render("Nothing has been said yet.")}
	}
	lines = slices.Concat(lines, make([]string, r.rows-len(lines)), below)
	state, tone := theme.State(l.chat.State)
	if l.chat.Phase == proto.PhaseStarting {
		state = "● starting"
	}
	box := theme.Box{Title: theme.Strong.Render(theme.Clean(r.Title())), Corner: tone.Render(state), Border: theme.Dim}
	if names := here(l.chat); names != "" {
		box.Corner = theme.Cut(theme.Dim.Render("here: ")+names, width/2) + "  " + box.Corner
	}
	if l.chat.Title != "" {
		box.Title = theme.Cut(box.Title+theme.Dim.Render("  "+l.chat.Title), max(width-ansi.StringWidth(box.Corner)-11, width/4))
	}
	if l.log.Scrolled() {
		box.Footer = theme.Warn.Render("↓ more below")
	} else if len(l.chat.Shared) > 0 {
		var names []string
		for _, s := range l.chat.Shared {
			names = append(names, s.Name+" ("+r.env.Left(s.Until)+")")
		}
		box.Footer = theme.Busy.Render("shared with " + strings.Join(names, ", "))
	}
	return append(box.Render(markdown.Margin(" ", lines), width, max(height-len(composer), 0)), composer...)
}

// drawBelow draws what stands between the transcript and the composer, in at most two thirds of the rows.
func (r *Room) drawBelow(width, rows int) (lines []string) {
	c := r.live.chat
	if err := cmp.Or(r.live.err, r.fault); err != nil {
		lines = theme.Bad.Wrap("✗ "+err.Error(), width)
		return lines[:min(len(lines), rows)]
	}
	var options []string
	if c.Asking != nil {
		for _, o := range c.Asking.Options {
			options = append(options, theme.Cut("  "+theme.Accent.Render(o.ID)+" "+o.Name, width))
		}
		if oneLine := strings.Join(options, " "); len(options) > 1 && ansi.StringWidth(oneLine) <= width {
			options = []string{oneLine}
		}
	}
	if lines = append(Standing(r.env, c, width, min(max(rows*2/3-len(options)-1, 2), rows-1)), options...); len(lines) > 0 {
		lines = slices.Insert(lines, 0, "")
	}
	for i, q := range c.Queue[:min(len(c.Queue), maxQueue)] {
		text := "waiting  " + q.Author + ": " + q.Text
		if i == maxQueue-1 && len(c.Queue) > maxQueue {
			text = "waiting  " + theme.Count(len(c.Queue)-i, "more prompt")
		}
		lines = append(lines, theme.Dim.Render(theme.Cut(text, width)))
	}
	return lines[:min(len(lines), rows)]
}

func (r *Room) drawComposer(width, height int) []string {
	r.composer.MaxHeight = max(min(maxComposer, height/3), 1)
	r.composer.SetWidth(max(width-4, 2))
	box, lines := theme.Box{Border: theme.Accent}, strings.Split(r.composer.View(), "\n")
	if why := r.whyMute(); r.composer.Value() == "" {
		hint := "Prompt " + agentName(r.live.chat)
		if why != "" && r.live.err == nil {
			hint, box.Border = why, theme.Dim
		}
		lines = []string{theme.Selected.Render(" ") + theme.Dim.Render(hint)}
	}
	return box.Render(markdown.Margin(" ", lines), width, min(len(lines)+2, height))
}
