package server

import (
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
	"github.com/purserhq/purser/proto/audit"
)

func groupText(g proto.Group) string { return g.Name + "=" + strings.Join(g.Members, ",") }

func TestAGroupChangesWholeOrNotAtAll(t *testing.T) {
	f := newStillFixture(t)
	w := f.add("bob", proto.RoleMember).watch()
	refused(t, failure(f.ann.changeGroup("ops", proto.GroupChange{})), proto.CodeNotFound, "purser groups")
	refused(t, failure(f.ann.addGroup("")), proto.CodeInvalid)
	refused(t, failure(f.ann.addGroup("ops", "ann", "bbo")), proto.CodeNotFound, "did you mean bob?")
	same(t, groupText(must(f.ann.addGroup("ops", "user:BOB", "ann", "bob"))), "ops=ann,bob")
	same(t, names(*w.next().Groups, groupText), "ops=ann,bob")

	must(f.ann.addGroup("dev"))
	refused(t, failure(f.ann.addGroup("OPS")), proto.CodeExists)
	refused(t, failure(f.ann.changeGroup("opps", proto.GroupChange{})), proto.CodeNotFound, "did you mean ops?")
	refused(t, failure(f.ann.changeGroup("ops", proto.GroupChange{Name: "dev"})), proto.CodeExists)
	refused(t, failure(f.ann.changeGroup("ops", proto.GroupChange{Name: "sre", Remove: []string{"ann", "zed"}})), proto.CodeNotFound)
	refused(t, failure(f.ann.changeGroup("dev", proto.GroupChange{Add: []string{"bob"}, Remove: []string{"bob"}})), proto.CodeInvalid, "both")
	same(t, names(f.ann.groups(), groupText), "dev= ops=ann,bob")
	same(t, groupText(must(f.ann.changeGroup("group:ops", proto.GroupChange{Name: "sre", Remove: []string{"ann"}}))), "sre=bob")
}

func TestAGroupsGrantsFollowItsMembers(t *testing.T) {
	f := newStillFixture(t)
	bob, ada, h := f.add("bob", proto.RoleMember), f.add("ada", proto.RoleAdmin), f.ann.host()
	ops := must(ada.addGroup("ops", "bob"))
	must(ada.addGroup("bob", "ada"))
	same(t, h.latest().Version, 1) // neither holds anything here
	same(t, must(f.ann.revoke(f.ann.share("bob", access.View, access.Machine).ID)).To, "user:bob")
	g := f.ann.share("ops", access.Observe, access.AllPanes)
	same(t, len(h.latest().Policy.Groups) == 1 && h.latest().Policy.Groups[ops.ID][0] == bob.Member.ID, true)
	same(t, bob.grants()[0].To, "group:ops")
	refused(t, failure(bob.revoke(g.ID)), proto.CodeDenied, "group:ops", "ask ann")

	caller := must(bob.relay("desk"))
	stream, _ := h.accept()
	must(ada.changeGroup("ops", proto.GroupChange{Name: "sre", Add: []string{"ada"}, Remove: []string{"bob"}}))
	same(t, h.latest().Policy.Grants[0].ToName+" "+strings.Join(h.latest().Policy.Groups[ops.ID], " "), "group:sre "+ada.Member.ID)
	f.cutOff(caller, stream)
	says(t, f.ann.logged(audit.GroupChanged), "ada: ada added themselves to group:sre")
	says(t, bob.logged(audit.GroupChanged), "ada: bob removed from group:sre")

	must(remove[proto.Group](ada, proto.RouteGroups, "sre"))
	same(t, len(h.latest().Policy.Grants)+len(h.latest().Policy.Groups), 0)
	same(t, h.latest().Actors[g.ID], "ada")
	f.clock.skip(5 * time.Minute)
	next := f.ann.share("group:bob", access.View, access.Machine)
	same(t, len(h.latest().Actors) == 1 && h.latest().Actors[next.ID] == "ann", true)
}
