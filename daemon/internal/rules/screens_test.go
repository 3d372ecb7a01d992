package rules

import (
	"strings"
	"testing"

	"github.com/purserhq/purser/daemon/internal/attention"
)

// The Codex screens are as version 0.177.3 drew them, with other words in the conversation. All the
// others are model-written.
const (
	border    = "────────────────────────────────────────\n"
	claudeBox = border + "❯\u00a0\n" + border
	atRest    = claudeBox + "  ? for shortcuts"
	asking    = " Bash command\n\n   rm -rf build\n\n Do you want to proceed?\n ❯ 1. Yes\n   2. No\n\n Esc to cancel · Tab to amend\n"

	composer = "\n\n› Ask Codex to do anything\n\n  mock-model default · ~/work · make it\n  ← for agents · ? for shortcuts      ⚠ 4 warnings · f2 to view"
	approval = "› make it\n\n    ▸ Running touch made.txt\n\n  Would you like to run the following command?\n\n  Environment: local\n\n  Reason: why\n\n" +
		"  $ touch made.txt\n\n› 1. Yes, proceed (y)\n  2. Yes, and don't ask again for commands that start with `touch made.txt` (p)\n" +
		"  3. No, and tell Codex what to do differently (esc)\n\n  Press enter to confirm or esc to cancel"
	review = "  Hooks need review\n  3 hooks are new or changed.\n  Hooks can run outside the sandbox after you trust them.\n\n› 1. Review hooks\n" +
		"  2. Trust all and continue\n  3. Continue without trusting (hooks won't run)\n\n  enter confirm · esc skip"

	geminiBox = "\n╭──────────────────────╮\n│ >   Type your message or @path/to/file │\n╰──────────────────────╯\n~/w   no sandbox   gemini-pro"
	geminiAsk = "╭──────────────────────╮\n│ ?  Shell rm x    │\n│ Allow execution of: 'rm'?  │\n│ ● 1. Yes, allow once │\n│   2. No (esc) │\n╰──────────────────────╯"
)

// read returns what the title and the screen say, as "TITLE/SCREEN MESSAGE".
func read(s *Set, command, title, screen string) string {
	byTitle, byScreen := s.Read(attention.Scene{Job: [][]string{strings.Fields(command)}, Title: title, Lines: strings.Split(screen, "\n")})
	return strings.TrimSpace(string(byTitle.State) + "/" + string(byScreen.State) + " " + byScreen.Message)
}

type screenCase struct{ name, command, title, screen, want string }

func checkScreens(t *testing.T, cases []screenCase) {
	for _, c := range cases {
		if got := read(nil, c.command, c.title, c.screen); got != c.want {
			t.Errorf("%s, %s: read as %q, not %q:\n%s", c.command, c.name, got, c.want, c.screen)
		}
	}
}

func TestOrdinaryScreens(t *testing.T) {
	checkScreens(t, []screenCase{
		{"at rest", "claude", "✳ Fix it", "⏺ Done.\n\n✻ Baked for 41s\n" + atRest, "idle/idle"},
		{"drafting a list", "claude", "✳ Fix it", border + "❯ 1. Yes\n  2. Do you want to proceed?\n" + border, "idle/"},
		{"working", "claude", "⠐ Fix it", "✻ Pondering… (3s · ↑ 2 tokens)\n  ⎿  Tip: none\n" + claudeBox, "working/working"},
		{"permission", "claude", "✳ Fix it", "⏺ Bash(rm)\n" + border + asking, "/needs-you Do you want to proceed?"},
		{"boxed permission", "claude", "", "╭──────────╮\n│ Do you want to make this edit? │\n│ ❯ 1. Yes │\n│   2. No │\n╰──────────╯", "/needs-you Do you want to make this edit?"},
		{"question", "claude", "", border + "Which?\n❯ 1. A\n" + border + "  2. Chat\nEnter to select · Esc to cancel", "/needs-you a menu is open"},
		{"nothing drawn", "claude", "", "", "/"},

		{"at rest", "codex", "make it | work", "• Made." + composer, "idle/idle"},
		{"new", "codex", "work", "  >_ OpenAI Codex (v0.177.3)" + composer, "/idle"},
		{"working", "codex", "⠋ make it | work", "› make it\n\n• Working (1s • esc to interrupt)" + composer, "working/working"},
		{"approval", "codex", "[ . ] Action Required | make it | work", approval, "needs-you/needs-you $ touch made.txt"},
		{"hook review", "codex", "", review, "/needs-you Hooks need review"},

		{"at rest", "gemini", "◇  Ready (w)", "✦ Done." + geminiBox, "idle/idle"},
		{"working", "gemini", "✦  Working… (w)", "⠋ Thinking (esc to cancel, 3s)" + geminiBox, "working/working"},
		{"confirmation", "gemini", "✋  Action Required (w)", geminiAsk, "needs-you/needs-you Allow execution of: 'rm'?"},
		{"waiting", "gemini", "", "⠏ Waiting for user confirmation...", "/needs-you needs permission"},

		{"at rest", "opencode", "", "  ┃\n  ┃  Build\n  ╹▀▀▀▀▀▀▀▀▀▀▀\n     tab agents  ctrl+p commands", "/idle"},
		{"working", "opencode", "", "  ┃  Build\n  ⬝⬝■■■⬝  esc interrupt    ctrl+p commands", "/working"},
		{"permission", "opencode", "", "  ┃ △ Permission required\n  ┃  $ rm x\n  ┃\n  ┃ Allow once  Allow always  Reject  enter confirm", "/needs-you $ rm x"},
		{"question", "opencode", "", "  ┃ Which?\n  ┃ 1. A\n  ┃ ↑↓ select  enter submit  esc dismiss", "/needs-you has a question"},
	})
}

