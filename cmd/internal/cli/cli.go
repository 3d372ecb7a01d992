// Package cli is the command line: a file for each group of commands, all on proto/client.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/purserhq/purser/cmd/internal/config"
	"github.com/purserhq/purser/cmd/internal/demo"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/tui"
)

// app is what every command works with.
type app struct {
	version string
	json    bool
	yes     bool
	context string
	home    home.Dir
	client  *client.Client
	out     io.Writer
	// ran is set once a command has been understood; an error before that is one of usage.
	ran bool
}

// Main runs a command and returns its exit code.
func Main(version string, args []string) int {
	a := &app{version: version, out: os.Stdout}
	root := a.root(args)
	root.SetArgs(args)
	if cmd, _, err := root.Find(args); err == nil {
		for _, name := range [...]string{"to", "caps", "on", "as", "who", "pane", "machine", "member", "person", "room", "agent", "conversation", "workplace"} {
			if flag := cmd.Flag(name); flag != nil && flag.Value.Type() == "string" {
				flag.Value = &once{Value: flag.Value}
			}
		}
	}
	cmd, err := root.ExecuteContextC(context.Background())
	if err == nil {
		return 0
	}
	exit, chosen := errors.AsType[exitWith](err)
	if chosen && exit.err == nil {
		return exit.code
	}
	if !a.ran {
		cause := strings.Join(strings.Fields(err.Error()), " ")
		if before, after, found := strings.Cut(cause, "strconv.Parse"); found {
			cause = before + cmp.Or(when(strings.HasPrefix(after, "Bool"), "it takes true or false"), "it takes a number, in plain digits")
		}
		err = proto.Errorf(proto.CodeInvalid, "%s; see `%s --help`", cause, cmd.CommandPath())
		if end := slices.Index(args, "--"); end >= 0 {
			args = args[:end]
		}
		a.json = slices.Contains(args, "--json")
	}
	failure := proto.AsError(err)
	failure.Message = proto.Clean(failure.Message, 2*proto.MaxAlert)
	if !a.json || a.printJSON(proto.Failure{Error: failure}) != nil {
		fmt.Fprintln(os.Stderr, "purser:", failure.Message)
	}
	return cmp.Or(exit.code, ExitCode(failure.Code))
}

// Tree returns every command, for the tools that describe them.
func Tree() *cobra.Command {
	root := new(app).root(nil)
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	return root
}

// exitWith ends a command with a code of its choosing. err, if there is one, is printed as any other.
type exitWith struct {
	code int
	err  error
}

func (e exitWith) Error() string { return fmt.Sprint(e.err) }
func (e exitWith) Unwrap() error { return e.err }

// once is a flag that names whom or what to act on. Keeping only the last of several would drop the rest unsaid.
type once struct {
	pflag.Value
	given bool
}

func (o *once) Set(value string) error {
	if o.given {
		return errors.New("it was given already, and takes one value; run the command once for each")
	}
	o.given = true
	return o.Value.Set(value)
}

// ExitCode returns the code with which a command that fails so exits.
func ExitCode(code proto.Code) int {
	switch code {
	case proto.CodeInvalid:
		return 2
	case proto.CodeNotFound:
		return 3
	case proto.CodeDenied, proto.CodeUnauthenticated, proto.CodeAccessRevoked, proto.CodeAccessExpired, proto.CodeNotShared, proto.CodeNotTrusted:
		return 4
	case proto.CodeRefused, proto.CodeTooLarge, proto.CodeSuspended, proto.CodeChanged, proto.CodeRateLimited, proto.CodeDraft, proto.CodeBusy:
		return 5
	case proto.CodeUnreachable, proto.CodeStopped:
		return 6
	case proto.CodeTimeout:
		return 124
	}
	return 1
}

func usage(format string, args ...any) error { return proto.Errorf(proto.CodeInvalid, format, args...) }

// note prints what is not a result.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, proto.Clean(fmt.Sprintf(format, args...), proto.MaxRequest))
}

func exactlyOne(given ...bool) bool {
	return len(slices.DeleteFunc(given, func(set bool) bool { return !set })) == 1
}

// keywords reads a flag's values, each of which may be a list, in any letter case.
func keywords(values ...string) []string {
	return strings.FieldsFunc(strings.ToLower(strings.Join(values, ",")), func(r rune) bool { return r == ',' || r == ' ' })
}

// action is a command's work.
type action func(ctx context.Context, args []string) error

