package form

import (
	"strings"
	"testing"

	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/view"
)

func TestAWarningWithNoRoomIsShownBeforeEnterCounts(t *testing.T) {
	for height, presses := range map[int]int{20: 1, 5: 2} {
		submitted := false
		f := &Form{
			Fields: []Field{NewPicker("A", nil), NewPicker("B", nil), NewPicker("C", nil)}, Notes: Says(Warn("a shell")),
			Submit: func() view.Outcome {
				submitted = true
				return view.Outcome{}
			},
		}
		shown := ""
		for range presses {
			if shown = strings.Join(f.Render(40, height), "\n"); submitted {
				t.Errorf("at %d rows it was submitted early", height)
			}
			f.Commands()[keys.Accept].Run()
		}
		if !submitted || !strings.Contains(shown, "a shell") {
			t.Errorf("at %d rows, submitted is %v after:\n%s", height, submitted, shown)
		}
	}
}
