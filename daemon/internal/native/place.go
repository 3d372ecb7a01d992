package native

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"

	"github.com/pelletier/go-toml/v2"

	"github.com/purserhq/purser/daemon/internal/environ"
	"github.com/purserhq/purser/proto"
)

// Place is where a new session is to be.
type Place struct {
	Harness, ID, Dir string
	// Path is its file's. provider is the model provider that Codex is set to there.
	Path     string
	provider string
	now      time.Time
}

// NewPlace finds where a harness that runs in env looks for a session of a folder.
func NewPlace(harness, dir string, env environ.List, now time.Time) Place {
	p := Place{Harness: harness, ID: newUUID(), Dir: dir, now: now}
	if harness == proto.Claude {
		home := env.Resolve(cmp.Or(env.Get("CLAUDE_CONFIG_DIR"), "~/.claude"))
		project := projectName(dir)
		if name := env.Get("CLAUDE_CODE_PROJECT_DIR_NAME"); filepath.IsLocal(name) && env.Get("CLAUDE_CONFIG_DIR") != "" {
			project = name
		}
		p.Path = filepath.Join(home, "projects", project, p.ID+".jsonl")
		return p
	}
	home := env.Resolve(cmp.Or(env.Get("CODEX_HOME"), "~/.codex"))
	p.Path = filepath.Join(home, "sessions", now.Format("2006/01/02"), "rollout-"+now.Format("2006-01-02T15-04-05")+"-"+p.ID+".jsonl")
	type provided struct {
		Provider string `toml:"model_provider"`
	}
	var config struct {
		provided
		Profile  string
		Profiles map[string]provided
	}
	text, _ := os.ReadFile(filepath.Join(home, "config.toml")) // without one Codex has its default
	_ = toml.Unmarshal(trim(text), &config)                    // and with a bad one it says so itself
	p.provider = cmp.Or(config.Profiles[config.Profile].Provider, config.Provider, "openai")
	return p
}

// projectName is Claude Code's name for a folder. It ends a long one with a hash of its own, which is not
// published; it finds a session by its id in any project.
func projectName(dir string) string {
	const longest = 200
	var name []byte
	for _, unit := range utf16.Encode([]rune(dir)) {
		if name = append(name, '-'); unit < 0x80 && (unit|0x20 >= 'a' && unit|0x20 <= 'z' || unit >= '0' && unit <= '9') {
			name[len(name)-1] = byte(unit)
		}
	}
	return string(name[:min(len(name), longest)])
}

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it does not fail
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

// IDInName returns the session's id that a file's name ends in, or "".
func IDInName(path string) string {
	name := strings.TrimSuffix(strings.TrimSuffix(filepath.Base(path), ".zst"), ".jsonl")
	if id := name[max(len(name)-36, 0):]; IsUUID(id) {
		return id
	}
	return ""
}

// IsUUID reports whether an id is one, as both harnesses' are. Only such an id goes into a command.
func IsUUID(id string) bool {
	groups := strings.Split(id, "-")
	return len(id) == 36 && len(groups) == 5 && !slices.ContainsFunc(groups, func(group string) bool {
		_, err := strconv.ParseUint(group, 16, 64)
		return err != nil
	})
}

// flags says how a harness's command line is read: which flags stand alone, which take every word up to the
// next flag, and which choose a conversation or belong to the first prompt. Any other takes one value.
type flags struct{ alone, many, dropped, oneShot string }

func flagsOf(harness string) flags {
	if harness == proto.Claude {
		return flags{
			alone:   "-c --continue --fork-session --dangerously-skip-permissions --allow-dangerously-skip-permissions --verbose --ide --bare --chrome --no-chrome --strict-mcp-config --disable-slash-commands",
			many:    "--add-dir --allowedTools --allowed-tools --disallowedTools --disallowed-tools --tools --mcp-config --betas",
			dropped: "-c --continue -r --resume --session-id --fork-session --from-pr", oneShot: "-p --print",
		}
	}
	return flags{
		alone:   "--last --all --no-daemon --full-auto --search --oss --no-alt-screen --yolo --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust",
		dropped: "--last --all -i --image", oneShot: "exec e review",
	}
}

// Resume returns a harness's command changed to take up a conversation: with its options, and without its first
// prompt. It returns nil if the command is a one-off job, or does not name the harness and bare is false.
func Resume(command []string, harness, id, dir string, bare bool) []string {
	at := slices.IndexFunc(command, func(word string) bool { return filepath.Base(word) == harness })
	if at < 0 && !bare || !IsUUID(id) {
		return nil
	} else if at < 0 {
		at = len(command) - 1
	}
	f, in := flagsOf(harness), func(list, word string) bool { return slices.Contains(strings.Fields(list), word) }
	var options []string
	for rest := command[at+1:]; len(rest) > 0 && rest[0] != "--"; {
		name, _, joined := strings.Cut(rest[0], "=")
		isFlag, length := strings.HasPrefix(name, "-"), 1
		for isFlag && !joined && !in(f.alone, name) && length < len(rest) && !strings.HasPrefix(rest[length], "-") && (length == 1 || in(f.many, name)) {
			length++
		}
		if in(f.oneShot, name) {
			return nil
		} else if isFlag && !in(f.dropped, name) {
			options = append(options, rest[:length]...)
		}
		rest = rest[length:]
	}
	if harness == proto.Claude {
		return slices.Concat(command[:at+1], options, []string{"--resume", id})
	}
	if !slices.ContainsFunc(options, func(word string) bool { return word == "-C" || strings.HasPrefix(word, "--cd") }) {
		options = append(options, "-C", dir) // or it stops to ask which folder
	}
	return slices.Concat(command[:at+1], []string{"resume"}, options, []string{id})
}
