// Command picture draws the README's picture: it drives the real `purser demo` through a PTY, and
// writes the screens that it sees as one SVG.
package main

import (
	"flag"
	"fmt"
	"os"
)

func main() {
	purser := flag.String("purser", "bin/purser", "the binary to run")
	out := flag.String("o", "docs/console.svg", "the file to write")
	flag.Parse()
	shots, err := shoot(*purser)
	if err == nil {
		err = os.WriteFile(*out, render(shots), 0o644)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "picture:", err)
		os.Exit(1)
	}
}
