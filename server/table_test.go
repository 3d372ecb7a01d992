package server

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/access"
)

// world has one of everything, on the machine "lab", which cam keeps.
type world struct {
	*fixture
	tokens                                          map[string]string
	pane                                            access.Target
	invite, device, grantID, requestID, publication string
	session, ingest, binding                        string
}

// The members who call in the table, and those whom no member's route admits.
var (
	insiders  = []string{"stranger", "holder", "custodian", "admin", "owner"}
	outsiders = []string{"nobody", "guesser", "machine", "deactivated", "revoked"}
)

func newWorld(t *testing.T) *world {
	f := startFixture(t)
	f.clock.freeze()
	cam, hal, dee := f.keeper("cam", "lab"), f.add("hal", proto.RoleMember), f.add("dee", proto.RoleOwner)
	lost, panes := cam.another("lost"), newPanes("build")
	w := &world{fixture: f, pane: access.Pane(panes[0].ID), device: cam.Device.ID, tokens: map[string]string{
		"stranger": f.add("sam", proto.RoleMember).Token, "holder": hal.Token, "custodian": cam.Token,
		"admin": f.add("ada", proto.RoleAdmin).Token, "owner": f.ann.Token,
		"guesser": "purser_member_wrong", "machine": cam.Machine.Token, "deactivated": dee.Token, "revoked": lost.Token,
	}}
	must(f.ann.setActive("dee", false))
	must(cam.revokeDevice("lost"))
	must(f.ann.addGroup("ops"))
	w.invite = must(cam.invite(proto.InviteRequest{Machine: true})).ID
	w.grantID = must(cam.grant(proto.GrantRequest{Machine: "lab", To: "hal", Caps: access.Observe, On: w.pane})).ID
	w.requestID = must(hal.request(proto.GrantRequest{Machine: "lab", Caps: access.Control, On: w.pane})).ID
	must(ask[proto.App](f.ann.api(), http.MethodPost, proto.RouteApps, app("work")))
	w.publication = must(cam.publish(app("work").Issuer, w.pane, "r1")).ID
	lab := cam.host(panes...)
	lab.report(proto.Report{Chats: &[]proto.Chat{{ID: proto.NewID('c'), Name: "fix"}}})
	w.session = lab.shelf().add(f.session("Fix it", "hello"))
	must(cam.shareSession(w.session, proto.SessionShareRequest{To: "hal"}))
	w.ingest, w.binding = cam.ingestToken(false).ID, must(cam.bind(w.session, app("work").Issuer, "helper")).ID
	for seen := cam.watch(); len(seen.last.Chats) == 0; {
		seen.next()
	}
	return w
}

func app(name string) proto.AppRequest {
	return proto.AppRequest{Name: name, Issuer: "https://" + name + ".example", Scopes: []string{proto.ScopeSurfaces, proto.ScopeSessions}}
}

// routeCase is a good request, and what each insider gets for it.
type routeCase struct {
	arg  string
	body any
	// want has a letter for each insider: . for success, or the code's: d denied, n not found, i invalid,
	// u unauthenticated, m a malformed token.
	want string
	// shows, for a listing, has a letter for each insider: + if it is not empty.
	shows string
}

