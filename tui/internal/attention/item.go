package attention

import (
	"context"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/view"
)

// onItem returns the commands of [keys.OnAttention].
func onItem(env *view.Env, p proto.Pane) view.Commands {
	name := view.Name(p)
	why := env.WhyNot(access.Interact, p.Caps, p.MachineID, name)
	seen := view.Try("marking "+name, "marked "+name+" as seen", func(ctx context.Context) (proto.Pane, error) {
		return env.Client.Acknowledge(ctx, client.Ref(p))
	})
	return view.Commands{
		keys.Answer:   answerCommand(env, p),
		keys.Claim:    claim(env, p, why),
		keys.Snooze:   snooze(env, p, why),
		keys.MarkSeen: does(why, "", seen),
		keys.Explain:  does(env.WhyNot(access.Observe, p.Caps, p.MachineID, name), "", explain(env, p)),
	}
}

func does(why, hint string, outcome view.Outcome) view.Command {
	return view.Command{Why: why, Hint: hint, Run: func() view.Outcome { return outcome }}
}

// listed returns a test of whether the fleet has a pane as wanted, or no longer has it waiting.
func listed(env *view.Env, p proto.Pane, wanted func(proto.Pane) bool) func() bool {
	return func() bool {
		return env.GoneOr(p, func(now proto.Pane) bool { return now.Item == "" || wanted(now) })
	}
}

func claim(env *view.Env, p proto.Pane, why string) view.Command {
	name, holder := view.Name(p), env.Claimant(p)
	others := view.OthersClaim(p, env.Me())
	moved := listed(env, p, func(now proto.Pane) bool { return env.Claimant(now) != holder })
	if holder != "" && !others {
		return does(why, "release", view.Try("releasing "+name, "released "+name, func(ctx context.Context) (proto.Pane, error) {
			return env.Client.Release(ctx, client.Ref(p), proto.ClaimArgs{})
		}).Awaiting(moved))
	}
	take := view.Try("claiming "+name, "claimed "+name, func(ctx context.Context) (proto.Pane, error) {
		return env.Client.Claim(ctx, client.Ref(p), proto.ClaimArgs{Force: others})
	}).Awaiting(moved)
	if !others {
		return does(why, "", take)
	}
	return does(why, "take", view.Outcome{Open: form.Confirm{
		Question: "Take " + name + " from " + holder + "?", Effect: holder + " has claimed it, and may be dealing with it now.",
		Verb: "take it", No: "leave it", Yes: take,
	}})
}

func snooze(env *view.Env, p proto.Pane, why string) view.Command {
	name, length, hint := view.Name(p), proto.DefaultSnooze, ""
	doing, done := "snoozing "+name, "snoozed "+name+" for "+proto.FormatDuration(length)+", for everyone"
	if p.SnoozedUntil != nil {
		doing, done, length, hint = "waking "+name, "woke "+name, 0, "wake"
	}
	outcome := view.Try(doing, done, func(ctx context.Context) (proto.Pane, error) {
		return env.Client.Snooze(ctx, client.Ref(p), length)
	}).Awaiting(listed(env, p, func(now proto.Pane) bool { return (now.SnoozedUntil == nil) == (length == 0) }))
	if length > 0 && view.OthersClaim(p, env.Me()) {
		outcome = view.Outcome{Open: form.Confirm{
			Question: "Snooze " + name + " for everyone?", Effect: env.Claimant(p) + " has claimed it, and may be dealing with it now.",
			Verb: "snooze it", No: "leave it", Yes: outcome,
		}}
	}
	return does(why, hint, outcome)
}