// command makes a command that takes from least to most arguments; a negative most is no limit.
func (a *app) command(use, short string, least, most int, run action) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.HasSubCommands() && most == 0 {
				if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
					return fmt.Errorf("%q is not a command, but %s is", args[0], near[0])
				}
				return fmt.Errorf("%q is not a command", args[0])
			} else if len(args) < least || most >= 0 && len(args) > most {
				return errors.New("the form is `" + strings.TrimSuffix(cmd.UseLine(), " [flags]") + "`")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			a.ran = true
			if a.home, err = home.Default(); err != nil {
				return err
			}
			a.client = client.New(a.home, a.launch)
			a.client.InContext(cmp.Or(a.context, os.Getenv("PURSER_CONTEXT")))
			return run(cmd.Context(), args)
		},
		SuggestionsMinimumDistance: 2,
	}
}

// lister makes a command that lists, bare or as its subcommand ls.
func (a *app) lister(use, short string, list action) *cobra.Command {
	cmd, ls := a.command(use, short, 0, 0, list), alias(a.command("ls", "List them, as the bare command does", 0, 0, list), "list")
	ls.Hidden = true
	cmd.AddCommand(ls)
	return cmd
}

func alias(cmd *cobra.Command, names ...string) *cobra.Command {
	cmd.Aliases = names
	return cmd
}

// frequent returns the command that args begins with, if it is one that scripts and agents run over and
// over. Building every other command beside it would be a twentieth of its work.
func (a *app) frequent(args []string) *cobra.Command {
	if len(args) > 0 {
		switch args[0] {
		case "send":
			return a.sendCommand()
		case "screen":
			return a.screenCommand()
		case "read":
			return a.readCommand()
		case "exec":
			return a.execCommand()
		case "wait":
			return a.waitCommand()
		case "hook":
			return a.hookCommand()
		}
	}
	return nil
}

func (a *app) root(args []string) *cobra.Command {
	root := a.command("purser", "A terminal console for the panes of many machines", 0, 0, func(ctx context.Context, _ []string) error {
		settings := a.consoleSettings()
		settings.Doctor = a.subject()
		return tui.Run(ctx, a.client, settings)
	})
	root.Long = "Purser is a terminal console for the panes of many machines. With no command it opens the console.\n\n" +
		"PANE is [MACHINE/]NAME or [MACHINE/]ID, matched exactly."
	root.SilenceErrors, root.SilenceUsage, root.Version = true, true, a.version
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print JSON")
	root.PersistentFlags().StringVar(&a.context, "context", "", "act in this `context`'s team (default: $PURSER_CONTEXT, else the current one)")
	if cmd := a.frequent(args); cmd != nil {
		root.AddCommand(cmd)
		return root
	}
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Panes", slices.Concat(a.paneCommands(), a.ioCommands(), a.driveCommands(), a.adoptCommands(), []*cobra.Command{a.attentionCommand(), a.notifyCommand(), a.statusCommand()})},
		{"Agents", []*cobra.Command{a.chatCommand(), a.agentCommand(), a.sessionsCommand(), a.setupCommand(), a.mcpCommand(), a.hookCommand(), a.rulesCommand()}},
		{"Files, ports and products", slices.Concat(a.fileCommands(), a.portCommands(), a.productCommands())},
		{"Sharing", a.grantCommands()},
		{"Workplaces", a.workplaceCommands()},
		{"Team", a.teamCommands()},
		{"This machine", []*cobra.Command{a.demoCommand(), a.doctorCommand(), a.daemonCommand(), a.serviceCommand(), a.discoverCommand(), a.configCommand(), a.versionCommand(), a.uninstallCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	return root
}

func (a *app) consoleSettings() tui.Settings {
	settings, err := config.Source(config.Path(a.home)).Settings()
	if err != nil {
		settings.Warning = "Using the default settings: " + err.Error()
	}
	return settings
}

func (a *app) demoCommand() *cobra.Command {
	return a.command("demo", "Open the console on a throw-away fleet of three machines on loopback", 0, 0, func(ctx context.Context, _ []string) error {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		return demo.Run(ctx, self, a.consoleSettings())
	})
}

func (a *app) versionCommand() *cobra.Command {
	return a.command("version", "Print the version and the protocol level", 0, 0, func(context.Context, []string) error {
		return a.result(struct {
			Version  string `json:"version"`
			Protocol int    `json:"protocol"`
		}{a.version, proto.Level}, fmt.Sprintf("purser %s (protocol %d)", a.version, proto.Level))
	})
}
