package daemon

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

func TestSomeoneFromOutsideLearnsNothingOfTheMachine(t *testing.T) {
	b := newBench(t)
	id := b.pane("exec cat")
	b.grant(access.Grant{Caps: access.Control, On: access.Pane(id)})
	b.browser = "one"
	var open []string
	for _, op := range operations() {
		stream, refusal := b.relay("guest", op.name, id, `{"path":"/","port":1,"target":"notes:x"}`)
		if stream.Close(); refusal == nil {
			open = append(open, op.name)
		} else if strings.Contains(refusal.Message, "`purser") {
			t.Errorf("%s names a command that a guest does not have: %v", op.name, refusal)
		}
	}
	if !slices.Equal(open, []string{proto.OpAttach, proto.OpHistory}) {
		t.Errorf("a guest can use %v", open)
	}
	var status proto.Attachment
	_, refusal := b.relayFor(&status, "guest", proto.OpAttach, id, `{"preview":true,"tile":true}`)
	if refusal != nil || status.Pane.PID != 0 || !slices.Contains(status.Pane.Viewers, "guest") {
		t.Errorf("a guest who asks not to be listed gets %+v, %v", status, refusal)
	}
}

func TestACrowdOfGuestsLeavesRoomForTheTeam(t *testing.T) {
	b := newBench(t)
	id := b.pane("exec cat")
	b.grant(access.Grant{Caps: access.Observe, On: access.Pane(id)})
	for i := range 193 {
		b.browser = fmt.Sprint(i)
		if _, refusal := b.relay("guest", proto.OpAttach, id, "{}"); (refusal != nil) != (i == 192) {
			t.Fatalf("browser %d: %v", i, refusal)
		}
	}
	b.browser = ""
	b.attach("custodian", id, "{}")
}

func TestAFoldersStandingFollowsItsGrant(t *testing.T) {
	b := newBench(t)
	dir := b.tree("a")
	b.grant(access.Grant{ID: "g", Caps: access.Observe, On: access.Root(dir), Expires: time.Now().Add(time.Hour)})
	var standing proto.Standing
	stream, refusal := b.relayFor(&standing, "guest", proto.OpStanding, "", fmt.Sprintf(`{"path":%q}`, dir))
	if refusal != nil || standing.Caps.Has(access.Files) || standing.Left.Round(10*time.Minute) != time.Hour {
		t.Fatalf("%+v, %v", standing, refusal)
	}
	b.grant(access.Grant{ID: "g", Caps: access.Files, On: access.Root(dir), Expires: time.Now().Add(2 * time.Hour)})
	if _, item, err := stream.ReadFrame(proto.MaxMessage); err != nil || json.Unmarshal(item, &standing) != nil ||
		!standing.Caps.Has(access.Files) || standing.Left.Round(10*time.Minute) != 2*time.Hour {
		t.Fatalf("%s, %v", item, err)
	}
	if b.grant(); ending(t, stream) != proto.CodeAccessRevoked {
		t.Error("it did not end as revoked")
	}
}
