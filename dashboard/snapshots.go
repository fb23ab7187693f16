package dashboard

import (
	"encoding/json"
	"net/http"

	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/feed"
)

// Snapshots serves /snapshots: the [feed.Command] of every command now, as a JSON array in order of name.
func Snapshots(source feed.Source) http.Handler {
	e := newEndpoint(source, encodeSnapshots)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		e.serveJSON(w, r, func(parts [][]byte) ([][]byte, int) { return parts, totalLength(parts) })
	})
}

// A snapshot is the feed's record of a command. So that a script need not know that the feed leaves
// zeros out, these fields stand in for the main ones, and are always there.
type snapshot struct {
	*feed.Command
	Time         int64             `json:"time"`
	Offered      uint64            `json:"offered"`
	Lost         uint64            `json:"lost"`
	LostPercent  float64           `json:"lost_percent"`
	Calls        int64             `json:"calls"`
	Errors       int64             `json:"errors"`
	ErrorPercent float64           `json:"error_percent"`
	Rate         float64           `json:"rate"`
	InFlight     int               `json:"in_flight"`
	MaxInFlight  int               `json:"max_in_flight"`
	Rolling      bucket.Counts     `json:"rolling"`
	Total        bucket.Counts     `json:"total"`
	Latency      feed.Distribution `json:"latency"`
}

// encodeSnapshots gives the array in parts, since one growing buffer would need twice the memory.
func encodeSnapshots(_ string, r *feed.Report, _ [][]byte) [][]byte {
	parts, comma := [][]byte{[]byte("[")}, []byte(",")
	for i := range r.Commands {
		c := &r.Commands[i]
		text, err := json.Marshal(snapshot{
			Command: c, Time: r.Time, Offered: c.Offered, Lost: c.Lost, LostPercent: c.LostPercent,
			Calls: c.Calls, Errors: c.Errors, ErrorPercent: c.ErrorPercent, Rate: c.Rate, InFlight: c.InFlight, MaxInFlight: c.MaxInFlight,
			Rolling: bucket.Counts(c.Rolling), Total: bucket.Counts(c.Total), Latency: c.Latency,
		})
		if err != nil {
			continue // it has a number that JSON cannot hold
		}
		if len(parts) > 1 {
			parts = append(parts, comma)
		}
		parts = append(parts, text)
	}
	return append(parts, []byte("]\n"))
}
