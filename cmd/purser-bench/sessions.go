package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
)

// author writes transcripts in words that are as unevenly common as a language's: 200,000 of them, by Zipf's law.
type author struct {
	random *rand.Rand
	ranks  *rand.Zipf
	lines  int
}

func newAuthor() *author {
	random := rand.New(rand.NewPCG(1, 1))
	return &author{random: random, ranks: rand.NewZipf(random, 1.1, 2, 200_000)}
}

// word returns the one of a rank; 0 is the commonest.
func word(rank uint64) string {
	var letters []byte
	for n := rank + 20; n > 0; n /= 95 {
		letters = append(letters, "bcdfghjklmnprstvwxz"[n%19], "aeiou"[n/19%5])
	}
	return string(letters)
}

// text is ready to go between quotes.
func (a *author) text(words int) string {
	var b strings.Builder
	for i := range words {
		b.WriteString(word(a.ranks.Uint64()))
		b.WriteString([...]string{" ", " ", " ", " ", ", ", " ", " ", `\n\t`, `(\"`, `\") `}[i%10])
	}
	return b.String()
}

// turn writes a prompt, a call, its result of so many words, and an answer.
func (a *author) turn(w io.Writer, harness, id, dir string, when time.Time, output int) {
	stamp, call := when.UTC().Format(time.RFC3339Nano), fmt.Sprint("call_", a.lines)
	claude := func(kind, content string) {
		a.lines++
		fmt.Fprintf(w, `{"type":%q,"uuid":"%036d","parentUuid":"%036d","sessionId":%q,"timestamp":%q,"cwd":%q,"version":"2.1.240","isSidechain":false,"userType":"external",`+
			`"message":{"id":"msg_%[2]d","role":%[1]q,"model":"big","content":[%[7]s],"usage":{"input_tokens":9,"output_tokens":99}}}`+"\n", kind, a.lines, a.lines-1, id, stamp, dir, content)
	}
	codex := func(kind, payload string, args ...any) {
		a.lines++
		fmt.Fprintf(w, `{"timestamp":%q,"type":%q,"payload":{%s}}`+"\n", stamp, kind, fmt.Sprintf(payload, args...))
	}
	if harness == proto.Claude {
		claude("user", `{"type":"text","text":"`+a.text(30)+`"}`)
		claude("assistant", `{"type":"tool_use","id":"`+call+`","name":"Bash","input":{"command":"`+a.text(6)+`"}}`)
		claude("user", `{"type":"tool_result","tool_use_id":"`+call+`","content":"`+a.text(output)+`"}`)
		claude("assistant", `{"type":"text","text":"`+a.text(80)+`"}`)
		return
	}
	codex("turn_context", `"cwd":%q,"model":"big"`, dir)
	codex("response_item", `"type":"message","role":"user","content":[{"type":"input_text","text":"%s"}]`, a.text(30))
	codex("response_item", `"type":"function_call","name":"exec_command","call_id":%q,"arguments":"{\"cmd\":\"%s\"}"`, call, a.text(6))
	codex("response_item", `"type":"function_call_output","call_id":%q,"output":"%s"`, call, a.text(output))
	codex("response_item", `"type":"message","role":"assistant","content":[{"type":"output_text","text":"%s"}]`, a.text(80))
	codex("event_msg", `"type":"token_count","info":{"last_token_usage":{"input_tokens":9,"output_tokens":99}}`)
}

// write makes a session of at least one turn and so many bytes.
func (a *author) write(folder, harness string, n int, size int64, output int) string {
	id := fmt.Sprintf("00000000-0000-4000-8000-%012d", n)
	must(os.MkdirAll(folder, 0o700))
	file, err := os.Create(folder + "/" + id + ".jsonl")
	must(err)
	w, when := bufio.NewWriter(file), time.Now().Add(-time.Duration(a.random.Int64N(int64(365*24*time.Hour))))
	for written := int64(-1); written < size; written += int64(w.Buffered()) {
		a.turn(w, harness, id, fmt.Sprint("/srv/project", n%200), when, output)
		written, err = file.Seek(0, io.SeekCurrent)
		must(err)
	}
	must(w.Flush())
	must(file.Close())
	return file.Name()
}

func decoded[T any](text string) (v T) {
	must(json.Unmarshal([]byte(text), &v))
	return v
}

// importing times the whole command, with its copy and its sync to the disk, on a daemon that has done nothing else.
// The peer copies and syncs the same file.
func (b *bench) importing() {
	const small, large, goal = 50e6, 500e6, 50
	for _, harness := range []string{proto.Claude, proto.Codex} {
		files := b.scratch()
		var peaks [2]float64
		var ours, theirs []float64
		for i, size := range []int64{small, large} {
			path := newAuthor().write(files.dir, harness, i, size, 400)
			for range min(b.rounds, 3) {
				with(b.newPurser, func(c *contender) {
					c.output(b.purser, "daemon", "start")
					daemon, began := c.servers()[:1], time.Now()
					peaks[i] = max(peaks[i], peakResident(daemon, func() {
						if s := decoded[proto.Session](c.output(b.purser, "sessions", "import", path, "--json")); s.Bytes < size || s.Broken+s.Unknown > 0 {
							must(fmt.Errorf("it was imported as %+v", s))
						}
					}))
					if size == large {
						ours, began = append(ours, large/1e6/time.Since(began).Seconds()), time.Now()
						c.output("dd", "if="+path, "of=copy", "bs=1M", "conv=fsync")
						theirs = append(theirs, large/1e6/time.Since(began).Seconds())
					}
				})
			}
		}
		files.close()
		fmt.Printf("| `sessions import` of 500 MB, %s; beside `dd` | %.0f MB/s | %.0f MB/s | %.2g× as fast | at least %d MB/s | %s |\n",
			harness, median(ours), median(theirs), median(ours)/median(theirs), goal, verdict(median(ours) >= goal))
		atMost("the daemon's peak memory meanwhile; beside 50 MB", "MB", peaks[1], peaks[0], 1.25)
	}
}

