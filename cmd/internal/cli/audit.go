package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/near"
)

// whichLog is the flags that choose an audit log.
type whichLog struct {
	machine string
	team    bool
}

func (a *app) auditCommand() *cobra.Command {
	var (
		log   whichLog
		q     audit.Query
		since string
		limit int
	)
	cmd := a.command("audit", "Print this machine's audit log, another's or the team's, oldest first", 0, 0, func(ctx context.Context, _ []string) error {
		if since != "" {
			length, err := proto.ParseDuration(since)
			if err != nil {
				return err
			}
			q.SinceSeconds = length.Seconds()
		}
		if machine, pane := client.Split(q.Pane); machine != "" {
			if q.Pane = pane; !log.team {
				log.machine = machine
			}
		}
		if limit < 0 {
			return usage("--limit is negative; give a number of entries, or 0 for all")
		}
		var members []proto.Member
		if q.Who != "" { // the log has the name that they had then, and their id
			members = a.membersIfAtHand(ctx)
			if i := slices.IndexFunc(members, func(m proto.Member) bool { return strings.EqualFold(m.Name, proto.Holder(q.Who)) }); i >= 0 {
				q.Who, members = q.Who+","+members[i].ID, nil
			}
		}
		entries, err := a.readAudit(ctx, log, q, limit)
		if err == nil && len(entries) == 0 {
			err = a.auditSlip(ctx, log, q, members)
		}
		if err != nil {
			return err
		}
		return listing(a, entries, "Nothing in the log matches.", "TIME EVENT WHO MACHINE PANE DETAIL", func(e audit.Entry) []string {
			return []string{e.Time.Local().Format(time.DateTime), string(e.Event), e.Who + when(e.Local && e.Who != "", " (local)"), when(log.team, e.Machine), e.PaneName, e.Summary()}
		})
	})
	cmd.PersistentFlags().StringVar(&log.machine, "machine", "", "the log of this `machine`, which needs operate on it")
	cmd.PersistentFlags().BoolVar(&log.team, "team", false, "the server's log of changes to the team")
	cmd.MarkFlagsMutuallyExclusive("machine", "team")
	cmd.Flags().StringVar(&since, "since", "", "only the last so `long`, such as 2h")
	cmd.Flags().StringVar(&q.Who, "who", "", "only what this `member` did, or what was done to them")
	cmd.Flags().StringVar(&q.Pane, "pane", "", "only this `pane`, by its id or the name that it had")
	cmd.Flags().IntVar(&limit, "limit", audit.MaxLimit, "only the newest so `many`; 0 is all")
	cmd.AddCommand(a.command("verify", "Check a log's hash chain and anchors, and name the first bad line", 0, 0, func(ctx context.Context, _ []string) error {
		return a.verifyAudit(ctx, log)
	}))
	return cmd
}

// membersIfAtHand lists the team, unless that would hold up a command that needs no server.
func (a *app) membersIfAtHand(ctx context.Context) []proto.Member {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	members, _ := a.client.Members(ctx)
	return members
}

// auditSlip returns an error if a query that found nothing names a person or pane that is near a real
// one, since "nothing" would read as "they did nothing". members is empty if the person is one of them.
func (a *app) auditSlip(ctx context.Context, log whichLog, q audit.Query, members []proto.Member) error {
	var people, panes []string
	for _, m := range members {
		people = append(people, m.Name)
	}
	if q.Pane != "" && !log.team {
		listed, _ := a.client.Panes(ctx, log.machine) // only for the suggestion
		for _, p := range listed {
			panes = append(panes, p.Name)
		}
	}
	if len(near.Matches(q.Who, people)) > 0 {
		return proto.Errorf(proto.CodeNotFound, "nobody in the team is called %q, and the log has nothing for them; %s", q.Who, near.Suggest(q.Who, people, ""))
	} else if len(near.Matches(q.Pane, panes)) > 0 && !slices.Contains(panes, q.Pane) {
		return proto.Errorf(proto.CodeNotFound, "there is no pane %q, and the log has nothing for one; %s", q.Pane, near.Suggest(q.Pane, panes, ""))
	}
	return nil
}

// readAudit pages back through a log.
func (a *app) readAudit(ctx context.Context, log whichLog, q audit.Query, limit int) (entries []audit.Entry, err error) {
	for q.Limit = audit.MaxLimit; limit == 0 || len(entries) <= limit; q.Before = entries[len(entries)-1].Seq {
		if limit > 0 {
			q.Limit = min(limit+1-len(entries), audit.MaxLimit)
		}
		var page []audit.Entry
		if log.team {
			page, err = a.client.TeamAudit(ctx, q)
		} else {
			page, err = a.client.Audit(ctx, log.machine, q)
		}
		if err != nil || len(page) == 0 || q.Before != 0 && page[0].Seq >= q.Before {
			break
		}
		slices.Reverse(page)
		entries = append(entries, page...)
	}
	if limit > 0 && len(entries) > limit {
		entries = entries[:limit]
		note("purser: these are the newest %d; --limit 0 prints all", limit)
	}
	slices.Reverse(entries)
	return entries, err
}

func (a *app) verifyAudit(ctx context.Context, log whichLog) error {
	var v client.Verdict
	var err error
	anchor := "the server's anchor"
	if log.team {
		v, err = a.client.VerifyTeamAudit(ctx)
		anchor = "the head that you verified last time"
	} else {
		v, err = a.client.VerifyAudit(ctx, log.machine)
	}
	switch {
	case err != nil:
		return err
	case v.Fault != nil:
		return proto.Errorf(proto.CodeUnverified, "%v; trust nothing from there on, and keep a copy of the log as it is", v.Fault)
	case v.First == 0:
		return a.result(v, "The log is empty.")
	case v.Anchored == 0:
		return a.result(v, fmt.Sprintf("Entries %d to %d are intact. Nothing kept elsewhere vouches for them yet, so a rewrite of the whole log would not show.", v.First, v.Head.Seq))
	}
	return a.result(v, fmt.Sprintf("Entries %d to %d are intact, and agree with %s, at entry %d.", v.First, v.Head.Seq, anchor, v.Anchored))
}
