package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/link"
)

// synthetic is a machine whose panes are made up. Its enrolment, its link and its pauses after losing that are a daemon's.
type synthetic struct {
	token string
	panes []proto.Pane
	// churn is how often, on average, one of its panes changes state.
	churn time.Duration
}

// initial is the letter that the nth made-up pane's name starts with. No two on a screen share one,
// and the console draws it only when it paints that row anew.
func initial(n int) string { return string(rune('А' + n%64)) }

// post makes a request of a server, with a body.
func post[T any](server *link.Server, route string, body any) (answer T) {
	request, err := json.Marshal(body)
	must(err)
	must(server.Call(context.Background(), http.MethodPost, route, bytes.NewReader(request), &answer))
	return answer
}

func enrolSynthetic(code proto.JoinCode, n, panes int, churn time.Duration) *synthetic {
	joined := post[proto.Joined](link.NewServer(code.Server, ""), proto.RouteJoin, proto.JoinRequest{Secret: code.Secret, Machine: fmt.Sprintf("node-%05d", n)})
	m, began := &synthetic{token: joined.Machine.Token, panes: make([]proto.Pane, panes), churn: churn}, time.Now()
	for i := range m.panes {
		m.panes[i] = proto.Pane{
			ID: proto.NewID('p'), Name: fmt.Sprint(initial(n*panes+i), "-job-", i), Title: "make -j8 all " + ready, State: proto.Working, Source: "output",
			Attention: (n*panes+i)%50 == 49, Since: began, Created: began.Add(time.Duration(i)), PID: 1000 + i, Cols: cols, Rows: rows,
			Command: []string{"make", "-j8", "all"}, Dir: "/home/build/src/project", Logged: true,
		}
	}
	return m
}

// keepLinked links to each of the servers in turn, as a load balancer would have it, until ctx ends.
func (m *synthetic) keepLinked(ctx context.Context, first int, servers ...proto.Endpoint) {
	for n, failures := first, 0; ctx.Err() == nil; n, failures = n+1, failures+1 {
		if m.hold(ctx, link.NewServer(servers[n%len(servers)], m.token)) {
			failures = 0
		}
		select {
		case <-ctx.Done():
		case <-time.After(proto.RelinkPause(failures)):
		}
	}
}

// hold runs one link until it fails, and reports whether it was ever up.
func (m *synthetic) hold(ctx context.Context, server *link.Server) (up bool) {
	conn, err := server.Dial(ctx, proto.RouteLink)
	if err != nil {
		return false
	}
	defer conn.Close()
	mux, err := link.DialMux(conn)
	if err != nil {
		return false
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer mux.Close()
	defer context.AfterFunc(ctx, func() { mux.Close() })()
	stream, err := mux.Open()
	if err != nil {
		return false
	}
	control := link.NewStream(stream)
	send := func(r proto.Report) { _ = control.WriteLine(r) } // the next read fails too
	send(proto.Report{Hello: &proto.Hello{Protocol: proto.Level, Version: "bench"}})
	send(proto.Report{Panes: &proto.PaneUpdate{Reset: true, Set: m.panes}, Facts: &proto.Facts{Ceiling: access.Operate.Implied()}})
	tasks.Go(func() { m.report(mux, send) })
	tasks.Go(func() {
		for preview, err := mux.Accept(); err == nil; preview, err = mux.Accept() {
			preview.Close()
		}
	})
	for push := new(proto.PolicyPush); control.ReadLine(push, proto.MaxMessage) == nil; up = true {
		send(proto.Report{Applied: push.Version})
	}
	return up
}

func (m *synthetic) report(mux *link.Mux, send func(proto.Report)) {
	vitals, change := time.NewTimer(0), time.NewTimer(rand.N(m.churn))
	for {
		select {
		case <-mux.Done():
			return
		case <-vitals.C:
			vitals.Reset(proto.PolicyRenewal)
			began := time.Now()
			_ = mux.Ping() // the link's reader finds a failure
			send(proto.Report{Vitals: &proto.Vitals{Load: rand.Float64(), CPUs: 8, LatencyMS: milliseconds(time.Since(began))}})
		case <-change.C:
			change.Reset(m.churn/2 + rand.N(m.churn))
			p := &m.panes[rand.IntN(len(m.panes))]
			if p.Since = time.Now(); p.State == proto.Working {
				p.State = proto.Idle
			} else {
				p.State = proto.Working
			}
			send(proto.Report{Panes: &proto.PaneUpdate{Set: []proto.Pane{*p}}})
		}
	}
}

// linkSynthetic enrols so many machines for the member in a home, and keeps them linked until that is closed.
func (b *bench) linkSynthetic(s *scratch, machines, panes int, churn time.Duration, servers ...proto.Endpoint) (enrolling time.Duration) {
	code, err := proto.ParseJoinCode(s.output(b.purser, "invite", "--machine", "--uses", fmt.Sprint(machines)))
	must(err)
	if len(servers) == 0 {
		servers = append(servers, code.Server)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var linked sync.WaitGroup
	s.cleanups = append(s.cleanups, func() { cancel(); linked.Wait() })
	began := time.Now()
	for n := range machines {
		code.Server = servers[n%len(servers)]
		m := enrolSynthetic(code, n, panes, churn)
		linked.Go(func() { m.keepLinked(ctx, n, servers...) })
	}
	return time.Since(began)
}
