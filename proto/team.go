package proto

import (
	"time"

	"github.com/purserhq/purser/proto/access"
)

// The server's routes, relative to its URL. All but RouteJoin take "Authorization: Bearer TOKEN":
// a machine's token on RouteLink and a device's everywhere else. Bodies are JSON, and a failure is
// an HTTP error status with a Failure. A route marked WebSocket carries a byte stream in binary
// messages. {ref} is a name or an id.
//
// When a change to who may do what is answered, every machine that is online enforces it.
const (
	RouteJoin    = "/v1/join"    // POST JoinRequest → Joined
	RouteInvites = "/v1/invites" // POST InviteRequest → Invite; GET → []Invite, without codes; DELETE …/{id} → Invite
	RouteMe      = "/v1/me"      // GET → Member
	// GET → []Member; PATCH …/{ref} MemberChange → Member; DELETE …/{ref} → Member. A member may
	// delete themselves. One who keeps machines is deleted only with ?machines=remove.
	RouteMembers = "/v1/members"
	// GET → []Group; POST GroupChange → Group; PATCH …/{ref} GroupChange → Group; DELETE …/{ref} → Group
	RouteGroups = "/v1/groups"
	// GET → []Device, the caller's own or for an admin ?member={ref}; DELETE …/{id, or the name of one's own} → Device
	RouteDevices = "/v1/devices"
	// GET → []Machine; PATCH …/{ref} MachineChange → Machine; DELETE …/{ref} → Machine
	RouteMachines = "/v1/machines"
	// GET → []Pane, as the machines last reported them. With ?as={ref}, the panes of the caller's own
	// machines as that member sees them.
	RoutePanes = "/v1/panes"
	// GET → []Chat, as the machines last reported them.
	RouteChats = "/v1/chats"
	// GET → []Grant; POST GrantRequest → Grant; PATCH …/{id} GrantChange → Grant; DELETE …/{id} → Grant
	RouteGrants = "/v1/grants"
	// GET → []AccessRequest; POST GrantRequest, without To → AccessRequest; POST …/{id} GrantChange
	// approves → Grant; DELETE …/{id} denies or withdraws → AccessRequest
	RouteRequests = "/v1/requests"
	// GET ?machine={ref}&on={target}&as={ref} → []Reach. Without machine and on, as is needed, and the
	// answer is all that they reach.
	RouteAccess = "/v1/access"
	// GET ?since_s=&who=&pane=&before=&limit=, as in audit.Query → []audit.Entry, oldest first. Admins
	// get the whole team's, and others what concerns them or a machine that they keep.
	RouteAudit = "/v1/audit"
	// GET ?after={seq} → []string: the next lines of the team's chain, as stored; none at its end. For admins.
	RouteAuditLines = "/v1/audit-lines"
	// GET …/{machine ref} → []audit.Head: that machine's anchors, for whoever holds operate on it.
	RouteAnchors = "/v1/anchors"
	RouteWatch   = "/v1/watch" // WebSocket: a line of JSON for each FleetUpdate
	RouteRelay   = "/v1/relay" // …/{machine ref}; WebSocket: one stream to that daemon
	RouteLink    = "/v1/link"  // WebSocket: a machine's link; see uplink.go
)

// HeaderNow holds the server's clock in every answer, as RFC 3339, so that a client whose own is
// wrong can still tell how long a grant has left.
const HeaderNow = "Purser-Now"

// Failure is the body of an HTTP error, and what a command prints when it fails with --json.
type Failure struct {
	Error *Error `json:"error"`
}

// Endpoint says where a server is and how to know it.
type Endpoint struct {
	URL string `json:"url"`
	// Pin is the SHA-256 of a self-signed server's public key (its SubjectPublicKeyInfo), in hex.
	Pin string `json:"pin,omitempty"`
}

// Role says what a member may do to the team. By itself it opens no machine.
type Role string

// The roles.
const (
	RoleOwner  Role = "owner"
	RoleAdmin  Role = "admin"
	RoleMember Role = "member"
)

// Manages reports whether the role manages members and groups, and can revoke any grant and remove any machine.
func (r Role) Manages() bool { return r == RoleOwner || r == RoleAdmin }

// Member is a person in a team.
type Member struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Deactivated says that none of their devices is admitted, and that they count in no group.
	Deactivated bool `json:"deactivated"`
}

// MemberChange changes a member; what is left out stays. Only an owner changes an owner or makes
// one, and the team always keeps an active owner. Deactivating ends the member's own grants,
// requests and unused codes, which reactivating does not bring back.
type MemberChange struct {
	Name        string `json:"name,omitempty"`
	Role        Role   `json:"role,omitempty"`
	Deactivated *bool  `json:"deactivated,omitempty"`
}

// Group is a set of members that can hold grants. Every member can see the groups.
type Group struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Members holds names.
	Members []string `json:"members"`
}

// GroupChange makes or changes a group, whole or not at all. Only an owner or admin may.
type GroupChange struct {
	Name   string   `json:"name,omitempty"`
	Add    []string `json:"add,omitempty"`
	Remove []string `json:"remove,omitempty"`
}

