// Command workplace is the smallest web app that embeds Purser's viewer, and shows a session: the other side of docs/delegation.md.
// It keeps nothing on disk and has no login. You are whoever ?as= says, so it listens only on loopback.
//
//	go run ./docs/examples/workplace
package main

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/subtle"
	_ "embed"
	"encoding/json"
	"flag"
	"fmt"
	"html/template"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/purserhq/purser/proto"
)

//go:embed room.html
var roomPage string

type surface struct {
	Key string
	proto.Registration
}

type workplace struct {
	origin, publisherToken string
	tokenLife              time.Duration
	key                    jose.JSONWebKey

	mu       sync.Mutex
	surfaces []surface
	bindings []proto.Binding
	// removed holds the people who were put out of a room, by the room and their name.
	removed map[[2]string]bool
}

func main() {
	w := &workplace{publisherToken: rand.Text(), removed: map[[2]string]bool{}}
	port := flag.Int("port", 7500, "the port to listen on; 0 picks one")
	flag.DurationVar(&w.tokenLife, "token-life", 5*time.Minute, "how long each token lasts, up to 15m")
	flag.Parse()
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", *port))
	if err != nil {
		log.Fatal(err)
	}
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		log.Fatal(err)
	}
	w.origin, w.key = "http://"+listener.Addr().String(), jose.JSONWebKey{Key: private, KeyID: rand.Text(), Use: "sig"}

	routes := http.NewServeMux()
	routes.HandleFunc("GET "+proto.WorkplaceKeys, w.keys)
	routes.HandleFunc("POST "+proto.WorkplaceSurfaces, w.forPublishers(w.register))
	routes.HandleFunc("DELETE "+proto.WorkplaceSurfaces+"/{key}", w.forPublishers(w.retire))
	routes.HandleFunc("POST "+proto.WorkplaceStatus, w.status)
	routes.HandleFunc("GET /rooms/{room}", w.showRoom)
	routes.HandleFunc("POST /rooms/{room}/tokens/{key}", w.issue)
	routes.HandleFunc("POST /rooms/{room}/leave", w.leave)
	routes.HandleFunc("POST /bindings", w.forPublishers(w.addBinding))
	all := http.NewServeMux()
	all.HandleFunc("GET /messages/{resource}", w.showMessages)
	all.HandleFunc("GET /messages/{resource}/open", w.toPurser(proto.RouteBound))
	all.HandleFunc("GET /messages/{resource}/events", w.toPurser(proto.RouteBoundEvents))
	all.HandleFunc("POST /messages/{resource}/turns", w.toPurser(proto.RouteBoundTurns))
	all.HandleFunc("/", func(rw http.ResponseWriter, r *http.Request) {
		w.mu.Lock()
		defer w.mu.Unlock()
		routes.ServeHTTP(rw, r)
	})
	fmt.Printf(`purser apps add example --issuer %[1]s --consent delegation.surfaces,delegation.sessions
echo %[2]s | purser publish pane PANE --room demo --workplace %[1]s --token-stdin
open %[1]s/rooms/demo?as=dana&access=control
purser sessions bind SESSION --room demo --agent helper --workplace %[1]s --json | curl -H 'Authorization: Bearer %[2]s' -d @- %[1]s/bindings
`, w.origin, w.publisherToken)
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if "http://"+r.Host != w.origin { // another site, whose name was pointed at loopback
			http.Error(rw, "open this at "+w.origin, http.StatusMisdirectedRequest)
			return
		}
		all.ServeHTTP(rw, r)
	})))
}

func answer(rw http.ResponseWriter, status int, body any) {
	rw.Header().Set("Content-Type", "application/json")
	rw.WriteHeader(status)
	_ = json.NewEncoder(rw).Encode(body) // fails only if the caller has gone
}

func refuse(rw http.ResponseWriter, status int, message string) {
	answer(rw, status, proto.Failure{Error: &proto.Error{Message: message}})
}

func (w *workplace) keys(rw http.ResponseWriter, _ *http.Request) {
	answer(rw, http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{w.key.Public()}})
}

