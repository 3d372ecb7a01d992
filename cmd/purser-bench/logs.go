package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
)

// needle is the one line that every pattern matches. It comes last, so a search that stops early fails.
const needle = "ERROR: build 4711 timed out after 2026 ms"

// logs times grep and read on a log of 1 GB that a pane really printed, once that has been compressed.
// The peer is the system's grep on the file that it came from, which is not compressed and keeps its colours.
func (b *bench) logs(kind string) {
	const copies, goal = 20, 200
	with(b.newPurser, func(c *contender) {
		must(os.MkdirAll(c.path("state"), 0o700))
		must(os.WriteFile(c.path("state/config.toml"), []byte("[log]\nmax_size = \"4GiB\"\n"), 0o600))
		files := slices.Repeat([]string{b.workload(kind)}, copies)
		small, large := c.logged(b, "small", files[:1]), c.logged(b, "large", files)
		if kind == "plain" {
			b.read(c, small, large, 4<<10)
			b.read(c, small, large, 64<<10)
		}
		for _, pattern := range [][]string{{"build 4711"}, {"-i", "error: build"}, {"(panic|FAIL|ERROR): .*timed out"}, {"[0-9]{4} [a-z]+ [a-z]+ [a-z]+ [0-9]+ ms$"}} {
			var ours, theirs []float64
			for range min(b.rounds, 3) {
				began := time.Now()
				if got := c.output(slices.Concat([]string{b.purser, "grep", "--bare"}, pattern, []string{"large"})...); got != needle {
					must(fmt.Errorf("grep %q found %.200q", pattern, got))
				}
				ours, began = append(ours, float64(large)/1e6/time.Since(began).Seconds()), time.Now()
				c.output(slices.Concat([]string{"grep", "-E"}, pattern, files[:2], []string{c.path("needle")})...)
				theirs = append(theirs, 2*workloadSize/1e6/time.Since(began).Seconds())
			}
			fmt.Printf("| `grep %s`, 1 GB, %s | %.0f MB/s | %.0f MB/s | %.2g× as fast | at least %d MB/s | %s |\n",
				strings.ReplaceAll(strings.Join(pattern, " "), "|", `\|`), kind, median(ours), median(theirs), median(ours)/median(theirs), goal, verdict(median(ours) >= goal))
		}
	})
}

// logged has a pane print some files and the needle, and returns the length of its log once all of that is compressed.
func (c *contender) logged(b *bench, name string, files []string) int64 {
	must(os.WriteFile(c.path("needle"), []byte(needle+"\n"), 0o600))
	id := c.output(slices.Concat([]string{b.purser, "new", name, "--size", fmt.Sprint(cols, "x", rows), "--", "cat"}, files, []string{c.path("needle")})...)
	c.output(b.purser, "wait", name, "--until", "exited")
	until("the log to be compressed", func() bool {
		time.Sleep(100 * time.Millisecond)
		entries, err := os.ReadDir(c.path("state/panes/" + id))
		must(err)
		return len(slices.DeleteFunc(entries, func(e os.DirEntry) bool { return !strings.HasSuffix(e.Name(), ".log") })) == 1
	})
	var out proto.Output
	must(json.Unmarshal([]byte(c.output(b.purser, "read", name, "--json", "--limit", "1")), &out))
	return out.Total
}

// read times pages at random offsets. Each log gets a new daemon, so that its memory is that of reading alone.
func (b *bench) read(c *contender, small, large int64, page int) {
	const goal = 10
	var samples [2][]float64
	var megabytes [2]float64
	var requests []float64
	random, direct := rand.New(rand.NewPCG(1, 1)), client.New(home.Dir(c.path("state")), nil)
	for i, size := range []int64{small, large} {
		c.output(b.purser, "daemon", "restart")
		name, daemon := [...]string{"small", "large"}[i], c.servers()[:1]
		for range 70 * b.rounds {
			time.Sleep(10 * time.Millisecond)
			cmd, began := c.command(b.purser, "read", name, "--limit", strconv.Itoa(page), "--from", fmt.Sprint(random.Int64N(size-int64(page)))), time.Now()
			text, err := cmd.Output()
			samples[i], megabytes[i] = append(samples[i], milliseconds(time.Since(began))), max(megabytes[i], resident(daemon))
			if must(err); len(text) < page/2 {
				must(fmt.Errorf("a page of %d bytes", len(text)))
			}
			time.Sleep(10 * time.Millisecond)
			began = time.Now()
			must(direct.Read(context.Background(), name, proto.ReadArgs{From: random.Int64N(size - int64(page)), Limit: page}, func(proto.Output) error { return nil }))
			if size == large {
				requests = append(requests, milliseconds(time.Since(began)))
			}
		}
	}
	fmt.Printf("| `read` of %d KiB anywhere in 1 GB, as a whole command, p50 (p99); beside 50 MB | %.3g ms (%.3g) | %.3g ms | %.3g× | at most %d ms | %s |\n",
		page>>10, median(samples[1]), p99(samples[1]), median(samples[0]), median(samples[1])/median(samples[0]), goal, verdict(median(samples[1]) <= goal))
	fmt.Printf("| the same as one request from a running client, p99 (p50) | %.3g ms (%.3g) | | | at most %d ms | %s |\n", p99(requests), median(requests), goal, verdict(p99(requests) <= goal))
	atMost("the daemon's peak memory meanwhile; beside 50 MB", "MB", megabytes[1], megabytes[0], 1.1)
}
