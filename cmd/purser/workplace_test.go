package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

var exampleWorkplace = sync.OnceValues(func() (string, error) {
	path := filepath.Join(filepath.Dir(fleettest.Binary()), "workplace")
	return path, fleettest.BuildExample(path, "workplace")
})

// workplace is the example, running, and installed by the command that it prints.
type workplace struct {
	t             *testing.T
	origin, token string
}

func startWorkplace(t *testing.T, admin *fleettest.Home, flags ...string) workplace {
	t.Helper()
	path, err := exampleWorkplace()
	orFatal(t, err)
	running := fleettest.Background(t, exec.Command(path, append(flags, "-port", "0")...))
	install := strings.Fields(running.Line())
	admin.Run(install[1:]...)
	return workplace{t: t, origin: install[5], token: strings.Fields(running.Output())[len(install)+1]}
}

func piped(h *fleettest.Home, input string, args ...string) (r fleettest.Result) {
	var stdout, stderr strings.Builder
	cmd := h.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	_ = cmd.Run()
	return fleettest.Result{Stdout: strings.TrimSpace(stdout.String()), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

func (w workplace) publish(h *fleettest.Home, args ...string) (key string) {
	w.t.Helper()
	r := piped(h, "\ufeff"+w.token+"\r\n", append([]string{"publish", "--room", "demo", "--workplace", w.origin, "--token-stdin"}, args...)...)
	if r.Code != 0 {
		w.t.Fatalf("publishing gave %+v", r)
	}
	return r.Stdout
}

func (w workplace) fetch(method, path string) string {
	w.t.Helper()
	request, err := http.NewRequest(method, w.origin+path, nil)
	orFatal(w.t, err)
	response, err := http.DefaultClient.Do(request)
	orFatal(w.t, err)
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return strings.Trim(string(body), "\"\n")
}

func (w workplace) lists(key string) bool {
	return strings.Contains(w.fetch(http.MethodGet, "/rooms/demo?as=x"), key)
}

func TestPublishingAndUnpublishing(t *testing.T) {
	t.Parallel()
	team := fleettest.NewTeam(t)
	alice, w := team.Alice, startWorkplace(t, team.Alice)
	alice.Shell("build", "exec cat")
	alice.WriteFile("out/report", "")
	published := func(want int) []proto.Publication {
		t.Helper()
		list := fleettest.JSON[[]proto.Publication](alice, "publications")
		if len(list) != want {
			t.Fatalf("the publications are %+v", list)
		}
		return list
	}
	gives := func(r fleettest.Result, code int, text string) {
		if t.Helper(); r.Code != code || !strings.Contains(r.Stderr, text) {
			t.Errorf("got %+v, want %d and %q", r, code, text)
		}
	}
	publish := []string{"publish", "pane", "build", "--room", "demo", "--workplace", w.origin}
	alice.Fails(2, "--token-stdin", publish...)
	gives(piped(alice, "two\nlines", append(publish, "--token-stdin")...), 2, "one word")
	gives(piped(alice, "wrong", append(publish, "--token-stdin")...), 4, "not the token that this workplace printed), so nothing is published")
	alice.Fails(2, "below /", "publish", "root", "/", "--room", "demo", "--workplace", w.origin, "--record-only")
	alice.Run("share", "build", "--to", "bob", "--control")
	team.Bob.Fails(4, "only its custodian", append(publish, "--machine", "alpha", "--record-only")...)
	team.Bob.Fails(4, "owner or admin", "apps", "rm", "example")
	published(0)

	key := w.publish(alice, "pane", "build", "--organization", "acme")
	if p := published(1)[0]; p.Key != key || p.Organization != "acme" || p.PaneName != "build" || !w.lists(key) {
		t.Errorf("the publication is %+v", p)
	}
	gives(piped(alice, w.token, "unpublish", key, "--token-stdin"), 0, "has retired")
	if published(0); w.lists(key) {
		t.Error("the workplace still has it")
	}
	alice.Fails(3, "--workplace-only", "unpublish", key)

	// The record goes first, whatever the workplace then says.
	key = w.publish(alice, "root", "out")
	gives(piped(alice, "wrong", "unpublish", published(1)[0].ID, "--token-stdin"), 4, key+" --workplace-only --workplace "+w.origin)
	published(0)
	alice.Fails(2, "--workplace URL", "unpublish", key, "--workplace-only")
	gives(piped(alice, w.token, "unpublish", key, "--workplace-only", "--workplace", w.origin, "--token-stdin"), 0, "has retired")

	key = w.publish(alice, "root", "out")
	if alice.Run("unpublish", key, "--record-only"); !w.lists(key) {
		t.Error("--record-only retired it")
	}
	key = w.publish(alice, "root", "out")
	gives(piped(alice, w.token, "unpublish", key, "--workplace-only", "--token-stdin"), 0, "its record stands")
	alice.Run("apps", "rm", "example")
	published(0)

	var calls atomic.Int32
	quiet := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer quiet.Close()
	alice.Run("apps", "add", "quiet", "--issuer", quiet.URL, "--consent", "Delegation.Surfaces, delegation.sessions", "--strict")
	publish[len(publish)-1] = quiet.URL
	if alice.Run("unpublish", alice.Run(append(publish, "--record-only")...)); calls.Load() != 0 {
		t.Error("--record-only called the workplace")
	}
	gives(piped(alice, "t", append(publish, "--token-stdin")...), 1, "nothing is published")
	published(0)
}

func viewEmbedded(v visit) {
	w := startWorkplace(v.T, v.alice, "-token-life", "15m")
	probe := v.alice.Probe("p", "")
	key := w.publish(v.alice, "pane", "p")
	p := v.open("about:blank")
	p.Do("seen.requests.length = 0; await page.clock.install(); await page.goto(%s)", w.origin+"/rooms/demo?as=dana&access=control")
	p.Wait("you have the keyboard", "probing")
	p.Do(`await view.locator(".scroller").click()`)
	p.Type("hi")
	probe.Expect("hi")

	// Near the token's end by the page's clock, it asks for a fresh one.
	first := onlyGrant(v.T, v.alice)
	fleettest.Until(v, "the grant to be extended", func() (bool, any) {
		p.Do(`await page.clock.fastForward("14:00")`)
		now := onlyGrant(v.T, v.alice)
		return now.ID == first.ID && now.ExpiresAt.After(*first.ExpiresAt), now
	})
	p.Type("on")
	probe.Expect("on")
	v.equal(p.Get(`seen.requests.filter((r) => r.url.startsWith("ws")).length`), "1")

	// A token from anywhere but the parent is not taken; the parent's, which follows it, is.
	viewing := w.fetch(http.MethodPost, "/rooms/demo/tokens/"+key+"?as=dana")
	p.Do(`await view.evaluate((token) => postMessage({type: "delegated-token", token}, "*"), %s)`, w.fetch(http.MethodPost, "/rooms/demo/tokens/"+key+"?as=mallory"))
	p.Do(`await page.evaluate((token) => frames[0].postMessage({type: "delegated-token", token}, "*"), %s)`, viewing)
	p.Wait("watching")
	onlyGrant(v.T, v.alice)

	// A frame that came with a view token stays a watcher when its subject gets control elsewhere, until it is handed that too.
	wall := v.open(w.origin + "/rooms/demo?as=dana")
	wall.Wait("probing", "watching")
	hand := func(to *fleettest.Page) {
		fleettest.Until(v, "control, by a token from a later second", func() (bool, any) {
			to.Do(`await page.evaluate((token) => frames[0].postMessage({type: "delegated-token", token}, "*"), %s)`, w.fetch(http.MethodPost, "/rooms/demo/tokens/"+key+"?as=dana&access=control"))
			return strings.Contains(to.Wait(), "you have the keyboard"), nil
		})
	}
	hand(p)
	probe.Print("since")
	wall.Wait("since", "watching")
	wall.Do(`await view.locator(".scroller").click()`)
	wall.Type("x")
	wall.Wait("You can watch this pane, but not type")
	hand(wall)

	piped(v.alice, w.token, "unpublish", key, "--token-stdin")
	p.Wait("Your access was revoked")

	v.alice.WriteFile("out/report", "")
	w.publish(v.alice, "root", "out")
	p.Do("await page.reload()")
	p.Wait("report", "you can change it")
	p.Do(`const left = page.waitForResponse(/leave/); await page.getByText("Leave the room").click(); await left; await page.reload()`)
	p.Wait("Your access was revoked", "The workplace says")
}

// viewInAForeignFrame puts one workplace's token in a frame of another's, and of a site that is not installed.
func viewInAForeignFrame(v visit) {
	w := startWorkplace(v.T, v.alice, "-token-life", "15m")
	v.alice.Shell("p", "echo showing; exec cat")
	key := w.publish(v.alice, "pane", "p")
	token := func(query string) string { return w.fetch(http.MethodPost, "/rooms/demo/tokens/"+key+query) }
	site := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(rw, `<!doctype html><script>heard = 0; onmessage = () => heard++</script><iframe width=900 height=500 src="%s/view#token=%s"></iframe>`, v.server.Public.URL, token("?as=dana"))
	}))
	defer site.Close()
	p := v.open(site.URL)
	fleettest.Until(v, "the frame to be refused", func() (bool, any) {
		return p.Get(`seen.faults.splice(0).join().includes("frame-ancestors")`) == "true", nil
	})

	v.alice.Run("apps", "add", "other", "--issuer", site.URL, "--consent", proto.ScopeSurfaces)
	p.Do("await page.clock.install(); await page.reload()")
	p.Wait("showing")
	p.Do(`await page.clock.fastForward("14:00"); await page.evaluate((token) => frames[0].postMessage({type: "delegated-token", token}, "*"), %s)`, token("?as=dana&access=control"))
	v.alice.Run("send", "p", "later", "--force")
	p.Wait("later", "watching")
	v.equal(p.Get(`await page.evaluate(() => heard)`)+" "+onlyGrant(v.T, v.alice).Caps.String(), "0 observe")
}
