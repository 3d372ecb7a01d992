// Package setup puts Purser's hooks and its MCP server into an agent's settings and takes them out again,
// leaving every other byte of the files as it was.
package setup

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/purserhq/purser/proto/home"
)

const bom = "\ufeff"

// ReceiptDir is the folder of the home that has a receipt for each file that was edited.
const ReceiptDir = "setup"

// Change is an edit of an agent's files that has not been made yet.
type Change struct {
	// Path is the file for the hooks. Paths are the files that would change.
	Path  string
	Paths []string

	files    []*file
	removing bool
	home     home.Dir
}

// file is one of an agent's files, and what is to become of it.
type file struct {
	path          string
	before, after contents
	// settings leaves out the byte-order mark, which is in mark. If the file is missing or blank, it starts as fresh.
	settings    settings
	mark, fresh string
	blank       bool
	receipt     receipt
}

// settings is a file's text, in the agent's format.
type settings interface {
	fmt.Stringer
	// inspect fills in what this file decides.
	inspect(*Status)
	// install adds what is missing, and points the rest at binary. empty is a receipt's.
	install(binary string, empty map[string]string) error
	uninstall(empty map[string]string) error
}

// receipt holds what the edited file cannot tell of the original. None of the user's settings are in it.
type receipt struct {
	Format int `json:"format"`
	// Agent, Path, Hooks and Server say whose file it is and what belongs in it, since the variable
	// that led to it may not be set when Purser is uninstalled.
	Agent  string `json:"agent,omitempty"`
	Path   string `json:"path,omitempty"`
	Hooks  bool   `json:"hooks,omitempty"`
	Server bool   `json:"server,omitempty"`
	// MadeFile and MadeFolder say that there was none. Blank is the file's text, if that was only space.
	MadeFile   bool    `json:"made_file,omitempty"`
	MadeFolder bool    `json:"made_folder,omitempty"`
	Blank      *string `json:"blank,omitempty"`
	// Empty has the text of each object or list that had nothing in it, by its path.
	Empty map[string]string `json:"empty"`
}

const receiptFormat = 1

