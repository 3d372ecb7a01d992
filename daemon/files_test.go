package daemon

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/transfer"
)

func init() {
	const reads, changes = "observe files operate", "files operate"
	for op, admits := range map[string]string{
		proto.OpStanding: reads, proto.OpStat: reads, proto.OpListDir: reads, proto.OpCat: reads, proto.OpFind: reads, proto.OpDownload: reads,
		proto.OpUpload: changes, proto.OpMkdir: changes, proto.OpMove: changes, proto.OpRemove: changes, proto.OpRoots: "view",
	} {
		targetCases[op] = targetCase{admits: admits, listing: op == proto.OpRoots, prepare: func(b *bench) (string, string, access.Target) {
			dir := b.tree("shared/full/a") // which no operation here can remove or move, so it is there for the next
			return "", fmt.Sprintf(`{"path":%q,"to":%[1]q,"name":"a"}`, dir+"/shared/full"), access.Root(dir + "/shared")
		}}
	}
}

// tree makes a folder with these files, each of which holds its own path, and links, written "NAME -> TEXT".
func (b *bench) tree(entries ...string) string {
	b.t.Helper()
	dir, err := filepath.EvalSymlinks(b.t.TempDir())
	for _, entry := range entries {
		name, text, isLink := strings.Cut(strings.ReplaceAll(entry, "TOP", dir), " -> ")
		at := filepath.Join(dir, name)
		if _ = os.MkdirAll(filepath.Dir(at), 0o755); err == nil && isLink {
			err = os.Symlink(text, at)
		} else if err == nil {
			err = os.WriteFile(at, []byte(name), 0o644)
		}
	}
	if err != nil {
		b.t.Fatal(err)
	}
	return dir
}

// ask makes a request as the guest, and returns all that comes back, and the code of any error. To a put it sends one file.
func (b *bench) ask(op string, args any) (said string, code proto.Code) {
	b.t.Helper()
	text, _ := json.Marshal(args)
	var result json.RawMessage
	stream, refusal := b.relayFor(&result, "guest", op, "", string(text))
	defer stream.Close()
	if refusal != nil {
		return refusal.Message, refusal.Code
	}
	var sending sync.WaitGroup
	defer sending.Wait()
	if op == proto.OpUpload {
		sending.Go(func() {
			_, _ = transfer.SendStream(b.t.Context(), stream, strings.NewReader("written"), proto.File{Mode: 0o644}, transfer.Options{})
		})
	}
	for said = string(result); ; {
		kind, payload, err := stream.ReadFrame(proto.MaxMessage)
		if said += string(payload); err != nil {
			return said, ""
		} else if kind == proto.FrameEnd {
			var reason proto.Error
			_ = json.Unmarshal(payload, &reason)
			return said, reason.Code
		}
	}
}

// everyWay tries each operation on a path, and fails if one works, or says the secret.
func (b *bench) everyWay(path, inside, secret string) {
	b.t.Helper()
	at := proto.Path(path)
	for op, args := range map[string]any{
		proto.OpStat: proto.PathArgs{Path: at}, proto.OpListDir: proto.ListDirArgs{Path: at}, proto.OpCat: proto.CatArgs{Path: at},
		proto.OpFind: proto.FindArgs{Path: at, Pattern: "."}, proto.OpDownload: proto.GetArgs{Path: at}, proto.OpUpload: proto.PutArgs{Path: at, Name: "new"},
		proto.OpMkdir: proto.MkdirArgs{Path: at + "/new/er", Parents: true}, proto.OpRemove: proto.RemoveArgs{Path: at + "/x", Recursive: true},
		proto.OpMove: proto.MoveArgs{Path: proto.Path(inside), To: at + "/x", Force: true},
	} {
		if said, code := b.ask(op, args); code == "" || strings.Contains(strings.ReplaceAll(said, path, ""), secret) {
			b.t.Errorf("%s of %s: %q, %s", op, path, code, said)
		}
	}
}

func snapshot(dir string) (all string) {
	_ = filepath.Walk(dir, func(p string, info os.FileInfo, _ error) error {
		all += fmt.Sprintln(p, info.Mode(), info.Size())
		return nil
	})
	return all
}

