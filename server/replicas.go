package server

import (
	"context"
	"io"
	"net"
	"sync"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/fleet"
	"github.com/purserhq/purser/server/internal/relay"
	"github.com/purserhq/purser/server/internal/team"
)

// parsePeerURL returns it as it is dialled, or "" for none.
func parsePeerURL(raw, database string) (string, error) {
	if raw == "" {
		return "", nil
	} else if database == "" {
		return "", proto.Errorf(proto.CodeInvalid, "--peer-url is for replicas, which share a PostgreSQL database; add --db, or leave it out")
	}
	peer, err := parsePublicURL(raw)
	if err != nil {
		return "", proto.Errorf(proto.CodeInvalid, "the peer URL must be http or https, a host, and at most a port and a path; give one like --peer-url https://192.0.2.7:7433")
	}
	return peer.URL, nil
}

// settle waits, briefly, until this replica knows of the machines on the others.
func (s *Server) settle(ctx context.Context) {
	if s.cluster != nil {
		select {
		case <-s.cluster.Settled():
		case <-ctx.Done():
		}
	}
}

// peer serves the streams that another replica opens.
func (s *Server) peer(c *call) error {
	return s.upgrade(c, func(conn net.Conn) {
		mux, err := link.AcceptMux(conn)
		if err != nil {
			return
		}
		var streams sync.WaitGroup
		defer streams.Wait()
		defer mux.Close()
		defer c.cut()
		for stream, err := mux.Accept(); err == nil; stream, err = mux.Accept() {
			streams.Go(func() { s.servePeer(c.ctx, stream) })
		}
	})
}

func (s *Server) servePeer(ctx context.Context, stream net.Conn) {
	ctx, cut := context.WithCancel(ctx)
	defer cut()
	context.AfterFunc(ctx, func() { stream.Close() })
	var call fleet.PeerCall
	// Nothing follows the line until it is answered, so the reader's buffer swallows nothing.
	if link.NewStream(stream).ReadLine(&call, proto.MaxRequest) != nil {
		return
	}
	if call.Hop == nil {
		var reader sync.WaitGroup
		reader.Go(func() {
			_, _ = io.Copy(io.Discard, stream) // which ends when the other replica goes
			cut()
		})
		s.fleet.Feed(ctx, stream)
		cut()
		reader.Wait()
	} else if pass := s.fleet.TakeHop(ctx, *call.Hop, stream, cut); pass != nil {
		defer pass.Close()
		relay.Run(ctx, cut, stream, pass, s.clock)
	}
}

// awaitOwner retires this replica's code when someone has become the owner through another.
func (s *Server) awaitOwner() {
	changed, stop := s.store.Listen(team.Topic)
	defer stop()
	for s.team.Refresh(s.life) != nil || s.OwnerCode() != "" {
		select {
		case <-changed:
		case <-s.life.Done():
			return
		}
	}
	s.retireOwnerCode()
}
