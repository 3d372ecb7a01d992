package browser

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/product"
)

// Settings say which browser to serve.
type Settings struct {
	Home    home.Dir
	Profile string
	// DataDir is the profile's folder. The default is one of its own in Home.
	DataDir string
	// Program is Chromium, by default one that is installed, and Flags are added to its own.
	Program string
	Flags   []string
	// Headless does without a window, even if there is a display.
	Headless bool
}

// Served describes a browser that is being served.
type Served struct {
	Target  access.Target `json:"target"`
	DataDir string        `json:"data_dir"`
	PID     int           `json:"pid"`
}

// Serve runs Chromium and serves it, until ctx ends or the browser does. It calls ready once callers can connect.
func Serve(ctx context.Context, settings Settings, ready func(Served) error) error {
	target, err := Target(settings.Profile)
	if err != nil {
		return err
	}
	if settings.DataDir, err = filepath.Abs(cmp.Or(settings.DataDir, settings.Home.Path("browser", settings.Profile))); err != nil {
		return err
	}
	flags, err := chromiumFlags(settings, here())
	if err != nil {
		return err
	}
	program, err := findChromium(settings.Program)
	if err != nil {
		return err
	}
	lock, err := lockProfile(settings)
	if err != nil {
		return err
	}
	defer lock.Close()
	browser, err := startChromium(program, flags)
	if err != nil {
		return err
	}
	var server *product.Server
	err = func() error {
		select {
		case <-browser.answers():
		case <-ctx.Done():
			return nil
		case <-browser.exited:
			return fmt.Errorf("%s ended as it started (%s); see that it runs by itself, and that no other browser has %s open", program, browser.ending(), settings.DataDir)
		case <-time.After(startTimeout):
			return proto.Errorf(proto.CodeTimeout, "%s has not answered in %s; see that it is Chromium or Chrome", program, proto.FormatDuration(startTimeout))
		}
		receipt := product.Settings{Home: settings.Home, Name: productName(settings.Profile), Kinds: []string{proto.BrowserKind}, Names: []string{settings.Profile}}
		if server, err = product.Listen(receipt, browser.serve); err != nil {
			return err
		} else if err := ready(Served{target, settings.DataDir, browser.cmd.Process.Pid}); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
		case <-browser.exited:
			if !browser.cmd.ProcessState.Success() {
				return fmt.Errorf("the browser died (%s); run this again to restart it", browser.ending())
			}
		}
		return nil
	}()
	browser.close(proto.Errorf(proto.CodeStopped, "the browser %s has ended; `purser browser serve %[1]s` on its machine starts it again", settings.Profile))
	if browser.quit(); server != nil {
		err = cmp.Or(err, server.Close())
	}
	return err
}

// productName is browser-PROFILE, if that is short enough for a name.
func productName(profile string) string {
	if name := "browser-" + profile; proto.CheckName("product", name) == nil && len(name) < 200 {
		return name
	}
	sum := sha256.Sum256([]byte(profile))
	return fmt.Sprintf("browser+%x", sum[:8])
}

// lockProfile makes the profile's folder, and keeps it for this process until the file is closed.
func lockProfile(settings Settings) (*os.File, error) {
	if err := settings.Home.Prepare(); err != nil {
		return nil, err
	} else if err := os.MkdirAll(settings.DataDir, 0o700); err != nil {
		return nil, fmt.Errorf("making the profile's folder: %w; give --data-dir one that you can write", err)
	}
	dir, err := os.Open(settings.DataDir)
	if err != nil {
		return nil, err
	}
	if locked, err := tryLock(dir); !locked {
		dir.Close()
		if err != nil {
			return nil, fmt.Errorf("locking %s: %w", settings.DataDir, err)
		}
		return nil, proto.Errorf(proto.CodeExists, "the profile in %s is being served already; use that, or stop it first", settings.DataDir)
	}
	return dir, nil
}

// serve is the product's handler.
func (s *switchboard) serve(ctx context.Context, call *product.Call) error {
	var p params
	if !call.Caps().Has(access.Control) { // before Chromium hears of the caller at all
		return call.Accept(access.Control)
	} else if call.Params != nil && json.Unmarshal(call.Params, &p) != nil {
		return proto.Errorf(proto.CodeInvalid, `a browser's parameters are malformed; give none, or {"page":ID}`)
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(s.down, func() { end(context.Cause(s.down)) })()
	c, err := s.join(p.Page, end)
	if err != nil {
		return err
	} else if err := call.Accept(access.Control); err != nil {
		c.leave()
		return err
	}
	var hearing sync.WaitGroup
	hearing.Go(func() {
		defer c.leave() // here, since the loop below may be waiting for a caller who has stopped reading
		if err := c.hear(ctx, call); !errors.Is(err, io.EOF) {
			end(err)
		}
		c.sentAll()
		<-ctx.Done()
	})
	for err == nil {
		var text string
		if text, err = c.next(ctx); err == nil {
			err = sendPieces(call.Send, text)
		}
	}
	end(err)
	hearing.Wait()
	return cmp.Or(context.Cause(s.down), context.Cause(ctx))
}

// hear passes on the caller's commands, and returns why there are no more.
func (c *caller) hear(ctx context.Context, call *product.Call) error {
	for {
		text, err := joinPieces(func() (string, error) { return call.Receive(ctx) }, maxCommand)
		if err != nil {
			return err
		}
		c.command(text)
	}
}
