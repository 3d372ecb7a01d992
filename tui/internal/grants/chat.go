package grants

import (
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/view"
)

// ShareChat is the command that lets a teammate into the conversation that a chat is showing.
func ShareChat(env *view.Env, c proto.Chat) view.Command {
	m, _ := env.Machine(c.MachineID)
	return view.Opens(whyNoGrantOn(env, m), func() view.Dialog {
		t := newTerms(access.Runtime(c.ID), access.Interact, proto.Lifetime{}.Text(), false)
		t.one.SetOptions((access.Observe | access.Interact).Names(), "")
		t.conversation = c.Conversation
		f := shareOn(env, m, view.Name(c.Row()), t)
		f.Shortcuts = append(f.Shortcuts, form.Shortcut{Action: keys.ToggleControl, Field: t.one, Change: func() { t.one.Step(1) }})
		return f
	})
}
