package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"

	"github.com/purserhq/purser/cmd/internal/scripted"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
)

// sharedChat starts a chat with the scripted agent, and shares it with the guest.
func (b *bench) sharedChat(c *contender, name string) {
	self, err := os.Executable()
	must(err)
	c.output(b.purser, "chat", "new", name, "--", self, scripted.Command, "--state", c.path("agent"))
	c.output(b.purser, "chat", "share", name, "--to", "guest")
}

// chatOpen times `chat attach`, from the fork until the end of the transcript reaches the terminal. The
// records are ones that an agent really sent, and the daemon has been restarted since, so none is in its memory.
func (b *bench) chatOpen() {
	const goal = 100
	with(b.newRelayed, func(c *contender) {
		sizes := [...]int{100_000, 1000}
		for _, size := range sizes {
			b.sharedChat(c, fmt.Sprint("c", size))
			c.output(b.purser, "chat", "prompt", fmt.Sprint("c", size), fmt.Sprintf("many %d && run printf '\\303\\230'", size), "--wait") // ready, but not in the title
		}
		c.output(b.purser, "daemon", "restart")
		time.Sleep(2 * time.Second) // for the link and the agents
		for _, door := range []struct {
			name, prefix string
			from         *scratch
		}{{"on its machine", "", c.scratch}, {"as a teammate, over TLS", "far/", c.guest}} {
			var samples [len(sizes)][]float64
			for range 4 * b.rounds {
				for i, size := range sizes {
					viewer := &contender{scratch: b.scratch(), attach: func() *exec.Cmd {
						return door.from.command(b.purser, "chat", "attach", fmt.Sprint(door.prefix, "c", size))
					}}
					began := time.Now()
					samples[i] = append(samples[i], milliseconds(viewer.attached().shown.Sub(began)))
					viewer.close()
				}
			}
			fmt.Printf("| `chat attach` to 100,000 records %s, p99 (p50); beside 1,000 at p50 | %.3g ms (%.3g) | %.3g ms | %.3g× | at most %d ms | %s |\n",
				door.name, p99(samples[0]), median(samples[0]), median(samples[1]), median(samples[0])/median(samples[1]), goal, verdict(p99(samples[0]) <= goal))
		}
	})
}

// chatViewers times each piece of a message, from just before the agent writes it until the last of 20 teammates' attachments has it.
func (b *bench) chatViewers() {
	const viewers = 20
	pieces := 100 * b.rounds
	with(b.newRelayed, func(c *contender) {
		must(os.WriteFile(c.path("state/config.toml"), []byte("[limits]\nattachments = 32\n"), 0o600))
		b.sharedChat(c, "crowd")
		time.Sleep(time.Second) // for the settings
		ctx, cancel := context.WithTimeout(context.Background(), patience+time.Duration(pieces)*20*time.Millisecond)
		defer cancel()
		var attached, watching sync.WaitGroup
		delays, faults := make([][]float64, viewers), make([]error, viewers)
		for i := range viewers {
			attached.Add(1)
			opened := sync.OnceFunc(attached.Done)
			watching.Go(func() {
				defer opened()
				faults[i] = client.New(home.Dir(c.guest.path("state")), nil).AttachChat(ctx, "far/crowd", proto.ChatAttachArgs{},
					func(proto.ChatAttachment) bool { opened(); return true },
					func(u proto.ChatUpdate) bool {
						for _, r := range u.Records {
							if sent, err := strconv.ParseInt(r.Text, 10, 64); err == nil {
								delays[i] = append(delays[i], milliseconds(time.Since(time.Unix(0, sent))))
							}
						}
						return len(delays[i]) < pieces
					})
			})
		}
		attached.Wait()
		c.output(b.purser, "chat", "prompt", "crowd", fmt.Sprint("ticks ", pieces))
		watching.Wait()
		slowest := make([]float64, pieces)
		for i := range viewers {
			must(faults[i])
			for n := range slowest {
				slowest[n] = max(slowest[n], delays[i][n])
			}
		}
		limit("an agent's update to the last of 20 viewers, over TLS", "ms", slowest, 50)
	})
}
