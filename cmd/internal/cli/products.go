package cli

import "github.com/spf13/cobra"

func (a *app) productCommands() []*cobra.Command { return nil }
