package sessions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"time"

	"github.com/purserhq/purser/daemon/internal/native"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
)

const (
	// batchBytes keeps the server's transaction short, since a revocation may be waiting behind it.
	batchBytes = 1 << 20
	// A session that is being written is sent no more often than syncRest. After a failure the pause doubles up to syncPause.
	syncRest, syncPause = 500 * time.Millisecond, time.Minute
	answerWait          = 2 * time.Minute
	syncProblem         = "sync"
)

// syncer is the state of syncing, under the store's lock.
type syncer struct {
	// shelf is what the catalog has, and nil until it has said. shelved is closed then.
	shelf   map[string]proto.Shelved
	shelved chan struct{}
	// dirty holds the ids of the sessions that it may lack something of.
	dirty map[string]struct{}
	stir  chan struct{}
	// rounds takes a request to start afresh.
	rounds chan round
}

type round struct {
	withdraw bool
	done     chan error
}

func newSyncer() syncer {
	return syncer{shelved: make(chan struct{}), dirty: map[string]struct{}{}, stir: make(chan struct{}, 1), rounds: make(chan round)}
}

func (s *Store) changed(id string) {
	if s.choices.Sync.Send != "" {
		s.dirty[id] = struct{}{}
		poke(s.stir)
	}
}

func (c choices) forTeam(team string) proto.SyncChoice {
	if c.Team != team {
		return proto.SyncChoice{}
	}
	return c.Sync
}

// scope is a choice, with each folder also as its links resolve: a harness may name it either way.
type scope proto.SyncChoice

func scopeOf(choice proto.SyncChoice) scope {
	resolved := func(folders []string) (all []string) {
		for _, folder := range folders {
			target, _ := filepath.EvalSymlinks(folder) // it need not exist
			all = append(all, folder, cmp.Or(target, folder))
		}
		return all
	}
	return scope{Send: choice.Send, Include: resolved(choice.Include), Exclude: resolved(choice.Exclude)}
}

// allows returns what may be sent of a session.
func (c scope) allows(v *view) proto.Holding {
	if c.withholds(v) {
		return ""
	}
	return c.Send
}

// withholds reports whether a session did not begin in a folder that is included, or may have run in one that is left out.
func (c scope) withholds(v *view) bool {
	within := func(folders []string) func(string) bool {
		return func(dir string) bool {
			return slices.ContainsFunc(folders, func(folder string) bool { return native.Within(filepath.Clean(dir), folder) })
		}
	}
	excluded := within(c.Exclude)
	unsure := v.Dir == "" || len(v.file.Visited) >= native.MaxVisited
	return v.file.Withheld || len(c.Include) > 0 && !within(c.Include)(v.Dir) || len(c.Exclude) > 0 && unsure || excluded(v.Dir) || slices.ContainsFunc(v.file.Visited, excluded)
}

func beyond(held, allowed proto.Holding) bool {
	return held != "" && allowed == "" || held == proto.HoldsTranscript && allowed != held
}

