package proto

import (
	"strings"
	"time"
)

// The catalog's routes. A filter is given as the parameters person, machine, harness, cwd, since and until.
const (
	// GET ?q=&after=&limit= and a filter → SessionPage; GET …/{ref} → Session; DELETE …/{ref} → Session
	RouteSessions = "/v1/sessions"
	// RouteSessionRecords is GET ?before=&after=&limit= → ChatPage.
	RouteSessionRecords = "/v1/sessions/{session}/records"
	// RouteSessionNative is a WebSocket that brings the Session as a line, and then the frames of OpSessionExport.
	RouteSessionNative = "/v1/sessions/{session}/native"
	// POST SessionShareRequest → Session; DELETE ?to= → Session. With no to, every share ends.
	RouteSessionShares = "/v1/sessions/{session}/shares"
	RouteUsage         = "/v1/usage"         // GET ?by=person,day and a filter → []UsageRow
	RouteRetention     = "/v1/retention"     // GET → Retention; PUT Retention → Retention
	RouteIngestTokens  = "/v1/ingest-tokens" // GET → []IngestToken; POST IngestRequest → IngestToken; DELETE …/{ref} → IngestToken
	RouteBindings      = "/v1/bindings"      // GET → []Binding; POST BindRequest → Binding; DELETE …/{id} → Binding
)

// The routes of OTLP/HTTP, which take an ingest token and nothing else does.
const (
	RouteLogs    = "/v1/logs"
	RouteMetrics = "/v1/metrics"
	RouteTraces  = "/v1/traces"
	// MaxTelemetry bounds a body, before it is unpacked and after.
	MaxTelemetry = 16 << 20
)

// The routes that take a workplace's token for a binding.
const (
	RouteBound = "/v1/bound" // GET ?before=&after=&limit= → Bound
	// RouteBoundEvents is GET ?after= → server-sent events: "records" holds a list of ChatRecord, "reset" says to
	// drop all before it, and "end" holds an Error.
	RouteBoundEvents = "/v1/bound/events"
	RouteBoundTurns  = "/v1/bound/turns" // POST Turn → Turned; needs control
)

// WholeTeam is whom a session is shared with to open it to every member.
const WholeTeam = "team"

// SessionShareRequest opens a session to a member, a group or WholeTeam, or changes the terms on which it is open to them.
type SessionShareRequest struct {
	To       string `json:"to"`
	Continue bool   `json:"continue,omitempty"`
	// Seconds is how long for; 0 is until it is unshared.
	Seconds float64 `json:"seconds,omitempty"`
}

// SessionShare is the record of that. To is "user:NAME", "group:NAME" or WholeTeam, and Access MayRead or MayContinue.
type SessionShare struct {
	To     string     `json:"to"`
	Access string     `json:"access"`
	Until  *time.Time `json:"until"`
}

// Retention is how long the catalog keeps a session after it was last active. 0 is for ever.
type Retention struct {
	Seconds float64 `json:"seconds"`
}

// IngestRequest makes a token that can only report telemetry, of its maker's sessions.
type IngestRequest struct {
	Name string `json:"name"`
	// Team lets it report anyone's. Only an owner or admin can make one so.
	Team bool `json:"team,omitempty"`
}

// IngestToken describes one. Token is given once, when it is made.
type IngestToken struct {
	ID string `json:"id"`
	IngestRequest
	By        string    `json:"by"`
	CreatedAt time.Time `json:"created_at"`
	LastUsed  time.Time `json:"last_used,omitzero"`
	// Taken counts the records, points and spans that named a session, and PassedOver those that did not.
	Taken      int64  `json:"taken"`
	PassedOver int64  `json:"passed_over"`
	Token      string `json:"token,omitempty"`
	// Endpoint is what an exporter is pointed at.
	Endpoint string `json:"endpoint"`
}

// BindRequest lets a workplace show one session in one room. Only the session's custodian may.
type BindRequest struct {
	Session string `json:"session"`
	Issuer  string `json:"issuer"`
	Room    string `json:"room"`
	// Exactly one of these is set. They are the workplace's own ids.
	Agent        string `json:"agent,omitempty"`
	Conversation string `json:"conversation,omitempty"`
}

