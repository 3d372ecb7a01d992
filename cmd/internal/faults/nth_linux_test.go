//go:build amd64 || arm64

package faults

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/cmd/internal/scripted"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/proto/client"
)

// frail is a machine whose disk fails on demand, with a pane that must come through it all.
type frail struct {
	*machine
	disk    *disk
	witness recorder
	tries   int
}

func newFrail(t *testing.T, auditSize int64) *frail {
	t.Parallel()
	m := newMachine(t)
	f := &frail{machine: m, disk: newDisk(t, string(m.home))}
	m.launch, m.auditSize = f.disk.launch, auditSize
	m.serveApart()
	t.Cleanup(func() { f.disk.repair() })
	f.witness = m.recorder("witness")
	return f
}

const roomy = 1 << 20

// change is one try at something that is stored.
type change struct {
	do func() error
	// refused, if set, checks what a refusal leaves, before the crash.
	refused func()
	// stored looks for the change after the crash. It fails the test if it finds a part of one.
	stored func() bool
}

// eachWrite makes a change again and again, and fails its first write to those files, then its second, and so on until it makes no more.
// Each failure comes once, and then again as the first of a disk that stays failed. After each, the daemon is killed.
// prepare gets a name that has not been used.
func (f *frail) eachWrite(what, files string, prepare func(name string) change) {
	f.t.Helper()
	for n := 1; ; n++ {
		for _, lasting := range []bool{false, true} {
			f.tries++
			if f.try(what, fault{regexp.MustCompile(files), n, lasting}, prepare(fmt.Sprint("n", f.tries))) {
				continue
			} else if n == 1 {
				f.t.Fatalf("%s wrote nothing to %s", what, files)
			}
			f.t.Logf("%s: %d writes", what, n-1)
			return
		}
	}
}

// try reports whether the fault struck.
func (f *frail) try(what string, fault fault, c change) bool {
	f.t.Helper()
	f.disk.arm(fault)
	err := c.do()
	if err != nil {
		if c.refused != nil {
			c.refused()
		}
		err = c.do() // as a person would, and a yes must be as good the second time
	}
	f.kill()
	struck, failed := f.disk.repair(), true
	defer func() {
		if failed {
			f.t.Logf("that was after %s, whose write %d failed (%s; lasting: %t), and which answered: %v", what, fault.n, struck, fault.lasting, err)
		}
	}()
	check(f.t, f.start())
	if stored := c.stored(); err == nil && !stored {
		f.t.Fatal("an acknowledged change was lost")
	} else if err != nil && struck == "" {
		f.t.Fatal("a change was refused, on a sound disk")
	} else if p := must(f.Pane(f.t.Context(), f.witness.ID)); p.PID != f.witness.PID || p.ExitCode != nil || !fleettest.Alive(p.PID) {
		f.t.Fatalf("a pane died: %+v", p)
	}
	f.checkAudit()
	f.awaitNoProblem()
	failed = false
	return struck != ""
}

func (f *frail) pane(ref string) proto.Pane { return must(f.Pane(f.t.Context(), ref)) }

// paneFiles matches the state files of a pane, their drafts, and their folder, and not its log.
const paneFiles = `^panes/[^/]*$|(pane|closed)\.json`

