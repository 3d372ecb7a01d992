package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

// statusTimeout keeps a prompt from hanging on a server that has gone silent.
const statusTimeout = time.Second

// fleetStatus is what `purser status` counts.
type fleetStatus struct {
	NeedsYou int `json:"needs_you"`
	Failed   int `json:"failed"`
	Done     int `json:"done"`
	Working  int `json:"working"`
	Requests int `json:"requests"`
	Panes    int `json:"panes"`
	// Longest is the MACHINE/NAME of the pane that has needed someone for longest, since Since.
	Longest string    `json:"longest,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	// Unreachable names what did not answer, and so is not counted: "daemon" and "server".
	Unreachable []string `json:"unreachable"`
}

func (a *app) statusCommand() *cobra.Command {
	var local, tmux bool
	cmd := a.command("status", "Print one line of who needs you, for a status bar or a prompt", 0, 0, func(ctx context.Context, _ []string) error {
		s := a.fleetStatus(ctx, local)
		return a.result(s, s.line(tmux))
	})
	cmd.Flags().BoolVar(&local, "local", false, "count this machine only, and ask no server")
	cmd.Flags().BoolVar(&tmux, "tmux", false, "colour it with tmux's #[…] styles")
	return cmd
}

// fleetStatus starts no daemon, and never fails.
func (a *app) fleetStatus(ctx context.Context, local bool) fleetStatus {
	ctx, cancel := context.WithTimeout(client.Passive(ctx), statusTimeout)
	defer cancel()
	me, _ := a.client.Membership() // with no team, there is only this machine
	var (
		s         = fleetStatus{Unreachable: []string{}}
		others    []proto.Pane
		chats     []proto.Chat
		serverErr error
		asking    sync.WaitGroup
	)
	if !local && me.Context != "" {
		asking.Go(func() { others, serverErr = a.client.PanesAs(ctx, "") })
	}
	asking.Go(func() { chats, _ = (&selection{fleet: !local}).chats(ctx, a.client) }) // the panes meet the same faults
	asking.Go(func() { s.Requests = len(a.answerable(ctx, selection{fleet: !local})) })
	panes, err := a.client.Panes(ctx, "")
	if asking.Wait(); err != nil {
		s.Unreachable = append(s.Unreachable, "daemon")
	}
	if serverErr != nil {
		s.Unreachable = append(s.Unreachable, "server")
	}
	panes = append(panes, slices.DeleteFunc(others, func(p proto.Pane) bool { return p.MachineID == me.MachineID })...)
	s.Panes = len(panes)
	for _, chat := range chats {
		panes = append(panes, chat.Row())
	}
	for _, p := range panes {
		switch {
		case p.State == proto.Working:
			s.Working++
		case !p.Attention:
		case p.State == proto.Failed:
			s.Failed++
		case p.State == proto.Done:
			s.Done++
		default:
			if s.NeedsYou++; s.Longest == "" || p.Since.Before(s.Since) {
				s.Longest, s.Since = p.Machine+"/"+p.Name, p.Since
			}
		}
	}
	return s
}

func (s fleetStatus) line(tmux bool) string {
	var parts []string
	add := func(count int, colour, text string) {
		if text = fmt.Sprint(count, " ", text); tmux && colour != "" {
			text = "#[fg=" + colour + "]" + text + "#[default]"
		}
		if count > 0 {
			parts = append(parts, text)
		}
	}
	longest := ""
	if machine, name := client.Split(s.Longest); proto.CheckName("machine", machine) == nil && proto.CheckName("pane", name) == nil { // so no bar or prompt expands it
		longest = " (" + s.Longest + " " + ago(s.Since) + ")"
	}
	add(s.NeedsYou, "yellow", "need"+when(s.NeedsYou == 1, "s")+" you"+longest)
	add(s.Requests, "yellow", "request"+when(s.Requests != 1, "s"))
	add(s.Failed, "red", "failed")
	add(s.Done, "green", "done")
	add(s.Working, "", "working")
	for _, what := range s.Unreachable {
		parts = append(parts, what+" down")
	}
	return cmp.Or(strings.Join(parts, ", "), "all quiet")
}
