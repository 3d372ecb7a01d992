// Package setup puts Purser's hooks into an agent's settings and takes them out again, leaving every
// other byte of the file as it was.
package setup

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/rogpeppe/go-internal/diff"

	"github.com/purserhq/purser/proto/home"
)

const bom = "\ufeff"

// Change is an edit of an agent's file that has not been made yet.
type Change struct {
	Path string
	// Disabled says that the file turns all hooks off.
	Disabled bool

	before, after contents
	removing      bool
	home          home.Dir
	receipt       receipt
}

// receipt holds what the edited file cannot tell of the original. None of the user's settings are in it.
type receipt struct {
	Format int `json:"format"`
	// MadeFile and MadeFolder say that there was none. Blank is the file's text, if that was only space.
	MadeFile   bool    `json:"made_file,omitempty"`
	MadeFolder bool    `json:"made_folder,omitempty"`
	Blank      *string `json:"blank,omitempty"`
	// Empty has the text of each object or list that had nothing in it, by its path.
	Empty map[string]string `json:"empty"`
}

// fresh stands in for a file that is missing or blank.
const fresh = "{}\n"

// Plan works out how to install hooks that run binary, or how to remove them. It changes nothing.
func Plan(agent Agent, dir home.Dir, binary string, remove bool) (*Change, error) {
	path, err := agent.path()
	if err != nil {
		return nil, err
	}
	c := &Change{Path: path, home: dir, removing: remove, receipt: receipt{Format: 1, Empty: map[string]string{}}}
	if c.before, err = read(path); err != nil {
		return nil, err
	} else if err = c.edit(agent, binary); err != nil {
		return nil, fmt.Errorf("%s, %w; it was left alone, so mend it and run this again", path, err)
	}
	return c, nil
}

func (c *Change) edit(agent Agent, binary string) error {
	text := strings.TrimPrefix(c.before.text, bom)
	mark, blank := strings.TrimSuffix(c.before.text, text), strings.Trim(text, space) == ""
	if blank {
		text = fresh
	}
	d, err := parse(text, agent.comments)
	if err != nil {
		return err
	}
	c.Disabled = stringOf(member(d.root, "disableAllHooks")) == "true"
	if _, installed := agent.find(d, anyHandler); installed {
		// Without a receipt, as on another machine, removing is still right but for empty objects and lists.
		if data, err := os.ReadFile(c.receiptPath()); err != nil || json.Unmarshal(data, &c.receipt) != nil || c.receipt.Empty == nil {
			c.receipt = receipt{Format: 1, Empty: map[string]string{}}
		}
	} else if c.removing {
		c.after = c.before
		return nil
	} else if blank {
		_, err := os.Stat(filepath.Dir(c.Path))
		c.receipt.MadeFile, c.receipt.MadeFolder, c.receipt.Blank = !c.before.exists, os.IsNotExist(err), &c.before.text
	}
	if c.removing {
		err = agent.uninstall(d, c.receipt.Empty)
	} else {
		err = agent.install(d, binary, c.receipt.Empty)
	}
	if c.after = (contents{mark + d.text, true}); d.text == fresh && c.receipt.Blank != nil {
		c.after = contents{*c.receipt.Blank, !c.receipt.MadeFile}
	}
	return err
}

func (c *Change) receiptPath() string {
	sum := sha256.Sum256([]byte(c.Path))
	return filepath.Join(c.home.Path("setup"), fmt.Sprintf("%x.json", sum[:8]))
}

// Diff shows the change, and is empty if there is none.
func (c *Change) Diff() string {
	name := func(of contents) string {
		if of.exists {
			return c.Path
		}
		return os.DevNull
	}
	_, hunks, _ := bytes.Cut(diff.Diff(name(c.before), []byte(c.before.text), name(c.after), []byte(c.after.text)), []byte("\n"))
	return string(hunks)
}

// Apply makes the change, unless the file is no longer as it was planned from.
func (c *Change) Apply() error {
	if now, err := read(c.Path); err != nil {
		return err
	} else if now != c.before {
		return fmt.Errorf("%s has changed meanwhile, so it was left alone; run this again", c.Path)
	}
	if !c.removing {
		data, err := json.Marshal(c.receipt)
		if err = errors.Join(err, c.home.Prepare(), os.MkdirAll(c.home.Path("setup"), 0o700)); err != nil {
			return err
		} else if err = renameio.WriteFile(c.receiptPath(), data, 0o600); err != nil {
			return err
		}
	}
	if err := write(c.Path, c.after); err != nil || !c.removing {
		return err
	}
	if !c.after.exists && c.receipt.MadeFolder {
		_ = os.Remove(filepath.Dir(c.Path)) // it stays if the agent has put anything there
	}
	_ = os.Remove(c.receiptPath()) // there may be none
	return nil
}
