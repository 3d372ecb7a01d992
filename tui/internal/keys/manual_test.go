package keys_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/purserhq/purser/tui/internal/keys"
)

var update = flag.Bool("update", false, "write the key reference into the manual")

func TestTheManualListsTheKeys(t *testing.T) {
	const path, marker = "../../../docs/console.md", "<!-- The rest is generated: make docs -->\n"
	manual, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(manual), marker)
	want := prose + marker
	for _, scope := range append(keys.Listed(), keys.InPalette, keys.Prefixed, keys.Picking, keys.Watching, keys.Scrolling) {
		want += fmt.Sprintf("\n| %s | | action |\n| --- | --- | --- |\n", scope)
		for _, b := range keys.In(scope) {
			var spelled []string
			for _, key := range b.Keys {
				spelled = append(spelled, "`"+keys.Spell(key)+"`")
			}
			action := "`" + string(b.Action) + "`"
			if b.Fixed() {
				action = "fixed"
			}
			want += fmt.Sprintf("| %s | %s | %s |\n", strings.Join(spelled, " "), b.Help, action)
		}
	}
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(manual) != want {
		t.Error("the key reference in docs/console.md is stale; run make docs")
	}
}