func (w *world) cases() map[string]routeCase {
	return map[string]routeCase{
		"POST /v1/join":        {body: proto.JoinRequest{}, want: "uuuuu"}, // no token stands in for a code
		"GET /v1/invites":      {want: ".....", shows: "--+++"},
		"POST /v1/invites":     {body: proto.InviteRequest{Name: "new"}, want: "ddd.."},
		"DELETE /v1/invites/":  {arg: w.invite, want: "nn..."},
		"GET /v1/me":           {want: "....."},
		"GET /v1/members":      {want: ".....", shows: "+++++"},
		"PATCH /v1/members/":   {arg: "hal", body: proto.MemberChange{Role: proto.RoleAdmin}, want: "ddd.."},
		"DELETE /v1/members/":  {arg: "hal", want: "d.d.."},
		"GET /v1/groups":       {want: ".....", shows: "+++++"},
		"POST /v1/groups":      {body: proto.GroupChange{Name: "new"}, want: "ddd.."},
		"PATCH /v1/groups/":    {arg: "ops", body: proto.GroupChange{Add: []string{"sam"}}, want: "ddd.."},
		"DELETE /v1/groups/":   {arg: "ops", want: "ddd.."},
		"GET /v1/devices":      {arg: "?member=cam", want: "dd..."},
		"DELETE /v1/devices/":  {arg: w.device, want: "nn..."},
		"GET /v1/machines":     {want: ".....", shows: "-++++"},
		"PATCH /v1/machines/":  {arg: "lab", body: proto.MachineChange{TransferTo: new("hal")}, want: "nd..."},
		"DELETE /v1/machines/": {arg: "lab", want: "nd..."},
		"GET /v1/chats":        {want: ".....", shows: "--+--"},
		"GET /v1/panes":        {want: ".....", shows: "-++--"},
		"GET /v1/grants":       {want: ".....", shows: "-++++"},
		"POST /v1/grants":      {body: proto.GrantRequest{Machine: "lab", To: "sam", Caps: access.View, On: w.pane}, want: "nd.dd"},
		"PATCH /v1/grants/":    {arg: w.grantID, body: proto.GrantChange{Caps: access.Control}, want: "nd.dd"},
		"DELETE /v1/grants/":   {arg: w.grantID, want: "n...."},
		"GET /v1/requests":     {want: ".....", shows: "-++--"},
		"POST /v1/requests":    {body: proto.GrantRequest{Machine: "lab", Caps: access.Interact, On: w.pane}, want: "n.inn"},
		"POST /v1/requests/":   {arg: w.requestID, want: "nd.nn"},
		"DELETE /v1/requests/": {arg: w.requestID, want: "n..nn"},
		"GET /v1/access":       {arg: "?machine=lab&as=hal&on=" + string(w.pane), want: "n....", shows: " ++++"},
		"GET /v1/audit":        {arg: "?pane=" + strings.TrimPrefix(string(w.pane), "pane:"), want: ".....", shows: "-++++"},
		"GET /v1/audit-lines":  {want: "ddd.."},
		"GET /v1/anchors/":     {arg: "lab", want: "nd.dd"},
		"GET /v1/watch":        {want: "....."},
		"GET /v1/relay/":       {arg: "lab", want: "n..dd"},
		"GET /v1/peer":         {want: "uuuuu"},
		"GET /v1/link":         {want: "uuuuu"},

		"POST /v1/share-links": {body: proto.LinkRequest{Machine: "lab", On: w.pane}, want: "nd.dd"},
		"GET /v1/apps":         {want: ".....", shows: "+++++"},
		"POST /v1/apps":        {body: app("new"), want: "ddd.."},
		"DELETE /v1/apps/":     {arg: "work", want: "ddd.."},
		"GET /v1/publications": {want: ".....", shows: "--+++"},
		"POST /v1/guest":       {want: "mmmmm"},
		"GET /v1/guest/stream": {want: "mmmmm"},
		"GET /healthz":         {want: "....."},
		"GET /readyz":          {want: "....."},
		"GET /view":            {want: "....."},
		"GET /view/":           {arg: "main.js", want: "....."},

		"GET /v1/sessions":                            {want: "....."},
		"GET /v1/sessions/":                           {arg: w.session, want: "n..nn"},
		"DELETE /v1/sessions/":                        {arg: w.session, want: "nd..."},
		"GET /v1/usage":                               {want: ".....", shows: "-++--"},
		"GET /v1/retention":                           {want: "....."},
		"PUT /v1/retention":                           {body: proto.Retention{Seconds: 1e6}, want: "ddd.."},
		"GET /v1/ingest-tokens":                       {want: ".....", shows: "--+++"},
		"POST /v1/ingest-tokens":                      {body: proto.IngestRequest{Name: "all", Team: true}, want: "ddd.."},
		"DELETE /v1/ingest-tokens/":                   {arg: w.ingest, want: "nn..."},
		"POST /v1/logs":                               {want: "uuuuu"},
		"POST /v1/metrics":                            {want: "uuuuu"},
		"POST /v1/traces":                             {want: "uuuuu"},
		"GET /v1/bindings":                            {want: ".....", shows: "--+++"},
		"POST /v1/bindings":                           {body: proto.BindRequest{Session: w.session, Issuer: app("work").Issuer, Room: "r1", Conversation: "c"}, want: "nd.nn"},
		"DELETE /v1/bindings/":                        {arg: w.binding, want: "nn..."},
		"GET /v1/bound":                               {want: "mmmmm"},
		"GET /v1/bound/events":                        {want: "mmmmm"},
		"POST /v1/bound/turns":                        {want: "mmmmm"},
		"GET /v1/sessions/{session}/records":          {want: "n..nn"},
		"GET /v1/sessions/{session}/native":           {want: "nd.nn"},
		"POST /v1/sessions/{session}/shares":          {body: proto.SessionShareRequest{To: "sam"}, want: "nd.nn"},
		"DELETE /v1/sessions/{session}/shares":        {want: "nd..."},
		"GET /v1/machines/{machine}/publications":     {want: "n....", shows: " -+++"},
		"POST /v1/machines/{machine}/publications":    {body: proto.PublishRequest{On: w.pane, Issuer: app("work").Issuer, Room: "r2"}, want: "nd.dd"},
		"PATCH /v1/machines/{machine}/publications/":  {arg: w.publication, body: proto.Surface{Key: "k"}, want: "nn.dd"},
		"DELETE /v1/machines/{machine}/publications/": {arg: w.publication, want: "nn..."},
	}
}

