package proto

import (
	"time"

	"github.com/purserhq/purser/proto/access"
)

// The server's routes, relative to its URL. All but RouteJoin take "Authorization: Bearer TOKEN":
// a machine's token on RouteLink and a member's everywhere else. Bodies are JSON, and a failure is
// an HTTP error status with a Failure. A route marked WebSocket carries a byte stream in binary
// messages.
const (
	RouteJoin     = "/v1/join"     // POST JoinRequest → Joined
	RouteInvites  = "/v1/invites"  // POST InviteRequest → Invite
	RouteMembers  = "/v1/members"  // GET → []Member
	RouteMachines = "/v1/machines" // GET → []Machine
	RoutePanes    = "/v1/panes"    // GET → []Pane, as the machines last reported them
	RouteGrants   = "/v1/grants"   // GET → []Grant; POST GrantRequest → Grant; DELETE …/{id} → Grant
	RouteWatch    = "/v1/watch"    // WebSocket: a line of JSON for each FleetUpdate
	RouteRelay    = "/v1/relay"    // …/{machine name or id}; WebSocket: one stream to that daemon
	RouteLink     = "/v1/link"     // WebSocket: a machine's link; see uplink.go
)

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

// Member is a person in a team.
type Member struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	Role Role   `json:"role"`
}

// JoinRequest spends a code. It succeeds whole or leaves the code unspent.
type JoinRequest struct {
	// Secret is the secret part of the code.
	Secret string `json:"secret"`
	// As is the name the person asks for. An invitation that names its holder allows no other.
	As string `json:"as,omitempty"`
	// DefaultName is used when neither the invitation nor As gives a name.
	DefaultName string `json:"default_name,omitempty"`
	// Machine is the name to enrol this machine under; empty enrols none.
	Machine string `json:"machine,omitempty"`
	// AnyMachineName lets the server add a number to Machine if the name is taken.
	AnyMachineName bool `json:"any_machine_name,omitempty"`
}

// Joined holds the credentials that a code was exchanged for.
type Joined struct {
	Team string `json:"team"`
	// Member and Token are absent for a code that only enrols a machine.
	Member *Member `json:"member,omitempty"`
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
	// TTLSeconds is how long the code works; 0 means DefaultInviteTTL.
	TTLSeconds float64 `json:"ttl_s,omitempty"`
}

// Default lifetimes.
const (
	DefaultInviteTTL = 24 * time.Hour
	DefaultGrantTTL  = time.Hour
)

// Invite is a code to hand to someone.
type Invite struct {
	Code      string    `json:"code"`
	Name      string    `json:"name,omitempty"`
	Role      Role      `json:"role,omitempty"`
	Uses      int       `json:"uses"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Machine is a machine in a team. A member sees those that they keep or hold a grant on; an owner
// or admin sees all, though not their panes.
type Machine struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Online bool   `json:"online"`
	// Custodian is the name of the member who enrolled it.
	Custodian string `json:"custodian"`
	Version   string `json:"version"`
	OS        string `json:"os"`
	// LastSeen is when its link last came up or went down.
	LastSeen time.Time `json:"last_seen,omitzero"`
	// Mine says that the caller is the custodian.
	Mine bool `json:"mine"`
	// Caps is what the caller holds on the machine as a whole.
	Caps access.Caps `json:"caps"`
}

// GrantRequest asks for a grant. Only the machine's custodian may.
type GrantRequest struct {
	// Machine is a name or an id.
	Machine string `json:"machine"`
	// To is "user:NAME", or a bare name.
	To   string      `json:"to"`
	Caps access.Caps `json:"caps"`
	// On names a pane by its id.
	On access.Target `json:"on"`
	// TTLSeconds is how long it lasts; 0 means DefaultGrantTTL, unless Forever.
	TTLSeconds float64 `json:"ttl_s,omitempty"`
	Forever    bool    `json:"forever,omitempty"`
	History    bool    `json:"history,omitempty"`
}

// Grant is a live grant. Its holder, the machine's custodian, owners and admins can see and revoke it.
type Grant struct {
	ID        string `json:"id"`
	Machine   string `json:"machine"`
	MachineID string `json:"machine_id"`
	// To is "user:NAME", and By the name of the member who made the grant.
	To   string        `json:"to"`
	By   string        `json:"by"`
	Caps access.Caps   `json:"caps"`
	On   access.Target `json:"on"`
	// PaneName is the present name of the pane in On, if the caller may see it.
	PaneName  string    `json:"pane_name,omitempty"`
	History   bool      `json:"history"`
	CreatedAt time.Time `json:"created_at"`
	// ExpiresAt is nil for a grant that never ends.
	ExpiresAt *time.Time `json:"expires_at"`
}

// FleetUpdate changes a caller's picture of the fleet. The first one on a stream is the whole
// picture. Absent parts are unchanged.
type FleetUpdate struct {
	// Machines are new or changed; Gone holds the ids of those no longer visible, with their panes.
	Machines []Machine `json:"machines,omitempty"`
	Gone     []string  `json:"gone,omitempty"`
	// Panes is keyed by machine id.
	Panes map[string]PaneUpdate `json:"panes,omitempty"`
	// Grants and Members each replace the whole list.
	Grants  *[]Grant  `json:"grants,omitempty"`
	Members *[]Member `json:"members,omitempty"`
}
