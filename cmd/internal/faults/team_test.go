package faults

import (
	"os"
	"testing"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/client"
	"github.com/purserhq/purser/server"
)

// team is a server in the test's process, and its owner, who has no machine.
type team struct {
	t       *testing.T
	address string
	owner   *client.Client
}

func newTeam(t *testing.T) *team { return newTeamIn(t, t.TempDir()) }

func newTeamIn(t *testing.T, data string) *team { return found(t, listen(t, data, "")) }

func listen(t *testing.T, data, database string) proto.Hosting {
	check(t, os.MkdirAll(data, 0o700))
	s := must(server.Listen(t.Context(), server.ListenSettings{Data: data, Database: database, HostArgs: proto.HostArgs{Listen: "127.0.0.1:0", TLS: "off"}}))
	t.Cleanup(func() { check(t, s.Close()) })
	return s.Hosting()
}

// found has the owner join a new server.
func found(t *testing.T, s proto.Hosting) *team {
	owner := newMachine(t)
	must(owner.Join(t.Context(), s.OwnerCode, client.JoinOptions{As: "owner", NoMachine: true}))
	return &team{t: t, address: s.Listen, owner: owner.Client}
}

// code invites someone, who is to reach the server at an address.
func (tm *team) code(request proto.InviteRequest, address string) string {
	code := must(proto.ParseJoinCode(must(tm.owner.Invite(tm.t.Context(), request)).Code))
	code.Server.URL = "http://" + address
	return code.String()
}

// member adds one who has no machine.
func (tm *team) member(name, address string) *client.Client {
	m := newMachine(tm.t)
	must(m.Join(tm.t.Context(), tm.code(proto.InviteRequest{Name: name}, address), client.JoinOptions{NoMachine: true}))
	return m.Client
}

// enrol adds a member and their machine, under one name.
func (tm *team) enrol(m *machine, name, address string) *machine {
	must(m.Join(tm.t.Context(), tm.code(proto.InviteRequest{Name: name}, address), client.JoinOptions{Machine: name}))
	m.awaitLink()
	return m
}

// share lets a member type in a pane.
func (r recorder) share(to string) (proto.Grant, error) {
	return r.m.Grant(r.m.t.Context(), proto.GrantRequest{Machine: r.Machine, To: to, Caps: access.Control, On: access.Pane(r.ID)})
}
