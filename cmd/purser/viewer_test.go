package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/purserhq/purser/cmd/internal/chromium"
	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/proto"
)

const phone = `{viewport: {width: 390, height: 700}, isMobile: true, hasTouch: true}`

// visit is one test of the viewer: alice, alone in her team, and a browser.
type visit struct {
	*testing.T
	chromium *chromium.Browser
	server   *fleettest.Server
	alice    *fleettest.Home
}

func (v visit) withServer(flags ...string) visit {
	v.server, v.alice = fleettest.NewServer(v.T, flags...), fleettest.NewHome(v.T)
	v.alice.Run("join", v.server.OwnerCode, "--as", "alice", "--machine", "alpha")
	return v
}

func (v visit) link(args ...string) proto.Link {
	return fleettest.JSON[proto.Link](v.alice, append([]string{"share", "--link"}, args...)...)
}

func (v visit) open(url string) *fleettest.Page { return fleettest.OpenPage(v.T, v.chromium, url, "") }

func (v visit) equal(got, want string) {
	if v.Helper(); got != want {
		v.Errorf("got %q, want %q", got, want)
	}
}

// One Chromium serves them all, in turn, since it would starve other tests of a small machine.
func TestTheViewer(t *testing.T) {
	browser := fleettest.NewChromium(t)
	for name, test := range map[string]func(visit){
		"vim": viewVim, "rows": viewRows, "keys": viewKeys, "watching": viewWatching, "scrollback": viewScrollback, "pairing": viewPairing,
		"phone": viewPhone, "coming back": viewComingBack, "silence": viewSilence, "endings": viewEndings, "queries": viewQueries, "prefix": viewUnderAPrefix,
		"reading a folder": viewReadingAFolder, "changing a folder": viewChangingAFolder, "embedded": viewEmbedded, "foreign frame": viewInAForeignFrame,
	} {
		t.Run(name, func(t *testing.T) { test(visit{T: t, chromium: browser}.withServer()) })
	}
}

func viewVim(v visit) {
	fleettest.Need(v, "vim")
	v.alice.Run("new", "edit", "--", "vim", "-u", "NONE", "-N", "-n", "note")
	p := v.open(v.link("edit", "--control").URL)
	p.Wait("you have the keyboard", "~")
	p.Type("ione\ntwo")
	p.Press("Escape", "k", "Shift+A")
	p.Type(" <b>é")
	p.Press("Escape")
	p.Wait("one <b>é")
	p.Type(":wq\n")
	p.Wait("ended", "exit code 0")
	v.equal(v.alice.ReadFile("note"), "one <b>é\ntwo\n")
	v.alice.Run("respawn", "edit")
	p.Wait("you have the keyboard", "two")
	v.alice.Run("close", "edit")
	p.Wait("The pane was closed")
}