// Resource returns what a token must name, or says why the request has none.
func (r BindRequest) Resource() (string, error) {
	plain := func(s string) bool { return s == Clean(s, MaxTitle) }
	switch {
	case r.Agent != "" && r.Conversation != "":
		return "", Errorf(CodeInvalid, "a binding is to an agent's direct messages or to a conversation; give --agent or --conversation, not both")
	case r.Agent == "" && r.Conversation == "":
		return "", Errorf(CodeInvalid, "a binding needs --agent PRINCIPAL, or else --conversation ID")
	case r.Room == "" || strings.Contains(r.Room, ":") || !plain(r.Room) || !plain(r.Agent+r.Conversation):
		return "", Errorf(CodeInvalid, "a room, an agent and a conversation are each 1 to %d bytes of printable text, and a room has no colon; give the workplace's own ids", MaxTitle)
	case r.Agent != "":
		return r.Room + ":dm:" + r.Agent, nil
	}
	return r.Room + ":conversation:" + r.Conversation, nil
}

// Binding is the record of a BindRequest.
type Binding struct {
	ID       string `json:"id"`
	Session  string `json:"session"`
	Issuer   string `json:"issuer"`
	Room     string `json:"room"`
	Resource string `json:"resource"`
	// App and By are names, and Team an id. Audience is the server's origin, and Server the URL that its routes follow.
	App       string    `json:"app"`
	By        string    `json:"by"`
	Team      string    `json:"team"`
	Audience  string    `json:"audience"`
	Server    string    `json:"server"`
	CreatedAt time.Time `json:"created_at"`
}

// Bound is what a workplace's token opens.
type Bound struct {
	Resource string `json:"resource"`
	Title    string `json:"title"`
	Harness  string `json:"harness"`
	// Control says that this token may send a turn.
	Control     bool    `json:"control"`
	LeftSeconds float64 `json:"left_s"`
	ChatPage
}

// To sync, a daemon opens one more stream on its link. The server writes a Shelf as a line. From then on the
// daemon sends batches, and the server answers each with a Shelf of what it then has of those sessions.
// A batch is two runs of FrameData, each ended by FrameEOF: a SyncBatch as JSON, packed with zstd, and then
// its parts' native bytes, one after another.

// MaxSyncParts bounds a batch, and MaxSyncBytes each of its two runs, packed or not.
const (
	MaxSyncParts = 200
	MaxSyncBytes = MaxSessionLine + 16<<20
)

// Mark is a place in a native file: so many bytes, with that CRC-32C.
type Mark struct {
	Offset int64  `json:"offset"`
	Sum    uint32 `json:"sum"`
}

// Shelf says what the catalog has of a machine's sessions, by id.
type Shelf struct {
	Sessions map[string]Shelved `json:"sessions"`
	// Keep is the catalog's retention, and comes with the first lines.
	Keep Retention `json:"keep,omitzero"`
	// More says that another line follows.
	More bool `json:"more,omitempty"`
	// Stale may come at any time, by itself, and says that the catalog has deleted some. A new stream gets the rest.
	Stale bool `json:"stale,omitempty"`
	// Error says why a batch was not taken. It may be sent again.
	Error *Error `json:"error,omitempty"`
}

// Shelved is what the catalog has of one session. The zero value is nothing.
type Shelved struct {
	Holds    Holding `json:"holds,omitempty"`
	Revision uint32  `json:"revision,omitempty"`
	Mark     Mark    `json:"mark,omitzero"`
	// Unwanted says not to send it at this Revision, or with none ever: it is past keeping, or deleted, or someone else's.
	Unwanted bool `json:"unwanted,omitempty"`
}

// SyncBatch is taken whole or not at all.
type SyncBatch struct {
	Parts []SessionPart `json:"parts,omitempty"`
	// Withdraw names sessions to delete, and Strip those to cut down to their summaries.
	Withdraw []string `json:"withdraw,omitempty"`
	Strip    []string `json:"strip,omitempty"`
}

// SessionPart is a session's summary, and perhaps the next run of its transcript.
type SessionPart struct {
	Session Session `json:"session"`
	// Spend is its usage by day and model. Revision changes when either of the two does.
	Spend    []UsageRow `json:"spend,omitempty"`
	Revision uint32     `json:"revision"`
	// The run is taken if From is where the catalog's copy ends. A run from the start replaces that.
	From Mark `json:"from,omitzero"`
	To   Mark `json:"to,omitzero"`
	// Records are neutral. Native is the length of the zstd frame that holds the run's own bytes, with Masked secrets taken out.
	Records []ChatRecord `json:"records,omitempty"`
	// Rest holds the words of records whose text was cut. They are searched, and not shown.
	Rest   []ChatRecord `json:"rest,omitempty"`
	Native int          `json:"native,omitempty"`
	Masked int          `json:"masked,omitempty"`
}
