package main

import (
	_ "embed"
	"encoding/json"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"

	"github.com/purserhq/purser/proto"
)

// What follows shows a bound session as an agent's direct messages. The browser never has a token: this app calls
// Purser for it, and passes the answers on.

//go:embed messages.html
var messagesPage string

// addBinding takes what `purser sessions bind --json` prints. A real workplace would have a form for that.
func (w *workplace) addBinding(rw http.ResponseWriter, r *http.Request) {
	var b proto.Binding
	if json.NewDecoder(r.Body).Decode(&b) != nil || b.Resource == "" || b.Audience == "" {
		refuse(rw, http.StatusBadRequest, "that is not a binding")
		return
	}
	w.bindings = append(slices.DeleteFunc(w.bindings, func(other proto.Binding) bool { return other.Resource == b.Resource }), b)
	answer(rw, http.StatusCreated, "open "+w.origin+"/messages/"+url.PathEscape(b.Resource)+"?as=dana&access=control")
}

func (w *workplace) showMessages(rw http.ResponseWriter, _ *http.Request) {
	rw.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = rw.Write([]byte(messagesPage)) // fails only if the caller has gone
}

// toPurser passes a request on to one of the server's routes, with a token for whoever it says that it is from.
func (w *workplace) toPurser(route string) http.HandlerFunc {
	return func(rw http.ResponseWriter, r *http.Request) {
		var b proto.Binding
		w.mu.Lock() // and not for longer, since Purser asks about the person before it answers
		if i := slices.IndexFunc(w.bindings, func(b proto.Binding) bool { return b.Resource == r.PathValue("resource") }); i >= 0 {
			b = w.bindings[i]
		}
		w.mu.Unlock()
		token, err := w.sign(proto.Claims{Team: b.Team, Room: b.Room, Resource: b.Resource}, b.Audience, r)
		to, badURL := url.Parse(b.Server + route + "?" + url.Values{"after": r.URL.Query()["after"]}.Encode())
		if err != nil || badURL != nil || b.ID == "" {
			refuse(rw, http.StatusNotFound, "no session is bound here")
			return
		} else if origin := r.Header.Get("Origin"); origin != "" && origin != w.origin {
			refuse(rw, http.StatusForbidden, "that came from another site's page")
			return
		}
		proxy := httputil.ReverseProxy{Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL, p.Out.Host = to, ""
			p.Out.Header = http.Header{"Authorization": {"Bearer " + token}, "Last-Event-Id": p.In.Header["Last-Event-Id"]}
		}}
		proxy.ServeHTTP(rw, r)
	}
}
