package golden

import (
	"fmt"
	"go/constant"
	"go/types"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/purserhq/purser/cmd/internal/cli"
	"github.com/purserhq/purser/cmd/internal/config"
	"github.com/purserhq/purser/cmd/internal/source"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/screen"
	"github.com/purserhq/purser/tui"
)

func everyCommand(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, everyCommand(sub)...)
	}
	return all
}

// commands has a line for each number of arguments that a command takes, so that taking more is no break.
func commands(*testing.T, *source.Module) (lines []string) {
	for _, cmd := range everyCommand(cli.Tree()) {
		path := cmd.CommandPath()
		for n := range 5 {
			if cmd.ValidateArgs(slices.Repeat([]string{"x"}, n)) == nil {
				lines = append(lines, path+strings.Repeat(" ARG", n))
			}
		}
		for _, alias := range cmd.Aliases {
			lines = append(lines, path+" is also "+alias)
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			lines = append(lines, fmt.Sprintf("%s --%s %s = %q", path, f.Name, f.Value.Type(), f.DefValue))
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s --%s is also -%s", path, f.Name, f.Shorthand))
			}
		})
	}
	return lines
}

func codes(_ *testing.T, m *source.Module) (lines []string) {
	for _, c := range source.Constants(m.Packages["proto"], "Code") {
		code := proto.Code(constant.StringVal(c.Val()))
		lines = append(lines, fmt.Sprintf("%s exits %d", code, cli.ExitCode(code)))
	}
	for _, c := range source.Constants(m.Packages["cmd/internal/cli"], "") {
		if why, ok := strings.CutPrefix(c.Name(), "exit"); ok && c.Type() == types.Typ[types.UntypedInt] {
			lines = append(lines, fmt.Sprintf("%s exits %s", why, c.Val()))
		}
	}
	return lines
}

func settings(_ *testing.T, m *source.Module) (lines []string) {
	for _, s := range config.Settings() {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%s %s = %s", s.Key(), s.Type, s.Default), " = "))
	}
	for _, name := range m.Variables() {
		if strings.HasPrefix(name, "PURSER_") {
			lines = append(lines, "$"+name)
		}
	}
	return lines
}

// actions are the names that [keys] takes.
func actions(_ *testing.T, m *source.Module) (lines []string) {
	for _, c := range source.Constants(m.Packages["tui/internal/keys"], "Action") {
		name := constant.StringVal(c.Val())
		if _, err := tui.Rebind([]tui.KeyChange{{Action: name, Keys: []string{"F9"}}}, screen.Key{}); err == nil {
			lines = append(lines, name)
		}
	}
	return lines
}
