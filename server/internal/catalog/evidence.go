package catalog

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/server/internal/otlp"
	"github.com/purserhq/purser/server/internal/store"
)

const (
	fromTranscript = "transcript"
	// maxSpend bounds the days and models of one session from one source. The two others keep any sum from overflowing.
	maxSpend, maxTokens, maxCost = 1001, 1 << 40, 1e9
	// readingsStep keeps each transaction short.
	readingsStep = 1000
)

// sound sums rows by day and model, without those that cannot be true.
func sound(rows []proto.UsageRow) (kept []proto.UsageRow) {
	for _, r := range rows {
		counts := []int64{r.InputTokens, r.OutputTokens, r.CacheReadTokens, r.CacheWriteTokens, r.Unpriced}
		if slices.Min(counts) >= 0 && slices.Max(counts) < maxTokens && r.CostUSD >= 0 && r.CostUSD < maxCost {
			kept = append(kept, proto.UsageRow{Day: proto.Clean(r.Day, len(time.DateOnly)), Model: proto.Clean(r.Model, proto.MaxTitle), Usage: r.Usage})
		}
	}
	kept = proto.SumUsage(kept)
	return kept[:min(len(kept), maxSpend)]
}

// weigh picks what counts of a session's evidence. Its sources report the same calls, so the tokens are those of
// the best one that has any. The cost is as the best telemetry has it, or else as the machine priced it.
func weigh(evidence map[string][]proto.UsageRow) []proto.UsageRow {
	best := func(has func(proto.UsageRow) bool, sources ...string) []proto.UsageRow {
		for _, source := range sources {
			if slices.ContainsFunc(evidence[source], has) {
				return slices.Clone(evidence[source])
			}
		}
		return nil
	}
	rows := best(func(r proto.UsageRow) bool { return r.Tokens() > 0 }, fromTranscript, otlp.Logs, otlp.Metrics, otlp.Traces)
	costs := best(func(r proto.UsageRow) bool { return r.CostUSD > 0 }, otlp.Logs, otlp.Metrics, otlp.Traces)
	if costs == nil {
		return rows
	}
	for i := range rows {
		rows[i].CostUSD, rows[i].Unpriced = 0, 0
	}
	for _, r := range costs {
		rows = append(rows, proto.UsageRow{Day: r.Day, Model: r.Model, Usage: proto.Usage{CostUSD: r.CostUSD}})
	}
	return proto.SumUsage(rows)
}

func put(tx store.Tx, s store.Session) error {
	rows := weigh(s.Evidence)
	s.Usage = proto.Usage{}
	for _, r := range rows {
		s.Usage = s.Plus(r.Usage)
	}
	return tx.PutSession(s, rows)
}

// absorb joins to a session that its machine has just sent what telemetry said of it before.
func absorb(tx store.Tx, s *store.Session) error {
	others, err := tx.SessionsCalled(s.NativeID)
	i := slices.IndexFunc(others, func(other store.Session) bool {
		return other.Holds == proto.HoldsTelemetry && (other.OwnerID == s.OwnerID || other.ForTeam)
	})
	if err != nil || i < 0 {
		return err
	}
	maps.Copy(s.Evidence, others[i].Evidence)
	if err := tx.Inherit(*s, others[i]); err != nil {
		return err
	}
	return tx.DeleteSession(others[i], false)
}

