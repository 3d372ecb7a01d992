package catalog

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/proto/words"
	"github.com/purserhq/purser/server/internal/store"
)

const (
	shelfLine = 5000
	// A batch past lightBatch bytes takes one of the heavy slots, and must then keep coming.
	lightBatch = 1 << 20
	stallLimit = 30 * time.Second
	// maxAhead is how far a machine's clock is believed, so that no session stays at the top, or outstays its keeping.
	maxAhead = 24 * time.Hour
)

// ServeSync serves a stream that a machine has opened on its link, until either ends.
func (c *Catalog) ServeSync(ctx context.Context, machineID string, conn net.Conn) {
	stream := link.NewStream(conn)
	deleted, stop := c.store.Listen(store.ShelfTopic(machineID))
	defer stop()
	ctx, cancel := context.WithCancel(ctx)
	var telling sync.WaitGroup
	defer telling.Wait()
	defer conn.Close()
	defer cancel()
	err := c.sendShelf(ctx, machineID, stream)
	telling.Go(func() {
		select {
		case <-deleted:
			_ = stream.WriteLine(proto.Shelf{Stale: true}) // it may have gone
		case <-ctx.Done():
		}
	})
	for err == nil {
		err = c.serveBatch(ctx, machineID, conn, stream)
	}
	refusal, told := errors.AsType[*proto.Error](err)
	if _, gone := errors.AsType[lost](err); gone || ctx.Err() != nil {
		return
	} else if !told {
		c.log.Error("cannot take a machine's sessions", "machine", machineID, "error", err)
		refusal = proto.Errorf(proto.CodeFailed, "the server could not use its database; ask its owner to read its log")
	}
	_ = stream.WriteLine(proto.Shelf{Error: refusal}) // it may have gone
}

// lost is a failure of the stream itself.
type lost struct{ error }

func ofStream(err error) error {
	if _, ours := errors.AsType[*proto.Error](err); err == nil || ours {
		return err
	}
	return lost{err}
}

func (c *Catalog) sendShelf(ctx context.Context, machineID string, stream *link.Stream) error {
	var all []store.Shelved
	var keep time.Duration
	err := c.store.View(ctx, func(tx store.Tx) error {
		m, _, err := tx.Machine(machineID)
		if err == nil {
			all, err = tx.Shelf(machineID, m.CustodianID)
		}
		if err == nil {
			keep, err = tx.Retention()
		}
		return err
	})
	for more := true; more && err == nil; {
		line := proto.Shelf{Sessions: map[string]proto.Shelved{}, Keep: proto.Retention{Seconds: keep.Seconds()}, More: len(all) > shelfLine}
		for _, s := range all[:min(len(all), shelfLine)] {
			line.Sessions[s.ID] = s.Shelved
		}
		all, more, err = all[min(len(all), shelfLine):], line.More, ofStream(stream.WriteLine(line))
	}
	return err
}

// intake gathers a run of a batch.
type intake struct {
	bytes.Buffer
	more func(size int) error
}

func (in *intake) Write(p []byte) (int, error) {
	if err := in.more(len(p)); err != nil {
		return 0, err
	}
	return in.Buffer.Write(p)
}

