package attention

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/purserhq/purser/proto"
)

// The states and limits of OSC 7501, the Program Status Protocol.
const (
	stateIdle    = "idle"
	stateDone    = "done"
	stateWorking = "working"
	stateError   = "error"
	stateBlocked = "blocked"
	stateClear   = "clear"

	maxRecords = 256
	maxReport  = 4096 - len("\x1b]7501;\x1b\\")
	maxKey     = 16
	maxID      = 128
	maxSegment = 32
	maxDepth   = 8
	maxApp     = 32
	maxTitle   = 192
	maxMessage = 2048
)

// record is the last report under one id.
type record struct {
	ID           string `json:"id,omitempty"`
	State        string `json:"state"`
	Message      string `json:"message,omitempty"`
	Acknowledged bool   `json:"acknowledged,omitempty"`
}

// urgency orders records: the pane takes the state of its most urgent one.
func (r record) urgency() int {
	rank := 2 * slices.Index([]string{stateIdle, stateDone, stateWorking, stateError, stateBlocked}, r.State)
	if r.Acknowledged {
		rank--
	}
	return rank
}

func (r record) status() Status {
	s := Status{State: proto.Idle, Source: proto.SourceStatus, Message: r.Message, Why: "the program reports " + r.State}
	if r.ID != "" {
		s.Why += " in its record " + r.ID
	}
	switch r.State {
	case stateWorking:
		s.State = proto.Working
	case stateBlocked:
		s.State, s.Wanted = proto.NeedsYou, !r.Acknowledged
	case stateDone:
		s.State, s.Wanted = proto.Done, true
	case stateError:
		s.State, s.Wanted = proto.Failed, true
	}
	return s
}

// Report takes an OSC 7501 report.
func (t *Tracker) Report(text string, now time.Time) {
	r, ok := parseReport(text)
	if !ok {
		return
	}
	t.Records = slices.DeleteFunc(t.Records, func(old record) bool {
		return old.ID == r.ID || r.State == stateClear && (r.ID == "" || strings.HasPrefix(old.ID, r.ID+"/"))
	})
	if r.State != stateClear {
		t.Records = append(t.Records[max(len(t.Records)+1-maxRecords, 0):], r)
	}
	t.Notice, t.Shell.Ended = Status{}, Status{} // the program has said what it is doing since
	if t.decide(now); r.State != stateClear && r.status().State == t.Status.State {
		t.tell(t.Status.State)
	}
}

// reported is what the most urgent record says.
func (t *Tracker) reported() Status {
	if len(t.Records) == 0 {
		return Status{}
	}
	top := t.Records[0]
	for _, r := range t.Records {
		if r.urgency() >= top.urgency() {
			top = r
		}
	}
	return top.status()
}

// parseReport skips malformed pairs and unknown keys, and refuses a report that has no known state
// or breaks a limit.
func parseReport(text string) (record, bool) {
	fields := map[string]string{}
	for pair := range strings.SplitSeq(text, ":") {
		key, value, ok := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); ok && len(key) > maxKey {
			return record{}, false
		} else if ok {
			fields[key] = strings.TrimSpace(value)
		}
	}
	id, hasID := fields["id"]
	title, titleOK := decodeText(fields["title"], maxTitle)
	message, messageOK := decodeText(fields["msg"], maxMessage)
	r := record{ID: id, State: fields["state"]}
	if len(text) > maxReport || r.urgency() < 0 && r.State != stateClear || hasID && !validID(id) ||
		!titleOK || !messageOK || len(fields["app"]) > maxApp {
		return record{}, false
	}
	if title != "" && message != "" {
		title += ": "
	}
	kind := ""
	if r.State == stateBlocked {
		kind = map[string]string{"permission": "needs permission", "question": "has a question", "auth": "needs a sign-in"}[fields["kind"]]
	}
	r.Message = proto.Clean(cmp.Or(title+message, kind), proto.MaxAlert)
	return r, true
}

func validID(id string) bool {
	segments := strings.Split(id, "/")
	return len(id) <= maxID && len(segments) <= maxDepth && !slices.ContainsFunc(segments, func(s string) bool {
		return s == "" || len(s) > maxSegment || strings.ContainsFunc(s, func(r rune) bool {
			return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.+-", r)
		})
	})
}

func decodeText(encoded string, limit int) (string, bool) {
	b, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
	return string(b), err == nil && len(b) <= limit && utf8.Valid(b) && !strings.ContainsFunc(string(b), unicode.IsControl)
}