func TestNothingOutsideARootIsReached(t *testing.T) {
	b := newBench(t)
	dir := b.tree("out/x", "shared/a", "shared0/x", "shared/up -> ..", "shared/abs -> TOP/out", "shared/rel -> ../out", "shared/file -> ../out/x", "shared/dangling -> ../out/none",
		"shared/chain -> rel", "shared/loop -> loop", "shared/round -> ../back", "back -> shared", "shared/d/deep -> ../../out")
	b.grant(access.Grant{Caps: access.Files, On: access.Root(dir + "/shared")})
	before := snapshot(dir)
	for _, path := range []string{"shared/..", "shared/../out", "shared/../out/x", "shared0", "out", "back", "shared/up", "shared/up/out", "shared/abs", "shared/rel", "shared/rel/x",
		"shared/file", "shared/dangling", "shared/chain", "shared/loop", "shared/round", "shared/d/deep"} {
		b.everyWay(dir+"/"+path, dir+"/shared/a", "out/x")
	}
	for _, c := range []struct {
		op   string
		args any
	}{
		{proto.OpRemove, proto.RemoveArgs{Path: proto.Path(dir + "/shared"), Recursive: true}},
		{proto.OpMove, proto.MoveArgs{Path: proto.Path(dir + "/shared/a"), To: proto.Path(dir + "/shared/rel/")}},
		{proto.OpMove, proto.MoveArgs{Path: proto.Path(dir + "/out/x"), To: proto.Path(dir + "/shared/")}},
		{proto.OpUpload, proto.PutArgs{Path: proto.Path(dir + "/shared"), Name: "../new"}},
		{proto.OpUpload, proto.PutArgs{Path: proto.Path(dir + "/shared"), Name: "file"}},
	} {
		if said, code := b.ask(c.op, c.args); code == "" {
			t.Errorf("%s %+v: %s", c.op, c.args, said)
		}
	}
	for op, args := range map[string]any{proto.OpDownload: proto.GetArgs{Path: proto.Path(dir + "/shared")}, proto.OpFind: proto.FindArgs{Path: proto.Path(dir + "/shared"), Pattern: "."}} {
		if said, code := b.ask(op, args); code != "" || !strings.Contains(said, "shared/a") || strings.Contains(said, "out/x") {
			t.Errorf("%s of the root: %q, %s", op, code, said)
		}
	}
	if after := snapshot(dir); after != before {
		t.Errorf("it was\n%s\nand is\n%s", before, after)
	}
	hidden, _ := b.ask(proto.OpStat, proto.PathArgs{Path: proto.Path(dir + "/out/x")})
	if missing, _ := b.ask(proto.OpStat, proto.PathArgs{Path: proto.Path(dir + "/shared/x")}); strings.Replace(hidden, "/out/", "/shared/", 1) != missing {
		t.Errorf("hidden is %q, and missing %q", hidden, missing)
	}
}

