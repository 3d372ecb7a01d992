package main

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/cmd/internal/pgtest"
	"github.com/purserhq/purser/proto"
)

func eachGeneration(t *testing.T, test func(t *testing.T, s *storedHomes)) {
	t.Parallel()
	for _, dir := range generations(t) {
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			test(t, unpack(t, dir))
		})
	}
}

func TestWhatWasStoredOpensWhole(t *testing.T) {
	eachGeneration(t, func(t *testing.T, s *storedHomes) {
		alice, bob := s.alice, s.bob
		s.start()
		s.askAgain(func(answer) bool { return true })
		alice.Run("audit", "verify")
		alice.Run("audit", "verify", "--team")

		talk, err := bob.Client().Chat(t.Context(), "alpha/talk")
		if draft := bob.Client().Draft(proto.ChatAttachment{Chat: talk}); err != nil || draft != "half a thought" {
			t.Errorf("bob's draft is %q (%v)", draft, err)
		}
		if said := bob.Run("chat", "prompt", "alpha/talk", "recall", "--wait"); !strings.Contains(said, "say an answer") {
			t.Errorf("the chat went on with %q", said)
		}
		alice.Run("setup", "claude", "--remove", "--yes", "--no-mcp")
		if left := alice.ReadFile(claudeSettings); left != ownSettings {
			t.Errorf("removing the hooks left %q", left)
		}
		s.checkTerminalNumbers()
		alice.Shell("later", "exit 1")
		if a := <-s.alerts; a.Name != "later" {
			t.Errorf("an alert was posted again: %+v", a)
		}
		s.checkCodeAndLink()
		s.checkReceipt()
	})
}

func TestAStoredBackupAndCheckpointSuffice(t *testing.T) {
	eachGeneration(t, func(t *testing.T, s *storedHomes) {
		logs, _ := filepath.Glob(filepath.Join(filepath.Dir(s.find("alice/state/panes/*/pane.json", `"build"`)), "*log")) // the pattern is sound
		for _, path := range append(logs, s.alice.State.Path("server")) {
			orFatal(t, os.RemoveAll(path))
		}
		s.alice.Run("serve", "restore", "team.backup")
		s.start()
		s.askAgain(func(a answer) bool {
			return a.Who == "bob" || slices.Contains([]string{"screen", "members", "groups", "devices", "invites", "grants", "apps", "publications"}, a.Args[0])
		})
	})
}

// Alice stops hosting, and a server on PostgreSQL takes over the address.
func TestAStoredPostgreSQLDatabaseOpensWhole(t *testing.T) {
	eachGeneration(t, func(t *testing.T, s *storedHomes) {
		pg := pgtest.New(t)
		pg.Load([]byte(fileText(filepath.Join(s.root, postgresDump))))
		orFatal(t, errors.Join(os.RemoveAll(s.alice.State.Path("server")), os.Remove(s.alice.State.Path("host.json"))))
		fleettest.NewServerAt(t, s.listen, "--db", pg.URL, "--tls", "self")
		s.start()
		s.askAgain(func(answer) bool { return true })
		s.alice.Run("audit", "verify", "--team")
		s.checkCodeAndLink()
	})
}

// The stored tmux server is made out to be a live one, whose first pane is the one that was let go of.
func TestAStoredAdoptionIsResumed(t *testing.T) {
	fleettest.Need(t, "tmux")
	eachGeneration(t, func(t *testing.T, s *storedHomes) {
		orFatal(t, os.Remove(s.alice.State.Path("host.json")))
		x := newTmux(t, s.alice)
		x.session("first", "echo one; exec cat", "one")
		x.session("second", "echo two; exec cat", "two")
		program, _ := exec.LookPath("tmux") // it has just run
		stored := s.alice.ReadFile("state/tmux.json")
		for field, now := range map[string]string{"program": strconv.Quote(program), "pid": x.run("display", "-p", "#{pid}"), "started": x.run("display", "-p", "#{start_time}")} {
			stored = regexp.MustCompile(`"`+field+`": [^,\n]+`).ReplaceAllLiteralString(stored, `"`+field+`": `+now)
		}
		s.alice.WriteFile("state/tmux.json", stored)
		s.alice.WaitScreen("second.0.0", "two")
		s.alice.Fails(3, "no pane", "screen", "first.0.0")
	})
}

// start starts both daemons, and waits for their links.
func (s *storedHomes) start() {
	for _, h := range []*fleettest.Home{s.alice, s.bob} {
		fleettest.Until(s.t, "a link", func() (bool, any) {
			status := h.Status()
			return status.Linked, status
		})
		if problems := h.Status().Problems; len(problems) > 0 {
			s.t.Errorf("the daemon has problems: %q", problems)
		}
	}
}