// These are the mistakes that people have reported of other tools.
func TestReportedMistakes(t *testing.T) {
	checkScreens(t, []screenCase{
		{"prose that asks", "claude", "✳ x", "⏺ Would you like to go on?\n  ❯ 1. Yes\n  2. No\n" + atRest, "idle/idle"},
		{"prose that asks", "codex", "x | w", "• Would you like to run the tests? yes\n  Press enter to confirm or esc to cancel" + composer, "idle/idle"},
		{"prose that asks", "gemini", "", "✦ It says:\n  Allow execution?\n  Waiting for user confirmation" + geminiBox, "/idle"},
		{"prose that asks", "opencode", "", "  △ Permission required is what it says\n  ┃ Build\n  ctrl+p commands", "/idle"},

		{"thinking with no sign of work", "claude", "", "❯ Do you want to proceed? yes\n∴ Thinking\n" + claudeBox, "/"},
		{"thinking with no sign of work", "codex", "", "› would you like to? yes", "/"},

		{"an old dialog above the prompt", "claude", "✳ x", border + asking + "⏺ Removed.\n" + atRest, "idle/idle"},
		{"an old dialog above the prompt", "codex", "", approval + composer, "/idle"},
		{"an old dialog above the prompt", "gemini", "", geminiAsk + geminiBox, "/idle"},
		{"an old spinner above the prompt", "claude", "✳ x", "✻ Pondering… (3s · esc to interrupt)\n⏺ Done.\n" + atRest, "idle/idle"},
		{"an old spinner above the prompt", "codex", "", "• Working (1s • esc to interrupt)\n• Made." + composer, "/idle"},

		{"the box stays while busy, with no title", "claude", "", "✽ Musing…\n" + atRest, "/working"},
		{"the title was overwritten", "claude", "me@host: ~", claudeBox + "  esc to interrupt", "/working"},
		{"a new spinner", "claude", "", "⟡ Reading the files… (1m 3s)\n  ⎿ ☐ one\n    ☐ two\n" + atRest, "/working"},
		{"a spinner unlike any", "claude", "✳ x", "[==  ] busy (12s)\n" + atRest, "/"},
		{"a spinner unlike any", "codex", "x | w", "~ busy (12s)" + composer, "/"},

		{"silent subagents", "claude", "✳ x", "✻ Waiting for 2 background agents to finish\n" + atRest, "idle/working"},
		{"silent subagents", "claude", "✳ x", "⏺ Started.\n" + atRest + " · 2 local agents", "/"},
		{"headless, under an old screen", "claude -p hi", "✳ x", atRest, "/"},
		{"headless, under an old screen", "codex exec hi", "x | w", composer, "/"},

		{"resuming from a summary", "claude", "✳ x", border + " This session is old and large.\n ❯ 1. Resume from summary\n   2. Resume in full\n Enter to confirm · Esc to cancel", "/needs-you a menu is open"},
		{"a menu in unknown words", "claude", "✳ x", border + " Pick a flavour\n ❯ 1. Plum\n   2. Quince", "/"},
		{"a menu in unknown words", "codex", "x | w", "  Pick a flavour\n› 1. Plum\n  2. Quince", "/"},

		{"an arrow in the answer", "claude", "✳ x", "⏺ Renamed a → b, and so on…\n  → Next…\n" + atRest, "idle/idle"},
		{"subagents in a banner", "claude", "✳ x", " New: run a subagent in the background\n" + atRest, "idle/idle"},
		{"other box characters", "claude", "✳ x", strings.ReplaceAll(atRest, "─", "━"), "idle/idle"},
		{"other box characters", "claude", "✳ x", "╭──────────╮\n│ > Try it │\n╰──────────╯\n  ? for shortcuts", "idle/idle"},
	})
}
