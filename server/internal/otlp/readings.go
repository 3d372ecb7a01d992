package otlp

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
)

// The signals.
const (
	Logs    = "logs"
	Metrics = "metrics"
	Traces  = "traces"
)

// maxParts bounds the messages in one request, attributes too, and so the memory that reading it takes.
const maxParts = 500_000

// ErrTooMany refuses a request past that.
var ErrTooMany = fmt.Errorf("it has more than %d records and attributes", maxParts)

// Reading is all that is kept of a record, a point or a span.
type Reading struct {
	Source string
	// Session is the harness's id. Person and Host are names, if it has them.
	Session, Harness, Model, Person, Host string
	Time                                  time.Time
	proto.Usage
	// Prompt says that it stands for one of a person's.
	Prompt bool
	// Hash is the same when it is sent again, and empty if it has nothing to count. Running says that its one
	// count is a total so far; then Hash is the same for each report of that total.
	Hash    string
	Running bool
}

// Report is a request's readings. PassedOver counts what named no session.
type Report struct {
	Readings   []Reading
	PassedOver int
}

// Read decodes a request for one signal.
func Read(signal string, body []byte, isJSON bool) (report Report, err error) {
	var r request
	if isJSON {
		err = readJSON(bytes.TrimPrefix(body, []byte("\ufeff")), &r)
	} else {
		err = readProtobuf(signal, body, &r)
	}
	if err != nil {
		return report, err
	}
	for _, res := range map[string][]resource{Logs: r.Logs, Metrics: r.Metrics, Traces: r.Spans}[signal] {
		// Each record looks through them, so only those on the list are left.
		shared := slices.DeleteFunc(res.Resource.Attributes, func(a keyValue) bool { return !ofResource(a.Key) })
		if len(shared) > 32 {
			shared = shared[:32]
		}
		switch signal {
		case Logs:
			report.readLogs(res.Logs, shared)
		case Metrics:
			report.readMetrics(res.Metrics, shared)
		default:
			report.readSpans(res.Spans, shared)
		}
	}
	return report, nil
}

func readJSON(body []byte, r *request) error {
	if bytes.Count(body, []byte("{")) > 2*maxParts || bytes.Count(body, []byte("null")) > maxParts { // an attribute is two objects
		return ErrTooMany
	} else if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return errors.New("it is not a JSON object")
	} else if commas := bytes.Count(body, []byte(",")); commas > 4*maxParts { // anything in a list takes room, even if it is then refused
		return ErrTooMany
	}
	return json.Unmarshal(body, r)
}

func readProtobuf(signal string, body []byte, r *request) (err error) {
	switch signal {
	case Logs:
		r.Logs, err = readExport(body, func(res *resource) *[]scopeLogs { return &res.Logs })
	case Metrics:
		r.Metrics, err = readExport(body, func(res *resource) *[]scopeMetrics { return &res.Metrics })
	default:
		r.Spans, err = readExport(body, func(res *resource) *[]scopeSpans { return &res.Spans })
	}
	return err
}

func readExport[Scope any](body []byte, scopes func(*resource) *[]Scope) ([]resource, error) {
	var e export[Scope]
	room := maxParts
	if err := unmarshal(body, reflect.ValueOf(&e).Elem(), &room); err != nil {
		return nil, err
	}
	resources := make([]resource, len(e.Resources))
	for i, res := range e.Resources {
		resources[i].Resource, *scopes(&resources[i]) = res.Resource, res.Scopes
	}
	return resources, nil
}

// The allow-list. Of each line, the first that is there counts. No other attribute, and no body, is stored.
const (
	sessionKeys    = "session.id conversation.id gen_ai.conversation.id"
	serviceKeys    = "service.name"
	modelKeys      = "model gen_ai.response.model gen_ai.request.model"
	personKeys     = "purser.member user.email user.name"
	hostKeys       = "purser.machine host.name"
	inputKeys      = "input_tokens"
	wholeInputKeys = "input_token_count gen_ai.usage.input_tokens" // these include the cached ones
	outputKeys     = "output_tokens output_token_count gen_ai.usage.output_tokens"
	cacheReadKeys  = "cache_read_tokens cached_token_count gen_ai.usage.cache_read.input_tokens"
	cacheWriteKeys = "cache_creation_tokens cache_write_token_count gen_ai.usage.cache_creation.input_tokens"
	costKeys       = "cost_usd"
)

func ofResource(key string) bool {
	return slices.Contains(strings.Fields(sessionKeys+" "+serviceKeys+" "+modelKeys+" "+personKeys+" "+hostKeys), key)
}

// attributes are a record's own, and its resource's.
type attributes struct{ own, shared []keyValue }

func (a attributes) text(keys string) string {
	for key := range strings.FieldsSeq(keys) {
		for _, list := range [...][]keyValue{a.own, a.shared} {
			if i := slices.IndexFunc(list, func(kv keyValue) bool { return kv.Key == key }); i >= 0 {
				return proto.Clean(list[i].Value.text(), proto.MaxTitle)
			}
		}
	}
	return ""
}

