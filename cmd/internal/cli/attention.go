package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
)

// attentionItem is a pane that is waiting for a person.
type attentionItem struct {
	Pane    string      `json:"pane"`
	Name    string      `json:"name"`
	Machine string      `json:"machine"`
	State   proto.State `json:"state"`
	Message string      `json:"message"`
	Source  string      `json:"source"`
	Since   time.Time   `json:"since"`
	// ClaimedBy is null while nobody has claimed the item.
	ClaimedBy *string `json:"claimed_by"`

	shown string
}

func (a *app) attentionCommand() *cobra.Command {
	var which selection
	cmd := a.command("attention", "List the panes that need a person, longest wait first", 0, 0, func(ctx context.Context, _ []string) error {
		panes, err := which.panes(ctx, a.client)
		if err != nil {
			return err
		}
		var items []attentionItem
		for _, p := range panes {
			if p.Attention {
				items = append(items, attentionItem{p.ID, p.Name, p.Machine, p.State, p.Message, p.Source, p.Since, nil, which.name(p)})
			}
		}
		slices.SortStableFunc(items, func(x, y attentionItem) int { return x.Since.Compare(y.Since) })
		return listing(a, items, "Nothing needs you.", "PANE STATE WAITING SOURCE MESSAGE", func(item attentionItem) []string {
			return []string{item.shown, string(item.State), proto.FormatDuration(time.Since(item.Since)), item.Source, item.Message}
		})
	})
	which.register(cmd)
	cmd.AddCommand(a.command("ack PANE", "Take a pane off the list", 1, 1, func(ctx context.Context, args []string) error {
		return a.paneResult(a.client.Acknowledge(ctx, args[0]))
	}))
	return cmd
}
