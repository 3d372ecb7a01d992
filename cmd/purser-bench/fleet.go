package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/proto/link"
)

const (
	// Of any fleet, realMachines are daemons with real panes, and each of those panes has a viewer.
	realMachines, panesEach = 10, 20
	viewers                 = realMachines * panesEach
	// wholeWatchers consoles follow every pane.
	wholeWatchers = 10
	fleetChurn    = 10 * time.Second
	typeEvery     = 500 * time.Millisecond
	// goalFleet is the size that the goals are for.
	goalFleet = 1000
	// outage is long enough for every machine's pause between attempts to reach its longest.
	outage = 20 * time.Second
	// spareFiles is what the viewers and the rest need, beside a socket for each machine.
	spareFiles = 2000
)

// loadedFleet is one server under load.
type loadedFleet struct {
	*scratch // the owner's
	b        *bench
	size     int
	server   *teamServer
	owner    *link.Server
	life     context.Context
	load     sync.WaitGroup
	// watched counts the bytes that the owner's consoles have been sent, and current all consoles that have the whole picture.
	watched, current atomic.Int64

	mu     sync.Mutex
	echoes []float64
}

func (b *bench) fleet() {
	for _, size := range b.fleets {
		f := &loadedFleet{scratch: b.newPurser().scratch, b: b, size: size}
		func() {
			defer f.close()
			f.run()
		}()
	}
}

// figure has three digits, or more rather than an exponent.
func figure(value float64) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f", value)
	}
	return fmt.Sprintf("%.3g", value)
}

// row prints a figure, and judges it if the goal is for a fleet this large or larger.
func (f *loadedFleet) row(name string, value float64, unit string, goal float64) {
	judged := "| |"
	if goal > 0 && f.size <= goalFleet {
		judged = fmt.Sprintf("at most %.4g %s | %s |", goal, unit, verdict(value <= goal))
	}
	fmt.Printf("| %d machines: %s | %s %s | | | %s\n", f.size, name, figure(value), unit, judged)
}

func (f *loadedFleet) run() {
	var files syscall.Rlimit
	if must(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)); files.Cur < uint64(f.size+spareFiles) {
		must(fmt.Errorf("%d machines need %d open files; raise `ulimit -n`, or give smaller -machines", f.size, f.size+spareFiles))
	}
	f.server = f.b.serve(f.scratch, "--metrics-listen", "127.0.0.1:0")
	code, err := proto.ParseJoinCode(f.server.OwnerCode)
	must(err)
	f.owner = link.NewServer(code.Server, post[proto.Joined](link.NewServer(code.Server, ""), proto.RouteJoin, proto.JoinRequest{Secret: code.Secret, As: "owner"}).Token)
	f.output(f.b.purser, "join", post[proto.Invite](f.owner, proto.RouteInvites, proto.InviteRequest{Device: true}).Code, "--no-machine")
	var end context.CancelFunc
	f.life, end = context.WithCancel(context.Background())
	defer f.load.Wait()
	defer end()

	for n := range realMachines {
		f.addRealMachine(n)
	}
	enrolling := f.b.linkSynthetic(f.scratch, f.size-realMachines, panesEach, fleetChurn)
	f.row("enrolling and linking each", milliseconds(enrolling)/float64(f.size-realMachines), "ms", 0)
	for range wholeWatchers {
		f.watch(f.owner)
	}
	f.awaitAll()

	f.steady()
	f.console()
	f.row("a grant and its revocation, p50", median(f.timings(func() {
		g := post[proto.Grant](f.owner, proto.RouteGrants, proto.GrantRequest{Machine: "node-00000", To: "viewer-0", Caps: access.View, On: access.Machine})
		must(f.owner.Call(f.life, http.MethodDelete, proto.RouteGrants+"/"+g.ID, nil, &g))
	})), "ms", 0)
	var work []float64
	f.row("`ls --fleet --json`, p50", median(f.timings(func() {
		cmd := f.command(f.b.purser, "ls", "--fleet", "--json")
		cmd.Stdout = io.Discard
		must(cmd.Run())
		work = append(work, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
	}))/1e3, "s", 0)
	f.row("its time on a core, p50", median(work), "s", 0)
	var listed []struct{}
	if must(json.Unmarshal([]byte(f.output(f.b.purser, "ls", "--fleet", "--json")), &listed)); len(listed) != f.size*panesEach {
		must(fmt.Errorf("%d panes are listed", len(listed)))
	}
	peak := f.peak()

	f.server.kill()
	time.Sleep(outage)
	began := time.Now()
	f.server.start()
	f.row("the server's start", time.Since(began).Seconds(), "s", 0)
	f.row("its memory then, with every pane and no link", f.peak(), "MB", 0)
	f.server.await("purser_machines_online", f.size)
	f.row("from that start until all are back", time.Since(began).Seconds(), "s", 15)
	f.awaitAll()
	time.Sleep(5 * time.Second) // for the summaries to be saved
	f.row("the server's peak memory, over all that", max(peak, f.peak()), "MB", 500)
	if f.size <= goalFleet {
		f.everyoneWatches()
	}
}

