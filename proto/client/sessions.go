package client

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
)

// A session is named by its id or its harness's, and on a machine also by the pane or chat that it runs in. It is looked
// for on this machine, and then in the team's catalog. MACHINE/ before it asks that machine of your own instead.

// catalogPatience is how long an answer that this machine has waits for what the catalog adds.
const catalogPatience = 2 * time.Second

func sessionRoute(route, session string) string {
	return strings.Replace(route, "{session}", url.PathEscape(session), 1)
}

func number[N int | int64 | uint64](n N) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(int64(n), 10)
}

func filtered(route string, f proto.SessionFilter, pairs ...string) string {
	for name, t := range map[string]time.Time{"since": f.Since, "until": f.Until} {
		if !t.IsZero() {
			pairs = append(pairs, name, t.UTC().Format(time.RFC3339Nano))
		}
	}
	return query(route, append(pairs, "person", f.Person, "machine", f.Machine, "harness", f.Harness, "cwd", f.Dir)...)
}

func inertSessions(page proto.SessionPage, err error) (proto.SessionPage, error) {
	for i, s := range page.Sessions {
		page.Sessions[i] = s.Inert()
	}
	return page, err
}

func inertSession(s proto.Session, err error) (proto.Session, error) { return s.Inert(), err }

// MachineSessions returns a page of one machine's own sessions. This machine's need no server.
func (c *Client) MachineSessions(ctx context.Context, machine string, q proto.SessionQuery) (proto.SessionPage, error) {
	return inertSessions(call[proto.SessionPage](ctx, c, proto.OpSessionList, machine, "", q))
}

// CatalogSessions returns a page of those in the team's catalog that the caller may see.
func (c *Client) CatalogSessions(ctx context.Context, q proto.SessionQuery) (proto.SessionPage, error) {
	route := filtered(proto.RouteSessions, q.SessionFilter, "q", q.Text, "holds", string(q.Holds), "after", number(q.After), "limit", number(q.Limit))
	return inertSessions(askTeam[proto.SessionPage](ctx, c, http.MethodGet, route, nil))
}

// withCatalog returns a machine's session with what only the catalog knows of it.
func withCatalog(own, kept proto.Session) proto.Session {
	if own.ID == kept.ID {
		own.Shared, own.Synced, own.Masked = kept.Shared, kept.Holds, kept.Masked
	}
	if kept.Unpriced == 0 && kept.CostUSD > 0 {
		own.CostUSD, own.Unpriced = kept.CostUSD, 0
	}
	return own
}

// ownTelemetry reports whether a session may be one that this machine has, and has not sent.
func ownTelemetry(s proto.Session) bool {
	return s.Holds == proto.HoldsTelemetry && s.Access == proto.MayOwn
}

// reported lists the harnesses' ids of the latest such sessions, as many as a request holds.
func (c *Client) reported(ctx context.Context) (ids []string, err error) {
	for q, pages := (proto.SessionQuery{Holds: proto.HoldsTelemetry, Limit: proto.MaxSessionPage}), 0; pages == 0 || q.After != 0 && pages < 20; pages++ {
		page, err := c.CatalogSessions(ctx, q)
		if q.After = page.Next; err != nil {
			return nil, err
		}
		for _, s := range page.Sessions {
			if ownTelemetry(s) && len(s.NativeID) <= 40 {
				ids = append(ids, s.NativeID)
			}
		}
	}
	return ids, nil
}

