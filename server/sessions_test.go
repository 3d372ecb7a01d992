package server

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
)

// shelf is a machine's stream to the catalog.
type shelf struct {
	*link.Stream
	t *testing.T
	proto.Shelf
}

func (d *daemon) shelf() *shelf {
	conn := must(d.mux.Open())
	s := &shelf{Stream: link.NewStream(conn), t: d.t}
	check(d.t, conn.SetDeadline(time.Now().Add(patience)))
	check(d.t, s.ReadLine(&s.Shelf, proto.MaxMessage))
	return s
}

// send sends parts whose native bytes are all x.
func (s *shelf) send(batch proto.SyncBatch) (answer proto.Shelf) {
	s.t.Helper()
	native := 0
	for _, p := range batch.Parts {
		native += p.Native
	}
	check(s.t, s.WriteData(bytes.NewReader(must(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))).EncodeAll(must(json.Marshal(batch)), nil))))
	check(s.t, s.WriteData(strings.NewReader(strings.Repeat("x", native))))
	check(s.t, s.ReadLine(&answer, proto.MaxMessage))
	return answer
}

func (s *shelf) hearStale() {
	s.t.Helper()
	check(s.t, s.ReadLine(&s.Shelf, proto.MaxMessage))
	same(s.t, s.Stale, true)
}

func (s *shelf) add(parts ...proto.SessionPart) (first string) {
	s.t.Helper()
	if answer := s.send(proto.SyncBatch{Parts: parts}); answer.Error != nil {
		s.t.Fatal(answer.Error)
	}
	return parts[0].Session.ID
}

// session is the first part of a new one, with 100 tokens.
func (f *fixture) session(title string, said ...string) proto.SessionPart {
	now, id := f.clock.Now().UTC(), proto.NewID('s')
	return following(proto.SessionPart{
		Session: proto.Session{ID: id, NativeID: "native-" + id, Harness: proto.Claude, Title: title, Dir: "/srv/shop", Started: now, Updated: now},
		Spend:   []proto.UsageRow{{Day: now.Format(time.DateOnly), Model: "big", Usage: proto.Usage{InputTokens: 100, Unpriced: 100}}},
	}, said...)
}

// following is the part after p.
func following(p proto.SessionPart, said ...string) proto.SessionPart {
	p.From, p.Records, p.Native, p.Revision = p.To, nil, len(said), p.Revision+1
	for _, text := range said {
		p.Records = append(p.Records, proto.ChatRecord{Seq: uint64(p.To.Offset) + 1, Kind: proto.RecordMessage, Text: text})
		p.To = proto.Mark{Offset: p.To.Offset + 10, Sum: p.To.Sum + uint32(len(text))}
	}
	p.Session.Bytes = p.To.Offset
	return p
}

func ofSession(route, id string) string { return strings.Replace(route, "{session}", id, 1) }

func (p person) shareSession(id string, req proto.SessionShareRequest) (proto.Session, error) {
	return ask[proto.Session](p.api(), http.MethodPost, ofSession(proto.RouteSessionShares, id), req)
}

func (p person) sessions(query string) proto.SessionPage {
	return must(get[proto.SessionPage](p, proto.RouteSessions+"?"+query))
}

func (p person) titles(query string) string {
	return sorted(p.sessions(query).Sessions, func(s proto.Session) string { return s.Title })
}

func (p person) usage(query string) []proto.UsageRow {
	return must(get[[]proto.UsageRow](p, proto.RouteUsage+"?"+query))
}

func (p person) said(id, query string) string {
	return names(must(get[proto.ChatPage](p, ofSession(proto.RouteSessionRecords, id)+"?"+query)).Records, func(r proto.ChatRecord) string { return r.Text })
}

