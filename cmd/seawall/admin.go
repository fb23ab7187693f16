package main

import (
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/seawall-go/seawall/adapter/seawallprom"
	"github.com/seawall-go/seawall/bucket"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/fleet"
)

const defaultAdmin = "127.0.0.1:7979"

// adminPaths describes what adminHandler serves, for a command's help.
const adminPaths = `  /                the dashboard
  /seawall.stream  its feed, as server-sent events
  /hystrix.stream  the feed for Hystrix's dashboard and Turbine
  /metrics         for Prometheus
  /snapshots       every command's health now, as JSON`

// adminHandler serves the read-only views of an engine or a fleet.
func adminHandler(source dashboard.Source) *http.ServeMux {
	mux, page := http.NewServeMux(), dashboard.Handler(source)
	for _, path := range []string{"/{$}", "/assets/{file}", "/seawall.stream"} {
		mux.Handle("GET "+path, page)
	}
	hystrix := dashboard.HystrixStream(source)
	mux.Handle("GET /hystrix.stream", hystrix)
	sample := func(http.ResponseWriter, *http.Request) *dashboard.Report { return dashboard.Sample(source) }
	if hosts, ok := source.(*fleet.Fleet); ok {
		sample = func(w http.ResponseWriter, r *http.Request) *dashboard.Report { return clusterReport(hosts, w, r) }
		mux.Handle("GET /turbine.stream", hystrix)
	}
	mux.Handle("GET /metrics", seawallprom.Handler(source))
	mux.HandleFunc("GET /snapshots", func(w http.ResponseWriter, r *http.Request) {
		report := sample(w, r)
		if report == nil {
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(snapshotsOf(report)) // fails only if the client has left
	})
	return mux
}

// clusterReport is for the cluster that a request names. If there is none such, it answers 404 and returns nil.
func clusterReport(hosts *fleet.Fleet, w http.ResponseWriter, r *http.Request) *dashboard.Report {
	cluster := r.URL.Query().Get("cluster")
	report := hosts.Report(cluster)
	if report == nil {
		http.Error(w, fmt.Sprintf("seawall: there is no cluster %.40q", cluster), http.StatusNotFound)
	}
	return report
}

// A snapshot is the feed's record of a command. So that a script need not know that the feed leaves
// zeros out, these fields stand in for the main ones, and are always there.
type snapshot struct {
	*feed.Command
	Time         int64             `json:"time"`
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

func snapshotsOf(r *dashboard.Report) []snapshot {
	snapshots := make([]snapshot, len(r.Commands))
	for i := range r.Commands {
		c := &r.Commands[i]
		snapshots[i] = snapshot{
			Command: c, Time: r.Time, Calls: c.Calls, Errors: c.Errors, ErrorPercent: c.ErrorPercent, Rate: c.Rate,
			InFlight: c.InFlight, MaxInFlight: c.MaxInFlight,
			Rolling: bucket.Counts(c.Rolling), Total: bucket.Counts(c.Total), Latency: c.Latency,
		}
	}
	return snapshots
}
