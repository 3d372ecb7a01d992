package browser

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
)

const (
	startTimeout = 2 * time.Minute
	// quitTimeout is how long Chromium has to save the profile.
	quitTimeout = 10 * time.Second
	// maxLastWords is how much of its output is kept, to say why it failed.
	maxLastWords = 4 << 10
)

// findChromium returns the program that was named, or else one that is installed.
func findChromium(named string) (string, error) {
	if named != "" {
		path, err := exec.LookPath(named)
		if err != nil {
			return "", proto.Errorf(proto.CodeNotFound, "%q is not a program that you can run; give --chromium the path of Chromium or Chrome", named)
		}
		return path, nil
	}
	for _, name := range [...]string{
		"chromium", "chromium-browser", "google-chrome", "google-chrome-stable",
		"/Applications/Chromium.app/Contents/MacOS/Chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", proto.Errorf(proto.CodeNotFound, "neither Chromium nor Chrome is on PATH; install one, or name it with --chromium")
}

// surroundings is what Chromium's flags depend on.
type surroundings struct{ display, root bool }

func here() surroundings {
	return surroundings{display: runtime.GOOS == "darwin" || cmp.Or(os.Getenv("DISPLAY"), os.Getenv("WAYLAND_DISPLAY")) != "", root: os.Geteuid() == 0}
}

func chromiumFlags(settings Settings, in surroundings) ([]string, error) {
	for _, flag := range settings.Flags {
		switch name := strings.TrimLeft(flag, "-"); { // Chromium takes one dash as it does two
		case strings.HasPrefix(name, "remote-debugging-"):
			return nil, proto.Errorf(proto.CodeInvalid, "%s would open the browser to those whom the daemon has not admitted; leave it out, and use `purser browser %s`", flag, settings.Profile)
		case strings.HasPrefix(name, "user-data-dir"):
			return nil, proto.Errorf(proto.CodeInvalid, "%s is Purser's to give; use --data-dir, before the --", flag)
		}
	}
	flags := []string{"--remote-debugging-pipe", "--user-data-dir=" + settings.DataDir, "--no-first-run", "--no-default-browser-check"}
	if settings.Headless || !in.display {
		flags = append(flags, "--headless", "--disable-background-networking", "--disable-component-update", "--disable-sync")
	}
	if in.root { // Chromium will not start otherwise
		flags = append(flags, "--no-sandbox")
	}
	if flags = append(flags, settings.Flags...); !slices.ContainsFunc(settings.Flags, func(flag string) bool { return !strings.HasPrefix(flag, "-") }) {
		flags = append(flags, "about:blank")
	}
	return flags, nil
}

// chromium is a running browser. It quits when its pipe closes, and so cannot outlive this process.
type chromium struct {
	*switchboard
	cmd    *exec.Cmd
	output lastWords
	// exited is closed when it has gone, and so have its helpers and the goroutines that served it.
	exited chan struct{}
}

func startChromium(program string, flags []string) (*chromium, error) {
	theirInput, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirInput.Close()
	output, theirOutput, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, input.Close())
	}
	defer theirOutput.Close()
	c := &chromium{switchboard: newSwitchboard(input, defaultLimits()), cmd: exec.Command(program, flags...), exited: make(chan struct{})}
	c.cmd.ExtraFiles = []*os.File{theirInput, theirOutput}
	// Its helpers share its output, so Wait gives them that long to save their part of the profile.
	c.cmd.Stderr, c.cmd.WaitDelay = &c.output, quitTimeout/2
	if err := startGroup(c.cmd); err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s: %w", program, err), input.Close(), output.Close())
	}
	var listening sync.WaitGroup
	listening.Go(func() { c.listen(output) })
	go func() {
		defer close(c.exited)
		_ = c.cmd.Wait() // its state says how it ended
		killGroup(c.cmd)
		input.Close()
		_ = output.SetReadDeadline(time.Now().Add(time.Second)) // for its last answers, if something still holds the pipe
		listening.Wait()
		output.Close()
	}()
	return c, nil
}

// answers returns a channel that is closed once Chromium has answered a command.
func (c *chromium) answers() <-chan struct{} {
	answered := make(chan struct{})
	c.tell("Browser.getVersion", targetParams{}, func(message) { close(answered) })
	return answered
}

// quit asks Chromium to save the profile and end, and kills it if it does not.
func (c *chromium) quit() {
	defer time.AfterFunc(quitTimeout, func() { killGroup(c.cmd) }).Stop()
	c.tell("Browser.close", targetParams{}, nil)
	<-c.exited
}

// ending says how it ended, with the last line that it printed.
func (c *chromium) ending() string {
	lines := bytes.TrimSpace(c.output)
	if last := lines[bytes.LastIndexByte(lines, '\n')+1:]; len(last) > 0 {
		return fmt.Sprintf("%s; it last said %q", c.cmd.ProcessState, proto.Clean(string(last), 400))
	}
	return c.cmd.ProcessState.String()
}

// lastWords keeps the end of what is written to it.
type lastWords []byte

func (w *lastWords) Write(p []byte) (int, error) {
	*w = append(*w, p...)
	*w = slices.Delete(*w, 0, max(len(*w)-maxLastWords, 0))
	return len(p), nil
}