// askAgain waits for each answer to be given again: a summary or a search may lag behind a start.
func (s *storedHomes) askAgain(wanted func(answer) bool) {
	back := strings.NewReplacer(s.root, s.Root, s.listen, s.Listen, s.webhook.URL, s.Webhook)
	for _, a := range s.Answers {
		if !wanted(a) {
			continue
		}
		fleettest.Until(s.t, fmt.Sprintf("%s's %q to be as it was", a.Who, a.Args), func() (bool, any) {
			r := s.home(a.Who).Try(append([]string{"--json"}, a.Args...)...)
			var was, now any
			err := errors.Join(json.Unmarshal(a.Printed, &was), json.Unmarshal([]byte(back.Replace(r.Stdout)), &now))
			if err == nil {
				err = holds(now, was, a.Grows)
			}
			return err == nil, fmt.Sprintf("%v, in %.2000s%s", err, r.Stdout, r.Stderr)
		})
	}
}

// ofTheMoment are the fields that say how things are running, and not what was stored.
var ofTheMoment = []string{
	"version", "protocol", "operations", "os", "load", "cpus", "latency_ms", "last_seen", "last_used", "nonce", "statement", "signature", "pid",
	"bytes_read", "bytes_sent", "parts_sent",
}

// holds says where now lacks what was has. It may have more fields, and lacks what has expired since.
func holds(now, was any, grows bool) error {
	switch was := was.(type) {
	case map[string]any:
		object, _ := now.(map[string]any)
		for name, value := range was {
			reloaded := name == "since" && was["phase"] == string(proto.PhaseRunning) // a chat's agent starts again
			if err := holds(object[name], value, grows); err != nil && !reloaded && !slices.Contains(ofTheMoment, name) {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	case []any:
		list, _ := now.([]any)
		was = slices.DeleteFunc(slices.Clone(was), func(item any) bool {
			object, _ := item.(map[string]any)
			end, err := time.Parse(time.RFC3339, fmt.Sprint(cmp.Or(object["expires_at"], object["until"])))
			return err == nil && !grows && end.Before(time.Now())
		})
		if len(list) < len(was) || len(list) > len(was) && !grows {
			return fmt.Errorf("there are %d, and were %d", len(list), len(was))
		}
		for i := range was {
			if err := holds(list[i], was[i], grows); err != nil {
				return fmt.Errorf("item %d: %w", i, err)
			}
		}
	default:
		if now != was {
			return fmt.Errorf("it is %.200v, and was %.200v", now, was)
		}
	}
	return nil
}

// checkTerminalNumbers sees that Claws does not give out a number again.
func (s *storedHomes) checkTerminalNumbers() {
	s.alice.Shell("next", "exec cat")
	var ledger struct{ State struct{ Last int } }
	orFatal(s.t, json.Unmarshal([]byte(s.alice.ReadFile("state/claws.json")), &ledger))
	if id := startClaws(s.t, s.alice, "workspace").dial().named("next").str("id"); ledger.State.Last == 0 || id != fmt.Sprint(ledger.State.Last+1) {
		s.t.Errorf("the terminal after number %d has %q", ledger.State.Last, id)
	}
}

// checkReceipt has a live product's address and token put in the stored receipt.
func (s *storedHomes) checkReceipt() {
	notes := serveNotes(s.t, s.bob)
	defer notes.Close()
	var stored, live proto.Receipt
	text := fileText(filepath.Join(s.root, "notes.json"))
	orFatal(s.t, errors.Join(json.Unmarshal([]byte(text), &stored), json.Unmarshal([]byte(s.bob.ReadFile("state/products/notes.json")), &live)))
	text = strings.NewReplacer(stored.Endpoint, live.Endpoint, stored.Token, live.Token).Replace(text)
	writeTree(s.t, s.alice.Dir, map[string][]byte{"state/products/notes.json": []byte(text)})
	fleettest.Until(s.t, "the product to be served", func() (bool, any) {
		r := s.alice.Try("products")
		return strings.Contains(r.Stdout, "notes:todo"), r
	})
}

// checkCodeAndLink uses both. Once their lifetime is over, it expects to be turned away.
func (s *storedHomes) checkCodeAndLink() {
	live := time.Now().Before(s.Invite.ExpiresAt)
	code, err := proto.ParseJoinCode(s.Invite.Code)
	if err != nil || code.Server.URL != "https://"+s.Listen {
		s.t.Fatalf("the code is %+v (%v)", code, err)
	}
	code.Server.URL = "https://" + s.listen
	if r := fleettest.NewHome(s.t).Try("join", code.String(), "--no-machine"); (r.Code == 0) != live {
		s.t.Errorf("joining gave %+v", r)
	}
	_, token, _ := strings.Cut(s.Link.URL, "#token=")
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, code.Server.URL+proto.RouteGuest, strings.NewReader("{}"))
	orFatal(s.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}} // joining has checked its pin
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	orFatal(s.t, err)
	if response.Body.Close(); (response.StatusCode == http.StatusOK) != live {
		s.t.Errorf("opening the link gave %s", response.Status)
	}
}
