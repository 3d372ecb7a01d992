package sessions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/purserhq/purser/daemon/internal/native"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
)

const maxBeside = 10_000

func newPacker(w io.Writer) (*zstd.Encoder, error) {
	return zstd.NewWriter(w, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
}

// Recount brings a session's count of the files beside it up to date. That of an import stays its original's.
func (s *Store) Recount(session proto.Session) proto.Session {
	if session.Harness == proto.Claude && !s.Imported(session) {
		session.Beside = len(beside(session.Path))
	}
	return session
}

// Export sends a session's files as proto.OpSessionExport has them. The destination knows from the count if there are more.
func Export(session proto.Session, to *link.Stream) error {
	names := beside(session.Path)
	for _, name := range names[:min(len(names), maxBeside)] {
		file, err := os.Open(filepath.Join(strings.TrimSuffix(session.Path, ".jsonl"), name))
		if err != nil {
			continue // the destination counts what is missing
		}
		if err = to.WriteJSON(proto.FrameItem, proto.TextArgs{Text: name}); err == nil {
			err = to.WriteData(file)
		}
		if file.Close(); err != nil {
			return err
		}
	}
	file, err := os.Open(session.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	if native.IsPacked(file) {
		return to.WriteData(file)
	}
	r, w := io.Pipe()
	packed := make(chan struct{})
	go func() {
		defer close(packed)
		packer, err := newPacker(w)
		if err == nil {
			_, err = packer.ReadFrom(file)
			err = cmp.Or(err, packer.Close())
		}
		w.CloseWithError(err)
	}()
	err = to.WriteData(r)
	r.Close()
	<-packed
	return err
}

// CheckSize refuses a session that is too large to be continued.
func CheckSize(session proto.Session) error {
	if session.Bytes > maxFile {
		return errTooLarge()
	}
	return nil
}

func errTooLarge() error {
	return proto.Errorf(proto.CodeTooLarge, "the session is over the limit of %d GiB, so nothing was written; resume it where it ran", maxFile>>30)
}

// arrival is a session that is received. It is held to the limits whatever its source said of it.
type arrival struct {
	dir    string
	beside []string
	// most bounds the bytes that arrive, and those of the transcript when it is unpacked.
	most int64
	// needs is how many files beside it the new session would be given, if any are sent.
	needs int
}

func (a *arrival) receive(from *link.Stream) error {
	for room := a.most; ; {
		path := filepath.Join(a.dir, "session")
		kind, err := from.NextFrame()
		if err != nil {
			return err
		} else if kind == proto.FrameItem {
			var name proto.TextArgs
			_, payload, err := from.ReadFrame(proto.MaxRequest)
			if err = cmp.Or(err, json.Unmarshal(payload, &name)); err != nil {
				return err
			} else if top, _, _ := strings.Cut(filepath.Clean(name.Text), "/"); !slices.Contains(besideDirs[:], top) {
				return proto.Errorf(proto.CodeInvalid, "the source sent %.80q, which is not one of a session's files; nothing was written", name.Text)
			} else if max(a.needs, len(a.beside)+1) > maxBeside {
				return proto.Errorf(proto.CodeTooLarge, "the session has over %d files beside it, which is the limit, so nothing was written; remove some, or resume it where it ran", maxBeside)
			}
			path, a.beside = filepath.Join(a.dir, name.Text), append(a.beside, name.Text)
		}
		if err := create(path, func(w io.Writer) error {
			size, err := from.ReadData(w, room)
			if room -= size; room < 0 {
				return errTooLarge()
			}
			return err
		}); err != nil || kind != proto.FrameItem {
			return err
		}
	}
}

func (a *arrival) summarise(ctx context.Context, f *native.File) (native.Summary, error) {
	digest := native.NewDigest(0)
	err := cmp.Or(digest.Read(f, func() bool { return ctx.Err() == nil && f.Mark.Offset <= a.most }), ctx.Err())
	source := digest.Summary()
	switch {
	case err != nil:
		err = fmt.Errorf("reading the session: %w", err)
	case f.Mark.Offset > a.most:
		err = errTooLarge()
	case source.Messages == 0:
		err = proto.Errorf(proto.CodeRefused, "the session has no message yet, so there is nothing to continue")
	}
	return source, err
}

// Continue writes the session that arrives on a stream as a new one, in a place. undo takes that back.
func (s *Store) Continue(ctx context.Context, args proto.ContinueArgs, place native.Place, from *link.Stream) (c proto.Continued, undo func(), err error) {
	dir, remove, err := s.spool(ctx)
	if err != nil {
		return c, nil, err
	}
	defer remove()
	a := arrival{dir: dir, most: maxFile}
	if args.From.Harness == place.Harness {
		a.needs = args.From.Beside
	}
	if err := a.receive(from); err != nil {
		return c, nil, err
	}
	f, err := native.Open(filepath.Join(dir, "session"), &s.read)
	if err != nil {
		return c, nil, err
	}
	defer f.Close()
	source, err := a.summarise(ctx, f)
	if err != nil {
		return c, nil, err
	}
	missed := proto.Loss{What: "files that were kept beside the transcript", Count: max(args.From.Beside-len(a.beside), 0)}
	partial := missed.Count > 0
	if source.Harness != place.Harness { // a long result is whole only in its file
		partial = partial || slices.ContainsFunc(a.beside, func(name string) bool { return !strings.HasPrefix(name, "subagents/") })
		missed.Count, a.beside = missed.Count+len(a.beside), nil
	}
	write := func(w io.Writer) error {
		report, err := native.Write(w, f, source, place)
		report.Drop(missed.What, missed.Count, partial)
		c = outcome(report, args.From, source.Harness == place.Harness)
		return err
	}
	if args.Lossless {
		if err := write(io.Discard); err != nil {
			return c, nil, err
		} else if len(c.Dropped) > 0 || c.Masked > 0 {
			return c, nil, proto.Errorf(proto.CodeRefused, "nothing was written, since this would lose %s; leave out --lossless to continue all the same", c.Losses())
		}
	}
	began := origin{From: proto.Clean(args.From.ID, proto.MaxName), At: s.settings.Now().UTC().Truncate(time.Millisecond), Ran: append(source.Visited, source.Dir), Withheld: args.From.Withheld}
	if v, err := s.find(ctx, args.From.ID); err == nil { // which knows of the sessions before that
		began.Ran = append(slices.Clone(v.file.Visited), v.Dir)
	}
	if undo, err = s.land(a, place.Path, began, write); err == nil {
		err = s.catchUp(ctx, everything)
	}
	if err == nil {
		c.Session, err = s.Get(ctx, place.ID)
	}
	if err != nil {
		undo()
	}
	return c, undo, err
}

func outcome(report native.Report, from proto.Session, sameHarness bool) proto.Continued {
	if from.Withheld {
		report.Notes = append(report.Notes, "its source is kept out of the catalog, and so is this")
	}
	if from.Behind {
		report.Drop("the latest turns, which the catalog does not have", 1, true)
	}
	c := proto.Continued{Fidelity: proto.FidelityConverted, Dropped: append([]proto.Loss{}, report.Dropped...), Masked: from.Masked, Notes: report.Notes}
	if report.Partial || c.Masked > 0 {
		c.Fidelity = proto.FidelityPartial
	} else if sameHarness {
		c.Fidelity = proto.FidelityExact
	}
	return c
}

// land puts a new session's files in its harness's folder. The transcript appears last, and whole.
func (s *Store) land(a arrival, path string, from origin, write func(io.Writer) error) (undo func(), err error) {
	rest, draft := strings.TrimSuffix(path, ".jsonl"), path+".purser-part"
	undo = func() {
		_, _, _ = os.Remove(draft), os.Remove(path), os.RemoveAll(rest) // all three have a new id in their names
		s.want(path)
	}
	for _, name := range a.beside {
		err = errors.Join(err, create(filepath.Join(rest, name), func(w io.Writer) error {
			file, err := os.Open(filepath.Join(a.dir, name))
			if err == nil {
				_, err = io.Copy(w, file)
				file.Close()
			}
			return err
		}))
	}
	if err = cmp.Or(err, create(draft, write)); err != nil {
		return undo, fmt.Errorf("writing the session: %w; check the folder's permissions, and the space on the disk", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	err = s.choose(func(c *choices) {
		maps.DeleteFunc(c.Written, func(other string, _ origin) bool { return !exists(other) && s.called(native.IDInName(other)) == nil })
		if c.Written == nil {
			c.Written = map[string]origin{}
		}
		from.Inherited = sizeOf(draft)
		c.Written[path] = from
		for _, name := range slices.DeleteFunc(a.beside, func(name string) bool { return !isCandidate(name) }) {
			c.Written[filepath.Join(rest, name)] = origin{Inherited: sizeOf(filepath.Join(rest, name))}
		}
	})
	if err == nil {
		err = move(draft, path)
	}
	return undo, err
}

func sizeOf(path string) int64 {
	if info, err := os.Stat(path); err == nil {
		return info.Size()
	}
	return 0
}