func viewRows(v visit) {
	probe := v.alice.Probe("p", "", "--size", "60x12")
	p := v.open(v.link("p").URL)
	p.Wait("probing")
	const markup = `<img src=x onerror=alert(1)>`
	wrapped := strings.Repeat("w ", 20) + "https://example.net/" + strings.Repeat("x", 20) + " end"
	probe.Print("\x1b[H\x1b[2J\x1b]0;" + markup + "\a" + markup + "\r\n\x1b[1;38;2;1;2;3;48;5;196mink\x1b[m\r\n漢字e\u0301😀\x1b[4m|\x1b[m\r\nabcdefg\x1b[4m|\x1b[m\r\n" +
		"\x1b]8;;https://example.com/?a=1\agood\x1b]8;;javascript:alert(1)\abad\x1b]8;;\a (see https://example.org/b_(c)).\r\n" + wrapped + "\r\nlast\x1b[5 q")
	p.Wait("last", "on alpha · "+markup)
	v.equal(p.Get(`await view.locator("img").count()`), "0")
	v.equal(p.Get(`await view.getByText("ink").evaluate((e) => ["color", "backgroundColor", "fontWeight"].map((name) => getComputedStyle(e)[name]))`), "rgb(1, 2, 3),rgb(255, 0, 0),700")
	v.equal(p.Get(`await view.getByText("|", {exact: true}).evaluateAll(([a, b]) => Math.abs(a.getBoundingClientRect().x - b.getBoundingClientRect().x) < 0.5)`), "true")
	v.equal(p.Get(`await view.locator("a").evaluateAll((all) => all.map((a) => a.rel === "noopener noreferrer" && a.href))`),
		"https://example.com/?a=1,https://example.org/b_(c),https://example.net/"+strings.Repeat("x", 20))
	v.equal(p.Get(`await view.evaluate(() => {
		const cursor = document.querySelector(".cursor"), at = cursor.getBoundingClientRect(), text = document.querySelector(".row:nth-child(8) span").getBoundingClientRect();
		return [cursor.dataset.shape, Math.abs(at.left - text.right) < 0.5, Math.abs(at.top - text.top) < 0.5];
	})`), "bar,true,true")

	p.Do(`await page.context().grantPermissions(["clipboard-read"]);
		await view.evaluate(() => getSelection().setBaseAndExtent(document.querySelector(".row:nth-child(6)"), 0, document.querySelector(".row:nth-child(8)"), 1))`)
	p.Wait("Back to live")
	probe.Print("\x1b[2Jlater")
	v.alice.WaitScreen("p", "later")
	p.Press("Control+c")
	v.equal(p.Get(`await view.evaluate(() => navigator.clipboard.readText())`), wrapped+"\nlast")
	p.Wait("later")
}

func viewKeys(v visit) {
	probe := v.alice.Probe("p", `\033[?1049h\033[?1000h\033[?1006h\033[?2004h\033[?1h`)
	p := v.open(v.link("p", "--control").URL)
	p.Wait("you have the keyboard", "probing")
	// A late viewer's wheel is reported in the pane's own cells.
	p.Do(`const box = await view.locator(".rows").boundingBox(), rows = await view.locator(".row").count();
		await page.mouse.move(box.x + 6.5 * box.width / %s, box.y + 2.5 * box.height / rows);
		await page.mouse.wheel(0, -120)`, v.alice.WaitPane("p", "the browser's size", func(p proto.Pane) bool { return p.Cols > 120 }).Cols)
	probe.Expect("\x1b[<64;7;3M")
	p.Do(`await page.mouse.down(); await page.mouse.up()`)
	probe.Expect("\x1b[<0;7;3M\x1b[<0;7;3m")

	p.Press("Escape")
	probe.Expect("\x1b") // alone, before any other key comes
	p.Press("j", "ArrowUp", "Control+ArrowLeft", "Shift+Tab", "Control+c", "Alt+b", "Alt+Shift+B", "Control+Space", "F5", "F1", "Delete", "Backspace", "Shift+Digit1", "Shift+Enter", "Control+[")
	probe.Expect("j\x1bOA\x1b[1;5D\x1b[Z\x03\x1bb\x1bB\x00\x1b[15~\x1bOP\x1b[3~\x7f!\r\x1b")

	p.Do(`await page.context().grantPermissions(["clipboard-read", "clipboard-write"]); await view.evaluate((text) => navigator.clipboard.writeText(text), %s)`, "a\r\n\tb\x1b[201~c\n")
	p.Press("Control+v")
	probe.Expect("\x1b[200~a\r\tb[201~c\r\x1b[201~")

	p.Do(`const cdp = await page.context().newCDPSession(page);
		for (const text of ["k", "かん"]) await cdp.send("Input.imeSetComposition", {text, selectionStart: text.length, selectionEnd: text.length});
		await cdp.send("Input.insertText", {text: "漢"});
		await page.keyboard.insertText(" 😀")`)
	probe.Expect("漢 😀")

	probe.Print("\x1b[?1000l\x1b[>1ukitty")
	p.Wait("kitty")
	p.Do(`await page.mouse.wheel(0, 120); await view.getByText("kitty").selectText()`)
	probe.Expect("\x1b[B\x1b[B\x1b[B")
	p.Wait("Back to live")
	p.Press("Escape", "Shift+Enter", "Control+i")
	probe.Expect("\x1b[27u\x1b[13;2u\x1b[105;5u")
}

