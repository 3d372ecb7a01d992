package shellmarks

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/purserhq/purser/proto"
)

// The marks of a script, each followed by its nonce, and the end's then by the exit code. If the script
// is cut short, as by Ctrl-C or a syntax error, the next prompt's D mark has the nonce in its place.
const (
	StartMark = "purser;start;"
	EndMark   = "purser;end;"
	// OutputStart comes after what bash prints before a command.
	OutputStart = "purser;in"
	// OutputEnd comes before what zsh itself prints after a command.
	OutputEnd = "purser;out"
)

// The part of a command that is shown to those who watch.
const bannerLines, bannerWidth = 12, 240

// Script runs a command in a shell that Add started. The command is a file of its own that the shell
// sources, so it can hold whatever the shell's syntax allows, and nothing is joined to its text.
type Script struct {
	Shell, Path, Nonce string
}

// Line returns what to type at the prompt. Its space keeps it out of most histories.
func (s Script) Line() string { return " " + s.source() + ` "$purser_exec"` }

func (s Script) source() string {
	if s.Shell == "fish" {
		return "source"
	}
	return "."
}

func (s Script) commandPath() string { return s.Path + ".cmd" }

// Write makes the files that Line runs. by is who is named to those who watch.
func (s Script) Write(command, by string) error {
	printf, set, status, first, rearm := "builtin printf", "%s=%s", "$?", ":", "__purser_arm"
	switch s.Shell {
	case "bash": // or it would tell of earlier jobs' ends in the middle of this command
		first = "builtin jobs -n >/dev/tty"
	case "dash":
		printf = "command printf"
	case "fish":
		set, status, first, rearm = "set -g %s %s", "$status", "true", "true"
	}
	// To the terminal itself, in case an earlier command redirected the shell's output.
	say := func(format string, args ...string) string {
		return fmt.Sprintf("%s '%s' %s >/dev/tty", printf, format, strings.Join(args, " "))
	}
	// Tracing goes to standard error, and the file is one line, which `set -v` shows before any of it runs.
	quietly := func(commands ...string) string {
		if s.Shell == "fish" {
			return strings.Join(commands, "; ")
		}
		return "{ " + strings.Join(commands, "; ") + "; } 2>/dev/null"
	}
	wrapper := []string{
		quietly(first, fmt.Sprintf(set, "__purser_nonce", s.Nonce),
			say(`\033[2m%s\033[22m\n\033]133;`+StartMark+`%s\007`, proto.Quote(banner(command, by)), s.Nonce)),
		s.source() + " " + proto.Quote(s.commandPath()),
		quietly(fmt.Sprintf(set, "__purser_code", status), say(`\033]133;`+EndMark+`%s;%s\007`, s.Nonce, "$__purser_code"), rearm, "return $__purser_code"),
	}
	s.Remove() // a shell may still be reading the old ones
	return errors.Join(os.MkdirAll(filepath.Dir(s.Path), 0o700),
		os.WriteFile(s.commandPath(), []byte(command+"\n"), 0o600), os.WriteFile(s.Path, []byte(strings.Join(wrapper, "; ")+"\n"), 0o600))
}

// Remove deletes the files, so that Line runs nothing.
func (s Script) Remove() {
	_, _ = os.Remove(s.Path), os.Remove(s.commandPath()) // most often there are none
}

func banner(command, by string) string {
	lines := strings.SplitN(strings.TrimSpace(command), "\n", bannerLines+1)
	for i, line := range lines {
		if lines[i] = proto.Clean(line, bannerWidth); i == bannerLines {
			lines[i] = "..."
		} else if len(line) > bannerWidth {
			lines[i] += "..."
		}
	}
	return "# " + strings.TrimSpace(by+" runs: ") + " " + strings.Join(lines, "\n#   ")
}

// WithoutJobs takes out the line on which zsh, alone among the shells, gives a background job's number.
func (s Script) WithoutJobs(command, output string) string {
	if s.Shell != "zsh" || !strings.Contains(output, "] ") || !strings.Contains(strings.NewReplacer("&&", "", ">&", "", "&>", "", "|&", "").Replace(command), "&") {
		return output
	}
	return regexp.MustCompile(`(?m)^\[\d+\]( \d+)+\n`).ReplaceAllString(output, "")
}

// Tidy takes the files' names out of what a shell says of an error in the command.
func (s Script) Tidy(output string) string {
	if strings.Contains(output, "__purser_code") || strings.Contains(output, `purser\;end`) || strings.Contains(output, s.Path+":1> ") {
		// The tracing of fish and zsh cannot be sent elsewhere.
		output = regexp.MustCompile(`(-+> (set -g __purser_code|printf .*purser.;end)|\+`+regexp.QuoteMeta(s.Path)+`:1> ).*\n`).ReplaceAllString(output, "")
	}
	if !strings.Contains(output, filepath.Base(s.Path)) {
		return output
	}
	var b strings.Builder
	for line := range strings.Lines(output) {
		at := strings.Index(line, filepath.Base(s.Path))
		if at >= 0 && (strings.HasPrefix(line, "from sourcing file ") || strings.HasPrefix(line, "\tcalled on line ") || strings.HasPrefix(line, "source: Error while reading")) {
			continue // fish's trace
		}
		if traced := strings.TrimRight(line, "'\n"); strings.HasSuffix(traced, filepath.Base(s.commandPath())) && (strings.Contains(line, " . ") || strings.Contains(line, "> source ")) {
			continue // the wrapper's, under `set -x`
		}
		line = strings.ReplaceAll(line, s.commandPath(), "exec")
		if _, rest, short := strings.Cut(line, filepath.Base(s.commandPath())); short && line[0] == '~' { // fish writes the home so
			line = "exec" + rest
		}
		b.WriteString(line)
	}
	return b.String()
}
