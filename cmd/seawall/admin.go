package main

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallprom"
	"github.com/seawall-go/seawall/breaker"
	"github.com/seawall-go/seawall/bucket"
)

const defaultAdmin = "127.0.0.1:7979"

// adminPaths describes what adminHandler serves, for a command's help.
const adminPaths = `  /                the dashboard
  /seawall.stream  its feed, as server-sent events
  /hystrix.stream  the feed for Hystrix's dashboard and Turbine
  /metrics         for Prometheus
  /snapshots       every command's health now, as JSON`

// adminHandler serves the read-only views of an engine.
func adminHandler(eng *seawall.Engine) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", seawallprom.Handler(eng))
	mux.HandleFunc("GET /snapshots", func(w http.ResponseWriter, _ *http.Request) {
		statuses := eng.Statuses()
		snapshots := make([]snapshot, len(statuses))
		for i := range statuses {
			snapshots[i] = snapshotOf(&statuses[i])
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(snapshots) // fails only if the client has left
	})
	return mux
}

// A snapshot is one command in /snapshots.
type snapshot struct {
	Name         string             `json:"name"`
	Time         time.Time          `json:"time"`
	State        breaker.State      `json:"state"`
	Reason       string             `json:"reason,omitempty"`
	Calls        int64              `json:"calls"`
	Errors       int64              `json:"errors"`
	ErrorPercent float64            `json:"error_percent"`
	Rolling      bucket.Counts      `json:"rolling"`
	Total        bucket.Counts      `json:"total"`
	Latency      map[string]float64 `json:"latency_seconds"`
	InFlight     int                `json:"in_flight"`
	MaxInFlight  int                `json:"max_in_flight"`
}

func snapshotOf(s *seawall.Status) snapshot {
	return snapshot{
		Name: s.Command, Time: s.Time, State: s.Breaker.State, Reason: s.Breaker.Reason.String(),
		Calls: s.Calls, Errors: s.Errors, ErrorPercent: s.ErrorPercent(), Rolling: s.Rolling, Total: s.Total,
		Latency: map[string]float64{
			"p50": s.Latency.Percentile(50), "p90": s.Latency.Percentile(90), "p99": s.Latency.Percentile(99),
			"max": s.Latency.Max(), "mean": s.Latency.Mean(),
		},
		InFlight: s.InFlight, MaxInFlight: s.MaxInFlight,
	}
}
