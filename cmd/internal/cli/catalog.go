package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
)

func (a *app) catalogCommands() []*cobra.Command {
	return []*cobra.Command{
		a.sessionShareCommand(), a.unshareCommand(), a.asking(a.command("rm ID", "Delete a session from the catalog, and an import's copy; never a harness's own file", 1, 1, a.removeSession)),
		a.asking(a.command("retention [TIME | never]", "Say, or set, how long the catalog keeps a session after it was last active", 0, 1, a.retention)),
		a.tokenCommand(), a.bindCommand("bind", "Let a workplace show a session in one of its rooms, and print the resource", a.bind),
		a.bindCommand("unbind", "End that, and close its streams", a.unbind), a.lister("bindings", "List the sessions that workplaces may show", a.listBindings),
	}
}

func (a *app) sessionShareCommand() *cobra.Command {
	var (
		request proto.SessionShareRequest
		ttl     string
		team    bool
	)
	cmd := a.command("share ID (--to WHO | --team)", "Open a session to a member, a group or the team", 1, 1, func(ctx context.Context, args []string) error {
		if !exactlyOne(request.To != "", team) {
			return usage("say whom with: --to NAME, --to group:NAME or --team")
		}
		length, err := timeOrNever(cmp.Or(ttl, "never"))
		if err != nil {
			return err
		}
		s, err := a.client.Session(ctx, args[0])
		if request.To, request.Seconds = cmp.Or(request.To, proto.WholeTeam), length.Seconds(); err == nil {
			s, err = a.client.ShareSession(ctx, s, request)
		}
		return a.done(s, err, "%s can read %s%s, with all that is added to it, %s.%s", cmp.Or(when(request.To == proto.WholeTeam, "The team"), request.To),
			cmp.Or(when(s.Holds != proto.HoldsTranscript, "the summary of "+s.ID), s.ID), when(request.Continue, " and continue it"),
			cmp.Or(when(length > 0, "for "+proto.FormatDuration(length)), "until `purser sessions unshare`"), when(request.Continue, " A copy that they make is theirs."))
	})
	flags := cmd.Flags()
	flags.StringVar(&request.To, "to", "", "a member's `name`, group:NAME, or team")
	flags.BoolVar(&team, "team", false, "with every member")
	flags.BoolVar(&request.Continue, "continue", false, "let them continue it too, which gives them its whole file, with secrets masked")
	flags.StringVar(&ttl, "ttl", "", "end it after this `time` (default: never)")
	return cmd
}

// timeOrNever returns 0 for never.
func timeOrNever(text string) (time.Duration, error) {
	if strings.EqualFold(strings.TrimSpace(text), "never") {
		return 0, nil
	}
	return proto.ParseDuration(text)
}

// sessionID also takes the id of one that the caller cannot see, which an admin may still act on.
func (a *app) sessionID(ctx context.Context, ref string) (proto.Session, error) {
	s, err := a.client.Session(ctx, ref)
	if proto.CodeOf(err) == proto.CodeNotFound && proto.IsID(ref) {
		return proto.Session{ID: ref}, nil
	}
	return s, err
}

func (a *app) unshareCommand() *cobra.Command {
	var to string
	var team bool
	cmd := a.command("unshare ID [--to WHO | --team]", "End one share of a session, or all", 1, 1, func(ctx context.Context, args []string) error {
		if team && to != "" {
			return usage("give --to or --team, not both")
		}
		s, err := a.sessionID(ctx, args[0])
		if to += when(team, proto.WholeTeam); err == nil {
			s, err = a.client.UnshareSession(ctx, s.ID, to)
		}
		return a.done(s, err, "%s is no longer shared with %s.", s.ID, cmp.Or(to, "anyone"))
	})
	cmd.Flags().StringVar(&to, "to", "", "a member's `name`, group:NAME, or team")
	cmd.Flags().BoolVar(&team, "team", false, "the share with every member")
	return cmd
}

func (a *app) removeSession(ctx context.Context, args []string) error {
	s, err := a.sessionID(ctx, args[0])
	if err == nil {
		err = a.confirm("Delete %s%s from Purser, for good?", s.ID, when(s.Title != "", " ("+s.Title+")"))
	}
	if err != nil {
		return err
	}
	_, err = a.client.DeleteSession(ctx, s.ID)
	code, here := proto.CodeOf(err), s.Path != "" && a.client.IsLocal(ctx, s.MachineID)
	if !here || err != nil && code != proto.CodeNoTeam && code != proto.CodeNotFound {
		return a.done(s, err, "Deleted %s from the catalog. %s", s.ID,
			cmp.Or(when(s.Holds == proto.HoldsTelemetry, "More telemetry of it would list it anew."), "Its machine will not send it again."))
	}
	_, kept := a.client.ForgetSession(ctx, s.ID)
	if err == nil && proto.CodeOf(kept) == proto.CodeRefused {
		return a.done(s, nil, "Deleted %s from the catalog, for good. Its harness still has it, in %s.", s.ID, s.Path)
	}
	return a.done(s, kept, "Deleted %s.", s.ID)
}

