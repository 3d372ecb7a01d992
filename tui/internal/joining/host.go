package joining

import (
	"context"
	"net"
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/form"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/theme"
	"github.com/purserhq/purser/tui/internal/view"
)

// listenAddress returns where to host: on loopback, or on every interface.
func listenAddress(network bool, port string) (string, error) {
	host, _, _ := net.SplitHostPort(proto.DefaultListen)
	if network {
		host = "0.0.0.0"
	}
	port = strings.TrimSpace(port)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", proto.Errorf(proto.CodeInvalid, "%q is not a port; write a number up to 65535, or 0 for any free one", port)
	}
	return net.JoinHostPort(host, port), nil
}

// Host is the command that hosts a team here, or brings back the one that was.
func Host(env *view.Env) view.Command {
	if env.Fleet.Me.Hosted && env.Fleet.ServerError != nil {
		return view.Command{Run: func() view.Outcome { return host(env, proto.HostArgs{}, client.JoinOptions{}) }}
	} else if env.InTeam() {
		return view.Command{Why: "you are already in the team at " + env.Fleet.Me.Server.URL, Hidden: true}
	}
	return view.Opens("", func() view.Dialog { return hostForm(env) })
}

// NoTeam is the advice for someone who is in no team, under a heading.
func NoTeam(heading string) []string {
	return []string{
		heading, "Press " + keys.Label(keys.Host) + " to host one here, for this machine only or for the network.",
		"To join one instead, get a code from its owner and run `purser join CODE`.",
	}
}

func hostForm(env *view.Env) *form.Form {
	_, defaultPort, _ := net.SplitHostPort(proto.DefaultListen)
	audience := form.NewChoice("For", "this machine only", "the network")
	name, machine, port := form.NewText("Your name", ""), form.NewText("Machine", env.Here().Name), form.NewText("Port", defaultPort)
	name.Placeholder = "your login name"
	return &form.Form{
		Title: "Host a team", Verb: "host", Fields: []form.Field{audience, name, machine, port},
		Notes: func() []form.Note {
			notes := []form.Note{{Text: "This machine's daemon serves the team, with you as its owner, until you run `purser host --stop`."}}
			if audience.Index == 0 {
				return append(notes, form.Note{Text: "Only other users of this machine can join."})
			}
			return append(notes, form.Note{Tone: theme.Warn, Text: "▲ It listens on every interface, with TLS. Joining takes an invite."})
		},
		Submit: func() view.Outcome {
			address, err := listenAddress(audience.Index == 1, port.Value())
			if err != nil {
				return view.Outcome{Err: err}
			}
			options := client.JoinOptions{As: name.Trimmed(), Machine: machine.Trimmed()}
			return host(env, proto.HostArgs{Listen: address}, options)
		},
	}
}

func host(env *view.Env, args proto.HostArgs, options client.JoinOptions) view.Outcome {
	return view.Outcome{Doing: "starting the server", Work: func(ctx context.Context) view.Outcome {
		hosting, _, err := env.Client.Host(ctx, args, options)
		return view.Done(err, "hosting a team at "+hosting.Public.URL)
	}}
}
