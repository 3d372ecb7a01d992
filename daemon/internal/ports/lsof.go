package ports

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
)

const lsofTimeout = 10 * time.Second

// fromLsof is how macOS is asked, whose own calls need cgo. It is built everywhere, so that it is tested.
func fromLsof(program string, port uint16) (sockets []socket, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), lsofTimeout)
	defer cancel()
	which := "-iTCP"
	if port != 0 {
		which += ":" + strconv.Itoa(int(port))
	}
	out, err := exec.CommandContext(ctx, program, "-nPw", which, "-sTCP:LISTEN", "-Fpftdn").Output()
	if exit, ran := errors.AsType[*exec.ExitError](err); err != nil && (!ran || exit.ExitCode() != 1) { // 1 is for finding none
		return nil, fmt.Errorf("running lsof to read the machine's sockets: %w", err)
	}
	var (
		pid      int
		id       uint64
		wildcard string
	)
	for line := range strings.Lines(string(out)) { // each is a letter and a value; a file's name comes last
		switch value := strings.TrimSpace(line[1:]); line[0] {
		case 'p':
			pid, _ = strconv.Atoi(value) // 0 is in no pane
		case 't':
			if wildcard = "0.0.0.0"; value == "IPv6" {
				wildcard = "[::]"
			}
		case 'd':
			id, _ = strconv.ParseUint(value, 0, 64) // 0 is left out
		case 'n':
			addr, err := netip.ParseAddrPort(strings.Replace(value, "*", wildcard, 1))
			if i := slices.IndexFunc(sockets, func(s socket) bool { return s.id == id }); i >= 0 {
				sockets[i].pids = append(sockets[i].pids, pid)
			} else if err == nil && id != 0 {
				sockets = append(sockets, socket{id: id, addr: netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port()), pids: []int{pid}})
			}
			id = 0
		}
	}
	return sockets, nil
}
