package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"sync"

	"github.com/purserhq/purser/proto"
)

// Prometheus's text format is written here because its client library would be initialised by every command.

// tally counts requests that have ended, by labels that only the route table and the error codes supply.
type tally struct {
	mu     sync.Mutex
	counts map[outcome]uint64
}

type outcome struct {
	method, route string
	code          proto.Code
}

func (t *tally) add(r route, code proto.Code) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[outcome{r.method, r.path, code}]++
}

func (t *tally) lines() (lines []string) {
	t.mu.Lock()
	counts := maps.Clone(t.counts)
	t.mu.Unlock()
	for o, n := range counts {
		lines = append(lines, fmt.Sprintf("purser_requests_total{method=%q,route=%q,code=%q} %d\n", o.method, o.route, o.code, n))
	}
	slices.Sort(lines)
	return lines
}

func (s *Server) writeMetrics(w http.ResponseWriter, r *http.Request) {
	var page bytes.Buffer
	gauge := func(name, help string, value uint64) {
		fmt.Fprintf(&page, "# HELP %[1]s %s\n# TYPE %[1]s gauge\n%[1]s %[3]d\n", name, help, value)
	}
	flag := map[bool]uint64{true: 1}
	census := s.fleet.Census()
	gauge("purser_database_up", "Whether the database answers.", flag[s.probe(r.Context()) == nil])
	gauge("purser_draining", "Whether the server has been told to stop.", flag[s.draining.Load()])
	gauge("purser_machines", "Machines that are enrolled.", census.Machines)
	gauge("purser_machines_online", "Machines whose link is up, on any replica.", census.Online)
	gauge("purser_links", "Machines whose link is to this server.", census.Links)
	if s.cluster != nil {
		gauge("purser_replicas_registered", "Other replicas that the database lists.", s.cluster.Others())
		gauge("purser_replicas_connected", "Other replicas that this one is connected to.", census.Peers)
	}
	gauge("purser_relayed_streams", "Streams that are being relayed to machines.", census.Streams)
	gauge("purser_watchers", "Consoles and commands that follow the fleet.", census.Watchers)
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory) // linking runtime/metrics would slow the start of every command
	gauge("go_goroutines", "Goroutines that exist.", uint64(runtime.NumGoroutine()))
	gauge("go_memstats_heap_alloc_bytes", "Bytes of objects on the heap.", memory.HeapAlloc)
	page.WriteString("# HELP purser_requests_total Requests and streams that have ended.\n# TYPE purser_requests_total counter\n")
	for _, line := range s.ended.lines() {
		page.WriteString(line)
	}
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	_, _ = page.WriteTo(w) // fails only if the caller has gone
}

// serveMetrics serves them, and nothing else, on an address of their own until Close.
func (l *Listener) serveMetrics(ctx context.Context, address string) error {
	socket, err := bind(ctx, address, "--metrics-listen")
	if err != nil {
		return err
	}
	l.server.ended = &tally{counts: map[outcome]uint64{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", l.server.writeMetrics)
	l.metrics, l.hosting.Metrics = l.newHTTP(), socket.Addr().String()
	l.metrics.Handler, l.metrics.WriteTimeout = mux, exchangeTimeout
	l.running.Go(func() {
		if err := l.metrics.Serve(socket); !errors.Is(err, http.ErrServerClosed) {
			l.server.log.Error("stopped serving metrics", "error", err)
		}
	})
	return nil
}
