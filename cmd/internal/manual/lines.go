package main

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

var (
	// invocation matches purser where a command can begin, and its words up to a comment, a pipe or the next command.
	invocation = regexp.MustCompile(`(?:^\s*(?:\$ )?|[(;&|] ?|sudo |\w=\S* )purser((?: (?:"[^"]*"|'[^']*'|[^\s#;&|<>'"][^\s;'"]*|\\?\| -\S+))*)`)
	flagName   = regexp.MustCompile(`(?:^|[\[(|])(--[a-z][a-z-]*|-[a-zA-Z]\b)`)
	lowerWords = regexp.MustCompile(`^[a-z][a-z|-]*$`)
)

// checkCommandLines finds each `purser …` in code whose command or flag does not exist.
func checkCommandLines(p page, root *cobra.Command) (faults []string) {
	for _, l := range p.lines {
		pieces := []string{l.text}
		if l.data {
			continue
		} else if !l.code {
			pieces = codeSpan.FindAllString(l.text, -1)
		}
		for _, piece := range pieces {
			for _, match := range invocation.FindAllStringSubmatch(strings.Trim(piece, "`"), -1) {
				unquoted := regexp.MustCompile(`"[^"]*"|'[^']*'`).ReplaceAllString(strings.ReplaceAll(match[1], `\|`, "|"), "TEXT")
				if err := checkWords(root, strings.Fields(unquoted), false); err != nil {
					faults = append(faults, p.fault(l, "%v", err))
				}
			}
		}
	}
	return faults
}

// checkWords checks what follows cmd. After an argument, no word is a command.
func checkWords(cmd *cobra.Command, words []string, afterArgument bool) error {
	if len(words) == 0 || strings.TrimLeft(words[0], "[(") == "--" {
		return nil
	}
	word, rest := strings.TrimRight(words[0], ")"), words[1:]
	if flags := flagName.FindAllStringSubmatch(word, -1); flags != nil {
		cmd.InitDefaultHelpFlag()
		cmd.InheritedFlags() // which adds them to its own
		for _, match := range flags {
			f := cmd.Flags().Lookup(strings.TrimPrefix(match[1], "--"))
			if len(match[1]) == 2 {
				f = cmd.Flags().ShorthandLookup(match[1][1:])
			}
			if f == nil && (cmd.HasParent() || match[1] != "--version") {
				return fmt.Errorf("`%s` has no %s", cmd.CommandPath(), match[1])
			} else if f != nil && f.NoOptDefVal == "" && strings.HasSuffix(word, match[1]) && len(rest) > 0 && !strings.HasPrefix(rest[0], "--") {
				rest = rest[1:]
			}
		}
		return checkWords(cmd, rest, afterArgument)
	} else if afterArgument || !cmd.HasSubCommands() {
		return checkWords(cmd, rest, true)
	} else if !lowerWords.MatchString(word) { // it stands for a command, or for an argument
		if !cmd.HasParent() {
			return nil
		}
		return checkWords(cmd, rest, true)
	}
	for name := range strings.SplitSeq(word, "|") {
		i := slices.IndexFunc(cmd.Commands(), func(sub *cobra.Command) bool { return sub.Name() == name || sub.HasAlias(name) })
		if i < 0 && cmd.ValidateArgs([]string{name}) == nil {
			return checkWords(cmd, rest, true)
		} else if i < 0 {
			return fmt.Errorf("`%s` has no command %s", cmd.CommandPath(), name)
		} else if err := checkWords(cmd.Commands()[i], rest, false); err != nil {
			return err
		}
	}
	return nil
}
