package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) sessionsCommand() *cobra.Command {
	cmd := a.sessionListCommand("sessions", "Find any conversation of Claude Code or Codex, and continue it anywhere", 0)
	cmd.Aliases = []string{"session"}
	cmd.Long = cmd.Short + ".\n\nID is a session's id, its harness's own, or the pane or chat that it runs in. MACHINE/ID asks that machine of yours, not the catalog."
	cmd.AddCommand(
		alias(a.sessionListCommand("ls", "List this machine's sessions and the catalog's, newest first", 0), "list"),
		a.sessionListCommand("search WORD...", "Find the sessions that have all of some words; one that ends in * is a word's start", -1),
		a.sessionShowCommand(), a.usageCommand(), a.captureCommand(), a.importCommand(), a.syncCommand(), a.continueCommand(),
	)
	cmd.AddCommand(a.catalogCommands()...)
	return cmd
}

// sessionFilter is the flags that narrow a listing or a total.
type sessionFilter struct {
	proto.SessionFilter
	since, until string
	local        bool
}

func (f *sessionFilter) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.Person, "person", "", "only this `member`'s")
	flags.StringVar(&f.Machine, "machine", "", "only this `machine`'s")
	flags.StringVar(&f.Harness, "harness", "", "only this `harness`'s: claude or codex")
	flags.StringVar(&f.Dir, "cwd", "", "only those that began in or under this `folder`")
	flags.StringVar(&f.since, "since", "", "only from this `time`: 2d ago as 2d, or a date, or RFC 3339")
	flags.StringVar(&f.until, "until", "", "only before this `time`; a date counts to its end")
	flags.BoolVar(&f.local, "local", false, "ask only this machine, or with --machine that one of yours, and not the catalog")
	flags.Bool("fleet", false, "")
	cmd.Flag("fleet").Hidden = true // the catalog is asked anyway
}

// parse takes a date in a zone.
func (f *sessionFilter) parse(zone *time.Location) (filter proto.SessionFilter, err error) {
	moment := func(text string, dayEnd int) time.Time {
		text = strings.ToUpper(strings.TrimSpace(text))
		if day, bad := time.ParseInLocation(time.DateOnly, text, zone); bad == nil {
			return day.AddDate(0, 0, dayEnd)
		} else if t, bad := time.Parse(time.RFC3339, text); bad == nil || text == "" {
			return t
		} else if length, bad := proto.ParseDuration(text); bad == nil {
			return time.Now().Add(-length)
		}
		err = usage("%q is not a time; write one like 2d, 2026-01-31 or 2026-01-31T09:00:00Z", strings.ToLower(text))
		return time.Time{}
	}
	filter = f.SessionFilter
	if filter.Since, filter.Until = moment(f.since, 0), moment(f.until, 1); err == nil && f.Dir != "" {
		filter.Dir, err = client.Folder(f.Dir)
	}
	return filter, err
}

// onlyHere says that an answer lacks the catalog's part, if that is all that went wrong. Otherwise it returns err.
func onlyHere(answered bool, err error) error {
	if answered && proto.CodeOf(err) == proto.CodeUnreachable {
		note("purser: these are only this machine's, since %v", err)
		return nil
	}
	return err
}

