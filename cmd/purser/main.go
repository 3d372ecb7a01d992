// Command purser is a terminal console for a fleet, its machine daemon and its team server.
package main

import (
	"os"

	"github.com/purserhq/purser/cmd/internal/cli"
	"github.com/purserhq/purser/cmd/internal/early"
)

// version is set by the Makefile.
var version = "dev"

func main() {
	early.Restore()
	os.Exit(cli.Main(version, os.Args[1:]))
}