// Sessions returns a page of this machine's sessions and the catalog's together. If only the catalog fails, it
// returns this machine's with that error.
func (c *Client) Sessions(ctx context.Context, q proto.SessionQuery) (proto.SessionPage, error) {
	var kept proto.SessionPage
	var catalogErr error
	var asking sync.WaitGroup
	asking.Go(func() { kept, catalogErr = c.CatalogSessions(ctx, q) })
	page, err := c.MachineSessions(ctx, "", q)
	if asking.Wait(); err != nil || proto.CodeOf(catalogErr) == proto.CodeNoTeam {
		return page, err
	} else if catalogErr != nil {
		return page, catalogErr
	}
	// One that this machine has is listed as it is here, so the catalog's older copy does not come again on a later page.
	me, err := c.membership()
	var ours []string
	for _, s := range kept.Sessions {
		if s.MachineID == me.MachineID && s.MachineID != "" {
			ours = append(ours, s.ID)
		} else if ownTelemetry(s) {
			ours = append(ours, s.NativeID)
		}
	}
	var here proto.SessionPage
	if len(ours) > 0 && err == nil {
		here, err = c.MachineSessions(ctx, "", proto.SessionQuery{IDs: ours, Limit: min(len(ours), proto.MaxSessionPage)})
	}
	for _, s := range kept.Sessions {
		same := func(other proto.Session) bool {
			return other.ID == s.ID || ownTelemetry(s) && other.NativeID == s.NativeID && other.Path != ""
		}
		if i := slices.IndexFunc(page.Sessions, same); i >= 0 {
			page.Sessions[i] = withCatalog(page.Sessions[i], s)
		} else if !slices.ContainsFunc(here.Sessions, same) {
			page.Sessions = append(page.Sessions, s)
		}
	}
	slices.SortStableFunc(page.Sessions, func(a, b proto.Session) int { return cmp.Compare(b.Place, a.Place) })
	page.Total, page.AtLeast, page.Next = max(page.Total, kept.Total, len(page.Sessions)), page.AtLeast || kept.Next != 0 || page.Next != 0 && kept.Total > 0, max(page.Next, kept.Next)
	page.Sessions = slices.DeleteFunc(page.Sessions, func(s proto.Session) bool { return s.Place < page.Next })
	if limit, _ := q.PageSize(); len(page.Sessions) > limit { // both have taken it
		page.Next = page.Sessions[limit-1].Place
		page.Sessions = slices.DeleteFunc(page.Sessions, func(s proto.Session) bool { return s.Place < page.Next })
	}
	return page, err
}

// onSession asks a machine about a session, and if that is this one and has none, the catalog.
func onSession[Result any](ctx context.Context, c *Client, session, op string, args func(proto.SessionRef) any, route func(ref string) string) (Result, error) {
	machine, ref := Split(session)
	if ref == "" {
		return *new(Result), proto.Errorf(proto.CodeInvalid, "no session is named; `purser sessions ls` lists their ids")
	}
	result, err := call[Result](ctx, c, op, machine, "", args(proto.SessionRef{Session: ref}))
	if proto.CodeOf(err) != proto.CodeNotFound || machine != "" {
		return result, err
	}
	result, catalogErr := askTeam[Result](ctx, c, http.MethodGet, route(ref), nil)
	if code := proto.CodeOf(catalogErr); code == proto.CodeNoTeam || code == proto.CodeNotFound {
		return result, err
	}
	return result, catalogErr
}

// Session describes one session.
func (c *Client) Session(ctx context.Context, session string) (proto.Session, error) {
	s, err := onSession[proto.Session](ctx, c, session, proto.OpSessionGet, func(ref proto.SessionRef) any { return ref }, func(ref string) string { return at(proto.RouteSessions, ref) })
	if err == nil && s.Path != "" {
		ctx, cancel := context.WithTimeout(ctx, catalogPatience)
		defer cancel()
		if kept, err := askTeam[proto.Session](ctx, c, http.MethodGet, at(proto.RouteSessions, s.ID), nil); err == nil {
			s = withCatalog(s, kept)
		}
	}
	return s.Inert(), err
}

// SessionRef returns the string by which a session's transcript is best reached: one that the catalog has only a
// summary of is on its machine.
func SessionRef(s proto.Session) string {
	if s.Access == proto.MayOwn && s.MachineID != "" && (s.Holds == proto.HoldsSummary || s.Path != "") {
		return s.MachineID + "/" + s.ID
	}
	return s.ID
}

