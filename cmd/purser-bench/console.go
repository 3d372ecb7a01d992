package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
)

const (
	fakeMachines, fakePanes = 20, 500
	// Each made-up machine changes a pane's state this often: 100 changes a second in all.
	churnEvery = 200 * time.Millisecond
)

// console opens the console in a home, and returns it with its process once it shows ready.
func (b *bench) console(s *scratch) (*terminal, *exec.Cmd) {
	cmd := s.command(b.purser)
	c := &contender{scratch: s, attach: func() *exec.Cmd { return cmd }}
	return c.attached(), cmd
}

// initial is the letter that the nth made-up pane's name starts with. No two on a screen share one,
// and the console draws it only when it paints that row anew.
func initial(n int) string { return string(rune('А' + n%64)) }

// consoleKeys times keys in a list of 10,000 panes. The server, the links and the console are real;
// the machines at the links' far ends are made up.
func (b *bench) consoleKeys() {
	with(b.newRelayed, func(c *contender) {
		code, err := proto.ParseJoinCode(c.output(b.purser, "invite", "--machine", "--uses", strconv.Itoa(fakeMachines)))
		must(err)
		ctx, cancel := context.WithCancel(context.Background())
		var machines sync.WaitGroup
		defer machines.Wait()
		defer cancel()
		for n := range fakeMachines {
			fakeMachine(ctx, &machines, code, n)
		}
		until("every pane to be listed", func() bool {
			var panes []struct{}
			must(json.Unmarshal([]byte(c.output(b.purser, "ls", "--fleet", "--json")), &panes))
			return len(panes) == fakeMachines*fakePanes
		})
		t, _ := b.console(c.scratch)
		timings := func(step func(n int) (keys, shows string)) (samples []float64) {
			for n := range 40 * b.rounds {
				time.Sleep(time.Duration(2+rand.IntN(24)) * time.Millisecond)
				samples = append(samples, milliseconds(t.timed(step(n))))
			}
			return samples
		}
		down := func(n int) (string, string) { return "j", initial(n + 1) }
		prepare := func(keys string) {
			t.press(keys)
			time.Sleep(300 * time.Millisecond)
		}
		limit("key to paint among 10,000 panes, moving down", "ms", timings(down), 16)
		prepare("g/")
		limit("the same, typing a filter that reads every row", "ms", timings(func(n int) (string, string) {
			if n%2 == 0 {
				return "λ", "λ"
			}
			return "\x7f", initial(1)
		}), 16)
		prepare("-state:failed\r>>g")
		limit("the same, moving down while sorted and filtered", "ms", timings(down), 16)
	})
}

// fakeMachine enrols the nth machine and holds a link for it, until ctx ends.
func fakeMachine(ctx context.Context, owner *sync.WaitGroup, code proto.JoinCode, n int) {
	request, err := json.Marshal(proto.JoinRequest{Secret: code.Secret, Machine: fmt.Sprintf("node-%02d", n)})
	must(err)
	var joined proto.Joined
	must(link.NewServer(code.Server, "").Call(ctx, http.MethodPost, proto.RouteJoin, bytes.NewReader(request), &joined))
	conn, err := link.NewServer(code.Server, joined.Machine.Token).Dial(ctx, proto.RouteLink)
	must(err)
	mux, err := link.DialMux(conn)
	must(err)
	context.AfterFunc(ctx, func() { mux.Close() })
	stream, err := mux.Open()
	must(err)
	control, panes, began := link.NewStream(stream), make([]proto.Pane, fakePanes), time.Now()
	for i := range panes {
		panes[i] = proto.Pane{
			ID: proto.NewID('p'), Name: fmt.Sprint(initial(n*fakePanes+i), "-job-", i), Title: "make -j8 all " + ready, State: proto.Working,
			Attention: i%50 == 49, Since: began, Created: began.Add(time.Duration(i)), PID: 1000 + i, Cols: cols, Rows: rows,
		}
	}
	must(control.WriteLine(proto.Report{Hello: &proto.Hello{Protocol: proto.Level, Version: "bench"}}))
	must(control.WriteLine(proto.Report{Panes: &proto.PaneUpdate{Reset: true, Set: panes}, Facts: &proto.Facts{Ceiling: access.Operate.Implied()}}))
	owner.Go(func() {
		for push := new(proto.PolicyPush); control.ReadLine(push, proto.MaxMessage) == nil; {
			_ = control.WriteLine(proto.Report{Applied: push.Version}) // the next read fails too
		}
	})
	owner.Go(func() {
		for preview, err := mux.Accept(); err == nil; preview, err = mux.Accept() {
			preview.Close()
		}
	})
	owner.Go(func() {
		for err := error(nil); err == nil; {
			time.Sleep(churnEvery/2 + rand.N(churnEvery))
			p := &panes[rand.IntN(len(panes))]
			if p.Since = time.Now(); p.State == proto.Working {
				p.State = proto.Idle
			} else {
				p.State = proto.Working
			}
			err = control.WriteLine(proto.Report{Panes: &proto.PaneUpdate{Set: []proto.Pane{*p}}})
		}
	})
}

