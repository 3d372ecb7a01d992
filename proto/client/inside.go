package client

import (
	"context"
	"os"
	"strconv"
	"strings"

	"github.com/purserhq/purser/proto"
)

// Inside returns the names of the panes that this process may be running in, innermost first: a tmux
// pane, which may not have been adopted, and one that Purser started.
func Inside() (names []string) {
	if fields, pane := strings.Split(os.Getenv("TMUX"), ","), os.Getenv("TMUX_PANE"); len(fields) >= 3 && pane != "" {
		if server, err := strconv.Atoi(fields[len(fields)-2]); err == nil {
			names = append(names, proto.TmuxAlias(server, pane))
		}
	}
	if id := os.Getenv("PURSER_PANE"); id != "" {
		names = append(names, id)
	}
	return names
}

// OwnPane returns the pane that this process runs in.
func (c *Client) OwnPane(ctx context.Context) (proto.Pane, error) {
	for _, name := range Inside() {
		if p, err := c.Pane(ctx, name); proto.CodeOf(err) != proto.CodeNotFound {
			return p, err
		}
	}
	return proto.Pane{}, proto.Errorf(proto.CodeNotFound, "this is not running in a pane of Purser's, nor in one of an adopted tmux; name a pane, or run `purser adopt tmux`")
}

// Adopt has a machine list a tmux server's panes, or let go of them, and returns those.
func (c *Client) Adopt(ctx context.Context, machine string, args proto.AdoptArgs) ([]proto.Pane, error) {
	return c.listPanes(ctx, proto.OpAdopt, machine, args)
}