// Plan works out how to install hooks and a server that run binary, or how to remove them. It changes nothing.
func Plan(agent Agent, dir home.Dir, binary string, remove bool) (*Change, error) {
	places, err := agent.places()
	if err != nil {
		return nil, err
	}
	c := &Change{Path: places[0].path, home: dir, removing: remove}
	for _, p := range places {
		if !p.hooks && agent.withoutServer {
			continue
		}
		if err := c.add(agent, p, binary); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// add plans the edit of one file.
func (c *Change) add(agent Agent, p place, binary string) error {
	f, err := open(agent, p)
	if err != nil {
		return err
	} else if err = c.edit(f, binary); err != nil {
		return leftAlone(p.path, err)
	} else if f.after != f.before {
		f.receipt.Agent, f.receipt.Path, f.receipt.Hooks, f.receipt.Server = agent.Name, p.path, p.hooks, p.server
		c.files, c.Paths = append(c.files, f), append(c.Paths, f.path)
	}
	return nil
}

func leftAlone(path string, err error) error {
	return fmt.Errorf("%s, %w; it was left alone, so mend it and run this again", path, err)
}

func open(agent Agent, p place) (f *file, err error) {
	f = &file{path: p.path, fresh: "{}\n"}
	if f.before, err = read(p.path); err != nil {
		return nil, err
	}
	isTOML := filepath.Ext(p.path) == ".toml"
	if isTOML {
		f.fresh = ""
	}
	text := strings.TrimPrefix(f.before.text, bom)
	if f.mark, f.blank = strings.TrimSuffix(f.before.text, text), strings.Trim(text, space) == ""; f.blank {
		text = f.fresh
	}
	if isTOML {
		s := &tomlSettings{agent: agent, place: p}
		f.settings, err = s, s.set(text)
	} else {
		s := jsonSettings{agent: agent, place: p}
		s.document, err = parse(text, agent.comments)
		f.settings = s
	}
	if err != nil {
		return nil, leftAlone(p.path, err)
	}
	return f, nil
}

// installed reports whether the settings now have anything of Purser's.
func (f *file) installed() bool {
	var status Status
	f.settings.inspect(&status)
	return len(status.Hooks.Binaries)+len(status.Server.Binaries) > 0
}

func (c *Change) edit(f *file, binary string) (err error) {
	// Without a receipt, as on another machine, removing is still right but for empty objects and lists.
	var kept receipt
	data, unread := os.ReadFile(c.receiptPath(f))
	if unread == nil {
		unread = json.Unmarshal(data, &kept)
	}
	if kept.Format > receiptFormat {
		return fmt.Errorf("%s has format %d, and this release reads up to %d; upgrade purser", c.receiptPath(f), kept.Format, receiptFormat)
	}
	if f.receipt = (receipt{Format: receiptFormat, Empty: map[string]string{}}); f.installed() {
		if unread == nil && kept.Empty != nil {
			f.receipt = kept
		}
	} else if c.removing {
		f.after = f.before
		return nil
	} else if f.blank {
		_, err := os.Stat(filepath.Dir(f.path))
		f.receipt.MadeFile, f.receipt.MadeFolder, f.receipt.Blank = !f.before.exists, os.IsNotExist(err), &f.before.text
	}
	if c.removing {
		err = f.settings.uninstall(f.receipt.Empty)
	} else {
		err = f.settings.install(binary, f.receipt.Empty)
	}
	text := f.settings.String()
	if f.after = (contents{f.mark + text, true}); text == f.fresh && f.receipt.Blank != nil {
		f.after = contents{*f.receipt.Blank, !f.receipt.MadeFile}
	}
	return err
}

func (c *Change) receiptPath(f *file) string {
	sum := sha256.Sum256([]byte(f.path))
	return filepath.Join(c.home.Path(ReceiptDir), fmt.Sprintf("%x.json", sum[:8]))
}

// Diff shows the change, and is empty if there is none.
func (c *Change) Diff() string {
	var all []byte
	for _, f := range c.files {
		name := func(of contents) string {
			if of.exists {
				return f.path
			}
			return os.DevNull
		}
		_, hunks, _ := bytes.Cut(diff.Diff(name(f.before), []byte(f.before.text), name(f.after), []byte(f.after.text)), []byte("\n"))
		all = append(all, hunks...)
	}
	return string(all)
}

// Apply makes the change, unless a file is no longer as it was planned from.
func (c *Change) Apply() error {
	for _, f := range c.files {
		if now, err := read(f.path); err != nil {
			return err
		} else if now != f.before {
			return fmt.Errorf("%s has changed meanwhile, so nothing was done; run this again", f.path)
		}
	}
	// The server's file goes first: its agent may rewrite it at any moment, and the folder goes with the hooks'.
	for i, f := range slices.Backward(c.files) {
		if err := c.apply(f); err != nil && i < len(c.files)-1 {
			return fmt.Errorf("only %s was changed: %w", c.files[i+1].path, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (c *Change) apply(f *file) error {
	if !c.removing {
		data, err := json.Marshal(f.receipt)
		if err = errors.Join(err, c.home.Prepare(), os.MkdirAll(c.home.Path(ReceiptDir), 0o700)); err != nil {
			return err
		} else if err = renameio.WriteFile(c.receiptPath(f), data, 0o600, renameio.WithTempDir(c.home.Path(ReceiptDir))); err != nil {
			return err
		}
	}
	if err := write(f.path, f.after); err != nil || f.installed() {
		return err
	}
	if !f.after.exists && f.receipt.MadeFolder {
		_ = os.Remove(filepath.Dir(f.path)) // it stays if anything else is there
	}
	_ = os.Remove(c.receiptPath(f)) // there may be none
	return nil
}
