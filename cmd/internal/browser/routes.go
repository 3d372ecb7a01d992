package browser

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/purserhq/purser/proto"
)

// routes are those of Chromium's own DevTools address, made from its protocol's commands.
func (e *Endpoint) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /devtools/browser/", e.connect)
	mux.HandleFunc("GET /devtools/page/{page}", e.connect)
	for pattern, answer := range map[string]func(asker, *http.Request) (any, error){
		"GET /json/version": version, "GET /json": listPages, "GET /json/list": listPages, "PUT /json/new": newPage,
		"/json/activate/{page}": onPage("Target.activateTarget", "Target activated"),
		"/json/close/{page}":    onPage("Target.closeTarget", "Target is closing"),
	} {
		handler := func(w http.ResponseWriter, r *http.Request) { e.respond(w, r, answer) }
		mux.HandleFunc(pattern, handler)
		mux.HandleFunc(pattern+"/{$}", handler) // as Playwright asks
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this is a DevTools address, which has GET /json/version, /json/list, /json/activate/ID and /json/close/ID, and PUT /json/new", http.StatusNotFound)
	})
	return mux
}

// asker sends the browser a command, and decodes its result.
type asker func(method string, params targetParams, result any) error

func (e *Endpoint) respond(w http.ResponseWriter, r *http.Request, answer func(asker, *http.Request) (any, error)) {
	stream, err := e.open(r.Context(), "")
	if err != nil {
		refuse(w, err)
		return
	}
	defer stream.Close()
	body, err := answer(func(method string, params targetParams, result any) error {
		_ = sendPieces(stream.Send, message{ID: new(int64(1)), Method: method, Params: toJSON(params)}.encode()) // the read says why
		for {
			var m message
			text, err := joinPieces(stream.Receive, maxAnswer)
			if err == nil {
				err = json.Unmarshal(text, &m)
			}
			switch {
			case err != nil:
				return err
			case m.Error != nil && params.TargetID != "":
				return proto.Errorf(proto.CodeNotFound, "%s", m.complaint())
			case m.Error != nil:
				return proto.Errorf(proto.CodeFailed, "%s", m.complaint())
			case m.ID != nil:
				return json.Unmarshal(m.Result, result)
			}
		}
	}, r)
	if text, plain := body.(string); err != nil {
		refuse(w, err)
	} else if plain {
		_, _ = io.WriteString(w, text) // the program may have gone
	} else {
		w.Header().Set("Content-Type", "application/json; charset=UTF-8")
		_, _ = w.Write(append(toJSON(body), '\n'))
	}
}

func version(ask asker, r *http.Request) (any, error) {
	var v struct{ Product, ProtocolVersion, Revision, UserAgent, JSVersion string }
	err := ask("Browser.getVersion", targetParams{}, &v)
	_, webkit, _ := strings.Cut(v.UserAgent, "AppleWebKit/")
	webkit, _, _ = strings.Cut(webkit, " ")
	return struct {
		Browser   string `json:"Browser"`
		Protocol  string `json:"Protocol-Version"`
		UserAgent string `json:"User-Agent"`
		V8        string `json:"V8-Version"`
		WebKit    string `json:"WebKit-Version"`
		WebSocket string `json:"webSocketDebuggerUrl"`
	}{v.Product, v.ProtocolVersion, v.UserAgent, v.JSVersion, webkit + " (" + v.Revision + ")", "ws://" + r.Host + browserPath}, err
}

type targetInfo struct{ TargetID, Type, Title, URL string }

type page struct {
	ID        string `json:"id"`
	Type      string `json:"type"`
	Title     string `json:"title"`
	URL       string `json:"url"`
	WebSocket string `json:"webSocketDebuggerUrl"`
}

func (t targetInfo) at(host string) page {
	return page{t.TargetID, t.Type, t.Title, t.URL, "ws://" + host + "/devtools/page/" + url.PathEscape(t.TargetID)}
}

func listPages(ask asker, r *http.Request) (any, error) {
	var result struct{ TargetInfos []targetInfo }
	err := ask("Target.getTargets", targetParams{}, &result)
	pages := []page{}
	for _, t := range result.TargetInfos {
		pages = append(pages, t.at(r.Host))
	}
	return pages, err
}

func newPage(ask asker, r *http.Request) (any, error) {
	address, err := url.PathUnescape(r.URL.RawQuery) // the whole query, as Chromium has it
	if err != nil {
		address = r.URL.RawQuery
	}
	var made targetParams
	var result struct{ TargetInfo targetInfo }
	if err = ask("Target.createTarget", targetParams{URL: cmp.Or(address, "about:blank")}, &made); err == nil {
		err = ask("Target.getTargetInfo", made, &result)
	}
	return result.TargetInfo.at(r.Host), err
}

func onPage(method, done string) func(asker, *http.Request) (any, error) {
	return func(ask asker, r *http.Request) (any, error) {
		return done, ask(method, targetParams{TargetID: r.PathValue("page")}, new(struct{}))
	}
}