// Choose stores what may be sent to a team.
func (s *Store) Choose(ctx context.Context, team string, choice proto.SyncChoice) error {
	const most = 256
	if choice.Send != "" && choice.Send != proto.HoldsSummary && choice.Send != proto.HoldsTranscript {
		return proto.Errorf(proto.CodeInvalid, "%.40q is not something to send; choose %s or %s", choice.Send, proto.HoldsSummary, proto.HoldsTranscript)
	} else if len(choice.Include)+len(choice.Exclude) > most {
		return proto.Errorf(proto.CodeTooLarge, "a choice can name %d folders; name ones above them", most)
	}
	for _, folders := range [...][]string{choice.Include, choice.Exclude} {
		for i, folder := range folders {
			if folders[i] = filepath.Clean(folder); !filepath.IsAbs(folder) {
				return proto.Errorf(proto.CodeInvalid, "%q is not an absolute path; give the whole of it", folder)
			}
		}
	}
	if err := s.ready(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	defer poke(s.stir)
	if err := s.choose(func(c *choices) { c.Sync, c.Team = choice, team }); err != nil {
		return err
	}
	for id := range s.groups {
		s.changed(id)
	}
	return nil
}

// SyncNow reads every folder, and returns when the catalog has all that it is to have. The link must be up.
func (s *Store) SyncNow(ctx context.Context, withdraw bool) error {
	if err := s.catchUp(ctx, everything); err != nil {
		return err
	}
	r := round{withdraw, make(chan error, 1)}
	select {
	case s.rounds <- r:
		return <-r.done
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// awaitShelf gives a daemon that has just started a moment to hear what the catalog has.
func (s *Store) awaitShelf(ctx context.Context) {
	s.mu.Lock()
	chosen := s.choices.Team != ""
	if s.mu.Unlock(); chosen {
		select {
		case <-s.shelved:
		case <-ctx.Done():
		case <-time.After(2 * time.Second):
		}
	}
}

// Sync keeps a team's catalog up to date until ctx ends. open gives a stream on the machine's link. Until a
// choice has been made for that team, it opens none.
func (s *Store) Sync(ctx context.Context, team string, open func() (net.Conn, error)) {
	if s.ready(ctx) != nil {
		return
	}
	var asked *round
	for pause := time.Second; ctx.Err() == nil; {
		s.mu.Lock()
		chosen := s.choices.Team == team
		s.mu.Unlock()
		var err error
		if chosen {
			if asked, err = s.syncOn(ctx, team, open, asked); asked != nil {
				continue
			}
		} else if asked != nil {
			asked.done <- nil
		}
		var again <-chan time.Time
		stir := s.stir
		if asked = nil; err != nil && ctx.Err() == nil {
			s.mu.Lock()
			s.complain(syncProblem, fmt.Errorf("sessions are not being synced: %w", err))
			s.mu.Unlock()
			again, stir, pause = time.After(pause), nil, min(2*pause, syncPause)
		}
		select {
		case <-ctx.Done():
		case <-again:
		case <-stir:
		case r := <-s.rounds:
			asked = &r
		}
	}
	if asked != nil {
		asked.done <- errLinkLost
	}
}

var errLinkLost = proto.Errorf(proto.CodeUnreachable, "the link to the server was lost; the sync goes on by itself when it is back")

// syncOn serves a round, if one was asked for, and goes on until the stream fails or another round is.
func (s *Store) syncOn(ctx context.Context, team string, open func() (net.Conn, error), asked *round) (next *round, err error) {
	x := &sender{Store: s, team: team, proved: map[string]string{}}
	if x.conn, err = open(); err == nil {
		defer x.conn.Close()
		defer context.AfterFunc(ctx, func() { x.conn.Close() })()
		x.stream = link.NewStream(x.conn)
		x.packer, err = newPacker(nil)
	}
	if err == nil {
		err = x.hearShelf()
	}
	for withdraw := asked != nil && asked.withdraw; ; withdraw = false {
		if err == nil {
			err = x.pass(withdraw)
		}
		if _, refusal := errors.AsType[*proto.Error](err); err != nil && !refusal {
			err = errLinkLost
		}
		if asked != nil {
			asked.done <- err
		}
		if asked = nil; err != nil {
			return nil, err
		}
		if next = x.awaitWork(ctx); next != nil || ctx.Err() != nil {
			return next, ctx.Err()
		} else if x.stale {
			return &round{done: make(chan error, 1)}, nil
		}
	}
}

// awaitWork rests, and then returns when something is dirty or the catalog has spoken. A round does not wait.
func (x *sender) awaitWork(ctx context.Context) *round {
	spoke := make(chan struct{})
	_ = x.conn.SetDeadline(time.Time{}) // a closed connection fails the read
	var heard error
	go func() {
		defer close(spoke)
		_, heard = x.stream.NextFrame()
	}()
	defer func() {
		_ = x.conn.SetReadDeadline(time.Unix(1, 0))
		<-spoke
		timeout, ok := errors.AsType[net.Error](heard)
		x.stale = x.stale || !ok || !timeout.Timeout()
	}()
	var stirred, told chan struct{}
	for rested := time.After(syncRest); ; {
		select {
		case r := <-x.rounds:
			return &r
		case <-rested:
			if stirred, told = x.stir, spoke; x.stale {
				return nil
			}
		case <-stirred:
			return nil
		case <-told:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}