// catalog captures 100,000 sessions on one machine and syncs them whole. It times whole commands: the custodian's,
// who sees all, and a teammate's, with whom one in a hundred is shared.
func (b *bench) catalog() {
	const count, goal = 100_000, 100
	with(b.newRelayed, func(c *contender) {
		a, size := newAuthor(), int64(0)
		for n := range count {
			info, err := os.Stat(a.write(c.path(fmt.Sprint("agents/", n%200)), [...]string{proto.Claude, proto.Codex}[n%2], n, 0, 50+a.random.IntN(700)))
			must(err)
			size += info.Size()
		}
		run := func(args ...string) (status proto.Capture, seconds float64) {
			began := time.Now()
			status = decoded[proto.Capture](c.output(slices.Concat([]string{b.purser, "sessions"}, args, []string{"--json"})...))
			return status, time.Since(began).Seconds()
		}
		_, reading := run("capture", "agents")
		status, syncing := run("sync", "--full")
		if status.Synced != count {
			must(fmt.Errorf("after the sync: %+v", status))
		}
		fmt.Printf("| capture of 100,000 files, %.0f MB; and their first full sync | %.3g s; %.3g s | | | | |\n", float64(size)/1e6, reading, syncing)
		c.output(b.purser, "daemon", "restart")
		status, again := run("sync")
		fmt.Printf("| bytes of those read, and parts sent, by a restart and a `sessions sync` (%.2g s) | %d; %d | | | none | %s |\n", again, status.BytesRead, status.PartsSent, verdict(status.BytesRead+status.PartsSent == 0))

		ctx, own := context.Background(), client.New(home.Dir(c.path("state")), nil)
		var places []int64
		for q := (proto.SessionQuery{Limit: 100}); len(places) == 0 || q.After != 0; {
			page, err := own.CatalogSessions(ctx, q)
			must(err)
			_, err = own.ShareSession(ctx, page.Sessions[0], proto.SessionShareRequest{To: "guest"})
			must(err)
			places, q.After = append(places, page.Sessions[0].Place), page.Next
		}
		rank := func(from, to int) string { return word(uint64(from + a.random.IntN(to-from))) }
		kinds := map[string][]func() []string{
			"ls": {
				func() []string { return nil }, func() []string { return []string{"--after", fmt.Sprint(places[a.random.IntN(len(places))])} },
				func() []string { return []string{"--cwd", fmt.Sprint("/srv/project", a.random.IntN(200))} },
				func() []string {
					return []string{"--machine", "far", "--harness", "codex", "--until", fmt.Sprint(1+a.random.IntN(300), "d")}
				},
			},
			"search": {
				func() []string { return []string{rank(0, 20)} }, func() []string { return []string{rank(20, 5000)} }, func() []string { return []string{rank(5000, 200_000)} },
				func() []string { return []string{rank(0, 200), rank(200, 2000), rank(2000, 20_000)} }, func() []string { return []string{rank(100, 5000)[:4] + "*"} },
				func() []string { return []string{rank(0, 20), "nowhere"} },
			},
		}
		timed := func(from *scratch, args ...string) float64 {
			began := time.Now()
			from.output(slices.Concat([]string{b.purser, "sessions"}, args, []string{"--json"})...)
			return milliseconds(time.Since(began))
		}
		fmt.Printf("| that daemon's first search for a word that is nowhere; its memory then | %.3g s; %.0f MB | | | | |\n", timed(c.scratch, "search", "nowhere", "--local")/1e3, resident(c.servers()[:1]))
		laptop := b.scratch()
		defer laptop.close()
		laptop.output(b.purser, "join", c.output(b.purser, "invite", "--device"), "--no-machine")
		for _, caller := range []struct {
			name string
			from *scratch
			more []string
		}{{"in the catalog, seeing all", laptop, nil}, {"in the catalog, seeing 1%", c.guest, nil}, {"on their machine alone", c.scratch, []string{"--local"}}, {"on their machine, with the catalog", c.scratch, nil}} {
			for _, verb := range []string{"ls", "search"} {
				var samples []float64
				for i := range 36 * b.rounds {
					args := slices.DeleteFunc(kinds[verb][i%len(kinds[verb])](), func(arg string) bool { return caller.more != nil && (arg == "--machine" || arg == "far") })
					samples = append(samples, timed(caller.from, slices.Concat([]string{verb}, args, caller.more)...))
				}
				p95 := slices.Sorted(slices.Values(samples))[len(samples)*95/100]
				fmt.Printf("| `sessions %s` among 100,000 %s, p95 (p50) | %.3g ms (%.3g) | | | at most %d ms | %s |\n", verb, caller.name, p95, median(samples), goal, verdict(p95 <= goal))
			}
		}
		fmt.Printf("| `sessions usage --by day` over all of them | %.3g ms | | | | |\n", timed(laptop, "usage", "--by", "day"))
	})
}
