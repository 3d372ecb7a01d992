// Package assets holds the files that are built into the binary.
package assets

import "embed"

// Service holds the templates of the systemd units and launchd agents, under service/.
//
//go:embed service
var Service embed.FS
