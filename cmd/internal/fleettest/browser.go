package fleettest

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/purserhq/purser/cmd/internal/chromium"
)

// Playwright returns the node_modules in which .ci/run installs it, for a test under cmd/purser.
func Playwright(t testing.TB) string {
	t.Helper()
	modules, err := filepath.Abs("../../bin/playwright/node_modules")
	if err != nil {
		t.Fatal(err)
	}
	Need(t, "node", modules+"/playwright-core/cli.js")
	return modules
}

// NewChromium starts one for the length of a test.
func NewChromium(t testing.TB) *chromium.Browser {
	t.Helper()
	Need(t, "chromium")
	b, err := chromium.Start(t.TempDir(), Playwright(t), Patience)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := b.Close(); err != nil {
			t.Error(err)
		}
	})
	return b
}

// Page is a tab in a browser profile of its own. In its scripts, `page` is Playwright's, and `view` is
// the viewer in it: the page itself, or its frame.
type Page struct {
	t       testing.TB
	browser *chromium.Browser
	name    string
}

// OpenPage opens a URL, with Playwright's options for a context. When the test ends, it fails if any page
// has thrown or broken its security policy.
func OpenPage(t testing.TB, b *chromium.Browser, url, options string) *Page {
	t.Helper()
	p := &Page{t: t, browser: b}
	p.name = fmt.Sprintf("globalThis[%q]", fmt.Sprintf("%p", p))
	if err := b.Run(fmt.Sprintf("%s = await fresh(%s)", p.name, options), nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if faults := p.Get(`await page.context().close(), seen.faults.splice(0).join("\n")`); faults != "" {
			t.Error(faults)
		}
	})
	p.Do("await page.goto(%s)", url)
	return p
}

func (p *Page) run(script string, result any, args ...any) {
	p.t.Helper()
	quoted := make([]any, len(args))
	for i, arg := range args {
		quoted[i], _ = json.Marshal(arg) // they are strings and numbers
	}
	script = fmt.Sprintf(script, quoted...)
	if err := p.browser.Run("const page = "+p.name+", view = page.frames().at(-1);"+script, result); err != nil {
		p.t.Fatalf("%s: %v", script, err)
	}
}

// Do runs statements. Each %s in them stands for an argument, as a literal.
func (p *Page) Do(script string, args ...any) {
	p.t.Helper()
	p.run(script, nil, args...)
}

// Get returns an expression's value, as a string.
func (p *Page) Get(expression string, args ...any) (value string) {
	p.t.Helper()
	p.run("return String(("+expression+"))", &value, args...)
	return value
}

// Wait waits until the viewer shows all the texts, and returns all that it shows.
func (p *Page) Wait(texts ...string) (shown string) {
	p.t.Helper()
	Until(p.t, "the page to show "+strings.Join(texts, ", "), func() (bool, any) {
		shown = p.Get(`await view?.evaluate(() => document.body.innerText).catch(() => "")`)
		for _, text := range texts {
			if !strings.Contains(shown, text) {
				return false, shown
			}
		}
		return true, nil
	})
	return shown
}

// Type types text, a key at a time.
func (p *Page) Type(text string) {
	p.t.Helper()
	p.Do("await page.keyboard.type(%s)", text)
}

// Press presses keys, by Playwright's names.
func (p *Page) Press(keys ...string) {
	p.t.Helper()
	p.Do("for (const key of %s) await page.keyboard.press(key)", keys)
}

// Click clicks the one visible button with that name, within what a selector picks.
func (p *Page) Click(within, name string) {
	p.t.Helper()
	p.Do(`await view.locator(%s).getByRole("button", {name: %s, exact: true}).click()`, within, name)
}
