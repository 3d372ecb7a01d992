package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"time"

	"github.com/purserhq/purser/proto"
)

// teamServer is a `purser serve` with TLS, on loopback.
type teamServer struct {
	proto.Hosting
	home *scratch
	argv []string
	cmd  *exec.Cmd
}

func (b *bench) serve(home *scratch, flags ...string) *teamServer {
	s := &teamServer{home: home, argv: append([]string{b.purser, "serve", "--json", "--tls", "self", "--data", home.path("server")}, flags...)}
	s.Listen = "127.0.0.1:0"
	s.start()
	return s
}

// start starts it, at the address that it had if it has run before.
func (s *teamServer) start() {
	s.cmd = s.home.command(append(s.argv, "--listen", s.Listen)...)
	out, err := s.cmd.StdoutPipe()
	must(err)
	s.home.background(s.cmd)
	must(json.NewDecoder(out).Decode(&s.Hosting))
}

func (s *teamServer) kill() { _, _ = s.cmd.Process.Kill(), s.cmd.Wait() }

func (s *teamServer) pid() []int { return []int{s.cmd.Process.Pid} }

// gauge reads one of its metrics.
func (s *teamServer) gauge(name string) (value int) {
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, "http://"+s.Metrics+"/metrics", nil)
	must(err)
	response, err := http.DefaultClient.Do(request)
	must(err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	must(err)
	_, line, _ := strings.Cut(string(page), "\n"+name+" ")
	_, err = fmt.Sscan(line, &value)
	must(err)
	return value
}

func (s *teamServer) await(gauge string, value int) {
	until(fmt.Sprint(gauge, " to be ", value), func() bool {
		time.Sleep(20 * time.Millisecond)
		return s.gauge(gauge) == value
	})
}

// code returns a code that leads to this server, which may be another replica than the one that it names.
func (s *teamServer) code(text string) string {
	code, err := proto.ParseJoinCode(text)
	must(err)
	code.Server = s.Local
	return code.String()
}