// twentyPanes starts a daemon with that many idle panes, the first of which is named ready.
func (b *bench) twentyPanes() *contender {
	c := b.newPurser()
	c.open(ready, "exec cat")
	for n := range 19 {
		c.open(fmt.Sprint("pane-", n), "exec cat")
	}
	return c
}

// consoleStart times from the fork until the list shows a pane's name.
func (b *bench) consoleStart() {
	with(b.twentyPanes, func(c *contender) {
		var samples []float64
		for range 5 * b.rounds {
			began := time.Now()
			t, cmd := b.console(c.scratch)
			samples = append(samples, milliseconds(t.shown.Sub(began)))
			must(cmd.Process.Signal(syscall.SIGTERM))
		}
		limit("first paint of the list, with a warm daemon", "ms", samples, 150)
	})
}

// consoleSignal times from telling a program to report a state, until a console in another home shows it.
func (b *bench) consoleSignal() {
	with(b.newRelayed, func(c *contender) {
		must(syscall.Mkfifo(c.path("states"), 0o600))
		states, err := os.OpenFile(c.path("states"), os.O_RDWR, 0)
		must(err)
		defer states.Close()
		c.open(ready, `while read state; do printf '\033]7501;state=%s\a' "$state"; done <`+c.path("states"))
		c.cleanups = append(c.cleanups, func() { _ = c.guest.command(b.purser, "daemon", "stop", "--panes").Run() })
		t, _ := b.console(c.guest)
		var samples []float64
		for n := range 30 * b.rounds {
			time.Sleep(time.Duration(30+rand.IntN(40)) * time.Millisecond)
			state, shows := "blocked", "▲"
			if n%2 == 1 {
				state, shows = "working", "●"
			}
			t.sought.Store(&shows)
			began := time.Now()
			_, err := fmt.Fprintln(states, state)
			must(err)
			samples = append(samples, milliseconds(t.await().Sub(began)))
		}
		limit("a pane's OSC 7501 to a remote console", "ms", samples, 100)
	})
}

// consoleIdle measures the costliest idleness: the first minute, in which ages are redrawn each second.
func (b *bench) consoleIdle() {
	const span, goal = 15 * time.Second, 0.5
	with(b.twentyPanes, func(c *contender) {
		_, cmd := b.console(c.scratch)
		pids := append(c.servers(), cmd.Process.Pid)
		time.Sleep(3 * time.Second)
		before := procField(pids, "task/*/schedstat", 0) // nanoseconds on a core
		time.Sleep(span)
		percent := 100 * (procField(pids, "task/*/schedstat", 0) - before) / float64(span)
		fmt.Printf("| share of a core, an idle console, daemon and keeper | %.3g%% | | | at most %.3g%% | %s |\n", percent, goal, verdict(percent <= goal))
	})
}
