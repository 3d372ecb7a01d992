package daemon

import (
	"reflect"

	"github.com/purserhq/purser/proto"
)

// paneSet is the panes that someone has been told of, by id. The zero value is ready, and has never been told anything.
type paneSet struct{ byID map[string]proto.Pane }

// replace makes the set equal to panes, and returns the update that does the same to a copy of it.
func (s *paneSet) replace(panes []proto.Pane) proto.PaneUpdate {
	u := proto.PaneUpdate{Reset: s.byID == nil}
	next := make(map[string]proto.Pane, len(panes))
	for _, p := range panes {
		next[p.ID] = p
		if old, ok := s.byID[p.ID]; !ok || !reflect.DeepEqual(old, p) {
			u.Set = append(u.Set, p)
		}
	}
	for id := range s.byID {
		if _, ok := next[id]; !ok {
			u.Gone = append(u.Gone, id)
		}
	}
	s.byID = next
	return u
}
