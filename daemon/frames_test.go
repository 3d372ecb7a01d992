package daemon

import (
	"testing"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

func TestFramesWaitForAcknowledgements(t *testing.T) {
	b := newBench(t)
	id := b.pane("read x; i=0; while [ $i -lt 100 ]; do echo $i; sleep 0.01; i=$((i+1)); done")
	viewer, err := b.client.Attach(t.Context(), id, proto.AttachArgs{})
	if err == nil {
		defer viewer.Close()
		err = viewer.Type([]byte("\r"))
	}
	frames := 0
	for err == nil {
		var event client.Event
		if event, err = viewer.Next(); event.Kind == proto.FrameScreen {
			frames++
		}
	}
	// The last screen is sent regardless.
	if last := viewer.Screen.Lines[22].Text(); proto.CodeOf(err) != proto.CodeExited || frames > proto.WindowFrames+1 || last != "99" {
		t.Errorf("got %d frames, the last showing %q, and then %v", frames, last, err)
	}
}

func TestASynchronizedUpdateIsShownWhole(t *testing.T) {
	b := newBench(t)
	id := b.pane(`stty -echo; read x; for i in 1 2 3 4 5 6 7 8 9; do printf '\033[?2026h\033[H%s' $i; printf '\033[2H%s\033[?2026l' $i; done; ` +
		`printf '\033[?2026h\033[Hx\033[2Hx'; exec cat`)
	viewer, err := b.client.Attach(t.Context(), id, proto.AttachArgs{})
	if err == nil {
		defer viewer.Close()
		err = viewer.Type([]byte("\r"))
	}
	if err != nil {
		t.Fatal(err)
	}
	for top := ""; top != "x"; { // an update that is never ended is shown in the end
		var event client.Event
		if event, err = viewer.Next(); err != nil {
			t.Fatal(err)
		} else if event.Kind != proto.FrameScreen {
			continue
		}
		if top = viewer.Screen.Lines[0].Text(); viewer.Screen.Lines[1].Text() != top || viewer.Ack() != nil {
			t.Fatalf("a frame shows %q over %q", top, viewer.Screen.Lines[1].Text())
		}
	}
}