func TestALinkIsFollowedAsFarAsTheCallerHolds(t *testing.T) {
	b := newBench(t)
	dir := b.tree("r/doc", "r/w/a", "r/w/rel -> ../doc", "r/w/abs -> TOP/r/doc", "r/w/own -> a", "other/b", "r/w/there -> ../../other", "via -> other", "r/w/gone -> ../../out/x", "out/x")
	b.grant(access.Grant{Caps: access.Observe, On: access.Root(dir + "/r")}, access.Grant{Caps: access.Files, On: access.Root(dir + "/r/w")},
		access.Grant{Caps: access.Observe, On: access.Root(dir + "/other")}, access.Grant{Caps: access.Files, On: access.Root(dir + "/via/b")})
	for link, want := range map[string]string{"rel": "r/doc", "abs": "r/doc", "there/b": "other/b"} {
		at := proto.Path(dir + "/r/w/" + link)
		if said, code := b.ask(proto.OpCat, proto.CatArgs{Path: at}); code != "" || !strings.HasSuffix(said, "}"+want) {
			t.Errorf("reading %s: %s", link, said)
		}
		if said, code := b.ask(proto.OpUpload, proto.PutArgs{Path: at}); code != proto.CodeDenied || !strings.Contains(said, "needs files") {
			t.Errorf("writing through %s: %s", link, said)
		}
	}
	if said, code := b.ask(proto.OpCat, proto.CatArgs{Path: proto.Path(dir + "/via/b")}); code != proto.CodeDenied {
		t.Errorf("a root that goes through a link: %s", said)
	}
	_, code := b.ask(proto.OpUpload, proto.PutArgs{Path: proto.Path(dir + "/r/w/own")})
	if got, _ := os.ReadFile(dir + "/r/w/a"); code != "" || string(got) != "written" {
		t.Errorf("writing through a link inside: %q, %q", code, got)
	}
	_, code = b.ask(proto.OpRemove, proto.RemoveArgs{Path: proto.Path(dir + "/r/w/gone"), Recursive: true})
	if _, err := os.Stat(dir + "/out/x"); code != "" || err != nil {
		t.Errorf("removing a link: %q, %v", code, err)
	}
}

func TestALinkSwappedInMidRequestReachesNothing(t *testing.T) {
	b := newBench(t)
	// What is forbidden is both outside the root and, as Purser's config, inside it, where an os.Root would go.
	dir := b.tree("out/f", "shared/conf/f", "shared/d/f", "shared/e/f", "shared/g", "shared/d2 -> ../out", "shared/e2 -> conf", "shared/g2 -> conf/f")
	b.settings.ConfigFile = dir + "/shared/conf/config.toml"
	b.grant(access.Grant{Caps: access.Files, On: access.Root(dir + "/shared")})
	var stop atomic.Bool
	var swapping sync.WaitGroup
	swapping.Go(func() {
		for !stop.Load() {
			for _, name := range []string{"d", "e", "g"} {
				at := dir + "/shared/" + name
				_, _, _ = os.Rename(at, at+"3"), os.Rename(at+"2", at), os.Rename(at+"3", at+"2")
			}
		}
	})
	defer swapping.Wait()
	defer stop.Store(true)
	for read, tries := 0, 0; (read < 20 || tries < 150) && tries < 5000; tries++ {
		for _, name := range []string{"d/f", "e/f", "g"} {
			at := proto.Path(dir + "/shared/" + name)
			said, code := b.ask(proto.OpCat, proto.CatArgs{Path: at})
			if code == "" {
				read++
			}
			tree, _ := b.ask(proto.OpDownload, proto.GetArgs{Path: proto.Path(dir + "/shared")})
			if said += tree; strings.Contains(said, "}out/f") || strings.Contains(said, "}shared/conf/f") {
				t.Fatalf("%s: %s", name, said)
			}
		}
		if tries%10 == 0 {
			b.ask(proto.OpUpload, proto.PutArgs{Path: proto.Path(dir + "/shared/d/f")})
			b.ask(proto.OpUpload, proto.PutArgs{Path: proto.Path(dir + "/shared/e/f")})
		}
	}
	for _, name := range []string{"out/f", "shared/conf/f"} {
		if got, _ := os.ReadFile(dir + "/" + name); string(got) != name {
			t.Errorf("%s holds %q", name, got)
		}
	}
}

func TestNoDeviceOrFIFOIsOpened(t *testing.T) {
	b := newBench(t)
	dir := b.tree("a")
	if err := syscall.Mkfifo(dir+"/fifo", 0o600); err != nil {
		t.Fatal(err)
	}
	b.grant(access.Grant{Caps: access.Files, On: access.Root(dir)}, access.Grant{Caps: access.Observe, On: "root:/dev"}, access.Grant{Caps: access.Observe, On: "root:/proc"})
	for _, at := range []proto.Path{proto.Path(dir + "/fifo"), proto.Path(dir + "/fifo/x"), "/dev/zero", "/proc/self/environ", proto.Path(fmt.Sprint("/proc/", os.Getpid(), "/environ"))} {
		for op, args := range map[string]any{proto.OpCat: proto.CatArgs{Path: at, Limit: 10}, proto.OpDownload: proto.GetArgs{Path: at}, proto.OpUpload: proto.PutArgs{Path: at}} {
			if said, code := b.ask(op, args); code == "" {
				t.Errorf("%s of %s: %s", op, at, said)
			}
		}
	}
	if said, code := b.ask(proto.OpFind, proto.FindArgs{Path: proto.Path(dir), Pattern: "a"}); code != "" || strings.Contains(said, "fifo") {
		t.Errorf("searching: %s", said)
	}
}

