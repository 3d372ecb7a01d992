package cli

import "github.com/spf13/cobra"

func (a *app) adoptCommands() []*cobra.Command { return nil }
