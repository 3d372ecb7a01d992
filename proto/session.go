package proto

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A daemon's operations on sessions: the conversations that agents keep in files of their own. All but
// OpSessionContinue are for the machine's custodian alone.
const (
	OpSessionList    = "session.list"    // SessionQuery → SessionPage
	OpSessionGet     = "session.get"     // SessionRef → Session
	OpSessionRecords = "session.records" // SessionPageArgs → ChatPage
	OpSessionUsage   = "session.usage"   // UsageQuery → []UsageRow
	OpSessionCapture = "session.capture" // CaptureArgs → Capture
	OpSessionSync    = "session.sync"    // SyncArgs → Capture, once the catalog has all that it is to have
	OpSessionImport  = "session.import"  // TextArgs, an absolute path → Session
	OpSessionForget  = "session.forget"  // SessionRef → Session; deletes the copy that an import made
	// OpSessionExport answers a SessionRef with the Session, and then sends its native file as a zstd stream:
	// FrameData, and then FrameEOF. Before that comes each file that is kept beside it: a FrameItem holding its
	// name as TextArgs, its bytes as they are, and FrameEOF.
	OpSessionExport = "session.export"
	// OpSessionContinue takes ContinueArgs and, after its reply, such a stream. A FrameItem holding a Continued follows.
	OpSessionContinue = "session.continue"
	// OpSessionTurn takes TurnArgs and answers a Turned. The server sends it for a workplace.
	OpSessionTurn = "session.turn"
)

// The harnesses whose files Purser reads and writes. Telemetry may name others.
const (
	Claude = "claude"
	Codex  = "codex"
)

// Bounds on sessions.
const (
	// MaxSessionLine bounds one line of a native file.
	MaxSessionLine = 64 << 20
	// DefaultSessionPage and MaxSessionPage bound a listing, and MaxSessionCount what the catalog counts up to.
	DefaultSessionPage = 50
	MaxSessionPage     = 1000
	MaxSessionCount    = 1000
	// MaxNamedLines bounds the broken lines that a session names. All are counted.
	MaxNamedLines = 20
)

// Holding says how much of a session there is.
type Holding string

// The holdings.
const (
	HoldsTranscript Holding = "transcript"
	HoldsSummary    Holding = "summary"
	HoldsTelemetry  Holding = "telemetry"
)

// What a caller may do with a session. Each includes those before it.
const (
	MayRead     = "read"
	MayContinue = "continue"
	MayOwn      = "own"
)

// Session describes one conversation to one caller.
type Session struct {
	ID string `json:"id"`
	// NativeID is the harness's own id for it.
	Harness  string `json:"harness"`
	NativeID string `json:"native_id"`
	Title    string `json:"title"`
	// Person is its custodian's name.
	Person    string `json:"person"`
	Machine   string `json:"machine"`
	MachineID string `json:"machine_id,omitempty"`
	Dir       string `json:"cwd"`
	Branch    string `json:"branch,omitempty"`
	// Model is the last that answered.
	Model   string    `json:"model"`
	Started time.Time `json:"started_at"`
	Updated time.Time `json:"updated_at"`
	// Messages counts prompts and answers, and Bytes is the size of the native file.
	Messages int   `json:"messages"`
	Bytes    int64 `json:"bytes"`
	Usage
	Holds Holding `json:"holds"`
	// Resumable says that there is a native file to continue from. Access says whether the caller may.
	Resumable bool   `json:"resumable"`
	Access    string `json:"access"`
	// Pane or Chat is the id of where it last ran, and RanIn the name of that.
	Pane  string `json:"pane,omitempty"`
	Chat  string `json:"chat,omitempty"`
	RanIn string `json:"ran_in,omitempty"`
	// From is the id of the session that this one continues.
	From string `json:"from,omitempty"`
	Flaws
	// Beside counts the files that the harness keeps beside the transcript: subagents' own, and long outputs.
	Beside int `json:"files_beside,omitempty"`

	// Path is the native file's, and Synced what the catalog has of it. Only its machine says these.
	Path   string  `json:"path,omitempty"`
	Synced Holding `json:"synced,omitempty"`
	// Withheld says that the folders chosen there keep it out of the catalog. So is any session that continues it.
	Withheld bool `json:"withheld,omitempty"`
	// Masked counts the secrets that were taken out of the catalog's copy. Behind says that it lacks the latest turns.
	Masked int  `json:"masked,omitempty"`
	Behind bool `json:"behind,omitempty"`
	// Shared is shown to its custodian.
	Shared []SessionShare `json:"shared,omitempty"`

	// Place is its place in a listing, and as After asks for what follows it.
	Place int64 `json:"place,omitempty"`
	// Snippet is the text around a word that was searched for, and Hit the Seq of its record, if it is in one.
	Snippet string `json:"snippet,omitempty"`
	Hit     uint64 `json:"hit,omitempty"`
}

