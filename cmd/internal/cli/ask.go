package cli

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/purserhq/purser/proto"
)

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// canAsk reports whether a person can be shown a question, and answer it.
func canAsk() bool { return isTerminal(os.Stdin) && isTerminal(os.Stderr) }

// asking gives the --yes flag to a command that calls confirm.
func (a *app) asking(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVarP(&a.yes, "yes", "y", false, "do not ask first; only a terminal is asked")
	return cmd
}

// confirm asks a person at a terminal before what cannot be undone. A script has said what it means.
func (a *app) confirm(format string, args ...any) error {
	if a.yes || !canAsk() {
		return nil
	}
	fmt.Fprint(os.Stderr, proto.Clean(fmt.Sprintf(format, args...), proto.MaxAlert), " [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // none is no
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return proto.Errorf(proto.CodeFailed, "not confirmed, so that was not done")
	}
	return nil
}