func TestEachWriteOfAPaneFails(t *testing.T) {
	f, ctx := newFrail(t, roomy), t.Context()
	f.eachWrite("starting a pane", paneFiles+`|^events`, func(name string) change {
		return change{do: func() error { return errOf(f.NewPane(ctx, "", f.recorderArgs(name))) }, stored: func() bool {
			p, err := f.Pane(ctx, name)
			if err == nil {
				recorder{p, f.machine, filepath.Join(f.work, name+".typed")}.expect()
			} else if _, err := os.Stat(filepath.Join(f.work, name+".typed")); err == nil {
				t.Fatal("a program runs without a pane")
			}
			return err == nil
		}}
	})
	f.eachWrite("renaming", f.witness.ID+`($|/.*pane\.json)`, func(name string) change {
		return change{do: func() error { return errOf(f.Rename(ctx, f.witness.ID, name)) }, stored: func() bool { return f.pane(f.witness.ID).Name == name }}
	})
	f.eachWrite("closing", `closed\.json`, func(name string) change {
		r := f.recorder(name)
		r.expect()
		r.awaitLogged("end")
		return change{do: func() error { return errOf(f.ClosePane(ctx, r.ID)) }, stored: func() bool {
			return proto.CodeOf(errOf(f.Pane(ctx, r.ID))) == proto.CodeNotFound && !fleettest.Alive(r.PID)
		}}
	})
	var typed []string
	f.eachWrite("printing, and stopping", f.witness.ID+`/(.*\.log|checkpoint)|^audit/.*head\.json`, func(name string) change {
		typed = append(typed, name)
		shown := func() bool { return f.witness.shows(name) }
		return change{do: func() error {
			check(t, f.witness.send(f.Client, name))
			fleettest.Until(t, "the echo", func() (bool, any) { return shown(), nil })
			return f.Stop(ctx, proto.StopArgs{})
		}, stored: func() bool {
			fleettest.Until(t, "the screen to be restored", func() (bool, any) { return shown(), nil })
			return true
		}}
	})
	f.witness.expect(typed...)
}

// With a size of 1, every entry begins a new file.
func TestEachWriteOfTheAuditLogFails(t *testing.T) {
	f, ctx := newFrail(t, 1), t.Context()
	f.eachWrite("an entry and a rotation", `^audit/log`, func(name string) change {
		dir := filepath.Join(f.work, name)
		mkdir := func(path string) error { return errOf(f.Mkdir(ctx, "", proto.MkdirArgs{Path: proto.Path(path)})) }
		check(t, mkdir(dir))
		return change{do: func() error {
			check(t, mkdir(dir+"/first"))
			f.disk.repair()
			return mkdir(dir + "/second")
		}, stored: func() bool {
			entries := must(f.Audit(ctx, "", audit.Query{}))
			find := func(path string) int {
				return slices.IndexFunc(entries, func(e audit.Entry) bool { return strings.HasSuffix(e.On, path) })
			}
			before, after := find(dir), find(dir+"/second")
			return before >= 0 && after > before && (find(dir+"/first") > before || slices.ContainsFunc(entries[before:after], isGap))
		}}
	})
}

func TestEachWriteOfWhoMayEnterFails(t *testing.T) {
	f, ctx := newFrail(t, roomy), t.Context()
	team := newTeam(t)
	wire := newWire(t, team.address)
	team.enrol(f.machine, "alpha", wire.address)
	bob, r := team.member("bob", team.address), f.recorder("shared")
	var typed []string
	getsIn := func(line string) bool {
		f.awaitLink()
		err := r.send(bob, line)
		if proto.CodeOf(err) == proto.CodeUnreachable { // the relay cuts a request that it is passing on as it hears of a revocation
			err = r.send(bob, line)
		}
		if err == nil {
			typed = append(typed, line)
		} else if proto.CodeOf(err) == proto.CodeUnreachable && !f.disk.lasts() {
			t.Fatal(err)
		}
		return err == nil
	}
	f.eachWrite("revoking with no server", `policy\.json|^$`, func(name string) change {
		must(f.RevokeAll(ctx, "bob"))
		grant := must(r.share("bob"))
		if !getsIn(name + "-granted") {
			t.Fatal("the grant does not work")
		}
		wire.cut()
		return change{do: func() error { return f.revokeHere(grant.ID) }, stored: func() bool {
			wire.mend()
			f.crash() // rather than wait for the next dial
			return !getsIn(name)
		}}
	})
	must(r.share("bob"))
	record := r.ID + `($|/.*pane\.json)`
	suspended := func(name string) bool {
		is := f.pane(r.ID).Suspended
		if getsIn(name) == is {
			t.Fatalf("the pane's being suspended is %t, and so is bob's getting in", is)
		}
		return is
	}
	f.eachWrite("suspending", record, func(name string) change {
		must(f.Resume(ctx, r.ID, proto.ResumeArgs{}))
		return change{do: func() error { return errOf(f.Suspend(ctx, r.ID)) }, stored: func() bool { return suspended(name) }}
	})
	f.eachWrite("resuming", record, func(name string) change {
		must(f.Suspend(ctx, r.ID))
		return change{do: func() error { return errOf(f.Resume(ctx, r.ID, proto.ResumeArgs{})) }, refused: func() {
			if getsIn(name + "-refused") {
				t.Error("a resumption that was refused let bob in")
			}
		}, stored: func() bool { return !suspended(name) }}
	})
	f.eachWrite("admitting", `^audit/log`, func(string) change {
		f.awaitLink()
		admissions := func() int {
			return len(slices.DeleteFunc(must(f.Audit(ctx, "", audit.Query{Who: "bob"})), func(e audit.Entry) bool { return e.Event != audit.Admitted }))
		}
		before := admissions()
		return change{do: func() error { return errOf(bob.Screen(ctx, client.Ref(r.Pane), 0)) }, stored: func() bool { return admissions() > before }}
	})
	r.expect(typed...)
}

