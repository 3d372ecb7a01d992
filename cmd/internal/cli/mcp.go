package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/cmd/internal/hooks"
	"github.com/purserhq/purser/cmd/internal/mcp"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) mcpCommand() *cobra.Command {
	return a.command("mcp", "Serve panes to an agent as MCP tools, on standard input and output", 0, 0, func(ctx context.Context, _ []string) error {
		a.json = false // standard output is for the protocol alone, even when this fails
		if isTerminal(os.Stdin) {
			note("purser: waiting for JSON-RPC, until Ctrl-D; this is for an agent to run, which `purser setup` arranges")
		}
		dir, _ := os.Getwd() // without one, panes start in the home
		server := mcp.Server{Client: a.client, Version: a.version, Dir: dir, Env: callerEnv(), Inside: client.Inside(), SpeaksFor: hooks.SpeaksFor}
		return server.Serve(ctx, os.Stdin, a.out)
	})
}