// SessionPage returns a run of a session's transcript.
func (c *Client) SessionPage(ctx context.Context, session string, args proto.ChatPageArgs) (proto.ChatPage, error) {
	page, err := onSession[proto.ChatPage](ctx, c, session, proto.OpSessionRecords,
		func(ref proto.SessionRef) any { return proto.SessionPageArgs{SessionRef: ref, ChatPageArgs: args} },
		func(ref string) string {
			after := ""
			if args.After != nil {
				after = strconv.FormatUint(*args.After, 10)
			}
			return query(sessionRoute(proto.RouteSessionRecords, ref), "before", number(args.Before), "after", after, "limit", number(args.Limit))
		})
	inertRecords(page.Records)
	return page, err
}

// MachineUsage totals one machine's own sessions.
func (c *Client) MachineUsage(ctx context.Context, machine string, q proto.UsageQuery) ([]proto.UsageRow, error) {
	rows, err := call[[]proto.UsageRow](ctx, c, proto.OpSessionUsage, machine, "", q)
	return inertUsage(rows), err
}

func inertUsage(rows []proto.UsageRow) []proto.UsageRow {
	for i := range rows {
		for _, name := range [...]*string{&rows[i].Person, &rows[i].Machine, &rows[i].Model, &rows[i].Day} {
			*name = proto.Clean(*name, proto.MaxTitle)
		}
	}
	return rows
}

// Usage totals the catalog's sessions, and those of this machine that it does not have. If only the catalog fails,
// it returns all of this machine's with that error.
func (c *Client) Usage(ctx context.Context, q proto.UsageQuery) ([]proto.UsageRow, error) {
	kept, catalogErr := askTeam[[]proto.UsageRow](ctx, c, http.MethodGet, filtered(proto.RouteUsage, q.SessionFilter, "by", strings.Join(q.By, ",")), nil)
	if catalogErr == nil {
		q.Reported, catalogErr = c.reported(ctx)
	}
	if q.Unsynced = catalogErr == nil; !q.Unsynced {
		kept = nil
	}
	rows, err := c.MachineUsage(ctx, "", q)
	if err == nil && proto.CodeOf(catalogErr) != proto.CodeNoTeam {
		err = catalogErr
	}
	if rows == nil {
		return nil, err
	}
	return proto.SumUsage(append(rows, inertUsage(kept)...)), err
}

// Folder makes a path that a person typed absolute. It also takes a ~ that no shell has expanded.
func Folder(path string) (string, error) {
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || rest[0] == '/') {
		path = os.Getenv("HOME") + rest
	}
	return filepath.Abs(path)
}

// HarnessFolder is Folder, but takes a harness's name for where that keeps its files, by this process's environment.
func HarnessFolder(word string) (string, error) {
	switch strings.ToLower(word) {
	case proto.Claude:
		word = cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), "~/.claude")
	case proto.Codex:
		word = cmp.Or(os.Getenv("CODEX_HOME"), "~/.codex")
	case "":
		return "", proto.Errorf(proto.CodeInvalid, "the folder is empty; give claude, codex or a path")
	}
	return Folder(word)
}

// Capture turns one of this machine's folders on or off, and says what it reads and sends.
func (c *Client) Capture(ctx context.Context, args proto.CaptureArgs) (proto.Capture, error) {
	return call[proto.Capture](ctx, c, proto.OpSessionCapture, "", "", args)
}

// SyncSessions returns when the catalog has all that this machine may send it.
func (c *Client) SyncSessions(ctx context.Context, args proto.SyncArgs) (proto.Capture, error) {
	return call[proto.Capture](ctx, c, proto.OpSessionSync, "", "", args)
}

// ImportSession has this machine keep a copy of a native file, given by its absolute path.
func (c *Client) ImportSession(ctx context.Context, path string) (proto.Session, error) {
	return inertSession(call[proto.Session](ctx, c, proto.OpSessionImport, "", "", proto.TextArgs{Text: path}))
}

// ForgetSession deletes that copy.
func (c *Client) ForgetSession(ctx context.Context, id string) (proto.Session, error) {
	return inertSession(call[proto.Session](ctx, c, proto.OpSessionForget, "", "", proto.SessionRef{Session: id}))
}