// Report counts what an ingest token has sent, but nothing that it has counted before.
func (c *Catalog) Report(ctx context.Context, token store.IngestToken, report otlp.Report) error {
	slices.SortStableFunc(report.Readings, func(a, b otlp.Reading) int { return cmp.Compare(a.Session, b.Session) })
	for rest, last := report.Readings, false; !last; {
		step := rest[:min(len(rest), readingsStep)]
		rest, last = rest[len(step):], len(step) == len(rest)
		err := c.update(ctx, func(tx store.Tx) error {
			oldest, err := c.oldest(tx)
			for len(step) > 0 && err == nil {
				n := 1
				for n < len(step) && step[n].Session == step[0].Session {
					n++
				}
				step, err = step[n:], c.count(tx, token, step[:n], oldest)
			}
			if err == nil && last {
				err = tx.CountIngest(token.ID, c.clock.Now(), len(report.Readings), report.PassedOver)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// reported finds the session that a reading joins: with a member's token, only one of their own. Otherwise it makes one.
func reported(tx store.Tx, token store.IngestToken, r otlp.Reading) (s store.Session, err error) {
	candidates, err := tx.SessionsCalled(r.Session)
	if err != nil {
		return s, err
	}
	candidates = slices.DeleteFunc(candidates, func(other store.Session) bool { return other.OwnerID != token.MemberID && !token.Team })
	// Of several copies it keeps to the one that has had telemetry, or a retry could be counted for another.
	if i := slices.IndexFunc(candidates, func(other store.Session) bool { return len(other.Evidence) > 1 || other.Holds == proto.HoldsTelemetry }); len(candidates) > 0 {
		return candidates[max(i, 0)], nil
	}
	s = store.Session{OwnerID: token.MemberID, ForTeam: token.Team, Evidence: map[string][]proto.UsageRow{}, Session: proto.Session{
		ID: proto.NewID('s'), NativeID: r.Session, Harness: r.Harness, Machine: r.Host, Holds: proto.HoldsTelemetry,
	}}
	if !token.Team || r.Person == "" {
		return s, nil
	}
	members, err := tx.Members()
	if i := slices.IndexFunc(members, func(m proto.Member) bool { return strings.EqualFold(m.Name, r.Person) }); i >= 0 {
		s.OwnerID = members[i].ID
	} else {
		s.Stranger = r.Person
	}
	return s, err
}

// count takes readings of one session.
func (c *Catalog) count(tx store.Tx, token store.IngestToken, readings []otlp.Reading, oldest time.Time) error {
	s, err := reported(tx, token, readings[0])
	now, changed := c.clock.Now().UTC(), false
	for i := 0; err == nil && i < len(readings); i++ {
		r := readings[i]
		if r.Time.Unix() <= 0 || r.Time.After(now.Add(maxAhead)) {
			r.Time = now
		}
		if r.Time.Before(oldest) {
			continue
		}
		if s.Holds == proto.HoldsTelemetry {
			changed = describe(&s, r) || changed
		}
		if s.Place == 0 {
			err = tx.AddSession(&s)
		}
		if fresh := false; err == nil && r.Hash != "" {
			if fresh, err = once(tx, s.ID, &r); fresh {
				addReading(&s, r)
				changed = true
			}
		}
	}
	if err != nil || !changed {
		return err
	}
	for source, rows := range s.Evidence {
		s.Evidence[source] = sound(rows)
	}
	return put(tx, s)
}

// describe fills in a session that has no machine to do that, and reports whether it changed.
func describe(s *store.Session, r otlp.Reading) bool {
	was := [...]string{s.Machine, s.Model, s.Started.String(), s.Updated.String()}
	if s.Started.IsZero() || r.Time.Before(s.Started) {
		s.Started = r.Time
	}
	if s.Machine, s.Model = cmp.Or(s.Machine, r.Host), cmp.Or(s.Model, r.Model); r.Time.After(s.Updated) {
		s.Updated, s.Model = r.Time, cmp.Or(r.Model, s.Model)
	}
	return was != [...]string{s.Machine, s.Model, s.Started.String(), s.Updated.String()}
}

// once reports whether a reading has anything that is yet to be counted, and cuts a running total down to that.
func once(tx store.Tx, sessionID string, r *otlp.Reading) (bool, error) {
	total := float64(r.Tokens()) + r.CostUSD // a running total has only one of them
	before, counted, err := tx.Reading(sessionID, r.Hash)
	if err != nil || counted && (!r.Running || total <= before) {
		return false, err
	}
	for _, count := range [...]*int64{&r.InputTokens, &r.OutputTokens, &r.CacheReadTokens, &r.CacheWriteTokens} {
		*count = max(*count-int64(before), 0)
	}
	r.CostUSD = math.Max(r.CostUSD-before, 0)
	return true, tx.PutReading(sessionID, r.Hash, total)
}

func addReading(s *store.Session, r otlp.Reading) {
	if r.Prompt && s.Holds == proto.HoldsTelemetry {
		s.Messages++
	}
	if r.Unpriced = r.Tokens(); r.Unpriced > 0 || r.CostUSD > 0 {
		s.Evidence[r.Source] = append(s.Evidence[r.Source], proto.UsageRow{Day: r.Time.Format(time.DateOnly), Model: r.Model, Usage: r.Usage})
	} else if s.Evidence[r.Source] == nil {
		s.Evidence[r.Source] = []proto.UsageRow{}
	}
}
