package keeper

import (
	"bufio"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
)

func TestANewerKeeperIsRefused(t *testing.T) {
	l, err := net.Listen("unix", filepath.Join(t.TempDir(), "k"))
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go func() {
		if conn, err := l.Accept(); err == nil {
			defer conn.Close()
			_, _ = bufio.NewReader(conn).ReadString('\n')
			fmt.Fprintf(conn, "\x00{\"protocol\":%d}\n", protocol+1)
		}
	}()
	if _, err := (Client{Socket: l.Addr().String()}).Hello(nil); err == nil || !strings.Contains(err.Error(), "upgrade purser") {
		t.Errorf("greeting it gave %v", err)
	}
}