func TestEachWriteOfTheMachinesSettingsFails(t *testing.T) {
	f, ctx := newFrail(t, roomy), t.Context()
	f.eachWrite("making the host key", `host-key\.json|^$`, func(string) change {
		_ = os.Remove(f.home.Path("host-key.json")) // there is none at first
		var given string
		describe := func() (client.Described, error) {
			_ = os.Remove(f.home.Path("pins.json"))
			return f.Describe(ctx, "", "")
		}
		f.crash()
		return change{do: func() error {
			d, err := describe()
			given = d.Fingerprint
			return err
		}, stored: func() bool { return must(describe()).Fingerprint == given }}
	})
	f.eachWrite("capturing a folder", `sessions\.json|^$`, func(name string) change {
		folder := filepath.Join(f.work, name)
		check(t, os.Mkdir(folder, 0o700))
		return change{do: func() error { return errOf(f.Capture(ctx, proto.CaptureArgs{Folder: folder})) }, stored: func() bool {
			return slices.Contains(must(f.Capture(ctx, proto.CaptureArgs{})).Folders, folder)
		}}
	})
	f.eachWrite("making an agent", `agents`, func(name string) change {
		hire := func() error { return errOf(f.NewAgent(ctx, "", proto.AgentArgs{Name: name, Reference: f.work})) }
		return change{do: hire, stored: func() bool {
			_, err := f.Brief(ctx, "", name)
			if err != nil { // one that was cut short is finished by asking again
				check(t, hire())
				must(f.Brief(ctx, "", name))
			}
			return err == nil
		}}
	})
	team := newTeam(t)
	f.eachWrite("enrolling", `machine\.json`, func(string) change {
		if f.status().Team != "" {
			check(t, f.Unenrol(ctx, false))
		}
		return change{do: func() error {
			return errOf(f.Join(ctx, team.code(proto.InviteRequest{Machine: true}, team.address), client.JoinOptions{}))
		}, stored: func() bool {
			enrolled := f.status().Team != ""
			fleettest.Until(t, "the link", func() (bool, any) { s := f.status(); return s.Linked == enrolled, s })
			return enrolled
		}}
	})
}

