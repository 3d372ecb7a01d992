package store

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/words"
)

// The index has a session's words, and a tag for each thing that a listing can be narrowed by, down to who may see it. So a
// page costs the same whether its caller may see all sessions or few. What the index finds is checked against the tables.

const (
	tagAudience = 'a'
	tagPerson   = 'p'
	tagMachine  = 'm'
	tagHarness  = 'h'
	tagFolder   = 'f'
	tagHolds    = 'k'
)

func tag(kind byte, value string) string {
	sum := sha256.Sum256([]byte(value))
	return "_" + string(kind) + hex.EncodeToString(sum[:10])
}

func (s Session) personKey() string { return cmp.Or(NameKey(s.Stranger), s.OwnerID) }

// index has searches find a session at its place, and no longer at the one that it had.
func (t Tx) index(s Session, was int64) error {
	stored, err := t.Words(s.ID)
	if err != nil {
		return err
	}
	audiences, err := all(t, oneColumn[string], `SELECT to_id FROM session_shares WHERE session_id = $1`, s.ID)
	if err = cmp.Or(err, t.unindex(was)); err != nil {
		return err
	}
	doc := append(words.Of(words.About(s.Session)), tag(tagPerson, s.personKey()), tag(tagMachine, cmp.Or(s.MachineID, NameKey(s.Machine))), tag(tagHarness, s.Harness), tag(tagHolds, string(s.Holds)))
	for _, id := range append(audiences, s.OwnerID) {
		doc = append(doc, tag(tagAudience, id))
	}
	for dir, depth := path.Clean(s.Dir), 0; path.IsAbs(dir) && depth < 64; dir, depth = path.Dir(dir), depth+1 {
		if doc = append(doc, tag(tagFolder, dir)); dir == "/" {
			break
		}
	}
	return t.exec(`INSERT INTO session_index (rowid, doc) VALUES ($1, `+t.engine.document("$2")+`)`, s.Place, string(words.List(stored))+strings.Join(doc, " "))
}

func (t Tx) unindex(place int64) error {
	if place == unplaced {
		return nil
	}
	return t.exec(`DELETE FROM session_index WHERE rowid = $1`, place)
}

// Filter is a proto.SessionFilter for one member at one time.
type Filter struct {
	proto.SessionFilter
	Holds    proto.Holding
	MemberID string
	Now      time.Time
}

// statement gathers a query's arguments as its text names them.
type statement struct{ args []any }

func (q *statement) arg(value any) string {
	q.args = append(q.args, value)
	return "$" + strconv.Itoa(len(q.args))
}

// visible is the rule on who sees a session s.
func (q *statement) visible(f Filter) string {
	member := q.arg(f.MemberID)
	return `(s.owner_id = ` + member + ` OR EXISTS (SELECT 1 FROM session_shares h WHERE h.session_id = s.id AND (h.expires_at = 0 OR h.expires_at > ` + q.arg(micros(f.Now)) + `)
		AND (h.to_id IN (` + member + `, 'team') OR h.to_id IN (SELECT group_id FROM group_members WHERE member_id = ` + member + `))))`
}

// keys returns what a filter's person and machine may each be stored as: the id of whoever has that name, or the name itself.
func (t Tx) keys(f Filter) (people, machines []string, err error) {
	lookUp := func(table, ref string) ([]string, error) {
		ids, err := all(t, oneColumn[string], `SELECT id FROM `+table+` WHERE name_key = $1`, NameKey(ref))
		return append(ids, NameKey(ref)), err
	}
	if f.Person != "" {
		people, err = lookUp("members", strings.TrimPrefix(f.Person, "user:"))
	}
	if f.Machine != "" && err == nil {
		machines, err = lookUp("machines", f.Machine)
	}
	return people, machines, err
}

type term = words.Term

// spell writes in an index's own language that a row has a term of every set. No word or tag has a quote.
func spell(sets [][]term, quote, prefix, or, and string) string {
	clauses := make([]string, len(sets))
	for i, set := range sets {
		terms := make([]string, len(set))
		for j, t := range set {
			if terms[j] = quote + t.Word + quote; t.Prefix {
				terms[j] += prefix
			}
		}
		clauses[i] = "(" + strings.Join(terms, or) + ")"
	}
	return strings.Join(clauses, and)
}

