package mdns

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	dns "golang.org/x/net/dns/dnsmessage"
	"golang.org/x/net/ipv4"

	"github.com/purserhq/purser/proto"
)

const (
	// rescanEvery is how long a network that has just come up may go unserved.
	rescanEvery = 10 * time.Second
	// maxReplies bounds the direct replies in a second. A network gets one multicast in that time.
	maxReplies = 50
)

// Responder answers for one server. One goroutine does all of its work.
type Responder struct {
	advert advert
	bound  netip.Addr
	log    *slog.Logger
	conn   *ipv4.PacketConn
	done   chan struct{}

	// served holds the networks by their interface's index.
	served map[int]network
	// multicasts and replies count what was sent in the second that began at since.
	since      time.Time
	multicasts []int
	replies    int
}

// Advertise answers for a server until Close: on the network that has its bound address, or on
// all if that is the wildcard, or loopback behind a proxy.
func Advertise(s Server, bound netip.Addr, log *slog.Logger) (*Responder, error) {
	advert, err := newAdvert(s)
	if err != nil {
		return nil, err
	}
	// Given a group's address, Go binds the wildcard, and shares the port with the system's responder.
	socket, err := new(net.ListenConfig).ListenPacket(context.Background(), "udp4", group().String())
	if err != nil {
		return nil, proto.Errorf(proto.CodeFailed, "cannot advertise (%v); stop what holds UDP port %d alone, or leave out --advertise", err, port)
	}
	r := &Responder{advert: advert, bound: bound.Unmap(), log: log, conn: ipv4.NewPacketConn(socket), done: make(chan struct{})}
	if err := errors.Join(r.conn.SetControlMessage(ipv4.FlagInterface, true), r.conn.SetMulticastTTL(255), r.conn.SetTTL(255)); err != nil {
		_ = socket.Close()
		return nil, proto.Errorf(proto.CodeFailed, "cannot advertise (%s); leave out --advertise", proto.Clean(err.Error(), 200))
	}
	if r.rescan(); len(r.served) == 0 {
		log.Warn("there is no IPv4 network to advertise on yet")
	}
	go r.run()
	return r, nil
}

// Close stops answering. Other machines forget the server within two minutes.
func (r *Responder) Close() error {
	err := r.conn.Close()
	<-r.done
	return err
}

func (r *Responder) run() {
	defer close(r.done)
	for packet := make([]byte, maxPacket); ; {
		size, arrival, from, err := r.conn.ReadFrom(packet)
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case errors.Is(err, os.ErrDeadlineExceeded):
			r.rescan()
		case err == nil && arrival != nil:
			r.reply(packet[:size], r.served[arrival.IfIndex], from.(*net.UDPAddr))
		}
	}
}

// rescan joins the networks that are new, and announces the server there.
func (r *Responder) rescan() {
	was := r.served
	r.served = map[int]network{}
	for _, n := range networks() {
		if r.bound.Is4() && !r.bound.IsUnspecified() && !r.bound.IsLoopback() {
			if n.prefixes = slices.DeleteFunc(n.prefixes, func(p netip.Prefix) bool { return p.Addr() != r.bound }); len(n.prefixes) == 0 {
				continue
			}
		}
		if r.served[n.Index] = n; slices.Equal(was[n.Index].prefixes, n.prefixes) {
			continue
		}
		_ = r.conn.LeaveGroup(&n.Interface, group()) // joining twice is an error
		err := r.conn.JoinGroup(&n.Interface, group())
		if err == nil {
			err = multicast(r.conn, n, dns.Message{Header: dns.Header{Response: true, Authoritative: true}, Answers: r.advert.records(n.prefixes[0].Addr(), ttl, topBit)})
		}
		if err != nil {
			r.log.Warn("cannot advertise", "interface", n.Name, "error", err)
		}
	}
	_ = r.conn.SetReadDeadline(time.Now().Add(rescanEvery)) // the read reports a closed socket
}

// reply answers only a neighbour, so that the port is of no use for reflecting traffic from afar.
// A reply that is lost is asked for again.
func (r *Responder) reply(packet []byte, n network, from *net.UDPAddr) {
	addr, near := n.facing(from.AddrPort().Addr().Unmap())
	if !near {
		return
	}
	legacy := from.Port != port
	reply, ok := r.advert.answer(packet, addr, legacy)
	if now := time.Now(); now.Sub(r.since) >= time.Second {
		r.since, r.multicasts, r.replies = now, nil, 0
	}
	switch {
	case !ok:
	case legacy && r.replies < maxReplies:
		r.replies++
		if packet, err := reply.Pack(); err == nil {
			_, _ = r.conn.WriteTo(packet, nil, from)
		}
	case !legacy && !slices.Contains(r.multicasts, n.Index):
		r.multicasts = append(r.multicasts, n.Index)
		_ = multicast(r.conn, n, reply)
	}
}