func TestEachWriteOfWhatIsAdoptedFails(t *testing.T) {
	fleettest.Need(t, "tmux")
	f, ctx := newFrail(t, roomy), t.Context()
	socket := filepath.Join(f.work, "tmux")
	tmux := func(args ...string) string {
		return strings.TrimSpace(string(must(exec.CommandContext(context.WithoutCancel(ctx), "tmux", append([]string{"-S", socket, "-f", os.DevNull}, args...)...).Output())))
	}
	tmux("new-session", "-d", "cat")
	t.Cleanup(func() { tmux("kill-server") })
	adopt := func(stop bool) error { return errOf(f.Adopt(ctx, "", proto.AdoptArgs{Socket: socket, Stop: stop})) }
	adopted := func() []proto.Pane {
		return slices.DeleteFunc(must(f.Panes(ctx, "")), func(p proto.Pane) bool { return p.ID == f.witness.ID })
	}
	letGo := func() error {
		if err := adopt(true); proto.CodeOf(err) != proto.CodeNotFound { // which says that it is done
			return err
		}
		return nil
	}
	const files = `tmux\.json|^$`
	f.eachWrite("adopting", files, func(string) change {
		check(t, letGo())
		return change{do: func() error { return adopt(false) }, stored: func() bool { return len(adopted()) == 1 }}
	})
	f.eachWrite("letting a pane go", files, func(string) change {
		check(t, adopt(false))
		id := adopted()[0].ID
		return change{do: func() error { return errOf(f.ClosePane(ctx, id)) }, stored: func() bool { return len(adopted()) == 0 }}
	})
	f.eachWrite("letting tmux go", files, func(string) change {
		check(t, adopt(false))
		return change{do: letGo, stored: func() bool { return len(adopted()) == 0 }}
	})
	check(t, adopt(false))
	id := adopted()[0].ID
	f.disk.arm(fault{regexp.MustCompile(`tmux\.json`), 1, true})
	check(t, f.Stop(ctx, proto.StopArgs{Panes: true}))
	f.kill()
	f.disk.repair()
	check(t, f.start())
	if proto.CodeOf(errOf(f.Pane(ctx, id))) != proto.CodeNotFound {
		t.Error("a pane, and so its grants, outlived the stopping of all panes")
	}
	if dead := tmux("list-panes", "-a", "-F", "#{pane_dead}"); dead != "0" {
		t.Errorf("tmux's own pane did not come through: %q", dead)
	}
}

func TestEachWriteOfAHostedTeamFails(t *testing.T) {
	f, ctx := newFrail(t, roomy), t.Context()
	host := func() error {
		_, _, err := f.Host(ctx, proto.HostArgs{}, client.JoinOptions{})
		return err
	}
	_, _, err := f.Host(ctx, proto.HostArgs{Listen: "127.0.0.1:0", TLS: "off"}, client.JoinOptions{As: "ann", Machine: "alpha"})
	check(t, err)
	hosted := func() bool { return f.status().Hosting != "" }
	f.eachWrite("ceasing to host", `host\.json`, func(string) change {
		check(t, host())
		return change{do: func() error {
			if err := f.StopHosting(ctx); proto.CodeOf(err) != proto.CodeNotFound { // which says that it is done
				return err
			}
			return nil
		}, stored: func() bool { return !hosted() }}
	})
	f.eachWrite("hosting", `host\.json`, func(string) change {
		if hosted() {
			check(t, f.StopHosting(ctx))
		}
		return change{do: host, stored: hosted}
	})
	check(t, host())
	bob := newMachine(t)
	must(bob.Join(ctx, must(f.Invite(ctx, proto.InviteRequest{Name: "bob"})).Code, client.JoinOptions{NoMachine: true}))
	deactivate := func(is bool) error { return errOf(f.ChangeMember(ctx, "bob", proto.MemberChange{Deactivated: &is})) }
	f.eachWrite("deactivating a member", `^server/`, func(string) change {
		check(t, deactivate(false))
		before := must(f.VerifyTeamAudit(ctx)).Head.Seq
		return change{do: func() error { return deactivate(true) }, stored: func() bool {
			verdict, shutOut := must(f.VerifyTeamAudit(ctx)), errOf(bob.Me(ctx)) != nil
			if verdict.Fault != nil || shutOut != (verdict.Head.Seq > before) {
				t.Fatalf("bob's being shut out is %t, and the team's log went from entry %d to %+v", shutOut, before, verdict)
			}
			return shutOut
		}}
	})
}

