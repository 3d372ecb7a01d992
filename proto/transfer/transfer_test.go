package transfer

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
)

type frame struct {
	kind    proto.FrameKind
	payload []byte
}

// tape is a stream that is written whole and then read. At its end it is a lost connection.
type tape []frame

func (t *tape) WriteFrame(kind proto.FrameKind, payload []byte) error {
	*t = append(*t, frame{kind, append([]byte{}, payload...)})
	return nil
}

func (t *tape) ReadFrame(int) (proto.FrameKind, []byte, error) {
	if len(*t) == 0 {
		return 0, nil, proto.Errorf(proto.CodeUnreachable, "cut")
	}
	f := (*t)[0]
	*t = (*t)[1:]
	return f.kind, f.payload, nil
}

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// folder makes a folder that holds these files.
func folder(t *testing.T, files map[string]string) *os.Root {
	t.Helper()
	root, err := os.OpenRoot(t.TempDir())
	must(t, err)
	t.Cleanup(func() {
		_ = filepath.WalkDir(root.Name(), func(p string, d fs.DirEntry, _ error) error {
			if d.IsDir() {
				return os.Chmod(p, 0o700)
			}
			return nil
		})
		root.Close()
	})
	for name, content := range files {
		must(t, root.MkdirAll(filepath.Dir(name), 0o755))
		must(t, root.WriteFile(name, []byte(content), 0o644))
	}
	return root
}

// contents lists the files below a folder; with all, its folders too, and modes and times.
func contents(t *testing.T, dir string, all bool) map[string]string {
	t.Helper()
	found := map[string]string{}
	must(t, filepath.Walk(dir, func(p string, info fs.FileInfo, err error) error {
		name := strings.TrimPrefix(p[len(dir):], "/")
		if err == nil && info.Mode().IsRegular() {
			content, _ := os.ReadFile(p)
			found[name] = string(content)
		}
		if err == nil && all && (info.IsDir() || info.Mode().IsRegular()) {
			found[name] += fmt.Sprint(info.Mode(), info.ModTime().UnixNano())
		}
		return err
	}))
	return found
}

func noise(seed uint64, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(data)
	return string(data)
}

// copyWith copies "it" from one folder to another, by way of a tape that meddle may change.
func copyWith(t *testing.T, from, to *os.Root, meddle func(*tape)) (proto.Copied, error) {
	t.Helper()
	r, err := Prepare(t.Context(), to, "it", Options{Path: "it"})
	must(t, err)
	defer r.Close()
	var stream tape
	_, err = Send(t.Context(), &stream, from, "it", r.Kept(), Options{Path: "it"})
	if must(t, err); meddle != nil {
		meddle(&stream)
	}
	copied, err := r.Receive(t.Context(), &stream)
	if err == nil {
		_, err = r.Land(false)
	}
	return copied, err
}

func entries(t *testing.T, dir *os.Root) (names []string) {
	must(t, Names(dir, func(name string) error { names = append(names, name); return nil }))
	slices.Sort(names)
	return names
}

func TestAFolderArrivesWithItsModesAndTimes(t *testing.T) {
	from, to := folder(t, map[string]string{"it/a b": "one", "it/new\nline/\xff\x1b[2J": noise(1, 300_000), "it/empty": "", "it/ro/x": "x"}), folder(t, nil)
	old := time.Date(2001, 2, 3, 4, 5, 6, 7000, time.UTC)
	for _, err := range []error{
		from.Mkdir("it/hollow", 0o750), from.Symlink("/etc/passwd", "it/link"), syscall.Mkfifo(from.Name()+"/it/fifo", 0o600),
		from.Chmod("it/a b", 0o751), from.Chmod("it/ro/x", 0o400), from.Chmod("it/ro", 0o555), from.Chtimes("it/empty", old, old), from.Chtimes("it/ro", old, old),
	} {
		must(t, err)
	}
	copied, err := copyWith(t, from, to, nil)
	must(t, err)
	if want, got := contents(t, from.Name()+"/it", true), contents(t, to.Name()+"/it", true); !maps.Equal(got, want) {
		t.Errorf("got %.60q, want %.60q", got, want)
	}
	if _, err := to.Lstat("it/link"); err == nil || copied.Amount != copied.Total || copied.Files != 4 || copied.NoteCount != 2 || copied.Failed != 0 || len(entries(t, to)) != 1 {
		t.Errorf("%+v, leaving %q", copied, entries(t, to))
	}
}

