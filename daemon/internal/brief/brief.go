// Package brief is the only writer of instruction files, and writes them only in directories of Purser's
// own: an agent's, and a profile's. It never follows a link out of one.
package brief

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/purserhq/purser/assets"
	"github.com/purserhq/purser/proto"
)

const (
	// File is the brief itself.
	File = "AGENTS.md"
	// PIDFile is kept beside it.
	PIDFile = "agent.pid"
	// PanesFile is too.
	PanesFile = "panes.tsv"
	// MaxSize bounds a brief.
	MaxSize = 1 << 20
)

// importers have the agents that do not read File import it.
var importers = [...][2]string{{"CLAUDE.md", "@" + File + "\n"}, {"GEMINI.md", "@./" + File + "\n"}}

// sections are in the order in which a brief has them. A later release may add one, but never renames one.
var sections = [...]string{"identity", "purser", "attention", "records", "credential"}

// Facts are what an agent's brief tells it. Without a Socket, Problem says why minting one failed.
type Facts struct{ Name, Reference, Dir, Socket, Problem string }

func (f Facts) fill(template string) string {
	text, _ := assets.Brief.ReadFile("brief/" + template + ".md") // it is built in
	return strings.NewReplacer(
		"{name}", f.Name, "{reference}", code(f.Reference), "{dir}", code(f.Dir), "{socket}", code(f.Socket), "{problem}", code(f.Problem),
		"{brief}", code(filepath.Join(f.Dir, File)), "{pid}", code(filepath.Join(f.Dir, PIDFile)), "{panes}", code(filepath.Join(f.Dir, PanesFile)),
	).Replace(string(text))
}

// code writes text as a Markdown code span, in which nothing is an import or an instruction.
func code(text string) string {
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if text = proto.Clean(text, 4096); fence != "`" {
		text = " " + text + " "
	}
	return fence + text + fence
}

func (f Facts) section(name string) string {
	template := name
	if name == "credential" && f.Socket == "" {
		template = "no-credential"
	}
	return "<!-- purser:" + name + " -->\n" + f.fill(template)
}

// Guidance returns what an agent is told at each launch: about its brief if it has one, and then the profile's own words.
func Guidance(agent *Facts, inPane bool, profiles string) string {
	var parts []string
	if !inPane {
		parts = append(parts, Facts{}.fill("guidance-chat"))
	}
	if agent != nil {
		parts = append(parts, agent.fill("guidance-agent"))
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ") + strings.TrimRight("\n\n"+profiles, "\n")
}

// Write gives an agent its brief. A file that is there already is the agent's, and is left alone.
func Write(f Facts) error {
	var parts []string
	for _, name := range sections {
		parts = append(parts, f.section(name))
	}
	for _, file := range append([][2]string{{File, strings.Join(parts, "\n")}}, importers[:]...) {
		path := filepath.Join(f.Dir, file[0])
		if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
			if err := Replace(path, []byte(file[1])); err != nil {
				return err
			}
		}
	}
	return nil
}

// Read returns a brief.
func Read(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO must not hold up a start
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file; put one there", path)
	}
	text, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if len(text) > MaxSize {
		return nil, fmt.Errorf("%s is over the limit of %d MiB; shorten it", path, MaxSize>>20)
	}
	return text, err
}

// Backfill appends the sections whose markers an agent's brief lacks, and names them. It changes no byte that is there.
func Backfill(f Facts, dryRun bool) (added []string, err error) {
	path := filepath.Join(f.Dir, File)
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return nil, fmt.Errorf("%s is a link, perhaps to a file of yours; put a file in its place", path)
	}
	text, err := Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	} else if bytes.IndexByte(text, 0) >= 0 {
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as UTF-8", path)
	}
	var more string
	for _, name := range sections {
		if !regexp.MustCompile(`(?i)<!--\s*purser\s*:\s*` + name + `\s*-->`).Match(text) {
			added, more = append(added, name), more+"\n"+f.section(name)
		}
	}
	if dryRun || more == "" {
		return added, nil
	}
	if len(text) == 0 {
		more = more[1:]
	} else if !bytes.HasSuffix(text, []byte("\n")) {
		more = "\n" + more
	}
	if bytes.Contains(text, []byte("\r\n")) {
		more = strings.ReplaceAll(more, "\n", "\r\n")
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return nil, err
	}
	if _, err = file.WriteString(more); err != nil {
		_ = file.Truncate(int64(len(text))) // or a marker would stand for half a section
	}
	return added, errors.Join(err, file.Sync(), file.Close())
}

// Copy puts a profile's brief in its chat directory. A missing brief is no error, and changes nothing.
func Copy(source, dir string) error {
	text, err := Read(source)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	} else if info, err := os.Lstat(dir); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a directory of Purser's own; remove it", dir)
	}
	err = Replace(filepath.Join(dir, File), text)
	for _, file := range importers {
		err = errors.Join(err, Replace(filepath.Join(dir, file[0]), []byte(file[1])))
	}
	return err
}

// Replace makes a file hold text, atomically, and only if it does not already. It makes no directory.
func Replace(path string, text []byte) error {
	if old, err := Read(path); err == nil && bytes.Equal(old, text) {
		return nil
	}
	return renameio.WriteFile(path, text, 0o600, renameio.WithTempDir(filepath.Dir(path)))
}
