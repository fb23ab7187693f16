package limits

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/internal/limit"
)

func TestAFleetOfTheMostFeeds(t *testing.T) {
	underCap(t, 2400, func(t *testing.T) { readFeeds(t, limit.FleetTargets, 0, limit.FleetTargets) })
}

func TestAFleetOfTheLargestRecords(t *testing.T) {
	underCap(t, 700, func(t *testing.T) { readFeeds(t, 200, limit.FleetRecordBytes-4000, limit.FleetLargeFeeds) })
}

// readFeeds has a fleet read that many feeds of ten commands, of which the first is padded with spaces. It
// should hear of that one from heard of them.
func readFeeds(t *testing.T, targets, padding, heard int) {
	eng := newEngine(t)
	define(t, eng, 10, 40)
	report := feed.Sample(eng)
	var tick []byte
	event := func(kind string, record any) {
		data, err := json.Marshal(record)
		require.NoError(t, err)
		tick, padding = fmt.Appendf(tick, "event: %s\ndata: %s%s\n\n", kind, data, strings.Repeat(" ", padding)), 0
	}
	for i := range report.Commands {
		event("command", report.Commands[i])
		event("detail", report.Details[i])
	}
	event("tick", report.Tick)
	hosts := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "event: hello\ndata: {\"version\":1,\"instance\":%q}\n\n", r.URL.Path)
		_, _ = w.Write(tick) // a failure shows as a missing host
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	}))

	f := fleet.New(&fleet.Options{Transport: hosts.client.Transport.(*http.Transport)})
	defer f.Close()
	var urls []string
	for i := range targets {
		urls = append(urls, fmt.Sprint("http://admin/", i))
	}
	require.NoError(t, f.SetTargets(urls...))
	time.Sleep(3 * time.Second)
	require.Equal(t, heard, f.Report("").Commands[0].Hosts.Reporting)
}
