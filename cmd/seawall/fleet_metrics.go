package main

import (
	"fmt"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/seawall-go/seawall"
	"github.com/seawall-go/seawall/adapter/seawallprom"
	"github.com/seawall-go/seawall/dashboard"
	"github.com/seawall-go/seawall/fleet"
	"github.com/seawall-go/seawall/internal/limit"
)

// fleetMetrics serves an engine's series, summed over the hosts, and beside them those of the fleet itself.
func fleetMetrics(hosts *fleet.Fleet) http.Handler {
	scrapes := make(chan struct{}, limit.Scrapes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case scrapes <- struct{}{}:
			defer func() { <-scrapes }()
		default:
			http.Error(w, fmt.Sprintf("seawall: the limit is %d scrapes at once", limit.Scrapes), http.StatusServiceUnavailable)
			return
		}
		cluster := r.URL.Query().Get("cluster")
		report := hosts.Report(cluster)
		if report == nil {
			http.Error(w, fmt.Sprintf("seawall: there is no cluster %.40q", cluster), http.StatusNotFound)
			return
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(seawallprom.NewCollector(statusList(hosts.ClusterStatuses(cluster))), fleetCollector(report))
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

type statusList []seawall.Status

func (l statusList) Statuses() []seawall.Status { return l }

func fleetCollector(r *dashboard.Report) prometheus.CollectorFunc {
	return func(out chan<- prometheus.Metric) {
		family := func(kind prometheus.ValueType, name, help string, labels ...string) func(float64, ...string) {
			desc := prometheus.NewDesc("seawall_fleet_"+name, help, labels, nil)
			return func(v float64, values ...string) { out <- prometheus.MustNewConstMetric(desc, kind, v, values...) }
		}
		hosts := family(prometheus.GaugeValue, "hosts", "Hosts that are reporting.")
		reporting := family(prometheus.GaugeValue, "command_hosts", "Hosts that report the command.", "command")
		open := family(prometheus.GaugeValue, "command_open_hosts", "Hosts on which the command's circuit is refusing calls.", "command")
		up := family(prometheus.GaugeValue, "target_up", "1 while the target is being read.", "cluster", "target")
		skipped := family(prometheus.CounterValue, "skipped_total", "Records and connections that could not be used.", "cluster", "target", "reason")

		hosts(float64(r.Hosts))
		for i := range r.Commands {
			c := &r.Commands[i]
			reporting(float64(c.Hosts.Reporting), c.Name)
			open(float64(c.Hosts.Open), c.Name)
		}
		for _, t := range r.Targets {
			up(map[string]float64{"up": 1}[t.State], t.Cluster, t.Name)
			s := t.Skipped
			for reason, n := range map[string]uint64{
				"malformed": s.Malformed, "oversized": s.Oversized, "stalled": s.Stalled, "repeated": s.Repeated, "over_limit": s.OverLimit,
			} {
				skipped(float64(n), t.Cluster, t.Name, reason)
			}
		}
	}
}
