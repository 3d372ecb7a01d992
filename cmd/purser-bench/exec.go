package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// exec times a command with its result. tmux has no such thing, so its side is the nearest: the command
// is typed with a signal after it, which the same client waits for. That returns no output and no code.
func (b *bench) exec() {
	const goal = 25
	with(b.newPurser, func(ours *contender) {
		with(b.newTmux, func(theirs *contender) {
			theirs.open("main", "exec bash --norc")
			tmux := theirs.send[:len(theirs.send)-2]
			typed := slices.Concat(tmux, []string{"send-keys", "true; " + strings.Join(tmux, " ") + " wait-for -S ran", "Enter", ";", "wait-for", "ran"})
			whole := func(c *contender, argv ...string) float64 {
				time.Sleep(10 * time.Millisecond)
				cmd, began := c.command(argv...), time.Now()
				must(cmd.Run())
				return milliseconds(time.Since(began))
			}
			must(os.WriteFile(ours.path(".zshrc"), nil, 0o600))
			must(os.MkdirAll(ours.path(".local/share/fish/generated_completions"), 0o700)) // or fish starts making them
			for _, shell := range []string{"bash", "zsh", "fish", "dash"} {
				ours.output(b.purser, "new", shell, "--", shell)
				ours.output(b.purser, "exec", shell, "--", "true")
				var samples, peer []float64
				for range 20 * b.rounds {
					samples = append(samples, whole(ours, b.purser, "exec", shell, "--", "true"))
					peer = append(peer, whole(theirs, typed...))
				}
				fmt.Printf("| `exec true` in %s, as a whole command, p50 (p99) | %.3g ms (%.3g) | %.3g ms | %.3g× | at most %d ms | %s |\n",
					shell, median(samples), p99(samples), median(peer), median(samples)/median(peer), goal, verdict(median(samples) <= goal))
			}
		})
	})
}