func (c *Catalog) serveBatch(ctx context.Context, machineID string, conn net.Conn, stream *link.Stream) error {
	size, heavy := 0, false
	more := func(n int) error {
		if size += n; size > lightBatch && !heavy {
			select {
			case c.heavy <- struct{}{}:
				heavy = true
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return conn.SetReadDeadline(time.Now().Add(stallLimit))
	}
	defer func() {
		if _ = conn.SetDeadline(time.Time{}); heavy { // a closed connection fails the next read
			<-c.heavy
		}
	}()
	head, bulk := &intake{more: more}, &intake{more: more}
	for _, run := range [...]*intake{head, bulk} {
		if _, err := stream.ReadData(run, proto.MaxSyncBytes); err != nil {
			return ofStream(err)
		}
	}
	if err := more(lightBatch); err != nil { // unpacked, any batch may be large
		return ofStream(err)
	}
	var batch proto.SyncBatch
	text, err := c.unpacker().DecodeAll(head.Bytes(), nil)
	if err != nil || json.Unmarshal(text, &batch) != nil || max(len(batch.Parts), len(batch.Withdraw), len(batch.Strip)) > proto.MaxSyncParts {
		return errMalformed
	}
	shelf, err := c.take(ctx, machineID, batch, bulk.Bytes())
	if err != nil {
		return err
	}
	_ = conn.SetWriteDeadline(time.Now().Add(stallLimit)) // a closed connection fails the write
	return ofStream(stream.WriteLine(shelf))
}

var errMalformed = proto.Errorf(proto.CodeInvalid, "a batch of sessions is malformed; upgrade purser on this machine and on the server")

// part is a proto.SessionPart that is ready to store.
type part struct {
	proto.SessionPart
	native []byte
	chunks []store.Chunk
}

// prepare does all that it can before the transaction, and trusts the machine in nothing.
func (c *Catalog) prepare(sent proto.SessionPart, bulk []byte) (p part, err error) {
	s := sent.Session.Inert()
	if !proto.IsID(s.ID) || !strings.HasPrefix(s.ID, "s_") || s.NativeID == "" || sent.Native < 0 || sent.Native > len(bulk) || sent.Masked < 0 ||
		sent.Native > 0 && (sent.From.Offset < 0 || sent.To.Offset <= sent.From.Offset) || sent.Native == 0 && len(sent.Records) > 0 {
		return p, errMalformed
	}
	last := uint64(sent.From.Offset)
	for i, r := range sent.Records {
		if r.Seq <= last || r.Seq > uint64(sent.To.Offset) {
			return p, errMalformed
		}
		sent.Records[i], last = r.Inert(), r.Seq
	}
	if latest := c.clock.Now().Add(maxAhead); s.Updated.After(latest) {
		s.Updated = latest
	}
	s.Harness, s.Path, s.Synced, s.Shared, s.Snippet, s.Hit, s.Place, s.Withheld = strings.ToLower(s.Harness), "", "", nil, "", 0, 0, false
	sent.Session, sent.Spend = s, sound(sent.Spend)
	p = part{SessionPart: sent, native: bulk[:sent.Native]}
	p.chunks, err = c.pack(sent.Records)
	return p, err
}

func (c *Catalog) take(ctx context.Context, machineID string, batch proto.SyncBatch, bulk []byte) (proto.Shelf, error) {
	shelf, parts := proto.Shelf{Sessions: map[string]proto.Shelved{}}, make([]part, len(batch.Parts))
	for i, sent := range batch.Parts {
		var err error
		if parts[i], err = c.prepare(sent, bulk); err != nil {
			return shelf, err
		}
		bulk = bulk[sent.Native:]
	}
	return shelf, c.update(ctx, func(tx store.Tx) error {
		m, enrolled, err := tx.Machine(machineID)
		oldest, oldestErr := c.oldest(tx)
		if err = cmp.Or(err, oldestErr); err != nil {
			return err
		} else if !enrolled {
			return proto.Errorf(proto.CodeRemoved, "this machine was removed from its team")
		}
		for _, id := range batch.Withdraw {
			s, found, err := tx.Session(id)
			if shelf.Sessions[id] = (proto.Shelved{}); found && s.OwnerID == m.CustodianID && s.MachineID == m.ID {
				err = tx.DeleteSession(s, false)
			}
			if err != nil {
				return err
			}
		}
		for _, p := range parts {
			if shelf.Sessions[p.Session.ID], err = takePart(tx, m, p, slices.Contains(batch.Strip, p.Session.ID), oldest); err != nil {
				return err
			}
		}
		return nil
	})
}

func shelved(s store.Session) proto.Shelved {
	return proto.Shelved{Holds: s.Holds, Revision: s.Revision, Mark: s.Mark}
}

// takePart stores a part if it follows what there is. One that comes twice changes nothing.
func takePart(tx store.Tx, m store.Machine, p part, strip bool, oldest time.Time) (proto.Shelved, error) {
	s, found, err := tx.Session(p.Session.ID)
	deleted, deletedErr := tx.WasDeleted(p.Session.ID)
	switch err = cmp.Or(err, deletedErr); {
	case err != nil:
		return proto.Shelved{}, err
	case deleted || found && (s.OwnerID != m.CustodianID || s.Holds == proto.HoldsTelemetry):
		return proto.Shelved{Unwanted: true}, nil
	case p.Session.Updated.Before(oldest):
		return proto.Shelved{Unwanted: true, Revision: p.Revision}, nil
	case p.Native > 0 && p.From.Offset > 0 && p.From != s.Mark:
		return shelved(s), nil
	}
	masked := s.Masked
	if replaces := p.Native > 0 && p.From.Offset == 0 && p.To != s.Mark; s.Mark.Offset > 0 && (strip || replaces) {
		if err := tx.DeleteTranscript(s.ID); err != nil {
			return proto.Shelved{}, err
		}
		s.Mark, s.Generation, masked = proto.Mark{}, s.Generation+1, 0
	}
	p.Session.Place = s.Place
	s.Session, s.OwnerID, s.Revision = p.Session, m.CustodianID, p.Revision
	s.MachineID, s.Machine, s.Masked, s.Holds = m.ID, m.Name, masked, proto.HoldsSummary
	if s.Evidence == nil {
		s.Evidence = map[string][]proto.UsageRow{}
	}
	s.Evidence[fromTranscript] = p.Spend
	if !found {
		if err := tx.AddSession(&s); err != nil {
			return proto.Shelved{}, err
		} else if err := absorb(tx, &s); err != nil {
			return proto.Shelved{}, err
		}
	}
	if p.Native > 0 && p.From == s.Mark {
		if err := addRun(tx, &s, p); err != nil {
			return proto.Shelved{}, err
		}
	}
	if s.Resumable, s.Behind = s.Mark.Offset > 0, s.Mark.Offset > 0 && s.Mark.Offset != s.Bytes; s.Resumable {
		s.Holds = proto.HoldsTranscript
	}
	return shelved(s), put(tx, s)
}

func addRun(tx store.Tx, s *store.Session, p part) error {
	stored, err := tx.Words(s.ID)
	index := words.Load(stored)
	for _, r := range slices.Concat(p.Records, p.Rest) {
		index.Add(r)
	}
	if fresh := index.Take(); err == nil && len(fresh) > 0 {
		err = tx.PutWords(s.ID, append(stored, fresh...))
	}
	for i := 0; err == nil && i < len(p.chunks); i++ {
		err = tx.AddChunk(s.ID, p.chunks[i])
	}
	if s.Mark, s.Masked, s.Unindexed = p.To, s.Masked+p.Masked, s.Unindexed || index.Full; err != nil {
		return err
	}
	return tx.AddPart(s.ID, store.Part{Start: p.From.Offset, Native: p.native})
}
