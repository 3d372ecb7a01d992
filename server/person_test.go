package server

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
	"github.com/purserhq/purser/server/internal/store"
)

// What a person in a test can do, a method for each route.

func get[T any](p person, route string) (T, error) {
	return ask[T](p.api(), http.MethodGet, route, nil)
}

func remove[T any](p person, route, ref string) (T, error) {
	return ask[T](p.api(), http.MethodDelete, route+"/"+ref, nil)
}

func patch[T any](p person, route, ref string, change any) (T, error) {
	return ask[T](p.api(), http.MethodPatch, route+"/"+ref, change)
}

// failure is the error of a call whose result does not matter.
func failure[T any](_ T, err error) error { return err }

// keeper makes a member who keeps a machine.
func (f *fixture) keeper(name, machine string) person {
	return f.mustJoin(must(f.ann.invite(proto.InviteRequest{Name: name})).Code, proto.JoinRequest{Machine: machine})
}

// another signs the person in on one more device.
func (p person) another(device string) person {
	return p.f.mustJoin(must(p.invite(proto.InviteRequest{Device: true})).Code, proto.JoinRequest{Device: device})
}

func (p person) me() (proto.Member, error) { return get[proto.Member](p, proto.RouteMe) }

func (p person) changeMember(ref string, change proto.MemberChange) (proto.Member, error) {
	return patch[proto.Member](p, proto.RouteMembers, ref, change)
}

func (p person) setActive(ref string, active bool) (proto.Member, error) {
	return p.changeMember(ref, proto.MemberChange{Deactivated: new(!active)})
}

func (p person) removeMember(ref string) (proto.Member, error) {
	return remove[proto.Member](p, proto.RouteMembers, ref)
}

func (p person) addGroup(name string, members ...string) (proto.Group, error) {
	return ask[proto.Group](p.api(), http.MethodPost, proto.RouteGroups, proto.GroupChange{Name: name, Add: members})
}

func (p person) changeGroup(ref string, change proto.GroupChange) (proto.Group, error) {
	return patch[proto.Group](p, proto.RouteGroups, ref, change)
}

func (p person) groups() []proto.Group   { return must(get[[]proto.Group](p, proto.RouteGroups)) }
func (p person) invites() []proto.Invite { return must(get[[]proto.Invite](p, proto.RouteInvites)) }
func (p person) devices() []proto.Device { return must(get[[]proto.Device](p, proto.RouteDevices)) }

func (p person) revokeDevice(ref string) (proto.Device, error) {
	return remove[proto.Device](p, proto.RouteDevices, ref)
}

func (p person) transfer(machine, to string) (proto.Machine, error) {
	return patch[proto.Machine](p, proto.RouteMachines, machine, proto.MachineChange{TransferTo: &to})
}

func (p person) changeGrant(id string, change proto.GrantChange) (proto.Grant, error) {
	return patch[proto.Grant](p, proto.RouteGrants, id, change)
}

func (p person) request(req proto.GrantRequest) (proto.AccessRequest, error) {
	return ask[proto.AccessRequest](p.api(), http.MethodPost, proto.RouteRequests, req)
}

// wish asks on "desk" for the default time.
func (p person) wish(caps access.Caps, on access.Target) (proto.AccessRequest, error) {
	return p.request(proto.GrantRequest{Machine: "desk", Caps: caps, On: on})
}

func (p person) requests() []proto.AccessRequest {
	return must(get[[]proto.AccessRequest](p, proto.RouteRequests))
}

func (p person) approve(id string, change any) (proto.Grant, error) {
	return ask[proto.Grant](p.api(), http.MethodPost, proto.RouteRequests+"/"+id, change)
}

func (p person) access(query string) ([]proto.Reach, error) {
	return get[[]proto.Reach](p, proto.RouteAccess+"?"+query)
}

func (p person) audit(query string) []audit.Entry {
	return must(get[[]audit.Entry](p, proto.RouteAudit+"?"+query))
}

// logged returns the entries for an event that the person can see, each as "who: summary".
func (p person) logged(event audit.Event) (lines []string) {
	for _, e := range p.audit("limit=1000") {
		if e.Event == event {
			lines = append(lines, e.Who+": "+e.Summary())
		}
	}
	return lines
}

// verify checks the team's whole chain, and returns its head.
func (p person) verify() audit.Head {
	p.f.t.Helper()
	v := audit.NewVerifier()
	for {
		lines := must(get[[]string](p, proto.RouteAuditLines+"?after="+strconv.FormatUint(v.Head.Seq, 10)))
		for _, line := range lines {
			check(p.f.t, v.Line([]byte(line)))
		}
		if len(lines) == 0 {
			check(p.f.t, v.End())
			return v.Head
		}
	}
}

// seed writes n things behind the server's back, which is quicker than asking n times.
func (f *fixture) seed(n int, write func(tx store.Tx, i int) error) {
	check(f.t, f.server.store.Update(f.t.Context(), func(tx store.Tx) (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = write(tx, i)
		}
		return err
	}))
}

func lasting(d time.Duration) proto.Lifetime { return proto.Lifetime{TTLSeconds: d.Seconds()} }

// sorted is names in alphabetical order, for lists whose own is by time, which may be standing still.
func sorted[T any](list []T, name func(T) string) string {
	all := make([]string, len(list))
	for i, v := range list {
		all[i] = name(v)
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// says fails unless one of the lines has all the words.
func says(t *testing.T, lines []string, words ...string) {
	t.Helper()
	if !slices.ContainsFunc(lines, func(line string) bool {
		return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) })
	}) {
		t.Fatalf("none of %q says %q", lines, words)
	}
}

// cutOff fails unless a caller who has just lost access can send nothing, can still be told why, and is
// cut off a second later.
func (f *fixture) cutOff(caller, daemon net.Conn) {
	f.t.Helper()
	must(io.WriteString(caller, "too late"))
	passes(f.t, daemon, caller, "the daemon says why")
	f.clock.skip(time.Second)
	ended(f.t, caller)
	got, _ := io.ReadAll(daemon)
	same(f.t, string(got), "")
}

// ended fails unless the other side ends conn.
func ended(t *testing.T, conn net.Conn) {
	t.Helper()
	began := time.Now()
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) || time.Since(began) > patience/2 {
		t.Fatal("the stream is still open")
	}
}
