package transfer

import (
	"slices"
	"testing"
	"time"
)

func TestOnlyAbandonedStagesAreSwept(t *testing.T) {
	dir, old := folder(t, nil), time.Now().Add(-abandonedAfter-time.Hour)
	names := map[string]string{"lookalike": stagePrefix + "notes", "link": stagePrefix + key("link")[:16]}
	for _, dest := range []string{"abandoned", "recent", "busy", "resumed"} {
		s, err := openStage(t.Context(), dir, dest)
		must(t, err)
		must(t, s.root.WriteFile(arriving, []byte("part"), 0o600))
		if names[dest] = s.name; dest == "busy" {
			defer s.close()
		} else {
			s.close()
		}
	}
	must(t, dir.Mkdir(names["lookalike"], 0o700))
	must(t, dir.Symlink(names["lookalike"], names["link"]))
	for dest, name := range names {
		if dest != "recent" {
			must(t, dir.Chtimes(name, old, old))
		}
	}
	s, err := openStage(t.Context(), dir, "resumed")
	must(t, err)
	defer s.close()
	left := entries(t, dir)
	for dest, name := range names {
		if stays := slices.Contains(left, name); stays == (dest == "abandoned") {
			t.Errorf("the %s one's staying is %t", dest, stays)
		}
	}
	if _, err := s.root.Stat(arriving); err != nil {
		t.Errorf("what could be resumed was lost: %v", err)
	}
}
