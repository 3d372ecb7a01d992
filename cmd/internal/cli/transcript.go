package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

func (a *app) transcriptCommand() *cobra.Command {
	var (
		page   proto.ChatPageArgs
		after  uint64
		last   int
		follow bool
	)
	cmd := a.command("transcript CHAT", "Print a chat's transcript", 1, 1, func(ctx context.Context, args []string) error {
		if last < 0 {
			return usage("--limit is negative; give a number of records")
		}
		out := &transcriptPrinter{out: bufio.NewWriter(a.out), json: a.json, array: a.json && !follow}
		ref := args[0]
		if chat, err := a.client.Chat(ctx, ref); err == nil { // its name may pass to another between pages
			ref = client.ChatRef(chat)
		}
		cursor, err := out.pages(func(args proto.ChatPageArgs) (proto.ChatPage, error) { return a.client.ChatPage(ctx, ref, args) }, page, after, last)
		if follow && err == nil {
			err = a.client.AttachChat(ctx, ref, proto.ChatAttachArgs{After: &cursor},
				func(first proto.ChatAttachment) bool { return out.print(first.Records) }, func(u proto.ChatUpdate) bool { return out.print(u.Records) })
		}
		if proto.CodeOf(err) == proto.CodeClosed {
			err = nil
		}
		return out.end(err)
	})
	flags := cmd.Flags()
	pageFlags(cmd, &page, &after, &last)
	flags.BoolVar(&page.All, "all", false, "include the conversations from before the chat was cleared or switched")
	flags.BoolVarP(&follow, "follow", "f", false, "go on until the chat is closed")
	return cmd
}

func pageFlags(cmd *cobra.Command, page *proto.ChatPageArgs, after *uint64, last *int) {
	flags := cmd.Flags()
	flags.IntVar(last, "limit", 0, "print only `N` records: the newest, or with --after the first")
	flags.Uint64Var(after, "after", 0, "start after the record with this `number`")
	flags.Uint64Var(&page.Before, "before", 0, "stop before the record with this `number`")
}

// pager reads a run of one transcript.
type pager func(proto.ChatPageArgs) (proto.ChatPage, error)

// pages prints what pageFlags ask for, and returns the number of the last record.
func (p *transcriptPrinter) pages(read pager, page proto.ChatPageArgs, cursor uint64, last int) (_ uint64, err error) {
	if last > 0 && cursor == 0 {
		if cursor, err = startOfLast(read, page, last); err != nil {
			return 0, err
		}
	}
	for more, left := true, last; more; {
		if page.After, page.Limit = &cursor, proto.MaxChatPage; last > 0 {
			page.Limit = left
		}
		next, err := read(page)
		if i := slices.IndexFunc(next.Records, func(r proto.ChatRecord) bool { return page.Before > 0 && r.Seq >= page.Before }); i >= 0 {
			next = proto.ChatPage{Records: next.Records[:i]}
		}
		if err != nil {
			return cursor, err
		} else if n := len(next.Records); n > 0 {
			cursor, left = next.Records[n-1].Seq, left-n
		}
		more = p.print(next.Records) && next.More && (last == 0 || left > 0)
	}
	return cursor, nil
}

// startOfLast returns the number after which the last so many records start.
func startOfLast(read pager, args proto.ChatPageArgs, count int) (uint64, error) {
	for {
		args.Limit = count
		page, err := read(args)
		if err != nil || !page.More {
			return 0, err
		}
		if args.Before, count = page.Records[0].Seq, count-len(page.Records); count == 0 {
			return args.Before - 1, nil
		}
	}
}

// transcriptPrinter prints records as they come. Only its own lines start at the margin, so no text can pass for an author's name.
type transcriptPrinter struct {
	out         *bufio.Writer
	json, array bool
	// within is the start of an object whose last field the array is. quiet says nothing of an empty transcript.
	within string
	quiet  bool
	// titles has those of the tool calls that wait for a result, which may come without one.
	titles map[string]string
	count  int
	last   proto.ChatRecord
	// midLine says that a message's last piece did not end its line. running is the tool call whose title was printed last.
	midLine bool
	running string
}