// forPublishers stands for a real workplace's check that the token's holder may add to the room.
func (w *workplace) forPublishers(next http.HandlerFunc) http.HandlerFunc {
	return func(rw http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+w.publisherToken)) != 1 {
			refuse(rw, http.StatusUnauthorized, "that is not the token that this workplace printed")
			return
		}
		next(rw, r)
	}
}

func (w *workplace) register(rw http.ResponseWriter, r *http.Request) {
	s := surface{Key: "surface-" + rand.Text()[:8]}
	if json.NewDecoder(r.Body).Decode(&s.Registration) != nil || s.Room == "" || s.Audience == "" {
		refuse(rw, http.StatusBadRequest, "that is not a registration")
		return
	}
	w.surfaces = append(w.surfaces, s)
	answer(rw, http.StatusCreated, proto.Surface{Key: s.Key})
}

func (w *workplace) find(key string) int {
	return slices.IndexFunc(w.surfaces, func(s surface) bool { return s.Key == key })
}

func (w *workplace) retire(rw http.ResponseWriter, r *http.Request) {
	i := w.find(r.PathValue("key"))
	if i < 0 {
		refuse(rw, http.StatusNotFound, "there is no such surface")
		return
	}
	w.surfaces = slices.Delete(w.surfaces, i, i+1)
	rw.WriteHeader(http.StatusNoContent)
}

func (w *workplace) status(rw http.ResponseWriter, r *http.Request) {
	var q proto.StatusQuestion
	known := json.NewDecoder(r.Body).Decode(&q) == nil && (slices.ContainsFunc(w.surfaces, func(s surface) bool { return s.Publication == q.Publication }) ||
		slices.ContainsFunc(w.bindings, func(b proto.Binding) bool { return b.ID == q.Binding }))
	answer(rw, http.StatusOK, proto.StatusAnswer{Active: new(known && !w.removed[[2]string{q.Room, q.Subject}])})
}

func (w *workplace) leave(rw http.ResponseWriter, r *http.Request) {
	w.removed[[2]string{r.PathValue("room"), r.FormValue("as")}] = true
	rw.WriteHeader(http.StatusNoContent)
}

// sign makes a token for whoever the request says that it is from.
func (w *workplace) sign(claims proto.Claims, audience string, r *http.Request) (string, error) {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: w.key}, nil)
	if err != nil {
		return "", err
	}
	now, person := time.Now(), struct {
		Access string `json:"access"`
	}{"view"}
	if r.URL.Query().Get("access") == "control" {
		person.Access = "control"
	}
	return jwt.Signed(signer).Claims(claims).Claims(person).Claims(jwt.Claims{
		Issuer: w.origin, Audience: jwt.Audience{audience}, Subject: r.URL.Query().Get("as"),
		IssuedAt: jwt.NewNumericDate(now), Expiry: jwt.NewNumericDate(now.Add(w.tokenLife)),
	}).Serialize()
}

func (w *workplace) issue(rw http.ResponseWriter, r *http.Request) {
	if i := w.find(r.PathValue("key")); i < 0 || w.surfaces[i].Room != r.PathValue("room") {
		refuse(rw, http.StatusNotFound, "there is no such surface")
	} else if token, err := w.sign(w.surfaces[i].Claims, w.surfaces[i].Audience, r); err != nil {
		refuse(rw, http.StatusInternalServerError, err.Error())
	} else {
		answer(rw, http.StatusOK, token)
	}
}

func (w *workplace) showRoom(rw http.ResponseWriter, r *http.Request) {
	page := struct {
		Room, Person string
		Surfaces     []surface
	}{r.PathValue("room"), r.FormValue("as"), nil}
	for _, s := range w.surfaces {
		if s.Room == page.Room {
			page.Surfaces = append(page.Surfaces, s)
		}
	}
	if page.Person == "" {
		http.Error(rw, "say who you are, with ?as=NAME", http.StatusUnauthorized)
	} else if err := template.Must(template.New("").Parse(roomPage)).Execute(rw, page); err != nil {
		log.Print(err)
	}
}