// Search returns the newest sessions that match, from below a place, and counts them up to most.
func (t Tx) Search(f Filter, terms []words.Term, below int64, limit, most int) (found []Session, total int, err error) {
	audiences, err := t.Audiences(f.MemberID)
	if err != nil {
		return nil, 0, err
	}
	people, machines, err := t.keys(f)
	if err != nil {
		return nil, 0, err
	}
	var match [][]term
	anyOf := func(kind byte, values ...string) {
		var tags []term
		for _, value := range slices.DeleteFunc(values, func(value string) bool { return value == "" || value == "." }) {
			tags = append(tags, term{Word: tag(kind, value)})
		}
		if len(tags) > 0 {
			match = append(match, tags)
		}
	}
	for _, word := range terms {
		match = append(match, []term{word})
	}
	anyOf(tagAudience, audiences...)
	anyOf(tagPerson, people...)
	anyOf(tagMachine, machines...)
	anyOf(tagHarness, strings.ToLower(f.Harness))
	anyOf(tagHolds, string(f.Holds))
	anyOf(tagFolder, path.Clean(f.Dir))
	if below = cmp.Or(below, math.MaxInt64); !f.Until.IsZero() {
		below = min(below, placeAt(f.Until))
	}
	var q statement
	const from = ` FROM session_index CROSS JOIN sessions s ` // which has SQLite begin with the index
	where := `WHERE s.place = session_index.rowid AND ` + t.engine.match(&q, match) + ` AND session_index.rowid < ` + q.arg(below) +
		` AND session_index.rowid >= ` + q.arg(placeAt(f.Since)) + ` AND ` + q.visible(f) + ` ORDER BY session_index.rowid DESC LIMIT ` + q.arg(max(most, limit+1))
	places, err := all(t, oneColumn[int64], `SELECT s.place`+from+where, q.args...)
	if err != nil || len(places) == 0 {
		return nil, 0, err
	}
	var page statement
	var wanted []string
	for _, place := range places[:min(len(places), limit)] {
		wanted = append(wanted, page.arg(place))
	}
	found, err = t.sessionsWhere(`s.place IN (`+strings.Join(wanted, ", ")+`) ORDER BY s.place DESC`, page.args...)
	return found, len(places), err
}

// Usage totals the sessions that match, by any of person, machine, model and day.
func (t Tx) Usage(f Filter, by []string) ([]proto.UsageRow, error) {
	people, machines, err := t.keys(f)
	if err != nil {
		return nil, err
	}
	var q statement
	first, last := f.Days()
	where := q.visible(f) + ` AND x.day >= ` + q.arg(first) + ` AND x.day <= ` + q.arg(last)
	among := func(column string, keys []string) {
		if len(keys) > 0 {
			where += ` AND ` + column + ` IN (` + q.arg(keys[0]) + `, ` + q.arg(keys[len(keys)-1]) + `)`
		}
	}
	among(`CASE WHEN s.stranger = '' THEN s.owner_id ELSE LOWER(s.stranger) END`, people)
	among(`CASE WHEN s.machine_id = '' THEN LOWER(s.machine_name) ELSE s.machine_id END`, machines)
	if f.Harness != "" {
		where += ` AND s.harness = ` + q.arg(strings.ToLower(f.Harness))
	}
	if folder := strings.TrimSuffix(path.Clean(f.Dir), "/") + "/"; f.Dir != "" {
		where += ` AND SUBSTR(s.cwd || '/', 1, ` + strconv.Itoa(len([]rune(folder))) + `) = ` + q.arg(folder) + ` AND s.cwd <> ''`
	}
	var columns []string
	for _, group := range [...][2]string{{"person", personName}, {"machine", machineName}, {"model", "x.model"}, {"day", "x.day"}} {
		if columns = append(columns, group[1]); !slices.Contains(by, group[0]) {
			columns[len(columns)-1] = "''"
		}
	}
	return all(t, func(r *proto.UsageRow) []any {
		return []any{&r.Person, &r.Machine, &r.Model, &r.Day, &r.Sessions, &r.InputTokens, &r.OutputTokens, &r.CacheReadTokens, &r.CacheWriteTokens, &r.CostUSD, &r.Unpriced}
	}, `SELECT `+strings.Join(columns, ", ")+`, COUNT(DISTINCT s.id), SUM(x.input), SUM(x.output), SUM(x.cache_read), SUM(x.cache_write), SUM(x.cost), SUM(x.unpriced)
		FROM sessions s CROSS JOIN session_usage x`+withNames+`WHERE x.session_id = s.id AND `+where+` GROUP BY 1, 2, 3, 4`, q.args...)
}
