package ports

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// tcpListen is the kernel's number for the state.
const tcpListen = 10

// listening returns the sockets that listen on a port, or with 0 on any.
func listening(port uint16) ([]socket, error) {
	sockets, err := fromNetlink(port)
	if err != nil { // the kernel lacks inet_diag, or a sandbox forbids it
		sockets, err = fromProc(port)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the machine's sockets: %w", err)
	}
	return sockets, nil
}

// fromNetlink asks as sock_diag(7) says. Unlike a read of /proc/net/tcp, that does not walk the table of connections.
func fromNetlink(port uint16) (sockets []socket, err error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	buf := make([]byte, 32<<10) // the most that the kernel puts in one datagram
	for _, family := range [...]byte{unix.AF_INET, unix.AF_INET6} {
		if err := unix.Sendto(fd, diagRequest(family, port), 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK}); err != nil {
			return nil, err
		}
		for done := false; !done; {
			n, err := unix.Read(fd, buf)
			if errors.Is(err, unix.EINTR) {
				continue
			} else if err != nil {
				return nil, err
			}
			messages, err := syscall.ParseNetlinkMessage(buf[:n])
			if err != nil {
				return nil, err
			}
			for _, m := range messages {
				if done = m.Header.Type == unix.NLMSG_DONE || m.Header.Type == unix.NLMSG_ERROR; !done && len(m.Data) >= diagSize {
					sockets = append(sockets, diagSocket(m.Data))
				} else if len(m.Data) < 4 || binary.NativeEndian.Uint32(m.Data) != 0 { // either end carries an errno
					return nil, errors.ErrUnsupported
				}
			}
		}
	}
	return sockets, nil
}

// diagRequest is a struct nlmsghdr, and then a struct inet_diag_req_v2.
func diagRequest(family byte, port uint16) []byte {
	request := make([]byte, unix.SizeofNlMsghdr+56)
	binary.NativeEndian.PutUint32(request, uint32(len(request)))
	binary.NativeEndian.PutUint16(request[4:], unix.SOCK_DIAG_BY_FAMILY)
	binary.NativeEndian.PutUint16(request[6:], unix.NLM_F_REQUEST|unix.NLM_F_DUMP)
	body := request[unix.SizeofNlMsghdr:]
	body[0], body[1] = family, unix.IPPROTO_TCP
	binary.NativeEndian.PutUint32(body[4:], 1<<tcpListen)
	binary.BigEndian.PutUint16(body[8:], port)
	return request
}

// diagSize is that of a struct inet_diag_msg, which attributes follow.
const diagSize = 72

func diagSocket(m []byte) socket {
	const v6Only = 11 // INET_DIAG_SKV6ONLY
	ip := netip.AddrFrom4([4]byte(m[8:]))
	if m[0] == unix.AF_INET6 {
		ip = netip.AddrFrom16([16]byte(m[8:])).Unmap()
	}
	if device := binary.NativeEndian.Uint32(m[40:]); device != 0 && ip.IsLinkLocalUnicast() {
		ip = ip.WithZone(strconv.Itoa(int(device)))
	}
	s := socket{id: uint64(binary.NativeEndian.Uint32(m[68:])), addr: netip.AddrPortFrom(ip, binary.BigEndian.Uint16(m[4:]))}
	for rest := m[diagSize:]; len(rest) > unix.SizeofRtAttr; {
		if binary.NativeEndian.Uint16(rest[2:]) == v6Only {
			s.dual = ip == netip.IPv6Unspecified() && rest[unix.SizeofRtAttr] == 0
		}
		size := (int(binary.NativeEndian.Uint16(rest)) + 3) &^ 3
		rest = rest[min(max(size, unix.SizeofRtAttr), len(rest)):]
	}
	return s
}

func fromProc(port uint16) (sockets []socket, err error) {
	for _, path := range [...]string{"/proc/net/tcp", "/proc/net/tcp6"} {
		f, err := os.Open(path)
		if errors.Is(err, fs.ErrNotExist) && strings.HasSuffix(path, "6") {
			break
		} else if err != nil {
			return nil, err
		}
		lines := bufio.NewScanner(f)
		for lines.Scan() {
			if s, ok := procSocket(lines.Text()); ok && (port == 0 || s.addr.Port() == port) {
				sockets = append(sockets, s)
			}
		}
		if err := errors.Join(lines.Err(), f.Close()); err != nil {
			return nil, err
		}
	}
	return sockets, nil
}

// procSocket reads a line of /proc/net/tcp or tcp6, if it is a listener's.
func procSocket(line string) (s socket, ok bool) {
	fields := strings.Fields(line)
	if len(fields) < 10 || fields[3] != "0A" {
		return s, false
	}
	host, number, _ := strings.Cut(fields[1], ":")
	words, badHost := hex.DecodeString(host)
	for i := 0; i+4 <= len(words); i += 4 { // each word was printed as a number
		binary.NativeEndian.PutUint32(words[i:], binary.BigEndian.Uint32(words[i:]))
	}
	ip, ok := netip.AddrFromSlice(words)
	port, badPort := strconv.ParseUint(number, 16, 16)
	id, badID := strconv.ParseUint(fields[9], 10, 64)
	return socket{id: id, addr: netip.AddrPortFrom(ip.Unmap(), uint16(port))}, ok && errors.Join(badHost, badPort, badID) == nil
}