// Flaws says what of a native file could not be read. The file is kept whole all the same.
type Flaws struct {
	// Broken counts the lines that are not JSON or are too long, and BrokenLines numbers the first of them, from 1.
	Broken      int     `json:"broken,omitempty"`
	BrokenLines []int64 `json:"broken_lines,omitempty"`
	// Unfinished is the number of a last line that is still half written. It is among the broken ones.
	Unfinished int64 `json:"unfinished_line,omitempty"`
	// Unknown counts the records of a type that this release does not know.
	Unknown int `json:"unknown,omitempty"`
	// Unindexed says that it has more different words than a search covers.
	Unindexed bool `json:"unindexed,omitempty"`
}

// Warnings puts each flaw into words.
func (f Flaws) Warnings() (flaws []string) {
	var numbers []string
	for _, n := range f.BrokenLines {
		if numbers = append(numbers, "line "+strconv.FormatInt(n, 10)); n == f.Unfinished {
			numbers[len(numbers)-1] += " (half written)"
		}
	}
	if f.Broken > len(numbers) {
		numbers = append(numbers, "and more")
	}
	if f.Broken == 1 {
		flaws = append(flaws, "1 broken line is left out: "+strings.Join(numbers, ", "))
	} else if f.Broken > 1 {
		flaws = append(flaws, strconv.Itoa(f.Broken)+" broken lines are left out: "+strings.Join(numbers, ", "))
	}
	if f.Unknown > 0 {
		flaws = append(flaws, "records of unknown types, which are kept but not shown: "+strconv.Itoa(f.Unknown))
	}
	if f.Unindexed {
		flaws = append(flaws, "it has more different words than a search covers, so the last are not found")
	}
	return flaws
}

// Rank orders sessions, newest highest, in the same way on a machine and in the catalog.
func (s Session) Rank() int64 {
	return max(s.Updated.UnixMilli(), 1)*1000 + int64(crc32.ChecksumIEEE([]byte(s.ID))%1000)
}

// Inert returns s with text that is safe to print, and within bounds.
func (s Session) Inert() Session {
	cleanEach(MaxTitle, &s.ID, &s.Harness, &s.NativeID, &s.Title, &s.Person, &s.Machine, &s.MachineID, &s.Branch, &s.Model,
		(*string)(&s.Holds), (*string)(&s.Synced), &s.Access, &s.Pane, &s.Chat, &s.RanIn, &s.From)
	cleanEach(MaxAlert, &s.Dir, &s.Path, &s.Snippet)
	s.BrokenLines = s.BrokenLines[:min(len(s.BrokenLines), MaxNamedLines)]
	s.Shared = cleaned(s.Shared, len(s.Shared), func(h *SessionShare) { cleanEach(MaxTitle, &h.To, &h.Access) })
	return s
}

// Usage counts tokens. InputTokens leaves out those read from a cache or written to one, whatever the harness.
type Usage struct {
	InputTokens      int64 `json:"input_tokens"`
	OutputTokens     int64 `json:"output_tokens"`
	CacheReadTokens  int64 `json:"cache_read_tokens"`
	CacheWriteTokens int64 `json:"cache_write_tokens"`
	// CostUSD is as telemetry reported it, or else by the prices set on the machine. Unpriced counts the tokens that it leaves out.
	CostUSD  float64 `json:"cost_usd"`
	Unpriced int64   `json:"unpriced_tokens"`
}

// Tokens returns the sum of the four kinds.
func (u Usage) Tokens() int64 {
	return u.InputTokens + u.OutputTokens + u.CacheReadTokens + u.CacheWriteTokens
}

// Cost writes the cost in dollars, with + if some tokens have none. It is empty if none has.
func (u Usage) Cost() string {
	if u.CostUSD == 0 {
		return ""
	}
	digits := 2
	if u.CostUSD < 0.1 {
		digits = 4
	}
	return "$" + strconv.FormatFloat(u.CostUSD, 'f', digits, 64) + "+"[:min(max(u.Unpriced, 0), 1)]
}

