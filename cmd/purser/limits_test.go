package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
)

func TestAFlagOrFilePastALimitIsRefusedByName(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	h.Fails(2, "up to 1000", "grep", "--last", "1001", "x")
	h.Fails(2, "up to 1 MiB", "read", "p", "--limit", "1048577")
	h.Fails(2, "up to 1 MiB", "events", "--max-output", "1048577")
	if r := h.Try("files", "cat", h.WriteFile("small", "x"), "--json", "--limit", "1048577"); r.Code != 5 || !strings.Contains(r.Stdout, "1 MiB") {
		t.Errorf("a page that is too large: %+v", r)
	}
	for i := range 257 {
		h.WriteFile(fmt.Sprintf("state/products/p%d.json", i), "{}")
	}
	if r := h.Try("products"); !strings.Contains(r.Stdout+r.Stderr+h.ReadFile("state/daemon.log"), "only the newest 256 receipts") {
		t.Errorf("a receipt too many: %.300v", r)
	}
}

func TestATmuxServerTooManyIsRefused(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	for i := range 17 {
		x := newTmux(t, h)
		x.socket = filepath.Join(h.Dir, fmt.Sprint(i, ".sock"))
		if x.run("new-session", "-d", "cat"); i < 16 {
			x.adopt()
		} else {
			h.Fails(5, "16 tmux servers", "adopt", "tmux", "--socket", x.socket)
		}
	}
}