func TestListsSearchesCountsAndUsageObeyTheShares(t *testing.T) {
	f := newStillFixture(t)
	cam, hal, gil := f.keeper("cam", "lab"), f.add("hal", proto.RoleMember), f.add("gil", proto.RoleMember)
	must(f.ann.addGroup("ops", "gil"))
	lab, ids := cam.host().shelf(), map[string]string{}
	for title, share := range map[string]proto.SessionShareRequest{"private": {}, "person": {To: "hal", Continue: true}, "group": {To: "ops"}, "team": {To: "Team"}, "brief": {To: "hal", Seconds: 60}} {
		if ids[title] = lab.add(f.session(title, "the needle")); share.To != "" {
			must(cam.shareSession(ids[title], share))
		}
	}
	sees := func(p person, want string) {
		t.Helper()
		count := len(strings.Fields(want))
		for _, query := range []string{"", "q=needle", "q=nee*&person=cam&machine=lab&harness=claude&cwd=/srv"} {
			same(t, p.titles(query), want)
			same(t, p.sessions(query+"&limit=1").Total, count)
		}
		if rows := p.usage("by=person"); count > 0 && (rows[0].Sessions != count || rows[0].InputTokens != int64(100*count)) || count == 0 && len(rows) > 0 {
			t.Errorf("%s is given the usage %+v", p.Member.Name, rows)
		}
		for title, id := range ids {
			for _, route := range []string{proto.RouteSessions + "/" + id, proto.RouteSessions + "/native-" + id, ofSession(proto.RouteSessionRecords, id)} {
				if _, err := get[json.RawMessage](p, route); (err == nil) != slices.Contains(strings.Fields(want), title) {
					t.Errorf("%s asks for %s of %s: %v", p.Member.Name, route, title, err)
				}
			}
		}
	}
	sees(cam, "brief group person private team")
	sees(hal, "brief person team")
	sees(gil, "group team")
	sees(f.ann, "team")
	if s := must(get[proto.Session](hal, proto.RouteSessions+"/"+ids["person"])); s.Access != proto.MayContinue || s.Shared != nil {
		t.Errorf("hal is shown %+v", s)
	}
	f.clock.skip(time.Minute)
	must(f.ann.changeGroup("ops", proto.GroupChange{Add: []string{"hal"}, Remove: []string{"gil"}}))
	must(ask[proto.Session](cam.api(), http.MethodDelete, ofSession(proto.RouteSessionShares, ids["team"]), nil))
	sees(hal, "group person")
	sees(gil, "")
}

func TestFiltersPagesAndSnippets(t *testing.T) {
	f := newStillFixture(t)
	desk, began := f.ann.host().shelf(), f.clock.Now().UTC()
	var parts []proto.SessionPart
	for i := range 30 {
		p := f.session(fmt.Sprint("t", i), "first", fmt.Sprintf("%s Größe_%d of 支払い <b>", strings.Repeat("pad ", 50), i%3))
		p.Session.Updated, p.Session.Dir = began.Add(-time.Duration(i/10)*time.Hour), []string{"/srv/shop/web", "/srv/shopping"}[i%2]
		parts = append(parts, p)
	}
	desk.add(parts...)
	for query, want := range map[string]int{
		"q=GRÖßE+1": 10, "q=first+支払": 30, "q=t7": 1, "q=gr": 0, "q=grö*": 30, `q="first"+OR+NEAR(x)`: 0, "q=_a*": 0, "cwd=/srv/shop": 15, "cwd=/srv/shop/": 15, "cwd=/": 30, "harness=codex": 0,
		"person=bob": 0, "machine=DESK": 30, "since=" + began.Add(-time.Hour).Format(time.RFC3339Nano): 20, "until=" + began.Add(-time.Hour).Format(time.RFC3339Nano): 10,
	} {
		seen := map[string]bool{}
		for page := (proto.SessionPage{Next: -1}); page.Next != 0; {
			page = f.ann.sessions(fmt.Sprintf("%s&limit=7&after=%d", query, max(page.Next, 0)))
			for _, s := range page.Sessions {
				same(t, seen[s.ID], false)
				seen[s.ID] = true
			}
		}
		if len(seen) != want {
			t.Errorf("%s finds %d, want %d", query, len(seen), want)
		}
	}
	same(t, f.ann.usage("cwd=/srv/shop")[0].Sessions, 15)
	hit := f.ann.sessions("q=größe+t4").Sessions[0]
	same(t, fmt.Sprint(hit.Hit, hit.Snippet), "11…"+strings.Repeat("pad ", 9)+"Größe_1 of 支払い <b>")
	for _, bad := range []string{"q=%2B%2B", "since=yesterday", "limit=-1"} {
		refused(t, failure(get[proto.SessionPage](f.ann, proto.RouteSessions+"?"+bad)), proto.CodeInvalid)
	}
	refused(t, failure(get[proto.SessionPage](f.ann, proto.RouteSessions+"?limit=1001")), proto.CodeTooLarge)
}

