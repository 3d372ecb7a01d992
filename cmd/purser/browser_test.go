package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image/color"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/coder/websocket"

	"github.com/purserhq/purser/cmd/internal/browser"
	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

// servedBrowser is a `purser browser serve`, whose Chromium can reach nothing but loopback.
type servedBrowser struct {
	*fleettest.Running
	browser.Served
}

func serveBrowser(t *testing.T, h *fleettest.Home, profile string) (b servedBrowser) {
	t.Helper()
	b.Running = fleettest.Background(t, h.Command("browser", "serve", profile, "--json", "--headless", "--",
		"--disable-gpu", "--disable-quic", "--password-store=basic", "--use-mock-keychain", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	if line := b.Line(); json.Unmarshal([]byte(line), &b.Served) != nil || b.PID == 0 {
		t.Fatalf("browser serve printed %s", line)
	}
	return b
}

// processes lists those of the browser's group that are running.
func (b servedBrowser) processes(t *testing.T) (pids []string) {
	t.Helper()
	out, err := exec.Command("ps", "-A", "-o", "pid=,pgid=,stat=").Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(out)) {
		if f := strings.Fields(line); f[1] == strconv.Itoa(b.PID) && f[2][0] != 'Z' {
			pids = append(pids, f[0])
		}
	}
	return pids
}

func (b servedBrowser) waitGone(t *testing.T) {
	t.Helper()
	fleettest.Until(t, "Chromium and its helpers to end", func() (bool, any) {
		left := b.processes(t)
		return len(left) == 0, left
	})
}

// browserAddress is a `purser browser`.
type browserAddress struct {
	*fleettest.Running
	t   *testing.T
	url string
}

func openBrowser(t *testing.T, h *fleettest.Home, args ...string) browserAddress {
	t.Helper()
	running := fleettest.Background(t, h.Command(append([]string{"browser"}, args...)...))
	return browserAddress{running, t, running.Line()}
}

// request makes one with these headers, given as names and values.
func (a browserAddress) request(method, path string, headers ...string) (status int, body string) {
	a.t.Helper()
	req, err := http.NewRequest(method, a.url+path, nil)
	if err != nil {
		a.t.Fatal(err)
	}
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	req.Host, req.Close = req.Header.Get("Host"), true
	resp, err := (&http.Client{Timeout: fleettest.Patience}).Do(req)
	if err != nil {
		a.t.Fatal(err)
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body) // a short one fails the test that reads it
	return resp.StatusCode, string(text)
}

type devtoolsPage struct {
	ID, URL   string
	WebSocket string `json:"webSocketDebuggerUrl"`
}

func (a browserAddress) page(method, path string) (p devtoolsPage) {
	a.t.Helper()
	if status, body := a.request(method, path); status != http.StatusOK || json.Unmarshal([]byte(body), &p) != nil {
		a.t.Fatalf("%s: %d %s", path, status, body)
	}
	return p
}

// devtools is a connection that speaks the protocol with no library between.
type devtools struct {
	t   *testing.T
	ctx context.Context
	ws  *websocket.Conn
}

// connect connects to what an answer at that path leads to.
func (a browserAddress) connect(method, path string) devtools {
	a.t.Helper()
	ctx, cancel := context.WithTimeout(a.t.Context(), 3*fleettest.Patience)
	a.t.Cleanup(cancel)
	ws, _, err := websocket.Dial(ctx, a.page(method, path).WebSocket, nil) //nolint:bodyclose // the library owns the body
	if err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() { _ = ws.CloseNow() })
	ws.SetReadLimit(-1)
	return devtools{a.t, ctx, ws}
}

func (a browserAddress) whole() devtools { return a.connect(http.MethodGet, "/json/version") }

// visit opens a page, and connects to it once it has loaded.
func (a browserAddress) visit(address string) devtools {
	a.t.Helper()
	d := a.connect(http.MethodPut, "/json/new?"+address)
	fleettest.Until(a.t, address+" to load", func() (bool, any) {
		got := d.evaluate("location.href + ' ' + document.readyState")
		return got == address+" complete", got
	})
	return d
}