func viewWatching(v visit) {
	probe, other := v.alice.Probe("p", `\033[?1000h\033[?1004h`, "--size", "80x24"), v.alice.Probe("other", "")
	link := v.link("p", "--name", "class")
	p, q := v.open(link.URL), v.open(link.URL)
	q.Wait("probing")
	p.Wait("probing", "watching", "1h left", "with guest class")
	p.Type("rm\n")
	p.Wait("You can watch this pane, but not type")

	// The page's own restraint is not what stops it.
	_, token, _ := strings.Cut(link.URL, "#token=")
	v.equal(p.Get(`await view.evaluate(async ([token, panes]) => {
		const { Stream } = await import("./view/stream.js"), said = [];
		for (const [op, pane] of [["pane.attach", panes[0]], ["pane.attach", panes[1]], ["pane.send", panes[0]], ["pane.list"]]) {
			const stream = new Stream(new URL("ws://" + location.host + "/v1/guest/stream"), token, {op, pane, args: {size: {cols: 9, rows: 9}}});
			try {
				await stream.result();
				stream.send(16, new TextEncoder().encode("rm\r"));
				stream.send(20);
				for (;;) await stream.next();
			} catch (refusal) {
				said.push(refusal.code);
			}
		}
		return said;
	}, %s)`, []any{token, []string{probe.ID, other.ID}}), "detached,not_found,denied,denied")
	probe.ExpectNothing()
	v.equal(fmt.Sprint(v.alice.WaitPane("p", "two guests", func(p proto.Pane) bool { return len(p.Viewers) == 2 }).Cols), "80")

	v.alice.Run("extend", link.ID, "--ttl", "3h")
	p.Wait("3h left")
	v.alice.Run("revoke", link.ID)
	probe.Print("secret")
	for _, page := range []*fleettest.Page{p, q} {
		if shown := page.Wait("Your access was revoked"); strings.Contains(shown, "probing") || strings.Contains(shown, "secret") {
			v.Errorf("the page still shows %q", shown)
		}
	}
	p.Do("await page.reload()")
	p.Wait("This link was revoked")
	if log := v.alice.Run("audit", "--who", "link:class"); !strings.Contains(log, "attach") || !strings.Contains(log, "revoke") {
		v.Errorf("the log is\n%s", log)
	}
}

func viewScrollback(v visit) {
	probe := v.alice.Probe("p", "", "--size", "80x24")
	lines := func(word string) (text string) {
		for i := range 700 {
			text += fmt.Sprint("\r\n", word, i, ".")
		}
		return text
	}
	probe.Print(lines("before"))
	v.alice.WaitScreen("p", "before699.")
	p, historian := v.open(v.link("p").URL), v.open(v.link("p", "--history").URL)
	probe.Print(lines("after"))
	const rows = `await view.locator(".sheet").textContent()`
	for page, first := range map[*fleettest.Page]string{p: "after0.", historian: "before0."} {
		page.Wait("after699.")
		fleettest.Until(v, "the oldest row", func() (bool, any) {
			page.Do("await page.mouse.move(300, 300); await page.mouse.wheel(0, -100000)")
			return strings.Contains(page.Get(rows), first), nil
		})
	}
	if text := p.Get(rows); strings.Contains(text, "before600.") || !strings.Contains(text, strings.ReplaceAll(lines("after"), "\r\n", "")) {
		v.Errorf("without history, the scrollback is %s", text)
	}
	probe.Print("\r\nnewest")
	p.Press("Escape")
	p.Wait("newest")
}

