//go:build unix

package claws

import (
	"net"
	"os"
	"syscall"
)

// maxAddress leaves room for the NUL.
const maxAddress = len(syscall.RawSockaddrUnix{}.Path) - 1

// listenPrivately makes a socket that is 0600 from its first moment, which a chmod afterwards would not.
func listenPrivately(address string) (*net.UnixListener, error) {
	defer syscall.Umask(syscall.Umask(0o177))
	return net.ListenUnix("unix", &net.UnixAddr{Net: "unix", Name: address})
}

// openCopy does not follow a link, which a workspace can have brought with it.
func openCopy(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
}
