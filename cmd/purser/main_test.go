package main

import (
	"os"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
)

func TestMain(m *testing.M) { os.Exit(fleettest.Main(m)) }

// detach is the prefix and then d.
const detach = "\x1dd"
