// Package assets holds the files that are built into the binary.
package assets

import "embed"

// Service holds the templates of the systemd units and launchd agents, under service/.
//
//go:embed service
var Service embed.FS

// Shell holds the scripts that have each shell mark its prompts, under shell/.
//
//go:embed shell
var Shell embed.FS

// Viewer holds the browser viewer, under viewer/.
//
//go:embed viewer
var Viewer embed.FS

// Brief holds the sections of an agent's brief, and the guidance for a launch, under brief/.
//
//go:embed brief
var Brief embed.FS

// Rules holds the title and screen rules of each agent, under rules/.
//
//go:embed rules
var Rules embed.FS