// amount is 0 for what is missing, or could not be true.
func amount(n float64) float64 {
	if n > 0 && n < 1e11 {
		return n
	}
	return 0
}

func (a attributes) number(keys string) float64 {
	n, _ := strconv.ParseFloat(a.text(keys), 64) // what is no number counts for nothing
	return amount(n)
}

func (a attributes) usage() proto.Usage {
	u := proto.Usage{OutputTokens: int64(a.number(outputKeys)), CacheReadTokens: int64(a.number(cacheReadKeys)), CacheWriteTokens: int64(a.number(cacheWriteKeys)), CostUSD: a.number(costKeys)}
	u.InputTokens = cmp.Or(int64(a.number(inputKeys)), max(int64(a.number(wholeInputKeys))-u.CacheReadTokens-u.CacheWriteTokens, 0))
	return u
}

// hash is of what a thing is, when it was, and all its own attributes, in whatever order and encoding they came.
func (a attributes) hash(name string, times ...nanos) string {
	var pairs []string
	for _, kv := range a.own {
		pairs = append(pairs, kv.Key+"="+kv.Value.text())
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q", name, times, slices.Sorted(slices.Values(pairs))))
	return hex.EncodeToString(sum[:12])
}

// add keeps a reading that names a session. name is its event's, metric's or span's.
func (r *Report) add(reading Reading, a attributes, name string, when nanos) {
	if reading.Session = a.text(sessionKeys); reading.Session == "" {
		r.PassedOver++
		return
	}
	service := strings.ToLower(a.text(serviceKeys))
	switch {
	case strings.HasPrefix(name, "claude_code.") || strings.HasPrefix(service, "claude-code"):
		reading.Harness = proto.Claude
	case strings.HasPrefix(name, "codex.") || strings.HasPrefix(service, proto.Codex):
		reading.Harness = proto.Codex
	default:
		reading.Harness = cmp.Or(proto.Clean(service, proto.MaxName), "unknown")
	}
	reading.Model, reading.Person, reading.Host, reading.Time = a.text(modelKeys), a.text(personKeys), a.text(hostKeys), time.Unix(0, int64(when)).UTC()
	if reading.Tokens() == 0 && reading.CostUSD == 0 && !reading.Prompt {
		reading.Hash = ""
	}
	r.Readings = append(r.Readings, reading)
}

func (r *Report) readLogs(scopes []scopeLogs, shared []keyValue) {
	for _, scope := range scopes {
		for _, record := range scope.Records {
			a, when := attributes{record.Attributes, shared}, record.Time
			name := cmp.Or(a.text("event.name"), record.Event)
			if strings.HasPrefix(record.Body.String, "claude_code.") { // its event.name lacks that
				name = record.Body.String
			}
			if stamped, err := time.Parse(time.RFC3339Nano, a.text("event.timestamp")); when == 0 && err == nil {
				when = nanos(stamped.UnixNano())
			}
			when = cmp.Or(when, record.Observed)
			r.add(Reading{Source: Logs, Usage: a.usage(), Prompt: strings.HasSuffix(name, "user_prompt"), Hash: a.hash(name, when)}, a, name, when)
		}
	}
}

func (r *Report) readMetrics(scopes []scopeMetrics, shared []keyValue) {
	for _, scope := range scopes {
		for _, m := range scope.Metrics {
			points, kind := m.Sum.Points, cmp.Or(m.Sum.Temporality, m.Histogram.Temporality)
			for _, p := range m.Histogram.Points {
				points = append(points, numberPoint{Attributes: p.Attributes, Start: p.Start, Time: p.Time, Double: p.Sum})
			}
			for _, p := range points {
				a := attributes{p.Attributes, shared}
				reading := Reading{Source: Metrics, Usage: measured(m.Name, a, amount(float64(p.Double)+float64(p.Int))), Running: kind == cumulative}
				if reading.Hash = a.hash(m.Name, p.Start, p.Time); reading.Running {
					reading.Hash = a.hash(m.Name, p.Start)
				}
				r.add(reading, a, m.Name, p.Time)
			}
		}
	}
}

func measured(name string, a attributes, value float64) (u proto.Usage) {
	switch name {
	case "claude_code.cost.usage":
		u.CostUSD = value
	case "claude_code.token.usage", "gen_ai.client.token.usage":
		counts := map[string]*int64{"input": &u.InputTokens, "output": &u.OutputTokens, "cacheRead": &u.CacheReadTokens, "cacheCreation": &u.CacheWriteTokens}
		if count := counts[a.text("type gen_ai.token.type")]; count != nil {
			*count = int64(value)
		}
	}
	return u
}

func (r *Report) readSpans(scopes []scopeSpans, shared []keyValue) {
	for _, scope := range scopes {
		for _, s := range scope.Spans {
			a := attributes{s.Attributes, shared}
			reading := Reading{Source: Traces, Usage: a.usage(), Hash: a.hash(s.Name, s.Start, s.End)}
			if strings.HasPrefix(a.text("gen_ai.operation.name"), "invoke_") { // its counts are the sum of its children's
				reading.Usage = proto.Usage{}
			}
			r.add(reading, a, s.Name, cmp.Or(s.End, s.Start))
		}
	}
}
