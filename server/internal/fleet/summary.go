package fleet

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"unicode/utf8"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// Bounds on what a daemon can make the server hold and repeat.
const (
	maxPanes        = 10_000
	maxSummaryBytes = 8 << 20 // a machine's panes, as JSON
	maxChatBytes    = 2 << 20 // and its chats
	maxNameBytes    = proto.MaxName * utf8.UTFMax
	maxWordBytes    = 64   // a version, an OS or a state's source
	maxPathBytes    = 4096 // a directory, or a whole command line
	maxListed       = 256  // a pane's arguments, viewers or shares
	maxKinds        = 64   // that a machine's products serve
)

// summary is a machine's panes. It is never changed, and a pane that an update leaves as it was
// keeps its pointer, so comparing two summaries is cheap.
type summary struct {
	byID  map[string]*pane
	bytes int
}

type pane struct {
	proto.Pane
	bytes int
}

// with returns the summary after an update that is not trusted, and how many panes it left out.
func (s summary) with(u proto.PaneUpdate) (next summary, dropped int) {
	next.byID = make(map[string]*pane, len(s.byID))
	if !u.Reset {
		maps.Copy(next.byID, s.byID)
		next.bytes = s.bytes
	}
	gone := make(map[string]bool, len(u.Gone))
	for _, id := range u.Gone {
		gone[id] = true
		next.remove(id)
	}
	for _, reported := range u.Set {
		if gone[reported.ID] {
			continue
		}
		next.remove(reported.ID)
		p := &pane{Pane: clean(reported)}
		encoded, err := json.Marshal(p.Pane)
		if p.bytes = len(encoded); err != nil || !proto.IsID(p.ID) || len(next.byID) >= maxPanes || next.bytes+p.bytes > maxSummaryBytes {
			dropped++
			continue
		}
		if old := s.byID[p.ID]; reflect.DeepEqual(old, p) {
			p = old
		}
		next.byID[p.ID] = p
		next.bytes += p.bytes
	}
	return next, dropped
}

// is reports whether two summaries are one, without looking at their panes.
func (s summary) is(other summary) bool {
	return reflect.ValueOf(s.byID).UnsafePointer() == reflect.ValueOf(other.byID).UnsafePointer()
}

// nameIn returns the name of the pane or chat in a target, if there is one and it is known.
func (s *state) nameIn(on access.Target) string {
	if id, one := on.PaneID(); one && s.panes.byID[id] != nil {
		return s.panes.byID[id].Name
	}
	return s.chatIn(on).Name
}

// chatIn returns the chat in a target, or an empty one.
func (s *state) chatIn(on access.Target) proto.Chat {
	if id, one := on.ChatID(); one {
		if i := slices.IndexFunc(s.Chats, func(c proto.Chat) bool { return c.ID == id }); i >= 0 {
			return s.Chats[i]
		}
	}
	return proto.Chat{}
}

func (s *summary) remove(id string) {
	if p := s.byID[id]; p != nil {
		s.bytes -= p.bytes
		delete(s.byID, id)
	}
}

// clean makes a reported pane safe to show. Its machine and capabilities are the server's to say.
func clean(p proto.Pane) proto.Pane {
	p.Machine, p.MachineID, p.Caps = "", "", 0
	p.Name = proto.Clean(p.Name, maxNameBytes)
	p.Title = proto.Clean(p.Title, proto.MaxTitle)
	p.Message = proto.Clean(p.Message, proto.MaxAlert)
	p.Source = proto.Clean(p.Source, maxWordBytes)
	if p.Item = proto.Clean(p.Item, maxWordBytes); p.ClaimedBy != nil {
		p.ClaimedBy = new(proto.Clean(*p.ClaimedBy, maxNameBytes))
	}
	if p.SnoozedUntil != nil {
		p.SnoozedUntil = new(p.SnoozedUntil.UTC())
	}
	p.Keyboard = proto.Clean(p.Keyboard, maxNameBytes)
	p.Dir, p.Session = proto.Clean(p.Dir, maxPathBytes), proto.Clean(p.Session, proto.MaxTitle)
	p.Since, p.Created = p.Since.UTC(), p.Created.UTC()
	switch p.State {
	case proto.Working, proto.NeedsYou, proto.Done, proto.Failed, proto.Idle:
	default:
		p.State = proto.Unknown
	}
	room := maxPathBytes
	p.Command = cleanList(p.Command, func(arg string) string {
		arg = proto.Clean(arg, room)
		room -= len(arg)
		return arg
	})
	p.Viewers = cleanList(p.Viewers, func(name string) string { return proto.Clean(name, maxNameBytes) })
	p.Shared = cleanList(p.Shared, func(s proto.Share) proto.Share {
		s.Name = proto.Clean(s.Name, maxNameBytes)
		if s.Until != nil {
			s.Until = new(s.Until.UTC())
		}
		return s
	})
	return p
}

// cleanFacts keeps only the kinds that a product could serve, once each and in order.
func cleanFacts(reported proto.Facts) proto.Facts {
	facts := proto.Facts{Ceiling: reported.Ceiling.Implied(), HoldsCredential: reported.HoldsCredential}
	for _, kind := range reported.Kinds[:min(len(reported.Kinds), maxKinds)] {
		all, _ := access.ParseTarget(kind + ":*")
		if spelled, _ := all.Split(); spelled == kind && all.Product() {
			facts.Kinds = append(facts.Kinds, kind)
		}
	}
	for _, folder := range reported.Private[:min(len(reported.Private), maxKinds)] {
		if spelled, _ := access.ParseTarget(string(folder)); spelled != "" {
			facts.Private = append(facts.Private, spelled)
		}
	}
	slices.Sort(facts.Kinds)
	facts.Kinds = slices.Compact(facts.Kinds)
	return facts
}

func cleanList[T any](list []T, clean func(T) T) []T {
	cleaned := make([]T, min(len(list), maxListed))
	for i := range cleaned {
		cleaned[i] = clean(list[i])
	}
	return cleaned
}

// report is a proto.Report whose panes are counted as they are decoded: the three bytes "{}," make
// a struct a hundred times their size.
type report struct {
	proto.Report
	Panes *struct {
		proto.PaneUpdate
		Set paneList `json:"set"`
	} `json:"panes"`
	Chats *chatList `json:"chats"`
}

// chatList is decoded likewise, and made safe to show.
type chatList []proto.Chat

func (l *chatList) UnmarshalJSON(data []byte) error {
	room := maxChatBytes
	return decodeEach(data, proto.MaxChats, func(raw json.RawMessage) {
		var c proto.Chat
		if len(raw) <= room && json.Unmarshal(raw, &c) == nil && proto.IsID(c.ID) {
			c.Machine, c.MachineID, c.Caps = "", "", 0
			*l, room = append(*l, c.Inert()), room-len(raw)
		}
	})
}

// paneList keeps one pane more than a summary holds, so that an excess is noticed.
type paneList []proto.Pane

func (l *paneList) UnmarshalJSON(data []byte) error {
	return decodeEach(data, maxPanes+1, func(p proto.Pane) { *l = append(*l, p) })
}

// decodeEach decodes the first so many items of a list.
func decodeEach[T any](data []byte, most int, take func(T)) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if start, err := decoder.Token(); err != nil || start != nil && start != json.Delim('[') {
		return errors.New("a list was expected")
	}
	for ; decoder.More() && most > 0; most-- {
		var item T
		if err := decoder.Decode(&item); err != nil {
			return err
		}
		take(item)
	}
	return nil
}
