package main

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"github.com/purserhq/purser/cmd/internal/config"
	"github.com/purserhq/purser/cmd/internal/source"
)

// variables says what each environment variable is for. One that the code reads and this lacks is an error.
var variables = []struct{ names, meaning string }{
	{"PURSER_HOME", "Where state and the socket are. Panes get it."},
	{"XDG_STATE_HOME XDG_CONFIG_HOME HOME", "Where state and `config.toml` are without it, as above."},
	{"PURSER_CONTEXT", "The [context](teams.md) to act in, unless `--context` is given."},
	{"PURSER_DB", "The server's [PostgreSQL database](database.md), unless `--db` is given."},
	{"PURSER_PANE", "Set in a pane, to its id. `notify`, `hook` and `mcp` speak for that pane."},
	{"PURSER_CHAT", "Set for a chat's agent, to the chat's id."},
	{"PURSER_SOCKET", "Set for a [briefed agent](briefs.md), to its own socket. A client that finds it uses no other way in."},
	{"PURSER_EXEC PURSER_SHELL_READS", "Set for a pane's shell as it starts, for [its marks](attention.md#shells). They are not yours to set."},
	{"HTTPS_PROXY HTTP_PROXY NO_PROXY SSL_CERT_FILE SSL_CERT_DIR", "How the server is [reached and trusted](deploy.md). A daemon has those of the command that last started or restarted it."},
	{"NO_COLOR", "Turns colours off."},
	{"GOGC", "Go's own. If it is set, `serve` leaves the pace of garbage collection to it."},
	{"SHELL", "The program of a pane that names none."},
	{"SSH_AUTH_SOCK", "The SSH agent that a pane [follows](panes.md#directory-and-environment)."},
	{"TMUX TMUX_PANE TMUX_TMPDIR", "Which tmux server to [adopt](tmux.md), and which of its panes a command runs in."},
	{"CLAUDE_CONFIG_DIR CODEX_HOME", "Where Claude Code and Codex keep their settings and [sessions](sessions.md)."},
	{"DISPLAY WAYLAND_DISPLAY", "On Linux, a [served browser](products.md#serving) has a window only with one of them."},
	{"NOTIFY_SOCKET", "Set by systemd, to be told when the service is ready."},
}

func settingsReference(m *source.Module) (string, error) {
	p := m.Packages["cmd/internal/config"]
	comments := map[token.Pos]string{}
	source.Inspect(p, func(n ast.Node) {
		if field, ok := n.(*ast.Field); ok {
			comments[field.Pos()] = strings.TrimSpace(field.Comment.Text())
		}
	})
	text := "\n## Keys\n\n" + row("key", "type", "default", "meaning") + row("---", "---", "---", "---")
	for _, s := range config.Settings() {
		field := p.Types.Scope().Lookup("file")
		for _, name := range s.Fields {
			t := field.Type()
			if each, ok := t.(*types.Map); ok {
				t = each.Elem()
			}
			field, _, _ = types.LookupFieldOrMethod(t, true, p.Types, name)
		}
		if comments[field.Pos()] == "" {
			return "", fmt.Errorf("%s: say what %s means, in a comment after its field", p.Fset.Position(field.Pos()), s.Key())
		}
		text += row(quoted(s.Key()), s.Type, quoted(s.Default), comments[field.Pos()])
	}
	text += "\n## Environment\n\n" + row("variable", "meaning") + row("---", "---")
	unexplained, named := m.Variables(), literals(m)
	for _, v := range variables {
		names := strings.Fields(v.names)
		text += row(quoted(strings.Join(names, "`, `")), v.meaning)
		unexplained = slices.DeleteFunc(unexplained, func(name string) bool { return slices.Contains(names, name) })
		if i := slices.IndexFunc(names, func(name string) bool { return !named[name] }); i >= 0 {
			return "", fmt.Errorf("the code no longer names %s; take it out of cmd/internal/manual/settings.go", names[i])
		}
	}
	if len(unexplained) > 0 {
		return "", fmt.Errorf("say in cmd/internal/manual/settings.go what these variables are for: %s", strings.Join(unexplained, ", "))
	}
	return text, nil
}

// literals returns every string in the code, up to its first "=".
func literals(m *source.Module) map[string]bool {
	all := map[string]bool{}
	for _, p := range m.Packages {
		source.Inspect(p, func(n ast.Node) {
			if literal, ok := n.(*ast.BasicLit); ok {
				text, _ := source.Text(p, literal)
				name, _, _ := strings.Cut(text, "=")
				all[name] = true
			}
		})
	}
	return all
}
