package main

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"os"
	"strings"

	"github.com/purserhq/purser/cmd/internal/fleettest"
)

func entry(name string) string { return fmt.Sprintf(`.entry:has(.name:text-is(%q))`, name) }

func viewReadingAFolder(v visit) {
	const script, odd = `<script>fetch("/ran"); top.document.title = "ran"</script>`, "<img src=x onerror=alert(1)>\n\xff\u202e"
	var picture bytes.Buffer
	orFatal(v.T, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 31, 17))))
	data := make([]byte, 3<<20+5)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for name, content := range map[string]string{
		"page.html": script, "art.svg": `<svg xmlns="http://www.w3.org/2000/svg" width="23" height="9" onload="fetch('/ran')">` + script + `</svg>`,
		"PIC.PNG": picture.String(), "data": string(data), odd: "odd content", "logs/win.log": "\ufeffone\r\ntwo\x1b[2J\r\n", "../secret": "hidden",
	} {
		v.alice.WriteFile("out/"+name, content)
	}
	for i := range 501 {
		v.alice.WriteFile(fmt.Sprintf("out/many/%03d", i), "")
	}
	orFatal(v.T, os.Symlink("../secret", v.alice.Dir+"/out/escape"))
	link := v.link("root:out")
	p := v.open(link.URL)
	if shown := p.Wait("read only", "logs/", "3.15 MB"); strings.Contains(shown, "Upload") || strings.Contains(shown, "Delete") {
		v.Errorf("a reader is offered changes:\n%s", shown)
	}

	p.Do("seen.requests.length = 0")
	p.Click(".list", "page.html")
	p.Wait(script)
	for name, want := range map[string]string{"art.svg": "23 data:", "PIC.PNG": "31 data:"} {
		p.Click(".list", name)
		v.equal(p.Get(`await view.getByAltText(%s).evaluate((e) => e.naturalWidth + " " + e.src.slice(0, 5))`, name), want)
	}
	for name, want := range map[string]string{"page.html": script, "data": string(data)} {
		p.Do(`const started = page.waitForEvent("download");
			await view.locator(%s).getByText("Download").dispatchEvent("click");
			await (await started).saveAs(%s)`, entry(name), v.alice.Dir+"/got")
		if v.alice.ReadFile("got") != want {
			v.Errorf("%s came changed", name)
		}
	}
	v.equal(p.Get(`[await page.title(), page.frames().length, seen.requests.some((r) => r.url.includes("/ran"))]`), "out · Purser,1,false")

	p.Click(".list", "<img src=x onerror=alert(1)>^J<FF><U+202E>")
	p.Wait("odd content")
	p.Click(".list", "escape")
	p.Wait("leads out of what is shared")
	p.Click(".list", "logs/")
	p.Click(".list", "win.log")
	v.equal(p.Get(`await view.locator("pre").textContent()`), "one\ntwo^[[2J\n")
	p.Do("await page.reload()")
	p.Wait("win.log")
	p.Do("await page.goBack()")
	p.Click(".list", "many/")
	p.Click(".list", "Show more (1 left)")
	p.Wait("500")

	_, token, _ := strings.Cut(link.URL, "#token=")
	v.equal(p.Get(`await view.evaluate(async ([token, home]) => {
		const { Stream } = await import("./view/stream.js");
		const ask = (op, path) => new Stream(new URL("ws://" + location.host + "/v1/guest/stream"), token, {op, args: {path: home + path}}).result().catch((refusal) => refusal.code);
		return [await ask("files.rm", "/out/data"), await ask("files.put", "/out/new"), await ask("files.cat", "/out/../secret"), await ask("files.list", "")];
	}, %s)`, []string{token, v.alice.Dir}), "denied,denied,not_found,not_found")
	v.alice.Run("revoke", link.ID)
	p.Wait("Your access was revoked")
}

func viewChangingAFolder(v visit) {
	v.alice.WriteFile("out/run.sh", "old")
	v.alice.WriteFile("out/logs/a", "a")
	link := v.link("root:out", "--control")
	p := v.open(link.URL)
	p.Wait("you can change it", "run.sh")
	upload := func(paths ...string) {
		p.Do(`const chooser = page.waitForEvent("filechooser"); await view.getByRole("button", {name: "Upload"}).click(); await (await chooser).setFiles(%s)`, paths)
	}
	// The sizes are those around the edges of the checksum's blocks, and of a frame.
	var paths []string
	random := rand.NewChaCha8([32]byte{})
	for _, size := range []int{0, 127, 128, 129, 256 << 10, 5<<20 + 1} {
		data := make([]byte, size)
		_, _ = random.Read(data)
		paths = append(paths, v.alice.WriteFile(fmt.Sprintf("in/é %d", size), string(data)))
	}
	upload(paths...)
	p.Wait("5.24 MB", "Uploaded é 5242881")
	for _, path := range paths {
		if name := path[strings.LastIndex(path, "/"):]; v.alice.ReadFile("out"+name) != v.alice.ReadFile("in"+name) {
			v.Errorf("%s came changed", name)
		}
	}

	script := v.alice.WriteFile("in/run.sh", "new")
	upload(script)
	p.Click("dialog", "Cancel")
	v.equal(v.alice.ReadFile("out/run.sh"), "old")
	upload(script)
	p.Click("dialog", "Replace")
	p.Wait("Uploaded run.sh")
	if info, err := os.Stat(v.alice.Dir + "/out/run.sh"); err != nil || info.Mode() != 0o700 || v.alice.ReadFile("out/run.sh") != "new" {
		v.Errorf("what was replaced is %v, %v", info, err)
	}

	for _, c := range [][2]string{{"logs", "that name is taken"}, {"../x", "cannot hold a slash"}, {"start.sh", "start.sh"}} {
		p.Click(entry("run.sh"), "Rename")
		p.Do(`await view.locator("dialog input").fill(%s); await page.keyboard.press("Enter")`, c[0])
		p.Wait(c[1][1:])
	}
	v.equal(v.alice.ReadFile("out/start.sh"), "new")
	p.Click("header", "New folder")
	p.Type("made\n")
	p.Wait("made/")
	p.Click(entry("logs/"), "Delete")
	p.Click("dialog", "Delete")
	fleettest.Until(v, "the folder to go", func() (bool, any) { return v.alice.ReadFile("out/logs/a") == "", nil })

	v.alice.Run("extend", link.ID, "--caps", "observe")
	if shown := p.Wait("read only"); strings.Contains(shown, "Rename") {
		v.Errorf("changes are still offered:\n%s", shown)
	}
	log := v.alice.Run("audit", "--who", link.To)
	for _, event := range []string{"file.put", "file.mv", "file.mkdir", "file.rm"} {
		if !strings.Contains(log, event) {
			v.Errorf("%s is not in\n%s", event, log)
		}
	}
}
