package tui

import (
	"context"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/tui/internal/alert"
	"github.com/purserhq/purser/tui/internal/attach"
	"github.com/purserhq/purser/tui/internal/feed"
	"github.com/purserhq/purser/tui/internal/replay"
	"github.com/purserhq/purser/tui/internal/view"
	"github.com/purserhq/purser/tui/internal/wall"
)

// stage is what outlasts each owner of the terminal: the console, the wall and an attached pane.
type stage struct {
	client   *client.Client
	settings Settings
	fleets   feed.Feed
	alerts   *alert.Alerter
	// attached says that the fleet is wanted only for alerts, and each key's echo matters more.
	attached atomic.Bool
	// keyAt is when the console last had a key, in Unix milliseconds.
	keyAt atomic.Int64
}

func newStage(c *client.Client, settings Settings) *stage {
	s := &stage{client: c}
	s.alerts = alert.New(&s.fleets, os.Getenv)
	s.use(settings)
	return s
}

func (s *stage) use(settings Settings) {
	s.settings = settings
	s.alerts.Use(alert.Options{NoBell: settings.NoBell, NoDesktop: settings.NoDesktop, NoTitle: settings.NoTitle})
}

// watch keeps the fleet up to date. stop ends that, and gives the terminal its title back.
func (s *stage) watch(ctx context.Context) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		s.client.Watch(ctx, func(fleet client.Fleet) {
			s.fleets.Publish(fleet)
			rest := min(time.Duration(len(fleet.Panes))*restPerPane, maxRest)
			for range busyRests {
				select {
				case <-ctx.Done():
				case <-time.After(rest):
				}
				if !s.attached.Load() && time.Since(time.UnixMilli(s.keyAt.Load())) > keyBurst {
					break
				}
			}
		})
	})
	return func() {
		cancel()
		watching.Wait()
		if parting := s.alerts.Parting(); parting != "" {
			_, _ = os.Stdout.WriteString(parting) // a terminal that has gone needs no title
		}
	}
}

// visit is where a tour starts: at a pane, or with none on the wall.
type visit struct {
	pane  string
	watch bool
	// only and place are as in [wall.Options].
	only   []proto.Pane
	place  wall.Place
	notice string
	typed  []byte
	// replay, if it is set, is all of the tour.
	replay *view.Cue
}

// tour passes the terminal between the wall and attached panes, until the person leaves. A pane that
// was entered from the wall goes back to it.
func (s *stage) tour(ctx context.Context, v visit) (attach.Result, error) {
	if cue := v.replay; cue != nil {
		return attach.Result{}, replay.Run(ctx, replay.Options{
			Client: s.client, Pane: client.Ref(cue.Pane), In: os.Stdin, Out: os.Stdout, From: cue.From, Mark: cue.Mark, Paused: cue.Paused,
		})
	}
	for fromWall := false; ; fromWall = true {
		if v.pane != "" {
			s.attached.Store(true)
			result, err := attach.Run(ctx, attach.Options{
				Client: s.client, Pane: v.pane, Watch: v.watch, In: os.Stdin, Out: os.Stdout,
				Prefix: s.settings.Prefix, NoMouse: s.settings.NoMouse, Notice: v.notice, Alerts: s.alerts,
			})
			if s.attached.Store(false); !fromWall && !result.Wall || ctx.Err() != nil || interrupted(result, err) {
				return result, err
			}
			if v.notice, v.place.Zoomed = "", v.place.Zoomed || result.Zoom; err != nil {
				v.notice = err.Error()
			} else if !result.Wall {
				v.notice = result.Farewell
			}
			if result.Pane.ID != "" {
				v.place.Focus = client.Ref(result.Pane)
			}
		}
		left, err := wall.Run(ctx, wall.Options{
			Client: s.client, Fleets: &s.fleets, Alerts: s.alerts, In: os.Stdin, Out: os.Stdout,
			Prefix: s.settings.Prefix, NoMouse: s.settings.NoMouse, Only: v.only, Place: v.place, Notice: v.notice, Typed: v.typed,
		})
		if err != nil || !left.Attach {
			return attach.Result{Pane: left.Pane}, err
		}
		v = visit{pane: client.Ref(left.Pane), only: v.only, place: left.Place}
	}
}

// interrupted reports whether an attachment ended by a signal, or with its terminal.
func interrupted(result attach.Result, err error) bool {
	return result.Farewell != "" && proto.CodeOf(err) == proto.CodeFailed
}
