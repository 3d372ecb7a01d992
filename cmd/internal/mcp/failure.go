package mcp

import (
	"strings"

	"github.com/purserhq/purser/proto"
)

// failure is what a tool's error says.
type failure struct {
	Code    proto.Code `json:"code"`
	Message string     `json:"message"`
	Fix     string     `json:"fix,omitempty"`
}

func explain(ours *proto.Error) failure {
	cause, fix := ours.Message, ""
	if at := fixAt(cause); at >= 0 {
		cause, fix = cause[:at], cause[at+len("; "):]
	}
	// A daemon words its fixes for the command line. Those that a tool can carry out are given its words.
	fix = strings.NewReplacer(
		"`purser ls`", "`list`", "`purser ls --fleet`", "`list`", "`purser new", "`create", "`purser close --exited`", "`close`",
		"`purser close", "`close", "`purser send", "`send", "`purser wait", "`wait", "`purser read", "`read", "`purser screen --history`", "`screen` with history", "`purser screen", "`screen",
		" --json`", "`", "--until", "until", "--match", "match", "--key", "keys", "--cwd", "cwd", "--force", "force",
		"-- sh -c 'LINE'", `the command ["sh", "-c", "LINE"]`,
	).Replace(fix)
	return failure{ours.Code, proto.Clean(cause, proto.MaxAlert), proto.Clean(fix, proto.MaxAlert)}
}

// fixAt finds the semicolon after which, by custom, a message has its fix. One in a quoted command or pattern is not it.
func fixAt(message string) int {
	var quote byte
	for i := 0; i < len(message); i++ {
		switch c := message[i]; {
		case quote == '"' && c == '\\':
			i++
		case quote != 0 && c == quote:
			quote = 0
		case quote == 0 && (c == '"' || c == '`'):
			quote = c
		case quote == 0 && strings.HasPrefix(message[i:], "; "):
			return i
		}
	}
	return -1
}

func invalid(format string, args ...any) error {
	return proto.Errorf(proto.CodeInvalid, format, args...)
}
