package server

import (
	"net"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
)

// maxURL keeps a code short enough to be read back.
const maxURL = 1024

// publicURL is how others reach the server.
type publicURL struct {
	proto.Endpoint
	host   string
	prefix string // its path, without a final slash
	https  bool
}

func parsePublicURL(raw string) (publicURL, error) {
	u, err := url.Parse(strings.TrimRight(strings.TrimSpace(raw), "/"))
	if err == nil && u.Port() != "" {
		_, err = strconv.ParseUint(u.Port(), 10, 16)
	}
	// The URL is not echoed: one that is refused may hold a password.
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil ||
		strings.ContainsAny(raw, "?#") || len(u.String()) > maxURL {
		return publicURL{}, proto.Errorf(proto.CodeInvalid,
			"the public URL must be http or https, a host, and at most a port and a path; give one like --public-url https://purser.example.com")
	}
	return publicURL{Endpoint: proto.Endpoint{URL: u.String()}, host: u.Hostname(), prefix: u.Path, https: u.Scheme == "https"}, nil
}

// parseNetworks reads HostArgs.TrustedProxies.
func parseNetworks(list string) (networks []netip.Prefix, err error) {
	for word := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		network, err := netip.ParsePrefix(word)
		if addr, single := netip.ParseAddr(word); single == nil {
			network, err = addr.Prefix(addr.BitLen())
		}
		if err == nil {
			networks = append(networks, network)
		} else if !strings.EqualFold(word, "none") {
			return nil, proto.Errorf(proto.CodeInvalid, "%.80q is not an address or a network; give --trusted-proxy a list like 192.0.2.7,198.51.100.0/24", word)
		}
	}
	return networks, nil
}

// reachedAt returns the hosts by which others, and this machine, reach a bound address.
func reachedAt(bound netip.Addr, interfaces func() []netip.Addr) (public, local string) {
	if bound = bound.Unmap(); !bound.IsUnspecified() {
		return bound.String(), bound.String()
	}
	local = "127.0.0.1" // Go's wildcard listeners take both families
	for _, addr := range interfaces() {
		switch {
		case !addr.IsGlobalUnicast():
		case addr.Is4():
			return addr.String(), local
		case public == "" && bound.Is6():
			public = addr.String()
		}
	}
	if public != "" {
		return public, local
	}
	if name, err := os.Hostname(); err == nil && name != "" {
		return name, local
	}
	return local, local
}

// interfaceAddrs lists the addresses of the interfaces that are up. It sends no packet.
func interfaceAddrs() []netip.Addr {
	var found []netip.Addr
	interfaces, _ := net.Interfaces() // without them, the host name is used
	for _, i := range interfaces {
		if i.Flags&net.FlagUp == 0 || i.Flags&net.FlagLoopback != 0 {
			continue
		}
		addrs, _ := i.Addrs()
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil {
				found = append(found, prefix.Addr().Unmap())
			}
		}
	}
	return found
}