func viewPairing(v visit) {
	probe := v.alice.Probe("p", "")
	x := v.alice.Terminal(100, 30, "attach", "p")
	x.Wait("probing")
	link := v.link("p", "--control", "--name", "dana")
	p := v.open(link.URL)
	p.Wait("alice has the keyboard", "with alice")
	p.Type("x")
	p.Wait("Nothing was typed: alice has")
	p.Click("header", "Ask for the keyboard")
	x.Wait("link:dana")
	p.Wait("Stop asking")
	x.Type(prefix + "t")
	p.Wait("you have the keyboard")
	p.Type("mine")
	probe.Expect("mine")
	v.alice.Run("suspend", "p")
	p.Wait("input suspended")
	v.alice.Run("resume", "p")

	v.open(link.URL).Wait("This link is in use")
	p.Do("await page.reload()")
	p.Wait("probing")
	p.Do("await page.goto('about:blank'); await page.goto(%s)", link.URL)
	p.Wait("probing")
	v.equal(p.Get("page.url()"), v.server.Public.URL+"/view")
}

func viewPhone(v visit) {
	probe := v.alice.Probe("p", "", "--size", "120x40")
	const fits = `await view.evaluate(() => [document.documentElement, document.querySelector(".scroller"), document.querySelector("#bar")].every((e) => e.scrollWidth <= 390))`
	watcher := fleettest.OpenPage(v.T, v.chromium, v.link("p").URL, phone)
	if shown := watcher.Wait("probing", "Zoom in"); strings.Contains(shown, "Ctrl") {
		v.Error("a watcher is offered keys")
	}
	v.equal(watcher.Get(fits), "true")
	watcher.Click("header", "Zoom in")
	v.equal(watcher.Get(fits), "false")

	p := fleettest.OpenPage(v.T, v.chromium, v.link("p", "--control").URL, phone)
	p.Wait("you have the keyboard", "probing")
	v.alice.WaitPane("p", "the phone's size", func(p proto.Pane) bool { return p.Cols < 60 })
	v.equal(p.Get(fits), "true")
	p.Do(`for (const name of ["Escape", "Tab", "ArrowUp", "Ctrl"]) await view.getByRole("button", {name, exact: true}).tap();
		await page.keyboard.insertText("c");
		await page.keyboard.insertText("c");
		await view.evaluate(() => document.execCommand("delete"))`)
	probe.Expect("\x1b\t\x1b[A\x03c\x7f")
	p.Do("await page.setViewportSize({width: 750, height: 160})")
	v.alice.WaitPane("p", "a size that others can still use", func(p proto.Pane) bool { return p.Cols > 60 && p.Rows == 10 })
}

func viewComingBack(v visit) {
	v = v.withServer("--tls", "self")
	probe := v.alice.Probe("p", "")
	p := v.open(v.link("p", "--control").URL)
	p.Wait("you have the keyboard", "probing")
	v.server.Kill()
	p.Wait("Trying again", "probing")
	p.Type("lost")
	p.Wait("Nothing was typed: there is no connection")
	probe.Print(" meanwhile")
	v.server.Start()
	p.Wait("meanwhile")
	v.alice.Run("daemon", "restart")
	probe.Print(" again")
	p.Wait("again")
	fleettest.Until(v, "the page to be live", func() (bool, any) { return p.Get(`await view.locator("#trouble").isHidden()`) == "true", nil })
	p.Type("kept")
	probe.Expect("kept")
}

func viewSilence(v visit) {
	probe := v.alice.Probe("p", "")
	p := v.open("about:blank")
	// The first connection stops carrying anything when told to, and stays open.
	p.Do(`await page.clock.install();
		page.sockets = [];
		await page.routeWebSocket(/guest/, (near) => {
			const far = near.connectToServer(), socket = {pings: 0, heard: 0};
			page.sockets.push(socket);
			near.onMessage((data) => { socket.pings += data[0] === 22; if (!socket.silent) far.send(data) });
			far.onMessage((data) => { socket.heard++; if (!socket.silent) near.send(data) });
		});
		await page.goto(%s)`, v.link("p", "--control").URL)
	p.Wait("probing", "you have the keyboard")
	later := func(what, condition string) {
		fleettest.Until(v, what, func() (bool, any) {
			p.Do("await page.clock.fastForward(2000)")
			return p.Get(condition) == "true", nil
		})
	}
	later("a second ping, which follows only an answer to the first", "page.sockets[0].pings >= 2")
	p.Do("page.sockets[0].silent = true")
	later("another connection", "page.sockets.at(-1).heard > 0 && page.sockets.length > 1")
	probe.Print("back")
	p.Wait("back")
}

