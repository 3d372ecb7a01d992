package proto

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/purserhq/purser/proto/access"
)

// Lifetime is how long a grant lasts, from the moment that it is made or changed.
type Lifetime struct {
	TTLSeconds float64 `json:"ttl_s,omitempty"`
	Forever    bool    `json:"forever,omitempty"`
}

// ParseLifetime reads a length of time, or "never".
func ParseLifetime(s string) (Lifetime, error) {
	if strings.EqualFold(strings.TrimSpace(s), "never") {
		return Lifetime{Forever: true}, nil
	}
	length, err := ParseDuration(s)
	return Lifetime{TTLSeconds: length.Seconds()}, err
}

// Text is what ParseLifetime reads. The zero Lifetime is the default.
func (l Lifetime) Text() string {
	if l.Forever {
		return "never"
	} else if l.TTLSeconds == 0 {
		return FormatDuration(DefaultGrantTTL)
	}
	return FormatDuration(time.Duration(l.TTLSeconds * float64(time.Second)))
}

// GrantRequest makes a grant, which only the machine's custodian may; or it asks them for one.
type GrantRequest struct {
	// Machine is a name or an id.
	Machine string `json:"machine"`
	// To is "user:NAME", "group:NAME", or a bare name, which is a member's if there is such a member.
	To   string      `json:"to,omitempty"`
	Caps access.Caps `json:"caps"`
	// On names a pane or chat by its id. Conversation is the one that the chat is showing; without it, the
	// server takes the one that it last heard of, when the grant is made.
	On           access.Target `json:"on"`
	Conversation string        `json:"conversation,omitempty"`
	// Lifetime is DefaultGrantTTL if it is zero.
	Lifetime
	History bool `json:"history,omitempty"`
	// Note is a few words from someone who is asking, of at most MaxTitle bytes.
	Note string `json:"note,omitempty"`
}

// GrantChange changes a grant in place, or a request as it is approved. What is left out stays. Only
// the machine's custodian may.
type GrantChange struct {
	Caps access.Caps `json:"caps,omitempty"`
	Lifetime
	History *bool `json:"history,omitempty"`
}

// Grant is a live grant. Its holders, the machine's custodian, owners and admins can see it. All of
// them can revoke it, but for a member of the group that holds it.
type Grant struct {
	ID        string `json:"id"`
	Machine   string `json:"machine"`
	MachineID string `json:"machine_id"`
	// To is "user:NAME" or "group:NAME", and By the name of the member who made the grant.
	To   string        `json:"to"`
	By   string        `json:"by"`
	Caps access.Caps   `json:"caps"`
	On   access.Target `json:"on"`
	// PaneName is the present name of the pane or chat in On, if the caller may see it.
	PaneName string `json:"pane_name,omitempty"`
	// Stale says that the chat in On has left the conversation that was shared, so that this reaches nothing.
	Stale     bool      `json:"stale,omitempty"`
	History   bool      `json:"history"`
	CreatedAt time.Time `json:"created_at,omitzero"`
	// ExpiresAt is nil for a grant that never ends.
	ExpiresAt *time.Time `json:"expires_at"`
}

// Holder is a grant's To as people say it: a member's bare name, or "group:NAME".
func Holder(to string) string { return strings.TrimPrefix(to, "user:") }

// AccessRequest is a member's request for a grant, which they and the machine's custodian can see.
// It never changes: asking again for the same target replaces it with another id.
type AccessRequest struct {
	ID        string `json:"id"`
	Machine   string `json:"machine"`
	MachineID string `json:"machine_id"`
	// From is the member's name, and FromID their id.
	From   string        `json:"from"`
	FromID string        `json:"from_id"`
	Caps   access.Caps   `json:"caps"`
	On     access.Target `json:"on"`
	// PaneName is the present name of the pane in On.
	PaneName string `json:"pane_name,omitempty"`
	// Lifetime starts when the request is approved.
	Lifetime
	History   bool      `json:"history"`
	Note      string    `json:"note,omitempty"`
	CreatedAt time.Time `json:"created_at"`
}

// String says who asks for what, and all that approving would give.
func (r AccessRequest) String() string {
	s := fmt.Sprintf("%s asks for %s on %s", r.From, r.Caps.Strongest(), r.On.WithPane(r.PaneName))
	if r.Forever {
		s += " with no end"
	} else {
		s += " for " + r.Text()
	}
	if r.History {
		s += ", with history"
	}
	return s
}

// Reach is one way in which one member can reach a target. The machine's custodian, owners and
// admins are shown every Reach; anyone else only their own and the custodian's.
type Reach struct {
	Who     string `json:"who"`
	Machine string `json:"machine"`
	// Caps is all that this gives them on the target, under the machine's ceiling.
	Caps access.Caps `json:"caps"`
	// Through is "custodian", or the To of the grant whose id is Grant and whose target is On.
	Through  string        `json:"through"`
	Grant    string        `json:"grant,omitempty"`
	On       access.Target `json:"on"`
	PaneName string        `json:"pane_name,omitempty"`
	History  bool          `json:"history"`
	// ExpiresAt is nil if it does not end.
	ExpiresAt *time.Time `json:"expires_at"`
}

// ThroughCustody is the Through of a machine's custodian.
const ThroughCustody = "custodian"

// Warnings returns what the custodian should know before giving who these capabilities on m.
func (m Machine) Warnings(who string, caps access.Caps, on access.Target) []string {
	var warnings []string
	kind, _ := on.Split()
	given := caps.Implied() & m.Ceiling
	shell := given.Has(access.Control) && (!on.Product() || kind == BrowserKind)
	if shell && kind == BrowserKind {
		warnings = append(warnings, fmt.Sprintf("control of a browser is as good as a shell as this user: %s gets its logins, and through it your files and local ports on %s", who, m.Name))
	} else if shell {
		warnings = append(warnings, fmt.Sprintf("control is a shell as this user: %s can do all that you can on %s", who, m.Name))
	} else if kind == access.KindRoot && given.Has(access.Files) {
		warnings = append(warnings, fmt.Sprintf("files on anything that this user later runs is a shell on %s for %s", m.Name, who))
	}
	if kind == access.KindRuntime && given.Has(access.Interact) {
		warnings = append(warnings, fmt.Sprintf("%s's prompts run with the agent's own permissions: whatever it may do on %s without asking, they can have it do", who, m.Name))
	}
	if shell && m.HoldsCredential {
		warnings = append(warnings, fmt.Sprintf("%s also holds a member's credential, which is within reach of that shell", m.Name))
	}
	if over := caps &^ m.Ceiling; over != 0 {
		warnings = append(warnings, fmt.Sprintf("remote.ceiling on %s keeps %s from taking effect", m.Name, over))
	}
	if on.Product() && !slices.Contains(m.Kinds, kind) {
		warnings = append(warnings, fmt.Sprintf("no product on %s serves the kind %q now, so this reaches nothing until one does", m.Name, kind))
	}
	return warnings
}