func (a *app) sessionListCommand(use, short string, most int) *cobra.Command {
	var (
		filter sessionFilter
		q      proto.SessionQuery
		limit  int
	)
	cmd := a.command(use, short, -most, most, func(ctx context.Context, words []string) (err error) {
		if q.Text = strings.Join(words, " "); len(words) > 0 && strings.TrimSpace(q.Text) == "" {
			return usage("the search is empty; give a word")
		} else if limit < 0 {
			return usage("--limit is negative; give a number of sessions, or 0 for all")
		} else if q.SessionFilter, err = filter.parse(time.Local); err != nil {
			return err
		}
		var found []proto.Session
		for more := true; more; more = q.After != 0 && (limit == 0 || len(found) < limit) {
			var page proto.SessionPage
			if q.Limit = min(cmp.Or(max(limit-len(found), 0), proto.MaxSessionPage), proto.MaxSessionPage); filter.local {
				page, err = a.client.MachineSessions(ctx, q.Machine, q)
			} else if page, err = a.client.Sessions(ctx, q); err != nil {
				err, filter.local = onlyHere(page.Sessions != nil && q.Machine == "", err), true
			}
			if found, q.After = append(found, page.Sessions...), page.Next; err != nil {
				return err
			}
		}
		none := "No session matches." + when(strings.Contains(q.Text, "*"), " A word's start needs three letters before its *.") +
			when(q.Harness != "" && !strings.EqualFold(q.Harness, proto.Claude) && !strings.EqualFold(q.Harness, proto.Codex), " The harnesses that are captured are claude and codex.")
		if q.Text == "" && q.SessionFilter == (proto.SessionFilter{}) {
			none = "There are no sessions. `purser sessions capture claude` or `codex` has this machine read its own."
		}
		if err = a.sessionListing(found, q.Text != "", none); err == nil && q.After != 0 {
			note("There are more: add --after %d, or --limit 0 for all.", q.After)
		}
		return err
	})
	filter.register(cmd)
	cmd.Flags().IntVar(&limit, "limit", proto.DefaultSessionPage, "list at most `N`; 0 is all")
	cmd.Flags().Int64Var(&q.After, "after", 0, "go on from this `place`, which the page before gave")
	return cmd
}

// remark says what sets a session apart.
func remark(s proto.Session) string {
	var parts []string
	for _, part := range [...]string{
		when(s.Holds == proto.HoldsTelemetry, "telemetry only, not resumable"), when(s.Holds == proto.HoldsSummary, "summary only"),
		when(s.Access == proto.MayRead, "read only"), when(len(s.Shared) > 0, "shared"), when(s.Broken > 0, fmt.Sprintf("%d broken", s.Broken)),
	} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	return strings.Join(parts, ", ")
}

func (a *app) sessionListing(found []proto.Session, searched bool, none string) error {
	if !searched || a.json || len(found) == 0 {
		return listing(a, found, none, "ID HARNESS PERSON MACHINE ACTIVE TOKENS FOLDER IN NOTE TITLE", func(s proto.Session) []string {
			return []string{s.ID, s.Harness, s.Person, s.Machine, ago(s.Updated), proto.FormatCount(s.Tokens()), when(s.Dir != "", filepath.Base(s.Dir)), s.RanIn, remark(s), s.Title}
		})
	}
	var lines []string
	for _, s := range found {
		lines = append(lines, fmt.Sprintf("%s  %s  %s@%s  %s ago  %s", s.ID, s.Harness, s.Person, s.Machine, ago(s.Updated), s.Title), "    "+s.Snippet)
	}
	return a.result(nil, strings.Join(lines, "\n"))
}

func describeSession(s proto.Session) string {
	var shares []string
	for _, h := range s.Shared {
		shares = append(shares, h.To+" ("+h.Access+when(h.Until != nil, ", for "+timeLeft(h.Until))+")")
	}
	catalog := map[proto.Holding]string{proto.HoldsTranscript: "has its transcript", proto.HoldsSummary: "has only its summary", proto.HoldsTelemetry: "has only telemetry, so it cannot be resumed"}[cmp.Or(s.Synced, proto.Holding(when(s.Path == "", string(s.Holds))))]
	var b strings.Builder
	for _, row := range [...][2]string{
		{"session", s.ID + "  (" + s.Harness + " " + s.NativeID + ")"}, {"title", s.Title},
		{"where", s.Person + when(s.Machine != "", "@"+s.Machine) + when(s.Dir != "", ":"+s.Dir) + when(s.Branch != "", ", on "+s.Branch) + when(s.RanIn != "", ", in "+s.RanIn)},
		{"when", s.Started.Local().Format("2 Jan 2006 15:04") + ", last active " + ago(s.Updated) + " ago"}, {"model", s.Model}, {"continues", s.From},
		{"tokens", fmt.Sprintf("%d in, %d out, %d from cache, %d to cache", s.InputTokens, s.OutputTokens, s.CacheReadTokens, s.CacheWriteTokens)}, {"cost", s.Cost()},
		{"file", s.Path}, {"catalog", catalog + when(s.Behind, ", but not the latest turns") + when(s.Masked > 0, fmt.Sprintf("; secrets masked: %d", s.Masked))},
		{"shared", strings.Join(shares, ", ")}, {"flaws", strings.Join(s.Warnings(), "; ")},
	} {
		if row[1] != "" {
			fmt.Fprintf(&b, "%-10s %s\n", row[0], row[1])
		}
	}
	return b.String()
}

