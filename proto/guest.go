package proto

import (
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/purserhq/purser/proto/access"
)

// The server's routes for guests: people outside the team, who hold a link's token or a workplace's.
const (
	RouteShareLinks = "/v1/share-links" // POST LinkRequest → Link
	// RouteView is the browser viewer, and takes no credential. The page reads the token from its own fragment.
	RouteView = "/view"
	// These two take a guest's token, and ?browser= with any id that the browser made up.
	RouteGuest = "/v1/guest" // POST → Admission
	// RouteGuestStream is a WebSocket: one stream to the daemon. A browser, which cannot set a header there,
	// offers the subprotocols GuestProtocol and GuestTokenPrefix+TOKEN.
	RouteGuestStream = "/v1/guest/stream"
	RouteApps        = "/v1/apps" // GET → []App; POST AppRequest → App; DELETE …/{ref} → App
	// RoutePublications, GET → []Publication, lists those on the caller's machines, or for an admin all.
	RoutePublications = "/v1/publications"
	// GET → []Publication; POST PublishRequest → Publication; PATCH …/{id} Surface → Publication; DELETE …/{id} → Publication
	RouteMachinePublications = "/v1/machines/{machine}/publications"
)

// The subprotocols of RouteGuestStream. The server chooses the first.
const (
	GuestProtocol    = "purser"
	GuestTokenPrefix = "token."
)

// HeaderClaim holds, on RouteGuest, a secret of the caller's making. If the answer that gave a control link's
// Secret is lost, the same claim gets another.
const HeaderClaim = "Purser-Claim"

// A workplace's routes, relative to its origin.
const (
	WorkplaceKeys     = "/.well-known/jwks.json"
	WorkplaceSurfaces = "/api/v3/delegated/surfaces" // POST Registration → Surface; DELETE …/{key}
	WorkplaceStatus   = "/api/v3/delegated/status"   // POST StatusQuestion → StatusAnswer
)

// Why a guest's token opens nothing, besides CodeAccessExpired, CodeAccessRevoked and CodeDenied.
const (
	CodeMalformedToken Code = "token_malformed"
	CodeForeignToken   Code = "token_foreign" // another server's, or signed by nobody whom this one trusts
	CodeClaimed        Code = "claimed"       // a control link that another browser has opened
)

// What a guest's name begins with, in a grant's To and wherever else it is shown. No member's can.
const (
	LinkHolder    = "link:"  // and the link's name
	SubjectHolder = "guest:" // and NAME@APP
)

// Bounds on guests.
const (
	// MaxBrowsers is how many can have one watch link open at once.
	MaxBrowsers = 128
	// MaxTokenLife bounds a workplace's token, and MaxToken its length.
	MaxTokenLife = 15 * time.Minute
	MaxToken     = 8 << 10
)

// LinkRequest makes a link, which only the machine's custodian may.
type LinkRequest struct {
	// Machine is a name or an id. On is one pane, by its id, or one folder.
	Machine string        `json:"machine"`
	On      access.Target `json:"on"`
	// Control lets the first browser, and no other, type in the pane or change the folder.
	Control bool `json:"control,omitempty"`
	// Name is what the team sees its guests as. The server makes one up if it is empty.
	Name string `json:"name,omitempty"`
	// Lifetime is DefaultGrantTTL if it is zero, and cannot be for ever.
	Lifetime
	History bool `json:"history,omitempty"`
}

// GuestCaps returns what a guest holds on a pane or a folder.
func GuestCaps(on access.Target, control bool) access.Caps {
	if kind, _ := on.Split(); control && kind == access.KindRoot {
		return access.Observe | access.Files
	} else if control {
		return access.Observe | access.Control
	}
	return access.Observe
}

// Link is a grant to whoever opens a URL. The URL is given once, when it is made.
type Link struct {
	Grant
	URL string `json:"url"`
	// SelfSigned says that a browser will not know the server's certificate.
	SelfSigned bool `json:"self_signed,omitempty"`
}

// Warnings says what stands between the link and its guest.
func (l Link) Warnings() []string {
	u, err := url.Parse(l.URL)
	switch {
	case err != nil:
	case IsLoopback(u.Hostname()):
		return []string{"the server is on a loopback address, so this link opens only on the server's own machine; for others, give `host` or `serve` " +
			"--listen 0.0.0.0:PORT, or a --public-url that they can reach, and share again"}
	case u.Scheme == "http":
		return []string{"the server has no TLS, so anyone on the way can read this link and all that it shows"}
	case l.SelfSigned:
		return []string{"the server's certificate is self-signed, so a browser warns before it opens this; --tls acme, or --cert and --key, avoid that"}
	}
	return nil
}

// IsLoopback reports whether a URL's host is this machine, whatever a resolver would say.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

// Admission is what a guest's token opens.
type Admission struct {
	// Grant is an id, and Machine a name.
	Grant       string        `json:"grant"`
	Machine     string        `json:"machine"`
	On          access.Target `json:"on"`
	Caps        access.Caps   `json:"caps"`
	LeftSeconds float64       `json:"left_s"`
	// Issuer is the workplace that signed the token, if one did.
	Issuer string `json:"issuer,omitempty"`
	// Secret is given once, to the first who opens a control link. From then on it works, and the link's token does not.
	Secret string `json:"secret,omitempty"`
}

