package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/qr"
)

func (a *app) shareCommand() *cobra.Command {
	var t terms
	var control, link, code bool
	var name string
	cmd := a.command("share (PANE | [MACHINE/]root:PATH) (--to WHO | --link)", "Share one pane or folder, and print the grant's id or the link", 1, 1, func(ctx context.Context, args []string) (err error) {
		if t.Machine, t.On, err = oneThing(args[0]); err != nil {
			return err
		}
		switch t.Caps = proto.GuestCaps(t.On, control); {
		case !exactlyOne(link, t.To != ""):
			return usage("say who gets it: a member or group with --to, or with --link whoever opens a link; `purser members` and `purser groups` list the team")
		case !link && (code || name != ""):
			return usage("--qr and --name are for a link; add --link, or leave them out")
		case !link:
			return a.grant(ctx, t)
		}
		if t.Lifetime, err = proto.ParseLifetime(t.ttl); err != nil {
			return err
		}
		return a.shareLink(ctx, proto.LinkRequest{Machine: t.Machine, On: t.On, Control: control, Name: name, Lifetime: t.Lifetime, History: t.History}, code)
	})
	t.register(cmd)
	cmd.Flags().StringVar(&t.To, "to", "", "`who` gets it: NAME, user:NAME or group:NAME")
	cmd.Flags().BoolVar(&control, "control", false, "let them type too, or change the folder; a link then serves only its first browser")
	cmd.Flags().BoolVar(&link, "link", false, "make a link that opens it in a browser, for someone outside the team")
	cmd.Flags().StringVar(&name, "name", "", "call the link `NAME`, in grants, the audit log and the pane")
	cmd.Flags().BoolVar(&code, "qr", false, "also draw the link as a QR code")
	return cmd
}

// oneThing reads [MACHINE/]PANE or [MACHINE/]root:PATH.
func oneThing(arg string) (machine string, on access.Target, err error) {
	if before, at, isRoot := strings.Cut(arg, access.KindRoot+":"); isRoot && (before == "" || strings.HasSuffix(before, "/")) {
		machine = strings.TrimSuffix(before, "/")
		on, err = folderTarget(machine, at)
		return machine, on, err
	}
	machine, name := client.Split(arg)
	if name = strings.TrimPrefix(name, access.KindPane+":"); name == "*" || name == "" {
		return "", "", usage("this takes one pane; to give a member all of them, use `purser grant MACHINE --on 'pane:*'`")
	} else if strings.ContainsAny(name, "/:") || arg[0] == '/' || strings.HasPrefix(arg, "./") {
		return "", "", usage("%.80q is not a pane; write a folder as root:PATH, or MACHINE/root:PATH", arg)
	}
	return machine, access.Pane(name), nil
}

// folderTarget takes a relative path on this machine from the working directory.
func folderTarget(machine, at string) (on access.Target, err error) {
	if rest, inHome := strings.CutPrefix(at+"/", "~/"); inHome && machine == "" {
		home, _ := os.UserHomeDir() // without one, it is not found
		at = filepath.Join(home, rest)
	}
	if at == "" || at == "*" {
		return "", usage("this takes one folder; name its path")
	} else if machine == "" {
		if at, err = filepath.Abs(at); err != nil {
			return "", err
		}
	}
	if on, err = access.ParseTarget(access.KindRoot + ":" + at); err != nil {
		return "", usage("%v", err)
	}
	return on, nil
}

func (a *app) shareLink(ctx context.Context, request proto.LinkRequest, code bool) error {
	made, err := a.client.MakeLink(ctx, request)
	if err != nil {
		return err
	}
	if a.announce(ctx, made.Grant); request.Control {
		note("Only the first browser to open it gets in, so do not try it yourself.")
	} else {
		note("Anyone who has it gets in, in up to %d browsers at once.", proto.MaxBrowsers)
	}
	for _, warning := range made.Warnings() {
		note("purser: %s", warning)
	}
	if lines, _ := qr.Lines(made.URL); code {
		fmt.Fprintln(os.Stderr, strings.Join(lines, "\n"))
	}
	return a.result(made, made.URL)
}
