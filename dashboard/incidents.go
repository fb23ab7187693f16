package dashboard

import (
	"net/http"
	"slices"

	"github.com/seawall-go/seawall/feed"
)

// Incidents serves /incidents: each [feed.Incident] of the last day, as a JSON array, newest first.
func Incidents(source feed.Source) http.Handler {
	e := newEndpoint(source, func(_ string, r *feed.Report, _ []byte) []byte {
		newestFirst := append([]feed.Incident{}, r.Incidents...)
		slices.Reverse(newestFirst)
		return append(marshal(newestFirst), '\n')
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e.serveJSON(w, r, func(text []byte) ([][]byte, int) { return [][]byte{text}, len(text) })
	})
}