// Plus returns the sum.
func (u Usage) Plus(v Usage) Usage {
	return Usage{u.InputTokens + v.InputTokens, u.OutputTokens + v.OutputTokens, u.CacheReadTokens + v.CacheReadTokens,
		u.CacheWriteTokens + v.CacheWriteTokens, u.CostUSD + v.CostUSD, u.Unpriced + v.Unpriced}
}

// UsageRow is a total. Of the four names, it has those that it was grouped by. Day is in UTC, as 2006-01-02.
type UsageRow struct {
	Person   string `json:"person,omitempty"`
	Machine  string `json:"machine,omitempty"`
	Model    string `json:"model,omitempty"`
	Day      string `json:"day,omitempty"`
	Sessions int    `json:"sessions,omitempty"`
	Usage
}

// SumUsage adds up the rows that have the same names, and sorts them by those.
func SumUsage(rows []UsageRow) []UsageRow {
	order := func(a, b UsageRow) int {
		return cmp.Or(cmp.Compare(a.Day, b.Day), cmp.Compare(a.Person, b.Person), cmp.Compare(a.Machine, b.Machine), cmp.Compare(a.Model, b.Model))
	}
	sums := []UsageRow{}
	for _, row := range slices.SortedStableFunc(slices.Values(rows), order) {
		if last := len(sums) - 1; last >= 0 && order(sums[last], row) == 0 {
			sums[last].Usage, sums[last].Sessions = sums[last].Plus(row.Usage), sums[last].Sessions+row.Sessions
		} else {
			sums = append(sums, row)
		}
	}
	return sums
}