// ask returns the answer to a command, past any events.
func (d devtools) ask(command string) string {
	d.t.Helper()
	for err := d.ws.Write(d.ctx, websocket.MessageText, []byte(command)); ; {
		var answer []byte
		if err == nil {
			_, answer, err = d.ws.Read(d.ctx)
		}
		if err != nil {
			d.t.Fatalf("%.80s: %v", command, err)
		} else if !bytes.HasPrefix(answer, []byte(`{"method"`)) {
			return string(answer)
		}
	}
}

func (d devtools) evaluate(script string) string {
	d.t.Helper()
	quoted, _ := json.Marshal(script)
	answer := d.ask(`{"id":7,"method":"Runtime.evaluate","params":{"awaitPromise":true,"expression":` + string(quoted) + `}}`)
	var got struct {
		Result struct{ Result struct{ Value *string } }
	}
	if json.Unmarshal([]byte(answer), &got) != nil || got.Result.Result.Value == nil {
		return answer
	}
	return *got.Result.Result.Value
}

// closed reads to the connection's end, and returns its status and reason.
func (d devtools) closed() string {
	for {
		_, _, err := d.ws.Read(d.ctx)
		if closing, ok := errors.AsType[websocket.CloseError](err); ok {
			return fmt.Sprint(int(closing.Code), " ", closing.Reason)
		} else if err != nil {
			return err.Error()
		}
	}
}

// The report is taller than any window, and its noise keeps a screenshot of it from fitting a frame.
const reportPage = `<!doctype html><title>Nightly report</title><body style="margin:0;font:32px sans-serif"><h1>Nightly report</h1>
<canvas id=c width=600 height=1200 style="display:block"></canvas><div style="height:600px;background:#008000;color:#fff">The end</div>
<script>const x = c.getContext("2d"), noise = x.createImageData(600, 1200);
noise.data.forEach((_, i) => noise.data[i] = i % 4 == 3 ? 255 : Math.random() * 256); x.putImageData(noise, 0, 0)</script>`

const formPage = `<!doctype html><input id=i><button onclick="o.value = 'hello, ' + i.value">Greet</button><output id=o></output>`

func testSite(t *testing.T) string {
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, map[string]string{"/report": reportPage, "/form": formPage}[r.URL.Path]) // the browser may have gone
	}))
	t.Cleanup(site.Close)
	return site.URL
}

// runPlaywright runs a script with the Playwright that .ci/run installs.
func runPlaywright(t *testing.T, h *fleettest.Home, args ...string) string {
	t.Helper()
	modules := fleettest.Playwright(t)
	cmd := exec.Command("node", args...)
	cmd.Env = h.With("NODE_PATH=" + modules).Env
	r := fleettest.Background(t, cmd).Wait()
	if r.Code != 0 {
		t.Fatalf("%q: %+v", args, r)
	}
	return strings.TrimSpace(r.Stdout)
}

