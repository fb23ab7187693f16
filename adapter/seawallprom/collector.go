// Package seawallprom exports Seawall's metrics to Prometheus.
//
// Everything is read when a scrape asks for it, so calls pay nothing, and a command that has been
// removed leaves no series behind. Nothing is registered globally: serve [Handler], or add a
// [Collector] to a registry of your own. docs/prometheus.md lists the series.
package seawallprom

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/seawall-go/seawall/feed"
	"github.com/seawall-go/seawall/internal/limit"
)

// A Collector is a [prometheus.Collector] of one source. It is safe for concurrent use.
type Collector struct {
	source   feed.Source
	families []family
}

// NewCollector returns a collector of an engine or a fleet. To put two in one registry, tell them apart with
// [prometheus.WrapRegistererWith].
func NewCollector(source feed.Source) *Collector {
	own := engineFamilies
	if _, ok := source.(feed.Fleet); ok {
		own = fleetFamilies
	}
	return &Collector{source: source, families: slices.Concat(commandFamilies(), bulkheadFamilies(), own())}
}

// Handler serves the metrics of source and no others, in whichever format the scraper asks for. It is
// quicker than a registry, which checks and sorts every series on every scrape. For a fleet it takes ?cluster=NAME.
func Handler(source feed.Source) http.Handler {
	c := NewCollector(source)
	scrapes := make(chan struct{}, limit.Scrapes)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case scrapes <- struct{}{}:
			defer func() { <-scrapes }()
		default:
			http.Error(w, fmt.Sprintf("seawall: the limit is %d scrapes at once", limit.Scrapes), http.StatusServiceUnavailable)
			return
		}
		var report *feed.Report
		if fleet, ok := source.(feed.Fleet); ok {
			cluster := r.URL.Query().Get("cluster")
			if report = fleet.Report(cluster); report == nil {
				http.Error(w, fmt.Sprintf("seawall: there is no cluster %.40q", cluster), http.StatusNotFound)
				return
			}
		} else {
			report = feed.Sample(source)
		}
		promhttp.HandlerFor(c.gatherer(read(source, report)), promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

func (c *Collector) gatherer(s *scrape) prometheus.GathererFunc {
	return func() (gathered []*dto.MetricFamily, _ error) {
		for _, f := range c.families {
			if metrics := f.metrics(s); len(metrics) > 0 {
				gathered = append(gathered, &dto.MetricFamily{Name: &f.name, Help: &f.help, Type: &f.kind, Metric: metrics})
			}
		}
		return gathered, nil
	}
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(descs chan<- *prometheus.Desc) {
	for _, f := range c.families {
		descs <- f.desc
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	s := read(c.source, feed.Sample(c.source))
	for _, f := range c.families {
		metrics := f.metrics(s)
		samples := make([]sample, len(metrics))
		for i, m := range metrics {
			samples[i] = sample{f.desc, m}
			out <- &samples[i]
		}
	}
}

// A sample is a [prometheus.Metric] that has already been built.
type sample struct {
	desc   *prometheus.Desc
	metric *dto.Metric
}

func (s *sample) Desc() *prometheus.Desc { return s.desc }

func (s *sample) Write(out *dto.Metric) error {
	m := s.metric
	out.Label, out.Counter, out.Gauge, out.Histogram = m.Label, m.Counter, m.Gauge, m.Histogram
	return nil
}