func (f *loadedFleet) peak() float64 { return highWater(f.server.cmd.Process.Pid) }

func (f *loadedFleet) awaitAll() {
	f.server.await("purser_machines_online", f.size)
	f.server.await("purser_relayed_streams", viewers)
	until("every console to have the fleet", func() bool { return f.current.Load() == viewers+wholeWatchers })
}

func (f *loadedFleet) timings(do func()) (samples []float64) {
	for range f.b.rounds {
		began := time.Now()
		do()
		samples = append(samples, milliseconds(time.Since(began)))
	}
	return samples
}

// addRealMachine starts a daemon, and for each of its panes a member who may type in that one, is attached, and follows the fleet.
func (f *loadedFleet) addRealMachine(n int) {
	host, name := f.b.newPurser(), fmt.Sprint("real-", n)
	f.cleanups = append(f.cleanups, host.close)
	host.output(f.b.purser, "join", f.output(f.b.purser, "invite", "--machine"), "--machine", name)
	for i := range panesEach {
		member, pane := fmt.Sprint("viewer-", n*panesEach+i), host.output(f.b.purser, "new", "--size", fmt.Sprint(cols, "x", rows), "--", "cat")
		viewer := client.New(home.Dir(f.path(member)), nil)
		_, err := viewer.Join(f.life, post[proto.Invite](f.owner, proto.RouteInvites, proto.InviteRequest{Name: member}).Code, client.JoinOptions{NoMachine: true})
		must(err)
		post[proto.Grant](f.owner, proto.RouteGrants, proto.GrantRequest{Machine: name, To: member, Caps: access.Control, On: access.Pane(pane)})
		f.keep(func() { f.view(viewer, name+"/"+pane) })
		device, err := viewer.Invite(f.life, proto.InviteRequest{Device: true})
		must(err)
		code, err := proto.ParseJoinCode(device.Code)
		must(err)
		f.watch(link.NewServer(code.Server, post[proto.Joined](link.NewServer(code.Server, ""), proto.RouteJoin, proto.JoinRequest{Secret: code.Secret}).Token))
	}
}

// keep does something again whenever it ends, as a console reconnects.
func (f *loadedFleet) keep(do func()) {
	f.load.Go(func() {
		for ; f.life.Err() == nil; time.Sleep(time.Second/2 + rand.N(time.Second/2)) {
			do()
		}
	})
}

// watch follows the fleet as a console does, but decodes nothing.
func (f *loadedFleet) watch(server *link.Server) {
	f.keep(func() {
		conn, err := server.Dial(f.life, proto.RouteWatch)
		if err != nil {
			return
		}
		defer conn.Close()
		defer context.AfterFunc(f.life, func() { conn.Close() })()
		lines, whole := bufio.NewScanner(conn), false
		for lines.Buffer(nil, proto.MaxMessage); lines.Scan(); {
			if server == f.owner {
				f.watched.Add(int64(len(lines.Bytes())))
			}
			if !whole && !bytes.HasPrefix(lines.Bytes(), []byte(`{"more":true`)) {
				whole = true
				f.current.Add(1)
			}
		}
		if whole {
			f.current.Add(-1)
		}
	})
}