func checkFullPageScreenshot(t *testing.T, h *fleettest.Home, address, site string) {
	path := filepath.Join(h.Dir, "report.png")
	if title := runPlaywright(t, h, "../../docs/examples/screenshot.cjs", address, site+"/report", path); title != "Nightly report" {
		t.Errorf("the title is %q", title)
	}
	data := h.ReadFile("report.png")
	picture, err := png.Decode(strings.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	size := picture.Bounds().Max
	if last := color.RGBAModel.Convert(picture.At(10, size.Y-1)); len(data) <= proto.MaxProductMessage || size.Y < 1800 || last != (color.RGBA{G: 128, A: 255}) {
		t.Errorf("the screenshot has %d bytes, is %v, and ends in %v", len(data), size, last)
	}
}

// The browser's tests are not parallel, since Chromium would starve the others of a small machine.
func TestABrowserIsDrivenFromAnotherMachine(t *testing.T) {
	fleettest.Need(t, "chromium", "ps")
	team, site := fleettest.NewTeam(t), testSite(t)
	alice, bob := team.Alice, team.Bob
	served := serveBrowser(t, alice, "work")

	alice.Run("grant", "alpha", "--to", "bob", "--caps", "operate", "--on", "*")
	alice.Run("grant", "alpha", "--to", "bob", "--caps", "interact", "--on", "browser-profile:*")
	bob.Fails(4, "`purser request alpha --on 'browser-profile:work' --caps control`", "browser", "work", "--machine", "alpha")
	bob.Fails(3, "browser-profile:home is not served on this machine", "browser", "home", "--machine", "alpha")
	granted := alice.Try("grant", "alpha", "--to", "bob", "--caps", "control", "--on", "browser-profile:work")
	if !strings.Contains(granted.Stderr, "control of a browser is as good as a shell as this user") || !strings.Contains(granted.Stderr, "holds a member's credential") {
		t.Errorf("granting control warned only of this: %s", granted.Stderr)
	}
	// Each part has an address of its own.
	part := func(name string, test func(t *testing.T, a browserAddress)) {
		t.Run(name, func(t *testing.T) { test(t, openBrowser(t, bob, "work", "--machine", "alpha")) })
	}

	part("a full-page screenshot", func(t *testing.T, a browserAddress) { checkFullPageScreenshot(t, bob, a.url, site) })

	part("two Playwrights at once", func(t *testing.T, a browserAddress) {
		if got := runPlaywright(t, bob, "testdata/two-drivers.cjs", a.url, site+"/form"); got != "hello, one; hello, two" {
			t.Errorf("they saw %q", got)
		}
	})

	part("messages larger than a frame", func(t *testing.T, a browserAddress) {
		text := strings.Repeat("漢字x", 200_000)
		if got := a.visit(site + "/form").evaluate(`"` + text + `"`); got != text {
			t.Errorf("%d bytes came back as %d: %.200s", len(text), len(got), got)
		}
	})

	part("each connection is its own", func(t *testing.T, a browserAddress) {
		one, two, page := a.whole(), a.whole(), a.page(http.MethodPut, "/json/new")
		var attached struct{ Result struct{ SessionID string } }
		_ = json.Unmarshal([]byte(one.ask(`{"id":1,"method":"Target.attachToTarget","params":{"flatten":true,"targetId":"`+page.ID+`"}}`)), &attached)
		command := `{"id":1,"method":"Page.enable","sessionId":"` + attached.Result.SessionID + `"}`
		for _, c := range []struct {
			by            devtools
			command, want string
		}{
			{one, command, `{"id":1,"result":{},"sessionId":"` + attached.Result.SessionID + `"}`},
			{two, command, `"code":-32001`}, {two, "{nonsense\x00", `"code":-32700`}, {two, `{"method":"Page.enable"}`, `"code":-32600`},
			{two, `{"id":-9,"method":"No.such"}`, `{"id":-9,"error":{"code":-32601`},
			{one, `{"id":1,"method":"Target.createBrowserContext","params":{"disposeOnDetach":true}}`, "browserContextId"},
		} {
			if got := c.by.ask(c.command); !strings.Contains(got, c.want) {
				t.Errorf("%s: got %s, want %s", c.command, got, c.want)
			}
		}
		_ = one.ws.CloseNow()
		fleettest.Until(t, "what a closed connection made to go", func() (bool, any) {
			got := two.ask(`{"id":1,"method":"Target.getBrowserContexts"}`)
			return strings.Contains(got, `"browserContextIds":[]`), got
		})
	})

	part("pages are listed and closed", func(t *testing.T, a browserAddress) {
		page := a.visit(site + "/form?listed")
		var pages []devtoolsPage
		_, list := a.request(http.MethodGet, "/json/list")
		_ = json.Unmarshal([]byte(list), &pages)
		i := slices.IndexFunc(pages, func(p devtoolsPage) bool { return p.URL == site+"/form?listed" })
		if i < 0 || pages[i].WebSocket != "ws"+strings.TrimPrefix(a.url, "http")+"/devtools/page/"+pages[i].ID {
			t.Fatalf("the list is %s", list)
		}
		for _, verb := range []string{"activate", "close"} {
			if status, body := a.request(http.MethodGet, "/json/"+verb+"/"+pages[i].ID); status != http.StatusOK {
				t.Errorf("%s: %d %s", verb, status, body)
			}
		}
		if got := page.closed(); got != "1000 " {
			t.Errorf("the closed page's connection ended with %s", got)
		}
		for _, path := range []string{"/json/close/none", "/devtools/page/none", "/json/new", "/"} {
			if status, body := a.request(http.MethodGet, path); status != http.StatusNotFound {
				t.Errorf("%s: %d %s", path, status, body)
			}
		}
	})

	part("web pages are refused", func(t *testing.T, a browserAddress) {
		port := a.url[strings.LastIndex(a.url, ":"):]
		for header, want := range map[[2]string]int{
			{"Host", "localhost" + port}: 200, {"Sec-Fetch-Mode", "cors"}: 200,
			{"Host", "rebound.example" + port}: 403, {"Host", "127.0.0.1.example" + port}: 403,
			{"Origin", a.url}: 403, {"Origin", "null"}: 403, {"Referer", site}: 403, {"Sec-Fetch-Site", "cross-site"}: 403,
		} {
			if status, body := a.request(http.MethodGet, "/json/version", header[:]...); status != want {
				t.Errorf("%s: %d %s", header, status, body)
			}
		}
		// A real page cannot read the answers, so a proxy reports them.
		to, _ := url.Parse(a.url)
		proxy, statuses := httputil.NewSingleHostReverseProxy(to), make(chan int, 16)
		proxy.ModifyResponse = func(r *http.Response) error {
			statuses <- r.StatusCode
			return nil
		}
		front := httptest.NewServer(proxy)
		defer front.Close()
		page := a.visit(site + "/form")
		for _, attempt := range []string{
			`fetch("ADDRESS/json/list", {mode: "no-cors", referrerPolicy: "no-referrer"}).then(done, done)`,
			`Object.assign(new Image, {referrerPolicy: "no-referrer", onerror: done}).src = "ADDRESS/json/version"`,
			`Object.assign(new WebSocket("ADDRESS/devtools/browser/purser"), {onerror: done, onopen: done})`,
		} {
			page.evaluate("new Promise(done => " + strings.Replace(attempt, "ADDRESS", front.URL, 1) + ")")
			if len(statuses) != 1 || <-statuses != http.StatusForbidden {
				t.Errorf("a page was not refused: %s", attempt)
			}
		}
	})

	t.Run("the browser has no address of its own", func(t *testing.T) {
		table, err := os.ReadFile("/proc/net/tcp")
		if err != nil {
			t.Skip("there is no /proc to list its sockets")
		}
		more, _ := os.ReadFile("/proc/net/tcp6") // there may be no IPv6
		listening := map[string]bool{}
		for line := range strings.Lines(string(table) + string(more)) {
			f := strings.Fields(line)
			listening["socket:["+f[9]+"]"] = f[3] == "0A"
		}
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", served.PID))
		if len(descriptors) == 0 || slices.ContainsFunc(descriptors, func(path string) bool {
			opened, _ := os.Readlink(path)
			return listening[opened]
		}) {
			t.Errorf("Chromium listens on TCP, with one of its %d descriptors", len(descriptors))
		}
	})

	for _, c := range []struct {
		name, says string
		end        func(grant string)
	}{
		{"revocation", "your access was revoked", func(grant string) { alice.Run("revoke", grant) }},
		{"expiry", "your access has expired", func(grant string) { alice.Run("extend", grant, "--ttl", "1s") }},
	} {
		part(c.name, func(t *testing.T, a browserAddress) {
			d := a.whole()
			d.ask(`{"id":1,"method":"Browser.getVersion"}`)
			c.end(strings.TrimSpace(granted.Stdout))
			if got := d.closed(); got != "1008 "+c.says {
				t.Errorf("the connection ended with %s", got)
			}
			wantResult(t, a.Wait(), 4, a.url+"\n", c.says)
			granted = alice.Try("grant", "alpha", "--to", "bob", "--caps", "control", "--on", "browser-profile:work")
		})
	}

	part("the death of Chromium", func(t *testing.T, a browserAddress) {
		d := a.whole()
		alice.Kill(served.PID)
		if r := served.Wait(); r.Code != 1 || !strings.Contains(r.Stdout, "the browser died (signal: killed") {
			t.Errorf("browser serve: %+v", r)
		} else if got := d.closed(); !strings.HasPrefix(got, "1001 ") || alice.ReadFile("state/products/browser-work.json") != "" {
			t.Errorf("the connection ended with %s, or the receipt is still there", got)
		}
		wantResult(t, a.Wait(), 6, a.url+"\n", "the browser work has ended")
		served.waitGone(t)
	})
}

func TestABrowserKeepsItsProfileAndLeavesNothingRunning(t *testing.T) {
	fleettest.Need(t, "chromium", "ps")
	h, site := fleettest.NewHome(t), testSite(t)
	work, other := serveBrowser(t, h, "work"), serveBrowser(t, h, "other")
	h.Fails(1, "is being served already", "browser", "serve", "work")
	a := openBrowser(t, h, "work")
	h.Fails(1, "give --local another port", "browser", "work", "--local", a.url[strings.LastIndex(a.url, ":")+1:])
	t.Run("a full-page screenshot", func(t *testing.T) { checkFullPageScreenshot(t, h, a.url, site) })
	page := a.visit(site + "/form")
	page.evaluate(`document.cookie = "login=alice; max-age=3600"`)
	if got := openBrowser(t, h, "other").visit(site + "/form").evaluate("document.cookie"); got != "" {
		t.Errorf("another profile has the cookie %q", got)
	}
	if got := tellProduct(t, h, `.{"id":1,"method":"Browser.getVersion"}`, "browser-profile:work"); got.Code != 0 || !strings.HasPrefix(got.Stdout, `.{"id":1,"result":{"protocolVersion"`) {
		t.Errorf("by the manual's own example: %+v", got)
	}
	wantResult(t, tellProduct(t, h, `{"id":1}`, "browser-profile:work"), 2, "", "begins with .")

	other.Signal(syscall.SIGKILL)
	other.waitGone(t)
	if r := a.Signal(os.Interrupt); r.Code != 0 || !strings.HasPrefix(page.closed(), "1001 ") {
		t.Errorf("Ctrl-C of the address: %+v", r)
	}
	if len(work.processes(t)) == 0 {
		t.Fatal("the browser went with the address")
	} else if r := work.Signal(os.Interrupt); r.Code != 0 || h.ReadFile("state/products/browser-work.json") != "" {
		t.Errorf("Ctrl-C of the browser: %+v", r)
	}
	work.waitGone(t)

	work = serveBrowser(t, h, "work")
	a = openBrowser(t, h, "work")
	if got := a.visit(site + "/form").evaluate("document.cookie"); got != "login=alice" {
		t.Errorf("after a restart, the cookie is %q", got)
	}
	if err := a.whole().ws.Write(t.Context(), websocket.MessageText, []byte(`{"id":1,"method":"Browser.close"}`)); err != nil {
		t.Fatal(err)
	}
	if r := work.Wait(); r.Code != 0 || !strings.Contains(r.Stderr, "The browser was closed") || a.Wait().Code != 6 {
		t.Errorf("after Browser.close: %+v, and %+v", r, a.Wait())
	}
}

func TestABrowserThatCannotBeServedSaysWhy(t *testing.T) {
	t.Parallel()
	h := fleettest.NewHome(t)
	// Any that got as far as starting a browser would start this one.
	broken := h.WriteFile("broken", "#!/bin/sh\necho starting >&2\nprintf 'no \\033[2Jlibnss3.so\\n' >&2\nexit 127\n")
	serve := func(args ...string) []string {
		return append([]string{"browser", "serve", "--chromium", broken}, args...)
	}
	for _, name := range []string{"..", ".", "../work", "/tmp/work", "a/b", "", "*", "serve"} {
		h.Fails(2, "cannot name a profile", serve(name)...)
	}
	h.Fails(2, "cannot name a profile", "browser", "alpha/work", "--machine", "beta")
	h.Fails(3, `no machine "alpha"`, "browser", "alpha/work")
	h.Fails(2, "put Chromium's own flags after --", serve("work", "home")...)
	h.Fails(2, "whom the daemon has not admitted", serve("work", "--", "--remote-debugging-port=0")...)
	h.Fails(2, "use --data-dir", serve("work", "--", "-user-data-dir=x")...)
	h.Fails(3, "is not a program that you can run", "browser", "serve", "work", "--chromium", h.Dir+"/none")
	h.Fails(1, `(exit status 127; it last said "no [2Jlibnss3.so")`, serve("work")...)
	h.Fails(3, "browser-profile:work is not served on this machine", "browser", "work")
}
