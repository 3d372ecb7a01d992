package client

import (
	"context"

	"github.com/purserhq/purser/proto"
)

func inertPort(p *proto.Port) {
	clean(&p.Pane, &p.Name, &p.Machine, &p.MachineID, &p.Address, &p.Program)
}

// Ports passes each the ports that the caller may see on a machine: those of the pane with that name or
// id, or with none, of all. With args.Follow it goes on to pass the whole list again when that changes.
func (c *Client) Ports(ctx context.Context, machine, pane string, args proto.PortsArgs, each func([]proto.Port)) error {
	var ports []proto.Port
	s, err := c.open(ctx, machine, proto.Request{Op: proto.OpPorts, Pane: pane}, args, &ports)
	if err != nil {
		return err
	}
	defer s.Close()
	for err == nil {
		for i := range ports {
			inertPort(&ports[i])
		}
		if each(ports); !args.Follow {
			break
		}
		ports = nil
		err = s.next(ctx, &ports)
	}
	return err
}