// view types a letter now and then, and times its echo.
func (f *loadedFleet) view(c *client.Client, pane string) {
	viewer, err := c.Attach(f.life, pane, proto.AttachArgs{})
	if err != nil {
		return
	}
	defer viewer.Close()
	for letter := 0; ; letter++ {
		time.Sleep(typeEvery/2 + rand.N(typeEvery))
		key, began := string(rune('a'+letter%26)), time.Now()
		if viewer.Type([]byte("\x15"+key)) != nil {
			return
		}
		for len(viewer.Screen.Lines) == 0 || strings.TrimSpace(viewer.Screen.Lines[0].Text()) != key {
			if _, err := viewer.Next(); err != nil || viewer.Ack() != nil {
				return
			}
		}
		f.mu.Lock()
		f.echoes = append(f.echoes, milliseconds(time.Since(began)))
		f.mu.Unlock()
	}
}

// steady watches the server through two renewals of every policy.
func (f *loadedFleet) steady() {
	const span = 2 * proto.PolicyRenewal
	time.Sleep(5*time.Second + time.Duration(f.size)*2*time.Millisecond) // consoles catch up on what changed while they were sent the fleet
	f.mu.Lock()
	f.echoes = nil
	f.mu.Unlock()
	before, sent := cpuSeconds(f.server.pid()), f.watched.Load()
	time.Sleep(span)
	f.row("the server's share of a core", 100*(cpuSeconds(f.server.pid())-before)/span.Seconds(), "%", 0)
	f.row("sent to each console that sees all", float64(f.watched.Load()-sent)/wholeWatchers/span.Seconds()/1e3, "kB/s", 0)
	f.mu.Lock()
	echoes := slices.Clone(f.echoes)
	f.mu.Unlock()
	if len(echoes) < viewers*int(span/typeEvery)/4 {
		must(errors.New("too few keys were echoed for the viewers to count as live"))
	}
	f.row("keys echoed to each viewer", float64(len(echoes))/viewers/span.Seconds(), "a second", 0)
	f.row("a viewer's key echo, p50", median(echoes), "ms", 0)
	f.row("a viewer's key echo, p99", p99(echoes), "ms", 0)
}

// console times from the fork until the list shows the fleet, which it does only once it has all of it.
func (f *loadedFleet) console() {
	f.output(f.b.purser, "daemon", "start")
	var paints, work []float64
	for round := range f.b.rounds {
		began := time.Now()
		t, cmd := f.b.console(f.scratch)
		pid := []int{cmd.Process.Pid}
		if paints, work = append(paints, t.shown.Sub(began).Seconds()), append(work, cpuSeconds(pid)); round == 0 {
			const span = 5 * time.Second
			before := cpuSeconds(pid)
			time.Sleep(span)
			f.row("a console's share of a core", 100*(cpuSeconds(pid)-before)/span.Seconds(), "%", 0)
			f.row("a console's peak memory", highWater(cmd.Process.Pid), "MB", 0)
		}
		must(cmd.Process.Signal(syscall.SIGTERM))
		time.Sleep(300 * time.Millisecond)
	}
	f.row("the console's first paint, slowest", slices.Max(paints), "s", 1)
	f.row("its time on a core until just after, p50", median(work), "s", 0)
}

// everyoneWatches lets every viewer see every pane, which is the most that as many consoles can cost.
func (f *loadedFleet) everyoneWatches() {
	everyone := proto.GroupChange{Name: "everyone"}
	for n := range viewers {
		everyone.Add = append(everyone.Add, fmt.Sprint("viewer-", n))
	}
	post[proto.Group](f.owner, proto.RouteGroups, everyone)
	for n := range f.size - realMachines {
		post[proto.Grant](f.owner, proto.RouteGrants, proto.GrantRequest{Machine: fmt.Sprintf("node-%05d", n), To: everyone.Name, Caps: access.Observe, On: access.AllPanes})
	}
	const span = proto.PolicyRenewal
	time.Sleep(5 * time.Second)
	before := cpuSeconds(f.server.pid())
	time.Sleep(span)
	f.row("with every viewer's console seeing all, the server's share of a core", 100*(cpuSeconds(f.server.pid())-before)/span.Seconds(), "%", 0)
	peak := f.peak()
	f.server.kill()
	time.Sleep(outage)
	began := time.Now()
	f.server.start()
	f.server.await("purser_machines_online", f.size)
	f.row("the same, from a start until all are back", time.Since(began).Seconds(), "s", 15)
	f.awaitAll()
	f.row("the same, until every console has the fleet", time.Since(began).Seconds(), "s", 0)
	f.row("the same, its peak memory", max(peak, f.peak()), "MB", 500)
}