// print reports whether the output still takes anything.
func (p *transcriptPrinter) print(records []proto.ChatRecord) bool {
	for _, r := range records {
		if !p.json {
			p.text(r)
		} else if line, _ := json.Marshal(r); !p.array { // it has just been decoded
			fmt.Fprintf(p.out, "%s\n", line)
		} else {
			fmt.Fprintf(p.out, "%s%s", cmp.Or(when(p.count > 0, ","), p.within+"["), line)
		}
		p.count++
	}
	return p.out.Flush() == nil
}

func (p *transcriptPrinter) end(err error) error {
	if p.array && (err == nil || p.count > 0) {
		fmt.Fprintln(p.out, when(p.count == 0, p.within+"[")+"]"+when(p.within != "", "}"))
	} else if p.midLine {
		fmt.Fprintln(p.out)
	} else if p.count == 0 && err == nil && !p.json && !p.quiet {
		note("Nothing has been said yet.")
	}
	if flushErr := p.out.Flush(); err == nil {
		return flushErr
	}
	return err
}

func (p *transcriptPrinter) text(r proto.ChatRecord) {
	streamed := slices.Contains([]proto.RecordKind{proto.RecordMessage, proto.RecordThought}, r.Kind) || r.Kind == proto.RecordPrompt && r.Author == nil
	continues := streamed && r.Kind == p.last.Kind && !r.Starts && p.last.Author == nil
	if p.last = r; !continues && p.midLine {
		p.midLine = false
		fmt.Fprintln(p.out)
	}
	heading := func(text string) {
		if !continues {
			fmt.Fprintf(p.out, "%s%s  %s\n", when(p.count > 0, "\n"), text, r.Time.Local().Format("2 Jan 15:04"))
		}
	}
	switch running := p.running; {
	case r.Kind == proto.RecordPrompt && r.Author != nil:
		heading(r.Author.Name + when(r.Author.Teammate, " (teammate)"))
		fmt.Fprint(p.out, indent(r.Text, "  "))
	case streamed:
		heading(map[proto.RecordKind]string{proto.RecordPrompt: "(earlier prompt)", proto.RecordMessage: "(agent)", proto.RecordThought: "(agent, thinking)"}[r.Kind])
		for line := range strings.Lines(r.Text) {
			fmt.Fprint(p.out, when(!p.midLine && line != "\n", "  ")+line)
			p.midLine = !strings.HasSuffix(line, "\n")
		}
	case r.Tool != nil:
		t, ended := r.Tool, r.Tool.Status == "completed" || r.Tool.Status == "failed"
		if running != t.ID || ended {
			fmt.Fprintf(p.out, "[%s] %s\n", strings.ReplaceAll(t.Status, "_", " "), cmp.Or(t.Title, p.titles[t.ID]))
		}
		if p.titles == nil {
			p.titles = map[string]string{}
		}
		if p.titles[t.ID] = t.Title; ended {
			delete(p.titles, t.ID)
		}
		fmt.Fprint(p.out, indent(when(r.Tool.Input != r.Tool.Title, r.Tool.Input), "    > "), indent(r.Tool.Output, "    "))
		for _, d := range r.Tool.Diffs {
			fmt.Fprintf(p.out, "    %s +%d -%d\n%s", d.Path, d.Added, d.Removed, indent(d.Hunks, "    "))
		}
		p.running = r.Tool.ID
		return
	case r.Kind == proto.RecordPlan:
		fmt.Fprintln(p.out, "[plan]")
		for _, step := range r.Plan {
			fmt.Fprintf(p.out, "    [%s] %s\n", map[string]string{"completed": "x", "in_progress": ">"}[step.Status]+when(step.Status != "completed" && step.Status != "in_progress", " "), step.Text)
		}
	case r.Kind == proto.RecordAsk && r.Ask != nil:
		fmt.Fprintf(p.out, "[asks permission] %s\n", r.Ask.Title)
	case r.Says() != "":
		fmt.Fprintf(p.out, "-- %s\n%s", proto.Clean(r.Says(), proto.MaxAlert), indent(r.Detail, "    "))
	}
	p.running = ""
}

// objectUpTo returns v's JSON without its end, and with the name of one more field.
func objectUpTo[T any](v T, field string) (string, error) {
	text, err := json.Marshal(v)
	return strings.TrimSuffix(string(text), "}") + `,"` + field + `":`, err
}

// indent puts a margin before each line of text, and ends the last.
func indent(text, margin string) string {
	if text = strings.TrimRight(text, "\n"); text == "" {
		return ""
	}
	return margin + strings.ReplaceAll(text, "\n", "\n"+margin) + "\n"
}
