package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) workplaceCommands() []*cobra.Command {
	return []*cobra.Command{
		a.appsCommand(), a.publishCommand(), a.lister("publications", "List the panes and folders that are published in workplaces' rooms", a.listPublications), a.unpublishCommand(),
	}
}

func (a *app) appsCommand() *cobra.Command {
	cmd := a.lister("apps", "List or manage the workplaces whose tokens the team trusts", func(ctx context.Context, _ []string) error {
		apps, err := a.client.Apps(ctx)
		if err != nil {
			return err
		}
		return listing(a, apps, "No apps. An owner or admin installs one with `purser apps add`.", "APP ISSUER CONSENT STRICT BY", func(app proto.App) []string {
			return []string{app.Name, app.Issuer, strings.Join(app.Scopes, ","), when(app.Strict, "yes"), app.By}
		})
	})
	var request proto.AppRequest
	add := a.command("add NAME --issuer ORIGIN --consent LIST", "Trust a workplace to let its people into what is published in its rooms", 1, 1, func(ctx context.Context, args []string) error {
		if request.Name, request.Scopes = args[0], names(request.Scopes); request.Issuer == "" || len(request.Scopes) == 0 {
			return usage("an app needs --issuer and --consent, as in `--issuer https://work.example.com --consent %s`", proto.ScopeSurfaces)
		}
		app, err := a.client.AddApp(ctx, request)
		return a.done(app, err, "%s is trusted at %s for %s. It decides who opens what is published there, and who controls it.", app.Name, app.Issuer, strings.Join(app.Scopes, " and "))
	})
	add.Flags().StringVar(&request.Issuer, "issuer", "", "its exact `origin`, which its tokens name and its keys come from")
	add.Flags().StringArrayVar(&request.Scopes, "consent", nil, "a `list` of "+proto.ScopeSurfaces+" (panes and folders) and "+proto.ScopeSessions)
	add.Flags().BoolVar(&request.Strict, "strict", false, "end its people's access whenever it cannot be asked about them")
	remove := alias(a.command("rm NAME", "Stop trusting a workplace, and end its publications", 1, 1, func(ctx context.Context, args []string) error {
		app, err := a.client.RemoveApp(ctx, args[0])
		return a.done(app, err, "%s is no longer trusted, and nothing is published there.", app.Name)
	}), "remove")
	cmd.AddCommand(add, remove)
	return cmd
}

func (a *app) listPublications(ctx context.Context, _ []string) error {
	list, err := a.client.Publications(ctx)
	if err != nil {
		return err
	}
	return listing(a, list, "Nothing is published. `purser publish` puts a pane or folder in a workplace's room.", "PUBLICATION KEY MACHINE ON APP ROOM ORGANIZATION BY", func(p proto.Publication) []string {
		return []string{p.ID, p.Key, p.Machine, string(p.On.WithPane(p.PaneName)), p.App, p.Room, p.Organization, p.By}
	})
}

// workplaceToken reads the caller's own credential at a workplace. It is never an argument, which others could see.
func workplaceToken() (string, error) {
	data, err := io.ReadAll(io.LimitReader(os.Stdin, proto.MaxToken+1))
	token := strings.TrimSpace(strings.TrimPrefix(string(data), "\ufeff"))
	if err != nil || token == "" || len(data) > proto.MaxToken || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", usage("standard input must hold your token at the workplace: one word of ASCII, of at most %d KiB; pipe it in", proto.MaxToken>>10)
	}
	return token, nil
}

func (a *app) publishCommand() *cobra.Command {
	var request proto.PublishRequest
	var machine string
	var fromStdin, recordOnly bool
	cmd := a.command("publish (pane|root) TARGET --room R --workplace URL", "Publish a pane or folder in a workplace's room, and print its key", 2, 2, func(ctx context.Context, args []string) (err error) {
		var token string
		switch {
		case request.Room == "" || request.Issuer == "":
			err = usage("say where, with --room and --workplace; `purser apps` lists the workplaces")
		case !fromStdin && !recordOnly:
			err = usage("the workplace needs your token there; pipe it in with --token-stdin, or skip the workplace with --record-only")
		case !recordOnly:
			token, err = workplaceToken()
		}
		if err == nil {
			machine, request.On, err = publishTarget(machine, args[0], args[1])
		}
		if err != nil {
			return err
		}
		p, err := a.client.Publish(ctx, machine, request)
		if err == nil && !recordOnly {
			p, err = a.client.Register(ctx, p, token)
		}
		if err != nil {
			return err
		}
		note("%s of %s is published in room %s of %s, with no end; `purser unpublish %s` ends it.", p.On.WithPane(p.PaneName), p.Machine, p.Room, p.App, p.ID)
		machines, _ := a.client.Machines(ctx) // only for the warnings
		for _, warning := range machineAmong(machines, p.MachineID, p.Machine).Warnings("whoever "+p.App+" gives control", proto.GuestCaps(p.On, true), p.On) {
			note("purser: %s", warning)
		}
		return a.result(p, when(recordOnly, p.ID)+p.Key)
	})
	flags := cmd.Flags()
	flags.StringVar(&request.Room, "room", "", "the workplace's `id` of the room")
	flags.StringVar(&request.Issuer, "workplace", "", "the `origin` of an installed app")
	flags.StringVar(&request.Organization, "organization", "", "the workplace's `id` of your organization, if it has several")
	flags.StringVar(&machine, "machine", "", "the `machine` that it is on (default: this one)")
	flags.BoolVar(&fromStdin, "token-stdin", false, "read your token at the workplace from standard input")
	flags.BoolVar(&recordOnly, "record-only", false, "make no call to the workplace, and print the publication's id")
	return cmd
}

