package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
)

func p99(samples []float64) float64 {
	return slices.Sorted(slices.Values(samples))[len(samples)*99/100]
}

// limit prints a row that has no peer.
func limit(name, unit string, samples []float64, goal float64) {
	fmt.Printf("| %s, p99 (p50) | %.3g %s (%.3g) | | | at most %g %s | %s |\n", name, p99(samples), unit, median(samples), goal, unit, verdict(p99(samples) <= goal))
}

// decide times access.Decide among 10,000 grants, laid out in the ways that cost most.
func (*bench) decide() {
	const grants, questions = 10_000, 200_000
	now, random := time.Now(), rand.New(rand.NewPCG(1, 1))
	id := func(kind string, n int) string { return fmt.Sprintf("%s_%012d", kind, n) }
	for _, layout := range []struct {
		name           string
		members, panes int
		groups         int
	}{
		{"over 1,000 members and 200 panes", 1000, 200, 0},
		{"all one member's, on one pane", 1, 1, 0},
		{"to 100 groups that the caller is in", 1, 200, 100},
	} {
		rules := access.Rules{Custodian: "custodian", Groups: map[string][]string{}}
		for n := range grants {
			g := access.Grant{
				ID: id("g", n), To: id("u", random.IntN(layout.members)), Caps: access.View << random.IntN(4),
				On: access.Pane(id("p", random.IntN(layout.panes))), Expires: now.Add(time.Duration(random.IntN(120)-10) * time.Minute),
			}
			if layout.groups > 0 {
				g.To = id("o", random.IntN(layout.groups))
				rules.Groups[g.To] = []string{id("u", 0)}
			}
			rules.Grants = append(rules.Grants, g)
		}
		policy, samples, allowed := access.NewPolicy(rules, access.Operate), make([]float64, questions), 0
		for i := range samples {
			who, target := access.Principal{ID: id("u", random.IntN(layout.members))}, access.Pane(id("p", random.IntN(layout.panes)))
			began := time.Now()
			if access.Decide(policy, who, access.Control, target, began).Allowed {
				allowed++
			}
			samples[i] = time.Since(began).Seconds() * 1e6
		}
		if allowed == 0 {
			must(errors.New("no question was answered yes"))
		}
		limit("a decision among 10,000 grants, "+layout.name, "µs", samples, 50)
	}
}

// stampInput is the pane's program in cutOff. It prints without pause, and notes when each line of input reached it.
func stampInput(path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	go func() {
		for n := 0; ; n++ {
			fmt.Println(n)
			time.Sleep(time.Millisecond)
		}
	}()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan() && err == nil; {
		_, err = fmt.Fprintln(file, lines.Text(), time.Now().UnixNano())
	}
	return err
}

func clientOf(s *scratch) *client.Client { return client.New(home.Dir(s.path("state")), nil) }

func (b *bench) cutOff() {
	with(b.newRelayed, func(c *contender) {
		c.output(b.purser, "revoke", "--all")
		laptop := b.scratch()
		defer laptop.close()
		laptop.output(b.purser, "join", c.output(b.purser, "invite", "--device"), "--no-machine")
		away := clientOf(laptop)
		samples := b.timeCuts(c, 70*b.rounds, revokeBy(away), revokeBy(clientOf(c.scratch)), func(id string) (time.Time, error) {
			g, err := away.ChangeGrant(context.Background(), id, proto.GrantChange{Lifetime: proto.Lifetime{TTLSeconds: 0.08}})
			if err != nil {
				return time.Time{}, err
			}
			return *g.ExpiresAt, nil
		})
		for i, way := range []string{"a revocation from another device", "a revocation on the machine", "an expiry"} {
			limit("until "+way+" stops input and output", "ms", samples[i], 100)
		}
	})
}

// ending ends a grant, and returns the moment from which it should be over.
type ending func(id string) (time.Time, error)

func revokeBy(c *client.Client) ending {
	return func(id string) (time.Time, error) {
		began := time.Now()
		_, err := c.Revoke(context.Background(), id)
		return began, err
	}
}

// timeCuts times, so often for each way of ending a grant, how long after that a guest's input last reaches the program, or output
// the guest. The guest holds another grant, so the server goes on relaying and the daemon must do it all.
func (b *bench) timeCuts(c *contender, each int, ways ...ending) [][]float64 {
	self, err := os.Executable()
	must(err)
	ctx, stamps, here, guest := context.Background(), c.path("stamps"), clientOf(c.scratch), clientOf(c.guest)
	c.open("main", fmt.Sprintf("stty -echo; exec '%s' -stamp '%s'", self, stamps))
	c.open("other", "exec cat")
	c.output(b.purser, "share", "other", "--to", "guest")
	count := each * len(ways)
	ended, stopped := make([]time.Time, count), make([]time.Time, count)
	for n := range count {
		g, err := here.Grant(ctx, proto.GrantRequest{To: "guest", Caps: access.Control, On: access.Pane("main")})
		must(err)
		stopped[n] = typeUntilCut(ctx, guest, n, func() {
			ended[n], err = ways[n%len(ways)](g.ID)
			must(err)
		})
	}
	typed, samples := lastStamps(stamps, count), make([][]float64, len(ways))
	for n := range count {
		samples[n%len(ways)] = append(samples[n%len(ways)], milliseconds(max(stopped[n].Sub(ended[n]), typed[n].Sub(ended[n]))))
	}
	return samples
}

// typeUntilCut attaches, types n on a line each millisecond for as long as the stream takes it, and calls
// end. It returns when the stream's last frame came.
func typeUntilCut(ctx context.Context, guest *client.Client, n int, end func()) (last time.Time) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	var both sync.WaitGroup
	defer both.Wait()
	defer cancel()
	viewer, err := guest.Attach(ctx, "far/main", proto.AttachArgs{})
	must(err)
	defer viewer.Close()
	both.Go(func() {
		for viewer.Type([]byte(strconv.Itoa(n)+"\r")) == nil {
			time.Sleep(time.Millisecond)
		}
	})
	cut := make(chan error, 1)
	both.Go(func() {
		_, err := viewer.Next()
		for ; err == nil; _, err = viewer.Next() {
			_ = viewer.Ack() // Next reports a failure
		}
		last = time.Now()
		cut <- err
	})
	time.Sleep(20 * time.Millisecond)
	end()
	if err := <-cut; proto.CodeOf(err) != proto.CodeAccessRevoked && proto.CodeOf(err) != proto.CodeAccessExpired {
		must(fmt.Errorf("the stream ended otherwise: %w", err))
	}
	time.Sleep(20 * time.Millisecond) // the guest types on, as one who ignores the end would
	return last
}

// lastStamps returns when the program last read each number. Each must have been read.
func lastStamps(path string, count int) []time.Time {
	text, err := os.ReadFile(path)
	must(err)
	last := make([]time.Time, count)
	for line := range strings.Lines(string(text)) {
		var n, nanoseconds int64
		if _, err := fmt.Sscan(line, &n, &nanoseconds); err == nil && n < int64(count) {
			last[n] = time.Unix(0, nanoseconds)
		}
	}
	if slices.ContainsFunc(last, time.Time.IsZero) {
		must(errors.New("in some round no input arrived, so its stopping shows nothing"))
	}
	return last
}