func TestPursersOwnStaysOutOfReachUnderARoot(t *testing.T) {
	b := newBench(t)
	state := string(b.settings.Home)
	dir := b.tree("a", "bait/purser/config.toml", "dots/conf/purser/SECRET", "dots/SECRET.toml", "conf -> dots/conf", "dots/conf/purser/config.toml -> ../../SECRET.toml", "state -> "+state)
	b.settings.ConfigFile = dir + "/conf/purser/config.toml"
	t.Setenv("XDG_CONFIG_HOME", dir+"/unmade") // where another daemon would look
	if err := os.Link(dir+"/dots/SECRET.toml", dir+"/hard"); err != nil {
		t.Fatal(err)
	}
	b.grant(access.Grant{Caps: access.Operate, On: access.Machine})
	before := snapshot(dir)
	for _, path := range []string{state, state + "/audit", dir + "/state", dir + "/conf/purser", dir + "/dots/conf/purser", dir + "/dots/conf/Purser", dir + "/dots/SECRET.toml", dir + "/hard", dir + "/unmade/purser"} {
		b.everyWay(path, dir+"/a", "SECRET")
	}
	for _, way := range []string{"", "/conf", "/dots", "/dots/conf", "/unmade"} {
		at := proto.Path(dir + way)
		for op, args := range map[string]any{proto.OpRemove: proto.RemoveArgs{Path: at, Recursive: true}, proto.OpMove: proto.MoveArgs{Path: at, To: at + "2"}, proto.OpUpload: proto.PutArgs{Path: at}} {
			if said, code := b.ask(op, args); code == "" {
				t.Errorf("%s of %s: %s", op, way, said)
			}
		}
	}
	if said, code := b.ask(proto.OpMove, proto.MoveArgs{Path: proto.Path(dir + "/bait"), To: proto.Path(dir + "/unmade")}); code == "" {
		t.Errorf("a config was moved into place: %s", said)
	}
	bait := b.tree("unmade/purser/config.toml")
	if _, err := b.client.Put(t.Context(), client.Copy{Local: bait + "/.", Remote: proto.Path(dir)}); proto.CodeOf(err) != proto.CodeRefused {
		t.Errorf("a config was put in place: %v", err)
	}
	top := proto.Path(dir)
	for _, c := range []struct {
		op   string
		args any
	}{
		{proto.OpDownload, proto.GetArgs{Path: top}}, {proto.OpFind, proto.FindArgs{Path: top, Pattern: "."}}, {proto.OpFind, proto.FindArgs{Path: top, Name: "*"}},
		{proto.OpListDir, proto.ListDirArgs{Path: top + "/dots"}}, {proto.OpListDir, proto.ListDirArgs{Path: top}},
	} {
		if said, code := b.ask(c.op, c.args); code != "" || strings.Contains(said, "SECRET") || strings.Contains(said, `"hard"`) {
			t.Errorf("%s %+v: %q, %s", c.op, c.args, code, said)
		}
	}
	if after := snapshot(dir); after != before {
		t.Errorf("it was\n%s\nand is\n%s", before, after)
	}
}

