package proto

import "github.com/purserhq/purser/proto/access"

// The operations on the TCP ports that panes listen on.
const (
	// OpPorts takes PortsArgs, and a pane or none, and answers with the Ports that the caller may see.
	OpPorts = "port.list"
	// OpForward takes PortArgs and answers with the Port. The stream carries nothing, and ends when a
	// forward should: with the caller's access, or the pane.
	OpForward = "port.forward"
	// OpConnect takes PortArgs, connects, and answers with the Port. FrameData, FrameCredit and FrameEOF
	// follow, both ways. A FrameEnd with CodeClosed says that both ways are done; any other end is a reset.
	OpConnect = "port.connect"
)

// Each side of a connection may send PortWindow bytes of data, and then as many more as the other has credited.
const (
	PortWindow = 2 << 20
	// FrameCredit says that so many more bytes have been passed on: four bytes, big-endian.
	FrameCredit FrameKind = 34
)

// Port is an address on which a process of a pane's is listening.
type Port struct {
	// Pane is the pane's id, and Name its name.
	Pane    string `json:"pane"`
	Name    string `json:"name"`
	Machine string `json:"machine"`
	// MachineID is empty on a machine that is in no team.
	MachineID string `json:"machine_id,omitempty"`
	Port      int    `json:"port"`
	// Address is the IP address that it is bound to, such as 127.0.0.1 or ::.
	Address string `json:"address"`
	PID     int    `json:"pid"`
	// Program names that process. It is shown only to a caller who holds operate.
	Program string `json:"program,omitempty"`
	// Caps is what the caller may do with the port.
	Caps access.Caps `json:"caps"`
}

// PortsArgs lists ports.
type PortsArgs struct {
	// Follow sends the whole list again, as an item, whenever it is found to have changed.
	Follow bool `json:"follow,omitempty"`
}

// PortArgs names a port of the request's pane.
type PortArgs struct {
	Port int `json:"port"`
	// Resume, for OpForward, takes a forward up again whether or not anything is listening just now. The
	// pane must be named by its id.
	Resume bool `json:"resume,omitempty"`
}
