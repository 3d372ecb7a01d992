package proto

// HostArgs says how a daemon serves its team.
type HostArgs struct {
	// Listen is host:port; empty means DefaultListen.
	Listen    string `json:"listen,omitempty"`
	PublicURL string `json:"public_url,omitempty"`
	// TLS is "auto" (the default: plain on loopback, self-signed elsewhere), "self" or "off".
	TLS string `json:"tls,omitempty"`
}

// DefaultListen is where a server listens unless told otherwise.
const DefaultListen = "127.0.0.1:7433"

// Hosting describes a server that runs in a daemon.
type Hosting struct {
	Team string `json:"team"`
	// Listen is the address that was bound.
	Listen string `json:"listen"`
	// Public is how others reach it, and Local how this machine does.
	Public Endpoint `json:"public"`
	Local  Endpoint `json:"local"`
	// OwnerCode is set while the team has no owner.
	OwnerCode string `json:"owner_code,omitempty"`
}
