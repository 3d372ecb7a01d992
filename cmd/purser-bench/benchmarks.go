package main

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

type benchmark struct {
	name string
	run  func(*bench)
}

func benchmarks() []benchmark {
	return []benchmark{
		{"cat-plain", func(b *bench) { b.cat("plain") }},
		{"cat-coloured", func(b *bench) { b.cat("coloured") }},
		{"echo-local", func(b *bench) { b.echo("key echo, p50", b.newPurser, b.newTmux) }},
		{"echo-relayed", func(b *bench) {
			b.echo("key echo over TLS, beside ssh and tmux, p50", b.newRelayed, b.newSSH)
		}},
		{"echo-flood", (*bench).echoInFlood},
		{"interrupt", (*bench).interrupt},
		{"memory-plain", func(b *bench) { b.memory("plain") }},
		{"memory-coloured", func(b *bench) { b.memory("coloured") }},
		{"idle", (*bench).idle},
		{"commands", (*bench).commands},
		{"exec", (*bench).exec},
		{"logs-plain", func(b *bench) { b.logs("plain") }},
		{"logs-coloured", func(b *bench) { b.logs("coloured") }},
		{"transfer-file", (*bench).transfer},
		{"transfer-folder", (*bench).transferFolder},
		{"transfer-echo", (*bench).echoInTransfer},
		{"transfer-forward", (*bench).forward},
		{"viewer-paint", (*bench).viewerPaint},
		{"viewer-crowd", (*bench).viewerCrowd},
		{"chat-open", (*bench).chatOpen},
		{"chat-viewers", (*bench).chatViewers},
		{"sessions-import", (*bench).importing},
		{"sessions-catalog", (*bench).catalog},
		{"access-decide", (*bench).decide},
		{"access-cut", (*bench).cutOff},
		{"console-keys", (*bench).consoleKeys},
		{"console-start", (*bench).consoleStart},
		{"console-signal", (*bench).consoleSignal},
		{"console-idle", (*bench).consoleIdle},
		{"fleet-server", (*bench).fleet},
		{"fleet-replicas", (*bench).replicas},
	}
}

const workloadSize = 50_000_000

// workload returns a file of rows of random words, which compress badly. In the coloured one every
// word has a colour of its own: by turns basic, of 256, and 24-bit.
func (b *bench) workload(kind string) string {
	path := filepath.Join(b.dir, kind+".txt")
	if _, err := os.Stat(path); err == nil {
		return path
	}
	file, err := os.Create(path)
	must(err)
	defer file.Close()
	out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 1))
	var line []byte
	for size, words := 0, 0; size < workloadSize; size += len(line) {
		line = line[:0]
		for width := 0; width < cols-1; words++ {
			if n := random.Uint32(); kind == "coloured" {
				line = append(line, [...]string{
					fmt.Sprintf("\x1b[0;1;%dm", 31+n%7), fmt.Sprintf("\x1b[0;38;5;%dm", n%256), fmt.Sprintf("\x1b[38;2;%d;%d;%dm", n%256, n>>8%256, n>>16%256),
				}[words%3]...)
			}
			letters := min(2+random.IntN(7), cols-2-width)
			for range letters {
				line = append(line, byte('a'+random.IntN(26)))
			}
			line, width = append(line, ' '), width+letters+1
		}
		line[len(line)-1] = '.'
		line = append(line, '\n')
		_, _ = out.Write(line) // Flush reports a failure
	}
	must(out.Flush())
	must(file.Sync()) // or writing it back would fall in somebody's turn
	return path
}

// with runs f on a fresh contender, and removes it.
func with(start func() *contender, f func(*contender)) {
	c := start()
	defer c.close()
	f(c)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1e3 }

// cat times a large file, from the key that starts it until the terminal has what follows it.
func (b *bench) cat(kind string) {
	script := fmt.Sprintf("printf %s; read x; cat %s; printf Þ; read x", ready, b.workload(kind))
	var seconds, megabytes [3][]float64
	for range b.rounds {
		for i, start := range []func() *contender{b.newPurser, b.newTmux, b.newBare} {
			with(start, func(c *contender) {
				c.open("main", script)
				t := c.attached()
				before := t.received.Load()
				seconds[i] = append(seconds[i], t.timed("\r", "Þ").Seconds())
				megabytes[i] = append(megabytes[i], float64(t.received.Load()-before)/1e6)
			})
		}
	}
	ours, bare := median(seconds[0]), median(seconds[2])
	timesFaster("`cat` of 50 MB, "+kind+", attached", ours, median(seconds[1]), 3)
	fmt.Printf("| the same beside a bare PTY | %.3g s | %.3g s | %.3g× | toward 1× | |\n", ours, bare, ours/bare)
	atMost("bytes to the viewer for it", "MB", median(megabytes[0]), median(megabytes[1]), 0.1)
}

// echoing returns a terminal on a pane that sends each key back.
func (c *contender) echoing() *terminal {
	c.open("main", "stty raw -echo; printf '"+ready+"\r'; exec cat")
	return c.attached()
}

// key times the echo of the nth key, and pauses as a fast typist would.
func (t *terminal) key(n int) float64 {
	key := string(rune('à' + n%20)) // never the one that it overwrites
	took := t.timed(key, key)
	t.press("\r")
	time.Sleep(10*time.Millisecond + rand.N(10*time.Millisecond))
	return milliseconds(took)
}