func (w *world) call(r route, caller string) (answer json.RawMessage, err error) {
	c, server := w.cases()[r.method+" "+r.path], w.as(w.tokens[caller])
	path := strings.NewReplacer("{machine}", "lab", "{session}", w.session).Replace(r.path) + c.arg
	if r.path == proto.RouteWatch || r.path == proto.RouteLink || r.path == proto.RouteRelay+"/" || r.path == proto.RouteSessionNative {
		return nil, failure(dial(w.t, server, path))
	} else if r.needs == ingestToken { // whose refusals are OTLP's
		same(w.t, w.report(path, w.tokens[caller], "application/json", "", "{}").status, http.StatusUnauthorized)
		return nil, proto.Errorf(proto.CodeUnauthenticated, "as it says")
	}
	if r.needs == nothing { // which are not JSON
		same(w.t, w.fetch(r.method, r.path+c.arg, nil).status, http.StatusOK)
		return nil, nil
	}
	return ask[json.RawMessage](server, r.method, path, c.body)
}

func TestEveryRouteForEveryCaller(t *testing.T) {
	t.Parallel()
	codes := map[byte]proto.Code{'d': proto.CodeDenied, 'n': proto.CodeNotFound, 'i': proto.CodeInvalid, 'u': proto.CodeUnauthenticated, 'm': proto.CodeMalformedToken}
	w := newWorld(t)
	routes, head := w.server.routes, w.ann.verify()
	same(t, len(routes), len(w.cases()))
	for _, r := range routes {
		c, listed := w.cases()[r.method+" "+r.path]
		if !listed {
			t.Fatalf("%s %s has no refusal case", r.method, r.path)
		}
		for i, caller := range append(insiders, outsiders...) {
			want := proto.CodeUnauthenticated
			if i < len(insiders) {
				want = codes[c.want[i]]
			} else if r.needs != memberToken && r.needs != machineToken { // a credential means nothing there
				want = codes[c.want[0]]
			} else if caller == "machine" && r.needs == machineToken {
				continue // which would take the place of the link that the other cases need
			}
			w.clock.skip(3 * time.Second) // forgives one bad credential
			answer, err := w.call(r, caller)
			if got := proto.CodeOf(err); got != want {
				t.Errorf("%s %s as %s: got %q (%v), want %q", r.method, r.path, caller, got, err, want)
			}
			if err == nil && c.shows != "" && (string(answer) != "[]") != (c.shows[i] == '+') {
				t.Errorf("%s %s as %s: got %s", r.method, r.path, caller, answer)
			}
			changed := w.ann.audit("limit=1")[0].Seq != head.Seq
			if changed != (err == nil && r.method != http.MethodGet) {
				t.Errorf("%s %s as %s: %v, yet logged is %v", r.method, r.path, caller, cmp.Or(proto.CodeOf(err), "done"), changed)
			}
			if changed {
				w.stop()
				w = newWorld(t)
			}
		}
	}
	refused(t, w.server.gate(&call{r: &http.Request{Host: "localhost"}}, ""), proto.CodeDenied, "admits nobody")
}