// SessionFilter narrows a listing or a total. What is left out matches all.
type SessionFilter struct {
	// Person and Machine are names or ids. Dir is a folder that the session ran in or under.
	Person  string `json:"person,omitempty"`
	Machine string `json:"machine,omitempty"`
	Harness string `json:"harness,omitempty"`
	Dir     string `json:"cwd,omitempty"`
	// A listing has the sessions last active from Since and before Until. A total has the whole days that they touch.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// Days returns the first and last day that a total covers.
func (f SessionFilter) Days() (first, last string) {
	if last = "9999"; !f.Until.IsZero() {
		last = f.Until.Add(-1).UTC().Format(time.DateOnly)
	}
	return f.Since.UTC().Format(time.DateOnly), last
}

// SessionQuery asks for a page of sessions, newest first.
type SessionQuery struct {
	SessionFilter
	// Text holds words that must all be in the session, in any letter case. One that ends in * is a word's start.
	Text string `json:"text,omitempty"`
	// After is the Next of the page before.
	After int64 `json:"after,omitempty"`
	Limit int   `json:"limit,omitempty"`
	// Holds, in the catalog, has only those of which it holds that.
	Holds Holding `json:"holds,omitempty"`
	// IDs, on a machine, has only those listed, by either id.
	IDs []string `json:"ids,omitempty"`
}

// PageSize returns how many to list, or says why Limit cannot be that.
func (q SessionQuery) PageSize() (int, error) {
	if q.Limit < 0 || q.Limit > MaxSessionPage {
		return 0, Errorf(CodeTooLarge, "a page can have 1 to %d sessions; ask for fewer, and then for the next page", MaxSessionPage)
	}
	return cmp.Or(q.Limit, DefaultSessionPage), nil
}

// SessionPage is a page of sessions. It may run past its limit, rather than end between two at one Place.
type SessionPage struct {
	Sessions []Session `json:"sessions"`
	// Next is 0 on the last page.
	Next int64 `json:"next,omitempty"`
	// Total counts the matches from this page on. AtLeast says that there may be more.
	Total   int  `json:"total"`
	AtLeast bool `json:"at_least,omitempty"`
}

// UsageQuery asks for totals.
type UsageQuery struct {
	SessionFilter
	// By holds any of person, machine, model and day.
	By []string `json:"by"`
	// Unsynced, on a machine, leaves out the sessions that it has sent, and those whose harness's ids are in Reported.
	Unsynced bool     `json:"unsynced,omitempty"`
	Reported []string `json:"reported,omitempty"`
}

// Check refuses a grouping that there is not.
func (q UsageQuery) Check() error {
	for _, by := range q.By {
		if !slices.Contains([]string{"person", "machine", "model", "day"}, by) {
			return Errorf(CodeInvalid, "usage cannot be totalled by %.40q; use person, machine, model or day", by)
		}
	}
	return nil
}

// SessionRef names a session: by its id, by the harness's own, or on a machine by the pane or chat that it runs in.
type SessionRef struct {
	Session string `json:"session"`
}

// SessionPageArgs asks for a run of a session's records. Their Seq rises, with gaps, and is the same on the machine and in the catalog.
type SessionPageArgs struct {
	SessionRef
	ChatPageArgs
}

// CaptureArgs turns a folder on or off. With no Folder it only asks.
type CaptureArgs struct {
	// Folder is an absolute path.
	Folder string `json:"folder,omitempty"`
	Off    bool   `json:"off,omitempty"`
}

// SyncChoice is what may leave a machine. The zero choice is nothing.
type SyncChoice struct {
	// Send is HoldsSummary or HoldsTranscript.
	Send Holding `json:"send,omitempty"`
	// Include, unless it is empty, has the only folders whose sessions are sent. Exclude outranks it.
	Include []string `json:"include,omitempty"`
	Exclude []string `json:"exclude,omitempty"`
}

// SyncArgs changes the choice, if Choice is set, and then syncs.
type SyncArgs struct {
	Choice *SyncChoice `json:"choice,omitempty"`
	// Withdraw takes out of the catalog whatever the choice does not cover, of the sessions that the machine still has.
	Withdraw bool `json:"withdraw,omitempty"`
}

// Capture says what a machine reads, and what it sends.
type Capture struct {
	Folders  []string   `json:"folders"`
	Sessions int        `json:"sessions"`
	Sync     SyncChoice `json:"sync"`
	// Synced counts the sessions that the catalog has, and Beyond those of which it has more than the choice covers.
	Synced int `json:"synced"`
	Beyond int `json:"beyond"`
	// These count since the daemon started: bytes read from native files, and sessions' parts and bytes that were sent.
	BytesRead int64    `json:"bytes_read"`
	PartsSent int64    `json:"parts_sent"`
	BytesSent int64    `json:"bytes_sent"`
	Problems  []string `json:"problems,omitempty"`
}

// ContinueArgs describes a native session to write from another's file.
type ContinueArgs struct {
	From Session `json:"from"`
	// As is From's harness if it is empty, and Dir its folder.
	As  string `json:"as,omitempty"`
	Dir string `json:"dir,omitempty"`
	// Lossless refuses, with CodeRefused, if anything would be dropped or was masked.
	Lossless bool `json:"lossless,omitempty"`
	NoOpen   bool `json:"no_open,omitempty"`
	// These are the pane's, as in NewArgs. BaseEnv also says where the harness keeps its files.
	Name    string   `json:"name,omitempty"`
	BaseEnv []string `json:"base_env,omitempty"`
	Size    Size     `json:"size,omitzero"`
}

// How much of a session was carried over.
const (
	FidelityExact     = "exact"     // the same harness, and every value but its ids and where it runs
	FidelityConverted = "converted" // another harness, and every message, tool call and result
	FidelityPartial   = "partial"   // a secret was masked, or some of the conversation is missing
)

// Continued is the outcome of continuing a session.
type Continued struct {
	Session  Session `json:"session"`
	Fidelity string  `json:"fidelity"`
	Dropped  []Loss  `json:"dropped"`
	Masked   int     `json:"masked"`
	// Notes say what is there in another form.
	Notes []string `json:"notes,omitempty"`
	// Command resumes it, in its folder. Pane runs that, unless none was wanted.
	Command []string `json:"command"`
	Pane    *Pane    `json:"pane,omitempty"`
}

// Losses puts what was dropped or masked into words.
func (c Continued) Losses() string {
	var parts []string
	for _, l := range c.Dropped {
		parts = append(parts, l.What+" ("+strconv.Itoa(l.Count)+")")
	}
	if c.Masked > 0 {
		parts = append(parts, "secrets that were masked ("+strconv.Itoa(c.Masked)+")")
	}
	return strings.Join(parts, "; ")
}

// Loss counts one kind of thing that was dropped.
type Loss struct {
	What  string `json:"what"`
	Count int    `json:"count"`
}

// Turn is a prompt for a session's agent.
type Turn struct {
	Text string `json:"text"`
	// Key, if it is set, makes a retry harmless: a turn with the key of a recent one is not sent again.
	Key string `json:"key,omitempty"`
}

// TurnArgs is a Turn, and whose it is.
type TurnArgs struct {
	SessionRef
	Turn
}

// Turned says where a turn went: "chat" or "pane".
type Turned struct {
	Via string `json:"via"`
}
