package main

import (
	"os"
	"testing"

	"github.com/purserhq/purser/cmd/internal/early"
	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/cmd/internal/scripted"
)

func TestMain(m *testing.M) {
	early.Restore()
	if len(os.Args) > 1 && os.Args[1] == scripted.Command {
		os.Exit(scripted.Main(os.Args[2:]))
	}
	os.Exit(fleettest.Main(m))
}

// detach is the prefix and then d.
const detach = "\x1dd"
