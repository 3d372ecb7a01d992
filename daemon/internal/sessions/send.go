package sessions

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/purserhq/purser/daemon/internal/native"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
)

// sender is one stream to the catalog.
type sender struct {
	*Store
	conn   net.Conn
	stream *link.Stream
	packer *zstd.Encoder
	team   string
	keep   time.Duration
	// stale says that the catalog has changed since it said what it has.
	stale bool
	// proved has, by session, the Key of the entry whose file was found to begin with what the catalog has.
	proved map[string]string

	batch  proto.SyncBatch
	native []byte
	weight int
}

func (x *sender) hear() (shelf proto.Shelf, err error) {
	_ = x.conn.SetDeadline(time.Now().Add(answerWait)) // a closed connection fails the read
	if err = x.stream.ReadLine(&shelf, proto.MaxMessage); shelf.Stale && !x.stale {
		x.stale = true
		return x.hear()
	} else if err == nil && shelf.Error != nil {
		err = proto.Errorf(shelf.Error.Code, "%s", proto.Clean(shelf.Error.Message, proto.MaxAlert))
	}
	return shelf, err
}

func (x *sender) hearShelf() error {
	all := map[string]proto.Shelved{}
	for more := true; more; {
		shelf, err := x.hear()
		if err != nil {
			return err
		}
		maps.Copy(all, shelf.Sessions)
		more, x.keep = shelf.More, time.Duration(shelf.Keep.Seconds*float64(time.Second))
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.shelf == nil {
		close(x.shelved)
	}
	x.shelf = all
	for id := range x.groups {
		x.dirty[id] = struct{}{}
	}
	return nil
}

// pass sends what is dirty, oldest first, which is the order that the catalog's index takes best.
func (x *sender) pass(withdraw bool) error {
	x.mu.Lock()
	var views []*view
	for id := range x.dirty {
		if g := x.groups[id]; g != nil && g.view != nil {
			views = append(views, g.view)
		}
	}
	clear(x.dirty)
	choice := x.choices.forTeam(x.team)
	x.mu.Unlock()
	slices.SortFunc(views, func(a, b *view) int { return cmp.Compare(a.rank, b.rank) })
	scope := scopeOf(choice)
	for _, v := range views {
		if err := x.send(v, scope.allows(v), withdraw, choice); errors.Is(err, errChoiceChanged) {
			return nil // which has made all dirty again
		} else if err != nil {
			return err
		}
	}
	if err := x.flush(choice); !errors.Is(err, errChoiceChanged) {
		return err
	}
	return nil
}

func (x *sender) held(id string) proto.Shelved {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.shelf[id]
}

// send adds to the batch what the catalog lacks of a session, and sends each batch that is full.
func (x *sender) send(v *view, allowed proto.Holding, withdraw bool, choice proto.SyncChoice) error {
	held, part := x.held(v.ID), proto.SessionPart{Session: v.Session, Spend: v.spend, Revision: v.revision}
	switch {
	case withdraw && beyond(held.Holds, allowed) && allowed == "":
		x.batch.Withdraw = append(x.batch.Withdraw, v.ID)
	case withdraw && beyond(held.Holds, allowed):
		x.batch.Strip, x.batch.Parts = append(x.batch.Strip, v.ID), append(x.batch.Parts, part)
	case allowed == "" || v.Messages == 0 || held.Unwanted && cmp.Or(held.Revision, v.revision) == v.revision || x.keep > 0 && x.settings.Now().Sub(v.Updated) > x.keep:
	case allowed == proto.HoldsTranscript && held.Mark != v.file.Mark:
		return x.sendRuns(v, held.Mark, part, choice)
	case held.Revision != v.revision:
		x.batch.Parts = append(x.batch.Parts, part)
	}
	if max(len(x.batch.Parts), len(x.batch.Withdraw)) >= proto.MaxSyncParts {
		return x.flush(choice)
	}
	return nil
}

// sendRuns goes on from where the catalog's copy ends, if the file still begins with that, and otherwise starts again.
func (x *sender) sendRuns(v *view, from proto.Mark, part proto.SessionPart, choice proto.SyncChoice) error {
	f, err := x.open(v)
	if err != nil {
		return nil //nolint:nilerr // it has gone, and the scanner is about to hear so
	}
	defer f.Close()
	if x.proved[v.ID] == v.file.Key {
		err = f.Jump(from)
	} else if from.Offset <= v.file.Mark.Offset {
		_, err = f.Reach(from)
	}
	delete(x.proved, v.ID)
	for err == nil && f.Mark.Offset < v.file.Mark.Offset {
		var run native.Run
		part.From = f.Mark
		if run, err = v.file.Run(f, batchBytes-x.weight); err != nil || f.Mark == part.From {
			break
		}
		before := len(x.native)
		x.native, x.weight = x.packer.EncodeAll(run.Lines, x.native), x.weight+len(run.Lines)
		part.To, part.Records, part.Rest, part.Native, part.Masked = f.Mark, run.Records, run.Rest, len(x.native)-before, run.Masked
		if x.batch.Parts = append(x.batch.Parts, part); x.weight >= batchBytes || len(x.batch.Parts) >= proto.MaxSyncParts {
			if err := x.flush(choice); err != nil || x.held(v.ID).Mark != f.Mark {
				return err
			}
		}
	}
	if f.Mark == v.file.Mark && time.Since(v.Updated) < tailLife {
		x.proved[v.ID] = v.file.Key
	} else if f.Mark != v.file.Mark { // it is not the file that was indexed
		x.want(v.file.Path)
	}
	return nil
}

var errChoiceChanged = errors.New("what may be sent has changed")

// flush sends the batch, unless the choice that it was made under no longer stands.
func (x *sender) flush(choice proto.SyncChoice) error {
	batch, bulk := x.batch, x.native
	x.batch, x.native, x.weight = proto.SyncBatch{}, nil, 0
	x.mu.Lock()
	now := x.choices.forTeam(x.team)
	x.complain(syncProblem, nil)
	x.mu.Unlock()
	if now.Send != choice.Send || !slices.Equal(now.Include, choice.Include) || !slices.Equal(now.Exclude, choice.Exclude) {
		clear(x.proved)
		return errChoiceChanged
	} else if len(batch.Parts)+len(batch.Withdraw) == 0 {
		return nil
	}
	head, err := json.Marshal(batch)
	if err != nil {
		return err
	}
	head = x.packer.EncodeAll(head, nil)
	_ = x.conn.SetDeadline(time.Now().Add(answerWait + time.Duration(len(bulk)>>15)*time.Second)) // a slow link has 32 KiB a second
	if err := cmp.Or(x.stream.WriteData(bytes.NewReader(head)), x.stream.WriteData(bytes.NewReader(bulk))); err != nil {
		return err
	}
	shelf, err := x.hear()
	x.partsSent.Add(int64(len(batch.Parts)))
	x.bytesSent.Add(int64(len(head) + len(bulk)))
	x.mu.Lock()
	defer x.mu.Unlock()
	maps.Copy(x.shelf, shelf.Sessions)
	for _, part := range batch.Parts {
		if now := x.shelf[part.Session.ID]; part.Native > 0 && now.Mark != part.To && !now.Unwanted && err == nil { // the catalog's copy changed meanwhile
			delete(x.proved, part.Session.ID)
			x.changed(part.Session.ID)
		}
	}
	return err
}
