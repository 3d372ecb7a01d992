package proto

import (
	"cmp"
	"strings"
)

// HostArgs says how a daemon serves its team.
type HostArgs struct {
	// Listen is host:port; empty means DefaultListen.
	Listen    string `json:"listen,omitempty"`
	PublicURL string `json:"public_url,omitempty"`
	// TLS is "auto" (the default: plain on loopback, self-signed elsewhere), "self", "acme" or "off",
	// or "files", which Cert and Key imply.
	TLS string `json:"tls,omitempty"`
	// Cert and Key are the absolute paths of PEM files: a certificate with its chain, and its key.
	Cert string `json:"cert,omitempty"`
	Key  string `json:"key,omitempty"`
	ACME ACME   `json:"acme,omitzero"`
	// TrustedProxies lists, with commas, the addresses or networks that are believed about whom a
	// request is from, as loopback is; or it is "none".
	TrustedProxies string `json:"trusted_proxies,omitempty"`
	// Advertise makes the server known to `purser discover` on the local network.
	Advertise *bool `json:"advertise,omitempty"`
}

// Mode returns the TLS mode that the settings give or imply, in lower case.
func (a HostArgs) Mode() string {
	if a.TLS == "" && a.Cert+a.Key != "" {
		return "files"
	}
	return cmp.Or(strings.ToLower(a.TLS), "auto")
}

// ACME says which authority issues the server's certificate.
type ACME struct {
	// Directory is the authority's URL; empty means Let's Encrypt.
	Directory   string `json:"directory,omitempty"`
	Email       string `json:"email,omitempty"`
	AcceptTerms bool   `json:"accept_terms,omitempty"`
}

// DefaultListen is where a server listens unless told otherwise.
const DefaultListen = "127.0.0.1:7433"

// The routes for a load balancer's probes, which take no credential. Each answers 200 or 503.
const (
	RouteHealth = "/healthz" // the process serves
	RouteReady  = "/readyz"  // and its database answers, and it is not draining
)

// Hosting describes a server that runs in a daemon.
type Hosting struct {
	Team string `json:"team"`
	// Listen is the address that was bound.
	Listen string `json:"listen"`
	// Metrics is the address that was bound for Prometheus, if any.
	Metrics string `json:"metrics,omitempty"`
	// Public is how others reach it, and Local how this machine does.
	Public Endpoint `json:"public"`
	Local  Endpoint `json:"local"`
	// Notice is what whoever runs it should know about its certificate, if anything.
	Notice string `json:"notice,omitempty"`
	// OwnerCode is set while the team has no owner.
	OwnerCode string `json:"owner_code,omitempty"`
}
