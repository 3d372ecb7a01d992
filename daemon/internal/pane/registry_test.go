package pane

import (
	"strings"
	"testing"

	"github.com/purserhq/purser/proto"
)

// Starting that many would take a minute under the race detector, so they are only counted.
func TestAPaneTooManyIsToldTheLimit(t *testing.T) {
	r := &Registry{panes: make([]*Pane, 2000)}
	if _, err := r.Start(t.Context(), proto.NewArgs{}, Maker{}); proto.CodeOf(err) != proto.CodeTooLarge || !strings.Contains(err.Error(), "2000 panes") {
		t.Error(err)
	}
}
