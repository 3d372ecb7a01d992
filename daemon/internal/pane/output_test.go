package pane

import (
	"bytes"
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/daemon/internal/vt"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
)

func TestAPanicInTheEmulatorClearsOnlyThatScreen(t *testing.T) {
	var logged bytes.Buffer
	r := &Registry{settings: Settings{Now: time.Now, Log: slog.New(slog.NewTextHandler(&logged, nil)), Changed: func() {}}}
	r.ctx, r.cancel = context.WithCancel(t.Context())
	r.cancel() // no chores
	r.config.Store(&Config{})
	// A terminal without rows panics on its first character.
	p := &Pane{reg: r, rec: record{Size: proto.Size{Cols: 20, Rows: 2}}, term: new(vt.Terminal)}
	p.take([]byte("lost"))
	p.take([]byte("shown"))
	if got := screen.Line(p.Screen(0, 0).Lines[0]).Text(); got != "shown" || p.Offset() != 9 || !strings.Contains(logged.String(), "screen model failed") {
		t.Errorf("the pane shows %q at offset %d, and logged %.80q", got, p.Offset(), logged.String())
	}
}
