package grants

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/tui/internal/view"
)

// SharePort is the command that lets someone connect to one port, and gives them nothing of its pane.
func SharePort(env *view.Env, p proto.Port) view.Command {
	m, _ := env.Machine(p.MachineID)
	return view.Opens(whyNoGrantOn(env, m), func() view.Dialog {
		t := newTerms(access.Port(p.Pane, p.Port), access.Ports, proto.Lifetime{}.Text(), false)
		return shareOn(env, m, fmt.Sprintf("port %d of %s/%s", p.Port, p.Machine, p.Name), t)
	})
}

// showPorts is the command that shows the ports that a grant is on. With forward, a grant on one forwards it.
func showPorts(g proto.Grant, forward bool) view.Command {
	kind, name := g.On.Split()
	if kind != access.KindPort {
		return view.Command{Why: "that grant is not on a port", Hidden: true}
	}
	pane, number, _ := strings.Cut(name, "/")
	if port, err := strconv.Atoi(number); err == nil && forward {
		return view.ShowPorts(g.MachineID, pane, port)
	}
	return view.ShowPorts(g.MachineID, "", 0)
}
