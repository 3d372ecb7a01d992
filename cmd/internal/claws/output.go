package claws

import (
	"context"
	"unicode/utf8"

	"github.com/purserhq/purser/proto"
)

const (
	maxReadLog = 512 << 10
	// maxPoll bounds the output in one reply to poll, give or take a page. The rest waits for the next.
	maxPoll = 32 << 20
)

type logSlice struct {
	header
	Bytes string `json:"bytes"`
	// Base64 has raw output that is not UTF-8, which a JSON string cannot carry.
	Base64     []byte  `json:"base64,omitempty"`
	Offset     int64   `json:"offset"`
	NextOffset int64   `json:"nextOffset"`
	TotalSize  int64   `json:"totalSize"`
	Truncated  bool    `json:"truncated"`
	LogPath    *string `json:"logPath"`
}

func (s *Server) readLog(ctx context.Context, r request) (reply, error) {
	args := struct {
		Offset *count `json:"offset"`
		Limit  count  `json:"limit"`
		Strip  bool   `json:"strip"`
	}{Strip: true}
	if err := r.args(&args); err != nil {
		return nil, err
	}
	t, p, err := s.findOpen(ctx, r)
	if err != nil {
		return nil, err
	} else if !p.Logged {
		return nil, worded(proto.CodeRefused, "terminal "+t.id()+" is not wrapped (no log available)", "its pane was started with logging off")
	}
	read := proto.ReadArgs{Limit: args.Limit.upTo(maxReadLog), Raw: !args.Strip}
	if read.From = -int64(read.Limit); args.Offset != nil {
		read.From = int64(*args.Offset)
	}
	out, err := s.read(ctx, t, read)
	if proto.CodeOf(err) == proto.CodeInvalid { // past the end, where the extension finds nothing
		out, err = s.read(ctx, t, proto.ReadArgs{From: -1, Raw: true})
		out = proto.Output{Offset: read.From, NextOffset: read.From, Total: out.Total}
	}
	if err != nil {
		return nil, orUnknown(r, err)
	}
	s.copies.catchUp(ctx, t, min(out.NextOffset, out.Total))
	body := &logSlice{
		Bytes: out.Text + string(out.Data), Offset: out.Offset, NextOffset: out.NextOffset, TotalSize: out.Total, LogPath: nullable(t.Copy),
		// Half a character or sequence is held back until the rest comes. A script that reads while there is more must not spin on that.
		Truncated: out.Offset < out.NextOffset && out.NextOffset < out.Total,
	}
	if !utf8.Valid(out.Data) {
		body.Base64 = out.Data
	}
	return body, nil
}

func (s *Server) read(ctx context.Context, t terminal, args proto.ReadArgs) (out proto.Output, err error) {
	err = s.Client.Read(ctx, t.ref(), args, func(page proto.Output) error {
		out = page
		return nil
	})
	return out, err
}

// event is a finished command. Its times are in milliseconds since 1970.
type event struct {
	Seq          uint64 `json:"seq"`
	TerminalName string `json:"terminalName"`
	outcome
	StartedAt int64 `json:"startedAt"`
	EndedAt   int64 `json:"endedAt"`
}

type polled struct {
	header
	Events    []event `json:"events"`
	Cursor    uint64  `json:"cursor"`
	Limit     int     `json:"limit"`
	Truncated bool    `json:"truncated"`
}

func (s *Server) poll(ctx context.Context, r request) (reply, error) {
	var args struct {
		Since count `json:"since"`
		Limit count `json:"limit"`
	}
	if err := r.args(&args); err != nil {
		return nil, err
	}
	config := s.config.Load()
	body := &polled{Events: []event{}, Cursor: uint64(args.Since), Limit: args.Limit.upTo(config.PollLimit)}
	// Since it is the newest that are returned, keeping only so many is the same as returning only so many.
	commands, truncated, err := s.commands(ctx, body.Cursor, min(body.Limit, config.MaxEvents), config.MaxOutput)
	if err != nil {
		return nil, err
	}
	panes := make([]string, len(commands))
	for i, e := range commands {
		panes[i] = e.Pane
	}
	terminals, grew, err := s.ledger.number(panes...)
	if grew && err == nil { // or for a script that only polls, the ledger would never learn what has gone
		_, err = s.terminals(ctx)
	}
	if err != nil {
		return nil, err
	}
	for i, e := range commands {
		t := terminals[i]
		did := outcome{t.id(), e.Command, e.Output, e.ExitCode, e.Truncated}
		body.Events, body.Cursor = append(body.Events, event{e.Seq, nameOf(t, e.Name), did, e.StartedAt.UnixMilli(), e.EndedAt.UnixMilli()}), e.Seq
	}
	body.Truncated = truncated
	return body, nil
}

// commands returns the newest that ended after the event since, and reports whether it left any out.
func (s *Server) commands(ctx context.Context, since uint64, limit, maxOutput int) (commands []proto.Event, truncated bool, err error) {
	args := proto.EventsArgs{Since: since, Kinds: []proto.EventKind{proto.EventCommand}, Limit: limit, Newest: true, MaxOutput: maxOutput}
	size, more := 0, true
	for err == nil && more && args.Limit > 0 && size < maxPoll {
		err = s.Client.Events(ctx, s.Machine, args, func(page proto.Events) error {
			for _, e := range page.Events {
				if e.Kind == proto.EventCommand {
					commands, size = append(commands, e), size+len(e.Output)+len(e.Command)
				} else if e.Kind == proto.EventGap && since > 0 {
					truncated = true
				}
			}
			truncated, more = truncated || page.Skipped > 0, page.More && len(page.Events) > 0
			args.Since, args.Limit, args.Newest = page.Cursor, limit-len(commands), false
			return nil
		})
	}
	if proto.CodeOf(err) == proto.CodeInvalid { // a cursor beyond the last event, after which the extension finds nothing
		return nil, false, nil
	}
	return commands, truncated || more, err
}