func (a *app) retention(ctx context.Context, args []string) error {
	keep, err := a.client.Retention(ctx)
	if err == nil && len(args) > 0 {
		var length time.Duration
		if length, err = timeOrNever(args[0]); err == nil && length > 0 {
			err = a.confirm("Delete every session of the team's that has not been active for %s, now and from now on?", proto.FormatDuration(length))
		}
		if err == nil {
			keep, err = a.client.SetRetention(ctx, proto.Retention{Seconds: length.Seconds()})
		}
	}
	if err != nil {
		return err
	}
	return a.result(keep, cmp.Or(when(keep.Seconds == 0, "never"), proto.FormatDuration(time.Duration(keep.Seconds*float64(time.Second)))))
}

func (a *app) tokenCommand() *cobra.Command {
	var team bool
	cmd := alias(a.lister("token", "List, make and remove the tokens with which OpenTelemetry reports sessions", func(ctx context.Context, _ []string) error {
		tokens, err := a.client.IngestTokens(ctx)
		if err != nil {
			return err
		}
		return listing(a, tokens, "There are none. `purser sessions token new NAME` makes one.", "ID NAME BY REPORTS USED TAKEN PASSED-OVER", func(k proto.IngestToken) []string {
			return []string{k.ID, k.Name, k.By, cmp.Or(when(k.Team, "anyone's"), "their own"), cmp.Or(when(k.LastUsed.IsZero(), "never"), ago(k.LastUsed)), strconv.FormatInt(k.Taken, 10), strconv.FormatInt(k.PassedOver, 10)}
		})
	}), "tokens")
	add := alias(a.command("new NAME", "Make a token that can only report telemetry, and print it", 1, 1, func(ctx context.Context, args []string) error {
		k, err := a.client.NewIngestToken(ctx, proto.IngestRequest{Name: args[0], Team: team})
		if err != nil {
			return err
		}
		note("It is shown only now. Point an OTLP/HTTP exporter at %s, with the header \"Authorization: Bearer TOKEN\".", k.Endpoint)
		return a.result(k, k.Token)
	}), "add")
	add.Flags().BoolVar(&team, "team", false, "let it report anyone's sessions, as a shared pipeline does; for an owner or admin")
	cmd.AddCommand(add, a.command("rm NAME", "End a token", 1, 1, func(ctx context.Context, args []string) error {
		k, err := a.client.RemoveIngestToken(ctx, args[0])
		return a.done(k, err, "The token %s no longer works.", k.Name)
	}))
	return cmd
}

func (a *app) bindCommand(verb, short string, run func(ctx context.Context, request proto.BindRequest, resource string) error) *cobra.Command {
	var request proto.BindRequest
	cmd := a.command(verb+" ID --room R (--agent PRINCIPAL | --conversation ID) --workplace URL", short, 1, 1, func(ctx context.Context, args []string) error {
		if request.Room == "" || request.Issuer == "" {
			return usage("a binding needs --room and --workplace; `purser apps` lists the workplaces")
		}
		resource, err := request.Resource()
		if request.Session = args[0]; err == nil {
			request.Issuer, err = proto.ParseOrigin(request.Issuer)
		}
		if err != nil {
			return err
		}
		return run(ctx, request, resource)
	})
	flags := cmd.Flags()
	flags.StringVar(&request.Room, "room", "", "the workplace's `id` for the room")
	flags.StringVar(&request.Agent, "agent", "", "its `id` for the agent whose direct messages this is")
	flags.StringVar(&request.Conversation, "conversation", "", "or else its `id` for a conversation")
	flags.StringVar(&request.Issuer, "workplace", "", "its `origin`, as `purser apps` shows it")
	return cmd
}

func (a *app) bind(ctx context.Context, request proto.BindRequest, _ string) error {
	s, err := a.client.Session(ctx, request.Session)
	if err != nil {
		return err
	}
	b, err := a.client.Bind(ctx, s, request)
	if err != nil {
		return err
	}
	note("%s can now show %s to whom it chooses, and let them send turns, which run with the agent's own permissions.", b.App, b.Session)
	return a.result(b, b.Resource)
}

func (a *app) unbind(ctx context.Context, request proto.BindRequest, resource string) error {
	s, unknown := a.sessionID(ctx, request.Session)
	bindings, err := a.client.Bindings(ctx)
	i := slices.IndexFunc(bindings, func(b proto.Binding) bool { return b.Issuer == request.Issuer && b.Resource == resource })
	switch {
	case err != nil:
		return err
	case i < 0:
		return proto.Errorf(proto.CodeNotFound, "you have bound nothing to %s at %s; `purser sessions bindings` lists what is bound", resource, request.Issuer)
	case unknown != nil || bindings[i].Session != s.ID:
		return proto.Errorf(proto.CodeNotFound, "%s is bound to the session %s, not to %s; give that id", resource, bindings[i].Session, request.Session)
	}
	b, err := a.client.Unbind(ctx, bindings[i].ID)
	return a.done(b, err, "%s can no longer show %s as %s.", b.App, b.Session, b.Resource)
}

func (a *app) listBindings(ctx context.Context, _ []string) error {
	bindings, err := a.client.Bindings(ctx)
	if err != nil {
		return err
	}
	return listing(a, bindings, "Nothing is bound. `purser sessions bind` binds a session.", "SESSION RESOURCE APP BY WORKPLACE", func(b proto.Binding) []string {
		return []string{b.Session, b.Resource, b.App, b.By, b.Issuer}
	})
}
