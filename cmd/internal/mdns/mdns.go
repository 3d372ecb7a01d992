// Package mdns makes a server known on the local network, and finds those that are, by multicast
// DNS (RFC 6762) and DNS-SD (RFC 6763) over IPv4. Nothing that it hears is trusted.
//
// It is built on dnsmessage because it must bound what it keeps, answer only its neighbours, and
// follow networks that come up after it has started, none of which hashicorp/mdns does.
package mdns

import (
	"net"
	"net/netip"

	"github.com/purserhq/purser/proto"
)

const (
	port        = 5353
	serviceName = "_purser._tcp.local."
	// allServices is asked by browsers that list every kind of service.
	allServices = "_services._dns-sd._udp.local."
	maxPacket   = 9000
)

func group() *net.UDPAddr { return &net.UDPAddr{IP: net.IPv4(224, 0, 0, 251), Port: port} }

// Server is what a server says of itself.
type Server struct {
	// Name is its machine's host name, and Team the team's id.
	Name string `json:"name"`
	Team string `json:"team"`
	proto.Endpoint
}

// network is an interface that can multicast, and its IPv4 addresses.
type network struct {
	net.Interface
	prefixes []netip.Prefix
}

func networks() (found []network) {
	interfaces, _ := net.Interfaces() // without them there is no network
	for _, i := range interfaces {
		if i.Flags&(net.FlagUp|net.FlagMulticast|net.FlagLoopback|net.FlagPointToPoint) != net.FlagUp|net.FlagMulticast {
			continue
		}
		n := network{Interface: i}
		addrs, _ := i.Addrs()
		for _, addr := range addrs {
			if prefix, err := netip.ParsePrefix(addr.String()); err == nil && prefix.Addr().Is4() {
				n.prefixes = append(n.prefixes, prefix)
			}
		}
		if len(n.prefixes) > 0 {
			found = append(found, n)
		}
	}
	return found
}

// facing returns this machine's address on the subnet that peer is in, if peer is a neighbour.
func (n network) facing(peer netip.Addr) (netip.Addr, bool) {
	for _, prefix := range n.prefixes {
		if prefix.Contains(peer) {
			return prefix.Addr(), true
		}
	}
	return netip.Addr{}, false
}
