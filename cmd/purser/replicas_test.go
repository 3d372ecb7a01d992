package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/cmd/internal/pgtest"
	"github.com/purserhq/purser/proto"
)

// threeReplicas is a team behind a balancer, in which alice's machine alpha is linked to the first replica.
type threeReplicas struct {
	pg         *pgtest.Cluster
	balancer   *fleettest.Balancer
	servers    []*fleettest.Server
	alice, bob *fleettest.Home
}

func newThreeReplicas(t *testing.T) *threeReplicas {
	r := &threeReplicas{pg: pgtest.New(t), balancer: fleettest.NewBalancer(t), alice: fleettest.NewHome(t), bob: fleettest.NewHome(t)}
	for range 3 {
		r.servers = append(r.servers, fleettest.NewServer(t, "--db", r.pg.URL, "--tls", "self", "--public-url", "https://"+r.balancer.Address))
	}
	r.balancer.Use(r.servers[0])
	r.alice.Run("join", r.servers[1].OwnerCode, "--as", "alice", "--machine", "alpha")
	r.balancer.Use(r.servers...)
	r.bob.Run("join", r.alice.Run("invite", "bob"), "--no-machine")
	return r
}

func TestReplicasAreKilledDuringAnAttach(t *testing.T) {
	t.Parallel()
	r := newThreeReplicas(t)
	alice, bob := r.alice, r.bob
	alice.Shell("log", `stty -echo; echo ready; while read -r line; do echo "$line" >>typed; echo "got $line."; done`)
	pid := alice.WaitPane("log", "to run", func(p proto.Pane) bool { return p.PID != 0 }).PID
	grant := alice.Run("share", "log", "--to", "bob", "--control")
	r.balancer.Use(r.servers[1])
	x := bob.Terminal(80, 24, "attach", "alpha/log")
	x.Wait("ready")

	// Bob types on through each death, until a line from after it has arrived.
	line := 0
	typeThrough := func(fault func()) {
		var faulting sync.WaitGroup
		var after atomic.Bool
		faulting.Go(func() { fault(); after.Store(true) })
		defer faulting.Wait()
		first := 0
		fleettest.Until(t, "a line to arrive", func() (bool, any) {
			if first == 0 && after.Load() {
				first = line + 1
			}
			for range 5 {
				line++
				x.Type(fmt.Sprint("\x15n", line, "\r"))
			}
			return first > 0 && slices.Max(append(typedNumbers(alice), 0)) >= first, x.Screen()
		})
	}
	alice.WriteFile("typed", "")
	typeThrough(func() {})
	r.balancer.Use(r.servers[2])
	typeThrough(r.servers[0].Kill) // which has the link
	r.servers[0].Start()
	r.balancer.Use(r.servers[:2]...)
	typeThrough(r.servers[2].Kill) // which has both the link and the viewer
	r.servers[2].Start()
	r.balancer.Use(r.servers...)
	if typed := typedNumbers(alice); !slices.IsSorted(typed) || len(slices.Compact(slices.Clone(typed))) != len(typed) {
		t.Errorf("lines arrived twice or out of order: %v", typed)
	}

	alice.With("PURSER_PANE="+fleettest.JSON[[]proto.Pane](alice, "ls")[0].ID).Run("notify", "--state", "needs-you", "look")
	for _, s := range r.servers {
		r.balancer.Use(s)
		fleettest.Until(t, "the attention item", func() (bool, any) {
			queue := bob.Try("attention", "--fleet")
			return strings.Contains(queue.Stdout, "look"), queue
		})
	}
	alice.Run("revoke", grant)
	x.Wait("revoked")
	for _, s := range r.servers {
		r.balancer.Use(s)
		bob.Fails(3, "alpha", "screen", "alpha/log")
	}
	alice.WaitPane("log", "to be the same program", func(p proto.Pane) bool { return p.PID == pid && p.ExitCode == nil })
}

// typedNumbers leaves out what is left of a line whose start was typed while reconnecting.
func typedNumbers(h *fleettest.Home) (numbers []int) {
	for line := range strings.Lines(h.ReadFile("typed")) {
		text, whole := strings.CutPrefix(line, "n")
		if n, err := strconv.Atoi(strings.TrimSpace(text)); err == nil && whole && strings.HasSuffix(text, "\n") {
			numbers = append(numbers, n)
		}
	}
	return numbers
}

