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
		report := clusterReport(hosts, w, r)
		if report == nil {
			return
		}
		registry, statuses := prometheus.NewRegistry(), hosts.ClusterStatuses(r.URL.Query().Get("cluster"))
		registry.MustRegister(seawallprom.NewCollector(statusList(statuses)), fleetCollector(report))
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

type statusList []seawall.Status

func (l statusList) Statuses() []seawall.Status { return l }

func fleetCollector(r *dashboard.Report) prometheus.CollectorFunc {
	return func(out chan<- prometheus.Metric) {
		family := func(kind prometheus.ValueType, name, help string, labels ...string) func(float64, ...string) {
			desc := prometheus.NewDesc("seawall_"+name, help, labels, nil)
			return func(v float64, values ...string) { out <- prometheus.MustNewConstMetric(desc, kind, v, values...) }
		}
		hosts := family(prometheus.GaugeValue, "fleet_hosts", "Hosts that are reporting.")
		reporting := family(prometheus.GaugeValue, "fleet_command_hosts", "Hosts that report the command.", "command")
		open := family(prometheus.GaugeValue, "fleet_command_open_hosts", "Hosts on which the command's circuit is refusing calls.", "command")
		up := family(prometheus.GaugeValue, "fleet_target_up", "1 while the target is being read.", "cluster", "target")
		skipped := family(prometheus.CounterValue, "fleet_skipped_total", "Records and connections that could not be used.", "cluster", "target", "reason")
		reloaded := family(prometheus.GaugeValue, "config_last_reload_successful", "0 if any host's last reload was refused, and otherwise 1.")

		hosts(float64(r.Hosts))
		reloaded(oneIf(r.Reloads.Error == ""))
		for i := range r.Commands {
			c := &r.Commands[i]
			reporting(float64(c.Hosts.Reporting), c.Name)
			open(float64(c.Hosts.Open), c.Name)
		}
		for _, t := range r.Targets {
			up(oneIf(t.State == "up"), t.Cluster, t.Name)
			s := t.Skipped
			for reason, n := range map[string]uint64{
				"malformed": s.Malformed, "oversized": s.Oversized, "stalled": s.Stalled, "repeated": s.Repeated, "over_limit": s.OverLimit,
			} {
				skipped(float64(n), t.Cluster, t.Name, reason)
			}
		}
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
