package auditlog

import (
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"

	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/tui/internal/keys"
	"github.com/purserhq/purser/tui/internal/view"
)

// page is what a read gives of a log that ends at newest.
func page(newest uint64) (entries []audit.Entry) {
	for seq := newest; seq > 0 && len(entries) < audit.DefaultLimit; seq-- {
		entries = append(entries, audit.Entry{Seq: seq})
	}
	return entries
}

func TestNewEntriesLeaveNoHoleAndNoJump(t *testing.T) {
	v := New(new(view.Env))
	for _, step := range []struct {
		newest, selected uint64
		kept             int
		older            bool
	}{
		{5, 5, 5, false},
		{9, 9, 9, false},       // the top follows the newest
		{203, 202, 203, false}, // and below it the cursor stays
		{204, 202, 204, false},
		{1000, 998, 200, true}, // too far on to join up
	} {
		if v.takeNewest(page(step.newest)); step.newest == 203 {
			v.table.Move(keys.Down)
		}
		if e, _ := v.table.Selected(); e.Seq != step.selected || len(v.entries) != step.kept || v.older != step.older {
			t.Errorf("at %d: %d is selected of %d, and older is %v", step.newest, e.Seq, len(v.entries), v.older)
		}
	}
}

func TestACommandIsSpelledOut(t *testing.T) {
	text := ansi.Strip(strings.Join(detail(audit.Entry{Command: []string{"sh", "a b", "\x1b[2Jx\u202e"}, Dir: "/tmp/\r"}).Render(80, 30), "\n"))
	if !strings.Contains(text, `sh "a b" "\x1b[2Jx\u202e"`) || !strings.Contains(text, `"/tmp/\r"`) {
		t.Errorf("the entry is\n%s", text)
	}
}
