package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purserhq/purser/cmd/internal/chromium"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/proto/screen"
)

func (b *bench) link(c *contender, target string) (made proto.Link) {
	must(json.Unmarshal([]byte(c.output(b.purser, "share", target, "--link", "--json")), &made))
	return made
}

// firstPaint opens a link in a new profile, after a pause. It reports the time from the start of the navigation
// to the end of the frame that shows a text, and the bytes that the page loaded.
const firstPaint = `const page = await fresh();
await page.addInitScript((text) => {
	window.painted = new Promise((resolve) => {
		const look = () => document.querySelector("main")?.textContent.includes(text) ? setTimeout(() => resolve(performance.now())) : requestAnimationFrame(look);
		look();
	});
}, "READY");
await page.waitForTimeout(%d);
await page.goto(%q, { waitUntil: "commit" });
const result = await page.evaluate(async () => {
	const ms = await painted, loaded = [...performance.getEntriesByType("navigation"), ...performance.getEntriesByType("resource")];
	return { ms, sent: loaded.reduce((sum, e) => sum + e.transferSize, 0), plain: loaded.reduce((sum, e) => sum + e.decodedBodySize, 0) };
});
await page.context().close();
return result;`

func (b *bench) viewerPaint() {
	with(b.newRelayed, func(c *contender) {
		browser, err := chromium.Start(c.dir, filepath.Join(filepath.Dir(b.purser), "playwright", "node_modules"), time.Minute)
		must(err)
		defer browser.Close()
		c.open("main", fmt.Sprintf("head -n %d %s; printf READY; read x", rows, b.workload("coloured")))
		c.output("sh", "-c", "mkdir out && cd out && touch $(seq 50) READY")
		for _, thing := range [][2]string{{"pane", "main"}, {"folder", "root:out"}} {
			var times [2][]float64
			var last struct{ MS, Sent, Plain float64 }
			for range 5 * b.rounds {
				for i, pause := range []int{1000, 0} {
					must(browser.Run(fmt.Sprintf(firstPaint, pause, b.link(c, thing[1]).URL), &last))
					times[i] = append(times[i], last.MS)
				}
			}
			for i, name := range []string{"a link to the first paint of a " + thing[0] + ", p50 (p99)", "the same while the browser's profile is still starting"} {
				fmt.Printf("| %s | %.3g ms (%.3g) | | | under 300 ms | %s |\n", name, median(times[i]), p99(times[i]), verdict(median(times[i]) < 300))
			}
			fmt.Printf("| all that the page loads for it (as sent) | %.3g kB (%.3g) | | | under 100 kB | %s |\n", last.Plain/1e3, last.Sent/1e3, verdict(last.Plain < 100e3))
		}
	})
}

// crowd attaches watchers by a link. Each applies every frame, and acknowledges it at once.
func (b *bench) crowd(c *contender, count int, frames *atomic.Int64) {
	made := b.link(c, "main")
	address, err := url.Parse(made.URL)
	must(err)
	var watchers sync.WaitGroup
	c.cleanups = append(c.cleanups, watchers.Wait)
	server := link.NewServer(proto.Endpoint{URL: proto.Origin(address), Pin: c.pin}, strings.TrimPrefix(address.Fragment, "token="))
	for i := range count {
		conn, err := server.Dial(context.Background(), fmt.Sprint(proto.RouteGuestStream, "?browser=", i))
		must(err)
		stream := link.NewStream(conn)
		c.cleanups = append(c.cleanups, func() { stream.Close() })
		var reply proto.Reply
		must(stream.WriteLine(proto.Request{Op: proto.OpAttach, Pane: "main"}))
		if must(stream.ReadLine(&reply, proto.MaxMessage)); reply.Error != nil {
			must(reply.Error)
		}
		watchers.Go(func() {
			var frame screen.Frame
			var shown screen.Screen
			for {
				kind, payload, err := stream.ReadFrame(proto.MaxMessage)
				if err != nil {
					return
				} else if kind == proto.FrameScreen && frame.Decode(payload) == nil {
					shown.Apply(&frame)
					frames.Add(1)
					_ = stream.WriteFrame(proto.FrameAck, nil) // the next read reports a failure
				}
			}
		})
	}
}

// viewerCrowd times cat as the other benchmark does, with and without a hundred watchers.
func (b *bench) viewerCrowd() {
	const watchers = 100
	for _, kind := range []string{"plain", "coloured"} {
		var seconds [2][]float64
		var rates []float64
		for range 2 * b.rounds {
			for i, count := range []int{watchers, 0} {
				with(b.newRelayed, func(c *contender) {
					c.open("main", fmt.Sprintf("printf %s; read x; cat %s; printf Þ; read x", ready, b.workload(kind)))
					t := c.attached()
					var frames atomic.Int64
					b.crowd(c, count, &frames)
					until("the watchers' first frames", func() bool { return frames.Load() >= int64(count) })
					time.Sleep(time.Second) // for the news of who has joined to pass
					frames.Store(0)
					took := t.timed("\r", "Þ").Seconds()
					if seconds[i] = append(seconds[i], took); count > 0 {
						rates = append(rates, float64(frames.Load())/watchers/took)
					}
				})
			}
		}
		atMost(fmt.Sprintf("`cat` of 50 MB, %s, with 100 watchers (%.2g frames a second each); beside none", kind, median(rates)), "s", median(seconds[0]), median(seconds[1]), 1.2)
	}
}