// echo times keys through cat and back. The two sides take turns key by key, since a machine's
// speed drifts by more than they differ.
func (b *bench) echo(name string, startOurs, startTheirs func() *contender) {
	var samples [2][]float64
	for range b.rounds {
		with(startOurs, func(ours *contender) {
			with(startTheirs, func(theirs *contender) {
				both := []*terminal{ours.echoing(), theirs.echoing()}
				for n := range 100 {
					for i, t := range both {
						samples[i] = append(samples[i], t.key(n))
					}
				}
			})
		})
	}
	atMost(name, "ms", median(samples[0]), median(samples[1]), 1.5)
}

// echoInFlood has only the side being timed running, so that each bears its own flood.
func (b *bench) echoInFlood() {
	var samples [2][]float64
	for range b.rounds {
		for i, start := range []func() *contender{b.newPurser, b.newTmux} {
			with(start, func(c *contender) {
				t := c.echoing()
				c.open("flood", "exec yes")
				time.Sleep(500 * time.Millisecond)
				for n := range 100 {
					samples[i] = append(samples[i], t.key(n))
				}
			})
		}
	}
	atMost("key echo while another pane runs `yes`, p50", "ms", median(samples[0]), median(samples[1]), 0.5)
}

// interrupt times Ctrl-C to the shell's prompt, a second into a flood, on a terminal that reads 1 MB a second.
func (b *bench) interrupt() {
	file := b.workload("plain")
	var samples [2][]float64
	for range b.rounds {
		for i, start := range []func() *contender{b.newPurser, b.newTmux} {
			with(start, func(c *contender) {
				c.open("main", "PS1='"+ready+" ' exec bash --norc --noprofile")
				t := c.attached()
				t.rate.Store(1e6)
				t.press("f=" + file + "; cat" + strings.Repeat(" $f", 12) + "\r")
				time.Sleep(time.Second + rand.N(100*time.Millisecond))
				samples[i] = append(samples[i], milliseconds(t.timed("\x03", ready)))
			})
		}
	}
	atMost("Ctrl-C to prompt in a flood, slow client, p50", "ms", median(samples[0]), median(samples[1]), 1)
}

// fill opens panes that each run a script, one after another, with a terminal on the first.
func (c *contender) fill(panes int, script string) {
	for n := range panes {
		name := map[bool]string{true: "main", false: "p" + strconv.Itoa(n)}[n == 0]
		c.open(name, script+"; printf "+ready+"; : >"+c.path(name)+"; exec cat")
		until("a pane to fill", func() bool {
			_, err := os.Stat(c.path(name))
			return err == nil
		})
	}
	c.attached()
	time.Sleep(2 * time.Second)
}

// procField returns a number from a file under /proc/PID, summed over processes and files.
func procField(pids []int, glob string, field int) (sum float64) {
	for _, pid := range pids {
		paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/%s", pid, glob)) // the pattern is sound
		if len(paths) == 0 {
			must(fmt.Errorf("there is no /proc/%d/%s", pid, glob))
		}
		for _, path := range paths {
			data, err := os.ReadFile(path)
			must(err)
			n, err := strconv.ParseFloat(strings.Fields(string(data))[field], 64)
			must(err)
			sum += n
		}
	}
	return sum
}

func cpuSeconds(pids []int) float64 { return procField(pids, "task/*/schedstat", 0) / 1e9 }

// highWater is the most megabytes that a process has had.
func highWater(pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(line, &kib)
	must(err)
	return kib * 1024 / 1e6
}

// resident counts pages that the processes share once for each, which is against Purser's two.
func resident(pids []int) float64 {
	return procField(pids, "statm", 1) * float64(os.Getpagesize()) / 1e6
}

func (b *bench) memory(kind string) {
	script := fmt.Sprintf("head -n %d %s", scrollback+rows, b.workload(kind))
	var megabytes [2]float64
	for i, start := range []func() *contender{b.newPurser, b.newTmux} {
		with(start, func(c *contender) {
			c.fill(50, script)
			megabytes[i] = resident(c.servers())
		})
	}
	atMost("memory, 50 panes of 10,000 "+kind+" lines", "MB", megabytes[0], megabytes[1], 1.0/3)
}

func (b *bench) idle() {
	const span = 20 * time.Second
	var megabytes, percent [2]float64
	for i, start := range []func() *contender{b.newPurser, b.newTmux} {
		with(start, func(c *contender) {
			c.fill(200, ":")
			pids := c.servers()
			before := cpuSeconds(pids)
			time.Sleep(span)
			megabytes[i], percent[i] = resident(pids), 100*(cpuSeconds(pids)-before)/span.Seconds()
		})
	}
	within("memory, 200 idle panes", " MB", megabytes[0], megabytes[1], 50)
	within("share of a core, 200 idle panes", "%", percent[0], percent[1], 0.1)
}

// commands times whole commands, from fork to exit, on a pane with a full screen.
func (b *bench) commands() {
	with(b.newPurser, func(ours *contender) {
		with(b.newTmux, func(theirs *contender) {
			var send, screen [2][]float64
			both := []*contender{ours, theirs}
			for _, c := range both {
				c.fill(1, "head -n 100 "+b.workload("plain")+"; stty raw -echo")
			}
			whole := func(c *contender, argv []string) float64 {
				time.Sleep(10 * time.Millisecond)
				cmd, began := c.command(argv...), time.Now()
				must(cmd.Run())
				return milliseconds(time.Since(began))
			}
			for range 20 * b.rounds {
				for i, c := range both {
					send[i], screen[i] = append(send[i], whole(c, c.send)), append(screen[i], whole(c, c.screen))
				}
			}
			atMost("`send`, as a whole command, p50", "ms", median(send[0]), median(send[1]), 2.5)
			atMost("`screen`, as a whole command, p50", "ms", median(screen[0]), median(screen[1]), 2.5)
		})
	})
}
