package mdns

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"time"

	dns "golang.org/x/net/dns/dnsmessage"
	"golang.org/x/net/ipv4"

	"github.com/purserhq/purser/proto"
)

// maxServers bounds what a noisy neighbour can make a listing hold.
const maxServers = 64

// Browse asks every local network for servers, and returns those that answer before ctx ends. It
// asks from a port of its own, so that it need not share 5353 with the system's responder.
func Browse(ctx context.Context) ([]Server, error) {
	socket, err := net.ListenUDP("udp4", nil)
	if err != nil {
		return nil, proto.Errorf(proto.CodeFailed, "cannot open a UDP socket (%v); ask the server's owner for a code, which holds its address", err)
	}
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	var found []Server
	packet := make([]byte, maxPacket)
	for pause := time.Second; ctx.Err() == nil; pause *= 2 { // asking again makes up for a lost packet
		if err := ask(ipv4.NewPacketConn(socket)); err != nil && len(found) == 0 && ctx.Err() == nil {
			return nil, proto.Errorf(proto.CodeUnreachable, "cannot ask the local network (%v); connect to the server's network, or ask its owner for a code, which holds its address", err)
		}
		_ = socket.SetReadDeadline(time.Now().Add(pause)) // the read reports a closed socket
		for {
			n, err := socket.Read(packet)
			if errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, net.ErrClosed) {
				break
			}
			found = merge(found, heard(packet[:n]))
		}
	}
	slices.SortFunc(found, func(a, b Server) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.URL, b.URL)) })
	return found, nil
}

// merge keeps servers that differ in any field apart, so that an impostor shows beside the real one
// and not in its place.
func merge(found, more []Server) []Server {
	for _, s := range more {
		if len(found) < maxServers && !slices.Contains(found, s) {
			found = append(found, s)
		}
	}
	return found
}

// ask fails only if the question left by no interface at all.
func ask(conn *ipv4.PacketConn) error {
	query := dns.Message{Questions: []dns.Question{{Name: dns.MustNewName(serviceName), Type: dns.TypePTR, Class: dns.ClassINET}}}
	failure := errors.New("no interface is up with an IPv4 address and multicast")
	for _, n := range networks() {
		if err := multicast(conn, n, query); failure != nil {
			failure = err
		}
	}
	return failure
}

func multicast(conn *ipv4.PacketConn, n network, message dns.Message) error {
	packet, err := message.Pack()
	if err == nil {
		err = conn.SetMulticastInterface(&n.Interface)
	}
	if err == nil {
		_, err = conn.WriteTo(packet, nil, group())
	}
	return err
}