func (a *app) sessionShowCommand() *cobra.Command {
	var (
		summary bool
		page    proto.ChatPageArgs
		after   uint64
		last    int
	)
	cmd := a.command("show ID", "Print a session and its transcript", 1, 1, func(ctx context.Context, args []string) error {
		s, err := a.client.Session(ctx, args[0])
		if err != nil || last < 0 {
			return cmp.Or(err, usage("--limit is negative; give a number of records"))
		} else if summary {
			return a.result(s, strings.TrimSuffix(describeSession(s), "\n"))
		}
		read := func(args proto.ChatPageArgs) (proto.ChatPage, error) {
			page, err := a.client.SessionPage(ctx, client.SessionRef(s), args)
			if err != nil && s.Holds == proto.HoldsSummary {
				note("purser: its transcript is only on its machine, and %v", err)
				return proto.ChatPage{}, nil
			}
			return page, err
		}
		out := &transcriptPrinter{out: bufio.NewWriter(a.out), json: a.json, array: a.json, quiet: true}
		if !a.json {
			fmt.Fprint(out.out, describeSession(s), when(s.Messages > 0, "\n"))
		} else if out.within, err = objectUpTo(s, "records"); err != nil {
			return err
		}
		_, err = out.pages(read, page, after, last)
		return out.end(err)
	})
	flags := cmd.Flags()
	flags.BoolVar(&summary, "summary", false, "leave the transcript out")
	pageFlags(cmd, &page, &after, &last)
	return cmd
}

func (a *app) usageCommand() *cobra.Command {
	var (
		filter sessionFilter
		by     string
	)
	cmd := a.command("usage", "Total tokens and cost by person, machine, model and day", 0, 0, func(ctx context.Context, _ []string) (err error) {
		q := proto.UsageQuery{By: keywords(by)}
		if q.SessionFilter, err = filter.parse(time.UTC); err != nil {
			return err
		}
		var rows []proto.UsageRow
		if filter.local {
			rows, err = a.client.MachineUsage(ctx, q.Machine, q)
		} else {
			rows, err = a.client.Usage(ctx, q)
		}
		if err := onlyHere(rows != nil && !filter.local, err); err != nil {
			return err
		}
		var total proto.UsageRow
		for _, r := range rows {
			total.Usage = total.Plus(r.Usage)
		}
		if len(rows) > 1 && !a.json {
			all := func(name string) string { return when(slices.Contains(q.By, name), "(all)") }
			total.Day, total.Person, total.Machine, total.Model = all("day"), all("person"), all("machine"), all("model")
			rows = append(rows, total)
		}
		err = listing(a, rows, "No tokens were counted.", "DAY PERSON MACHINE MODEL SESSIONS INPUT OUTPUT CACHE-READ CACHE-WRITE COST", func(r proto.UsageRow) []string {
			count := func(n int64) string { return strconv.FormatInt(n, 10) }
			return []string{r.Day, r.Person, r.Machine, r.Model, when(r.Sessions > 0, strconv.Itoa(r.Sessions)), count(r.InputTokens), count(r.OutputTokens), count(r.CacheReadTokens), count(r.CacheWriteTokens), r.Cost()}
		})
		if total.Unpriced > 0 && !a.json {
			note("%s tokens have no cost: no telemetry gave one, and their machine's config.toml has no [prices.MODEL] for them.", proto.FormatCount(total.Unpriced))
		}
		return err
	})
	filter.register(cmd)
	cmd.Flags().StringVar(&by, "by", "person,machine,model,day", "total by any of `person,machine,model,day`; days are in UTC")
	return cmd
}
