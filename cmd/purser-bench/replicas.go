package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/purserhq/purser/cmd/internal/pgtest"
	"github.com/purserhq/purser/proto"
)

// These let a scratch own a PostgreSQL cluster.
func (*scratch) Helper()            {}
func (*scratch) Skip(why ...any)    { must(errors.New(fmt.Sprint(why...))) }
func (*scratch) Fatal(why ...any)   { must(errors.New(fmt.Sprint(why...))) }
func (s *scratch) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

// replicas has the machine on one of three, its guest on the second and whoever revokes on the third, among a fleet that is spread over all.
func (b *bench) replicas() {
	with(b.newPurser, func(c *contender) {
		database := pgtest.New(c.scratch, "-c fsync=on").URL
		var replicas [3]*teamServer
		var endpoints []proto.Endpoint
		for i := range replicas {
			replicas[i] = b.serve(c.scratch, "--db", database, "--metrics-listen", "127.0.0.1:0")
			endpoints = append(endpoints, replicas[i].Local)
		}
		laptop := b.scratch()
		c.guest = b.scratch()
		c.cleanups = append(c.cleanups, laptop.close, c.guest.close)
		c.output(b.purser, "join", replicas[0].code(replicas[0].OwnerCode), "--as", "host", "--machine", "far")
		c.guest.output(b.purser, "join", replicas[1].code(c.output(b.purser, "invite", "guest")), "--no-machine")
		laptop.output(b.purser, "join", replicas[2].code(c.output(b.purser, "invite", "--device")), "--no-machine")
		b.linkSynthetic(laptop, goalFleet-1, panesEach, fleetChurn, endpoints...)
		for _, r := range replicas {
			r.await("purser_machines_online", goalFleet)
		}

		samples := b.timeCuts(c, 30*b.rounds, revokeBy(clientOf(laptop)))[0]
		limit("across three replicas, until a revocation stops input and output", "ms", samples, 1000)
		c.output(b.purser, "grant", "far", "--to", "guest", "--caps", "observe", "--on", "pane:*")
		c.output(b.purser, "close", "main")
		limit("across replicas, a pane's OSC 7501 to a remote console", "ms", b.timeSignals(c), 100)

		began := time.Now()
		replicas[2].kill()
		until("its machines to be missed", func() bool { return replicas[1].gauge("purser_replicas_connected") == 1 })
		replicas[1].await("purser_machines_online", goalFleet)
		fmt.Printf("| from `kill -9` of a replica until its machines are back on the others | %.3g s | | | | |\n", time.Since(began).Seconds())
	})
}
