package cli

import (
	"cmp"
	"context"
	"fmt"
	"path"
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
	// Item is what an answer is tied to.
	Item         string     `json:"item,omitempty"`
	SnoozedUntil *time.Time `json:"snoozed_until,omitempty"`
	// Request is the id of a request for access, if that is what waits. Pane is empty if it is for none.
	Request string `json:"request,omitempty"`
	// Chat is the id of a chat, if that is what waits. Pane is then empty, and Item the id of its permission request.
	Chat string `json:"chat,omitempty"`

	shown string
}

func (a *app) attentionCommand() *cobra.Command {
	var which selection
	var snoozed bool
	cmd := a.command("attention", "List the panes, chats and requests that need a person, longest wait first", 0, 0, func(ctx context.Context, _ []string) error {
		panes, err := which.panes(ctx, a.client)
		if err != nil {
			return err
		}
		var items []attentionItem
		for _, p := range panes {
			if p.Attention || snoozed && p.SnoozedUntil != nil {
				items = append(items, attentionItem{p.ID, p.Name, p.Machine, p.State, p.Message, p.Source, p.Since, p.ClaimedBy, p.Item, p.SnoozedUntil, "", "", which.name(p)})
			}
		}
		chats, _ := which.chats(ctx, a.client) // an agent may list its panes, but no chats
		for _, c := range chats {
			if row := c.Row(); c.Attention {
				items = append(items, attentionItem{"", c.Name, c.Machine, c.State, row.Message, row.Source, c.Since, nil, cmp.Or(c.Asking, &proto.Ask{}).ID, nil, "", c.ID, which.name(row)})
			}
		}
		for _, r := range a.answerable(ctx, which) {
			pane, one := r.On.PaneID()
			message := fmt.Sprintf("%s%s; `purser approve %s`", r, when(r.Note != "", fmt.Sprintf(" (%q)", r.Note)), r.ID)
			items = append(items, attentionItem{
				when(one, pane), r.PaneName, r.Machine, proto.NeedsYou, message, "request", r.CreatedAt, nil, "", nil, r.ID, "",
				which.name(proto.Pane{Machine: r.Machine, Name: cmp.Or(r.PaneName, "*")}),
			})
		}
		slices.SortStableFunc(items, func(x, y attentionItem) int { return x.Since.Compare(y.Since) })
		return listing(a, items, "Nothing needs you.", "PANE STATE WAITING SOURCE CLAIMED SNOOZED MESSAGE", func(item attentionItem) []string {
			claimed := *cmp.Or(item.ClaimedBy, new(""))
			return []string{item.shown, string(item.State), ago(item.Since), item.Source, claimed, when(item.SnoozedUntil != nil, timeLeft(item.SnoozedUntil)), item.Message}
		})
	})
	which.register(cmd)
	cmd.Flags().BoolVar(&snoozed, "snoozed", false, "also list those that are snoozed")
	cmd.AddCommand(a.itemCommands()...)
	return cmd
}

// answerable lists the requests for access that wait for the caller, on the selected machines. If they
// cannot be had, that is no reason to hold back the panes.
func (a *app) answerable(ctx context.Context, which selection) []proto.AccessRequest {
	me, _ := a.client.Membership()
	own, _ := a.client.LocalAccess(ctx) // this machine may be in another context's team
	if me.Context == "" || (which.machine != "" || !which.fleet) && a.client.IsLocal(ctx, which.machine) {
		return own.Requests
	}
	requests, _ := a.client.Requests(ctx)
	if me.MachineID == "" {
		requests = append(requests, own.Requests...)
	}
	return slices.DeleteFunc(requests, func(r proto.AccessRequest) bool {
		matches, _ := path.Match(cmp.Or(which.machine, "*"), r.Machine)
		return r.FromID == me.Member.ID || !matches && r.MachineID != which.machine
	})
}
