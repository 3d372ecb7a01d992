package server

import (
	"encoding/json"
	"io"
	"net"
	"strings"
	"sync"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/link"
	"github.com/purserhq/purser/server/internal/relay"
)

// upgrade runs use on the call's WebSocket.
func (s *Server) upgrade(c *call, use func(net.Conn)) error {
	if !strings.EqualFold(c.r.Header.Get("Upgrade"), "websocket") {
		return proto.Errorf(proto.CodeInvalid, "this route is a WebSocket; if a proxy is in front of the server, have it pass the Upgrade header on")
	}
	c.stamp()
	conn, err := link.Accept(c.ctx, c.w, c.r, site(s.public.URL))
	if err != nil {
		s.log.Debug("refused a WebSocket", "error", err)
		return nil // Accept has answered
	}
	defer conn.Close()
	defer c.cut()
	began := s.clock.Now()
	if use(conn); c.who.Device != "" {
		s.team.NoteUse(s.life, c.who, began)
	}
	return nil
}

func (s *Server) watch(c *call) error {
	watcher, err := s.fleet.Watch(c.who, c.cut)
	if err != nil {
		return err
	}
	defer watcher.Close()
	return s.upgrade(c, func(conn net.Conn) {
		var reader sync.WaitGroup
		reader.Go(func() {
			_, _ = io.Copy(io.Discard, conn) // reading answers pings, and ends when the caller goes
			c.cut()
		})
		watcher.Run(c.ctx, func(u proto.FleetUpdate) error { return s.writeUpdate(conn, u) })
		c.cut()
		reader.Wait()
	})
}

// writeUpdate has large updates take turns at being encoded. After a restart every console wants the whole fleet at once,
// and they would crowd out the machines that are coming back.
func (s *Server) writeUpdate(conn net.Conn, u proto.FleetUpdate) error {
	if u.More {
		s.encoding <- struct{}{}
	}
	line, err := json.Marshal(u)
	if u.More {
		<-s.encoding
	}
	if err == nil {
		_, err = conn.Write(append(line, '\n'))
	}
	return err
}

func (s *Server) relay(c *call) error {
	pass, err := s.fleet.Admit(c.ctx, c.who, c.arg, c.cut)
	if err != nil {
		return err
	}
	defer pass.Close()
	return s.upgrade(c, func(conn net.Conn) { relay.Run(c.ctx, c.cut, conn, pass, s.clock) })
}

func (s *Server) link(c *call) error {
	return s.upgrade(c, func(conn net.Conn) {
		s.fleet.ServeLink(c.ctx, c.machine, conn, c.cut, func(stream net.Conn) { s.catalog.ServeSync(c.ctx, c.machine.ID, stream) })
	})
}
