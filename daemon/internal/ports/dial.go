package ports

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"
)

// dialTimeout is how long a listener whose queue is full is waited for.
const dialTimeout = 10 * time.Second

// ErrNotOwned says that the pane does not listen on the port, or that a connection to it might reach another's socket.
var ErrNotOwned = errors.New("the pane does not own the port")

// Claim is a finding that a pane owns a port.
type Claim struct {
	Listener
	// ways are the addresses at which only the pane can answer, the best first.
	ways []way
}

// way is an address to dial, and every socket that could take the connection.
type way struct {
	to     netip.AddrPort
	takers []uint64
	Listener
}

// dialledAt returns where the socket is reached: at its own address, or for a wildcard on loopback.
func (s socket) dialledAt() []netip.Addr {
	loopback4 := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	switch ip := s.addr.Addr(); {
	case !ip.IsUnspecified():
		return []netip.Addr{ip}
	case ip.Is4():
		return []netip.Addr{loopback4}
	case s.dual: // a container often has no ::1
		return []netip.Addr{netip.IPv6Loopback(), loopback4}
	}
	return []netip.Addr{netip.IPv6Loopback()}
}

// takers returns the ids of the sockets among which the system chooses for a connection to ip: those bound
// to just that address, else its family's wildcards, else for IPv4 those of IPv6.
func takers(sockets []socket, ip netip.Addr) (ids []uint64) {
	ranks := []netip.Addr{ip, netip.IPv6Unspecified()}
	if ip.Is4() {
		ranks = slices.Insert(ranks, 1, netip.IPv4Unspecified())
	}
	for _, bound := range ranks {
		for _, s := range sockets {
			if s.addr.Addr() == bound {
				ids = append(ids, s.id)
			}
		}
		if len(ids) > 0 {
			break
		}
	}
	slices.Sort(ids)
	return ids
}

// Claim looks whether the pane with that root owns a port just now. If not, the error is [ErrNotOwned].
func (f *Finder) Claim(root int, port uint16) (Claim, error) {
	sockets, err := listening(port)
	if err != nil {
		return Claim{}, err
	}
	var claim Claim
	own := f.owned(root, sockets)
	stranger := func(id uint64) bool { return own[id].Root != root }
	slices.SortFunc(sockets, func(a, b socket) int { return a.addr.Compare(b.addr) })
	for _, loopback := range []bool{true, false} {
		for _, s := range sockets {
			for _, ip := range s.dialledAt() {
				if ids := takers(sockets, ip); ip.IsLoopback() == loopback && slices.Contains(ids, s.id) && !slices.ContainsFunc(ids, stranger) {
					claim.ways = append(claim.ways, way{netip.AddrPortFrom(ip, port), ids, own[s.id]})
				}
			}
		}
	}
	if root == 0 || len(claim.ways) == 0 {
		return Claim{}, ErrNotOwned
	}
	claim.Listener = claim.ways[0].Listener
	return claim, nil
}

// Dial connects to the port, and then looks again. If the very sockets that were the pane's are still the
// only ones that could have taken the connection, they held the address throughout. Otherwise the
// connection is dropped before a byte has passed, and the error is [ErrNotOwned].
func (c Claim) Dial(ctx context.Context) (*net.TCPConn, error) {
	dialer, err := net.Dialer{Timeout: dialTimeout, KeepAlive: -1}, ErrNotOwned
	for _, w := range c.ways {
		var conn *net.TCPConn
		conn, err = dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, w.to)
		if changed := w.check(); changed != nil {
			if err == nil {
				_, _ = conn.SetLinger(0), conn.Close() // it is being thrown away
			}
			return nil, changed
		} else if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (w way) check() error {
	sockets, err := listening(w.to.Port())
	if err == nil && !slices.Equal(takers(sockets, w.to.Addr()), w.takers) {
		err = ErrNotOwned
	}
	return err
}
