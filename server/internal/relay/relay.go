// Package relay joins a caller's stream to a daemon's. It copies bytes, and
// never looks at them.
package relay

import (
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/clock"
	"github.com/purserhq/purser/server/internal/fleet"
)

// Input is mostly keys and acknowledgements; output is mostly frames of a few KiB.
const (
	inputBuffer  = 4 << 10
	outputBuffer = 16 << 10
)

// grace is how long output still flows to a caller who has lost access, so that the daemon's own
// last frame can say why.
const grace = time.Second

// Run copies both ways until either side ends, the pass is revoked, or ctx ends. cut must end ctx,
// and with it the caller's connection.
func Run(ctx context.Context, cut func(), caller net.Conn, pass *fleet.Pass, c clock.Clock) {
	daemon := pass.Stream
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cut()
	tasks.Go(func() {
		select {
		case <-ctx.Done():
		case <-pass.Revoked():
			_ = daemon.SetWriteDeadline(time.Unix(1, 0)) // drops input that is waiting for room
			clock.Wait(c, pass.RevokedAt.Add(grace), ctx.Done())
			cut()
		}
		_ = daemon.Close()
	})
	tasks.Go(func() {
		forwardInput(ctx, pass, caller)
		cut()
	})
	_ = link.Pump(daemon, outputBuffer, func(p []byte) error { // however it ends, the caller sees a close
		if !pass.AwaitOutput(ctx.Done()) {
			return ctx.Err()
		}
		_, err := caller.Write(p)
		return err
	})
	_ = caller.Close() // delivers what was written
}

// forwardInput returns when the caller has gone. Once it stops forwarding it goes on reading, which
// answers pings and keeps unread input from resetting the connection under the last of the output.
func forwardInput(ctx context.Context, pass *fleet.Pass, caller io.Reader) {
	open := true
	_ = link.Pump(caller, inputBuffer, func(p []byte) error {
		if open = open && pass.AwaitInput(ctx.Done()); open {
			_, err := pass.Stream.Write(p)
			open = err == nil
		}
		return nil
	})
}