// Device is one of a member's credentials.
type Device struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Member string `json:"member"`
	// Current marks the one that the caller is using.
	Current   bool      `json:"current"`
	CreatedAt time.Time `json:"created_at"`
	// LastUsed is right to within a few minutes.
	LastUsed time.Time `json:"last_used,omitzero"`
}

// JoinRequest spends a code. It succeeds whole or leaves the code unspent.
type JoinRequest struct {
	// Secret is the secret part of the code.
	Secret string `json:"secret"`
	// As is the name the person asks for. An invitation that names its holder allows no other.
	As string `json:"as,omitempty"`
	// DefaultName is used when neither the invitation nor As gives a name.
	DefaultName string `json:"default_name,omitempty"`
	// Device is a name for the new credential. The server adds a number if the member has one of that name.
	Device string `json:"device,omitempty"`
	// Machine is the name to enrol this machine under; empty enrols none.
	Machine string `json:"machine,omitempty"`
	// AnyMachineName lets the server add a number to Machine if the name is taken.
	AnyMachineName bool `json:"any_machine_name,omitempty"`
}

// Joined holds the credentials that a code was exchanged for.
type Joined struct {
	Team string `json:"team"`
	// Member, Device and Token are absent for a code that only enrols a machine.
	Member *Member `json:"member,omitempty"`
	Device *Device `json:"device,omitempty"`
	Token  string  `json:"token,omitempty"`
	// Machine is absent if none was enrolled. The caller fills in its Server.
	Machine *Enrolment `json:"machine,omitempty"`
}

// InviteRequest asks for a code.
type InviteRequest struct {
	// Name and Role describe a new member; only an owner or admin may invite one.
	Name string `json:"name,omitempty"`
	Role Role   `json:"role,omitempty"`
	// Machine asks instead for a code that enrols Uses machines (default 1) of the caller's.
	Machine bool `json:"machine,omitempty"`
	Uses    int  `json:"uses,omitempty"`
	// Device asks instead for a code that signs one more device in as the caller. Nobody can make one
	// for another member, since it opens all their machines.
	Device bool `json:"device,omitempty"`
	// TTLSeconds is how long the code works; 0 means DefaultInviteTTL.
	TTLSeconds float64 `json:"ttl_s,omitempty"`
}

// Lifetimes.
const (
	DefaultInviteTTL = 24 * time.Hour
	DefaultGrantTTL  = time.Hour
	// RequestTTL is how long a request for access waits for its answer.
	RequestTTL = 24 * time.Hour
)

// Invite is a code to hand to someone. Its maker, owners and admins can list and cancel it.
type Invite struct {
	ID string `json:"id"`
	// Code is given once, when it is made.
	Code string `json:"code,omitempty"`
	// Kind is "member", "machine" or "device".
	Kind string `json:"kind"`
	By   string `json:"by"`
	Name string `json:"name,omitempty"`
	Role Role   `json:"role,omitempty"`
	// Uses is how many are left.
	Uses      int       `json:"uses"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Machine is a machine in a team. A member sees those that they keep or hold a grant on; an owner
// or admin sees all, though not their panes.
type Machine struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Online bool   `json:"online"`
	// Custodian is the name of the member who keeps it.
	Custodian string `json:"custodian"`
	Version   string `json:"version"`
	OS        string `json:"os"`
	// LastSeen is when its link last came up or went down.
	LastSeen time.Time `json:"last_seen,omitzero"`
	// Vitals are zero while it is offline.
	Vitals
	// Mine says that the caller is the custodian.
	Mine bool `json:"mine"`
	// Caps is what the caller holds on the machine as a whole.
	Caps access.Caps `json:"caps"`
	// Facts are as the machine last reported them. Only its custodian is told of HoldsCredential.
	Facts
	// TransferTo names who is to be its custodian, once that is confirmed on the machine.
	TransferTo string `json:"transfer_to,omitempty"`
}

// MachineChange changes a machine; what is left out stays. Its custodian, an owner or an admin may.
type MachineChange struct {
	Name string `json:"name,omitempty"`
	// TransferTo proposes a member as its custodian, which changes nothing until it is confirmed on the
	// machine. An empty name withdraws the proposal.
	TransferTo *string `json:"transfer_to,omitempty"`
}

// FleetUpdate changes a caller's picture of the fleet. A stream begins with the whole picture, up to the first update
// without More. Absent parts are unchanged.
type FleetUpdate struct {
	// More says that the next update follows at once, with other machines.
	More bool `json:"more,omitempty"`
	// Machines are new or changed; Gone holds the ids of those no longer visible, with their panes.
	Machines []Machine `json:"machines,omitempty"`
	Gone     []string  `json:"gone,omitempty"`
	// Panes is keyed by machine id.
	Panes map[string]PaneUpdate `json:"panes,omitempty"`
	// These are keyed likewise, and replace that machine's list. A request can be for a machine that is not visible.
	Chats    map[string][]Chat          `json:"chats,omitempty"`
	Grants   map[string][]Grant         `json:"grants,omitempty"`
	Requests map[string][]AccessRequest `json:"requests,omitempty"`
	// These replace the whole list.
	Members *[]Member `json:"members,omitempty"`
	Groups  *[]Group  `json:"groups,omitempty"`
}
