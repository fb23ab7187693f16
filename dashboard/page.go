package dashboard

import (
	"bytes"
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/seawall-go/seawall/feed"
)

//go:embed page
var pageFiles embed.FS

// contentPolicy lets the page load only its own files and data, and make no markup from text.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'self'; require-trusted-types-for 'script'"

// Handler serves the page, and beside it the page's own files, [Stream] at seawall.stream, [Snapshots] at
// snapshots and [Incidents] at incidents. Mount it on any path that ends in a slash, with or without [http.StripPrefix]:
//
//	mux.Handle("/debug/seawall/", dashboard.Handler(eng))
//
// It changes nothing, but it shows names and settings to whoever can reach it.
func Handler(source feed.Source) http.Handler { return pageHandler(source, nil) }

// pageHandler takes nil if the controls are off.
func pageHandler(source feed.Source, controls *pageControls) http.Handler {
	history := keepHistory(source)
	data := map[string]http.Handler{
		"seawall.stream": nativeStream(source, history),
		"snapshots":      Snapshots(source),
		"incidents":      Incidents(source),
		"page.json":      pageData(source, history, controls),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "the dashboard is read-only", http.StatusMethodNotAllowed)
			return
		}
		// The prefix is not known, so the end of the path has to tell what is wanted.
		dir, name := path.Split(r.URL.Path)
		switch {
		case data[name] != nil:
			data[name].ServeHTTP(w, r)
		case name == "index.html":
			serveFile(w, r, name)
		case path.Ext(name) == "":
			servePage(w, r)
		case path.Base(dir) == "assets":
			serveFile(w, r, "assets/"+name)
		default:
			http.NotFound(w, r)
		}
	})
}

// servePage first sends the browser to a path that ends in a slash, which the page's links rely on.
func servePage(w http.ResponseWriter, r *http.Request) {
	asked, _, _ := strings.Cut(r.RequestURI, "?") // unlike r.URL, this has its prefix still
	_, last := path.Split(asked)
	if last == "" {
		serveFile(w, r, "index.html")
		return
	}
	// This stays relative, where http.Redirect's would not, since a proxy may have taken a prefix off too.
	location := "./" + last + "/"
	if r.URL.RawQuery != "" {
		location += "?" + r.URL.RawQuery
	}
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusTemporaryRedirect)
}

func serveFile(w http.ResponseWriter, r *http.Request, name string) {
	content, err := fs.ReadFile(pageFiles, "page/"+name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-cache")
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