func TestEachWriteOfAChatFails(t *testing.T) {
	f, ctx := newFrail(t, roomy), t.Context()
	state := filepath.Join(f.work, "agent")
	chat := must(f.NewChat(ctx, "", proto.NewChatArgs{Name: "c", Dir: f.work, BaseEnv: os.Environ(), Command: []string{must(os.Executable()), scripted.Command, "--state", state}}))
	// count is of the records of a kind, in the turn that began with that text.
	count := func(kind proto.RecordKind, text string) (n int) {
		turns := map[uint64]bool{}
		for _, r := range must(f.ChatPage(ctx, chat.ID, proto.ChatPageArgs{Limit: 5000})).Records {
			if turns[r.Turn] = turns[r.Turn] || r.Kind == proto.RecordPrompt && r.Text == text; turns[r.Turn] && r.Kind == kind {
				n++
			}
		}
		return n
	}
	f.eachWrite("a turn", `^chats/`, func(name string) change {
		text := "say " + name + "."
		heard := func() int { return strings.Count(string(must(os.ReadFile(state+"/heard"))), `"`+text+`"`) }
		return change{do: func() error {
			_, err := f.Prompt(ctx, chat.ID, text)
			fleettest.Until(t, "the turn to end, or be held up", func() (bool, any) {
				return err != nil || count(proto.RecordEnd, text) > 0 || len(f.status().Problems) > 0 && f.disk.lasts(), nil
			})
			return err
		}, stored: func() bool {
			last := "say after " + name
			must(f.Prompt(ctx, chat.ID, last))
			fleettest.Until(t, "the queue to empty", func() (bool, any) { return count(proto.RecordEnd, last) > 0, nil })
			if prompts, ends := count(proto.RecordPrompt, text), count(proto.RecordEnd, text); heard() > 1 || prompts > 1 || ends != prompts {
				t.Fatalf("the agent was sent the prompt %d times, and the transcript has it %d times, with %d ends", heard(), prompts, ends)
			}
			return count(proto.RecordPrompt, text) == 1
		}}
	})
}

func TestEachWriteOfWhatWasAlertedFails(t *testing.T) {
	f, ctx := newFrail(t, roomy), t.Context()
	var mu sync.Mutex
	posted := map[string][]string{}
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var a proto.Alert
		if json.NewDecoder(r.Body).Decode(&a) != nil {
			return
		}
		// An alert's id holds the time of its item, which is stored long before any real wait is over.
		for r.Context().Err() == nil {
			if record, _ := os.ReadFile(f.home.Path("panes/" + a.Pane + "/pane.json")); strings.Contains(string(record), `"failed"`) {
				break
			}
			time.Sleep(time.Millisecond)
		}
		mu.Lock()
		defer mu.Unlock()
		posted[a.Name] = append(posted[a.Name], a.ID)
	}))
	defer webhook.Close()
	f.webhook = webhook.URL
	f.crash()
	ids := func(name string) []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(posted[name])
	}
	fail := func(name string) proto.Pane {
		return must(f.NewPane(ctx, "", proto.NewArgs{Name: name, Dir: f.work, Command: []string{"false"}, BaseEnv: os.Environ()}))
	}
	noted := func(p proto.Pane) bool {
		text, _ := os.ReadFile(f.home.Path("alerts.json")) // there is none at first
		return strings.Contains(string(text), p.ID)
	}
	f.eachWrite("noting an alert", `alerts\.json`, func(name string) change {
		failed := sync.OnceValue(func() proto.Pane { return fail(name) })
		return change{do: func() error {
			fleettest.Until(t, "the alert to be noted", func() (bool, any) { return noted(failed()) || f.disk.lasts(), ids(name) })
			if !noted(failed()) {
				return errors.New("the disk has failed")
			}
			return nil
		}, stored: func() bool {
			later := fail(name + "-later")
			fleettest.Until(t, "both alerts to be noted", func() (bool, any) { return noted(failed()) && noted(later), nil })
			if len(slices.Compact(ids(name))) != 1 {
				t.Fatalf("the alert was posted as %q", ids(name))
			}
			check(t, errors.Join(errOf(f.ClosePane(ctx, later.ID)), errOf(f.ClosePane(ctx, failed().ID))))
			return len(ids(name)) == 1
		}}
	})
}
