package near_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/purserhq/purser/proto/near"
)

func TestSuggest(t *testing.T) {
	names := []string{"alice", "bob", "Bobby", "carol"}
	for typed, want := range map[string]string{
		"alcie": "did you mean alice?", "BOB": "did you mean bob or Bobby?", "obb": "did you mean bob or Bobby?", "karoll": "did you mean carol?",
		"zed": "try alice, bob, Bobby, carol", "": "try alice, bob, Bobby, carol",
	} {
		if got := near.Suggest(typed, names, "try"); got != want {
			t.Errorf("%q gave %q", typed, got)
		}
	}
	if got := near.Suggest("zed", slices.Repeat(names, 1000), "try"); len(got) > 400 || !strings.HasSuffix(got, " more)") {
		t.Errorf("a long list came as %q", got)
	}
}
