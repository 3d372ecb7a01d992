//go:build amd64 || arm64

package faults

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/setup"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
)

// command is one run of the binary: a client that remembers nothing, and whose own writes can fail.
func (f *frail) command(do func(*client.Client) error) func() error {
	return func() error { return f.disk.under(func() error { return do(client.New(f.home, nil)) }) }
}

func TestEachWriteOfAPersonsOwnFilesFails(t *testing.T) {
	f, ctx := newFrail(t, roomy), t.Context()
	team := newTeam(t)
	fresh := func() *client.Client { return client.New(f.home, nil) }
	has := func(name string) bool {
		return slices.ContainsFunc(must(f.Contexts()), func(m client.Membership) bool { return m.Context == name })
	}
	join := func(c *client.Client, code, name string) error {
		return errOf(c.Join(ctx, code, client.JoinOptions{Context: name, NoMachine: true}))
	}
	code := func(name string) string { return team.code(proto.InviteRequest{Name: name}, team.address) }
	check(t, join(fresh(), code("first"), "first"))

	f.eachWrite("joining", `(contexts|trial)\.json|^$`, func(name string) change {
		code := code(name)
		var refusal error
		return change{do: f.command(func(c *client.Client) error {
			err := join(c, code, name)
			if refusal == nil {
				refusal = err
			}
			return err
		}), stored: func() bool {
			if has(name) {
				return must(fresh().Me(ctx)).Name == name
			} else if unspent := join(newMachine(t).Client, code, name) == nil; unspent != strings.Contains(refusal.Error(), "the code was not used") {
				t.Fatalf("the code's being unspent is %t, and the refusal was: %v", unspent, refusal)
			} else if !unspent && !strings.Contains(refusal.Error(), "`purser serve recover "+name+"`") {
				t.Fatalf("the refusal names no way back in: %v", refusal)
			}
			return false
		}}
	})
	const contexts = `contexts\.json|^$`
	f.eachWrite("switching", contexts, func(name string) change {
		check(t, join(fresh(), code(name), name))
		return change{do: f.command(func(c *client.Client) error { return c.UseContext("first") }), stored: func() bool { return must(fresh().Me(ctx)).Name == "first" }}
	})
	f.eachWrite("signing out", contexts, func(name string) change {
		check(t, join(fresh(), code(name), name))
		return change{do: f.command(func(c *client.Client) error {
			if c.InContext(name); !has(name) {
				return nil
			}
			return c.SignOut(ctx, false)
		}), stored: func() bool { return has("first") && !has(name) }}
	})

	check(t, fresh().UseContext("first"))
	bob := team.enrol(newMachine(t).serveHere(), "bob", team.address)
	must(bob.recorder("shared").share("first"))
	f.eachWrite("pinning a host key", `pins\.json|^$`, func(string) change {
		_ = os.Remove(f.home.Path("pins.json")) // there is none at first
		describe := func(c *client.Client) error { return errOf(c.Describe(ctx, "bob", "")) }
		return change{do: f.command(describe), stored: func() bool { return must(fresh().Describe(ctx, "bob", "")).Known }}
	})

	draft := func(id string) string { return f.Draft(proto.ChatAttachment{Chat: proto.Chat{ID: id}}) }
	check(t, f.SaveDraft(ctx, proto.Chat{ID: "earlier"}, "kept"))
	f.eachWrite("keeping a draft", `drafts\.json|^$`, func(name string) change {
		return change{do: f.command(func(c *client.Client) error { return c.SaveDraft(ctx, proto.Chat{ID: "chat"}, name) }), stored: func() bool {
			if draft("earlier") != "kept" {
				t.Fatal("another chat's draft was lost")
			}
			return draft("chat") == name
		}}
	})
}

// Only this test sets the variable, so it cannot run beside the others.
func TestEachWriteOfAnAgentsSettingsFails(t *testing.T) {
	const own = "{\"model\": \"large\", \"hooks\": { }}\n"
	m := newMachine(t)
	disk, path := newDisk(t, m.work), filepath.Join(m.work, "claude", "settings.json")
	t.Setenv("CLAUDE_CONFIG_DIR", filepath.Dir(path))
	check(t, os.Mkdir(filepath.Dir(path), 0o700))
	check(t, os.WriteFile(path, []byte(own), 0o600))
	claude, _ := setup.Find("claude") // it is one
	apply := func(remove bool) error {
		return must(setup.Plan(claude.WithoutServer(), m.home, "/usr/bin/purser", remove)).Apply()
	}
	text := func() string { return string(must(os.ReadFile(path))) }
	check(t, apply(false))
	installed := text()
	check(t, apply(true))
	for n, struck := 1, true; struck; n++ {
		struck = false
		for _, remove := range []bool{false, true} {
			want := map[bool]string{false: installed, true: own}
			disk.arm(fault{regexp.MustCompile(``), n, true})
			err := disk.under(func() error { return apply(remove) })
			failed := disk.repair()
			if struck = struck || failed != ""; text() != want[remove] && (err == nil || text() != want[!remove]) || n == 1 && err == nil {
				t.Fatalf("after write %d failed (%s), setup answered %v and left:\n%s", n, failed, err, text())
			}
			if check(t, apply(remove)); text() != want[remove] {
				t.Fatalf("after write %d failed (%s), running it again left:\n%s", n, failed, text())
			}
		}
	}
}