// What an admin can consent to for an app.
const (
	ScopeSurfaces = "delegation.surfaces"
	ScopeSessions = "delegation.sessions"
)

// AppRequest installs a workplace, which only an owner or admin may.
type AppRequest struct {
	Name string `json:"name"`
	// Issuer is its origin: https, or on loopback http.
	Issuer string   `json:"issuer"`
	Scopes []string `json:"scopes"`
	// Strict ends its guests' access whenever it cannot be asked about them.
	Strict bool `json:"strict"`
}

// App is a workplace that the team trusts to sign tokens. Every member can list them.
type App struct {
	ID string `json:"id"`
	AppRequest
	By        string    `json:"by"`
	CreatedAt time.Time `json:"created_at"`
}

// ParseOrigin spells a workplace's origin as a browser would, or says why it cannot be one.
func ParseOrigin(raw string) (string, error) {
	u, err := url.Parse(strings.ToLower(strings.TrimSpace(raw)))
	// It is not echoed, since one that is refused may hold a password.
	if err != nil || len(raw) > MaxTitle || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || u.User != nil ||
		strings.Trim(u.Path, "/") != "" || strings.ContainsAny(raw, "?#") || strings.Trim(u.Host, "abcdefghijklmnopqrstuvwxyz0123456789.-:[]") != "" {
		return "", Errorf(CodeInvalid, "a workplace is named by its origin alone, in ASCII, with no path or wildcard; give one like https://work.example.com")
	}
	if u.Scheme == "http" && !IsLoopback(u.Hostname()) {
		return "", Errorf(CodeInvalid, "only a workplace on loopback can use http; give https://%s", u.Host)
	}
	return Origin(u), nil
}

// Origin spells a URL's scheme, host and port as a browser does. It is empty for nil.
func Origin(u *url.URL) string {
	if u == nil {
		return ""
	}
	usual := ":80"
	if u.Scheme == "https" {
		usual = ":443"
	}
	return u.Scheme + "://" + strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(u.Host), ":"), usual)
}

// PublishRequest opens one pane or folder to the tokens that a workplace signs for one room. Only the
// machine's custodian may.
type PublishRequest struct {
	On access.Target `json:"on"`
	// Issuer is the origin of an installed app. Room and Organization are its own ids, of at most MaxTitle bytes.
	Issuer       string `json:"issuer"`
	Room         string `json:"room"`
	Organization string `json:"organization,omitempty"`
}

// Publication is the record of that. The machine's custodian, owners and admins can see and delete it.
type Publication struct {
	ID        string `json:"id"`
	Machine   string `json:"machine"`
	MachineID string `json:"machine_id"`
	PublishRequest
	// PaneName is the present name of the pane in On, if the caller may see it.
	PaneName string `json:"pane_name,omitempty"`
	// App and By are names.
	App string `json:"app"`
	By  string `json:"by"`
	// Team is its id, and Viewer the URL that the workplace embeds.
	Team   string `json:"team"`
	Viewer string `json:"viewer"`
	// Key is empty until it has been registered with the workplace.
	Key       string    `json:"key"`
	CreatedAt time.Time `json:"created_at"`
}

// Surface is a workplace's answer to a Registration.
type Surface struct {
	Key string `json:"key"`
}

// Check refuses a key that could not be shown, or could not be a step of a URL's path.
func (s Surface) Check() error {
	if strings.Trim(s.Key, ".") == "" || s.Key != Clean(s.Key, MaxTitle) {
		return Errorf(CodeInvalid, "a surface's key must be 1 to %d bytes of printable text, and not only dots", MaxTitle)
	}
	return nil
}

// Claims are those of a workplace's token that are Purser's own.
type Claims struct {
	// Team and Machine are ids. A publication's token has Machine and Target, and a binding's has Resource.
	Team     string        `json:"team"`
	Machine  string        `json:"machine,omitempty"`
	Target   access.Target `json:"target,omitempty"`
	Room     string        `json:"room"`
	Resource string        `json:"resource,omitempty"`
}

// Registration tells a workplace of a publication.
type Registration struct {
	Publication string `json:"publication"`
	Claims
	Organization string `json:"organization,omitempty"`
	// Audience is the server's origin, and Viewer the URL to embed.
	Audience string `json:"audience"`
	Viewer   string `json:"viewer"`
	// Title is a name for people: the pane's, or the folder's.
	Title string `json:"title"`
}

// StatusQuestion asks a workplace whether a subject may still have what a token of its own gave.
type StatusQuestion struct {
	Subject string `json:"sub"`
	// TokenID is the jti of their latest token, if it had one.
	TokenID string `json:"jti,omitempty"`
	Claims
	// Access is "view" or "control".
	Access string `json:"access"`
	// It has a Publication's id, or else a Binding's.
	Publication string `json:"publication,omitempty"`
	Key         string `json:"key,omitempty"`
	Binding     string `json:"binding,omitempty"`
}

// StatusAnswer is yes or no. Without Active it is no answer.
type StatusAnswer struct {
	Active *bool `json:"active"`
}