func publishTarget(machine, kind, name string) (string, access.Target, error) {
	switch strings.ToLower(kind) {
	case access.KindRoot:
		on, err := folderTarget(machine, strings.TrimPrefix(name, access.KindRoot+":"))
		return machine, on, err
	case access.KindPane:
		named, on, err := oneThing(name)
		if _, pane := on.PaneID(); err == nil && (!pane || named != "" && machine != "" && named != machine) {
			err = usage("%.80q is not a pane on that machine; name the pane alone, and its machine once", name)
		}
		return when(named == "", machine) + named, on, err
	}
	return "", "", usage("%.40q cannot be published; write `pane NAME` or `root PATH`", kind)
}

// retirement is the flags of unpublish.
type retirement struct {
	workplace, token                     string
	fromStdin, recordOnly, workplaceOnly bool
}

func (a *app) unpublishCommand() *cobra.Command {
	var r retirement
	cmd := a.command("unpublish (KEY | ID)", "End a publication at once, and then retire it at its workplace", 1, 1, func(ctx context.Context, args []string) (err error) {
		if r.recordOnly && r.workplaceOnly {
			return usage("--record-only and --workplace-only leave nothing to do; give one, or neither for both")
		}
		if r.workplace != "" {
			r.workplace, err = proto.ParseOrigin(r.workplace)
		}
		if err == nil && r.fromStdin && !r.recordOnly {
			r.token, err = workplaceToken()
		}
		if err != nil {
			return err
		}
		return a.unpublish(ctx, strings.TrimSpace(args[0]), r)
	})
	cmd.Flags().StringVar(&r.workplace, "workplace", "", "the workplace's `origin`, if there is no record or the key is not unique")
	cmd.Flags().BoolVar(&r.fromStdin, "token-stdin", false, "read your token at the workplace from standard input")
	cmd.Flags().BoolVar(&r.recordOnly, "record-only", false, "only delete the record")
	cmd.Flags().BoolVar(&r.workplaceOnly, "workplace-only", false, "only retire the key at the workplace")
	return cmd
}

// findPublication finds one by its id, or else its key. With none, it returns what the flags say of it.
func (a *app) findPublication(ctx context.Context, ref string, r retirement) (proto.Publication, error) {
	list, err := a.client.Publications(ctx)
	list = slices.DeleteFunc(list, func(p proto.Publication) bool { return r.workplace != "" && p.Issuer != r.workplace })
	if i := slices.IndexFunc(list, func(p proto.Publication) bool { return p.ID == ref }); i >= 0 {
		return list[i], nil
	}
	switch list = slices.DeleteFunc(list, func(p proto.Publication) bool { return p.Key != ref || ref == "" }); {
	case len(list) == 1:
		return list[0], nil
	case len(list) > 1:
		err = usage("%d publications have that key; give the id of one, which `purser publications` lists", len(list))
	case r.workplaceOnly && r.workplace != "" && ref != "":
		return proto.Publication{Key: ref, PublishRequest: proto.PublishRequest{Issuer: r.workplace}}, nil
	case err != nil:
	case r.workplaceOnly:
		err = usage("there is no record of %.80q to say where it is; give the key, and --workplace URL", ref)
	default:
		err = proto.Errorf(proto.CodeNotFound, "there is no publication with the key or id %.80q that you can see; `purser publications` lists them, and --workplace-only retires a key that has no record", ref)
	}
	return proto.Publication{}, err
}

func (a *app) unpublish(ctx context.Context, ref string, r retirement) error {
	p, err := a.findPublication(ctx, ref, r)
	if err != nil {
		return err
	} else if r.workplaceOnly && p.Key == "" {
		return usage("%s was never registered, so its workplace has nothing to retire; leave out --workplace-only", p.ID)
	}
	if !r.workplaceOnly {
		if p, err = a.client.Unpublish(ctx, p); err != nil {
			return err
		}
		note("%s of %s is no longer published in room %s of %s, and nobody there has it open.", p.On.WithPane(p.PaneName), p.Machine, p.Room, p.App)
	}
	if r.recordOnly || p.Key == "" {
		return a.result(p, "")
	}
	switch err := client.Retire(ctx, p.Issuer, p.Key, r.token); {
	case err == nil:
		note("The workplace has retired %s.", p.Key)
	case proto.CodeOf(err) != proto.CodeNotFound || r.workplaceOnly:
		return fmt.Errorf("%w; try that again with `purser unpublish %s --workplace-only --workplace %s --token-stdin`", err, proto.Quote(p.Key), p.Issuer)
	}
	if r.workplaceOnly && p.ID != "" {
		note("purser: its record stands, so the workplace's tokens still open it; `purser unpublish %s --record-only` ends that", p.ID)
	}
	return a.result(p, "")
}
