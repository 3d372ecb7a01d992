package faults

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/cmd/internal/pgtest"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

const (
	// heapSlack is what the caches of the runtime and of SQLite may add. It is 13 bytes for each of 10,000 attaches.
	heapSlack = 128 << 10
	// fullPool is more descriptors than all of SQLite's connections hold.
	fullPool = 32
)

// level is what a process holds.
type level struct {
	Goroutines, Descriptors, KeepersDescriptors int
	// Database counts the descriptors of SQLite's files apart, since its pool grows whenever requests happen to coincide.
	Database int
	Heap     uint64
}

func measure(keeper int, data string) level {
	runtime.GC() // twice, to empty the pools
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	l := level{Goroutines: runtime.NumGoroutine(), KeepersDescriptors: len(must(os.ReadDir(fmt.Sprintf("/proc/%d/fd", keeper)))), Heap: memory.HeapAlloc}
	for _, fd := range must(os.ReadDir("/proc/self/fd")) {
		if file, err := os.Readlink("/proc/self/fd/" + fd.Name()); strings.HasPrefix(file, data) {
			l.Database++
		} else if err == nil {
			l.Descriptors++
		}
	}
	return l
}

// visit attaches, and leaves in one of four ways.
func visit(ctx context.Context, who *client.Client, pane string, way int) error {
	ctx, cancel := context.WithTimeout(ctx, fleettest.Patience)
	defer cancel()
	args := proto.AttachArgs{Watch: way == 3, Size: proto.Size{Cols: 20, Rows: 2}}
	a, err := who.Attach(ctx, pane, args)
	for proto.CodeOf(err) == proto.CodeTooLarge { // the daemon has yet to hear of the last ones' ends
		a, err = who.Attach(ctx, pane, args)
	}
	if err != nil {
		return err
	}
	defer a.Close()
	if way == 0 { // gone before the first screen
		return nil
	}
	for e := (client.Event{}); e.Kind != proto.FrameScreen; {
		if e, err = a.Next(); err != nil {
			return err
		}
	}
	switch way {
	case 1:
		for err = a.Detach(); err == nil; {
			_, err = a.Next()
		}
		if proto.CodeOf(err) != proto.CodeDetached {
			return err
		}
	case 2: // gone while waiting for the keyboard
		return a.Keyboard(proto.KeyboardAsk)
	}
	return nil
}

// The daemon, the server and the viewers share a process, in which nothing else runs.
func TestTenThousandAttachesLeakNothing(t *testing.T) {
	if !alone(t, nil) {
		return
	}
	data := must(filepath.EvalSymlinks(t.TempDir()))
	team := newTeamIn(t, data)
	soakThrough(t, team, team.address, data, 10_000, 5, level{}) // 5 shares no factor with the number of ways to leave
}

func TestAttachesAcrossReplicasLeakNothing(t *testing.T) {
	if !alone(t, nil) {
		return
	}
	pg, data := pgtest.New(t), t.TempDir()
	pools := level{Goroutines: 20, Descriptors: 20, Heap: 1 << 20} // what both replicas' connections to it may come to
	team := found(t, listen(t, filepath.Join(data, "a"), pg.URL))
	soakThrough(t, team, listen(t, filepath.Join(data, "b"), pg.URL).Listen, data, 1000, 1, pools)
}

// soakThrough makes one attach in relayedEvery through the server at door, and the rest on the machine.
func soakThrough(t *testing.T, team *team, door, data string, attaches, relayedEvery int, slack level) {
	m := team.enrol(newMachine(t).serveHere(), "alpha", team.address)
	bob, r, keeper := team.member("bob", door), m.recorder("p"), m.status().KeeperPID
	must(r.share("bob"))
	soak := func(attaches int) {
		var begun atomic.Int64
		viewers, ctx := errgroup.WithContext(t.Context())
		for range 4 {
			viewers.Go(func() (err error) {
				for n := int(begun.Add(1)); n <= attaches && err == nil; n = int(begun.Add(1)) {
					if n%relayedEvery == 0 {
						err = visit(ctx, bob, client.Ref(r.Pane), n%4)
					} else {
						err = visit(ctx, m.Client, r.ID, n%4)
					}
				}
				return err
			})
		}
		check(t, viewers.Wait())
		r.awaitNoViewer()
	}

	soak(attaches / 20)
	// A reading that catches the last streams ending is high by their few goroutines, and hides no leak of thousands.
	before := measure(keeper, data)
	soak(attaches)
	fleettest.Until(t, fmt.Sprintf("a return to %+v", before), func() (bool, any) {
		now := measure(keeper, data)
		back := now.Goroutines <= before.Goroutines+slack.Goroutines && now.Descriptors <= before.Descriptors+slack.Descriptors && now.Database <= fullPool &&
			now.KeepersDescriptors <= before.KeepersDescriptors && now.Heap <= before.Heap+heapSlack+slack.Heap
		if back {
			t.Logf("before: %+v; after: %+v", before, now)
		}
		return back, fmt.Sprintf("%+v", now)
	})
	r.expect()
	m.checkAudit()
}
