// Package viewer serves the browser viewer's own files, under a policy that lets the page load nothing else.
// What is shared never comes this way, so none of it is ever a document on this origin.
package viewer

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/purserhq/purser/assets"
)

// Page is the name of the file that is the viewer.
const Page = "index.html"

type file struct {
	kind, tag       string
	plain, squeezed []byte
}

var files = sync.OnceValue(func() map[string]file {
	kinds := map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
	all := map[string]file{}
	entries, _ := assets.Viewer.ReadDir("viewer") // embedded files and a buffer do not fail
	for _, entry := range entries {
		plain, _ := assets.Viewer.ReadFile("viewer/" + entry.Name())
		var squeezed bytes.Buffer
		w := gzip.NewWriter(&squeezed)
		_, _ = w.Write(plain)
		_ = w.Close()
		all[entry.Name()] = file{kinds[path.Ext(entry.Name())], fmt.Sprintf(`W/"%.12x"`, sha256.Sum256(plain)), plain, squeezed.Bytes()}
	}
	return all
})

// Serve answers with the file of that name, if there is one. embedders are the origins that may frame it.
func Serve(w http.ResponseWriter, r *http.Request, name string, embedders []string) (found bool) {
	f, found := files()[name]
	if !found {
		return false
	}
	ancestors := "'none'"
	if len(embedders) > 0 {
		ancestors = strings.Join(embedders, " ")
	}
	header := w.Header()
	header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "+
		"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'; frame-ancestors "+ancestors)
	header.Set("Content-Type", f.kind+"; charset=utf-8")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-DNS-Prefetch-Control", "off") // or a link that a pane prints would be looked up
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", f.tag)
	header.Set("Vary", "Accept-Encoding")
	content := f.plain
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") && r.Header.Get("Range") == "" {
		header.Set("Content-Encoding", "gzip")
		content = f.squeezed
	}
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	return true
}
