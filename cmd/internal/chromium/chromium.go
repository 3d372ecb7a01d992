// Package chromium drives a headless Chromium through Playwright, for the viewer's tests and benchmark.
package chromium

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

//go:embed driver.cjs
var driver []byte

// Browser is one Chromium.
type Browser struct {
	node    *exec.Cmd
	scripts io.WriteCloser
	answers *json.Decoder
}

// Start starts the chromium on PATH, with dir as its home. modules is a node_modules that holds
// playwright-core, and patience bounds each of its waits.
func Start(dir, modules string, patience time.Duration) (b *Browser, err error) {
	program, err := exec.LookPath("chromium")
	if err != nil {
		return nil, err
	}
	script := filepath.Join(dir, "driver.cjs")
	if err := os.WriteFile(script, driver, 0o600); err != nil {
		return nil, err
	}
	b = &Browser{node: exec.Command("node", script, program, strconv.FormatInt(patience.Milliseconds(), 10))}
	b.node.Env, b.node.Stderr = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LANG=C.UTF-8", "NODE_PATH=" + modules}, os.Stderr
	if b.scripts, err = b.node.StdinPipe(); err != nil {
		return nil, err
	}
	answers, err := b.node.StdoutPipe()
	if err != nil {
		return nil, err
	}
	b.answers = json.NewDecoder(answers)
	return b, b.node.Start()
}

// Run runs the body of an async function, and decodes what that returns into result, unless it is nil.
// The script has Playwright's browser, and the fresh and seen of driver.cjs.
func (b *Browser) Run(script string, result any) error {
	var answer struct {
		Value json.RawMessage `json:"value"`
		Error string          `json:"error"`
	}
	if err := json.NewEncoder(b.scripts).Encode(script); err != nil {
		return err
	} else if err := b.answers.Decode(&answer); err != nil {
		return fmt.Errorf("the browser's driver has ended: %w", err)
	} else if answer.Error != "" {
		return errors.New(answer.Error)
	} else if result == nil || answer.Value == nil {
		return nil
	}
	return json.Unmarshal(answer.Value, result)
}

// Close ends the browser.
func (b *Browser) Close() error { return errors.Join(b.scripts.Close(), b.node.Wait()) }