func viewEndings(v visit) {
	v.alice.Shell("p", "echo showing; exec cat")
	link, elsewhere := v.link("p"), v.withServer()
	p := v.open(link.URL)
	p.Wait("showing")
	v.alice.Run("extend", link.ID, "--ttl", "1s")
	p.Wait("Your access has expired")
	base, token, _ := strings.Cut(link.URL, "#")
	for url, says := range map[string]string{
		link.URL: "This link has expired", base: "This link is incomplete", base + "#token=nonsense": "This link is malformed",
		base + "/#" + token: "This link has expired", link.URL + ".": "This link is malformed",
		base + "#token=<b>é": "This link is malformed", elsewhere.server.Public.URL + "/view#" + token: "This link is not for this server",
		strings.Replace(link.URL, "127.0.0.1", "localhost", 1): v.server.Public.URL,
	} {
		p.Do("await page.goto('about:blank'); await page.goto(%s)", url)
		p.Wait(says)
	}
	// A new link, pasted over the old in the same tab.
	p.Do("await page.goto(%s); await page.goto(%s)", base, v.link("p").URL)
	p.Wait("showing")
}

func viewQueries(v visit) {
	probe := v.alice.Probe("p", "")
	v.alice.Terminal(100, 30, "attach", "p").Wait("probing")
	pages := []*fleettest.Page{v.open(v.link("p").URL), v.open(v.link("p", "--control").URL)}
	for _, p := range pages {
		p.Wait("probing")
	}
	probe.Print("\x1b[5;9H\x1b[6nasked")
	for _, p := range append(pages, v.open(v.link("p", "--control").URL)) {
		p.Wait("asked")
	}
	probe.Expect("\x1b[5;9R")
	probe.ExpectNothing()
}

func viewUnderAPrefix(v visit) {
	var mu sync.Mutex
	var requests []string
	front := httptest.NewUnstartedServer(nil)
	defer front.Close()
	public, behind := "http://"+front.Listener.Addr().String()+"/ops/fleet", new(url.URL)
	proxy := http.StripPrefix("/ops/fleet", &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(behind) }})
	front.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		requests = append(requests, r.URL.String()+r.Referer())
		mu.Unlock()
		proxy.ServeHTTP(w, r)
	})
	v.server, v.alice = fleettest.NewServer(v.T, "--public-url", public), fleettest.NewHome(v.T)
	*behind = url.URL{Scheme: "http", Host: v.server.Listen}
	front.Start()
	v.alice.Run("join", v.server.OwnerCode, "--as", "alice", "--machine", "alpha")
	probe := v.alice.Probe("p", "")
	v.alice.WriteFile("out/report", "all well")

	p := v.open("about:blank")
	p.Do("seen.requests.length = 0; await page.goto(%s)", v.link("p", "--control").URL)
	p.Wait("probing")
	p.Do("await page.reload()")
	p.Wait("you have the keyboard")
	p.Type("hi")
	probe.Expect("hi")
	p.Do("await page.goto(%s)", v.link("root:out").URL)
	p.Wait("report")
	p.Click("main", "report")
	p.Wait("all well")
	v.equal(p.Get(`seen.requests.filter((r) => r.referer || !r.url.replace(/^ws/, "http").startsWith(%s)).map((r) => r.url)`, public+"/"), "")
	mu.Lock()
	defer mu.Unlock()
	for _, request := range requests {
		if !strings.HasPrefix(request, "/ops/fleet/") || strings.Contains(request, "purser_") || strings.Contains(request, "http") {
			v.Errorf("the proxy saw %s", request)
		}
	}
}