func TestATransferEndsWithItsGrant(t *testing.T) {
	b := newBench(t)
	dir := b.tree("old")
	if err := os.WriteFile(dir+"/big", make([]byte, 8<<20), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, op := range []string{proto.OpCat, proto.OpDownload} {
		b.grant(access.Grant{Caps: access.Observe, On: access.Root(dir)})
		stream, _ := b.relay("guest", op, "", fmt.Sprintf(`{"path":%q}`, dir+"/big"))
		if b.grant(); ending(t, stream) != proto.CodeAccessRevoked {
			t.Errorf("%s went on", op)
		}
	}
	b.grant(access.Grant{Caps: access.Files, On: access.Root(dir)})
	stream, _ := b.relay("guest", proto.OpUpload, "", fmt.Sprintf(`{"path":%q}`, dir+"/old"))
	var sending sync.WaitGroup
	sending.Go(func() {
		narrow := transfer.Options{Progress: func(c proto.Copied) {
			if c.Files == 1 {
				b.grant(access.Grant{Caps: access.Observe, On: access.Root(dir)})
			}
		}}
		_, _ = transfer.SendStream(t.Context(), stream, strings.NewReader("new"), proto.File{}, narrow)
	})
	code := ending(t, stream)
	sending.Wait()
	if left, _ := filepath.Glob(dir + "/*"); code != proto.CodeAccessRevoked || len(left) != 2 {
		t.Errorf("a put ended with %q, leaving %q", code, left)
	} else if got, _ := os.ReadFile(dir + "/old"); string(got) != "old" {
		t.Errorf("the file holds %q", got)
	}
	entries, _ := b.audit.Read(t.Context(), audit.Query{})
	for _, e := range entries {
		if e.Event == audit.FileStored {
			t.Errorf("it was recorded: %+v", e)
		}
	}
}

func TestRootsShowOnlyTheCallersOwn(t *testing.T) {
	b := newBench(t)
	dir := b.tree("a/job/x", "a/theirs/x", "b/x")
	pane := b.pane("cd " + dir + "/a/job && echo there && exec cat")
	b.until("the pane to move", func() bool { return len(b.panes.Find(pane).Screen(0, 0).Lines[0]) > 0 })
	rules := access.Rules{Grants: []access.Grant{
		{ID: "1", To: "guest", Caps: access.Observe, On: access.Root(dir + "/a")}, {ID: "2", To: "guest", Caps: access.View, On: access.AllPanes},
		{ID: "3", To: "other", Caps: access.Files, On: access.Root(dir + "/a/theirs")}, {ID: "4", To: "other", Caps: access.Files, On: access.Root(dir + "/b")},
		{ID: "5", To: "watcher", Caps: access.Control, On: access.AllPanes},
	}}
	b.push(rules, b.settings.Now())
	for who, want := range map[string]string{"guest": fmt.Sprintf("{[{%s/a view,observe}] %[1]s/a/job}", dir), "watcher": "{[] }", "other": "not_found"} {
		var roots proto.Roots
		got := ""
		if _, err := b.relayFor(&roots, who, proto.OpRoots, "", fmt.Sprintf(`{"pane":%q}`, pane)); err != nil {
			got = string(err.Code)
		} else {
			got = fmt.Sprint(roots)
		}
		if got != want {
			t.Errorf("%s is shown %s, want %s", who, got, want)
		}
	}
}

func TestAFilesPathIsCleanedAndItsNameIsNeverAPath(t *testing.T) {
	b := newBench(t)
	dir := b.tree("shared/a", "shared/d/x")
	b.grant(access.Grant{Caps: access.Files, On: access.Root(dir + "/shared")}, access.Grant{Caps: access.Files, On: access.Root(dir + "/not/yet")})
	if said, code := b.ask(proto.OpCat, proto.CatArgs{Path: proto.Path(dir + "/shared/none/../a")}); code != "" || !strings.HasSuffix(said, "}shared/a") {
		t.Errorf("reading through ..: %s", said)
	}
	if said, code := b.ask(proto.OpUpload, proto.PutArgs{Path: proto.Path(dir + "/shared"), Name: "d/x"}); code != proto.CodeInvalid {
		t.Errorf("a name with a slash: %s", said)
	}
	said, _ := b.ask(proto.OpMkdir, proto.MkdirArgs{Path: proto.Path(dir + "/not/yet/there"), Parents: true})
	if _, err := os.Stat(dir + "/not"); err == nil {
		t.Errorf("a folder above the root was made: %s", said)
	}
}