func TestACutAtAnyFrameLeavesTheOldWholeAndResumes(t *testing.T) {
	for name, files := range map[string][2]map[string]string{
		"file":   {{"it": noise(1, 700_000)}, {"it": "old"}},
		"new":    {{"it/a": noise(2, 400_000), "it/d/b": noise(3, 400_000), "it/c": "small"}, {}},
		"merged": {{"it/a": noise(2, 400_000), "it/d/b": noise(3, 400_000)}, {"it/a": "old", "it/d/theirs": "stays"}},
	} {
		from, want, resumed := folder(t, files[0]), maps.Clone(files[1]), false
		maps.Copy(want, files[0])
		for keep, whole := 0, false; !whole; keep++ {
			to := folder(t, files[1])
			_, err := copyWith(t, from, to, func(s *tape) { whole, *s = keep == len(*s)-1, (*s)[:keep] })
			got := contents(t, to.Name(), false)
			maps.DeleteFunc(got, func(name, _ string) bool { return strings.Contains(name, stagePrefix) })
			if proto.CodeOf(err) != proto.CodeUnreachable || !maps.Equal(got, files[1]) {
				t.Fatalf("%s, cut after %d frames: %v, leaving %.20q", name, keep, err, got)
			}
			_, _ = copyWith(t, from, to, func(s *tape) { *s = (*s)[:2] }) // a second cut loses nothing
			copied, err := copyWith(t, from, to, nil)
			if resumed = copied.Resumed == copied.Bytes || copied.Resumed == 800_000; err != nil || !maps.Equal(contents(t, to.Name(), false), want) {
				t.Fatalf("%s, resumed after %d frames: %v", name, keep, err)
			}
		}
		if !resumed {
			t.Errorf("%s: what had all arrived was sent again", name)
		}
	}
}

func TestASourceThatChangedIsNotResumed(t *testing.T) {
	from, to := folder(t, map[string]string{"it/a": noise(1, 900_000), "it/gone": noise(2, 300_000)}), folder(t, nil)
	_, _ = copyWith(t, from, to, func(s *tape) { *s = (*s)[:len(*s)-1] })
	changed := "!" + noise(1, 900_000)[1:]
	must(t, from.WriteFile("it/a", []byte(changed), 0o644))
	must(t, from.Remove("it/gone"))
	if copied, err := copyWith(t, from, to, nil); err != nil || copied.Resumed != 0 || !maps.Equal(contents(t, to.Name(), false), map[string]string{"it/a": changed}) {
		t.Errorf("%+v, %v", copied, err)
	}
}

func TestDamageOnTheWayIsCaught(t *testing.T) {
	for name, meddle := range map[string]func(*tape){
		"a bit":       func(s *tape) { (*s)[3].payload[7] ^= 1 },
		"a lost part": func(s *tape) { *s = slices.Delete(*s, 3, 4) },
		"two swapped": func(s *tape) { (*s)[2], (*s)[3] = (*s)[3], (*s)[2] },
	} {
		to := folder(t, map[string]string{"it": "old"})
		_, err := copyWith(t, folder(t, map[string]string{"it": noise(1, 600_000)}), to, meddle)
		if proto.CodeOf(err) != proto.CodeUnverified || !maps.Equal(contents(t, to.Name(), false), map[string]string{"it": "old"}) {
			t.Errorf("%s: %v, leaving %q", name, err, entries(t, to))
		}
	}
}

func TestASendersNamesStayInsideTheDestination(t *testing.T) {
	from := folder(t, map[string]string{"it/NAME": "payload"})
	for _, name := range []string{"..", ".", "", "../out", "../../out", "/tmp/out", "a/b", `a\u0000b`, stagePrefix + "x"} {
		outer := folder(t, map[string]string{"dest/theirs": ""})
		to, _, err := Enter(outer, "dest")
		must(t, err)
		_, err = copyWith(t, from, to, func(s *tape) { (*s)[2].payload = bytes.Replace((*s)[2].payload, []byte("NAME"), []byte(name), 1) })
		if to.Close(); proto.CodeOf(err) != proto.CodeRefused || len(contents(t, outer.Name(), false)) != 1 {
			t.Errorf("%q: %v, leaving %q", name, err, contents(t, outer.Name(), false))
		}
	}
	// Nor is a link that is there already written through, and a mode carries no set-user-id.
	outer := folder(t, map[string]string{"it/x": "", "out/NAME": "theirs"})
	must(t, outer.Symlink("../out/NAME", "it/NAME"))
	must(t, outer.Symlink("../out", "it/sub"))
	_, err := copyWith(t, from, outer, func(s *tape) { (*s)[2].payload = bytes.Replace((*s)[2].payload, []byte("0644"), []byte("6755"), 1) })
	if info, _ := outer.Lstat("it/NAME"); err != nil || info.Mode() != 0o755 {
		t.Errorf("%v, with the mode %v", err, info.Mode())
	}
	_, err = copyWith(t, folder(t, map[string]string{"it/a": "", "it/sub/NAME": "payload", "it/z": ""}), outer, nil)
	if want := (map[string]string{"it/x": "", "it/NAME": "payload", "out/NAME": "theirs"}); proto.CodeOf(err) != proto.CodeExists || !maps.Equal(contents(t, outer.Name(), false), want) {
		t.Errorf("%v, leaving %q", err, contents(t, outer.Name(), false))
	}
}

