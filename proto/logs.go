package proto

import "time"

// Bounds on a search.
const (
	// MaxFoundLine bounds a line, in bytes. A longer one is cut down to the part around its first match.
	MaxFoundLine = 4 << 10
	// MaxContext bounds the lines shown on either side of a match.
	MaxContext = 100
	// MaxNewest bounds the matches of a search that keeps the last ones.
	MaxNewest = 1000
)

// SearchArgs looks for lines in the logs of a machine's panes, closed ones too, as clean text.
type SearchArgs struct {
	// Pattern is a regular expression in RE2's syntax, or with Fixed plain text.
	Pattern    string `json:"pattern"`
	Fixed      bool   `json:"fixed,omitempty"`
	IgnoreCase bool   `json:"ignore_case,omitempty"`
	// Panes holds names or ids; a name is that of every pane that has it, or had it when it was closed.
	// With none, all that the caller may observe are searched.
	Panes []string `json:"panes,omitempty"`
	// Seconds leaves out what was printed longer ago than that.
	Seconds float64 `json:"seconds,omitempty"`
	// Before and After are how many lines to show around each match.
	Before int `json:"before,omitempty"`
	After  int `json:"after,omitempty"`
	// Limit bounds the matches in each pane; 0 is no bound. With Newest they are its last ones and not its
	// first, there are at most MaxNewest, and there is no context.
	Limit  int  `json:"limit,omitempty"`
	Newest bool `json:"newest,omitempty"`
}

// Found is a line of a log.
type Found struct {
	// Time is when the line was ended, and Offset where in the log it begins.
	Time   time.Time `json:"time"`
	Offset int64     `json:"offset"`
	Line   string    `json:"line"`
	// Spans holds where each match begins and ends in Line, in bytes, for up to 32 of them.
	Spans     [][2]int `json:"spans,omitempty"`
	Truncated bool     `json:"truncated,omitempty"`
	// Context marks a line that is only near a match, and Follows one that comes right after the last.
	Context bool `json:"context,omitempty"`
	Follows bool `json:"follows,omitempty"`
}

// SearchPart is more lines of one pane, oldest first. The last part has only the Result.
type SearchPart struct {
	Pane   *Pane     `json:"pane,omitempty"`
	Lines  []Found   `json:"lines,omitempty"`
	Result *Searched `json:"result,omitempty"`
}

// Searched sums a search up.
type Searched struct {
	// Panes is how many were searched, and Bytes how much raw output that was.
	Panes int   `json:"panes"`
	Bytes int64 `json:"bytes"`
	// Unlogged names the panes that could not be, since they have no log.
	Unlogged []string `json:"unlogged,omitempty"`
}

// ReplayArgs plays a pane's log back as screens, as fast as the caller reads them, up to where it ends now.
// To seek, a caller opens another stream.
type ReplayArgs struct {
	// At begins with the screen as it was at that time, and else From with the line at that offset printed.
	// With neither it begins with the first output.
	At   time.Time `json:"at,omitzero"`
	From int64     `json:"from,omitempty"`
	// Whole adds as many screens as it takes for no line to scroll past unseen.
	Whole bool `json:"whole,omitempty"`
}

// Recording describes all that the caller may play.
type Recording struct {
	Pane Pane `json:"pane"`
	// Start and End are the times of the first and the last output. They are zero if there is none.
	Start time.Time `json:"start,omitzero"`
	End   time.Time `json:"end,omitzero"`
}

// Moment is the screen at one time.
type Moment struct {
	Time time.Time `json:"time"`
	// Offset is how much the pane had printed by then.
	Offset int64 `json:"offset"`
	// Frame is a screen.Frame, which changes the last moment's screen.
	Frame []byte `json:"frame"`
	// Gap says that some output since the last moment is not in the log.
	Gap bool `json:"gap,omitempty"`
}

// ReplayPart is the next moments.
type ReplayPart struct {
	Moments []Moment `json:"moments"`
	Last    bool     `json:"last,omitempty"`
}