func TestPostgreSQLRestartsUnderReplicas(t *testing.T) {
	t.Parallel()
	r := newThreeReplicas(t)
	alice, bob := r.alice, r.bob
	probe := alice.Probe("p", "")
	grant := alice.Run("share", "p", "--to", "bob", "--control")
	r.balancer.Use(r.servers[1])
	x := bob.Terminal(80, 24, "attach", "alpha/p")
	x.Wait("probing")
	r.balancer.Use(r.servers...)

	var acknowledged []string
	var writing sync.WaitGroup
	var tried atomic.Int64
	writing.Go(func() {
		for n := range 200 {
			tried.Add(1)
			name := fmt.Sprint("group-", n)
			if alice.Try("groups", "create", name).Code != 0 {
				return
			}
			acknowledged = append(acknowledged, name)
		}
	})
	fleettest.Until(t, "some changes", func() (bool, any) { return tried.Load() > 3, nil })
	r.pg.Crash()
	writing.Wait()
	for range r.servers {
		if result := bob.Try("screen", "alpha/p"); result.Code == 0 || !strings.Contains(result.Stderr, "database") {
			t.Errorf("with no database, bob was told %+v", result)
		}
	}
	// The viewer must dial again while there is no database, and be refused for a while.
	r.balancer.Use(r.servers[2])
	r.servers[1].Kill()
	x.Wait("Reconnecting")
	dials := r.balancer.Dials()
	fleettest.Until(t, "the viewer to try again", func() (bool, any) { return r.balancer.Dials() > dials+1, x.Screen() })
	r.pg.Start()
	r.servers[1].Start()

	for _, s := range r.servers {
		r.balancer.Use(s)
		fleettest.Until(t, "the replica to serve", func() (bool, any) {
			result := bob.Try("screen", "alpha/p")
			return result.Code == 0, result
		})
		groups := fleettest.JSON[[]proto.Group](bob, "groups")
		for _, name := range acknowledged {
			if !slices.ContainsFunc(groups, func(g proto.Group) bool { return g.Name == name }) {
				t.Errorf("%s was lost", name)
			}
		}
	}
	probe.Print(" again")
	x.Wait("again")
	x.WaitGone("Reconnecting")
	x.Type("k")
	probe.Expect("k")
	alice.Run("revoke", grant)
	x.Wait("revoked")
	alice.Run("audit", "verify")
}

func TestAHostedTeamMovesToReplicas(t *testing.T) {
	for _, stop := range []string{"host --stop", "daemon stop"} {
		t.Run(stop, func(t *testing.T) {
			t.Parallel()
			pg, balancer, alice := pgtest.New(t), fleettest.NewBalancer(t), fleettest.NewHome(t)
			flags := []string{"--tls", "self", "--public-url", "https://" + balancer.Address}
			host := append([]string{"host", "--listen", "127.0.0.1:0"}, flags...)
			linked := func() {
				t.Helper()
				fleettest.Until(t, "the machine to be linked", func() (bool, any) {
					s := alice.Status()
					return s.Linked && len(s.Problems) == 0, s
				})
				if machines := fleettest.JSON[[]proto.Machine](alice, "machines"); len(machines) != 1 || machines[0].Name != "alpha" {
					t.Errorf("the machines are %+v", machines)
				}
			}
			alice.Run(append(host, "--as", "alice", "--machine", "alpha")...)
			alice.Run(strings.Fields(stop)...)
			migrate := []string{"serve", "migrate", "--db", pg.URL}
			if contexts := alice.ReadFile("state/contexts.json"); stop == "host --stop" {
				alice.Run(migrate...)
			} else { // the hand-over fails, and is finished later
				alice.WriteFile("state/contexts.json", "{")
				alice.Fails(1, "run this again", migrate...)
				alice.WriteFile("state/contexts.json", contexts)
				alice.Run(migrate...)
			}
			alice.Fails(5, "has moved to PostgreSQL", migrate...)
			alice.Fails(6, "cannot reach", "machines")
			alice.Fails(5, "`purser serve --db URL`", host...)

			replica := fleettest.NewServer(t, append(flags, "--db", pg.URL)...)
			balancer.Use(replica)
			linked()
			if plan := alice.Run("uninstall", "--dry-run"); !strings.Contains(plan, "the machine alpha is taken out") || !strings.Contains(plan, "moved to PostgreSQL") {
				t.Errorf("uninstalling would do this:\n%s", plan)
			}

			replica.Kill()
			alice.Run("serve", "restore", alice.State.Path("server/team.moved.db"))
			alice.Run(host...)
			linked()
		})
	}
}