func TestASenderThatBreaksTheOrderLandsNothing(t *testing.T) {
	from := folder(t, map[string]string{"it/a": "one", "it/d/b": "two"})
	step := func(s proto.Step) frame {
		payload, _ := json.Marshal(s)
		return frame{proto.FrameItem, payload}
	}
	for _, extra := range []frame{
		{proto.FrameData, []byte("more")}, {proto.FrameEOF, nil}, {proto.FrameItem, []byte("{")}, step(proto.Step{Leave: true}),
		step(proto.Step{File: &proto.File{Name: "l", Type: proto.TypeLink, Link: "/"}}), step(proto.Step{File: &proto.File{Name: "k", Type: proto.TypeFile}, From: 5}),
	} {
		for at := range 11 {
			to := folder(t, nil)
			if _, err := copyWith(t, from, to, func(s *tape) { *s = slices.Insert(*s, at, extra) }); err == nil || len(entries(t, to)) > 0 {
				t.Fatalf("%d %s at %d: %v, leaving %q", extra.kind, extra.payload, at, err, entries(t, to))
			}
		}
	}
}

func TestTwoTransfersToOnePlaceTakeTurns(t *testing.T) {
	to := folder(t, nil)
	first, err := Prepare(t.Context(), to, "it", Options{})
	must(t, err)
	if _, err := Prepare(t.Context(), to, "it", Options{}); proto.CodeOf(err) != proto.CodeBusy {
		t.Errorf("the second got %v", err)
	}
	first.Close()
	_, err = copyWith(t, folder(t, map[string]string{"it": "x"}), to, nil)
	must(t, err)
}

func TestAFileThatShrinksIsNotCopied(t *testing.T) {
	from := folder(t, map[string]string{"it": noise(1, 600_000)})
	shrink := Options{Progress: func(proto.Copied) { must(t, os.Truncate(from.Name()+"/it", 200_000)) }}
	if _, err := Send(context.Background(), new(tape), from, "it", nil, shrink); proto.CodeOf(err) != proto.CodeChanged {
		t.Errorf("got %v", err)
	}
}

func TestAResumeStartsOnlyWhereTheKeptBytesEnd(t *testing.T) {
	from, to := folder(t, map[string]string{"it": noise(1, 900_000)}), folder(t, nil)
	_, _ = copyWith(t, from, to, func(s *tape) { *s = (*s)[:len(*s)-3] })
	_, err := copyWith(t, from, to, func(s *tape) {
		var head proto.Step
		must(t, json.Unmarshal((*s)[1].payload, &head))
		head.From, head.File.Size = head.From-1, head.File.Size-1
		(*s)[1].payload, _ = json.Marshal(head)
	})
	if _, landed := to.Lstat("it"); proto.CodeOf(err) != proto.CodeProtocol || landed == nil {
		t.Errorf("%v, and %v", err, landed)
	}
}

func TestWhatIsOpenedIsWhatWasLookedAt(t *testing.T) {
	dir := folder(t, map[string]string{"file": "", "dir/x": "", "forbidden/x": ""})
	must(t, errors.Join(dir.Symlink("forbidden/x", "file2"), dir.Symlink("forbidden", "dir2")))
	forbidden := func(info fs.FileInfo, _ error) bool {
		x, _ := dir.Stat("forbidden/x")
		return os.SameFile(info, x)
	}
	for _, name := range []string{"file", "dir"} {
		var swapping sync.WaitGroup
		var done atomic.Bool
		swapping.Go(func() {
			defer done.Store(true)
			for range 10_000 {
				_, _, _ = dir.Rename(name, name+"3"), dir.Rename(name+"2", name), dir.Rename(name+"3", name+"2")
			}
		})
		followed := false
		for !done.Load() {
			if f, _, err := Open(dir, name); err == nil {
				followed = followed || forbidden(f.Stat())
				f.Close()
			} else if sub, _, err := Enter(dir, name); err == nil {
				followed = followed || forbidden(sub.Stat("x"))
				sub.Close()
			}
		}
		if swapping.Wait(); followed {
			t.Errorf("a link that took the place of %s was followed", name)
		}
	}
}

func TestWhatIsTooDeepIsLeftOutWithANote(t *testing.T) {
	deep := "it/" + strings.Repeat("d/", 127)
	from, to := folder(t, map[string]string{deep + "kept": "1", deep + "d/left": "2"}), folder(t, nil)
	var stream tape
	sent, err := Send(t.Context(), &stream, from, "it", nil, Options{Path: "it"})
	must(t, err)
	_, err = copyWith(t, from, to, nil)
	must(t, err)
	if got := contents(t, to.Name(), false); !maps.Equal(got, map[string]string{deep + "kept": "1"}) || !strings.Contains(fmt.Sprint(sent), "more than 128 folders deep") {
		t.Errorf("%d files arrived, and the sender says %v", len(got), sent)
	}
}