func TestSyncTakesEachPartOnceAndInOrder(t *testing.T) {
	f := newStillFixture(t)
	machine := f.ann.host()
	desk, first := machine.shelf(), f.session("one", "a", strings.Repeat("b", 70_000), "c")
	second := following(first, "d")
	id, third := first.Session.ID, following(second, "e")
	desk.add(first, first, third, second, second)
	same(t, f.ann.said(id, "after=11"), "c d")
	same(t, f.ann.said(id, "before=11")+f.ann.said(id, "limit=2"), "ac d")
	desk.Close()
	desk = machine.shelf()
	same(t, desk.Sessions[id], proto.Shelved{Holds: proto.HoldsTranscript, Revision: second.Revision, Mark: second.To})
	same(t, f.ann.usage("")[0].InputTokens, 100)

	rewritten := first
	rewritten.To = proto.Mark{}
	desk.add(following(rewritten, "fresh"))
	same(t, f.ann.said(id, "")+"|"+f.ann.titles("q=d")+"|"+f.ann.titles("q=fresh"), "fresh||one")

	lab := f.keeper("cam", "lab").host().shelf()
	same(t, lab.send(proto.SyncBatch{Parts: []proto.SessionPart{first}, Withdraw: []string{id}}).Sessions[id], proto.Shelved{Unwanted: true})
	same(t, f.ann.said(id, ""), "fresh")
	first.Records[0].Seq = 99
	same(t, lab.send(proto.SyncBatch{Parts: []proto.SessionPart{first}}).Error.Code, proto.CodeInvalid)

	must(remove[proto.Session](f.ann, proto.RouteSessions, id))
	desk.hearStale()
	same(t, desk.send(proto.SyncBatch{Parts: []proto.SessionPart{following(rewritten, "again")}}).Sessions[id].Unwanted, true)
	same(t, f.ann.titles(""), "")
}

func TestRetentionAndAMemberWhoHasGone(t *testing.T) {
	f := newStillFixture(t)
	cam := f.keeper("cam", "lab")
	lab, old := cam.host().shelf(), f.session("old", "x")
	old.Session.Updated = old.Session.Updated.Add(-47 * time.Hour)
	must(cam.shareSession(lab.add(old), proto.SessionShareRequest{To: "team"}))
	must(cam.shareSession(lab.add(f.session("new", "x"), f.session("private", "x")), proto.SessionShareRequest{To: "team"}))
	keep := func(d time.Duration) error {
		return failure(ask[proto.Retention](f.ann.api(), http.MethodPut, proto.RouteRetention, proto.Retention{Seconds: d.Seconds()}))
	}
	refused(t, keep(90*time.Second), proto.CodeInvalid, "1h or more")
	check(t, keep(48*time.Hour))
	same(t, f.ann.titles(""), "new old")
	check(t, keep(46*time.Hour))
	lab.hearStale()
	same(t, lab.send(proto.SyncBatch{Parts: []proto.SessionPart{old}}).Sessions[old.Session.ID].Unwanted, true)
	must(ask[proto.Member](f.ann.api(), http.MethodDelete, proto.RouteMembers+"/cam?machines=remove", nil))
	check(t, f.server.catalog.Sweep(t.Context()))
	same(t, f.ann.titles("q=x"), "new")
	f.eventually("the next sweep", func() bool { f.clock.skip(47 * time.Hour); return f.ann.titles("") == "" })
}
