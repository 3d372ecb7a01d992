package keys

// OnPort is the scope of the list of ports and forwards.
const OnPort Scope = "On a port"

// ShowPorts leads to that list.
const ShowPorts Action = "ports"

func portKeys() []Binding {
	return []Binding{
		{OnPort, Open, []string{"enter", "F"}, "forward", "forward it to this machine"},
		{OnPort, Copy, []string{"y"}, "copy", "copy the forward's address"},
		{OnPort, Remove, []string{"x"}, "stop", "stop the forward"},
		{OnPort, Share, []string{"s"}, "share", "share only this port"},
		{OnPort, Ask, []string{"t"}, "ask", "ask to connect, or for more time"},
	}
}
